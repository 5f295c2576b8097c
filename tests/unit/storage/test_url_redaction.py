"""Redaction of credentials and queries in URLs."""

import pytest

from vwjson.sources.resolve import get_directory_prefix
from vwjson.storage.urls import redact_url


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        ("https://me:p@ss@host/a.json?sig=x/y&b", "https://***@host/a.json?***"),
        ("https://token@host/a@b", "https://***@host/a@b"),
        ("zip://a.json::sftp://me:pw@host/x.zip", "zip://a.json::sftp://***@host/x.zip"),
        ("az://box/a.json?sv=1&sig=x", "az://box/a.json?***"),
        ("s3://id:se/cr@t@bucket/a", "s3://***@bucket/a"),
        ("http://host:80/a@b", None),
        ("abfs://box@account/day?.json", None),
        ("logs/what?a=b@c", None),
    ],
)
def test_url_login_and_query_are_redacted(url, expected):
    assert redact_url(url) == (expected or url)


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        ("http://[::1]:80/a@b", "http://[::1]:80/a@b"),
        ("sftp://me:p@ss@[::1]:22/a", "sftp://***@[::1]:22/a"),
        ("https://me:pass word@host/my file?a=b c&sig=x", "https://***@host/my file?***"),
        ("https://host:80?user=a@b&sig=x", "https://host:80?***"),
        ("ftp://me:pw@host?user=a@b&sig=x", "ftp://***@host?***"),
        ("https://host/a#access_token=x", "https://host/a#***"),
        ("HTTPS://token@host/a?x", "HTTPS://***@host/a?***"),
        ("s3://logs/day?/a.json?sig=x", "s3://logs/day?/a.json?***"),
    ],
)
def test_redaction_handles_ipv6_spaces_and_fragments(url, expected):
    assert redact_url(url) == expected


@pytest.mark.parametrize(
    ("name", "is_glob", "expected"),
    [
        ("ftp://***@[::1]:21/logs/*.json", True, "ftp://***@[::1]:21/logs/"),
        ("ftp://[::1]/logs", False, "ftp://[::1]/logs/"),
        ("zip://*.json::ftp://***@[::1]/a.zip", True, "zip://"),
    ],
)
def test_directory_prefix_keeps_login_and_ipv6_address(name, is_glob, expected):
    assert get_directory_prefix(name, is_glob) == expected
