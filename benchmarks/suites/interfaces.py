"""Every other function and command, on a ccb log (40 MB)."""

import json
import pickle
import shutil
import time
from collections.abc import Callable
from functools import partial
from importlib.util import find_spec
from itertools import islice
from pathlib import Path

import numpy as np

import vwjson
from benchmarks import shapes
from benchmarks.processes import run_python
from benchmarks.report import Result, Table
from benchmarks.settings import MB, Settings
from vwjson.bench.timing import print_progress

SMALL_EVENT_COUNT = 10
HEADER = ["", f"{SMALL_EVENT_COUNT} events, ms", "The large file, s", "MB/s of ujson"]
NOTE = (
    "A ccb log with `_text`, tags, nested metadata and floats of 17 digits. Functions run on one "
    "thread. Commands run on all, and their times include starting Python."
)

type Jobs = dict[str, Callable[[], object]]


def run_suite(settings: Settings) -> Result:
    with settings.make_temporary_directory() as directory:
        events = shapes.generate_ccb_events(shapes.Sampler())
        small_lines = [json.dumps(event) + "\n" for event in islice(events, SMALL_EVENT_COUNT)]
        large_event_count = (
            int(SMALL_EVENT_COUNT * settings.get_size_mb(40) * MB / len("".join(small_lines))) + 1
        )
        large_lines = [json.dumps(event) + "\n" for event in islice(events, large_event_count)]
        small_times, _ = _measure_jobs(Path(directory, "small"), small_lines, settings.repeat_count)
        large_times, size = _measure_jobs(
            Path(directory, "large"), large_lines, settings.repeat_count
        )
    rows = [
        [job, f"{1000 * small_times[job]:,.2f}", f"{seconds:.3f}", f"{size / MB / seconds:,.0f}"]
        for job, seconds in large_times.items()
    ]
    return Result([Table("Other interfaces", HEADER, rows, NOTE)])


def _measure_jobs(
    directory: Path, lines: list[str], repeat_count: int
) -> tuple[dict[str, float], int]:
    """Return the best time of each job on `lines`, and the size of their ujson file."""
    print_progress(f"timing the {directory.name} file")
    directory.mkdir()
    legacy_path = directory / "legacy.json"
    ujson_path = directory / "ujson.json"
    output_directory = directory / "output"
    legacy_path.write_text("".join(lines))
    vwjson.migrate(legacy_path, ujson_path)

    def measure_best_time(job: Callable[[], object]) -> float:
        times = []
        for _ in range(repeat_count):
            shutil.rmtree(output_directory, ignore_errors=True)
            start = time.perf_counter()
            job()
            times.append(time.perf_counter() - start)
        return min(times)

    jobs = (
        _make_reading_jobs(ujson_path)
        | _make_batch_jobs(ujson_path)
        | _make_writing_jobs(legacy_path, ujson_path, output_directory)
        | _make_command_jobs(legacy_path, ujson_path, output_directory)
    )
    jobs |= _make_format_and_selection_jobs(
        legacy_path, ujson_path, output_directory
    ) | _make_model_jobs(legacy_path, directory / "model")
    return {name: measure_best_time(job) for name, job in jobs.items()}, ujson_path.stat().st_size


def _make_reading_jobs(path: Path) -> Jobs:
    data = path.read_bytes()
    events = list(map(json.loads, data.splitlines()))
    pretty_path = path.with_name("pretty.json")
    array_path = path.with_name("array.json")
    pretty_path.write_text("\n".join(json.dumps(event, indent=2) for event in events))
    array_path.write_text(json.dumps(events))
    read = partial(vwjson.read, threads=1)
    index = int(read(path).indices[0])

    def count_batched_events(size: int) -> int:
        return sum(map(len, vwjson.iter_batches(path, size, threads=1)))

    return {
        "`read`": partial(read, path),
        "`read`, pretty-printed": partial(read, pretty_path),
        "`read`, one array": partial(read, array_path),
        "`parse`": partial(vwjson.parse, data, threads=1),
        "`iter_batches` of 32": partial(count_batched_events, 32),
        "`iter_batches` of 1": partial(count_batched_events, 1),
        "`explain`, the last event": partial(
            vwjson.explain, path, event=len(events) - 1, threads=1
        ),
        "`explain`, an index": partial(vwjson.explain, path, index=index, threads=1),
    }


def _make_batch_jobs(path: Path) -> Jobs:
    batch = vwjson.read(path)
    starts = range(0, len(batch), 32)
    order = np.random.default_rng(0).permutation(len(batch))
    slices = [batch[start : start + 32] for start in starts]
    jobs: Jobs = {
        # A batch caches its label columns, so each run reads those of a new slice.
        "Every label column": lambda: dict(batch[:].labels),
        "Every tag": lambda: list(batch.tags),
        "Every event's `meta`": lambda: list(batch.meta),
        "Every `example_meta`": lambda: list(batch.example_meta),
        "`meta_column`": lambda: batch.meta_column("EventId"),
        "`decisions`": batch.decisions,
        "Slices of 32": lambda: [batch[start : start + 32] for start in starts],
        "A shuffled copy": lambda: batch[order],
        "`concat`": lambda: vwjson.Batch.concat(slices),
        "Pickle round trip": lambda: pickle.loads(pickle.dumps(batch, protocol=5)),
        "`to_scipy`": batch.to_scipy,
        "`to_scipy`, actions, `-q UA`": lambda: batch.to_scipy("actions", ["UA"]),
        "`to_scipy`, actions, by full name": lambda: batch.to_scipy(
            "actions", [("User", "Article")]
        ),
        "`to_dense`, actions": lambda: batch.to_dense({"Scores": 4}, "actions"),
        "`targets`, actions": lambda: batch.targets("actions"),
        "`to_arrow`": batch.to_arrow,
    }
    if find_spec("torch"):
        jobs["`to_torch`, actions"] = lambda: batch.to_torch("actions")
        jobs["`to_torch`, by namespace"] = lambda: batch.to_torch(namespaces=["User", "Article"])
    return jobs


