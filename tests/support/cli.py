"""Running the `vwjson` command."""

import subprocess
import sys


def run_cli(*args, stdin=None, **options):
    """Run `vwjson` in a subprocess. The captured output is text, unless `stdin` is bytes."""
    return subprocess.run(
        [sys.executable, "-m", "vwjson", *map(str, args)],
        input=stdin or "",
        capture_output=True,
        text=not isinstance(stdin, bytes),
        timeout=120,
        **options,
    )
