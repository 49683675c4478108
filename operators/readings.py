"""The columnar batch that every source of readings builds and the detector takes."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

OWNER_MARK = "@@"  # `value@@p7` is the field `value` of one of the devices that share a key


@dataclass(slots=True)
class Readings:
    """Rows in arrival order. A row is one key at one time, with a reading for each of its fields.

    Row `i` owns the readings `starts[i]:starts[i + 1]` of `fields` and `values`, and names no
    field twice. Times and values are finite.
    """

    keys: list[str]
    times: NDArray[np.float64]  # epoch seconds, one for each row
    starts: NDArray[np.int64]  # one more than there are rows
    field_names: list[str]
    fields: NDArray[np.int32]  # indexes into field_names
    values: NDArray[np.float64]

    def __len__(self) -> int:
        return len(self.keys)

    def take(self, rows: NDArray[np.int64]) -> "Readings":
        """The given rows, in the given order."""
        counts = self.starts[rows + 1] - self.starts[rows]
        starts = np.zeros(len(rows) + 1, np.int64)
        np.cumsum(counts, out=starts[1:])
        cells = np.repeat(self.starts[rows] - starts[:-1], counts) + np.arange(starts[-1])
        keys = list(map(self.keys.__getitem__, rows.tolist()))
        return Readings(
            keys, self.times[rows], starts, self.field_names, self.fields[cells], self.values[cells]
        )
