"""A series' own origin and unit, which are settled from its first readings.

Those are only kept at first, and then gone over together, so that garbage among them can be told
from the rest.
"""

import math

import numpy as np

from oddwatch.operators.engine.jit import Record, step
from oddwatch.operators.series import quantity as quantities
from oddwatch.operators.series.quantity import ANGLE, COUNTER, TURN, UNDECIDED, wrapped
from oddwatch.operators.series.trace import BEFORE, DURING

FIRST_READINGS = BEFORE + DURING
WARM_UP = 150  # readings
LARGEST = 1e100  # readings are held within this, so that squares do not overflow
LARGEST_X = 1e15  # likewise, in single precision
SUSPECT, GARBAGE = 3.0, 30.0  # ranges beyond the range of the first readings
CONSTANT_SHARE = 5e-4  # of its value: the resolution of a series that has never changed
RESOLUTION = 0.3  # of a small step
WRAPPED_SHARE = 0.85  # an angle's steps, taken the shorter way round, shrink at least to this

SCALE = np.dtype(
    [
        ("kept", "i8"),  # of the first readings
        ("count", "i8"),  # readings learned
        ("age", "f8"),
        ("origin", "f8"),
        ("unit", "f8"),  # 0 while every reading has been 0
        ("x", "f8"),  # the last reading, and its time
        ("time", "f8"),
        ("small_step", "f8"),  # about the tenth percentile of those that are not 0
        ("low", "f8"),  # of the first readings
        ("high", "f8"),
    ]
)


@step
def is_ready(scale: Record) -> bool:
    return scale["count"] >= WARM_UP


@step
def _angle_origin(points: np.ndarray) -> tuple[float, bool]:
    """The direction in which the readings lie, and whether they behave as angles."""
    east = north = plain = shorter = 0.0
    wraps = 0
    for at in range(len(points)):
        value, before = points[at]["value"], points[max(at - 1, 0)]["value"]
        east += math.sin(math.radians(value))
        north += math.cos(math.radians(value))
        plain, shorter = plain + abs(value - before), shorter + abs(wrapped(value - before))
        wraps += abs(value - before) > TURN - 30
    origin = np.floor(math.degrees(math.atan2(east, north)) % TURN)
    return origin, wraps >= 2 and shorter < WRAPPED_SHARE * plain


@step
def settle(
    scale: Record,
    quantity: Record,
    chosen: int,
    points: np.ndarray,
    cadence: float,
    ordered: np.ndarray,
) -> None:
    """Set the origin and unit by the first readings. `ordered` is scratch."""
    origin = 0.0
    if chosen == ANGLE or (chosen == UNDECIDED and quantity["wraps"] >= 0):
        origin, is_angle = _angle_origin(points)
        if is_angle and quantity["sort"] != COUNTER:
            quantity["sort"] = ANGLE
    quantity["span"], count = 0.0, 0
    for at in range(len(points)):
        value = min(max(points[at]["value"], -LARGEST), LARGEST)
        watched = quantities.convert(quantity, value, points[at]["time"], cadence, origin, 0.0)
        if not math.isnan(watched):
            place = count
            while place and ordered[place - 1] > watched:
                ordered[place], place = ordered[place - 1], place - 1
            ordered[place], count = watched, count + 1
    low, middle, high = ordered[count // 20], ordered[count // 2], ordered[count - 1 - count // 20]
    quantity["span"] = 0.0
    scale["origin"] = middle if count else 0.0
    scale["unit"] = (high - low or CONSTANT_SHARE * abs(middle)) if count else 0.0
    scale["low"], scale["high"] = (
        (low - middle) / (scale["unit"] or 1.0),
        (high - middle) / (scale["unit"] or 1.0),
    )
    scale["x"] = scale["small_step"] = scale["count"] = 0
    scale["time"] = points[0]["time"]


@step
def to_x(scale: Record, watched: float) -> float:
    scale["unit"] = scale["unit"] or abs(watched)
    x = (watched - scale["origin"]) / (scale["unit"] or 1.0)
    return min(max(x, -LARGEST_X), LARGEST_X)


@step
def ranges_out(scale: Record, x: float) -> float:
    """How far one of the first readings lies beyond the rest."""
    reach = scale["high"] - scale["low"]
    return max(x - scale["high"], scale["low"] - x) / reach if reach > 0 else 0.0


@step
def resolution(scale: Record, x: float) -> float:
    """A rounded series is allowed its steps. A constant one has no scale but its own size."""
    if scale["small_step"] > 0:
        return RESOLUTION * scale["small_step"]
    return min(
        CONSTANT_SHARE * abs(scale["origin"] / (scale["unit"] or 1.0)) or math.inf, abs(x) / 16
    )


@step
def note_step(scale: Record, moved: float) -> None:
    size = abs(moved)
    if size:
        small = scale["small_step"] or size
        scale["small_step"] = max(0.9 * small, size) if size < small else min(1.012 * small, size)
