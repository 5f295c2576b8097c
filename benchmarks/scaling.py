"""Estimates of how a job scales with the number of cores."""

import time
from collections.abc import Callable


def measure_cpu_utilization(job: Callable[[], object]) -> float:
    """Return the mean number of busy cores during `job`: CPU time divided by wall-clock time."""
    start_time = time.perf_counter()
    start_cpu_time = time.process_time()
    job()
    return (time.process_time() - start_cpu_time) / (time.perf_counter() - start_time)


def estimate_serial_fraction(speedup: float, thread_count: int) -> float:
    """Solve Amdahl's law for the serial fraction (the Karp-Flatt metric), clamped to [0, 1]."""
    serial_fraction = (thread_count / speedup - 1) / (thread_count - 1)
    return min(max(serial_fraction, 0), 1)


def project_speedup(serial_fraction: float, core_count: int) -> float:
    """Return the speed-up that Amdahl's law predicts on `core_count` cores."""
    return 1 / (serial_fraction + (1 - serial_fraction) / core_count)
