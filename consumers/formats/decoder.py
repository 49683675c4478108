"""Kafka messages to readings."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np

from consumers.formats import json_records
from consumers.formats.rules import Rules
from consumers.formats.settings import ReadingSettings
from consumers.formats.table import Decoded, Floats, Indexes
from consumers.formats.times import MAX_SECONDS


class Message(Protocol):
    def value(self) -> bytes | None: ...
    def key(self) -> bytes | None: ...
    def timestamp(self) -> tuple[int, int]: ...


class Decoder:
    """A format parses payloads into a table, and the rules turn the table into readings."""

    def __init__(self, settings: ReadingSettings) -> None:
        self._rules = Rules(settings)

    def decode(self, messages: Sequence[Message], now: float) -> Decoded:
        """`now` is the time of a record that has none in its value and no timestamp."""
        table = json_records.parse([message.value() or b"" for message in messages])
        return self._rules.read(table, _Envelopes(messages, now))


class _Envelopes:
    def __init__(self, messages: Sequence[Message], now: float) -> None:
        self._messages = messages
        self._now = now

    def keys(self, sources: Indexes) -> list[str]:
        return [_key_text(self._messages[source].key()) for source in sources.tolist()]

    def times(self, sources: Indexes) -> Floats:
        stamps = [self._messages[source].timestamp()[1] for source in sources.tolist()]
        seconds = np.array(stamps, np.float64) / 1e3
        return np.where((seconds > 0) & (seconds < MAX_SECONDS), seconds, self._now)


def _key_text(key: bytes | None) -> str:
    try:
        return key.decode() if key else ""
    except UnicodeDecodeError:
        # Replacing the bad bytes would give two sensors one name.
        return ""
