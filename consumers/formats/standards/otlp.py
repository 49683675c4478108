"""OpenTelemetry's metrics (OTLP), as JSON or as Protobuf."""

import re
from functools import cache, lru_cache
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
_MALFORMED = Unreadable("malformed", "The record has `resourceMetrics`, but is not OTLP.")
_KEPT_BYTES = 4096
_NO_VALUE = 1  # a point's flag
_NOTICE = Unreadable("notice", "It holds no points with values.")

Point = tuple[Tags, int, str, float]  # its attributes, its time in ns, a field and a value


class Export(Struct):
    resources: list[tuple[Tags, list[Point]]]


class _Point(Struct, rename="camel", gc=False):
    attributes: Raw = _NONE
    time_unix_nano: int = 0
    flags: int = 0
    as_double: float | None = None
    as_int: float | None = None
    count: float = 0
    sum: float = 0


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


# Attributes repeat from message to message, so they stay bytes and are parsed once.
_decode = msgspec.json.Decoder(_Request, strict=False).decode


def read(value: Object, context: Context) -> Rows | Unreadable:
    try:
        export = parse_json(msgspec.json.encode(value))
    except (TypeError, RecursionError):
        export = None
    return rows(export, context) if export else _MALFORMED


def parse_json(data: bytes) -> Export | None:
    try:
        return Export(
            [
                (
                    _json_tags(each.resource.attributes if each.resource else _NONE),
                    _json_points(each),
                )
                for each in _decode(data).resource_metrics
            ]
        )
    except (AttributeError, LookupError, TypeError, ValueError, OverflowError, RecursionError):
        return None


def rows(export: Export, context: Context) -> Rows | Unreadable:
    """The key is the service and all attributes, as in `pumps,host.name=a,sensor=p7`."""
    made, points = [], context.points
    for attributes, own in export.resources:
        is_small = sum(len(text) for _, text in attributes) < _KEPT_BYTES
        service, shared = (_resource if is_small else _resource.__wrapped__)(attributes)
        moments: dict[tuple[Tags, int], Object] = {}
        for tags, time, name, value in own:
            moments.setdefault((tags, time), {})[name] = value
        for (tags, time), fields in moments.items():
            made.append(points.row(points.identity(service, shared + tags), fields, time or None))
    return Rows(made) if made else _NOTICE


def parse(data: bytes) -> Export | None:
    """None if these bytes are something else."""
    metrics_data, _, decode_error = _classes()
    try:
        resources = metrics_data.FromString(data).resource_metrics[:]
    except decode_error:
        return None
    if not any(each.scope_metrics for each in resources):
        return None
    return Export([(_resource_tags(each.resource), _points(each)) for each in resources])


@cache
def _classes() -> tuple[Any, Any, type[Exception]]:
    from google.protobuf.message import DecodeError
    from opentelemetry.proto.metrics.v1.metrics_pb2 import MetricsData
    from opentelemetry.proto.resource.v1.resource_pb2 import Resource

    return MetricsData, Resource, DecodeError


def _resource_tags(resource: Any) -> Tags:
    data = resource.SerializeToString()
    return _known_tags(data) if len(data) < _KEPT_BYTES else _tags(resource)


@lru_cache(1 << 12)
def _known_tags(resource: bytes) -> Tags:
    return _tags(_classes()[1].FromString(resource))


@lru_cache(1 << 12)
def _resource(attributes: Tags) -> tuple[str, Tags]:
    kept = {name: value for name, value in attributes if not _DESCRIPTIVE.match(name)}
    return kept.pop("service.name", "otlp"), tuple(kept.items())


def _points(resource: Any) -> list[Point]:
    """A slice of a repeated field is a list, which is much quicker to go through."""
    found = []
    for scope in resource.scope_metrics[:]:
        for metric in scope.metrics[:]:
            kind, name = metric.WhichOneof("data"), metric.name
            for point in getattr(metric, kind).data_points[:] if kind else ():
                if point.flags & _NO_VALUE:
                    continue
                tags, time = _tags(point), point.time_unix_nano
                if kind not in ("gauge", "sum"):
                    found.append((tags, time, f"{name}.count", float(point.count)))
                    found.append((tags, time, f"{name}.sum", point.sum))
                elif which := point.WhichOneof("value"):
                    found.append((tags, time, name, float(getattr(point, which))))
    return found


def _tags(holder: Any) -> Tags:
    return tuple(
        [(each.key, each.value.string_value or _text(each.value)) for each in holder.attributes[:]]
    )


def _text(value: Any) -> str:
    which = value.WhichOneof("value")
    if which == "array_value":
        return ",".join(map(_text, value.array_value.values))
    return (
        str(getattr(value, which)) if which and which not in ("kvlist_value", "bytes_value") else ""
    )


def _json_points(resource: _ResourceMetrics) -> list[Point]:
    found = []
    for scope in resource.scope_metrics:
        for metric in scope.metrics:
            plain, name = metric.gauge or metric.sum, metric.name
            data = plain or metric.histogram or metric.exponential_histogram or metric.summary
            for point in data.data_points if data else ():
                if point.flags & _NO_VALUE:
                    continue
                tags, time = _json_tags(point.attributes), point.time_unix_nano
                if not plain:
                    found.append((tags, time, f"{name}.count", point.count))
                    found.append((tags, time, f"{name}.sum", point.sum))
                elif (
                    value := point.as_int if point.as_double is None else point.as_double
                ) is not None:
                    found.append((tags, time, name, value))
    return found


def _json_tags(attributes: Raw) -> Tags:
    if attributes is _NONE:
        return ()
    parse = _known_json_tags if len(attributes) < _KEPT_BYTES else _known_json_tags.__wrapped__
    return parse(bytes(attributes))


@lru_cache(1 << 14)
def _known_json_tags(data: bytes) -> Tags:
    pairs = msgspec.json.decode(data) or ()
    return tuple([(str(each["key"]), _json_text(each.get("value", {}))) for each in pairs])


def _json_text(value: Object) -> str:
    for kind, cell in value.items():
        if kind == "arrayValue":
            return ",".join(map(_json_text, cell.get("values", ())))
        if kind not in ("kvlistValue", "bytesValue"):
            return str(float(cell) if kind == "doubleValue" else cell)
    return ""
