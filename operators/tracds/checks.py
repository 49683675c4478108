"""What library users pass to TRACDS, checked. Every fault is a ValueError that names it."""

import math
from collections.abc import Sequence
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from operators.tracds.regimes import LARGEST_COORDINATE


def number(name: str, value: Any, *, positive: bool = False, most: float = 1e100) -> float:
    real = isinstance(value, Real) and not isinstance(value, bool)
    if not (real and 0 <= value <= most) or (positive and value == 0):
        span = "above 0 and at most" if positive else "from 0 to"
        raise ValueError(f"{name} must be a number {span} {most:g}, not {value!r}")
    return float(value)


def whole(name: str, value: Any, least: int, most: int) -> int:
    if (
        not isinstance(value, Integral)
        or isinstance(value, bool)
        or not least <= int(value) <= most
    ):
        raise ValueError(f"{name} must be a whole number from {least} to {most}, not {value!r}")
    return int(value)


def choice(name: str, value: Any, choices: Sequence[str]) -> str:
    if not isinstance(value, str) or value.lower() not in choices:
        raise ValueError(f"{name} must be one of {', '.join(choices)}, not {value!r}")
    return value.lower()


def floats(name: str, values: Any) -> NDArray[np.float64]:
    try:
        array = np.asanyarray(values)
        if array.dtype.kind in "cMm":
            raise TypeError(f"they are {array.dtype}")
        filled = np.ma.filled(array.astype(np.float64, copy=False), math.nan)
    except (TypeError, ValueError, OverflowError) as error:
        raise ValueError(f"{name} must be real numbers in equal rows: {error}") from None
    # Each other layout would be compiled afresh.
    return np.require(np.asarray(filled), requirements=["C", "A", "W"])


def points(values: Any, dimensions: int | None, name: str = "points") -> NDArray[np.float64]:
    array = floats(name, values)
    if array.shape == (0,):
        array = array.reshape(0, dimensions or 1)
    if array.ndim != 2 or array.shape[1] == 0:
        raise ValueError(
            f"{name} must have the shape (n, d), not {array.shape}: "
            "write one point as [point], and one series as values.reshape(-1, 1)"
        )
    if dimensions and array.shape[1] != dimensions:
        raise ValueError(f"{name} have {array.shape[1]} columns, and the model has {dimensions}")
    if (beyond := np.abs(array) > LARGEST_COORDINATE).any():
        row, column = np.argwhere(beyond)[0]
        raise ValueError(
            f"{name} must be NaN or within ±{LARGEST_COORDINATE:g}: "
            f"row {row}, column {column} is {array[row, column]}"
        )
    return array
