"""Prefetching and retries, against a real HTTP server and moto's S3 server."""

import gzip
import itertools
import signal
import subprocess
import sys
import threading
import time
from functools import partial

import pytest

import vwjson
from tests.support.events import make_cb_event, to_json_lines
from tests.support.servers import S3Bucket, start_s3_server, start_web_server
from vwjson.sources import prefetch

LOG = to_json_lines(*map(make_cb_event, range(600))).encode()
EXPECTED_BATCH = vwjson.parse(LOG, format="dsjson")
RANGE_SIZE = 10_000


@pytest.fixture(autouse=True)
def small_ranges(monkeypatch):
    monkeypatch.setattr(prefetch, "RANGE_BYTES", RANGE_SIZE)
    monkeypatch.setattr(prefetch, "OVERLAP_BYTES", 100)
    monkeypatch.setattr(prefetch, "MAX_CONCURRENT_REQUESTS", 4)


@pytest.fixture
def server():
    with start_web_server() as web_server:
        web_server.files["log.json"] = LOG
        web_server.headers = {"ETag": "first"}
        yield web_server


def read_dsjson(source, **options):
    return vwjson.read(source, format="dsjson", **options)


def read_with_change(change_store, url, **options):
    """Read all events, and call `change_store` after the first batch."""
    batches = vwjson.iter_batches(url, 10, format="dsjson", threads=1, block_size=1000, **options)
    first_batch = next(batches)
    change_store()
    return vwjson.Batch.concat([first_batch, *batches])


@pytest.mark.parametrize("file_count", [1, 8])
def test_ranges_and_files_are_fetched_concurrently(server, file_count):
    """The server responds only when four requests are pending."""
    lines = LOG.splitlines(keepends=True)
    if file_count > 1:
        server.files = {
            f"{i}.gz": gzip.compress(b"".join(lines[75 * i :][:75])) for i in range(file_count)
        }
    barrier = threading.Barrier(4, timeout=20)
    # A single file is first probed for range support, and that request must not be blocked.
    request_numbers = itertools.count(-1 if file_count == 1 else 0)

    def wait_for_four_requests(name):
        if 0 <= next(request_numbers) < 4:
            barrier.wait()

    server.on_get = wait_for_four_requests
    assert (
        read_dsjson([f"{server.url}/{name}" for name in server.files], threads=3) == EXPECTED_BATCH
    )
    assert not barrier.broken


def test_prefetch_stays_within_read_ahead_limit(server):
    server.files["log.json"] = LOG * 20
    batches = vwjson.iter_batches(
        f"{server.url}/log.json", 1, format="dsjson", threads=1, block_size=99
    )
    next(batches)
    assert server.bytes_sent < 64 * 1024 + 6 * (RANGE_SIZE + 100)


@pytest.mark.parametrize("headers", [{"ETag": "first"}, {}])
@pytest.mark.parametrize("shard", [None, (0, 1), (1, 2)])
def test_transient_failures_are_retried(server, headers, shard):
    server.headers = headers
    request_numbers = itertools.count()
    faults = {0: 503, 2: 500, 3: "drop", 5: 429, 6: "drop", 9: 502}
    server.get_next_fault = lambda: faults.get(next(request_numbers))
    batch = read_dsjson(f"{server.url}/log.json", shard=shard)
    assert batch == (EXPECTED_BATCH[300:] if shard == (1, 2) else EXPECTED_BATCH)[-len(batch) :]
    assert len(batch) >= 290


def test_interrupted_range_resumes_at_last_offset(server):
    # After the probe, only half of each response arrives.
    server.get_next_fault = lambda: "drop" if server.bytes_sent > 1 else None
    assert read_dsjson(f"{server.url}/log.json") == EXPECTED_BATCH
    assert server.bytes_sent < 2.2 * len(LOG)


def test_persistent_failure_raises_os_error_with_file_name(server):
    server.files["later.json"] = LOG[: LOG.index(b"\n")]
    batches = vwjson.iter_batches(
        [f"{server.url}/{name}" for name in server.files], format="dsjson"
    )
    server.get_next_fault = lambda: 503
    with pytest.raises(OSError, match="HTTP status 503") as raised:
        next(batches)
    assert raised.value.filename == f"{server.url}/log.json"


