"""Notices a series that normally varies and has stopped."""

import math

import numpy as np

from oddwatch.operators.engine.jit import Record, step

MIN_CHANGES = 16  # a series that has hardly ever changed cannot be said to vary
MIN_RUN = 6.0
LONGEST_RUNS = 2.5  # the limit, in the longest runs seen
NO_COINCIDENCE = 0.02  # the chance below which the same value again is taken for a rest
MEMORY = 20_000  # readings

RUNS = np.dtype(
    [
        ("value", "f8"),
        ("run", "i8"),  # readings in a row that have had this value
        ("longest", "f8"),
        ("changes", "f8"),  # faded counts
        ("repeats", "f8"),
        ("rest", "f8"),  # a value at which it is natural to stay, such as a solar panel's 0
        ("longest_rest", "f8"),
        ("suspect", "f8"),  # the value at which it was last stuck
        ("coincidence", "f8"),  # the chance of its having been that one so many times in a row
        ("longest_stuck", "f8"),
    ]
)


@step
def _repeat_chance(runs: Record) -> float:
    return (runs["repeats"] + 1) / (runs["repeats"] + runs["changes"] + 2)


@step
def _is_resting(runs: Record) -> bool:
    return runs["longest_rest"] > 0 and runs["value"] == runs["rest"]


@step
def longest(runs: Record) -> float:
    """The longest run that this value is known for."""
    return max(runs["longest"], runs["longest_rest"] * _is_resting(runs))


@step
def _suspect(runs: Record) -> None:
    """A fault freezes any value. One that is held again and again is the series' rest."""
    again = runs["coincidence"] > 0 and runs["value"] == runs["suspect"]
    runs["coincidence"] = runs["coincidence"] * _repeat_chance(runs) if again else 1.0
    runs["longest_stuck"] = max(runs["run"], runs["longest_stuck"] * again)
    runs["suspect"] = runs["value"]
    if runs["coincidence"] < NO_COINCIDENCE:
        runs["rest"], runs["longest_rest"] = runs["value"], runs["longest_stuck"]


@step
def run_limit(runs: Record, threshold: float) -> float:
    """The length from which a run of equal values means a stuck sensor."""
    if runs["changes"] < MIN_CHANGES:
        return math.inf
    # The commonest value repeats more readily than the average one, hence the wide margin.
    by_chance = 1 + 2 * threshold / -math.log(_repeat_chance(runs))
    return max(MIN_RUN, by_chance, LONGEST_RUNS * longest(runs))


@step
def _learn(runs: Record, run: float) -> None:
    if _is_resting(runs):
        runs["longest_rest"] = max(run, runs["longest_rest"])
        return
    keep = 1 - 1 / MEMORY
    runs["longest"] = max(run, keep * runs["longest"])
    runs["changes"] = keep * runs["changes"] + min(run, 1.0)
    runs["repeats"] = keep * runs["repeats"] + max(run - 1, 0.0)


@step
def is_stuck(runs: Record, value: float, threshold: float, habitual: bool, frozen: bool) -> bool:
    """Take a reading. A run is learned when it ends, so that it cannot excuse itself.

    One that was too long is learned only as a rest, or if incidents have become `habitual`.
    """
    if runs["run"] > 0 and value == runs["value"]:
        runs["run"] += 1
        return runs["run"] >= MIN_RUN and runs["run"] >= run_limit(runs, threshold)

    run = float(runs["run"])
    # Where resting is the rule, as for a valve, a long rest that has ended was probably a weekend.
    was_stuck = (
        run >= MIN_RUN and runs["repeats"] <= runs["changes"] and run >= run_limit(runs, threshold)
    )
    if was_stuck and not frozen:
        _suspect(runs)
    if not was_stuck or (not frozen and (habitual or _is_resting(runs))):
        _learn(runs, run)
    runs["value"], runs["run"] = value, 1
    return False
