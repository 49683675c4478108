"""What one receiver has been told, and what it is still owed. Time is an argument."""

from collections import deque
from dataclasses import dataclass, field
from datetime import datetime
from typing import Annotated, Literal

import msgspec
from msgspec import Meta, Struct

from oddwatch.operators.episodes.notes import SEVERITIES

LONG_AGO_SECONDS = 3600.0
# Old news may be history, whose end is about to be read. It waits until no more has come for a
# while, but not for ever: a device's clock may just be wrong.
SETTLE_SECONDS, MAX_SETTLE_SECONDS = 20.0, 600.0
FIRST_RETRY_SECONDS, MAX_RETRY_SECONDS = 0.5, 15.0
REFUSALS = 3
HOPELESS_SECONDS = 86400.0  # of failing, while other messages get through
MAX_OWED = 200  # offsets that a bookmark lists, since Kafka gives it 4 KB

_Time = Annotated[datetime, Meta(tz=True)]


class Listed(Struct):
    key: str = ""
    field: str | None = None
    reason: str = ""


class Episode(Struct):
    """As much of an event as delivery needs."""

    id: str
    status: Literal["open", "updated", "closed"]
    severity: Literal["info", "warning", "critical"]
    start: _Time
    time: _Time
    title: str
    key_count: int = 1
    keys: list[str] = []
    incidents: list[Listed] = []
    merged_into: str | None = None


class Bookmark(Struct, kw_only=True):
    """All of a partition before `offset` is dealt with, but for `owed`."""

    version: Literal[1] = 1
    since: float  # when the receiver was first served
    offset: int = 0
    owed: list[int] = []


@dataclass(slots=True)
class Letter:
    episode: Episode
    text: bytes
    place: tuple[int, int]  # a partition and an offset
    written_at: float
    tries: int = 0
    failed_at: float = 0.0  # first
    retry_at: float = 0.0

    @property
    def is_old_news(self) -> bool:
        return self.episode.time.timestamp() < self.written_at - LONG_AGO_SECONDS


@dataclass(slots=True)
class Backlog:
    """Give it the whole topic. An episode's events go in order, and hold up no other episode's."""

    severity: str
    bookmarks: dict[int, Bookmark]  # by partition, as they were at the start
    raised: dict[str, Episode] = field(default_factory=dict)  # open, as last delivered
    _queues: dict[str, deque[Letter]] = field(default_factory=dict)
    _ends: dict[int, int] = field(default_factory=dict)
    _old_news_at: float = 0.0
    _delivered_at: float = 0.0
    _failures: int = 0  # in a row
    _retry_at: float = 0.0

    def __len__(self) -> int:
        return sum(map(len, self._queues.values()))

    def read(self, partition: int, offset: int, written_at: float, text: bytes) -> bool:
        """Returns True if this ends an episode that is dropped, being over long ago.

        Raises ValueError if the text is not an episode.
        """
        self._ends[partition] = offset + 1
        episode, bookmark = msgspec.json.decode(text, type=Episode), self.bookmarks[partition]
        is_raised = episode.id in self.raised
        if SEVERITIES.index(episode.severity) < SEVERITIES.index(self.severity) and not is_raised:
            return False
        if offset < bookmark.offset and offset not in bookmark.owed:
            self._note(episode)
            return False
        letter = Letter(episode, text, (partition, offset), written_at)
        if letter.is_old_news:
            self._old_news_at = max(self._old_news_at, written_at)
        # By when it was written, so that a receiver's outage turns nothing into history.
        is_history = episode.time.timestamp() < max(written_at, bookmark.since) - LONG_AGO_SECONDS
        if episode.status == "closed" and is_history and not is_raised:
            self._queues.pop(episode.id, None)
            return True
        self._queues.setdefault(episode.id, deque()).append(letter)
        return False

    def next(self, now: float) -> Letter | None:
        if now < self._retry_at:
            return None
        heads = (queue[0] for queue in self._queues.values())
        due = (each for each in heads if max(each.retry_at, self._settled_at(each)) <= now)
        if not self._failures:
            return next(due, None)
        # The fault may lie with the message, so others get their turn.
        return min(due, key=lambda each: each.tries, default=None)

    def is_over(self, letter: Letter) -> bool:
        """Whether the end of its episode has been read."""
        return self._queues[letter.episode.id][-1].episode.status == "closed"

    def delivered(self, letter: Letter, now: float) -> None:
        self._failures, self._delivered_at = 0, now
        self._note(letter.episode)
        self._remove(letter)

    def failed(self, letter: Letter, now: float, *, is_refused: bool) -> bool:
        """Returns True if the letter is given up."""
        letter.tries, letter.failed_at = letter.tries + 1, letter.failed_at or now
        self._failures = 0 if is_refused else self._failures + 1
        letter.retry_at = now + _pause(letter.tries)
        self._retry_at = now + _pause(self._failures)
        is_hopeless = self._delivered_at > letter.failed_at + HOPELESS_SECONDS and letter.tries > 9
        if not (is_hopeless or (is_refused and letter.tries >= REFUSALS)):
            return False
        if letter.episode.status == "closed":
            self._note(letter.episode)
        self._remove(letter)
        return True

    def progress(self) -> dict[int, Bookmark]:
        places = sorted(letter.place for queue in self._queues.values() for letter in queue)
        bookmarks = {}
        for partition, first in self.bookmarks.items():
            owed = [offset for number, offset in places if number == partition]
            end = owed[MAX_OWED] if len(owed) > MAX_OWED else self._ends.get(partition, 0)
            bookmarks[partition] = Bookmark(since=first.since, offset=end, owed=owed[:MAX_OWED])
        return bookmarks

    def _settled_at(self, letter: Letter) -> float:
        if not letter.is_old_news or letter.episode.id in self.raised:
            return 0.0
        return min(self._old_news_at + SETTLE_SECONDS, letter.written_at + MAX_SETTLE_SECONDS)

    def _note(self, episode: Episode) -> None:
        if episode.status == "closed":
            self.raised.pop(episode.id, None)
        else:
            self.raised[episode.id] = episode

    def _remove(self, letter: Letter) -> None:
        queue = self._queues[letter.episode.id]
        queue.popleft()
        if not queue:
            del self._queues[letter.episode.id]


def _pause(failures: int) -> float:
    return min(FIRST_RETRY_SECONDS * (2 ** min(failures, 10) - 1), MAX_RETRY_SECONDS)
