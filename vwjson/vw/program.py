"""Locating VW and querying its version and flags. VW always runs in a child process."""

import os
import re
import shutil
import subprocess
import sys
from functools import cached_property
from importlib.util import find_spec

# Replaces `python -m vowpalwabbit`, which guesses from the flags whether to read any input, and
# never finishes a run that it does not start. The script exits without cleanup, because cleanup
# aborts after an error. If the parent was killed, the input may be truncated, so no model is saved.
_WHEEL_LAUNCHER = """
import os, signal, sys
signal.signal(signal.SIGINT, signal.SIG_DFL)
signal.signal(signal.SIGPIPE, signal.SIG_DFL)
parent_pid = os.getppid()
sys.path.append(sys.argv[1])
try:
    import pylibvw
    vw = pylibvw.vw([argument for argument in sys.argv[2:] if argument != "--onethread"])
    if "--dry_run" not in sys.argv:
        vw.run_parser()
        if os.getppid() != parent_pid:
            os._exit(1)
        vw.finish()
        sys.exit()
except Exception as error:
    print("[critical]", error, file=sys.stderr, flush=True)
    os._exit(1)
os._exit(0)
"""

# A flag in the output of --help: its short name, its long name, and " arg" or " args".
_HELP_ENTRY_PATTERN = re.compile(r"^ +(?:-(\w), )?--([\w-]+)( args?\b)?", re.MULTILINE)


class Program:
    """A command that starts VW."""

    def __init__(self, *command: str) -> None:
        self.command = command

    def get_output(self, *arguments: str) -> str:
        """Run VW with arguments that read no data, and return its combined stdout and stderr."""
        process = subprocess.run(
            [*self.command, *arguments],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            close_fds=False,
        )
        output = process.stdout.decode(errors="replace")
        if process.returncode:
            _, _, message = output.rpartition("[critical]")
            reason = " ".join(message.split()) or f"status {process.returncode}"
            raise ValueError(f"VW failed to start: {reason}")
        return output

    @cached_property
    def version(self) -> str:
        match = re.match(r"\d+\.\d+\.\d+", self.get_output("--version"))
        if not match:
            raise ValueError(f"{self.command[0]} --version did not print a VW version")
        return match[0]

    def get_value_counts(self) -> dict[str, int]:
        """Return how many values each flag takes. Flags that take a list are omitted."""
        help_entries = _HELP_ENTRY_PATTERN.findall(self.get_output("--help"))
        return {
            name: 1 if placeholder else 0
            for short_name, long_name, placeholder in help_entries
            for name in (short_name, long_name)
            if name and placeholder != " args"
        }


class _WheelProgram(Program):
    """The `vowpalwabbit` package, run in an isolated interpreter without `site`."""

    def __init__(self, library_path: str) -> None:
        library_directory = os.path.dirname(library_path)
        super().__init__(sys.executable, "-I", "-S", "-c", _WHEEL_LAUNCHER, library_directory)

    @cached_property
    def version(self) -> str:
        import pylibvw

        # Reading the attribute is faster than starting VW, but 9.10 does not have it.
        return getattr(pylibvw, "__version__", None) or super().version


def find_vw(hint: str = "put a `vw` on PATH or install VW", path: str | None = None) -> Program:
    """Return the program at `path`, or else the `vowpalwabbit` package, or else `vw` on PATH.

    `hint` starts the message of the ModuleNotFoundError that is raised if VW is not installed.
    """
    if path is None and (spec := find_spec("pylibvw")) and spec.origin:
        return _WheelProgram(spec.origin)
    if executable := shutil.which(path or "vw"):
        return Program(executable)
    if path is not None:
        raise ValueError(f"{path} is not a program")
    raise ModuleNotFoundError(f'{hint}: pip install "vwjson[vw]"', name="vowpalwabbit")
