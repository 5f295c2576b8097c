"""A consumer's view of a parsed block: its events, its line counts and its errors."""

from typing import TYPE_CHECKING, NamedTuple

from vwjson.core._core import Columns, Parser
from vwjson.counters import MAX_KEPT_ERRORS, ReadCounters
from vwjson.errors import FramingError, ParseError
from vwjson.scan.execution.position import SourcePosition
from vwjson.scan.plan import InputFormat, OnError, ScanPlan
from vwjson.sources.blocks import Framing

if TYPE_CHECKING:
    from vwjson.scan.execution.error_messages import LineError


def add_line_counts(parser: Parser, counters: ReadCounters, *, whole_block: bool = True) -> range:
    """Add a block's lines to `counters`, and return the indices of those that may be bad.

    Without `whole_block`, only the lines that were dropped before the next event are added.
    """
    dropped_counts, dropped_indices = parser.consume_excluded_lines(whole_block)
    if whole_block:
        counters.kept.update(parser.kept_counts)
        counters.add_label_types(parser.label_types)
        counters.changed_tags += parser.changed_tag_count
    counters.unjoined_rewards += parser.take_unjoined_reward_count()
    counters.add_dropped_fields(parser.take_dropped_counts())
    if dropped_counts:
        counters.dropped.update(dropped_counts)
    return dropped_indices if "error" in dropped_counts else range(0)


def apply_error_policy(error: ParseError, on_error: OnError, counters: ReadCounters) -> None:
    if on_error == "raise":
        raise error
    counters.add_errors([error])
    if callable(on_error):
        on_error(error)


class ParsedBlock(NamedTuple):
    """A block's events. It is valid until the next block is requested.

    Attributes:
        size: In bytes of input.
        label_type_origin: Where the input's label type came from; None if types may be mixed.
        truncation: Set on the empty block that marks the end of a truncated compressed file.
    """

    size: int
    framing: Framing
    parser: Parser
    position: SourcePosition
    format: InputFormat
    plan: ScanPlan
    label_type_origin: str | None
    truncation: FramingError | None

    @property
    def remaining_event_count(self) -> int:
        return len(self.parser)

    def skip_events(self, count: int) -> None:
        """Skip `count` events and the lines dropped before the next one, without counting them."""
        self.move_events(Columns(), count)
        self.parser.consume_excluded_lines(False)

    def move_events(self, columns: Columns, count: int) -> None:
        """Append the next `count` events to `columns`."""
        self.parser.move_events(columns, count, self.position.line or -1, self.position.source_id)

    def take_columns(self) -> Columns:
        """Return all remaining events."""
        columns = Columns(self.plan.parser_config.keeps_names)
        self.move_events(columns, len(self.parser))
        return columns

    def add_namespace_names(self, names: dict[int, str]) -> None:
        self.parser.collect_namespace_names(names)

    def count_lines(self, counters: ReadCounters, *, whole_block: bool = True) -> None:
        """Call `add_line_counts`, and apply the error policy to the bad lines."""
        if self.truncation:  # Such a block has no events, so it is counted only once.
            counters.dropped["error"] += 1
            error = self.position.make_error(self.truncation, self.truncation.code)
            apply_error_policy(error, self.plan.error_policy.on_error, counters)
        for index in add_line_counts(self.parser, counters, whole_block=whole_block):
            self._handle_dropped_line(index, counters)

    def _handle_dropped_line(self, index: int, counters: ReadCounters) -> None:
        details = self.parser.get_line_error(index)
        if details is None:
            return
        from vwjson.scan.execution.error_messages import LineError

        line, offset, text, code, error_offset, detail, limit = details
        # A second label type is no bad line, and after bad brackets no event can be found.
        is_fatal = (code == "type" and self.label_type_origin) or (
            self.framing is Framing.SPANS and code in ("syntax", "length")
        )
        is_skipped = self.plan.error_policy.on_error == "skip"
        if is_skipped and not is_fatal and len(counters.errors) >= MAX_KEPT_ERRORS:
            return
        line_error = LineError(text, code, error_offset, detail, limit)
        error = self._make_error(self.position.advance(line, offset), line_error)
        if is_fatal:
            raise error
        apply_error_policy(error, self.plan.error_policy.on_error, counters)

    def _make_error(self, event_position: SourcePosition, line_error: LineError) -> ParseError:
        from vwjson.scan.execution.error_messages import (
            diagnose_label_type_conflict,
            diagnose_line,
            format_path_segments,
            get_path_segments,
        )
        from vwjson.scan.execution.redaction import redact_diagnosis

        config = self.plan.parser_config
        if line_error.code == "type":
            table = self.parser.label_schema
            first_type = table.label_type.name if table else str(config.label_type)
            origin = self.label_type_origin or "as label_type says"
            diagnosis = diagnose_label_type_conflict(first_type, origin, line_error)
        else:
            diagnosis = diagnose_line(line_error, self.format, config.max_event_bytes)
        position = event_position.advance(line_error.text.count(b"\n", 0, diagnosis.offset or 0), 0)
        json_offset = diagnosis.offset if self.format.is_json else None
        segments = get_path_segments(line_error.text, json_offset)
        code = diagnosis.code or line_error.code
        if hidden_keys := self.plan.error_policy.hidden_keys:
            diagnosis, segments = redact_diagnosis(diagnosis, code, segments, hidden_keys)
        return position.make_error(diagnosis, code, format_path_segments(segments))
