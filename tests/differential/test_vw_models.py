"""`vwjson vw` on a migrated log gives the model and predictions of VW on the original."""

import random
import re
from pathlib import Path

import pytest

import vwjson
from tests.support.corpus import list_corpus_logs
from tests.support.event_generator import EVENT_CASES, generate_events
from tests.support.events import to_json_lines
from tests.support.files import write_lines
from tests.support.real_vw import run_bridge, run_vw, train_and_read_outputs

pytest.importorskip("vowpalwabbit")
pytestmark = pytest.mark.usefixtures("in_tmp_path")

CUSTOM_HASHING = "-b 20 --hash all --hash_seed 7 --chain_hash"


def migrate_log(path, format, label_type):
    vwjson.migrate(path, "new.json", format=format, label_type=label_type, on_error="skip")


def assert_same_training(flags, legacy, format, cache=""):
    expected = train_and_read_outputs(run_vw, f"{flags} {cache}", f"--{format}", "-d", legacy)
    assert (
        train_and_read_outputs(run_bridge, flags, "--json", "--ujson", "-d", "new.json") == expected
    )
    return expected


def assert_same_with_saved_model(flags, legacy, format):
    """Compare predictions from a saved model, without passing its hashing options again."""
    run_vw(*flags.split(), *CUSTOM_HASHING.split(), f"--{format}", "-d", legacy, "-f", "old.model")
    assert_same_training("-t -i old.model", legacy, format)


@pytest.mark.may_skip
@pytest.mark.parametrize("log", [log for log in list_corpus_logs() if log.events], ids=str)
def test_vw_corpus_logs_train_same_model(log):
    format = log.options["format"]
    migrate_log(log.path, format, log.label_type)
    flags = log.vw_args.removeprefix(f"--{format}")
    assert_same_training(flags, log.path, format)
    assert_same_with_saved_model(re.sub(r"-b 18|--chain_hash", "", flags), log.path, format)


@pytest.mark.parametrize("name", [name for name in EVENT_CASES if name != "cs_ldf"])
def test_generated_logs_of_every_label_type_train_same_model(name):
    case = EVENT_CASES[name]
    # A line break in a tag would not reach the predictions.
    legacy = [
        re.sub(r"\\\\|(\\n)", lambda match: "n" if match[1] else match[0], legacy_line)
        for legacy_line, _ in generate_events(name, 40)
    ]
    drops_bad_lines = case.format == "dsjson" and name != "slates"
    if drops_bad_lines:
        legacy.append('{"c":{"truncated')
    write_lines(Path("old.json"), legacy)
    migrate_log("old.json", case.format, case.label_type)
    assert assert_same_training(case.learner, "old.json", case.format).predictions
    if name != "cb_eval":  # VW does not support -t with cb_eval.
        assert_same_with_saved_model(case.learner, "old.json", case.format)


def test_label_dependent_costs_train_same_model_as_vw_text():
    text, ujson = zip(*generate_events("cs_ldf", 40), strict=True)
    flags = EVENT_CASES["cs_ldf"].learner
    expected = train_and_read_outputs(run_vw, flags, "-d", write_lines(Path("old.vw"), text))
    assert (
        train_and_read_outputs(run_bridge, flags, "-d", write_lines(Path("new.json"), ujson))
        == expected
    )


def write_training_logs(label_type, count=53):
    """Write old.json and its migration new.json, with values small enough for any learner."""
    rng = random.Random(label_type)

    def make_features():
        numbers = {f"x{rng.randrange(20)}": round(rng.random(), 2) for _ in range(4)}
        array = [round(rng.random(), 2) for _ in range(3)]
        return {"a": numbers, "z": 1, "b": {"k": rng.choice("pqr")}, "v": array}

    def make_label():
        return {
            "simple": {"_label": rng.choice([-1, 1]), "_tag": f"t{rng.randrange(99)}"},
            "multiclass": {"_label": rng.randint(1, 3)},
            "nolabel": {},
            "cb": {"_label": f"{rng.randint(1, 3)}:1:0.5"},
            "cb_adf": {
                "_label_cost": rng.randint(-1, 0),
                "_label_probability": 0.5,
                "_label_Action": 1,
                "_labelIndex": rng.randrange(3),
                "_multi": [make_features() for _ in range(3)],
            },
        }[label_type]

    Path("old.json").write_text(
        to_json_lines(*(make_features() | make_label() for _ in range(count)))
    )
    migrate_log("old.json", "json", label_type.removesuffix("_adf"))


