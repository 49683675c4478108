"""How soon a fleet is watched again after a restart, a crash or a takeover, and its memory.

Each time runs from the signal until the heir is ready, owns every partition, and has scored a new
reading of every key. The fleet is loaded as a backlog. With --trickle, the routed topic then gets
the small records of a fleet that reports once a minute, which are the slowest to replay.
"""

import argparse
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import psutil

from benchmarks import workload
from benchmarks.snapshots import trickle
from oddwatch.consumers.kafka import clients
from oddwatch.consumers.kafka.topics import DEFAULT_SHARDS
from oddwatch.consumers.records.blocks import Tick, shards_of
from tests.broker import Cluster
from tests.consumers.deployment import Deployment, Worker, wait_for

PARTITIONS = 4
PATIENCE_SECONDS = 1800
SPARE_STEPS = 4  # one for each heir


class Fleet:
    def __init__(self, site: Deployment, series: int, steps: int) -> None:
        self.site, self.series = site, series
        self._values, self._step = workload.series(series, steps + SPARE_STEPS), 0
        site.create(site.input, PARTITIONS)

    def start(self, port: int | None = None) -> Worker:
        return self.site.start(port=port, shards=DEFAULT_SHARDS)

    def report(self, steps: int) -> None:
        for _ in range(steps):
            self.site.send(workload.records(self._values, self._advance(1)))

    def trickle(self, steps: int) -> None:
        """What route would write in that many minutes, a record to a batch, less its markers."""
        records = list(workload.records(self._values, self._advance(steps)))
        shards = shards_of([key for key, _ in records], DEFAULT_SHARDS).tolist()
        routed, tick = self.site.settings.topic("routed"), Tick(seconds=1.0)
        producer = clients.producer(self.site.settings, {"batch.num.messages": 1, "linger.ms": 0})
        for shard in range(DEFAULT_SHARDS):
            own = [record for record, at in zip(records, shards, strict=True) if at == shard]
            for entries in trickle(own, len(own) // steps, 60, tick):
                for entry in entries:
                    producer.produce(routed, entry, None, shard)
            producer.flush()

    def time_heir(self, name: str, hand_over: Callable[[], Worker]) -> Worker:
        began = time.monotonic()
        heir = hand_over()
        self.report(1)
        everything = PARTITIONS + DEFAULT_SHARDS + 1  # the last is gather's
        wait_for(lambda: heir.metric("partitions") == everything, PATIENCE_SECONDS)
        wait_for(lambda: heir.get("/readyz")[0] == 200, PATIENCE_SECONDS)
        self.site.settle(PATIENCE_SECONDS)
        seconds = time.monotonic() - began
        wait_for(lambda: heir.metric("series") == self.series)
        print(f"{name}: {seconds:.1f} s; the heir has {_usage(heir)}", flush=True)
        return heir

    def _advance(self, steps: int) -> range:
        self._step += steps
        return range(self._step - steps, self._step)


def _memory_bytes(worker: Worker) -> int:
    return psutil.Process(worker.process.pid).memory_info().rss


def _usage(worker: Worker) -> str:
    cpu_seconds = sum(psutil.Process(worker.process.pid).cpu_times()[:2])
    return f"used {cpu_seconds:.1f} CPU s in all, and holds {_memory_bytes(worker) / 1e6:.0f} MB"


def run(fleet: Fleet, options: argparse.Namespace) -> None:
    worker = fleet.start().ready()
    empty = _memory_bytes(worker)
    fleet.report(options.steps)
    if options.trickle:
        fleet.site.settle(PATIENCE_SECONDS)
        worker.stop()  # which saves the keys, so that the trickle is all there is to replay
        fleet.trickle(options.trickle)
        worker = fleet.start(worker.port)
    fleet.site.settle(PATIENCE_SECONDS)
    time.sleep(2)  # for the metrics to catch up
    print(
        f"{fleet.series:,} series: {(_memory_bytes(worker) - empty) / fleet.series / 1e3:.1f} KB "
        f"each above the empty worker's {empty / 1e6:.0f} MB; "
        f"{worker.metric('replay_records'):,.0f} offsets to replay",
        flush=True,
    )

    def restart(end: Callable[[], None]) -> Worker:
        end()
        return fleet.start(worker.port)

    def take_over(name: str, end: Callable[[], None]) -> Worker:
        heir = fleet.start()
        wait_for(lambda: heir.metric("series"), PATIENCE_SECONDS)
        wait_for(lambda: heir.get("/readyz")[0] == 200, PATIENCE_SECONDS)
        return fleet.time_heir(name, lambda: end() or heir)

    worker = fleet.time_heir("Restart after SIGKILL", lambda: restart(worker.kill))
    worker = take_over("Takeover after SIGKILL", worker.kill)
    worker = take_over("Takeover after a clean stop", worker.process.terminate)
    fleet.time_heir("Clean stop and restart", lambda: restart(worker.stop))


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.recovery", description=__doc__)
    parser.add_argument("--series", type=int, default=10_000)
    parser.add_argument("--steps", type=int, default=350, help="readings a series in the backlog")
    parser.add_argument("--trickle", type=int, default=0, metavar="MINUTES")
    options = parser.parse_args()
    with (
        Cluster(jvm_options=["-Xmx1g"]) as cluster,
        tempfile.TemporaryDirectory() as folder,
        Deployment(cluster.bootstrap, Path(folder)) as site,
    ):
        run(Fleet(site, options.series, options.steps + options.trickle), options)


if __name__ == "__main__":
    main()
