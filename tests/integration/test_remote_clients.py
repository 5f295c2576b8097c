"""Retry counts and secrets for each storage client, behind a proxy that injects faults."""

import base64
import io
import logging
import pickle
import re
import threading
import traceback
import uuid
import warnings
from collections import Counter, defaultdict
from contextlib import ExitStack
from types import SimpleNamespace

import pytest

import vwjson
from tests.support.cli import run_cli
from tests.support.remote_samples import EXPECTED_BATCH, FILES, LOG, SECRET
from tests.support.servers import (
    S3Bucket,
    create_azure_container,
    start_azure_server,
    start_fault_proxy,
    start_gcs_server,
    start_s3_server,
    start_web_server,
)

ATTEMPT_COUNT = 5
AZURE_STORE = pytest.param("azure", marks=pytest.mark.may_skip)  # Azurite needs Node.js
STORE_NAMES = ["http", "s3", AZURE_STORE, "gcs"]


@pytest.fixture(scope="module")
def s3_options():
    with start_s3_server() as options:
        yield options


@pytest.fixture(scope="module")
def azure_connection():
    with start_azure_server() as connections:
        yield connections["one"]


@pytest.fixture
def store(request):
    """`url` is a template for a file's name, and `options` hold `SECRET`."""
    name = request.param
    with ExitStack() as stack:
        if name == "http":
            server = stack.enter_context(start_web_server())
            server.files.update(FILES)
            server.query = f"sig={SECRET}"
            server.login = f"me:{SECRET}"
            proxy = stack.enter_context(start_fault_proxy(server.url))
            url = proxy.url.replace("//", f"//{server.login}@") + "/{}?" + server.query
            options = {"http": {"headers": {"X-Custom": SECRET}}}
        elif name == "s3":
            direct_options = request.getfixturevalue("s3_options")
            bucket = S3Bucket(direct_options)
            for key, data in FILES.items():
                bucket.put(key, data)
            proxy = stack.enter_context(start_fault_proxy(direct_options["endpoint_url"]))
            url = bucket.url + "/{}"
            options = {"s3": {**direct_options, "endpoint_url": proxy.url, "token": SECRET}}
        elif name == "azure":
            connection = request.getfixturevalue("azure_connection")
            container = create_azure_container({"connection_string": connection}, uuid.uuid4().hex)
            for key, data in FILES.items():
                container.upload_blob(key, data)
            endpoint = re.search(r"http://[^/]*", connection)[0]
            proxy = stack.enter_context(start_fault_proxy(endpoint))
            url = f"az://{container.container_name}/{{}}"
            options = {"az": {"connection_string": connection.replace(endpoint, proxy.url)}}
        else:
            server, direct_options = stack.enter_context(start_gcs_server())
            server.files.update(FILES)
            proxy = stack.enter_context(start_fault_proxy(server.url))
            url = "gs://logs/{}"
            session = {"headers": {"Authorization": f"Bearer {SECRET}"}}
            options = {
                "gs": {**direct_options, "endpoint_url": proxy.url, "session_kwargs": session}
            }
        yield SimpleNamespace(name=name, url=url, options=options, proxy=proxy)


def read_file(store, chain=""):
    url = chain + store.url.format("logs.zip" if chain.startswith("zip") else "day/log.json")
    return vwjson.read(url, format="dsjson", storage_options=store.options)


def is_download(request):
    is_metadata_request = re.search(r"[?&](list-type|comp)=|^/storage/v1/", request.path)
    return request.command == "GET" and not is_metadata_request


def get_max_attempt_count(proxy):
    """Count by target, because gcsfs sends two different requests at once to look up a name."""
    return max(Counter(target for _, target in proxy.requests).values())


def find_leaks(text):
    basic_login = base64.b64encode(f"me:{SECRET}".encode()).decode()
    account_key = base64.b64encode(b"dummy-account-key").decode()
    secrets = [SECRET, basic_login, account_key, "dummy-secret-value", "Signature=", "SharedKey "]
    return [secret for secret in secrets if secret in text]


