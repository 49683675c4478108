"""Settings that say where a record or a file's row keeps its key, time and readings."""

import re
from datetime import UTC, datetime
from typing import Annotated, Any, Literal
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from msgspec import Meta, Struct, structs

ORIGIN_KEY = "@key"
USUAL_STATES = ("state", "status", "mode")

Name = Annotated[str, Meta(min_length=1)]
TimeUnit = Literal["auto", "s", "ms", "us", "ns"]
Format = Literal["auto", "line", "double"]

_AS_ABOVE = Meta(description="As the setting of this name, for these topics alone.")


class TopicSettings(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """What is left out is as at the top of the file."""

    name: Annotated[Name, Meta(description="A topic, or a pattern that starts with ^.")]
    format: Annotated[Format | None, _AS_ABOVE] = None
    key: Annotated[Name | tuple[Name, ...] | None, _AS_ABOVE] = None
    key_prefix: Annotated[str | None, _AS_ABOVE] = None
    time: Annotated[Name | None, _AS_ABOVE] = None
    time_unit: Annotated[TimeUnit | None, _AS_ABOVE] = None
    time_format: Annotated[Name | None, _AS_ABOVE] = None
    time_zone: Annotated[Name | None, _AS_ABOVE] = None
    fields: Annotated[Name | tuple[Name, ...] | None, _AS_ABOVE] = None
    ignore: Annotated[Name | tuple[Name, ...] | None, _AS_ABOVE] = None
    metric: Annotated[Name | None, _AS_ABOVE] = None
    value: Annotated[Name | None, _AS_ABOVE] = None
    batch: Annotated[Name | None, _AS_ABOVE] = None
    unpack: Annotated[Name | None, _AS_ABOVE] = None
    protobuf_file: Annotated[Name | None, _AS_ABOVE] = None
    protobuf_message: Annotated[Name | None, _AS_ABOVE] = None

    def __post_init__(self) -> None:
        try:
            self.covers("")
        except re.error as error:
            raise ValueError(f"{self.name!r} is not a valid pattern: {error}") from None

    def covers(self, topic: str) -> bool:
        return bool(re.match(self.name, topic)) if self.name[0] == "^" else self.name == topic


class ReadingSettings(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """Names match whatever their case. A nested field is named by its path, as in `data.temp`."""

    format: Annotated[
        Format,
        Meta(
            description="`auto` reads JSON, bare numbers, Sparkplug B, OTLP and what `registry` "
            "describes. `line` is InfluxDB line protocol, and `double` is Java's 8-byte Double."
        ),
    ] = "auto"
    key: Annotated[
        tuple[Name, ...],
        Meta(
            description="The field that names the sensor, or several, whose values are joined "
            "with `/`. `@key` is the Kafka key or the file's name. By default it is inferred."
        ),
    ] = ()
    key_prefix: Annotated[
        str | None,
        Meta(
            description="Goes before each key read from Kafka; `{topic}` stands for the topic. By "
            "default `{topic}/` for a topic first read among several, and else nothing."
        ),
    ] = None
    time: Annotated[
        Name | None,
        Meta(description="The field that holds the time. By default it is inferred."),
    ] = None
    time_unit: Annotated[
        TimeUnit,
        Meta(description="The unit of times that are numbers. `auto` tells it from their size."),
    ] = "auto"
    time_format: Annotated[
        Name | None,
        Meta(description="A strptime pattern for times that are not ISO 8601: `%d/%m/%Y %H:%M`."),
    ] = None
    time_zone: Annotated[
        Name, Meta(description="The zone of times that name none, such as `Europe/Berlin`.")
    ] = "UTC"
    fields: Annotated[
        tuple[Name, ...],
        Meta(description="The fields to watch; `*` matches any text. By default all measurements."),
    ] = ()
    ignore: Annotated[
        tuple[Name, ...], Meta(description="Fields not to watch; `*` matches any text.")
    ] = ()
    states: Annotated[
        tuple[Name, ...],
        Meta(description="Text fields to watch as [states](steering.md#states), at any depth."),
    ] = USUAL_STATES
    metric: Annotated[
        Name | None,
        Meta(
            description="The field that says what a row's value measures. By default `metric`, "
            "`tag`, `name` and the like."
        ),
    ] = None
    value: Annotated[
        Name | None, Meta(description="The field that `metric` describes. By default `value`.")
    ] = None
    batch: Annotated[
        Name | None,
        Meta(description="The field that holds a list of records. By default it is inferred."),
    ] = None
    unpack: Annotated[Name, Meta(description="The field whose text is itself JSON.")] = "payload"
    protobuf_file: Annotated[
        Name | None,
        Meta(description="A descriptor set from `protoc`, for Protobuf that has no registry."),
    ] = None
    protobuf_message: Annotated[
        Name | None, Meta(description="The records' message in `protobuf_file`, if it has several.")
    ] = None
    registry: Annotated[
        dict[str, str | int | float],
        Meta(description="Properties of the Schema Registry client, such as `url`."),
    ] = {}
    topics: Annotated[
        tuple[TopicSettings, ...],
        Meta(description="Settings for some of the input topics. The first that matches applies."),
    ] = ()
    decimal: Annotated[
        Literal["auto", ".", ","],
        Meta(description="The decimal mark in CSV files. `auto` tells it from the first rows."),
    ] = "auto"
    encoding: Annotated[
        Name, Meta(description="The encoding of files, such as `cp1252` or `utf-16`.")
    ] = "utf-8"

    def __post_init__(self) -> None:
        if self.time_zone != "UTC":
            try:
                ZoneInfo(self.time_zone)
            except (ZoneInfoNotFoundError, ValueError, OSError):
                raise ValueError(
                    f"time_zone {self.time_zone!r} is unknown; use a name such as Europe/Berlin"
                ) from None
        if self.registry and not str(self.registry.get("url")).startswith(("http://", "https://")):
            raise ValueError("registry needs a url that starts with http:// or https://")
        for own in self.topics:
            self._changed_by(own)
        if self.time_format is not None:
            try:
                datetime.strptime(datetime.now(UTC).strftime(self.time_format), self.time_format)
            except (ValueError, re.error) as error:
                raise ValueError(f"time_format is not a strptime pattern: {error}") from None
            if "%" not in self.time_format:
                raise ValueError("time_format must be a strptime pattern, such as %d/%m/%Y %H:%M")
        try:
            "a".encode(self.encoding)
        except LookupError:
            raise ValueError(f"encoding {self.encoding!r} is unknown") from None

    def for_topic(self, topic: str) -> "ReadingSettings":
        return next((self._changed_by(own) for own in self.topics if own.covers(topic)), self)

    def _changed_by(self, own: TopicSettings) -> "ReadingSettings":
        values: dict[str, Any] = structs.asdict(self) | {"topics": ()}
        for name, value in structs.asdict(own).items():
            if name in values and value is not None:
                one_of_many = isinstance(values[name], tuple) and isinstance(value, str)
                values[name] = (value,) if one_of_many else value
        return ReadingSettings(**values)
