"""Process-wide settings, the `--strict-skips` option, and fixtures for all tests."""

import signal

import pytest

from vwjson.storage.backends import retries

# A persistent failure is retried the normal number of times, but without the backoff delay.
retries.BACKOFF_SECONDS = (0,) * len(retries.BACKOFF_SECONDS)

# A shell starts background jobs with SIGINT ignored, and the commands under test would inherit it.
signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_addoption(parser):
    parser.addoption(
        "--strict-skips", action="store_true", help="fail a skipped test that lacks may_skip"
    )


def pytest_configure(config):
    # A missing library is no reason for this marker, since `make test` installs them all.
    config.addinivalue_line(
        "markers",
        "may_skip: the test needs hardware, privileges, a program or data that a machine may "
        "lack, so --strict-skips allows it to be skipped",
    )


def _fail_unexpected_skip(report, node):
    """Turn a skip into a failure under `--strict-skips`, unless `node` is marked `may_skip`."""
    if not report.skipped or not node.config.getoption("--strict-skips"):
        return
    if node.get_closest_marker("may_skip") is None:
        report.outcome = "failed"
        report.longrepr = f"skipped without @pytest.mark.may_skip: {report.longrepr}"


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    _fail_unexpected_skip(report, item)
    return report


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(collector):
    report = yield
    _fail_unexpected_skip(report, collector)
    return report


@pytest.fixture
def in_tmp_path(tmp_path, monkeypatch):
    """Make `tmp_path` the working directory."""
    monkeypatch.chdir(tmp_path)
