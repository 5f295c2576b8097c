"""A stored batch with any one bit flipped is rejected, or is read unchanged."""

import io

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import vwjson
from tests.support.damaged_files import STORED_SUFFIXES, write_stored, write_with_flipped_bit
from tests.support.event_generator import EVENT_CASES, generate_events

pytestmark = pytest.mark.usefixtures("in_tmp_path")


def read_content(path):
    """Return the batch, and the attributes that its equality ignores."""
    batch = vwjson.read(path, threads=1)
    source_names = [batch.sources[index] for index in batch.source_ids]
    return batch, batch.hashing, batch.left_out, batch.lines.tolist(), source_names


def assert_flip_is_detected_or_harmless(path, expected, offset, bit):
    damaged_path = write_with_flipped_bit(path, offset, bit)
    try:
        actual = read_content(damaged_path)
    except vwjson.ParseError as error:
        assert error.source == str(damaged_path)
    else:
        assert actual == expected


@pytest.mark.parametrize("suffix", STORED_SUFFIXES)
@settings(
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=25,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
@given(
    case=st.sampled_from(list(EVENT_CASES)),
    event_count=st.integers(0, 60),
    group_bytes=st.sampled_from([1, 1 << 20]),
    meta=st.booleans(),
    rng=st.randoms(use_true_random=True),
)
def test_stored_batch_with_flipped_bit_is_rejected_or_unchanged(
    suffix, monkeypatch, case, event_count, group_bytes, meta, rng
):
    monkeypatch.setattr("vwjson.writers.tables.GROUP_BYTES", group_bytes)
    monkeypatch.setattr("vwjson.writers.conversion._BATCH_BYTES", group_bytes)
    text = "\n".join(pair.ujson for pair in generate_events(case, event_count))
    options = {"label_type": vwjson.parse(text).label_type, "block_size": 10_000, "meta": meta}
    path = write_stored(suffix, io.BytesIO(text.encode()), **options)
    expected = read_content(path)
    size = path.stat().st_size
    # The whole file, its header, its footer, and the trailer with the checksum's marker.
    regions = [range(size), range(size)[:2000], range(size)[-3000:], range(size)[-32:]]
    for region in regions * 6:
        assert_flip_is_detected_or_harmless(path, expected, rng.choice(region), rng.randrange(8))


def test_arrow_file_with_flipped_bit_in_any_page_is_rejected_or_unchanged():
    """Most buffers span several pages here, so no neighbour's verification covers them."""
    text = "\n".join(pair.ujson for pair in generate_events("slates", 60))
    path = write_stored("arrow", io.BytesIO(text.encode()))
    expected = read_content(path)
    for offset in range(0, path.stat().st_size, 1024):
        assert_flip_is_detected_or_harmless(path, expected, offset, 0)
