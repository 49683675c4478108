"""An hour under steady load: does the worker's memory stay flat, and do its topics stay bounded?

One worker and one broker run on their defaults. The series report once a second.
"""

import argparse
import statistics
import sys
import tempfile
import time
from itertools import islice
from pathlib import Path
from typing import NamedTuple, TextIO

import psutil

from benchmarks import workload
from oddwatch.consumers.kafka import clients
from tests.broker import Cluster
from tests.consumers.deployment import Deployment, wait_for

MEMORY_GROWTH = 1.05
TOPIC_GROWTH = 1.25  # a topic that is never cut would show 1.5


class Sample(NamedTuple):
    memory_mb: float
    routed_mb: float
    state_mb: float
    cpu_seconds: float


def disk_mb(cluster: Cluster, topic: str) -> float:
    segments = (cluster.nodes[0].folder / "data").glob(f"{topic}-*/*.log")
    return sum(segment.stat().st_size for segment in segments if segment.exists()) / 1e6


def run(cluster: Cluster, site: Deployment, series: int, minutes: int, out: TextIO) -> bool:
    site.create(site.input, 4)
    worker = site.start(shards=12).ready()
    process, producer = psutil.Process(worker.process.pid), clients.producer(site.settings)
    records = workload.records(workload.series(series, 60 * minutes), range(60 * minutes))
    samples, began = [], time.monotonic()
    print("minute", *Sample._fields, sep="\t", file=out, flush=True)
    for second in range(1, 60 * minutes + 1):
        for key, value in islice(records, series):
            producer.produce(site.input, value, key)
        producer.flush()
        time.sleep(max(began + second - time.monotonic(), 0))
        if second % 60 == 0:
            sizes = (disk_mb(cluster, site.settings.topic(role)) for role in ("routed", "state"))
            memory_mb = process.memory_info().rss / 1e6
            samples.append(Sample(memory_mb, *sizes, sum(process.cpu_times()[:2])))
            cells = (f"{cell:.1f}" for cell in samples[-1])
            print(second // 60, *cells, sep="\t", file=out, flush=True)
    wait_for(lambda: worker.metric("readings_total") == series * 60 * minutes)
    worker.stop()

    third, passed = minutes // 3, True
    for name, summary, limit in (
        ("memory_mb", statistics.median, MEMORY_GROWTH),
        ("routed_mb", max, TOPIC_GROWTH),
        ("state_mb", max, TOPIC_GROWTH),
    ):
        column = [getattr(sample, name) for sample in samples]
        middle, last = summary(column[-2 * third : -third]), summary(column[-third:])
        passed &= (met := last <= limit * middle)
        print(
            f"{name}: {summary.__name__} {middle:.0f} in the middle third, {last:.0f} in the last; "
            f"at most {limit} times: {'met' if met else 'MISSED'}",
            file=out,
        )
    return passed


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks.endurance.hour", description=__doc__
    )
    parser.add_argument("--series", type=int, default=2000)
    parser.add_argument("--minutes", type=int, default=60)
    parser.add_argument("--output", type=argparse.FileType("w"), default=sys.stdout)
    options = parser.parse_args()
    if options.series < 1 or options.minutes < 3:
        parser.error("it takes at least one series and three minutes")
    with (
        Cluster() as cluster,
        tempfile.TemporaryDirectory() as folder,
        Deployment(cluster.bootstrap, Path(folder)) as site,
    ):
        passed = run(cluster, site, options.series, options.minutes, options.output)
    sys.exit(not passed)


if __name__ == "__main__":
    main()
