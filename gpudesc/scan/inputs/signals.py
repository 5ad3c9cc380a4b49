"""Lets a scan clean up before a signal ends the process."""

import contextlib
import signal
import threading
from collections.abc import Callable, Iterable, Iterator

# The signals that end Python at once, whereas Ctrl-C raises an exception. Windows has no SIGHUP.
TERMINATING = [each for each in signal.Signals if each.name in ("SIGTERM", "SIGHUP")]


@contextlib.contextmanager
def handled(numbers: Iterable[int], handler: Callable[[int], None]) -> Iterator[None]:
    """Call `handler` for these signals during the block, except those that the program ignores or handles itself."""
    defaults = {}
    if threading.current_thread() is threading.main_thread():
        for number in numbers:
            if signal.getsignal(number) in (signal.SIG_DFL, signal.default_int_handler):
                defaults[number] = signal.signal(number, lambda arrived, _: handler(arrived))
    try:
        yield
    finally:
        for number, default in defaults.items():
            signal.signal(number, default)


@contextlib.contextmanager
def postponed() -> Iterator[list[int]]:
    """Hold back the signals that would stop the process until the block ends. The list has those that have arrived."""
    arrived: list[int] = []
    try:
        with handled([signal.SIGINT, *TERMINATING], arrived.append):
            yield arrived
    finally:
        for number in arrived:
            signal.raise_signal(number)
