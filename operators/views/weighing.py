"""Weighs the comparisons into one score, by a small network whose weights ship with the package.

Each measure's ratios give a few numbers, and those of all measures give the log odds of a fault.
`make train` fits the weights. Sums run across lanes and never along them, so that every processor
adds in the same order.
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
EACH, HIDDEN, CONTEXT = 6, 32, 2
USUAL_CADENCE = 300.0
ORDINARY = -30.0  # the log odds, and the rarity, of a reading that stands out in no lane


def weights_dtype(lanes: Lanes) -> np.dtype:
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
        ("scratch", [("odds", "f8"), ("hidden", "f4", (HIDDEN,)), ("inputs", "f4", (inputs,))]),
        ("traits", lanes.traits.dtype),
        ("weights", weights_dtype(lanes)),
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
    # Sides count only against that of the first measure, so a series and its negative score alike.
    side = ratios[MARKS, 0]
    for at in range(traits["lanes"] - count):
        ratios[MARKS, at] *= side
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
def weigh(reference: Record, work: Record, resolution: float, more: float, cadence: float) -> float:
    """The rarity of the measures in hand: −ln of how many times a month a healthy series has it.

    `more` is one further input, from 0 to 1.
    """
    weights, traits, scratch = work["weights"], work["traits"], work["scratch"]
    scratch["odds"] = ORDINARY
    if not comparison.stands_out(reference, traits, work["values"]):
        return ORDINARY
    comparison.compare(reference, traits, work["values"], resolution, work["numbers"])
    # 1 after warm-up, and falling as the marks come to rest on more readings.
    youth = math.sqrt(10 / max(reference["stretches"], 10))
    inputs = scratch["inputs"]
    inputs[len(inputs) - 2], inputs[len(inputs) - 1] = youth, more
    scratch["odds"] = _log_odds(weights, traits, work["numbers"], scratch)
    pace = math.log(USUAL_CADENCE / min(max(cadence, 1e-3), 12 * USUAL_CADENCE))
    bar = weights["bar"] + weights["by_pace"] * pace + weights["by_youth"] * youth
    return max(weights["slope"] * (scratch["odds"] - bar), ORDINARY + 1)
