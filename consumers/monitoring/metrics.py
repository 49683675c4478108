"""A worker's metrics. The stages update them as they go, so a scrape never waits for a stage."""

import time
from collections import Counter as Tally
from itertools import chain
from typing import TYPE_CHECKING

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

from oddwatch.consumers.monitoring import episode_metrics, sensor_metrics
from oddwatch.consumers.monitoring.cpu_budget import CpuBudget
from oddwatch.consumers.monitoring.server import Family
from oddwatch.consumers.records.outputs import Outbox
from oddwatch.consumers.settings import WorkerSettings

if TYPE_CHECKING:
    from oddwatch.consumers.detect.shard import Shard
    from oddwatch.operators.episodes.gatherer import Gatherer

_STAGE: dict[str, tuple[str, ...]] = {"stage": ("route", "detect", "gather")}
_KINDS = ("value", "transition", "stuck", "silent", "drift", "limit", "trend")
_REASONS = (
    "empty",
    "malformed",
    "no_key",
    "no_time",
    "no_values",
    "too_large",
    "no_room",
    "damaged",
    "failed",
)
# A worker that has not looked at its shards for this long may no longer own them.
SURVEY_GOOD_SECONDS = 30.0
# Until one of these is counted, the metrics by key stand for this long.
_CHANGES = {"readings", "incidents", "keys_forgotten"}
UNCHANGED_SECONDS = 10.0

# A name, its help, and its label with the values that are shown from the start, as zero.
_COUNTERS: dict[str, tuple[str, dict[str, tuple[str, ...]]]] = {
    "records": ("Input records read, whether routed or rejected.", {}),
    "records_rejected": ("Dead letters written.", {"reason": _REASONS}),
    "records_skipped": (
        "Input records that were sound and held no reading.",
        {"reason": ("deleted", "bad_quality", "notice")},
    ),
    "readings": ("Readings scored.", {}),
    "late_readings": ("Readings older than the latest of their series.", {}),
    "readings_skipped": ("Readings that an imported model had already learned.", {}),
    "incidents": ("Incidents opened.", {"kind": _KINDS}),
    "episode_events": ("Events written to the episodes topic.", {"status": (), "severity": ()}),
    "summaries": ("Density summaries published.", {}),
    "snapshots": ("Snapshots of a key written.", {}),
    "snapshot_bytes": ("Bytes of snapshots written.", {}),
    "keys_forgotten": (
        "Keys whose model was dropped.",
        {"cause": ("expired", "displaced", "reset", "damaged", "failed")},
    ),
    "offsets_skipped": ("Offsets that Kafka deleted before they were read.", _STAGE),
    "commits": ("Transactions committed.", _STAGE),
    "aborts": ("Transactions aborted, or of unknown outcome.", _STAGE),
}
_GAUGES: dict[str, tuple[str, list[str]]] = {
    "lag_records": ("Offsets not yet processed. For detect these are blocks.", ["stage"]),
    "lag_seconds": ("Age of the last record processed, while more wait.", ["stage"]),
    "partitions": ("Partitions owned.", ["stage"]),
    "series": ("Series held.", ["state"]),
    "series_limit": ("Series at which new keys are refused.", []),
    "open_incidents": ("Incidents now open.", []),
    "restore_progress_ratio": ("How much of the owned shards is restored.", []),
    "workers_disagreeing": ("Other workers whose detection settings differ from these.", []),
    "replay_records": ("Offsets of the routed topic that a recovery would replay.", []),
    "snapshot_age_seconds": ("Age of the oldest change not in a snapshot, by shard clock.", []),
}
_SECONDS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.15, 0.25, 0.5, 1, 2.5, 5, 15, 60, 300, 3600)


