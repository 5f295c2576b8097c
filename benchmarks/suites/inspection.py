"""`vwjson validate` and `stats` against the reader, and `--per-feature` against data frames."""

from functools import partial
from pathlib import Path

import vwjson
from benchmarks import feature_tables, readers, shapes, workloads
from benchmarks.processes import call_in_subprocess
from benchmarks.report import Result, Table, format_value
from benchmarks.settings import MB, Settings
from benchmarks.workloads import Form, Workload
from vwjson.bench.timing import make_timed_task, measure_best_times, print_progress

THREAD_COUNTS = {"One thread": 1, "All threads": None}

NOTE = "Speed relative to `iter_batches`, excluding Python's start-up."


def run_suite(settings: Settings) -> Result:
    selected_workloads = workloads.generate_selected_workloads(settings, settings.get_size_mb(40))
    header = ["", "Reader, MB/s", "validate", "stats"]
    tables = [
        Table(
            title,
            header,
            [
                _measure_workload(workload, thread_count, settings.repeat_count)
                for workload in selected_workloads
            ],
            NOTE,
        )
        for title, thread_count in THREAD_COUNTS.items()
    ]
    return Result([*tables, _measure_feature_table(settings)])


def _measure_feature_table(settings: Settings) -> Table:
    generator_key = workloads.compute_cache_key(Path(feature_tables.__file__).read_bytes())
    shape = shapes.Shape(
        f"week-{generator_key}", feature_tables.generate_week_events, has_actions=True
    )
    workload = workloads.generate_workload(
        shape, settings.get_size_mb(100), settings.cache_directory
    )
    print_progress("computing the table of features")
    seconds = call_in_subprocess(
        feature_tables.measure_table_times, workload.paths[Form.LEGACY], settings.repeat_count
    )
    size_mb = workload.get_size(Form.LEGACY) / MB
    return Table(
        "stats --per-feature --by day, on one thread",
        ["", "MB/s", "Time relative to vwjson"],
        [
            (name, f"{size_mb / elapsed:,.0f}", format_value(elapsed / seconds["vwjson"]))
            for name, elapsed in seconds.items()
        ],
        "A cb log in DSJSON with 19 feature keys. The three tables were checked to be equal.",
    )


def _measure_workload(
    workload: Workload, thread_count: int | None, repeat_count: int
) -> list[object]:
    print_progress(f"inspecting {workload.name}")
    form = Form.UJSON
    path = workload.paths[form]
    options = workload.get_read_options(form) | {"threads": thread_count}
    tasks = {
        "reader": make_timed_task(partial(readers.count_events, path, **options)),
        "validate": make_timed_task(lambda: vwjson.validate(path, **options).events),
        "stats": make_timed_task(lambda: vwjson.stats(path, **options).events),
    }
    seconds = measure_best_times(tasks, workload.event_count, repeat_count)
    relative_speeds = [
        format_value(100 * seconds["reader"] / seconds[name], "%") for name in ("validate", "stats")
    ]
    return [
        workload.name,
        f"{workload.get_size(form) / MB / seconds['reader']:,.0f}",
        *relative_speeds,
    ]
