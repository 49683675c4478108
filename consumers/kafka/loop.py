"""What the stages share: membership of a group, a reader, and the loop that commits."""

import gc
import logging
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from itertools import chain, compress, count, groupby
from typing import Any, Generic, NamedTuple, Protocol, TypeVar

from confluent_kafka import (
    OFFSET_END,
    Consumer,
    KafkaError,
    KafkaException,
    Message,
    TopicPartition,
)

from oddwatch.consumers.errors import Failure
from oddwatch.consumers.kafka import clients
from oddwatch.consumers.kafka.cluster import Cancelled, Cluster, is_denied, partition_of
from oddwatch.consumers.kafka.progress import STALLED_SECONDS, Progress
from oddwatch.consumers.kafka.transactions import Aborted, InDoubt, Transactions
from oddwatch.consumers.records.outputs import Outbox, Partition
from oddwatch.consumers.records.sharding import Layout

log = logging.getLogger(__name__)

Opened = TypeVar("Opened")

RETRY_SECONDS = 0.25
# Asking the client for our member id waits for its thread. Each commit asks anyway.
IDENTIFY_SECONDS = 1.0
WARN_EVERY_SECONDS = 30.0
JOIN_SECONDS = 60.0  # a killed member can keep its place for 45 s
# Of records to work on at once, however they are batched and compressed.
BATCH_BYTES = 2 << 20
FIRST_SLICE_RECORDS = 32
# A fetch is measured compressed, and can swell a hundredfold. The queue is measured swollen.
FETCH_BYTES = 256 << 10

_FENCED = {KafkaError._FATAL, KafkaError.FENCED_INSTANCE_ID}
_UNRELEASED = {KafkaError._FATAL, KafkaError.UNRELEASED_INSTANCE_ID}
_STILL_USED = "instance ID is still used"
_RIVAL = "Another worker is running as {!r}. Give each its own worker_id."
_CLASSIC_GROUP = {
    "group.protocol": "classic",
    "partition.assignment.strategy": "cooperative-sticky",
    "session.timeout.ms": 10_000,
    "heartbeat.interval.ms": 1000,
}


class StageMetrics(Protocol):
    """What every stage reports. The other metrics know the detector, which route must not."""

    def committed(self, stage: str, outboxes: list[Outbox], seconds: float) -> None: ...
    def aborted(self, stage: str) -> None: ...
    def lagging(self, stage: str, records: int, seconds: float, partitions: int) -> None: ...


@dataclass(frozen=True, slots=True)
class Context:
    cluster: Cluster
    layout: Layout
    identity: str
    metrics: StageMetrics
    stop: threading.Event


class _Opening(NamedTuple):
    result: Future[Any]
    cancelled: threading.Event


