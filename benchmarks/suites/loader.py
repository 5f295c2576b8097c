"""Epochs for a training run, on one thread: from a stored file, by field, and shuffled (50 MB)."""

import json
import multiprocessing
import random
import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Unpack

import vwjson
from benchmarks import baselines, workloads
from benchmarks.report import Result, Table
from benchmarks.settings import MB, Settings
from benchmarks.workloads import Form
from vwjson.bench.timing import TimedTask, make_timed_task, measure_best_times, print_progress

FIELDS = [f"C{i}" for i in range(1, 27)]
NUMERIC_COLUMNS = [f"I{i}" for i in range(1, 14)]
FIELD_EVENT_BYTES = 700
# Prints the peak anonymous memory in MB, which excludes the memory-mapped file.
PRIVATE_MEMORY_SCRIPT = """
import re, sys, vwjson
peak = 0
path = sys.argv[1]
shuffles = sys.argv[2] == "shuffled"
for item in vwjson.TorchDataset(path, shuffle=True) if shuffles else vwjson.iter_batches(path):
    peak = max(peak, int(re.search(r"RssAnon:\\s*(\\d+)", open("/proc/self/status").read())[1]))
print(peak / 1000)
"""


def run_suite(settings: Settings) -> Result:
    size_mb = settings.get_size_mb(50)
    rows = []
    with settings.make_temporary_directory() as directory:
        stored_path = Path(directory, "log.arrow")
        for workload in workloads.generate_selected_workloads(settings, size_mb):
            print_progress(f"timing {workload.name}")
            log_path = workload.paths[Form.LEGACY]
            options = workload.get_read_options(Form.LEGACY)
            vwjson.convert(log_path, stored_path, overwrite=True, **options)
            tasks = {
                "arrow": make_timed_task(partial(_count_on_one_thread, stored_path)),
                "cache": baselines.make_vw_cache_task(workload),
                "json": make_timed_task(partial(_count_on_one_thread, log_path, **options)),
            }
            seconds = measure_best_times(tasks, workload.event_count, settings.repeat_count)
            speed = f"{stored_path.stat().st_size / MB / seconds['arrow']:,.0f}"
            speedups = [f"{seconds[name] / seconds['arrow']:.1f}x" for name in ("cache", "json")]
            rows.append([workload.name, speed, *speedups])
        header = ["", "MB/s", "Against VW's cache", "Against reading the JSON"]
        field_table = _measure_field_epochs(Path(directory), size_mb, settings.repeat_count)
    return Result([Table("An epoch from .arrow", header, rows), field_table])


def _count_on_one_thread(source: Path, **options: Unpack[vwjson.ReadOptions]) -> int:
    return sum(map(len, vwjson.iter_batches(source, threads=1, **options)))


def _generate_field_events() -> Iterator[dict[str, object]]:
    rng = random.Random(0)
    while True:
        fields = {name: {"id": f"{rng.getrandbits(16) ** 2:08x}"} for name in FIELDS}
        numbers = {name: rng.randrange(1, 999) for name in NUMERIC_COLUMNS}
        yield {"_label_simple": rng.randrange(2), "Counts": numbers, **fields}


def _measure_field_epochs(directory: Path, size_mb: float, repeat_count: int) -> Table:
    import torch

    print_progress("timing by field")
    if multiprocessing.get_start_method() == "forkserver":
        # Otherwise each of the eight DataLoader workers imports PyTorch.
        multiprocessing.set_forkserver_preload(["__main__", "torch"])
    event_count = int(size_mb * MB / FIELD_EVENT_BYTES)
    log_path = directory / "fields.json"
    stored_path = directory / "fields.arrow"
    log_path.write_text(
        "".join(
            json.dumps(event, separators=",:") + "\n"
            for event in islice(_generate_field_events(), event_count)
        )
    )
    vwjson.convert(log_path, stored_path)
    field_options = {"namespaces": FIELDS, "dense": {"Counts": NUMERIC_COLUMNS}, "threads": 1}

    def make_epoch_task(source: Path, worker_count: int = 0, **options: object) -> TimedTask:
        dataset = vwjson.TorchDataset(source, **field_options, **options)
        loader = torch.utils.data.DataLoader(
            dataset, batch_size=None, num_workers=worker_count, persistent_workers=worker_count > 0
        )
        task = make_timed_task(lambda: sum(len(dense) for _, dense, _ in loader))
        task()  # The first run starts the workers, so it is not measured.
        return task

    rows = []
    for name, task, baseline in [
        (
            "26 bags and 13 dense columns, against `iter_batches`",
            make_epoch_task(log_path),
            make_timed_task(partial(_count_on_one_thread, log_path)),
        ),
        (
            "Shuffled against sequential, two workers, JSON",
            make_epoch_task(log_path, worker_count=2, shuffle=True),
            make_epoch_task(log_path, worker_count=2),
        ),
        (
            "The same from .arrow",
            make_epoch_task(stored_path, worker_count=2, shuffle=True),
            make_epoch_task(stored_path, worker_count=2),
        ),
    ]:
        seconds = measure_best_times({name: task, "baseline": baseline}, event_count, repeat_count)
        relative_speed = seconds["baseline"] / seconds[name]
        rows.append([name, f"{event_count / seconds[name] / 1000:,.0f}", f"{relative_speed:.0%}"])
    return Table(
        "By field",
        ["", "Thousands of events per second", "Speed"],
        rows,
        _measure_private_memory(stored_path, size_mb),
    )


def _measure_private_memory(stored_path: Path, size_mb: float) -> str:
    if sys.platform != "linux":
        return ""
    large_path = stored_path.with_name("large.arrow")
    vwjson.convert(
        [stored_path] * round(40 * size_mb * MB / stored_path.stat().st_size), large_path
    )
    command = [sys.executable, "-P", "-c", PRIVATE_MEMORY_SCRIPT, str(large_path)]
    sequential_mb = float(subprocess.check_output([*command, "sequential"]))
    shuffled_mb = float(subprocess.check_output([*command, "shuffled"]))
    return (
        f"An epoch of {large_path.stat().st_size / MB:,.0f} MB takes "
        f"{sequential_mb:.0f} MB of "
        f"private memory; or {shuffled_mb:.0f} MB shuffled by `TorchDataset`, including PyTorch."
    )
