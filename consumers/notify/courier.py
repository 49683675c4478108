"""One receiver's reader. Its bookmark is a committed offset, so delivery is at least once."""

import logging
import math
import threading
import time
from collections import Counter
from contextlib import closing

import msgspec
from confluent_kafka import OFFSET_BEGINNING, Consumer, KafkaError, KafkaException, TopicPartition

from oddwatch.consumers.errors import Failure
from oddwatch.consumers.kafka import clients
from oddwatch.consumers.kafka.cluster import REQUEST_SECONDS, is_denied
from oddwatch.consumers.notify.backlog import Backlog, Bookmark, Letter
from oddwatch.consumers.notify.receivers import Receiver, Undelivered
from oddwatch.consumers.records.message import stamp_ms
from oddwatch.consumers.settings import WorkerSettings

log = logging.getLogger(__name__)

REMIND_SECONDS = 30.0  # Alertmanager forgets its alerts when it restarts
# The bookmark is stored this often even if unchanged. That shows that Kafka answers, and keeps
# the offsets from expiring.
BOOKMARK_SECONDS = 10.0
UNHEALTHY_SECONDS = 30.0
OUTCOMES = ("delivered", "failed", "dropped", "history", "unreadable")


class Courier:
    """Reads the topic from its start, to learn which episodes are open. Any thread may look on."""

    def __init__(self, worker: WorkerSettings, receiver: Receiver, severity: str) -> None:
        self.receiver = receiver
        self.counts = Counter(dict.fromkeys(OUTCOMES, 0))
        self.pending = self.raised = 0
        self.waiting: str | None = "connecting to Kafka"
        self._worker, self._severity = worker, severity
        self._topic = worker.topic("episodes")
        self._group = f"notify.{receiver.fingerprint}.{severity}"
        self._answered_at = time.monotonic()
        self._trouble: tuple[float, str] | None = None  # since when the receiver fails, and how

    def problems(self) -> list[str]:
        now, trouble, problems = time.monotonic(), self._trouble, []
        if now - self._answered_at > UNHEALTHY_SECONDS:
            problems.append(f"Kafka has not answered for {now - self._answered_at:.0f} s")
        if trouble and (seconds := now - trouble[0]) > UNHEALTHY_SECONDS:
            problems.append(f"{self.receiver.name} has failed for {seconds:.0f} s: {trouble[1]}")
        return problems

    def run(self, stop: threading.Event) -> None:
        properties = {"enable.partition.eof": True, "auto.offset.reset": "earliest"}
        with closing(clients.consumer(self._worker, self._group, properties)) as consumer:
            while not stop.is_set():
                try:
                    if bookmarks := self._find_place(consumer):
                        self._serve(consumer, Backlog(self._severity, bookmarks), stop)
                except KafkaException as raised:
                    self._complain(raised.args[0])
                stop.wait(1)

    def _find_place(self, consumer: Consumer) -> dict[int, Bookmark]:
        found = consumer.list_topics(self._topic, REQUEST_SECONDS).topics[self._topic]
        self._answered_at = time.monotonic()
        if found.error is not None:
            if found.error.code() != KafkaError.UNKNOWN_TOPIC_OR_PART:
                raise KafkaException(found.error)
            if self.waiting != (waiting := f"waiting for the topic {self._topic}"):
                log.warning("There is no topic %s yet. A worker creates it.", self._topic)
            self.waiting = waiting
            return {}
        partitions = [TopicPartition(self._topic, n, OFFSET_BEGINNING) for n in found.partitions]
        bookmarks = {}
        for stored in consumer.committed(partitions, self._worker.connect_seconds):
            if stored.error is not None:
                raise KafkaException(stored.error)
            try:
                bookmark = msgspec.json.decode(stored.metadata or "", type=Bookmark)
            except msgspec.DecodeError:  # a first start, or an administrator has moved the offset
                bookmark = Bookmark(since=time.time())
            bookmark.offset = max(stored.offset, 0)
            bookmarks[stored.partition] = bookmark
        consumer.assign(partitions)
        self.waiting = f"reading {self._topic}"
        return bookmarks

    def _serve(self, consumer: Consumer, backlog: Backlog, stop: threading.Event) -> None:
        """Returns at a stop, or if the topic has gone."""
        unread, stored, letter = set(backlog.bookmarks), None, None
        stored_at = reminded_at = -math.inf
        while not stop.is_set():
            messages = consumer.consume(1000, 0 if letter else 0.25)
            for message in messages:
                partition, error = message.partition() or 0, message.error()
                if error is None:
                    self._answered_at = time.monotonic()
                    offset, text = message.offset() or 0, message.value() or b""
                    self._read(backlog, partition, offset, stamp_ms(message) / 1e3, text)
                elif error.code() == KafkaError._PARTITION_EOF:
                    unread.discard(partition)
                elif error.code() in _GONE:
                    return
                else:
                    self._complain(error)
            if unread or len(messages) == 1000:  # what follows may show that it is history
                continue
            self.waiting = None
            if letter := backlog.next(time.time()):
                self._deliver(backlog, letter)
            if (now := time.monotonic()) - reminded_at > REMIND_SECONDS:
                reminded_at = now
                self._remind(backlog)
            is_due = now - stored_at > (1.0 if letter else 0.0)
            if is_due and (
                (made := backlog.progress()) != stored or now - stored_at > BOOKMARK_SECONDS
            ):
                stored, stored_at = made, now
                self.pending, self.raised = len(backlog), len(backlog.raised)
                self._store(consumer, made)
        if not unread:
            self._store(consumer, backlog.progress())

    def _read(self, backlog: Backlog, partition: int, offset: int, at: float, text: bytes) -> None:
        try:
            self.counts["history"] += backlog.read(partition, offset, at, text)
        except (ValueError, RecursionError):
            if offset >= backlog.bookmarks[partition].offset:
                log.warning("Skipped offset %d of %s: not an episode.", offset, self._topic)
                self.counts["unreadable"] += 1

    def _deliver(self, backlog: Backlog, letter: Letter) -> None:
        name, episode = self.receiver.name, letter.episode
        try:
            self.receiver.send(letter, backlog.raised.get(episode.id), backlog.is_over(letter))
        except Undelivered as error:
            self._failed(error)
            if backlog.failed(letter, time.time(), is_refused=error.is_refused):
                log.error("Gave up sending episode %s to %s: %s", episode.id, name, error)
                self.counts["dropped"] += 1
        else:
            backlog.delivered(letter, time.time())
            log.info("Sent %s episode %s to %s", episode.status, episode.id, name)
            self.counts["delivered"] += 1
            self._trouble = None

    def _remind(self, backlog: Backlog) -> None:
        try:
            self.receiver.remind(list(backlog.raised.values()))
        except Undelivered as error:
            self._failed(error)
        else:
            if not len(backlog):
                self._trouble = None

    def _failed(self, error: Undelivered) -> None:
        self.counts["failed"] += 1
        if self._trouble is None:
            log.warning("Cannot send to %s, and will try again: %s", self.receiver.name, error)
        self._trouble = (self._trouble[0] if self._trouble else time.monotonic(), str(error))

    def _store(self, consumer: Consumer, bookmarks: dict[int, Bookmark]) -> None:
        offsets = [
            TopicPartition(self._topic, number, each.offset, msgspec.json.encode(each).decode())
            for number, each in bookmarks.items()
        ]
        try:
            for answer in consumer.commit(offsets=offsets, asynchronous=False):
                if answer.error is not None:
                    raise KafkaException(answer.error)
            self._answered_at = time.monotonic()
        except KafkaException as raised:
            self._complain(raised.args[0])

    def _complain(self, error: KafkaError) -> None:
        if error.code() == KafkaError.GROUP_AUTHORIZATION_FAILED:
            prefix = self._worker.topic("notify.")
            raise Failure(f"The ACLs must allow Read on the groups that start with {prefix!r}.")
        cause = clients.explain(error, self._worker, f"Read on the topic {self._topic}")
        if is_denied(error) or error.fatal():
            raise Failure(f"Cannot read {self._topic}: {cause}")
        log.warning("Kafka is not answering, and notify will keep trying: %s", cause)


_GONE = {KafkaError.UNKNOWN_TOPIC_OR_PART, KafkaError._UNKNOWN_PARTITION, KafkaError._UNKNOWN_TOPIC}
