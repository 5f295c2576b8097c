"""Reading speed on one thread with other serializations and hashing (10 MB per workload)."""

from statistics import geometric_mean

from benchmarks import baselines, readers, workloads
from benchmarks.readers import ReadFunction
from benchmarks.report import Result, Table
from benchmarks.settings import Settings
from benchmarks.workloads import DEFAULT_VARIANT, Form, Variant, Workload
from vwjson.bench.timing import measure_best_times, print_progress

VARIANTS = {
    "plain": DEFAULT_VARIANT,
    "chain hash": Variant(uses_chain_hash=True),
    "spaced": Variant(has_whitespace=True),
    "non-ASCII": Variant(has_non_ascii=True),
    "escaped": Variant(has_whitespace=True, has_non_ascii=True),
    "new actions": Variant(has_unique_actions=True),
}
NOTE = (
    "Plain is compact ASCII without chain hashing, with actions that recur across events. Spaced "
    "is the default output of `json.dumps`, and escaped is that output for non-ASCII text. With "
    "new actions no action recurs; that row covers only the workloads that have actions."
)

type Speedups = dict[Form, float]


def run_suite(settings: Settings) -> Result:
    size_mb = settings.get_size_mb(10)
    rows = []
    for variant_name, variant in VARIANTS.items():
        print_progress(f"timing the variant {variant_name}")
        results = {
            workload.name: _measure_speedups(workload, settings.repeat_count)
            for workload in workloads.generate_selected_workloads(settings, size_mb, variant)
        }
        if not results:
            continue
        means = {form: geometric_mean(result[form] for result in results.values()) for form in Form}
        cells = [_format_speedups(results.get(name)) for name in settings.workload_names]
        rows.append([variant_name, *cells, _format_speedups(means)])
    header = ["", *settings.workload_names, "geometric mean"]
    return Result([Table("One thread against VW, ujson / legacy", header, rows, NOTE)])


def _measure_speedups(workload: Workload, repeat_count: int) -> Speedups:
    tasks = {"VW": baselines.make_vw_json_task(workload)}
    for form in Form:
        tasks[form] = readers.make_read_task(
            ReadFunction.ITER_BATCHES, workload, form, thread_count=1
        )
    seconds = measure_best_times(tasks, workload.event_count, repeat_count)
    return {form: seconds["VW"] / seconds[form] for form in Form}


def _format_speedups(speedups: Speedups | None) -> str:
    if speedups is None:
        return ""
    return f"{speedups[Form.UJSON]:.2f}x / {speedups[Form.LEGACY]:.2f}x"
