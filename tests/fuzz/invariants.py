"""Invariants that hold for every input. The package may raise only `ParseError`."""

import io
import pickle
import random
import re
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import vwjson
from tests.fuzz.inputs import READ_OPTIONS
from vwjson import gate
from vwjson.core.config import OutputMode
from vwjson.counters import ReadCounters
from vwjson.inspection.statistics import collect_stats
from vwjson.inspection.stats_text import format_stats
from vwjson.inspection.validation import Validator
from vwjson.scan import rewriting
from vwjson.scan.execution.framing import is_line_delimited
from vwjson.scan.options import resolve_options
from vwjson.sources.resolve import find_sources
from vwjson.writers.vw import encode_batch, infer_target

SEVERAL_EVENTS_ON_LINE = re.compile(rb"[}\]][^\n]*\{")
FINAL_OFFSET_GETTERS = {
    "event_offsets": lambda batch: batch.n_examples,
    "example_offsets": lambda batch: len(batch.indices),
    "namespace_offsets": lambda batch: len(batch.indices),
    "run_offsets": lambda batch: len(batch.namespace_hashes),
}


def make_sources(text):
    return find_sources(io.BytesIO(text))


def check_consistency(batch, text, options):
    for name, get_final_offset in FINAL_OFFSET_GETTERS.items():
        offsets = getattr(batch, name)
        assert (offsets[0], offsets[-1]) == (0, get_final_offset(batch)), name
        assert (np.diff(offsets) >= 0).all(), name
    assert (batch.namespace_offsets[batch.run_offsets] == batch.example_offsets).all()
    assert (batch.indices < 2**batch.hashing.bits).all()
    assert (np.isfinite(batch.values) & (batch.values != 0)).all()
    assert all(len(column) == batch.n_examples for column in batch.labels.values())
    assert all(isinstance(meta, dict) for meta in (*batch.meta, *batch.example_meta))
    assert all(str(error).isprintable() for error in batch.errors)
    if options["format"] == "vw":  # An event may span several lines, whether or not it is valid.
        nonblank_line_count = sum(
            bool(line.strip(b" \t\r\0\xef\xbb\xbf")) for line in text.split(b"\n")
        )
        assert batch.n_examples >= nonblank_line_count or batch.skipped
    elif is_line_delimited(text):
        line_count = text.count(b"\n")
        if text and not text.endswith(b"\n"):
            line_count += 1
        counted_lines = len(batch) + batch.skipped.total() + batch.blank_lines
        assert counted_lines == line_count or (
            counted_lines > line_count and SEVERAL_EVENTS_ON_LINE.search(text)
        )


def check_block_size_independence(batch, text, options):
    reread = vwjson.read(io.BytesIO(text), block_size=37, vector=False, names=True, **options)
    assert (reread, reread.lines.tolist()) == (batch, batch.lines.tolist())
    assert list(map(str, reread.errors)) == list(map(str, batch.errors))
    assert vwjson.Batch.concat([batch[:1], pickle.loads(pickle.dumps(batch))[1:]]) == batch
    repr(list(batch[:2]))


def rewrite_text(text, to, options):
    mode = OutputMode[to.upper()]
    counters = ReadCounters()
    written = b"".join(
        rewriting.rewrite_events(make_sources(text), resolve_options(**options), mode, counters)
    )
    return written, counters.kept + counters.dropped


def check_rewriting(batch, text, options):
    """Migration is lossless. Conversion to DSJSON changes only the location of metadata."""
    ujson_options = {**options, "format": "ujson", "on_error": "raise"}
    if options["format"] != "ujson":
        text, counts = rewrite_text(text, "ujson", options)
        if options["format"] == "vw":
            ujson_options |= {"label_type": batch.label_type}
            assert counts["error"] == batch.skipped["error"] or options["hash"] == "all"
        migrated = vwjson.parse(text, **ujson_options)
        if counts["error"] == batch.skipped["error"] and not counts["skip"]:
            assert migrated == batch
        batch = migrated
    dsjson_text, counts = rewrite_text(text, "dsjson", {**ujson_options, "on_error": "skip"})
    if not counts["error"] and not batch.skipped["error"] and not counts["skip"]:
        dsjson_options = {
            **ujson_options,
            "format": "dsjson",
            "label_type": batch.label_type,
            "vw_args": None,
        }
        reread = vwjson.parse(dsjson_text, **dsjson_options)
        assert (len(reread), reread.indices.tolist()) == (len(batch), batch.indices.tolist())


def check_vw_writers(batch, text, options):
    batch_with_names = vwjson.read(io.BytesIO(text), names=True, bits=32, **options)
    for to in ("cache", "vw"):
        output, errors, _ = encode_batch(batch_with_names, to, infer_target([batch_with_names]))
        if to == "vw":  # No name or tag may add a line break.
            max_line_count = 2 * len(batch_with_names) + batch_with_names.n_examples
            assert bytes(output).count(b"\n") <= max_line_count and len(errors) <= len(
                batch_with_names
            )


