"""Equivalent ways to hash generated names give the same features."""

import random

import pytest

import vwjson
from tests.support.events import to_json_lines
from tests.support.kernels import read_with_kernel
from vwjson.core._core import HASH_LANES


@pytest.mark.may_skip
@pytest.mark.skipif(HASH_LANES == 1, reason="this CPU runs the scalar hash only")
@pytest.mark.parametrize("hash", ["strings", "all"])
@pytest.mark.parametrize("chain_hash", [False, True])
@pytest.mark.parametrize("kernel", ["haswell", "icelake"])  # 8 and 16 lanes
def test_vector_and_scalar_hashes_agree(hash, chain_hash, kernel):
    rng = random.Random(1)

    def generate_name():
        alphabet = rng.choice(["0123456789", "ab", "ab1 \t:|\0\x1f/é\x7fÿ)J<"])
        return "".join(rng.choices(alphabet, k=rng.randrange(rng.choice([4, 20, 40]))))

    def generate_value():
        return rng.choice([1, generate_name(), [generate_name()], [1] * rng.randrange(20)])

    text = to_json_lines(
        *({generate_name(): generate_value() for _ in range(30)} for _ in range(1000))
    )
    options = {"bits": 32, "hash_seed": 9, "hash": hash, "chain_hash": chain_hash}
    assert read_with_kernel(kernel, text, **options) == vwjson.parse(text, vector=False, **options)


def test_text_of_any_length_splits_into_words():
    rng = random.Random(2)
    texts = ["".join(rng.choices("ab \t", [9, 9, 3, 1], k=size)) for size in range(300)]
    from_text = vwjson.parse(to_json_lines(*({"n": {"_text": text}} for text in texts)))
    from_words = vwjson.parse(to_json_lines(*({"n": text.split()} for text in texts)))
    assert from_text.indices.tolist() == from_words.indices.tolist()
    assert from_text.values.tolist() == from_words.values.tolist()
