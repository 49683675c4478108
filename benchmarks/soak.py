"""Random faults on three brokers under load. Events and models must equal an unbroken replay."""

import argparse
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from tests.broker import Cluster
from tests.consumers.deployment import Deployment
from tests.consumers.faults import EAGER_CLEANER, Trial


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.soak", description=__doc__)
    parser.add_argument("--faults", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    dealt, began = Counter(), time.monotonic()
    with (
        Cluster(3, properties=EAGER_CLEANER) as brokers,
        tempfile.TemporaryDirectory() as folder,
        Deployment(brokers.bootstrap, Path(folder)) as site,
    ):
        trial = Trial(site, Path(folder), options.seed, brokers)
        try:
            for number in range(1, options.faults + 1):
                fault = trial.strike_at_random()
                dealt[fault.split()[0]] += 1
                print(f"{number} at {time.monotonic() - began:.0f} s: {fault}", file=sys.stderr)
        finally:  # a run cut short is judged too, and still fails
            kinds = ", ".join(f"{count} {name}" for name, count in dealt.most_common())
            print(f"{dealt.total()} faults: {kinds}", flush=True)
            verdict = trial.judge()
            print(f"{len(trial.feed.sent):,} records, {trial.events_compared:,} events:", verdict)
    sys.exit(any(verdict))


if __name__ == "__main__":
    main()
