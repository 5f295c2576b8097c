"""`migrate` against an orjson script (100 MB per workload), and its memory on 20 times as much."""

import re
from functools import partial
from pathlib import Path

import vwjson
from benchmarks import workloads
from benchmarks.processes import call_in_subprocess, get_peak_rss
from benchmarks.report import Result, Table, format_value
from benchmarks.settings import MB, Settings
from benchmarks.workloads import Form, Workload
from vwjson.bench.timing import (
    BenchmarkError,
    check_event_count,
    make_timed_task,
    measure_best_times,
    print_progress,
)

THREAD_COUNTS = 1, 2
COPY_COUNT = 20

HEADER = [
    "",
    "orjson script, MB/s",
    "1 thread",
    "2 threads",
    f"Peak memory, {COPY_COUNT} times the file",
]
NOTE = (
    "From a file to a file. `migrate` also syncs its output to disk, which the "
    "script does not. The script handles only cb events, and validates nothing."
)
SCRIPT = "orjson script"
_IGNORED_KEY_PATTERN = re.compile(rb'"_(?!label|multi"|tag"|text")')


def run_suite(settings: Settings) -> Result:
    with settings.make_temporary_directory() as directory:
        rows = [
            _measure_plain_file(workload, Path(directory, "out.json"), settings.repeat_count)
            for workload in workloads.generate_selected_workloads(
                settings, settings.get_size_mb(100), requires_actions=True
            )
        ]
        gzip_rows = [
            _measure_gzip_file(workload, Path(directory, "out.json.gz"), settings.repeat_count)
            for workload in workloads.generate_selected_workloads(
                settings, settings.get_size_mb(100), requires_actions=True
            )
        ]
    gzip_header = ["", "orjson script on ISA-L, MB/s", "1 thread", "2 threads"]
    return Result(
        [Table("Migration", HEADER, rows, NOTE), Table("From gzip to gzip", gzip_header, gzip_rows)]
    )


def _measure_plain_file(workload: Workload, output_path: Path, repeat_count: int) -> list[object]:
    print_progress(f"migrating {workload.name}")
    source = workload.paths[Form.LEGACY]
    _migrate_with_orjson(source, output_path)
    if vwjson.read(output_path) != vwjson.read(source, format="dsjson"):
        raise BenchmarkError("the orjson script's output differs from the events of its input")
    seconds = _measure_migrations(source, output_path, workload.event_count, repeat_count)
    with workloads.replicate_workload(workload, Form.LEGACY, COPY_COUNT) as large_workload:
        output_path.unlink()
        event_count, peak_mb = call_in_subprocess(
            _measure_peak_memory, large_workload.paths[Form.LEGACY], output_path
        )
    check_event_count("migrate", event_count, large_workload.event_count)
    speedups = [
        format_value(seconds[SCRIPT] / seconds[thread_count]) for thread_count in THREAD_COUNTS
    ]
    return [
        workload.name,
        f"{workload.get_size('legacy') / MB / seconds[SCRIPT]:.0f}",
        *speedups,
        format_value(peak_mb, " MB"),
    ]


def _measure_gzip_file(workload: Workload, output_path: Path, repeat_count: int) -> list[object]:
    seconds = _measure_migrations(
        workload.ensure_gzip_file(Form.LEGACY), output_path, workload.event_count, repeat_count
    )
    speedups = [f"{seconds[SCRIPT] / seconds[thread_count]:.2f}x" for thread_count in THREAD_COUNTS]
    return [workload.name, f"{workload.get_size('legacy') / MB / seconds[SCRIPT]:.0f}", *speedups]


def _measure_migrations(
    source: Path, output_path: Path, event_count: int, repeat_count: int
) -> dict[str | int, float]:
    """Return the best times of `SCRIPT`, and of `migrate` by thread count."""
    jobs = {
        SCRIPT: _migrate_with_orjson,
        **{
            thread_count: partial(_migrate_with_vwjson, thread_count=thread_count)
            for thread_count in THREAD_COUNTS
        },
    }
    remove_output = partial(output_path.unlink, missing_ok=True)
    tasks = {
        name: make_timed_task(partial(job, source, output_path), setup=remove_output)
        for name, job in jobs.items()
    }
    return measure_best_times(tasks, event_count, repeat_count)


def _migrate_with_vwjson(source: Path, output_path: Path, thread_count: int | None = None) -> int:
    return vwjson.migrate(source, output_path, threads=thread_count).events


def _measure_peak_memory(source: Path, output_path: Path) -> tuple[int, float]:
    return _migrate_with_vwjson(source, output_path), get_peak_rss() / MB


def _migrate_with_orjson(source: Path, output_path: Path) -> int:
    import orjson
    from isal import igzip

    event_count = 0
    open_file = igzip.open if source.suffix == ".gz" else open
    with open_file(source, "rb") as lines, open_file(output_path, "wb") as file:
        for line in lines:
            event = orjson.loads(line)
            shared = event.pop("c")
            examples = [{"_label_cb": {"type": "shared"}, **shared}]
            examples += [
                {"_label_cb": {"type": "action"}, **action} for action in examples[0].pop("_multi")
            ]
            examples[event.pop("_labelIndex") + 1]["_label_cb"].update(
                action=event.pop("_label_Action"),
                cost=event.pop("_label_cost"),
                probability=event.pop("_label_probability"),
            )
            if _IGNORED_KEY_PATTERN.search(line):
                _rename_ignored_fields(examples)
            file.write(orjson.dumps({"_meta": event, "_examples": examples}) + b"\n")
            event_count += 1
    return event_count


def _rename_ignored_fields(node: dict | list) -> None:
    """Rename each field `_X` that VW ignores to `_meta_X`, recursively."""
    if type(node) is dict:
        for key in [
            key for key in node if key[0] == "_" and key not in ("_label_cb", "_tag", "_text")
        ]:
            node[f"_meta{key}"] = node.pop(key)
    children = node.values() if type(node) is dict else node
    for child in children:
        if type(child) in (dict, list):
            _rename_ignored_fields(child)
