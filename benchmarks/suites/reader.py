"""Reading speed against VW's parser and other baselines (50 MB per workload)."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import product
from statistics import geometric_mean

from benchmarks import baselines, readers, shapes, workloads
from benchmarks.readers import ReadFunction
from benchmarks.report import Metric, Result, Table, format_thread_count, make_summary_table
from benchmarks.settings import MB, Settings
from benchmarks.workloads import Form, Workload
from vwjson.bench.chart import DARK_BLUE, GREY, LIGHT_BLUE, Chart, Series
from vwjson.bench.contenders import TIMING_METHOD_NOTE, make_reader_task
from vwjson.bench.timing import measure_best_times, print_progress

# Task names.
VW = "VW"
VW_CACHE = "VW, binary cache"
VW_GZIP = "VW, gzip"
VWJSON_GZIP = "iter_batches, legacy gzip, 2 threads"
HASHER = "orjson + FeatureHasher"
SIMDJSON = "pysimdjson, parse alone"
CONCURRENT_READS = "two separate reads at once, legacy"

MEAN = "geometric mean"
THREAD_TITLES = {1: "One thread", 2: "Two threads"}

type BestTimes = dict[str, float]  # Seconds by task name, for one workload.


def run_suite(settings: Settings) -> Result:
    selected_workloads = workloads.generate_selected_workloads(settings, settings.get_size_mb(50))
    results = [_measure_tasks(workload, settings.repeat_count) for workload in selected_workloads]
    import_seconds = readers.measure_import_time(settings.repeat_count + 2)
    metrics = [
        *_compute_summary_metrics(results),
        _measure_single_event(settings),
        Metric("`import vwjson`, beyond numpy", 1000 * import_seconds, " ms"),
    ]
    column_names = [*(workload.name for workload in selected_workloads), MEAN]
    speedups = {}
    for name in results[0]:
        values = _compute_speedups(results, name, VW)
        speedups[name] = [*values, geometric_mean(values)]
    rows = [[name, *(f"{value:.2f}x" for value in values)] for name, values in speedups.items()]
    note = f"{TIMING_METHOD_NOTE} The baselines read the legacy form."
    tables = [
        _make_throughput_table(selected_workloads, results),
        Table("Speed relative to VW", ["", *column_names], rows, note),
        make_summary_table(metrics, "Geometric means over the workloads, in events per second."),
    ]
    chart = Chart(
        title="From JSON to hashed features (vwjson reading ujson input)",
        axis_label="Events per second, relative to VW",
        groups=column_names,
        series=[
            Series(HASHER, "#cfcfcf", speedups[HASHER]),
            Series("VW's native parser", GREY, speedups[VW]),
            Series("vwjson, 1 thread", LIGHT_BLUE, speedups[_format_task_name(Form.UJSON, 1)]),
            Series("vwjson, 2 threads", DARK_BLUE, speedups[_format_task_name(Form.UJSON, 2)]),
        ],
    )
    return Result(tables, chart)


def _format_task_name(
    form: Form, thread_count: int, function: ReadFunction = ReadFunction.ITER_BATCHES
) -> str:
    return f"{function}, {form}, {format_thread_count(thread_count)}"


def _measure_tasks(workload: Workload, repeat_count: int) -> BestTimes:
    print_progress(f"timing {workload.name}")
    tasks = {
        VW: baselines.make_vw_json_task(workload),
        VW_CACHE: baselines.make_vw_cache_task(workload),
        VW_GZIP: baselines.make_vw_json_task(workload, is_compressed=True),
        HASHER: baselines.make_feature_hasher_task(workload),
        SIMDJSON: baselines.make_simdjson_task(workload),
        CONCURRENT_READS: readers.make_concurrent_reads_task(workload),
    }
    for function, form, thread_count in product(ReadFunction, Form, THREAD_TITLES):
        name = _format_task_name(form, thread_count, function)
        tasks[name] = readers.make_read_task(function, workload, form, thread_count)
    tasks[VWJSON_GZIP] = make_reader_task(
        workload.ensure_gzip_file(Form.LEGACY), threads=2, **workload.get_read_options(Form.LEGACY)
    )
    return measure_best_times(tasks, workload.event_count, repeat_count)


def _compute_speedups(results: Sequence[BestTimes], name: str, baseline: str) -> list[float]:
    """Return the speed of the task `name` relative to the task `baseline`, for each workload."""
    return [seconds[baseline] / seconds[name] for seconds in results]


def _compute_summary_metrics(results: Sequence[BestTimes]) -> Iterator[Metric]:
    def compute_mean(name: str, baseline: str) -> float:
        return geometric_mean(_compute_speedups(results, name, baseline))

    one_thread = {form: _format_task_name(form, 1) for form in (Form.UJSON, Form.LEGACY)}
    two_threads = {form: _format_task_name(form, 2) for form in (Form.UJSON, Form.LEGACY)}
    for form, name in one_thread.items():
        yield Metric(f"One thread, {form}, against VW", compute_mean(name, VW))
    min_speedup = min(min(_compute_speedups(results, name, VW)) for name in one_thread.values())
    yield Metric("One thread, the worst workload, against VW", min_speedup)
    for form, name in two_threads.items():
        yield Metric(f"Two threads, {form}, against VW", compute_mean(name, VW))
    for form, name in two_threads.items():
        yield Metric(f"Two threads, {form}, against one", compute_mean(name, one_thread[form]))
    for form, name in two_threads.items():
        title = f"Two threads, {form}, against VW's binary cache"
        yield Metric(title, compute_mean(name, VW_CACHE))
    for thread_count, thread_title in THREAD_TITLES.items():
        min_ratio = min(
            compute_mean(
                _format_task_name(form, thread_count, ReadFunction.READ),
                _format_task_name(form, thread_count),
            )
            for form in Form
        )
        title = f"{thread_title}, `read` against `iter_batches`, the worse form"
        yield Metric(title, 100 * min_ratio, "%")
    title = "Two threads, gzip, against VW on the same file"
    yield Metric(title, compute_mean(VWJSON_GZIP, VW_GZIP))


def _measure_single_event(settings: Settings) -> Metric:
    """Return the speed-up of one `parse` call on an event of about 1 KB."""
    generate_events = partial(shapes.generate_catalog_events, min_actions=2, max_actions=3)
    shape = shapes.Shape("one-kb", generate_events, has_actions=True)
    size_mb = min(settings.get_size_mb(5), 5)
    workload = workloads.generate_workload(shape, size_mb, settings.cache_directory)
    lines = baselines.read_lines(workload.paths[Form.LEGACY])
    tasks = {
        "parse": readers.make_parse_task(lines, workload.legacy_format),
        VW: baselines.make_workspace_parse_task(workload, lines),
    }
    seconds = measure_best_times(tasks, workload.event_count, settings.repeat_count)
    title = "`parse` of one 1 KB event, against `Workspace.parse`"
    return Metric(title, seconds[VW] / seconds["parse"])


def _make_throughput_table(
    selected_workloads: Sequence[Workload], results: Sequence[BestTimes]
) -> Table:
    def format_column(workload: Workload, best_times: BestTimes) -> list[str]:
        event_count = workload.event_count
        size_mb = workload.get_size(Form.LEGACY) / MB
        event_sizes = [f"{workload.get_size(form) / event_count:,.0f}" for form in Form]
        rates = [
            f"{event_count / seconds / 1000:,.1f} ({size_mb / seconds:,.0f})"
            for seconds in best_times.values()
        ]
        return [f"{event_count:,}", *event_sizes, *rates]

    row_names = ["Events", *(f"Bytes per event, {form}" for form in Form), *results[0]]
    columns = map(format_column, selected_workloads, results, strict=True)
    rows = list(zip(row_names, *columns, strict=True))
    header = ["", *(workload.name for workload in selected_workloads)]
    return Table("Thousands of events per second (MB/s of the legacy file)", header, rows)
