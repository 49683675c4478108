"""Times another checkout, such as the last release, beside this one on the costliest cases."""

import argparse
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from benchmarks.corners.cases import CASES, TOGETHER, Subject, first_start
from benchmarks.speed.contenders import HERE, python_in
from benchmarks.tables import header, row
from tests.broker import BrokerUnavailable, Cluster


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.corners", description=__doc__)
    parser.add_argument("checkout", type=Path, help="a folder, as from `git worktree add`")
    parser.add_argument("cases", nargs="*", metavar="CASE", help=f"of {', '.join(CASES)}; or all")
    parser.add_argument("--scale", type=float, default=1.0, help="0.1 for a quick, rough run")
    options = parser.parse_intermixed_args()
    if not (options.checkout / "oddwatch" / "__main__.py").exists():
        parser.error(f"{options.checkout} is not a checkout of oddwatch")
    if unknown := set(options.cases) - CASES.keys():
        parser.error(f"no such case: {', '.join(sorted(unknown))}")
    if not 0.01 <= options.scale <= 1:
        parser.error("the scale must be from 0.01 to 1")
    sys.stdout.reconfigure(line_buffering=True)
    cases = [case for name, case in CASES.items() if name in (options.cases or CASES)]

    with Cluster(jvm_options=["-Xmx1g"]) as cluster, tempfile.TemporaryDirectory() as cache:
        # A first start needs an empty cache, and fills it for the cases that follow.
        variables = [f"NUMBA_CACHE_DIR={cache}"] * (first_start in cases)
        subjects = [
            Subject(python_in(checkout, *variables), cluster, options.scale)
            for checkout in (options.checkout.resolve(), HERE)
        ]
        if first_start not in cases:
            with ThreadPoolExecutor() as pool:
                list(pool.map(first_start, subjects))
        header("", options.checkout.resolve().name, "This checkout", "Ratio")
        for case in cases:
            with ThreadPoolExecutor(2 if case in TOGETHER else 1) as pool:
                theirs, ours = pool.map(case, subjects)
            for name, figure in ours.items():
                ratio = f"{figure / theirs[name]:.2f}" if theirs[name] else ""
                row(name, f"{theirs[name]:,.2f}", f"{figure:,.2f}", ratio)


if __name__ == "__main__":
    try:
        main()
    except BrokerUnavailable as error:
        sys.exit(str(error))
