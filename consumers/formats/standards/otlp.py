"""OpenTelemetry's metrics (OTLP), as JSON or as Protobuf."""

import re
from collections.abc import Iterable
from functools import cache
from typing import Any

import msgspec
from msgspec import Raw, Struct

from oddwatch.consumers.formats.standards.common.context import Context, Object, Rows
from oddwatch.consumers.formats.standards.common.tagged_points import Tags
from oddwatch.consumers.formats.table import Unreadable

MARKS = ("resourceMetrics",)
JSON_START = b'{"resourceMetrics"'
FIRST_BYTES = b"\n"

# These describe the software. In a key, they would rename it at each upgrade.
_DESCRIPTIVE = re.compile(r"telemetry\.|os\.|process\.(?!pid$)|.*\.version$|host\.(arch|ip|mac)$")
_NONE = Raw(b"[]")
_MALFORMED = Unreadable("malformed", "The record looks like OTLP, but does not follow it.")
_KEPT_BYTES = 4096
_NO_VALUE = 1  # a point's flag
_NOTICE = Unreadable("notice", "It holds no points with values.")

# Attributes repeat from message to message, so they stay bytes, and each set is parsed once.
Moments = dict[tuple[bytes, tuple[bytes, ...], int], Object]  # by resource, attributes and time


class Export(Struct, gc=False):
    moments: Moments
    is_json: bool


class _Point(Struct, rename="camel", gc=False):
    attributes: Raw = _NONE
    time_unix_nano: int = 0
    flags: int = 0
    as_double: float | None = None
    as_int: float | None = None
    count: float = 0
    sum: float | None = None


class _Data(Struct, rename="camel", gc=False):
    data_points: list[_Point] = []


class _Metric(Struct, rename="camel", gc=False):
    name: str
    gauge: _Data | None = None
    sum: _Data | None = None
    histogram: _Data | None = None
    exponential_histogram: _Data | None = None
    summary: _Data | None = None


class _Scope(Struct, gc=False):
    metrics: list[_Metric] = []


class _Resource(Struct, gc=False):
    attributes: Raw = _NONE


class _ResourceMetrics(Struct, rename="camel", gc=False):
    resource: _Resource | None = None
    scope_metrics: list[_Scope] = []


class _Request(Struct, rename="camel", gc=False):
    resource_metrics: list[_ResourceMetrics]


_decode = msgspec.json.Decoder(_Request, strict=False).decode


def read(value: Object, context: Context) -> Rows | Unreadable:
    try:
        export = parse_json(msgspec.json.encode(value))
    except (TypeError, RecursionError):
        export = None
    return rows(export, context) if export else _MALFORMED


def parse_json(data: bytes) -> Export | None:
    moments: Moments = {}
    try:
        for each in _decode(data).resource_metrics:
            resource = bytes(each.resource.attributes) if each.resource else b"[]"
            for scope in each.scope_metrics:
                for metric in scope.metrics:
                    _add_json(moments, resource, metric)
    except (ValueError, RecursionError):
        return None
    return Export(moments, True)


def _add_json(moments: Moments, resource: bytes, metric: _Metric) -> None:
    plain, name = metric.gauge or metric.sum, metric.name
    data = plain or metric.histogram or metric.exponential_histogram or metric.summary
    for point in data.data_points if data else ():
        if not point.flags & _NO_VALUE:
            tags = () if point.attributes is _NONE else (bytes(point.attributes),)
            fields = moments.setdefault((resource, tags, point.time_unix_nano), {})
            if plain:
                fields[name] = point.as_int if point.as_double is None else point.as_double
            else:
                fields |= {f"{name}.count": point.count, f"{name}.sum": point.sum}


def parse(data: bytes) -> Export | None:
    """None if these bytes are something else. A slice of a repeated field is quicker to walk."""
    metrics_data, decode_error = _lean_classes()
    try:
        resources = metrics_data.FromString(data).resource_metrics[:]
    except decode_error:
        return None
    moments: Moments = {}
    for each in resources:
        resource = each.resource
        for metric in each.scope_metrics.metrics[:]:
            kind, name = metric.WhichOneof("data"), metric.name
            for point in getattr(metric, kind).data_points[:] if kind else ():
                if point.flags & _NO_VALUE:
                    continue
                place = resource, tuple(point.attributes[:]), point.time_unix_nano
                fields = moments.setdefault(place, {})
                if kind in ("gauge", "sum"):
                    fields[name] = point.as_double or float(point.as_int) or _zero(point)
                else:
                    has_sum = kind == "summary" or point.HasField("sum")
                    fields[f"{name}.count"] = float(point.count)
                    fields[f"{name}.sum"] = point.sum if has_sum else None
    if moments or any(each.HasField("scope_metrics") for each in resources):
        return Export(moments, False)
    return None


