"""The times of day at which a series jumps: a timer, a change of shift, a nightly job.

A daily profile has steps of a quarter of an hour, so it cannot say when in one a sharp edge comes,
and a job is seldom punctual. A jump is therefore expected wherever one came at about that time on
most of the last days.

Weakness: a fault no larger than the usual jump is seen only once that time has passed.
"""

import numpy as np

from oddwatch.operators.engine.jit import Record, step
from oddwatch.operators.views.cycles import DAY_BIN_SECONDS, DAY_BINS, bin_number

DAYS = 7
SHARP = 8.0  # median changes from one reading to the next
# A jump may exceed those before by this ratio, and by this many median changes.
LARGER = 1.2
SLACK = 3.0
MAX_SHARE = 0.1  # of the bins; a series that jumps in more may do so at any time
NO_COINCIDENCE = 0.02
SIZE_KEPT = 0.9  # from one jump to the next

TIMETABLE = np.dtype(
    [
        ("bin", "i8"),  # of the reading in hand, counted from the epoch
        ("allowed", "f8"),  # the largest jump that is expected in it
        ("visiting", "i8"),  # the bin that is being learned
        ("largest", "f8"),  # its largest jump so far
        ("bins", "i8"),  # passed while learning, with gaps cut short
        ("share", "f8"),  # of recent visits, those that had a jump
        ("sizes", "f4", (DAY_BINS,)),
        ("days", "u1", (DAY_BINS,)),  # a bit for each visit that had a jump; the latest is lowest
    ]
)


@step
def move_to(timetable: Record, local_time: float) -> None:
    """Set `allowed`, going by this time's bin and its two neighbours."""
    number = bin_number(local_time, DAY_BIN_SECONDS)
    if number == timetable["bin"]:
        return
    jumps, size = 0, 0.0
    for offset in range(-1, 2):
        at = (number + offset) % DAY_BINS
        jumps, size = jumps | int(timetable["days"][at]), max(size, timetable["sizes"][at])
    known, count = min(int(timetable["bins"] + 2) // DAY_BINS, DAYS), 0
    for day in range(known):
        count += jumps >> day & 1
    usual = 2 * count > known and timetable["share"] < MAX_SHARE
    # Among many jumps, as of an hourly job, only those that never miss their bin stand out.
    always = ~int(timetable["days"][number % DAY_BINS]) & (1 << known) - 1 == 0
    usual |= always and timetable["share"] ** known < NO_COINCIDENCE
    timetable["bin"], timetable["allowed"] = number, LARGER * size if usual else 0.0


@step
def learn(timetable: Record, change: float, median_change: float) -> None:
    """Take a reading's change from the one before. A visit counts once it is over."""
    if timetable["visiting"] != timetable["bin"]:
        days, sizes = timetable["days"], timetable["sizes"]
        at, passed = timetable["visiting"] % DAY_BINS, timetable["bin"] - timetable["visiting"]
        if timetable["largest"] > 0 or days[at] == 0:
            sizes[at] = max(timetable["largest"], SIZE_KEPT * sizes[at] * (days[at] > 0))
        days[at] = days[at] % 128 * 2 + (timetable["largest"] > 0)
        timetable["bins"] += min(max(passed, 0), DAY_BINS // 8) if timetable["visiting"] else 0
        memory = min(timetable["bins"] + 1, 2 * DAY_BINS)
        timetable["share"] += ((timetable["largest"] > 0) - timetable["share"]) / memory
        timetable["visiting"], timetable["largest"] = timetable["bin"], 0.0
    if change > SHARP * median_change > 0:
        timetable["largest"] = max(timetable["largest"], min(change + SLACK * median_change, 1e38))


@step
def clear(timetable: Record) -> None:
    timetable["bin"] = timetable["visiting"] = timetable["bins"] = timetable["largest"] = 0
    for at in range(DAY_BINS):
        timetable["days"][at] = timetable["sizes"][at] = 0
