"""Counters that account for every line and file of an input."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from vwjson.errors import ParseError, emit_warning, escape_unprintable

MAX_KEPT_ERRORS = 1000
_MAX_SPELLINGS = 1000
_MAX_LISTED_SPELLINGS = 20
_OTHER_SPELLINGS = "(other spellings)"


@dataclass
class ReadCounters:
    """Line counts by kind: event, skip, no_examples, checkpoint, error or blank.

    Attributes:
        kept: The number of lines included in the result, by kind.
        dropped: The number of lines excluded from the result, by kind.
        errors: The errors of the first 1,000 invalid lines.
        ignored_files: The files in directories and globs that were not read.
        label_types: The events' label types in order of appearance, if types may be mixed.
        changed_tags: The number of tags that were modified so that VW parses them as tags.
        unjoined_rewards: The number of lines of the kind no_examples that are late rewards.
        dropped_fields: How often the input had each spelling of a field that `Select` drops.
    """

    kept: Counter[str] = field(default_factory=Counter)
    dropped: Counter[str] = field(default_factory=Counter)
    errors: list[ParseError] = field(default_factory=list)
    ignored_files: list[str] = field(default_factory=list)
    label_types: list[str] = field(default_factory=list)
    changed_tags: int = 0
    unjoined_rewards: int = field(default=0, kw_only=True)
    dropped_fields: Counter[str] = field(default_factory=Counter, kw_only=True)

    @property
    def kinds(self) -> Counter[str]:
        """The number of lines, kept or dropped, by kind."""
        return self.kept + self.dropped

    def add_errors(self, errors: Iterable[ParseError]) -> None:
        """Append to `errors`, up to `MAX_KEPT_ERRORS` in total. The counts do not change."""
        remaining_capacity = MAX_KEPT_ERRORS - len(self.errors)
        self.errors += list(errors)[:remaining_capacity]

    def add_label_types(self, names: Iterable[str]) -> None:
        self.label_types += [name for name in names if name not in self.label_types]

    def add_dropped_fields(self, counts: Mapping[str | None, int] | Counter[str]) -> None:
        """Count dropped fields by spelling, in bounded memory. None stands for other spellings."""
        for spelling, count in counts.items():
            has_room = spelling in self.dropped_fields or len(self.dropped_fields) < _MAX_SPELLINGS
            self.dropped_fields[spelling if spelling and has_room else _OTHER_SPELLINGS] += count

    def drop_events(self, kind: str, count: int) -> None:
        """Reclassify `count` kept events as dropped lines of `kind`."""
        self.kept -= Counter(event=count)
        self.dropped += Counter({kind: count})

    def warn_about_errors(self) -> None:
        """Report skipped lines as a warning, for a function that returns no counters."""
        if self.errors:
            emit_warning(f"skipped {self.dropped['error']:,} bad lines, first {self.errors[0]}")

    def merge(self, other: ReadCounters) -> None:
        """Merge `other` into these counters."""
        self.kept += other.kept
        self.dropped += other.dropped
        self.add_errors(other.errors)
        if other.ignored_files:
            self.ignored_files = list(dict.fromkeys(self.ignored_files + other.ignored_files))
        self.add_label_types(other.label_types)
        self.changed_tags += other.changed_tags
        self.unjoined_rewards += other.unjoined_rewards
        self.add_dropped_fields(other.dropped_fields)


def describe_unjoined_rewards(count: int) -> str:
    subject = "1 late reward is" if count == 1 else f"{count:,} late rewards are"
    return f"{subject} not joined; pass --rewards (Select's rewards=)"


def describe_dropped_fields(counts: Counter[str]) -> str:
    """List the most frequent spellings, as in "dropped User|email (300), User|Email (100)"."""
    entries = sorted(counts.items(), key=lambda entry: (-entry[1], entry[0]))
    parts = [f"{spelling} ({count:,})" for spelling, count in entries[:_MAX_LISTED_SPELLINGS]]
    if len(entries) > len(parts):
        parts.append(f"and {len(entries) - len(parts):,} more")
    return escape_unprintable(f"dropped {', '.join(parts)}")


def exclude_blank_lines(counts: Counter[str]) -> Counter[str]:
    """Return `counts` without the kind "blank", which every report lists separately."""
    return Counter({kind: count for kind, count in counts.items() if kind != "blank"})