def _zero(point: Any) -> float | None:
    return 0.0 if point.WhichOneof("value") else None


def rows(export: Export, context: Context) -> Rows | Unreadable:
    """The key is the service and all attributes, as in `pumps,host.name=a,sensor=p7`."""
    made, points = [], context.points
    for (resource, attributes, time), fields in export.moments.items():
        if (identity := points.known.get((resource, attributes))) is None:
            parse_tags = _json_tags if export.is_json else _tags
            if (found := parse_tags(resource, attributes)) is None:
                return _MALFORMED
            shared = {name: text for name, text in found[0] if not _DESCRIPTIVE.match(name)}
            service = shared.pop("service.name", "otlp")
            identity = points.identity(service, (*shared.items(), *found[1]))
            if len(resource) + sum(map(len, attributes)) < _KEPT_BYTES:
                points.remember((resource, attributes), identity)
        made.append(points.row(identity, fields, time or None))
    return Rows(made) if made else _NOTICE


@cache
def _lean_classes() -> tuple[Any, type[Exception]]:
    """The official schema, with attributes left as bytes, and a resource's scopes merged."""
    from google.protobuf.descriptor_pb2 import FieldDescriptorProto, FileDescriptorProto
    from google.protobuf.descriptor_pool import DescriptorPool
    from google.protobuf.message import DecodeError
    from google.protobuf.message_factory import GetMessageClass
    from opentelemetry.proto.metrics.v1.metrics_pb2 import DESCRIPTOR

    file = FileDescriptorProto.FromString(DESCRIPTOR.serialized_pb)
    file.ClearField("dependency")
    for field in (field for message in file.message_type for field in message.field):
        if field.type_name and not field.type_name.startswith(f".{file.package}."):
            field.type = FieldDescriptorProto.TYPE_BYTES
            field.ClearField("type_name")
        elif field.name == "scope_metrics":
            field.label = FieldDescriptorProto.LABEL_OPTIONAL
    (pool := DescriptorPool()).Add(file)
    return GetMessageClass(pool.FindMessageTypeByName(f"{file.package}.MetricsData")), DecodeError


def _tags(resource: bytes, attributes: tuple[bytes, ...]) -> tuple[Tags, Tags] | None:
    from opentelemetry.proto.common.v1.common_pb2 import KeyValue
    from opentelemetry.proto.resource.v1.resource_pb2 import Resource

    try:
        shared, own = Resource.FromString(resource).attributes, map(KeyValue.FromString, attributes)
        return _pairs(shared), _pairs(own)
    except _lean_classes()[1]:
        return None


def _pairs(attributes: Iterable[Any]) -> Tags:
    return tuple((each.key, _text(each.value)) for each in attributes)


def _text(value: Any) -> str:
    which = value.WhichOneof("value")
    if which == "array_value":
        return ",".join(map(_text, value.array_value.values))
    return (
        str(getattr(value, which)) if which and which not in ("kvlist_value", "bytes_value") else ""
    )


def _json_tags(resource: bytes, attributes: tuple[bytes, ...]) -> tuple[Tags, Tags] | None:
    def pairs(data: bytes) -> Tags:
        found = msgspec.json.decode(data) or ()
        return tuple((str(each["key"]), _json_text(each.get("value", {}))) for each in found)

    try:
        return pairs(resource), pairs(b"".join(attributes) or b"[]")
    except (AttributeError, LookupError, TypeError, ValueError, OverflowError, RecursionError):
        return None


def _json_text(value: Object) -> str:
    for kind, cell in value.items():
        if kind == "arrayValue":
            return ",".join(map(_json_text, cell.get("values", ())))
        if kind not in ("kvlistValue", "bytesValue"):
            return str(float(cell) if kind == "doubleValue" else cell)
    return ""
