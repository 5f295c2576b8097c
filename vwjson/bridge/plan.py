"""Validating a VW command line, and choosing the format in which VW receives its input."""

import re

from vwjson.formats.base import Format
from vwjson.vw.command_line import OUTPUT_FLAGS, CommandLine
from vwjson.vw.hashing import HashingOptions
from vwjson.vw.learner import append_model_flags, get_class_names, get_hashing_options
from vwjson.writers.conversion import OutputFormatName
from vwjson.writers.vw import UNREACHABLE_GROUP_COUNT, ExportTarget

# These flags need feature names, which a cache does not store.
_FEATURE_NAME_FLAGS = (
    "audit",
    "invert_hash",
    "audit_regressor",
    "dump_json_weights_include_feature_names_experimental",
)
# VW also assumes that the features in a cache are already sorted.
_CACHE_INCOMPATIBLE_FLAGS = (*_FEATURE_NAME_FLAGS, "sort_features")
# VW's text parser applies these flags. VW ignores them for JSON and for a cache.
_TEXT_PARSER_FLAGS = ("affix", "spelling", "redefine", "dictionary")
# These learners use the bits above -b, which VW's JSON parser keeps in the indices of an array.
_UNMASKED_INDEX_FLAGS = ("lda", "rnd", "memory_tree")

_DSJSON_HINT = "`vwjson convert --to dsjson` writes a file that VW itself can read"
_UNSUPPORTED_FLAG_REASONS = {
    "experimental_full_name_interactions": f"a cache holds no namespace names; {_DSJSON_HINT}",
    "graph_feedback": f"a cache holds no graph; {_DSJSON_HINT}",
    "initial_pass_length": "it acts differently on a cache that is already written",
    **dict.fromkeys(("csv", "flatbuffer"), "pass the input's format as --format"),
    **dict.fromkeys(
        ("daemon", "port", "pid_file", "sendto"), "examples are not sent or received over a network"
    ),
    "args": "pass the arguments on the command line, not in a file",
}

_LABEL_TYPE_BY_VW_NAME = {"cont": "continuous", "no_label": "nolabel"}
# Learners that take an event of several examples, unless a single-line learner wraps them.
_MULTILINE_LEARNER_PATTERN = re.compile(r"shared_feature_merger|cb_adf|csoaa_ldf.*|search.*|topk")
_SINGLE_LINE_LEARNER_PATTERN = re.compile(r"cb_to_cbadf|cbify-(?!ldf).*|warm_cb")


