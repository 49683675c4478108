"""What a density looks like, for people: quantiles, modes, regions and a curve."""

import math
from itertools import pairwise
from typing import Any

import numpy as np

from operators.jit import Record, kernel
from operators.lrkde.bandwidth import ROUGHNESS
from operators.lrkde.layout import workspace_dtype
from operators.lrkde.model import quantile, upkeep

_PROBABILITIES = np.array([0.01, 0.05, 0.25, 0.5, 0.75, 0.95, 0.99])
_NAMES = [f"p{round(100 * p):02}" for p in _PROBABILITIES]
_POINT_WIDTH = 0.02  # of a point mass as drawn, over its tail scale
_MODE_ERRORS = 3.5  # standard errors by which a mode must rise above its valley
_MODE_MASS = 0.005


@kernel
def _refit(kdes: np.ndarray, works: np.ndarray, p: np.ndarray, quantiles: np.ndarray) -> None:
    kde = kdes[0]
    upkeep(kde, works[0], kde["pane_opened"], np.bool_(True))
    for i in range(len(p)):
        quantiles[i] = quantile(kde, p[i])


def summarise(kdes: np.ndarray) -> dict[str, Any]:
    """Describe the one estimator in an array, fitted afresh on a copy."""
    copy = np.frombuffer(bytearray(kdes.tobytes()), kdes.dtype)
    works = np.zeros(1, workspace_dtype(kdes.dtype["mean"].shape[0]))
    quantiles = np.empty(len(_PROBABILITIES))
    _refit(copy, works, _PROBABILITIES, quantiles)
    kde, work = copy[0], works[0]
    x, density = curve(kde)
    columns = ("region_low", "region_high", "region_weight", "region_bandwidth")
    regions = zip(*(work[name][: work["regions"]].tolist() for name in columns), strict=True)
    total = float(kde["weight"])
    return {
        "count": round(total),
        "quantiles": dict(zip(_NAMES, quantiles.tolist(), strict=True)) if total else {},
        "modes": _modes(kde, work),
        "regions": [
            {"low": low, "high": high, "mass": weight / total, "bandwidth": bandwidth}
            for low, high, weight, bandwidth in regions
        ],
        "x": x.tolist(),
        "density": density.tolist(),
    }


def curve(kde: Record) -> tuple[np.ndarray, np.ndarray]:
    """The last fit as a polyline of area 1. A point mass is drawn as a narrow triangle."""
    nodes, points = kde["nodes"], kde["points"]
    x = kde["x"][:nodes]
    mass, density = kde["node_mass"][:nodes][1:-1], np.zeros(nodes)
    np.divide(mass, x[2:] - x[:-2], out=density[1:-1], where=mass > 0)
    if not points:
        return x, density
    centres = kde["point"][:points]
    half = np.maximum(_POINT_WIDTH * kde["point_scale"][:points], 4 * np.spacing(np.abs(centres)))
    corners = np.column_stack([centres - half, centres, centres + half])
    grid = np.union1d(x, corners)
    heights = np.interp(grid, x, density) if nodes else np.zeros(len(grid))
    for triangle, share in zip(corners, kde["point_mass"], strict=False):
        heights += np.interp(grid, triangle, [0.0, 2 * share / (triangle[2] - triangle[0]), 0.0])
    return grid, heights


def _modes(kde: Record, work: Record) -> list[dict[str, float]]:
    """Point masses, and the bumps that sampling noise cannot explain, each with its mass."""
    nodes, points = kde["nodes"], kde["points"]
    modes = list(
        zip(kde["point"][:points].tolist(), kde["point_mass"][:points].tolist(), strict=True)
    )
    # The root of a density estimate has a standard error that does not depend on its height.
    root = np.sqrt(work["density"][:nodes]).tolist()
    bandwidth, total = work["node_bandwidth"], float(kde["weight"])
    peaks = [i for i in range(1, nodes - 1) if root[i - 1] < root[i] >= root[i + 1]]

    def valley(left: int, right: int) -> int:
        return root.index(min(root[left:right]), left)

    def stands_out(left: int, right: int) -> bool:
        lower = min(left, right, key=root.__getitem__)
        bottom = valley(left, right)
        h = min(bandwidth[lower], bandwidth[bottom] or math.inf)
        error = math.sqrt(ROUGHNESS / (2 * total * h))
        return root[lower] - root[bottom] > _MODE_ERRORS * error

    kept: list[int] = []
    for peak in peaks:
        while kept and not stands_out(kept[-1], peak):
            peak = max(kept.pop(), peak, key=root.__getitem__)
        kept.append(peak)
    borders = [0, *(valley(*pair) for pair in pairwise(kept)), nodes - 1]
    for peak, (start, stop) in zip(kept, pairwise(borders), strict=False):
        mass = float(kde["cumulative"][stop] - kde["cumulative"][start])
        if mass >= _MODE_MASS:
            modes.append((float(kde["x"][peak]), mass))
    return [{"value": value, "mass": mass} for value, mass in sorted(modes)]
