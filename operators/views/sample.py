"""What a view is given, and how it describes what it gives back."""

import math
from typing import NamedTuple

import numpy as np

from oddwatch.operators.engine.jit import Record, step
from oddwatch.operators.lrkde import model as lrkde

# What a reason says of a fault that a measure leads.
VALUE, MEAN, LOUD, QUIET, STUCK, SHAPE, ORDER, ROUTINE, STAY = range(9)

# The reading in hand. Views work in a series' own unit, in which single precision is enough.
SAMPLE = np.dtype(
    [
        ("value", "f8"),  # in the user's units: origin + unit * x
        ("unit", "f8"),
        ("x", "f8"),
        ("step", "f8"),  # from the reading before
        ("resolution", "f8"),  # a change too small to mean anything
        ("low", "f8"),  # the range of x, faults aside
        ("high", "f8"),
        ("largest_step", "f8"),  # likewise
        ("error", "f8"),  # of the forecast; the error view sets it for those that follow
        ("count", "i8"),  # readings learned
        ("local_time", "f8"),
        ("cadence", "f8"),
        ("gap", "f8"),  # since the reading before, in cadences
        ("age", "f8"),  # event seconds of learning, with gaps cut short
        ("window", "f8"),
        ("frozen", "i4"),
        ("fault_seconds", "f8"),  # for which an incident has been kept from learning
        ("key_rested", "f8"),  # seconds since an incident opened in any field of its key
        ("rehearsed", "i4"),  # whether it is one of the first readings, which are gone over again
    ]
)


MIN_DENSITY_READINGS, MOST_SURPRISE = 64, 40.0


@step
def surprise(density: Record, value: float) -> float:
    """LR-KDE's, as a measure. Far beyond the tails its size says nothing more."""
    if lrkde.weight(density) < MIN_DENSITY_READINGS:
        return math.nan
    return min(lrkde.surprise(density, value), MOST_SURPRISE)


@step
def present(mean: float, latest: float) -> float:
    """A short mean of departures, as far as the latest still bears it out."""
    return min(max(mean, min(1.5 * latest, 0.0)), max(1.5 * latest, 0.0))


@step
def toward(estimate: float, usual: float, noise: float) -> float:
    """A rough estimate, brought as near to the usual value as its noise allows."""
    return min(max(usual, estimate - noise), estimate + noise)


class Measure(NamedTuple):
    """One number for each reading. NaN says that the view cannot tell yet."""

    name: str
    says: int
    signed: bool = False  # whether low is as strange as high
    floor: float | None = None  # a difference that means nothing; None for the series' resolution
    plain: float = 0.0  # for one that has no units: a value that is plainly high in any series
    slow: bool = False  # whether it takes more than 32 readings to rise in full
    instant: bool = False  # whether it falls as soon as a fault ends, and so can keep it open
