"""Questions put to the Kafka cluster, outside any consumer group or transaction."""

import re
import threading
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import closing
from functools import partial
from typing import NamedTuple, TypeVar

from confluent_kafka import (
    OFFSET_BEGINNING,
    OFFSET_END,
    OFFSET_INVALID,
    Consumer,
    KafkaError,
    KafkaException,
    Message,
    TopicCollection,
    TopicPartition,
)
from confluent_kafka.admin import AdminClient, ConfigResource, ResourceType

from oddwatch.consumers.errors import Failure
from oddwatch.consumers.kafka import clients
from oddwatch.consumers.records.outputs import Partition
from oddwatch.consumers.settings import WorkerSettings

Answer = TypeVar("Answer")

REQUEST_SECONDS = 3.0
FAILOVER_SECONDS = 40.0  # the cluster, and then our client, each take ten to notice a dead broker
# The least that the state topic keeps tombstones and transaction markers for.
TOMBSTONE_SECONDS = 1200

_READING = {
    "enable.partition.eof": True,
    "fetch.wait.max.ms": 10,
    "queued.max.messages.kbytes": 8 << 10,  # several shards restore at once
    "queued.min.messages": 10_000,  # a small record takes ten times its size in the client
}
_POLL_SECONDS = 0.01
# Counted in polls, so that time in which this process did not run is not held against Kafka.
_PATIENCE_POLLS = 2000
_NO_ID = "A" * 22  # zero, in base 64
_UNSETTLED = {"isolation.level": "read_uncommitted"}
_PASSING = {
    KafkaError._TIMED_OUT,
    KafkaError._TIMED_OUT_QUEUE,
    KafkaError._TRANSPORT,
    KafkaError.REQUEST_TIMED_OUT,
    KafkaError.NOT_CONTROLLER,
    KafkaError.LEADER_NOT_AVAILABLE,
    KafkaError.NOT_LEADER_FOR_PARTITION,
    KafkaError.UNKNOWN_TOPIC_OR_PART,
    KafkaError._UNKNOWN_PARTITION,
    KafkaError._ALL_BROKERS_DOWN,
    KafkaError._RESOLVE,
}
_DENIED = {
    KafkaError.TOPIC_AUTHORIZATION_FAILED,
    KafkaError.GROUP_AUTHORIZATION_FAILED,
    KafkaError.CLUSTER_AUTHORIZATION_FAILED,
    KafkaError.TRANSACTIONAL_ID_AUTHORIZATION_FAILED,
}


def is_denied(error: KafkaError) -> bool:
    """Whether an ACL is missing, which no retry will mend."""
    return error.code() in _DENIED


def is_passing(error: KafkaError) -> bool:
    """Whether a broker is away or not ready, as opposed to refusing."""
    return error.code() in _PASSING


def attempt(work: Callable[[], object]) -> KafkaError | None:
    """The error as a value, so that the caller can go on using its clients.

    A client that raises inside an `except` block keeps the exception being handled for ever, and
    with it every frame of its traceback and the models that those hold.
    """
    try:
        work()
    except KafkaException as raised:
        return raised.args[0]
    return None


def through_failover(question: Callable[[], Answer], stop: threading.Event) -> Answer:
    """Ask again while the cause may be one broker that has just died, or a topic just made."""
    deadline = time.monotonic() + FAILOVER_SECONDS
    while True:
        try:
            return question()
        except KafkaException as error:
            if not is_passing(error.args[0]) or time.monotonic() > deadline:
                raise
            if stop.wait(0.25):
                raise Cancelled from None


def partition_of(message: Message) -> Partition:
    return message.topic() or "", message.partition() or 0


class Cancelled(Exception):
    """The answer is no longer wanted."""


class Topic(NamedTuple):
    id: str  # changes when the topic is recreated
    partitions: int


