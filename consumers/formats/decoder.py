"""Kafka messages to readings."""

import time
from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from oddwatch.consumers.formats.keeper import Keeper
from oddwatch.consumers.formats.parsers.payloads import Parser
from oddwatch.consumers.formats.settings import ReadingSettings
from oddwatch.consumers.formats.table import Decoded, Indexes, Reject, Unavailable, Undecided
from oddwatch.consumers.formats.topic import Topic
from oddwatch.consumers.records.blocks import cut_block, join_blocks
from oddwatch.consumers.records.message import Message
from oddwatch.consumers.settings import WorkerSettings

# What so many are parsed into stays in the processor's cache, and its memory serves the next slice.
SLICE_RECORDS, SLICE_BYTES = 4096, 512 << 10
_FIRST_LOOKS_SECONDS = 5.0  # in one batch, so that many new topics do not stall a worker


class Decoder:
    """A format parses payloads into a table, and the rules turn the table into readings."""

    def __init__(
        self,
        settings: ReadingSettings,
        worker: WorkerSettings | None = None,
        *,
        complains: bool = True,
    ) -> None:
        """`worker` says whether several topics are read. A sample should log no complaints.

        What is inferred stays in memory, unless `keeper` is replaced before the first batch.
        """
        self._complains = complains
        self._settings = settings
        self._worker = worker = worker or WorkerSettings()
        self._several = len(set(worker.input)) > 1 or worker.input[0].startswith("^")
        self.keeper = Keeper(worker)
        self._topics: dict[str, Topic] = {}
        for name in ("", *(own.name for own in settings.topics)):
            Parser(settings.for_topic(name))  # a file that it names may be missing
        self._registry = None
        if settings.registry:
            from oddwatch.consumers.formats.parsers.registry import Registry  # slow to import

            self._registry = Registry(settings.registry)

    def decode(self, messages: Sequence[Message], now: float) -> Decoded:
        """`now` is the time of a record that has none in its value and no timestamp."""
        parts, began = [], time.monotonic()
        same: dict[str, str] = {}
        for name, some, places in self._slices(messages):
            topic = self.topic(name)
            try:
                is_late = self.keeper.can_wait and time.monotonic() - began > _FIRST_LOOKS_SECONDS
                if is_late and not topic.records:
                    raise Undecided("other topics are being looked at first")
                parts.append((topic.decode(some, now), places))
            except Unavailable as error:
                error.topic = topic.name
                raise
            # With one object for each key, later passes over the keys stay in the cache.
            keys = parts[-1][0].readings.keys
            keys[:] = map(same.setdefault, keys, keys)
        decoded = parts[0][0] if len(parts) == 1 else _merge(parts)
        if self._registry:
            self._registry.end_batch()
        return decoded

    def advice(self, topic: str, fields: Sequence[str] = ()) -> list[str]:
        """What seems wrong with a topic's keys and fields, by less evidence than the log wants."""
        reader = self.topic(topic)
        return reader.watch.advice() + reader.rules.unmatched(fields)

    def _slices(
        self, messages: Sequence[Message]
    ) -> Iterator[tuple[str | None, Sequence[Message], Indexes]]:
        """Messages of one topic, with their places. There is always a slice, if an empty one."""
        mixed = self._several or self._settings.topics
        fitting = SLICE_BYTES * len(messages) // (sum(map(len, messages)) + 1)
        length = min(SLICE_RECORDS, fitting + 1)
        for first in range(0, len(messages) or 1, length):
            some = messages[first : first + length]
            topics = [message.topic() for message in (some if mixed else some[:1])]
            if len(set(topics)) <= 1:
                yield topics[0] if topics else None, some, first + np.arange(len(some))
                continue
            places = defaultdict(list)
            for at, topic in enumerate(topics):
                places[topic].append(at)
            for topic, own in places.items():
                yield topic, [some[at] for at in own], first + np.array(own)

    def topic(self, name: str | None) -> Topic:
        name = name or self._worker.input[0]
        if name not in self._topics:
            settings = self._settings.for_topic(name)
            self._topics[name] = Topic(
                name, settings, self.keeper, self._registry, complains=self._complains
            )
        return self._topics[name]


def _merge(parts: list[tuple[Decoded, Indexes]]) -> Decoded:
    """Each part comes with the places of its messages in the whole batch."""
    readings = join_blocks(
        [cut_block(each.readings, 0, len(each.readings), 0) for each, _ in parts]
    )
    sources = np.concatenate([places[decoded.sources] for decoded, places in parts])
    if (sources[1:] < sources[:-1]).any():
        order = np.argsort(sources, kind="stable")
        readings, sources = readings.take(order), sources[order]

    def moved(lists: list[list[Reject]]) -> list[Reject]:
        pairs = zip(lists, parts, strict=True)
        return sorted(
            Reject(places.item(at), *why) for own, (_, places) in pairs for at, *why in own
        )

    rejects, skips = [each.rejects for each, _ in parts], [each.skips for each, _ in parts]
    return Decoded(readings, sources, moved(rejects), moved(skips))
