"""Timing of several implementations of one job under the same conditions."""

import gc
import math
import sys
import time
from collections.abc import Callable, Hashable, Mapping
from typing import NamedTuple


class BenchmarkError(ValueError):
    """A measurement failed, or its result is invalid."""


class Measurement(NamedTuple):
    """The duration of one run, and the number of events that it processed."""

    seconds: float
    event_count: int


type TimedTask = Callable[[], Measurement]


def make_timed_task(job: Callable[[], int], setup: Callable[[], object] | None = None) -> TimedTask:
    """Return a task that measures the wall-clock time of `job`, which returns its event count.

    `setup` is called before each run, and is not timed.
    """

    def measure_job() -> Measurement:
        if setup is not None:
            setup()
        gc.collect()
        start_time = time.perf_counter()
        event_count = job()
        return Measurement(time.perf_counter() - start_time, event_count)

    return measure_job


def measure_best_times[Key: Hashable](
    tasks: Mapping[Key, TimedTask], expected_event_count: int, repeat_count: int
) -> dict[Key, float]:
    """Return the minimum time of each task over `repeat_count` runs, in seconds.

    The runs are interleaved, so that a period of background load affects all tasks alike.
    """
    best_times = dict.fromkeys(tasks, math.inf)
    for _ in range(repeat_count):
        for name, task in tasks.items():
            measurement = task()
            check_event_count(name, measurement.event_count, expected_event_count)
            best_times[name] = min(best_times[name], measurement.seconds)
    return best_times


def check_event_count(task_name: object, actual_count: int, expected_count: int) -> None:
    if actual_count != expected_count:
        raise BenchmarkError(f"{task_name} read {actual_count:,} of {expected_count:,} events")


def print_progress(message: str) -> None:
    print(message, file=sys.stderr, flush=True)