class Cluster:
    """Every call blocks, may raise KafkaException, and is safe from any thread."""

    def __init__(self, worker: WorkerSettings, admin: AdminClient) -> None:
        self.worker = worker
        self.admin = admin
        self._askers: dict[bool, Consumer] = {}  # by whether they see settled records only
        self._asking = threading.Lock()

    def poll(self) -> None:
        """Call this now and then, or the clients' notices of errors pile up."""
        self.admin.poll(0)
        with self._asking:
            for asker in self._askers.values():
                while asker.poll(0) is not None:
                    pass

    def describe(self, names: list[str]) -> dict[str, Topic]:
        """Those of the topics that exist."""
        found = {}
        if names:
            asked = TopicCollection(names)
            answers = self.admin.describe_topics(asked, request_timeout=REQUEST_SECONDS)
            for name, answer in answers.items():
                try:
                    topic = answer.result()
                    found[name] = Topic(str(topic.topic_id), len(topic.partitions))
                except KafkaException as error:
                    if error.args[0].code() != KafkaError.UNKNOWN_TOPIC_OR_PART:
                        raise
        if any(topic.id == _NO_ID for topic in found.values()):
            raise Failure(
                "The brokers give their topics no ids, so one that was deleted and made again "
                "would be skipped unnoticed. oddwatch needs Kafka 2.8 or later, and "
                "inter.broker.protocol.version, if it is set, of 2.8 or later."
            )
        return found

    def config(self, topic: str) -> dict[str, str | None]:
        resource = ConfigResource(ResourceType.TOPIC, topic)
        answers = self.admin.describe_configs(
            [resource], request_timeout=self.worker.connect_seconds
        )
        return {name: entry.value for name, entry in answers[resource].result().items()}

    def inputs(self) -> dict[str, Topic]:
        """The input topics that exist."""
        return self.describe(self.input_names())

    def input_names(self) -> list[str]:
        """A pattern matches neither our topics nor Kafka's."""
        names = {name for name in self.worker.input if not name.startswith("^")}
        if patterns := [name for name in self.worker.input if name.startswith("^")]:
            names.update(
                name
                for name in self.admin.list_topics(timeout=REQUEST_SECONDS).topics
                if any(re.match(pattern, name) for pattern in patterns)
                and name not in self.worker.own_topics
                and not name.startswith("__")
            )
        return sorted(names)

    def offsets(
        self, partitions: Collection[Partition], when: int, *, settled: bool = False
    ) -> dict[Partition, int]:
        """The offsets at a time in epoch milliseconds, or at OFFSET_BEGINNING or OFFSET_END.

        The end lies beyond any open transactions, as committed records can. `settled` stops there.
        """
        ask = partial(self._ask, Consumer.offsets_for_times, partitions, when, settled)
        try:
            return ask()
        except KafkaException as error:
            if error.args[0].code() != KafkaError._UNKNOWN_PARTITION:
                raise
        return ask()  # one was added, and the new asker will know of it

    def extents(self, partitions: Collection[Partition]) -> dict[Partition, tuple[int, int]]:
        """Where each partition starts and ends."""
        starts = self.offsets(partitions, OFFSET_BEGINNING)
        ends = self.offsets(partitions, OFFSET_END)
        return {partition: (starts[partition], ends[partition]) for partition in partitions}

    def routed(self, partitions: Collection[Partition]) -> dict[Partition, int]:
        """The offsets that route's group has, without waiting for any in open transactions."""
        offsets = self._ask(Consumer.committed, partitions, OFFSET_INVALID, settled=False)
        return {partition: offset for partition, offset in offsets.items() if offset >= 0}

    def committed(self, stage: str, partitions: Collection[Partition]) -> list[TopicPartition]:
        """The offsets that a stage's group has, once any in open transactions are settled."""
        with closing(clients.consumer(self.worker, stage)) as asker:
            answers = asker.committed([TopicPartition(*at) for at in partitions], REQUEST_SECONDS)
        for answer in answers:
            if answer.error is not None:
                raise KafkaException(answer.error)
        return [answer for answer in answers if answer.offset >= 0]

    def trim(self, floors: dict[Partition, int]) -> None:
        """Delete the records below these offsets."""
        if floors:
            cuts = [TopicPartition(*partition, offset) for partition, offset in floors.items()]
            for answer in self.admin.delete_records(cuts, request_timeout=REQUEST_SECONDS).values():
                answer.result()

    def read(
        self, partition: Partition, start: int, end: int, cancelled: threading.Event
    ) -> Iterator[list[Message]]:
        """The committed records from `start` up to `end`, in batches.

        It waits for any transaction that is open in the range. Markers and compaction leave gaps,
        so it finishes by position and not by a last record.
        """
        if start >= end:
            return
        with closing(clients.consumer(self.worker, "detect", _READING)) as reader:
            reader.list_topics(partition[0], timeout=REQUEST_SECONDS)
            reader.assign([TopicPartition(*partition, start or OFFSET_BEGINNING)])
            position, idle_polls = start, 0
            while position < end:
                if cancelled.is_set():
                    raise Cancelled
                batch, before = [], position
                for message in reader.consume(2000, _POLL_SECONDS):
                    error, offset = message.error(), message.offset() or 0
                    if error is None:
                        position = offset + 1
                        if offset < end:
                            batch.append(message)
                    elif error.code() == KafkaError._PARTITION_EOF:
                        position = offset
                    elif not clients.is_harmless(error):
                        raise KafkaException(error)
                if batch:
                    yield batch
                idle_polls = idle_polls + 1 if position == before else 0
                if idle_polls > _PATIENCE_POLLS:
                    cause = (
                        f"{partition[0]}, partition {partition[1]}, gives nothing past offset "
                        f"{position}: a transaction is open there, or its leader is away"
                    )
                    raise KafkaException(KafkaError(KafkaError._TIMED_OUT, cause))

    def read_state(
        self, number: int, cancelled: threading.Event, role: str = "state"
    ) -> Iterator[tuple[bytes, bytes | None]]:
        """The keys and values in a partition of a state topic, up to where it ends now.

        A slow reader could see a record, and find its tombstone or abort marker already compacted
        away. It gets an error at the end instead.
        """
        topic, began = self.worker.topic(role), time.monotonic()
        partition = (topic, number)
        for batch in self.read(partition, *self.extents([partition])[partition], cancelled):
            for message in batch:
                yield message.key() or b"", message.value()
        # Half, because the cleaner counts from the start of a pass, which may itself be long.
        needed_ms = int(2000 * (seconds := time.monotonic() - began))
        if needed_ms > 1000 * TOMBSTONE_SECONDS and needed_ms > self._tombstone_ms(topic):
            cause = (
                f"reading {topic} took {seconds:.0f} s, so deletions may have been missed. "
                f"If that is usual, raise its delete.retention.ms above {needed_ms}"
            )
            raise KafkaException(KafkaError(KafkaError._OUTDATED, cause))

    def _tombstone_ms(self, topic: str) -> int:
        return int(self.config(topic).get("delete.retention.ms") or 0)

    def _ask(
        self,
        question: Callable[[Consumer, list[TopicPartition], float], list[TopicPartition]],
        partitions: Collection[Partition],
        offset: int,
        settled: bool,
    ) -> dict[Partition, int]:
        """Through a consumer. The admin client's list_offsets fails once a leader has changed."""
        if not partitions:
            return {}
        asked = [TopicPartition(*partition, offset) for partition in partitions]
        answers: list[TopicPartition] = []
        with self._asking:
            if settled not in self._askers:
                isolation = {} if settled else _UNSETTLED
                self._askers[settled] = clients.consumer(self.worker, "route", isolation)
            asker = self._askers[settled]
            error = attempt(lambda: answers.extend(question(asker, asked, REQUEST_SECONDS)))
            errors = [each for each in (error, *(a.error for a in answers)) if each is not None]
            if errors:
                # It may hold on to a former leader or a deleted topic for minutes.
                self._askers.pop(settled).close()
                raise KafkaException(errors[0])
        return {(answer.topic, answer.partition): answer.offset for answer in answers}
