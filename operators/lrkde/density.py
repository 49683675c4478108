"""An estimator at one moment, fitted afresh on a copy, so that looking changes nothing."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from oddwatch.operators import checks
from oddwatch.operators.engine.jit import kernel
from oddwatch.operators.lrkde import model
from oddwatch.operators.lrkde.layout import workspace_dtype
from oddwatch.operators.lrkde.modes import bumps

Array = NDArray[np.float64]

_POINT_WIDTH = 0.02  # of a point mass as drawn, over its tail scale


class Mode(NamedTuple):
    value: float
    mass: float


class Region(NamedTuple):
    low: float
    high: float
    mass: float
    bandwidth: float


@kernel
def _refit(kdes: np.ndarray, works: np.ndarray) -> None:
    model.upkeep(kdes[0], works[0], kdes[0]["pane_opened"], np.bool_(True))


@kernel
def _quantiles(kdes: np.ndarray, asked: Array) -> None:
    for i in range(len(asked)):
        asked[i] = model.quantile(kdes[0], asked[i])


@kernel
def _cdfs(kdes: np.ndarray, asked: Array) -> None:
    for i in range(len(asked)):
        asked[i] = model.cdf(kdes[0], asked[i])


@kernel
def _surprises(kdes: np.ndarray, asked: Array) -> None:
    for i in range(len(asked)):
        asked[i] = model.surprise(kdes[0], asked[i])


def as_numbers(name: str, given: ArrayLike) -> Array:
    """A new array of floats, none of them NaN."""
    numbers = checks.floats(name, given).copy()
    missing = np.isnan(numbers)
    if missing.any():
        raise ValueError(f"{name} must not be NaN or missing, as item {missing.argmax()} is")
    return numbers


class Density:
    """The readings of a window, or of a part of it. Later readings do not change it.

    Each query takes a number and returns one, or takes an array and returns one of its shape.
    """

    def __init__(self, kdes: np.ndarray) -> None:
        """Of the one estimator in an array."""
        self._kdes = np.frombuffer(bytearray(kdes.tobytes()), kdes.dtype)
        self._works = np.zeros(1, workspace_dtype(*kdes.dtype["count"].shape))
        _refit(self._kdes, self._works)
        self.record = self._kdes[0]
        self.count = float(self.record["weight"])

    def __repr__(self) -> str:
        return f"<Density of {self.count:,.0f} readings>"

    def weights(self, shares: Array) -> Array:
        """Each kernel's readings, given the share that counts of each pane."""
        return self.record["count"][: self.record["kernels"]] @ shares

    def part(self, shares: Array) -> "Density":
        """The density of a share of each pane."""
        kdes = np.frombuffer(bytearray(self._kdes.tobytes()), self._kdes.dtype)
        kde = kdes[0]
        # Rounding the running total leaves whole readings, and moves none past a neighbour.
        running = self.weights(shares).cumsum().round()
        running[1:] -= running[:-1].copy()
        kde["count"][:] = 0
        kde["count"][: len(running), 0] = running
        kde["window"] = math.inf
        return Density(kdes)

    def drift(self, shares: Array, other_shares: Array) -> float:
        """The most by which two parts differ in the mass of any one interval: Kuiper's distance."""
        one, other = self.weights(shares).cumsum(), self.weights(other_shares).cumsum()
        apart = one / one[-1] - other / other[-1]
        return min(float(apart.max() - apart.min()), 1.0)

    def pdf(self, x: ArrayLike) -> Any:
        """The height of `curve`."""
        return np.interp(self._asked("x", x), *self.curve(), left=0.0, right=0.0)

    def cdf(self, x: ArrayLike) -> Any:
        """The mass at or below x."""
        return self._answer(_cdfs, self._asked("x", x))

    def quantile(self, p: ArrayLike) -> Any:
        """The lowest value with mass p at or below it."""
        asked = self._asked("p", p)
        if ((asked < 0) | (asked > 1)).any():
            raise ValueError("p must be from 0 to 1")
        return self._answer(_quantiles, asked)

    def score(self, x: ArrayLike) -> Any:
        """−ln of the mass at densities no higher than at x. It keeps rising beyond the data."""
        return self._answer(_surprises, self._asked("x", x))

    def point_masses(self) -> list[Mode]:
        """The values that repeat exactly, and too often to be part of a smooth density."""
        kde, points = self.record, self.record["points"]
        return list(map(Mode, kde["point"][:points].tolist(), kde["point_mass"].tolist()))

    def modes(self) -> list[Mode]:
        """Point masses, and the bumps that sampling noise cannot explain, in ascending order."""
        smooth = bumps(self.record, self._works[0])
        return sorted(self.point_masses() + [Mode(*bump) for bump in smooth])

    def regions(self) -> list[Region]:
        """The local regions of the smooth part, in ascending order."""
        work = self._works[0]
        low, high, weight, bandwidth = (
            work[f"region_{name}"][: work["regions"]].tolist()
            for name in ("low", "high", "weight", "bandwidth")
        )
        return list(map(Region, low, high, [each / self.count for each in weight], bandwidth))

    def curve(self) -> tuple[Array, Array]:
        """x and density of a polyline of area 1. A point mass is drawn as a narrow triangle."""
        kde = self.record
        nodes, points = kde["nodes"], kde["points"]
        x, density = kde["x"][:nodes].copy(), self._works[0]["density"][:nodes].copy()
        if not points:
            return x, density
        centres = kde["point"][:points]
        half = np.maximum(_POINT_WIDTH * kde["point_scale"][:points], 4 * np.spacing(abs(centres)))
        corners = np.column_stack([centres - half, centres, centres + half])
        grid = np.union1d(x, corners)
        heights = np.interp(grid, x, density) if nodes else np.zeros(len(grid))
        for triangle, mass in zip(corners, kde["point_mass"], strict=False):
            heights += np.interp(grid, triangle, [0.0, 2 * mass / (triangle[2] - triangle[0]), 0.0])
        return grid, heights

    def _asked(self, name: str, given: ArrayLike) -> Array:
        if not self.count:
            raise ValueError("there are no readings to estimate a density from")
        return as_numbers(name, given)

    def _answer(self, query: Callable[[np.ndarray, Array], None], asked: Array) -> Any:
        query(self._kdes, asked.reshape(-1))
        return asked[()]
