"""Compressed input over HTTP, from a pipe, and under a memory limit."""

import os
import subprocess
import sys

import pytest

from tests.support.cli import run_cli
from tests.support.compressed_files import (
    BOTH_LINES,
    FIRST_LINE,
    make_gzip_file,
    make_zstd_frame,
    read_labels,
)
from tests.support.servers import start_web_server


def test_gzip_header_across_reads_is_read_from_file_and_http(tmp_path):
    with start_web_server() as server:
        for split in range(1, 34):
            data = make_gzip_file(split)
            (tmp_path / "a.json.gz").write_bytes(data)
            server.files["a.json.gz"] = data
            assert read_labels(tmp_path / "a.json.gz") == [1, 2]
            assert read_labels(f"{server.url}/a.json.gz") == [1, 2]


def test_gzip_header_across_reads_is_read_from_pipe():
    result = run_cli("convert", "-", "--to", "ujson", "-o", "-", stdin=make_gzip_file(27))
    assert (result.returncode, result.stdout) == (0, BOTH_LINES)


@pytest.mark.skipif(sys.platform != "linux", reason="needs RLIMIT_AS")
@pytest.mark.skipif("asan" in os.environ.get("LD_PRELOAD", ""), reason="ASan reserves terabytes")
def test_zstd_window_above_memory_limit_raises_memory_error():
    script = (
        "import resource, sys; from vwjson.storage.compression import open_decompressed;"
        "resource.setrlimit(resource.RLIMIT_AS, (2**31, 2**31));"
        "open_decompressed(sys.stdin.buffer, 'zst').read()"
    )
    frame = make_zstd_frame(FIRST_LINE, 31)
    result = subprocess.run([sys.executable, "-c", script], input=frame, capture_output=True)
    assert b"MemoryError: cannot allocate the zstd window" in result.stderr
