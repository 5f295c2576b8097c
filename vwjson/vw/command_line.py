"""VW's command line, parsed into flags and their values."""

import re
from collections.abc import Container, Iterable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

_FLAG_PATTERN = re.compile(
    r"--(?P<long_name>[A-Za-z][^=]*)(?:=(?P<long_value>.*))?"
    r"|-(?P<short_name>[A-Za-z])(?P<short_value>.+)?",
    re.DOTALL,
)
_LONG_NAMES = {
    "a": "audit",
    "b": "bit_precision",
    "c": "cache",
    "d": "data",
    "f": "final_regressor",
    "h": "help",
    "i": "initial_regressor",
    "k": "kill_cache",
    "p": "predictions",
    "r": "raw_predictions",
}

MODEL_INPUT_FLAGS = ("initial_regressor", "input_feature_regularizer", "feature_mask")
MODEL_OUTPUT_FLAGS = (
    "final_regressor",
    "readable_model",
    "invert_hash",
    "output_feature_regularizer_binary",
    "output_feature_regularizer_text",
)
OUTPUT_FLAGS = (
    *MODEL_OUTPUT_FLAGS,
    "predictions",
    "raw_predictions",
    "audit_regressor",
    "dump_json_weights_experimental",
    "extra_metrics",
    "epsilon_decay_audit",
)
LOGGING_FLAGS = ("quiet", "driver_output_off", "driver_output")


class Flag(NamedTuple):
    """One occurrence of a flag.

    Attributes:
        name: The long name, if it is known. It is "" for the arguments before the first flag.
        token: The argument as it was typed, including any attached value.
        attached_values: The value inside `token`, as in `-b20` or `--passes=2`, if there is one.
        following_values: The arguments between `token` and the next flag.
    """

    name: str
    token: str
    attached_values: tuple[str, ...]
    following_values: tuple[str, ...]


@dataclass(frozen=True)
class CommandLine:
    """An immutable sequence of flags. Unknown flags are preserved exactly as they were typed."""

    flags: tuple[Flag, ...]

    @classmethod
    def parse(cls, arguments: Iterable[str]) -> CommandLine:
        groups: list[list[str]] = [[""]]
        for argument in arguments:
            if _FLAG_PATTERN.fullmatch(argument):
                groups.append([])
            groups[-1].append(argument)
        return cls(tuple(_parse_flag(token, tuple(values)) for token, *values in groups))

    def __contains__(self, name: str) -> bool:
        return any(flag.name == name for flag in self.flags)

    def __add__(self, other: CommandLine) -> CommandLine:
        return CommandLine(self.flags + other.flags)

    @property
    def is_quiet(self) -> bool:
        return self.has_any_flag("quiet", "driver_output_off")

    def has_any_flag(self, *names: str) -> bool:
        return any(flag.name in names for flag in self.flags)

    def list_present_flag_names(self, names: Container[str]) -> list[str]:
        """Return the name of each flag that is in `names`, in command-line order."""
        return [flag.name for flag in self.flags if flag.name in names]

    def get_values(self, *names: str) -> list[str]:
        """Return the values of the named flags, or of all flags if `names` is empty."""
        selected = (flag for flag in self.flags if flag.name in names or not names)
        return [
            value for flag in selected for value in flag.attached_values + flag.following_values
        ]

    def get_occurrences(self, name: str) -> list[CommandLine]:
        """Return each occurrence of a flag as a separate command line."""
        return [CommandLine((flag,)) for flag in self.flags if flag.name == name]

    def get_value(self, name: str, default: str) -> str:
        """Return the first value of a flag, or `default` if the flag is absent."""
        values = self.get_values(name)
        if values:
            return values[0]
        if name in self:
            raise ValueError(f"--{name} needs a value")
        return default

    def get_integer(self, name: str, default: int) -> int:
        text = self.get_value(name, str(default))
        if not re.fullmatch(r"[+-]?[0-9]+", text):
            raise ValueError(f"--{name} takes an integer, got {text!r}")
        return int(text)

    def select_flags(self, *names: str) -> CommandLine:
        return CommandLine(tuple(flag for flag in self.flags if flag.name in names))

    def exclude_flags(self, *names: str) -> CommandLine:
        return CommandLine(tuple(flag for flag in self.flags if flag.name not in names))

    def split_positional(self, value_counts: Mapping[str, int]) -> tuple[CommandLine, list[str]]:
        """Return the command line without its positional arguments, and those arguments.

        A flag that is not in `value_counts` takes any number of values.
        """
        flags: list[Flag] = []
        positional: list[str] = []
        for flag in self.flags:
            value_count = len(flag.following_values)
            if flag.name in value_counts:
                value_count = max(0, value_counts[flag.name] - len(flag.attached_values))
            flags.append(flag._replace(following_values=flag.following_values[:value_count]))
            positional += flag.following_values[value_count:]
        return CommandLine(tuple(flags)), positional

    def to_arguments(self) -> list[str]:
        arguments: list[str] = []
        for flag in self.flags:
            if flag.token:
                arguments.append(flag.token)
            arguments += flag.following_values
        return arguments


def _parse_flag(token: str, following_values: tuple[str, ...]) -> Flag:
    match = _FLAG_PATTERN.fullmatch(token)
    if match is None:
        return Flag("", token, (), following_values)
    if short_name := match["short_name"]:
        name = _LONG_NAMES.get(short_name, short_name)
        value = match["short_value"]
    else:
        name = match["long_name"]
        value = match["long_value"]
    attached_values = () if value is None else (value,)
    return Flag(name, token, attached_values, following_values)
