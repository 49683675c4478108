"""Mappings, key prefixes and Sparkplug births, kept in the state topic for all workers.

A worker that would change a mapping appends its proposal and reads the log up to it. Of the
proposals for one revision the first counts, so all workers come to the same one without a lock.
"""

import logging
import threading
import uuid
from collections.abc import Collection
from contextlib import closing

import msgspec
import zstandard
from confluent_kafka import KafkaError, KafkaException, Producer

from oddwatch.consumers.errors import Failure
from oddwatch.consumers.formats.keeper import Keeper, Subject
from oddwatch.consumers.formats.mapping.choices import Mapping
from oddwatch.consumers.formats.standards.common.births import Birth
from oddwatch.consumers.kafka import clients
from oddwatch.consumers.kafka.cluster import Cluster
from oddwatch.consumers.kafka.sampling import read_windows
from oddwatch.consumers.records import snapshots
from oddwatch.consumers.records.envelope import Damaged, seal, unseal
from oddwatch.consumers.records.message import Message

log = logging.getLogger(__name__)

_SAMPLE_RECORDS, _SAMPLE_BYTES = 3000, 2 << 20
_SAMPLE_PARTITIONS, _WINDOWS = 24, 3


class Proposal(msgspec.Struct, tag=0):
    subject: Subject
    revision: int
    mapping: bytes  # MessagePack, compressed


class Prefixes(msgspec.Struct, tag=1):
    by_topic: dict[str, str]


_DECISIONS: msgspec.msgpack.Decoder[Proposal | Prefixes]
_DECISIONS = msgspec.msgpack.Decoder(Proposal | Prefixes)
_BIRTHS = msgspec.msgpack.Decoder(list[Birth])


