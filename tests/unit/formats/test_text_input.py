"""VW's text format as input: errors, framing and label type detection."""

import io
import random
from pathlib import Path

import numpy as np
import pytest

import vwjson
from tests.support.text_generator import generate_text

pytestmark = pytest.mark.usefixtures("in_tmp_path")
ADF_EVENT = "shared |u a\n0:1:0.5 |x b\n|x c\n\n"


def parse_text(text, **options):
    return vwjson.parse(text, format="vw", **options)


def test_decimals_are_rounded_correctly():
    rng = random.Random(0)
    numbers = [rng.uniform(-1, 1) * 10 ** rng.randint(-25, 25) for _ in range(500)]
    literals = [
        f"{number:.{n}{kind}}" for number in numbers for n in (3, 9, 17, 25) for kind in "eg"
    ]
    # Short decimals at or near the midpoint of two float32 values.
    literals += [f"{2**22 + n}.{rest}" for n in range(9) for rest in (25, 75, 25000001, 74999999)]
    literals += [f"{rng.uniform(-9, 9):.{rng.randint(1, 8)}f}1" for _ in range(3000)]
    actual = parse_text("|a " + " ".join(f":{number}" for number in literals)).values
    assert actual.tolist() == vwjson.parse(f'{{"a":[{",".join(literals)}]}}').values.tolist()
    assert actual.tolist() == np.array([*map(float, literals)], np.float32).tolist()


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("1 |a size:5x", "a number, or a word .* found `5x` at column 11"),
        ("1 |a who:nancy", "found `nancy` at column 10"),
        ("1 |é x:nan", "found `nan` at column 8"),
        ("1 |a x:1:2", "found `1:2` at column 8"),
        ("1 |a x:1e39", "finite as a float32, found `x:1e39` at column 6"),
        ("1 |a:1e30 x:1e30", "finite as a float32"),
        ("1 |:2 x", "a namespace's name, or a space, after |, found `:2` at column 4"),
        ("1 |a:b x", "its scale, .* found `a:b` at column 4"),
        ("1 |a:2", "its scale, and its features"),
        ("one |a x", "label of the type simple, found `one` at column 1"),
        ("nan |a x", "label of the type simple"),
        ("1 2 3 4 |a x", "found `1 2 3 4` at column 1"),
        ("1 |a x\r2 |a y", "LF or CRLF, found CR alone"),
        ("1 |a x\0y", "a NUL byte"),
        ("1 |a caf\udce9 x", "is it Latin-1"),
        ("1,2,3", "a line with a |, found `1,2,3`"),
        ('{"a":"x|y"}', 'use format="ujson"'),
    ],
)
def test_line_that_vw_reads_partially_is_a_bad_line(line, message):
    text = f"1 |a x\n{line}\n-1 |a y\n".encode(errors="surrogateescape")
    with pytest.raises(vwjson.ParseError, match=r"^<data>:2: \$: .*" + message.replace("|", r"\|")):
        parse_text(text, vw_args="")
    batch = parse_text(text, vw_args="", on_error="skip")
    assert (batch.lines.tolist(), batch.skipped) == ([1, 3], {"error": 1})


@pytest.mark.parametrize(
    ("learner", "event", "line", "message"),
    [
        ("--cb_adf", "|x a\n0:1:1.5 |x b", 2, "probabilities from 0 to 1"),
        ("--cb_adf", "|x a\nshared |x b", 2, "in the order shared"),
        ("--cb_adf", "|x a\n|x b\n|x c:5x", 3, "`5x` at column 6"),
        ("--ccb_explore_adf", "ccb shared |a\n|b", 2, "of the type ccb, found none"),
        ("--ccb_explore_adf", "ccb action |a\nccb slot 1:0:1 |b", 2, "one of the 1 actions"),
        ("--ccb_explore_adf", "ccb action |\nccb action |\nccb slot 0:0:.5,1:.2 |", 3, "sum to 1"),
        ("--slates", "slates shared |a\nslates action |b", 2, "_slot_id"),
    ],
)
def test_bad_line_fails_only_its_event(learner, event, line, message):
    valid_event = generate_text(
        {"--cb_adf": "cb_adf", "--slates": "slates"}.get(learner, "ccb"), 1
    )[0]
    batch = parse_text(f"{valid_event}{event}\n\n{valid_event}", vw_args=learner, on_error="skip")
    (error,) = batch.errors
    assert (len(batch), error.line) == (2, valid_event.count("\n") + line)
    assert message in str(error)


