"""Metadata strings with arbitrary escapes are decoded as by Python's json module."""

import json

from hypothesis import given, settings
from hypothesis import strategies as st

import vwjson

STRING_PARTS = [
    *[r"\ud83c", r"\uDBFF", r"\udc00", r"\uDFFF", r"\ufffd", r"\ud7ff", r"\u0041", r"\u00e9"],
    *[r"\\", r"\"", r"\n", "ud83c", "é", "퀀", "😀", "x" * 31],
]


@settings(derandomize=True, database=None, deadline=None, max_examples=300)
@given(st.lists(st.sampled_from(STRING_PARTS), max_size=8).map("".join))
def test_metadata_string_with_any_escapes_matches_python_json(source):
    expected = json.loads(f'"{source}"')
    batch = vwjson.parse(f'{{"_meta":{{"k{source}":"{source}","wide":0.1e30}},"a":1}}')
    assert batch.meta[0] == {f"k{expected}": expected, "wide": 1e29}
    assert batch.meta_column(f"k{expected}", str)[0] == (
        expected.encode(errors="backslashreplace").decode()
    )
    assert batch.meta_column("wide", float).tolist() == [1e29]
