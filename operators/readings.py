"""The columnar batch that every source of readings builds and the detector takes."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain, repeat

import numpy as np
from numpy.typing import NDArray

# In what 0.1 stored, `value@@p7` is the field `value` from the device p7. No reader makes it now.
OWNER_MARK = "@@"

Texts = tuple[tuple[str, str], ...]  # a row's state fields, each with its text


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
    texts: list[Texts] | None = None  # one for each row, unless no row has any

    def __len__(self) -> int:
        return len(self.keys)

    def take(self, rows: NDArray[np.int64]) -> "Readings":
        """The given rows, in the given order."""
        starts, cells = self._gather(rows)
        chosen = rows.tolist()
        return Readings(
            list(map(self.keys.__getitem__, chosen)),
            self.times[rows],
            starts,
            self.field_names,
            self.fields[cells],
            self.values[cells],
            None if self.texts is None else list(map(self.texts.__getitem__, chosen)),
        )

    def state_names(self) -> list[str]:
        return sorted({field for texts in set(self.texts or ()) for field, _ in texts})

    def row(self, row: int) -> dict[str, float | str]:
        """Its numbers and its states, by field."""
        cells = slice(self.starts[row], self.starts[row + 1])
        names = [self.field_names[code] for code in self.fields[cells].tolist()]
        numbers = zip(names, self.values[cells].tolist(), strict=True)
        return dict([*numbers, *(self.texts[row] if self.texts else ())])

    def cells_of(self, rows: NDArray[np.int64]) -> NDArray[np.int64]:
        """The places of these rows' readings."""
        return self._gather(rows)[1]

    def _gather(self, rows: NDArray[np.int64]) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        counts = self.starts[rows + 1] - self.starts[rows]
        starts = np.zeros(len(rows) + 1, np.int64)
        np.cumsum(counts, out=starts[1:])
        return starts, np.repeat(self.starts[rows] - starts[:-1], counts) + np.arange(starts[-1])


def join_texts(parts: Sequence[tuple[list[Texts] | None, int]]) -> list[Texts] | None:
    """The texts of several batches, each given with its number of rows."""
    if all(texts is None for texts, _ in parts):
        return None
    return list(chain.from_iterable(texts or repeat((), rows) for texts, rows in parts))
