"""Sparkplug B, as Protobuf or as the JSON that Eclipse Tahu makes of it."""

import re
import zlib
from base64 import b64decode
from collections.abc import Iterable, Iterator
from functools import cache, lru_cache
from typing import Any

from msgspec import Struct

from oddwatch.consumers.formats.mapping.names import SERIES
from oddwatch.consumers.formats.size_limits import (
    MAX_DEPTH,
    MAX_KEY_CHARACTERS,
    MAX_NAME_CHARACTERS,
    MAX_RECORD_BYTES,
)
from oddwatch.consumers.formats.standards.common.births import Birth
from oddwatch.consumers.formats.standards.common.context import Context, Object, Rows
from oddwatch.consumers.formats.table import Unreadable, quote

MARKS = ("metrics",)
FIRST_BYTES = b"\x08\x12\x18"  # a payload starts with its timestamp, a metric or its number

_MEMBERS = frozenset(("timestamp", "metrics", "seq", "uuid", "body"))
_TOPIC = re.compile(r"(spBv1\.0/[^/]+/[ND])(BIRTH|DATA|DEATH|CMD)(/.+)", re.DOTALL)
_HOUSEKEEPING = ("bdSeq", "Node Control/", "Device Control/", "Properties/", "Node Info/")
_SIGNED_BITS = {1: 8, 2: 16, 3: 32, 4: 64}  # by data type. They are sent as unsigned
_DOUBLE, _DATE_TIME, _GOOD = 10, 13, 192
_NO_BIRTH = Birth(0, {}, {})
_NOTICE = Unreadable("notice", "It is a command, a death, or a birth with no readings.")
_BAD = Unreadable("bad_quality", "Its values are null, or flagged as bad.")


_COMPRESSED = "SPBV1.0_COMPRESSED"  # Tahu's `uuid` for a payload whose `body` is another one
_BROKEN = Unreadable("malformed", "Its compressed body is damaged, or too large.")

# A name, an alias, a time in ms, a data type, and a value: None if it is null or of bad quality,
# and for a template the tuple of its members.
Metric = tuple[str, int | None, int, int, Any]


class Payload(Struct, gc=False):
    time_ms: int
    metrics: list[Metric]


def data_topic(topic: str) -> str:
    """A device's births and its data go under one key."""
    return _parts(topic[: MAX_KEY_CHARACTERS + 1])[0] if topic.startswith("spB") else topic


@lru_cache(1 << 14)
def _parts(topic: str) -> tuple[str, str]:
    """The device, and the kind of message."""
    found = _TOPIC.fullmatch(topic)
    return (f"{found[1]}DATA{found[3]}", found[2]) if found else (topic, "")


def read(value: Object, context: Context) -> Rows | Unreadable | None:
    metrics = value["metrics"]
    if not _MEMBERS.issuperset(value) or type(metrics) is not list:
        return None
    if value.get("uuid") == _COMPRESSED:
        try:
            inner = _inflated(b64decode(value["body"]))
        except (KeyError, TypeError, ValueError, ImportError):
            return _BROKEN
        return rows(inner, context) if type(inner) is Payload else _BROKEN
    if not all(type(each) is dict and ("name" in each or "alias" in each) for each in metrics):
        return None
    if "seq" not in value and not _topic(context).startswith("spBv1.0/"):  # a death has none
        return None
    found = _of_json(metrics, 0)
    if all(metric[-1] is None for metric in found) and not any("value" in m for m in metrics):
        return None
    return rows(Payload(_whole(value.get("timestamp")) or 0, found), context)


def _topic(context: Context) -> str:
    return context.mqtt_topic[: MAX_KEY_CHARACTERS + 1] or context.key_of(context.source)


