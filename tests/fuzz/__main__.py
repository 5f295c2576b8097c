"""The coverage-guided fuzzer. `make fuzz` builds the core for it and runs it.

The first argument is the corpus directory, and the others are libFuzzer's.
"""

import random
import sys
from pathlib import Path

import atheris

from tests.fuzz.inputs import generate_seed_inputs, mutate_input
from tests.fuzz.invariants import check_input


def run_mutator(data, max_size, seed):
    rng = random.Random(seed)
    if len(data) < 2 or rng.random() < 0.25:
        return atheris.Mutate(data, max_size)
    return mutate_input(data, rng)[:max_size]


if __name__ == "__main__":
    corpus_directory = Path(sys.argv[1])
    corpus_directory.mkdir(parents=True, exist_ok=True)
    for index, data in enumerate(generate_seed_inputs()):
        (corpus_directory / f"seed-{index}").write_bytes(data)
    atheris.Setup(sys.argv, check_input, custom_mutator=run_mutator)
    atheris.Fuzz()
