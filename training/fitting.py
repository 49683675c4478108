"""Rounds of running the detector and fitting its weights, with whole families left out in turn."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from oddwatch.operators.views.comparison import Lanes
from training import network, picking, running
from training.examples import FOLDS, Example

Weights = NDArray[np.void]


class Bar(NamedTuple):
    """How odds become rarity. `calibration.py` prints the rates that these give."""

    bar: float
    by_pace: float
    by_youth: float
    slope: float

    def set_in(self, weights: Weights) -> Weights:
        for name, value in self._asdict().items():
            weights[name] = value
        return weights


def pick_all(
    examples: Sequence[Example], folds: Sequence[Weights], seed: int
) -> list[picking.Picks]:
    """Each example is run by the weights that have not seen its family."""
    return [
        picking.pick(
            each,
            running.run(folds[each.fold], each.times, each.values),
            np.random.default_rng([seed, at]),
        )
        for at, each in enumerate(examples)
    ]


def fit_folds(
    lanes: Lanes, picks: Sequence[picking.Picks], bar: Bar, seed: int, without: Sequence[int] = ()
) -> list[Weights]:
    parts = ([each for each in picks if each.example.fold != fold] for fold in range(FOLDS))
    return [bar.set_in(network.fit(lanes, picking.lessons(part), seed, without)) for part in parts]


def gather(lanes: Lanes, examples: Sequence[Example], bar: Bar, seed: int) -> list[picking.Picks]:
    """Rows picked by plain size, and then by a first network. A third round measured worse."""
    picks = pick_all(examples, [network.first_guess(lanes)] * FOLDS, seed)
    return picks + pick_all(examples, fit_folds(lanes, picks, bar, seed), seed + 1)
