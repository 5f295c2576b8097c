"""`Select`: the user's filters and transformations of events, validated."""

import re
from collections.abc import Iterable, Mapping
from datetime import UTC, date, datetime, time, timedelta
from typing import Literal, TypedDict, cast, final, get_args

from vwjson.errors import check_choice, public
from vwjson.filters.field_names import check_field_name, normalize_field_names
from vwjson.filters.listed_values import describe_listed_values, normalize_listed_values
from vwjson.labels.registry import label_types

TimeLike = str | date
RewardAggregation = Literal["earliest", "sum", "average", "min", "max"]

_MAX_REWARD = 3e38  # Rewards are stored as float32.
_DURATION = re.compile(r"\s*(?P<amount>\d{1,8}(?:\.\d+)?) ?(?P<unit>[smhd])\s*")
_DURATION_UNITS = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days"}
_PICKLE_VERSION = 2


@final
class SelectArguments(TypedDict, total=False):
    """The keyword arguments of `Select`."""

    since: TimeLike | None
    until: TimeLike | None
    dedupe: bool
    rewards: RewardAggregation | None
    reward_window: timedelta | str | None
    default_reward: float | None
    sample: float | tuple[float, float] | None
    sample_key: str | None
    where: Mapping[str, object] | None
    exclude: Mapping[str, object] | None
    only_label_type: str | None
    meta: str | Iterable[str]
    drop: str | Iterable[str]
    optional: str | Iterable[str]


@final
class _PickledSelect(TypedDict):
    version: int
    arguments: SelectArguments


@public
class Select:
    """Filters and transformations to apply to the events. Pass it as `select=`.

    Each line that is filtered out is counted under its reason. A field is named as the input spells
    it or as `explain` prints it, such as "User|id", "user.id" or "_ip", in any letter case. A name
    that never occurs in the input is an error, before any event is returned.

    Args:
        since: The inclusive lower bound of `Timestamp`: a date, a `datetime`, or either as an
            ISO 8601 string. It is in UTC unless it has a time zone.
        until: The exclusive upper bound of `Timestamp`.
        dedupe: Whether to keep only the first event of each `EventId`.
        rewards: Joins late rewards to their events, and aggregates several rewards by "earliest",
            "sum", "average", "min" or "max". It also applies to the rewards that were logged with
            an event. The input is then read twice.
        reward_window: The maximum delay between an event and its reward: a `timedelta`, or a
            string such as "90s", "10m", "4h" or "2d".
        default_reward: With `rewards`, the reward of an event that has no cost and received no
            reward. None leaves such an event unlabelled. A logged cost that equals its negation
            does not count as a reward.
        sample: The fraction of the events to keep, or a range of fractions such as `(0.8, 1)`.
            Ranges that do not overlap have no event in common.
        sample_key: The field that `sample` hashes. An event that lacks it is a bad line. By default
            it is the `EventId`, or for an event without one, its ordinal in the input.
        where: Keeps the events in which each of these fields has one of its values, as in
            `{"User|segment": ["vip", "new"]}`.
        exclude: Removes the events in which any of these fields has one of its values.
        only_label_type: Removes the events that have a label of any other type.
        meta: Fields whose values are copied to the event's metadata, under these names.
        drop: The fields to remove from every output and message. A bare name, such as "email",
            removes that key wherever it occurs.
        optional: The names in the other arguments that may be absent from the input. An event that
            lacks an optional `sample_key` is sampled as if there were no `sample_key`.

    >>> morning = vwjson.Select(until="2026-05-04T09:00", drop="Guest")
    >>> vwjson.read("examples/data/decisions.json", select=morning).skipped
    Counter({'out_of_range': 180})
    """

    def __init__(
        self,
        *,
        since: TimeLike | None = None,
        until: TimeLike | None = None,
        dedupe: bool = False,
        rewards: RewardAggregation | None = None,
        reward_window: timedelta | str | None = None,
        default_reward: float | None = 0,
        sample: float | tuple[float, float] | None = None,
        sample_key: str | None = None,
        where: Mapping[str, object] | None = None,
        exclude: Mapping[str, object] | None = None,
        only_label_type: str | None = None,
        meta: str | Iterable[str] = (),
        drop: str | Iterable[str] = (),
        optional: str | Iterable[str] = (),
    ) -> None:
        self.since = _parse_time("since", since)
        self.until = _parse_time("until", until)
        self.dedupe = dedupe
        self.rewards = rewards
        self.reward_window = _parse_reward_window(reward_window)
        self.default_reward = default_reward
        self.sample = _parse_sample_range(sample)
        self.sample_key = sample_key
        self.where = normalize_listed_values("where", where)
        self.exclude = normalize_listed_values("exclude", exclude)
        self.only_label_type = only_label_type
        self.meta = normalize_field_names("meta", meta)
        self.drop = normalize_field_names("drop", drop)
        self.optional = normalize_field_names("optional", optional)
        self._validate()

    def _validate(self) -> None:
        if self.since and self.until and self.since >= self.until:
            raise ValueError(f"since ({self.since}) must be before until ({self.until})")
        if self.dedupe not in (True, False):
            raise ValueError(f"dedupe must be True or False, got {self.dedupe!r}")
        if self.rewards is not None:
            check_choice("rewards", self.rewards, get_args(RewardAggregation))
        elif self.reward_window is not None or self.default_reward != 0:
            raise ValueError("reward_window and default_reward require rewards= (--rewards)")
        if self.default_reward is not None and not abs(self.default_reward) < _MAX_REWARD:
            raise ValueError(f"default_reward must be a finite number, got {self.default_reward}")
        if self.sample_key is not None:
            check_field_name("sample_key", self.sample_key)
            if self.sample is None:
                raise ValueError("sample_key requires sample= (--sample)")
        if self.only_label_type is not None:
            check_choice("only_label_type", self.only_label_type, list(label_types()))
        field_names = {*self.drop, self.sample_key, *self.where, *self.exclude, *self.meta}
        if unknown_names := set(self.optional) - field_names:
            raise ValueError(
                f"optional contains {min(unknown_names)!r}, which no other argument names"
            )

    def get_arguments(self) -> SelectArguments:
        """Return the normalized arguments.

        :meta private:
        """
        return {
            "since": self.since,
            "until": self.until,
            "dedupe": self.dedupe,
            "rewards": self.rewards,
            "reward_window": self.reward_window,
            "default_reward": self.default_reward,
            "sample": self.sample,
            "sample_key": self.sample_key,
            "where": self.where,
            "exclude": self.exclude,
            "only_label_type": self.only_label_type,
            "meta": self.meta,
            "drop": self.drop,
            "optional": self.optional,
        }

    def __repr__(self) -> str:
        """The values in `where` and `exclude` are only counted: they may be personal data."""
        defaults = dict(Select().get_arguments())
        descriptions = {
            "where": describe_listed_values(self.where),
            "exclude": describe_listed_values(self.exclude),
        }
        arguments = [
            f"{name}={descriptions.get(name, repr(value))}"
            for name, value in self.get_arguments().items()
            if value != defaults[name]
        ]
        return f"Select({', '.join(arguments)})"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Select) and self.get_arguments() == other.get_arguments()

    def __hash__(self) -> int:
        return hash((self.since, self.until, self.sample, self.drop, *sorted(self.exclude)))

    def __getstate__(self) -> _PickledSelect:
        arguments = self.get_arguments()
        # As lists, so that the stored form names no internal class.
        arguments["where"] = {name: sorted(values) for name, values in self.where.items()}
        arguments["exclude"] = {name: sorted(values) for name, values in self.exclude.items()}
        return {"version": _PICKLE_VERSION, "arguments": arguments}

    def __setstate__(self, state: _PickledSelect | SelectArguments) -> None:
        if "version" in state:
            arguments = state["arguments"]
        else:  # Version 1 is the instance's `__dict__`, which has private attributes too.
            known_names = SelectArguments.__annotations__
            arguments = cast(
                SelectArguments,
                {name: value for name, value in state.items() if name in known_names},
            )
        Select.__init__(self, **arguments)


