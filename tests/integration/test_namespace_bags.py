"""`Batch.to_torch` with one bag for each namespace."""

import numpy as np
import pytest

import vwjson
from tests.support.events import to_json_lines
from tests.support.paths import REPOSITORY_ROOT

LOG_PATH = REPOSITORY_ROOT / "examples/data/decisions.json"
ROW_KINDS = ["examples", "actions", "decisions"]


@pytest.mark.parametrize("rows", ROW_KINDS)
def test_bags_contain_rows_of_each_namespace_in_order(rows):
    torch = pytest.importorskip("torch")
    batch = vwjson.read(LOG_PATH, bits=10)
    names = ["Drink", "Guest"]
    embedding_bag = torch.nn.EmbeddingBag(2**10, 3, mode="sum")
    embeddings = embedding_bag(*batch.to_torch(rows, namespaces=names)).detach().view(2, -1, 3)
    for name, actual in zip(names, embeddings, strict=True):
        expected = batch.to_scipy(rows, keep=name) @ embedding_bag.weight.detach().numpy()
        np.testing.assert_allclose(actual, expected, atol=1e-5)


def test_namespace_is_matched_by_full_name_at_any_depth():
    pytest.importorskip("torch")
    batch = vwjson.parse(
        to_json_lines({"C1": {"a": 2, "C": {"b": 3}, "c": 4}, "C2": [5]}, {"C": {"a": 6}})
    )
    bags = batch.to_torch(namespaces=["C", "C1"])
    assert (bags.offsets.tolist(), bags.per_sample_weights.tolist()) == ([0, 1, 2, 4], [3, 6, 2, 4])
    for arguments, expected_message in [
        ({"namespaces": ["C3"]}, "'C3' matches nothing"),
        ({"namespaces": ["C", "C"]}, "distinct namespaces"),
        ({"namespaces": "C", "constant": True}, "cannot be combined"),
    ]:
        with pytest.raises(ValueError, match=expected_message):
            batch.to_torch(**arguments)
    with pytest.raises(MemoryError):
        batch.to_torch(namespaces="C", max_bytes=40)
