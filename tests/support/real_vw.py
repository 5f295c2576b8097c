"""Training with real VW, directly and through `vwjson vw`, so that the outputs can be compared."""

import shlex
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

from vwjson.cli import main

# A script that makes the `vowpalwabbit` wheel behave as the `vw` command.
VW_SCRIPT = "import sys, pylibvw; vw = pylibvw.vw(sys.argv[1:]); vw.run_parser(); vw.finish()"


class TrainingOutputs(NamedTuple):
    model: bytes
    predictions: bytes


def run_vw(*arguments):
    """Run real VW in a subprocess, and assert that it succeeds."""
    result = subprocess.run(
        [sys.executable, "-c", VW_SCRIPT, *map(str, arguments), "--no_stdin"],
        capture_output=True,
        errors="replace",
        timeout=120,
    )
    assert result.returncode == 0, result.stdout + result.stderr


def run_bridge(*arguments):
    """Run `vwjson vw` in this process, and assert that it succeeds."""
    assert main(["vw", *map(str, arguments)]) == 0


def train_and_read_outputs(runner, flags, *arguments):
    """Train with `run_vw` or `run_bridge` in the working directory, and return its outputs."""
    stem = runner.__name__.removeprefix("run_")
    model_path = Path(f"{stem}.model")
    predictions_path = Path(f"{stem}.predictions")
    model_path.unlink(missing_ok=True)
    predictions_path.unlink(missing_ok=True)
    runner(*shlex.split(flags), *arguments, "-f", model_path, "-p", predictions_path)
    return TrainingOutputs(model_path.read_bytes(), predictions_path.read_bytes())
