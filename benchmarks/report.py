"""What `--report` adds to a replay.

python -m benchmarks.report
"""

import tempfile
from pathlib import Path

from benchmarks.timing import usage
from benchmarks.workload import write_csv

CASES = ((1, 1_000_000), (1000, 1000), (1000, 5000))  # keys, and readings of each


def main() -> None:
    print("| Readings | Keys | CPU time | Peak memory | Page |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        readings, page = Path(folder, "readings.csv"), Path(folder, "report.html")
        write_csv(readings, 1, 1000)
        usage("replay", readings, "--report", page)  # fills the kernel cache
        for keys, steps in CASES:
            write_csv(readings, steps, keys)
            _, plain_seconds, plain_megabytes = usage("replay", readings)
            _, seconds, megabytes = usage("replay", readings, "--report", page)
            print(
                f"| {keys * steps:,} | {keys:,} | {seconds:.1f} s, {seconds / plain_seconds:.1f}× "
                f"| {megabytes:.0f} MB, {megabytes / plain_megabytes:.1f}× "
                f"| {page.stat().st_size / 1e6:.1f} MB |"
            )


if __name__ == "__main__":
    main()
