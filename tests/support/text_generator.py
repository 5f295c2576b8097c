"""Seeded VW text of every label type, with the unusual syntax that VW accepts silently."""

import random
from collections.abc import Callable
from typing import NamedTuple

_NAMES = [
    *"a b price 7 007 2006 w=the x^y é 中文 _ _x __x _text _tag _chain_a _meta".split(),
    *("'q", '"q"', "\\n"),
    *("c", "\x01", "a\x0bb", "a_name_that_is_longer_than_thirty_two_bytes", "-1", "{}"),
]
_NUMBERS = """
    1 2 0 -3 0.5 .25 5. -.75 +4 007 0.0 -0 1e2 1E-2 2.5e+1 3e 0x1.8p1 0.1234567 123456789012
    0.30000000000000004 1e-30 12345678901234567890123
""".split()
_WORDS = [*"red exam i n +x -x .x é a:b a|b x5 _x".split(), "long" * 12]
# VW reads each of these as 0 or as a word.
_MALFORMED_VALUES = ["E", "-", ".", "e5", " 5", " red", "\tred", "\t5"]


def _generate_feature(rng):
    name = rng.choice(_NAMES)
    kind = rng.random()
    if kind < 0.35:
        return name
    if kind < 0.45:
        name = ""
    values = _NUMBERS if kind < 0.8 else _WORDS if kind < 0.96 else _MALFORMED_VALUES
    return f"{name}:{rng.choice(values)}"


def _generate_namespaces(rng, allows_default_namespace):
    namespace_names = [*_NAMES, *["", "a"] * 8] if allows_default_namespace else _NAMES
    text = ""
    for _ in range(rng.choice([1, 1, 2, 3, 6])):
        name = rng.choice(namespace_names)
        scale = rng.choice(["", "", "", ":2", ":0.5", ":-0.1", ":0"]) if name else ""
        features = [_generate_feature(rng) for _ in range(rng.choice([0, 1, 2, 4, 9]))]
        if rng.random() < 0.2:
            features = rng.choices(_NAMES, k=rng.choice([6, 300]))
        text += (
            f"|{name}{scale}" + "".join(rng.choice("   \t") + feature for feature in features) + " "
        )
    return text


def _generate_cost(rng):
    return rng.choice(["0", "1", "-1", "0.5", "-.25", "2e0"])


def _generate_cb_entry(rng):
    return f"{rng.randint(1, 4)}:{_generate_cost(rng)}:{rng.choice(['0.25', '1', '.5'])}"


def _generate_entries(rng, generate_entry):
    return " ".join(
        generate_entry(rng) if rng.random() < 0.8 else "3" for _ in range(rng.randint(1, 3))
    )


def _generate_cs_entry(rng):
    return f"{rng.randint(1, 4)}:{_generate_cost(rng)}"


def _make_single_line_generator(generate_label):
    return lambda rng: [generate_label(rng) if rng.random() < 0.9 else ""]


def _generate_multiclass_label(rng):
    return f"{rng.randint(1, 4)}{rng.choice(['', ' 2', '  0.5'])}"


def _generate_cb_adf_labels(rng):
    labels = [""] * rng.randint(1, 4)
    labels[rng.randrange(len(labels))] = rng.choice(
        [_generate_cb_entry(rng), "0:1:0.5", "tea:1:1", "1:2", ""]
    )
    return ["shared"] * rng.randint(0, 1) + labels


def _generate_cs_ldf_labels(rng):
    return ["shared"] * rng.randint(0, 1) + [
        _generate_cs_entry(rng) for _ in range(rng.randint(1, 4))
    ]


def _generate_ccb_labels(rng):
    outcomes = ["", f" 1:{_generate_cost(rng)}:0.5", " 2:1:0.75,0:0.25", " 0:0:1 0,2", " 1,2"]
    slots = [f"ccb slot{rng.choice(outcomes)}" for _ in range(rng.randint(1, 2))]
    return ["ccb shared", *["ccb action"] * 3, *slots]


def _generate_slates_labels(rng):
    cost = rng.choice(["", f" {_generate_cost(rng)}"])
    scores = [rng.choice(["0:0.5", "1:0.75,0:0.25"]) for _ in range(2)]
    slots = [f"slates slot {score if cost else ''}" for score in scores]
    return [f"slates shared{cost}", *(f"slates action {slot}" for slot in "0011"), *slots]


