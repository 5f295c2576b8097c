"""Copying a prefix of a user's file to an uncompressed file that both VW and vwjson can read."""

import codecs
import io
import re
from pathlib import Path
from typing import NamedTuple

import numpy as np

from vwjson.batch.batch import Batch
from vwjson.bench.timing import BenchmarkError
from vwjson.datasets.api import read_single_batch
from vwjson.scan.execution.framing import PREFIX_BYTES, is_line_delimited
from vwjson.scan.options import ReadSettings
from vwjson.scan.planner import reject_stored_batches
from vwjson.sources.streams import open_source
from vwjson.sources.types import Source, Stream

_MULTILINE_LEARNER_ARGUMENTS = {
    "cb": ["--cb_explore_adf"],
    "ccb": ["--ccb_explore_adf"],
    "slates": ["--slates"],
    "cs": ["--csoaa_ldf", "multiline"],
}


class Sample(NamedTuple):
    """A description of the sample file.

    Attributes:
        omitted_line_count: The number of input lines that hold no event.
        learner_arguments: VW's arguments for a learner that accepts the sample's labels, or None
            if no such learner is known.
    """

    event_count: int
    omitted_line_count: int
    learner_arguments: list[str] | None


def write_sample(source: Source, settings: ReadSettings, max_bytes: int, path: Path) -> Sample:
    """Write the complete events in about the first `max_bytes` of `source` to `path`."""
    reject_stored_batches([source], settings.format)
    with open_source(source) as opened:
        data = opened.stream.read(max(max_bytes, PREFIX_BYTES) + 1)
    settings = settings.replace(
        format=settings.format.resolve_for_prefix(data[:PREFIX_BYTES], settings.label_type)
    )
    if len(data) > max_bytes:
        complete_events = re.match(rb"(?s:.*)" + settings.format.event_end_pattern, data)
        if complete_events:
            data = data[: complete_events.end()]
    is_json = settings.format.is_json
    if is_json:
        data = data.removeprefix(codecs.BOM_UTF8)
        if not is_line_delimited(data):
            raise BenchmarkError(
                f"VW reads one event a line, but {source.name} is not line-delimited"
            )
    settings = settings.replace(meta=False, on_error="skip" if is_json else "raise")
    batch = read_single_batch([Stream(name=source.name, file=io.BytesIO(data))], settings)
    if len(batch) == 0:
        if batch.errors:
            raise batch.errors[0]
        raise BenchmarkError(f"{source.name} has no events")
    _reject_save_tags(batch)
    if is_json:
        # VW stops at a bad line, and counts lines without events differently from vwjson.
        lines = data.split(b"\n")
        line_numbers = np.unique(batch.lines).tolist()
        data = b"".join(lines[number - 1].strip() + b"\n" for number in line_numbers)
    path.write_bytes(data)
    return Sample(
        event_count=len(batch),
        omitted_line_count=batch.skipped.total(),
        learner_arguments=_infer_learner_arguments(batch),
    )


def _reject_save_tags(batch: Batch) -> None:
    """On an example without features, the tag save_FILE makes VW write its model to FILE."""
    has_only_tag = (np.diff(batch.example_offsets) == 0) & (np.diff(batch.tags.offsets) > 0)
    tags = {index: batch.tags[index] for index in np.flatnonzero(has_only_tag).tolist()}
    example_index = next((index for index, tag in tags.items() if tag.startswith("save")), None)
    if example_index is not None:
        event_index = batch.example_events[example_index]
        expected = "no tag that VW executes as a command"
        raise batch.create_error(event_index, "$", expected, tags[example_index])


def _infer_learner_arguments(batch: Batch) -> list[str] | None:
    if batch.label_type == "multiclass":
        return ["--oaa", str(max(2, batch.labels["label"].max()))]
    if batch.n_examples == len(batch):
        return [] if batch.label_type in (None, "simple") else None
    return _MULTILINE_LEARNER_ARGUMENTS.get(batch.label_type or "cb")
