"""The documented limits on the depth and size of an event."""

import io

import numpy as np
import pytest

import vwjson
from tests.support.events import make_cb_event, to_json_lines

LOG = to_json_lines(*map(make_cb_event, range(50))).encode()


def make_nested_json(depth, innermost='{"a":1}'):
    return '{"n":' * (depth - 1) + innermost + "}" * (depth - 1)


@pytest.mark.parametrize("innermost", ['{"a":1}', "{}", '{"a":1' + "0" * 30 + "}"])
@pytest.mark.parametrize("format", ["ujson", "json"])
def test_nesting_is_limited_to_256_levels(format, innermost):
    assert len(vwjson.parse(make_nested_json(256, innermost), format=format)) == 1
    for depth in (257, 258, 100_000):
        with pytest.raises(vwjson.ParseError, match="at most 256 levels"):
            vwjson.parse(make_nested_json(depth, innermost), format=format)


def test_migration_rejects_output_that_exceeds_read_limits(tmp_path):
    for line, limit in ((f'{{"c":{make_nested_json(255)}}}', 5000), ('{"c":{"a":1}}', 13)):
        assert len(vwjson.parse(line, format="dsjson", max_event_bytes=limit)) == 1
        with pytest.raises(vwjson.ParseError, match="at most"):
            vwjson.migrate(io.BytesIO(line.encode()), tmp_path / "out", max_event_bytes=limit)


@pytest.mark.parametrize("block_size", [1, 7, 1000])
def test_max_event_bytes_is_exact(block_size):
    text = '{"a":1234}\n{"a":12345}\n' + '{"a":1' + " " * 99 + '}\n{"b":1}'
    batch = vwjson.parse(text, max_event_bytes=10, on_error="skip", block_size=block_size)
    assert (batch.lines.tolist(), [error.line for error in batch.errors]) == ([1, 4], [2, 3])
    assert "max_event_bytes" in batch.errors[0].hint


def test_offsets_are_64_bits_wide():
    batch = vwjson.parse(LOG, format="dsjson", names=True)
    offset_names = [
        name for name in batch.core_columns.get_column_names() if name.endswith("offsets")
    ]
    assert {batch.core_columns.get_column(name).dtype for name in offset_names} == {
        np.dtype(np.int64)
    }
