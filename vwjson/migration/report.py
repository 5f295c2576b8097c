"""The result of a migration, as a table and as JSON."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from vwjson.counters import ReadCounters
from vwjson.errors import describe_exception, escape_unprintable, public
from vwjson.terminal import FormattedNumber, format_count, format_table

Status = Literal[
    "migrated",
    "already done",
    "failed",
    # For an output that belongs to no input of the run:
    "source gone",
    "source unknown",
    "not an input",
    "repaired rejects",
]
_COUNT_HEADERS = ("lines", "events", "skipped", "no examples", "rejects")
_MAX_PRINTED_ERRORS_PER_FILE = 3


class _LineCounts(ReadCounters):
    """lines = events + skipped + no_examples + rejects. Blank lines are counted separately."""

    @property
    def lines(self) -> int:
        return self.kinds.total() - self.blank_lines

    @property
    def events(self) -> int:
        return self.kept["event"]

    @property
    def skipped(self) -> int:
        return self.kept["skip"]

    @property
    def no_examples(self) -> int:
        """Late rewards and checkpoints."""
        return self.kept["no_examples"] + self.checkpoints

    @property
    def checkpoints(self) -> int:
        return self.kept["checkpoint"]

    @property
    def rejects(self) -> int:
        return self.dropped["error"]

    @property
    def blank_lines(self) -> int:
        return self.dropped["blank"]


@public
@dataclass(kw_only=True)
class FileReport(_LineCounts):
    """The result of `migrate` for one input, with the line counts of its output.

    With `resume`, a file that was already done or has failed has the counts of the existing
    output, and `rejects` excludes the bad lines whose repair has been migrated.
    `held_elsewhere` counts the source's lines that are in another output instead of this one.

    >>> (file,) = vwjson.migrate("examples/data/decisions.dsjson", "one.json", verify=True).files
    >>> file.status, file.events, file.label_type, file.verified
    ('migrated', 200, 'cb', True)
    """

    source: str
    output: str
    status: Status
    verified: bool = False
    rejects_file: str | None = None
    failure: Exception | None = None
    held_elsewhere: int = 0
    notes: list[str] = field(default_factory=list)  # For example, on removed outputs.

    @property
    def label_type(self) -> str | None:
        """The label type of the first labelled event. `label_types` lists all that occur."""
        return next(iter(self.label_types), None)


@public
class Report(_LineCounts):
    """The result of `migrate`. `files` has a `FileReport` for each input.

    With `resume`, `other_outputs` has one for each other output in the destination, such as one
    whose source is gone. The counts are the sums over both lists.

    >>> report = vwjson.migrate("examples/data/decisions.dsjson", "all.json")
    >>> report.lines, report.events, report.rejects, report.failed
    (200, 200, 0, [])
    """

    def __init__(
        self,
        files: list[FileReport],
        ignored_files: list[str],
        other_outputs: Sequence[FileReport] = (),
    ) -> None:
        super().__init__(ignored_files=ignored_files)
        self.files = files
        self.other_outputs = list(other_outputs)
        for file in self._all_files:
            self.merge(file)

    @property
    def _all_files(self) -> list[FileReport]:
        return [*self.files, *self.other_outputs]

    @property
    def failed(self) -> list[FileReport]:
        return [file for file in self.files if file.status == "failed"]

    def to_dict(self) -> dict[str, Any]:
        """Return the report as JSON-serializable values.

        >>> vwjson.migrate("examples/data/decisions.dsjson", "new.json").to_dict()["total"]["files"]
        1
        """
        total = {"files": len(self.files), "failed": len(self.failed), **_serialize_counts(self)}
        return {
            "files": [_serialize_file(file) for file in self.files],
            "other_outputs": [_serialize_file(file) for file in self.other_outputs],
            "ignored_files": self.ignored_files,
            "total": total,
        }

    def format_problems(self) -> list[str]:
        """Return a line for each failure, each note, and the first rejects of each file.

        :meta private:
        """
        lines = []
        for file in self._all_files:
            if file.failure:
                lines.append(
                    f"{describe_exception(file.failure)} "
                    f"({escape_unprintable(file.output)} was not written)"
                )
            lines += [escape_unprintable(note) for note in file.notes]
            lines += [str(error) for error in file.errors[:_MAX_PRINTED_ERRORS_PER_FILE]]
            if file.rejects_file:
                lines.append(
                    f"{file.rejects:,} rejected, kept in {escape_unprintable(file.rejects_file)}"
                )
        return lines

    def __repr__(self) -> str:
        rows = [_format_input_row(file) for file in self.files]
        for file in self.other_outputs:
            rows.append([*_format_counts(file), f"{file.output} ({file.status})"])
        if len(rows) > 1:
            status_counts = Counter(file.status for file in self._all_files)
            summary = ", ".join(
                f"{file_count:,} {status}" for status, file_count in status_counts.items()
            )
            rows.append([*_format_counts(self), f"total: {summary}"])
        return "\n".join(format_table([*_COUNT_HEADERS, "file"], rows))


def _serialize_counts(counts: _LineCounts) -> dict[str, int]:
    return {
        "lines": counts.lines,
        "events": counts.events,
        "skipped": counts.skipped,
        "no_examples": counts.no_examples,
        "rejects": counts.rejects,
        "checkpoints": counts.checkpoints,
        "blank_lines": counts.blank_lines,
    }


def _serialize_file(file: FileReport) -> dict[str, object]:
    return {
        "source": file.source,
        "output": file.output,
        "status": file.status,
        "label_type": file.label_type,
        "label_types": file.label_types,
        "verified": file.verified,
        "rejects_file": file.rejects_file,
        "notes": file.notes,
        **_serialize_counts(file),
        "held_elsewhere": file.held_elsewhere,
        "errors": [str(error) for error in file.errors],
        "failure": describe_exception(file.failure) if file.failure else None,
    }


def _format_counts(counts: _LineCounts) -> list[FormattedNumber]:
    """Return a cell for each of `_COUNT_HEADERS`."""
    values = (counts.lines, counts.events, counts.skipped, counts.no_examples, counts.rejects)
    return [format_count(value) for value in values]


def _format_input_row(file: FileReport) -> list[str]:
    annotations: list[str] = []
    if file.status != "migrated":
        annotations.append(file.status)
    if file.verified:
        annotations.append("verified")
    name = f"{file.source} ({', '.join(annotations)})" if annotations else file.source
    has_counts = file.status != "failed" or file.lines > 0
    cells = _format_counts(file) if has_counts else [FormattedNumber("-") for _ in _COUNT_HEADERS]
    return [*cells, name]
