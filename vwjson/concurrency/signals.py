"""Handling of SIGTERM and SIGHUP, which by default terminate Python without any cleanup."""

import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress


class _Terminated(BaseException):
    """Unwinds the stack after a termination signal, before the signal is raised again."""


@contextmanager
def handle_termination_signals(handler: Callable[[int], object]) -> Iterator[None]:
    """Call `handler` with the signal number on SIGTERM or SIGHUP inside the `with` block.

    A signal that is ignored or already has a handler is not affected.
    """
    signal_numbers = [
        getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)
    ]
    handled_signals = []
    try:
        with suppress(ValueError):  # Only the main thread can install a handler.
            for signal_number in signal_numbers:
                if signal.getsignal(signal_number) == signal.SIG_DFL:
                    signal.signal(signal_number, lambda received, _frame: handler(received))
                    handled_signals.append(signal_number)
        yield
    finally:
        for signal_number in handled_signals:
            signal.signal(signal_number, signal.SIG_DFL)


@contextmanager
def unwind_on_termination() -> Iterator[None]:
    """On SIGTERM or SIGHUP, exit the `with` block by an exception, and then re-raise the signal.

    The cleanup code inside the block therefore runs before the process terminates.
    """
    received_signals = []

    def raise_terminated(signal_number: int) -> None:
        received_signals.append(signal_number)
        raise _Terminated

    try:
        with handle_termination_signals(raise_terminated):
            yield
    except _Terminated:
        # If the list is empty, an outer block owns the handler and has yet to clean up.
        if received_signals:
            signal.raise_signal(received_signals[-1])
        raise
