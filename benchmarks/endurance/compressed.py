"""A worker's peak memory on a backlog of array records, in large batches compressed with zstd."""

import argparse
import json
import tempfile
from pathlib import Path

import psutil

from tests.broker import any_broker
from tests.consumers.deployment import Deployment, wait_for

ROWS_A_RECORD = 500
PRODUCER = {"compression.type": "zstd", "linger.ms": 500, "batch.size": 1_000_000}


def record(first: int, step: int) -> bytes:
    rows = [
        {"sensor": f"sensor-{key}", "time": 1.7e9 + 60 * step, "value": (key + step) % 7}
        for key in range(first, first + ROWS_A_RECORD)
    ]
    return json.dumps(rows).encode()


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks.endurance.compressed", description=__doc__
    )
    parser.add_argument("--series", type=int, default=4000)
    parser.add_argument("--steps", type=int, default=2500, help="readings a series")
    options = parser.parse_args()
    firsts, peak = range(0, options.series, ROWS_A_RECORD), 0
    readings = len(firsts) * ROWS_A_RECORD * options.steps
    with (
        any_broker() as address,
        tempfile.TemporaryDirectory() as folder,
        Deployment(address, Path(folder)) as site,
    ):
        site.create(site.input, 4)
        records = ((str(n), record(n, step)) for step in range(options.steps) for n in firsts)
        site.send(records, properties=PRODUCER)
        worker = site.start(shards=12)

        def is_done() -> bool:
            nonlocal peak
            peak = max(peak, psutil.Process(worker.process.pid).memory_info().rss)
            return worker.metric("readings_total") == readings

        wait_for(is_done, seconds=3600)
    print(f"{options.series:,} series, {readings:,} readings: a peak of {peak / 1e6:,.0f} MB")


if __name__ == "__main__":
    main()
