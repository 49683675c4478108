"""A density as plain data: the whole window, its recent part, and the drift between the two."""

from typing import Any

import numpy as np

from oddwatch.operators.lrkde.density import Array, Density
from oddwatch.operators.lrkde.layout import WINDOW_PANES
from oddwatch.operators.lrkde.panes import overlap

_PROBABILITIES = np.array([0.01, 0.05, 0.25, 0.5, 0.75, 0.95, 0.99])
_NAMES = [f"p{round(100 * p):02}" for p in _PROBABILITIES]
_MIN_READINGS = 16  # on each side of a comparison


def _shortened(numbers: Array, sizes: Array) -> list[float]:
    """Rounded to a thousandth of their sizes or finer, which halves their length as text."""
    scale = 10.0 ** (3 - np.floor(np.log10(np.maximum(sizes, 1e-200))))
    return np.where(
        sizes > 1e-200 + 1e-11 * abs(numbers), np.rint(numbers * scale) / scale, numbers
    ).tolist()


def _describe(density: Density) -> dict[str, Any]:
    x, heights = density.curve()
    gaps = np.full(len(x) + 1, np.inf)
    gaps[1:-1] = x[1:] - x[:-1]
    quantiles = density.quantile(_PROBABILITIES).tolist() if density.count else []
    return {
        "count": round(density.count),
        "quantiles": dict(zip(_NAMES, quantiles, strict=False)),
        "modes": [{"value": value, "mass": round(mass, 4)} for value, mass in density.modes()],
        "x": _shortened(x, np.minimum(gaps[1:], gaps[:-1])),
        "density": _shortened(heights, heights),
    }


def _changes(density: Density) -> dict[str, Any]:
    """Recent means the whole panes that come nearest to an eighth of the time held."""
    kde = density.record
    clock, window = float(kde["clock"]), float(kde["window"])
    wanted = min(window, clock - float(kde["started"])) / WINDOW_PANES
    shares = overlap(kde, clock - window, clock)
    newer = (kde["count"][: kde["kernels"]].sum(0) * shares).cumsum().tolist()
    ages = (clock - kde["pane_first"]).tolist()
    cuts = [i for i, held in enumerate(newer) if _MIN_READINGS <= held <= newer[-1] - _MIN_READINGS]
    if not cuts:
        return {"recent": None, "drift": None}
    cut = min(cuts, key=lambda i: abs(ages[i] - wanted))
    recent = shares.copy()
    recent[cut + 1 :] = 0.0
    return {
        "recent": {"seconds": round(ages[cut], 3), **_describe(density.part(recent))},
        "drift": round(density.drift(recent, shares - recent), 4),
    }


def summarise(kdes: np.ndarray) -> dict[str, Any]:
    """Describe the one estimator in an array."""
    density = Density(kdes)
    regions = [
        {"low": low, "high": high, "mass": round(mass, 4), "bandwidth": float(f"{bandwidth:.4g}")}
        for low, high, mass, bandwidth in density.regions()
    ]
    return {**_describe(density), "regions": regions, **_changes(density)}
