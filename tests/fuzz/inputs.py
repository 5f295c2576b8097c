"""Seed inputs for the fuzzer, and mutations that mostly keep JSON valid.

An input is one byte that indexes `READ_OPTIONS`, one byte that selects further options and a
check, and then the content of a file.
"""

import io
import json
import re

from tests.support.dirty_log import generate_dirty_lines
from tests.support.event_generator import EVENT_CASES, generate_events
from tests.support.events import to_json_lines
from tests.support.file_layouts import FILE_LAYOUTS
from tests.support.legacy_cases import LEGACY_CASES, parse_format_spec
from tests.support.record_samples import RECORD_CASES
from tests.support.reward_samples import CCB_EVENT, make_reward
from tests.support.text_generator import TEXT_CASES, generate_text
from vwjson import Records
from vwjson.gate import Meta
from vwjson.labels.registry import BUILTIN_LABEL_TYPES

_GATE_COLUMNS = [("A", "nominal"), ("A", "numeric"), ("A", "bool"), ("N", "nominal")]
_GATE_ROW = ["cat", 1.5, True, ["a", "b c", "a"]]


def _make_gate_options(is_sequence):
    columns = _GATE_COLUMNS[: 3 if is_sequence else 4]
    meta = {
        "isSequence": is_sequence,
        "features": [
            {"name": f"f{i}", "kind": kind, "datatype": datatype, "attrid": i}
            for i, (kind, datatype) in enumerate(columns)
        ],
        "featureInfo": {"attributes": [{"emb_id": "", "maxlen": 2, "shorten": "both"}] * 4},
        "featureStats": {f"f{i}": {"stringCounts": {"cat": 2, "a": 1}} for i in range(4)},
        "targetStats": {"isString": True, "stringCounts": {"x": 2, "y": 1}},
    }
    return {"format": Meta.load(io.BytesIO(json.dumps(meta).encode()))}


def _make_records_options(mapping):
    return {"format": Records(**mapping).with_optional_paths()}


READ_OPTIONS = [
    {"format": "ujson"},
    *({"format": format} for format in ("json", "dsjson")),
    *(
        {"format": format, "label_type": label_type.name}
        for format in ("json", "dsjson")
        for label_type in BUILTIN_LABEL_TYPES
    ),
    {"format": "vw"},
    *({"format": "vw", "vw_args": case.learner} for case in TEXT_CASES.values()),
    *(_make_records_options(mapping) for mapping, _, _ in RECORD_CASES),
    _make_gate_options(is_sequence=False),
    _make_gate_options(is_sequence=True),
]


def generate_seed_inputs():
    files = [({"format": "ujson"}, text) for text in FILE_LAYOUTS.values() if len(text) < 2000]
    for format_spec, legacy, ujson in LEGACY_CASES:
        files += [(parse_format_spec(format_spec), legacy), ({"format": "ujson"}, ujson)]
    for name, case in EVENT_CASES.items():
        pair = min(generate_events(name, 8), key=lambda pair: len(pair.legacy))
        files.append(({"format": "ujson"}, pair.ujson))
        if case.format != "text":
            files.append((case.options, pair.legacy))
    for name, case in TEXT_CASES.items():
        text = "".join(sorted(generate_text(name, 12), key=len)[2:5])
        files += [({"format": "vw", "vw_args": case.learner}, text), ({"format": "vw"}, text)]
    files += [
        (_make_records_options(mapping), json.dumps(record)) for mapping, record, _ in RECORD_CASES
    ]
    files.append(({"format": "dsjson"}, "\n".join(generate_dirty_lines(3, actions=2))))
    files.append(
        (
            {"format": "dsjson"},
            to_json_lines(CCB_EVENT, make_reward(1, "top"), make_reward(2, Index=1)),
        )
    )
    files.append((READ_OPTIONS[-2], json.dumps([_GATE_ROW, "x"])))
    files.append((READ_OPTIONS[-1], json.dumps([[_GATE_ROW[:3]] * 2, ["x", "y"]])))
    return [bytes([READ_OPTIONS.index(options), 0]) + text.encode() for options, text in files]


