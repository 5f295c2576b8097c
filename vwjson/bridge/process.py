"""A running VW: relaying its output, and collecting its example count and exit status."""

import os
import re
import signal
import subprocess
import sys
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress

from vwjson.errors import escape_unprintable
from vwjson.vw.command_line import LOGGING_FLAGS, CommandLine
from vwjson.vw.program import Program

_EXAMPLE_COUNT_PATTERN = re.compile(rb"number of examples(?: per pass)? = (\d+)")
_NON_PRINTABLE_ASCII_PATTERN = re.compile(rb"[^\t\n -~]")
_LOG_LINE_PATTERN = re.compile(rb"\[(info|warning|error|critical)\]")
# VW logs these errors, but continues and exits with status 0.
_WRITE_ERROR_PATTERN = re.compile(rb"\[error\] (write error.*|Error opening.*)")


class VwProcess:
    """A VW child process.

    VW prints its example count only in its report. The report is therefore always captured, and
    is relayed unless the user's flags disable it.
    """

    def __init__(self, child: subprocess.Popen[bytes], flags: CommandLine) -> None:
        reports_to_stdout = flags.get_value("driver_output", "") == "stdout"
        logs_to_stdout = flags.get_value("log_output", "") == "stdout"
        self._child = child
        self._report_stream = sys.stdout if reports_to_stdout else sys.stderr
        self._log_stream = sys.stdout if logs_to_stdout else sys.stderr
        self._is_quiet = flags.is_quiet
        self._hides_errors = _hides_errors(flags)
        self._write_error = b""
        self._example_count = 0
        self._stderr_lines = self._relay_stderr()
        self._relay_future: Future[None] | None = None

    def enable_batch_scheduling(self) -> None:
        """Avoid a context switch each time VW's threads wake each other, once per example."""
        with suppress(OSError):
            if os.sched_getscheduler(0) == os.SCHED_OTHER:
                os.sched_setscheduler(self._child.pid, os.SCHED_BATCH, os.sched_param(0))

    def read_preamble(self) -> str:
        """Return the text that VW prints before it reads the first example."""
        preamble = b""
        for line in self._stderr_lines:
            preamble += line
            if line.startswith(b"Input label"):
                break
        else:
            self._child.wait()
            self._raise_if_write_failed()
            raise ValueError("VW failed to start")
        # The caller now blocks on writes to VW, which would deadlock if VW's stderr filled up.
        executor = ThreadPoolExecutor(1)
        self._relay_future = executor.submit(self._relay_remaining_stderr)
        executor.shutdown(wait=False)
        return preamble.decode(errors="replace")

    def wait(self) -> int:
        """Return the number of examples that VW counted. Raise ChildProcessError if it failed."""
        if self._relay_future:
            self._relay_future.result()
        else:
            self._relay_remaining_stderr()
        status = self._child.wait()
        self._raise_if_write_failed()
        if status == -signal.SIGPIPE:
            raise BrokenPipeError
        if status < 0:
            raise ChildProcessError(f"VW was terminated by a signal: {signal.strsignal(-status)}")
        if status:
            raise ChildProcessError(f"VW failed with status {status}")
        return self._example_count

    def _raise_if_write_failed(self) -> None:
        if self._write_error:
            reason = self._write_error.decode(errors="replace")
            raise ChildProcessError(f"VW could not write its output: {reason}")

    def _relay_remaining_stderr(self) -> None:
        try:
            for _ in self._stderr_lines:
                pass
        except OSError:
            self._child.kill()
            raise

    def _relay_stderr(self) -> Iterator[bytes]:
        """Yield each line of VW's stderr, after copying it to the stream that the user selected."""
        for line in self._child.stderr or ():
            if match := _EXAMPLE_COUNT_PATTERN.match(line):
                self._example_count = int(match[1])
            if match := _WRITE_ERROR_PATTERN.match(line):
                self._write_error = match[1]
                self._child.kill()
                continue
            if self._hides_errors and line.startswith(b"[error]"):
                continue
            is_log_line = _LOG_LINE_PATTERN.match(line) is not None
            if is_log_line or not self._is_quiet:
                stream = self._log_stream if is_log_line else self._report_stream
                stream.buffer.write(_escape_line(line))
                stream.flush()
            yield line


@contextmanager
def start_vw(program: Program, flags: CommandLine, *input_arguments: str) -> Iterator[VwProcess]:
    """Start VW. If the block exits before VW does, VW is killed before it can write a model."""
    command = [*program.command, *_override_logging(flags).to_arguments(), *input_arguments]
    command.append("--no_stdin")
    if "strict_parse" not in flags:
        command.append("--strict_parse")
    is_auditing = "audit" in flags
    with (
        subprocess.Popen(
            command,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE if is_auditing else None,
            stderr=subprocess.PIPE,
            close_fds=False,
        ) as child,
        ThreadPoolExecutor(1) as executor,
    ):
        try:
            if is_auditing:
                executor.submit(_relay_audit_output, child)
            yield VwProcess(child, flags)
        finally:
            child.kill()
            child.wait()


def _override_logging(flags: CommandLine) -> CommandLine:
    """Send the report and all errors to stderr, where `VwProcess` parses and filters them."""
    overridden = flags.exclude_flags(*LOGGING_FLAGS, "log_output")
    overridden += CommandLine.parse(["--log_output", "stderr"])
    if _hides_errors(flags):
        overridden = overridden.exclude_flags("log_level")
        overridden += CommandLine.parse(["--log_level", "error"])
    return overridden


def _hides_errors(flags: CommandLine) -> bool:
    default_level = "off" if "quiet" in flags else "info"
    return flags.get_value("log_level", default_level) in ("critical", "off")


def _relay_audit_output(child: subprocess.Popen[bytes]) -> None:
    try:
        sys.stdout.buffer.writelines(map(_escape_line, child.stdout or ()))
        sys.stdout.flush()
    except OSError:
        child.send_signal(signal.SIGPIPE)  # As if VW had written to the closed stream itself.


def _escape_line(line: bytes) -> bytes:
    """Escape control characters, since VW prints the input's names and tags verbatim."""
    if not _NON_PRINTABLE_ASCII_PATTERN.search(line):
        return line
    terminator = b"\n" if line.endswith(b"\n") else b""
    fields = line.removesuffix(b"\n").decode(errors="backslashreplace").split("\t")
    return "\t".join(map(escape_unprintable, fields)).encode() + terminator
