"""The mutes that operators have put on a shard."""

import math
from collections.abc import Callable, Iterable

from oddwatch.consumers.records import snapshots
from oddwatch.consumers.records.commands import MAX_MUTES, Mute, StoredMute, Unmute
from oddwatch.consumers.records.envelope import seal
from oddwatch.operators.matching import matches


class Mutes:
    """Each has a state record of its own, so that one more costs the same among a thousand.

    Recovery starts with those in force at the floor. The log then begins and ends the rest again.
    """

    def __init__(self, write: Callable[[bytes, bytes | None], None]) -> None:
        self.next_end = math.inf
        self._write = write
        self._current: dict[tuple[str, str], StoredMute] = {}
        self._ended: list[StoredMute] = []

    def in_force(self) -> list[Mute]:
        return [stored.mute for stored in self._current.values()]

    def restore(self, records: Iterable[StoredMute], start: int) -> None:
        for stored in records:
            if stored.end is not None and stored.end < start:
                self._ended.append(stored)
            elif stored.first < start:
                self._current[stored.mute.key, stored.mute.field] = StoredMute(
                    stored.mute, stored.first
                )
        self._find_next_end()

    def begin(self, mute: Mute, offset: int) -> bool:
        """Returns False if there are too many."""
        if former := self._current.get((mute.key, mute.field)):
            self._end([former.mute], offset)
        if len(self._current) >= MAX_MUTES:
            return False
        stored = self._current[mute.key, mute.field] = StoredMute(mute, offset)
        self._write(snapshots.mute_key(offset), seal(stored))
        self.next_end = min(self.next_end, mute.until)
        return True

    def lift(self, order: Unmute, offset: int) -> list[Mute]:
        chosen = [
            mute
            for mute in self.in_force()
            if matches(mute.key, order.key) and matches(mute.field, order.field)
        ]
        return self._end(chosen, offset)

    def expire(self, time: float, offset: int) -> list[Mute]:
        return self._end([mute for mute in self.in_force() if mute.until <= time], offset)

    def trim(self, floor: int) -> None:
        """Delete those that no replay will meet."""
        while self._ended and (self._ended[0].end or 0) < floor:
            self._write(snapshots.mute_key(self._ended.pop(0).first), None)

    def _end(self, mutes: list[Mute], offset: int) -> list[Mute]:
        for mute in mutes:
            stored = self._current.pop((mute.key, mute.field))
            stored.end = offset
            self._ended.append(stored)
            self._write(snapshots.mute_key(stored.first), seal(stored))
        self._find_next_end()
        return mutes

    def _find_next_end(self) -> None:
        self.next_end = min((mute.until for mute in self.in_force()), default=math.inf)
