"""Sparkplug B, as Protobuf or as the JSON that Eclipse Tahu makes of it."""

import re
from functools import cache
from typing import Any

from msgspec import Struct
from msgspec.structs import astuple

from oddwatch.consumers.formats.mapping.names import SERIES
from oddwatch.consumers.formats.standards.common.births import Birth
from oddwatch.consumers.formats.standards.common.context import Context, Object, Rows
from oddwatch.consumers.formats.table import Unreadable, quote

MARKS = ("metrics",)
FIRST_BYTES = b"\x08\x12"  # a payload starts with its timestamp or with a metric

_MEMBERS = frozenset(("timestamp", "metrics", "seq", "uuid", "body"))
_TOPIC = re.compile(r"(spBv1\.0/[^/]+/[ND])(BIRTH|DATA|DEATH|CMD)(/.+)", re.DOTALL)
_HOUSEKEEPING = ("bdSeq", "Node Control/", "Device Control/", "Properties/", "Node Info/")
_SIGNED_BITS = {1: 8, 2: 16, 3: 32, 4: 64}  # by data type. They are sent as unsigned
_DATE_TIME, _GOOD = 13, 192
_NO_BIRTH = Birth(0, {}, {})
_NOTICE = Unreadable("notice", "It is a command, a death, or a birth with no readings.")
_BAD = Unreadable("bad_quality", "Its values are null, or flagged as bad.")


class Metric(Struct):
    name: str
    alias: int | None
    time_ms: int
    datatype: int
    value: Any  # None if it is null or of bad quality


class Payload(Struct):
    time_ms: int
    metrics: list[Metric]


def data_topic(topic: str) -> str:
    """A device's births and its data go under one key."""
    found = _TOPIC.fullmatch(topic) if topic.startswith("spB") else None
    return f"{found[1]}DATA{found[3]}" if found else topic


def read(value: Object, context: Context) -> Rows | Unreadable | None:
    metrics = value["metrics"]
    if "seq" not in value or not _MEMBERS.issuperset(value) or type(metrics) is not list:
        return None
    if not all(type(each) is dict and ("name" in each or "alias" in each) for each in metrics):
        return None
    if not any("value" in each for each in metrics):
        return None
    return rows(Payload(_whole(value.get("timestamp")) or 0, list(map(_of_json, metrics))), context)


def rows(payload: Payload, context: Context) -> Rows | Unreadable:
    topic = context.mqtt_topic or context.key_of(context.source)
    found = _TOPIC.fullmatch(topic) if topic.startswith("spB") else None
    if found and found[2] in ("DEATH", "CMD"):
        return _NOTICE
    device, births, metrics = data_topic(topic), context.births, payload.metrics
    names = {m.alias: m.name for m in metrics if m.name and m.alias is not None}
    if found[2] == "BIRTH" if found else names and all(m.name and m.datatype for m in metrics):
        types = {m.name: m.datatype for m in metrics if m.datatype in (*_SIGNED_BITS, _DATE_TIME)}
        # Without the MQTT topic, data that repeats its names looks like a birth of a few metrics.
        if not found and (last := births.find(device, payload.time_ms)):
            names, types = last.names | names, last.types | types
        births.add(device, Birth(payload.time_ms, names, types))
    birth = births.find(device, payload.time_ms) or _NO_BIRTH

    by_time: dict[int, Object] = {}
    had_bad = False
    for name, alias, time_ms, datatype, value in map(astuple, metrics):
        if not (name := name or birth.names.get(alias if alias is not None else -1, "")):
            births.missed.add(device)
            reason = f"No birth of {quote(device)} has named the alias {alias}. Ask for a rebirth."
            return Unreadable("no_schema", reason)
        datatype = datatype or birth.types.get(name, 0)
        if name.startswith(_HOUSEKEEPING) or datatype == _DATE_TIME:
            continue
        if type(value) is int and abs(value) < 2**64:
            if bits := _SIGNED_BITS.get(datatype):
                value = (value + (1 << bits - 1)) % (1 << bits) - (1 << bits - 1)
            value = float(value)
        if value is None:
            had_bad = True
        else:
            by_time.setdefault(time_ms or payload.time_ms, {})[name] = value
    identity = {SERIES: device} if device and not context.mqtt_topic else {}
    made = [context.points.row(identity, fields, time or None) for time, fields in by_time.items()]
    return Rows(made) if made else _BAD if had_bad else _NOTICE


def parse(data: bytes) -> Payload | None:
    """None if these bytes are something else."""
    try:
        payload = payload_class().FromString(data)
        metrics = _of_protobuf(payload.metrics[:], "")
    except (_decode_error(), UnicodeDecodeError):
        return None
    return Payload(payload.timestamp, metrics) if metrics or payload.HasField("seq") else None


def _decode_error() -> type[Exception]:
    from google.protobuf.message import DecodeError

    return DecodeError


def _of_protobuf(metrics: list[Any], path: str) -> list[Metric]:
    """The members of a template are named by their paths."""
    found = []
    for metric in metrics:
        which, name = metric.WhichOneof("value"), path + metric.name.decode()
        if which == "template":
            if not metric.template.is_definition:
                found += _of_protobuf(metric.template.metrics[:], f"{name}/")
            continue
        value = getattr(metric, which) if which and not metric.is_null else None
        if which == "text" and value is not None:
            value = value.decode()
        elif which == "single" and value is not None:
            value = float(f"{value:.7g}")  # so that 21.3 does not become 21.299999237
        if metric.HasField("properties"):
            for key, cell in zip(metric.properties.keys, metric.properties.values, strict=False):
                if key == b"Quality" and cell.whole != _GOOD:
                    value = None
        alias = metric.alias if metric.HasField("alias") else None
        if name or alias is not None:
            found.append(Metric(name, alias, metric.timestamp, metric.datatype, value))
    return found


def _of_json(metric: Object) -> Metric:
    name, value, properties = metric.get("name"), metric.get("value"), metric.get("properties")
    quality = properties.get("Quality") if type(properties) is dict else None
    if type(quality) is dict and quality.get("value", _GOOD) != _GOOD:
        value = None
    is_time = metric.get("dataType", metric.get("type")) == "DateTime"
    return Metric(
        name if type(name) is str else "",
        _whole(metric.get("alias")),
        _whole(metric.get("timestamp")) or 0,
        _DATE_TIME if is_time else 10 * ("dataType" in metric or "type" in metric),
        value,
    )


def _whole(cell: Any) -> int | None:
    return cell if type(cell) is int and 0 <= cell < 2**64 else None


@cache
def payload_class() -> Any:
    """The parts of the specification's schema that hold readings. Tahu is not on PyPI."""
    from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

    kinds = descriptor_pb2.FieldDescriptorProto
    schema = {
        "Payload": "1 timestamp UINT64, 2 metrics *Metric, 3 seq UINT64",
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