_KEYS = """
    c a p o v ids pdf pdrop checkpoint type cost action probability weight label costs graph left
    chosen_action _multi _slots _outcomes _a _p _inc _id _o _slot_id _graph _label _labelIndex
    _label_cost _label_Action _label_probability _label_ca _skipLearn _definitely_bad _tag _text
    _meta _meta_x _meta_outcome _meta_a _meta_o _meta_tag _skip _examples _x _ 7 007 é \\u005fx
    _label_cb _label_ccb _label_simple __x __ _chain_x _chain_ y u l id u.l mail
    EventId RewardValue Observations Index ActionTaken
""".split()
_VALUES = [
    *"0 1 2 -1 0.5 1.0 1e39 1e999 4294967295 123456789012345678901234 null true false".split(),
    *("NaN", "-Infinity"),
    *'"" "NaN" "shared" "slot" "action" "1:2:0.5" "save_x" "[x]" "a\\u0000" "\\n|:"'.split(),
    '"' + "\\u00e9\\u4e2dx" * 6 + '\\ud83d\\ude00"',
    *'{} [] [0] [1,0] [0.5,0.5] [{}] [{},{}] {"a":1}'.split(),
    *'{"_x":[{"_y":1}]} [{"v":{"_tag":"t"}}] -0.12345678901234567 1234567.12345678'.split(),
    '"ccb slot 0:1:1 0"',
    '"ca 1:2:3 pdf 0:1:1"',
    '"' + "long name " * 5 + '"',
    "[" + "1," * 300 + "1]",
    '{"n":' * 252 + "{}" + "}" * 252,
]
_KEY = re.compile(rb'"[^"\n]*"(?=\s*:)')
_SCALAR = re.compile(rb'(?<=[:,\[])\s*("[^"\n]*"|[-\w.+]+)(?=\s*[,\]}])')
_MEMBER = re.compile(rb'"[^"\n]*"\s*:\s*("[^"\n]*"|[-\w.+]+|\[[^\[\]]*\]|\{[^{}]*\})\s*,')

_TEXT_FRAGMENTS = [
    *"| |a |a:2 : :1 :x a:b a:1e a:- _x ' shared 0:1:0.5 1,2 1e39 nan 0x1p1 {\" \\ é".split(),
    *("", " ", "\t", "\n", "\n\n", "\r\n", "\r", "\0", "\ufeff", "ccb slot ", "x " * 300),
]


def _mutate_text(text, rng):
    start = rng.randrange(len(text) + 1)
    return (
        text[:start]
        + rng.choice(_TEXT_FRAGMENTS).encode()
        + text[start + rng.choice([0, 0, 1, 5]) :]
    )


def mutate_input(data, rng):
    """Return `data` with one mutation of its content, and a new random options byte."""
    header = data[:1] + rng.randbytes(1)
    text = data[2:]
    if READ_OPTIONS[data[0] % len(READ_OPTIONS)]["format"] == "vw":
        return header + _mutate_text(text, rng)
    key = f'"{rng.choice(_KEYS)}"'.encode()
    value = rng.choice(_VALUES).encode()
    pattern, replace = rng.choice(
        [
            (_KEY, lambda old: key),
            (_KEY, lambda old: key + b":" + value + b" , " + old),
            (_SCALAR, lambda old: value),
            (_MEMBER, lambda old: b""),
            (_MEMBER, lambda old: old + old),
            (re.compile(rb"(?<!\{)\}"), lambda old: b"," + key + b":" + value + old),
            (re.compile(rb"(?s).+"), lambda old: (old + b"\n") * rng.choice([2, 2, 40])),
            (re.compile(rb"(?s)."), lambda old: rng.choice([b"", b"\n", rng.randbytes(1)])),
        ]
    )
    matches = list(pattern.finditer(text))
    if not matches:
        return header + text
    match = rng.choice(matches)
    return header + text[: match.start()] + replace(match[0]) + text[match.end() :]
