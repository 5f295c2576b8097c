"""Time and memory when one dimension of the input grows tenfold (from 10 MB)."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext
from functools import partial

from benchmarks import readers, shapes, workloads
from benchmarks.readers import ReadFunction
from benchmarks.report import Result, Table, format_value
from benchmarks.settings import MB, Settings
from benchmarks.workloads import Form, Workload
from vwjson.bench.timing import print_progress

SCALE_FACTOR = 10

# Creates the input in one form, at a scale of 1 or SCALE_FACTOR.
type WorkloadFactory = Callable[[Form, int], AbstractContextManager[Workload]]

HEADER = ["", "Input", "Time", "Time / input", "Memory", "Memory / input"]
NOTE = (
    f"Each row scales one dimension, and the input, by {SCALE_FACTOR}. Memory is the peak that "
    "the call adds to a new process, on all cores. The ratios divide the growth of time and "
    "memory by that of the input: linear growth gives 1, and quadratic growth 10."
)


def run_suite(settings: Settings) -> Result:
    rows_by_function: dict[ReadFunction, list[list[str]]] = {
        function: [] for function in ReadFunction
    }
    for dimension, make_workload in _iter_dimensions(settings):
        for form in (Form.UJSON, Form.LEGACY):
            print_progress(f"measuring {dimension}, {form}")
            with (
                make_workload(form, 1) as small_workload,
                make_workload(form, SCALE_FACTOR) as large_workload,
            ):
                for function, table_rows in rows_by_function.items():
                    cells = _measure_growth(
                        function, form, small_workload, large_workload, settings.repeat_count
                    )
                    table_rows.append([f"{dimension}, {form}", *cells])
    tables = [
        Table(f"`{function}`", HEADER, table_rows, NOTE)
        for function, table_rows in rows_by_function.items()
    ]
    return Result(tables)


def _iter_dimensions(settings: Settings) -> Iterator[tuple[str, WorkloadFactory]]:
    size_mb = settings.get_size_mb(10)
    sample = workloads.generate_workload(
        shapes.SHAPES[settings.workload_names[0]], size_mb, settings.cache_directory
    )

    def make_split_workload(form: Form, scale: int) -> AbstractContextManager[Workload]:
        workload = workloads.generate_workload(
            shapes.SHAPES[sample.name], size_mb * scale, settings.cache_directory
        )
        return workloads.split_workload(workload, form, 100 * scale)

    def make_event_factory(
        name: str, generate_events: Callable[..., shapes.EventPairs], *, has_actions: bool = False
    ) -> WorkloadFactory:
        def make_workload(form: Form, scale: int) -> AbstractContextManager[Workload]:
            scaled_shape = shapes.Shape(
                f"{name}-x{scale}", partial(generate_events, scale=scale), has_actions
            )
            return nullcontext(
                workloads.generate_workload(scaled_shape, size_mb * scale, settings.cache_directory)
            )

        return make_workload

    yield f"File size ({sample.name})", partial(workloads.replicate_workload, sample)
    yield (
        "Event size (100 namespaces)",
        make_event_factory(
            "sectioned",
            lambda sampler, scale: shapes.generate_multi_namespace_events(sampler, 100 * scale),
        ),
    )
    yield (
        "Actions per event (50)",
        make_event_factory(
            "actions",
            lambda sampler, scale: shapes.generate_catalog_events(sampler, 50 * scale, 50 * scale),
            has_actions=True,
        ),
    )
    yield (
        "Keys per object (500)",
        make_event_factory(
            "wide", lambda sampler, scale: shapes.generate_wide_events(sampler, 500 * scale)
        ),
    )
    yield f"Number of files (100, {sample.name})", make_split_workload


def _measure_growth(
    function: ReadFunction,
    form: Form,
    small_workload: Workload,
    large_workload: Workload,
    repeat_count: int,
) -> list[str]:
    small_runs = []
    large_runs = []
    for _ in range(repeat_count):
        small_runs.append(readers.measure_footprint(function, small_workload, form))
        large_runs.append(readers.measure_footprint(function, large_workload, form))
    sizes = [small_workload.get_size(form) / MB, large_workload.get_size(form) / MB]
    times = []
    peaks = []
    for footprints in (small_runs, large_runs):
        times.append(1000 * min(footprint.seconds for footprint in footprints))
        added_bytes = min(
            footprint.peak_bytes - footprint.baseline_bytes for footprint in footprints
        )
        # The lower bound of 1 MB prevents a huge ratio when a call adds almost no memory.
        peaks.append(max(1, added_bytes / MB))

    def format_range(values: list[float], unit: str) -> str:
        return f"{values[0]:,.0f} to {values[1]:,.0f} {unit}"

    def format_growth_ratio(values: list[float]) -> str:
        return format_value(values[1] / values[0] / (sizes[1] / sizes[0]))

    return [
        format_range(sizes, "MB"),
        format_range(times, "ms"),
        format_growth_ratio(times),
        format_range(peaks, "MB"),
        format_growth_ratio(peaks),
    ]
