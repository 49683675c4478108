"""A bound on the processor time that watching the worker may take from it."""

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager

CPU_SHARE = 0.01
# What goes unused is saved up for this long, so that a few looks in a row are all fresh.
SAVING_SECONDS = 60.0
MAX_WAIT_SECONDS = 10.0


class CpuBudget:
    def __init__(self, share: float = CPU_SHARE) -> None:
        self._share = share
        self._paid_off_at = -math.inf

    @property
    def is_spent(self) -> bool:
        return time.monotonic() < self._paid_off_at

    @contextmanager
    def spending(self) -> Iterator[None]:
        began = time.thread_time()
        yield
        now, cost = time.monotonic(), (time.thread_time() - began) / self._share
        paid_off_at = max(self._paid_off_at, now - SAVING_SECONDS) + cost
        self._paid_off_at = min(paid_off_at, now + MAX_WAIT_SECONDS)
