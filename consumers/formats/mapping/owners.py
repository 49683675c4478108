"""Keeps apart the sensors that share a key, as each device's `"sensor": "temp"` does.

One record cannot tell whether its `sensor` is the only one of that name. So the key stays what the
order of names makes it, and whatever else names the device goes into the fields' names.
"""

import numpy as np

from oddwatch.consumers.formats.cells import numbers, texts
from oddwatch.consumers.formats.limits import MAX_NAME_CHARACTERS
from oddwatch.consumers.formats.mapping.keys import join, tag_name
from oddwatch.consumers.formats.mapping.names import METRIC_MARK, Hint, Label, Names
from oddwatch.consumers.formats.table import Column, Table
from oddwatch.operators.readings import OWNER_MARK, Readings


def find_owners(table: Table, keys: list[str], names: Names) -> list[str] | None:
    """For each row, an ending for its fields with the names that its own key leaves out, if any."""
    endings = None
    for mark, columns in zip((METRIC_MARK, OWNER_MARK), _naming_columns(table, names), strict=True):
        if found := _joined(table, keys, columns, names):
            pairs = zip(endings or [""] * len(found), found, strict=True)
            endings = [before + mark + own if own else before for before, own in pairs]
    return endings


def _joined(table: Table, keys: list[str], columns: list[Column], names: Names) -> list[str] | None:
    found: list[tuple[str, ...]] = []
    for column in columns:
        cells = texts(column)
        tag, is_label = tag_name(column, names), names.use(column.name).label
        if not cells or (cells == keys and not is_label):
            continue
        found = found or [()] * len(table)
        for row, text in zip(column.rows.tolist(), cells, strict=True):
            if text and (is_label or (keys[row] and text != keys[row])):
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
    plain, marks = readings.field_names, list(code_of)
    pairs, fields = np.unique(codes[rows] * len(plain) + readings.fields, return_inverse=True)
    names = [plain[pair % len(plain)] + marks[pair // len(plain)] for pair in pairs.tolist()]
    long = np.fromiter(map(len, names), np.int64, len(names)) > MAX_NAME_CHARACTERS
    reason = f"A field's name, with its device's, is over {MAX_NAME_CHARACTERS} characters."
    table.reject(rows[long[fields]], "too_large", f"{reason} See the setting `key`.")
    readings.field_names, readings.fields = names, fields.astype(np.int32)
    return readings


def _naming_columns(table: Table, names: Names) -> tuple[list[Column], list[Column]]:
    """Metrics, where they have no value to name; and devices, with the tags beside a value."""
    uses = [(c, names.use(c.name)) for c in sorted(table.columns, key=lambda c: c.name)]
    found = [column for column, use in uses if use.lasting]
    tags = [column for column, use in uses if use.hint is Hint.TAG]
    metrics = [column for column, use in uses if use.label is Label.ALWAYS]
    if tags or metrics:
        valued = np.zeros(len(table), bool)
        for column, use in uses:
            valued[column.rows] |= use.value > 0
        found += [column.where(valued[column.rows]) for column in tags]
        valued[list(table.wrappers.values())] = True  # its items have a copy of its labels
        metrics = [_words(column.where(~valued[column.rows])) for column in metrics]
    return metrics, found


def _words(column: Column) -> Column:
    """A `parameter` that is a number is a reading."""
    return column.where(np.isnan(numbers(column)))
