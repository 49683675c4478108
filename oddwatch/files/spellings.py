"""Tells how a file spells numbers and dates, and refuses to guess where it can be read two ways."""

import re
from collections.abc import Sequence
from datetime import datetime

import pyarrow as pa
import pyarrow.compute as pc

from consumers.formats.cells import NUMBER
from consumers.formats.table import quote
from consumers.formats.times import parse_iso
from oddwatch.files.source import FileError

_GROUPING = {".": "[,' \u00a0\u202f’]", ",": "[.' \u00a0\u202f’]"}
_NUMBER = {
    mark: rf"^[-+]?([1-9]\d{{0,2}}({grouping}\d{{3}})+|\d*)([{mark}]\d*)?([eE][-+]?\d+)?$"
    for mark, grouping in _GROUPING.items()
}

_DAYS = (
    *("%d/%m/%Y", "%m/%d/%Y", "%d/%m/%y", "%m/%d/%y", "%d-%m-%Y", "%m-%d-%Y"),
    *("%d.%m.%Y", "%d.%m.%y", "%Y/%m/%d", "%Y.%m.%d", "%Y-%m-%d"),
    *("%d %b %Y", "%d %B %Y", "%d-%b-%Y", "%d-%b-%y", "%b %d, %Y", "%B %d, %Y", "%b %d %Y"),
)
_CLOCKS = ("%H:%M:%S", "%H:%M", "%H:%M:%S.%f", "%H:%M:%S,%f", "%I:%M:%S %p", "%I:%M %p")
_PATTERNS = (
    *_DAYS,
    *(f"{day}{gap}{clock}" for day in _DAYS for gap in (" ", "T", ", ") for clock in _CLOCKS),
    *("%Y-%m-%d %H:%M:%S UTC", "%Y-%m-%d %H:%M:%S.%f UTC"),
)
_DIGIT_PATTERNS = {8: "%Y%m%d", 12: "%Y%m%d%H%M", 14: "%Y%m%d%H%M%S"}
_SERIAL_DAYS = (30_000, 60_000)  # 1982 to 2064 in a spreadsheet


def find_decimal_mark(columns: Sequence[pa.Array], separator: str) -> str | None:
    """None while no cell holds a mark."""
    votes = {".": 0, ",": 0}
    doubtful: list[str] = []
    for column in columns:
        marked = column.filter(pc.match_substring_regex(column, r"[.,]\d"))
        point, comma = (pc.match_substring_regex(marked, _NUMBER[mark]) for mark in ".,")
        votes["."] += pc.and_not(point, comma).true_count
        votes[","] += pc.and_not(comma, point).true_count
        doubtful += marked.filter(pc.and_(point, comma))[:1].to_pylist()
    if any(votes.values()):
        return max(votes, key=votes.__getitem__)
    for cell in doubtful:
        if "," in cell or separator == ";":
            raise FileError(
                f"The mark in {quote(cell)} may be a decimal mark or may group thousands. "
                'Set `decimal` to "." or ",".'
            )
    return "." if doubtful else None


def plain_numbers(column: pa.Array, mark: str) -> pa.Array:
    """The cells without grouping and with a decimal point; null where they are not numbers."""
    column = pc.replace_substring(column, "−", "-")
    valid = pc.match_substring_regex(column, _NUMBER[mark])
    column = pc.replace_substring_regex(column, _GROUPING[mark], "")
    column = pc.replace_substring(column, mark, ".")
    valid = pc.and_(valid, pc.match_substring_regex(column, r"^[-+]?\.?\d"))
    return pc.if_else(valid, column, pa.nulls(len(column), pa.string()))


def find_time_format(cells: Sequence[str], unit: str) -> str | None:
    """None for ISO 8601 and epoch counts, which need no pattern, and for what no pattern fits."""
    counts = [cell for cell in cells if NUMBER.fullmatch(cell)]
    if 2 * len(counts) > len(cells):
        return _digits_format(counts) if unit == "auto" else None
    if 2 * sum(parse_iso(cell) is not None for cell in cells) > len(cells):
        return None
    typical = cells[len(cells) // 2]
    marks = _marks(typical)
    fits = {
        pattern: [_strptime(cell, pattern) for cell in cells]
        for pattern in _PATTERNS
        if _marks(pattern) == marks and _strptime(typical, pattern)
    }
    fewest = min((moments.count(None) for moments in fits.values()), default=0)
    best = [pattern for pattern, moments in fits.items() if moments.count(None) == fewest]
    if any(fits[pattern] != fits[best[0]] for pattern in best):
        raise FileError(
            f"In times such as {quote(typical)}, either the day or the month may come first. "
            f'Set `time_format` to "{best[0]}" or "{best[1]}".'
        )
    return best[0] if best else None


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


def _marks(text: str) -> str:
    return re.sub(r"[^-/.:,]", "", text)


def _strptime(cell: str, pattern: str) -> datetime | None:
    try:
        return datetime.strptime(cell, pattern)
    except ValueError:
        return None
