"""Complementary sample ranges partition any input, fairly, and alike in every container."""

import gzip
import math
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from hypothesis import given, settings
from hypothesis import strategies as st

import vwjson
from vwjson import Records, Select

MAPPING = Records(label="y", meta="row")


def write_containers(frame, directory):
    """Return the frame as each kind of source. The lines of the text have blank lines between."""
    text = frame.to_json(orient="records", lines=True).replace("\n", "\n\n")
    lines = text.splitlines(keepends=True)
    (directory / "all.json").write_text(text)
    (directory / "a.json.gz").write_bytes(gzip.compress("".join(lines[:301]).encode()))
    (directory / "b.json").write_text("".join(lines[301:]))
    frame.to_parquet(directory / "all.parquet", row_group_size=97)
    return [
        frame,
        frame.to_dict("records"),
        directory / "all.json",
        [directory / "a.json.gz", directory / "b.json"],
        directory / "all.parquet",
    ]


def read_rows(source, select, shard_count, format=MAPPING):
    batches = [
        vwjson.read(source, format=format, select=select, shard=(i, shard_count), block_size=3000)
        for i in range(shard_count)
    ]
    return sorted(row for batch in batches for row in batch.meta_column("row", int).tolist())


def assert_within_sampling_error(count, total, share):
    assert abs(count - total * share) <= 4.5 * math.sqrt(total * share * (1 - share))


@settings(max_examples=12, derandomize=True, deadline=None)
@given(
    cuts=st.sets(st.sampled_from([0.1, 0.3, 0.5, 0.8]), min_size=1, max_size=2),
    row_count=st.integers(400, 1200),
    positive_period=st.integers(2, 11),
    shard_count=st.integers(1, 3),
    has_ids=st.booleans(),
)
def test_ranges_partition_rows_alike_in_every_container(
    cuts, row_count, positive_period, shard_count, has_ids
):
    rows = np.arange(row_count)
    frame = pd.DataFrame({"row": rows, "y": (rows % positive_period == 0).astype(int), "x": "a"})
    if has_ids:
        frame["EventId"] = [f"e{row}" for row in rows]
    sampled_rows = []
    with TemporaryDirectory() as directory:
        sources = write_containers(frame, Path(directory))
        ujson_path = Path(directory, "converted.json")
        vwjson.convert(frame, ujson_path, format=MAPPING)
        for start, stop in pairwise([0, *sorted(cuts), 1]):
            select = Select(sample=(start, stop))
            expected = read_rows(ujson_path, select, 1, format="ujson")
            for source in sources:
                assert read_rows(source, select, shard_count) == expected
            assert_within_sampling_error(len(expected), row_count, stop - start)
            assert_within_sampling_error(frame.y[expected].sum(), frame.y.sum(), stop - start)
            sampled_rows += expected
    assert sorted(sampled_rows) == rows.tolist()


def test_equal_rows_are_sampled_independently():
    batch = vwjson.parse(
        "1 |U a\n" * 100 + "-1 |U a\n" * 1000, format="vw", select=Select(sample=0.5)
    )
    positive_count = int((batch.labels["label"] > 0).sum())
    assert_within_sampling_error(positive_count, 100, 0.5)
    assert_within_sampling_error(len(batch) - positive_count, 1000, 0.5)
