"""A series' last readings with their band, which are the evidence of an incident.

While one is open, the readings before it stay, and its own are thinned to fit. In warm-up the
same places hold the first readings.
"""

import numpy as np

from oddwatch.operators.engine.jit import Record, step

BEFORE = DURING = 64
# The band is kept as distances from the value, in the series' unit.
POINT = np.dtype([("time", "f8"), ("value", "f8"), ("band", "f4", (3,))])
TRACE = np.dtype(
    [
        ("count", "i8"),  # of readings outside incidents, which go round the first places
        ("kept", "i4"),  # of those inside
        ("doublings", "i4"),  # each of these stands for 2 to this power
        ("skipped", "i8"),
        ("points", POINT, (BEFORE + DURING,)),
    ]
)


@step
def _write(point: Record, now: Record, unit: float) -> None:
    band, value = point["band"], now["value"]
    point["time"], point["value"] = now["time"], value
    band[0], band[1] = (now["expected"] - value) / unit, (now["low"] - value) / unit
    band[2] = (now["high"] - value) / unit


@step
def add(trace: Record, now: Record, unit: float, in_incident: bool) -> None:
    """Of the readings that share a place, the one furthest from its forecast is kept."""
    points = trace["points"]
    if not in_incident:
        for at in range(trace["kept"]):
            points[(trace["count"] + at) % BEFORE] = points[BEFORE + at]
        trace["count"] += trace["kept"] + 1
        trace["kept"] = trace["doublings"] = trace["skipped"] = 0
        _write(points[(trace["count"] - 1) % BEFORE], now, unit)
        return
    if trace["skipped"] == 0:
        if trace["kept"] == DURING:
            for at in range(DURING // 2):
                pair = BEFORE + 2 * at
                later = abs(points[pair + 1]["band"][0]) > abs(points[pair]["band"][0])
                points[BEFORE + at] = points[pair + (later and at > 0)]
            trace["kept"], trace["doublings"] = DURING // 2, trace["doublings"] + 1
        trace["kept"] += 1
    point = points[BEFORE + trace["kept"] - 1]
    if trace["skipped"] == 0 or abs(now["expected"] - now["value"]) > unit * abs(point["band"][0]):
        _write(point, now, unit)
    trace["skipped"] = (trace["skipped"] + 1) & (1 << trace["doublings"]) - 1
