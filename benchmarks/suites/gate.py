"""Indexing GATE exports against a Python loop (20 MB each), and the backend's latency."""

import json
import statistics
import subprocess
import tempfile
import time
from functools import partial
from pathlib import Path

from benchmarks.report import Result, Table, format_value
from benchmarks.settings import MB, Settings
from tests.support import gate_exports
from vwjson import gate
from vwjson.bench.timing import BenchmarkError, make_timed_task, measure_best_times, print_progress

TASKS = {
    "tagging": gate_exports.make_tagging_task,
    "n-grams": gate_exports.make_sentiment_task,
    "numbers": gate_exports.make_numeric_task,
}
TOKEN_COUNT = 20
SAMPLE_BYTES = 2 * MB  # This much is generated, and then replicated up to the requested size.
LABELS_PER_TAG = 5
UNKNOWN_INDEX = gate_exports.OUT_OF_VOCABULARY_INDEX

READING_NOTE = (
    "The loop calls `json.loads` on each line, looks each string up in a dict, and keeps the "
    "lists. Vocabularies are built beforehand. The ratio is for one thread."
)
REPLY_NOTE = (
    f"From writing a sequence of {TOKEN_COUNT} tokens to the apply script to reading its "
    "reply, one request at a time."
)


def run_suite(settings: Settings) -> Result:
    size_bytes = settings.get_size_mb(20) * MB
    with tempfile.TemporaryDirectory() as directory:
        rows = [
            _measure_indexing(name, Path(directory, name), size_bytes, settings.repeat_count)
            for name in TASKS
        ]
        reply_row = _measure_reply_latency(
            Path(directory, "backend"), min(1000, max(10, int(size_bytes / 20_000)))
        )
    header = ["", "Loop, MB/s", "One thread", "All threads", "Hashed", "Ratio"]
    return Result(
        [
            Table("Reading and indexing", header, rows, READING_NOTE),
            Table("Replies", ["", "Median", "99th percentile"], [reply_row], REPLY_NOTE),
        ]
    )


def _measure_indexing(
    name: str, directory: Path, size_bytes: float, repeat_count: int
) -> list[object]:
    print_progress(f"indexing {name}")
    task = TASKS[name]()
    line_bytes = task.write_export(directory, 20).stat().st_size / 20
    path = task.write_export(directory, int(min(size_bytes, SAMPLE_BYTES) / line_bytes) + 1)
    meta = gate.Meta.load(directory / "crvd.meta.json")
    indexer = PythonIndexer(meta)
    if indexer.index_file(path) != gate.read_indexed(path, meta).tolist():
        raise BenchmarkError(f"the loop and vwjson index {name} differently")
    data = path.read_bytes() * max(1, round(size_bytes / SAMPLE_BYTES))
    path.write_bytes(data)
    readers = {
        "loop": partial(indexer.index_file, path),
        "one": partial(gate.read_indexed, path, meta, threads=1),
        "all": partial(gate.read_indexed, path, meta),
        "hashed": partial(gate.read, path, meta, threads=1),
    }
    tasks = {key: make_timed_task(lambda read=read: len(read())) for key, read in readers.items()}
    seconds = measure_best_times(tasks, data.count(b"\n"), repeat_count)
    speeds = [f"{len(data) / MB / elapsed:,.0f}" for elapsed in seconds.values()]
    return [name, *speeds, format_value(seconds["loop"] / seconds["one"])]


class PythonIndexer:
    """The baseline: an indexer in plain Python, whose lookup tables are built once."""

    def __init__(self, meta: gate.Meta) -> None:
        tables = {
            key: {word: index for index, word in enumerate(vocabulary.words)}
            for key, vocabulary in meta.vocabularies.items()
        }
        self._column_tables = [tables.get(column.vocabulary) for column in meta.columns]
        self._label_indices = {label: index for index, label in enumerate(meta.labels)}
        self._is_sequence = meta.is_sequence

    def _index_row(self, row: list) -> list:
        # One comprehension, because a function call per value would slow the baseline.
        return [
            value
            if table is None
            else [table.get(word, UNKNOWN_INDEX) for word in value]
            if type(value) is list
            else table.get(value, UNKNOWN_INDEX)
            for table, value in zip(self._column_tables, row, strict=True)
        ]

    def index_file(self, path: Path) -> list:
        label_indices = self._label_indices
        index_row = self._index_row
        with path.open(encoding="utf-8") as file:
            instances = map(json.loads, file)
            if self._is_sequence:
                return [
                    [[*map(index_row, rows)], [label_indices[label] for label in labels]]
                    for rows, labels in instances
                ]
            return [[index_row(row), label_indices[label]] for row, label in instances]


def _make_reply_task() -> gate_exports.Task:
    """Return a tagging task whose tags are subdivided by word length, for a realistic tag set."""
    task = gate_exports.make_tagging_task(lengths=range(TOKEN_COUNT, TOKEN_COUNT + 1))
    word_column = -task.attributes[0]["from"]  # The window position of the current word.

    def generate_instance() -> tuple[list[list[str]], list[str]]:
        rows, tags = task.generate_instance()
        labels = [
            f"{tag}{len(row[word_column]) % LABELS_PER_TAG}"
            for row, tag in zip(rows, tags, strict=True)
        ]
        return rows, labels

    return gate_exports.Task(task.attributes, generate_instance, is_sequence=True)


def _measure_reply_latency(directory: Path, request_count: int) -> list[object]:
    print_progress("training a model, and timing the apply script")
    task = _make_reply_task()
    task.write_export(directory, request_count // 2)
    meta_path = directory / "crvd.meta.json"
    model_path = directory / "model"
    label_count = len(gate.train(meta_path, model_path, holdout=0).model.classes_)
    script = gate.install(directory) / "apply.sh"
    latencies = []
    requests = [
        json.dumps(task.generate_instance()[0]).encode() + b"\n" for _ in range(request_count + 1)
    ]
    with subprocess.Popen(
        [script, model_path, meta_path, script.parent],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
    ) as backend:
        for request in requests:
            start = time.perf_counter()
            backend.stdin.write(request)
            backend.stdin.flush()
            reply = backend.stdout.readline()
            latencies.append(1000 * (time.perf_counter() - start))
            if len(json.loads(reply or "{}").get("output", ())) != TOKEN_COUNT:
                raise BenchmarkError(f"expected a reply with {TOKEN_COUNT} labels, got {reply!r}")
    latencies = latencies[1:]  # The first request includes Python's start-up.
    p99_latency = statistics.quantiles(latencies, n=100, method="inclusive")[-1]
    name = f"{len(task.generate_instance()[0][0])} columns, {label_count} labels"
    return [
        name,
        format_value(statistics.median(latencies), " ms"),
        format_value(p99_latency, " ms"),
    ]
