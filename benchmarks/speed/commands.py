"""The commands, timed whole, as a user at a terminal waits for them."""

import tempfile
from pathlib import Path

from benchmarks import workload
from benchmarks.speed.backlog import KEYS, WARM_UP_STEPS
from benchmarks.speed.contenders import Oddwatch
from benchmarks.speed.runs import running
from benchmarks.tables import header, row
from benchmarks.timing import usage
from tests.broker import Cluster


def commands(cluster: Cluster, scale: float) -> None:
    header("Command", "Wall s", "CPU s", "Peak MB", "Readings a second")
    broker = ("--bootstrap-servers", cluster.bootstrap)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "readings.csv")
        workload.write_csv(path, 1000, keys=1)
        _time("`--help`", "--help", rounds=5)
        _time("The first ever `replay`, compiling", "replay", path, NUMBA_CACHE_DIR=folder)
        _time("`replay`, 1,000 rows", "replay", path, rounds=3)
        for steps in (int(1000 * scale), int(10_000 * scale)):
            workload.write_csv(path, steps, KEYS)
            rows = steps * KEYS
            _time(f"`replay`, {rows:,} rows", "replay", path, readings=rows)
            _time(f"`produce`, {rows:,} rows", "produce", path, *broker, readings=rows)
    for keys in (KEYS, int(10 * KEYS * scale)):
        with running(Oddwatch(), cluster) as run:
            values = workload.series(keys, WARM_UP_STEPS)
            run.backlog(workload.records(values, range(WARM_UP_STEPS)))
            inspect = ("inspect", *broker, "--app-id", run.contender.topic)
            _time(f"`inspect KEY`, of {keys:,} keys", *inspect, "sensor-0")
            _time(f"`inspect`, listing {keys:,} keys", *inspect)


def _time(name: str, *words: object, rounds: int = 1, readings: int = 0, **variables: str) -> None:
    """Prints the median round."""
    wall, cpu, megabytes = sorted(usage(*words, **variables) for _ in range(rounds))[rounds // 2]
    pace = f"{readings / wall:,.0f}" if readings else ""
    row(name, f"{wall:.2f}", f"{cpu:.2f}", f"{megabytes:.0f}", pace)
