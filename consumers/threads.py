"""Threads whose failure stops their process."""

import threading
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
