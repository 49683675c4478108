"""Notices, at little cost, rows that a mapping may not have allowed for."""

import numpy as np

from oddwatch.consumers.formats.mapping.choices import Mapping
from oddwatch.consumers.formats.settings import ORIGIN_KEY
from oddwatch.consumers.formats.size_limits import MAX_MAPPED_NAMES
from oddwatch.consumers.formats.table import Column, Origin, Table

FEW_VALUES = 64  # a name with more is left to the next regular look
_MOST_CELLS = 256  # of a batch. A sensor that sends less than this share is found by that look too


def unmapped(table: Table, mapping: Mapping) -> int | None:
    """The first record with a name that is new."""
    known = mapping.choices
    if len(known) + len(mapping.opened) >= MAX_MAPPED_NAMES:
        return None
    firsts = [_first_cell(table, column) for column in table.columns if column.name not in known]
    return min((table.sources.item(row) for row in firsts if row is not None), default=None)


class Values:
    """Those seen under the names that might yet tell sensors apart."""

    def __init__(self) -> None:
        self._seen: dict[str, set[object]] = {}
        self._many: set[str] = set()

    def follow(self, names: list[str]) -> None:
        self._seen |= {name: set() for name in names if name not in {*self._seen, *self._many}}

    def take(self, table: Table, origin: Origin) -> bool:
        """Returns whether any is new."""
        if not self._seen:
            return False
        found = [(c.name, _some(c)) for c in table.columns if c.name in self._seen]
        if ORIGIN_KEY in self._seen:
            found.append((ORIGIN_KEY, set(origin.keys(table.sources[_stride(len(table))]))))
        is_new = False
        for name, values in found:
            if (seen := self._seen.get(name)) is not None and not seen.issuperset(values):
                seen |= values
                is_new = True
                if len(seen) > FEW_VALUES:
                    del self._seen[name]
                    self._many.add(name)
        return is_new


def _some(column: Column) -> set[object]:
    cells = column.cells[_stride(len(column.rows))]
    if isinstance(cells, np.ndarray):
        return set(cells[cells == cells].tolist())
    return {cell for cell in cells if type(cell) in (str, int, float, bool)}


def _stride(size: int) -> slice:
    # Odd, so that sensors which take turns in pairs are not passed over.
    return slice(None, None, size // _MOST_CELLS | 1)


def _first_cell(table: Table, column: Column) -> int | None:
    if isinstance(column.cells, np.ndarray):
        is_filled = np.isfinite(column.cells)
        rows = iter(column.rows[is_filled].tolist())
    elif column.types <= {type(None)}:
        return None
    else:
        pairs = zip(column.rows.tolist(), column.cells, strict=True)
        rows = (row for row, cell in pairs if cell is not None and cell != "")
    return next((row for row in rows if row not in table.faults), None)
