"""The CPU, memory and open-file limits of this process, including those that a container sets."""

import math
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

CGROUP_MEMBERSHIP_FILE = Path("/proc/self/cgroup")
CGROUP_ROOT = Path("/sys/fs/cgroup")

_CGROUP_V2 = ""  # Version 2 has a single hierarchy, whose controller list is empty.
# Defaults for platforms without `os.sysconf`, such as Windows.
_DEFAULT_MEMORY_BYTES = 16 << 30
_DEFAULT_OPEN_FILE_LIMIT = 512


def get_cpu_count() -> int:
    """Return the number of CPUs that the affinity mask and the cgroup quotas allow."""
    cpu_count = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min([cpu_count or 1, *get_cpu_quotas()])


@cache
def get_cpu_quotas() -> list[int]:
    """Return the CPU quotas of the process's cgroup and its ancestors, rounded up to whole CPUs."""
    quotas = [
        *_read_cgroup_limits(_CGROUP_V2, "cpu.max"),
        *_read_cgroup_limits("cpu", "cpu.cfs_quota_us", "cpu.cfs_period_us"),
    ]
    return [math.ceil(quota / period) for quota, period in quotas if quota > 0]


@cache
def get_memory_limit() -> int:
    """Return the physical memory in bytes, or the smallest cgroup limit if that is lower."""
    physical_bytes = _DEFAULT_MEMORY_BYTES
    if hasattr(os, "sysconf"):
        physical_bytes = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    limits = [
        *_read_cgroup_limits(_CGROUP_V2, "memory.max"),
        *_read_cgroup_limits("memory", "memory.limit_in_bytes"),
    ]
    return min([physical_bytes, *(limit for (limit,) in limits)])


def get_open_file_limit() -> int:
    """Return the maximum number of file descriptors that the process may have open."""
    limit = os.sysconf("SC_OPEN_MAX") if hasattr(os, "sysconf") else -1
    return limit if limit > 0 else _DEFAULT_OPEN_FILE_LIMIT


def _read_cgroup_limits(controller: str, *file_names: str) -> Iterator[list[int]]:
    """Yield the integers in `file_names`, for the process's cgroup and then for each ancestor."""
    memberships = []
    with suppress(OSError):
        lines = CGROUP_MEMBERSHIP_FILE.read_text().splitlines()
        memberships = [line.split(":", 2) for line in lines]
    for _, controllers, cgroup_path in memberships:
        if controller not in controllers.split(","):
            continue
        for cgroup in (Path(cgroup_path), *Path(cgroup_path).parents):
            directory = CGROUP_ROOT / controller / cgroup.relative_to("/")
            # OSError: the cgroup is not mounted here. ValueError: the limit is "max".
            with suppress(OSError, ValueError):
                contents = [(directory / name).read_text() for name in file_names]
                yield [int(value) for content in contents for value in content.split()]


def describe_machine() -> str:
    """Return the CPU model, the CPU count and the platform in one line, for benchmark reports."""
    import platform

    cpuinfo = Path("/proc/cpuinfo")
    match = re.search(r"model name\s*: (.+)", cpuinfo.read_text()) if cpuinfo.exists() else None
    cpu_model = match[1] if match else platform.processor() or "an unknown processor"
    return f"{cpu_model}, {get_cpu_count()} usable cores, {platform.system()} {platform.machine()}"