@pytest.mark.parametrize(
    ("label_type", "flags"),
    [
        ("simple", "-q :: --cubic abv --l1 1e-3"),
        ("simple", "--ngram 2 --feature_limit 3 --ignore b --noconstant"),
        ("simple", "--sort_features"),
        ("simple", "--examples 10"),
        ("simple", "--holdout_period 3"),
        ("simple", "-b 32 --sparse_weights"),
        ("simple", "--passes 30"),
        ("simple", "--passes 3 --holdout_off"),
        ("simple", "--passes 3 --holdout_after 20"),
        ("simple", "--passes 3 --bfgs --predict_only_model"),
        ("multiclass", "--cbify 3 --cb_explore_adf"),
        ("multiclass", "--memory_tree 10"),
        ("nolabel", "--lda 3 --minibatch 8"),
        ("cb", "--cb_explore 3"),
        ("cb_adf", "--cb_explore_adf --passes 3 -q ::"),
        ("cb_adf", "--cb_explore_adf --rnd 1"),
        ("cb_adf", "--explore_eval"),
    ],
)
def test_learners_and_flags_train_same_model(label_type, flags):
    write_training_logs(label_type)
    assert_same_training(flags, "old.json", "json", cache="-c" if "--passes" in flags else "")


def test_training_continues_from_saved_model():
    write_training_logs("cb_adf")
    run_bridge("--cb_explore_adf", *CUSTOM_HASHING.split(), "-d", "new.json", "-f", "first.model")
    assert_same_training("-i first.model", "old.json", "json")
    assert_same_training("-i first.model --passes 2", "old.json", "json", cache="-c")


def test_log_larger_than_pipe_buffer_trains_same_model():
    write_training_logs("cb_adf", count=100)
    for path in map(Path, ("old.json", "new.json")):
        path.write_bytes(path.read_bytes() * 150)
    assert (
        assert_same_training("--cb_explore_adf -P 1", "old.json", "json").predictions.count(b"\n\n")
        == 15000
    )


def test_comparison_detects_different_hashing():
    write_training_logs("simple")
    assert train_and_read_outputs(run_bridge, "-d new.json") != train_and_read_outputs(
        run_vw, "--chain_hash --json -d old.json"
    )


@pytest.mark.parametrize("label_type", ["simple", "cb_adf"])
def test_invert_hash_names_equal_vw_names(label_type):
    write_training_logs(label_type)
    flags = "--cb_explore_adf" if label_type == "cb_adf" else ""
    expected = train_and_read_outputs(
        run_vw, flags, "--json", "-d", "old.json", "--invert_hash", "expected"
    )
    assert (
        train_and_read_outputs(run_bridge, flags, "-d", "new.json", "--invert_hash", "actual")
        == expected
    )
    actual_names, expected_names = (
        set(re.findall(r"^(?:a\^x\d+|z|b\^k.):\d+:.*", Path(name).read_text(), re.M))
        for name in ("actual", "expected")
    )
    assert len(actual_names) > 20
    assert actual_names == expected_names


def test_legacy_input_takes_label_type_from_learner(capfd):
    write_training_logs("multiclass")
    flags = "--oaa 3 --json -d old.json"
    assert train_and_read_outputs(run_bridge, flags) == train_and_read_outputs(run_vw, flags)
    assert "deprecated" in capfd.readouterr().err


def make_event(label_type, *labels):
    """Each example but a shared one has a feature."""
    key = f"_label_{label_type}"
    return {
        "_examples": [{key: label, f"x{len(label)}": label["type"] != "shared"} for label in labels]
    }


@pytest.mark.parametrize("transport_flags", ["", "--invert_hash names"])
@pytest.mark.parametrize(
    ("label_type", "flags", "action", "slot"),
    [
        ("ccb", "--ccb_explore_adf", {}, {"_label_cost": -1, "_a": [1], "_p": [0.5]}),
        ("slates", "--slates", {"_slot_id": 0}, {}),
    ],
)
def test_shared_example_required_by_vw_is_optional(
    label_type, flags, action, slot, transport_flags
):
    labels = [{"type": "action", **action}] * 2 + [{"type": "slot", **slot}]
    write_lines(
        Path("with.json"), [to_json_lines(make_event(label_type, {"type": "shared"}, *labels))] * 3
    )
    write_lines(Path("without.json"), [to_json_lines(make_event(label_type, *labels))] * 3)
    expected = train_and_read_outputs(run_bridge, flags, "-d", "with.json")
    assert (
        train_and_read_outputs(run_bridge, f"{flags} {transport_flags}", "-d", "without.json")
        == expected
    )


@pytest.mark.parametrize("transport_flags", ["", "--invert_hash names"])
def test_action_without_costs_is_identified_by_position(transport_flags):
    Path("old.vw").write_text("shared |\n1 | x1\n2 | x1\n\n")
    Path("new.json").write_text(
        to_json_lines(make_event("cs", {"type": "shared"}, *[{"type": "action"}] * 2))
    )
    expected = train_and_read_outputs(run_vw, "--csoaa_ldf m --csoaa_rank -d old.vw")
    assert (
        train_and_read_outputs(
            run_bridge, f"--csoaa_ldf m --csoaa_rank -d new.json {transport_flags}"
        )
        == expected
    )


def test_slate_with_cost_requires_chosen_actions():
    labels = (
        {"type": "shared", "_label_cost": 1},
        {"type": "action", "_slot_id": 0},
        {"type": "slot"},
    )
    Path("new.json").write_text(to_json_lines(make_event("slates", *labels)))
    with pytest.raises(vwjson.ParseError, match=r'_examples\[2\]: expected "_a" in each slot'):
        vwjson.convert("new.json", "out.cache")