class Stage(ABC, Generic[Opened]):
    """Runs on a thread of its own, and commits all that it has read before it reads again.

    It has two consumers. The member joins the group and reads nothing; the reader reads what it
    is told, from where it is told. A rebalance therefore never lands in the middle of a batch.
    A partition newly owned is opened in the background, so that the others go on meanwhile.
    """

    name: str
    fetch_wait_ms = 250  # only a fetch that finds nothing waits

    def __init__(self, context: Context, instance: str) -> None:
        self.context = context
        self.worker = worker = context.cluster.worker
        self.owned: frozenset[Partition] = frozenset()
        self.has_joined = False
        self.progress = Progress()
        self._openings: dict[Partition, _Opening] = {}
        self._reading: set[Partition] = set()
        self._fetching: set[Partition] = set()
        self._openers = ThreadPoolExecutor(4, f"{self.name}-open")
        self._turned_at = self._joining_since = time.monotonic()
        self._has_garbage = False
        self._identified_at = 0.0
        self._warned_at = -WARN_EVERY_SECONDS

        protocol = worker.kafka.get("group.protocol")
        group = {"group.protocol": protocol} if protocol == "consumer" else _CLASSIC_GROUP
        # A static member gets its partitions back at once after a crash. And the broker checks
        # the commits of one even after the client has forgotten its member id.
        group = group | {"group.instance.id": instance, "topic.metadata.refresh.interval.ms": 5000}
        self._group = group
        self._member = clients.consumer(worker, self.name, group)
        self._member_id: str | None = None  # under which the owned partitions were given
        self.subscribed: list[str] = []
        self._fenced_times: list[float] = []
        reading = {
            "enable.partition.eof": True,
            "fetch.wait.max.ms": self.fetch_wait_ms,
            "queued.max.messages.kbytes": 2 * BATCH_BYTES >> 10,
            # The client refuses a fetch of less than this. A larger batch comes whole all the same.
            "message.max.bytes": FETCH_BYTES,
            "fetch.max.bytes": max(FETCH_BYTES, int(worker.kafka.get("message.max.bytes", 0))),
        }
        self.reader = clients.consumer(worker, self.name, reading)
        identity = f"{worker.app_id}.{self.name}.{context.identity}"
        message_bytes = context.layout.message_bytes
        self._transactions = Transactions(worker, identity, message_bytes, context.stop)

    @abstractmethod
    def open(self, partitions: list[Partition]) -> None:
        """Start finding out where to read these, with `in_background`."""

    @abstractmethod
    def opened(self, partition: Partition, result: Opened) -> int:
        """Take a partition on, and return the offset to read from."""

    @abstractmethod
    def closed(self, partition: Partition) -> None:
        """Drop all that is held for a partition, uncommitted work included."""

    @abstractmethod
    def step(self) -> None:
        """Read for a moment, and commit what comes of it."""

    @abstractmethod
    def aborted(self) -> None:
        """The last commit wrote nothing."""

    def finish(self) -> None:
        """Last work before a clean stop."""

    def run(self) -> None:
        """Until told to stop. Call `leave` afterwards, however this ends."""
        while not self.context.stop.is_set():
            self._turned_at = time.monotonic()
            self._attempt(self._turn)
        self._attempt(self.finish)

    def problem(self, now: float) -> str | None:
        """Why this stage is not healthy. Safe from any thread."""
        stuck = now - max(self._turned_at, self._transactions.delivered_at)
        if stuck > STALLED_SECONDS:
            return f"{self.name} has been stuck for {stuck:.0f} s"
        outside = 0.0 if self.has_joined or not self.subscribed else now - self._joining_since
        if outside > JOIN_SECONDS:
            cause = self.progress.cause(now) or "its coordinator has given it no place"
            return f"{self.name} has been joining its group for {outside:.0f} s: {cause}"
        problem = self.progress.problem(now)
        return problem and f"{self.name} {problem}"

    def look(self, partitions: Collection[Partition]) -> dict[Partition, int]:
        """Ask where these end, on another thread. The reader would not know if it were cut off."""
        cluster = self.context.cluster
        ends = cluster.offsets(partitions, OFFSET_END)
        settled = cluster.offsets(self.progress.unmoved(ends), OFFSET_END, settled=True)
        for news in self.progress.observe(ends, settled, time.monotonic()):
            log.warning("%s %s", self.name, news)
        return ends

    @property
    def max_bytes(self) -> int:
        """What one transaction should stay under."""
        return self._transactions.uplink.max_bytes

    @property
    def unopened(self) -> int:
        return len(self.owned) - len(self._reading)

    def subscribe(self, topics: list[str]) -> None:
        """With none, leave the group."""
        if not self.subscribed:
            self._joining_since = time.monotonic()
        self.subscribed = topics
        if topics:
            self._member.subscribe(
                topics, on_assign=self._assigned, on_revoke=self._revoked, on_lost=self._lost
            )
        else:
            self._member.unsubscribe()
            self.has_joined = True  # there is nothing left to wait for

    def in_background(
        self, partitions: list[Partition], work: Callable[[threading.Event], Opened]
    ) -> None:
        cancelled = threading.Event()
        opening = _Opening(self._openers.submit(work, cancelled), cancelled)
        self._openings.update(dict.fromkeys(partitions, opening))

    def close(self, partitions: Collection[Partition]) -> None:
        """Those that are still owned will be opened again, from what Kafka has."""
        for partition in list(partitions):
            if opening := self._openings.pop(partition, None):
                opening.cancelled.set()
            if partition in self._reading:
                self._reading.remove(partition)
                self.fetch_from(partition, None)
                self.closed(partition)
                self._has_garbage = True

    def fetch(self, most: int, seconds: float) -> list[Message]:
        """What comes within this time, up to `most` records and about one batch in bytes."""
        deadline, left = time.monotonic() + seconds, min(BATCH_BYTES, self.max_bytes)
        messages: list[Message] = []
        wanted = FIRST_SLICE_RECORDS
        while wanted > 0:
            came = self.reader.consume(wanted, max(deadline - time.monotonic(), 0))
            messages += came
            if len(came) < wanted:
                break
            size = sum(map(len, came)) + 1
            left -= size
            wanted = min(8 * wanted, left * wanted // size, most - len(messages))
        return messages

    def fetch_from(self, partition: Partition, offset: int | None) -> None:
        """Start fetching a partition, or with None stop, and discard what was prefetched."""
        if offset is not None:
            self._fetching.add(partition)
            self.reader.incremental_assign([TopicPartition(*partition, offset)])
        elif partition in self._fetching:
            self._fetching.remove(partition)
            self.reader.incremental_unassign([TopicPartition(*partition)])

    def sort(self, messages: list[Message]) -> Iterator[tuple[Partition, list[Message], int]]:
        """Runs of records by partition, each with the offset that follows it.

        An empty run says that the partition has no more for now.
        """
        first = 0
        for end in [*compress(count(), map(Message.error, messages)), len(messages)]:
            for _, of_topic in groupby(messages[first:end], Message.topic):
                for _, consecutive in groupby(of_topic, Message.partition):
                    run = list(consecutive)
                    if (partition := partition_of(run[0])) in self._reading:
                        following = (run[-1].offset() or 0) + 1
                        self.progress.fetched(partition, following, is_record=True)
                        yield partition, run, following
            first = end + 1
            if end == len(messages) or (error := messages[end].error()) is None:
                return
            partition = partition_of(messages[end])
            if error.code() != KafkaError._PARTITION_EOF:
                self.complain(error)
                if error.code() == KafkaError._AUTO_OFFSET_RESET:
                    self.close([partition])
            elif partition in self._reading:
                following = messages[end].offset() or 0
                self.progress.fetched(partition, following, is_record=False)
                yield partition, [], following

    def end_of(self, partition: Partition) -> int:
        """Where the partition ended at the last fetch. Negative before the first."""
        return self.reader.get_watermark_offsets(TopicPartition(*partition), cached=True)[1]

    def commit(self, outboxes: list[Outbox], offsets: list[TopicPartition]) -> None:
        began = time.monotonic()
        records = list(chain.from_iterable(outbox.records for outbox in outboxes))
        self._transactions.commit(records, offsets, self._membership)
        self.progress.committed({(each.topic, each.partition): each.offset for each in offsets})
        self.context.metrics.committed(self.name, outboxes, time.monotonic() - began)
        for outbox in outboxes:
            outbox.clear()

    def report_lag(self, records: int, oldest_time: float) -> None:
        seconds = max(time.time() - oldest_time, 0.0) if records and oldest_time > 0 else 0.0
        self.context.metrics.lagging(self.name, records, seconds, len(self.owned))

    def troubled(self, cause: str) -> None:
        self.progress.troubled(cause, time.monotonic())
        self._warn(cause)
        self.context.stop.wait(RETRY_SECONDS)

    def _turn(self) -> None:
        self._poll_member()
        self._transactions.open()
        self._tend_openings()
        if not self._reading:
            self.context.stop.wait(0.02 if self._openings or not self.has_joined else 0.1)
        self.step()
        if not self.unopened:
            self.progress.untroubled()

    def _attempt(self, work: Callable[[], None]) -> None:
        try:
            return work()
        except (Aborted, InDoubt) as error:
            is_in_doubt, cause = isinstance(error, InDoubt), str(error)
        # Outside the block, for the reason given at `cluster.attempt`.
        self.context.metrics.aborted(self.name)
        if is_in_doubt:
            self.close(self.owned)
            self.troubled(f"going back to the last commit: {cause}")
        else:
            log.debug("%s: a transaction was aborted: %s", self.name, cause)
            self.progress.troubled(cause, time.monotonic())  # usual in a rebalance: no warning
            self.aborted()
            self.context.stop.wait(RETRY_SECONDS)

    def _poll_member(self) -> None:
        while (message := self._member.poll(0)) is not None:
            error = message.error()
            if error is None or error.code() == KafkaError._AUTO_OFFSET_RESET:
                continue
            if error.code() in _FENCED and "fenced" in error.str().lower():
                self._suspect_a_rival()
                self._rejoin()
            elif error.code() in _UNRELEASED and _STILL_USED in error.str():
                self._await_release()
            else:
                self.complain(error)
        if self.owned and self._turned_at - self._identified_at > IDENTIFY_SECONDS:
            self._identified_at = self._turned_at
            if self._member.memberid() != self._member_id:
                self._rejoin()

    def _membership(self) -> Any:
        """What the broker checks at a commit. It must be the one that the partitions came with.

        A static member that was expelled in the middle of a rebalance gets a new id from its
        client, and no word that its partitions were lost. The broker would take its commits.
        """
        group = self._member.consumer_group_metadata()
        if self._member.memberid() != self._member_id:
            raise KafkaException(KafkaError(KafkaError._STATE, "the group expelled this worker"))
        return group

    def _suspect_a_rival(self) -> None:
        """A client can fence itself while it reconnects. Only a rival does so again and again."""
        now = time.monotonic()
        self._fenced_times = [now, *(then for then in self._fenced_times if now - then < 60)]
        if len(self._fenced_times) >= 3:
            raise Failure(_RIVAL.format(self.context.identity))

    def _await_release(self) -> None:
        """Under `group.protocol=consumer`, a killed member keeps its id until its session ends."""
        if time.monotonic() - self._joining_since > 2 * JOIN_SECONDS:
            raise Failure(_RIVAL.format(self.context.identity))
        self._warn("waiting for Kafka to end the session of the last worker with this name")
        self.context.stop.wait(1)
        self._rejoin()

    def _rejoin(self) -> None:
        self._member.close()
        self._give_up(self.owned)
        self._start_joining()
        self._member = clients.consumer(self.worker, self.name, self._group)
        self.subscribe(self.subscribed)

    def _assigned(self, member: Consumer, partitions: list[TopicPartition]) -> None:
        idle = [TopicPartition(each.topic, each.partition, OFFSET_END) for each in partitions]
        member.incremental_assign(idle)
        member.pause(idle)
        if not self.owned:
            self._member_id = member.memberid()
        self.owned |= {(each.topic, each.partition) for each in partitions}
        self.has_joined = True
        if partitions:
            log.info("%s now has %d partitions", self.name, len(self.owned))

    def _revoked(self, member: Consumer, partitions: list[TopicPartition]) -> None:
        """Revoked or lost, there is nothing to commit: the next owner redoes what was aborted."""
        self._give_up({(each.topic, each.partition) for each in partitions})
        member.incremental_unassign(partitions)

    def _lost(self, member: Consumer, partitions: list[TopicPartition]) -> None:
        self._revoked(member, partitions)
        self._start_joining()

    def _give_up(self, partitions: Collection[Partition]) -> None:
        self.close(partitions)
        self.owned = self.owned.difference(partitions)
        self.progress.forget(partitions)

    def _start_joining(self) -> None:
        if self.has_joined:
            self.has_joined, self._joining_since = False, time.monotonic()

    def _tend_openings(self) -> None:
        for partition, (result, _) in list(self._openings.items()):
            if not result.done():
                continue
            del self._openings[partition]
            if isinstance(error := result.exception(), KafkaException):
                self.complain(error.args[0], quietly=True)
                self.progress.troubled(
                    clients.explain(error.args[0], self.worker), time.monotonic()
                )
                self.context.stop.wait(RETRY_SECONDS / len(self.owned))
            elif not isinstance(error, Cancelled):
                offset = self.opened(partition, result.result())
                self._reading.add(partition)
                self.progress.opened(partition, offset)
                self.fetch_from(partition, offset)
        if self.unopened > len(self._openings):
            if self._has_garbage:
                gc.collect()  # tracebacks can hold the old models in cycles, beside the new ones
                self._has_garbage = False
            self.open(sorted(self.owned - self._reading - self._openings.keys()))

    def complain(self, error: KafkaError, *, quietly: bool = False) -> None:
        cause = clients.explain(error, self.worker)
        if is_denied(error) or error.fatal() or error.code() == KafkaError._FATAL:
            raise Failure(f"Kafka refused the group {self.worker.topic(self.name)}: {cause}")
        self.progress.note(cause, time.monotonic())
        if not quietly:
            self._warn(cause)

    def _warn(self, cause: str) -> None:
        now = time.monotonic()
        if now - self._warned_at > WARN_EVERY_SECONDS and not self.context.stop.is_set():
            self._warned_at = now
            log.warning("%s: %s", self.name, cause)

    def leave(self) -> None:
        self.close(self.owned)
        self._openers.shutdown(cancel_futures=True)
        self._transactions.close()
        try:
            # A static member that only closed would keep its partitions until its session ended.
            self._member.unsubscribe()
            deadline = time.monotonic() + 1
            while self.owned and time.monotonic() < deadline:
                self._member.poll(0.02)
            self._member.poll(0.1)
        except KafkaException as error:
            log.debug("%s could not leave its group: %s", self.name, error)
        self._member.close()
        self.reader.close()
