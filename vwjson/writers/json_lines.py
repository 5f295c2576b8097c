"""Writing ujson or DSJSON from any format."""

from contextlib import closing
from typing import IO

from vwjson.core.config import OutputMode
from vwjson.scan.rewriting import rewrite_events
from vwjson.storage.compression import write_members
from vwjson.writers.conversion import Conversion


def write_file(conversion: Conversion, file: IO[bytes]) -> None:
    settings = conversion.settings
    mode = OutputMode.DSJSON if conversion.output_format == "dsjson" else OutputMode.UJSON
    compression = conversion.compression
    chunks = rewrite_events(
        conversion.sources, settings, mode, conversion.counters, compression=compression
    )
    with closing(chunks):
        write_members(file, chunks, compression)