class ReadOnlyKeeper(Keeper):
    """Reads what is stored, and writes nothing. Calls may raise KafkaException or Cancelled."""

    def __init__(self, cluster: Cluster, stop: threading.Event) -> None:
        super().__init__(cluster.worker)
        self._cluster, self._stop = cluster, stop
        self._partition = cluster.worker.topic("state"), snapshots.BOOKMARK_PARTITION
        self._position = 0
        self._reading = threading.Lock()
        self._revisions: dict[Subject, int] = {}
        self._records: dict[bytes, Subject] = {}  # the proposals in the log, by their keys
        self._bookmarks: dict[bytes, bytes | None] = {}

    @classmethod
    def load(cls, cluster: Cluster) -> "ReadOnlyKeeper":
        """For a command, which may run before any worker has."""
        keeper = cls(cluster, threading.Event())
        if cluster.describe([keeper._partition[0]]):
            keeper.refresh()
        return keeper

    def prefix(self, topic: str) -> str:
        """A deployment that stored none had one only if it read several topics or a pattern."""
        is_named = topic in self._cluster.worker.input
        if is_named and not self.prefixes and self._topics_read() == {topic}:
            return ""
        return super().prefix(topic)

    def refresh(self) -> None:
        with self._reading:
            start, end = self._cluster.extents([self._partition])[self._partition]
            first = max(start, self._position)
            for batch in self._cluster.read(self._partition, first, end, self._stop):
                for message in batch:
                    self._take(message.key() or b"", message.value())
            self._position = end

    def sample(self, topic: str) -> list[Message]:
        """The start, the middle and the end of some partitions."""
        found = self._cluster.describe([topic]).get(topic)
        extents = self._cluster.extents(
            [(topic, n) for n in range(found.partitions if found else 0)]
        )
        filled = [(at, span) for at, span in extents.items() if span[0] < span[1]]
        filled = filled[:_SAMPLE_PARTITIONS]
        size, windows = _SAMPLE_RECORDS // (_WINDOWS * len(filled) or 1), {}
        for at, (start, end) in filled:
            step = max((end - start - size) // (_WINDOWS - 1), size)
            windows[at] = [range(n, min(n + size, end)) for n in range(start, end, step)][:_WINDOWS]
        messages: list[Message] = []
        room = dict.fromkeys(windows, _SAMPLE_BYTES // (len(filled) or 1))
        with closing(read_windows(self._cluster.worker, windows)) as runs:
            for at, run in runs:
                for message in run:
                    if room[at] > 0:
                        room[at] -= len(message)
                        messages.append(message)
        return messages

    def _topics_read(self) -> set[str]:
        try:
            return {topic for topic, _ in snapshots.read_bookmarks(self._bookmarks.items())}
        except Damaged:
            return set()  # route says so, if it needs them

    def _take(self, key: bytes, value: bytes | None) -> None:
        try:
            if key.startswith(snapshots.BOOKMARKS):
                self._bookmarks[key] = value
            elif value is None:
                self._records.pop(key, None)
            elif key.startswith(snapshots.BIRTHS):
                self.births.merge({key[1:].decode(): unseal(value, _BIRTHS)})
            elif key.startswith(snapshots.DECISION):
                self._decide(key, unseal(value, _DECISIONS))
        except Damaged as error:
            raise Failure(
                f"What is stored in {self._partition[0]} about reading the input is damaged: "
                f"{error}. To learn afresh, use another app_id."
            ) from None

    def _decide(self, key: bytes, decision: Proposal | Prefixes) -> None:
        if isinstance(decision, Prefixes):
            self.prefixes = decision.by_topic | self.prefixes
            return
        self._records[key] = subject = decision.subject
        if decision.revision > self._revisions.get(subject, 0):
            packed = zstandard.decompress(decision.mapping)
            self.mappings[subject] = msgspec.msgpack.decode(packed, type=Mapping)
            self._revisions[subject] = decision.revision


class WorkerKeeper(ReadOnlyKeeper):
    """A worker's."""

    can_wait = True

    def __init__(self, cluster: Cluster, stop: threading.Event, record_bytes: int) -> None:
        super().__init__(cluster, stop)
        self._record_bytes = record_bytes
        self._writing = threading.Lock()
        self._producer: Producer | None = None

    def open(self, topics: Collection[str]) -> None:
        """Call this before reading from them. It fixes the prefixes of those that have none."""
        self.refresh()
        if not self.prefixes.keys() >= set(topics):
            unknown = {*topics, *self._topics_read()} - self.prefixes.keys()
            self._write({_new_key(): seal(Prefixes({name: self.prefix(name) for name in unknown}))})
            self.refresh()

    def agree(self, subject: Subject, before: Mapping, after: Mapping) -> Mapping:
        with self._reading:
            if self.mappings.get(subject, before) != before:
                return self.mappings[subject]
            revision = self._revisions.get(subject, 0) + 1
            earlier = [key for key, own in self._records.items() if own == subject]
        sealed = seal(
            Proposal(subject, revision, zstandard.compress(msgspec.msgpack.encode(after)))
        )
        if len(sealed) > self._record_bytes:
            log.error("%s has too many names to store how it is read. Set `key`.", subject[0])
            return super().agree(subject, before, after)
        self._write({_new_key(): sealed})
        self._write(dict.fromkeys(earlier))
        self.refresh()
        return self.mappings[subject]

    def save_births(self) -> None:
        births = self.births
        records = {
            snapshots.BIRTHS + name.encode(): seal(births.known[name]) for name in births.unsaved
        }
        self._write({key: each for key, each in records.items() if len(each) < self._record_bytes})
        births.unsaved.clear()

    def _write(self, records: dict[bytes, bytes | None]) -> None:
        """Outside any transaction: a decision stands even if the batch that led to it is redone."""
        if not records:
            return
        errors: list[KafkaError | None] = []
        with self._writing:
            worker = self._cluster.worker
            timeout = {"message.timeout.ms": int(worker.connect_seconds * 1e3), "linger.ms": 0}
            if self._producer is None:
                self._producer = clients.producer(worker, timeout)
            producer = self._producer
            topic, partition = self._partition
            producer.list_topics(topic, timeout=worker.connect_seconds)
            for key, value in records.items():
                producer.produce(
                    topic, value, key, partition, on_delivery=lambda e, _: errors.append(e)
                )
            producer.flush()
            if error := next((each for each in errors if each is not None), None):
                self._producer = None
                raise KafkaException(error)


def _new_key() -> bytes:
    """Each has its own, or compaction would put a later proposal in the first's place."""
    return snapshots.DECISION + uuid.uuid4().bytes
