"""From a file to scipy, PyTorch and decision columns, on one thread (30 MB per workload)."""

import importlib.util
from collections.abc import Callable
from statistics import geometric_mean
from typing import Unpack

import numpy as np

import vwjson
from benchmarks import baselines, workloads
from benchmarks.report import Metric, Result, Table, format_value, make_summary_table
from benchmarks.settings import MB, Settings
from benchmarks.workloads import Form, Workload
from vwjson.bench.timing import TimedTask, make_timed_task, measure_best_times, print_progress

READER = "iter_batches"
CSR = "to_scipy"
HASHER = "orjson + FeatureHasher"
TENSORS = "to_torch"
ARROW = "to_arrow"
DECISIONS = "decisions with EventId"
LOOP = "the same by an orjson loop"

COMPARISONS = [
    ("File to CSR, against orjson + FeatureHasher", CSR, HASHER, "x"),
    ("File to tensors, against `iter_batches`", TENSORS, READER, "%"),
    ("Decisions with EventId, against an orjson loop", DECISIONS, LOOP, "x"),
]


def run_suite(settings: Settings) -> Result:
    selected_workloads = workloads.generate_selected_workloads(settings, settings.get_size_mb(30))
    results = [_measure_tasks(workload, settings.repeat_count) for workload in selected_workloads]
    header = ["", *(workload.name for workload in selected_workloads)]
    speeds: dict[str, list[str]] = {}
    for column_index, (workload, seconds) in enumerate(
        zip(selected_workloads, results, strict=True)
    ):
        for name, elapsed in seconds.items():
            speeds.setdefault(name, [""] * len(selected_workloads))[column_index] = (
                f"{workload.get_size('legacy') / MB / elapsed:,.0f}"
            )
    speedups, metrics = [], []
    for title, task_name, baseline_name, unit in COMPARISONS:
        row = [_compute_speedup(seconds, task_name, baseline_name, unit) for seconds in results]
        if any(row):
            speedups.append(
                [title, *(format_value(speedup, unit) if speedup else "" for speedup in row)]
            )
            metrics.append(Metric(title, geometric_mean(filter(None, row)), unit))
    return Result(
        [
            Table(
                "MB/s of the legacy file", header, [[name, *row] for name, row in speeds.items()]
            ),
            Table("Relative speed", header, speedups, "Every task reads 4,096 events at a time."),
            make_summary_table(metrics, "Geometric means over the workloads."),
        ]
    )


def _compute_speedup(
    seconds: dict[str, float], task_name: str, baseline_name: str, unit: str
) -> float | None:
    if task_name not in seconds:
        return None
    return seconds[baseline_name] / seconds[task_name] * (100 if unit == "%" else 1)


def _measure_tasks(workload: Workload, repeat_count: int) -> dict[str, float]:
    print_progress(f"timing {workload.name}")
    tasks = {
        READER: _make_vwjson_task(workload, len),
        CSR: _make_vwjson_task(workload, vwjson.Batch.to_scipy),
        HASHER: baselines.make_feature_hasher_task(workload),
        ARROW: _make_vwjson_task(workload, vwjson.Batch.to_arrow),
    }
    if importlib.util.find_spec("torch"):
        tasks[TENSORS] = _make_vwjson_task(workload, vwjson.Batch.to_torch)
    if _is_cb_log(workload):
        tasks[DECISIONS] = _make_vwjson_task(
            workload, lambda batch: batch.decisions(["EventId"]), features=False
        )
        tasks[LOOP] = make_timed_task(lambda: len(_read_decisions_with_orjson(workload)[0]))
    return measure_best_times(tasks, workload.event_count, repeat_count)


def _is_cb_log(workload: Workload) -> bool:
    first_batch = next(
        vwjson.iter_batches(
            workload.paths[Form.LEGACY], 1, **workload.get_read_options(Form.LEGACY)
        )
    )
    return workload.legacy_format == "dsjson" and first_batch.label_type == "cb"


def _make_vwjson_task(
    workload: Workload,
    convert_batch: Callable[[vwjson.Batch], object],
    **options: Unpack[vwjson.ReadOptions],
) -> TimedTask:
    convert_batch(vwjson.parse("{}"))  # Trigger the lazy imports before timing.
    options |= workload.get_read_options(Form.LEGACY)

    def read_file() -> int:
        event_count = 0
        for batch in vwjson.iter_batches(workload.paths[Form.LEGACY], threads=1, **options):
            convert_batch(batch)
            event_count += len(batch)
        return event_count

    return make_timed_task(read_file)


def _read_decisions_with_orjson(workload: Workload) -> tuple[list[str | None], np.ndarray]:
    import orjson

    ids = []
    numbers = []
    with workload.paths[Form.LEGACY].open("rb", buffering=1 << 20) as lines:
        for event in map(orjson.loads, lines):
            ids.append(event.get("EventId"))
            numbers += (
                event.get("_labelIndex", -1),
                len(event["c"].get("_multi", ())),
                event.get("_label_cost", np.nan),
                event.get("_label_probability", np.nan),
                1 / (1 - event.get("pdrop", 0)),
            )
    return ids, np.array(numbers, np.float32).reshape(-1, 5)
