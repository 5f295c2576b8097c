"""Every reader, including PyTorch, Dask and fsspec, detects a damaged stored batch."""

import pickle

import pytest
import torch

import vwjson
from tests.support.damaged_files import STORED_SUFFIXES, write_with_damaged_value
from tests.support.loaders import drain_loader

pytestmark = pytest.mark.usefixtures("in_tmp_path")


READERS = {
    "read": vwjson.read,
    "iter_batches": lambda path: list(vwjson.iter_batches(path, 7, threads=2)),
    "shards": lambda path: [vwjson.read(path, shard=(index, 5)) for index in range(5)],
    "dataset": lambda path: list(vwjson.TorchDataset(path, 16)),
    "shuffled": lambda path: list(vwjson.TorchDataset(path, 16, shuffle=True)),
    "unpickled": lambda path: list(pickle.loads(pickle.dumps(vwjson.TorchDataset(path, 16)))),
    "dask": lambda path: vwjson.dask.read_batches(path, partition_bytes=9000).compute(
        scheduler="threads"
    ),
    "convert": lambda path: vwjson.convert(path, "output.arrow"),
    "stream_arrow": lambda path: vwjson.stream_arrow(path).read_all(),
    "url": lambda path: vwjson.read(f"local://{path.resolve()}"),
}


@pytest.mark.parametrize("suffix", STORED_SUFFIXES)
@pytest.mark.parametrize("reader", READERS)
def test_reader_of_damaged_value_raises_parse_error(suffix, reader):
    with pytest.raises(vwjson.ParseError, match=rf"damaged\.{suffix}.*(checksum mismatch|CRC)"):
        READERS[reader](write_with_damaged_value(suffix))


def test_loader_worker_reading_damaged_value_raises_value_error():
    dataset = vwjson.TorchDataset(write_with_damaged_value("arrow"), 16, shuffle=True)
    loader = torch.utils.data.DataLoader(dataset, None, num_workers=2)
    with pytest.raises(ValueError, match=r"damaged\.arrow.*checksum mismatch"):
        drain_loader(loader)
