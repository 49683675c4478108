"""The summary of the window: sorted kernels, each with a mean, a variance and a count per pane.

One merge chosen differently changes all later ones. So a mean is a compensated sum, and distances
take in its residue: far from zero, the only rounding that can sway a choice is the readings' own.
"""

import math

from oddwatch.operators.engine.jit import Record, step

# Evenly spaced data gives exact ties, which rounding would break differently in other units.
# So a later candidate wins only by this margin.
_CLEARLY = 0.9991
_SPREAD_COST = 9.0
_WEIGHT_CAP = 3.01  # times the mean weight; above 2, some pair may always merge
_JOIN_BIAS = 2.0  # joining spares a search and a shift, so it may cost this much more than a merge
_BODY_RANGES = 2.01  # the body's extent, in interquartile ranges
_AT_MEAN = 1.01e-5  # a squared distance that counts as none, in kernel variances
_RESIDUE_UNIT = 2.0**-64  # of the mean, so that 16 bits hold any rounding error
_MIN_KERNELS = 12.01
_MAX_WEIGHT = 2.0**31


@step
def weigh(kde: Record, work: Record) -> None:
    """Weigh each kernel by its readings still in the window, and drop those with none."""
    share, count, weights = work["share"], kde["count"], work["weight"]
    mean, residue, variance = kde["mean"], kde["residue"], kde["variance"]
    panes = len(share)
    kde["pane_last"][0] = kde["clock"]
    for pane in range(panes):
        inside = kde["window"] - (kde["clock"] - kde["pane_last"][pane])
        span = kde["pane_last"][pane] - kde["pane_first"][pane]
        share[pane] = 0.0 if inside <= 1e-6 * span else 1.0 if inside >= span else inside / span
    halve = 1 if kde["weight"] > _MAX_WEIGHT else 0  # before a count can overflow
    kept, total = 0, 0.0
    for i in range(kde["kernels"]):
        weight = 0.0
        for pane in range(panes):
            readings = count[i, pane] >> halve if share[pane] > 0.0 else 0
            count[kept, pane] = readings
            weight += share[pane] * readings
        if weight > 0.0:
            mean[kept], residue[kept] = mean[i], residue[i]
            variance[kept], weights[kept] = variance[i], weight
            total += weight
            kept += 1
    kde["kernels"] = kept
    kde["weight"] = total


@step
def _residue(kde: Record, i: int) -> float:
    return _RESIDUE_UNIT * kde["mean"][i] * kde["residue"][i]


@step
def _beyond(kde: Record, i: int, value: float) -> float:
    """How far a value lies above the exact mean of kernel i."""
    return value - kde["mean"][i] - _residue(kde, i)


@step
def _gap(kde: Record, i: int) -> float:
    """The distance from kernel i to the next."""
    return _beyond(kde, i, kde["mean"][i + 1]) + _residue(kde, i + 1)


@step
def _find_body(kde: Record, work: Record, cap: float) -> None:
    """Note the median and the squared extent of the body. No kernel counts for over `cap`."""
    mean, weight, total = kde["mean"], work["weight"], 0.0
    for i in range(kde["kernels"]):
        total += min(weight[i], cap)
    low = middle = high = held = 0.0
    for i in range(kde["kernels"]):
        low = mean[i] if held < 0.2501 * total else low
        middle = mean[i] if held < 0.5001 * total else middle
        high = mean[i] if held < 0.7501 * total else high
        held += min(weight[i], cap)
    work["centre"] = middle
    work["extent"] = (_BODY_RANGES * (high - low)) ** 2 if high > low else math.inf


@step
def _loss(work: Record, squared: float, one: float, other: float) -> float:
    """What blurring two places by a squared distance costs.

    Far from the body only the ratio of their distances from it counts. Scattered garbage thus
    merges with other garbage, and never with the edge of the body.
    """
    extent = work["extent"]
    if squared <= extent:
        return squared
    inner = max(min(one, other) - work["centre"], work["centre"] - max(one, other), 0.0)
    return extent * max(1.0, squared / max(extent, inner * inner))


