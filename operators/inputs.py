"""What library users pass to the detector, checked and put in columns."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from operators.readings import Readings


def as_seconds(times: Any) -> NDArray[np.float64]:
    if isinstance(times, list | tuple):
        times = np.array([t.timestamp() if hasattr(t, "timestamp") else t for t in times])
    if hasattr(times, "dtype") and times.dtype.kind == "M":
        stamps = np.atleast_1d(np.asarray(times, "datetime64[ns]"))
        return (stamps - np.datetime64(0, "ns")) / np.timedelta64(1, "s")
    if hasattr(times, "timestamp"):
        times = times.timestamp()
    return np.array(times, np.float64, ndmin=1)


def as_readings(keys: Any, times: Any, values: Any) -> Readings:
    """See `Detector.update`. Raises ValueError, naming the fault."""
    try:
        seconds = as_seconds(times)
        if isinstance(values, Mapping) or hasattr(values, "columns"):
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
    if isinstance(keys, str | int):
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
    if not np.isfinite(seconds).all():
        raise ValueError("times must be finite")

    present = np.isfinite(table).reshape(rows, len(names))
    starts = np.zeros(rows + 1, np.int64)
    np.cumsum(present.sum(axis=1), out=starts[1:])
    fields = np.nonzero(present)[1].astype(np.int32)
    readings = Readings(keys, seconds, starts, names, fields, table.reshape(present.shape)[present])
    if len(fields) < present.size:
        return readings.take(np.flatnonzero(present.any(axis=1)))
    return readings
