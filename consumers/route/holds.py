"""Topics that cannot be read for now. Their records stay in the buffers, and the others go on."""

import logging
from collections.abc import Collection

from oddwatch.consumers.formats import Unavailable, Undecided

log = logging.getLogger(__name__)

RETRY_SECONDS = 1.0
_SAY_AFTER_SECONDS, _SAY_EVERY_SECONDS = 5.0, 60.0


class Holds:
    def __init__(self) -> None:
        self.causes: dict[str, Unavailable] = {}  # replaced whole, since other threads read it
        self._retry_at: dict[str, float] = {}
        self._say_at: dict[str, float] = {}

    def hold(self, error: Unavailable, now: float) -> None:
        topic = error.topic
        self.causes = self.causes | {topic: error.with_traceback(None)}
        self._retry_at[topic] = now + RETRY_SECONDS
        grace = _SAY_AFTER_SECONDS * isinstance(error, Undecided)
        if now >= self._say_at.setdefault(topic, now + grace):
            self._say_at[topic] = now + _SAY_EVERY_SECONDS
            log.warning("%s is held unread: %s", topic, error)

    def release(self, topics: Collection[str]) -> None:
        if not self.causes.keys().isdisjoint(topics):
            self.causes = {name: each for name, each in self.causes.items() if name not in topics}
            for topic in topics:
                self._retry_at.pop(topic, None)
                self._say_at.pop(topic, None)

    def may_try(self, topic: str, now: float) -> bool:
        return now >= self._retry_at.get(topic, now)

    def reasons(self) -> list[str]:
        return [f"{topic} is held unread: {error}" for topic, error in self.causes.items()]
