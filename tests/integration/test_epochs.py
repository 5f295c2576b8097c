"""`TorchDataset`: equal item counts across ranks, and resuming an epoch."""

import gzip
import json
import math
import os
import subprocess
import sys
from itertools import islice

import numpy as np
import pytest

import vwjson
from tests.support.events import to_json_lines
from vwjson.scan.execution import source_reader

pytestmark = pytest.mark.filterwarnings("ignore:This DataLoader will create", "ignore:skipped")

torch = pytest.importorskip("torch")
StatefulDataLoader = pytest.importorskip("torchdata.stateful_dataloader").StatefulDataLoader

EVENT_COUNT = 1001
SOURCE_NAMES = ["log.json", "log.json.gz", "log.arrow", "log.parquet", "log.npz", "batch"]


@pytest.fixture(scope="module")
def logs(tmp_path_factory):
    """Sources by name. Each event's label is its number, sizes vary, and some lines are invalid."""
    directory = tmp_path_factory.mktemp("logs")
    events = [
        {"_label_simple": i, "n": {"i": i + 1}, "_text": "w " * (i // 9)}
        for i in range(EVENT_COUNT)
    ]
    text = "".join(
        to_json_lines(event, "{bad") if i % 50 == 0 else to_json_lines(event)
        for i, event in enumerate(events)
    )
    (directory / "log.json").write_text(text)
    (directory / "log.json.gz").write_bytes(gzip.compress(text.encode()))
    batch = vwjson.parse(text, on_error="skip")
    for name in ("log.arrow", "log.parquet", "log.npz"):
        vwjson.convert(batch, directory / name)
    return {name: directory / name for name in SOURCE_NAMES} | {"batch": batch}


def get_event_numbers(items):
    return [item[-1]["label"].int().tolist() for item in items]


def make_dataset(source, batch_size=50, **options):
    return vwjson.TorchDataset(source, batch_size, on_error="skip", shuffle_buffer=200, **options)


@pytest.mark.parametrize("source_name", SOURCE_NAMES)
@pytest.mark.parametrize("shuffle", [False, True])
@pytest.mark.parametrize(("world_size", "batch_size"), [(2, 50), (8, 25), (3, 1), (7, 4096)])
def test_ranks_get_equal_item_counts_and_each_event_once(
    logs, source_name, shuffle, world_size, batch_size
):
    options = {"shuffle": shuffle, "world_size": world_size, "transform": lambda batch: batch}
    rank_items = [
        list(make_dataset(logs[source_name], batch_size, rank=rank, **options))
        for rank in range(world_size)
    ]
    assert {len(items) for items in rank_items} == {
        math.ceil(EVENT_COUNT / (world_size * batch_size))
    }
    assert {sum(map(len, items)) for items in rank_items} <= {
        EVENT_COUNT // world_size,
        EVENT_COUNT // world_size + 1,
    }
    assert batch_size == 1 or all(
        0 < len(item) <= batch_size for items in rank_items for item in items
    )
    concatenated = vwjson.Batch.concat(item for items in rank_items for item in items)
    assert concatenated[np.argsort(concatenated.labels["label"])] == logs["batch"]
    assert (concatenated == logs["batch"]) != shuffle
    assert concatenated.skipped["error"] == (21 if "json" in source_name else 0)


def test_rank_without_events_gets_empty_item(logs):
    rank_items = [
        get_event_numbers(make_dataset(logs["batch"][:2], rank=rank, world_size=3))
        for rank in range(3)
    ]
    assert rank_items == [[[]], [[0]], [[1]]]
    assert get_event_numbers(make_dataset(logs["batch"][:0])) == []


def test_memory_mapped_file_is_shuffled_globally(logs):
    first_item = get_event_numbers(make_dataset(logs["log.arrow"], shuffle=True))[0]
    assert {number * 5 // EVENT_COUNT for number in first_item} == set(range(5))


@pytest.mark.parametrize("source_name", ["log.json", "log.json.gz", "log.arrow", "log.parquet"])
@pytest.mark.parametrize("shuffle", [False, True])
@pytest.mark.parametrize("rank_options", [{}, {"rank": 1, "world_size": 2}])
def test_epoch_resumes_from_state_after_any_item(logs, source_name, shuffle, rank_options):
    original = make_dataset(logs[source_name], shuffle=shuffle, **rank_options)
    original.set_epoch(3)
    states = [original.state_dict()]
    expected = []
    for item in original:
        states.append(json.loads(json.dumps(original.state_dict())))
        expected += get_event_numbers([item])
    resumed = make_dataset(logs[source_name], shuffle=shuffle, **rank_options)
    for item_count, state in enumerate(states):
        resumed.load_state_dict(state)
        assert get_event_numbers(islice(resumed, 2)) == expected[item_count : item_count + 2]
        resumed.load_state_dict(resumed.state_dict())
        assert get_event_numbers(resumed) == expected[item_count + 2 :]
    resumed.load_state_dict(states[-1])
    resumed.set_epoch(4)
    assert len(get_event_numbers(resumed)) == len(expected)


@pytest.mark.parametrize(
    ("source_name", "worker_count"), [("log.json", 0), ("log.json", 2), ("log.arrow", 2)]
)
def test_stateful_data_loader_resumes_epoch(logs, source_name, worker_count):
    def make_loader():
        dataset = make_dataset(
            logs[source_name], shuffle=True, dense={"n": "i"}, namespaces=["n", " "]
        )
        context = {"multiprocessing_context": "fork"} if worker_count else {}
        return StatefulDataLoader(dataset, None, num_workers=worker_count, **context)

    original, resumed, resumed_at_end = make_loader(), make_loader(), make_loader()
    expected = get_event_numbers(original)
    resumed_at_end.load_state_dict(original.state_dict())
    consumed = get_event_numbers(islice(original, 7))
    resumed.load_state_dict(original.state_dict())
    remaining = list(resumed)
    assert consumed + get_event_numbers(remaining) == expected == get_event_numbers(resumed)
    assert all(torch.equal(dense[:, 0], labels["label"] + 1) for _, dense, labels in remaining)
    for loader in (
        original,
        resumed_at_end,
    ):  # A state from the end of an epoch starts the next epoch.
        loader.dataset.set_epoch(1)
    assert get_event_numbers(resumed_at_end) == get_event_numbers(original) != expected


def test_resumed_epoch_does_not_reread_finished_partitions(logs, monkeypatch):
    original = make_dataset(logs["log.json"])
    resumed = make_dataset(logs["log.json"])
    spans = []
    list(islice(original, 15))
    resumed.load_state_dict(original.state_dict())
    original_open = source_reader.open_source

    def record_span(source, span, *args):
        spans.append(span)
        return original_open(source, span, *args)

    monkeypatch.setattr(source_reader, "open_source", record_span)
    assert get_event_numbers(resumed)[0][0] == 750
    assert min(span.start for span in spans) > logs["log.json"].stat().st_size // 2


def test_incompatible_or_unavailable_state_is_rejected(logs):
    state = make_dataset(logs["log.json"]).state_dict()
    with pytest.raises(ValueError, match="batch_size 50, which is now 60"):
        make_dataset(logs["log.json"], 60).load_state_dict(state)
    with pytest.raises(ValueError, match="saved with input"):
        make_dataset(logs["log.arrow"]).load_state_dict(state)
    first, second = (make_dataset(vwjson.parse([{"a": n}] * 9)) for n in (1, 2))
    with pytest.raises(ValueError, match="saved with input"):
        second.load_state_dict(first.state_dict())
    used_by_workers = make_dataset(logs["log.json"])
    list(
        torch.utils.data.DataLoader(
            used_by_workers, None, num_workers=1, multiprocessing_context="fork"
        )
    )
    with pytest.raises(RuntimeError, match="StatefulDataLoader"):
        used_by_workers.state_dict()


def test_input_changed_after_counting_raises_os_error(tmp_path):
    path = tmp_path / "log.json.gz"
    path.write_bytes(gzip.compress(b"{}\n" * 100, 0))
    dataset = make_dataset(path, rank=1, world_size=2)
    path.write_bytes(gzip.compress(b"{}    \n" * 90, 0))
    with pytest.raises(OSError, match="changed while it was read"):
        list(dataset)
    stored_path = tmp_path / "log.arrow"
    vwjson.convert(path, stored_path)
    dataset = make_dataset(stored_path)
    vwjson.convert(path, stored_path, overwrite=True)
    with pytest.raises(OSError, match="changed while it was read"):
        list(dataset)


def test_ddp_training_loop_gives_same_model_on_both_ranks(logs, tmp_path):
    script = """
import sys, torch, vwjson
rank, store, log = int(sys.argv[1]), *sys.argv[2:]
torch.distributed.init_process_group("gloo", "file://" + store, rank=rank, world_size=2)
model = torch.nn.parallel.DistributedDataParallel(torch.nn.EmbeddingBag(2**8, 1, mode="sum"))
optimizer = torch.optim.SGD(model.parameters(), 1e-7)
dataset = vwjson.TorchDataset(log, 50, shuffle=True, bits=8, on_error="skip")
workers = {"num_workers": 2, "multiprocessing_context": "fork"} if rank else {}
seen = []
for bags, labels in torch.utils.data.DataLoader(dataset, batch_size=None, **workers):
    optimizer.zero_grad()
    (model(*bags)[:, 0] - labels["label"]).square().mean().backward()
    optimizer.step()
    seen += labels["label"].tolist()
print([seen, model.module.weight.tolist()])
torch.distributed.destroy_process_group()
"""
    env = {**os.environ, "GLOO_SOCKET_IFNAME": "lo" if sys.platform == "linux" else "lo0"}
    interpreter_command = [sys.executable, "-W", "ignore", "-c", script]
    commands = [
        [*interpreter_command, rank, tmp_path / "store", logs["log.json.gz"]] for rank in "01"
    ]
    processes = [subprocess.Popen(command, stdout=subprocess.PIPE, env=env) for command in commands]
    try:
        outputs = [json.loads(process.communicate(timeout=90)[0]) for process in processes]
    finally:
        for process in processes:
            process.kill()
    (first_labels, first_weights), (second_labels, second_weights) = outputs
    assert sorted(first_labels + second_labels) == list(range(EVENT_COUNT))
    assert first_weights == second_weights
