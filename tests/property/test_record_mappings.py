"""Random mappings of random records read as the ujson that they convert to."""

import io
import random

import pytest

import vwjson
from tests.support.events import to_json_lines
from tests.support.record_samples import (
    NAN,
    convert_to_ujson,
)
from vwjson import Records

pytestmark = pytest.mark.usefixtures("in_tmp_path")


def generate_record(rng, depth=0):
    def generate_value():
        kind = rng.randrange(8 if depth < 3 else 6)
        if kind == 6:
            return generate_record(rng, depth + 1)
        if kind == 7:
            return [generate_record(rng, depth + 1) for _ in range(rng.randrange(3))]
        vector = rng.choices([1, 2.5, 0, None, NAN], k=rng.randrange(4))
        word = rng.choice(["x", "", 'é"\n', "long " * rng.choice([9, 9000])])
        return [
            rng.randrange(3),
            rng.random(),
            word,
            rng.choice([None, True, False]),
            vector,
            ["w"],
        ][kind]

    return {
        key: generate_value()
        for key in rng.sample(["a", "b", "c", "_d", "a.b", ""], rng.randrange(5))
    }


@pytest.mark.parametrize("seed", range(40))
def test_random_mapping_reads_as_its_converted_ujson(seed):
    rng = random.Random(seed)
    paths = rng.sample(["a", "b", "c", "_d", "a.b", "a.c", "b._d", "_d.a", "c.a.b", "b.b"], 7)
    records = Records(
        **dict(zip(("label", "tag", "meta", "drop", "categorical"), paths, strict=False)),
        namespaces={rng.choice("abn"): paths[4 + seed % 2 :]},
        optional=paths,
    )
    text = to_json_lines(*(generate_record(rng) for _ in range(300))).encode()
    options = {"on_error": "skip", "names": True}
    batch = vwjson.parse(text, format=records, **options)
    assert len(batch) > 50
    assert batch == vwjson.parse(
        convert_to_ujson(io.BytesIO(text), records, on_error="skip"), **options
    )
    assert batch == vwjson.parse(text, format=records, block_size=200, threads=2, **options)
    assert not any(paths[3] in meta for meta in batch.meta)
