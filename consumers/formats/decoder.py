"""Kafka messages to readings."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import TYPE_CHECKING, Any

import numpy as np

from oddwatch.consumers.formats.cells import texts
from oddwatch.consumers.formats.limits import MAX_KEY_CHARACTERS, MAX_RECORD_BYTES
from oddwatch.consumers.formats.mapping.complaints import Complaints
from oddwatch.consumers.formats.mapping.key_watch import KeyWatch
from oddwatch.consumers.formats.mapping.keys import join
from oddwatch.consumers.formats.mapping.rules import Rules
from oddwatch.consumers.formats.mapping.times import MAX_SECONDS
from oddwatch.consumers.formats.parsers import connect, json_values
from oddwatch.consumers.formats.parsers.payloads import Parser
from oddwatch.consumers.formats.settings import ReadingSettings
from oddwatch.consumers.formats.table import Column, Decoded, Floats, Indexes, Reject, Unreadable
from oddwatch.consumers.records.message import Message
from oddwatch.consumers.settings import WorkerSettings
from oddwatch.operators.readings import Readings

if TYPE_CHECKING:
    from oddwatch.consumers.formats.parsers.registry import Registry

# What so many are parsed into stays in the processor's cache, and its memory serves the next slice.
SLICE_RECORDS = 4096


class Decoder:
    """A format parses payloads into a table, and the rules turn the table into readings."""

    def __init__(
        self,
        settings: ReadingSettings,
        worker: WorkerSettings | None = None,
        *,
        complains: bool = True,
    ) -> None:
        """`worker` says whether several topics are read. A sample should log no complaints."""
        self._complains = complains
        self._settings = settings
        self._worker = worker = worker or WorkerSettings()
        self._several = len(set(worker.input)) > 1 or worker.input[0].startswith("^")
        self._topics: dict[str, _Topic] = {}
        self._registry = None
        if settings.registry:
            from oddwatch.consumers.formats.parsers.registry import Registry  # slow to import

            self._registry = Registry(settings.registry)

    def decode(self, messages: Sequence[Message], now: float) -> Decoded:
        """`now` is the time of a record that has none in its value and no timestamp."""
        parts = [
            (self._topic(topic).decode(some, now), places)
            for topic, some, places in self._slices(messages)
        ]
        decoded = parts[0][0] if len(parts) == 1 else _merge(parts)
        if self._registry:
            self._registry.end_batch()
        return decoded

    def advice(self, topic: str, fields: Sequence[str] = ()) -> list[str]:
        """What seems wrong with a topic's keys and fields, by less evidence than the log wants."""
        reader = self._topic(topic)
        return reader.watch.advice() + reader.rules.unmatched(fields)

    def _slices(
        self, messages: Sequence[Message]
    ) -> Iterator[tuple[str | None, Sequence[Message], Indexes]]:
        """Messages of one topic, with their places. There is always a slice, if an empty one."""
        mixed = self._several or self._settings.topics
        for first in range(0, len(messages) or 1, SLICE_RECORDS):
            some = messages[first : first + SLICE_RECORDS]
            topics = [message.topic() for message in (some if mixed else some[:1])]
            if len(set(topics)) <= 1:
                yield topics[0] if topics else None, some, first + np.arange(len(some))
                continue
            places = defaultdict(list)
            for at, topic in enumerate(topics):
                places[topic].append(at)
            for topic, own in places.items():
                yield topic, [some[at] for at in own], first + np.array(own)

    def _topic(self, name: str | None) -> "_Topic":
        name = name or self._worker.input[0]
        if name not in self._topics:
            settings = self._settings.for_topic(name)
            prefix = (
                "{topic}/" * self._several if settings.key_prefix is None else settings.key_prefix
            )
            prefix = prefix.replace("{topic}", name)
            self._topics[name] = _Topic(
                name, prefix, Rules(settings), self._registry, self._complains
            )
        return self._topics[name]


