"""Reading and writing URLs, against a local HTTP server and moto's S3 server."""

import gzip
import itertools
import os
import tempfile
import traceback
import zipfile
import zlib

import pytest

import vwjson
from tests.support.cli import run_cli
from tests.support.events import make_cb_event, to_json_lines
from tests.support.files import read_directory_files
from tests.support.servers import (
    KEYS_WITH_EMPTY_SEGMENTS,
    S3Bucket,
    start_s3_server,
    start_web_server,
)
from vwjson.sources.resolve import find_sources
from vwjson.storage.atomic_write import open_atomic_output

LOG = to_json_lines(*map(make_cb_event, range(40))).encode()
EXPECTED_BATCH = vwjson.parse(LOG, format="dsjson")
INVALID_LOG = LOG + b'{"c":1}\n'
SECRET = "hunter2-hunter2"


def read_dsjson(source, **options):
    return vwjson.read(source, format="dsjson", **options)


def format_traceback(exc_info):
    return "".join(traceback.format_exception(exc_info.value))


@pytest.fixture
def web_server():
    with start_web_server() as server:
        server.files.update(
            {"log.json": LOG, "log.json.gz": gzip.compress(LOG), "bad.json": INVALID_LOG}
        )
        yield server


@pytest.fixture(scope="module")
def s3_options():
    with start_s3_server() as options:
        yield options


@pytest.fixture
def bucket(s3_options):
    return S3Bucket(s3_options)


@pytest.mark.parametrize("missing_capability", [None, "supports_ranges", "sends_content_length"])
@pytest.mark.parametrize("name", ["log.json", "log.json.gz"])
def test_http_file_is_read_whole_and_in_shards(web_server, name, missing_capability):
    if missing_capability:
        setattr(web_server, missing_capability, False)
    assert read_dsjson(f"{web_server.url}/{name}") == EXPECTED_BATCH
    shards = [read_dsjson(f"{web_server.url}/{name}", shard=(i, 3)) for i in range(3)]
    assert vwjson.Batch.concat(shards) == EXPECTED_BATCH
    assert all(map(len, shards)) == (
        name == "log.json" and missing_capability != "sends_content_length"
    )


@pytest.mark.parametrize("ignored_request", range(12))
def test_shards_are_correct_when_any_range_request_is_ignored(web_server, ignored_request):
    requests = itertools.count()
    web_server.ignores_range = lambda: next(requests) == ignored_request
    assert (
        vwjson.Batch.concat(
            read_dsjson(f"{web_server.url}/log.json", shard=(i, 3)) for i in range(3)
        )
        == EXPECTED_BATCH
    )


def test_shard_of_file_with_changed_size_raises(web_server):
    web_server.on_get = lambda name: web_server.files.update({name: LOG * 2})
    with pytest.raises(OSError, match="changed while it was read"):
        read_dsjson(f"{web_server.url}/log.json", shard=(1, 2))


def test_shard_of_file_with_changed_etag_raises(web_server):
    web_server.headers = {"ETag": "first"}
    web_server.on_get = lambda _: web_server.headers.update(ETag="second")
    with pytest.raises(OSError, match="changed while it was read"):
        read_dsjson(f"{web_server.url}/log.json", shard=(1, 2))


def test_resume_distinguishes_urls_by_query(web_server, tmp_path):
    web_server.headers = {"ETag": "same"}
    web_server.query = "day=2"
    vwjson.migrate(f"{web_server.url}/log.json?day=2", tmp_path / "new.json")
    web_server.files["log.json"] = LOG.replace(b"calm", b"glad")
    web_server.query = "day=3"
    with pytest.raises(FileExistsError, match="was made from"):
        vwjson.migrate(f"{web_server.url}/log.json?day=3", tmp_path / "new.json", resume=True)


@pytest.mark.parametrize(
    ("name", "encoding", "encode"),
    [("log.json", "deflate", zlib.compress), ("log.json.gz", "gzip", gzip.compress)],
)
def test_content_encoding_supports_deflate_and_nested_gzip(web_server, name, encoding, encode):
    web_server.headers = {"Content-Encoding": encoding}
    web_server.sends_content_length = False
    web_server.files[name] = encode(web_server.files[name])
    assert (
        vwjson.Batch.concat(read_dsjson(f"{web_server.url}/{name}", shard=(i, 2)) for i in (0, 1))
        == EXPECTED_BATCH
    )
    web_server.truncate_at = -2
    with pytest.raises(OSError, match="not exactly one complete"):
        read_dsjson(f"{web_server.url}/{name}", on_error="skip")


