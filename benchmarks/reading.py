"""What it costs to read files, and how fast `replay` runs.

python -m benchmarks.reading [ROWS]
"""

import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

from benchmarks import workload
from consumers.formats.settings import ReadingSettings
from oddwatch.files.reader import FileReader
from oddwatch.files.source import find_sources

KEYS = 1000

# A child's peak memory starts at its parent's, so a small process goes between.
_MEASURE = """
import resource, subprocess as s, sys
s.run(sys.argv[1:], stdout=s.DEVNULL, stderr=s.DEVNULL, check=True)
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
print(usage.ru_utime + usage.ru_stime, usage.ru_maxrss)
"""


def least_seconds(work: Callable[[], object], rounds: int) -> float:
    costs = []
    for _ in range(rounds):
        start = time.process_time()
        work()
        costs.append(time.process_time() - start)
    return min(costs)


def write_csv(path: Path, steps: int, keys: int = KEYS) -> None:
    with path.open("w") as file:
        file.write("sensor,time,value\n")
        for step, values in enumerate(workload.series(keys, steps)):
            moment = np.datetime64(int(workload.START) + step * workload.STEP_SECONDS, "s")
            row = f"sensor-{{}},{moment}Z,{{}}\n".format
            file.writelines(map(row, range(keys), values.tolist()))


def replay_cost(path: Path, *flags: str | Path) -> tuple[float, float]:
    """CPU seconds and peak MB of the whole command."""
    command = [sys.executable, "-c", _MEASURE, sys.executable, "-m", "oddwatch", "replay", path]
    seconds, kilobytes = map(float, subprocess.check_output([*command, *flags]).split())
    return seconds, kilobytes / 1024


def measure_file(path: Path, rows: int) -> None:
    def read() -> None:
        for _ in FileReader(find_sources([str(path)])[0], ReadingSettings()):
            pass

    seconds, megabytes = replay_cost(path)
    reading = least_seconds(read, 1)
    print(
        f"replay of {rows:,} rows: {seconds:.1f} CPU s, {rows / seconds:,.0f} readings a second, "
        f"{megabytes:.0f} MB; reading the file is {reading / seconds:.0%} of it"
    )


def main() -> None:
    rows = int(sys.argv[1]) if len(sys.argv) > 1 else 10_000_000
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "readings.csv")
        write_csv(path, 1)
        replay_cost(path)  # fills the kernel cache
        for steps in (1, rows // KEYS // 10, rows // KEYS):
            write_csv(path, steps)
            measure_file(path, steps * KEYS)


if __name__ == "__main__":
    main()
