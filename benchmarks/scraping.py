"""What the metrics cost a worker that holds 10,000 series and shows as many as it may."""

import time
from collections.abc import Callable

import numpy as np

from oddwatch.consumers.detect.recovery import Recovery
from oddwatch.consumers.monitoring import sensor_metrics
from oddwatch.consumers.monitoring.metrics import Metrics
from oddwatch.consumers.monitoring.server import Pages, Report
from oddwatch.consumers.records.sharding import Layout
from oddwatch.consumers.records.snapshots import compacted
from oddwatch.consumers.settings import WorkerSettings
from oddwatch.operators.settings import DetectionSettings

KEYS, STEPS = 10_000, 300
SCRAPE_SECONDS = 15


def cpu_seconds(work: Callable[[], object], repeats: int = 20) -> float:
    began = time.process_time()
    for _ in range(repeats):
        work()
    return (time.process_time() - began) / repeats


def main() -> None:
    worker, rng = WorkerSettings(), np.random.default_rng(0)
    recovery = Recovery(0, compacted([]), (0, 0), worker, DetectionSettings(), Layout(1, "id"))
    shard = recovery.finish(0.0)
    keys = [f"sensor-{number}" for number in range(KEYS)]
    for step in range(STEPS):
        shard.detector.update(keys, np.full(KEYS, 60.0 * step), rng.normal(size=KEYS))

    def gather() -> None:
        troubled = [shard.detector.status().keys_in_incident]
        sensor_metrics.describe([shard], troubled, worker.metric_series, time.monotonic(), set())

    def scrape() -> bytes:
        return Pages(lambda: [Report(families=metrics.families())]).answer("/metrics")[2]

    print("| Fleet | Gathering, each second | A scrape | Page | Share of a core |")
    print("|---|---|---|---|---|")
    for name, clock in ("Healthy", 0.0), ("Every key silent", 1e9):
        shard.detector.tick(clock)
        metrics = Metrics()
        metrics.survey([shard], 1.0, worker)
        gathering, scraping = cpu_seconds(gather), cpu_seconds(scrape)
        print(
            f"| {name} | {1e3 * gathering:.1f} ms | {1e3 * scraping:.1f} ms "
            f"| {len(scrape()) / 1e3:.0f} KB | {gathering + scraping / SCRAPE_SECONDS:.2%} |"
        )


if __name__ == "__main__":
    main()
