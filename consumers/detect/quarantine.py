"""An exception while one key is scored costs that key its model, and no other key anything.

It may leave the whole detector half changed, so the shard is restored, and does that stretch of
the log again one key at a time. The key that fails then is left out of the next restore.
"""

import logging
import time
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from typing import NamedTuple, TypeVar

from oddwatch.consumers.errors import Failure
from oddwatch.operators.detector import Detector

log = logging.getLogger(__name__)

Result = TypeVar("Result")

# A key that fails again is refused for longer each time, since each failure costs two restores.
REFUSED_SECONDS = (0.0, 60.0, 600.0, 3600.0, 86400.0)
NO_KEYS_FAULT = (Failure, MemoryError)


class KeyFailed(Exception):
    """The shard must be restored, which drops the key."""


class _Ban(NamedTuple):
    offset: int  # rows before it are refused,
    until: float  # and all rows until this monotonic time
    failures: int


class Quarantine:
    """Of one shard. It outlives the shard's restores, but not its move to another worker."""

    def __init__(self) -> None:
        self.dropped: set[str] = set()  # whose stored models must go
        self.is_careful = False
        self._bans: dict[str, _Ban] = {}
        self._working = 0, 0  # offsets, both included
        self._suspects: list[tuple[int, int]] = []
        self._failed_passes: set[Hashable] = set()
        self._has_lead = False

    def begin(self, first: int, end: int) -> None:
        """The shard now works on this stretch of its log."""
        self._working = first, end
        self.is_careful = any(first <= last and start <= end for start, last in self._suspects)

    def refused(self, offset: int) -> set[str]:
        """The keys whose rows at this offset are not to be scored."""
        now = time.monotonic()
        return {key for key, ban in self._bans.items() if offset < ban.offset or now < ban.until}

    @contextmanager
    def blaming(self, key: str) -> Iterator[None]:
        """For work that concerns this key alone."""
        try:
            yield
        except (KeyFailed, *NO_KEYS_FAULT):
            raise
        except Exception:
            failures = self._bans[key].failures if key in self._bans else 0
            seconds = REFUSED_SECONDS[min(failures, len(REFUSED_SECONDS) - 1)]
            self._bans[key] = _Ban(self._working[1], time.monotonic() + seconds, failures + 1)
            self.dropped.add(key)
            log.exception(
                "The detector failed on the key %r, which is a bug in oddwatch. The key's model is "
                "dropped, and its rows%s become dead letters. Other keys go on.",
                key,
                f" of the next {seconds:.0f} s" if seconds else " in this batch",
            )
            raise KeyFailed from None

    def on_all(
        self, detector: Detector, name: Hashable, work: Callable[[Detector], Result]
    ) -> Result:
        """For work on every key. If it failed before, it is first tried on a copy of each."""
        if is_repeat := name in self._failed_passes:
            for key in detector.keys():  # noqa: SIM118
                with self.blaming(key):
                    copy = Detector(detector.settings)
                    copy.load(detector.dump(key))
                    work(copy)
        try:
            return work(detector)
        except Exception:
            self._failed_passes.add(name)
            self._has_lead = not is_repeat
            raise

    def can_recover(self, error: Exception) -> bool:
        """Whether a restore would get further. If no key is to blame, none is punished."""
        if isinstance(error, KeyFailed):
            return True
        has_lead, self._has_lead = self._has_lead or not self.is_careful, False
        if isinstance(error, NO_KEYS_FAULT) or not has_lead:
            return False
        log.error("The detector failed (%r). Restoring its shard to find the key.", error)
        self._suspects.append(self._working)
        return True
