"""Real servers on loopback, for the tests of remote data."""

import base64
import json
import os
import re
import shutil
import socket
import subprocess
import sys
import threading
import time
import uuid
import zlib
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, unquote

import pytest

# Keys with doubled slashes, as `prefix + "/" + name` produces. The last is not a data file.
KEYS_WITH_EMPTY_SEGMENTS = [
    *("logs///a.json", "logs//b.json", "logs//x/d.json", "logs/c.json", "logs/y//e.json"),
    "logs//_temporary/f.json",
]


class _FileHandler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_HEAD(self):
        self.do_GET()

    def do_GET(self):
        server = self.server
        server.requests.append((self.command, self.path))
        server.host_headers.add(self.headers["Host"])
        path, _, query = self.path.partition("?")
        login = base64.b64decode(
            self.headers.get("Authorization", "").partition("Basic ")[2]
        ).decode()
        data = server.files.get(unquote(path[1:]))
        status = 200
        headers = {}
        range_match = re.fullmatch(r"bytes=(\d+)-(\d+)", self.headers.get("Range", ""))
        fault = server.get_next_fault()
        if fault == "disconnect":
            self.close_connection = True
            return
        if isinstance(fault, int):
            status = fault
        elif path in server.redirects:
            status = 302
            headers["Location"] = server.redirects[path]
        elif (query, login) != (server.query, server.login):
            status = 403
        elif data is None:
            status = 404
        elif range_match and server.supports_ranges and int(range_match[1]) >= len(data):
            status = 416
        elif range_match and server.supports_ranges and not server.ignores_range():
            status = 206
            start = int(range_match[1])
            stop = min(int(range_match[2]) + 1, len(data))
            headers["Content-Range"] = f"bytes {start}-{stop - 1}/{len(data)}"
            data = data[start:stop]
        if status not in (200, 206):
            data = b""
        if server.sends_content_length:
            headers["Content-Length"] = len(data)
        headers |= server.headers
        self.send_response(status)
        for name, value in {**headers, "Connection": "close"}.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command == "GET":
            server.on_get(path[1:])
            server.bytes_sent += len(data)
            self.wfile.write(data[: (len(data) + 1) // 2 if fault else server.truncate_at])
            if fault:
                # Otherwise aiohttp may see the disconnect first, and discard the received bytes.
                time.sleep(0.01)

    def log_message(self, *args):
        pass


class WebServer(ThreadingHTTPServer):
    """Serves `files`, a dict of bytes by name. Attributes configure the responses."""

    supports_ranges = True
    sends_content_length = True
    query = ""  # The query string that a request must have.
    login = ""  # The "user:password" that a request must have.
    truncate_at = None  # The slice index at which each response body is truncated.
    bytes_sent = 0
    request_queue_size = 128

    def __init__(self, handler=_FileHandler, ipv6=False):
        self.address_family = socket.AF_INET6 if ipv6 else socket.AF_INET
        super().__init__(("::1" if ipv6 else "127.0.0.1", 0), handler)
        self.files = {}
        self.headers = {}
        self.redirects = {}  # the Location header for each path
        self.requests = []  # the method and the target of each
        self.host_headers = set()
        self.url = f"http://{'[::1]' if ipv6 else '127.0.0.1'}:{self.server_port}"

    def ignores_range(self):
        return False

    def get_next_fault(self):
        """Return an HTTP status, "drop" (send half of the body), "disconnect" or None."""

    def on_get(self, name):
        """Called before the body of a GET response is sent."""

    def handle_error(self, request, address):
        pass  # Clients close the connection when they do not need the rest of a response.


@contextmanager
def start_web_server(handler=_FileHandler, ipv6=False):
    pytest.importorskip("fsspec")
    pytest.importorskip("aiohttp")
    with WebServer(handler, ipv6) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


class _ProxyHandler(_FileHandler):
    def forward_request(self):
        server = self.server
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        fault = server.get_fault(self)
        if fault:
            server.requests.append((self.command, self.path))
        self.close_connection = True
        if fault == "disconnect":
            return
        if isinstance(fault, int):
            status = fault
            headers = {}
            data = b"<Error><Code>SlowDown</Code></Error>" if fault == 503 else b""
        else:
            with closing(HTTPConnection(server.upstream.removeprefix("http://"))) as connection:
                connection.request(self.command, self.path, body, dict(self.headers))
                response = connection.getresponse()
                status = response.status
                data = response.read()
                headers = {name.lower(): value for name, value in response.getheaders()}
        headers.pop("transfer-encoding", None)
        headers.setdefault("content-length", len(data))
        self.send_response_only(status)
        for name, value in {**headers, "connection": "close"}.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD" and fault != "no body":
            self.wfile.write(data)

    do_GET = do_PUT = do_POST = do_DELETE = forward_request


@contextmanager
def start_fault_proxy(upstream):
    """Forward to the loopback server `upstream`. `requests` lists those that got a fault.

    `get_fault(request)` returns a status, "disconnect", "no body" or None.
    """
    with start_web_server(_ProxyHandler) as proxy:
        proxy.upstream = upstream
        proxy.get_fault = lambda request: None
        yield proxy


@contextmanager
def start_s3_server():
    """Start moto. Yield its storage options, which are also set in the environment."""
    pytest.importorskip("s3fs")
    server = pytest.importorskip("moto.server").ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    with pytest.MonkeyPatch.context() as monkeypatch:
        options = {"key": "dummy-key-id", "secret": "dummy-secret-value"}
        monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        monkeypatch.setenv("AWS_ACCESS_KEY_ID", options["key"])
        monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", options["secret"])
        monkeypatch.setenv("AWS_DEFAULT_REGION", "us-east-1")
        for name in ("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE"):
            monkeypatch.setenv(name, os.devnull)
        for name in ("AWS_PROFILE", "AWS_SESSION_TOKEN", "AWS_ENDPOINT_URL_S3"):
            monkeypatch.delenv(name, raising=False)
        server.start()
        try:
            options["endpoint_url"] = "http://{}:{}".format(*server.get_host_and_port())
            monkeypatch.setenv("AWS_ENDPOINT_URL", options["endpoint_url"])
            monkeypatch.setenv("FSSPEC_S3_ENDPOINT_URL", options["endpoint_url"])
            yield options
        finally:
            server.stop()


@contextmanager
def start_azure_server():
    """Start Azurite, and yield a connection string for each of the accounts "one" and "two".

    The test is skipped if Node.js is absent, so it needs the `may_skip` marker.
    """
    pytest.importorskip("adlfs")
    program = shutil.which("azurite-blob", path=f"{sys.prefix}/node_modules/.bin")
    if program is None:
        assert not shutil.which("npm"), "Azurite is not installed: run `make test`"
        pytest.skip("Azurite needs Node.js")
    key = base64.b64encode(b"dummy-account-key").decode()
    flags = "--blobHost 127.0.0.1 --blobPort 0 --inMemoryPersistence --disableTelemetry --silent"
    with subprocess.Popen(
        [program, *flags.split(), "--skipApiVersionCheck"],
        env={**os.environ, "AZURITE_ACCOUNTS": f"one:{key};two:{key}"},
        stdout=subprocess.PIPE,
        text=True,
    ) as server:
        try:
            url = next(line for line in server.stdout if "listens on" in line).split()[-1]
            yield {
                name: f"AccountName={name};AccountKey={key};BlobEndpoint={url}/{name};"
                for name in ("one", "two")
            }
        finally:
            server.kill()


class _GcsHandler(_FileHandler):
    """The subset of Google's JSON API that reading needs, for the bucket "logs"."""

    def do_GET(self):
        path, _, query = self.path.partition("?")
        name = unquote(path.partition("/o/")[2])
        parameters = parse_qs(query)
        if parameters.get("alt") == ["media"]:
            self.path = f"/{name}"
            return super().do_GET()
        files = self.server.files
        prefix = parameters.get("prefix", [""])[0]
        matching_keys = [key for key in files if key.startswith(prefix)]
        nested_keys = {
            key for key in matching_keys if "delimiter" in parameters and "/" in key[len(prefix) :]
        }
        child_prefixes = {key[: key.index("/", len(prefix)) + 1] for key in nested_keys}
        items = [self._describe_object(key) for key in matching_keys if key not in nested_keys]
        reply = {"kind": "storage#objects", "items": items, "prefixes": sorted(child_prefixes)}
        if name:
            reply = (
                self._describe_object(name)
                if name in files
                else {"error": {"message": "No such object"}}
            )
        body = json.dumps(reply).encode()
        self.send_response(404 if "error" in reply else 200)
        self.send_header("Content-Length", len(body))
        self.end_headers()
        self.wfile.write(body)

    def _describe_object(self, name):
        data = self.server.files[name]
        return {"bucket": "logs", "name": name, "size": len(data), "generation": zlib.crc32(data)}


@contextmanager
def start_gcs_server():
    """Start a mock of GCS, which has no official emulator. Yield it and its storage options."""
    with pytest.MonkeyPatch.context() as monkeypatch, start_web_server(_GcsHandler) as server:
        # Otherwise gcsfs queries Google's real service for the type of the bucket.
        monkeypatch.setenv("GCSFS_EXPERIMENTAL_ZB_HNS_SUPPORT", "false")
        monkeypatch.setenv("STORAGE_EMULATOR_HOST", server.url)
        gcsfs = pytest.importorskip("gcsfs")
        assert gcsfs.GCSFileSystem is gcsfs.core.GCSFileSystem
        yield server, {"token": "anon", "project": "dummy", "endpoint_url": server.url}


def create_azure_container(account, name):
    from azure.storage.blob import BlobServiceClient

    service = BlobServiceClient.from_connection_string(account["connection_string"])
    return service.create_container(name)


class S3Bucket:
    """A new bucket, accessed through boto3 and so independently of vwjson."""

    def __init__(self, storage):
        import boto3

        self.client = boto3.client("s3", endpoint_url=storage["endpoint_url"])
        self.name = uuid.uuid4().hex
        self.url = f"s3://{self.name}"
        self.client.create_bucket(Bucket=self.name)

    def put(self, key, data):
        self.client.put_object(Bucket=self.name, Key=key, Body=data)

    def get(self, key):
        return self.client.get_object(Bucket=self.name, Key=key)["Body"].read()

    def keys(self, prefix=""):
        listing = self.client.list_objects_v2(Bucket=self.name, Prefix=prefix)
        keys = (entry["Key"] for entry in listing.get("Contents", []))
        return [key for key in keys if not key.endswith(".receipt")]
