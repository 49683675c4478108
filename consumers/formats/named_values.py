"""The long shape, where a field's name is data: {"metric": "temp", "value": 21.5}."""

from collections import defaultdict
from collections.abc import Callable

import numpy as np

from consumers.formats.cells import NUMBER
from consumers.formats.limits import MAX_NAME_CHARACTERS
from consumers.formats.table import Column, Table

LABEL_NAMES = ("metric", "field", "variable", "parameter", "tag", "measurement", "name")


def spread(
    table: Table, labels: list[Column], values: Column, field_name: Callable[[str], str]
) -> list[Column]:
    """The values as one column for each label. A row takes its first label that is a word."""
    label_of: dict[int, str] = {}
    for column in reversed(labels):
        texts = {cell for cell in column.cells if type(cell) is str}
        words = {text for text in texts if text and not NUMBER.fullmatch(text)}
        label_of |= {
            row: cell
            for row, cell in zip(column.rows.tolist(), column.cells, strict=True)
            if type(cell) is str and cell in words
        }
    places: dict[str, list[int]] = defaultdict(list)
    for at, row in enumerate(values.rows.tolist()):
        places[label_of.get(row, values.name)].append(at)

    columns = []
    for label, chosen in places.items():
        rows = values.rows[chosen]
        if len(label) > MAX_NAME_CHARACTERS:
            table.reject(rows, "too_large", f"A name is over {MAX_NAME_CHARACTERS} characters.")
        elif isinstance(values.cells, np.ndarray):
            columns.append(Column.of(field_name(label), rows, values.cells[chosen]))
        else:
            columns.append(Column.of(field_name(label), rows, [values.cells[at] for at in chosen]))
    return columns
