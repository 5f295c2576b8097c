"""The overrides inside simdjson are called. test_simdjson_kernels.py checks their results."""

import platform
import sys

import pytest

from vwjson.core._core import SIMDJSON_OVERRIDES


@pytest.mark.may_skip
@pytest.mark.skipif(
    platform.machine() != "x86_64" or sys.platform == "win32", reason="needs GCC or Clang on x86-64"
)
def test_vector_kernels_call_each_override():
    assert SIMDJSON_OVERRIDES == {"numbers": 2, "strings": 2}
