"""Detecting the label type of VW text, and whether its events span lines, without `vw_args`.

Both are inferred from the file's prefix, or reported as ambiguous. One bad line must not determine
them, so the labels of each syntax are counted.
"""

import re
from collections import Counter
from itertools import groupby

from vwjson.core._core import extract_text_labels
from vwjson.errors import FramingError

# A label has the first syntax whose pattern matches it.
_PATTERNS_BY_SYNTAX = {
    "ccb": r"ccb (shared|action|slot)\b.*",
    "slates": r"slates (shared|action|slot)\b.*",
    "continuous": r"ca( .*)?",
    "shared": r"shared",
    "cb_eval": r"\d+ +[^ :]+:[^ :]+:[^ :]+",  # Also cb with one more available action.
    "cb": r"(.* )?[^ :]+:[^ :]+:[^ :]+( .*)?",
    "cs": r"(.* )?[^ :]+:[^ :]+( .*)?",
    "multilabel": r"\d*(,\d*)+",
    "binary": r"[01]( +[^ ]+)?",  # Labels that are all 0 or 1 are unlikely to be multiclass.
    "class": r"\d+( +[^ ]+)?",
    "simple": r"[-+.\d][^ ]*( +[^ ]+){0,2}",
}
_LABEL_SYNTAX = re.compile(
    "|".join(f"(?P<{syntax}>{pattern})" for syntax, pattern in _PATTERNS_BY_SYNTAX.items())
)
# The label types that have a syntax, of the same name, which no other type accepts.
_UNAMBIGUOUS_TYPES = ("ccb", "slates", "continuous", "cb", "cs", "multilabel", "simple")
_MULTILINE_TYPES = ("ccb", "slates", "cb_with_observations")
_NOISE_FRACTION = 0.05  # A syntax that is rarer than this may come from corrupt lines.
_VW_ARGS_HINT = "give vw_args= (--vw-args), the command line that you train with"

type _LineLabels = list[str | None]  # The label of each line; None for a blank line.


def detect_text_layout(prefix: bytes, label_type: str | None) -> tuple[str | None, bool]:
    """Return the label type, which is None if no label shows it, and whether events span lines."""
    labels = extract_text_labels(prefix)
    matches = (_LABEL_SYNTAX.fullmatch(label or "") for label in labels)
    syntax_counts = Counter(match.lastgroup for match in matches if match)
    label_type = label_type or _infer_label_type(syntax_counts)
    has_shared_lines = syntax_counts["shared"] > 0
    return label_type, _is_multiline(labels, label_type, has_shared_lines=has_shared_lines)


def _infer_label_type(syntax_counts: Counter[str | None]) -> str | None:
    has_classes = syntax_counts["class"] > 0
    integer_count = syntax_counts["binary"] + syntax_counts["class"]
    best_type = max(_UNAMBIGUOUS_TYPES, key=lambda label_type: syntax_counts[label_type])
    best_count = syntax_counts[best_type]
    if syntax_counts["cb_eval"] > best_count:
        raise _make_ambiguous_type_error("cb", "cb_eval")
    if best_count == 0:
        if has_classes:
            raise _make_ambiguous_type_error("simple", "multiclass")
        if syntax_counts["shared"]:
            raise _make_ambiguous_type_error("cb", "cs")
        return "simple" if integer_count else None
    integer_type = "multiclass" if has_classes else "simple"
    if best_count < _NOISE_FRACTION * integer_count and best_type != integer_type:
        raise _make_ambiguous_type_error(best_type, integer_type)
    return best_type


def _make_ambiguous_type_error(first_type: str, second_type: str) -> FramingError:
    found = f"ones that fit both {first_type} and {second_type}"
    hint = f"{_VW_ARGS_HINT}, or label_type= (--label-type)"
    return FramingError("labels of one type", found, hint, "ambiguous")


def _is_multiline(labels: _LineLabels, label_type: str | None, *, has_shared_lines: bool) -> bool:
    """Return whether an event ends at a blank line, and not at the end of each line."""
    if label_type in _MULTILINE_TYPES:
        return True
    line_groups = _split_at_blank_lines(labels)
    if all(len(group) == 1 for group in line_groups):  # Both interpretations give the same events.
        return False
    has_one_group = len(line_groups) == 1
    if label_type in ("cb", "cs"):
        if has_shared_lines:
            return True
        # In a multiline event each line is one action, and with cb only one line has a cost.
        max_cost_count = max(sum(":" in label for label in group) for group in line_groups)
        has_action_lists = any(" " in label for label in labels if label)
        if label_type == "cb" and (has_action_lists or max_cost_count > 1):
            return False
        if has_action_lists and has_one_group:
            return False
        if not has_action_lists and not has_one_group:
            return True
    elif has_one_group or label_type not in (None, "multiclass"):
        return False
    found = "lines that fit both an event each, and events that end at a blank line"
    raise FramingError("events of one kind", found, _VW_ARGS_HINT, "ambiguous")


def _split_at_blank_lines(labels: _LineLabels) -> list[list[str]]:
    return [
        [label for label in group if label is not None]
        for is_blank, group in groupby(labels, lambda label: label is None)
        if not is_blank
    ]
