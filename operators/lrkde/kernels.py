"""The summary of the window: sorted kernels, each with a mean, a variance and a count per pane."""

import math

from operators.jit import Record, step
from operators.lrkde.layout import PANES

# Evenly spaced data gives exact ties, which rounding would break differently in other units.
# So a later candidate wins only by this margin.
CLEARLY = 0.9991
_SPREAD_COST = 9.0
_WEIGHT_CAP = 3.01  # times the mean weight; above 2, some pair may always merge
_JOIN_BIAS = 2.0  # joining spares a search and a shift, so it may cost this much more than a merge
_MAX_WEIGHT = 2.0**31


@step
def weigh(kde: Record, work: Record) -> None:
    """Weigh each kernel by its readings still in the window, and drop those with none."""
    share, count, weights = work["share"], kde["count"], work["weight"]
    mean, variance = kde["mean"], kde["variance"]
    kde["pane_first"][0] = kde["pane_opened"]
    kde["pane_last"][0] = kde["clock"]
    for pane in range(PANES):
        inside = kde["window"] - (kde["clock"] - kde["pane_last"][pane])
        span = kde["pane_last"][pane] - kde["pane_first"][pane]
        share[pane] = 0.0 if inside <= 1e-6 * span else 1.0 if inside >= span else inside / span
    halve = 1 if kde["weight"] > _MAX_WEIGHT else 0  # before a count can overflow
    kept, total = 0, 0.0
    for i in range(kde["kernels"]):
        weight = 0.0
        for pane in range(PANES):
            readings = count[i, pane] >> halve if share[pane] > 0.0 else 0
            count[kept, pane] = readings
            weight += share[pane] * readings
        if weight > 0.0:
            mean[kept], variance[kept], weights[kept] = mean[i], variance[i], weight
            total += weight
            kept += 1
    kde["kernels"] = kept
    kde["weight"] = total


@step
def open_pane(kde: Record, time: float) -> None:
    """Start a pane. The two oldest become one, which matters only if the window has grown."""
    count, first, last = kde["count"], kde["pane_first"], kde["pane_last"]
    oldest, held = PANES - 1, 0
    for i in range(kde["kernels"]):
        leaving = count[i, oldest]
        held += leaving
        for pane in range(oldest, 0, -1):
            count[i, pane] = count[i, pane - 1]
        count[i, oldest] += leaving
        count[i, 0] = 0
    since = first[oldest] if held else first[oldest - 1]
    for pane in range(oldest, 0, -1):
        first[pane], last[pane] = first[pane - 1], last[pane - 1]
    first[oldest] = since
    kde["pane_opened"] = time


@step
def _price(kde: Record, work: Record, start: int, stop: int, cap: float) -> int:
    """Update the cost of merging kernels i and i + 1 over a range of i; return the cheapest i."""
    mean, variance, weight, cost = kde["mean"], kde["variance"], work["weight"], work["cost"]
    pairs = kde["kernels"] - 1
    for i in range(start if start > 0 else 0, stop if stop < pairs else pairs):
        apart = mean[i + 1] - mean[i]
        unlike = math.sqrt(variance[i + 1]) - math.sqrt(variance[i])
        price = weight[i] * weight[i + 1] * (apart * apart + _SPREAD_COST * unlike * unlike)
        cost[i] = price if weight[i] + weight[i + 1] <= cap else math.inf
    best, bar = 0, math.inf
    for i in range(pairs):
        if cost[i] < bar:
            best, bar = i, cost[i] * CLEARLY
    return best


@step
def _pool(kde: Record, work: Record, i: int, weight: float, mean: float, variance: float) -> None:
    """Add mass to kernel i, keeping the mean and variance of the two."""
    work["weight"][i] += weight
    part = weight / work["weight"][i]
    apart = mean - kde["mean"][i]
    kde["mean"][i] += part * apart
    kde["variance"][i] = (1.0 - part) * (
        kde["variance"][i] + part * apart * apart
    ) + part * variance


@step
def compact(kde: Record, work: Record) -> None:
    """Move the buffered readings into the kernels, which must have just been weighed."""
    mean, variance, count = kde["mean"], kde["variance"], kde["count"]
    weight, cost = work["weight"], work["cost"]
    room = len(mean)
    kde["weight"] += kde["buffered"]
    cap = _WEIGHT_CAP * kde["weight"] / room
    size = kde["kernels"] + 0
    cheapest = _price(kde, work, size - room, size, cap)
    for slot in range(kde["buffered"]):
        value = kde["buffer"][slot]
        left, span = 0, size
        while span > 1:
            half = span >> 1
            left += half * (mean[left + half] <= value)
            span -= half
        if size > 0 and mean[left] == value:
            _pool(kde, work, left, 1.0, value, 0.0)
            count[left, 0] += 1
            continue
        place = left + (size > 0 and mean[left] < value)

        free = size
        if size == room:
            right = place - (place == size)
            to_left = weight[left] * ((value - mean[left]) ** 2 + _SPREAD_COST * variance[left])
            to_right = weight[right] * ((value - mean[right]) ** 2 + _SPREAD_COST * variance[right])
            to_left = to_left if weight[left] + 1.0 <= cap else math.inf
            to_right = to_right if weight[right] + 1.0 <= cap else math.inf
            nearer = left + (right - left) * (to_right < CLEARLY * to_left)
            if (to_left if to_left < to_right else to_right) * CLEARLY < _JOIN_BIAS * cost[
                cheapest
            ]:
                _pool(kde, work, nearer, 1.0, value, 0.0)
                count[nearer, 0] += 1
                continue
            free = cheapest + 1
            _pool(kde, work, cheapest, weight[free], mean[free], variance[free])
            for pane in range(PANES):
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
            mean[i], variance[i], weight[i], cost[i] = mean[j], variance[j], weight[j], cost[j]
            for pane in range(PANES):
                count[i, pane] = count[j, pane]
        mean[place], variance[place], weight[place] = value, 0.0, 1.0
        for pane in range(PANES):
            count[place, pane] = pane == 0
        if size == room:
            low, high = (free, place) if way > 0 else (place, free)
            cheapest = _price(kde, work, 0 if free == room - 1 else low - 2, high + 1, cap)
    kde["buffered"] = 0
