"""Access to the decisions of a batch."""

import numpy as np


def assert_decision_columns(batch, **expected):
    columns = batch.decisions()
    for name, values in expected.items():
        np.testing.assert_array_equal(columns[name], values, err_msg=name)


def get_decision_feature_indices(batch):
    return batch.to_scipy("decisions").tolil().rows.tolist()
