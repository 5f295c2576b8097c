"""Seeded events of every label type, each written twice: as VW reads it, and as ujson.

The features cover the edge cases that VW can read. Inputs that crash it, or that it is known to
misread, are excluded, with a comment at each exclusion.
"""

import json
import random
import string
from collections.abc import Callable
from typing import NamedTuple

import numpy as np


class EventPair(NamedTuple):
    """One event in both formats, without a final newline."""

    legacy: str
    ujson: str


class EventCase(NamedTuple):
    """One way of logging one label type."""

    label_type: str
    format: str  # "json", "dsjson", or "text", which only VW reads
    learner: str
    generate_pair: Callable
    is_label_type_inferred: bool = True  # Whether a legacy line's structure determines it.

    @property
    def vw_args(self):
        return self.learner if self.format == "text" else f"--{self.format} {self.learner}"

    @property
    def options(self):
        """The options with which vwjson reads the legacy form."""
        return {"format": self.format} | (
            {} if self.is_label_type_inferred else {"label_type": self.label_type}
        )


def generate_events(name, count, seed=0):
    """Return `count` events of `EVENT_CASES[name]`, as a list of `EventPair`."""
    rng = random.Random(f"{name} {seed}")
    return [EventPair(*EVENT_CASES[name].generate_pair(rng)) for _ in range(count)]


# Writing JSON


class Members(list):
    """A JSON object as (key, value) pairs, so that a key can repeat."""


class RawJson(str):
    """JSON text that is already serialized."""


class IgnoredKey(str):
    """The name of a field that holds no features: `_name`, or `_meta_name` in ujson."""


def _serialize_pair(rng, legacy, ujson):
    style = {"ensure_ascii": rng.random() < 0.5, "space": rng.choice(["", " "])}
    return _serialize(legacy, "_", **style), _serialize(ujson, "_meta_", **style)


def _serialize(root, ignored_prefix, ensure_ascii, space):
    def serialize_node(node):
        if isinstance(node, RawJson):
            return node
        if isinstance(node, IgnoredKey):
            return serialize_node(ignored_prefix + node)
        if isinstance(node, dict):
            return serialize_node(Members(node.items()))
        if isinstance(node, Members):
            return (
                "{"
                + f",{space}".join(
                    f"{serialize_node(key)}:{space}{serialize_node(value)}" for key, value in node
                )
                + "}"
            )
        if isinstance(node, list):
            return "[" + f",{space}".join(map(serialize_node, node)) + "]"
        return json.dumps(node, ensure_ascii=ensure_ascii)

    return serialize_node(root)


def _prepend_fields(features, **fields):
    """Return `features`, preceded by the `fields` that are not None."""
    return Members([(key, value) for key, value in fields.items() if value is not None] + features)


# Features

LETTERS = string.ascii_letters + string.digits
SPECIAL_CHARACTERS = LETTERS + ' \t\n:|"\\/=-._\x01\x7féßЖ中😀'
EDGE_CASE_NAMES = [
    "",
    " ",
    "0",
    "007",
    "-1",
    "1.5",
    "1e3",
    "4294967295",
    "4294967297",
    "NaN",
    "a b",
]
SMALL_NUMBERS = [0, 1, 7, 16777217, 0.0, -0.0, 1.0, -1.0, 0.1, 1e-50, 1e-40, 3e38]
SMALL_NUMBERS += map(RawJson, ["1E2", "2.5e+1", "0e0", "1.500", "-12e-3"])
NON_UINT32_INTEGERS = [-1, -40, 2**32, 2**53 + 1, 2**64 - 1, -(2**63), 10**25]


def _generate_word(rng, alphabet, length):
    return "".join(rng.choices(alphabet, k=length))


def _generate_string(rng):
    kind = rng.randrange(12)
    if kind == 0:
        return rng.choice(EDGE_CASE_NAMES)
    if kind == 1:
        return _generate_word(rng, string.digits, rng.randint(1, 24))
    if kind == 2:
        return (
            _generate_word(rng, " \t", rng.randint(0, 2))
            + _generate_string(rng)
            + _generate_word(rng, " \n", 2)
        )
    if kind == 3:
        return _generate_string(rng) + "\0" + _generate_word(rng, LETTERS, 2)
    if kind < 6:
        return _generate_word(rng, SPECIAL_CHARACTERS, rng.randint(1, 20))
    return _generate_word(rng, LETTERS, rng.randint(0, 70 if kind < 9 else 8))


