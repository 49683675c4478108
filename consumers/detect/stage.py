"""The detect stage: the routed topic in; events, summaries and snapshots out."""

import logging
import random
import threading
import time
from collections import defaultdict
from functools import partial

import msgspec
from confluent_kafka import Message, TopicPartition

from oddwatch.consumers.detect import agreement
from oddwatch.consumers.detect.recovery import Recovery
from oddwatch.consumers.detect.shard import Shard
from oddwatch.consumers.kafka.loop import Context, Stage
from oddwatch.consumers.monitoring.metrics import Metrics
from oddwatch.consumers.records.message import stamp_ms
from oddwatch.consumers.records.outputs import Partition
from oddwatch.consumers.records.snapshots import compacted
from oddwatch.operators.settings import DetectionSettings

log = logging.getLogger(__name__)

BATCH_RECORDS = 2000
# A summary costs about 0.2 ms, so this rate keeps them near 2% of a core.
SUMMARIES_A_SECOND = 100
SUMMARY_BURST = 500
CHORES_SECONDS = 1.0
# A shard that has only moved on commits with the chores, or when nothing comes for this long.
LULL_SECONDS = 0.25
# At a clean stop keys are saved for this long, which spares the next owner most of the replay.
PARTING_SECONDS = 2.0
PARTING_KEYS = 100  # of a shard, in one transaction


