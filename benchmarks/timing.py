"""What a whole `oddwatch` command costs, or one call."""

import os
import subprocess
import sys
import time
from collections.abc import Callable
from typing import NamedTuple

ODDWATCH = (sys.executable, "-m", "oddwatch")

# A child's peak memory starts at its parent's, so a small process goes between.
_MEASURE = """
import resource, subprocess as s, sys, time
began = time.monotonic()
s.run(sys.argv[1:], stdout=s.DEVNULL, stderr=s.DEVNULL, check=True)
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
print(time.monotonic() - began, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6)
"""


class Usage(NamedTuple):
    wall_seconds: float
    cpu_seconds: float
    peak_mb: float


def usage(*words: object, **variables: str) -> Usage:
    command = [sys.executable, "-c", _MEASURE, *ODDWATCH, *map(str, words)]
    return Usage(*map(float, subprocess.check_output(command, env=os.environ | variables).split()))


def least_seconds(work: Callable[[], object], rounds: int) -> float:
    costs = []
    for _ in range(rounds):
        start = time.process_time()
        work()
        costs.append(time.process_time() - start)
    return min(costs)
