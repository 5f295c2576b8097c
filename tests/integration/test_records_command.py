"""The commands with `--format records`."""

import gzip
import json

import pytest

import vwjson
from tests.support.cli import run_cli
from tests.support.events import to_json_lines
from tests.support.record_samples import (
    CLICK_FLAGS,
    make_click_records,
)
from vwjson import Records

pytestmark = pytest.mark.usefixtures("in_tmp_path")


def test_learner_flags_determine_label_type_and_classes(tmp_path):
    (tmp_path / "log.json").write_text(
        to_json_lines({"y": "dog", "a": 1}, {"y": "cat", "b": 1}) * 20
    )
    learner = ["--oaa", "2", "--named_labels", "cat,dog"]
    batch = vwjson.read("log.json", format=Records(label="y"), vw_args=learner)
    assert (batch.label_type, batch.labels["label"][:2].tolist()) == ("multiclass", [2, 1])
    result = run_cli("vw", "log.json", "--format", "records", "--label", "y", *learner, "-p", "p")
    assert result.returncode == 0, result.stderr
    assert (tmp_path / "p").read_text().split()[-2:] == ["dog", "cat"]
    with pytest.raises(ValueError, match="differ"):
        vwjson.read("log.json", format=Records(label="y", classes=["dog", "cat"]), vw_args=learner)


def test_commands_accept_mapping_and_omit_dropped_fields(tmp_path):
    (tmp_path / "log.json.gz").write_bytes(
        gzip.compress(to_json_lines(*make_click_records(50)).encode())
    )
    for arguments, expected in [
        (["stats"], "user.geo"),
        (["validate"], "50 events: 0 errors"),
        (["explain", "--line", "2", "--namespaces", "ad=price"], "ad "),
        (["convert", "-o", "-", "--to", "ujson", "--tag", "_id"], '"_tag":"r49"'),
        (["convert", "-o", "-", "--to", "vw"], "|user.geo"),
    ]:
        result = run_cli(*arguments, "log.json.gz", *CLICK_FLAGS)
        assert (result.returncode, expected in result.stdout) == (0, True), result
        assert "mail" not in result.stdout.replace("dropped user.mail (50)", "")
    result = run_cli("stats", "log.json.gz", "--label", "clicked")
    assert (result.returncode, "requires --format records" in result.stderr) == (2, True)
    label = ["--label", "cost=price, action=user.id"]
    result = run_cli("convert", "log.json.gz", "-o", "-", "--to", "ujson", *CLICK_FLAGS[:2], *label)
    assert json.loads(result.stdout.split()[0])["_label_cb"].keys() == {"action", "cost"}