def rows(payload: Payload, context: Context) -> Rows | Unreadable:
    topic, births, metrics = _topic(context), context.births, payload.metrics
    device, kind = _parts(topic) if topic.startswith("spB") else (topic, "")
    if kind in ("DEATH", "CMD"):
        return _NOTICE
    if kind == "BIRTH" or (not kind and _may_be_birth(metrics)):
        flat = list(_flat(metrics))
        names = {alias: name for name, alias, *_ in flat if name and alias is not None}
        types = {name: code for name, _, _, code, _ in flat if code in (*_SIGNED_BITS, _DATE_TIME)}
        # Without the MQTT topic, data that repeats its names looks like a birth of a few metrics.
        if not kind and (last := births.find(device, payload.time_ms)):
            names, types = last.names | names, last.types | types
        births.add(device, Birth(payload.time_ms, names, types))
    _, names, types = births.find(device, payload.time_ms) or _NO_BIRTH

    by_time: dict[int, Object] = {}
    had_bad = False
    for name, alias, time_ms, datatype, value in metrics:
        if not (name := name or names.get(-1 if alias is None else alias, "")):
            births.missed.add(device)
            reason = f"No birth of {quote(device)} has named the alias {alias}. Ask for a rebirth."
            return Unreadable("no_schema", reason)
        if name.startswith(_HOUSEKEEPING):
            continue
        if type(value) is not float:
            datatype = datatype or types.get(name, 0)
            had_bad |= value is None
            if type(value) is tuple:
                metrics += _named(value, name, time_ms)  # they come later in this loop
            if value is None or type(value) is tuple or datatype == _DATE_TIME:
                continue
            if type(value) is int and abs(value) < 2**64:
                if bits := _SIGNED_BITS.get(datatype):
                    value = (value + (1 << bits - 1)) % (1 << bits) - (1 << bits - 1)
                value = float(value)
        by_time.setdefault(time_ms or payload.time_ms, {})[name] = value
    identity = {SERIES: device} if device and not context.mqtt_topic else {}
    made = [context.points.row(identity, fields, time or None) for time, fields in by_time.items()]
    return Rows(made) if made else _BAD if had_bad else _NOTICE


def _may_be_birth(metrics: list[Metric]) -> bool:
    has_alias = False
    for name, alias, _, datatype, _ in metrics:
        if not (name and datatype):
            return False
        has_alias = has_alias or alias is not None
    return has_alias


def _named(members: Iterable[Metric], path: str, time_ms: int) -> list[Metric]:
    """Those of a template, by their paths."""
    path = path[: MAX_NAME_CHARACTERS + 1]
    return [
        (name and f"{path}/{name}", alias, own_ms or time_ms, datatype, value)
        for name, alias, own_ms, datatype, value in members
    ]


def _flat(metrics: list[Metric]) -> Iterator[Metric]:
    for metric in metrics:
        yield metric
        if type(metric[-1]) is tuple:
            yield from _flat(_named(metric[-1], metric[0], 0))


def parse(data: bytes, *, is_inner: bool = False) -> Payload | Unreadable | None:
    """None if these bytes are something else."""
    try:
        payload = payload_class().FromString(data)
        metrics = _of_protobuf(payload.metrics[:])
    except (_decode_error(), UnicodeDecodeError):
        return None
    if len(metrics) < 2 and payload.uuid == _COMPRESSED.encode() and not is_inner:
        return _inflated(payload.body)
    return Payload(payload.timestamp, metrics) if metrics or payload.HasField("seq") else None


def _inflated(body: bytes) -> Payload | Unreadable:
    stream = zlib.decompressobj(zlib.MAX_WBITS | 32)  # zlib's header or gzip's
    try:
        data = stream.decompress(body, MAX_RECORD_BYTES)
    except zlib.error:
        return _BROKEN
    return (stream.eof and parse(data, is_inner=True)) or _BROKEN


def _decode_error() -> type[Exception]:
    from google.protobuf.message import DecodeError

    return DecodeError