def format_records(records):
    return "\n".join(logging.Formatter().format(record) + repr(vars(record)) for record in records)


@pytest.mark.parametrize("chain", ["", "zip://log.json::"])
@pytest.mark.parametrize("fault", [503, 500, "disconnect"])
@pytest.mark.parametrize("store", STORE_NAMES, indirect=True)
def test_lookup_with_lasting_fault_makes_five_attempts(store, fault, chain):
    store.proxy.get_fault = lambda request: fault
    with pytest.raises(OSError):
        read_file(store, chain)
    assert get_max_attempt_count(store.proxy) == ATTEMPT_COUNT


@pytest.mark.parametrize("chain", ["", "zip://log.json::", "simplecache::"])
@pytest.mark.parametrize("fault", [503, "disconnect", "no body"])
@pytest.mark.parametrize("store", STORE_NAMES, indirect=True)
def test_download_with_lasting_fault_makes_five_attempts(store, fault, chain):
    store.proxy.get_fault = lambda request: fault if is_download(request) else None
    with pytest.raises(OSError):
        read_file(store, chain)
    assert len(store.proxy.requests) == ATTEMPT_COUNT


@pytest.mark.parametrize("store", STORE_NAMES, indirect=True)
def test_forbidden_download_is_not_retried(store):
    store.proxy.get_fault = lambda request: 403 if is_download(request) else None
    with pytest.raises(PermissionError):
        read_file(store)
    assert len(store.proxy.requests) == 1


@pytest.mark.parametrize("store", ["s3", AZURE_STORE, "gcs"], indirect=True)
def test_glob_with_lasting_fault_makes_five_attempts(store):
    store.proxy.get_fault = lambda request: 503
    with pytest.raises(OSError):
        vwjson.read(store.url.format("day/*.json"), storage_options=store.options)
    assert get_max_attempt_count(store.proxy) == ATTEMPT_COUNT


@pytest.mark.parametrize("store", ["s3", AZURE_STORE], indirect=True)
def test_upload_is_retried_four_times(store):
    def convert_with_faults(fault_count):
        faults = iter([503] * fault_count)
        store.proxy.get_fault = lambda request: (
            next(faults, None) if request.command == "PUT" else None
        )
        vwjson.convert(io.BytesIO(LOG), url, format="dsjson", storage_options=store.options)

    url = store.url.format("new.json")
    with pytest.raises(OSError):
        convert_with_faults(100)
    assert len(store.proxy.requests) == ATTEMPT_COUNT
    convert_with_faults(ATTEMPT_COUNT - 1)
    assert len(vwjson.read(url, storage_options=store.options)) == len(EXPECTED_BATCH)


@pytest.mark.parametrize("chain", ["", "zip://log.json::", "simplecache::"])
@pytest.mark.parametrize("store", STORE_NAMES, indirect=True)
def test_transient_faults_are_retried_without_leaks(store, chain, caplog, recwarn):
    faults_by_target = defaultdict(lambda: iter([503, "disconnect"]))
    store.proxy.get_fault = lambda request: next(faults_by_target[request.path], None)
    with caplog.at_level(logging.DEBUG):
        batch = read_file(store, chain)
    assert batch == EXPECTED_BATCH
    assert store.proxy.requests
    client_records = [
        record for record in caplog.records if "process_request" not in record.threadName
    ]
    assert find_leaks(format_records(client_records) + repr([*map(vars, recwarn)])) == []


@pytest.mark.parametrize("fault", [503, 403, 404, "disconnect"])
@pytest.mark.parametrize("chain", ["", "zip://log.json::"])
@pytest.mark.parametrize("store", STORE_NAMES, indirect=True)
def test_failure_has_no_secret_and_no_chained_exception(store, chain, fault, caplog):
    store.proxy.get_fault = lambda request: fault
    with caplog.at_level(logging.DEBUG), pytest.raises(OSError) as exc_info:
        read_file(store, chain)
    assert (exc_info.value.__cause__, exc_info.value.__context__) == (None, None)
    text = "".join(traceback.format_exception(exc_info.value)) + format_records(caplog.records)
    assert find_leaks(text) == []


