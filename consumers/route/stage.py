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
from oddwatch.consumers.route.interleaving import Lane, release
from oddwatch.consumers.route.router import Router
from oddwatch.consumers.route.split_keys import Spread

log = logging.getLogger(__name__)

BATCH_RECORDS = 50_000
# How long the worker that is to route all input waits for the others to give theirs up. One that
# has crashed does so only when its session ends.
GATHER_SECONDS = 15.0


class Routing(Stage[dict[Partition, Lane]]):
    name = "route"

    def __init__(
        self,
        context: Context,
        decoder: Decoder,
        inputs: dict[str, Topic],
        spread: Spread,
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
        self._spread = spread
        self._gathering_since: float | None = None
        # The lanes' clock. It runs only while we wait for them, so our own delays cost no patience.
        self._listened = 0.0
        self._fetched_at = 0.0
        self._lanes: dict[Partition, Lane] = {}
        self._committed: dict[Partition, Bookmark] = {}
        self._outbox = Outbox(context.layout.record_bytes)

    def open(self, partitions: list[Partition]) -> None:
        self.in_background(partitions, partial(self._locate, partitions))

    def opened(self, partition: Partition, result: dict[Partition, Lane]) -> int:
        lane = result[partition]
        lane.heard_at = self._listened
        self._lanes[partition] = lane
        if lane.skipped:
            log.error(
                "%s, partition %d: %d offsets were deleted before they were read. Going on at %d.",
                *partition,
                lane.skipped,
                lane.fetched,
            )
        return lane.fetched

    def closed(self, partition: Partition) -> None:
        del self._lanes[partition]

    def aborted(self) -> None:
        self.close(self._lanes)

    def step(self) -> None:
        inputs = self.inputs
        self._follow(inputs)
        fetched = self._fetch() if self._lanes else 0
        lanes, outbox = self._lanes, self._outbox
        outbox.clear()
        try:
            if not self._may_route(inputs, fetched) or not lanes:
                self._throttle()
                return
            runs = release(lanes.values(), self._listened, linger=self._is_spread)
            self._router.route(runs, time.time(), outbox)
        except Unavailable as error:
            self.close(lanes)
            self.troubled(f"waiting to read on: {error}")
            return
        except KafkaException as error:
            self.close(lanes)
            self.complain(error.args[0])
            return
        self._tick(inputs)
        shards = self.context.layout.shards
        marks = {at: Bookmark(lane.position, lane.topic_id, shards) for at, lane in lanes.items()}
        if marks and (outbox.records or marks != self._committed):
            if marks != self._committed:
                outbox.records.append(snapshots.bookmark_record(marks))
            offsets = [
                TopicPartition(*partition, mark.offset, f"{mark.topic_id} {shards}")
                for partition, mark in marks.items()
            ]
            for lane in lanes.values():
                outbox.counts["offsets_skipped", self.name] += lane.skipped
                lane.skipped = 0
            self._committed = {}
            self.commit([outbox], offsets)
            self._committed = marks
        self._throttle()

    @property
    def _is_spread(self) -> bool:
        return self._router.saw_spread_key or self._spread.needs_one_router

    def _follow(self, inputs: dict[str, Topic]) -> None:
        stands_aside = self._spread.needs_one_router and not self._is_first()
        wanted = [] if stands_aside else sorted(inputs)
        if inputs and (wanted != self.subscribed or (stands_aside and not self.has_joined)):
            self.subscribe(wanted)
        self.close(
            [
                (topic, number)
                for (topic, number), lane in self._lanes.items()
                if topic in inputs and inputs[topic].id != lane.topic_id
            ]
        )

    def _may_route(self, inputs: dict[str, Topic], fetched: int) -> bool:
        """Only order is at stake here. Whoever routes, the group gives a partition one owner."""
        if len(self._lanes) < sum(topic.partitions for topic in inputs.values()):
            every = [(name, n) for name in sorted(inputs) for n in range(inputs[name].partitions)]
            if self._lanes or self._spread.needs_one_router:
                self._spread.check(every, fetched * len(every) / max(len(self._lanes), 1))
            if self._spread.needs_one_router and self._lanes:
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
                self._lanes[partition].receive(run, now)
            else:
                self._lanes[partition].reach(following, now)
        # The client hands a fetch over partition by partition, but knows of the rest already.
        for partition, lane in self._lanes.items() if messages else ():
            lane.expect(self.end_of(partition), now, strictly=self._is_spread)
        return sum(lane.fresh for lane in self._lanes.values())

    def _tick(self, inputs: dict[str, Topic]) -> None:
        latest = self.ends
        ends, self._ends_used = ({} if latest is self._ends_used else latest), latest
        for partition, end in ends.items():
            if lane := self._lanes.get(partition):
                lane.expect(end, self._listened, strictly=self._is_spread)
        caught_up = [at for at, lane in self._lanes.items() if lane.earns_tick(ends.get(at))]
        if caught_up:
            sizes = {name: topic.partitions for name, topic in inputs.items()}
            self._router.tick(Tick(caught_up, sizes), self._outbox)

    def _throttle(self) -> None:
        """Pause the partitions that have run far ahead of the others, and say how far behind."""
        lag, oldest_ms = 0, []
        for partition, lane in self._lanes.items():
            # Pausing throws away what was prefetched, so a lane resumes only when well drained.
            full = lane.is_full(len(self._lanes) * (2 if lane.paused else 1))
            if full != lane.paused:
                lane.paused, lane.heard_at = full, self._listened
                self.fetch_from(partition, None if full else lane.fetched)
            if lane.end > lane.position:
                lag += lane.end - lane.position
                oldest_ms.append(stamp_ms(lane.held[0]) if lane.held else lane.last_stamp_ms)
        self.report_lag(lag, min((ms for ms in oldest_ms if ms > 0), default=0) / 1e3)

    def _locate(
        self, partitions: list[Partition], cancelled: threading.Event
    ) -> dict[Partition, Lane]:
        """For each partition, a lane at the right offset."""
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
            found[partition] = Lane(topic_id, first, end, heard_at=0.0, skipped=first - offset)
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
