"""Azure against Azurite, and GCS against a mock server."""

import gzip
import subprocess
import sys
import uuid

import pytest

import vwjson
from tests.support.events import make_cb_event, to_json_lines
from tests.support.servers import (
    KEYS_WITH_EMPTY_SEGMENTS,
    create_azure_container,
    start_azure_server,
    start_gcs_server,
)

LOG = to_json_lines(*map(make_cb_event, range(400))).encode()
EXPECTED_BATCH = vwjson.parse(LOG, format="dsjson")


@pytest.fixture(autouse=True)
def small_requests(monkeypatch):
    monkeypatch.setattr("vwjson.sources.prefetch.RANGE_BYTES", 5000)
    monkeypatch.setattr("vwjson.sources.prefetch.MAX_CONCURRENT_REQUESTS", 3)


def read_dsjson(url, storage_options, **options):
    return vwjson.read(url, format="dsjson", storage_options=storage_options, **options)


def read_with_change(change_store, url, storage_options):
    """Read all events, and call `change_store` after the first batch."""
    options = {
        "format": "dsjson",
        "storage_options": storage_options,
        "threads": 1,
        "block_size": 1000,
    }
    batches = vwjson.iter_batches(url, 10, **options)
    first_batch = next(batches)
    change_store()
    return vwjson.Batch.concat([first_batch, *batches])


@pytest.fixture(scope="module")
def accounts():
    with start_azure_server() as connections:
        yield {
            name: {"connection_string": connection_string}
            for name, connection_string in connections.items()
        }


@pytest.fixture
def azure(accounts):
    name = uuid.uuid4().hex
    return create_azure_container(accounts["one"], name), f"az://{name}", accounts["one"]


@pytest.mark.may_skip
def test_azure_directory_with_markers_and_brackets_lists_data_files(azure):
    container, url, storage_options = azure
    for name in ("logs", "logs/", "logs/day/", "logs/none/", "logs/_SUCCESS"):
        container.upload_blob(name, b"")
    container.upload_blob("logs/lake", b"", metadata={"hdi_isfolder": "true"})
    for name, copy_count in {"day/a.json": 1, "day[1].json": 2, "day1.json": 4}.items():
        container.upload_blob(f"logs/{name}", LOG * copy_count)
    expected_copy_counts = {
        "": 7,
        "logs": 7,
        "logs/": 7,
        "logs/d*/": 1,
        "logs/day": 1,
        "logs/day[1].json": 2,
    }
    for path, copy_count in expected_copy_counts.items():
        assert len(read_dsjson(f"{url}/{path}", storage_options)) == 400 * copy_count, path
    urls = [f"{url}/logs/{name}" for name in ("day/a.json", "day1.json", "day[1].json")]
    assert read_dsjson(f"{url}/logs", storage_options).sources == tuple(urls)
    assert (
        vwjson.Batch.concat(read_dsjson(urls[0], storage_options, shard=(i, 3)) for i in range(3))
        == EXPECTED_BATCH
    )
    with pytest.raises(FileNotFoundError, match=r"none\.json"):
        read_dsjson(f"{url}/none.json", storage_options)


@pytest.mark.may_skip
def test_azure_blob_with_content_encoding_is_decoded(azure):
    from azure.storage.blob import ContentSettings

    container, url, storage_options = azure
    compressed = gzip.compress(LOG * 9, compresslevel=0)
    content_settings = ContentSettings(content_encoding="gzip")
    container.upload_blob("a.json", compressed, content_settings=content_settings)
    container.upload_blob("truncated.json", compressed[:-8], content_settings=content_settings)
    assert len(read_dsjson(f"{url}/a.json", storage_options)) == 3600
    with pytest.raises(vwjson.ParseError, match="a cut-off one"):
        read_dsjson(f"{url}/truncated.json", storage_options)


@pytest.mark.parametrize("blob_type", ["BlockBlob", "AppendBlob"])
@pytest.mark.may_skip
def test_azure_blob_replaced_during_read_raises_os_error(azure, blob_type):
    container, url, storage_options = azure
    container.upload_blob("a.json", LOG, blob_type=blob_type)

    def replace_blob():
        container.delete_blob("a.json")
        container.upload_blob("a.json", LOG.replace(b"calm", b"glad"), blob_type=blob_type)

    with pytest.raises(OSError, match=r"changed while it was read|No such file"):
        read_with_change(replace_blob, f"{url}/a.json", storage_options)