def _generate_name(rng, is_namespace=False):
    name = _generate_string(rng)
    # VW crashes on a namespace whose first byte is not ASCII.
    is_reserved = name.startswith("_") or (is_namespace and not name[:1].isascii())
    return "n" + name if is_reserved or name in ("o", "pdf") else name


def _generate_number(rng, is_slates):
    kind = rng.randrange(4)
    if kind == 0:
        return rng.choice(SMALL_NUMBERS if is_slates else SMALL_NUMBERS + NON_UINT32_INTEGERS)
    return rng.randrange(1000) if kind == 1 else round(rng.gauss(0, 30), rng.randint(1, 12))


def _generate_array(rng, depth, is_slates):
    items = [_generate_number(rng, is_slates) for _ in range(rng.randint(0, 6))]
    # VW loses count of an array's positions after an array inside it.
    items += [
        _generate_members(rng, depth, is_slates, allows_arrays=False)
        for _ in range(rng.randint(0, 2))
    ]
    if not is_slates and rng.random() < 0.3:
        items.append(None)
    rng.shuffle(items)
    return items


def _generate_members(rng, depth, is_slates, allows_arrays=True):
    """Return the fields of a namespace. VW's separate parser for slates accepts fewer forms."""
    members = Members()
    for _ in range(rng.randint(0, 7)):
        kind = rng.randrange(14)
        if kind < 3:
            key = _generate_name(rng)
            value = _generate_string(rng)
            if is_slates:
                # It can crash on a long key, or on a value of more than 13 bytes.
                key = _generate_word(rng, LETTERS, 2)
                value = _generate_word(rng, SPECIAL_CHARACTERS, rng.randint(0, 3))
            members.append((key, value))
        elif kind == 3:
            constants = [True, False] if is_slates else [True, False, None]
            members.append((_generate_name(rng), rng.choice(constants)))
        elif kind in (4, 5) and depth:
            members.append(
                (
                    _generate_name(rng, is_namespace=True),
                    _generate_members(rng, depth - 1, is_slates, allows_arrays),
                )
            )
        elif kind == 6 and depth and allows_arrays:
            members.append(
                (_generate_name(rng, is_namespace=True), _generate_array(rng, depth - 1, is_slates))
            )
        elif kind == 7 and not is_slates:
            words = [
                _generate_word(rng, SPECIAL_CHARACTERS, rng.randint(0, 9))
                for _ in range(rng.randint(0, 5))
            ]
            members.append(("_text", " ".join(words)))
        elif kind == 8:
            value = rng.choice([1.5, 'a "}" b', True, [1, {"x": "y"}], {"x": {"y": [2]}}])
            members.append((IgnoredKey(rng.choice(["note", "source", "debug"])), value))
        elif kind == 9 and members:
            members.append(rng.choice(members))
        else:
            members.append((_generate_name(rng), _generate_number(rng, is_slates)))
    return members


def _generate_features(rng, is_slates=False):
    """Return the fields of an example, excluding its label."""
    members = _generate_members(rng, 2, is_slates)
    if not is_slates and rng.random() < 0.3:
        members.insert(
            rng.randint(0, len(members)), ("_tag", "t" + _generate_word(rng, SPECIAL_CHARACTERS, 8))
        )
    return members


def _generate_examples(rng, low, high, is_slates=False):
    return [_generate_features(rng, is_slates) for _ in range(rng.randint(low, high))]


def _generate_names_of_every_length(rng):
    """Put names of 0 to 70 bytes in each hashed position, to cross every block boundary."""
    names = [_generate_word(rng, string.ascii_letters, n) for n in range(71)]
    digits = [_generate_word(rng, string.digits, n) for n in range(71)]
    features = _prepend_fields(
        [("names", dict.fromkeys(names, 1)), ("digits", dict.fromkeys(digits, 2))],
        keys=dict.fromkeys(names, "v"),
        values=Members(("k", name) for name in names + digits),
        spaces={name: {"x": 1} for name in names},
        _text=" ".join(names),
    )
    return _serialize_pair(
        rng, _prepend_fields(features, _label=1), _prepend_fields(features, _label_simple=1)
    )


