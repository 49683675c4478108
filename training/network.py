"""Fits the weighing. A fault is a bag of rows, and is found if any one of them scores high."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from oddwatch.operators.views.comparison import FOURTH, MARKS, Lanes
from oddwatch.operators.views.weighing import CONTEXT, EACH, HIDDEN, PANEL, RATIOS, weights_dtype
from training.courses import Course

Floats = NDArray[np.float32]
BAG = 6  # rows
BAGS_A_STEP, ROWS_A_STEP = 64, 640
RATE = 0.01
SHARED_DECAY = 1e-4  # measures share most of their weights, and pay more for what is their own
GAIN = 2.0  # of the ratios, to bring them near unit size


class Lessons(NamedTuple):
    bags: Floats  # faults, rows, inputs
    bag_weights: Floats
    bag_doubts: Floats  # the chance that a label is wrong
    bag_bars: Floats  # by which the bar is higher for its series
    rows: Floats  # of healthy readings
    row_weights: Floats
    row_doubts: Floats
    row_bars: Floats


def first_guess(lanes: Lanes) -> NDArray[np.void]:
    """The sum of how far the measures are past their fourth blocks, for every network."""
    weights = np.zeros(PANEL + 1, weights_dtype(lanes))
    weights["units"] = HIDDEN
    weights["first"][:, 0, FOURTH], weights["first_bias"][:, 0] = 1.0, -0.1
    weights["second"][:, : len(lanes.measures), 0], weights["last"][:, 0] = 1.0, 2.0
    weights["last_bias"], weights["slope"] = -8.0, 1.0
    return weights


def _whole(p: dict[str, Floats]) -> tuple[Floats, Floats, Floats]:
    second = (p["second"] + p["shared_second"]).reshape(-1, HIDDEN)
    return p["first"] + p["shared_first"], p["bias"] + p["shared_bias"], second


def _gradients(p: dict[str, Floats], inputs: Floats, kept: Floats, loss_slope) -> dict[str, Floats]:  # type: ignore[no-untyped-def]
    first, bias, second = _whole(p)
    measures = len(first)
    ratios = GAIN * inputs[:, :-CONTEXT].reshape(-1, RATIOS, measures).transpose(2, 0, 1).copy()
    known = (ratios[:, :, MARKS:] != 0) * kept
    summed = ratios @ first + bias
    passed = (summed > 0) * known
    each = (summed * passed).transpose(1, 0, 2).reshape(len(inputs), -1)
    context = inputs[:, -CONTEXT:]
    hidden = np.maximum(each @ second + context @ p["context"] + p["second_bias"], 0)
    slope = loss_slope(hidden @ p["last"] + p["last_bias"]).astype(np.float32)
    at_hidden = slope[:, None] * p["last"] * (hidden > 0)
    at_each = (at_hidden @ second.T).reshape(-1, measures, EACH).transpose(1, 0, 2) * passed
    found = {
        "first": ratios.transpose(0, 2, 1) @ at_each,
        "bias": at_each.sum(axis=1, keepdims=True),
        "second": (each.T @ at_hidden).reshape(measures, EACH, HIDDEN),
        "context": context.T @ at_hidden,
        "second_bias": at_hidden.sum(axis=0),
        "last": slope @ hidden,
        "last_bias": slope.sum(keepdims=True),
    }
    shared = {f"shared_{name}": found[name].sum(axis=0) for name in ("first", "bias", "second")}
    return found | shared


def _slope(odds: Floats, doubts: Floats) -> Floats:
    """Of −ln(doubt + σ(odds)), which stops growing for an example that is probably mislabelled."""
    chance = 1 / (1 + np.exp(-np.clip(odds, -40, 40)))
    return -chance * (1 - chance) / (doubts + chance)


def fit(
    lanes: Lanes, lessons: Lessons, course: Course, seed: int, without: Sequence[int] = ()
) -> NDArray[np.void]:
    """`without` lists measures that get no weight."""
    rng, measures = np.random.default_rng(seed), len(lanes.measures)
    shapes = {
        "first": ((measures, RATIOS, EACH), 0.02),
        "shared_first": ((RATIOS, EACH), 0.4),
        "bias": ((measures, 1, EACH), 0.0),
        "shared_bias": ((1, EACH), 0.1),
        "second": ((measures, EACH, HIDDEN), 0.05),
        "shared_second": ((EACH, HIDDEN), 0.02),
        "context": ((CONTEXT, HIDDEN), 0.1),
        "second_bias": ((HIDDEN,), 0.0),
        "last": ((HIDDEN,), 0.2),
        "last_bias": ((1,), 0.0),
    }
    p = {
        name: (size * rng.standard_normal(shape)).astype("f4")
        for name, (shape, size) in shapes.items()
    }
    p["last_bias"] -= 4
    means, squares, averages = ({name: np.zeros_like(p[name]) for name in p} for _ in range(3))
    used = np.ones((measures, 1, 1), "f4")
    used[list(without)] = 0

    def draws(weights: Floats, each_step: int) -> tuple[NDArray[np.intp], float]:
        """Drawn by weight, so all that are drawn weigh the same."""
        picks = rng.choice(len(weights), (course.steps, each_step), p=weights / weights.sum())
        return picks, weights.sum() / each_step / lessons.bag_weights.sum()

    bag_picks, bag_weight = draws(lessons.bag_weights, BAGS_A_STEP)
    row_picks, row_weight = draws(lessons.row_weights, ROWS_A_STEP)
    for step, (bags, rows) in enumerate(zip(bag_picks, row_picks, strict=True), 1):

        def loss_slope(odds: Floats, bags=bags, rows=rows) -> Floats:  # type: ignore[no-untyped-def]
            within, healthy = odds[: -len(rows)].reshape(-1, BAG), odds[-len(rows) :]
            shares = np.exp(within - within.max(axis=1, keepdims=True))
            shares /= shares.sum(axis=1, keepdims=True)
            above = (shares * within).sum(axis=1) - lessons.bag_bars[bags]
            found = bag_weight * _slope(above, lessons.bag_doubts[bags])
            below = lessons.row_bars[rows] - healthy
            quiet = -row_weight * _slope(below, lessons.row_doubts[rows])
            return np.r_[(found[:, None] * shares).ravel(), quiet]

        inputs = np.r_[lessons.bags[bags].reshape(-1, lessons.rows.shape[1]), lessons.rows[rows]]
        kept = (
            used
            * (rng.random((measures, len(inputs), 1), "f4") > course.dropout)
            / np.float32(1 - course.dropout)
        )
        gradients = _gradients(p, inputs, kept, loss_slope)
        rate = RATE * min(step / 50, 1.0, 2.2 * (1 - step / course.steps) + 0.1)
        for name, gradient in gradients.items():
            decay = course.decay if name in ("first", "bias", "second") else SHARED_DECAY
            gradient = gradient + decay * (name != "last_bias") * p[name]
            means[name] += 0.1 * (gradient - means[name])
            squares[name] += max(0.01, 1 / step) * (gradient**2 - squares[name])
            pace = rate * (0.3 if name in ("first", "second") else 1.0)
            p[name] -= pace * means[name] / (np.sqrt(squares[name]) + 1e-7)
            averages[name] += max(5 / course.steps, 1 / step) * (p[name] - averages[name])

    first, bias, second = _whole(averages)
    weights = np.zeros(1, weights_dtype(lanes))
    weights["units"] = HIDDEN
    weights["first"] = GAIN * (used * first).transpose(2, 1, 0)
    weights["first_bias"] = (used * bias)[:, 0].T
    second = second.reshape(measures, EACH, HIDDEN).transpose(1, 0, 2).reshape(-1, HIDDEN)
    weights["second"] = np.r_[second, averages["context"]]
    for name in ("bar", "by_pace", "by_haste", "by_youth", "slope"):
        weights[name] = getattr(course, name)
    for name in ("second_bias", "last", "last_bias"):
        weights[name] = averages[name]
    return weights
