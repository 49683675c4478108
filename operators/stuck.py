"""Notices a series that normally varies and has stopped."""

import math

import numpy as np

from operators.jit import Record, step

MIN_CHANGES = 16  # a series that has hardly ever changed cannot be said to vary
MIN_RUN = 6.0
LONGEST_RUNS = 2.5  # the limit, in the longest runs seen
MEMORY = 20_000  # readings

RUNS = np.dtype(
    [
        ("value", "f8"),
        ("run", "i8"),  # readings in a row that have had this value
        ("longest", "f8"),
        ("changes", "f8"),  # faded counts
        ("repeats", "f8"),
    ]
)


@step
def run_limit(runs: Record, threshold: float) -> float:
    """The length from which a run of equal values means a stuck sensor."""
    if runs["changes"] < MIN_CHANGES:
        return math.inf
    repeat_chance = (runs["repeats"] + 1) / (runs["repeats"] + runs["changes"] + 2)
    # The commonest value repeats more readily than the average one, hence the wide margin.
    by_chance = 1 + 2 * threshold / -math.log(repeat_chance)
    return max(MIN_RUN, by_chance, LONGEST_RUNS * runs["longest"])


@step
def is_stuck(runs: Record, value: float, threshold: float) -> bool:
    """Take a reading. A run is learned when it ends, so that it cannot excuse itself."""
    if runs["run"] > 0 and value == runs["value"]:
        runs["run"] += 1
        return runs["run"] >= MIN_RUN and runs["run"] >= run_limit(runs, threshold)

    run = float(runs["run"])
    # Where resting is the rule, as for a valve, a long rest that has ended was probably a weekend.
    if run < MIN_RUN or runs["repeats"] > runs["changes"] or run < run_limit(runs, threshold):
        keep = 1 - 1 / MEMORY
        runs["longest"] = max(run, keep * runs["longest"])
        runs["changes"] = keep * runs["changes"] + min(run, 1.0)
        runs["repeats"] = keep * runs["repeats"] + max(run - 1, 0.0)
    runs["value"], runs["run"] = value, 1
    return False