# Labels

# VW's text parser rounds most decimals wrongly, but not these.
TEXT_COSTS = [-2, -1, -0.5, 0, 0.5, 1, 1.5, 3]
TEXT_PROBABILITIES = [0.25, 0.5, 1]
CLASS_COUNT = 5


def _generate_cost(rng):
    return rng.choice([0, -1, round(rng.uniform(-5, 5), 4)])


def _generate_probability(rng):
    return round(rng.uniform(0.01, 1), 6)


def _generate_classes(rng):
    return rng.sample(range(1, CLASS_COUNT + 1), rng.randint(1, 3))


def _join_with_spaces(*items):
    return " ".join(map(str, items))


def _format_entries(records):
    return _join_with_spaces(*(":".join(map(str, record.values())) for record in records))


def _make_flat_generator(label_type, generate_label):
    """Return a generator of one-example events. `generate_label` returns both label forms."""

    def generate_pair(rng):
        features = _generate_features(rng)
        # VW refuses to evaluate a policy on an unlabelled example.
        is_unlabelled = label_type != "cb_eval" and rng.random() < 0.1
        legacy, ujson = (None, None) if is_unlabelled else generate_label(rng)
        fields = {f"_label_{label_type}": ujson}
        return _serialize_pair(
            rng, _prepend_fields(features, _label=legacy), _prepend_fields(features, **fields)
        )

    return generate_pair


def _generate_simple_label(rng):
    label = rng.choice(TEXT_COSTS)
    weight = rng.choice([0.5, 2])
    initial = rng.choice(TEXT_COSTS)
    full = {"label": label, "weight": weight, "initial": initial}
    return rng.choice(
        [
            (_generate_cost(rng),) * 2,
            (str(label), label),
            (_join_with_spaces(label, weight), {"label": label, "weight": weight}),
            (_join_with_spaces(*full.values()), full),
            ({key.title(): value for key, value in full.items()}, full),
        ]
    )


def _generate_multiclass_label(rng):
    label = rng.randint(1, CLASS_COUNT)
    weight = rng.choice([0.5, 2])
    weighted = _join_with_spaces(label, weight), {"label": label, "weight": weight}
    return rng.choice([(label, label), (str(label), label), weighted])


def _generate_multilabel_label(rng):
    labels = sorted(label - 1 for label in _generate_classes(rng))
    return ",".join(map(str, labels)), labels


def _generate_cs_label(rng):
    costs = [{"label": label, "cost": rng.choice(TEXT_COSTS)} for label in _generate_classes(rng)]
    if rng.random() < 0.3:
        del costs[-1]["cost"]
    return _format_entries(costs), {"costs": costs}


def _generate_cb_costs(rng):
    chosen, *others = _generate_classes(rng)
    outcome = {"cost": rng.choice(TEXT_COSTS), "probability": rng.choice(TEXT_PROBABILITIES)}
    return [{"action": chosen} | outcome] + [{"action": action} for action in others]


def _generate_cb_label(rng):
    costs = _generate_cb_costs(rng)
    if rng.random() < 0.3:
        return {key.title(): value for key, value in costs[0].items()}, costs[0]
    return _format_entries(costs), costs[0] if len(costs) == 1 else {"costs": costs}


def _generate_cb_eval_label(rng):
    action = rng.randint(1, CLASS_COUNT)
    costs = _generate_cb_costs(rng)
    return _join_with_spaces(action, _format_entries(costs)), {"action": action, "costs": costs}


def _generate_continuous_text_label(rng):
    label = {"action": rng.randint(0, 8), "cost": rng.choice(TEXT_COSTS), "pdf_value": 0.25}
    return "ca " + _format_entries([label]), label


def _generate_nolabel_event(rng):
    features = _generate_features(rng)
    return _serialize_pair(rng, features, _prepend_fields(features, _label_nolabel={}))


