"""Validation of an input: every bad line and every suspicious label, in input order."""

import re
from collections import Counter
from collections.abc import Generator
from contextlib import closing
from itertools import compress
from typing import Literal, NamedTuple, override

import numpy as np
from numpy.typing import NDArray

from vwjson.core._core import LINE_KINDS, Memory, Parser, SeenIds, get_line_record_dtype
from vwjson.core.config import OutputMode
from vwjson.counters import ReadCounters, describe_dropped_fields, describe_unjoined_rewards
from vwjson.errors import ParseError, escape_unprintable, public
from vwjson.scan.execution.error_messages import get_json_path
from vwjson.scan.execution.position import SourcePosition
from vwjson.scan.executor import process_blocks
from vwjson.scan.options import ReadSettings
from vwjson.scan.plan import OutputSpec, ScanPlan
from vwjson.scan.planner import plan_scan
from vwjson.scan.processor import BlockProcessor
from vwjson.sources.blocks import LoadedBlock
from vwjson.sources.types import Source
from vwjson.terminal import format_count, format_plural, format_table

DEFAULT_MAX_FINDINGS_PER_KIND = 5

# These messages are also the values of `Finding.kind`, with "N" for each placeholder.
_DUPLICATE_MESSAGE = "an EventId that an earlier event has"
_CONFLICT_MESSAGE = f"{_DUPLICATE_MESSAGE}, and the two copies differ"
_WARNING_TEMPLATES = {
    "probability": "a probability of {value} is outside (0, 1]",
    "other_probability": "a probability of {value} is outside [0, 1]",
    "no_probability": "a cost without a probability",
    "weight": "a weight of {value} is not 0 or more",
    "action": "action {number} disagrees with its position, {position}",
    "slot": "a slot with actions but no cost",
    "second_cost": "a cost on a second action, where only one was chosen",
    "gap": "null takes no position in an array, so the numbers after it move up; write 0",
    "lost_label": "to VW this line has no label: a label needs a space after it, not a tab or a |",
    "sum": "the probabilities in p sum to {value}, and not to 1",
    "ranking": "a is no ranking of the actions, which are 1 to {number}",
    "not_first": "the label is on action {position}, which is not a[0]",
    "not_its_probability": "the label has the probability {value}, which is not p[0]",
    "more": "and {number:,} more warnings about this event",
}
_INTEGER_WARNING_CODES = ("action", "ranking", "more")
_FIRST_EXCLUDED_KIND = LINE_KINDS.index("blank") + 1  # The rest are a selection's reasons.
_WARNING_OVERHEAD_BYTES = 200  # The approximate size of a warning's Python objects.


@public
class Finding(NamedTuple):
    """An error or warning from `validate`. Findings with the same cause have the same `kind`.

    >>> print(vwjson.validate([{"price": 1e39}]).findings[0])
    <dicts>:1: $.price: expected a number that is finite as a float32, found 1e+39
    """

    severity: Literal["error", "warning"]
    source: str
    line: int | None
    path: str
    message: str
    kind: str

    def __str__(self) -> str:
        message = f"warning: {self.message}" if self.severity == "warning" else self.message
        return escape_unprintable(f"{self.source}:{self.line}: {self.path}: {message}")


class _ParserWarning(NamedTuple):
    """A warning from the core.

    Attributes:
        line: The first line of the event, relative to the first line of the block.
        offset: The byte offset of the suspicious value in `event_text`.
        code: A key of `_WARNING_TEMPLATES`.
    """

    line: int
    event_text: bytes
    offset: int
    code: str
    value: float
    action_position: int


class _BlockWarnings(NamedTuple):
    parser_warnings: list[_ParserWarning]
    line_records: Memory


class _WarningCollector(BlockProcessor[_BlockWarnings]):
    @override
    def process(self, block: LoadedBlock, parser: Parser) -> _BlockWarnings:
        parser_warnings = list(map(_ParserWarning._make, parser.get_warnings()))
        return _BlockWarnings(parser_warnings, parser.take_line_records())

    @override
    def get_result_size(self, result: _BlockWarnings) -> int:
        warning_bytes = sum(
            len(warning.event_text) + _WARNING_OVERHEAD_BYTES for warning in result.parser_warnings
        )
        return warning_bytes + len(memoryview(result.line_records))


