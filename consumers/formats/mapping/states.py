"""The texts of state fields, such as RUNNING, row by row."""

import math
from typing import Any

import numpy as np

from oddwatch.consumers.formats.cells import reading
from oddwatch.consumers.formats.table import Column, Table
from oddwatch.operators.readings import Texts

MAX_STATE_CHARACTERS = 64  # the rest of a longer text is dropped
_MISSING = {"", "na", "n/a", "nan", "null", "-"}


def texts_of(table: Table, columns: list[Column], counts: np.ndarray) -> list[Texts] | None:
    """`counts` are the rows' numbers. The status of a wrapper with none is the message's own."""
    is_bare = np.zeros(len(table), bool)
    is_bare[list(table.wrappers.values())] = True
    is_bare &= counts == 0
    found: list[Texts] | None = None
    for column in sorted(columns, key=lambda column: column.name):
        column = column.where(~is_bare[column.rows])
        cells = column.cells if column.types == {str} else list(map(_text, column.cells))
        pairs = {cell: _pair(column.name, cell) for cell in set(cells)}
        if not any(pairs.values()):
            continue
        if found is None and len(cells) == len(table):
            found = list(map(pairs.__getitem__, cells))
            continue
        found = found or [()] * len(table)
        for row, cell in zip(column.rows.tolist(), cells, strict=True):
            found[row] += pairs[cell]
    return found


def _text(cell: Any) -> str:
    return cell if type(cell) is str else ""


def _pair(field: str, cell: str) -> Texts:
    """Nothing for the text of a number or of a truth value, which is a reading."""
    text = cell.strip()[:MAX_STATE_CHARACTERS]
    return () if text.lower() in _MISSING or not math.isnan(reading(cell)) else ((field, text),)
