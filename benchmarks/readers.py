"""Timed tasks and memory measurements of vwjson. Unspecified options keep their defaults."""

import compileall
import pickle
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from enum import StrEnum
from pathlib import Path
from types import SimpleNamespace
from typing import NamedTuple, Unpack

import vwjson
from benchmarks.processes import call_in_subprocess, get_peak_rss, run_python
from benchmarks.workloads import Form, Workload
from vwjson.bench.timing import Measurement, TimedTask, check_event_count, make_timed_task

_IMPORT_SCRIPT = """
import time, numpy
start_time = time.perf_counter()
import vwjson
print(time.perf_counter() - start_time)
"""


class ReadFunction(StrEnum):
    ITER_BATCHES = "iter_batches"
    READ = "read"


class Footprint(NamedTuple):
    """The time and memory of one read."""

    event_count: int
    seconds: float
    baseline_bytes: int  # Resident before the call: the interpreter and the imports.
    peak_bytes: int
    result_bytes: int  # The arrays and metadata that `read` returns; 0 for `iter_batches`.


def count_events(source: Path | Sequence[str], **options: Unpack[vwjson.ReadOptions]) -> int:
    """Consume `iter_batches`, and return the number of events."""
    return sum(map(len, vwjson.iter_batches(source, **options)))


def make_read_task(
    function: ReadFunction, workload: Workload, form: Form, thread_count: int
) -> TimedTask:
    path = workload.paths[form]
    options = workload.get_read_options(form)
    if function is ReadFunction.READ:
        return make_timed_task(lambda: len(vwjson.read(path, threads=thread_count, **options)))
    return make_timed_task(lambda: count_events(path, threads=thread_count, **options))


def make_concurrent_reads_task(workload: Workload) -> TimedTask:
    """Return a task that reports half the time of two independent, concurrent one-thread reads.

    This is the upper bound of what two threads can achieve on this machine.
    """
    path = workload.paths[Form.LEGACY]
    options = workload.get_read_options(Form.LEGACY)

    def read_twice() -> int:
        with ThreadPoolExecutor(2) as pool:
            futures = [pool.submit(count_events, path, threads=1, **options) for _ in range(2)]
        return min(future.result() for future in futures)

    def measure_reads() -> Measurement:
        measurement = make_timed_task(read_twice)()
        return Measurement(measurement.seconds / 2, measurement.event_count)

    return measure_reads


def make_parse_task(lines: Sequence[str], format: str) -> TimedTask:
    """Return a task that calls `vwjson.parse` once per line."""
    return make_timed_task(lambda: sum(len(vwjson.parse(line, format=format)) for line in lines))


def measure_import_time(repeat_count: int) -> float:
    """Return the seconds that `import vwjson` adds to `import numpy`, with cached bytecode."""
    compileall.compile_dir(Path(vwjson.__file__).parent, quiet=1)
    return min(float(run_python("-c", _IMPORT_SCRIPT).stdout) for _ in range(repeat_count))


def measure_footprint(function: ReadFunction, workload: Workload, form: Form) -> Footprint:
    """Measure one read on all cores, in a new process."""
    footprint = call_in_subprocess(
        _measure_in_process, function, workload.paths[form], workload.get_read_options(form)
    )
    check_event_count(function, footprint.event_count, workload.event_count)
    return footprint


def _measure_in_process(
    function: ReadFunction, path: Path, options: vwjson.ReadOptions
) -> Footprint:
    baseline_bytes = get_peak_rss()
    start_time = time.perf_counter()
    batch = vwjson.read(path, **options) if function is ReadFunction.READ else None
    event_count = count_events(path, **options) if batch is None else len(batch)
    seconds = time.perf_counter() - start_time
    peak_bytes = get_peak_rss()
    return Footprint(
        event_count=event_count,
        seconds=seconds,
        baseline_bytes=baseline_bytes,
        peak_bytes=peak_bytes,
        result_bytes=0 if batch is None else _measure_pickled_size(batch),
    )


def _measure_pickled_size(batch: vwjson.Batch) -> int:
    """Return the size of the batch's pickle, which includes every array that it owns."""
    chunk_sizes: list[int] = []
    sink = SimpleNamespace(write=lambda data: chunk_sizes.append(memoryview(data).nbytes))
    pickle.dump(batch, sink, protocol=5)
    return sum(chunk_sizes)
