"""The long shape, where a field's name is data: {"metric": "temp", "value": 21.5}."""

from collections import defaultdict

import numpy as np

from oddwatch.consumers.formats.cells import NUMBER, texts
from oddwatch.consumers.formats.limits import MAX_NAME_CHARACTERS
from oddwatch.consumers.formats.mapping.names import Label, Names
from oddwatch.consumers.formats.table import Column, Table


def widen(table: Table, names: Names) -> list[Column]:
    """The table's columns, with each labelled value moved to a column named by its labels."""
    labels = sorted((c for c in table.columns if names.use(c.name).label), key=lambda c: c.name)
    if not labels or not any(names.use(column.name).value for column in table.columns):
        return table.columns
    label_of = _labels(labels, names)

    wide, taken = [], np.zeros(len(table), bool)
    for column in sorted(table.columns, key=lambda c: (-names.use(c.name).value, c.name)):
        use = names.use(column.name)
        if use.value:
            free = ~taken[column.rows]
            wide += [*_pivot(table, column.where(free), label_of, names), column.where(~free)]
            taken[column.rows] = True
        elif use.statistic:
            rows = column.rows[taken[column.rows]].tolist()
            own = {row: f"{label_of[row]}.{column.name}" for row in rows if row in label_of}
            wide += _pivot(table, column, own, names)
        elif use.label >= Label.SURE:
            spent = taken[column.rows] & np.array([text.isdecimal() for text in texts(column)])
            wide.append(column.where(~spent))
        else:
            wide.append(column)
    return [column for column in wide if len(column.rows)]


def _labels(columns: list[Column], names: Names) -> dict[int, str]:
    """A row's labels are joined, so that neither `measurement` nor `field` is lost.

    Those that may be no labels count only in a row that has no others.
    """
    maybe: dict[int, str] = {}
    sure: dict[int, str] = {}
    for column in columns:
        cells, is_sure = texts(column), names.use(column.name).label >= Label.SURE
        distinct, label_of = set(cells), sure if is_sure else maybe
        words = {t: t[: MAX_NAME_CHARACTERS + 1] for t in distinct if t and not NUMBER.fullmatch(t)}
        words |= {n: f"{column.name}.{n}" for n in distinct if is_sure and n.isdecimal()}
        for row, cell in zip(column.rows.tolist(), cells, strict=True):
            if word := words.get(cell):
                label_of[row] = f"{word}.{label_of[row]}" if row in label_of else word
    return maybe | sure


def _pivot(table: Table, values: Column, label_of: dict[int, str], names: Names) -> list[Column]:
    places: dict[str, list[int]] = defaultdict(list)
    for at, row in enumerate(values.rows.tolist()):
        places[label_of.get(row, values.name)].append(at)

    columns, cells = [], values.cells
    for label, chosen in places.items():
        rows = values.rows[chosen]
        if len(label) > MAX_NAME_CHARACTERS:
            table.reject(rows, "too_large", f"A name is over {MAX_NAME_CHARACTERS} characters.")
        else:
            own = cells[chosen] if isinstance(cells, np.ndarray) else [cells[at] for at in chosen]
            columns.append(Column.of(names.field_name(label), rows, own))
    return columns
