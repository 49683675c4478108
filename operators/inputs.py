"""What library users pass to the detector, checked and put in columns."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from oddwatch.operators.engine.jit import kernel
from oddwatch.operators.readings import Readings


def as_seconds(times: Any) -> NDArray[np.float64]:
    if isinstance(times, list | tuple):
        times = np.array([t.timestamp() if hasattr(t, "timestamp") else t for t in times])
    if hasattr(times, "dtype") and times.dtype.kind == "M":
        stamps = np.atleast_1d(np.asarray(times, "datetime64[ns]"))
        return (stamps - np.datetime64(0, "ns")) / np.timedelta64(1, "s")
    if hasattr(times, "timestamp"):
        times = times.timestamp()
    return np.array(times, np.float64, ndmin=1)


@kernel
def _gather(
    times: NDArray[np.float64],
    width: int,
    values: NDArray[np.float64],
    starts: NDArray[np.int64],
    fields: NDArray[np.int32],
) -> int:
    """Move the finite values to the front and count them. Gives -1 if a time is not finite."""
    cells = starts[0] = 0
    for row in range(len(times)):
        if not math.isfinite(times[row]):
            return -1
        for field in range(width):
            values[cells], fields[cells] = values[row * width + field], field
            cells += math.isfinite(values[cells])
        starts[row + 1] = cells
    return cells


def as_readings(keys: Any, times: Any, values: Any) -> Readings:
    """See `Detector.update`. Raises ValueError, naming the fault."""
    try:
        seconds = as_seconds(times)
        if hasattr(values, "keys") and getattr(values, "ndim", 2) == 2:
            names = [str(name) for name in values]
            table = np.column_stack(
                [np.array(values[name], np.float64, ndmin=1) for name in values]
            )
        else:
            table = np.array(values, np.float64, ndmin=1)
            names = ["value"] if table.ndim == 1 else [str(i) for i in range(table.shape[1])]
    except (TypeError, ValueError) as error:
        raise ValueError(f"times and values must be numbers, in equal columns: {error}") from None
    rows = len(seconds)
    if isinstance(keys, (str, int)):
        keys = [str(keys)] * rows
    else:
        keys = list(map(str, keys.tolist() if hasattr(keys, "tolist") else keys))
    if seconds.ndim != 1 or table.ndim > 2 or not len(keys) == rows == len(table):
        raise ValueError(
            f"keys, times and values must be equally long: they have the shapes "
            f"({len(keys)},), {seconds.shape} and {table.shape}"
        )
    if len(set(names)) < len(names):
        raise ValueError("field names must differ")

    flat = table.ravel()  # of our own copy
    starts, fields = np.empty(rows + 1, np.int64), np.empty(len(flat), np.int32)
    cells = _gather(seconds, len(names), flat, starts, fields)
    if cells < 0:
        raise ValueError("times must be finite")
    if cells == len(flat) and names:
        return Readings(keys, seconds, starts, names, fields, flat)
    readings = Readings(keys, seconds, starts, names, fields[:cells], flat[:cells])
    return readings.take(np.flatnonzero(np.diff(starts)))