class Validator:
    """Validates sources in one pass. The counts are complete once `iter_findings` is exhausted.

    All findings are counted, but only the first `max_findings_per_kind` of each kind are yielded.

    Attributes:
        finding_counts: The number of findings, by severity and kind.
    """

    def __init__(
        self,
        sources: list[Source],
        settings: ReadSettings,
        *,
        max_findings_per_kind: int | None = None,
    ) -> None:
        self.counters = ReadCounters()
        self.finding_counts: Counter[tuple[str, str]] = Counter()
        self._sources = sources
        # With features=False, features are still validated, without the cost of hashing them.
        self._settings = settings.replace(on_error=self._add_error, features=False, meta=False)
        self._max_findings_per_kind = max_findings_per_kind
        self._seen_ids = SeenIds()
        self._seen_contents = SeenIds()
        self._pending_findings: list[Finding] = []

    @property
    def error_count(self) -> int:
        return sum(
            total for (severity, _), total in self.finding_counts.items() if severity == "error"
        )

    @property
    def warning_count(self) -> int:
        return self.finding_counts.total() - self.error_count

    @property
    def excluded_counts(self) -> dict[str, int]:
        """The number of lines that the selection excluded, by reason."""
        line_counts = self.counters.kinds
        reasons = LINE_KINDS[_FIRST_EXCLUDED_KIND:]
        return {reason: line_counts[reason] for reason in reasons if line_counts[reason]}

    def iter_findings(self) -> Generator[list[Finding]]:
        """Yield the findings of each block that has any, sorted by line."""
        plan = self._create_plan()
        if self._pending_findings:
            yield self._pop_findings()
        while plan.sources:
            current_source_id = 0
            try:
                with closing(process_blocks(plan, _WarningCollector(), self.counters)) as results:
                    for position, result in results:
                        current_source_id = position.source_id
                        for warning in _exclude_removed_events(result):
                            self._add_parser_warning(position, warning)
                        self._add_duplicate_warnings(position, result.line_records)
                        if self._pending_findings:
                            yield self._pop_findings()
                return
            except ParseError as error:
                # The events after an error in a top-level array or a compressed stream cannot be
                # located, so validation resumes at the next file.
                self._add_error(error, suffix="; the rest of this file was not checked")
                source_names = [source.name for source in plan.sources]
                failed_index = source_names.index(error.source, current_source_id)
                plan = plan.with_sources(plan.sources[failed_index + 1 :])
                if self._pending_findings:
                    yield self._pop_findings()

    def _create_plan(self) -> ScanPlan:
        """Plan the read. A file that the reward pre-scan cannot read is reported and left out."""
        output = OutputSpec(
            OutputMode.COLUMNS, allows_mixed_labels=True, collects_warnings=True, records_lines=True
        )
        select = self._settings.select
        sources = self._sources
        can_retry = select and select.rewards and all(source.can_reopen for source in sources)
        while True:
            try:
                return plan_scan(sources, self._settings, output)
            except ParseError as error:
                remaining_sources = [source for source in sources if source.name != error.source]
                if not can_retry or len(remaining_sources) == len(sources):
                    raise
                self._add_error(error, suffix="; this file was not checked")
                sources = remaining_sources

    def format_summary(self) -> str:
        """Return the finding counts by kind, most frequent first, followed by the totals."""
        lines = []
        # If each kind occurs once, the table would only repeat the list of findings.
        if self.finding_counts.total() > len(self.finding_counts):
            rows = [
                (format_count(total), severity, kind)
                for (severity, kind), total in self.finding_counts.most_common()
            ]
            lines += ["", *format_table((), rows)]
        limit = self._max_findings_per_kind
        if limit is not None and any(total > limit for total in self.finding_counts.values()):
            lines.append(f"Only the first {limit} of each kind are listed; --all lists the rest.")
        if self.counters.unjoined_rewards:
            lines.append(describe_unjoined_rewards(self.counters.unjoined_rewards))
        if excluded_counts := self.excluded_counts:
            parts = [f"{count:,} ({reason})" for reason, count in excluded_counts.items()]
            lines.append(f"lines excluded by the selection: {', '.join(parts)}")
        if self.counters.dropped_fields:
            lines.append(describe_dropped_fields(self.counters.dropped_fields))
        line_counts = self.counters.kinds
        lines.append(
            f"{format_plural(line_counts.total(), 'line')}, "
            f"{format_plural(line_counts['event'], 'event')}: "
            f"{format_plural(self.error_count, 'error')}, "
            f"{format_plural(self.warning_count, 'warning')}"
        )
        return "\n".join(lines)

    def _count_findings(self, severity: str, kind: str, new_count: int = 1) -> int:
        """Count `new_count` findings, and return how many of them are within the limit."""
        previous_count = self.finding_counts[severity, kind]
        self.finding_counts[severity, kind] += new_count
        if self._max_findings_per_kind is None:
            return new_count
        return min(new_count, max(0, self._max_findings_per_kind - previous_count))

    def _pop_findings(self) -> list[Finding]:
        findings = self._pending_findings
        self._pending_findings = []
        return sorted(findings, key=lambda finding: finding.line or 0)

    def _add_error(self, error: ParseError, suffix: str = "") -> None:
        kind = _get_error_kind(error)
        if self._count_findings("error", kind):
            finding = Finding(
                severity="error",
                source=error.source,
                line=error.line,
                path=error.path,
                message=error.message + suffix,
                kind=kind,
            )
            self._pending_findings.append(finding)

    def _add_parser_warning(self, position: SourcePosition, warning: _ParserWarning) -> None:
        template = _WARNING_TEMPLATES[warning.code]
        kind = re.sub(r"{.*?}", "N", template)
        number = int(warning.value) if warning.code in _INTEGER_WARNING_CODES else 0
        if not self._count_findings("warning", kind, number if warning.code == "more" else 1):
            return
        value = str(np.float32(warning.value)).removesuffix(".0")
        line_in_block = warning.line + warning.event_text.count(b"\n", 0, warning.offset)
        json_offset = warning.offset if self._settings.format.is_json else None
        finding = Finding(
            severity="warning",
            source=position.source_name,
            line=_get_line_number(position, line_in_block),
            path=get_json_path(warning.event_text, json_offset),
            message=template.format(value=value, number=number, position=warning.action_position),
            kind=kind,
        )
        self._pending_findings.append(finding)

    def _add_duplicate_warnings(self, position: SourcePosition, line_records: Memory) -> None:
        select = self._settings.select
        is_deduplicated = select is not None and select.dedupe
        records = line_records.to_array(get_line_record_dtype())
        is_excluded = records["kind"] >= _FIRST_EXCLUDED_KIND
        if not is_deduplicated:  # Otherwise the executor has already marked the duplicates.
            records["id"][is_excluded] = b""  # An excluded event makes no other a duplicate.
            self._seen_ids.mark_duplicates(line_records)
        self._seen_contents.mark_conflicts(line_records)
        is_conflict = (records["is_conflict"] > 0) & ~is_excluded
        self._add_line_warnings(position, records["line"][is_conflict], _CONFLICT_MESSAGE)
        if not is_deduplicated:
            is_duplicate = (records["is_duplicate"] > 0) & ~is_conflict
            self._add_line_warnings(position, records["line"][is_duplicate], _DUPLICATE_MESSAGE)

    def _add_line_warnings(
        self, position: SourcePosition, lines_in_block: NDArray[np.int64], message: str
    ) -> None:
        if not len(lines_in_block):
            return
        listed_count = self._count_findings("warning", message, len(lines_in_block))
        for line_in_block in lines_in_block[:listed_count].tolist():
            finding = Finding(
                severity="warning",
                source=position.source_name,
                line=_get_line_number(position, line_in_block),
                path="$",
                message=message,
                kind=message,
            )
            self._pending_findings.append(finding)


def _exclude_removed_events(result: _BlockWarnings) -> list[_ParserWarning]:
    """Return the warnings without those about the events that were removed after parsing."""
    if not result.parser_warnings:
        return []
    records = result.line_records.to_array(get_line_record_dtype())
    is_marked = (records["is_duplicate"] > 0) | (records["is_unsampled"] > 0)
    # A line may hold several events, and keeps its warnings if any of them remains.
    removed_lines = np.setdiff1d(records["line"][is_marked], records["line"][~is_marked])
    is_removed = np.isin([warning.line for warning in result.parser_warnings], removed_lines)
    return list(compress(result.parser_warnings, ~is_removed))


def _get_error_kind(error: ParseError) -> str:
    """Return the `Finding.kind` of an error. It omits numbers that vary between events."""
    if error.code == "syntax":
        return "no valid JSON or text"
    return re.sub(r"(?<=one of the )[\d,]+ ", "", f"expected {error.expected}")


def _get_line_number(position: SourcePosition, line_in_block: int) -> int | None:
    """Return the line number in the source, if that of the block at `position` is known."""
    return position.line + line_in_block if position.line else position.line