@pytest.mark.may_skip
def test_azure_append_blob_that_grows_during_read_gives_original_events(azure):
    container, url, storage_options = azure
    blob = container.upload_blob("a.json", LOG, blob_type="AppendBlob")
    assert (
        read_with_change(lambda: blob.append_block(LOG), f"{url}/a.json", storage_options)
        == EXPECTED_BATCH
    )


@pytest.mark.may_skip
def test_azure_migration_with_resume_follows_appended_data(azure):
    container, url, storage_options = azure
    blob = container.upload_blob("old/a.dsjson", LOG, blob_type="AppendBlob")

    def migrate_and_get_status():
        options = {"resume": True, "verify": True, "storage_options": storage_options}
        return vwjson.migrate(f"{url}/old", f"{url}/new", **options).files[0].status

    assert [migrate_and_get_status(), migrate_and_get_status()] == ["migrated", "already done"]
    blob.append_block(LOG)
    assert [migrate_and_get_status(), migrate_and_get_status()] == ["migrated", "already done"]
    assert len(vwjson.read(f"{url}/new/a.json", storage_options=storage_options)) == 800


@pytest.mark.may_skip
def test_az_and_abfs_urls_identify_same_store(azure):
    container, url, storage_options = azure
    container.upload_blob("old/a.json", LOG)
    abfs_url = url.replace("az://", "abfs://")
    for dest, expected_message in {"old/a.json": "also an input", "old/new": "is inside"}.items():
        source = f"{url}/old/a.json" if dest.endswith("json") else f"{url}/old"
        with pytest.raises(ValueError, match=expected_message):
            vwjson.migrate(
                source,
                f"{abfs_url}/{dest}",
                overwrite=True,
                storage_options={"az": storage_options},
            )


@pytest.mark.may_skip
def test_same_path_in_different_accounts_identifies_different_files(accounts):
    from vwjson.storage.operations import resolve_address

    assert len({resolve_address("az://box/a.json", account) for account in accounts.values()}) == 2


@pytest.fixture
def gcs():
    with start_gcs_server() as (server, storage_options):
        yield server, storage_options


def test_gcs_reads_directories_shards_and_content_encoding(gcs):
    server, storage_options = gcs
    server.files.update({"may/": b"", "may/04/a.json": LOG, "may/_SUCCESS": b""})
    assert (
        read_dsjson("gs://logs/may", storage_options)
        == read_dsjson("gcs://logs/*/0?/", storage_options)
        == EXPECTED_BATCH
    )
    assert (
        vwjson.Batch.concat(
            read_dsjson("gs://logs/may", storage_options, shard=(i, 2)) for i in (0, 1)
        )
        == EXPECTED_BATCH
    )
    server.files["b.json"] = gzip.compress(LOG, compresslevel=0)
    server.headers = {"Content-Encoding": "gzip"}
    assert read_dsjson("gs://logs/b.json", storage_options) == EXPECTED_BATCH


def test_gcs_object_replaced_during_read_raises_os_error(gcs):
    server, storage_options = gcs
    server.files["a.json"] = LOG
    replacement = {"a.json": LOG.replace(b"calm", b"glad")}
    with pytest.raises(OSError, match="changed while it was read"):
        read_with_change(
            lambda: server.files.update(replacement), "gs://logs/a.json", storage_options
        )


@pytest.mark.may_skip
def test_azure_keys_with_doubled_slashes_are_read(azure):
    container, url, storage_options = azure
    for key in KEYS_WITH_EMPTY_SEGMENTS:
        container.upload_blob(key, LOG)
    assert len(read_dsjson(f"{url}/logs", storage_options)) == 5 * len(EXPECTED_BATCH)


def test_gcs_keys_with_doubled_slashes_are_read(gcs):
    server, storage_options = gcs
    server.files.update(dict.fromkeys(KEYS_WITH_EMPTY_SEGMENTS, LOG))
    assert len(read_dsjson("gs://logs/logs", storage_options)) == 5 * len(EXPECTED_BATCH)


@pytest.mark.may_skip
def test_azure_read_exits_silently_if_a_finalizer_precedes_fsspec(azure):
    container, url, storage_options = azure
    container.upload_blob("a.json", LOG)
    script = (
        "import weakref, vwjson; weakref.finalize(vwjson, int); "
        f"vwjson.read('{url}/a.json', format='dsjson', storage_options={storage_options!r})"
    )
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, check=True)
    assert result.stderr == b""
