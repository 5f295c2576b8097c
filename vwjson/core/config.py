"""The data that configures the core. It holds no behaviour, and it pickles."""

from collections.abc import Buffer
from dataclasses import dataclass
from enum import Enum, auto

# The JSON formats that the core tells apart, as messages call them.
JSON_FORMAT_TITLES = {"ujson": "ujson", "json": "legacy JSON", "dsjson": "DSJSON"}


class OutputMode(Enum):
    """What a parser makes of the events of a block."""

    COLUMNS = auto()
    UJSON = auto()
    DSJSON = auto()
    FORMAT_DEFINED = auto()  # Bytes that the format writes itself, such as GATE's indices.
    REWARD_SCAN = auto()  # The ids and late rewards that the reward join needs.


class FieldUse(Enum):
    """The argument of `Select` that names a field."""

    DROP = auto()
    WHERE = auto()
    EXCLUDE = auto()
    SAMPLE_KEY = auto()
    META = auto()


@dataclass(frozen=True)
class FieldPattern:
    """The end of a field's path. core/fields/state.pyx defines paths.

    Attributes:
        value: The string that the field must have, or None for any value.
        is_anchored: Whether it must match the whole path.
    """

    segments: tuple[str, ...]
    value: str | None = None
    is_anchored: bool = False
    requires_metadata: bool = False


@dataclass(frozen=True, kw_only=True)
class FieldReference:
    """A name in a selection, resolved to the patterns of the fields that it refers to.

    Attributes:
        listed_values: For WHERE and EXCLUDE, the core's `WordTable` of the values.
    """

    use: FieldUse
    name: str
    patterns: tuple[FieldPattern, ...]
    listed_values: object = None


@dataclass(frozen=True, kw_only=True)
class SelectionConfig:
    """Which events a parser keeps, and how it edits them.

    Attributes:
        time_range: The half-open range of `Timestamp`, in microseconds since 1970.
        sample_range: The half-open range of the sample key's 32-bit hash.
        requires_sample_key: Whether an event without the sample key is a bad line.
        has_ordinals: Whether an event without a key can be sampled by its ordinal in the input.
        lists_field_names: Whether to count the names of all fields in the first events, and not
            only those that are dropped.
        reward_function: How an event's rewards are combined; None for no join.
        reward_table: The bytes of the table that the reward pre-scan built.
        filters_rewards: Whether that table only decides which late rewards follow their events.
        records_lines: Whether to record the id and time of each line.
        translates_to_ujson: Whether each event is first written as ujson, because the selection
            needs a DOM that the format does not have.
    """

    time_range: tuple[int, int] | None = None
    sample_range: tuple[int, int] | None = None
    requires_sample_key: bool = False
    has_ordinals: bool = True
    field_references: tuple[FieldReference, ...] = ()
    lists_field_names: bool = False
    only_label_type: str | None = None
    reward_function: str | None = None
    default_reward: float | None = 0
    reward_window_microseconds: int | None = None
    reward_table: Buffer | None = None
    filters_rewards: bool = False
    records_lines: bool = False
    translates_to_ujson: bool = False


@dataclass(frozen=True, kw_only=True)
class ParserConfig:
    """All that decides a parser's result, besides the format and the label tables.

    Attributes:
        allows_mixed_labels: For columns, whether each event may have a label type of its own.
        collects_warnings: For columns, whether to report questionable labels.
        is_format_explicit: Whether the user named the format. If not, a line that also fits
            another format is an error.
        hashes_all: Whether numeric names are hashed too, as under VW's `--hash all`.
        max_examples: The limit for one event, as is `max_tokens`.
        describes_features: Whether the columns serve only per-feature statistics. Zeros and `false`
            are then stored, a word of `_text` has the value `TEXT_WORD_MARKER`, and the indices are
            not computed.
    """

    output_mode: OutputMode
    allows_mixed_labels: bool
    collects_warnings: bool
    is_format_explicit: bool
    bits: int
    hash_seed: int
    hashes_all: bool
    chain_hash: bool
    uses_simd: bool
    label_type: str | None
    named_labels: tuple[str, ...]
    includes_skipped: bool
    keeps_features: bool
    keeps_meta: bool
    keeps_names: bool
    stops_at_error: bool
    max_event_bytes: int
    max_examples: int
    max_tokens: int
    selection: SelectionConfig | None
    describes_features: bool = False
