"""InfluxDB line protocol: `pump,id=p7 temp=21.5,rpm=900i 1767225600000000000`."""

import re
from typing import Any

from oddwatch.consumers.formats.parsers.objects import Object
from oddwatch.consumers.formats.size_limits import (
    MAX_ITEMS,
    MAX_KEY_CHARACTERS,
    MAX_MEMBERS,
    TOO_MANY_ITEMS,
)
from oddwatch.consumers.formats.standards.common.tagged_points import Points
from oddwatch.consumers.formats.table import Unreadable, quote

_NAME = r"(?:[^\s,=\\]++|\\.)++"
_NUMBER = r"[-+]?+(?:\d++\.?+\d*+|\.\d++)(?:[eE][-+]?+\d++)?+"
_OTHER = r'"(?:[^"\\]++|\\[\s\S])*+"|[a-zA-Z+-]++'
_PAIR = rf"{_NAME}=(?:{_NUMBER}[iu]?+|{_OTHER})"
# A line's series, fields and time; or else a comment; or else a line that is none of these.
_LINE = re.compile(
    rf"\s*+(?:((?!#)(?:[^\s\\]++|\\.)++) ++({_PAIR}(?:,{_PAIR})*+)(?: ++(-?\d{{1,19}}))?+"
    r"[ \t\r]*+(?:\n|\Z)|#.*+|(.++)|\Z)",
    re.ASCII,
)
_FIELD = re.compile(rf"({_NAME})=(?:({_NUMBER})[iu]?+|({_OTHER})),?", re.ASCII)
_MEASUREMENT = re.compile(r"(?:[^,\\]++|\\.)++")
_TAG = re.compile(rf",({_NAME})=((?:[^,\\]++|\\.)++)", re.ASCII)
_ESCAPED = re.compile(r'\\([\\, ="])')
_HALF_ESCAPED = re.compile(rb"(?<!\\)\\\\[, =]")
_BOOLEANS = {"t": True, "true": True, "f": False, "false": False}
_MAX_BAD_LINES = 100  # each may have been scanned to the record's end


class LineProtocol:
    def __init__(self, points: Points) -> None:
        self._points = points
        self._identities: dict[str, Object] = {}

    def parse(self, payload: bytes) -> Any:
        """A flat object for one line, and a list for several."""
        value = self._parse(payload)
        if type(value) is not dict and b"\\\\" in payload and _faults(value):
            # Telegraf escapes a mark, and not the backslash that stood before it.
            again = self._parse(_HALF_ESCAPED.sub(rb"\\\g<0>", payload))
            return again if _faults(again) < _faults(value) else value
        return value

    def _parse(self, payload: bytes) -> Any:
        try:
            text = payload.decode().strip()
        except UnicodeDecodeError:
            return Unreadable("malformed", "The record is not UTF-8. See the setting `format`.")
        rows: list[Any] = []
        at = bad = 0
        while at < len(text) and (line := _LINE.match(text, at)):
            at = line.end()
            series, pairs, time, other = line.groups()
            if at - line.start() > MAX_MEMBERS and line[0].count("=") > MAX_MEMBERS:
                return Unreadable("too_large", f"A line has over {MAX_MEMBERS:,} tags and fields.")
            if series and (identity := self._identity(series)) is not None:
                rows.append(self._points.row(identity, _fields(pairs), time and int(time)))
            elif series or other:
                reason = f"{quote(line[0].strip())} is not line protocol. See the setting `format`."
                rows.append(Unreadable("malformed", reason))
                if (bad := bad + 1) > _MAX_BAD_LINES:
                    return rows[-1]
            if len(rows) > MAX_ITEMS:
                return Unreadable("too_large", TOO_MANY_ITEMS)
        return rows[0] if len(rows) == 1 else rows or Unreadable("empty", "There are no lines.")

    def _identity(self, series: str) -> Object | None:
        if series in self._identities:
            return self._identities[series]
        if (measurement := _MEASUREMENT.match(series)) is None:
            return None
        tags, at = [], measurement.end()
        while tag := _TAG.match(series, at):
            tags.append((_unescape(tag[1]), _unescape(tag[2])))
            at = tag.end()
        if at < len(series):
            return None
        identity = self._points.identity(_unescape(measurement[0]), tuple(tags))
        if len(self._identities) > MAX_ITEMS:
            self._identities.clear()
        if len(series) <= MAX_KEY_CHARACTERS:
            self._identities[series] = identity
        return identity


def _faults(value: Any) -> int:
    return list(map(type, value if type(value) is list else [value])).count(Unreadable)


def _fields(pairs: str) -> Object:
    fields: Object = {}
    for name, number, other in _FIELD.findall(pairs):
        fields[_unescape(name) if "\\" in name else name] = (
            float(number) if number else _other(other)
        )
    return fields


def _other(text: str) -> str | bool | None:
    return _unescape(text[1:-1]) if text[0] == '"' else _BOOLEANS.get(text.lower())


def _unescape(text: str) -> str:
    return _ESCAPED.sub(r"\1", text)
