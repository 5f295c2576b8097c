"""`Batch.to_scipy` multiplied by VW's weights gives VW's scores."""

import json
import random

import numpy as np
import pytest

import vwjson
from tests.support.events import to_json_lines
from tests.support.namespace_generator import generate_namespaces

TOLERANCES = {"rtol": 1e-4, "atol": 1e-4}  # VW sums in float32
INTERACTION_TERMS = [
    [],
    ["ab"],
    ["ba", "aa"],
    ["ba", "ab", "c "],
    ["abc", "ab"],
    ["aba", "bbb", "cab"],
    ["cba", "bca"],
    ["::"],
    ["b:", ":c"],
    ["::", "ba"],
    [":::"],
    ["b::"],
    ["c:a", "b:b"],
    ["abca", "::::"],
]


def train_workspace(flags, terms, events):
    vowpalwabbit = pytest.importorskip("vowpalwabbit")
    interaction_flags = [{2: "-q", 3: "--cubic"}.get(len(term), "--interactions") for term in terms]
    arguments = [word for pair in zip(interaction_flags, terms, strict=True) for word in pair]
    workspace = vowpalwabbit.Workspace(arg_list=["--quiet", "-b", "14", *flags.split(), *arguments])
    for event in events:
        examples = workspace.parse(event)
        workspace.learn(examples)
        workspace.finish_example(examples)
    return workspace, np.array([workspace.get_weight(i) for i in range(2**14)])


def predict_events(workspace, events):
    for event in events:
        examples = workspace.parse(event)
        yield workspace.predict(examples)
        workspace.finish_example(examples)


@pytest.mark.parametrize("terms", INTERACTION_TERMS, ids=",".join)
def test_matrix_times_vw_weights_equals_vw_regression_scores(terms):
    rng = random.Random(1)
    events = [
        json.dumps({"_label": rng.uniform(-1, 1)} | generate_namespaces(rng)) for _ in range(60)
    ]
    workspace, weights = train_workspace(
        "--json --min_prediction -99 --max_prediction 99", terms, events
    )
    expected = list(predict_events(workspace, events))
    matrix = vwjson.parse(to_json_lines(*events), format="json", bits=14).to_scipy(
        "examples", terms, True
    )
    assert np.std(expected) > 0.05
    np.testing.assert_allclose(matrix @ weights, expected, **TOLERANCES)


@pytest.mark.parametrize(
    "terms", ["also|a", "b|alpha alpha|b c|Z", "alpha|alpha", "again|a|again b|also|a", "also|a|a"]
)
def test_full_name_interactions_give_vw_scores(terms):
    rng = random.Random(3)
    events = [
        json.dumps({"_label": rng.uniform(-1, 1)} | generate_namespaces(rng)) for _ in range(150)
    ]
    flags = "".join(f" --experimental_full_name_interactions {term}" for term in terms.split())
    workspace, weights = train_workspace(
        f"--json --min_prediction -99 --max_prediction 99 {flags}", ["ab"], events
    )
    batch = vwjson.parse(to_json_lines(*events), format="json", bits=14)
    interactions = ["ab", *(tuple(term.split("|")) for term in terms.split())]
    matrix = batch.to_scipy("examples", interactions, True)
    assert matrix.sum() != batch.to_scipy("examples", "ab", True).sum()
    np.testing.assert_allclose(
        matrix @ weights, list(predict_events(workspace, events)), **TOLERANCES
    )


@pytest.mark.parametrize(
    ("terms", "flags", "matrix_options"),
    [(terms, "", {}) for terms in INTERACTION_TERMS]
    + [
        (["::"], "--ignore a", {"ignore": "a"}),
        (["ab", "ac"], "--keep a --keep b --noconstant", {"keep": ["a", "b"], "constant": False}),
        (["ab", "aab"], "--hash all --hash_seed 7 --chain_hash", {}),
    ],
    ids=str,
)
def test_matrix_times_vw_weights_equals_vw_cb_adf_scores(terms, flags, matrix_options):
    rng = random.Random(2)

    def make_event():
        actions = [generate_namespaces(rng) for _ in range(rng.randint(2, 4))]
        label = {"_label_cost": rng.uniform(-1, 1), "_label_probability": 0.5, "_label_Action": 1}
        context = generate_namespaces(rng) | {"_multi": actions}
        return label | {"_labelIndex": rng.randrange(2), "a": [1, 2], "c": context}

    events = [json.dumps(make_event()) for _ in range(40)]
    limits = "--min_prediction -99 --max_prediction 99"
    workspace, weights = train_workspace(f"--dsjson --cb_adf {limits} {flags}", terms, events)
    expected = []
    for line in events:
        examples = workspace.parse(line)
        workspace.predict(examples)
        expected += [example.get_partial_prediction() for example in examples[1:]]
        workspace.finish_example(examples)
    batch = vwjson.parse(to_json_lines(*events), format="dsjson", bits=14, vw_args=flags)
    matrix_options = {"interactions": terms, "constant": True} | matrix_options
    assert np.std(expected) > 0.05
    np.testing.assert_allclose(
        batch.to_scipy("actions", **matrix_options) @ weights, expected, **TOLERANCES
    )
    decisions = batch.decisions()
    row_indices = decisions["n_actions"].cumsum() - decisions["n_actions"] + decisions["action"]
    scores = batch.to_scipy("decisions", **matrix_options) @ weights
    np.testing.assert_allclose(scores, np.array(expected)[row_indices], **TOLERANCES)