@pytest.mark.parametrize("name", ["log.json", "log.json.gz"])
def test_truncated_content_encoding_raises(web_server, name):
    web_server.headers = {"Content-Encoding": "gzip"}
    web_server.sends_content_length = False
    web_server.files[name] = gzip.compress(LOG)
    assert (
        vwjson.Batch.concat(read_dsjson(f"{web_server.url}/{name}", shard=(i, 2)) for i in (0, 1))
        == EXPECTED_BATCH
    )
    web_server.truncate_at = -8
    with pytest.raises(vwjson.ParseError, match="a cut-off one"):
        read_dsjson(f"{web_server.url}/{name}", on_error="skip")


def test_large_file_without_range_support_is_downloaded_once(web_server):
    web_server.supports_ranges = False
    web_server.files["long.json"] = LOG * 1000
    assert len(read_dsjson(f"{web_server.url}/long.json")) == 40_000
    assert web_server.bytes_sent == 1000 * len(LOG) > 8 << 20


def test_shard_downloads_little_more_than_its_range(web_server):
    web_server.files["long.json"] = LOG * 1000
    assert len(read_dsjson(f"{web_server.url}/long.json", shard=(3, 10))) == 4000
    assert web_server.bytes_sent < 100 * len(LOG) + 200_000


@pytest.mark.parametrize("name", ["log.json", "log.json.gz"])
def test_truncated_response_raises_even_with_on_error_skip(web_server, name):
    web_server.truncate_at = LOG.index(b"\n") + 1
    with pytest.raises(OSError) as exc_info:
        read_dsjson(f"{web_server.url}/{name}", on_error="skip")
    assert "not completed" in exc_info.value.strerror
    assert exc_info.value.filename == f"{web_server.url}/{name}"


def test_http_errors_report_their_cause(web_server):
    with pytest.raises(FileNotFoundError):
        read_dsjson(f"{web_server.url}/none.json")
    web_server.query = "needed"
    with pytest.raises(PermissionError, match="HTTP status 403"):
        read_dsjson(f"{web_server.url}/log.json")
    result = run_cli("stats", f"{web_server.url}/log.json")
    assert (result.returncode, result.stderr) == (
        1,
        f"vwjson stats: {web_server.url}/log.json: HTTP status 403\n",
    )


def test_http_destination_is_rejected(web_server):
    with pytest.raises(ValueError, match="read-only"):
        vwjson.migrate(f"{web_server.url}/log.json", f"{web_server.url}/new.json")


def test_url_secrets_are_used_but_never_shown(web_server, tmp_path):
    web_server.query = f"sig={SECRET}"
    web_server.login = f"me:{SECRET}"
    url = web_server.url.replace("//", f"//{web_server.login}@") + "/{}?" + web_server.query
    batch = read_dsjson(url.format("log.json.gz"))
    assert batch == EXPECTED_BATCH
    messages = [str(batch.sources), repr(find_sources(url.format("log.json")))]
    for name, error_type in [("bad.json", vwjson.ParseError), ("none.json", FileNotFoundError)]:
        with pytest.raises(error_type, match=name) as exc_info:
            read_dsjson(url.format(name))
        messages.append(format_traceback(exc_info))
    with pytest.raises(PermissionError) as exc_info:
        read_dsjson(url.format("log.json") + "x")
    messages.append(format_traceback(exc_info))
    args = ["-o", f"{tmp_path}/", "--on-error", "skip", "--verify", "--report", "json"]
    result = run_cli("migrate", url.format("bad.json"), *args)
    assert list(read_directory_files(tmp_path)) == ["bad.json", "bad.json.rejects"]
    messages += [result.stdout, result.stderr, next(tmp_path.glob(".*.receipt")).read_text()]
    assert [text for text in messages if SECRET in text or "127.0.0.1" not in text] == []


def test_storage_option_secrets_are_never_shown(bucket, s3_options):
    # The HTTP library rejects the header, and botocore quotes it.
    options = {
        **s3_options,
        "token": f"{SECRET}\n",
        "config_kwargs": {"retries": {"max_attempts": 0}},
    }
    with pytest.raises(OSError, match=bucket.name) as exc_info:
        read_dsjson(f"{bucket.url}/log.json", storage_options=options)
    assert SECRET not in format_traceback(exc_info)
    # Here botocore quotes the option's value.
    options = {**s3_options, "client_kwargs": {"region_name": f"{s3_options['secret']}!"}}
    with pytest.raises(OSError, match=r"region_name '\*\*\*!'") as exc_info:
        read_dsjson(f"{bucket.url}/log.json", storage_options=options)
    assert s3_options["secret"] not in format_traceback(exc_info)


