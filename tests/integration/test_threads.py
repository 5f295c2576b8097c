"""Results do not depend on how threads interleave. `make races` adds ThreadSanitizer."""

import gzip
import pickle
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

import vwjson
from tests.support.events import make_cb_event, to_json_lines
from tests.support.files import read_directory_files
from tests.support.gate_exports import (
    make_tagging_task,
)
from vwjson import gate
from vwjson.inspection.statistics import collect_stats
from vwjson.inspection.validation import Validator
from vwjson.scan.executor import process_blocks
from vwjson.scan.options import resolve_options
from vwjson.scan.plan import MIXED_COLUMNS
from vwjson.scan.planner import plan_scan
from vwjson.scan.processor import EventCounter
from vwjson.sources.resolve import find_sources

ROUND_COUNT = 5


@pytest.fixture(autouse=True)
def short_switch_interval():
    """Make Python switch threads at almost every opportunity instead of every 5 ms."""
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-6)
    yield
    sys.setswitchinterval(interval)


@pytest.fixture
def log_directory(tmp_path):
    """Blocks have different line counts, so that confusing two blocks changes the result."""
    directory = tmp_path / "logs"
    directory.mkdir()
    for name in "abc":
        events = (make_cb_event(i) if i % 11 else "{bad" for i in range(400))
        text = "".join(to_json_lines(event) + "\n" * (i % 7) for i, event in enumerate(events))
        if name == "a":
            (directory / "a.json").write_text(text)
        else:
            (directory / f"{name}.json.gz").write_bytes(gzip.compress(text.encode()))
    return directory


def make_read_options(threads):
    return {"format": "dsjson", "on_error": "skip", "block_size": 2000, "threads": threads}


def get_batch_with_positions(batch):
    return batch, batch.lines.tolist(), batch.source_ids.tolist(), [*map(str, batch.errors)]


def read_batches(log_directory, output_directory, threads):
    return [
        *map(
            get_batch_with_positions,
            vwjson.iter_batches(log_directory, 50, names=True, **make_read_options(threads)),
        )
    ]


def make_migration_job(source):
    def run_job(log_directory, output_directory, threads):
        report = vwjson.migrate(
            log_directory / source,
            output_directory / "new.gz",
            verify=True,
            **make_read_options(threads),
        )
        return [[*map(str, file.errors)] for file in report.files], read_decompressed_files(
            output_directory
        )

    return run_job


def make_conversion_job(name, **options):
    def run_job(log_directory, output_directory, threads):
        result = vwjson.convert(
            log_directory, output_directory / name, **make_read_options(threads), **options
        )
        return (
            result.events,
            result.skipped,
            [*map(str, result.errors)],
            read_decompressed_files(output_directory),
        )

    return run_job


def read_decompressed_files(directory):
    return {
        name: gzip.decompress(data) if name.endswith(".gz") else data
        for name, data in read_directory_files(directory).items()
    }


def compute_statistics(log_directory, output_directory, threads):
    report = collect_stats(
        find_sources(log_directory), resolve_options(**make_read_options(threads))
    ).to_dict()
    return report | {"seconds": 0}


def compute_feature_statistics(log_directory, output_directory, threads):
    options = make_read_options(threads)
    return list(vwjson.stats(log_directory, by="file", per_feature=True, **options).features)


def collect_problems(log_directory, output_directory, threads):
    validation = Validator(
        find_sources(log_directory), resolve_options(**make_read_options(threads))
    )
    return [*validation.iter_findings()], validation.counters.kinds


def build_matrix(log_directory, output_directory, threads):
    matrix = vwjson.read(log_directory, **make_read_options(threads)).to_scipy("actions", ["::"])
    return matrix.indptr.tolist(), matrix.indices.tolist(), matrix.data.tolist()


SELECTION = vwjson.Select(
    dedupe=True, sample=0.8, exclude={"Guest|table": [1, 2]}, meta="Guest|mood", drop="leaf"
)
JOBS = {
    "batches": read_batches,
    "migrate a file": make_migration_job("a.json"),
    "migrate a directory": make_migration_job("."),
    "cache": make_conversion_job("all.cache", vw_version="9.10.0"),
    "text": make_conversion_job("all.vw.gz"),
    "ujson": make_conversion_job("all.json"),
    "parquet": make_conversion_job("all.parquet", meta=["EventId"]),
    "selection": make_conversion_job("all.json", select=SELECTION),
    "stats": compute_statistics,
    "feature stats": compute_feature_statistics,
    "validate": collect_problems,
    "matrix": build_matrix,
}


@pytest.mark.parametrize("run_job", JOBS.values(), ids=JOBS)
def test_parallel_result_equals_serial_result(run_job, log_directory, tmp_path, monkeypatch):
    monkeypatch.setattr("vwjson.batch.matrices.assembly.PART_ENTRIES", 1000)
    monkeypatch.setattr("vwjson.inspection.accumulator.FLUSH_THRESHOLD_BYTES", 20_000)
    monkeypatch.setattr("vwjson.writers.conversion._BATCH_BYTES", 20_000)
    monkeypatch.setattr("vwjson.writers.tables.GROUP_BYTES", 100_000)
    expected = run_job(log_directory, tmp_path / "one", 1)
    for round_index in range(ROUND_COUNT):
        assert run_job(log_directory, tmp_path / str(round_index), 8) == expected


def test_slow_progress_callback_does_not_change_line_numbers(log_directory):
    def read_first_line_numbers(threads):
        options = resolve_options(**make_read_options(threads))
        plan = plan_scan(find_sources(log_directory), options, MIXED_COLUMNS)
        results = process_blocks(plan, EventCounter(), None, report_progress_slowly)
        return [position.line for position, _ in results]

    def report_progress_slowly(_):
        time.sleep(0.001)

    assert read_first_line_numbers(8) == read_first_line_numbers(1)


def assert_concurrent_calls_agree(function):
    """Call `function` on threads first, so that they also race to fill its caches."""
    with ThreadPoolExecutor(8) as pool:
        results = [*pool.map(lambda _: function(), range(8 * ROUND_COUNT))]
    assert results == [function()] * len(results)


def test_batch_and_single_event_parser_are_thread_safe(log_directory):
    batch = vwjson.read(log_directory, **make_read_options(1))
    event = to_json_lines(make_cb_event(3))

    def use_batch():
        matrix = batch.to_scipy("actions", interactions=["GD"])
        return (
            get_batch_with_positions(
                pickle.loads(pickle.dumps(vwjson.Batch.concat([batch[3:50], batch[::2]])))
            ),
            (matrix.max(), matrix.indices.tolist(), matrix.data.tolist()),
            list(batch.decisions(meta=["EventId"])["EventId"]),
            repr(batch[7]),
            vwjson.parse(event, format="dsjson"),
        )

    assert_concurrent_calls_agree(use_batch)


def test_gate_meta_is_thread_safe(tmp_path):
    data = make_tagging_task().write_export(tmp_path, 20)
    meta = gate.Meta.load(tmp_path / "crvd.meta.json")
    options = {"threads": 2, "block_size": 5000}
    assert_concurrent_calls_agree(
        lambda: (
            gate.read(data, meta, **options),
            gate.read_indexed(data, meta, **options).tolist(),
        )
    )
