"""Kafka Connect's JSON envelope: {"schema": ..., "payload": ...}."""

from base64 import b64decode
from typing import Any

from consumers.formats.cells import decimal
from consumers.formats.json_values import parse_one
from consumers.formats.limits import MAX_DEPTH

_DECIMAL = "org.apache.kafka.connect.data.Decimal"


def is_envelope(value: dict[str, Any]) -> bool:
    return len(value) == 2 and "schema" in value and "payload" in value


def content(envelope: dict[str, Any]) -> Any:
    return _typed(envelope["payload"], envelope["schema"], MAX_DEPTH)


def _typed(value: Any, schema: Any, depth_left: int) -> Any:
    """Connect writes decimals and bytes in base64, which only the schema tells from text."""
    try:
        if schema["type"] == "bytes" and type(value) is str:
            data = b64decode(value, validate=True)
            if schema.get("name") == _DECIMAL:
                return decimal(data, int(schema["parameters"]["scale"]))
            return parse_one(data) if depth_left == MAX_DEPTH else data
        if schema["type"] == "struct" and depth_left:
            for field in schema["fields"]:
                if field["type"] in ("bytes", "struct") and (name := field["field"]) in value:
                    value[name] = _typed(value[name], field, depth_left - 1)
    except (LookupError, TypeError, ValueError, OverflowError):
        pass  # a schema that does not describe its payload, which may be good all the same
    return value