def _parse_time(argument_name: str, value: TimeLike | None) -> datetime | None:
    """Return `value` as a `datetime` with a time zone."""
    if value is None:
        return None
    if isinstance(value, str):
        try:
            value = datetime.fromisoformat(value.strip())
        except ValueError:
            raise ValueError(
                f"{argument_name} must be an ISO 8601 time such as 2026-05-04 or "
                f"2026-05-04T08:00+02:00, got {value!r}"
            ) from None
    if not isinstance(value, date):
        raise TypeError(
            f"{argument_name} must be a date, a datetime or a string, got {type(value).__name__}"
        )
    timestamp = value if isinstance(value, datetime) else datetime.combine(value, time())
    return timestamp if timestamp.tzinfo else timestamp.replace(tzinfo=UTC)


def _parse_reward_window(value: timedelta | str | None) -> timedelta | None:
    if value is None:
        return None
    if isinstance(value, timedelta) and value >= timedelta():
        return value
    if isinstance(value, str) and (match := _DURATION.fullmatch(value)):
        return timedelta(**{_DURATION_UNITS[match["unit"]]: float(match["amount"])})
    raise ValueError(f"reward_window must be a duration such as 90s, 10m, 4h or 2d, got {value!r}")


def _parse_sample_range(value: float | tuple[float, float] | None) -> tuple[float, float] | None:
    if value is None:
        return None
    bounds = tuple(value) if isinstance(value, tuple | list) else (0, value)
    if len(bounds) == 2 and not any(isinstance(bound, str | bool) for bound in bounds):
        start, stop = bounds
        if 0 <= start < stop <= 1:
            return float(start), float(stop)
    raise ValueError(
        f"sample must be a fraction from 0 to 1, or an increasing range of two, got {value!r}"
    )
