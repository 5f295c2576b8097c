"""The input settings that a VW command line implies: label type, event layout and hashing."""

import shlex
from collections.abc import Sequence
from typing import cast

from vwjson.vw.command_line import CommandLine
from vwjson.vw.hashing import HashingOptions
from vwjson.vw.model import read_model_header

# The first of these flags that is present determines the label type. Learners wrap one another,
# and a model lists the flags of all its layers, so the outer learners come first.
_LABEL_TYPE_BY_FLAG = {
    "experimental_igl": "cb_with_observations",
    "cbify_reg": "simple",
    **dict.fromkeys(("cbify_cs", "cbify_ldf", "warm_cb_cs"), "cs"),
    **dict.fromkeys(("cbify", "warm_cb", "search", "search_task"), "multiclass"),
    "eval": "cb_eval",
    "slates": "slates",
    "ccb_explore_adf": "ccb",
    **dict.fromkeys(("cats", "cats_pdf", "cbzo"), "continuous"),
    **dict.fromkeys(("cb_explore_adf", "cb_adf", "cb_explore", "cb", "explore_eval", "ot"), "cb"),
    **dict.fromkeys(("multiworld_test", "cats_tree"), "cb"),
    **dict.fromkeys(("multilabel_oaa", "plt", "oas"), "multilabel"),
    **dict.fromkeys(("oaa", "ect", "log_multi", "recall_tree", "emt", "memory_tree"), "multiclass"),
    **dict.fromkeys(("csoaa", "csoaa_ldf", "wap_ldf", "cs_active"), "cs"),
    "lda": "nolabel",
}
# All other search tasks take multiclass labels.
_MULTILABEL_SEARCH_TASKS = frozenset({"dep_parser", "graph"})

# The first of these flags that is present determines whether an event extends to a blank line.
_IS_MULTILINE_BY_FLAG = {
    **dict.fromkeys(("search", "search_task", "cbify_ldf", "topk"), True),
    **dict.fromkeys(("ccb_explore_adf", "slates"), True),
    **dict.fromkeys(("cbify", "warm_cb", "cb", "cb_explore"), False),
    **dict.fromkeys(("cb_explore_adf", "cb_adf", "explore_eval", "csoaa_ldf", "wap_ldf"), True),
}

_HASHING_FIELD_BY_FLAG = {"bit_precision": "bits", "hash_seed": "hash_seed", "hash": "hash"}


def append_model_flags(vw_args: str | Sequence[str] | CommandLine) -> CommandLine:
    """Return the command line, followed by the flags stored in the model that it loads."""
    if isinstance(vw_args, str):
        vw_args = shlex.split(vw_args)
    flags = vw_args if isinstance(vw_args, CommandLine) else CommandLine.parse(vw_args)
    model_paths = flags.get_values("initial_regressor")
    model_paths += flags.get_values("input_feature_regularizer")
    model_arguments = read_model_header(model_paths[0]).flags if model_paths else []
    return flags + CommandLine.parse(model_arguments)


def get_label_type(flags: CommandLine) -> str | None:
    """Return the learner's label type, or None if no flag selects a learner."""
    if _MULTILABEL_SEARCH_TASKS.intersection(flags.get_values("search_task")):
        return "multilabel"
    for name, label_type in _LABEL_TYPE_BY_FLAG.items():
        if name in flags:
            return label_type
    return None


def is_multiline_learner(flags: CommandLine) -> bool:
    """Return whether the learner reads several lines of text as one event."""
    for name, is_multiline in _IS_MULTILINE_BY_FLAG.items():
        if name in flags:
            return is_multiline
    return False


def get_class_names(flags: CommandLine) -> tuple[str, ...]:
    """Return the names that `--named_labels` assigns to the classes 1, 2 and so on."""
    return tuple(name for name in flags.get_value("named_labels", "").split(",") if name)


def get_hashing_options(flags: CommandLine) -> HashingOptions:
    """Return the hashing options that `flags` sets, as keyword arguments of `Hashing`."""
    options: dict[str, str | int] = {}
    if "chain_hash" in flags:
        options["chain_hash"] = True
    for flag_name, field_name in _HASHING_FIELD_BY_FLAG.items():
        for occurrence in flags.get_occurrences(flag_name):
            value: str | int
            if field_name == "hash":
                value = occurrence.get_value(flag_name, "")
            else:
                value = occurrence.get_integer(flag_name, 0)
            first_value = options.setdefault(field_name, value)
            if first_value != value:
                raise ValueError(
                    f"{field_name} is {first_value!r}, but {value!r} in the model or a later flag"
                )
    return cast(HashingOptions, options)  # VW or `ReadSettings` validates the value of "hash".
