"""`Batch.to_scipy`: its options and limits, with SciPy's summation as the reference."""

import io
import pickle
import random
import warnings

import numpy as np
import pytest
from scipy import sparse

import vwjson
from tests.support.event_generator import generate_events
from tests.support.events import to_json_lines


@pytest.mark.parametrize("bits", [1, 5, 11, 12, 18, 23, 30, 31, 32])
def test_rows_are_sorted_and_summed_as_in_scipy(bits):
    rng = random.Random(bits)
    sizes = [0, 1, 5000, 0, *(rng.randrange(80) for _ in range(200)), 0]
    events = [{"_text": " ".join(f"w{rng.randrange(300)}" for _ in range(size))} for size in sizes]
    batch = vwjson.parse(to_json_lines(*events, *[{"v": [1] * 900}] * 6), bits=bits)
    arrays = (batch.values.copy(), batch.indices.astype(np.int64), batch.example_offsets.copy())
    expected = sparse.csr_array(arrays, shape=(batch.n_examples, 2**bits))
    expected.sum_duplicates()
    matrix = batch.to_scipy()
    assert matrix.shape == expected.shape
    assert matrix.indices.dtype == matrix.indptr.dtype == (np.int32 if bits < 31 else np.int64)
    for name in ("indptr", "indices", "data"):
        np.testing.assert_array_equal(getattr(matrix, name), getattr(expected, name))


def test_modifying_matrix_does_not_change_batch():
    batch = vwjson.parse(to_json_lines(*(pair.ujson for pair in generate_events("simple", 20))))
    before = pickle.loads(pickle.dumps(batch))
    for matrix in (batch.to_scipy(), batch.to_scipy("actions", "::", True)):
        matrix.data[:] = matrix.indices[:] = matrix.indptr[:] = 0
    assert batch == before


@pytest.mark.parametrize(
    ("matrix_options", "expected"),
    [
        ({"keep": "a"}, [1, 2]),
        ({"keep": "also"}, [2]),
        ({"keep": ["|a", " "]}, [1, 4]),
        ({"ignore": ["also", "é"]}, [1, 4]),
        ({"keep": ["a"], "ignore": ["also"]}, [1]),
        ({"keep": []}, []),
    ],
)
def test_keep_and_ignore_accept_letter_or_name(matrix_options, expected):
    batch = vwjson.parse('{"a":{"x":1},"also":{"x":2},"été":{"x":3},"x":4}')
    assert sorted(batch.to_scipy(**matrix_options).data) == expected


def test_oversized_interaction_is_rejected_before_allocation():
    batch = vwjson.parse(to_json_lines({"a": [1] * 100_000}))
    with pytest.raises(MemoryError, match="max_bytes"):
        batch.to_scipy(interactions=["aaa"])
    with pytest.raises(MemoryError, match="a row would have"):
        batch.to_scipy(interactions=["aa"], max_bytes=2**60)
    with pytest.raises(MemoryError, match="max_bytes is 1,000"):
        batch.to_scipy(max_bytes=1000)
    wide = vwjson.parse(to_json_lines({chr(letter): [1] for letter in range(33, 90)}))
    with pytest.raises(ValueError, match="the limit is 100,000"):
        wide.to_scipy(interactions=["::::::"])


@pytest.mark.parametrize(
    "matrix_options",
    [{"rows": "events"}, {"interactions": ["a"]}, {"interactions": [("a",)]}, {"keep": [1]}],
)
def test_invalid_arguments_raise(matrix_options):
    with pytest.raises(ValueError, match=", got "):
        vwjson.parse("{}").to_scipy(**matrix_options)


@pytest.mark.parametrize("rows", ["examples", "actions", "decisions"])
def test_empty_input_gives_empty_matrix(rows):
    assert vwjson.parse("").to_scipy(rows, "::", True).shape == (0, 2**18)
    assert vwjson.parse("{}").to_scipy(rows, "::", True).indices.tolist() == [116060]


MOVIES = '{"User":{"age":1},"Movie":{"id":"m1"},"clicked":1}\n{"User":{"age":2},"Rare":{"x":1}}'


@pytest.mark.parametrize(
    "arguments",
    [{"ignore": "clicked"}, {"keep": "user"}, {"keep": "u"}, {"interactions": ["User", "Movie"]}],
)
def test_unmatched_name_in_complete_input_raises(arguments):
    for batch in (vwjson.parse(MOVIES), vwjson.read(io.BytesIO(MOVIES.encode()))[:1]):
        with pytest.raises(
            ValueError, match=r'matches nothing.*default\), "Movie", "Rare", "User"'
        ):
            pickle.loads(pickle.dumps(batch)).to_scipy(**arguments)


def test_slice_may_lack_a_namespace_of_its_input():
    with warnings.catch_warnings(action="error"):
        assert vwjson.parse(MOVIES)[:1].to_scipy(interactions="UR", ignore="Rare").nnz == 3


def test_unmatched_name_in_stream_warns_once():
    with pytest.warns(
        UserWarning, match="ignore='clicked' has matched nothing"
    ) as recorded_warnings:
        for batch in vwjson.iter_batches(io.BytesIO(f"{MOVIES}\n".encode() * 5), 1):
            batch.to_scipy(ignore=["clicked", "Movie"])
    assert [warning.filename for warning in recorded_warnings] == [__file__]


def test_escapes_in_term_are_decoded_as_in_vw():
    batch = vwjson.parse(MOVIES)
    assert (batch.to_scipy(interactions=r"\x20U") != batch.to_scipy(interactions=" U")).nnz == 0
    assert batch.to_scipy(keep=r"\x20").nnz == 1


def test_index_modified_beyond_bit_range_raises():
    batch = vwjson.parse(MOVIES)
    batch.indices[:] += 1 << 18
    with pytest.raises(ValueError, match="changed in place"):
        batch.to_scipy()
