"""Keeps apart the sensors that share a key, as each device's `"sensor": "temp"` does.

One record cannot tell whether its `sensor` is the only one of that name. So the key stays what the
order of names makes it, and whatever else names the device goes into the fields' names.
"""

import numpy as np

from consumers.formats.cells import texts
from consumers.formats.keys import join, tag_name
from consumers.formats.limits import MAX_NAME_CHARACTERS
from consumers.formats.names import OWNER_MARK, Hint, Names
from consumers.formats.table import Column, Table
from operators.readings import Readings


def find_owners(table: Table, keys: list[str], names: Names) -> list[str] | None:
    """For each row, the names that its own key leaves out. None if there are none at all."""
    found: list[tuple[str, ...]] = []
    for column in _naming_columns(table, names):
        cells = texts(column)
        if cells == keys:
            continue
        found = found or [()] * len(table)
        tag = tag_name(column, names)
        for row, text in zip(column.rows.tolist(), cells, strict=True):
            if text and keys[row] and text != keys[row]:
                found[row] += (tag + text,)
    if not any(found):
        return None
    joined = {parts: join(parts)[: MAX_NAME_CHARACTERS + 1] for parts in set(found)}
    owners = list(map(joined.__getitem__, found))
    for row, wrapper in table.wrappers.items():
        owners[row] = "/".join(filter(None, (owners[wrapper], owners[row])))
    return owners


def with_owners(table: Table, readings: Readings, owners: list[str]) -> Readings:
    code_of = {owner: code for code, owner in enumerate(dict.fromkeys(owners))}
    codes = np.fromiter(map(code_of.__getitem__, owners), np.int64, len(owners))
    rows = np.repeat(np.arange(len(owners)), np.diff(readings.starts))
    plain, marks = readings.field_names, [owner and OWNER_MARK + owner for owner in code_of]
    pairs, fields = np.unique(codes[rows] * len(plain) + readings.fields, return_inverse=True)
    names = [plain[pair % len(plain)] + marks[pair // len(plain)] for pair in pairs.tolist()]
    long = np.fromiter(map(len, names), np.int64, len(names)) > MAX_NAME_CHARACTERS
    reason = f"A field's name, with its device's, is over {MAX_NAME_CHARACTERS} characters."
    table.reject(rows[long[fields]], "too_large", f"{reason} See the setting `key`.")
    readings.field_names, readings.fields = names, fields.astype(np.int32)
    return readings


def _naming_columns(table: Table, names: Names) -> list[Column]:
    """Tags count beside a `value`, which is how metrics are written. Elsewhere they describe."""
    columns = sorted(table.columns, key=lambda column: column.name)
    tags = [column for column in columns if names.use(column.name).hint is Hint.TAG]
    if tags:
        valued = np.zeros(len(table), bool)
        for column in columns:
            valued[column.rows] |= names.use(column.name).value == 2
        tags = [column.where(valued[column.rows]) for column in tags]
    return [column for column in columns if names.use(column.name).lasting] + tags
