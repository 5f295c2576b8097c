"""Reading each workload as VW text, against VW's text parser (from 50 MB of JSON each)."""

from functools import partial
from pathlib import Path
from statistics import geometric_mean

import vwjson
from benchmarks import baselines, workloads
from benchmarks.report import Result, Table, format_thread_count
from benchmarks.settings import MB, Settings
from benchmarks.workloads import Form, Workload
from vwjson.bench.timing import make_timed_task, measure_best_times, print_progress

VW = "VW"
# The two serializations of a string feature, and whether each uses chain hashing.
STRING_FORMATS = {"`devicephone`": False, "`device:phone`": True}
NOTE = (
    "VW's time is the CPU time of its parser thread under `--noop`, without start-up. vwjson's is "
    "the wall-clock time of `iter_batches`."
)


def run_suite(settings: Settings) -> Result:
    selected_workloads = workloads.generate_selected_workloads(settings, settings.get_size_mb(50))
    rows: list[list[object]] = []
    for string_format, uses_chain_hash in STRING_FORMATS.items():
        results = [
            _measure_speeds(
                workload,
                _ensure_text_file(workload, uses_chain_hash=uses_chain_hash),
                settings.repeat_count,
            )
            for workload in selected_workloads
        ]
        rows.append(
            [f"{string_format}: VW, MB/s", *(f"{speeds[VW]:,.0f}" for speeds in results), ""]
        )
        for thread_count in (1, 2):
            speedups = [speeds[thread_count] / speeds[VW] for speeds in results]
            cells = (f"{speedup:.2f}x" for speedup in (*speedups, geometric_mean(speedups)))
            rows.append([f"vwjson, {format_thread_count(thread_count)}", *cells])
    header = ["", *(workload.name for workload in selected_workloads), "geometric mean"]
    return Result([Table("Speed relative to VW", header, rows, NOTE)])


def _ensure_text_file(workload: Workload, *, uses_chain_hash: bool) -> Path:
    path = workload.paths[Form.UJSON].with_suffix(f".{int(uses_chain_hash)}.vw")
    if not path.exists():
        with workloads.create_atomically(path) as temporary_path:
            vwjson.convert(workload.paths[Form.UJSON], temporary_path, chain_hash=uses_chain_hash)
            # Use ordinary decimal notation, since an exponent selects VW's slow float parser.
            temporary_path.write_bytes(temporary_path.read_bytes().replace(b"e+0", b""))
    return path


def _measure_speeds(workload: Workload, path: Path, repeat_count: int) -> dict[str | int, float]:
    """Return the MB/s of `VW`, and of vwjson by thread count."""

    def count_events(thread_count: int) -> int:
        return sum(map(len, vwjson.iter_batches(path, threads=thread_count, **options)))

    print_progress(f"timing {path.name}")
    options = {"format": "vw", "vw_args": workload.vw_args}
    tasks = {
        VW: baselines.make_vw_text_task(workload, path),
        **{
            thread_count: make_timed_task(partial(count_events, thread_count))
            for thread_count in (1, 2)
        },
    }
    seconds = measure_best_times(tasks, workload.event_count, repeat_count)
    return {name: path.stat().st_size / MB / elapsed for name, elapsed in seconds.items()}
