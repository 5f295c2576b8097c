"""`Batch.to_torch` and `TorchDataset`, with real DataLoaders."""

import gzip
import io
import json

import numpy as np
import pytest

import vwjson
from tests.support.events import make_cb_event, to_json_lines
from tests.support.loaders import drain_loader

torch = pytest.importorskip("torch")

pytestmark = pytest.mark.filterwarnings("ignore:This DataLoader will create")

EVENT_COUNT = 3000


@pytest.fixture(scope="module")
def log_directory(tmp_path_factory):
    """Events numbered by their label, in a long, a short, a compressed and a JSON array file."""
    path = tmp_path_factory.mktemp("log")
    events = [{"_label_simple": i, "n": i + 1, "_text": "w " * (i % 7)} for i in range(EVENT_COUNT)]
    (path / "a.json").write_text(to_json_lines(*events[:2400]))
    (path / "b.json").write_text(to_json_lines(events[2400]))
    (path / "c.json.gz").write_bytes(gzip.compress(to_json_lines(*events[2401:2700]).encode()))
    (path / "d.json").write_text(json.dumps(events[2700:], indent=1))
    (path / "e.json").write_text("")
    return path


def collect_event_numbers(items):
    event_numbers = []
    for bags, labels in items:
        assert torch.equal(bags.per_sample_weights[bags.offsets], labels["label"] + 1)
        event_numbers += labels["label"].int().tolist()
    return event_numbers


def make_loader(dataset, workers, **options):
    return torch.utils.data.DataLoader(dataset, batch_size=None, num_workers=workers, **options)


@pytest.mark.parametrize(
    "matrix_options", [{}, {"rows": "actions", "interactions": ["GD"], "constant": True}]
)
def test_embedding_bag_equals_matrix_product(matrix_options):
    batch = vwjson.parse(to_json_lines(*map(make_cb_event, range(9))), format="dsjson", bits=8)
    bag = torch.nn.EmbeddingBag(2**8, 3, mode="sum")
    expected = batch.to_scipy(**matrix_options) @ bag.weight.detach().numpy()
    np.testing.assert_allclose(bag(*batch.to_torch(**matrix_options)).detach(), expected, atol=1e-4)


@pytest.mark.parametrize(("bits", "dtype"), [(31, torch.int32), (32, torch.int64)])
def test_wide_indices_stay_positive(bits, dtype):
    batch = vwjson.parse('{"4294967295":1}\n{}', bits=bits)
    bags = batch.to_torch()
    assert (bags.input.tolist(), bags.offsets.tolist()) == ([2**bits - 1], [0, 1])
    assert bags.input.dtype == bags.offsets.dtype == dtype


def test_single_process_reads_in_order(log_directory):
    assert collect_event_numbers(vwjson.TorchDataset(log_directory, 128)) == list(
        range(EVENT_COUNT)
    )


@pytest.mark.parametrize("shuffle", [False, True])
def test_ranks_and_workers_read_each_event_once(log_directory, shuffle):
    seen = []
    for rank, workers in enumerate([2, 0, 3]):
        options = {"shuffle": shuffle, "shuffle_buffer": 300, "rank": rank, "world_size": 3}
        dataset = vwjson.TorchDataset(log_directory, 128, in_step=shuffle, **options)
        items = list(
            make_loader(dataset, workers, multiprocessing_context="fork" if workers else None)
        )
        assert sum(len(bags.offsets) != 128 for bags, _ in items) <= max(workers, 1)
        assert len(collect_event_numbers(items)) > EVENT_COUNT / 6
        seen += collect_event_numbers(items)
    assert sorted(seen) == list(range(EVENT_COUNT))


def test_shuffle_depends_on_seed_and_epoch_with_persistent_workers(log_directory):
    dataset = vwjson.TorchDataset(log_directory, 500, shuffle=True, seed=1)
    batches = make_loader(dataset, 2, persistent_workers=True)
    orders = []
    for epoch in (0, 1, 0):
        dataset.set_epoch(epoch)
        orders.append(collect_event_numbers(batches))
    assert orders[0] == orders[2] != orders[1]
    assert sorted(orders[1]) == list(range(EVENT_COUNT))
    assert np.mean(np.diff(orders[0]) == 1) < 0.02
    assert orders[0] != collect_event_numbers(
        make_loader(vwjson.TorchDataset(log_directory, 500, shuffle=True, seed=2), 2)
    )


@pytest.mark.parametrize(("rows", "count"), [("examples", 9), ("actions", 6), ("decisions", 3)])
def test_labels_are_aligned_with_bags(tmp_path, rows, count):
    (tmp_path / "log").write_text(to_json_lines(*map(make_cb_event, range(3))))
    ((bags, labels),) = vwjson.TorchDataset(tmp_path / "log", format="dsjson", rows=rows)
    assert {len(bags.offsets), *map(len, labels.values())} == {count}
    has_cost = ~labels["cost"].isnan()
    assert labels["cost"][has_cost].tolist() == (-labels["event"][has_cost]).tolist() == [0, -1, -2]


@pytest.mark.parametrize("valid_count", [0, 8, 9])
def test_transform_receives_count_of_all_bad_lines(tmp_path, valid_count):
    (tmp_path / "a").write_text(to_json_lines(*["{}"] * valid_count, "{bad"))
    (tmp_path / "b").write_text(to_json_lines("{bad"))
    for seed in range(4):
        options = {"shuffle": True, "shuffle_buffer": 4, "seed": seed, "on_error": "skip"}
        batches = list(vwjson.TorchDataset(tmp_path, 4, transform=lambda batch: batch, **options))
        concatenated = vwjson.Batch.concat(batches)
        assert (len(concatenated), concatenated.skipped["error"], len(concatenated.errors)) == (
            valid_count,
            2,
            2,
        )


def test_bad_line_in_worker_is_reported_with_position(tmp_path):
    (tmp_path / "log").write_text(to_json_lines("{}", '{"_oops":1}'))
    with pytest.raises(ValueError, match=r"log:2: \$._oops"):
        drain_loader(make_loader(vwjson.TorchDataset(tmp_path), 1))
    with pytest.warns(UserWarning, match="skipped 1 bad lines, first .*log:2"):
        assert len(list(vwjson.TorchDataset(tmp_path, on_error="skip"))) == 1


def test_unpartitionable_source_and_invalid_options_are_rejected(log_directory):
    with pytest.raises(ValueError, match="is a stream"):
        vwjson.TorchDataset(io.BytesIO(b"{}"))
    with pytest.raises(ValueError, match="shards itself"):
        vwjson.TorchDataset(log_directory, shard=(0, 2))
    with pytest.raises(ValueError, match="must be passed together"):
        vwjson.TorchDataset(log_directory, rank=1)
    with pytest.raises(ValueError, match="rows must be"):
        vwjson.TorchDataset(log_directory, rows="events")
