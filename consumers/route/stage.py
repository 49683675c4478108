"""The route stage: the input topics in, the routed topic out."""

import logging
import threading
import time
import zlib
from collections.abc import Callable
from functools import partial

from confluent_kafka import KafkaException, TopicPartition

from oddwatch.consumers.errors import Failure
from oddwatch.consumers.formats import Decoder, Unavailable
from oddwatch.consumers.kafka.cluster import Cancelled, Topic
from oddwatch.consumers.kafka.loop import Context, Stage
from oddwatch.consumers.records import snapshots
from oddwatch.consumers.records.blocks import Tick
from oddwatch.consumers.records.envelope import Damaged
from oddwatch.consumers.records.layout import check_shards
from oddwatch.consumers.records.message import stamp_ms
from oddwatch.consumers.records.outputs import Outbox, Partition
from oddwatch.consumers.records.snapshots import Bookmark
from oddwatch.consumers.route.interleaving import InputBuffer, release
from oddwatch.consumers.route.router import Router
from oddwatch.consumers.route.split_keys import SplitKeys

log = logging.getLogger(__name__)

BATCH_RECORDS = 50_000
# How long the worker that is to route all input waits for the others to give theirs up. One that
# has crashed does so only when its session ends.
GATHER_SECONDS = 15.0


