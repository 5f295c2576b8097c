"""A GATE export with a column of each type."""

from tests.support.gate_exports import make_attribute

MIXED_ATTRIBUTES = [
    make_attribute("word"),
    make_attribute("size", datatype="numeric"),
    make_attribute("upper", datatype="bool"),
    make_attribute("words", "N"),
]
MIXED_INSTANCES = [
    (["b", 2.5, True, ["a", "b", "é"]], "7"),
    (["", 0.0, False, []], "no"),
    (["a", 1e-5, False, ["b", "Z"]], "no"),
]
