"""Time, as the kernels know it: each counts its readings in a few panes, newest first.

A pane opens on schedule at every eighth of the window. Panes that the schedule does not need
divide the others, most finely near the present. The parts of a divided pane touch in time, which
scheduled panes never do, and only parts merge again. So dividing never delays forgetting.
"""

import math

import numpy as np

from oddwatch.operators.engine.jit import Record, step

_FINEST = 1 / 100  # of the time that the window holds


@step
def is_divisible(kde: Record) -> bool:
    """Whether the newest pane is long enough to end ahead of schedule."""
    held = min(kde["window"], kde["clock"] - kde["started"])
    return kde["clock"] - kde["pane_first"][0] > _FINEST * held


@step
def open_pane(kde: Record, time: float, scheduled: bool | np.bool_) -> None:
    """Start a pane, if it is scheduled or there is room. The buffer must be empty."""
    if not (scheduled or is_divisible(kde)):
        return
    count, first, last = kde["count"], kde["pane_first"], kde["pane_last"]
    oldest, held = len(first) - 1, 0
    for i in range(kde["kernels"]):
        held += count[i, oldest]
    # The older of two panes that become one. The last two do so only if the window has grown.
    older, least = oldest, math.inf
    if held:
        for pane in range(oldest):
            span = last[pane] - first[pane + 1]
            cost = span * span / (time - first[pane + 1] + 1e-300)
            if first[pane] == last[pane + 1] and cost < least:
                older, least = pane + 1, cost
        if least == math.inf and not scheduled:
            return
    for i in range(kde["kernels"]):
        leaving = count[i, older]
        for pane in range(older, 0, -1):
            count[i, pane] = count[i, pane - 1]
        count[i, older] += leaving
        count[i, 0] = 0
    since = first[older] if held else first[older - 1]
    for pane in range(older, 0, -1):
        first[pane], last[pane] = first[pane - 1], last[pane - 1]
    first[older], first[0] = since, time


@step
def admit(kde: Record, time: float) -> int:
    """The pane for a reading from the past, stretched to reach its time."""
    first, last, pane = kde["pane_first"], kde["pane_last"], 0
    while pane < len(first) - 1 and first[pane] > time:
        pane += 1
    first[pane], last[pane] = min(first[pane], time), max(last[pane], time)
    kde["started"] = min(kde["started"], time)
    return pane


def overlap(kde: Record, start: float, end: float) -> np.ndarray:
    """The part of each pane that lies after `start` and up to `end`, its readings evenly spread."""
    first, last = kde["pane_first"], kde["pane_last"]
    inside = np.minimum(last, end) - np.maximum(first, start)
    instant = ((start < last) & (last <= end)).astype(float)
    return np.divide(np.maximum(inside, 0.0), last - first, out=instant, where=last > first)
