"""The density of a series, as it is published."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from oddwatch.operators.engine.jit import Record
from oddwatch.operators.events import SCHEMA, iso_time
from oddwatch.operators.lrkde.summary import summarise
from oddwatch.operators.rules import window_seconds
from oddwatch.operators.series.quantity import COUNTER
from oddwatch.operators.series.scale import is_ready


def summary(key: str, field: str, records: NDArray[np.void], rule: Record) -> dict[str, Any]:
    """Of the one series in `records`. For a counter, the density is that of its rate."""
    series = records[0]
    return {
        "schema": SCHEMA,
        "key": key,
        "field": field,
        "time": iso_time(float(series["clock"]["time"])),
        "window": float(window_seconds(rule, series["clock"]["cadence"])),
        "state": "ready" if is_ready(series["scale"]) else "warming_up",
        "measure": "rate_per_second" if series["quantity"]["sort"] == COUNTER else "value",
        **summarise(records["level"]["density"]),
    }