def _make_continuous_generator(is_dsjson):
    def generate_pair(rng):
        features = _generate_features(rng)
        action = round(rng.uniform(0, 8), 3)
        label = {
            "action": action,
            "cost": _generate_cost(rng),
            "pdf_value": _generate_probability(rng),
        }
        if not is_dsjson:
            legacy = _prepend_fields(features, _label_ca=label)
            return _serialize_pair(rng, legacy, _prepend_fields(features, _label_continuous=label))
        # VW discards a density whose mass is not 1.
        pdf = [
            {"left": 0, "right": 2, "pdf_value": 0.25},
            {"left": 4, "right": 8, "pdf_value": 0.125},
        ]
        chosen = {"chosen_action": action}
        logged, extra = rng.choice([(None, {}), (pdf, {"pdf": pdf}), ([chosen], chosen)])
        legacy = _prepend_fields([("c", features)], _label_ca=label, pdf=logged)
        return _serialize_pair(
            rng, legacy, _prepend_fields(features, _label_continuous=label | extra)
        )

    return generate_pair


def _generate_cs_ldf_event(rng):
    """VW reads this only as text, which cannot express special names or the default namespace."""
    lines = []
    examples = []
    labels = [("shared", {"type": "shared"})] if rng.random() < 0.7 else []
    for label in range(1, rng.randint(3, 6)):
        costs = [{"label": label, "cost": rng.choice(TEXT_COSTS)}]
        labels.append((_format_entries(costs), {"type": "action", "costs": costs}))
    for text, label in labels:
        namespaces = [
            (
                _generate_word(rng, LETTERS, rng.randint(1, 9)),
                {
                    _generate_word(rng, LETTERS, n): rng.choice(TEXT_COSTS)
                    for n in rng.sample(range(1, 30), 4)
                },
            )
            for _ in range(rng.randint(1, 3))
        ]
        tag = "t" + _generate_word(rng, LETTERS, 4)
        words = [
            _join_with_spaces(
                f"|{namespace_name}", *(f"{key}:{value}" for key, value in items.items())
            )
            for namespace_name, items in namespaces
        ]
        lines.append(f"{text} '{tag}{_join_with_spaces(*words)}\n")
        examples.append(_prepend_fields(namespaces, _label_cs=label, _tag=tag))
    return "".join(lines), _serialize_pair(rng, None, {"_examples": examples})[1]


def _attach_labels(role, examples, fields=None):
    """Return (features, label) for each example. `fields` has extra label fields by index."""
    fields = fields or {}
    return [(example, {"type": role} | fields.get(i, {})) for i, example in enumerate(examples)]


def _serialize_multi_example_event(
    rng, label_type, root, context, labelled_examples, is_dsjson=True, allows_pdrop=True
):
    """Serialize `context` in its legacy envelope, and `labelled_examples` as `_examples`."""
    weight = {}
    if is_dsjson:
        # Label fields go first: VW ignores those after the context, and outcomes before it.
        outcomes = root.pop("_outcomes", None)
        meta = {"EventId": _generate_word(rng, LETTERS, 12), "Version": "1"}
        if allows_pdrop and rng.random() < 0.3:
            meta["pdrop"] = rng.choice([0.1, 0.5, 0.9])
            one = np.float32(1)
            weight = {"weight": float(one / (one - np.float32(meta["pdrop"])))}
        legacy = _prepend_fields([], **root, **meta, c=context, _outcomes=outcomes)
    else:
        legacy = _prepend_fields(context, **root)
    key = f"_label_{label_type}"
    examples = [
        _prepend_fields(features, **{key: label | weight}) for features, label in labelled_examples
    ]
    return _serialize_pair(rng, legacy, {"_examples": examples})


def _generate_decision(rng, count):
    """Choose one of `count` actions. Return the root fields, its index and its ujson fields."""
    index = rng.randrange(count)
    action = rng.choice([index + 1, rng.randint(1, count)])
    outcome = {"cost": _generate_cost(rng), "probability": _generate_probability(rng)}
    root = {f"_label_{key}": value for key, value in outcome.items()}
    root |= {"_label_Action": action, "_labelIndex": index}
    return root, index, outcome | ({} if action == index + 1 else {"action": action})


