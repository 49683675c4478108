"""Avro bodies as JSON values, by a schema that no record can use to stall the reader."""

import json
from io import BytesIO
from typing import Any

import fastavro
import msgspec

from oddwatch.consumers.formats.cells import decimal
from oddwatch.consumers.formats.limits import MAX_DEPTH, MAX_MEMBERS
from oddwatch.consumers.formats.table import Unreadable


def _decimal(data: bytes, schema: Any, _: Any) -> float:
    return decimal(data, schema.get("scale", 0))


# fastavro's own takes quadratic time over a long run of digits.
fastavro.read.LOGICAL_READERS.update({"bytes-decimal": _decimal, "fixed-decimal": _decimal})


class Avro:
    def __init__(self, texts: list[str]) -> None:
        """The schemas that are referred to come first, and the record's own last."""
        self._named: dict[str, Any] = {}
        self._parts = 0
        try:
            for text in texts:
                self._schema = fastavro.parse_schema(json.loads(text), self._named)
        except Exception as error:  # fastavro raises all sorts
            raise Unreadable("malformed", f"Its Avro schema is invalid: {error!r:.200}.") from None
        self._check(self._schema, 0, repeats=False)
        if isinstance(self._schema, dict):
            self._schema["__named_schemas"] = self._named
        self._has_objects = any("logicalType" in text for text in texts)

    def read(self, body: bytes) -> Any:
        stream = BytesIO(body)
        try:
            value = fastavro.schemaless_reader(stream, self._schema, None)
            if self._has_objects:
                value = msgspec.to_builtins(value, builtin_types=(bytes,))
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
