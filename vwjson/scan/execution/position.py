"""Positions in a source, and errors at them."""

from typing import NamedTuple, Protocol

from vwjson.errors import ParseError


class ErrorDescription(Protocol):
    @property
    def expected(self) -> str: ...
    @property
    def found(self) -> str: ...
    @property
    def hint(self) -> str: ...


class SourcePosition(NamedTuple):
    """Where a block starts."""

    source_id: int
    source_name: str
    line: int | None  # None in a shard that starts in mid-file.
    offset: int

    def advance(self, line_count: int, byte_count: int) -> SourcePosition:
        line = None if self.line is None else self.line + line_count
        return SourcePosition(self.source_id, self.source_name, line, self.offset + byte_count)

    def make_error(self, description: ErrorDescription, code: str, path: str = "$") -> ParseError:
        return ParseError(
            self.source_name,
            self.line,
            path,
            description.expected,
            description.found,
            description.hint,
            offset=self.offset if self.line is None else None,
            code=code,
        )
