"""Tells how a file spells numbers and dates, and refuses to guess where it can be read two ways."""

import re
from collections.abc import Callable, Sequence
from datetime import datetime
from functools import lru_cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from oddwatch.consumers.formats.cells import NUMBER
from oddwatch.consumers.formats.mapping.times import parse_iso
from oddwatch.consumers.formats.settings import ReadingSettings
from oddwatch.consumers.formats.table import quote
from oddwatch.files.source import FileError

_GROUPING = {".": "[,' ’]", ",": "[.' ’]"}
_NUMBER = {
    mark: rf"^[-+]?([1-9]\d{{0,2}}({grouping}\d{{3}})+|\d*)([{mark}]\d*)?([eE][-+]?\d+)?$"
    for mark, grouping in _GROUPING.items()
}

_DAYS = (
    *(
        f"{a}{mark}{b}{mark}{year}"
        for a, b in (("%d", "%m"), ("%m", "%d"))
        for mark in "/-"
        for year in ("%Y", "%y")
    ),
    *("%d.%m.%Y", "%d.%m.%y", "%Y/%m/%d", "%Y.%m.%d", "%Y-%m-%d"),
    *("%d %b %Y", "%d %B %Y", "%d-%b-%Y", "%d-%b-%y", "%b %d, %Y", "%B %d, %Y", "%b %d %Y"),
)
_SHORT_YEAR_FIRST = ("%y/%m/%d", "%y-%m-%d", "%y.%m.%d")
_DAY_AND_CLOCK = (
    r"^(?:(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun)[a-z]*,? )?"
    r"(?P<day>[^:]*\d)(?:(?:,? +|T)(?P<clock>\d\d?:.*))?$"
)
_CLOCK = re.compile(
    r"(\d\d?)(:\d\d)(:\d\d)?(?:[.,](\d+))?\s?([AP]M)? ?(?:(Z|UTC|GMT)|([-+]\d\d:?\d\d))?",
    re.IGNORECASE,
)
_DIGIT_PATTERNS = {8: "%Y%m%d", 12: "%Y%m%d%H%M", 14: "%Y%m%d%H%M%S"}
_SERIAL_DAYS = (30_000, 60_000)  # 1982 to 2064 in a spreadsheet
_SAMPLE = 200


def find_decimal_marks(columns: dict[str, pa.Array], separator: str) -> dict[str, str]:
    """For the columns that show their own, and under "" for the rest. Empty while none does."""
    leads, doubtful = {}, []  # by how many cells the point leads
    for name, column in columns.items():
        marked = _tidy(column.filter(pc.match_substring_regex(column, r"[.,]\d")))
        point, comma = (pc.match_substring_regex(marked, _NUMBER[mark]) for mark in ".,")
        if lead := point.true_count - comma.true_count:
            leads[name] = lead
        doubtful += marked.filter(pc.and_(point, comma))[:1].to_pylist()
    if leads:
        leads[""] = sum(leads.values())
        return {name: "." if lead >= 0 else "," for name, lead in leads.items()}
    for cell in doubtful:
        if "," in cell or separator == ";":
            raise FileError(
                f"The mark in {quote(cell)} may be a decimal mark or may group thousands. "
                'Set `decimal` to "." or ",".'
            )
    return {"": "."} if doubtful else {}


def plain_numbers(column: pa.Array, mark: str) -> pa.Array:
    """The cells without grouping and with a decimal point; null where they are not numbers."""
    column = _tidy(column)
    valid = pc.match_substring_regex(column, _NUMBER[mark])
    column = pc.replace_substring_regex(column, _GROUPING[mark], "")
    column = pc.replace_substring(column, mark, ".")
    valid = pc.and_(valid, pc.match_substring_regex(column, r"^[-+]?\.?\d"))
    return pc.if_else(valid, column, pa.nulls(len(column), pa.string()))


def _tidy(column: pa.Array) -> pa.Array:
    """With plain digits and spaces, and with a plain minus for the (1.5) and 1.5- of accounts."""
    column = pc.replace_substring(pc.utf8_normalize(column, "NFKC"), "−", "-")
    return pc.replace_substring_regex(column, r"^\((.+)\)$|^(.+)-$", r"-\1\2")


