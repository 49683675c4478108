"""The detect stage: the routed topic in; events, summaries and snapshots out."""

import logging
import random
import threading
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

import msgspec
from confluent_kafka import KafkaException, Message, TopicPartition

from oddwatch.consumers.detect import agreement
from oddwatch.consumers.detect.quarantine import Quarantine
from oddwatch.consumers.detect.recovery import Recovery
from oddwatch.consumers.detect.shard import Shard
from oddwatch.consumers.detect.upgrade import Reported
from oddwatch.consumers.errors import Failure
from oddwatch.consumers.kafka import topics
from oddwatch.consumers.kafka.cluster import Cancelled, is_denied
from oddwatch.consumers.kafka.loop import Context, Stage
from oddwatch.consumers.monitoring.metrics import Metrics
from oddwatch.consumers.records.message import stamp_ms
from oddwatch.consumers.records.outputs import Partition, size_of
from oddwatch.consumers.records.snapshots import POSITION, compacted
from oddwatch.operators.settings import DetectionSettings

log = logging.getLogger(__name__)

BATCH_RECORDS = 2000
# A summary costs about 0.2 ms, so this rate keeps them near 2% of a core.
SUMMARIES_A_SECOND = 100
SUMMARY_BURST = 500
# They are earned by the wall clock, so on a starved core they could crowd the readings out.
BEHIND_SECONDS, SUMMARIES_WHILE_BEHIND = 2.0, 10  # at each round of chores
CHORES_SECONDS = 1.0
# A shard that has only moved on commits with the chores, or when nothing comes for this long.
LULL_SECONDS = 0.25
# A trickle is all lulls. After this many, the chores alone commit, until the input really rests.
MOST_LULLS, REST_SECONDS = 4, 0.9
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
        self._saving: set[Partition] = set()  # these may have snapshots due
        self._quarantines: dict[Partition, Quarantine] = {}
        self._reported = Reported()
        self._can_show = True
        self._read_at = 0.0
        self._lulls = 0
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
            quarantine = self._quarantines.setdefault(partition, Quarantine())
            self.in_background([partition], partial(self._restore, partition, quarantine))

    def opened(self, partition: Partition, result: Shard) -> int:
        self._shards[partition] = result
        self._uncommitted.add(partition)
        self.restored[partition] = 1.0
        return result.position

    def closed(self, partition: Partition) -> None:
        del self._shards[partition]
        self._uncommitted.discard(partition)
        self._moved.discard(partition)
        self._saving.discard(partition)
        self._last_stamps_ms.pop(partition, None)
        self.floors.pop(partition, None)

    def aborted(self) -> None:
        """The outboxes are kept, and the next step sends those of the shards still owned."""

    def step(self) -> None:
        for partition in self._quarantines.keys() - self.owned:
            del self._quarantines[partition]
        if self._shards and not self._uncommitted and not self._saving:
            self._read()
        self._save()
        now = time.monotonic()
        has_chores = now - self._chores_at >= CHORES_SECONDS
        if has_chores or (now - self._read_at >= LULL_SECONDS and self._lulls < MOST_LULLS):
            self._uncommitted |= self._moved
        if has_chores:
            lag, oldest_time = self._lag()
            self.report_lag(lag, oldest_time)
            self._summarise(now, is_behind=0 < oldest_time < time.time() - BEHIND_SECONDS)
            self._show()
            self._chores_at = now
        self._commit()

    def finish(self) -> None:
        self._uncommitted |= self._moved
        deadline = time.monotonic() + PARTING_SECONDS
        while time.monotonic() < deadline:
            for partition, shard in list(self._shards.items()):
                with self._guarding(partition):
                    if shard.save_some(PARTING_KEYS, self._spare_bytes()):
                        self._uncommitted.add(partition)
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
        series = sum(shard.detector.series_count for shard in self._shards.values())
        for partition, run in runs.items():
            if (shard := self._shards.get(partition)) is None:
                continue
            detector = shard.detector
            detector.max_series = self.worker.max_series - (series - detector.series_count)
            end, shards = max(ends[partition], shard.position), list(self._shards.values())
            with self._guarding(partition):
                shard.read(_records(run), end, now, neighbours=shards)
            series = self.worker.max_series - detector.max_series + detector.series_count
            if run and partition in self._shards:  # passing a marker is not worth a transaction
                self._saving.add(partition)
                self._last_stamps_ms[partition] = stamp_ms(run[-1])
                gap, self._read_at = now - self._read_at, now
                self._lulls = 0 if gap >= REST_SECONDS else self._lulls + (gap >= LULL_SECONDS)
                if shard.outbox.records:
                    self._uncommitted.add(partition)
                else:
                    self._moved.add(partition)
                    self._metrics.answered(shard.outbox)
        # A shard that gave up keys for another has something to commit too.
        self._uncommitted |= {at for at, shard in self._shards.items() if shard.outbox.records}

    def _reconfigure(self) -> None:
        settings = self._settings
        for partition in [at for at, shard in self._shards.items() if shard.settings != settings]:
            with self._guarding(partition):
                if (shard := self._shards[partition]).has_room_for(settings):
                    shard.configure(settings, time.monotonic())
                else:  # until the floor has passed earlier changes
                    shard.save_some(PARTING_KEYS, self._spare_bytes())
                self._uncommitted.add(partition)

    def _save(self) -> None:
        for partition in list(self._saving):
            if (shard := self._shards.get(partition)) is None:
                continue
            with self._guarding(partition):
                if not shard.save_due(self._spare_bytes()):
                    self._saving.remove(partition)
                if shard.outbox.records:
                    self._uncommitted.add(partition)

    def _spare_bytes(self) -> int:
        held = (self._shards[partition].outbox for partition in self._uncommitted)
        return self.max_bytes - sum(outbox.counts["snapshot_bytes",] for outbox in held)

    @contextmanager
    def _guarding(self, partition: Partition) -> Iterator[None]:
        """After an exception in a shard, it is restored. See `quarantine`."""
        try:
            yield
            return
        except Exception as error:
            if not self._quarantines[partition].can_recover(error):
                raise
        # A neighbour may have failed while it gave a key up.
        harmed = [at for at, shard in self._shards.items() if shard.quarantine.dropped]
        self.close({partition, *harmed})

    def _commit(self) -> None:
        """Of as many shards as fit. The rest follow before anything more is read."""
        shards: dict[Partition, Shard] = {}
        spare = self.max_bytes
        for partition in self._uncommitted:
            size = size_of(self._shards[partition].outbox.records)
            if size <= spare or not shards:
                shards[partition], spare = self._shards[partition], spare - size
        if not shards:
            return
        for shard in shards.values():
            shard.checkpoint()
        offsets = [TopicPartition(*at, shard.position, self.note) for at, shard in shards.items()]
        self.commit([shard.outbox for shard in shards.values()], offsets)
        self._moved -= shards.keys()
        self._uncommitted -= shards.keys()
        for shard in shards.values():
            shard.quarantine.dropped.clear()
        self.floors.update({at: shard.floor.offset for at, shard in shards.items()})

    def _summarise(self, now: float, *, is_behind: bool) -> None:
        earned = (now - self._chores_at) * SUMMARIES_A_SECOND
        most = SUMMARIES_WHILE_BEHIND if is_behind else SUMMARY_BURST
        self._summaries = min(self._summaries + earned, most)
        # What one shard leaves goes to the next, so the order must favour none.
        turns = random.sample(list(self._shards.items()), len(self._shards))
        for done, (partition, shard) in enumerate(turns):
            share = int(self._summaries / (len(turns) - done))
            with self._guarding(partition):
                if share > 0 and (written := shard.summarise(now, share)):
                    self._summaries -= written
                    self._uncommitted.add(partition)

    def _lag(self) -> tuple[int, float]:
        """The records that wait, and the time of the oldest that they follow, or 0."""
        lags = {at: max(self.end_of(at) - shard.position, 0) for at, shard in self._shards.items()}
        stamps = [self._last_stamps_ms.get(at, 0) for at, lag in lags.items() if lag]
        return sum(lags.values()), min(filter(None, stamps), default=0) / 1e3

    def _show(self) -> None:
        shards = list(self._shards.values())
        try:
            self._metrics.survey(shards, self.restore_progress, self.worker)
            self._can_show = True
        except Exception:
            if self._can_show:
                log.exception("The metrics by key cannot be made, which is a bug in oddwatch.")
            self._can_show = False

    def _restore(
        self, partition: Partition, quarantine: Quarantine, cancelled: threading.Event
    ) -> Shard:
        while True:
            try:
                return self._recover(partition, quarantine, cancelled)
            except (KafkaException, Cancelled):
                raise
            except Exception as error:
                if not quarantine.can_recover(error):
                    raise

    def _recover(
        self, partition: Partition, quarantine: Quarantine, cancelled: threading.Event
    ) -> Shard:
        cluster, number, layout = self.context.cluster, partition[1], self.context.layout
        # The state comes first: the log may grow and be trimmed until its last owner is done.
        saved = compacted(cluster.read_state(number, cancelled))
        if POSITION not in saved and self._was_read(partition):
            saved = compacted(cluster.read_state(number, cancelled))  # that may have been just now
            if POSITION not in saved:
                raise Failure(
                    f"{self.worker.topic('state')} was recreated or emptied, so every event would "
                    f"be reported again. {topics.afresh(self.worker)}"
                )
        extent = cluster.extents([partition])[partition]
        recovery = Recovery(number, saved, extent, self.worker, self._detection, layout, quarantine)
        for batch in cluster.read(partition, recovery.start, recovery.end, cancelled):
            records = _records(batch)
            recovery.replay(records, time.monotonic())
            done = (records[-1][0] - recovery.start) / (recovery.end - recovery.start)
            self.restored[partition] = done
        if not recovery.rescores:
            return recovery.finish(time.monotonic())
        with self._reported.lock:
            self._read_reported(cancelled)
            return recovery.finish(time.monotonic(), self._reported)

    def _read_reported(self, cancelled: threading.Event) -> None:
        cluster, name = self.context.cluster, self.worker.topic("anomalies")
        found, positions = cluster.describe([name]).get(name), self._reported.positions
        extents = cluster.extents([(name, n) for n in range(found.partitions if found else 0)])
        try:
            for at, (start, end) in extents.items():
                for batch in cluster.read(at, max(start, positions.get(at[1], 0)), end, cancelled):
                    self._reported.take(message.value() or b"" for message in batch)
                positions[at[1]] = end
        except KafkaException as error:
            if not is_denied(error.args[0]):
                raise
            raise Failure(
                f"For this upgrade, the ACLs must allow Read on the topic {name}, "
                "so that the incidents that were open can be closed."
            ) from None

    def _was_read(self, partition: Partition) -> bool:
        """By the signs outside the state topic. Kafka deletes offsets with their topic."""
        cluster = self.context.cluster
        is_trimmed = cluster.extents([partition])[partition][0] > 0
        return is_trimmed or any(each.offset for each in cluster.committed(self.name, [partition]))


def _records(messages: list[Message]) -> list[tuple[int, bytes]]:
    return [(message.offset() or 0, message.value() or b"") for message in messages]
