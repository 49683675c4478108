"""What a Kafka record has besides its value: a key, a timestamp and headers."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from oddwatch.consumers.formats.cells import texts
from oddwatch.consumers.formats.mapping.keys import join
from oddwatch.consumers.formats.mapping.names import HEADER
from oddwatch.consumers.formats.mapping.times import MAX_SECONDS
from oddwatch.consumers.formats.parsers import json_values
from oddwatch.consumers.formats.size_limits import (
    MAX_KEY_CHARACTERS,
    MAX_NAME_CHARACTERS,
    MAX_RECORD_BYTES,
)
from oddwatch.consumers.formats.standards import connect
from oddwatch.consumers.formats.table import Column, Floats, Indexes, Table, Unreadable
from oddwatch.consumers.records.message import Message

if TYPE_CHECKING:
    from oddwatch.consumers.formats.parsers.registry import Registry

_JAVA_NUMBER_BYTES = (4, 8)
_MOST_HEADERS = 50
_NO_ROWS = np.empty(0, np.int64)


class Envelopes:
    def __init__(
        self, messages: Sequence[Message], now: float, registry: "Registry | None"
    ) -> None:
        self.gave_times = False
        self._messages = messages
        self._now = now
        self._registry = registry

    def registered(self, payloads: Sequence[bytes]) -> list[Any]:
        assert self._registry is not None
        headers = [_header(message, "__value_schema_id") for message in self._messages]
        return list(map(self._registry.read, payloads, headers))

    def key(self, source: int) -> str:
        return self._key_text(self._raw_key(self._messages[source]))

    def keys(self, sources: Indexes) -> list[str]:
        messages = [self._messages[source] for source in sources.tolist()]
        if self._registry:
            keys = list(map(self._raw_key, messages))
        else:
            keys = [message.key() or b"" for message in messages]
        return list(map({key: self._key_text(key) for key in set(keys)}.__getitem__, keys))

    def times(self, sources: Indexes) -> Floats:
        self.gave_times = True
        stamps = [self._messages[source].timestamp()[1] for source in sources.tolist()]
        seconds = np.array(stamps, np.float64) / 1e3
        return np.where((seconds > 0) & (seconds < MAX_SECONDS), seconds, self._now)

    def add_headers(self, table: Table, wanted: Collection[str] | None) -> None:
        """As columns of the rows that nothing wraps. None wants all that are text."""
        found: dict[str, list[Any]] = defaultdict(list)
        for row, source in enumerate(table.sources.tolist()):
            headers = None if row in table.wrappers else self._messages[source].headers()
            for name, value in dict(headers[:_MOST_HEADERS]).items() if headers else ():
                name = HEADER + name[:MAX_NAME_CHARACTERS]
                if value and (name in wanted if wanted is not None else "schema_id" not in name):
                    found[name] += row, _plain_text(value)
        table.columns += [Column.of(name, np.array(p[::2]), p[1::2]) for name, p in found.items()]

    def _raw_key(self, message: Message) -> bytes:
        prefix = _header(message, "__key_schema_id") if self._registry else None
        return (prefix or b"") + (message.key() or b"")

    def _key_text(self, key: bytes) -> str:
        if len(key) <= MAX_RECORD_BYTES:
            # A Long under 2**24 starts as a framed key would, with the schema id 0 that none has.
            if self._registry and len(key) > 5 and key[0] <= 1 and any(key[:5]):
                if not isinstance(value := self._registry.read(key), Unreadable):
                    return _name(value)
            elif key.startswith(b"{"):
                value = json_values.parse_one(key)
                if type(value) is dict and connect.is_envelope(value):
                    return _name(value["payload"])
        return _plain_text(key)


def _plain_text(data: bytes) -> str:
    """Java's Integer and Long as their digits, and other bytes that are not text in hex."""
    try:
        text = data.decode()
        if text.isprintable() or len(data) not in _JAVA_NUMBER_BYTES:
            return text[: MAX_KEY_CHARACTERS + 1]
    except UnicodeDecodeError:
        if len(data) not in _JAVA_NUMBER_BYTES:
            return data[:MAX_KEY_CHARACTERS].hex()
    return str(int.from_bytes(data, signed=True))


def _name(key: Any) -> str:
    """A structured key names nothing unless every part of it can be kept."""
    cells = list(key.values()) if type(key) is dict else [key]
    parts = texts(Column.of("", _NO_ROWS, cells))
    if any(not part and cell not in (None, "") for part, cell in zip(parts, cells, strict=True)):
        return ""
    return join(parts) if len(parts) > 1 and any(parts) else "".join(parts)


def _header(message: Message, name: str) -> bytes | None:
    headers = message.headers()
    return dict(headers).get(name) if headers else None
