"""Takes one part out of the detector, by replacing a function before anything is compiled."""

from oddwatch.operators.engine.jit import step
from oddwatch.operators.views import (
    LEVEL,
    MEAN,
    RANK,
    SPREAD,
    STEP,
    chance,
    extremes,
    forecast,
    scoring,
    timetable,
)

VIEWS = {"level": LEVEL, "step": STEP, "mean": MEAN, "rank": RANK, "spread": SPREAD}
PARTS = [*VIEWS, "shape", "order", "cycles", "timetable", "chance"]


def remove(part: str) -> None:
    if part in VIEWS:
        scoring.SCALAR_VIEWS = tuple(view for name, view in VIEWS.items() if name != part)
    elif part == "shape":
        extremes.ratio_nats = step(lambda seen, value, pace: 0.0)
    elif part == "order":
        scoring.JUMP = float("inf")
    elif part == "cycles":
        forecast.move_to = step(lambda ahead, local_time: None)
    elif part == "timetable":
        timetable.move_to = step(lambda table, local_time: None)
    else:
        chance.strongest = step(lambda state, z, floor: 1e6)
