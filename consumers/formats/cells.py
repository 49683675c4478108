"""Cells as numbers and as parts of keys."""

import math
import re
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np

from consumers.formats.table import Column, Floats

# Stricter than float(), which also takes "1_000", "nan" and the digits of other scripts.
NUMBER = re.compile(r"\s*+[-+]?(?:\d++\.?\d*+|\.\d++)(?:[eE][-+]?\d++)?\s*", re.ASCII)


def number(cell: Any) -> float:
    """NaN for what is neither a number nor the text of one. Booleans are not numbers."""
    kind = type(cell)
    if kind is float or kind is int or (kind is str and NUMBER.fullmatch(cell)):
        try:
            return float(cell)
        except OverflowError:
            pass
    return math.nan


def numbers(column: Column) -> Floats:
    if isinstance(column.cells, np.ndarray):
        return column.cells
    if column.types <= {float, int}:
        with suppress(OverflowError):
            return np.fromiter(column.cells, np.float64, len(column.cells))
    return convert_each(column, number)


def convert_each(column: Column, convert: Callable[[Any], float]) -> Floats:
    """Text repeats a lot (units, states, shared times), so each text is converted once."""
    if column.types == {str}:
        convert = {text: convert(text) for text in set(column.cells)}.__getitem__
    return np.fromiter(map(convert, column.cells), np.float64, len(column.cells))


def texts(column: Column) -> list[str]:
    """Empty for what cannot name a sensor. 7, 7.0 and "7" are the same name."""
    if isinstance(column.cells, list) and column.types == {str}:
        return column.cells
    return list(map(str if column.types == {int} else _text, column.cells))


def _text(cell: Any) -> str:
    if isinstance(cell, float):
        return str(cell).removesuffix(".0")
    return str(cell) if type(cell) in (str, int) else ""
