"""The table that answers every query: density, cumulative mass and surprise at a few nodes.

Kernels that overlap form an island. Each island gets nodes at its own scale and holds exactly
its own mass, so nothing far away can blur it.
"""

import math

from oddwatch.operators.engine.jit import Record, step
from oddwatch.operators.lrkde.bandwidth import fill_pilot, smooth
from oddwatch.operators.lrkde.layout import BLOCK

# Constants are not round, lest evenly spaced data fall exactly on a threshold.
SPACING = 0.4513  # between nodes, in kernel widths
_REACH = 3.003  # of an island beyond its outermost kernel, in kernel widths
_MIN_TAIL_SCALE = 0.5  # in kernel widths
MAX_SURPRISE = 1e30


@step
def place_nodes(kde: Record, work: Record, spacing: float) -> bool:
    """Put nodes `spacing` kernel widths apart, and say whether they fit. Few enough do."""
    mean, width, mass, bandwidth = work["mean"], work["width"], work["mass"], work["bandwidth"]
    x, size, nodes = kde["x"], work["smooth"], 0
    skipped = 0.0
    for left in range(-1, size):
        low, high = max(left, 0), min(left + 1, size - 1)
        apart = mean[high] - mean[low]
        # Light kernels get less detail, so that garbage cannot use up the table.
        stride = spacing * (2.3 if mass[low] + mass[high] < 4.51 else 1.0)
        halfway = apart / (width[low] + width[high])
        split = low == high or halfway > _REACH
        if split:
            rising = falling = int(_REACH / stride) + 1
            first = 0 if left >= 0 else falling + 2
            stop = falling + rising + 2 if left < size - 1 else falling + 1
            skipped = math.inf
        else:
            falling = 0
            stop = int(2.0 * halfway / stride) + 1
            skipped += 2.0 * halfway
            first = 0 if skipped > spacing else 1
            if first == 0:
                skipped = 2.0 * halfway
        if nodes + stop - first > len(x):
            return False
        for k in range(first, stop):
            if not split:
                z = 2.0 * halfway * k / stop
                own = low if z <= halfway else high
                z = z if z <= halfway else z - 2.0 * halfway
            elif k <= falling + 1:
                own, z = low, _REACH * min(k, falling) / falling
            else:
                own, z = high, _REACH * (k - 2 * falling - 2) / falling
            x[nodes] = mean[own] + z * width[own]
            h = bandwidth[own]
            if not split and k > 0:
                h = (
                    bandwidth[low]
                    + (bandwidth[high] - bandwidth[low]) * (x[nodes] - mean[low]) / apart
                )
            edge = split and falling <= k <= falling + 2
            work["node_bandwidth"][nodes] = 0.0 if edge else h
            work["in_gap"][nodes] = split and k == falling + 1
            work["owner"][nodes] = left
            nodes += 1
    kde["nodes"] = nodes
    return True


@step
def fill_density(kde: Record, work: Record) -> None:
    """The density at each node: a plain estimate, times a smooth of the data over that estimate.

    The second factor is above 1 at peaks and below 1 in valleys, which undoes most of the blur.
    """
    x, density, owner = kde["x"], work["density"], work["owner"]
    nodes = kde["nodes"]
    fill_pilot(work)
    for i in range(nodes):
        density[i] = 0.0
        if work["node_bandwidth"][i] > 0.0:
            plain, relative = smooth(work, x[i], work["node_bandwidth"][i], owner[i] + 0)
            density[i] = plain * relative

    start, kernel, area, peak = 0, 0, 0.0, 0.0
    for i in range(1, nodes):
        area += 0.5 * (density[i - 1] + density[i]) * (x[i] - x[i - 1])
        if work["in_gap"][i] or i == nodes - 1:
            weight = 0.0
            while kernel <= owner[i]:
                weight += work["mass"][kernel]
                kernel += 1
            factor = weight / (kde["weight"] * area)
            for j in range(start, i):
                density[j] *= factor
                peak = max(peak, density[j])
            start, area = i, 0.0
    work["peak"] = peak


@step
def fill_scores(kde: Record, work: Record) -> None:
    """Cumulative mass and surprise at each node, and the tails beyond and between islands."""
    x, density, owner, nodes = kde["x"], work["density"], work["owner"], kde["nodes"]
    level, tail, below, above = work["level"], work["tail"], work["below"], work["above"]
    for i in range(nodes):
        height = density[i] / work["peak"]
        level[i], tail[i] = height * height, 0.0

    # Where density is linear, the mass below a level is linear in the level's square.
    total = 0.0
    kde["cumulative"][0] = 0.0
    for j in range(1, nodes):
        mass = 0.5 * (density[j - 1] + density[j]) * (x[j] - x[j - 1])
        total += mass
        kde["cumulative"][j] = total
        low = 0.998 * min(level[j - 1], level[j])  # a flat stretch counts as no higher than itself
        slope = mass / (max(level[j - 1], level[j]) - low + 1e-300)
        for i in range(nodes):
            part = (level[i] - low) * slope
            part = part if part > 0.0 else 0.0
            tail[i] += part if part < mass else mass
    for i in range(nodes):
        tail[i] = abs(math.log(tail[i])) if tail[i] > 0.0 else MAX_SURPRISE

    # Away from a kernel, surprise rises no faster than along that kernel's exponential tail.
    last = work["smooth"] - 1
    for i in range(last + 1):
        below[i] = max(below[i], _MIN_TAIL_SCALE * work["width"][i])
        above[i] = max(above[i], _MIN_TAIL_SCALE * work["width"][i])
    for i in range(1, nodes):
        if owner[i - 1] >= 0:
            tail[i] = min(tail[i], tail[i - 1] + (x[i] - x[i - 1]) / above[owner[i - 1]])
    for i in range(nodes - 2, -1, -1):
        if owner[i] < last:
            tail[i] = min(tail[i], tail[i + 1] + (x[i + 1] - x[i]) / below[owner[i] + 1])
    kde["tail_scale"][0], kde["tail_scale"][1] = below[0], above[last]

    for i in range(nodes):
        if work["in_gap"][i]:
            # Move the node to where the two tails meet, measuring from the steeper one.
            left, right = above[owner[i]], below[owner[i] + 1]
            gap = x[i + 1] - x[i - 1]
            top = (gap + left * tail[i - 1] + right * tail[i + 1]) / (left + right)
            if left < right:
                meet = x[i - 1] + left * (top - tail[i - 1])
            else:
                meet = x[i + 1] - right * (top - tail[i + 1])
            x[i], tail[i] = min(max(meet, x[i - 1]), x[i + 1]), top
        kde["node_mass"][i] = density[i] * (x[i + 1] - x[i - 1]) if density[i] > 0.0 else 0.0
        kde["surprise"][i] = min(tail[i], MAX_SURPRISE)
    for i in range(nodes, len(x)):
        x[i] = math.inf
    for i in range(len(kde["pivot"])):
        kde["pivot"][i] = x[i * BLOCK]


@step
def locate(kde: Record, value: float) -> int:
    """The last node at or below a value inside the table. Counting needs no branch."""
    block = 0
    for i in range(1, len(kde["pivot"])):
        block += kde["pivot"][i] <= value
    node = start = block * BLOCK
    for i in range(1, BLOCK):
        node += kde["x"][start + i] <= value
    return node
