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

from oddwatch.consumers.formats.cells import NUMBER, convert_each, numbers, texts
from oddwatch.consumers.formats.mapping.dates import day_part, iso_time
from oddwatch.consumers.formats.mapping.spellings import parse_time
from oddwatch.consumers.formats.settings import ReadingSettings
from oddwatch.consumers.formats.table import Cells, Column, Floats

# A float holds every microsecond up to here: the years 1698 to 2242.
MAX_SECONDS = 2.0**33

_UNITS = ("s", "ms", "us", "ns")
_MICROSECONDS = np.array([1e6, 1e3, 1.0, 1e-3])
# 1e11 is the year 5138 in seconds and 1973 in milliseconds.
_UNIT_STARTS = np.array([1e11, 1e14, 1e17])
# Windows and .NET count 100 ns from the years 1601 and 1. These are 2000 to 2060, and the µs up to
# 1970. As ns they would be in 1974 and 1990.
_TICKS = ((1.259e17, 1.449e17, 11_644_473_600e6), (6.308e17, 6.498e17, 62_135_596_800e6))
_ISO = re.compile(r"(\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(?:\.\d{1,6})?)(Z|[-+]\d\d:\d\d)?", re.ASCII)
_ZONED = list[Annotated[datetime, msgspec.Meta(tz=True)]]
_NAIVE = list[Annotated[datetime, msgspec.Meta(tz=False)]]
_PAST_THE_HOUR = re.compile(r"([0-5]\d)(?::([0-5]\d)(?:[.,](\d{1,9}))?)?(?!\d)", re.ASCII)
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
            if column.types == {str} and (alike := self._all_alike(cells)) is not None:
                return alike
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

    def _all_alike(self, cells: Cells) -> Floats | None:
        """ISO times of one layout and offset, which NumPy reads with no object for each."""
        found = _ISO.fullmatch(first := cells[0])
        if not found or not (found[2] or self._zone is UTC) or not (moment := parse_time(first)):
            return None
        text = np.frombuffer("\n".join([*cells, ""]).encode(errors="replace"), np.uint8)
        if len(text) != len(cells) * (len(first) + 1):
            return None
        text, end = text.reshape(len(cells), -1), found.end(1)
        fixed = [at for at, mark in enumerate(first + "\n") if at >= end or not mark.isdigit()]
        if (text[:, fixed] != text[0, fixed]).any():
            return None
        if np.count_nonzero(text - ord("0") < 10) != len(cells) * sum(map(str.isdigit, first)):
            return None
        try:
            clocks = text[:, :end].copy().view(f"S{end}").ravel().astype("datetime64[us]")
        except ValueError:
            return None
        offset = (moment.utcoffset() or timedelta()) // timedelta(microseconds=1)
        return (clocks.view(np.int64) - offset) / 1e6

    def _from_epoch(self, counts: Floats) -> Floats:
        if self._unit == "auto":
            for first, end, epoch in _TICKS if (counts > _UNIT_STARTS[-1]).any() else ():
                counts = np.where((counts > first) & (counts < end), counts / 10 - epoch, counts)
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
            moment = datetime.strptime(text, self._format) if self._format else None
        except ValueError:
            moment, text = None, iso_time(text, self._day_format) if self._day_format else text
        moment = moment or parse_time(text, self._zone)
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
    """Years, and the months, days and any hours, minutes and seconds that go with them.

    With no month, the day is that of the year.
    """

    def text(year: float, month: float, day: float, *clock: float) -> str | None:
        seconds = sum(part * unit for part, unit in zip(clock, (3600, 60, 1), strict=False))
        if math.isnan(month):
            month, day, seconds = 1, 1, seconds + (day - 1) * 86400
        try:
            moment = datetime(int(year), int(month), int(day)) + timedelta(seconds=seconds)
        except (ValueError, OverflowError):
            return None
        return moment.isoformat()

    return list(map(text, years.tolist(), *(each.tolist() for each in others)))


def later(seconds: Floats, counts: Floats, unit: str) -> Floats:
    """The unit `hhmmss` is that of a time of day in digits. A count that is missing is 0."""
    counts = np.clip(np.nan_to_num(counts), -1e10, 1e10) * (100 if unit == "hhmm" else 1)
    if unit.startswith("hhmm"):
        counts, unit = counts // 10_000 * 3600 + counts // 100 % 100 * 60 + counts % 100, "s"
    scale = {"h": 3.6e9, "min": 6e7}.get(unit) or _MICROSECONDS[_UNITS.index(unit)]
    seconds = np.rint(seconds * 1e6 + counts * scale) / 1e6
    return np.where(np.abs(seconds) < MAX_SECONDS, seconds, np.nan)
