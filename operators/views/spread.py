"""Sees forecast errors that are larger or smaller than they were lately, or are at this hour."""

import math

import numpy as np

from oddwatch.operators.engine.jit import Record, step
from oddwatch.operators.views.sample import LOUD, QUIET, VALUE, Measure

MEASURES = (
    Measure("error_lately", VALUE, signed=True, floor=0.3, plain=8.0),
    Measure("error_hourly", VALUE, signed=True, floor=0.3, plain=8.0),
    Measure("loud_8", LOUD),
    Measure("louder", LOUD, floor=0.1, plain=3.0),
    Measure("quiet", QUIET, floor=0.1, plain=4.0, slow=True, instant=True),
)
# Each is a mean size of the errors.
STATE = np.dtype(
    [
        ("size_8", "f8"),
        ("size_32", "f8"),
        ("size_128", "f8"),
        ("usual", "f8"),  # faults aside, as are those for each hour
        ("hour", "i8"),
        ("by_hour", "f4", (24,)),
    ]
)
USUAL_READINGS = 1024
HOUR_VISITS = 5.0


@step
def measure(spread: Record, sample: Record, out: Record) -> None:
    error, size = sample["error"], abs(sample["error"])
    least = sample["resolution"] + 0.05 * spread["usual"] + 1e-30
    spread["hour"] = math.floor(min(max(sample["local_time"] / 3600, -1e18), 1e18)) % 24
    hourly = spread["by_hour"][spread["hour"]] or spread["usual"]
    out["error_lately"] = error / (spread["size_32"] + least)
    out["error_hourly"] = error / (hourly + 0.1 * spread["usual"] + least)
    spread["size_8"] += (size - spread["size_8"]) / 6
    spread["size_32"] += (size - spread["size_32"]) / 20
    spread["size_128"] += (size - spread["size_128"]) / 96
    out["loud_8"] = spread["size_8"]
    out["louder"] = (spread["size_8"] + least) / (spread["size_128"] + least)
    out["quiet"] = (spread["usual"] + least) / (spread["size_32"] + least)


@step
def learn(spread: Record, sample: Record) -> None:
    size, by_hour, hour = abs(sample["error"]), spread["by_hour"], spread["hour"]
    spread["usual"] += (size - spread["usual"]) / min(sample["count"], USUAL_READINGS)
    visits = min(1 + sample["age"] / 86400, HOUR_VISITS)
    share = min(sample["cadence"] / 3600, 0.5) / visits
    hourly = by_hour[hour] or spread["usual"]
    by_hour[hour] = hourly + share * (size - hourly)


@step
def restart(spread: Record) -> None:
    spread["size_8"] = spread["size_32"] = spread["size_128"] = spread["usual"]
