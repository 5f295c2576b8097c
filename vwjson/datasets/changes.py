"""Detecting that an input has changed since a dataset was created."""

from collections.abc import Iterable

from vwjson.sources.types import LocalFile, Source

INPUT_CHANGED_MESSAGE = "the input has changed since the dataset was made: make it again"


def raise_if_files_changed(sources: Iterable[Source]) -> None:
    """Fail at the start of a pass, and not only when it reaches the changed file."""
    for source in sources:
        if isinstance(source, LocalFile):
            source.raise_if_changed()
