"""Finding one log under two names in a list of files, as a shell's `*` produces them."""

import io
import os
from collections import defaultdict
from contextlib import suppress
from itertools import combinations

from vwjson.errors import escape_unprintable
from vwjson.sources.streams import read_span
from vwjson.sources.types import FileSource, LocalFile, SourceList
from vwjson.storage.compression import detect_compression_from_prefix, open_decompressed
from vwjson.storage.listing import strip_copy_suffixes

_COMPARED_BYTES = 64 << 10  # Two files that agree in this prefix are considered copies.
_STORED_PREFIX_BYTES = 2 << 20  # Enough for that prefix: bzip2 decodes only whole blocks.


def remove_redundant_links(sources: SourceList) -> SourceList:
    """Remove each symbolic link to another of the sources."""
    files = [source for source in sources if isinstance(source, LocalFile)]
    link_names = {file.name for file in files if file.entry.is_link}
    if not link_names:
        return sources
    import logging

    first_names: dict[str, str] = {}  # By real path.
    for file in sorted(files, key=lambda file: file.entry.is_link):
        first_names.setdefault(os.path.realpath(file.name), file.name)
    result = SourceList(ignored_files=sources.ignored_files)
    for source in sources:
        target = source.name
        if source.name in link_names:
            target = first_names[os.path.realpath(source.name)]
        if target == source.name:
            result.append(source)
        else:
            result.ignored_files.append(source.name)
            message = f"ignored {source.name}, which is a link to the input {target}"
            logging.getLogger("vwjson").info("%s", escape_unprintable(message))
    return result


def reject_copies(sources: SourceList) -> None:
    """Raise ValueError if a file is named beside its compressed copy or its backup."""
    groups: defaultdict[str, dict[str, FileSource]] = defaultdict(dict)
    for source in sources:
        if isinstance(source, FileSource) and source.size:
            groups[strip_copy_suffixes(source.name)][source.name] = source
    for group in groups.values():
        for first, second in combinations(group.values(), 2):
            shorter, longer = sorted(map(_read_prefix, (first, second)), key=len)
            if shorter and longer.startswith(shorter):
                raise ValueError(
                    f"{first.name} and {second.name} may hold the same events, since they start "
                    "with the same data: pass only one of them"
                )


def _read_prefix(source: FileSource) -> bytes:
    """Return the first decompressed bytes of a file, or those that precede any damage."""
    stored_bytes = read_span(source, range(min(source.size or 0, _STORED_PREFIX_BYTES)))
    if not (compression := detect_compression_from_prefix(stored_bytes)):
        return stored_bytes[:_COMPARED_BYTES]
    prefix = bytearray()
    # Each decompressor has its own exception classes. The read itself reports the damage.
    with suppress(Exception), open_decompressed(io.BytesIO(stored_bytes), compression) as stream:
        while len(prefix) < _COMPARED_BYTES and (line := stream.readline(_COMPARED_BYTES)):
            prefix += line
    return bytes(prefix[:_COMPARED_BYTES])
