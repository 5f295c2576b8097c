"""`Batch.to_dense` and `Batch.targets`."""

import random

import numpy as np
import pytest

import vwjson
from tests.support.event_generator import generate_events
from tests.support.paths import REPOSITORY_ROOT

LOG_PATH = REPOSITORY_ROOT / "examples/data/decisions.json"
ROW_KINDS = ["examples", "actions", "decisions"]


@pytest.mark.parametrize("hashing", [{}, {"hash": "all", "hash_seed": 5, "chain_hash": True}])
def test_dense_columns_contain_feature_values(hashing):
    rng = random.Random(0)
    columns = {"User": ["age", "7", "é"], " ": "age", "v": 5}
    expected = np.float32([[rng.choice([0, rng.random()]) for _ in range(9)] for _ in range(50)])
    events = [
        {
            "v": [*row[4:], 9],
            "Users": {"age": 9},
            "User": {"city": "x", **dict(zip(columns["User"], row, strict=False))},
            **({"age": row[3]} if row[3] else {}),
        }
        for row in expected.tolist()
    ]
    assert np.array_equal(vwjson.parse(events, **hashing).to_dense(columns), expected)


def test_dense_action_rows_include_shared_features():
    batch = vwjson.read(LOG_PATH)
    visits = batch.to_dense({"Guest": "visits"}, "decisions")
    assert np.array_equal(batch.to_dense({"Guest": "visits"}, "actions"), visits.repeat(4, 0))


def test_dense_columns_that_collide_or_match_nothing_are_reported():
    with pytest.raises(ValueError, match=r"v\|\[0\] and v\|\[4\] have the same index at 2 bits"):
        vwjson.parse({"v": [1]}, bits=2).to_dense({"v": 5})
    with pytest.raises(ValueError, match="'guest' matches nothing"):
        vwjson.read(LOG_PATH).to_dense({"guest": "visits"})
    with pytest.warns(UserWarning, match=r"Guest\|weather is 0 in all 1,000 rows"):
        vwjson.read(LOG_PATH).to_dense({"Guest": ["visits", "weather"]})


@pytest.mark.parametrize("rows", ROW_KINDS)
def test_targets_align_with_matrix_rows(rows):
    batch = vwjson.read(LOG_PATH)
    targets = batch.targets(rows)
    assert {len(column) for column in targets.values()} == {batch.to_scipy(rows).shape[0]}
    has_cost = ~np.isnan(targets["cost"])
    assert targets["event"][has_cost].tolist() == list(range(200))
    chosen = batch.to_scipy(rows, keep="D")[has_cost]
    assert (chosen != batch.to_scipy("decisions", keep="D")).nnz == 0


def test_targets_include_list_columns_and_weight():
    batch = vwjson.parse("\n".join(pair.ujson for pair in generate_events("cs_ldf", 9)))
    targets = batch.targets("actions")
    is_action = batch.labels["type"] != vwjson.Role.SHARED
    expected = [
        costs
        for costs, is_selected in zip(batch.labels["costs"], is_action, strict=True)
        if is_selected
    ]
    assert [costs.tobytes() for costs in targets["costs"]] == [
        costs.tobytes() for costs in expected
    ]
    assert targets["weight"].tolist() == [1] * len(expected)
