"""Markers for tests that need something that a machine may lack."""

import pytest

from tests.support.paths import SHARED_DIRECTORY

# For a whole module: `pytestmark = SHARED_DATA_MARKS`.
SHARED_DATA_MARKS = [
    pytest.mark.may_skip,
    pytest.mark.skipif(not SHARED_DIRECTORY.is_dir(), reason="third-party sample data is absent"),
]


def requires_shared_data(test):
    """Skip `test` if `SHARED_DIRECTORY` is absent, also under `--strict-skips`."""
    for mark in SHARED_DATA_MARKS:
        test = mark(test)
    return test
