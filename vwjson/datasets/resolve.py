"""Deciding whether an input is parsed or loaded."""

from collections.abc import Sequence

from vwjson.datasets.base import Dataset
from vwjson.datasets.parsed import ParsedDataset
from vwjson.errors import escape_unprintable
from vwjson.formats.base import Format
from vwjson.scan.options import ReadSettings
from vwjson.scan.plan import COLUMNS
from vwjson.scan.planner import is_stored_batch, plan_scan
from vwjson.sources.types import Source, SourceList
from vwjson.vw.hashing import Hashing


def open_dataset(sources: Sequence[Source], settings: ReadSettings) -> Dataset:
    ignored_files = sources.ignored_files if isinstance(sources, SourceList) else []
    if _is_stored_input(sources, settings.format):
        from vwjson.datasets.stored.dataset import StoredDataset

        return StoredDataset(sources, settings, ignored_files)
    return ParsedDataset(plan_scan(sources, settings, COLUMNS), ignored_files)


def read_stored_hashing(sources: Sequence[Source], format: Format) -> Hashing | None:
    """Return the hashing of the first source if these are stored batches, and otherwise None."""
    if not _is_stored_input(sources, format):
        return None
    from vwjson.datasets.stored.reader import open_stored_source

    return open_stored_source(sources[0]).description.hashing


def _is_stored_input(sources: Sequence[Source], format: Format) -> bool:
    stored = next((source for source in sources if is_stored_batch(source, format)), None)
    parsed = next((source for source in sources if not is_stored_batch(source, format)), None)
    if stored and parsed:
        message = f"{stored.name} holds hashed batches and {parsed.name} does not"
        raise ValueError(escape_unprintable(f"{message}: name files of one kind"))
    return stored is not None
