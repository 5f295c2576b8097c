"""Measurements that need a new process."""

import os
import pickle
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

from vwjson.bench.timing import BenchmarkError

_CALL_SCRIPT = """
import pickle, sys
function, arguments = pickle.load(sys.stdin.buffer)
pickle.dump(function(*arguments), sys.stdout.buffer)
"""


def run_python(
    *arguments: str | os.PathLike[str], stdin: bytes = b""
) -> subprocess.CompletedProcess[bytes]:
    """Run a new interpreter that can import this package."""
    process = subprocess.run(
        [sys.executable, *arguments],
        input=stdin,
        capture_output=True,
        cwd=Path(__file__).parent.parent,
    )
    if process.returncode != 0:
        output = process.stderr.decode(errors="replace")[-2000:]
        raise BenchmarkError(f"a subprocess exited with status {process.returncode}:\n{output}")
    return process


def call_in_subprocess[Result](function: Callable[..., Result], *arguments: object) -> Result:
    """Call a module-level function in a new interpreter. The function must not write to stdout."""
    process = run_python("-c", _CALL_SCRIPT, stdin=pickle.dumps((function, arguments)))
    return pickle.loads(process.stdout)


def get_peak_rss() -> int:
    """Return the peak resident set size of this process, in bytes."""
    # On Linux, ru_maxrss starts at the size of the parent process, so /proc is used instead.
    status_path = Path("/proc/self/status")
    if status_path.exists():
        return int(status_path.read_text().split("VmHWM:")[1].split()[0]) * 1024

    import resource

    unit_bytes = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit_bytes
