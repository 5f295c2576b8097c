"""Real VW reads the text that `convert` writes to the same indices, values and labels."""

import gzip
import json
import re
from pathlib import Path

import numpy as np
import pytest

import vwjson
from tests.support.cli import run_cli
from tests.support.event_generator import EVENT_CASES, generate_events
from tests.support.events import to_json_lines
from tests.support.files import write_lines
from tests.support.oracle import assert_same_events, batch_to_events, read_vw_events
from tests.support.real_vw import run_vw, train_and_read_outputs
from tests.support.text_output import convert_to_text

pytest.importorskip("vowpalwabbit")
pytestmark = pytest.mark.usefixtures("in_tmp_path")


def assert_vw_reads_back(events, learner="", hashing="-b 32"):
    """Check the round trip, and return the errors of events that text cannot represent."""
    errors = []
    convert_to_text(*events, vw_args=hashing, on_error=errors.append)
    rejected_lines = {error.line for error in errors}
    accepted_events = [event for line, event in enumerate(events, 1) if line not in rejected_lines]
    expected = batch_to_events(vwjson.parse(to_json_lines(*accepted_events), vw_args=hashing))
    assert_same_events(
        read_vw_events("out.vw", f"{learner} {hashing} --strict_parse"), expected, accepted_events
    )
    return errors


def make_text_representable(line):
    """Move tags to metadata, and make each slot's probabilities sum to 1."""

    def make_uniform(match):
        count = match[0].count(",") + 1
        return '"_p":' + json.dumps([1 / count] * count)

    return re.sub(r'"_p": ?\[.*?\]', make_uniform, line.replace('"_tag"', '"_meta_tag"'))


@pytest.mark.parametrize("hashing", ["", "--hash_seed 9 --chain_hash"], ids=["defaults", "chain"])
@pytest.mark.parametrize("name", [name for name in EVENT_CASES if name != "igl"])
def test_generated_events_read_back_equal(name, hashing):
    events = [
        make_text_representable(ujson) for _, ujson in generate_events(name, 60, seed=hashing)
    ]
    hashing += " -b 20" if name == "nolabel" else " -b 32"
    errors = assert_vw_reads_back(events, EVENT_CASES[name].learner, hashing)
    assert len(errors) < 40
    assert [
        error for error in errors if not error.found.startswith(("a weight", "a namespace that"))
    ] == []


@pytest.mark.parametrize("chain", ["", "--chain_hash"])
def test_written_events_read_back_equal_under_hash_all(chain):
    simple_event = {
        "_label_simple": 1,
        "n": {"a": 2, "007": 1, "k": "v w"},
        "v": [0, 1, None, 0, 2.5],
    }
    events = [
        simple_event,
        *(make_text_representable(ujson) for _, ujson in generate_events("simple", 300)),
    ]
    errors = assert_vw_reads_back(events, "", f"-b 32 --hash all --hash_seed 3 {chain}")
    assert 1 < errors[0].line < len(errors) < 290


def test_floats_read_back_exactly():
    rng = np.random.default_rng(0)
    random_floats = rng.integers(0, 2**32, 3000, dtype=np.uint32).view(np.float32)
    decimals = np.round(rng.normal(0, 100, 3000)) / 10.0 ** rng.integers(0, 9, 3000)
    edges = [1e-45, 1.1754944e-38, 3.4028235e38, 9999999, 1e7, 16777216, 2**31, 1e-10, -0.9]
    values = np.concatenate([random_floats[np.isfinite(random_floats)], decimals, edges]).astype(
        np.float32
    )
    rows = np.array_split(values, 200)
    events = [{"_label_simple": float(row[0]), "v": row.tolist()} for row in rows]
    assert assert_vw_reads_back(events) == []


SPECIAL_STRINGS = [
    "a\n1 'save_x|",
    "a\r\nb",
    "x:5",
    "|b c",
    "1 2 'tag",
    "a\tb",
    "#",
    "\\",
    "\ufeffa",
    "\x00a",
]
SPECIAL_STRINGS += [
    "",
    " ",
    "5x",
    "info",
    "nancy",
    "E",
    "e5",
    "-",
    "+1",
    ".5",
    "0x1p3",
    "\x01",
    "é",
    "'",
]


@pytest.mark.parametrize("hashing", ["-b 32", "-b 32 --chain_hash"])
def test_special_characters_in_names_and_values_are_not_syntax(hashing):
    events = [
        {"_label_simple": 1, f"n{text}": {text: 2, "k": text, "_text": text}, text: text}
        for text in SPECIAL_STRINGS
    ]
    assert assert_vw_reads_back(events, "", hashing) == []
    assert Path("out.vw").read_bytes().count(b"\n") == len(events)


def test_tag_is_not_read_as_label():
    events = [{"_tag": tag, "a": 1} for tag in ["1", "1:2:0.5", "shared", "'q", "é\\", "#"]]
    assert assert_vw_reads_back([{"_label_simple": 1}, *events]) == []


def test_compressed_text_from_command_trains_same_model():
    legacy, ujson = zip(*generate_events("multiclass", 40), strict=True)
    pairs = [
        (legacy_line, make_text_representable(ujson_line))
        for legacy_line, ujson_line in zip(legacy, ujson, strict=True)
    ]
    write_lines(Path("in.json"), [ujson_line for _, ujson_line in pairs])
    result = run_cli("convert", "in.json", "-o", "out.vw.gz", "--on-error", "skip")
    rejected_lines = {int(line) for line in re.findall(r"^in.json:(\d+):", result.stderr, re.M)}
    write_lines(
        Path("legacy"),
        [
            legacy_line
            for line, (legacy_line, _) in enumerate(pairs, 1)
            if line not in rejected_lines
        ],
    )
    assert len(gzip.decompress(Path("out.vw.gz").read_bytes()).splitlines()) == 40 - len(
        rejected_lines
    )
    expected = train_and_read_outputs(run_vw, "--oaa 5 -q :: --json -d legacy")
    assert train_and_read_outputs(run_vw, "--oaa 5 -q :: -d out.vw.gz").model == expected.model
