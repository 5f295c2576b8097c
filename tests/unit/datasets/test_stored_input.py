"""Arrow, Parquet and npz files, and in-memory batches, as sources."""

import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest

import vwjson
from tests.support.event_generator import EVENT_CASES, generate_events
from tests.support.events import make_cb_event, to_json_lines
from tests.support.paths import REPOSITORY_ROOT
from tests.support.stored_samples import (
    EXAMPLE_BATCH,
    EXAMPLE_LOG,
    STORED_FORMATS,
    write_stored_file,
)
from tests.support.stored_samples import small_row_groups as small_row_groups

pytestmark = pytest.mark.usefixtures("in_tmp_path")


def write_table(table, stored_format, rows):
    if stored_format == "parquet":
        pq.write_table(table, "table.parquet", row_group_size=rows)
    else:
        with pa.ipc.new_file("table.arrow", table.schema) as writer:
            writer.write_table(table, rows)
    return f"table.{stored_format}"


@pytest.mark.parametrize("stored_format", STORED_FORMATS)
def test_stored_batch_keeps_skipped_events_and_omitted_parts(stored_format):
    text = to_json_lines(make_cb_event(1), make_cb_event(2, _skipLearn=True))
    batch = vwjson.parse(text, format="dsjson", bits=20, include_skipped=True, features=False)
    restored = vwjson.read(write_stored_file(stored_format, batch, include_skipped=True))
    assert (restored, restored.event_kinds.tolist()) == (batch, [0, 1])
    with pytest.raises(ValueError, match="features=False"):
        restored.to_scipy()


@pytest.mark.parametrize("part", ["meta", "features"])
def test_meta_or_features_can_be_omitted_on_read(part):
    for source in write_stored_file("arrow"), EXAMPLE_BATCH:
        assert vwjson.read(source, **{part: False}) == vwjson.read(
            EXAMPLE_LOG, bits=20, **{part: False}
        )


def test_multiple_files_keep_their_sources(small_row_groups):
    other = REPOSITORY_ROOT / "examples/data/decisions.dsjson"
    paths = [
        write_stored_file("parquet"),
        write_stored_file("npz", other, format="dsjson"),
        EXAMPLE_BATCH[:3],
    ]
    batch = vwjson.read(write_stored_file("arrow", paths, "all"))
    assert batch == vwjson.Batch.concat([EXAMPLE_BATCH, EXAMPLE_BATCH, EXAMPLE_BATCH[:3]])
    assert [batch.sources[i] for i in batch.source_ids[::200]] == [
        str(EXAMPLE_LOG),
        str(other),
        str(EXAMPLE_LOG),
    ]


@pytest.mark.parametrize("stored_format", STORED_FORMATS[:2])
@pytest.mark.parametrize("rows", [3, 7, 500])
def test_filtered_and_rewritten_table_is_readable(stored_format, rows):
    table = EXAMPLE_BATCH.to_arrow(["EventId"])
    table = table.filter(pc.field("event").isin([*range(0, 200, 3)]))
    assert vwjson.read(write_table(table, stored_format, rows)) == EXAMPLE_BATCH[::3]


def test_sorted_concatenated_or_stripped_table_is_rejected():
    table = EXAMPLE_BATCH.to_arrow()
    pair = vwjson.parse('{"a":1}\n{"b":1}')
    for changed, message in [
        (table.sort_by("cost"), "sorted"),
        (pa.concat_tables([pair[:1].to_arrow(), pair[1:].to_arrow()]), "have duplicate numbers"),
        (table.replace_schema_metadata(), "lost the schema's metadata"),
    ]:
        with pytest.raises(vwjson.ParseError, match=message):
            vwjson.read(write_table(changed, "parquet", 100))


def test_mismatched_options_and_operations_requiring_names_are_rejected():
    path = write_stored_file("arrow")
    for call, message in [
        (lambda: vwjson.read(path, bits=18), "log.arrow was hashed with bits=20, not 18"),
        (lambda: vwjson.read(path, vw_args="--chain_hash"), "chain_hash=False, not True"),
        (
            lambda: vwjson.read([path, write_stored_file("npz", bits=19)]),
            "log.npz was hashed with bits=19",
        ),
        (lambda: vwjson.read(path, label_type="simple"), "has cb labels"),
        (lambda: vwjson.read([path, EXAMPLE_LOG]), "files of one kind"),
        (lambda: vwjson.read(path, select=vwjson.Select(sample=0.5)), "takes no selection"),
        (lambda: vwjson.explain(path), "no names"),
        (lambda: vwjson.convert(EXAMPLE_BATCH, "out.json"), "no names"),
        (lambda: vwjson.convert(path, "out.vw"), "no names"),
        (lambda: vwjson.read(write_table(pa.table({"a": [1]}), "parquet", 1)), 'format="records"'),
    ]:
        with pytest.raises(ValueError, match=message):
            call()


def test_newer_format_version_raises_with_upgrade_hint():
    table = EXAMPLE_BATCH.to_arrow()
    metadata = json.loads(table.schema.metadata[b"vwjson"]) | {"format_version": 3}
    with pytest.raises(vwjson.ParseError, match="upgrade vwjson"):
        vwjson.read(
            write_table(
                table.replace_schema_metadata({"vwjson": json.dumps(metadata)}), "arrow", 99
            )
        )


@pytest.mark.parametrize(
    ("name", "index", "value"),
    [
        *[(f"{name}offsets", 5, n) for name in ("example_", "run_", "event_") for n in (-1, 2**40)],
        *[(name, 5, 0) for name in ("namespace_offsets", "tags.offsets", "meta.offsets")],
        *[("indices", 5, 2**20), ("source_ids", 5, 1), ("labels.type", 2, 1)],
        *[("labels.type", 2, 9), ("event_kinds", 5, 4), ("tags.values", 5, 255)],
    ],
)
def test_invalid_offset_or_index_raises(name, index, value):
    arrays = dict(np.load(write_stored_file("npz")))
    arrays[name][index] = value
    np.savez("bad.npz", **arrays)
    with pytest.raises(vwjson.ParseError, match=r"bad\.npz.*damaged"):
        vwjson.read("bad.npz")


@pytest.mark.parametrize("case", EVENT_CASES)
def test_labels_convert_to_pandas_frame(case):
    batch = vwjson.parse("\n".join(pair.ujson for pair in generate_events(case, 9)))
    frame = pd.DataFrame(batch.labels)
    assert (list(frame), len(frame)) == (list(batch.labels), batch.n_examples)
    assert frame["labelled"].tolist() == batch.labels["labelled"].tolist()
