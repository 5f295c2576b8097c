"""Passing the input to VW as DSJSON, which preserves the names of features.

VW's text format cannot represent a name with a space or a colon, nor the weight of a cb event.
"""

import os
import re
from contextlib import closing
from typing import IO

from vwjson.core.config import OutputMode
from vwjson.counters import ReadCounters
from vwjson.errors import ParseError
from vwjson.scan.rewriting import rewrite_events
from vwjson.sources.replay import Replay
from vwjson.sources.resolve import find_sources
from vwjson.writers.conversion import Conversion, Converted
from vwjson.writers.vw import ExportTarget, encode_batch, read_export_batches

_MAX_ASCII = 127


def try_write_dsjson(
    conversion: Conversion,
    target: ExportTarget,
    file: IO[bytes],
    *,
    temporary_directory: str,
    prints_tags: bool,
) -> bool:
    """Write the input to `file` as DSJSON, or return False if VW cannot read it in that format.

    In either case, `conversion.sources` can be read again afterwards.
    """
    replays = [Replay(source) for source in conversion.sources]
    conversion.sources = [replay.first_pass for replay in replays]
    ujson_path = os.path.join(temporary_directory, "input")
    try:
        is_written = _convert_via_ujson(
            conversion, target, file, ujson_path=ujson_path, prints_tags=prints_tags
        )
    except ParseError:  # The fallback to text finds the bad line again, and reports its position.
        is_written = False
    conversion.sources = [replay.rewind() for replay in replays]
    return is_written


def _convert_via_ujson(
    conversion: Conversion,
    target: ExportTarget,
    file: IO[bytes],
    *,
    ujson_path: str,
    prints_tags: bool,
) -> bool:
    settings = conversion.settings
    input_counters = Converted()
    with open(ujson_path, "wb") as ujson_file:
        ujson_file.writelines(
            rewrite_events(conversion.sources, settings, OutputMode.UJSON, input_counters)
        )
    ujson_settings = settings.with_ujson_format().replace(
        select=None, on_error="raise", progress=False
    )
    validation = Conversion(
        sources=find_sources(ujson_path),
        settings=ujson_settings.replace(label_type=target.label_type),
        output_format="cache",
    )
    if not _can_vw_read_as_dsjson(validation, target, prints_tags=prints_tags):
        return False
    dsjson_counters = ReadCounters()
    file.writelines(
        rewrite_events(validation.sources, ujson_settings, OutputMode.DSJSON, dsjson_counters)
    )
    input_counters.dropped += input_counters.kept - validation.counters.kept
    input_counters.kept = validation.counters.kept
    input_counters.changed_tags = dsjson_counters.changed_tags
    conversion.counters.merge(input_counters)
    return True


def _can_vw_read_as_dsjson(
    conversion: Conversion, target: ExportTarget, *, prints_tags: bool
) -> bool:
    """Return whether VW accepts every event and tag unchanged.

    Its JSON parser crashes on a namespace that starts with a non-ASCII byte, and on some slates.
    """
    if target.class_names or (target.label_type == "slates" and not conversion.settings.chain_hash):
        return False
    with closing(read_export_batches(conversion, target)) as batches:
        for batch in batches:
            if encode_batch(batch, "cache", target).errors:
                return False
            if (batch.namespace_groups > _MAX_ASCII).any():
                return False
            if prints_tags and re.search(b"[\r\n]", batch.tags.values.data):
                return False
    return True
