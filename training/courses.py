"""What the panel and the last network are taught, and where their bars lie."""

from typing import NamedTuple


class Course(NamedTuple):
    """Weights are by the group of an example, and its families share them equally."""

    faults: dict[str, float]  # for all of a group's faults
    alarms: dict[str, float]  # for one false alarm a month; unless listed, as much as a fault
    unseen: dict[str, float]  # the chance that a label marks nothing that can be seen
    unlabelled: float  # and that a false alarm in a real series is a fault
    steps: int
    dropout: float  # of the measures, so that the rest can do without any one
    decay: float  # of the weights that measures do not share
    # How odds become rarity. `calibration.py` prints the rates that these give.
    bar: float
    by_pace: float
    by_haste: float
    by_youth: float
    slope: float


REAL = ("labelled", "varied", "healthy", "planted", "battered")

LIKELY = Course(
    faults={
        "labelled": 3.5,
        "varied": 4.5,
        "planted": 3.5,
        "battered": 1.2,
        "certain": 0.8,
        "faulty": 1.2,
        "waveform": 0.5,
    },
    alarms={
        "healthy": 0.7,
        "planted": 0.15,
        "battered": 0.1,
        "textbook": 4.0,
        "fast": 1.5,
        "quiet": 0.6,
        "certain": 0.2,
        "faulty": 0.3,
    },
    unseen={
        "labelled": 0.03,
        "varied": 0.03,
        "waveform": 0.02,
        "planted": 0.002,
        "battered": 0.002,
    },
    unlabelled=0.03,
    steps=2800,
    dropout=0.2,
    decay=5e-3,
    bar=-3.5,
    by_pace=0.45,
    by_haste=0.05,
    by_youth=1.3,
    slope=0.5,
)
CERTAIN = Course(
    faults={"certain": 6.0, "faulty": 1.0},
    alarms={
        **dict.fromkeys(REAL, 0.15),
        "healthy": 1.0,
        "waveform": 0.1,
        "textbook": 4.0,
        "fast": 12.0,
        "quiet": 2.0,
        "certain": 0.5,
        "faulty": 0.5,
    },
    unseen={"certain": 0.001, "faulty": 0.002},
    unlabelled=0.002,
    steps=2500,
    dropout=0.0,
    decay=5e-4,
    bar=-2.7,
    by_pace=0.4,
    by_haste=0.0,
    by_youth=1.3,
    slope=0.9,
)
SERIES = (LIKELY, CERTAIN)
JOINT = (
    LIKELY._replace(
        faults={"labelled": 6.0, "faulty": 2.0}, steps=1000, dropout=0.1, bar=-0.5, by_pace=0.3
    ),
    CERTAIN._replace(steps=1000, bar=0.0, by_pace=0.3),
)
