"""What library users pass to LRKDE and TRACDS, checked. A fault is a ValueError that names it."""

import math
from collections.abc import Sequence
from datetime import timedelta
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from oddwatch.operators.inputs import as_seconds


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
    """Whatever is missing becomes NaN. The result may be the array given."""
    if type(values) is np.ndarray and values.dtype == np.float64 and values.flags.carray:
        return values
    try:
        array = np.asanyarray(values)
        if array.dtype == object and hasattr(values, "isna"):  # pandas' NA is no float
            array = values.to_numpy(object, na_value=math.nan)
        if array.dtype.kind in "cMm":
            raise TypeError(f"they are {array.dtype}")
        filled = np.ma.filled(array.astype(np.float64, copy=False), math.nan)
    except (TypeError, ValueError, OverflowError) as error:
        raise ValueError(f"{name} must be real numbers, in equal rows: {error}") from None
    # Each other layout would be compiled afresh.
    return np.require(np.asarray(filled), requirements=["C", "A", "W"])


def times(given: Any) -> NDArray[np.float64]:
    try:
        return as_seconds(given)
    except (TypeError, ValueError, OverflowError) as error:
        raise ValueError(f"times must be epoch seconds or datetimes: {error}") from None


def duration(name: str, given: Any) -> float:
    """In seconds."""
    seconds = given
    if isinstance(given, timedelta):
        seconds = given.total_seconds()
    elif isinstance(given, np.timedelta64):
        seconds = given / np.timedelta64(1, "s")
    if not isinstance(seconds, Real) or isinstance(seconds, bool) or not float(seconds) > 0:
        raise ValueError(f"{name} must be a positive number of seconds or timedelta, not {given!r}")
    return float(seconds)
