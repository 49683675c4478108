"""Random faults on three brokers under load. Events and models must equal an unbroken replay."""

import argparse
import math
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from tests.broker import Cluster
from tests.broker.proxies import PROXIED, Toxiproxy
from tests.consumers.deployment import Deployment
from tests.consumers.faults import EAGER_CLEANER
from tests.consumers.soak import Soak

MOST_GROWTH = 0.2


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks.endurance.soak", description=__doc__
    )
    parser.add_argument("--faults", type=int, default=1000)
    parser.add_argument("--minutes", type=float, default=math.inf, help="deal none after this")
    parser.add_argument("--outages", type=int, default=6, help="over which memory is watched")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    dealt, began = Counter(), time.monotonic()
    with (
        Cluster(3, properties=EAGER_CLEANER, **PROXIED) as brokers,
        Toxiproxy(brokers) as link,
        tempfile.TemporaryDirectory() as folder,
        Deployment(brokers.bootstrap, Path(folder)) as site,
    ):
        trial = Soak(site, Path(folder), options.seed, brokers, link)
        try:
            for number in range(1, options.faults + 1):
                fault = trial.strike_at_random()
                dealt[fault.split()[0]] += 1
                print(f"{number} at {time.monotonic() - began:.0f} s: {fault}", file=sys.stderr)
                if time.monotonic() - began > 60 * options.minutes:
                    break
            growth = trial.memory_growth(options.outages)
            print(f"Memory changed by {growth:+.1%} over {options.outages} more outages.")
        finally:  # a run cut short is judged too, and still fails
            kinds = ", ".join(f"{count} {name}" for name, count in dealt.most_common())
            print(f"{dealt.total()} faults: {kinds}", flush=True)
            verdict = trial.judge()
            print(f"{trial.records_sent:,} records, {trial.events_compared:,} events:", verdict)
    sys.exit(any(verdict) or growth > MOST_GROWTH)


if __name__ == "__main__":
    main()
