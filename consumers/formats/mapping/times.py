"""Cells as epoch seconds.

Every time is a whole number of microseconds, so each spelling of an instant gives the same float.
"""

import math
import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta, tzinfo
from functools import lru_cache
from itertools import repeat
from typing import Annotated, Any
from zoneinfo import ZoneInfo

import msgspec
import numpy as np

from oddwatch.consumers.formats.cells import NUMBER, convert_each, number, numbers, texts
from oddwatch.consumers.formats.mapping.dates import day_part, iso_time
from oddwatch.consumers.formats.settings import ReadingSettings
from oddwatch.consumers.formats.table import Column, Floats

# A float holds every microsecond up to here: the years 1698 to 2242.
MAX_SECONDS = 2.0**33

_UNITS = ("s", "ms", "us", "ns")
_MICROSECONDS = np.array([1e6, 1e3, 1.0, 1e-3])
# 1e11 is the year 5138 in seconds and 1973 in milliseconds.
_UNIT_STARTS = np.array([1e11, 1e14, 1e17])
_ZONED = list[Annotated[datetime, msgspec.Meta(tz=True)]]
_NAIVE = list[Annotated[datetime, msgspec.Meta(tz=False)]]
_PAST_THE_HOUR = re.compile(r"([0-5]\d)(?::([0-5]\d)(?:[.,](\d{1,9}))?)?(?!\d)", re.ASCII)
# What Java and Go write after the offset.
_ZONE_NAME = re.compile(r"(?: ?([-+]\d\d:?\d\d)|(Z))(?:\[[\w/+-]+\]| [A-Z]{3,5})?$")
_DOTNET = re.compile(r"/Date\((-?\d+)(?:[-+]\d{4})?\)/", re.ASCII)
_RECENT = (1e9, 2.0**32)  # 2001 to 2106
_MAX_CHARACTERS = 100


class TimeReader:
    def __init__(self, settings: ReadingSettings, day_format: str | None = None) -> None:
        self._unit = settings.time_unit
        self._format = settings.time_format
        self._day_format = day_part(self._format) if self._format else day_format
        if self._day_format and self._format in (None, self._day_format):
            self._format = self._day_format + " %H:%M:%S" * ("%H" not in self._day_format)
        self._zone: tzinfo = UTC if settings.time_zone == "UTC" else ZoneInfo(settings.time_zone)
        self._by_hour = re.match(r"[^:]*%[HI]:%M", self._format or "") is not None
        self._instant = lru_cache(1 << 10)(self._parse) if self._by_hour else self._parse

    def recognise(self, column: Column) -> Floats:
        """For a column that may hold something else: NaN where a cell is not a recent time."""
        seconds = self.read(column)
        return np.where((seconds > _RECENT[0]) & (seconds < _RECENT[1]), seconds, np.nan)

    def read(self, column: Column) -> Floats:
        """NaN where a cell is not a time."""
        seconds = self._seconds(column)
        return np.where(np.abs(seconds) < MAX_SECONDS, seconds, np.nan)

    def _seconds(self, column: Column) -> Floats:
        cells = column.cells
        if isinstance(cells, np.ndarray) and cells.dtype.kind == "M":
            return cells.view(np.int64) / 1e6
        if self._format is None:
            if column.types <= {int, float}:
                return self._from_epoch(numbers(column))
            if column.types == {str} and all(map(NUMBER.fullmatch, cells)):
                return self._from_epoch(np.array(cells, np.float64))
            with suppress(msgspec.ValidationError):
                moments = msgspec.convert(cells, _ZONED)
                return np.fromiter(map(datetime.timestamp, moments), np.float64, len(moments))
            with suppress(msgspec.ValidationError):
                naive = msgspec.convert(cells, _NAIVE)
                clocks = map(datetime.time, naive)
                zoned = map(datetime.combine, naive, clocks, repeat(self._zone))
                return np.fromiter(map(datetime.timestamp, zoned), np.float64)
        elif float in column.types or isinstance(cells, np.ndarray):  # digits, as 20260131
            column = Column.of(column.name, column.rows, texts(column))
        seconds = convert_each(column, self._from_text)
        if self._format is None and (unread := np.isnan(seconds)).any():
            seconds[unread] = self._from_epoch(numbers(column))[unread]
        return seconds

    def _from_epoch(self, counts: Floats) -> Floats:
        if self._unit == "auto":
            scale = _MICROSECONDS[np.searchsorted(_UNIT_STARTS, np.abs(counts), side="right")]
        else:
            scale = _MICROSECONDS[_UNITS.index(self._unit)]
        return np.rint(np.clip(counts, -1e30, 1e30) * scale) / 1e6

    def _from_text(self, cell: Any) -> float:
        text = str(cell).strip() if type(cell) in (str, int) else ""
        if len(text) > _MAX_CHARACTERS:
            return math.nan
        if text.startswith("/Date(") and (found := _DOTNET.fullmatch(text)):
            return int(found[1]) / 1e3
        if not self._by_hour:
            return self._instant(text)
        # strptime is slow, so it is asked only for the full hour, which many times share.
        hour, _, rest = text.partition(":")
        zeroed, microseconds = _past_the_hour(rest)
        return (self._instant(hour + zeroed) * 1e6 + microseconds) / 1e6

    def _parse(self, text: str) -> float:
        try:
            moment = datetime.strptime(text, self._format) if self._format else parse_iso(text)
        except ValueError:
            moment = parse_iso(iso_time(text, self._day_format) if self._day_format else text)
        if moment is None:
            return math.nan
        if moment.tzinfo is None:
            moment = datetime.combine(moment, moment.time(), self._zone)
        return moment.timestamp()


@lru_cache(1 << 13)
def _past_the_hour(rest: str) -> tuple[str, int]:
    """Of what follows a time's first colon: how it would read on the hour, and the µs since."""
    found = _PAST_THE_HOUR.match(rest)
    if found is None:
        return rest and f":{rest}", 0
    minutes, seconds, fraction = found.groups("")
    zeroed = ":00" + (seconds and ":00") + (fraction and rest[5] + "0") + rest[found.end() :]
    whole = int(minutes) * 60 + int(seconds or 0)
    return zeroed, whole * 1_000_000 + int(fraction[:6].ljust(6, "0"))


def from_calendar(years: Floats, others: list[Floats]) -> list[str | None]:
    """Years, and the months, days and any hours, minutes and seconds that go with them."""

    def text(year: float, month: float, day: float, *clock: float) -> str | None:
        seconds = sum(part * unit for part, unit in zip(clock, (3600, 60, 1), strict=False))
        try:
            moment = datetime(int(year), int(month), int(day)) + timedelta(seconds=seconds)
        except (ValueError, OverflowError):
            return None
        return moment.isoformat()

    return list(map(text, years.tolist(), *(each.tolist() for each in others)))


def parse_iso(text: str) -> datetime | None:
    """ISO 8601, except that digits alone are a count since the epoch and not a date."""
    try:
        return msgspec.convert(text, datetime)
    except msgspec.ValidationError:
        pass
    try:
        text = _ZONE_NAME.sub(r"\1\2", text).replace(" UTC", "Z")
        return datetime.fromisoformat(text) if math.isnan(number(text)) else None
    except ValueError:
        return None
