"""`vwjson.sklearn.Hasher` follows scikit-learn's transformer protocol."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.utils import estimator_checks

import vwjson
from tests.support.click_frame import CLICK_FRAME, CLICK_LABELS, FRAME_MAPPING
from vwjson.sklearn import Hasher


def are_matrices_equal(left, right):
    return left.shape == right.shape and (left != right).nnz == 0


@pytest.mark.parametrize(
    "check",
    """
    check_estimator_cloneable check_estimator_repr check_estimator_tags_renamed
    check_valid_tag_types
    check_no_attributes_set_in_init check_parameters_default_constructible check_mixin_order
    check_get_params_invariance check_set_params check_do_not_raise_errors_in_init_or_set_params
    """.split(),
)
def test_hasher_passes_estimator_checks_without_numeric_input(check):
    getattr(estimator_checks, check)("Hasher", Hasher())


def test_transform_of_frames_and_dicts_equals_read():
    hashing = {"bits": 12, "hash_seed": 5, "hash": "all", "chain_hash": True}
    batch = vwjson.read(CLICK_FRAME, format=vwjson.Records(**FRAME_MAPPING), **hashing)
    expected = batch.to_scipy(interactions=["UA"], constant=True)
    hasher = Hasher(**hashing, **FRAME_MAPPING, interactions=["UA"], constant=True)
    assert are_matrices_equal(hasher.transform(CLICK_FRAME), expected)
    assert are_matrices_equal(clone(hasher).fit_transform(CLICK_FRAME.to_dict("records")), expected)
    assert are_matrices_equal(
        pickle.loads(pickle.dumps(hasher.fit(CLICK_FRAME))).transform(CLICK_FRAME[7:9]),
        expected[7:9],
    )
    assert hasher.transform([]).shape == (0, 4096)


def test_label_is_excluded_and_misspelled_label_raises():
    labelled = CLICK_FRAME.assign(clicked=np.where(CLICK_LABELS, "yes", "no"))
    hasher = Hasher(label="clicked").fit(labelled)
    assert are_matrices_equal(hasher.transform(labelled), Hasher().transform(CLICK_FRAME))
    assert are_matrices_equal(hasher.transform(CLICK_FRAME), Hasher().transform(CLICK_FRAME))
    for method in ("fit", "fit_transform", "transform"):
        with pytest.raises(ValueError, match='did you mean "clicked"'):
            getattr(Hasher(label="click"), method)(labelled)
    with pytest.raises(TypeError, match="names of fields"):
        Hasher().transform(CLICK_FRAME.to_numpy())


def test_categorical_columns_from_fit_apply_to_dicts():
    frame = pd.DataFrame({"shop": pd.Categorical([7, 8]), "y": pd.Categorical([0, 1])})
    hasher = vwjson.sklearn.Hasher(label="y")
    assert (hasher.fit_transform(frame)[:1] != hasher.transform([{"shop": 7}])).nnz == 0