class RouteStage(Stage[dict[Partition, InputBuffer]]):
    name = "route"

    def __init__(
        self,
        context: Context,
        decoder: Decoder,
        inputs: dict[str, Topic],
        split_keys: SplitKeys,
        is_first: Callable[[], bool],
    ) -> None:
        """`is_first` says whether this is the worker that routes when only one may."""
        # A static member that returns is given its old partitions, so other inputs need a new one.
        shape = zlib.crc32(repr(sorted(inputs.items())).encode())
        super().__init__(context, f"{context.identity}-{shape:08x}")
        # Another thread keeps these two up to date, replacing them whole.
        self.inputs = inputs
        self.ends: dict[Partition, int] = {}
        self._ends_used = self.ends
        self._router = Router(decoder, context.layout.shards)
        self._is_first = is_first
        self._split_keys = split_keys
        self._gathering_since: float | None = None
        # The buffers' clock. It runs only while we wait for them, so our delays cost no patience.
        self._listened = 0.0
        self._fetched_at = 0.0
        self._buffers: dict[Partition, InputBuffer] = {}
        self._committed: dict[Partition, Bookmark] = {}
        self._outbox = Outbox(context.layout.record_bytes)

    def open(self, partitions: list[Partition]) -> None:
        self.in_background(partitions, partial(self._locate, partitions))

    def opened(self, partition: Partition, result: dict[Partition, InputBuffer]) -> int:
        buffer = result[partition]
        buffer.heard_at = self._listened
        self._buffers[partition] = buffer
        if buffer.skipped:
            log.error(
                "%s, partition %d: %d offsets were deleted before they were read. Going on at %d.",
                *partition,
                buffer.skipped,
                buffer.fetched,
            )
        return buffer.fetched

    def closed(self, partition: Partition) -> None:
        del self._buffers[partition]

    def aborted(self) -> None:
        self.close(self._buffers)

    def step(self) -> None:
        inputs = self.inputs
        self._follow(inputs)
        fetched = self._fetch() if self._buffers else 0
        buffers, outbox = self._buffers, self._outbox
        outbox.clear()
        try:
            if not self._may_route(inputs, fetched) or not buffers:
                self._throttle()
                return
            runs = release(buffers.values(), self._listened, linger=self._has_split_keys)
            self._router.route(runs, time.time(), outbox)
        except Unavailable as error:
            self.close(buffers)
            self.troubled(f"waiting to read on: {error}")
            return
        except KafkaException as error:
            self.close(buffers)
            self.complain(error.args[0])
            return
        self._tick(inputs)
        shards = self.context.layout.shards
        marks = {
            at: Bookmark(buffer.position, buffer.topic_id, shards) for at, buffer in buffers.items()
        }
        if marks and (outbox.records or marks != self._committed):
            if marks != self._committed:
                outbox.records.append(snapshots.bookmark_record(marks))
            offsets = [
                TopicPartition(*partition, mark.offset, f"{mark.topic_id} {shards}")
                for partition, mark in marks.items()
            ]
            for buffer in buffers.values():
                outbox.counts["offsets_skipped", self.name] += buffer.skipped
                buffer.skipped = 0
            self._committed = {}
            self.commit([outbox], offsets)
            self._committed = marks
        self._throttle()

    @property
    def _has_split_keys(self) -> bool:
        return self._router.saw_split_key or self._split_keys.needs_one_router

    def _follow(self, inputs: dict[str, Topic]) -> None:
        stands_aside = self._split_keys.needs_one_router and not self._is_first()
        wanted = [] if stands_aside else sorted(inputs)
        if inputs and (wanted != self.subscribed or (stands_aside and not self.has_joined)):
            self.subscribe(wanted)
        self.close(
            [
                (topic, number)
                for (topic, number), buffer in self._buffers.items()
                if topic in inputs and inputs[topic].id != buffer.topic_id
            ]
        )

    def _may_route(self, inputs: dict[str, Topic], fetched: int) -> bool:
        """Only order is at stake here. Whoever routes, the group gives a partition one owner."""
        if len(self._buffers) < sum(topic.partitions for topic in inputs.values()):
            every = [(name, n) for name in sorted(inputs) for n in range(inputs[name].partitions)]
            if self._buffers or self._split_keys.needs_one_router:
                self._split_keys.check(every, fetched * len(every) / max(len(self._buffers), 1))
            if self._split_keys.needs_one_router and self._buffers:
                self._gathering_since = self._gathering_since or self._listened
                return self._listened - self._gathering_since > GATHER_SECONDS
        self._gathering_since = None
        return True

    def _fetch(self) -> int:
        # Readings also gathered while the last batch was being routed and committed.
        began, period = time.monotonic(), self.worker.commit_seconds
        seconds = max(self._fetched_at + period - began, period / 4)
        messages = self.reader.consume(BATCH_RECORDS, seconds)
        self._fetched_at = time.monotonic()
        self._listened = now = self._listened + min(self._fetched_at - began, seconds)
        for partition, run, following in self.sort(messages):
            if run:
                self._buffers[partition].receive(run, now)
            else:
                self._buffers[partition].reach(following, now)
        # The client hands a fetch over partition by partition, but knows of the rest already.
        for partition, buffer in self._buffers.items() if messages else ():
            buffer.expect(self.end_of(partition), now, strictly=self._has_split_keys)
        return sum(buffer.fresh for buffer in self._buffers.values())

    def _tick(self, inputs: dict[str, Topic]) -> None:
        latest = self.ends
        ends, self._ends_used = ({} if latest is self._ends_used else latest), latest
        for partition, end in ends.items():
            if buffer := self._buffers.get(partition):
                buffer.expect(end, self._listened, strictly=self._has_split_keys)
        caught_up = [at for at, buffer in self._buffers.items() if buffer.earns_tick(ends.get(at))]
        if caught_up:
            sizes = {name: topic.partitions for name, topic in inputs.items()}
            self._router.tick(Tick(caught_up, sizes, time.time()), self._outbox)

    def _throttle(self) -> None:
        """Pause the partitions that have run far ahead of the others, and say how far behind."""
        lag, oldest_ms = 0, []
        for partition, buffer in self._buffers.items():
            # Pausing throws away what was prefetched, so a buffer resumes only when well drained.
            full = buffer.is_full(len(self._buffers) * (2 if buffer.paused else 1))
            if full != buffer.paused:
                buffer.paused, buffer.heard_at = full, self._listened
                self.fetch_from(partition, None if full else buffer.fetched)
            if buffer.end > buffer.position:
                lag += buffer.end - buffer.position
                oldest_ms.append(stamp_ms(buffer.held[0]) if buffer.held else buffer.last_stamp_ms)
        self.report_lag(lag, min((ms for ms in oldest_ms if ms > 0), default=0) / 1e3)

    def _locate(
        self, partitions: list[Partition], cancelled: threading.Event
    ) -> dict[Partition, InputBuffer]:
        """For each partition, a buffer at the right offset."""
        cluster = self.context.cluster
        marks = self._bookmarks(partitions, cancelled)
        topics = cluster.describe(sorted({topic for topic, _ in partitions}))
        extents = cluster.extents(partitions)
        if any(topic not in topics for topic, _ in partitions):
            raise Cancelled
        firsts = {}
        if self.worker.history_days is not None:
            since_ms = max(int((time.time() - self.worker.history_days * 86400) * 1e3), 0)
            unread = [partition for partition in partitions if partition not in marks]
            firsts = cluster.offsets(unread, since_ms)
        found = {}
        for partition, (start, end) in extents.items():
            topic_id, mark = topics[partition[0]].id, marks.get(partition)
            if mark is None:
                offset = firsts.get(partition, start)
                offset = end if offset < 0 else max(offset, start)
            elif mark.topic_id not in (topic_id, ""):
                log.warning("%s was recreated. Reading partition %d from its start.", *partition)
                offset = start
            elif mark.offset > end:
                log.warning("%s, partition %d, was cut short. Going on at its end.", *partition)
                offset = end
            else:
                offset = mark.offset
            first = max(offset, start)
            found[partition] = InputBuffer(
                topic_id, first, end, heard_at=0.0, skipped=first - offset
            )
        return found

    def _bookmarks(
        self, partitions: list[Partition], cancelled: threading.Event
    ) -> dict[Partition, Bookmark]:
        """The group's offsets, so that an operator can move them; ours where they have expired."""
        layout, marks = self.context.layout, {}
        for answer in self.context.cluster.routed(partitions, settled=True):
            topic_id, _, shards = (answer.metadata or "").partition(" ")
            ours = (topic_id, int(shards)) if shards.isdecimal() else ("", layout.shards)
            marks[answer.topic, answer.partition] = Bookmark(answer.offset, *ours)
        if len(marks) < len(partitions):
            state = self.context.cluster.read_state(snapshots.BOOKMARK_PARTITION, cancelled)
            try:
                marks = snapshots.read_bookmarks(state) | marks
            except Damaged as error:
                raise Failure(
                    f"The input offsets in {self.worker.topic('state')} are damaged: {error}. "
                    f"Set offsets for the group {self.worker.topic(self.name)} to go on."
                ) from None
        for mark in marks.values():
            check_shards(mark.shards, layout)
        return marks