class _Topic:
    """Reads one topic's messages, and is the origin of the rows of those in hand."""

    def __init__(
        self, name: str, prefix: str, rules: Rules, registry: "Registry | None", complains: bool
    ) -> None:
        self._prefix = prefix
        self.rules = rules
        self._parser = Parser(rules)
        self.watch = KeyWatch()
        self._registry = registry
        self._complaints = Complaints(name) if complains else None

    def decode(self, messages: Sequence[Message], now: float) -> Decoded:
        payloads = [message.value() or b"" for message in messages]
        origin = _Envelopes(messages, now, self._registry)
        table = self._parser.table(payloads, origin.values)
        decoded = self.rules.read(table, origin)
        self.watch.sample(decoded.readings, timed=not origin.gave_times)
        if self.rules.guesses_keys(table):
            self.watch.count(decoded)
        if self._complaints:
            self._complaints.of_keys(self.watch, now)
            lost = len(messages) - len(np.unique(decoded.sources)) if decoded.rejects else 0
            self._complaints.of_rejects(payloads, decoded.rejects, lost, now)
        if self._prefix:
            keys = decoded.readings.keys
            keys[:] = map(self._prefix.__add__, keys)
        return decoded


class _Envelopes:
    def __init__(
        self, messages: Sequence[Message], now: float, registry: "Registry | None"
    ) -> None:
        self.gave_times = False
        self._messages = messages
        self._now = now
        self._registry = registry

    def values(self, payloads: Sequence[bytes]) -> list[Any]:
        if self._registry is None:
            return json_values.parse(payloads)
        headers = [_header(message, "__value_schema_id") for message in self._messages]
        return list(map(self._registry.read, payloads, headers))

    def keys(self, sources: Indexes) -> list[str]:
        messages = [self._messages[source] for source in sources.tolist()]
        keys: list[Any] = [message.key() or b"" for message in messages]
        if self._registry:
            keys = [
                (_header(message, "__key_schema_id") or b"") + key
                for message, key in zip(messages, keys, strict=True)
            ]
        return list(map({key: self._key_text(key) for key in set(keys)}.__getitem__, keys))

    def times(self, sources: Indexes) -> Floats:
        self.gave_times = True
        stamps = [self._messages[source].timestamp()[1] for source in sources.tolist()]
        seconds = np.array(stamps, np.float64) / 1e3
        return np.where((seconds > 0) & (seconds < MAX_SECONDS), seconds, self._now)

    def _key_text(self, key: bytes) -> str:
        if len(key) <= MAX_RECORD_BYTES:
            if self._registry and len(key) > 5 and key[0] <= 1:
                if not isinstance(value := self._registry.read(key), Unreadable):
                    return _name(value)
            elif key.startswith(b"{"):
                value = json_values.parse_one(key)
                if type(value) is dict and connect.is_envelope(value):
                    return _name(value["payload"])
        try:
            return key.decode()[: MAX_KEY_CHARACTERS + 1]
        except UnicodeDecodeError:
            # Replacing the bad bytes would give two sensors one name.
            return ""


def _name(key: Any) -> str:
    """A structured key names nothing unless every part of it can be kept."""
    cells = list(key.values()) if type(key) is dict else [key]
    parts = texts(Column.of("", _NO_ROWS, cells))
    if any(not part and cell not in (None, "") for part, cell in zip(parts, cells, strict=True)):
        return ""
    return join(parts) if len(parts) > 1 and any(parts) else "".join(parts)


_NO_ROWS = np.empty(0, np.int64)


def _header(message: Message, name: str) -> bytes | None:
    headers = message.headers()
    return dict(headers).get(name) if headers else None


def _merge(parts: list[tuple[Decoded, Indexes]]) -> Decoded:
    """Each part comes with the places of its messages in the whole batch."""
    batches = [decoded.readings for decoded, _ in parts]
    names: dict[str, int] = {}
    fields = [
        np.array([names.setdefault(n, len(names)) for n in each.field_names], np.int32)[each.fields]
        for each in batches
    ]
    readings = Readings(
        list(chain.from_iterable(each.keys for each in batches)),
        np.concatenate([each.times for each in batches]),
        np.cumsum(np.concatenate([[0], *(np.diff(each.starts) for each in batches)])),
        list(names),
        np.concatenate(fields),
        np.concatenate([each.values for each in batches]),
    )
    sources = np.concatenate([places[decoded.sources] for decoded, places in parts])
    rejects = [
        Reject(places.item(index), code, reason)
        for decoded, places in parts
        for index, code, reason in decoded.rejects
    ]
    if (sources[1:] < sources[:-1]).any():
        order = np.argsort(sources, kind="stable")
        readings, sources = readings.take(order), sources[order]
    return Decoded(readings, sources, sorted(rejects))
