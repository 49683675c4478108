"""Input partitions read in step, so that a key split over several keeps its order."""

import heapq
import math
from bisect import bisect_left, bisect_right
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field

from oddwatch.consumers.records.message import Message, stamp_ms

# Shared among the buffers. One that holds more than its share is not fetched for the moment.
HELD_BYTES = 24 << 20
MESSAGE_OVERHEAD_BYTES = 300
# A partition that is behind and yet delivers nothing stops holding up the others after this long.
PATIENCE_SECONDS = 5.0
_PIECES = 32  # of a batch, when too much is ready at once


@dataclass(slots=True)
class InputBuffer:
    """One input partition: the messages fetched but not yet routed, and how far it has come."""

    topic_id: str
    fetched: int  # the next offset to come from the broker
    end: int  # the partition's end, as last heard
    heard_at: float
    held: list[Message] = field(default_factory=list)
    fresh: int = 0  # how many of those came since the last release
    last_stamp_ms: float = -math.inf
    drained: bool = False  # the broker said so, and nothing has come since
    paused: bool = False
    skipped: int = 0  # offsets that were deleted unread, until a commit has counted them

    @property
    def position(self) -> int:
        """Everything before this offset has been released."""
        return (self.held[0].offset() or 0) if self.held else self.fetched

    def receive(self, messages: Sequence[Message], now: float) -> None:
        self.held += messages
        self.fresh += len(messages)
        self.fetched = (messages[-1].offset() or 0) + 1
        self.last_stamp_ms = stamp_ms(messages[-1])
        self.heard_at, self.drained = now, False

    def reach(self, offset: int, now: float) -> None:
        """There is nothing more to read for now, and any offsets up to this one were markers."""
        self.fetched = max(self.fetched, offset)
        self.heard_at, self.drained = now, True

    def expect(self, end: int, now: float, *, strictly: bool) -> None:
        """The partition ends here. `strictly` waits for that even on an open transaction."""
        if strictly and end > self.end:
            self.heard_at, self.drained = now, False
        self.end = max(self.end, end)

    def is_behind(self, now: float) -> bool:
        expected = self.paused or now - self.heard_at < PATIENCE_SECONDS
        return self.fetched < self.end and not self.drained and expected

    def is_full(self, buffers: int) -> bool:
        if not self.held:
            return False
        each = len(self.held[-1]) + MESSAGE_OVERHEAD_BYTES
        return len(self.held) * each > HELD_BYTES / buffers


def release(
    buffers: Collection[InputBuffer], now: float, *, linger: bool, most_bytes: float = math.inf
) -> list[list[Message]]:
    """Take from each buffer the messages older than anything that another has yet to deliver.

    Producers stamp a record when they send it but deliver each partition's batch separately. With
    `linger`, messages newer than another buffer's last wait one round even when none is behind.
    """
    behind = min(
        (buffer.last_stamp_ms for buffer in buffers if buffer.is_behind(now)), default=math.inf
    )
    live = min((buffer.last_stamp_ms for buffer in buffers if linger), default=math.inf)
    # What has had its round goes, and with it whatever is as old in the other buffers.
    waited = [
        stamp_ms(buffer.held[-buffer.fresh - 1])
        for buffer in buffers
        if len(buffer.held) > buffer.fresh
    ]
    live = max([live, *(stamp + 1 for stamp in waited)])
    ready = []
    for buffer in buffers:
        held = buffer.held
        # Stamps are only roughly in order. Bisection finds a fair cut all the same.
        settled = max(len(held) - buffer.fresh, bisect_left(held, live, key=stamp_ms))
        cut = min(settled, bisect_left(held, behind, key=stamp_ms))
        is_stuck = (
            not cut and buffer.paused and buffer.is_behind(now) and buffer.last_stamp_ms == behind
        )
        if len(buffers) == 1 or is_stuck:
            cut = len(held)  # nobody is slower, so waiting could never end
        if cut:
            ready.append((held, cut))
        buffer.fresh = 0
    runs = []
    for (held, _), cut in zip(ready, _oldest(ready, most_bytes), strict=True):
        if cut:
            runs.append(held[:cut])
            del held[:cut]
    return runs


def _oldest(ready: list[tuple[list[Message], int]], most_bytes: float) -> list[int]:
    """How many of each list's ready messages make one batch, the oldest first."""
    sizes = [sum(map(len, held[:cut])) + 1 for held, cut in ready]
    if sum(sizes) <= most_bytes:
        return [cut for _, cut in ready]

    def pieces(number: int) -> Iterator[tuple[int, int, int]]:
        held, cut = ready[number]
        length = math.ceil(cut * most_bytes / _PIECES / sizes[number])
        for first in range(0, cut, length):
            end = min(first + length, cut)
            yield stamp_ms(held[end - 1]), number, end

    cuts, taken = [0] * len(ready), 0
    for stamp, number, end in heapq.merge(*map(pieces, range(len(ready)))):  # noqa: B007
        taken += sum(map(len, ready[number][0][cuts[number] : end]))
        cuts[number] = end
        if taken >= most_bytes:
            break
    # Messages with one stamp are in no order among partitions, so they go together if they can.
    whole = [
        bisect_right(held, stamp, least, most, key=stamp_ms)
        for (held, most), least in zip(ready, cuts, strict=True)
    ]
    size = sum(sum(map(len, held[:cut])) for (held, _), cut in zip(ready, whole, strict=True))
    if size <= 2 * most_bytes:
        return whole
    return [
        bisect_left(held, stamp, least, most, key=stamp_ms)
        for (held, most), least in zip(ready, cuts, strict=True)
    ]
