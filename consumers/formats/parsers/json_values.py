"""Bytes as JSON values, with the liberties that producers take."""

import json
import re
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import msgspec

from oddwatch.consumers.formats.cells import NUMBER, SWITCHES, TRUTHS
from oddwatch.consumers.formats.size_limits import TOO_DEEP
from oddwatch.consumers.formats.table import Unreadable

_decode = msgspec.json.Decoder().decode
_decode_lines = msgspec.json.Decoder().decode_lines
_WORD = re.compile(rf"{NUMBER.pattern}|\s*+(?:{'|'.join(SWITCHES | TRUTHS)})\s*".encode(), re.I)
# JSON lacks these, but many producers write them. Python's own parser takes them.
_LIBERTY = re.compile(rb"NaN|Infinity|^\xef\xbb\xbf")
LINE_PROTOCOL = re.compile(rb'[^\s{\["]\S*+(?:(?<=\\) \S*+)*+ [^\s=]++=')


class _Envelope(msgspec.Struct, forbid_unknown_fields=True):
    schema: msgspec.Raw
    payload: Any


_decode_envelope = msgspec.json.Decoder(_Envelope).decode
_decode_schema = lru_cache(32)(_decode)


def _decode_enveloped(payload: bytes) -> Any:
    """The same value as `_decode` gives. Connect repeats its schema, which is parsed only once."""
    try:
        envelope = _decode_envelope(payload)
        return {"schema": _decode_schema(bytes(envelope.schema)), "payload": envelope.payload}
    except ValueError:
        return _decode(payload)


def parse(payloads: Sequence[bytes]) -> list[Any]:
    """A payload that cannot be read gives an `Unreadable` in its place."""
    values: list[Any] = []
    enveloped = bool(payloads) and payloads[0].startswith(b'{"schema":')
    decoded = map(_decode_enveloped if enveloped else _decode, payloads)
    while len(values) < len(payloads):
        try:
            values.extend(decoded)  # keeps what came before a failure, and goes on after it
        except (ValueError, RecursionError) as error:
            values.append(_second_try(payloads[len(values)], error))
    return values


def parse_one(payload: bytes | str) -> Any:
    try:
        return _decode(payload)
    except (ValueError, RecursionError) as error:
        return _second_try(payload.encode() if isinstance(payload, str) else payload, error)


def _second_try(payload: bytes, error: Exception) -> Any:
    if not payload:
        return Unreadable("empty", "The record has no value.")
    if isinstance(error, RecursionError):
        return Unreadable("too_large", TOO_DEEP)
    if _WORD.fullmatch(payload):
        return payload.decode().strip()
    cause = str(error).removeprefix("JSON is malformed: ")
    try:
        if cause.startswith("trailing characters"):
            return _decode_lines(payload)
        if _LIBERTY.search(payload) or "out of range" in cause:
            return _decode(msgspec.json.encode(json.loads(payload)))
    except (ValueError, RecursionError):
        pass
    return Unreadable("malformed", f"The record is not JSON: {cause}.{_advice(payload)}")


def _advice(payload: bytes) -> str:
    if LINE_PROTOCOL.match(payload):
        return ' It looks like line protocol: set `format` to "line".'
    if len(payload) == 8:
        return ' If it is a Java Double, set `format` to "double".'
    if payload[0] == 0 and len(payload) > 5:
        return " It looks like a Schema Registry record: set `url` under `[registry]`."
    return ""
