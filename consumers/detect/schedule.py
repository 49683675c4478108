"""For each key of a shard: what is unsaved, and whether a summary is owed."""

import numpy as np
from numpy.typing import NDArray

from oddwatch.consumers.records.shard_clock import Clock

SAVED = np.iinfo(np.int64).max

# Work stands for the cost of replaying the log. Its unit is about a byte of input.
BLOCK_WORK = 40
ROW_WORK = 16
READING_WORK = 12
TICK_WORK = 100
MIN_REPLAY_WORK = 3_000_000
USUAL_SNAPSHOT_BYTES = 10_000  # of a series

# A key that sent this many rows and then stopped, as when a file is loaded, is summarised at once.
BURST_ROWS = 10
QUIET_SECONDS = 2.0

_ENTRY = np.dtype(
    [
        ("unsaved", "i8"),  # the first offset that the key's snapshot does not cover
        ("rows", "i8"),  # since the last summary
        ("heard_at", "f8"),
        ("summarised_at", "f8"),
    ],
)
_BLANK = np.array((SAVED, 0, -np.inf, -np.inf), _ENTRY)


class Schedule:
    """Entries go by the detector's slots, so that a batch of rows costs a few array operations."""

    def __init__(self) -> None:
        self.work = 0
        self._entries = np.zeros(0, _ENTRY)
        self._stored: dict[int, tuple[int, int]] = {}  # the bytes and parts of each snapshot
        self._snapshot_bytes = 0
        self._budget_bytes = 0
        self._work_when_asked = 0
        # The clock and the work at each offset where some key's unsaved records start, in order.
        self._marks: dict[int, tuple[Clock, int]] = {}
        self._floor: int | None = None  # None when it must be looked for

    def touch(self, slots: NDArray[np.int64], offset: int, clock: Clock, now: float) -> list[int]:
        """These keys change from `offset` on. Returns those that the state topic does not know."""
        if not len(slots):
            return []
        self._reserve(int(slots.max()))
        entries = self._entries
        np.add.at(entries["rows"], slots, 1)
        entries["heard_at"][slots] = now
        clean = slots[entries["unsaved"][slots] == SAVED]
        if not len(clean):
            return []
        entries["unsaved"][clean] = offset
        self._marks.setdefault(offset, (clock, self.work))
        self._floor = None
        return [slot for slot in np.unique(clean).tolist() if slot not in self._stored]

    def stored(self, slot: int, sizes: list[int]) -> int:
        """The key now has parts of these sizes in the state topic. Returns how many it had."""
        self._reserve(slot)
        size, parts = self._stored.pop(slot, (0, 0))
        self._snapshot_bytes += sum(sizes) - size
        if sizes:
            self._stored[slot] = sum(sizes), len(sizes)
        return parts

    def loaded(self, slot: int, sizes: list[int]) -> None:
        self.stored(slot, sizes)
        self._entries["rows"][slot] = 1  # its last owner may have owed a summary

    def saved(self, slot: int) -> None:
        self._budget_bytes -= self._stored[slot][0]
        self._entries["unsaved"][slot] = SAVED
        self._floor = None

    def drop(self, slot: int) -> None:
        self._entries[slot] = _BLANK
        self._stored.pop(slot, None)
        self._floor = None

    def floor(self) -> tuple[int, Clock] | None:
        """The lowest offset that some snapshot does not cover, and the clock there."""
        if self._floor is None:
            self._floor = int(self._entries["unsaved"].min(initial=SAVED))
            while self._marks and (first := next(iter(self._marks))) < self._floor:
                del self._marks[first]
        return None if self._floor == SAVED else (self._floor, self._marks[self._floor][0])

    def unsaved(self) -> list[int]:
        return np.flatnonzero(self._entries["unsaved"] != SAVED).tolist()

    def longest_unsaved(self) -> list[int]:
        """The keys that hold the floor down."""
        floor = self.floor()
        return np.flatnonzero(self._entries["unsaved"] == floor[0]).tolist() if floor else []

    def should_save(self, series: int) -> bool:
        """Whether replay has grown longer than what saving every key would write.

        A key is then saved at most once in that much log, so snapshots stay under the
        input. Keys that fall due together are divided among commits, by a budget.
        """
        earned, self._work_when_asked = 4 * (self.work - self._work_when_asked), self.work
        floor = self.floor()
        whole = max(self._snapshot_bytes, USUAL_SNAPSHOT_BYTES * series)
        if not floor or self.work - self._marks[floor[0]][1] < max(MIN_REPLAY_WORK, whole):
            self._budget_bytes = min(self._budget_bytes + earned, 0)
            return False
        self._budget_bytes += earned
        return self.may_save

    @property
    def may_save(self) -> bool:
        return self._budget_bytes > 0

    def summaries_owed(self, now: float, every_seconds: float, most: int) -> list[int]:
        """Longest waiting first."""
        entries = self._entries
        stopped = (entries["rows"] >= BURST_ROWS) & (now - entries["heard_at"] >= QUIET_SECONDS)
        stale = (entries["rows"] > 0) & (now - entries["summarised_at"] >= every_seconds)
        owed = np.flatnonzero(stopped | stale)
        return owed[np.argsort(entries["summarised_at"][owed], kind="stable")[:most]].tolist()

    def summarised(self, slot: int, now: float) -> None:
        self._entries["rows"][slot], self._entries["summarised_at"][slot] = 0, now

    def _reserve(self, slot: int) -> None:
        if slot >= len(self._entries):
            more = np.full(slot + slot // 8 + 16 - len(self._entries), _BLANK)
            self._entries = np.concatenate([self._entries, more])
