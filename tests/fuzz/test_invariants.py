"""A short, seeded run of the fuzzer's mutations and invariants. `make fuzz` runs the fuzzer."""

import random

import pytest

from tests.fuzz.inputs import generate_seed_inputs, mutate_input
from tests.fuzz.invariants import check_input


@pytest.mark.parametrize("seed", range(3))
def test_mutated_inputs_satisfy_invariants(seed):
    rng = random.Random(seed)
    for data in generate_seed_inputs():
        for _ in range(6):
            data = mutate_input(data, rng)[:20_000]
            check_input(data)