class Metrics:
    def __init__(self) -> None:
        self._registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self._counters = {}
        for name, (text, labels) in _COUNTERS.items():
            self._counters[name] = Counter(name, text, list(labels), "oddwatch", registry=registry)
            for value in chain.from_iterable(labels.values()):
                self._counters[name].labels(value)
        self._gauges = {
            name: Gauge(name, text, labels, "oddwatch", registry=registry)
            for name, (text, labels) in _GAUGES.items()
        }
        self._commit_seconds = Histogram(
            "oddwatch_commit_seconds",
            "Time that a transaction takes.",
            ["stage"],
            buckets=_SECONDS,
            registry=registry,
        )
        self._latency_seconds = Histogram(
            "oddwatch_latency_seconds",
            "From the timestamp of a batch's oldest record to the commit of its results.",
            buckets=_SECONDS,
            registry=registry,
        )
        self._sensors: list[Family] = []
        self._shown: set[str] = set()
        self._episodes: list[Family] = []
        self._gathered_at = 0.0
        self._sensors_of: list[int] = []
        self._sensors_good_until = 0.0
        self._cpu_budget = CpuBudget(share=0.002)  # spent whether anyone scrapes or not
        self._surveyed_at = 0.0

    def count(self, name: str, *labels: str, amount: int = 1) -> None:
        if amount and name in _CHANGES:
            self._sensors_good_until = 0.0
        counter = self._counters[name]
        (counter.labels(*labels) if labels else counter).inc(amount)

    def committed(self, stage: str, outboxes: list[Outbox], seconds: float) -> None:
        total = Tally({("commits", stage): 1})
        for outbox in outboxes:
            total.update(outbox.counts)  # type: ignore[arg-type]
            self.answered(outbox)
        for name, amount in total.items():
            self.count(*name, amount=amount)
        self._commit_seconds.labels(stage).observe(seconds)

    def answered(self, outbox: Outbox) -> None:
        """Its results are committed, or it has none."""
        now = time.time()
        while outbox.sent_times:
            self._latency_seconds.observe(max(now - outbox.sent_times.pop(), 0.0))

    def aborted(self, stage: str) -> None:
        self.count("aborts", stage)

    def disagreeing(self, workers: int) -> None:
        self._gauges["workers_disagreeing"].set(workers)

    def lagging(self, stage: str, records: int, seconds: float, partitions: int) -> None:
        self._gauges["lag_records"].labels(stage).set(records)
        self._gauges["lag_seconds"].labels(stage).set(seconds)
        self._gauges["partitions"].labels(stage).set(partitions)

    def survey(self, shards: list["Shard"], restored: float, worker: WorkerSettings) -> None:
        """Describe exactly these shards, so that one that has moved leaves nothing behind."""
        statuses = [shard.detector.status() for shard in shards]
        gauges = self._gauges
        gauges["series"].labels("warming_up").set(sum(status.warming_up for status in statuses))
        gauges["series"].labels("ready").set(sum(status.ready for status in statuses))
        gauges["series_limit"].set(worker.max_series)
        gauges["open_incidents"].set(sum(status.open_incidents for status in statuses))
        gauges["restore_progress_ratio"].set(restored)
        gauges["replay_records"].set(sum(shard.position - shard.floor.offset for shard in shards))
        ages = (shard.clock.seconds - shard.floor.clock.seconds for shard in shards)
        gauges["snapshot_age_seconds"].set(max(ages, default=0.0))
        self._surveyed_at = now = time.monotonic()
        numbers = [shard.number for shard in shards]
        is_due = now >= self._sensors_good_until and not self._cpu_budget.is_spent
        if is_due or numbers != self._sensors_of:
            troubled = [status.keys_in_incident for status in statuses]
            with self._cpu_budget.spending():
                self._sensors = sensor_metrics.describe(
                    shards, troubled, worker.metric_series, now, self._shown
                )
            self._sensors_of, self._sensors_good_until = numbers, now + UNCHANGED_SECONDS

    def gathered(self, gatherer: "Gatherer | None", cap: int, *, has_news: bool) -> None:
        """With no gatherer, another worker has the episodes."""
        if has_news:
            self._episodes = episode_metrics.describe(gatherer, cap) if gatherer else []
        self._gathered_at = time.monotonic()

    def families(self) -> list[Family]:
        """Safe from any thread."""
        good_since = time.monotonic() - SURVEY_GOOD_SECONDS
        sensors = self._sensors if self._surveyed_at > good_since else []
        episodes = self._episodes if self._gathered_at > good_since else []
        return [*map(Family.of, self._registry.collect()), *sensors, *episodes]
