"""Parsing numbers of every length and notation."""

import json
import random

import numpy as np
import pytest

import vwjson
from tests.support.number_samples import NUMBERS


def round_to_float32(text):
    number = json.loads(text)
    is_small_integer = isinstance(number, int) and abs(number) < 2**63
    return np.float32(np.int64(number) if is_small_integer else float(number))


def test_numbers_are_rounded_correctly():
    batch = vwjson.parse("".join(f'{{"x":{text}}}\n' for text in NUMBERS))
    assert batch.values.tolist() == [round_to_float32(text) for text in NUMBERS]


@pytest.mark.parametrize(
    "text",
    [
        *["-", "--1", "-.5", "01", "-01", "00.5", "1.", "1..2", "1.2.3", "1.x", "1x", "1-", "1.5-"],
        *["1e", "1:", "1/", "123456789012345.", "1234567890123456.", "0.12345678901234x"],
        *["0.123456789012345678x", "0.12345678901234.5", "01.2345678901234567"],
    ],
)
def test_invalid_number_is_rejected(text):
    with pytest.raises(vwjson.ParseError):
        vwjson.parse(f'{{"x":[{text}]}}')


def test_numeric_name_hashes_to_its_value():
    rng = random.Random(1)
    names = ["".join(rng.choices("0123456789", k=rng.randint(1, 11))) for _ in range(2000)]
    names[::37] = [name + rng.choice("x/: ") for name in names[::37]]
    event = '{"7":{' + ",".join(f'"{name}":1' for name in names) + "}}"
    indices = vwjson.parse(event, bits=32).indices.tolist()
    assert indices == vwjson.parse(event, bits=32, vector=False).indices.tolist()
    assert indices[1:37] == [(7 + int(name)) % 2**32 for name in names[1:37]]
