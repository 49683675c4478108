"""A database's change events, as Debezium, Maxwell, Canal, GoldenGate or MongoDB write them.

Each names an operation and a table, and holds the row as it is afterwards, which is the reading.
"""

import re
from base64 import b64decode
from contextlib import suppress
from typing import Any

from oddwatch.consumers.formats.cells import decimal
from oddwatch.consumers.formats.mapping.names import SENT
from oddwatch.consumers.formats.standards.common.context import Context, Object, Wrapped
from oddwatch.consumers.formats.table import Unreadable

MARKS = ("after", "table", "operationType")

_OPERATION = re.compile(r"(d|delete|t|truncate)|[criu]|(bootstrap-)?insert|update|replace", re.I)
_DECIMAL = {"scale", "value"}
_DELETED = Unreadable("deleted", "The row was deleted.")


def read(value: Object, context: Context) -> Any:
    if "op" in value and "source" in value and "after" in value:
        return _debezium(value)
    operation = _first(value, "op_type", "operationType", "type")
    found = _OPERATION.fullmatch(operation) if type(operation) is str else None
    if not found or context.is_told or context.names.settings.fields or context.names.settings.time:
        return None
    row = _first(value, "after", "fullDocument", "data")
    if found[1]:
        return _DELETED
    sent = _first(value, "op_ts", "wallTime", "es", "ts")
    return Wrapped({SENT: sent}, row) if type(row) in (dict, list) else None


def _first(value: Object, *names: str) -> Any:
    return next((value[name] for name in names if name in value), None)


def _debezium(value: Object) -> Any:
    row = value["after"]
    if type(row) is not dict:
        return _DELETED if row is None else row
    for name, cell in row.items():
        if type(cell) is dict and cell.keys() == _DECIMAL:  # it needs no schema to be known
            with suppress(TypeError, ValueError):
                data = cell["value"]
                data = data if type(data) is bytes else b64decode(data, validate=True)
                row[name] = decimal(data, int(cell["scale"]))
    return row | {SENT: value.get("ts_ms")}
