"""VW's text format."""

from dataclasses import dataclass
from typing import override

from vwjson.core._core import CompiledFormat, TextFormat
from vwjson.core.config import ParserConfig
from vwjson.formats.base import Format
from vwjson.labels.registry import BUILTIN_LABEL_TYPES, get_label_table, label_types
from vwjson.vw.command_line import CommandLine


@dataclass(frozen=True)
class VwText(Format):
    """VW's text, whose lines show neither their label type nor whether an event has several."""

    name = "vw"
    title = "VW text"
    left_to_learner = tuple(label_type.name for label_type in BUILTIN_LABEL_TYPES)
    is_json = False

    label_type: str | None = None
    spans_lines: bool | None = None  # None until it is resolved.

    @override
    def compile(self, config: ParserConfig) -> CompiledFormat:
        table = get_label_table(label_types()[self.label_type]) if self.label_type else None
        return TextFormat(table, bool(self.spans_lines))

    @property
    @override
    def event_end_pattern(self) -> bytes:
        return rb"\n[ \t\r]*\n" if self.spans_lines else rb"\n"

    @property
    @override
    def needs_prefix(self) -> bool:
        return self.spans_lines is None

    @override
    def resolve_for_learner(self, flags: CommandLine, label_type: str | None) -> Format:
        from vwjson.vw.learner import get_label_type, is_multiline_learner

        if label_type not in (None, "simple") and not (
            get_label_type(flags) or is_multiline_learner(flags)
        ):
            return self  # The flags are not those of this data's learner.
        label_type = label_type or "simple"
        return VwText(label_type, label_type in ("ccb", "slates") or is_multiline_learner(flags))

    @override
    def resolve_for_prefix(self, prefix: bytes, label_type: str | None) -> Format:
        from vwjson.formats.text_detection import detect_text_layout

        return VwText(*detect_text_layout(prefix, label_type))
