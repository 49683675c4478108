"""Objects, flat or nested, as columns."""

from collections import defaultdict
from collections.abc import Collection
from contextlib import suppress
from itertools import compress
from operator import itemgetter
from typing import Any

import numpy as np

from oddwatch.consumers.formats.parsers.inside_text import opened
from oddwatch.consumers.formats.parsers.lists import FOLDS, Object
from oddwatch.consumers.formats.size_limits import (
    MAX_DEPTH,
    MAX_MEMBERS,
    MAX_NAME_CHARACTERS,
    TOO_DEEP,
)
from oddwatch.consumers.formats.table import Column, Indexes, Table

TOO_WIDE = f"An object has over {MAX_MEMBERS:,} members."


def members(table: Table, objects: list[Object], rows: Indexes, path: str = "") -> list[Column]:
    """A column for each name at the top of the objects."""
    sizes = set(map(len, objects))
    if max(sizes, default=0) > MAX_MEMBERS:
        wide = [len(record) > MAX_MEMBERS for record in objects]
        table.reject(rows[wide], "too_large", TOO_WIDE)
        objects = [{} if skip else record for skip, record in zip(wide, objects, strict=True)]
    elif len(sizes) == 1:
        with suppress(KeyError):
            return [
                Column.of(path + name, rows, list(map(itemgetter(name), objects)))
                for name in objects[0]
            ]
    found: dict[str, list[Any]] = defaultdict(list)
    for row, record in zip(rows.tolist(), objects, strict=True):
        for name, cell in record.items():
            found[name] += row, cell
    if len(found) > MAX_MEMBERS and (varied := _too_varied(table, objects, rows)).any():
        table.reject(rows[varied], "too_large", f"The items have over {MAX_MEMBERS:,} names.")
        return members(table, list(compress(objects, ~varied)), rows[~varied], path)
    return [Column.of(path + name, np.array(p[::2]), p[1::2]) for name, p in found.items()]


def _too_varied(table: Table, objects: list[Object], rows: Indexes) -> np.ndarray:
    """Each name costs a column, so the items of one record share the limit on members."""
    sources = table.sources[rows].tolist()
    names: dict[int, set[str]] = defaultdict(set)
    for source, record in zip(sources, objects, strict=True):
        names[source].update(record)
    return np.array([len(names[source]) > MAX_MEMBERS for source in sources])


def add_leaves(
    table: Table, columns: list[Column], unpack: Collection[str], depth: int = 1
) -> None:
    """Adds the columns to the table, with each nested member as a column named by its path."""
    for column in columns:
        if len(column.name) > MAX_NAME_CHARACTERS:
            reason = f"A field's name or path is over {MAX_NAME_CHARACTERS} characters."
            table.reject(column.rows, "too_large", reason)
            continue
        if str in column.types and column.name in unpack:
            column = Column.of(column.name, column.rows, list(map(opened, column.cells)))
        for mark, fold in FOLDS.items() if list in column.types else ():
            if column.name + mark in unpack:
                cells = [fold(cell) if type(cell) is list else cell for cell in column.cells]
                column = Column.of(column.name, column.rows, cells)
        if dict in column.types:
            nested = np.array([type(cell) is dict for cell in column.cells])
            inner, column = column.where(nested), column.where(~nested)
            if depth == MAX_DEPTH:
                table.reject(inner.rows, "too_large", TOO_DEEP)
            else:
                below = members(table, list(inner.cells), inner.rows, f"{column.name}.")
                add_leaves(table, below, unpack, depth + 1)
        if len(column.rows):
            table.columns.append(column)
