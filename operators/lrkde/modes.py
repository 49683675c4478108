"""Bump hunting: the peaks of a fit that sampling noise cannot explain."""

import math
from itertools import pairwise

import numpy as np

from oddwatch.operators.engine.jit import Record
from oddwatch.operators.lrkde.bandwidth import ROUGHNESS

_MODE_ERRORS = 3.5  # standard errors by which a mode must rise above its valley
_MODE_MASS = 0.005


def _summit(x: list[float], height: list[float]) -> float:
    """Where the parabola through three nodes peaks. The middle one is the highest."""
    before, after = x[1] - x[0], x[2] - x[1]
    rise, fall = (height[1] - height[0]) * after, (height[1] - height[2]) * before
    return x[1] + 0.5 * (after - (before + after) * (fall / (rise + fall)))


def bumps(kde: Record, work: Record) -> list[tuple[float, float]]:
    """The place of each peak of the smooth part, and the mass between its valleys."""
    nodes = int(kde["nodes"])
    # The root of a density estimate has a standard error that does not depend on its height.
    root = np.sqrt(work["density"][:nodes]).tolist()
    bandwidth, total = work["node_bandwidth"], float(kde["weight"])
    peaks = [i for i in range(1, nodes - 1) if root[i - 1] < root[i] >= root[i + 1]]

    def valley(left: int, right: int) -> int:
        return root.index(min(root[left:right]), left)

    def stands_out(left: int, right: int) -> bool:
        bottom = valley(left, right)
        for peak in (left, right):
            h = min(bandwidth[peak], bandwidth[bottom] or math.inf)
            if root[peak] - root[bottom] <= _MODE_ERRORS * math.sqrt(ROUGHNESS / (2 * total * h)):
                return False
        return True

    def strength(peak: int) -> float:
        """The root of the readings under a peak's kernel. A narrow spike is tall, but weak."""
        return root[peak] * math.sqrt(bandwidth[peak])

    kept: list[int] = []
    for peak in peaks:
        while kept and not stands_out(kept[-1], peak):
            peak = max(kept.pop(), peak, key=strength)
        kept.append(peak)
    borders = [0, *(valley(*pair) for pair in pairwise(kept)), nodes - 1]
    found = []
    for peak, (start, stop) in zip(kept, pairwise(borders), strict=False):
        mass = float(kde["cumulative"][stop] - kde["cumulative"][start])
        if mass >= _MODE_MASS:
            around = slice(peak - 1, peak + 2)
            found.append((_summit(kde["x"][around].tolist(), root[around]), mass))
    return found
