"""The long shape, where a field's name is data: {"metric": "temp", "value": 21.5}."""

from collections import defaultdict

import numpy as np

from oddwatch.consumers.formats.cells import NUMBER, numbers, texts
from oddwatch.consumers.formats.mapping.keys import join
from oddwatch.consumers.formats.mapping.names import METRIC_MARK, Label, Names
from oddwatch.consumers.formats.size_limits import MAX_NAME_CHARACTERS
from oddwatch.consumers.formats.table import Column, Table
from oddwatch.operators.readings import Readings


def widen(table: Table, names: Names) -> list[Column]:
    """The table's columns, with each labelled value moved to a column named by its labels."""
    if not (label_of := value_labels(table, names)):
        return table.columns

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


def value_labels(table: Table, names: Names) -> dict[int, str]:
    """A row's labels are joined, so that neither `measurement` nor `field` is lost.

    Those that may be no labels count only in a row that has no others.
    """
    if not any(names.use(column.name).value for column in table.columns):
        return {}
    columns = sorted((c for c in table.columns if names.use(c.name).label), key=lambda c: c.name)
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


def metrics_of(table: Table, names: Names) -> list[str] | None:
    """What each row measures, where it says so and has no value to take the name."""
    columns = [column for column in table.columns if names.use(column.name).label is Label.ALWAYS]
    if not columns:
        return None
    valued = np.zeros(len(table), bool)
    for column in table.columns:
        valued[column.rows] |= names.use(column.name).value > 0
    if valued.all():
        return None
    valued[list(table.wrappers.values())] = True  # its items have a copy of its labels
    found: list[tuple[str, ...]] = [()] * len(table)
    for column in sorted(columns, key=lambda c: c.name):
        # A `parameter` that is a number is a reading.
        words = column.where(~valued[column.rows] & np.isnan(numbers(column)))
        for row, text in zip(words.rows.tolist(), texts(words), strict=True):
            found[row] += (text,) * bool(text)
    joined = {parts: join(parts)[: MAX_NAME_CHARACTERS + 1] for parts in set(found)}
    return list(map(joined.__getitem__, found)) if any(found) else None


def with_metrics(table: Table, readings: Readings, metrics: list[str]) -> Readings:
    code_of = {metric: code for code, metric in enumerate(dict.fromkeys(metrics))}
    codes = np.fromiter(map(code_of.__getitem__, metrics), np.int64, len(metrics))
    rows = np.repeat(np.arange(len(metrics)), np.diff(readings.starts))
    plain, marks = readings.field_names, [metric and METRIC_MARK + metric for metric in code_of]
    pairs, fields = np.unique(codes[rows] * len(plain) + readings.fields, return_inverse=True)
    names = [plain[pair % len(plain)] + marks[pair // len(plain)] for pair in pairs.tolist()]
    long = np.fromiter(map(len, names), np.int64, len(names)) > MAX_NAME_CHARACTERS
    reason = f"A field's name, with its metric's, is over {MAX_NAME_CHARACTERS} characters."
    table.reject(rows[long[fields]], "too_large", reason)
    readings.field_names, readings.fields = names, fields.astype(np.int32)
    return readings
