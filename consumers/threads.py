"""Threads whose failure stops their process."""

import threading
import time
from collections.abc import Callable


def start_guarded(
    name: str, jobs: list[Callable[[], None]], failures: list[Exception], stop: threading.Event
) -> threading.Thread:
    """Run all the jobs in turn. A failure stops the process at once, even if a later job hangs."""

    def guarded() -> None:
        for job in jobs:
            try:
                job()
            except Exception as error:
                failures.append(error)
                stop.set()

    thread = threading.Thread(target=guarded, name=name, daemon=True)
    thread.start()
    return thread


def join_at_stop(
    threads: list[threading.Thread],
    failures: list[Exception],
    stop: threading.Event,
    seconds: float,
) -> None:
    """Wait for the stop, give the threads this long to end, and raise the first failure."""
    # A signal that the system hands to another thread is handled only once this one wakes.
    while not stop.wait(0.25):
        pass
    deadline = time.monotonic() + seconds
    for thread in threads:
        thread.join(max(deadline - time.monotonic(), 0))
    if failures:
        raise failures[0]
