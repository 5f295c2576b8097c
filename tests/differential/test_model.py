"""`Model`, and the feature names that `vwjson vw` prints, compared with real VW."""

import json
import random
import re
import shlex
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

import vwjson
from tests.support.cli import run_cli
from tests.support.event_generator import EVENT_CASES, generate_events
from tests.support.events import to_json_lines
from tests.support.markers import requires_shared_data
from tests.support.namespace_generator import generate_namespaces
from tests.support.paths import REPOSITORY_ROOT, SHARED_DIRECTORY
from tests.support.real_vw import run_bridge, run_vw

vowpalwabbit = pytest.importorskip("vowpalwabbit")
pytestmark = pytest.mark.usefixtures("in_tmp_path")

LOG = REPOSITORY_ROOT / "examples/data/decisions.json"
DRINKS_MODEL = REPOSITORY_ROOT / "examples/data/drinks.model"


def make_regression_event(rng):
    return {"_label": rng.uniform(-1, 1)} | generate_namespaces(rng)


def make_multiclass_event(rng):
    return {"_label": str(rng.randint(1, 3))} | generate_namespaces(rng)


def make_bandit_event(rng):
    actions = [generate_namespaces(rng) for _ in range(rng.randint(2, 4))]
    label = {"_label_cost": rng.uniform(-1, 1), "_label_probability": 0.5, "_label_Action": 1}
    return (
        label | {"_labelIndex": rng.randrange(2)} | generate_namespaces(rng) | {"_multi": actions}
    )


def make_cost_sensitive_event(rng):
    """Return VW text, because VW's JSON has no shared example for this learner."""

    def format_features():
        namespace_names = rng.sample(["a", "also", "b", "c"], 2)
        return "".join(
            f"|{name} f{rng.randrange(9)}:{rng.randint(1, 4) / 4} k:v{rng.randrange(3)} "
            for name in namespace_names
        )

    return to_json_lines(
        f"shared {format_features()}",
        *(f"{i}:{rng.random():.2f} {format_features()}" for i in (1, 2, 3)),
    )


LEARNERS = {
    "": make_regression_event,
    "--oaa 3": make_multiclass_event,
    "--cb_adf": make_bandit_event,
    "--cb_explore_adf": make_bandit_event,
    "--csoaa_ldf multiline": make_cost_sensitive_event,
}
FLAG_VARIANTS = [
    "-q ab -q ca --cubic aab",
    "-q :: --hash all --hash_seed 7",
    "--cubic b:: --chain_hash -b 12 --predict_only_model",
    "-q a: --ignore c --ignore_linear a --noconstant",
    "-q ab --keep ab -b 31 --sparse_weights",
]
OTHER_LEARNERS = [
    *[
        (flags, make_regression_event)
        for flags in ("--sgd", "--adaptive", "--normalized --invariant", "--ftrl")
    ],
    *[
        (flags, make_regression_event)
        for flags in ("--pistol", "--l1 0.001 --l2 0.01", "--link logistic --id x")
    ],
    ("--experimental_full_name_interactions b|also", make_regression_event),
    ("--oaa 3 --probabilities --loss_function logistic", make_multiclass_event),
    *[(f"--cb_adf --cb_type {kind} -q ab", make_bandit_event) for kind in ("ips", "dr")],
    *[
        (f"--cb_explore_adf {flags}", make_bandit_event)
        for flags in ("--first 2", "--softmax", "--squarecb", "--regcbopt")
    ],
    ("--wap_ldf m", make_cost_sensitive_event),
]


def train_model(flags, make_event, *extra_arguments):
    rng = random.Random(0)
    Path("log.json").write_text(to_json_lines(*(make_event(rng) for _ in range(30))))
    run_vw(
        *([] if make_event is make_cost_sensitive_event else ["--json"]),
        "-d",
        "log.json",
        "-f",
        "model",
        *shlex.split(flags),
        *extra_arguments,
    )
    return vwjson.Model("model")


