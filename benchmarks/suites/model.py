"""Naming a model's weights and scoring with it, against VW (30 MB per workload)."""

import shlex
from functools import partial
from pathlib import Path

import vwjson
from benchmarks import baselines, shapes, workloads
from benchmarks.processes import run_python
from benchmarks.report import Result, Table
from benchmarks.settings import Settings
from benchmarks.workloads import Form, Workload
from vwjson.bench.timing import make_timed_task, measure_best_times, print_progress

VW_SCRIPT = "import sys, pylibvw; vw = pylibvw.vw(sys.argv[1:]); vw.run_parser(); vw.finish()"
NOTE = (
    "Both sides use both cores, and open the model each time. VW's time includes starting it. "
    "Where events have actions, the model has `-q ::`."
)


def run_suite(settings: Settings) -> Result:
    with settings.make_temporary_directory() as directory:
        selected_workloads = workloads.generate_selected_workloads(
            settings, settings.get_size_mb(30)
        )
        rows = [
            [workload.name, *_measure_against_vw(workload, Path(directory), settings.repeat_count)]
            for workload in selected_workloads
        ]
        note = f"{NOTE} {_measure_single_event(Path(directory), settings)}"
    header = ["", "`top` against `--invert_hash`", "`scores` against `vw -t`"]
    return Result([Table("A model", header, rows, note)])


def _run_vw(workload: Workload, *arguments: object) -> int:
    source = [
        f"--{workload.legacy_format}",
        "-d",
        workload.paths[Form.LEGACY],
        "--quiet",
        "--no_stdin",
    ]
    run_python("-c", VW_SCRIPT, *map(str, (*source, *arguments)))
    return workload.event_count


def _train_model(workload: Workload, directory: Path) -> Path:
    interaction_flags = ["-q", "::"] if workload.legacy_format == "dsjson" else []
    _run_vw(workload, *shlex.split(workload.vw_args), *interaction_flags, "-f", directory / "model")
    return directory / "model"


def _measure_against_vw(workload: Workload, directory: Path, repeat_count: int) -> list[str]:
    print_progress(f"timing {workload.name}")
    model_path = _train_model(workload, directory)
    log_path = workload.paths[Form.LEGACY]

    def find_top_weights() -> int:
        weights = vwjson.Model(model_path).top(log_path, format=workload.legacy_format)
        return workload.event_count if weights else 0

    def score_file() -> int:
        model = vwjson.Model(model_path)
        batches = vwjson.iter_batches(
            log_path, format=workload.legacy_format, vw_args=model.vw_args
        )
        return sum(len(batch) for batch in batches if len(model.scores(batch)))

    run_vw_test = partial(_run_vw, workload, "-t", "-i", model_path)
    run_vw_invert_hash = partial(run_vw_test, "--invert_hash", directory / "names")
    naming_times = measure_best_times(
        {"top": make_timed_task(find_top_weights), "VW": make_timed_task(run_vw_invert_hash)},
        workload.event_count,
        repeat_count=1,
    )
    scoring_times = measure_best_times(
        {"scores": make_timed_task(score_file), "VW": make_timed_task(run_vw_test)},
        workload.event_count,
        repeat_count,
    )
    return [
        f"{naming_times['VW'] / naming_times['top']:.1f}x",
        f"{scoring_times['VW'] / scoring_times['scores']:.1f}x",
    ]


def _measure_single_event(directory: Path, settings: Settings) -> str:
    from vowpalwabbit import Workspace

    shape = shapes.Shape(
        "ten",
        partial(shapes.generate_catalog_events, min_actions=10, max_actions=10),
        has_actions=True,
    )
    workload = workloads.generate_workload(
        shape, min(settings.get_size_mb(3), 3), settings.cache_directory
    )
    model_path = _train_model(workload, directory)
    lines = baselines.read_lines(workload.paths[Form.LEGACY])
    model = vwjson.Model(model_path)
    vw = Workspace(arg_list=["-t", "-i", str(model_path), "--dsjson", "--quiet"])

    def predict_with_vw(line: str) -> bool:
        examples = vw.parse(line)
        prediction = vw.predict(examples)
        vw.finish_example(examples)
        return bool(prediction)

    tasks = {
        "vwjson": make_timed_task(
            lambda: sum(len(model.scores(line, format="dsjson")) == 10 for line in lines)
        ),
        "VW": make_timed_task(lambda: sum(map(predict_with_vw, lines))),
    }
    seconds = measure_best_times(tasks, workload.event_count, settings.repeat_count)
    microseconds = {name: 1e6 * total / workload.event_count for name, total in seconds.items()}
    return (
        f"One event of ten actions takes {microseconds['vwjson']:.0f} µs; "
        f"with `vowpalwabbit`, {microseconds['VW']:.0f} µs."
    )
