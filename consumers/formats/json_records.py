"""JSON objects, flat or nested, as a table."""

import json
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import compress
from operator import itemgetter
from typing import Any

import msgspec
import numpy as np

from consumers.formats.limits import MAX_DEPTH, MAX_MEMBERS, MAX_NAME_CHARACTERS, MAX_RECORD_BYTES
from consumers.formats.table import Column, Indexes, Table

Object = dict[str, Any]

_decode = msgspec.json.Decoder(dict).decode
_TOO_DEEP = f"The record is nested more than {MAX_DEPTH} deep."


def parse(payloads: Sequence[bytes]) -> Table:
    table = Table(np.arange(len(payloads)))
    if max(map(len, payloads), default=0) > MAX_RECORD_BYTES:
        large = [row for row, payload in enumerate(payloads) if len(payload) > MAX_RECORD_BYTES]
        table.reject(large, "too_large", f"The record is over {MAX_RECORD_BYTES:,} bytes.")
        payloads = [b"{}" if row in table.rejects else p for row, p in enumerate(payloads)]

    objects: list[Object] = []
    decoded = map(_decode, payloads)
    while len(objects) < len(payloads):
        try:
            objects.extend(decoded)  # keeps what came before a failure, and goes on after it
        except (ValueError, RecursionError) as error:
            objects.append(_second_try(table, len(objects), payloads[len(objects)], error))
    if objects:
        _add_columns(table, objects, table.sources, "", 1)
    return table


def _second_try(table: Table, row: int, payload: bytes, error: Exception) -> Object:
    """Many producers write NaN and Infinity, which JSON lacks. These become null."""
    with suppress(ValueError, RecursionError):
        return _decode(msgspec.json.encode(json.loads(payload)))
    if not payload:
        table.reject([row], "empty", "The record has no value.")
    elif isinstance(error, RecursionError):
        table.reject([row], "too_large", _TOO_DEEP)
    else:
        table.reject([row], "malformed", f"The record is not a JSON object: {error}.")
    return {}


def _add_columns(table: Table, objects: list[Object], rows: Indexes, path: str, depth: int) -> None:
    if depth > MAX_DEPTH:
        table.reject(rows, "too_large", _TOO_DEEP)
        return
    sizes = set(map(len, objects))
    if max(sizes) > MAX_MEMBERS:
        wide = [len(record) > MAX_MEMBERS for record in objects]
        table.reject(rows[wide], "too_large", f"An object has over {MAX_MEMBERS:,} members.")
        objects = [{} if skip else record for skip, record in zip(wide, objects, strict=True)]
    for name, at, cells in _transpose(objects, rows, max(sizes) == min(sizes) <= MAX_MEMBERS):
        if len(path) + len(name) > MAX_NAME_CHARACTERS:
            reason = f"A field's name or path is over {MAX_NAME_CHARACTERS} characters."
            table.reject(at, "too_large", reason)
            continue
        column = Column.of(path + name, at, cells)
        if dict in column.types:
            nested = np.array([type(cell) is dict for cell in cells])
            inner = list(compress(cells, nested.tolist()))
            _add_columns(table, inner, at[nested], f"{column.name}.", depth + 1)
            column = Column.of(column.name, at[~nested], list(compress(cells, (~nested).tolist())))
        if len(column.rows):
            table.columns.append(column)


def _transpose(
    objects: list[Object], rows: Indexes, uniform: bool
) -> Iterable[tuple[str, Indexes, list[Any]]]:
    """Each name, with the rows that have it and their cells. Uniform objects are of one size."""
    first = objects[0]
    if uniform:
        with suppress(KeyError):
            return [(name, rows, list(map(itemgetter(name), objects))) for name in first]
    found: dict[str, list[Any]] = defaultdict(list)
    for row, record in zip(rows.tolist(), objects, strict=True):
        for name, cell in record.items():
            found[name] += row, cell
    return [(name, np.array(pairs[::2]), pairs[1::2]) for name, pairs in found.items()]
