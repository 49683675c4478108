"""CPU and broker requests for each reading, by the number of workers and of shards.

It measures work, not speed-up, so it needs no more cores than the machine has.
"""

import argparse
import os
import subprocess
import sys
from collections.abc import Callable
from itertools import islice, product
from pathlib import Path

import numpy as np

from benchmarks.speed.backlog import KEYS, WARM_UP_STEPS
from benchmarks.speed.contenders import HERE, Oddwatch, python_in
from benchmarks.speed.live import Feed
from benchmarks.speed.runs import Run, cpu_seconds, running
from benchmarks.tables import header, row
from tests.broker import BrokerUnavailable, Cluster

PARTITIONS = 8
BACKLOG_STEPS = 3000
LIVE_RATE, LIVE_SECONDS = 10_000, 20


class CountingCluster(Cluster):
    def java(self, *arguments: str, log: Path) -> subprocess.Popen[bytes]:
        if arguments[0] == "kafka.Kafka":
            os.mkfifo(log.with_name("requests"))
            arguments = (str(Path(__file__).with_name("CountingBroker.java")), *arguments[1:])
        return super().java(*arguments, log=log)

    def requests(self) -> int:
        return int((self.nodes[0].folder / "requests").read_text())


def per_reading(run: Run, cluster: CountingCluster, load: Callable[[], object]) -> np.ndarray:
    """CPU µs of workers and of the broker, then requests and routed offsets for 1,000 readings.

    The broker's figures include the producer of the readings, which costs the same in every row.
    """

    def totals() -> np.ndarray:
        offsets = sum(end.offset for end in run.ends(f"{run.contender.topic}.routed"))
        cpu = [1e6 * cpu_seconds(process) for process in (run.process, run.broker)]
        return np.array([*cpu, 1e3 * cluster.requests(), 1e3 * offsets])

    before, sent = totals(), run.sent
    load()
    return (totals() - before) / (run.sent - sent)


def measure(
    cluster: CountingCluster, python: list[str], workers: int, shards: int, scale: float
) -> dict[str, np.ndarray]:
    steps, seconds = max(int(BACKLOG_STEPS * scale), 1), max(LIVE_SECONDS * scale, 4)
    worker = Oddwatch(f"workers = {workers}\nshards = {shards}", python, partitions=PARTITIONS)
    with running(worker, cluster) as run:
        run.wait_until(lambda: worker.is_ready() and _is_balanced(worker, workers, shards))
        feed = Feed(run, WARM_UP_STEPS + steps + int(LIVE_RATE * seconds / KEYS) + 2)
        run.backlog(islice(feed.records, WARM_UP_STEPS * KEYS))
        loads = {
            "A backlog": lambda: run.backlog(islice(feed.records, steps * KEYS)),
            f"{LIVE_RATE:,} a second": lambda: feed.send(LIVE_RATE, seconds),
        }
        return {name: per_reading(run, cluster, load) for name, load in loads.items()}


def _is_balanced(worker: Oddwatch, workers: int, shards: int) -> bool:
    for stage, partitions in (("route", PARTITIONS), ("detect", shards)):
        owned = worker.samples("oddwatch_partitions", stage=stage)
        if sum(owned) != partitions or np.count_nonzero(owned) != workers:
            return False
    return True


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.scale", description=__doc__)
    parser.add_argument("sizes", nargs="*", metavar="WORKERSxSHARDS", help="such as 1x12 8x96")
    parser.add_argument("--checkout", type=Path, default=HERE, help="another folder to measure")
    parser.add_argument("--scale", type=float, default=1.0, help="0.2 for a quick, rough run")
    options = parser.parse_args()
    sizes = [tuple(map(int, size.split("x"))) for size in options.sizes]
    sizes = sizes or list(product((1, 4, 8), (12, 96)))
    if any(len(size) != 2 or not 1 <= size[0] <= min(size[1], PARTITIONS) for size in sizes):
        parser.error(f"a size has from 1 to {PARTITIONS} workers, and no fewer shards")
    sys.stdout.reconfigure(line_buffering=True)
    python = python_in(options.checkout.resolve())
    with CountingCluster(jvm_options=["-Xmx1g"]) as cluster:
        measure(cluster, python, *sizes[0], min(options.scale, 0.2))  # warms up the broker's JVM
        header(
            *("Workers", "Shards", "Load", "Workers' µs", "Broker's µs", "Both, over the first"),
            *("Requests a 1,000 readings", "Routed offsets a 1,000"),
        )
        first: dict[str, np.ndarray] = {}
        for size in sizes:
            for name, costs in measure(cluster, python, *size, options.scale).items():
                ratio = costs[:2].sum() / first.setdefault(name, costs)[:2].sum()
                row(*size, name, *costs[:2], ratio, *costs[2:], decimals=2)


if __name__ == "__main__":
    try:
        main()
    except BrokerUnavailable as error:
        sys.exit(str(error))
