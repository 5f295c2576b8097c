"""Reading with a chosen simdjson kernel."""

import os
import pickle
import subprocess
import sys
from pathlib import Path

import pytest

# simdjson's kernels, and a CPU flag that each requires.
KERNELS = {"fallback": "", "westmere": "pclmulqdq", "haswell": "avx2", "icelake": "avx512_vbmi2"}


def read_with_kernel(kernel, text, **options):
    """Read `text` with a simdjson kernel, skipping invalid lines.

    The read runs in a subprocess, since simdjson chooses its kernel once for each process. The
    test is skipped if the CPU does not support `kernel`, so it needs the `may_skip` marker.
    """
    cpu_info = Path("/proc/cpuinfo")
    if KERNELS[kernel] not in (cpu_info.read_text() if cpu_info.exists() else ""):
        pytest.skip(f"this CPU is not known to support the {kernel} kernel")
    read_expression = f"vwjson.read('-', on_error='skip', **{options})"
    result = subprocess.run(
        [
            sys.executable,
            "-c",
            f"import pickle, sys, vwjson; pickle.dump({read_expression}, sys.stdout.buffer)",
        ],
        input=text.encode(),
        capture_output=True,
        check=True,
        env={**os.environ, "SIMDJSON_FORCE_IMPLEMENTATION": kernel},
    )
    return pickle.loads(result.stdout)