def _make_uniform_ranking(count):
    return {"a": list(range(1, count + 1)), "p": [round(1 / count, 6)] * count}


def _make_cb_adf_generator(is_dsjson, has_observation=False):
    def generate_pair(rng):
        shared = _generate_features(rng)
        actions = _generate_examples(rng, 1, 5)
        root, index, outcome = _generate_decision(rng, len(actions))
        if not has_observation and rng.random() < 0.15:
            root = {}
            outcome = {}
        labelled_examples = _attach_labels("shared", [shared]) + _attach_labels(
            "action", actions, {index: outcome}
        )
        if is_dsjson:
            root |= _make_uniform_ranking(len(actions))
        if has_observation:
            observation = _generate_members(rng, 1, is_slates=False)
            is_definitely_bad = rng.random() < 0.3
            root["o"] = [{"v": observation, "_definitely_bad": is_definitely_bad}]
            labelled_examples += _attach_labels(
                "observation", [[("v", observation)]], {0: {"definitely_bad": is_definitely_bad}}
            )
        label_type = "cb_with_observations" if has_observation else "cb"
        context = Members([*shared, ("_multi", actions)])
        return _serialize_multi_example_event(
            rng,
            label_type,
            root,
            context,
            labelled_examples,
            is_dsjson,
            allows_pdrop=not has_observation,
        )

    return generate_pair


def _generate_cb_adf_text_event(rng):
    shared = _generate_features(rng)
    actions = _generate_examples(rng, 1, 5)
    index = rng.randrange(len(actions))
    outcome = _generate_cb_costs(rng)[0]
    labelled_examples = _attach_labels("shared", [shared]) + _attach_labels(
        "action", actions, {index: outcome}
    )
    actions[index] = _prepend_fields(actions[index], _label=_format_entries([outcome]))
    return _serialize_multi_example_event(
        rng, "cb", {}, Members([*shared, ("_multi", actions)]), labelled_examples, is_dsjson=False
    )


def _generate_cb_as_ccb_event(rng):
    shared = _generate_features(rng)
    actions = _generate_examples(rng, 1, 5)
    root, _, outcome = _generate_decision(rng, len(actions))
    slot = {
        "_label_cost": outcome["cost"],
        "_a": [root["_label_Action"] - 1],
        "_p": [outcome["probability"]],
    }
    labelled_examples = _attach_labels("shared", [shared]) + _attach_labels("action", actions)
    labelled_examples += _attach_labels("slot", [[]], {0: slot})
    context = Members([*shared, ("_multi", actions)])
    return _serialize_multi_example_event(
        rng, "ccb", root | _make_uniform_ranking(len(actions)), context, labelled_examples
    )


def _generate_scores(rng, ranked):
    return {"_a": ranked, "_p": [_generate_probability(rng) for _ in ranked]}


def _make_ccb_generator(is_dsjson):
    def generate_pair(rng):
        shared = _generate_features(rng)
        actions = _generate_examples(rng, 3, 5)
        slots = _generate_examples(rng, 1, 3)
        order = rng.sample(range(len(actions)), len(actions))
        outcomes = []
        labels = {}
        logged = []
        for i, slot in enumerate(slots):
            ranked = order[i : rng.randint(i + 1, len(order))]
            outcome = {"_label_cost": _generate_cost(rng)} | _generate_scores(rng, ranked)
            included = {"_inc": sorted(ranked)} if rng.random() < 0.4 else {}
            outcomes.append(outcome)
            labels[i] = outcome | included
            logged.append(_prepend_fields(slot, **(included if is_dsjson else labels[i])))
        labelled_examples = _attach_labels("shared", [shared]) + _attach_labels("action", actions)
        labelled_examples += _attach_labels("slot", slots, labels)
        context = Members([*shared, ("_multi", actions), ("_slots", logged)])
        root = {"_outcomes": outcomes} if is_dsjson else {}
        return _serialize_multi_example_event(
            rng, "ccb", root, context, labelled_examples, is_dsjson
        )

    return generate_pair


