"""Stored files of generated events: round trips, truncation and random corruption."""

import io
import random
from contextlib import suppress

import pytest

import vwjson
from tests.fuzz.invariants import check_stored_batch_is_usable
from tests.support.event_generator import EVENT_CASES, generate_events
from tests.support.stored_samples import (
    STORED_FORMATS,
    write_stored_file,
)
from tests.support.stored_samples import small_row_groups as small_row_groups

pytestmark = pytest.mark.usefixtures("in_tmp_path")


@pytest.mark.parametrize("stored_format", STORED_FORMATS)
@pytest.mark.parametrize("case", EVENT_CASES)
def test_stored_batch_round_trips_for_every_label_type(stored_format, case, small_row_groups):
    text = "\n".join(pair.ujson for pair in generate_events(case, 40))
    batch = vwjson.parse(text, bits=20, chain_hash=True)
    options = {"chain_hash": True, "block_size": 2000, "label_type": batch.label_type}
    restored = vwjson.read(write_stored_file(stored_format, io.BytesIO(text.encode()), **options))
    assert restored == batch == vwjson.read(batch)
    assert (restored.lines.tolist(), restored.sources) == (batch.lines.tolist(), ("<stream>",))
    assert vwjson.Batch.concat(vwjson.iter_batches(f"log.{stored_format}", 7, threads=2)) == batch


@pytest.mark.parametrize("stored_format", STORED_FORMATS)
def test_corrupt_file_raises_and_never_crashes(stored_format, tmp_path):
    text = "\n".join(pair.ujson for pair in generate_events("slates", 6))
    data = (tmp_path / write_stored_file(stored_format, io.BytesIO(text.encode()))).read_bytes()
    rng = random.Random(0)
    for size in 0, 5, len(data) // 2, len(data) - 1:
        (tmp_path / f"truncated.{stored_format}").write_bytes(data[:size])
        with pytest.raises(vwjson.ParseError, match="damaged"):
            vwjson.read(f"truncated.{stored_format}")
    for _ in range(300):
        changed = bytearray(data)
        changed[rng.randrange(len(data))] = rng.choice([0, 1, 127, 255])
        (tmp_path / f"bad.{stored_format}").unlink(missing_ok=True)
        (tmp_path / f"bad.{stored_format}").write_bytes(changed)
        with suppress(vwjson.ParseError):
            check_stored_batch_is_usable(vwjson.read(f"bad.{stored_format}"))
