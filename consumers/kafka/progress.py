"""Whether a stage gets on with each of its partitions, and if not, why."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from oddwatch.consumers.records.outputs import Partition

STALLED_SECONDS = 30.0
# Flink and Connect keep a transaction open from one checkpoint to the next, often for a minute.
HUNG_SECONDS = 90.0
LONGEST_SECONDS = 900.0  # that brokers allow a transaction, by default


@dataclass(slots=True)
class _Place:
    committed: int
    last_record: int  # the offset after it
    reached: int  # further, if only markers and aborted records followed

    @property
    def done(self) -> int:
        is_answered = self.committed >= self.last_record
        return max(self.committed, self.reached) if is_answered else self.committed


class _Wait(NamedTuple):
    offset: int
    records: int
    since: float
    is_held: bool  # by a transaction that is still open
    is_told: bool = False


class Progress:
    """The stage's thread says what it did, and another says where the partitions end."""

    def __init__(self) -> None:
        self._places: dict[Partition, _Place] = {}
        self._waits: dict[Partition, _Wait] = {}
        self._excused: set[Partition] = set()
        self._longest_hold = 0.0  # of the transactions that ended
        self._cause, self._cause_at = "", -float("inf")
        self._troubled_since: float | None = None

    def opened(self, partition: Partition, offset: int) -> None:
        self._places[partition] = _Place(offset, offset, offset)

    def fetched(self, partition: Partition, following: int, *, is_record: bool) -> None:
        place = self._places[partition]
        if is_record:
            place.last_record = following
        place.reached = following

    def committed(self, offsets: Mapping[Partition, int]) -> None:
        for partition, offset in offsets.items():
            if place := self._places.get(partition):
                place.committed = offset

    def excuse(self, partitions: Collection[Partition]) -> None:
        """These wait their turn on purpose, behind others that have just moved."""
        self._excused.update(partitions)

    def forget(self, partitions: Collection[Partition]) -> None:
        for partition in partitions:
            self._places.pop(partition, None)

    def note(self, cause: str, now: float) -> None:
        """An error that may explain a stall, if one comes."""
        self._cause, self._cause_at = cause, now

    def troubled(self, cause: str, now: float) -> None:
        """An error that stopped the work. It counts as a stall if such errors go on."""
        if self._troubled_since is None:
            self._troubled_since = now
        self.note(cause, now)

    def untroubled(self) -> None:
        self._troubled_since = None

    def cause(self, now: float) -> str:
        return self._cause if now - self._cause_at < STALLED_SECONDS else ""

    def unmoved(self, ends: Mapping[Partition, int]) -> list[Partition]:
        """Those that had work waiting at the last look, and have got no further."""
        waits = self._waits.items()
        return [at for at, wait in waits if at in ends and self._done(at) == wait.offset]

    def observe(
        self, ends: Mapping[Partition, int], settled: Mapping[Partition, int], now: float
    ) -> list[str]:
        """`settled` is where open transactions begin, for the unmoved. Returns news for the log."""
        excused, self._excused = self._excused, set()
        waits, news = {}, []
        for at, end in ends.items():
            before, offset = self._waits.get(at), self._done(at)
            if offset is None:
                continue
            wait = _Wait(offset, end - offset, now, settled.get(at, end) <= offset < end)
            if before and (before.offset, before.is_held) == (offset, wait.is_held):
                wait = wait if at in excused else before._replace(records=wait.records)
            elif before and before.is_held:
                self._longest_hold = max(self._longest_hold, now - before.since)
            if wait.is_held and not wait.is_told and self._is_unusual(wait, STALLED_SECONDS, now):
                wait = wait._replace(is_told=True)
                news.append(_held(at, wait, now))
            if wait.records > 0:
                waits[at] = wait
        self._waits = waits
        return news[:1]  # a transaction holds many partitions alike

    def problem(self, now: float) -> str | None:
        since, cause = self._troubled_since, self.cause(now)
        if since is not None and cause and now - since > STALLED_SECONDS:
            return f"has been failing for {now - since:.0f} s: {cause}"
        for at, wait in self._waits.items():
            if self._done(at) != wait.offset:
                continue
            if wait.is_held and self._is_unusual(wait, HUNG_SECONDS, now):
                return _held(at, wait, now)
            if not wait.is_held and now - wait.since > STALLED_SECONDS:
                return (
                    f"has committed nothing of {at[0]}, partition {at[1]}, for "
                    f"{now - wait.since:.0f} s, while {wait.records} offsets wait: "
                    f"{cause or self._guess(at)}"
                )
        return None

    def _done(self, partition: Partition) -> int | None:
        place = self._places.get(partition)
        return place.done if place else None

    def _is_unusual(self, wait: _Wait, least_seconds: float, now: float) -> bool:
        return now - wait.since > max(least_seconds, min(2 * self._longest_hold, LONGEST_SECONDS))

    def _guess(self, partition: Partition) -> str:
        place = self._places.get(partition)
        is_fetched = place is not None and place.last_record > place.committed
        return "they are fetched, but no commit succeeds" if is_fetched else "none can be fetched"


def _held(partition: Partition, wait: _Wait, now: float) -> str:
    return (
        f"has waited {now - wait.since:.0f} s for a producer to end its open transaction in "
        f"{partition[0]}, partition {partition[1]}, at offset {wait.offset}. Until then nothing "
        "after it is read, and no silence is reported."
    )
