"""Cleaning a DSJSON log with defects on one thread, against a script on orjson (100 MB)."""

import zlib
from datetime import timedelta
from functools import partial
from pathlib import Path

import vwjson
from benchmarks import readers, workloads
from benchmarks.report import Result, Table
from benchmarks.settings import MB, Settings
from benchmarks.workloads import Form
from tests.support.dirty_log import START_TIME, clean_lines, generate_dirty_lines
from vwjson.bench.timing import Measurement, make_timed_task, measure_best_times, print_progress

EVENT_SIZES = [(4, 2), (20, 8)]  # (actions per event, features per action)
SINCE = START_TIME + timedelta(days=1)
UNTIL = START_TIME + timedelta(days=9)
WINDOW = timedelta(hours=1)
ALL_FILTERS = vwjson.Select(
    since=SINCE,
    until=UNTIL,
    dedupe=True,
    rewards="sum",
    reward_window=WINDOW,
    sample=1,
    sample_key="User|id",
    drop=["User|email", "Address", "Client"],
)
DATES_AND_DEDUPE = vwjson.Select(since="2000-01-01", until="2100-01-01", dedupe=True)
EXCLUDED_VALUES = [f"user{number}" for number in range(100_000)]
READING_NOTE = (
    "Speed relative to a plain read. Every event is selected, so all are parsed and returned. "
    "`where` lists the values of a feature, and `exclude` lists 100,000 others. Compiling that "
    "list happens once for a `Select`, and is timed separately."
)
CLEANING_NOTE = (
    "Dates, duplicates, late rewards in a window, a sample by user, and three fields dropped. The "
    "script is the reference of the tests. It reads the file once and holds it all in memory."
)


def run_suite(settings: Settings) -> Result:
    size_mb = settings.get_size_mb(100)
    reading_rows = [
        _measure_reading(workload, settings.repeat_count)
        for workload in workloads.generate_selected_workloads(
            settings, size_mb, requires_actions=True
        )
    ]
    cleaning_rows = [
        _measure_cleaning(size_mb, action_count, feature_count, settings)
        for action_count, feature_count in EVENT_SIZES
    ]
    return Result(
        [
            Table(
                "Reading with a selection",
                [
                    "",
                    "Plain, MB/s",
                    "Dates and `dedupe`",
                    "`where`",
                    "`exclude`",
                    "`drop`",
                    "The list, ms",
                ],
                reading_rows,
                READING_NOTE,
            ),
            Table("`convert`", ["", "MB/s", "Against the script"], cleaning_rows, CLEANING_NOTE),
        ]
    )


def _measure_reading(workload: workloads.Workload, repeat_count: int) -> list[str]:
    print_progress(f"timing {workload.name}")
    options = workload.get_read_options(Form.LEGACY)
    path = workload.paths[Form.LEGACY]
    field_name, values = _find_string_feature(path, options)
    selections = {
        "plain": None,
        "dates": DATES_AND_DEDUPE,
        "where": vwjson.Select(where={field_name: values}),
        "exclude": vwjson.Select(exclude={field_name: EXCLUDED_VALUES}),
        "drop": vwjson.Select(drop=field_name),
    }
    tasks = {
        name: make_timed_task(
            partial(readers.count_events, path, threads=1, select=selection, **options)
        )
        for name, selection in selections.items()
    }
    seconds = measure_best_times(tasks, workload.event_count, repeat_count)
    compile_seconds = _measure_list_compilation(field_name, repeat_count)
    plain_seconds = seconds.pop("plain")
    speed = workload.get_size(Form.LEGACY) / MB / plain_seconds
    shares = [f"{plain_seconds / selection_seconds:.0%}" for selection_seconds in seconds.values()]
    return [workload.name, f"{speed:,.0f}", *shares, f"{compile_seconds * 1000:.0f}"]


def _measure_list_compilation(field_name: str, repeat_count: int) -> float:
    """Return the seconds for a new `Select` with the long list, and a read of one empty event."""

    def read_empty_event() -> int:
        selection = vwjson.Select(exclude={field_name: EXCLUDED_VALUES}, optional=field_name)
        return len(vwjson.parse("{}", select=selection))

    return measure_best_times({"list": make_timed_task(read_empty_event)}, 1, repeat_count)["list"]


def _find_string_feature(path: Path, options: vwjson.ReadOptions) -> tuple[str, set[str]]:
    """Return the name of the first feature that has a string value, and all its values."""
    feature = next(feature for feature in vwjson.explain(path, **options) if "=" in feature.name)
    field_name = f"{feature.namespace}|{feature.name.partition('=')[0]}"
    batch = vwjson.read(path, select=vwjson.Select(meta=field_name), features=False, **options)
    return field_name, set(batch.meta_column(field_name, str))


def _measure_cleaning(
    size_mb: float, action_count: int, feature_count: int, settings: Settings
) -> list[str]:
    import orjson

    print_progress("timing a log with defects")
    with settings.make_temporary_directory() as directory:
        log_path = Path(directory, "log.dsjson")
        output_path = Path(directory, "clean.json")
        event_count = int(
            size_mb
            * MB
            * 100
            / sum(map(len, generate_dirty_lines(100, action_count, feature_count)))
        )
        log_path.write_text(
            "\n".join(generate_dirty_lines(event_count, action_count, feature_count)) + "\n"
        )

        def clean_with_vwjson() -> int:
            options = {"format": "dsjson", "on_error": "skip", "threads": 1, "overwrite": True}
            return vwjson.convert(log_path, output_path, select=ALL_FILTERS, **options).events

        def time_vwjson() -> Measurement:
            seconds = make_timed_task(clean_with_vwjson)().seconds
            # `Converted.events` includes events that are marked to be skipped, which the script
            # drops, so the events are counted by reading the output, outside the timed call.
            return Measurement(seconds, readers.count_events(output_path))

        def is_sampled(key: str) -> bool:
            return zlib.crc32(key.encode()) < 2**32

        def clean_with_script() -> int:
            with log_path.open("rb") as lines, output_path.open("wb") as file:
                events, _ = clean_lines(
                    lines, SINCE, UNTIL, "sum", WINDOW, is_sampled, orjson.loads
                )
                file.writelines(orjson.dumps(event) + b"\n" for event in events)
            return len(events)

        tasks = {
            "vwjson": time_vwjson,
            "script": make_timed_task(clean_with_script),
        }
        seconds = measure_best_times(tasks, clean_with_script(), settings.repeat_count)
        speed = log_path.stat().st_size / MB / seconds["vwjson"]
    name = f"{action_count} actions of {feature_count} features"
    return [name, f"{speed:,.0f}", f"{seconds['script'] / seconds['vwjson']:.1f}x"]