def check_stored_batch_is_usable(batch):
    """A batch that was read from a file is safe to use, even if the file was damaged."""
    assert (batch.namespace_offsets[batch.run_offsets] == batch.example_offsets).all()
    batch.to_scipy("actions").check_format()
    assert vwjson.read(batch[::-1]) == batch[::-1]
    encode_batch(batch, "cache", infer_target([batch]))


def check_storage(batch, text, options):
    """A stored batch is read back unchanged. Its file is then damaged, with `text` as the seed."""
    for suffix in ("arrow", "parquet", "npz"):
        with TemporaryDirectory() as directory:
            path = Path(directory, f"batch.{suffix}")
            vwjson.convert(batch, path, include_skipped=options["include_skipped"])
            expected = batch if suffix == "npz" else batch[batch.event_kinds < 2]
            assert vwjson.read(path) == expected or not batch.n_examples
            data = bytearray(path.read_bytes())
        rng = random.Random(text)
        for _ in range(rng.randint(1, 3)):
            data[rng.randrange(len(data))] = rng.choice([0, 1, 255, rng.randrange(256)])
        damaged = io.BytesIO(data)
        damaged.name = path.name
        with suppress(vwjson.ParseError):
            check_stored_batch_is_usable(vwjson.read(damaged))


def check_adapters(batch, text, options):
    matrix = batch.to_scipy()
    matrix.check_format()
    assert np.array_equal(np.unique(matrix.indices), np.unique(batch.indices))
    if len(batch.indices) < 200:
        cubic = [3 * f"\\x{group:02x}" for group in batch.namespace_groups[:1]]
        batch.to_scipy("actions", interactions=["::", *cubic], constant=True).check_format()
    keys = [key for meta in batch.meta for key in meta][:4]
    with suppress(vwjson.ParseError):  # a DSJSON key of another type
        assert all(len(batch.meta_column(key)) == len(batch) for key in keys)
    batch.to_arrow().validate(full=True)
    if batch.label_type in (None, "cb", "cb_eval", "ccb", "slates", "continuous"):
        with suppress(vwjson.ParseError):  # two costs
            assert len(batch.decisions()["cost"]) == batch.to_scipy("decisions").shape[0]


def check_inspection(batch, text, options):
    format_stats(collect_stats(make_sources(text), resolve_options(**options)))
    feature_stats = vwjson.stats(io.BytesIO(text), by="day", per_feature=True, **options)
    assert all(0 <= row.share <= 1 for row in feature_stats.features)
    list(Validator(make_sources(text), resolve_options(**options)).iter_findings())
    if len(batch):
        features = vwjson.explain(io.BytesIO(text), event=0, **options)
        assert [feature.index for feature in features] == batch[:1].indices.tolist()
    if isinstance(options["format"], gate.Meta):
        indexed = gate.read_indexed(io.BytesIO(text), options["format"], on_error="skip")
        indexed.features()
        indexed.tolist()


def check_selection(batch, text, options):
    """Arrays and written text agree, and every line is still counted."""
    names = ["a", "c", "o", "u", "Item|id", "|x"]
    supports_rewards = options["format"] in ("ujson", "dsjson")
    has_ids = any(
        kind == 0 and meta.get("EventId") not in (None, "")
        for kind, meta in zip(batch.event_kinds, batch.meta, strict=True)
    )
    select = vwjson.Select(
        dedupe=has_ids,
        rewards="sum" if supports_rewards else None,
        sample=0.9,
        drop=names,
        exclude={"Guest|table": [3, "1.50"], "b": True},
        meta=["Guest|mood", "n.b"],
        optional=[*names, "Guest|table", "b", "Guest|mood", "n.b"],
    )
    options = {**options, "select": select}
    with suppress(vwjson.ParseError):  # a second label type
        selected = vwjson.read(io.BytesIO(text), **options)
        check_consistency(selected, text, options)
        check_block_size_independence(selected, text, options)
        written, counts = rewrite_text(text, "ujson", options)
        reread = vwjson.parse(
            written,
            format="ujson",
            include_skipped=options["include_skipped"],
            chain_hash=options["chain_hash"],
            hash=options["hash"],
        )
        if counts["error"] == selected.skipped["error"] and not counts["skip"]:
            assert reread.indices.tolist() == selected.indices.tolist()


CHECKS = [
    check_block_size_independence,
    *[check_rewriting] * 2,
    check_vw_writers,
    check_adapters,
    check_inspection,
    check_selection,
    check_storage,
]


def check_input(data):
    """Read one fuzzer input, and check its consistency and the invariant that it selects."""
    if len(data) < 2:
        return
    option_bits = data[1]
    text = data[2:]
    options = {
        **READ_OPTIONS[data[0] % len(READ_OPTIONS)],
        "chain_hash": bool(option_bits & 1),
        "hash": "all" if option_bits & 2 else "strings",
        "include_skipped": bool(option_bits & 4),
        "on_error": "skip",
        "threads": 1,
    }
    try:
        batch = vwjson.read(io.BytesIO(text), **options)
    except vwjson.ParseError:
        return  # The compression or the framing is invalid.
    check_consistency(batch, text, options)
    CHECKS[(option_bits >> 3) % len(CHECKS)](batch, text, options)
