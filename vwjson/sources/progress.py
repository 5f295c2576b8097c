"""The progress bar that all commands share."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from threading import RLock
from typing import Any

from vwjson.sources.types import Source

# Takes the number of stored bytes that were read since the last call.
type ProgressCallback = Callable[[int], object]


def ignore_progress(byte_count: int) -> None:
    """The `ProgressCallback` that does nothing."""


@cache
def get_progress_bar_class() -> Any:
    """Return a subclass of tqdm that uses a thread lock.

    tqdm's default lock starts a subprocess, which imports modules from the working directory.
    """
    from tqdm import tqdm

    class ProgressBar(tqdm):  # type: ignore[misc]
        pass

    ProgressBar.set_lock(RLock())
    return ProgressBar


@contextmanager
def open_progress_bar(sources: Sequence[Source], is_enabled: bool) -> Iterator[ProgressCallback]:
    """Show a bar for reading `sources` if stderr is a terminal, and yield its callback."""
    if not (is_enabled and sys.stderr.isatty()):
        yield ignore_progress
        return
    sizes = [source.bytes_to_read for source in sources]
    total_bytes = None if None in sizes else sum(filter(None, sizes))
    bar_class = get_progress_bar_class()
    with bar_class(total=total_bytes, unit="B", unit_scale=True, leave=False, delay=0.2) as bar:
        yield bar.update


@contextmanager
def suspend_progress_bars() -> Iterator[None]:
    """Clear all bars while the caller prints to the same terminal, and redraw them afterwards."""
    if not (sys.stdout.isatty() and sys.stderr.isatty()):
        yield
        return
    with get_progress_bar_class().external_write_mode():
        yield
