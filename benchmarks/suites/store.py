"""Reading from a server with 30 ms latency and 50 MB/s per connection (500 MB)."""

from functools import partial
from pathlib import Path

from benchmarks import readers, shapes, throttled_server, workloads
from benchmarks.report import Result, Table
from benchmarks.settings import MB, Settings
from benchmarks.workloads import Form, Workload
from vwjson.bench.timing import make_timed_task, measure_best_times, print_progress

COPY_COUNT = 10
FILE_COUNT = 500
NOTE = (
    "`iter_batches` over HTTP on loopback, on all cores, which the server shares. The time "
    "includes requesting each file's size."
)


def run_suite(settings: Settings) -> Result:
    sample = workloads.generate_workload(
        shapes.SHAPES["catalog"], settings.get_size_mb(50), settings.cache_directory
    )
    with (
        workloads.replicate_workload(sample, Form.UJSON, COPY_COUNT) as single_file_workload,
        workloads.split_workload(
            single_file_workload, Form.UJSON, min(FILE_COUNT, single_file_workload.event_count)
        ) as multi_file_workload,
    ):
        rows = [
            _measure_fetching(workload, settings.repeat_count)
            for workload in (single_file_workload, multi_file_workload)
        ]
    return Result([Table("A slow store", ["Files", "MB/s", "Against one connection"], rows, NOTE)])


def _measure_fetching(workload: Workload, repeat_count: int) -> list[object]:
    path = workload.paths[Form.UJSON]
    files: list[Path] = sorted(path.iterdir()) if path.is_dir() else [path]
    print_progress(f"fetching {len(files)} files")
    with throttled_server.serve_directory(files[0].parent) as url:
        task = make_timed_task(
            partial(readers.count_events, [f"{url}/{file.name}" for file in files])
        )
        seconds = measure_best_times({"iter_batches": task}, workload.event_count, repeat_count)[
            "iter_batches"
        ]
    speed = workload.get_size(Form.UJSON) / seconds
    return [len(files), f"{speed / MB:,.0f}", f"{speed / throttled_server.BYTES_PER_SECOND:.1f}x"]
