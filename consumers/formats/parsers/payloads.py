"""Payloads in the format that the settings name, or that they show themselves, as a table."""

import struct
from collections.abc import Callable, Sequence
from importlib.util import find_spec
from typing import Any

from oddwatch.consumers.errors import SettingsError
from oddwatch.consumers.formats.mapping.choices import Mapping
from oddwatch.consumers.formats.mapping.names import Names
from oddwatch.consumers.formats.parsers import json_values
from oddwatch.consumers.formats.parsers.line_protocol import LineProtocol
from oddwatch.consumers.formats.parsers.unwrapping import Shapes
from oddwatch.consumers.formats.settings import ReadingSettings
from oddwatch.consumers.formats.size_limits import MAX_RECORD_BYTES
from oddwatch.consumers.formats.standards import otlp, sparkplug
from oddwatch.consumers.formats.standards.common.births import Births
from oddwatch.consumers.formats.standards.common.context import Context
from oddwatch.consumers.formats.standards.common.tagged_points import Points
from oddwatch.consumers.formats.table import Table, Unreadable

Parse = Callable[[Sequence[bytes]], list[Any]]

_TOO_LARGE = Unreadable("too_large", f"The record is over {MAX_RECORD_BYTES:,} bytes.")
_DOUBLE = struct.Struct(">d")
# Binary standards by their first byte, each with the extra that reads it.
_BINARY = {
    bytes([first]): (standard.parse, extra)
    for standard, extra in ((sparkplug, "protobuf"), (otlp, "otlp"))
    for first in standard.FIRST_BYTES
}


class Parser:
    def __init__(self, settings: ReadingSettings, births: Births | None = None) -> None:
        names = Names(settings)
        self._context = context = Context(names, Points(names), births or Births())
        formats = {"line": LineProtocol(context.points).parse, "double": _double}
        self._parse_one: Callable[[bytes], Any] | None = formats.get(settings.format)
        if settings.protobuf_file:
            if not has_extra("protobuf"):
                raise SettingsError(f"protobuf_file needs more. {install('protobuf')}")
            from oddwatch.consumers.formats.parsers.protobuf import from_file

            self._parse_one = from_file(settings.protobuf_file, settings.protobuf_message)
        self._extras = {extra: has_extra(extra) for _, extra in _BINARY.values()}

    def table(
        self,
        payloads: Sequence[bytes],
        mapping: Mapping,
        auto: Parse = json_values.parse,
        key_of: Callable[[int], str] = lambda _: "",
    ) -> Table:
        """`auto` parses the payloads when no format is named, and `key_of` gives a Kafka key."""
        large = []
        if max(map(len, payloads), default=0) > MAX_RECORD_BYTES:
            large = [at for at, payload in enumerate(payloads) if len(payload) > MAX_RECORD_BYTES]
            payloads = [b"" if len(payload) > MAX_RECORD_BYTES else payload for payload in payloads]
        if self._parse_one:
            values = list(map(self._parse_one, payloads))
        elif payloads and payloads[0][:1] in _BINARY and auto is json_values.parse:
            values = [self._binary(each) or json_values.parse_one(each) for each in payloads]
        elif payloads and payloads[0].startswith(otlp.JSON_START) and auto is json_values.parse:
            values = [otlp.parse_json(each) or json_values.parse_one(each) for each in payloads]
        else:
            values = auto(payloads)
        kinds = set(map(type, values))
        if Unreadable in kinds and not self._parse_one:
            for at, payload in enumerate(payloads):
                if type(values[at]) is Unreadable:
                    values[at] = self._binary(payload) or self._explained(payload, values[at])
        for at in large:
            values[at] = _TOO_LARGE
        self._context.key_of = key_of
        return Shapes(self._context, mapping).table(values, is_plain=kinds <= {dict})

    def _binary(self, payload: bytes) -> Any:
        parse, extra = _BINARY.get(payload[:1], (None, ""))
        return parse(payload) if parse and self._extras[extra] else None

    def _explained(self, payload: bytes, fault: Unreadable) -> Unreadable:
        _, extra = _BINARY.get(payload[:1], (None, ""))
        if not extra or payload.isspace():
            return fault
        advice = (
            "set `protobuf_file`." if self._extras[extra] else f"it needs more. {install(extra)}"
        )
        return Unreadable("malformed", f"The record is not JSON. If it is Protobuf, {advice}")


def has_extra(extra: str) -> bool:
    try:
        return bool(find_spec("opentelemetry.proto" if extra == "otlp" else "google.protobuf"))
    except ModuleNotFoundError:
        return False


def install(extra: str) -> str:
    return f"Install oddwatch with the extra `{extra}`."


def _double(payload: bytes) -> float | Unreadable:
    if len(payload) == _DOUBLE.size:
        return _DOUBLE.unpack(payload)[0]
    reason = f"The record has {len(payload):,} bytes, and a Double has 8. See the setting `format`."
    return Unreadable("malformed" if payload else "empty", reason)
