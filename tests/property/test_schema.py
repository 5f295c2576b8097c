"""The schema and the parser accept the same documents, except for the documented rules."""

import json
import random
from copy import deepcopy

import pytest
from jsonschema import Draft202012Validator

import vwjson
from tests.support.label_cases import LABEL_CASES, make_labelled_event

VALIDATOR = Draft202012Validator(vwjson.schema())
PARSER_ONLY_RULES = (
    "one label type in an event",
    "examples in the order",
    "of one length",
    "counted from 0",
    "a type only in an event of several",
)
# JSON Schema does not distinguish 1 from 1.0.
INTEGER_FLAGS = [("true or false", "0"), ("true or false", "1")]
MUTATION_KEYS = [
    *("a", "", "_x", "_tag", "_text", "_meta", "_meta_k", "_skip", "_examples", "type", "_label"),
    *(f"_label_{name}" for name in vwjson.label_types()),
    *{field.key: 0 for label_type in vwjson.label_types().values() for field in label_type.fields},
]
MUTATION_VALUES = [
    *(None, True, False, 0, 1, 2.0, -1, 0.5, 2**32 - 2, 2**32 - 1, 1e39, 3.4028235e38, 10**30),
    *("", "NaN", "nAn", "-1.5", "01", "word", "shared", "action", "slot", "observation"),
    *([], [0], [0.5], [True], ["a", None], [[1]], [1, "a"], [{}], {}, {"a": 1}, {"cost": 1}),
]
SEED_DOCUMENTS = [
    *(json.loads(make_labelled_event(name, *labels)) for name, (labels, _) in LABEL_CASES.items()),
    *({f"_label_{name}": labels[-1]} for name, (labels, _) in LABEL_CASES.items()),
    {"_meta": {"_k": 1}, "_skip": False, "_tag": "t", "n": {"_text": "a", "m": [1, {"k": "v"}]}},
    {"_label_cb": {"costs": [{"action": 1, "cost": 2}]}},
]


def iter_containers(node):
    if isinstance(node, (dict, list)):
        yield node
        for child in node.values() if isinstance(node, dict) else node:
            yield from iter_containers(child)


def mutate_document(document, rng):
    target = rng.choice(list(iter_containers(document)))
    value = deepcopy(rng.choice(MUTATION_VALUES))
    keys = list(target) if isinstance(target, dict) else range(len(target))
    operation = rng.choice(["add", "change", "drop"]) if keys else "add"
    if operation == "drop":
        del target[rng.choice(keys)]
    elif operation == "change":
        target[rng.choice(keys)] = value
    elif isinstance(target, dict):
        target[rng.choice(MUTATION_KEYS)] = value
    else:
        target.append(value)


@pytest.mark.parametrize("seed", range(3))
def test_schema_and_parser_agree(seed):
    rng = random.Random(seed)
    validity_results = []
    for _ in range(1000):
        document = deepcopy(rng.choice(SEED_DOCUMENTS))
        for _ in range(rng.randrange(3)):
            mutate_document(document, rng)
        errors = vwjson.parse(json.dumps(document), on_error="skip").errors
        if errors and any(rule in errors[0].expected for rule in PARSER_ONLY_RULES):
            continue
        if errors and (errors[0].expected, errors[0].found) in INTEGER_FLAGS:
            continue
        assert VALIDATOR.is_valid(document) == (not errors), (document, errors)
        validity_results.append(not errors)
    assert min(validity_results.count(True), validity_results.count(False)) > 200
