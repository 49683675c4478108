"""Sees a series stop repeating itself, whatever its period.

For each lag it keeps a fading distance between the last readings and those that long before. The
least is the distance to the most similar stretch of the recent past, and what followed that
stretch is a forecast.
"""

import math

import numpy as np

from oddwatch.operators.engine.jit import Record, step
from oddwatch.operators.views.sample import SHAPE, VALUE, Measure

MEASURES = (
    Measure("echo_error", VALUE),
    Measure("echo_1", SHAPE),
    Measure("echo_8", SHAPE, slow=True),
)
LAGS = 256
NEAREST = 16  # points; a shorter lag would compare a fault with itself
KEPT = np.float32(1 - 1 / 12)
WHOLE = 12  # points before the distances mean something

_SCALE = np.dtype(
    [
        ("sum", "f8"),  # of the readings of the next point
        ("readings", "i8"),
        ("count", "i8"),  # points
        ("whole", "i8"),  # those since the last gap or fault
        ("lag", "i8"),  # the best
        ("distance", "f8"),
        ("weight", "f8"),  # of the points in it
        ("error", "f8"),
        ("points", "f4", (LAGS,)),  # a ring that is written backwards
        ("squares", "f4", (LAGS,)),
    ]
)
STATE = np.dtype([("scales", _SCALE, (2,))])


@step
def _update(squares: np.ndarray, points: np.ndarray, x: np.float32) -> None:
    for i in range(len(squares)):
        away = x - points[i]
        squares[i] = KEPT * squares[i] + away * away


@step
def _least(squares: np.ndarray) -> int:
    """Floats that are not negative sort as their bits do, so the low bits can carry the place."""
    bits, best = squares.view(np.int32), np.int32(0x7FFFFFFF)
    for i in range(len(bits)):
        best = min(best, np.int32(bits[i] & ~(LAGS - 1) | i))
    return int(best) & LAGS - 1


@step
def _measure(scale: Record, x: float, readings: int, disturbed: bool) -> float:
    scale["sum"] += x
    scale["readings"] += 1
    if scale["readings"] >= readings:
        point, points, squares = (
            np.float32(scale["sum"] / readings),
            scale["points"],
            scale["squares"],
        )
        newest, known = -scale["count"] & LAGS - 1, min(scale["count"] - WHOLE, LAGS)
        echoed = points[newest + scale["lag"] & LAGS - 1]
        scale["error"] = abs(point - echoed)
        scale["weight"] = KEPT * scale["weight"] + 1
        _update(squares[: LAGS - newest], points[newest:], point)
        _update(squares[LAGS - newest :], points[:newest], point)
        if known > NEAREST:
            scale["lag"] = NEAREST + _least(squares[NEAREST:known])
            scale["distance"] = math.sqrt(squares[scale["lag"]] / scale["weight"])
        points[newest - 1 & LAGS - 1] = echoed if disturbed else point  # so that no fault is kept
        scale["sum"] = scale["readings"] = 0
        scale["count"] += 1
        scale["whole"] += 1
    return scale["distance"] if scale["whole"] >= WHOLE and scale["count"] > 64 else math.nan


@step
def measure(echo: Record, sample: Record, out: Record) -> None:
    disturbed = sample["disturbed"] != 0
    distance = out["echo_1"] = _measure(echo["scales"][0], sample["x"], 1, disturbed)
    out["echo_error"] = echo["scales"][0]["error"] + 0 * distance
    out["echo_8"] = _measure(echo["scales"][1], sample["x"], 8, disturbed)


@step
def restart(echo: Record) -> None:
    for at in range(2):
        scale = echo["scales"][at]
        scale["whole"] = scale["weight"] = scale["sum"] = scale["readings"] = 0
        for lag in range(LAGS):
            scale["squares"][lag] = 0.0
