"""What `--report` adds to a replay, and what the report of a deployment takes.

python -m benchmarks.report [replay | deployment]
"""

import sys
import tempfile
from pathlib import Path

import numpy as np

from benchmarks import tables
from benchmarks.timing import usage
from benchmarks.workload import records, series, write_csv
from tests.broker import any_broker
from tests.consumers.deployment import Deployment

REPLAYS = ((1, 1_000_000), (1000, 1000), (1000, 5000))  # keys, and readings of each
FLEETS = ((1000, 10),)  # keys, and spikes planted in each
HEALTHY_STEPS, SPIKE_STEPS = 330, 80


def replays(folder: Path) -> None:
    tables.header("Readings", "Keys", "CPU time", "Peak memory", "Page")
    readings, page = folder / "readings.csv", folder / "report.html"
    write_csv(readings, 1, 1000)
    usage("replay", readings, "--report", page)  # fills the kernel cache
    for keys, steps in REPLAYS:
        write_csv(readings, steps, keys)
        _, plain_seconds, plain_megabytes = usage("replay", readings)
        _, seconds, megabytes = usage("replay", readings, "--report", page)
        tables.row(
            f"{keys * steps:,}",
            f"{keys:,}",
            f"{seconds:.1f} s, {seconds / plain_seconds:.1f}×",
            f"{megabytes:.0f} MB, {megabytes / plain_megabytes:.1f}×",
            f"{page.stat().st_size / 1e6:.1f} MB",
        )


def deployments(folder: Path) -> None:
    tables.header("Incidents", "Keys", "Elapsed", "CPU time", "Peak memory", "Page")
    page, chance = folder / "report.html", np.random.default_rng(0)
    for keys, spikes in FLEETS:
        steps = HEALTHY_STEPS + spikes * SPIKE_STEPS
        values = series(keys, steps, anomaly_chance=0)
        jumps = np.ceil(20 * values.std(axis=0))
        for number in range(spikes):  # each is larger, or they would become a habit
            at = HEALTHY_STEPS + number * SPIKE_STEPS + chance.integers(SPIKE_STEPS // 2, size=keys)
            values[at, np.arange(keys)] += jumps * 2**number
        with any_broker() as broker, Deployment(broker, folder) as site:
            site.create(site.input, 1)
            site.send(records(values, range(steps)))
            worker = site.start(shards=12, silent_after="1d").ready()
            site.settle(1200)
            opened = sum(event["status"] == "open" for event in site.values("anomalies"))
            cost = usage("report", page, "--bootstrap-servers", broker, "--app-id", site.input)
            worker.stop()
        tables.row(
            f"{opened:,}",
            f"{keys:,}",
            f"{cost.wall_seconds:.1f} s",
            f"{cost.cpu_seconds:.1f} s",
            f"{cost.peak_mb:.0f} MB",
            f"{page.stat().st_size / 1e6:.1f} MB",
        )


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        for name in sys.argv[1:] or ("replay", "deployment"):
            {"replay": replays, "deployment": deployments}[name](Path(folder))


if __name__ == "__main__":
    main()
