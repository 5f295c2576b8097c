"""A container's CPU and memory limits, read from a simulated Linux cgroup file system."""

import os

import pytest

from vwjson.concurrency import resources

CGROUP_LAYOUTS = {
    "version 2": {
        "membership": "0::/pod/app",
        "pod/cpu.max": "50000 100000",
        "pod/memory.max": "1000000",
        "pod/app/cpu.max": "max 100000",
        "pod/app/memory.max": "max",
    },
    "version 1, inside a container": {
        "membership": "5:memory:/docker/abc\n3:cpu,cpuacct:/docker/abc\n0::/",
        "cpu/cpu.cfs_quota_us": "50000",
        "cpu/cpu.cfs_period_us": "100000",
        "memory/memory.limit_in_bytes": "1000000",
    },
}


@pytest.fixture
def write_cgroup_files(tmp_path, monkeypatch):
    def write_cgroup_files(files):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text + "\n")
        resources.get_memory_limit.cache_clear()
        resources.get_cpu_quotas.cache_clear()

    monkeypatch.setattr(resources, "CGROUP_MEMBERSHIP_FILE", tmp_path / "membership")
    monkeypatch.setattr(resources, "CGROUP_ROOT", tmp_path)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64))
    yield write_cgroup_files
    write_cgroup_files({})


@pytest.mark.parametrize("files", CGROUP_LAYOUTS.values(), ids=CGROUP_LAYOUTS)
def test_cgroup_limits_bound_cpu_count_and_memory(write_cgroup_files, files):
    write_cgroup_files(files)
    assert (resources.get_cpu_count(), resources.get_memory_limit()) == (1, 1_000_000)


def test_cpu_count_without_quota_equals_affinity(write_cgroup_files):
    write_cgroup_files(
        {"membership": "3:cpu:/", "cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "9"}
    )
    assert resources.get_cpu_count() == 64
