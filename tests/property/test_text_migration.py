"""Generated VW text keeps its meaning after migration and reserialization."""

import json

import pytest

import vwjson
from tests.support.text_generator import TEXT_CASES, generate_text
from tests.support.text_migration import migrate_text

pytestmark = pytest.mark.usefixtures("in_tmp_path")


@pytest.mark.parametrize("hashing", ["", "--hash_seed 9", "--chain_hash", "--hash all"])
@pytest.mark.parametrize("name", TEXT_CASES)
def test_migrated_text_is_equal_after_json_reserialization(name, hashing):
    def reject_duplicate_keys(pairs):
        assert len(dict(pairs)) == len(pairs)
        return dict(pairs)

    flags = f"{TEXT_CASES[name].learner} {hashing} -b 32"
    text = "".join(generate_text(name, 100, hashing, default_namespace="all" not in hashing))
    ujson_lines = migrate_text(text, flags).split("\n")[:-1]
    events = [json.loads(line, object_pairs_hook=reject_duplicate_keys) for line in ujson_lines]
    options = {"vw_args": flags, "label_type": TEXT_CASES[name].label_type}
    reparsed = vwjson.parse("\n".join(map(json.dumps, events)), **options)
    assert reparsed == vwjson.parse(text, format="vw", **options)
    if not hashing:
        validator = pytest.importorskip("jsonschema").Draft202012Validator(vwjson.schema())
        for event in events[:10]:
            validator.validate(event)
