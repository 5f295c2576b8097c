"""Objects and states that version 0.2.0 stored open with the same results.

Each fixture in fixtures/0.2.0 was written by that release, together with the result that it
gave then.
"""

import json
import pickle
import shutil

import pandas as pd
import pytest

import vwjson
from tests.support.events import make_cb_event, to_json_lines
from tests.support.paths import FIXTURES_DIRECTORY
from vwjson.migration.tree.receipts import get_file_state

RELEASE_DIRECTORY = FIXTURES_DIRECTORY / "0.2.0"
DSJSON_LOG = RELEASE_DIRECTORY / "archive/dsjson/04.dsjson"


def load_pickle(name):
    return pickle.loads((RELEASE_DIRECTORY / f"{name}.pickle").read_bytes())


def to_csr_lists(matrix):
    return {name: getattr(matrix, name).tolist() for name in ("indptr", "indices", "data")}


def get_event_ids(batch):
    return list(batch.meta_column("EventId"))


def test_pickled_batch_equals_a_new_read():
    batch = load_pickle("batch")
    assert batch == vwjson.read(DSJSON_LOG, format="dsjson", bits=20, names=True, on_error="skip")
    assert (len(batch), batch.skipped) == (13, {"no_examples": 1, "error": 1})
    assert (batch.errors[0].line, batch.errors[0].code) == (15, "syntax")
    assert batch.to_scipy("actions", interactions="GD").shape == (26, 2**20)


def test_pickled_select_selects_the_same_events():
    batch = vwjson.read(DSJSON_LOG, format="dsjson", select=load_pickle("select"), on_error="skip")
    expected = load_pickle("select_result")
    assert 0 < len(batch) < 12
    assert (batch, batch.skipped) == (expected, expected.skipped)


def test_pickled_select_keeps_its_reward_options():
    expected = vwjson.Select(rewards="max", reward_window="10m", default_reward=-1)
    assert load_pickle("select_rewards") == expected


def test_pickled_records_gives_the_same_batch():
    batch = vwjson.read(RELEASE_DIRECTORY / "records.jsonl", format=load_pickle("records"))
    assert batch == load_pickle("records_result")
    assert batch.labels["label"].tolist() == [2, 1, 2]


@pytest.mark.parametrize("name", ["hasher", "hasher_dotted"])
def test_pickled_hasher_gives_the_same_matrix(name):
    hasher = load_pickle(name)
    expected = json.loads((RELEASE_DIRECTORY / f"{name}.json").read_text())
    frame = pd.DataFrame(expected["columns"]).astype({"size": "category"})
    dicts = json.loads(frame.to_json(orient="records"))
    assert to_csr_lists(hasher.transform(frame)) == expected["frame_matrix"]
    assert to_csr_lists(hasher.transform(dicts)) == expected["dict_matrix"]


@pytest.mark.parametrize(
    ("name", "source", "batch_size", "options"),
    [
        (
            "log",
            "migrated/dsjson/04.json",
            3,
            {"select": vwjson.Select(since="2026-05-04T08:01", drop="Guest|mood"), "bits": 20},
        ),
        ("stored", "cb.arrow", 1, {}),
    ],
)
def test_torch_dataset_state_resumes_the_same_epoch(name, source, batch_size, options):
    saved = json.loads((RELEASE_DIRECTORY / "torch_states.json").read_text())[name]
    dataset = vwjson.TorchDataset(
        RELEASE_DIRECTORY / source,
        batch_size,
        shuffle=True,
        seed=7,
        shuffle_buffer=6,
        transform=get_event_ids,
        **options,
    )
    dataset.load_state_dict(saved["state"])
    assert list(dataset) == saved["remaining_items"]


@pytest.fixture
def migrated_tree(tmp_path):
    """Copy the archive and its outputs, with receipts that describe the copies."""
    for name in ("archive", "migrated"):
        shutil.copytree(RELEASE_DIRECTORY / name, tmp_path / name)
    for path in tmp_path.rglob(".*.receipt"):
        receipt = json.loads(path.read_text().replace("/ROOT", str(tmp_path)))
        (output,) = path.parent.glob("*.json")
        receipt["source_state"] = get_file_state(receipt["source"], None)
        receipt["output_state"] = get_file_state(str(output), None)
        receipt["rejects_state"] = get_file_state(f"{output}.rejects", None)
        path.write_text(json.dumps(receipt))
    return tmp_path


TEXT_OPTIONS = {"format": "vw", "vw_args": "--loss_function logistic --hash_seed 5"}


@pytest.mark.parametrize(
    ("kind", "options", "expected_counts"),
    [("dsjson", {"format": "dsjson"}, (15, 13, 1)), ("text", TEXT_OPTIONS, (2, 2, 0))],
)
def test_receipt_shows_that_its_output_is_current(
    migrated_tree, kind, options, expected_counts, monkeypatch
):
    # Nothing is migrated.
    monkeypatch.delattr("vwjson.migration.execution.output_writer.rewrite_events")
    source, destination = migrated_tree / "archive" / kind, migrated_tree / "migrated" / kind
    for _ in range(2):
        report = vwjson.migrate(source, destination, resume=True, **options)
        assert [file.status for file in report.files] == ["already done"]
        assert (report.lines, report.events, report.rejects) == expected_counts


def test_receipt_allows_migration_with_different_flags(migrated_tree):
    source, destination = migrated_tree / "archive/dsjson", migrated_tree / "migrated/dsjson"
    report = vwjson.migrate(source, destination, "dsjson", "ccb", resume=True, on_error="skip")
    assert (report.files[0].status, report.events) == ("migrated", 13)
    assert vwjson.read(destination).label_type == "ccb"


def test_receipt_allows_resume_after_repaired_log_grows(migrated_tree):
    source, destination = migrated_tree / "archive/dsjson", migrated_tree / "migrated/dsjson"
    rejects = destination / "04.json.rejects"
    repaired_text = rejects.read_text().replace(",}", "}")
    rejects.write_text(repaired_text)
    vwjson.migrate(rejects, destination, format="dsjson")
    with open(source / "04.dsjson", "a") as file:
        file.write(to_json_lines(make_cb_event(99)))
    report = vwjson.migrate(source, destination, format="dsjson", resume=True, on_error="skip")
    assert (report.events, report.rejects, rejects.read_text()) == (15, 0, repaired_text)