def _make_format_and_selection_jobs(
    legacy_path: Path, ujson_path: Path, output_directory: Path
) -> Jobs:
    """Return jobs on selections, stored batches, text, and the events read as plain records."""
    read = partial(vwjson.read, threads=1)
    convert = partial(vwjson.convert, threads=1)
    paths = {
        suffix: ujson_path.with_suffix(f".{suffix}")
        for suffix in ("arrow", "parquet", "npz", "json.gz")
    }
    for path in paths.values():
        vwjson.convert(ujson_path, path)
    text_path = ujson_path.with_suffix(".vw")
    vwjson.convert(ujson_path, text_path)
    selections = {
        "dates and `dedupe`": vwjson.Select(since="2020-01-01", dedupe=True),
        "`rewards`": vwjson.Select(rewards="sum"),
        "`sample`": vwjson.Select(sample=1, sample_key="User|plan"),
        "`drop`": vwjson.Select(drop=["User|plan", "team"]),
    }
    records = vwjson.Records(tag="EventId", meta="Timestamp", drop="VWState")
    drop_select = vwjson.Select(drop="User|plan", optional="User|plan")
    return {
        **{f"`read`, .{suffix}": partial(read, path) for suffix, path in paths.items()},
        "`read`, text": partial(read, text_path, format="vw"),
        "`read`, text, `drop`": partial(read, text_path, format="vw", select=drop_select),
        "`read`, as records": partial(read, legacy_path, format=records),
        "`convert`, as records": partial(
            convert, legacy_path, output_directory / "x.json", format=records
        ),
        **{
            f"`read`, {name}": partial(read, ujson_path, select=select)
            for name, select in selections.items()
        },
        "`convert` to ujson, `drop`": partial(
            convert, ujson_path, output_directory / "x.json", select=drop_select
        ),
        "`stream_arrow`": lambda: sum(
            map(len, vwjson.stream_arrow(ujson_path, ["EventId"], threads=1))
        ),
        "`stats`": partial(vwjson.stats, ujson_path, threads=1),
        "`stats` by day": partial(vwjson.stats, ujson_path, by="day", threads=1),
        "`validate`": partial(vwjson.validate, ujson_path, threads=1),
    }


def _make_model_jobs(legacy_path: Path, path: Path) -> Jobs:
    """Return jobs on a cb model of the first event, since ccb scores are not linear."""
    event = json.loads(legacy_path.read_text().partition("\n")[0])["c"]
    label = {"_label_cost": -1, "_label_probability": 0.5, "_label_Action": 1, "_labelIndex": 0}
    line = json.dumps(label | {"User": event["User"], "_multi": event["_multi"]}).encode()
    flags = "vw --format json --cb_adf -q UA --quiet -f".split()
    run_python("-m", "vwjson", *flags, str(path), stdin=line)
    model = vwjson.Model(path)
    batch = vwjson.read(legacy_path, format="dsjson", threads=1)
    return {
        "`Model`": partial(vwjson.Model, path),
        "`Model.scores`": partial(model.scores, batch),
        "`Model.top`": partial(model.top, legacy_path, format="dsjson", threads=1),
    }


def _make_writing_jobs(legacy_path: Path, ujson_path: Path, output_directory: Path) -> Jobs:
    migrate = partial(vwjson.migrate, legacy_path, threads=1)
    return {
        "`migrate`": partial(migrate, output_directory / "x.json"),
        "`migrate`, verified": partial(migrate, output_directory / "x.json", verify=True),
        "`migrate` to gzip": partial(migrate, output_directory / "x.json.gz"),
        "`migrate` to zstd": partial(migrate, output_directory / "x.json.zst"),
        **{
            f"`convert` to {suffix}": partial(
                vwjson.convert, ujson_path, output_directory / f"x.{suffix}", threads=1
            )
            for suffix in ("dsjson", "cache", "vw", "arrow", "parquet", "npz")
        },
    }


def _make_command_jobs(legacy_path: Path, ujson_path: Path, output_directory: Path) -> Jobs:
    commands = {
        "stats": [ujson_path],
        "validate": [ujson_path],
        "migrate": [legacy_path, "-o", output_directory / "x.json"],
        "convert": [ujson_path, "-o", output_directory / "x.cache"],
        "vw": ["-d", ujson_path, "--ccb_explore_adf", "--quiet"],
    }
    return {
        f"`vwjson {name}`": partial(run_python, "-m", "vwjson", name, *arguments)
        for name, arguments in commands.items()
    }
