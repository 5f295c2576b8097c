"""`vwjson schema`."""

from jsonschema import Draft202012Validator

import vwjson
from tests.support.cli import run_cli
from tests.support.paths import REPOSITORY_ROOT


def test_shipped_schema_is_valid_and_current():
    Draft202012Validator.check_schema(vwjson.schema())
    shipped = (REPOSITORY_ROOT / "schemas/ujson.schema.json").read_text()
    assert shipped == run_cli("schema").stdout, "run `make schema`"
