"""Payloads in the format that the settings name, as a table."""

import struct
from collections.abc import Callable, Sequence
from typing import Any

from oddwatch.consumers.formats.limits import MAX_RECORD_BYTES
from oddwatch.consumers.formats.mapping.names import Names
from oddwatch.consumers.formats.parsers import json_values
from oddwatch.consumers.formats.parsers.line_protocol import LineProtocol
from oddwatch.consumers.formats.parsers.points import Points
from oddwatch.consumers.formats.parsers.shapes import Shapes
from oddwatch.consumers.formats.table import Table, Unreadable

Parse = Callable[[Sequence[bytes]], list[Any]]

_TOO_LARGE = Unreadable("too_large", f"The record is over {MAX_RECORD_BYTES:,} bytes.")
_DOUBLE = struct.Struct(">d")


class Parser:
    def __init__(self, names: Names) -> None:
        points = Points(names)
        self._shapes = Shapes(names, points)
        formats = {"line": LineProtocol(points).parse, "double": _double}
        self._parse_one: Callable[[bytes], Any] | None = formats.get(names.settings.format)

    def table(self, payloads: Sequence[bytes], auto: Parse = json_values.parse) -> Table:
        """`auto` parses the payloads when no format is named."""
        large = []
        if max(map(len, payloads), default=0) > MAX_RECORD_BYTES:
            large = [at for at, payload in enumerate(payloads) if len(payload) > MAX_RECORD_BYTES]
            payloads = [b"" if len(payload) > MAX_RECORD_BYTES else payload for payload in payloads]
        values = list(map(self._parse_one, payloads)) if self._parse_one else auto(payloads)
        for at in large:
            values[at] = _TOO_LARGE
        return self._shapes.table(values)


def _double(payload: bytes) -> float | Unreadable:
    if len(payload) == _DOUBLE.size:
        return _DOUBLE.unpack(payload)[0]
    reason = f"The record has {len(payload):,} bytes, and a Double has 8. See the setting `format`."
    return Unreadable("malformed" if payload else "empty", reason)
