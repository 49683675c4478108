"""Settings that say where a record or a file's row keeps its key, time and readings."""

import re
from datetime import UTC, datetime
from typing import Annotated, Literal
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from msgspec import Meta, Struct

ORIGIN_KEY = "@key"

Name = Annotated[str, Meta(min_length=1)]
TimeUnit = Literal["auto", "s", "ms", "us", "ns"]


class ReadingSettings(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """Names match whatever their case. A nested field is named by its path, as in `data.temp`."""

    key: Annotated[
        tuple[Name, ...],
        Meta(
            description="The field that names the sensor, or several, whose values are joined "
            "with `/`. By default the first of sensor, sensor_id, device, device_id, key and id, "
            "else the Kafka key or the file's name. `@key` asks for those last two alone."
        ),
    ] = ()
    time: Annotated[
        Name | None,
        Meta(
            description="The field that holds the time. By default the first of time, timestamp, "
            "ts and datetime, else the record's timestamp or the row's number."
        ),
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
        Meta(description="The fields to watch; `*` matches any text. By default all numeric ones."),
    ] = ()
    ignore: Annotated[
        tuple[Name, ...], Meta(description="Fields not to watch; `*` matches any text.")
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
        if ORIGIN_KEY in self.key and len(self.key) > 1:
            raise ValueError(f"key cannot join {ORIGIN_KEY} with other parts")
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
