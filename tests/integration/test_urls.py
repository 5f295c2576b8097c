"""URL encoding, IPv6 addresses and redaction, against loopback servers."""

import io
import socket
import threading

import pytest

import vwjson
from tests.support.remote_samples import EXPECTED_BATCH, FILES, LOG, SECRET
from tests.support.servers import start_web_server

TARGETS = [
    # The target as given, the target as sent, and the file's name on the server.
    ("/a%3Db%2fc%7E.json?sig=x%3D%2F%2b+y&e=%7e", None, "a=b/c~.json"),
    ("/a%2520b.json?role=arn:aws:iam::1&a[]=1", None, "a%20b.json"),
    ("/a//b::c.json", None, "a//b::c.json"),
    ("/my día.json?q=é b&sig=x%3D", "/my%20d%C3%ADa.json?q=%C3%A9%20b&sig=x%3D", "my día.json"),
    ("/100%.json#top", "/100%25.json", "100%.json"),
]


@pytest.mark.parametrize("route", ["direct", "chain", "relative redirect", "absolute redirect"])
@pytest.mark.parametrize(("target", "encoded_target", "name"), TARGETS)
def test_request_target_is_encoded_only_where_invalid(target, encoded_target, name, route):
    expected_target = encoded_target or target
    with start_web_server() as server:
        server.files[name] = LOG
        server.query = expected_target.partition("?")[2]
        url = server.url + target
        if route == "chain":
            url = f"simplecache::{url}"
        elif route != "direct":
            location = url if route == "absolute redirect" else target
            server.redirects["/start"] = location.encode().decode("latin-1")
            url = f"{server.url}/start"
        assert vwjson.read(url, format="dsjson") == EXPECTED_BATCH
    assert {sent_target for _, sent_target in server.requests} - {"/start"} == {expected_target}


@pytest.mark.parametrize("has_secrets", [False, True])
@pytest.mark.parametrize(
    ("template", "expected_source"),
    [
        ("{}/day/log.json{}", "{}/day/log.json{}"),
        ("simplecache::{}/day/log.json{}", "simplecache::{}/day/log.json{}"),
        ("zip://log.json::{}/logs.zip{}", "zip://log.json::{}/logs.zip{}"),
        ("zip://*.json::simplecache::{}/logs.zip{}", "zip://log.json"),
    ],
)
def test_ipv6_url_is_read_and_redacted(template, expected_source, has_secrets):
    with start_web_server(ipv6=True) as server:
        server.files.update(FILES)
        parts = redacted_parts = (server.url, "")
        if has_secrets:
            server.login = f"me:{SECRET}"
            server.query = f"sig={SECRET}%3D"
            parts = (server.url.replace("//", f"//{server.login}@"), f"?{server.query}")
            redacted_parts = (server.url.replace("//", "//***@"), "?***")
        batch = vwjson.read(template.format(*parts), format="dsjson")
    assert batch == EXPECTED_BATCH
    assert batch.sources == (expected_source.format(*redacted_parts),)
    assert server.host_headers == {server.url.removeprefix("http://")}


@pytest.mark.parametrize("chain", ["", "zip://log.json::"])
def test_ftp_url_with_ipv6_address_sends_login(chain):
    pytest.importorskip("fsspec")
    commands = []

    def reject_login():
        with listener.accept()[0] as connection, connection.makefile() as reader:
            for reply in ("220 ready", "331 password"):
                connection.sendall(f"{reply}\r\n".encode())
                commands.append(reader.readline().strip())
            connection.sendall(f"530 rejected {commands[-1]}\r\n".encode())

    with socket.create_server(("::1", 0), family=socket.AF_INET6) as listener:
        threading.Thread(target=reject_login, daemon=True).start()
        host = f"[::1]:{listener.getsockname()[1]}"
        with pytest.raises(OSError) as exc_info:
            vwjson.read(f"{chain}ftp://me:pw@{host}/logs")
    assert commands == ["USER me", "PASS pw"]
    assert exc_info.value.strerror == "530 rejected PASS ***"
    assert exc_info.value.filename == f"{chain}ftp://***@{host}/logs"


def test_server_that_fails_on_head_is_read_with_get():
    with start_web_server() as server:
        server.files["log.json"] = LOG
        server.get_next_fault = lambda: 500 if server.requests[-1][0] == "HEAD" else None
        assert vwjson.read(f"{server.url}/log.json", format="dsjson") == EXPECTED_BATCH


def test_stream_named_by_url_is_redacted():
    stream = io.BytesIO(LOG)
    stream.name = f"https://me:{SECRET}@host/log.json?sig={SECRET}"
    assert vwjson.read(stream, format="dsjson").sources == ("https://***@host/log.json?***",)


def test_output_name_omits_query_of_other_filesystem(tmp_path):
    url = f"memory://{tmp_path.name}/log.json?token=a/{SECRET}"
    pytest.importorskip("fsspec").filesystem("memory").pipe_file(url, LOG)
    report = vwjson.migrate(url, f"{tmp_path}/")
    assert report.files[0].output == str(tmp_path / "log.json")