def _generate_slates_event(rng):
    shared = _generate_features(rng, is_slates=True)
    slots = _generate_examples(rng, 1, 3, is_slates=True)
    sizes = [rng.randint(1, 3) for _ in slots]
    ids = [{"_slot_id": slot} for slot, size in enumerate(sizes) for _ in range(size)]
    actions = [_generate_features(rng, is_slates=True) for _ in ids]
    outcomes = [_generate_scores(rng, rng.sample(range(size), size)) for size in sizes]
    cost = {"_label_cost": _generate_cost(rng)}
    labelled_examples = _attach_labels("shared", [shared], {0: cost})
    labelled_examples += _attach_labels("action", actions, dict(enumerate(ids)))
    labelled_examples += _attach_labels("slot", slots, dict(enumerate(outcomes)))
    logged = [_prepend_fields(action, **slot) for action, slot in zip(actions, ids, strict=True)]
    context = Members([*shared, ("_multi", logged), ("_slots", slots)])
    return _serialize_multi_example_event(
        rng, "slates", cost | {"_outcomes": outcomes}, context, labelled_examples
    )


CATS_FLAGS = "--cats 4 --bandwidth 1 --min_value 0 --max_value 8"
IGL_FLAGS = "--cb_explore_adf --coin --experimental_igl"


def _make_text_label_case(label_type, learner, generate_label):
    return EventCase(
        label_type,
        "json",
        learner,
        _make_flat_generator(label_type, generate_label),
        is_label_type_inferred=False,
    )


EVENT_CASES = {
    "simple": EventCase(
        "simple", "json", "", _make_flat_generator("simple", _generate_simple_label)
    ),
    "every_length": EventCase("simple", "json", "", _generate_names_of_every_length),
    "multiclass": _make_text_label_case(
        "multiclass", f"--oaa {CLASS_COUNT}", _generate_multiclass_label
    ),
    "multilabel": _make_text_label_case(
        "multilabel", f"--multilabel_oaa {CLASS_COUNT}", _generate_multilabel_label
    ),
    "cs": _make_text_label_case("cs", f"--csoaa {CLASS_COUNT}", _generate_cs_label),
    "cs_ldf": EventCase("cs", "text", "--csoaa_ldf multiline", _generate_cs_ldf_event),
    "cb": _make_text_label_case("cb", f"--cb {CLASS_COUNT} --cb_force_legacy", _generate_cb_label),
    "cb_adf_json": EventCase("cb", "json", "--cb_adf", _make_cb_adf_generator(is_dsjson=False)),
    "cb_adf_text": EventCase("cb", "json", "--cb_adf", _generate_cb_adf_text_event),
    "cb_adf_dsjson": EventCase(
        "cb", "dsjson", "--cb_explore_adf", _make_cb_adf_generator(is_dsjson=True)
    ),
    "cb_eval": _make_text_label_case(
        "cb_eval", f"--cb {CLASS_COUNT} --eval", _generate_cb_eval_label
    ),
    "igl": EventCase(
        "cb_with_observations",
        "dsjson",
        IGL_FLAGS,
        _make_cb_adf_generator(is_dsjson=True, has_observation=True),
        is_label_type_inferred=False,
    ),
    "ccb_json": EventCase("ccb", "json", "--ccb_explore_adf", _make_ccb_generator(is_dsjson=False)),
    "ccb_dsjson": EventCase(
        "ccb", "dsjson", "--ccb_explore_adf", _make_ccb_generator(is_dsjson=True)
    ),
    "cb_as_ccb": EventCase(
        "ccb",
        "dsjson",
        "--ccb_explore_adf",
        _generate_cb_as_ccb_event,
        is_label_type_inferred=False,
    ),
    "slates": EventCase("slates", "dsjson", "--slates", _generate_slates_event),
    "continuous_json": EventCase(
        "continuous", "json", CATS_FLAGS, _make_continuous_generator(is_dsjson=False)
    ),
    "continuous_text": _make_text_label_case(
        "continuous", CATS_FLAGS, _generate_continuous_text_label
    ),
    "continuous_dsjson": EventCase(
        "continuous", "dsjson", CATS_FLAGS, _make_continuous_generator(is_dsjson=True)
    ),
    "nolabel": EventCase(
        "nolabel", "json", "--lda 2", _generate_nolabel_event, is_label_type_inferred=False
    ),
}