def test_unknown_protocol_is_a_usage_error():
    pytest.importorskip("fsspec")
    result = run_cli("stats", f"nothing://me:{SECRET}@host/log.json")
    assert result.returncode == 2
    assert result.stderr.startswith("vwjson stats: nothing://***@host/log.json: ")


def test_files_listed_through_chained_url_are_opened_through_it(tmp_path):
    pytest.importorskip("fsspec")
    with zipfile.ZipFile(tmp_path / "logs.zip", "w") as zip_file:
        zip_file.writestr("a.json", LOG)
        zip_file.writestr("b.json", LOG)
    assert len(read_dsjson(f"zip://*.json::file://{tmp_path}/logs.zip")) == 80


def test_s3_supports_files_directories_globs_and_shards(bucket, s3_options):
    bucket.put("logs/", b"")
    bucket.put("logs/a.json", LOG)
    bucket.put("logs/day/", b"")
    bucket.put("logs/day/b.json.gz", gzip.compress(LOG))
    bucket.put("logs/.hidden", b"junk")
    bucket.put("logs/a.json.rejects", LOG)

    def count_events(path, **options):
        return len(read_dsjson(f"{bucket.url}/{path}", storage_options=s3_options, **options))

    assert read_dsjson(f"{bucket.url}/logs/a.json", storage_options=s3_options) == EXPECTED_BATCH
    paths = ["logs", "logs/", "logs/*", "logs/*.json", "**/*.gz", "logs/*.rejects"]
    assert [*map(count_events, paths)] == [80, 80, 80, 40, 40, 40]
    assert [count_events("logs", shard=(i, 2)) for i in (0, 1)] == [61, 19]
    bucket.put("logs/later.json", LOG)
    assert count_events("logs") == 120
    for path in ("none.json", "logs/*.none"):
        with pytest.raises(FileNotFoundError, match=bucket.name):
            count_events(path)


def test_s3_migration_equals_local_migration(bucket, tmp_path):
    (tmp_path / "old/day").mkdir(parents=True)
    for name, data in {"a.json": INVALID_LOG, "day/b.json.gz": gzip.compress(LOG)}.items():
        (tmp_path / "old" / name).write_bytes(data)
        bucket.put(f"old/{name}", data)
    vwjson.migrate(tmp_path / "old", tmp_path / "new", on_error="skip")
    flags = ["--on-error", "skip", "--verify"]
    result = run_cli("migrate", f"{bucket.url}/old", "-o", f"{bucket.url}/new", *flags)
    assert result.returncode == 0, result.stderr
    assert bucket.keys("new") == ["new/a.json", "new/a.json.rejects", "new/day/b.json.gz"]
    assert all(bucket.get(key) == (tmp_path / key).read_bytes() for key in bucket.keys("new"))


def test_s3_output_is_atomic_and_resumable(bucket, s3_options, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))

    def run_migration(**options):
        source_url = f"{bucket.url}/old"
        output_url = f"{bucket.url}/new"
        report = vwjson.migrate(
            source_url, output_url, storage_options=s3_options, block_size=500, **options
        )
        return [file.status for file in report.files]

    bucket.put("old/a.json", LOG)
    bucket.put("old/b.json", INVALID_LOG)
    with pytest.raises(vwjson.ParseError, match=r"old/b\.json:41"):
        run_migration()
    assert (bucket.keys("new"), os.listdir(tmp_path)) == (["new/a.json"], [])
    migrated = bucket.get("new/a.json")
    with pytest.raises(FileExistsError):
        run_migration()
    assert run_migration(resume=True, on_error="skip") == ["already done", "migrated"]
    assert bucket.get("new/b.json.rejects") == b'{"c":1}\n'
    bucket.put("new/a.json", migrated[:-100])
    assert run_migration(resume=True, on_error="skip") == ["migrated", "already done"]
    with pytest.raises(vwjson.ParseError):
        run_migration(overwrite=True)
    assert bucket.get("new/a.json") == bucket.get("new/b.json") == migrated
    bucket.put("old/b.json", LOG)
    assert run_migration(overwrite=True) == ["migrated", "migrated"]
    assert bucket.keys("new") == ["new/a.json", "new/b.json"]


