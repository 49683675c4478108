"""Kafka Connect's JSON envelope: {"schema": ..., "payload": ...}."""

from base64 import b64decode
from typing import Any

from oddwatch.consumers.formats.cells import decimal
from oddwatch.consumers.formats.parsers.json_values import parse_one
from oddwatch.consumers.formats.size_limits import MAX_DEPTH
from oddwatch.consumers.formats.standards.common.logical_types import AS_TEXT
from oddwatch.consumers.formats.table import Unreadable

MARKS = ("payload",)

_DECIMAL = "org.apache.kafka.connect.data.Decimal"
_VARIABLE_DECIMAL = "io.debezium.data.VariableScaleDecimal"
_MAY_HOLD_BYTES = ("bytes", "struct", "array", "map")


def is_envelope(value: dict[str, Any]) -> bool:
    return len(value) == 2 and "schema" in value and "payload" in value


def read(value: dict[str, Any], _: object) -> Any:
    if "schema" not in value or len(value) != 2:
        return None
    content = _typed(value["payload"], value["schema"], MAX_DEPTH)
    return Unreadable("deleted", "It is a tombstone.") if content is None else content


def _typed(value: Any, schema: Any, depth_left: int) -> Any:
    """Connect writes decimals and bytes in base64, which only the schema tells from text.

    Nor can its times be told from other numbers without the schema.
    """
    try:
        kind = schema["type"] if depth_left else None
        if kind == "bytes" and type(value) is str:
            data = b64decode(value, validate=True)
            if schema.get("name") == _DECIMAL:
                return decimal(data, int(schema["parameters"]["scale"]))
            return parse_one(data) if depth_left == MAX_DEPTH else data
        if type(value) is int and (as_text := AS_TEXT.get(schema.get("name"))):
            return as_text(value)
        if kind == "struct" and type(value) is dict:
            for field in schema["fields"]:
                is_typed = field["type"] in _MAY_HOLD_BYTES or "name" in field
                if is_typed and (name := field["field"]) in value:
                    value[name] = _typed(value[name], field, depth_left - 1)
            if schema.get("name") == _VARIABLE_DECIMAL:
                return decimal(value["value"], int(value["scale"]))
        elif kind == "array" and type(value) is list:
            return [_typed(item, schema["items"], depth_left - 1) for item in value]
        elif kind == "map" and type(value) is dict:
            return {n: _typed(cell, schema["values"], depth_left - 1) for n, cell in value.items()}
    except (AttributeError, LookupError, TypeError, ValueError, OverflowError):
        pass  # a schema that does not describe its payload, which may be good all the same
    return value