def find_day_format(times: pa.Array, settings: ReadingSettings) -> str | None:
    """None for ISO 8601 and epoch counts, which need no pattern, and for what no pattern fits."""
    if settings.time_format:
        day = re.sub(r"(,? |T)%[HI]:%M.*", "", settings.time_format)
        return day if day in (*_DAYS, *_SHORT_YEAR_FIRST) else None
    cells = _spread(times)
    counts = [cell for cell in cells if NUMBER.fullmatch(cell)]
    if 2 * len(counts) > len(cells):
        return _digits_format(counts) if settings.time_unit == "auto" else None
    if 2 * sum(parse_iso(cell) is not None for cell in cells) > len(cells):
        return None
    days = _spread(pc.extract_regex(times, _DAY_AND_CLOCK).drop_null().field("day").unique())
    # 26/01/13 fits either way round. It is in doubt only if years would pass and days would not.
    ends = [{day[part] for day in days} for part in (slice(2), slice(-2, None))]
    patterns = _DAYS + _SHORT_YEAR_FIRST * (len(ends[0]) == 1 < len(ends[1]))
    fits = {pattern: [_strptime(day, pattern) for day in days] for pattern in patterns}
    fewest = min(moments.count(None) for moments in fits.values())
    best, *others = (pattern for pattern in fits if fits[pattern].count(None) == fewest)
    for other in others:
        if fits[other] != fits[best]:
            raise FileError(
                f"In times such as {quote(cells[len(cells) // 2])}, the day and the month are "
                f'ambiguous. Set `time_format` to "{best}" or "{other}".'
            )
    return best if fewest < len(days) else None


def iso_times(times: pa.Array, day_format: str) -> pa.Array:
    """Cells that do not fit stay as they are. Each may write its time of day its own way."""
    day, clock = pc.extract_regex(times, _DAY_AND_CLOCK).flatten()
    is_whole = "%H" in day_format  # digits alone, with the time of day among them

    def iso_day(text: str) -> str | None:
        moment = _strptime(text, day_format)
        return None if moment is None else str(moment if is_whole else moment.date())

    spelt = _each(day, iso_day)
    if not is_whole:
        spelt = pc.binary_join_element_wise(spelt, _each(clock, _iso_clock), "T")
    return pc.coalesce(spelt, times)


@lru_cache(1 << 17)  # a day's seconds
def _iso_clock(text: str) -> str | None:
    found = _CLOCK.fullmatch(text or "0:00")  # spreadsheets leave midnight out
    if found is None:
        return None
    hour, minute, second, fraction, half, utc, offset = found.groups("")
    if (fraction and not second) or int(hour) > (12 if half else 23):
        return None
    hours = int(hour) % 12 + 12 * (half[0] in "Pp") if half else int(hour)
    return f"{hours:02}{minute}{second or ':00'}.{fraction[:6] or 0}{'Z' if utc else offset}"


def _each(texts: pa.Array, convert: Callable[[str], str | None]) -> pa.Array:
    encoded = texts.dictionary_encode()
    return pa.array(map(convert, encoded.dictionary.to_pylist()), pa.string()).take(encoded.indices)


def _spread(texts: pa.Array) -> list[str]:
    """Some cells, from the first to the last."""
    return texts.take(
        np.unique(np.linspace(0, len(texts) - 1, _SAMPLE * bool(len(texts)), dtype=int))
    ).to_pylist()


def _digits_format(cells: Sequence[str]) -> str | None:
    if all(_SERIAL_DAYS[0] < float(cell) < _SERIAL_DAYS[1] for cell in cells):
        raise FileError(
            f"Times such as {quote(cells[0])} look like a spreadsheet's day numbers. Format the "
            'column as dates and save it again or, if they are seconds, set `time_unit` to "s".'
        )
    pattern = _DIGIT_PATTERNS.get(len(cells[0]))
    if pattern and all(c.startswith(("19", "20")) and _strptime(c, pattern) for c in cells):
        return pattern
    return None


def _strptime(cell: str, pattern: str) -> datetime | None:
    try:
        return datetime.strptime(cell, pattern)
    except ValueError:
        return None