def test_file_changed_during_read_is_accepted_only_if_it_grew(server):
    def replace_file(data, etag):
        server.files["log.json"] = data
        server.headers["ETag"] = etag

    url = f"{server.url}/log.json"
    assert read_with_change(partial(replace_file, LOG * 2, "grown"), url) == vwjson.Batch.concat(
        [EXPECTED_BATCH] * 2
    )
    with pytest.raises(OSError, match="changed while it was read"):
        read_with_change(partial(replace_file, LOG.replace(b"calm", b"glad") * 2, "other"), url)
    with pytest.raises(OSError, match="changed while it was read"):
        read_with_change(partial(replace_file, b"", "empty"), url)


def test_retry_without_etag_detects_replaced_file(server):
    server.headers = {}
    faults = iter([None, "drop"])
    server.get_next_fault = lambda: next(faults, None)
    server.on_get = lambda name: server.files.update({name: LOG.replace(b"calm", b"glad")})
    with pytest.raises(OSError, match="changed while it was read"):
        read_dsjson(f"{server.url}/log.json")


def test_s3_object_may_change_before_but_not_during_read():
    with start_s3_server() as storage_options:
        bucket = S3Bucket(storage_options)
        replacement = LOG.replace(b"calm", b"glad")
        url = f"{bucket.url}/a.json"
        options = {"storage_options": storage_options}
        bucket.put("a.json", LOG * 2)
        batches = vwjson.iter_batches(url, format="dsjson", **options)
        bucket.put("a.json", LOG)
        assert vwjson.Batch.concat(batches) == EXPECTED_BATCH
        with pytest.raises(OSError, match="changed while it was read"):
            read_with_change(lambda: bucket.put("a.json", replacement), url, **options)


def test_server_with_connection_limit_is_retried(server, monkeypatch):
    monkeypatch.setattr("vwjson.storage.backends.retries.BACKOFF_SECONDS", (0.03,) * 4)
    monkeypatch.setattr(prefetch, "MAX_CONCURRENT_REQUESTS", 32)
    server.files = {f"{i}.json": line for i, line in enumerate(LOG.splitlines()[:24])}
    connection_lock = threading.Lock()

    def reject_concurrent_request():
        if not connection_lock.acquire(blocking=False):
            return 503
        time.sleep(0.01)
        connection_lock.release()
        return None

    server.get_next_fault = reject_concurrent_request
    assert read_dsjson([f"{server.url}/{name}" for name in server.files]) == EXPECTED_BATCH[:24]


def test_long_stream_is_not_opened_before_previous_one_ends(server):
    """Its connection would be idle, and block a server that accepts one connection at a time."""
    server.supports_ranges = False
    server.files["later.json"] = LOG
    requested_names = []
    server.on_get = requested_names.append
    urls = [f"{server.url}/{name}" for name in server.files]
    batches = vwjson.iter_batches(urls, 1, format="dsjson", threads=1, block_size=99)
    next(batches)
    assert set(requested_names) == {"log.json"}
    assert sum(map(len, batches)) == 2 * len(EXPECTED_BATCH) - 1


def test_interrupted_small_file_resumes_at_last_offset(server):
    server.files["small.json"] = b"".join(LOG.splitlines(keepends=True)[:50])
    server.get_next_fault = lambda: "drop"
    assert read_dsjson(f"{server.url}/small.json") == EXPECTED_BATCH[:50]


def test_sigterm_terminates_migration_when_server_stalls(server, tmp_path):
    server.files = dict.fromkeys(("a.json", "b.json"), LOG[:100])
    request_received = threading.Semaphore(0)
    may_respond = threading.Event()

    def stall_response(name):
        request_received.release()
        may_respond.wait(60)

    server.on_get = stall_response
    arguments = ["migrate", *(f"{server.url}/{name}" for name in server.files), "-o", tmp_path]
    with subprocess.Popen([sys.executable, "-m", "vwjson", *arguments]) as process:
        assert request_received.acquire(timeout=60) and request_received.acquire(timeout=60)
        process.terminate()
        status = process.wait(30)
    may_respond.set()
    assert (status, [*tmp_path.iterdir()]) == (128 + signal.SIGTERM, [])
