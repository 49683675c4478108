"""Avro bodies as JSON values, by a schema that no record can use to stall the reader."""

import json
from io import BytesIO
from typing import Any

import fastavro

from oddwatch.consumers.formats.cells import decimal
from oddwatch.consumers.formats.size_limits import MAX_DEPTH, MAX_MEMBERS
from oddwatch.consumers.formats.standards.common.logical_types import AS_TEXT
from oddwatch.consumers.formats.table import Unreadable


def _decimal(data: bytes, schema: Any, _: Any) -> float:
    return decimal(data, schema.get("scale", 0))


def _time(count: int, schema: Any, _: Any) -> str | None:
    return AS_TEXT[schema["unit"]](count)


# Under names of our own. fastavro's readers take quadratic time over a long decimal, and fail the
# whole record for an empty uuid or a time beyond the year 9999.
fastavro.read.LOGICAL_READERS.update(
    {f"{kind}-oddwatch-decimal": _decimal for kind in ("bytes", "fixed")}
    | {f"{kind}-oddwatch-time": _time for kind in ("int", "long")}
)


def _for_reading(part: dict[str, Any]) -> dict[str, Any]:
    """Defaults play no part in reading by the writer's schema, and are often of the wrong type."""
    part.pop("default", None)
    logical = part.pop("logicalType", None)
    if logical == "decimal":
        part["logicalType"] = "oddwatch-decimal"
    elif unit := next(filter(AS_TEXT.__contains__, (part.get("connect.name"), logical)), None):
        part |= {"logicalType": "oddwatch-time", "unit": unit}
    return part


class Avro:
    def __init__(self, texts: list[str]) -> None:
        """The schemas that are referred to come first, and the record's own last."""
        self._named: dict[str, Any] = {}
        self._parts = 0
        try:
            for text in texts:
                schema = json.loads(text, object_hook=_for_reading)
                self._schema = fastavro.parse_schema(schema, self._named)
        except Exception as error:  # fastavro raises all sorts
            raise Unreadable("malformed", f"Its Avro schema is invalid: {error!r:.200}.") from None
        self._check(self._schema, 0, repeats=False)
        if isinstance(self._schema, dict):
            self._schema["__named_schemas"] = self._named

    def read(self, body: bytes) -> Any:
        stream = BytesIO(body)
        try:
            value = fastavro.schemaless_reader(stream, self._schema, None)
        except Exception as error:
            return Unreadable("malformed", f"The record does not fit its schema: {error!r:.200}.")
        if stream.read(1):
            return Unreadable("malformed", "The record is longer than its schema allows.")
        return value

    def _check(self, schema: Any, depth: int, *, repeats: bool) -> None:
        """Refuses recursion, and lists whose items take no bytes and so may be countless."""
        self._parts += 1
        if depth > MAX_DEPTH or self._parts > 10 * MAX_MEMBERS:
            raise Unreadable("too_large", "Its Avro schema is recursive, too deep or too large.")
        if isinstance(schema, list):
            for choice in schema:
                if choice != "null":
                    self._check(choice, depth, repeats=repeats)
            return
        if isinstance(schema, str):
            schema = self._named.get(schema, {"type": schema})
        kind = schema["type"]
        if repeats and (kind == "null" or schema.get("fields") == [] or schema.get("size") == 0):
            raise Unreadable("too_large", "Its Avro schema has a list of items that take no bytes.")
        if kind in ("array", "map"):
            self._check(schema["items" if kind == "array" else "values"], depth + 1, repeats=True)
        elif kind in ("record", "error"):
            for field in schema["fields"]:
                self._check(field["type"], depth + 1, repeats=repeats)