class RunPlan:
    """The requirements of a command line, including the flags that VW loads from a model.

    The constructor raises ValueError if they cannot be met.

    Attributes:
        ignored_flags: The flags that have no effect on the input's format, as in VW itself.
        transfer_format: The format that VW is given: "cache", or "vw" for text.
        allows_dsjson: Whether DSJSON may be used instead of text.
        prints_tags: Whether VW copies the tags of examples to an output.
    """

    def __init__(self, command_line: CommandLine, input_format: Format | str | None) -> None:
        flags = append_model_flags(command_line)
        check_flags_supported(flags)
        self._flags = flags
        self._text_flags = flags.list_present_flag_names(_CACHE_INCOMPATIBLE_FLAGS)
        self.ignored_flags: list[str] = []
        if input_format in ("json", "dsjson"):
            self.ignored_flags = flags.list_present_flag_names(_TEXT_PARSER_FLAGS)
        else:
            self._text_flags += flags.list_present_flag_names(_TEXT_PARSER_FLAGS)
        self.is_single_pass = flags.get_integer("passes", 1) == 1
        if self._text_flags and self.ignored_flags:
            raise ValueError(
                f"--{self._text_flags[0]} cannot be used with --{self.ignored_flags[0]}: it needs "
                f"text input, on which --{self.ignored_flags[0]} acts differently"
            )
        if "invert_hash" in flags and not self.is_single_pass:
            raise ValueError(
                "--invert_hash cannot be used with --passes: later passes have no feature names"
            )
        self.transfer_format: OutputFormatName = "vw" if self._text_flags else "cache"
        needs_only_names = all(name in _FEATURE_NAME_FLAGS for name in self._text_flags)
        self.allows_dsjson = needs_only_names and input_format != "vw"
        self.prints_tags = flags.has_any_flag("predictions", "raw_predictions", "audit")

    @property
    def reads_cache_once(self) -> bool:
        """Whether VW will read a cache from start to end exactly once."""
        stops_early = self._flags.has_any_flag("examples", "dry_run")
        return self.transfer_format == "cache" and self.is_single_pass and not stops_early

    @property
    def counts_every_event(self) -> bool:
        """Under `--search`, VW counts only the sequences in which every example has a label."""
        return not self._flags.has_any_flag("search", "search_task")

    def get_hashing_options(self) -> HashingOptions:
        """Return the hashing options other than `bits`, which the export target determines."""
        return get_hashing_options(self._flags.exclude_flags("bit_precision"))

    def create_export_target(self, preamble: str) -> ExportTarget:
        """Describe the learner, given `preamble`, the text that VW prints at start-up."""
        flags = self._flags
        label_type = _parse_preamble_value(preamble, "Input label =").lower()
        learners = _parse_preamble_value(preamble, "Enabled (?:learners|reductions):").split(", ")
        has_multiline_learner = any(map(_MULTILINE_LEARNER_PATTERN.fullmatch, learners))
        has_single_line_wrapper = any(map(_SINGLE_LINE_LEARNER_PATTERN.fullmatch, learners))
        is_multiline = has_multiline_learner and not has_single_line_wrapper
        if is_multiline and "examples" in flags:
            raise ValueError("--examples would truncate an event: pipe in `head` of the input")
        return ExportTarget(
            label_type=_LABEL_TYPE_BY_VW_NAME.get(label_type, label_type),
            is_multiline=is_multiline,
            is_direct_run=True,
            min_safe_group_count=_get_min_safe_group_count(flags),
            bits=int(_parse_preamble_value(preamble, "Num weight bits =")),
            class_names=get_class_names(flags),
            keeps_unmasked_array_indices=flags.has_any_flag(*_UNMASKED_INDEX_FLAGS),
            text_error_hint=f"--{self._text_flags[0]} needs text input" if self._text_flags else "",
        )


def check_flags_supported(flags: CommandLine) -> None:
    """Raise ValueError for flags that start a server, or that cannot work on converted input."""
    if unsupported := flags.list_present_flag_names(_UNSUPPORTED_FLAG_REASONS):
        name = unsupported[0]
        raise ValueError(f"--{name} cannot be used: {_UNSUPPORTED_FLAG_REASONS[name]}")
    bits = flags.get_integer("bit_precision", 18)
    if bits > 32:
        raise ValueError(f"-b must be at most 32, got {bits}: indices have 32 bits")
    if "active" in flags and not flags.has_any_flag("simulation", "direct", "no_daemon"):
        raise ValueError("--active starts a server: add --simulation or --direct")
    if flags.is_quiet and "/dev/stderr" in flags.get_values(*OUTPUT_FLAGS):
        raise ValueError("with --quiet, write to /dev/stdout or a file and not to /dev/stderr")
    class_names = flags.get_value("named_labels", "").split(",")
    if any(name.isdigit() and name != str(number) for number, name in enumerate(class_names, 1)):
        raise ValueError(
            f"--named_labels cannot rename numbers, got {','.join(class_names)}: "
            "a numeric label is the position of its class"
        )


def _get_min_safe_group_count(flags: CommandLine) -> int:
    """Return how many groups an example needs for VW to see more than one."""
    if flags.has_any_flag("ignore", "keep"):  # Any of the groups may be removed.
        return UNREACHABLE_GROUP_COUNT
    return 2 if "noconstant" in flags else 1  # The constant feature is a group of its own.


def _parse_preamble_value(preamble: str, prefix_pattern: str) -> str:
    """Return the remainder of the last line that starts with `prefix_pattern`."""
    values: list[str] = re.findall(f"^{prefix_pattern} (.+)$", preamble, re.MULTILINE)
    if not values:
        raise ValueError(
            f"cannot identify VW's learner: no line of its output matches {prefix_pattern!r}"
        )
    return values[-1].strip()
