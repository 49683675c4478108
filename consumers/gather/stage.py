"""The gather stage. One worker at a time runs it: the one that is given the log's partition."""

import logging
import math
import threading
import time

from confluent_kafka import TopicPartition

from oddwatch.consumers.gather.fleet import POSITION, Fleet
from oddwatch.consumers.kafka.loop import Context, Stage
from oddwatch.consumers.monitoring.metrics import Metrics
from oddwatch.consumers.records.message import stamp_ms
from oddwatch.consumers.records.outputs import Partition
from oddwatch.consumers.records.snapshots import compacted

log = logging.getLogger(__name__)

BATCH_RECORDS = 5000
# Episodes are held for seconds anyway, and a healthy fleet should pay next to nothing for them.
REST_SECONDS = 1.0
# Notes that have led to no episode yet are committed this seldom. Reading them again is harmless.
CHECKPOINT_SECONDS = 10.0
# While notes wait, nothing is told, since they may change it. But they cannot hold it up for ever.
PATIENCE_SECONDS = 5.0


class GatherStage(Stage[Fleet | None]):
    name = "gather"
    fetch_wait_ms = 1000  # the broker answers at once when there is something

    def __init__(self, context: Context, metrics: Metrics) -> None:
        super().__init__(context, context.identity)
        self._metrics = metrics
        self._log: Partition = (self.worker.topic("gather-log"), 0)
        self._fleet: Fleet | None = None
        self._is_caught_up = False
        self._behind_since = math.inf
        self._last_stamp_ms = 0
        self._checkpointed_at = 0.0
        self.subscribe([self._log[0]])

    def open(self, partitions: list[Partition]) -> None:
        for partition in partitions:
            # The topic needs one partition. Any others stay empty.
            work = self._restore if partition == self._log else lambda _: None
            self.in_background([partition], work)

    def opened(self, partition: Partition, result: Fleet | None) -> int:
        if result is None:
            return 0
        self._fleet, self._is_caught_up, self._behind_since = result, False, math.inf
        self._metrics.gathered(result.gatherer, self.worker.metric_series, has_news=True)
        return result.position

    def closed(self, partition: Partition) -> None:
        if partition == self._log:
            self._fleet = None
            self._metrics.gathered(None, self.worker.metric_series, has_news=True)

    def aborted(self) -> None:
        """The outbox is kept, and the next step sends it if the log is still ours."""

    def finish(self) -> None:
        if self._fleet is not None:
            self._fleet.checkpoint()
            self._commit(self._fleet)

    def step(self) -> None:
        if self._fleet is None:
            self.report_lag(0, 0)
            self.context.stop.wait(REST_SECONDS if self.has_joined and not self.unopened else 0)
            return
        if not self._fleet.outbox.records:
            self._read(self._fleet)
        if self._fleet is not None:
            self._commit(self._fleet)

    def _commit(self, fleet: Fleet) -> None:
        has_news = any(record.role == "episodes" for record in fleet.outbox.records)
        if fleet.outbox.records:
            self.commit([fleet.outbox], [TopicPartition(*self._log, fleet.position)])
        self._metrics.gathered(fleet.gatherer, self.worker.metric_series, has_news=has_news)

    def _read(self, fleet: Fleet) -> None:
        messages = self.fetch(BATCH_RECORDS, REST_SECONDS)
        now = time.time()
        for partition, run, following in self.sort(messages):
            if partition == self._log:
                records = ((message.offset() or 0, message.value() or b"") for message in run)
                fleet.read(records, following, now)
                self._is_caught_up = not run
                self._last_stamp_ms = stamp_ms(run[-1]) if run else self._last_stamp_ms
        self._behind_since = math.inf if self._is_caught_up else min(self._behind_since, now)
        if self._is_caught_up or now - self._behind_since > PATIENCE_SECONDS:
            fleet.advance(now)
            self._behind_since = math.inf
        is_due = abs(now - self._checkpointed_at) > CHECKPOINT_SECONDS
        if is_due or fleet.outbox.records or len(fleet.gatherer.changed) > BATCH_RECORDS:
            fleet.checkpoint()
            self._checkpointed_at = now
        if self._fleet is not None:
            lag = 0 if self._is_caught_up else max(self.end_of(self._log) - fleet.position, 0)
            self.report_lag(lag, self._last_stamp_ms / 1e3)

    def _restore(self, cancelled: threading.Event) -> Fleet:
        cluster, topic = self.context.cluster, self._log[0]
        # First, so that the state holds at least what this commit wrote.
        read_to = [each.offset for each in cluster.committed(self.name, [self._log])]
        saved = compacted(cluster.read_state(0, cancelled, "gather-state"))
        extent = cluster.extents([self._log])[self._log]
        if POSITION not in saved and any(read_to):
            state = self.worker.topic("gather-state")
            log.error("%s was deleted, so the episodes that were open will never close.", state)
            extent = max(extent[0], *read_to), extent[1]  # and none is reported again
        found = cluster.describe([topic]).get(topic)
        return Fleet(saved, found.id if found else "", extent, self.context.layout)
