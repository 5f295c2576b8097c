"""A `ScanPlan` is data: it is immutable, it pickles, and its partitions make up the input."""

import dataclasses
import io
import pickle

import pytest

import vwjson
from tests.support.events import make_cb_event, to_json_lines
from vwjson.datasets.base import Batching
from vwjson.datasets.parsed import ParsedDataset
from vwjson.scan.options import resolve_options
from vwjson.scan.plan import COLUMNS
from vwjson.scan.planner import plan_scan
from vwjson.sources.resolve import find_sources

OPTIONS = {"format": "dsjson", "select": vwjson.Select(sample=0.5, drop="Guest|mood")}


@pytest.fixture
def log(tmp_path):
    path = tmp_path / "log.json"
    path.write_text(to_json_lines(*map(make_cb_event, range(200))))
    return path


def read_batch(dataset):
    (batch,) = dataset.read_batches(Batching(yields_empty_batch=True))
    return batch


def test_plan_is_immutable(log):
    plan = plan_scan(find_sources(log), resolve_options(**OPTIONS), COLUMNS)
    with pytest.raises(dataclasses.FrozenInstanceError):
        plan.sources = ()


def test_unpickled_plan_gives_the_same_batch_on_each_execution(log):
    plan = plan_scan(find_sources(log), resolve_options(**OPTIONS), COLUMNS)
    dataset = ParsedDataset(pickle.loads(pickle.dumps(plan)))
    assert read_batch(dataset) == read_batch(dataset) == vwjson.read(log, **OPTIONS)


def test_partitions_of_a_plan_make_up_the_input(log):
    settings = resolve_options(**OPTIONS).with_partitioning("a task")
    partitions = ParsedDataset(plan_scan(find_sources(log), settings, COLUMNS)).split_by_size(5000)
    assert len(partitions) > 5
    assert vwjson.Batch.concat([*map(read_batch, partitions)]) == vwjson.read(log, **OPTIONS)


def test_pre_scan_leaves_a_stream_at_the_position_where_it_started():
    stream = io.BytesIO(b'{"y":0}\n{"y":1,"a":2}\n')
    stream.readline()
    assert vwjson.read(stream, format=vwjson.Records(label="y")).labels["label"].tolist() == [1]
