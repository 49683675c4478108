"""Bytes written to the state topic for each byte of input, in simulated time.

It runs the worker's own code for one shard of twelve, with its share of 10,000 series, and with a
commit every 100 ms. No broker is involved, so neither side counts Kafka's framing or compression.
"""

import argparse
from collections.abc import Iterator

import msgspec
import numpy as np

from benchmarks import workload
from oddwatch.consumers.detect.shard import Shard
from oddwatch.consumers.kafka.topics import DEFAULT_SHARDS, Layout
from oddwatch.consumers.records.blocks import Tick, cut_block
from oddwatch.consumers.records.envelope import seal
from oddwatch.consumers.records.shard_clock import Clock
from oddwatch.consumers.records.snapshots import Floor
from oddwatch.consumers.settings import WorkerSettings
from oddwatch.operators.settings import DetectionSettings
from tests.rows import decode

COMMITS_A_SECOND = 10


def trickle(
    records: list[tuple[str, bytes]], series: int, period_seconds: int, tick: Tick
) -> Iterator[list[bytes]]:
    """What each commit of route adds to one shard, if its keys report evenly over the period."""
    readings = decode([value for _, value in records]).readings
    commits = len(records) * period_seconds * COMMITS_A_SECOND // series
    ends = np.linspace(0, len(records), commits + 1).astype(int).tolist()
    for commit in range(commits):
        first, end = ends[commit : commit + 2]
        entries = [seal(cut_block(readings, first, end, 0.0))] if first < end else []
        yield entries + [seal(tick)] * (commit % COMMITS_A_SECOND == 0)


def measure(series: int, period_seconds: int, steps: int) -> str:
    settings = msgspec.json.encode(DetectionSettings())
    shard = Shard(0, Floor("", 1, 0, Clock(), settings, []), WorkerSettings(), Layout(1, ""))
    records = list(workload.records(workload.series(series, steps), range(steps)))
    written = saves = saved_bytes = longest = 0
    for entries in trickle(records, series, period_seconds, Tick(seconds=1.0)):
        if entries:
            shard.read(enumerate(entries, shard.position), shard.position + len(entries), 0.0)
            shard.save_due()
            shard.checkpoint()
            state = [record for record in shard.outbox.records if record.role == "state"]
            written += sum(len(record.key or b"") + len(record.value or b"") for record in state)
            saves += shard.outbox.counts["snapshots",]
            saved_bytes += shard.outbox.counts["snapshot_bytes",]
            longest = max(longest, shard.clock.seconds - shard.floor.clock.seconds)
            shard.outbox.clear()
    read = sum(len(value) for _, value in records)
    return (
        f"Every {period_seconds} s: {written / read:.2f} bytes of state for each byte of input "
        f"({read / len(records):.0f} a record). {saves / series:.1f} snapshots a series, of "
        f"{saved_bytes / max(saves, 1):,.0f} bytes. Longest replay: {longest:,.0f} s of log."
    )


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.snapshots", description=__doc__)
    parser.add_argument("--series", type=int, default=10_000)
    parser.add_argument("--steps", type=int, default=1000, help="readings a series")
    options = parser.parse_args()
    for period_seconds in (1, 60):
        print(measure(options.series // DEFAULT_SHARDS, period_seconds, options.steps), flush=True)


if __name__ == "__main__":
    main()
