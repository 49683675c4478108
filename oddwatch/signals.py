"""Stopping on Ctrl-C and SIGTERM."""

import _thread
import signal
import threading

_SIGNALS = (signal.SIGINT, signal.SIGTERM)


def stop_on_signals() -> threading.Event:
    """An event that the first signal sets. A second Ctrl-C ends the process at once.

    The handler never raises: an exception inside `consume()` would lose the batch in hand.
    """
    stop = threading.Event()

    def handle(number: int, _frame: object) -> None:
        if number == signal.SIGINT:
            signal.signal(number, signal.SIG_DFL)
        # The interrupted code may hold the event's lock, so another thread must take it.
        _thread.start_new_thread(stop.set, ())

    for number in _SIGNALS:
        signal.signal(number, handle)
    return stop