def _of_protobuf(metrics: list[Any]) -> list[Metric]:
    found = []
    for metric in metrics:
        which = metric.WhichOneof("value")
        value = getattr(metric, which) if which and not metric.is_null else None
        if which == "double" or value is None:
            pass
        elif which == "single":
            value = float(f"{value:.7g}")  # so that 21.3 does not become 21.299999237
        elif which == "text":
            value = value.decode()
        elif which == "template":
            value = () if value.is_definition else tuple(_of_protobuf(value.metrics[:]))
        if metric.HasField("properties"):
            for key, cell in zip(metric.properties.keys, metric.properties.values, strict=False):
                if key == b"Quality" and cell.whole != _GOOD:
                    value = None
        name, alias = metric.name.decode(), metric.alias if metric.HasField("alias") else None
        if name or alias is not None:
            found.append((name, alias, metric.timestamp, metric.datatype, value))
    return found


def _of_json(metrics: list[Any], depth: int) -> list[Metric]:
    """Tahu calls each value `value`, and Protobuf's own JSON `floatValue` or `float_value`."""
    found = []
    for metric in (each for each in metrics if type(each) is dict and depth < MAX_DEPTH):
        name, properties = metric.get("name"), metric.get("properties")
        value = next((cell for key, cell in metric.items() if key.endswith("alue")), None)
        if type(value) is dict and type(members := value.get("metrics")) is list:
            value = () if value.get("isDefinition") else tuple(_of_json(members, depth + 1))
        elif type(value) is str and "value" not in metric and (whole := _whole(value)) is not None:
            value = whole
        quality = properties.get("Quality") if type(properties) is dict else None
        if type(quality) is dict and quality.get("value", _GOOD) != _GOOD:
            value = None
        kind = metric.get("dataType", metric.get("type", metric.get("datatype")))
        datatype = _whole(kind) or (_DATE_TIME if kind == "DateTime" else _DOUBLE * bool(kind))
        alias, time_ms = _whole(metric.get("alias")), _whole(metric.get("timestamp")) or 0
        found.append((name if type(name) is str else "", alias, time_ms, datatype, value))
    return found


def _whole(cell: Any) -> int | None:
    if type(cell) is str and cell.isdecimal() and len(cell) <= 20:  # as JSON has 64 bits
        cell = int(cell)
    return cell if type(cell) is int and 0 <= cell < 2**64 else None


@cache
def payload_class() -> Any:
    """The parts of the specification's schema that hold readings. Tahu is not on PyPI."""
    from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

    kinds = descriptor_pb2.FieldDescriptorProto
    schema = {
        "Payload": "1 timestamp UINT64, 2 metrics *Metric, 3 seq UINT64, 4 uuid BYTES, "
        "5 body BYTES",
        "Metric": "1 name BYTES, 2 alias UINT64, 3 timestamp UINT64, 4 datatype UINT32, "
        "7 is_null BOOL, 9 properties Properties, 10 whole UINT32, 11 long UINT64, "
        "12 single FLOAT, 13 double DOUBLE, 14 truth BOOL, 15 text BYTES, "
        "18 template Template",
        "Template": "2 metrics *Metric, 5 is_definition BOOL",
        "Properties": "1 keys *BYTES, 2 values *Property",
        "Property": "3 whole UINT32",
    }
    file = descriptor_pb2.FileDescriptorProto(name="sparkplug_b.proto")
    for name, fields in schema.items():
        message = file.message_type.add(name=name)
        for number, field_name, kind in map(str.split, fields.split(",")):
            label = kinds.LABEL_REPEATED if kind[0] == "*" else kinds.LABEL_OPTIONAL
            field = message.field.add(name=field_name, number=int(number), label=label)
            if (kind := kind.lstrip("*")) in schema:
                field.type, field.type_name = kinds.TYPE_MESSAGE, f".{kind}"
            else:
                field.type = getattr(kinds, f"TYPE_{kind}")
            if name == "Metric" and field.number >= 10:
                field.oneof_index = 0
    file.message_type[1].oneof_decl.add(name="value")
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("Payload"))
