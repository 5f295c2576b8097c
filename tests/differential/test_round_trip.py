"""Migration is lossless, and `convert` restores DSJSON that real VW reads identically."""

import json

import pytest
from jsonschema import Draft202012Validator

import vwjson
from tests.support.cli import run_cli
from tests.support.corpus import list_corpus_logs
from tests.support.event_generator import EVENT_CASES, generate_events
from tests.support.files import write_lines
from tests.support.oracle import assert_same_events, batch_to_events, read_vw_events

VALIDATOR = Draft202012Validator(vwjson.schema())


def parse_json_values(line):
    """Parse a line, preserving duplicate keys and number formatting but not key order."""

    def sort_members(pairs):
        pairs = [(key.lower() if key.startswith("_label") else key, value) for key, value in pairs]
        return ("object", sorted(pairs, key=lambda pair: pair[0]))

    if line.startswith("["):
        return line
    return json.loads(line, object_pairs_hook=sort_members, parse_int=str, parse_float=str)


def remove_implied_label_keys(restored, source):
    """Return `restored` without the root label keys that are implicit in `source`."""
    if isinstance(restored, str):
        return restored
    source_keys = {key for key, _ in source[1]}
    return (
        "object",
        [
            (key, value)
            for key, value in restored[1]
            if key in source_keys or not key.startswith("_label")
        ],
    )


def read_lines(path):
    return [line.strip() for line in path.read_text("utf-8-sig").split("\n") if line.strip()]


def check_migration(source, tmp_path, vw_args, options):
    options = {"on_error": "raise", **options}
    migrated = tmp_path / "migrated.json"
    restored = tmp_path / "back.dsjson"
    report = vwjson.migrate(source, migrated, verify=True, **options)
    rejects = read_lines(tmp_path / "migrated.json.rejects") if report.rejects else []
    accepted_lines = [line for line in read_lines(source) if line not in rejects]
    assert len(read_lines(migrated)) == len(accepted_lines) == report.lines - report.rejects
    for line in read_lines(migrated)[:25]:
        VALIDATOR.validate(json.loads(line))
    expected = vwjson.read(source, include_skipped=True, **options)
    assert vwjson.read(migrated, include_skipped=True, vw_args=vw_args) == expected

    if options["format"] == "dsjson":
        vwjson.convert(migrated, restored)
        for original_values, restored_values in zip(
            map(parse_json_values, accepted_lines),
            map(parse_json_values, read_lines(restored)),
            strict=True,
        ):
            assert remove_implied_label_keys(restored_values, original_values) == original_values
        assert_same_events(read_vw_events(restored, vw_args), read_vw_events(source, vw_args))
        vwjson.convert(source, tmp_path / "direct.dsjson", **options)
        assert read_lines(tmp_path / "direct.dsjson") == read_lines(restored)


@pytest.mark.may_skip
@pytest.mark.parametrize("log", list_corpus_logs(), ids=str)
def test_vw_corpus_logs_survive_round_trip(log, tmp_path):
    check_migration(log.path, tmp_path, log.vw_args, log.options)


@pytest.mark.parametrize(
    "name", [name for name, case in EVENT_CASES.items() if case.format != "text"]
)
def test_generated_events_survive_round_trip(name, tmp_path):
    case = EVENT_CASES[name]
    source = write_lines(tmp_path / "source", [pair.legacy for pair in generate_events(name, 100)])
    check_migration(source, tmp_path, case.vw_args, case.options)


SHARED_EXAMPLE = {"_label_cb": {"type": "shared"}}
ACTION_EXAMPLE = {"_label_cb": {"type": "action"}, "a": 1}
CHOSEN_EXAMPLE = {"_label_cb": {"cost": 1, "probability": 0.5}, "_meta": {"note": 1}, "b": 1}


@pytest.mark.parametrize(
    ("event", "learner"),
    [
        ({"_examples": [SHARED_EXAMPLE, ACTION_EXAMPLE, CHOSEN_EXAMPLE]}, "--cb_explore_adf"),
        ({"_meta_id": 1, "_label_simple": {"label": 2, "weight": 3}, "_tag": "t", "a": 1}, ""),
        ({"_label_multiclass": 2, "_text": "a b"}, "--oaa 3"),
        ({"a": 1, "_label_cb": {"action": 2, "cost": 1, "probability": 0.5}}, "--cb 2"),
        (
            {
                "_label_continuous": {
                    "pdf": [{"left": 0, "right": 1, "pdf_value": 1}],
                    "chosen_action": 1,
                }
            },
            "--cats 4 --bandwidth 1 --min_value 0 --max_value 4",
        ),
    ],
)
def test_vw_reads_dsjson_converted_from_native_ujson(event, learner, tmp_path):
    source = write_lines(tmp_path / "in.json", [json.dumps(event)])
    assert run_cli("convert", source, "-o", tmp_path / "out.dsjson").returncode == 0
    actual = read_vw_events(tmp_path / "out.dsjson", f"--dsjson {learner}")
    assert_same_events(actual, batch_to_events(vwjson.read(source)))
