"""Some rows of a topic or a file, with what is worked out about them once."""

import re
from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from oddwatch.consumers.formats.cells import convert_each, numbers, reading, switch, texts
from oddwatch.consumers.formats.mapping.names import SERIES
from oddwatch.consumers.formats.table import Cells, Column, Floats, Indexes, Origin, Table

Mask = NDArray[np.bool_]

ENOUGH_ROWS = 100  # a choice made on fewer is tentative

_WORD = re.compile(r"[A-Z]+(?![a-zß-ž])|[A-ZÀ-Þ]?[a-zß-ž]+|\d+|[^\W\d_a-zA-Zß-ž]+")


@lru_cache(1 << 12)
def words(name: str) -> tuple[str, ...]:
    """Those of the last part of a path: `meta.msgSeqNo` has msg, seq and no."""
    return tuple(word.casefold() for word in _WORD.findall(name.rpartition(".")[2])) or ("",)


def codes_of(items: Sequence[Any]) -> Indexes:
    """Equal items get equal numbers, counted from 0 in order of coming."""
    code_of = {item: code for code, item in enumerate(dict.fromkeys(items))}
    return np.fromiter(map(code_of.__getitem__, items), np.int64, len(items))


def combined(*codes: Indexes) -> Indexes:
    together = codes[0]
    for other in codes[1:]:
        together = np.unique(together * (other.max() + 1) + other, return_inverse=True)[1]
    return together


class Member:
    """The cells under one name, without the empty ones."""

    def __init__(self, columns: list[Column]) -> None:
        column = columns[0]
        if len(columns) > 1:
            rows = np.concatenate([each.rows for each in columns])
            order = np.argsort(rows, kind="stable")
            if len({getattr(each.cells, "dtype", id(each)) for each in columns}) == 1:
                cells: Cells = np.concatenate([each.cells for each in columns])[order]
            else:
                listed = [cell for each in columns for cell in _as_list(each)]
                cells = [listed[at] for at in order]
            column = Column.of(column.name, rows[order], cells)
        if isinstance(column.cells, list):
            column = column.where(np.array([cell not in (None, "") for cell in column.cells], bool))
        elif column.cells.dtype.kind == "f":
            column = column.where(np.isfinite(column.cells))
        self.name, self.column, self.rows = column.name, column, column.rows
        self.is_moment = isinstance(column.cells, np.ndarray) and column.cells.dtype.kind == "M"

    @cached_property
    def numbers(self) -> Floats:
        """NaN for a cell that is no reading."""
        if self.is_moment:
            return np.full(len(self.rows), np.nan)
        values = numbers(self.column, reading)
        return np.where(np.abs(values) < 1e150, values, np.nan)

    @cached_property
    def texts(self) -> list[str]:
        return texts(Column.of("", self.rows, _as_list(self.column)))

    @cached_property
    def is_numeric(self) -> bool:
        return 2 * np.isfinite(self.numbers).sum() > len(self.rows)

    @property
    def holds_readings(self) -> bool:
        switches = convert_each(self.column, switch) if str in self.column.types else np.nan
        return bool(np.isfinite(self.numbers).any() or np.isfinite(switches).any())

    @cached_property
    def has_fractions(self) -> bool:
        return bool((self.numbers % 1 > 0).any())

    @cached_property
    def is_whole(self) -> bool:
        """Whoever writes 5.0 in JSON means a quantity. A file's cells do not say."""
        is_typed = not self.column.types.isdisjoint((float, bool))
        return self.is_numeric and not is_typed and not self.has_fractions

    @cached_property
    def is_text(self) -> bool:
        return str in self.column.types and not self.is_numeric

    @cached_property
    def distinct(self) -> int:
        cells = self.column.cells
        return len(np.unique(cells) if isinstance(cells, np.ndarray) else set(self.texts))


class Sample:
    def __init__(self, table: Table, origin: Origin, *, is_file: bool, is_grid: bool) -> None:
        """`is_grid` says that the rows are those of CSV or Parquet."""
        self.table, self.origin = table, origin
        self.is_file, self.is_grid = is_file, is_grid
        self.sound = np.ones(len(table), bool)
        self.sound[list(table.faults)] = False
        self.wraps = np.zeros(len(table), bool)
        self.wraps[list(table.wrappers.values())] = True
        named = defaultdict(list)
        for column in table.columns:
            named[column.name].append(column.where(self.sound[column.rows]))
        members = (Member(columns) for columns in named.values())
        self.members = {member.name: member for member in members if len(member.rows)}
        self.within: dict[str, list[Member]] = defaultdict(list)  # by the path of what holds them
        for name, member in self.members.items():
            self.within[name.rpartition(".")[0]].append(member)
        # Rows whose standard has said what is a measurement.
        self._declared = np.zeros(len(table), bool)
        if SERIES in self.members:
            self._declared[self.members[SERIES].rows] = True
            self._declared &= ~self.wraps

    def __len__(self) -> int:
        return len(self.table)

    def is_declared(self, member: Member) -> bool:
        return bool(self._declared[member.rows].all())

    def spread(self, rows: Indexes, values: Floats) -> Floats:
        """A value for each row of the table, which is NaN for the other rows."""
        every = np.full(len(self), np.nan)
        every[rows] = values
        return every

    def under(self, member: Member) -> Mask:
        """The rows that hold it, and those that they wrap."""
        return ~np.isnan(self.table.inherit(self.spread(member.rows, np.zeros(len(member.rows)))))


def _as_list(column: Column) -> list[Any]:
    """As JSON would have them."""
    cells = column.cells
    if isinstance(cells, list):
        return cells
    if cells.dtype.kind == "M":
        return np.datetime_as_string(cells, timezone="UTC").tolist()
    return [int(x) if x.is_integer() else x if x == x else None for x in cells.tolist()]