def test_s3_inputs_and_concurrently_created_objects_are_not_overwritten(bucket, s3_options):
    bucket.put("old/a.json", LOG)
    for dest in ("old/a.json", "old"):
        with pytest.raises(ValueError, match="also an input"):
            source = f"{bucket.url}/old/a.json"
            options = {"storage_options": s3_options}
            vwjson.migrate(source, f"{bucket.url}/{dest}", overwrite=True, **options)
    with (
        pytest.raises(FileExistsError),
        open_atomic_output(f"{bucket.url}/x", False, s3_options) as file,
    ):
        file.write(b"mine")
        bucket.put("x", b"theirs")
    assert (bucket.get("old/a.json"), bucket.get("x")) == (LOG, b"theirs")


def test_storage_options_are_selected_by_protocol(web_server, bucket, s3_options):
    web_server.login = "me:pw"
    options = {"s3": s3_options, "http": {"headers": {"Authorization": "Basic bWU6cHc="}}}
    vwjson.migrate(
        f"{web_server.url}/log.json", f"{bucket.url}/new.json.zst", storage_options=options
    )
    assert vwjson.read(f"{bucket.url}/new.json.zst", storage_options=options) == EXPECTED_BATCH


def test_missing_bucket_fails_the_file(web_server, s3_options):
    with pytest.raises(FileNotFoundError, match=r"s3://no-bucket/a\.json") as exc_info:
        vwjson.migrate(
            f"{web_server.url}/log.json",
            "s3://no-bucket/a.json",
            storage_options={"s3": s3_options},
        )
    assert len(exc_info.value.report.failed) == 1


def test_other_filesystem_output_is_staged_in_temporary_file(web_server, tmp_path):
    directory = f"memory://{tmp_path.name}"
    vwjson.migrate(f"{web_server.url}/log.json", f"{directory}/a.json")
    assert (vwjson.read(directory), vwjson.read(directory).ignored_files) == (EXPECTED_BATCH, [])


def test_s3_keys_with_double_slashes_are_read(bucket, s3_options, tmp_path):
    for key in KEYS_WITH_EMPTY_SEGMENTS:
        bucket.put(key, LOG)
    batch = read_dsjson(f"{bucket.url}/logs", storage_options=s3_options)
    assert batch.sources == tuple(f"{bucket.url}/{key}" for key in KEYS_WITH_EMPTY_SEGMENTS[:-1])
    assert batch.ignored_files == [f"{bucket.url}/logs//_temporary/"]
    assert len(read_dsjson(f"{bucket.url}/logs/*.json", storage_options=s3_options).sources) == 3
    vwjson.migrate(f"{bucket.url}/logs", tmp_path, storage_options=s3_options)
    assert list(read_directory_files(tmp_path)) == [
        "a.json",
        "b.json",
        "c.json",
        "x/d.json",
        "y/e.json",
    ]


def test_s3_listing_handles_markers_brackets_and_ignored_files(bucket, s3_options):
    for key in ("logs", "logs/", "logs/day", "logs/empty/", "logs/_SUCCESS", "logs/day_$folder$"):
        bucket.put(key, b"")
    for key, copies in {"day/a.json": 1, "day[1].json": 2, "day1.json": 4}.items():
        bucket.put(f"logs/{key}", LOG * copies)
    counts = {
        "logs": 7,
        "logs/": 7,
        "l*/": 7,
        "logs/day": 1,
        "logs/day[1].json": 2,
        "*/day[12].json": 4,
    }
    for path, copies in counts.items():
        assert (
            len(read_dsjson(f"{bucket.url}/{path}", storage_options=s3_options)) == 40 * copies
        ), path
    ignored_files = read_dsjson(f"{bucket.url}/logs", storage_options=s3_options).ignored_files
    assert ignored_files == [f"{bucket.url}/logs/_SUCCESS", f"{bucket.url}/logs/day_$folder$"]


@pytest.mark.parametrize("path", ["logs", "logs/*", "logs/*/a.json", "logs/**/*.json"])
def test_s3_directory_that_cannot_be_listed_raises(bucket, s3_options, path, monkeypatch):
    from moto.s3.exceptions import AccessDeniedByLock
    from moto.s3.models import S3Backend

    def list_objects(self, bucket, prefix, *args, **kwargs):
        if prefix == "logs/closed/":
            raise AccessDeniedByLock
        return original_list_objects(self, bucket, prefix, *args, **kwargs)

    bucket.put("logs/open/a.json", LOG)
    bucket.put("logs/closed/a.json", LOG)
    original_list_objects = S3Backend.list_objects
    monkeypatch.setattr(S3Backend, "list_objects", list_objects)
    with pytest.raises(PermissionError, match="logs/closed"):
        read_dsjson(f"{bucket.url}/{path}", storage_options=s3_options)
