"""The route stage: the input topics in, the routed topic out."""

import logging
import threading
import time
import zlib
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from confluent_kafka import KafkaError, KafkaException, TopicPartition

from oddwatch.consumers.errors import Failure
from oddwatch.consumers.formats import Decoder, Unavailable, Undecided
from oddwatch.consumers.kafka.cluster import Cancelled, Topic
from oddwatch.consumers.kafka.loop import BATCH_BYTES, Context, Stage
from oddwatch.consumers.records import snapshots
from oddwatch.consumers.records.envelope import Damaged
from oddwatch.consumers.records.message import stamp_ms
from oddwatch.consumers.records.outputs import Outbox, Partition
from oddwatch.consumers.records.sharding import check_shards
from oddwatch.consumers.records.snapshots import Bookmark
from oddwatch.consumers.route.holds import Holds
from oddwatch.consumers.route.interleaving import InputBuffer, release
from oddwatch.consumers.route.router import Router, commit_period
from oddwatch.consumers.route.split_keys import SplitKeys
from oddwatch.consumers.route.stored import WorkerKeeper
from oddwatch.consumers.route.timekeeper import Probe, Timekeeper

log = logging.getLogger(__name__)

BATCH_RECORDS = 50_000
# How long the worker that is to route all input waits for the others to give theirs up. One that
# has crashed does so only when its session ends.
GATHER_SECONDS = 15.0
REFRESH_EVERY = 30  # probes between looks at what the other routers have inferred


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
        self._probe = self._probe_heard = Probe(0, {}, None)
        self._timekeeper = Timekeeper()
        self.holds = Holds()
        self._keeper = WorkerKeeper(context.cluster, context.stop, context.layout.record_bytes)
        decoder.keeper = self._keeper
        self._router = Router(decoder, context.layout.shards)
        self._is_first = is_first
        self._split_keys = split_keys
        self._gathering_since: float | None = None
        # The buffers' clock. It runs only while we wait for them, so our delays cost no patience.
        self._listened = 0.0
        self._fetched_at = 0.0
        self._period = self.worker.commit_seconds
        self._buffers: dict[Partition, InputBuffer] = {}
        self._committed: dict[Partition, int] = {}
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
        self._committed.pop(partition, None)
        self.holds.release({partition[0]})

    def aborted(self) -> None:
        self.close(self._buffers)

    def probe(self) -> None:
        """Called once a tick, on another thread. The first partition's owner keeps the time."""
        every, owned = _partitions(self.inputs), self.owned
        if every and every[0] in owned:
            ends = self.look(every)
            routed = self.context.cluster.routed([at for at in every if at not in owned])
        else:
            ends, routed = self.look(owned.intersection(every)), None
        self._probe = Probe(self._probe.number + 1, ends, routed)
        if 0 < len(owned) < len(every) and self._probe.number % REFRESH_EVERY == 0:
            with suppress(Cancelled):
                self._keeper.refresh()

    def step(self) -> None:
        inputs = self.inputs
        self._follow(inputs)
        fetched = self._fetch() if self._buffers else 0
        self._outbox.clear()
        trouble: str | KafkaError
        try:
            is_routed = self._may_route(inputs, fetched) and self._route()
        except Unavailable as error:
            trouble = f"waiting to read on: {error}"
        except KafkaException as error:
            trouble = error.args[0]
        except Cancelled:
            return self.close(self._buffers)
        else:
            if is_routed:
                self._tick()
                self._commit()
            return self._throttle()
        self.close(self._buffers)
        return self.troubled(trouble) if isinstance(trouble, str) else self.complain(trouble)

    def _route(self) -> bool:
        if not self._buffers:
            return False
        holds, now = self.holds, time.monotonic()
        runs = release(
            [each for at, each in self._buffers.items() if holds.may_try(at[0], now)],
            self._listened,
            linger=self._has_split_keys,
            most_bytes=1.5 * min(BATCH_BYTES, self.max_bytes),  # a fetch can overshoot a little
        )
        try:
            self._router.route(runs, time.time(), self._outbox)
        except Unavailable as error:
            holds.hold(error, time.monotonic())
            for run in runs:
                self._buffers[run[0].topic() or "", run[0].partition() or 0].held[:0] = run
        else:
            holds.release({run[0].topic() or "" for run in runs})
        for topic, cause in holds.causes.items():
            if isinstance(cause, Undecided):  # a restart would not help
                self.progress.excuse([at for at in self._buffers if at[0] == topic])
            else:
                self.progress.note(str(cause), now)
        self._period = commit_period(self.worker.commit_seconds, self._outbox.records, self._period)
        return True

    def _commit(self) -> None:
        buffers, outbox, shards = self._buffers, self._outbox, self.context.layout.shards
        moved = [at for at, each in buffers.items() if self._committed.get(at) != each.position]
        if not moved and not outbox.records:
            return
        marks: dict[str, dict[Partition, Bookmark]] = defaultdict(dict)
        topics = {topic for topic, _ in moved}
        for at, buffer in buffers.items():
            if at[0] in topics:
                marks[at[0]][at] = Bookmark(buffer.position, buffer.topic_id, shards)
                outbox.counts["offsets_skipped", self.name] += buffer.skipped
                buffer.skipped = 0
        outbox.records += map(snapshots.bookmark_record, marks.values())
        offsets = [
            TopicPartition(*at, buffers[at].position, f"{buffers[at].topic_id} {shards}")
            for at in moved or [min(buffers)]  # a tick alone must pass the fence too
        ]
        self.commit([outbox], offsets)
        self._committed.update({at: buffers[at].position for at in moved})
        if moved:
            self.progress.excuse([at for at, buffer in buffers.items() if buffer.held])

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
            every = _partitions(inputs)
            if self._buffers or self._split_keys.needs_one_router:
                self._split_keys.check(every, fetched * len(every) / max(len(self._buffers), 1))
            if self._split_keys.needs_one_router and self._buffers:
                self._gathering_since = self._gathering_since or self._listened
                return self._listened - self._gathering_since > GATHER_SECONDS
        self._gathering_since = None
        return True

    def _fetch(self) -> int:
        # Readings also gathered while the last batch was being routed and committed.
        began = time.monotonic()
        seconds = max(self._fetched_at + self._period - began, self.worker.commit_seconds / 4)
        messages = self.fetch(BATCH_RECORDS, seconds)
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

    def _tick(self) -> None:
        probe, buffers = self._probe, self._buffers
        is_new, self._probe_heard = probe is not self._probe_heard, probe
        for partition, end in probe.ends.items() if is_new else ():
            if buffer := buffers.get(partition):
                buffer.expect(end, self._listened, strictly=self._has_split_keys)
        if probe.routed is None:
            self._timekeeper = Timekeeper()  # what this one has not ticked, the next may
            return
        if is_new:
            self._timekeeper.hear(probe)
        positions = probe.routed | {at: buffer.position for at, buffer in buffers.items()}
        if tick := self._timekeeper.tick(positions, time.time()):
            self._router.tick(tick, self._outbox)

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
        self._keeper.open({topic for topic, _ in partitions})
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
        for answer in self.context.cluster.committed(self.name, partitions):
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


def _partitions(inputs: dict[str, Topic]) -> list[Partition]:
    return [(name, number) for name in sorted(inputs) for number in range(inputs[name].partitions)]
