"""Whole jobs on files and compressed directories (100 MB each): thread scaling and baselines."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import NamedTuple

import vwjson
from benchmarks import readers, scaling, shapes, workloads
from benchmarks.report import Result, Table
from benchmarks.settings import MB, Settings
from benchmarks.workloads import Form
from vwjson.bench.timing import make_timed_task, measure_best_times, print_progress
from vwjson.concurrency.resources import get_cpu_count

FILE_COUNT = 16
PROJECTED_CORE_COUNT = 16
REVIEWS = shapes.Shape("reviews", shapes.generate_review_events)

SCALING_HEADER = [
    "",
    "One thread, MB/s",
    "Two threads against one",
    "Busy cores",
    "Serial fraction",
    f"Projected for {PROJECTED_CORE_COUNT} cores",
]
SCALING_NOTE = (
    f"A directory has {FILE_COUNT} files. Speeds are in MB of JSON. Busy cores is CPU time divided "
    "by wall-clock time on two threads. The serial fraction and the projection follow from the "
    "two-thread speed-up by Amdahl's law, so they also include contention between the cores."
)
BASELINES_NOTE = (
    "All readers use every core. The baselines infer a schema and return a table of the JSON "
    "values, without hashing."
)

type Job = Callable[[Path, int], int]  # Takes a path and a thread count; returns the event count.


class JobInput(NamedTuple):
    name: str
    path: Path
    event_count: int
    size_mb: float  # Before compression.


def run_suite(settings: Settings) -> Result:
    with ExitStack() as stack:

        def create_input(
            shape: shapes.Shape, suffix: str | None = None, form: Form = Form.UJSON
        ) -> JobInput:
            """Return a directory of files compressed according to `suffix`, or one plain file."""
            workload = workloads.generate_workload(
                shape, settings.get_size_mb(100), settings.cache_directory
            )
            size_mb = workload.get_size(form) / MB
            if suffix is not None:
                file_count = min(FILE_COUNT, workload.event_count)
                workload = stack.enter_context(
                    workloads.split_workload(workload, form, file_count, suffix)
                )
            return JobInput(shape.name, workload.paths[form], workload.event_count, size_mb)

        reviews_gzip = create_input(REVIEWS, ".gz")
        reviews_xz = create_input(REVIEWS, ".xz")
        catalog = create_input(shapes.SHAPES["catalog"])
        catalog_gzip = create_input(shapes.SHAPES["catalog"], ".gz")
        legacy_gzip = create_input(shapes.SHAPES["catalog"], ".gz", Form.LEGACY)
        clicks_gzip = create_input(shapes.SHAPES["clicks"], ".gz")
        output_directory = Path(stack.enter_context(settings.make_temporary_directory()))
        convert_to_parquet = partial(_convert_events, output_directory / "output.parquet")
        convert_to_cache = partial(_convert_events, output_directory / "output.cache")
        migrate_events = partial(_migrate_events, output_directory / "migrated")
        jobs: dict[str, tuple[JobInput, Job]] = {
            "`iter_batches`, a plain file": (catalog, _iterate_batches),
            "`iter_batches`, text in gzip files": (reviews_gzip, _iterate_batches),
            "`iter_batches`, text in xz files": (reviews_xz, _iterate_batches),
            "`read`, text in gzip files": (reviews_gzip, _read_events),
            "`iter_batches` and `to_scipy`, with interactions": (catalog, _build_matrices),
            "`convert` to Parquet": (catalog, convert_to_parquet),
            "`convert` to a cache, from gzip files": (catalog_gzip, convert_to_cache),
            "`stats`": (catalog, _compute_stats),
            "`stats`, text in gzip files": (reviews_gzip, _compute_stats),
            "`validate`, gzip files": (catalog_gzip, _validate_events),
            "`migrate`, gzip files to gzip": (legacy_gzip, partial(migrate_events, verify=False)),
            "The same, verified": (legacy_gzip, partial(migrate_events, verify=True)),
        }
        scaling_rows = [
            _measure_scaling(name, job, job_input, settings.repeat_count)
            for name, (job_input, job) in jobs.items()
        ]
        baseline_rows = [
            _measure_baselines(job_input, settings.repeat_count)
            for job_input in (reviews_gzip, clicks_gzip, catalog_gzip)
        ]
    baseline_header = ["", "vwjson.read, MB/s", *(f"Against {name}" for name in _BASELINES)]
    return Result(
        [
            Table("Threads", SCALING_HEADER, scaling_rows, SCALING_NOTE),
            Table("A directory of gzip files", baseline_header, baseline_rows, BASELINES_NOTE),
        ]
    )


def _measure_scaling(name: str, job: Job, job_input: JobInput, repeat_count: int) -> list[str]:
    print_progress(f"timing {name}")
    tasks = {
        thread_count: make_timed_task(partial(job, job_input.path, thread_count))
        for thread_count in (1, 2)
    }
    seconds = measure_best_times(tasks, job_input.event_count, repeat_count)
    busy_cores = scaling.measure_cpu_utilization(partial(job, job_input.path, 2))
    speedup = seconds[1] / seconds[2]
    serial_fraction = scaling.estimate_serial_fraction(speedup, thread_count=2)
    return [
        name,
        f"{job_input.size_mb / seconds[1]:,.0f}",
        f"{speedup:.2f}x",
        f"{busy_cores:.2f}",
        f"{serial_fraction:.0%}",
        f"{scaling.project_speedup(serial_fraction, PROJECTED_CORE_COUNT):.1f}x",
    ]


def _iterate_batches(path: Path, thread_count: int) -> int:
    return readers.count_events(path, threads=thread_count)


def _read_events(path: Path, thread_count: int | None = None) -> int:
    return len(vwjson.read(path, threads=thread_count))


def _build_matrices(path: Path, thread_count: int) -> int:
    event_count = 0
    for batch in vwjson.iter_batches(path, threads=thread_count):
        batch.to_scipy("actions", interactions=["ui", "ud"])
        event_count += len(batch)
    return event_count


def _convert_events(output_path: Path, path: Path, thread_count: int) -> int:
    return vwjson.convert(path, output_path, overwrite=True, threads=thread_count).events


def _compute_stats(path: Path, thread_count: int) -> int:
    return vwjson.stats(path, threads=thread_count).events


def _validate_events(path: Path, thread_count: int) -> int:
    return vwjson.validate(path, threads=thread_count).events


def _migrate_events(output_path: Path, path: Path, thread_count: int, *, verify: bool) -> int:
    return vwjson.migrate(
        path, output_path, overwrite=True, verify=verify, threads=thread_count
    ).events


def _measure_baselines(job_input: JobInput, repeat_count: int) -> list[str]:
    print_progress(f"timing the baselines on {job_input.name}")
    jobs = {"vwjson": _read_events, **_BASELINES}
    tasks = {name: make_timed_task(partial(job, job_input.path)) for name, job in jobs.items()}
    seconds = measure_best_times(tasks, job_input.event_count, repeat_count)
    speedups = [f"{seconds[name] / seconds['vwjson']:.2f}x" for name in _BASELINES]
    return [job_input.name, f"{job_input.size_mb / seconds['vwjson']:,.0f}", *speedups]


def _read_with_polars(directory: Path) -> int:
    import polars

    return len(polars.scan_ndjson(f"{directory}/*").collect())


def _read_with_duckdb(directory: Path) -> int:
    import duckdb

    return sum(map(len, duckdb.read_json(f"{directory}/*").to_arrow_reader()))


def _read_with_pyarrow(directory: Path) -> int:
    """Read one file per core. `pyarrow.dataset` can hang on these files with few cores."""
    import pyarrow.json

    read = partial(pyarrow.json.read_json, read_options=pyarrow.json.ReadOptions(use_threads=False))
    with ThreadPoolExecutor(get_cpu_count()) as pool:
        return sum(map(len, pool.map(read, directory.iterdir())))


_BASELINES = {
    "Polars": _read_with_polars,
    "DuckDB": _read_with_duckdb,
    "pyarrow": _read_with_pyarrow,
}
