"""Rounds of running the detector and fitting its weights, with whole families left out in turn."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from oddwatch.operators.views.comparison import Lanes
from oddwatch.operators.views.weighing import PANEL
from training import network, picking, running
from training.courses import Course
from training.examples import FOLDS, Example

Weights = NDArray[np.void]  # of all the networks
DRAFT_STEPS = 600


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
        if each.may_train
    ]


def fit(
    lanes: Lanes,
    picks: Sequence[picking.Picks],
    courses: Sequence[Course],
    seed: int,
    without: Sequence[int] = (),
) -> Weights:
    """A draft's panel is one network."""
    likely, certain = courses
    lessons, members = picking.lessons(picks, likely), 1 if likely.steps <= DRAFT_STEPS else PANEL
    panel = [network.fit(lanes, lessons, likely, seed + at, without) for at in range(members)]
    last = network.fit(lanes, picking.lessons(picks, certain), certain, seed, without)
    return np.concatenate([*panel * (PANEL // members), last])


def fit_folds(
    lanes: Lanes,
    picks: Sequence[picking.Picks],
    courses: Sequence[Course],
    seed: int,
    without: Sequence[int] = (),
) -> list[Weights]:
    parts = ([each for each in picks if each.example.fold != fold] for fold in range(FOLDS))
    return [fit(lanes, part, courses, seed, without) for part in parts]


def gather(
    lanes: Lanes, examples: Sequence[Example], courses: Sequence[Course], seed: int
) -> list[picking.Picks]:
    """Rows are picked by plain size from some examples, and then twice from all, by drafts."""
    drafts = [each._replace(steps=DRAFT_STEPS) for each in courses]
    rough = pick_all(examples[::3], [network.first_guess(lanes)] * FOLDS, seed)
    picks = pick_all(examples, fit_folds(lanes, rough, drafts, seed), seed + 1)
    return picks + pick_all(examples, fit_folds(lanes, picks + rough, drafts, seed), seed + 2)
