"""Weighs the comparisons into one score, by small networks whose weights ship with the package.

In each, a measure's ratios give a few numbers, and those of all measures give the log odds of a
fault. A panel of them knows faults of every sort in real series, and is seldom sure. One more knows
only those that plain noise makes certain, however fast the series and however often they recur.
`make train` fits them all. Sums run across lanes and never along them, so that every processor adds
in the same order.
"""

import math
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from oddwatch.operators.engine.jit import Record, step
from oddwatch.operators.views import comparison
from oddwatch.operators.views.comparison import MARKS, Lanes

RATIOS = MARKS + 1
EACH, HIDDEN, CONTEXT = 8, 32, 2
USUAL_CADENCE = 300.0
PANEL = 3  # networks, whose odds are averaged
UNLIKELY = -10.0  # log odds by the first, below which no other is asked
COMMON = 3.0  # nats of rarity below the bar, from which the slope is 1
ORDINARY = -30.0  # the log odds, and the rarity, of a reading that stands out in no lane


def weights_dtype(lanes: Lanes) -> np.dtype:
    """Of one network."""
    measures = len(lanes.measures)
    return np.dtype(
        [
            ("units", "i8"),  # HIDDEN, as a number that the compiler cannot see
            ("first", "f4", (EACH, RATIOS, measures)),
            ("first_bias", "f4", (EACH, measures)),
            ("second", "f4", (EACH * measures + CONTEXT, HIDDEN)),
            ("second_bias", "f4", (HIDDEN,)),
            ("last", "f4", (HIDDEN,)),
            ("last_bias", "f8"),
            # Healthy series pass the bar once a month. It is higher for the fast and the young.
            ("bar", "f8"),
            ("by_pace", "f8"),
            ("by_haste", "f8"),  # for the square of a pace above 0
            ("by_youth", "f8"),
            ("slope", "f8"),  # nats of rarity for each of odds
        ]
    )


def work_fields(lanes: Lanes) -> list[tuple[Any, ...]]:
    """Scratch for one reading, and what all that have these lanes share."""
    inputs = EACH * len(lanes.measures) + CONTEXT
    return [
        ("values", lanes.values),
        ("numbers", lanes.numbers),
        ("odds", "f8", (2,)),  # by the panel, and by the last network
        ("scratch", [("hidden", "f4", (HIDDEN,)), ("inputs", "f4", (inputs,))]),
        ("traits", lanes.traits.dtype),
        ("weights", weights_dtype(lanes), (PANEL + 1,)),
    ]


def path_of(name: str) -> Path:
    return Path(__file__).with_name("weights") / f"{name}.npy"


def shipped(name: str) -> NDArray[np.void]:
    return np.load(path_of(name), allow_pickle=False)


def make_work(dtype: np.dtype, lanes: Lanes, weights: NDArray[np.void] | str) -> NDArray[np.void]:
    """`weights` may be the name of shipped ones."""
    work = np.zeros(1, dtype)
    work["traits"] = lanes.traits
    work["weights"] = shipped(weights) if isinstance(weights, str) else weights
    return work


@step
def _log_odds(weights: Record, traits: Record, numbers: Record, scratch: Record) -> float:
    ratios, inputs, hidden = numbers["ratios"], scratch["inputs"], scratch["hidden"]
    count, zero = traits["measures"], np.float32(0.0)
    for each in range(EACH):
        sums = inputs[each * count :]
        for at in range(count):
            total = weights["first_bias"][each, at]
            for ratio in range(RATIOS):
                total += weights["first"][each, ratio, at] * ratios[ratio, at]
            sums[at] = total if (total > zero) & (ratios[MARKS, at] != zero) else zero
    for unit in range(HIDDEN):
        hidden[unit] = weights["second_bias"][unit]
    for at in range(len(inputs)):
        if inputs[at] > zero:
            given, row = inputs[at], weights["second"][at]
            for unit in range(weights["units"]):
                hidden[unit] += given * row[unit]
    odds = weights["last_bias"]
    for unit in range(HIDDEN):
        odds += weights["last"][unit] * max(hidden[unit], zero)
    return odds


@step
def youth(reference: Record) -> float:
    """1 after warm-up, and falling as the marks come to rest on more readings."""
    return math.sqrt(10 / max(reference["stretches"], 10))


@step
def pace(cadence: float) -> float:
    """The log of how much faster a series is than most."""
    return math.log(USUAL_CADENCE / min(max(cadence, 1e-3), 12 * USUAL_CADENCE))


@step
def _rarity(weights: Record, odds: float, young: float, fast: float) -> float:
    bar = weights["bar"] + weights["by_youth"] * young + weights["by_pace"] * fast
    bar += weights["by_haste"] * max(fast, 0.0) ** 2
    return min(weights["slope"] * (odds - bar), odds - bar + COMMON)


@step
def weigh(
    reference: Record, work: Record, resolution: float, more: float, cadence: float, wariness: float
) -> float:
    """The rarity of the measures in hand: −ln of how many times a month a healthy series has it.

    `more` is one further input, from 0 to 1. `wariness` raises the panel's bar.
    """
    traits, numbers, scratch = work["traits"], work["numbers"], work["scratch"]
    if not comparison.stands_out(reference, traits, work["values"]):
        return ORDINARY
    comparison.compare(reference, traits, work["values"], resolution, numbers)
    # Sides count only against that of the first measure, so a series and its negative score alike.
    side = numbers["ratios"][MARKS, 0]
    for at in range(traits["lanes"] - traits["measures"]):
        numbers["ratios"][MARKS, at] *= side
    inputs, young, fast = scratch["inputs"], youth(reference), pace(cadence)
    inputs[len(inputs) - 2], inputs[len(inputs) - 1] = young, more
    odds, weights = work["odds"], work["weights"]
    odds[0], odds[1] = 0.0, ORDINARY
    for asked in range(PANEL + 1):
        answer = _log_odds(weights[asked], traits, numbers, scratch)
        if asked == PANEL:
            odds[1] = answer
        else:
            odds[0] += (answer - odds[0]) / (asked + 1)
        if asked == 0 and answer < UNLIKELY:
            break
    likely = _rarity(weights[0], odds[0] - wariness, young, fast)
    return max(likely, _rarity(weights[PANEL], odds[1], young, fast), ORDINARY + 1)
