"""What every format and file reader parses into, and what the rules make of it."""

import reprlib
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import compress
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from oddwatch.consumers.errors import Failure
from oddwatch.operators.readings import Readings

Indexes = NDArray[np.int64]
Floats = NDArray[np.float64]
# JSON values, or an array where the parser knows the type: float64 or datetime64[us].
Cells = list[Any] | NDArray[Any]

_SHORT = reprlib.Repr()
_SHORT.maxstring = 60
_SHORT.maxlevel = 2
quote = _SHORT.repr  # a user's value in a message: short, with control characters escaped


class Unavailable(Exception):
    """Something that decoding needs cannot be reached. Nothing was consumed: try again later."""

    topic = ""  # that cannot be read. The others can


class Undecided(Unavailable):
    """It is not known how to read a topic, until more records come or a setting says."""


class Ambiguous(Failure):
    """The input can be read in two ways. The message names them, and the setting."""


# Codes of records that are sound and hold no reading. They are counted, and make no dead letter.
SKIPS = frozenset(("deleted", "bad_quality", "notice"))


class Reject(NamedTuple):
    index: int  # type: ignore[assignment]  # of the message, or of the file's row
    code: str  # one of a few, fit for a metric label
    reason: str


class Decoded(NamedTuple):
    """Every message is a source of rows, or rejected or skipped once.

    A batch with a bad item is both a source and rejected.
    """

    readings: Readings
    sources: Indexes  # the message of each row, ascending
    rejects: list[Reject]
    skips: list[Reject]


class Column(NamedTuple):
    """The cells of one name. Columns are sparse, so that mixed records cost only their size."""

    name: str
    rows: Indexes  # ascending
    cells: Cells
    types: set[type]  # of the cells, when they are a list

    @classmethod
    def of(cls, name: str, rows: Indexes, cells: Cells) -> "Column":
        return cls(name, rows, cells, set(map(type, cells)) if isinstance(cells, list) else set())

    def where(self, chosen: NDArray[np.bool_]) -> "Column":
        if chosen.all():
            return self
        if isinstance(self.cells, np.ndarray):
            return Column.of(self.name, self.rows[chosen], self.cells[chosen])
        return Column.of(self.name, self.rows[chosen], list(compress(self.cells, chosen.tolist())))


class Unreadable(Exception):
    """A record, or one item of it, is at fault. The arguments are a code and a reason."""


@dataclass(slots=True)
class Table:
    """Named cells with no meaning yet. Every source has at least one row."""

    sources: Indexes  # ascending
    columns: list[Column] = field(default_factory=list)
    faults: dict[int, tuple[str, str]] = field(default_factory=dict)  # a row's code and reason
    # Each row that came wrapped in an earlier row, and that row, whose key and time it inherits.
    wrappers: dict[int, int] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.sources)

    def reject(self, rows: Iterable[int], code: str, reason: str) -> None:
        """The first reason given for a row is the one that stays."""
        for row in rows:
            self.faults.setdefault(int(row), (code, reason))

    def inherit(self, values: Floats) -> Floats:
        """Fills in each row's NaN from what wraps it."""
        if self.wrappers:
            rows = np.fromiter(self.wrappers, np.int64)
            wrappers = np.fromiter(self.wrappers.values(), np.int64)
            while (heirs := np.isnan(values[rows]) & ~np.isnan(values[wrappers])).any():
                values[rows[heirs]] = values[wrappers[heirs]]
        return values


class Origin(Protocol):
    """Where rows came from, which gives a key and a time to those that hold none."""

    def keys(self, sources: Indexes) -> list[str]:
        """Empty where there is none."""

    def times(self, sources: Indexes) -> Floats:
        """Epoch seconds; NaN where there is none."""