@pytest.mark.parametrize("store", ["http"], indirect=True)
def test_command_after_transient_fault_prints_nothing_to_stderr(store):
    faults = iter([503, 503])
    store.proxy.get_fault = lambda request: next(faults, None)
    result = run_cli("stats", store.url.format("day/log.json"), "--format", "dsjson")
    assert (result.returncode, result.stderr, len(store.proxy.requests)) == (0, "", 2)


@pytest.mark.parametrize("chain", ["", "filecache::", "zip://*.json::"])
@pytest.mark.parametrize("store", ["http"], indirect=True)
def test_stored_files_have_no_secret(store, chain, tmp_path):
    url = chain + store.url.format("logs.zip" if chain.startswith("zip") else "day/log.json")
    storage_options = {**store.options, "filecache": {"cache_storage": str(tmp_path / "cache")}}
    options = {"format": "dsjson", "storage_options": storage_options}
    for name in ("a.parquet", "a.arrow", "a.npz"):
        vwjson.convert(url, tmp_path / name, **options)
    results = [
        vwjson.read(url, **options),
        vwjson.migrate(url, f"{tmp_path}/new/", storage_options=storage_options),
        vwjson.stats(url, **options),
        vwjson.validate(url, **options),
        vwjson.TorchDataset(url, **options).state_dict(),
    ]
    assert (tmp_path / "new/log.json").exists()
    contents = [pickle.dumps(results)]
    contents += [path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()]
    assert find_leaks(b"".join(contents).decode("latin-1")) == []


def test_other_filesystem_diagnostics_are_redacted_and_application_records_are_not(caplog):
    fsspec = pytest.importorskip("fsspec")
    logger = logging.getLogger("application")
    application_url = "https://me:password@example.invalid/?page=1"

    class VerboseFileSystem(fsspec.AbstractFileSystem):
        def info(self, path, **kwargs):
            password = self.storage_options["password"]
            thread = threading.Thread(target=logger.info, args=("thread %s", application_url))
            thread.start()
            thread.join()
            logger.info("unrelated %d", 1)
            warnings.warn(f"weak password {password}", stacklevel=1)
            try:
                raise RuntimeError(f"rejected {password}")
            except RuntimeError:
                logger.exception("login with %s", password)
            return {"name": path, "size": len(LOG), "type": "file"}

        def _open(self, path, *args, **kwargs):
            logger.debug("open %s", self.storage_options)
            return io.BytesIO(LOG)

    fsspec.register_implementation("verbose", VerboseFileSystem, clobber=True)
    options = {"format": "dsjson", "storage_options": {"password": SECRET}, "block_size": 500}
    with caplog.at_level(logging.DEBUG), pytest.warns(match=r"weak password \*\*\*$"):
        for _ in vwjson.iter_batches("verbose://log.json", 20, threads=1, **options):
            logger.info("loop %s", application_url)
    assert SECRET not in format_records(caplog.records)
    assert "RuntimeError: rejected ***" in caplog.text
    assert {(record.msg, record.args) for record in caplog.records} >= {
        ("thread %s", (application_url,)),
        ("loop %s", (application_url,)),
        ("unrelated %d", (1,)),
        ("login with ***", ()),
    }


@pytest.mark.parametrize("store", ["s3"], indirect=True)
def test_application_filesystem_keeps_its_retries_and_debug_log(store, caplog):
    import s3fs

    filesystem = s3fs.S3FileSystem(**store.options["s3"])
    read_file(store)
    with caplog.at_level(logging.DEBUG, "s3fs"):
        filesystem.info(store.url.format("day/log.json"))
    assert "CALL: head_object" in caplog.text
    assert filesystem.retries == s3fs.S3FileSystem.retries > 1
