"""Writing VW's cache, and `vwjson vw`, against VW on the legacy file (100 MB per workload)."""

import re
import shlex
from functools import partial
from importlib import metadata
from pathlib import Path

import vwjson
from benchmarks import workloads
from benchmarks.processes import run_python
from benchmarks.report import Result, Table, format_value
from benchmarks.settings import Settings
from benchmarks.workloads import Form, Workload
from vwjson.bench.timing import (
    BenchmarkError,
    Measurement,
    make_timed_task,
    measure_best_times,
    print_progress,
)

CACHE_NOTE = (
    "Wall-clock seconds. VW parses the legacy file with `--noop`, so that it learns nothing; "
    "`vwjson.convert` reads ujson, and also syncs its file to disk. Start-up is excluded from both."
)
TRAINING_NOTE = (
    "Wall-clock seconds of each whole command, with one pass and no interactions. "
    "`vwjson vw` runs VW under Linux's batch scheduling policy; VW alone has the default one. "
    "The two models are checked to be the same."
)

# Importing only pylibvw, and not the `vowpalwabbit` package, minimizes VW's start-up time.
_VW_SCRIPT = """
import sys, time, pylibvw
vw = pylibvw.vw(sys.argv[1:])
start = time.perf_counter()
vw.run_parser()
vw.finish()
print(time.perf_counter() - start)
"""


def run_suite(settings: Settings) -> Result:
    cache_rows = []
    training_rows = []
    for workload in workloads.generate_selected_workloads(settings, settings.get_size_mb(100)):
        print_progress(f"timing {workload.name}")
        with settings.make_temporary_directory() as directory:
            cache_rows.append(
                _measure_cache_writing(workload, Path(directory), settings.repeat_count)
            )
            training_rows.append(
                _measure_training(workload, Path(directory), settings.repeat_count)
            )
    return Result(
        [
            Table("Writing a cache", _make_header("convert"), cache_rows, CACHE_NOTE),
            Table("Training", _make_header("vwjson vw"), training_rows, TRAINING_NOTE),
        ]
    )


def _make_header(task_name: str) -> list[str]:
    return ["", "VW, s", f"{task_name}, s", "Speed"]


def _format_row(workload: Workload, seconds: dict[str, float]) -> list[object]:
    ratio = format_value(seconds["VW"] / seconds["vwjson"])
    return [workload.name, f"{seconds['VW']:.2f}", f"{seconds['vwjson']:.2f}", ratio]


def _measure_cache_writing(workload: Workload, directory: Path, repeat_count: int) -> list[object]:
    form = Form.UJSON
    cache_path = directory / "events.cache"
    options = {"vw_version": metadata.version("vowpalwabbit"), **workload.get_read_options(form)}

    def time_vw() -> Measurement:
        cache_path.unlink(missing_ok=True)
        process = run_python(
            "-c",
            _VW_SCRIPT,
            *_build_legacy_arguments(workload),
            "--noop",
            "--cache_file",
            str(cache_path),
        )
        return Measurement(float(process.stdout.split()[-1]), _parse_example_count(process.stderr))

    def time_vwjson() -> Measurement:
        cache_path.unlink(missing_ok=True)
        return make_timed_task(
            lambda: vwjson.convert(workload.paths[form], cache_path, **options).events
        )()

    return _format_row(
        workload,
        measure_best_times(
            {"VW": time_vw, "vwjson": time_vwjson}, workload.event_count, repeat_count
        ),
    )


def _measure_training(workload: Workload, directory: Path, repeat_count: int) -> list[object]:
    bridge_arguments = [
        "--json",
        "--ujson",
        "-d",
        str(workload.paths[Form.UJSON]),
        *_split_vw_args(workload),
    ]

    def train_model(model_name: str, *arguments: str) -> int:
        return _parse_example_count(
            run_python(*arguments, "-f", str(directory / model_name)).stderr
        )

    tasks = {
        "VW": make_timed_task(
            partial(train_model, "vw.model", "-c", _VW_SCRIPT, *_build_legacy_arguments(workload))
        ),
        "vwjson": make_timed_task(
            partial(train_model, "vwjson.model", "-m", "vwjson", "vw", *bridge_arguments)
        ),
    }
    seconds = measure_best_times(tasks, workload.event_count, repeat_count)
    if (directory / "vwjson.model").read_bytes() != (directory / "vw.model").read_bytes():
        raise BenchmarkError(f"vwjson vw and VW trained different models on {workload.name}")
    return _format_row(workload, seconds)


def _build_legacy_arguments(workload: Workload) -> list[str]:
    return [
        f"--{workload.legacy_format}",
        "-d",
        str(workload.paths[Form.LEGACY]),
        *_split_vw_args(workload),
    ]


def _split_vw_args(workload: Workload) -> list[str]:
    return shlex.split(workload.vw_args)


def _parse_example_count(vw_log: bytes) -> int:
    count_match = re.search(rb"^number of examples = (\d+)", vw_log, re.MULTILINE)
    return int(count_match[1]) if count_match else 0
