"""The benchmarks run on tiny inputs and measure the right events. Speed is not asserted."""

import gc
import operator

import pytest

import vwjson
from benchmarks import readers, suites, workloads
from benchmarks.__main__ import main
from benchmarks.shapes import SHAPES
from benchmarks.workloads import Form
from tests.support.oracle import assert_same_events, batch_to_events, read_vw_events
from vwjson.bench.timing import BenchmarkError, Measurement, measure_best_times

for library in ("vowpalwabbit", "orjson", "simdjson", "sklearn", "matplotlib"):
    pytest.importorskip(library)

COMBINED_VARIANT = workloads.Variant(
    has_whitespace=True, has_non_ascii=True, has_unique_actions=True, uses_chain_hash=True
)


@pytest.fixture(scope="module")
def cache_directory(tmp_path_factory):
    """Generated workloads, which the tests of this module share."""
    return tmp_path_factory.mktemp("workloads")


@pytest.fixture(autouse=True)
def disabled_collection(monkeypatch):
    """Skip the collection before each timed run, which takes far longer than these tiny runs."""
    monkeypatch.setattr(gc, "collect", lambda: 0)


def run_benchmarks(cache_directory, output_directory, *arguments):
    directory_flags = ["--cache", str(cache_directory), "--out", str(output_directory)]
    return main([*arguments, "--size", "0.02", "--repeat", "1", *directory_flags])


@pytest.mark.parametrize("suite", suites.list_suite_names())
def test_suite_writes_report(suite, cache_directory, tmp_path, capsys, monkeypatch):
    if suite == "growth":
        # This suite starts 40 interpreters. The memory suite covers the same subprocess code.
        monkeypatch.setattr(readers, "call_in_subprocess", operator.call)
    assert run_benchmarks(cache_directory, tmp_path, suite, "--workload", "catalog") == 0
    report = (tmp_path / f"{suite}.md").read_text(encoding="utf-8")
    assert report in capsys.readouterr().out
    assert "| ---" in report
    assert "usable cores" in report


def test_default_run_covers_every_workload_and_writes_chart(cache_directory, tmp_path):
    assert run_benchmarks(cache_directory, tmp_path) == 0
    report = (tmp_path / "reader.md").read_text(encoding="utf-8")
    assert [name for name in SHAPES if name not in report] == []
    assert (tmp_path / "reader.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    "variant", [workloads.DEFAULT_VARIANT, COMBINED_VARIANT], ids=["default", "combined"]
)
@pytest.mark.parametrize("shape", SHAPES)
def test_workload_forms_match_vw_events(shape, variant, tmp_path):
    workload = workloads.generate_workload(SHAPES[shape], 0.03, tmp_path, variant)
    vw_args = f"--{workload.legacy_format} {workload.vw_args}"
    expected = read_vw_events(workload.paths[Form.LEGACY], vw_args)
    assert len(expected) == workload.event_count
    batches = {
        form: vwjson.read(workload.paths[form], **workload.get_read_options(form)) for form in Form
    }
    assert_same_events(batch_to_events(batches[Form.LEGACY]), expected)
    assert_same_events(batch_to_events(batches[Form.UJSON]), expected)
    assert batches[Form.UJSON].meta[0] == batches[Form.LEGACY].meta[0]


def test_workload_generation_is_deterministic(tmp_path):
    first = workloads.generate_workload(SHAPES["news"], 0.03, tmp_path / "first")
    second = workloads.generate_workload(SHAPES["news"], 0.03, tmp_path / "second")
    assert first.paths[Form.UJSON].read_bytes() == second.paths[Form.UJSON].read_bytes()


def test_task_with_missing_events_raises_benchmark_error():
    tasks = {"complete": lambda: Measurement(2, 10), "short": lambda: Measurement(1, 9)}
    with pytest.raises(BenchmarkError, match="short read 9 of 10 events"):
        measure_best_times(tasks, expected_event_count=10, repeat_count=1)
