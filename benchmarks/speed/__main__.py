"""Times the worker and the commands on a real broker, and prints tables."""

import argparse
import sys

from benchmarks.speed.backlog import keys, peers, z_scores
from benchmarks.speed.commands import commands
from benchmarks.speed.live import live
from benchmarks.speed.shapes import churn, shapes
from oddwatch.operators.detector import compile_kernels
from tests.broker import BrokerUnavailable, Cluster

PARTS = {part.__name__: part for part in (peers, z_scores, keys, live, shapes, churn, commands)}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.speed", description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"of {', '.join(PARTS)}; or all")
    parser.add_argument("--scale", type=float, default=1.0, help="0.1 for a quick, rough run")
    options = parser.parse_args()
    if unknown := set(options.parts) - PARTS.keys():
        parser.error(f"no such part: {', '.join(sorted(unknown))}")
    if not 0.01 <= options.scale <= 1:
        parser.error("the scale must be from 0.01 to 1")
    sys.stdout.reconfigure(line_buffering=True)
    compile_kernels()
    with Cluster(jvm_options=["-Xmx1g"]) as cluster:
        for name in options.parts or PARTS:
            PARTS[name](cluster, options.scale)


if __name__ == "__main__":
    try:
        main()
    except BrokerUnavailable as error:
        sys.exit(str(error))
