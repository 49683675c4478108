"""Cells as numbers and as parts of keys."""

import math
import re
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np

from oddwatch.consumers.formats.table import Column, Floats

# Stricter than float(), which also takes "1_000", "nan" and the digits of other scripts.
NUMBER = re.compile(r"\s*+[-+]?(?:\d++\.?\d*+|\.\d++)(?:[eE][-+]?\d++)?\s*", re.ASCII)

TRUTHS = {"true": 1.0, "false": 0.0}
SWITCHES = {"on": 1.0, "off": 0.0}
_MAX_DECIMAL_BYTES = 64


def number(cell: Any) -> float:
    """NaN for what is neither a number nor the text of one."""
    kind = type(cell)
    if kind is float or kind is int or (kind is str and NUMBER.fullmatch(cell)):
        try:
            return float(cell)
        except OverflowError:
            pass
    return math.nan


def reading(cell: Any) -> float:
    """A number, or a truth value as 1 or 0."""
    if type(cell) is str and len(cell) <= 5 and cell.lower() in TRUTHS:
        return TRUTHS[cell.lower()]
    return float(cell) if type(cell) is bool else number(cell)


def switch(cell: Any) -> float:
    return SWITCHES.get(cell.lower(), math.nan) if type(cell) is str else math.nan


def decimal(unscaled: bytes, scale: int) -> float:
    """A decimal as Avro and Connect write it: a big-endian integer, and a count of places."""
    if not 0 < len(unscaled) <= _MAX_DECIMAL_BYTES:
        return math.nan
    return float(f"{int.from_bytes(unscaled, signed=True)}e{-scale}")


def numbers(column: Column, convert: Callable[[Any], float] = number) -> Floats:
    if isinstance(column.cells, np.ndarray):
        return column.cells
    if column.types <= {float, int}:
        with suppress(OverflowError):
            return np.fromiter(column.cells, np.float64, len(column.cells))
    return convert_each(column, convert)


def convert_each(column: Column, convert: Callable[[Any], float]) -> Floats:
    """Text repeats a lot (units, states, shared times), so each text is converted once."""
    if column.types == {str}:
        convert = {text: convert(text) for text in set(column.cells)}.__getitem__
    return np.fromiter(map(convert, column.cells), np.float64, len(column.cells))


def texts(column: Column) -> list[str]:
    """Empty for what cannot name a sensor. 7, 7.0 and "7" are the same name."""
    if isinstance(column.cells, list) and column.types == {str}:
        return column.cells
    if isinstance(column.cells, np.ndarray):
        distinct, places = np.unique(column.cells, return_inverse=True)
        return np.array(list(map(_text, distinct)), object)[places].tolist()
    return list(map(str if column.types == {int} else _text, column.cells))


def _text(cell: Any) -> str:
    if isinstance(cell, float):
        return str(cell).removesuffix(".0")
    if type(cell) is list and set(map(type, cell)) == {str}:  # tags
        return ",".join(sorted(cell))
    if type(cell) is list and set(map(type, cell)) == {dict}:  # tags, each with its name
        pairs = [list(each.values()) for each in cell]
        if all(set(map(type, pair)) == {str} for pair in pairs):
            return ",".join(sorted(map("=".join, pairs)))
    return str(cell) if type(cell) in (str, int, bool) else ""