class DetectStage(Stage[Shard]):
    name = "detect"

    def __init__(self, context: Context, detection: DetectionSettings, metrics: Metrics) -> None:
        super().__init__(context, context.identity)
        # For other threads to read. Floors are committed ones only.
        self.floors: dict[Partition, int] = {}
        self.restored: dict[Partition, float] = {}
        self._detection, self._settings = detection, msgspec.json.encode(detection)
        self.note = agreement.note(self._settings, context.identity)
        self._metrics = metrics
        self._shards: dict[Partition, Shard] = {}
        self._uncommitted: set[Partition] = set()  # these commit before anything more is read
        self._moved: set[Partition] = set()  # these have no results, so reading again is harmless
        self._read_at = 0.0
        self._last_stamps_ms: dict[Partition, int] = {}
        self._summaries = float(SUMMARY_BURST)
        self._chores_at = 0.0
        self.subscribe([self.worker.topic("routed")])

    @property
    def restore_progress(self) -> float:
        owned = self.owned
        return sum(self.restored.get(at, 0.0) for at in owned) / len(owned) if owned else 1.0

    def configure(self, detection: DetectionSettings) -> None:
        """Safe from any thread. Each shard changes over before it takes more readings."""
        settings = msgspec.json.encode(detection)
        if len(settings) > (most := int(0.4 * self.context.layout.record_bytes)):
            log.error("The new detection settings take over %d bytes, so the old ones stay.", most)
            return
        self._detection, self._settings = detection, settings
        self.note = agreement.note(settings, self.context.identity)

    def open(self, partitions: list[Partition]) -> None:
        for partition in partitions:
            self.restored[partition] = 0.0
            self.in_background([partition], partial(self._restore, partition))

    def opened(self, partition: Partition, result: Shard) -> int:
        self._shards[partition] = result
        self._uncommitted.add(partition)
        self.restored[partition] = 1.0
        return result.position

    def closed(self, partition: Partition) -> None:
        del self._shards[partition]
        self._uncommitted.discard(partition)
        self._moved.discard(partition)
        self._last_stamps_ms.pop(partition, None)
        self.floors.pop(partition, None)

    def aborted(self) -> None:
        """The outboxes are kept, and the next step sends those of the shards still owned."""

    def step(self) -> None:
        if self._shards and not self._uncommitted:
            self._read()
        now = time.monotonic()
        has_chores = now - self._chores_at >= CHORES_SECONDS
        if has_chores or now - self._read_at >= LULL_SECONDS:
            self._uncommitted |= self._moved
        if has_chores:
            self._summarise(now)
            self._show()
            self._chores_at = now
        self._commit()

    def finish(self) -> None:
        self._uncommitted |= self._moved
        deadline = time.monotonic() + PARTING_SECONDS
        while time.monotonic() < deadline:
            self._uncommitted |= {
                partition
                for partition, shard in self._shards.items()
                if shard.save_some(PARTING_KEYS)
            }
            if not self._uncommitted:
                break
            self._commit()

    def _read(self) -> None:
        first = self.reader.poll(0.1)
        self._reconfigure()
        if first is None:
            return
        # Route commits to all shards at once, so the rest is moments behind.
        messages = [first, *self.fetch(BATCH_RECORDS, 0.005)]
        runs: dict[Partition, list[Message]] = defaultdict(list)
        ends = {}
        for partition, run, following in self.sort(messages):
            runs[partition] += run
            ends[partition] = following
        now = time.monotonic()
        shards = list(self._shards.values())
        series = sum(shard.detector.series_count for shard in shards)
        for partition, run in runs.items():
            if (shard := self._shards.get(partition)) is None:
                continue
            detector = shard.detector
            detector.max_series = self.worker.max_series - (series - detector.series_count)
            shard.read(_records(run), max(ends[partition], shard.position), now, neighbours=shards)
            series = self.worker.max_series - detector.max_series + detector.series_count
            if run:  # passing a marker is not worth a transaction
                shard.save_due()
                self._last_stamps_ms[partition] = stamp_ms(run[-1])
                self._read_at = now
                if shard.outbox.records:
                    self._uncommitted.add(partition)
                else:
                    self._moved.add(partition)
                    self._metrics.answered(shard.outbox)
        # A shard that gave up keys for another has something to commit too.
        self._uncommitted |= {at for at, shard in self._shards.items() if shard.outbox.records}

    def _reconfigure(self) -> None:
        settings = self._settings
        for partition, shard in self._shards.items():
            if shard.settings != settings:
                if shard.has_room_for(settings):
                    shard.configure(settings, time.monotonic())
                else:
                    shard.save_some(PARTING_KEYS)  # until the floor has passed earlier changes
                self._uncommitted.add(partition)

    def _commit(self) -> None:
        shards = {partition: self._shards[partition] for partition in self._uncommitted}
        if not shards:
            return
        for shard in shards.values():
            shard.checkpoint()
        offsets = [TopicPartition(*at, shard.position, self.note) for at, shard in shards.items()]
        self.commit([shard.outbox for shard in shards.values()], offsets)
        self._moved -= self._uncommitted
        self._uncommitted.clear()
        self.floors.update({at: shard.floor.offset for at, shard in shards.items()})

    def _summarise(self, now: float) -> None:
        earned = (now - self._chores_at) * SUMMARIES_A_SECOND
        self._summaries = min(self._summaries + earned, SUMMARY_BURST)
        # What one shard leaves goes to the next, so the order must favour none.
        turns = random.sample(list(self._shards.items()), len(self._shards))
        for done, (partition, shard) in enumerate(turns):
            share = int(self._summaries / (len(self._shards) - done))
            if share > 0 and (written := shard.summarise(now, share)):
                self._summaries -= written
                self._uncommitted.add(partition)

    def _show(self) -> None:
        lags = {at: max(self.end_of(at) - shard.position, 0) for at, shard in self._shards.items()}
        stamps = [self._last_stamps_ms.get(at, 0) for at, lag in lags.items() if lag]
        self.report_lag(sum(lags.values()), min(filter(None, stamps), default=0) / 1e3)
        shards = list(self._shards.values())
        self._metrics.survey(shards, self.restore_progress, self.worker)

    def _restore(self, partition: Partition, cancelled: threading.Event) -> Shard:
        cluster, number = self.context.cluster, partition[1]
        # The state comes first: the log may grow and be trimmed until its last owner is done.
        saved = compacted(cluster.read_state(number, cancelled))
        extent = cluster.extents([partition])[partition]
        recovery = Recovery(
            number, saved, extent, self.worker, self._detection, self.context.layout
        )
        for batch in cluster.read(partition, recovery.start, recovery.end, cancelled):
            records = _records(batch)
            recovery.replay(records, time.monotonic())
            done = (records[-1][0] - recovery.start) / (recovery.end - recovery.start)
            self.restored[partition] = done
        return recovery.finish(time.monotonic())


def _records(messages: list[Message]) -> list[tuple[int, bytes]]:
    return [(message.offset() or 0, message.value() or b"") for message in messages]
