"""An HTTP server with the latency and per-connection bandwidth of an object store."""

import re
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

LATENCY_SECONDS = 0.03
BYTES_PER_SECOND = 50e6
_CHUNK_BYTES = 1 << 18


class _ThrottledHandler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_HEAD(self) -> None:
        self.do_GET()

    def do_GET(self) -> None:
        time.sleep(LATENCY_SECONDS)
        path = Path(self.path.lstrip("/"))
        size = path.stat().st_size
        range_match = re.fullmatch(r"bytes=(\d+)-(\d+)", self.headers.get("Range", ""))
        byte_range = (
            range(int(range_match[1]), min(int(range_match[2]) + 1, size))
            if range_match
            else range(size)
        )
        self.send_response(206 if range_match else 200)
        if range_match:
            self.send_header(
                "Content-Range", f"bytes {byte_range.start}-{byte_range.stop - 1}/{size}"
            )
        self.send_header("Content-Length", str(len(byte_range)))
        self.send_header("ETag", f'"{path.stat().st_mtime_ns}"')
        self.end_headers()
        if self.command == "HEAD":
            return
        start_time = time.perf_counter()
        with path.open("rb") as file:
            for offset in byte_range[::_CHUNK_BYTES]:
                byte_count = min(_CHUNK_BYTES, byte_range.stop - offset)
                send_time = start_time + (offset + byte_count - byte_range.start) / BYTES_PER_SECOND
                time.sleep(max(0, send_time - time.perf_counter()))
                self.connection.sendfile(file, offset, byte_count)

    def log_message(self, *args: object) -> None:
        pass


class _Server(ThreadingHTTPServer):
    request_queue_size = 256

    def handle_error(self, *args: object) -> None:
        pass  # Clients close the connections whose data they no longer need.


@contextmanager
def serve_directory(directory: Path) -> Iterator[str]:
    """Yield the directory's loopback URL. The server is a subprocess, so it has its own GIL."""
    command = [sys.executable, __file__]
    with subprocess.Popen(command, cwd=directory, stdout=subprocess.PIPE, text=True) as server:
        try:
            assert server.stdout
            yield f"http://127.0.0.1:{int(server.stdout.readline())}"
        finally:
            server.kill()


if __name__ == "__main__":
    with _Server(("127.0.0.1", 0), _ThrottledHandler) as server:
        print(server.server_port, flush=True)
        server.serve_forever()
