"""Kafka Connect's JSON envelope: {"schema": ..., "payload": ...}."""

from base64 import b64decode
from typing import Any

from oddwatch.consumers.formats.cells import decimal
from oddwatch.consumers.formats.limits import MAX_DEPTH
from oddwatch.consumers.formats.parsers.json_values import parse_one

_DECIMAL = "org.apache.kafka.connect.data.Decimal"
_MAY_HOLD_BYTES = ("bytes", "struct", "array", "map")


def is_envelope(value: dict[str, Any]) -> bool:
    return len(value) == 2 and "schema" in value and "payload" in value


def content(envelope: dict[str, Any]) -> Any:
    return _typed(envelope["payload"], envelope["schema"], MAX_DEPTH)


def _typed(value: Any, schema: Any, depth_left: int) -> Any:
    """Connect writes decimals and bytes in base64, which only the schema tells from text."""
    try:
        kind = schema["type"] if depth_left else None
        if kind == "bytes" and type(value) is str:
            data = b64decode(value, validate=True)
            if schema.get("name") == _DECIMAL:
                return decimal(data, int(schema["parameters"]["scale"]))
            return parse_one(data) if depth_left == MAX_DEPTH else data
        if kind == "struct":
            for field in schema["fields"]:
                if field["type"] in _MAY_HOLD_BYTES and (name := field["field"]) in value:
                    value[name] = _typed(value[name], field, depth_left - 1)
        elif kind == "array" and type(value) is list:
            return [_typed(item, schema["items"], depth_left - 1) for item in value]
        elif kind == "map" and type(value) is dict:
            return {n: _typed(cell, schema["values"], depth_left - 1) for n, cell in value.items()}
    except (LookupError, TypeError, ValueError, OverflowError):
        pass  # a schema that does not describe its payload, which may be good all the same
    return value