def _generate_continuous_label(rng):
    suffix = rng.choice(["", " pdf 0:2:0.25 2:4:0.25", " chosen_action 1.5"])
    return f"ca {rng.choice(['1', '2.5'])}:{_generate_cost(rng)}:0.125{suffix}"


class TextCase(NamedTuple):
    label_type: str
    learner: str
    generate_labels: Callable  # Returns the label of each line of an event.
    spans_lines: bool = False


_SIMPLE_LABELS = ["1", "-1", "0", "+1", "0.5 2", ".5 1 0.25", "1e1", "16777217"]
TEXT_CASES = {
    "simple": TextCase(
        "simple", "", _make_single_line_generator(lambda rng: rng.choice(_SIMPLE_LABELS))
    ),
    "multiclass": TextCase(
        "multiclass", "--oaa 4", _make_single_line_generator(_generate_multiclass_label)
    ),
    "named": TextCase(
        "multiclass",
        "--oaa 3 --named_labels plum,fig,7up",
        _make_single_line_generator(lambda rng: rng.choice(["plum", "fig 2", "7up"])),
    ),
    "search": TextCase(
        "multiclass",
        "--search 4 --search_task sequence",
        lambda rng: [_generate_multiclass_label(rng) for _ in range(rng.randint(1, 4))],
        spans_lines=True,
    ),
    "multilabel": TextCase(
        "multilabel",
        "--multilabel_oaa 4",
        _make_single_line_generator(lambda rng: rng.choice(["0", "1,3", "2,0,1"])),
    ),
    "cs": TextCase(
        "cs",
        "--csoaa 4",
        _make_single_line_generator(lambda rng: _generate_entries(rng, _generate_cs_entry)),
    ),
    "cs_ldf": TextCase("cs", "--csoaa_ldf multiline", _generate_cs_ldf_labels, spans_lines=True),
    "cb": TextCase(
        "cb",
        "--cb 4",
        _make_single_line_generator(
            lambda rng: _generate_cb_entry(rng) + rng.choice(["", " 2", " 1 3"])
        ),
    ),
    "cb_adf": TextCase("cb", "--cb_explore_adf", _generate_cb_adf_labels, spans_lines=True),
    "cb_eval": TextCase(
        "cb_eval", "--cb 4 --eval", lambda rng: [f"{rng.randint(1, 4)} {_generate_cb_entry(rng)}"]
    ),
    "ccb": TextCase("ccb", "--ccb_explore_adf", _generate_ccb_labels, spans_lines=True),
    "slates": TextCase("slates", "--slates", _generate_slates_labels, spans_lines=True),
    "continuous": TextCase(
        "continuous",
        "--cats 4 --min_value 0 --max_value 4 --bandwidth 1",
        _make_single_line_generator(_generate_continuous_label),
    ),
    "nolabel": TextCase("nolabel", "--lda 2 --lda_epsilon 1e30", lambda rng: [""]),
}


def generate_text(name, count, seed=0, default_namespace=True):
    """Return the text of each of `count` events, including its line terminators."""
    rng = random.Random(f"{name} {seed}")
    case = TEXT_CASES[name]

    def generate_line(label):
        tag = rng.choice(["", "", "", "'t", "tag", "'é:1 ", "' "])
        prefix = rng.choice([""] * 9 + ["id 7\t"])
        head = f"{label} {tag}" if label else rng.choice(["", " "]) + tag
        return (
            prefix + head + _generate_namespaces(rng, default_namespace)[: rng.choice([None, -1])]
        )

    events = []
    for _ in range(count):
        newline = rng.choice(["\n", "\n", "\r\n"])
        lines = []
        for label in case.generate_labels(rng):
            line = generate_line(label)
            # VW warns about a namespace scale at the end of a line, so a space follows it.
            last_namespace = line.rpartition("|")[2].split(" ")[0]
            lines.append(line + " " if ":" in last_namespace else line)
        if case.spans_lines:
            lines.append("")
        events.append(newline.join(lines) + newline)
    return events
