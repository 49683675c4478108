"""Debezium's change events. The row as it is after the change is the reading."""

from base64 import b64decode
from contextlib import suppress
from typing import Any

from oddwatch.consumers.formats.cells import decimal
from oddwatch.consumers.formats.standards.common.context import Context, Object
from oddwatch.consumers.formats.table import Unreadable

MARKS = ("after",)
_DECIMAL = {"scale", "value"}
_DELETED = Unreadable("deleted", "The row was deleted.")


def read(value: Object, _: Context) -> Any:
    if "op" not in value or "source" not in value:
        return None
    row = value["after"]
    if type(row) is not dict:
        return _DELETED if row is None else row
    for name, cell in row.items():
        if type(cell) is dict and cell.keys() == _DECIMAL:  # it needs no schema to be known
            with suppress(TypeError, ValueError):
                data = cell["value"]
                data = data if type(data) is bytes else b64decode(data, validate=True)
                row[name] = decimal(data, int(cell["scale"]))
    return row