def compute_vw_raw_scores(model, sparse_flags):
    """Return VW's raw scores for each line of log.json."""
    if model.classes or (model.rows == "actions" and "--cb_adf" not in model.vw_args):
        run_vw(
            *(["--json"] if model.classes else []),
            "-d",
            "log.json",
            "-i",
            "model",
            "-t",
            "-r",
            "raw",
            *sparse_flags,
        )
        raw_scores = [float(score) for score in re.findall(r"[1-3]:(\S+)", Path("raw").read_text())]
        return np.reshape(raw_scores, (-1, 3) if model.classes else -1)
    learner = vowpalwabbit.Workspace(
        arg_list=["--json", "-i", "model", "-t", "--quiet", *sparse_flags]
    )
    scores = []
    for line in Path("log.json").read_text().splitlines():
        examples = learner.parse(line)
        learner.predict(examples)
        first_row = 1 if model.rows == "actions" else 0
        example_list = examples if isinstance(examples, list) else [examples]
        scores += [example.get_partial_prediction() for example in example_list[first_row:]]
        learner.finish_example(examples)
    return scores


@pytest.mark.parametrize(
    ("flags", "make_event"),
    [
        (f"{learner} {variant}", make_event)
        for learner, make_event in LEARNERS.items()
        for variant in FLAG_VARIANTS
    ]
    + OTHER_LEARNERS,
)
def test_scores_equal_vw_scores(flags, make_event):
    model = train_model(flags, make_event)
    expected = compute_vw_raw_scores(model, ["--sparse_weights"] if "sparse" in flags else [])
    format, separator = (
        ("vw", "\n\n") if make_event is make_cost_sensitive_event else ("json", "\n")
    )
    scores = model.scores(vwjson.read("log.json", format=format, vw_args=model.vw_args))
    assert np.std(expected) > 0.003
    np.testing.assert_allclose(scores, expected, rtol=1e-4, atol=2e-5)
    first_event = Path("log.json").read_text().partition(separator)[0]
    first_scores = model.scores(first_event, format=format)
    assert np.array_equal(first_scores, scores[: len(first_scores)])
    assert make_event is make_cost_sensitive_event or np.array_equal(
        first_scores, model.scores(json.loads(first_event), format="json")
    )
    sums = Counter()
    for part in model.explain("log.json", line=1, format=format):
        sums[part.row, part.label] += part.adds
    limit = 1 if model.classes and "logistic" not in flags else np.inf
    np.testing.assert_allclose(
        np.clip([*sums.values()], -limit, limit), first_scores.ravel(), atol=1e-5
    )


def test_scores_are_independent_of_threads_and_include_initial_value(monkeypatch):
    monkeypatch.setattr("vwjson.batch.matrices.assembly.PART_ENTRIES", 100)
    model = vwjson.Model(DRINKS_MODEL)
    assert np.array_equal(*(model.scores(vwjson.read(LOG, threads=threads)) for threads in (1, 2)))
    model = train_model("", make_regression_event)
    assert model.scores("1 1 0.25 |a x", format="vw") == pytest.approx(
        model.scores("|a x", format="vw") + 0.25
    )


@pytest.mark.parametrize(
    "flags",
    ["--nn 2", "--ngram 2", "--lrq ab2", "--coin", "--bootstrap 2", "--affix +2a", "--boosting 2"],
)
def test_model_with_nonlinear_score_is_rejected(flags):
    with pytest.raises(ValueError, match=f"has {flags.split()[0]}, so its score"):
        train_model(flags, make_regression_event)


def test_mismatched_hashing_and_truncated_model_are_rejected():
    with pytest.raises(ValueError, match="bits=20, not 18"):
        vwjson.Model(DRINKS_MODEL).scores(vwjson.read(LOG, bits=20))
    for size in 10, 130, 201, -3:
        Path("truncated").write_bytes(DRINKS_MODEL.read_bytes()[:size])
        with pytest.raises(ValueError, match=r"not a VW model|truncated"):
            vwjson.Model("truncated")


def read_invert_hash(path):
    """Return the name and weight that `--invert_hash` wrote, by index."""
    text = Path(path).read_text(errors="replace").partition("\nChecksum")[2]
    entries = re.findall(r"^(.*):(\d+):(\S+)", text, re.M)
    return {int(index): (name, float(weight)) for name, index, weight in entries}


def make_special_character_event(rng):
    shop = {"day part": rng.choice(["a:b c", "é|"]), "till:2": True, "_text": "x:y z"}
    return make_regression_event(rng) | {"Shop floor": shop, "v": [0, 2]}