@pytest.mark.parametrize("block_size", [1, 50, 1 << 20])
@pytest.mark.parametrize("size", range(24, 36))
def test_oversized_event_fails_only_itself(size, block_size):
    text = f"|x a\n\n|x b\n|x {'c' * size}\n\n|x d\n\n" + "|x e\n" * 20_000 + " \r\n|x f\n"
    options = {"on_error": "skip", "max_event_bytes": 40, "block_size": block_size}
    batch = vwjson.read(io.BytesIO(text.encode()), format="vw", vw_args="--cb_adf", **options)
    assert batch.lines.tolist() == [1, *([3] if size <= 30 else []), 6, 20_009]


@pytest.mark.parametrize(
    "text",
    [
        ADF_EVENT.replace("\n", "\r\n") * 2,
        "\ufeff" + ADF_EVENT + "\ufeff" + ADF_EVENT,
        "\n\n" + ADF_EVENT + "\n\n" + ADF_EVENT.rstrip(),
        ADF_EVENT.replace("\n", "  \n") * 2,
        ADF_EVENT * 2 + "\0" * 100,
    ],
)
def test_line_endings_bom_and_padding_are_accepted(text):
    assert parse_text(text) == parse_text(ADF_EVENT * 2)


def test_utf16_error_names_the_encoding():
    with pytest.raises(vwjson.ParseError, match="UTF-16"):
        parse_text("1 |a x\n-1 |a y\n".encode("utf-16"))


@pytest.mark.parametrize(
    ("text", "label_type", "event_count"),
    [
        ("1 |a\n-1 |a\n\n1 |a\n", "simple", 3),
        ("0 |a\n1 2 |a\n", "simple", 2),
        ("3 |a\n2.5 |a\n", "simple", 2),
        ("|a\n|b\n", None, 2),
        ("1,2 |a\n3 |a\n", "multilabel", 2),
        ("1:0 2:1 |a\n1 2 |a\n", "cs", 2),
        ("1:0 |a\n2:1 |a\n\n1:0 |a\n", "cs", 2),
        ("shared |a\n1:0 |a\n", "cs", 1),
        ("1:0:0.5 |a\n2:1:0.5 |a\n\n1:0:0.5 |a\n", "cb", 3),
        ("1:0:0.5 |a\n|a\n\n|a\n", "cb", 2),
        (ADF_EVENT, "cb", 1),
        ("ccb shared |a\nccb action |a\nccb slot |a\n", "ccb", 1),
        ("ca 1:0:0.5 |a\nca 2:0:0.5 |a\n", "continuous", 2),
    ],
)
def test_unambiguous_labels_determine_label_type(text, label_type, event_count):
    batch = parse_text(text)
    assert (batch.label_type, len(batch)) == (label_type, event_count)


@pytest.mark.parametrize(
    ("text", "label_type", "message"),
    [
        ("1 |a\n3 |a\n", None, "both simple and multiclass"),
        ("shared |a\n|a\n", None, "both cb and cs"),
        ("1 2:0:0.5 |a\n", None, "both cb and cb_eval"),
        ("0 |a\n1 |a\n" * 50 + "1:2 |a\n", None, "both cs and simple"),
        ("1:0:0.5 |a\n|a\n", None, "both an event each, and events that end at a blank line"),
        ("1 |a\n2 |a\n\n1 |a\n", "multiclass", "both an event each"),
    ],
)
def test_ambiguous_labels_error_names_both_interpretations(text, label_type, message):
    with pytest.raises(vwjson.ParseError, match=f"{message}.*vw_args") as exc_info:
        parse_text(text, label_type=label_type, on_error="skip")
    assert exc_info.value.code == "ambiguous"


def test_explicit_label_type_keeps_multiline_events_without_learner_flag():
    assert len(parse_text(ADF_EVENT * 3, vw_args="-b 20", label_type="cb")) == 3


def test_shards_detect_label_type_from_file_prefix():
    Path("log.vw").write_text(ADF_EVENT + "|x a\n|x b\n\n" * 9000)
    assert [len(vwjson.read("log.vw", format="vw", shard=(i, 2))) for i in (0, 1)] == [4500, 4501]
    Path("other.vw").write_text("-1 |a\n")
    with pytest.raises(vwjson.ParseError, match=r"other\.vw:1: .* a cb label, as at line 1"):
        vwjson.read(["log.vw", "other.vw"], format="vw")


def test_json_parser_error_suggests_text_format():
    with pytest.raises(vwjson.ParseError, match=r'VW text.*format="vw"'):
        vwjson.parse("1 |a x")
