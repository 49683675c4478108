"""Event time that one stray timestamp cannot move."""

import numpy as np
from numpy.typing import NDArray

from oddwatch.operators.engine.jit import Record, step

# What a reading's time means for its stream.
IN_STEP = 0  # it follows the reading before
AFTER_GAP = 1  # it confirms a jump, so the stream goes on from here
UNCONFIRMED = 2  # it lies far ahead: a gap, or a stray timestamp
LATE = 3

JUMP_CADENCES = 16.0  # further ahead than this needs confirming
REWIND_READINGS = 32  # this many late readings in a row mean that the sender's clock was set back

CLOCK = np.dtype(
    [
        ("time", "f8"),  # the latest time that is believed
        ("claimed", "f8"),  # the time of the reading before, believed or not
        ("cadence", "f8"),  # mean seconds between readings
        ("gap", "f8"),  # how far the last reading moved `time`, up to the one that began a jump
        ("count", "i8"),
        ("late_run", "i8"),
    ]
)


@step
def advance(clock: Record, time: float) -> int:
    """Take a reading's time, and say how it stands to those before."""
    claimed, clock["claimed"] = clock["claimed"], time
    clock["count"] += 1
    clock["gap"] = 0.0
    if clock["count"] == 1:
        clock["time"] = time
        return AFTER_GAP

    gap = time - clock["time"]
    if gap < 0:
        clock["late_run"] = clock["late_run"] + 1 if time >= claimed else 1
        if clock["late_run"] < min(REWIND_READINGS, clock["count"] - 1):
            return LATE
        clock["time"], clock["late_run"] = time, 0
        return AFTER_GAP

    clock["late_run"] = 0
    limit = JUMP_CADENCES * clock["cadence"]
    standing = IN_STEP
    if gap > limit:
        if not clock["time"] < claimed <= time:
            return UNCONFIRMED
        # The reading before jumped too. A stream that has slowed down does so at every reading,
        # and its cadence follows; a single outage counts for no more than an ordinary long gap.
        clock["gap"] = claimed - clock["time"]
        gap = min(clock["gap"], max(limit, time - claimed) or clock["gap"])
        if limit == 0:  # with nothing to go by, the very first time may be the stray one
            clock["gap"] = gap
        standing = AFTER_GAP
    else:
        clock["gap"] = gap
    clock["cadence"] += (gap - clock["cadence"]) / min(max(clock["count"] - 2, 1), 64)
    clock["time"] = time
    return standing


@step
def event_clock(time: float, recent: NDArray[np.float64]) -> float:
    """A clock for all keys: the latest time that three rows in a row have reached.

    `recent` carries the clock and the last two times from one row to the next.
    """
    recent[0] = max(recent[0], min(time, recent[1], recent[2]))
    recent[1], recent[2] = recent[2], time
    return recent[0]
