"""Numbers, strings and escapes under each of simdjson's kernels, in a subprocess."""

import json
import random

import pytest

import vwjson
from tests.support.events import to_json_lines
from tests.support.kernels import KERNELS, read_with_kernel
from tests.support.number_samples import NUMBERS
from tests.support.surrogate_samples import LONE_SURROGATE_TEXT

SPACED_NUMBERS = ",".join(text + " " * (i % 2) for i, text in enumerate(NUMBERS))


@pytest.mark.may_skip
@pytest.mark.parametrize("kernel", KERNELS)
def test_numbers_are_equal_under_each_kernel(kernel):
    event = f'{{"x":[{SPACED_NUMBERS}],"é\\n":{{"k":"v w"}}}}'
    assert read_with_kernel(kernel, event) == vwjson.parse(event)


VALID_ESCAPES = [
    *[r"\u0000", r"\u0041", r"\u007f", r"\u0080", r"\u07FF", r"\u0800", r"\ud7ff", r"\uFfFf"],
    *[r"\u0022", r"\u005c", r"\ud83d\ude00", r"\"", r"\\", r"\\u0041", r"\/", r"\n", "é", "中"],
]
INVALID_ESCAPES = [
    *[r"\u", r"\u4", r"\u12z", r"\ug000", r"\u0G00", r"\u00/0", r"\u000:", r"\u@000", r"\u`000"],
    *[r"\u00é", r"\u\u0041", r"\U0041", r"\x41", r"\ud800", r"\udfff", r"\ud800\u0041", "\\"],
]
STRING_PREFIXES = [start + "z" * count for start in ("", r"\u4e2d") for count in range(135)]


def generate_valid_strings():
    rng = random.Random(0)
    codes = [rf"\u{code:04x}" for code in range(0x10000) if not 0xD800 <= code < 0xE000]
    yield from ("".join(codes[i : i + 23]) for i in range(0, len(codes), 23))
    yield from STRING_PREFIXES
    yield from (
        prefix + part + end
        for prefix in STRING_PREFIXES
        for part in VALID_ESCAPES
        for end in ("", r"z\u00e9")
    )
    for parts in (VALID_ESCAPES[:10], VALID_ESCAPES):
        for _ in range(1000):
            yield "".join(rng.choices([*parts, *"u0aF z" * 3], k=rng.randrange(60)))


def format_tag_events(literals):
    return "".join(f'{{"_tag":"{literal}","x":"\\u00e9"}}\n' for literal in literals)


@pytest.mark.may_skip
@pytest.mark.parametrize("kernel", KERNELS)
def test_strings_equal_python_json_under_each_kernel(kernel):
    literals = list(generate_valid_strings())
    batch = read_with_kernel(kernel, format_tag_events(literals))
    assert list(batch.tags) == [json.loads(f'"{literal}"') for literal in literals]


@pytest.mark.may_skip
@pytest.mark.parametrize("kernel", KERNELS)
def test_invalid_escape_is_rejected_under_each_kernel(kernel):
    literals = [prefix + part for prefix in STRING_PREFIXES for part in INVALID_ESCAPES]
    batch = read_with_kernel(kernel, format_tag_events(["good", *literals]))
    assert (list(batch.tags), batch.skipped) == (["good"], {"error": len(literals)})


@pytest.mark.may_skip
@pytest.mark.parametrize("kernel", KERNELS)
def test_surrogate_among_indexed_lines_affects_no_other_line(kernel):
    notes = [LONE_SURROGATE_TEXT if index % 97 == 0 else "é" for index in range(2000)]
    text = to_json_lines(*({"_label_simple": 1, "_meta_note": note, "a": "x"} for note in notes))
    batch = read_with_kernel(kernel, text)
    assert [meta["note"] for meta in batch.meta] == notes
    assert set(batch.indices.tolist()) == set(vwjson.parse('{"a":"x"}').indices.tolist())
