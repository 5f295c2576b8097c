"""Sources that fail during a read, and the resources that an iterator holds."""

import gc
import gzip
import io
import itertools
import os
import threading

import pytest

import vwjson
from tests.support.events import make_cb_event, to_json_lines

LOG = to_json_lines(*map(make_cb_event, range(50))).encode()


@pytest.mark.parametrize("threads", [1, 2])
def test_file_truncated_during_read_raises_os_error(threads, tmp_path):
    path = tmp_path / "log"
    path.write_bytes(LOG * 100)
    batches = vwjson.iter_batches(path, 1, format="dsjson", block_size=1000, threads=threads)
    next(batches)
    os.truncate(path, len(LOG) * 50)
    with pytest.raises(OSError, match="shrank"):
        list(batches)


@pytest.mark.parametrize("encode", [bytes, lambda data: gzip.compress(data, 0)])
def test_file_object_error_propagates_unchanged(encode):
    class FailingStream(io.BytesIO):
        def read(self, size):
            if self.tell() > 200_000:
                raise ConnectionResetError("gone")
            return super().read(size)

    with pytest.raises(ConnectionResetError, match="gone"):
        vwjson.read(
            FailingStream(encode(LOG * 100)), format="dsjson", on_error="skip", block_size=9000
        )


def test_broken_symlink_raises_file_not_found_error(tmp_path):
    (tmp_path / "log").symlink_to(tmp_path / "gone")
    with pytest.raises(FileNotFoundError):
        vwjson.read(tmp_path)


def test_abandoned_iterator_releases_threads_and_file(tmp_path):
    (tmp_path / "log").write_bytes(LOG * 100)
    gc.collect()
    thread_count = threading.active_count()
    descriptor_count = len(os.listdir("/dev/fd"))
    batches = vwjson.iter_batches(tmp_path / "log", 1, format="dsjson", threads=3, block_size=999)
    assert len(list(itertools.islice(batches, 10))) == 10
    assert threading.active_count() > thread_count
    del batches
    assert threading.active_count() == thread_count
    assert len(os.listdir("/dev/fd")) == descriptor_count


def test_read_ahead_is_bounded():
    stream = io.BytesIO(LOG * 1000)
    batches = vwjson.iter_batches(stream, 1, format="dsjson", threads=2, block_size=10_000)
    next(batches)
    assert stream.tell() < 200_000