@pytest.mark.parametrize(
    ("flags", "make_event"),
    [
        ("-q Sa --cubic bbv", make_special_character_event),
        ("-q :: --chain_hash", make_special_character_event),
        ("--oaa 3 -q ab", make_multiclass_event),
        ("--cb_explore_adf -q ab", make_bandit_event),
    ],
)
def test_top_names_equal_invert_hash_names(flags, make_event):
    model = train_model(f"{flags} -b 24", make_event, "--invert_hash", "names")
    expected = read_invert_hash("names")
    top = model.top("log.json", 150, format="json")
    magnitudes = sorted((abs(weight) for _, weight in expected.values()), reverse=True)
    assert [abs(entry.weight) for entry in top] == pytest.approx(magnitudes[:150], rel=1e-4)
    for entry in top:
        suffix = f"[{entry.label - 1}]" if entry.label and entry.label > 1 else ""
        names = [entry.name, *(name for name, _ in entry.others)]
        assert expected[entry.index][0] in [name + suffix for name in names]
    assert sum(bool(entry.others) for entry in top) < 15


def test_top_bounds_listed_names_per_index_and_counts_the_rest():
    Path("log.json").write_text(
        to_json_lines(*({"_label": 1, "n": {"a": 1, f"x{i}": 1}} for i in range(900)))
    )
    run_vw("--json", "-d", "log.json", "-f", "model", "-b", 2, "--noconstant")
    top = vwjson.Model("model").top("log.json", format="json")
    assert {len(entry.others) for entry in top} == {99}
    assert ("n^a", 900) in [(entry.name, entry.count) for entry in top]
    assert (
        sum(entry.count + entry.unlisted + sum(count for _, count in entry.others) for entry in top)
        == 1800
    )


def test_explain_command_names_weights_and_explains_score():
    output_lines = run_cli("explain", LOG, "-i", DRINKS_MODEL, "--top", 3).stdout.splitlines()
    assert len(output_lines) == 4 and "Guest|weather=sun * Drink|served=hot" in output_lines[1]
    unnamed_result = run_cli(
        "explain", "-", "-i", DRINKS_MODEL, "--top", 1, "--report", "json", stdin="{}"
    )
    assert json.loads(unnamed_result.stdout)["name"] is None
    scores = run_cli("explain", LOG, "-i", DRINKS_MODEL, "--line", 2).stdout.splitlines()[-4:]
    expected = vwjson.Model(DRINKS_MODEL).scores(vwjson.read(LOG)[1:2])
    assert [float(line.split()[-1]) for line in scores] == pytest.approx(expected, abs=1e-5)


def run_invert_hash_with_both(path, flags):
    """Return the `--invert_hash` entries of VW and of `vwjson vw` for one file."""
    for run, output in ((run_vw, "vw"), (run_bridge, "bridge")):
        run(*shlex.split(flags), "-d", path, "--invert_hash", output)
    return read_invert_hash("vw"), read_invert_hash("bridge")


@requires_shared_data
@pytest.mark.parametrize(
    ("name", "flags"),
    [
        ("24-invert-hash-spaces.json", "--json"),
        ("25-invert-hash-pdrop.dsjson", "--dsjson --cb_adf"),
    ],
)
def test_invert_hash_on_reported_logs_equals_vw(name, flags):
    expected, actual = run_invert_hash_with_both(SHARED_DIRECTORY / "data/reports" / name, flags)
    assert expected == actual != {}


@pytest.mark.parametrize(
    "name", ["simple", "cb_adf_dsjson", "ccb_dsjson", "cb_as_ccb", "continuous_dsjson"]
)
def test_invert_hash_on_generated_logs_equals_vw(name):
    case = EVENT_CASES[name]
    Path("log").write_text(to_json_lines(*(pair.legacy for pair in generate_events(name, 20))))
    expected, actual = run_invert_hash_with_both("log", f"--{case.format} {case.learner}")
    assert expected == actual != {}


def test_invert_hash_with_non_ascii_namespace_avoids_vw_json_parser_crash():
    result = run_cli(
        "vw", "--invert_hash", "names", stdin=to_json_lines({"_label_simple": 1, "é": {"a": 1}})
    )
    assert result.returncode == 0 and "é^a" in {
        name for name, _ in read_invert_hash("names").values()
    }


@pytest.mark.parametrize("namespace", ["n", "é"])
def test_audit_output_has_no_control_characters(namespace):
    event = {
        "_label_simple": 1,
        "_tag": "\x1b[2J\x9b",
        f"{namespace}\x9b": {"a\x1b]0;x\x07\r": 1, "b\x9b": 1},
    }
    result = run_cli("vw", "--audit", stdin=to_json_lines(event).encode())
    output = (result.stdout + result.stderr).decode()
    assert "^b\\x9b" in output and re.sub("[\t\n]", "", output).isprintable()
