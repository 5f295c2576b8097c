"""The read options: as typed keywords (`ReadOptions`), and validated (`ReadSettings`)."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, TypedDict, Unpack, cast

from vwjson.concurrency.resources import get_cpu_count
from vwjson.errors import check_choice, check_range
from vwjson.filters.select import Select
from vwjson.formats.base import Format
from vwjson.formats.registry import FORMATS, FormatName
from vwjson.scan.plan import DEFAULT_BLOCK_SIZE, MAX_BLOCK_SIZE, OnError
from vwjson.storage.operations import StorageOptions
from vwjson.vw.hashing import Hashing

DEFAULT_MAX_EVENT_BYTES = 64 << 20


class InputOptions(TypedDict, total=False):
    """The options that apply whether or not features are hashed."""

    vw_args: str | Sequence[str] | None
    on_error: OnError
    max_event_bytes: int
    threads: int | None
    block_size: int
    progress: bool
    storage_options: Mapping[str, object] | None


class FeatureOptions(InputOptions, total=False):
    """`InputOptions`, and the options for features and labels."""

    bits: int
    hash_seed: int
    hash: Literal["strings", "all"]
    chain_hash: bool
    label_type: str | None
    include_skipped: bool
    features: bool
    names: bool
    shard: tuple[int, int] | None
    vector: bool


class ConvertOptions(FeatureOptions, total=False):
    """`FeatureOptions`, and the options for the input format and the selection."""

    format: FormatName | Format | None
    select: Select | None


class ReadOptions(ConvertOptions, total=False):
    """The keyword arguments of `read`, and of the other functions that read input.

    Attributes:
        format: "ujson", "json" (legacy JSON), "dsjson", "vw" (VW text), a `Records` for plain
            logs and tables, or a `gate.Meta`. The default is ujson, and then a line that is also
            valid in another format is an error.
        select: Filters and transformations to apply to the events.
        bits: VW's `-b`, from 1 to 32. The default is 18.
        hash_seed: VW's `--hash_seed`.
        hash: VW's `--hash`: "strings" (the default) or "all".
        chain_hash: VW's `--chain_hash`.
        vw_args: A VW command line. The four hashing options are taken from it, or from the model
            that its `-i` names. It also supplies `--named_labels`, a label type that cannot be
            inferred from the lines, and for VW text, whether events span lines.
        label_type: For a legacy format, the label type if it cannot be inferred from a line. For
            ujson, the label type that every line must have.
        on_error: The policy for bad lines: "raise" (the default), "skip", or a function that is
            called with each `ParseError`.
        include_skipped: Whether to include events with `_skip`, and lines without examples.
        meta: Whether to keep metadata.
        features: Whether to hash and keep the features. They are validated in either case.
        names: Whether to keep each feature's name.
        shard: `(index, count)`, to read one of `count` disjoint parts of the input.
        max_event_bytes: The size limit of an event: 64 MiB by default, and 1 GiB at most.
        threads: The number of threads, which a batch's methods use too. The default is the number
            of available CPUs.
        progress: Whether to show a progress bar, if standard error is a terminal.
        storage_options: Passed to fsspec for a source that is a URL.
        block_size: How many bytes a thread parses at a time. It affects only the speed.
        vector: Whether to hash with SIMD instructions. It affects only the speed.

    >>> options: vwjson.ReadOptions = {"format": "dsjson", "bits": 20}
    >>> len(vwjson.read("examples/data/decisions.dsjson", **options))
    200
    """

    meta: bool


class _SettingsFields(TypedDict, total=False):
    """The fields of `ReadSettings`, as keyword arguments."""

    format: Format
    select: Select | None
    bits: int
    hash_seed: int
    hash: Literal["strings", "all"]
    chain_hash: bool
    label_type: str | None
    on_error: OnError
    include_skipped: bool
    features: bool
    meta: bool
    names: bool
    shard: tuple[int, int] | None
    max_event_bytes: int
    threads: int | None
    block_size: int
    vector: bool
    progress: bool
    storage_options: StorageOptions
    is_format_explicit: bool
    explicit_hashing: tuple[tuple[str, object], ...]
    named_labels: tuple[str, ...]
    interleave: int
    is_partitioned: bool
    accepts_truncation: bool
    writes_late_rewards: bool


@dataclass(frozen=True, kw_only=True)
class ReadSettings:
    """`ReadOptions`, validated and with their defaults: the input of the planner.

    Attributes:
        is_format_explicit: Whether the user named the format. If not, a line that also fits
            another format is an error.
        explicit_hashing: The hashing options that the user set, which a stored batch must have.
        named_labels: VW's `--named_labels`, from `vw_args`.
        interleave: The argument of `iter_batches`.
        is_partitioned: Whether each reader sees only a part of the input.
        accepts_truncation: Whether `on_error` applies to the end of a truncated compressed file.
        writes_late_rewards: Whether the consumer writes late rewards that are not joined.
    """

    format: Format = FORMATS["ujson"]
    select: Select | None = None
    bits: int = 18
    hash_seed: int = 0
    hash: Literal["strings", "all"] = "strings"
    chain_hash: bool = False
    label_type: str | None = None
    on_error: OnError = "raise"
    include_skipped: bool = False
    features: bool = True
    meta: bool = True
    names: bool = False
    shard: tuple[int, int] | None = None
    max_event_bytes: int = DEFAULT_MAX_EVENT_BYTES
    threads: int | None = None
    block_size: int = DEFAULT_BLOCK_SIZE
    vector: bool = True
    progress: bool = False
    storage_options: StorageOptions = field(default=None, repr=False)  # May hold secrets.

    is_format_explicit: bool = False
    explicit_hashing: tuple[tuple[str, object], ...] = ()
    named_labels: tuple[str, ...] = ()
    interleave: int = 1
    is_partitioned: bool = False
    accepts_truncation: bool = True
    writes_late_rewards: bool = False

    def __post_init__(self) -> None:
        check_choice("hash", self.hash, ("strings", "all"))
        for name in ("chain_hash", "include_skipped", "features", "meta", "names"):
            _check_boolean(name, getattr(self, name))
        check_range("bits", self.bits, 1, 32)
        check_range("hash_seed", self.hash_seed, 0, 2**32 - 1)
        check_range("max_event_bytes", self.max_event_bytes, 1, MAX_BLOCK_SIZE)
        check_range("block_size", self.block_size, 1, MAX_BLOCK_SIZE)
        if self.threads is not None:
            check_range("threads", self.threads, 1, 1024)
        if not callable(self.on_error):
            check_choice("on_error", self.on_error, ("raise", "skip"))
        if self.label_type is not None:
            check_choice("label_type", self.label_type, self.format.get_label_type_names())
        if self.shard is not None:
            index, count = self.shard
            check_range("the shard count", count, 1, 2**31)
            check_range("the shard index", index, 0, count - 1)
        if not isinstance(self.select, Select | None):
            raise TypeError(f"select must be a vwjson.Select, got {type(self.select).__name__}")
        if self.select and self.select.rewards and not self.format.has_late_rewards:
            raise ValueError(
                f"{self.format.title} has no late rewards to join: rewards= (--rewards) requires "
                "DSJSON or ujson"
            )

    def replace(self, **changes: Unpack[_SettingsFields]) -> ReadSettings:
        return replace(self, **changes)

    def with_partitioning(self, reader_name: str) -> ReadSettings:
        """Return the settings for readers that each read one partition of the input.

        Raises ValueError if `select.dedupe` or `select.rewards` is set, which need the whole
        input. `reader_name` describes such a reader in that message.
        """
        if self.select and (self.select.dedupe or self.select.rewards):
            argument = "dedupe" if self.select.dedupe else "rewards"
            raise ValueError(
                f"{argument} needs the whole input in order, but {reader_name} reads only a part: "
                "apply it with convert, and read the output"
            )
        return replace(self, is_partitioned=True)

    def with_ujson_format(self) -> ReadSettings:
        """Return the settings for ujson that vwjson wrote, whose labels are explicitly typed."""
        return replace(self, format=FORMATS["ujson"], is_format_explicit=True, label_type=None)

    @property
    def hashing(self) -> Hashing:
        return Hashing(int(self.bits), int(self.hash_seed), self.hash, bool(self.chain_hash))

    @property
    def left_out(self) -> frozenset[str]:
        return frozenset(name for name in ("features", "meta") if not getattr(self, name))

    @property
    def thread_count(self) -> int:
        return self.threads or get_cpu_count()


def resolve_options(
    default_format: str = "ujson", /, **options: Unpack[ReadOptions]
) -> ReadSettings:
    """Validate the keyword arguments, and complete them from `vw_args` and the defaults."""
    known_names = ReadOptions.__annotations__
    if unknown_names := options.keys() - known_names:
        raise TypeError(
            f"unknown option {min(unknown_names)!r}: choose from {', '.join(known_names)}"
        )
    explicit_format = options.pop("format", None)
    format = default_format if explicit_format is None else explicit_format
    if not isinstance(format, Format):
        check_choice("format", format, list(FORMATS))
        format = FORMATS[format]
    vw_args = options.pop("vw_args", None)
    field_values: dict[str, object] = dict(options)
    if vw_args is not None:
        format = _apply_vw_args(field_values, vw_args, format, options.get("label_type"))
    field_values["format"] = format
    field_values["is_format_explicit"] = explicit_format is not None
    field_values["explicit_hashing"] = tuple(
        (name, field_values[name]) for name in Hashing._fields if name in field_values
    )
    settings = ReadSettings(**cast(_SettingsFields, field_values))
    if settings.shard and settings.shard[1] > 1:
        return settings.with_partitioning("a shard")
    return settings


def _check_boolean(name: str, value: object) -> None:
    if value not in (True, False):
        raise ValueError(f"{name} must be True or False, got {value!r}")


def _apply_vw_args(
    options: dict[str, object], vw_args: str | Sequence[str], format: Format, label_type: str | None
) -> Format:
    """Add the values in `vw_args` to `options`, and return the format as that learner reads it."""
    from vwjson.vw import learner

    flags = learner.append_model_flags(vw_args)
    vw_hashing = learner.get_hashing_options(flags)
    if "initial_regressor" in flags:  # A model records only the options that are not defaults.
        for name, default in Hashing()._asdict().items():
            options.setdefault(name, vw_hashing.get(name, default))
    for name, vw_value in vw_hashing.items():
        value = options.setdefault(name, vw_value)
        if value != vw_value:
            raise ValueError(f"{name} is {value!r}, but {vw_value!r} in vw_args")
    options["named_labels"] = learner.get_class_names(flags)
    learner_label_type = learner.get_label_type(flags)
    if label_type is None and learner_label_type in format.left_to_learner:
        label_type = learner_label_type
        options["label_type"] = label_type
    return format.resolve_for_learner(flags, label_type)
