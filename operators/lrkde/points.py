"""Values that repeat exactly become point masses, and the other kernels the smooth part."""

import math

from oddwatch.operators.engine.jit import Record, step
from oddwatch.operators.lrkde.layout import MANY_KERNELS, MAX_POINTS

_MIN_REPEATS = 3.51
_LEVEL_SHARE = 0.0201  # a series with at most MAX_POINTS values this common is a set of levels
_SPIKE_SHARE = 0.0501
_SPIKE_RATIO = 3.01  # over both neighbours; the values of a coarsely rounded sensor stay smooth
_BEYOND_CHANCE = 2.01  # between the roots of two counts, about three standard errors
_TAIL_READINGS = 16.0
_STEP_SCALE = 0.25  # one more step like the last adds at most 4 to the surprise


@step
def _tail_scale(kde: Record, work: Record, outermost: int, inward: int) -> float:
    """The scale of an exponential tail beyond a kernel: the mean excess of the readings up to it.

    Nothing further out takes part, so an outlier cannot widen the tail of the body.
    """
    mean, weight = kde["mean"], work["weight"]
    wanted = min(_TAIL_READINGS, 0.75 * kde["weight"])
    i, held, excess, first_step = outermost, weight[outermost], 0.0, 0.0
    while 0 <= i + inward < kde["kernels"]:
        apart = abs(mean[i + inward] - mean[i])
        if i == outermost:
            first_step = apart
        if held > wanted + 1e-3:
            break
        excess += held * apart
        i += inward
        held += weight[i]
    return max(excess / wanted + math.sqrt(kde["variance"][i]), _STEP_SCALE * first_step)


@step
def split_points(kde: Record, work: Record) -> None:
    """Fill the estimator's point masses, and copy the other kernels to the workspace."""
    mean, variance, weight = kde["mean"], kde["variance"], work["weight"]
    size, total = kde["kernels"], kde["weight"]
    levels, on_levels = 0, 0.0
    for i in range(size):
        if weight[i] > _LEVEL_SHARE * total:
            levels, on_levels = levels + 1, on_levels + weight[i]
    # Many kernels keep each value of a rounded sensor apart, and some will lead by chance.
    doubtful = len(mean) >= MANY_KERNELS and (levels > MAX_POINTS or on_levels < 0.5001 * total)
    points = smooth = 0
    for i in range(size):
        beside, nearest = 0.0, math.inf
        for j in range(i - 1, i + 2, 2):
            if 0 <= j < size:
                beside = max(beside, weight[j])
                nearest = min(nearest, abs(mean[j] - mean[i]))
        share = weight[i] / total
        level = levels <= MAX_POINTS and share > _LEVEL_SHARE
        spike = share > _SPIKE_SHARE and weight[i] > _SPIKE_RATIO * beside
        repeated = variance[i] == 0.0 and (size == 1 or weight[i] > _MIN_REPEATS)
        if doubtful and math.sqrt(weight[i]) - math.sqrt(beside) < _BEYOND_CHANCE:
            repeated = False
        if repeated and (level or spike) and points < MAX_POINTS:
            if size == 1:
                # A constant has no spread to go by, so its own size has to stand in.
                nearest = 0.04 * abs(mean[i]) if mean[i] else 1.0
            kde["point"][points] = mean[i]
            kde["point_mass"][points] = share
            kde["point_scale"][points] = _STEP_SCALE * nearest
            points += 1
        else:
            work["mean"][smooth] = mean[i]
            work["variance"][smooth] = variance[i]
            work["mass"][smooth] = weight[i]
            work["nearest"][smooth] = nearest if size > 1 else math.sqrt(variance[i])
            for inward in range(-1, 2, 2):
                scales = work["below"] if inward > 0 else work["above"]
                scales[smooth] = _tail_scale(kde, work, i, inward)
            smooth += 1
    kde["points"] = points
    work["smooth"] = smooth

    # A point has infinite density, so its tail holds the smooth part and every lighter point.
    for i in range(points):
        tail = 1.0
        for j in range(points):
            if kde["point_mass"][j] > 1.0001 * kde["point_mass"][i]:
                tail -= kde["point_mass"][j]
        kde["point_surprise"][i] = abs(math.log(tail))