@step
def _price(kde: Record, work: Record, start: int, stop: int, cap: float) -> int:
    """Update the cost of merging kernels i and i + 1 over a range of i; return the cheapest i."""
    mean, variance, weight, cost = kde["mean"], kde["variance"], work["weight"], work["cost"]
    pairs = kde["kernels"] - 1
    for i in range(start if start > 0 else 0, stop if stop < pairs else pairs):
        apart = _gap(kde, i)
        unlike = math.sqrt(variance[i + 1]) - math.sqrt(variance[i])
        squared = apart * apart + _SPREAD_COST * unlike * unlike
        price = weight[i] * weight[i + 1] * _loss(work, squared, mean[i], mean[i + 1])
        cost[i] = price if weight[i] + weight[i + 1] <= cap else math.inf
    best, bar = 0, math.inf
    for i in range(pairs):
        if cost[i] < bar:
            best, bar = i, cost[i] * _CLEARLY
    return best


@step
def _join_cost(kde: Record, work: Record, i: int, value: float, cap: float) -> float:
    mean, weight = kde["mean"][i], work["weight"][i]
    squared = _beyond(kde, i, value) ** 2 + _SPREAD_COST * kde["variance"][i]
    return weight * _loss(work, squared, value, mean) if weight + 1.0 <= cap else math.inf


@step
def _pool(kde: Record, work: Record, i: int, weight: float, apart: float, variance: float) -> None:
    """Add mass from `apart` above kernel i to it, keeping the mean and variance of the two."""
    work["weight"][i] += weight
    part = weight / work["weight"][i]
    before, move = kde["mean"][i], part * apart + _residue(kde, i)
    kde["mean"][i] = after = before + move
    kde["residue"][i] = (move - (after - before)) / (_RESIDUE_UNIT * after) if after else 0.0
    own = kde["variance"][i] + part * apart * apart
    kde["variance"][i] = (1.0 - part) * own + part * variance


@step
def compact(kde: Record, work: Record, into: int) -> None:
    """Move the buffered readings into a pane of the kernels, which must have just been weighed."""
    mean, residue, variance, count = kde["mean"], kde["residue"], kde["variance"], kde["count"]
    weight, cost, panes = work["weight"], work["cost"], len(work["share"])
    kde["weight"] += kde["buffered"]
    size = kde["kernels"] + 0
    room = len(mean)
    if kde["clock"] - kde["started"] > kde["window"]:
        # A small window shows little detail, and is refitted too often to afford more kernels.
        room = max(size, min(room, int(_MIN_KERNELS + 2.0 * math.sqrt(kde["weight"]))))
    cap = _WEIGHT_CAP * kde["weight"] / room
    _find_body(kde, work, cap)
    cheapest = _price(kde, work, size - room, size, cap)
    for slot in range(kde["buffered"]):
        value = kde["buffer"][slot]
        left, span = 0, size
        while span > 1:
            half = span >> 1
            left += half * (mean[left + half] <= value)
            span -= half
        # A value at a kernel's mean always joins it, even if rounding has moved that mean.
        same = left + (left + 1 < size and mean[left + 1] - value < value - mean[left])
        if size > 0 and (value - mean[same]) ** 2 <= _AT_MEAN * variance[same]:
            _pool(kde, work, same, 1.0, _beyond(kde, same, value), 0.0)
            count[same, into] += 1
            continue
        place = left + (size > 0 and mean[left] < value)

        free = size
        if size == room:
            right = place - (place == size)
            to_left = _join_cost(kde, work, left, value, cap)
            to_right = _join_cost(kde, work, right, value, cap)
            nearer = left + (right - left) * (to_right < _CLEARLY * to_left)
            joining = to_left if to_left < to_right else to_right
            if joining * _CLEARLY < _JOIN_BIAS * cost[cheapest]:
                _pool(kde, work, nearer, 1.0, _beyond(kde, nearer, value), 0.0)
                count[nearer, into] += 1
                continue
            free = cheapest + 1
            _pool(kde, work, cheapest, weight[free], _gap(kde, cheapest), variance[free])
            for pane in range(panes):
                count[cheapest, pane] += count[free, pane]
            if (place == free and mean[cheapest] >= value) or place > free:
                place -= 1
        else:
            size += 1
            kde["kernels"] = size

        # Slide the kernels between the free slot and the reading's place.
        way = 1 if place > free else -1
        for i in range(free, place, way):
            j = i + way
            mean[i], residue[i], variance[i] = mean[j], residue[j], variance[j]
            weight[i], cost[i] = weight[j], cost[j]
            for pane in range(panes):
                count[i, pane] = count[j, pane]
        mean[place], residue[place], variance[place], weight[place] = value, 0, 0.0, 1.0
        for pane in range(panes):
            count[place, pane] = pane == into
        if size == room:
            low, high = (free, place) if way > 0 else (place, free)
            cheapest = _price(kde, work, 0 if free == room - 1 else low - 2, high + 1, cap)
    kde["buffered"] = 0
