"""A canary value in a dropped field appears in no output, report or message."""

import io
import json
import pickle
import warnings
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
import pyarrow as pa
from hypothesis import given, settings
from hypothesis import strategies as st

import vwjson
from tests.support.events import make_cb_event, to_json_lines
from vwjson import Records, Select

CANARY = "CANARY"
TIME = "2026-05-04T08:00:00Z"
NAMES = st.sampled_from(["email", "Email", "User|email", "user.email", "User"])
KEYS = st.lists(st.sampled_from(["email", "Email", "EMAIL"]), min_size=2, max_size=3)
VALUES = st.sampled_from([CANARY, f"{CANARY}é\n", [CANARY], {CANARY: 1}, {"at": [{"b": CANARY}]}])
# Each makes a bad line of a copy of the first line.
CORRUPTIONS = st.sampled_from(
    [
        lambda line: line[: line.index(CANARY) + 6],
        lambda line: line.replace(CANARY, f'" {CANARY}', 1),
        lambda line: line[line.index(CANARY) :],
        lambda line: line + line[line.index(CANARY) :],
        lambda line: f"[{line}]",
        lambda line: line.replace(TIME, "noon"),
        lambda line: line.replace(f'"{TIME}"', "null"),
    ]
)
FILTERS = st.sampled_from(
    [{}, {"since": "2026-01-01"}, {"sample": 1}, {"exclude": {"User|age": 3}, "meta": "User|age"}]
)
MAPPINGS = st.sampled_from(
    [
        {},
        {"meta": "User"},
        {"meta": "User.email"},
        {"tag": "User.email"},
        {"id": "User.email"},
        {"namespaces": {"U": ["User.email", "price"]}},
        {"namespaces": {"U": "User"}, "meta": "User.email"},
        {"drop": "User", "categorical": "User.email"},
    ]
)


def make_user(key, value):
    return {"id": 7, key: value, "age": 30}


def make_dsjson_event(number, key, value):
    context = {"User": make_user(key, value), "_multi": [{"User": {f"_{key}": value}}, {}]}
    observations = [{"v": 1, "User": make_user(key, value)}]
    return make_cb_event(number, Timestamp=TIME, c=context, o=observations)


def make_legacy_event(number, key, value):
    return {"_label": number, "_Timestamp": TIME, "User": [make_user(key, value)]}


def make_ujson_event(number, key, value):
    user = {**make_user(key, value), f"_meta_{key}": value, f"{key}={CANARY}": 1}
    meta = {"Timestamp": TIME, "User": {key: value}, f"User.{key}": value}
    return {"_label_simple": number, "_meta": meta, "User": user}


EVENT_FACTORIES = {
    "dsjson": make_dsjson_event,
    "json": make_legacy_event,
    "ujson": make_ujson_event,
}


def collect_outputs(open_source, options, shard_count):
    """Return all that the functions return, write, raise or warn of, as bytes."""
    outputs = []

    def call(function, *args, **extra_options):
        with warnings.catch_warnings(record=True) as caught_warnings:
            try:
                result = function(open_source(), *args, **options, **extra_options)
            except ValueError as error:
                result = error
        outputs.append(f"{result} {result!r} {[str(w.message) for w in caught_warnings]}".encode())
        outputs.append(str(getattr(result, "errors", "")).encode())
        outputs.append(str(getattr(result, "dropped_fields", "")).encode())
        with suppress(TypeError):
            outputs.append(pickle.dumps(result))
        return result

    batches = [
        call(vwjson.read, names=True, on_error="skip", shard=(index, shard_count))
        for index in range(shard_count)
    ]
    assert sum(map(len, batches)) >= 2
    call(vwjson.read)
    call(vwjson.validate)
    call(vwjson.explain)
    call(vwjson.stats, by="day", on_error="skip")
    with TemporaryDirectory() as directory:
        for suffix in ("json", "dsjson", "vw", "npz", "arrow"):
            call(vwjson.convert, Path(directory, f"output.{suffix}"), on_error="skip")
        assert Path(directory, "output.json").stat().st_size
        outputs += [path.read_bytes() for path in Path(directory).iterdir()]
    return b"".join(outputs)


def make_select(name, filters):
    if name == "User":
        filters = {key: value for key, value in filters.items() if key != "meta"}
    return Select(drop=name, **filters)


@settings(max_examples=30, derandomize=True, deadline=None)
@given(st.sampled_from(list(EVENT_FACTORIES)), NAMES, KEYS, VALUES, CORRUPTIONS, FILTERS)
def test_canary_in_json_formats_is_in_no_output(format, name, keys, value, corrupt, filters):
    events = [EVENT_FACTORIES[format](number, key, value) for number, key in enumerate(keys)]
    text = to_json_lines(*events, corrupt(json.dumps(events[0]))).encode()
    options = {"format": format, "select": make_select(name, filters)}
    with TemporaryDirectory() as directory:
        path = Path(directory, "log")
        path.write_bytes(text)
        assert CANARY.encode() not in collect_outputs(lambda: path, options, len(keys))


@settings(max_examples=10, derandomize=True, deadline=None)
@given(NAMES, KEYS, st.sampled_from(["{}={}", "{}:{}", "{}={}:2", "{}={}:0"]), st.booleans())
def test_canary_in_vw_text_is_in_no_output(name, keys, template, has_bad_value):
    lines = [f"1 |Ad a |User id=7 {template.format(key, CANARY)} age:30" for key in keys]
    bad_line = f"1 |User email:1{CANARY}" if has_bad_value else f"email={CANARY} 1"
    text = to_json_lines(*lines, bad_line).encode()
    options = {"format": "vw", "label_type": "simple", "select": Select(drop=name)}
    assert CANARY.encode() not in collect_outputs(lambda: io.BytesIO(text), options, 1)


CONTAINERS = {
    "dicts": lambda records: records,
    "text": lambda records: io.BytesIO(to_json_lines(*records).encode()),
    "nested frame": pd.DataFrame,
    "flat frame": pd.json_normalize,
    "arrow": pa.Table.from_pylist,
}


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.sampled_from(list(CONTAINERS)), NAMES, KEYS, MAPPINGS, FILTERS)
def test_canary_in_records_is_in_no_output(container, name, keys, mapping, filters):
    records = [
        {"y": 1, "ts": TIME, "price": 2.5, "User": make_user(key, CANARY)}
        for key in ("email", *keys)
    ]
    records.append({"y": 1, "ts": "noon", "price": 1e39, "User": make_user("email", CANARY)})
    options = {
        "format": Records(label="y", time="ts", **mapping),
        "select": make_select(name, filters),
    }
    outputs = collect_outputs(lambda: CONTAINERS[container](records), options, 1)
    assert CANARY.encode() not in outputs
