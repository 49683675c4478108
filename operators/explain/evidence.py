"""The readings and band around an incident."""

import math
from typing import Any

import numpy as np

from oddwatch.operators.engine.jit import Record
from oddwatch.operators.events import SCHEMA, Event
from oddwatch.operators.series.scale import FIRST_READINGS
from oddwatch.operators.series.trace import BEFORE


def evidence(event: Event, field: str, series: Record) -> dict[str, Any]:
    trace, kept = series["trace"], int(series["scale"]["kept"])
    points, count = trace["points"], int(trace["count"])
    if kept < FIRST_READINGS:
        points = points[max(kept - BEFORE, 0) : kept]
    else:
        before = np.arange(max(count - BEFORE, 0), count) % BEFORE
        points = points[np.r_[before, BEFORE : BEFORE + trace["kept"]]]
    with np.errstate(all="ignore"):
        bands = points["value"] + (series["scale"]["unit"] or 1.0) * points["band"].T.astype(float)
    columns = {"time": points["time"], "value": points["value"]}
    columns |= dict(zip(("expected", "low", "high"), bands, strict=True))
    return {"schema": SCHEMA, "id": event["id"], "key": event["key"], "field": field} | {
        name: [each if math.isfinite(each) else None for each in column.tolist()]
        for name, column in columns.items()
    }
