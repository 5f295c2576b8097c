"""The two timed tasks of a comparison: VW's parser and `iter_batches`."""

import os
import re
import subprocess
import sys
from collections.abc import Sequence
from typing import Unpack

from vwjson.bench.timing import BenchmarkError, Measurement, TimedTask, make_timed_task
from vwjson.datasets.api import iter_batches
from vwjson.scan.options import ReadOptions

TIMING_METHOD_NOTE = (
    "VW's time is the CPU time of its parser thread under --noop, excluding start-up: the minimum "
    "of a run pinned to one core and an unpinned run. vwjson's is the wall-clock time of "
    "iter_batches."
)

# VW parses on a separate thread and learns on the calling thread, so the parser's CPU time is the
# process's minus the calling thread's.
_VW_SCRIPT = """
import os, sys, time, pylibvw
if sys.argv[1] == "pinned" and hasattr(os, "sched_setaffinity"):
    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
vw = pylibvw.vw(sys.argv[2:])
start_time = time.process_time() - time.thread_time()
vw.run_parser()
print(time.process_time() - time.thread_time() - start_time)
vw.finish()
"""
_MAX_ERROR_LENGTH = 300


def make_vw_parser_task(vw_arguments: Sequence[str]) -> TimedTask:
    """Return a task that times VW's parser. `vw_arguments` specify the learner and the input.

    VW parses small events faster when it is pinned to one core, so the task reports the faster of
    a pinned and an unpinned run.
    """

    def measure_parser() -> Measurement:
        pinned = run_vw_parser(vw_arguments, is_pinned=True)
        unpinned = run_vw_parser(vw_arguments, is_pinned=False)
        return min(pinned, unpinned, key=lambda measurement: measurement.seconds)

    return measure_parser


def run_vw_parser(vw_arguments: Sequence[str], *, is_pinned: bool = False) -> Measurement:
    """Run VW without learning in a subprocess, and return the CPU time of its parser thread."""
    affinity = "pinned" if is_pinned else "unpinned"
    command = [sys.executable, "-P", "-c", _VW_SCRIPT, affinity, "--noop", "--no_stdin"]
    process = subprocess.run(
        [*command, *vw_arguments], capture_output=True, stdin=subprocess.DEVNULL
    )
    log = process.stderr.decode(errors="replace")
    # VW exits with status 0 after a parse error; only its final example count reveals the error.
    count_match = re.search(r"^number of examples = (\d+)", log, re.MULTILINE)
    if process.returncode != 0 or count_match is None:
        last_line = log.strip().rpartition("\n")[2]
        raise BenchmarkError(
            f"VW failed with status {process.returncode}: {last_line[-_MAX_ERROR_LENGTH:]}"
        )
    return Measurement(seconds=float(process.stdout.split()[-1]), event_count=int(count_match[1]))


def make_reader_task(path: str | os.PathLike[str], **options: Unpack[ReadOptions]) -> TimedTask:
    """Return a task that times `iter_batches(path, **options)`."""
    return make_timed_task(lambda: sum(map(len, iter_batches(path, **options))))
