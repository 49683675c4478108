"""A file's numbers and dates, by whole columns. Where a mark can be read two ways, it stops."""

from collections.abc import Callable
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc

from oddwatch.consumers.formats.mapping.dates import DAY_AND_CLOCK, iso_clock, iso_day
from oddwatch.consumers.formats.table import quote
from oddwatch.files.source import FileError

_GROUPING = {".": "[,' ’]", ",": "[.' ’]"}
_NUMBER = {
    mark: rf"^[-+]?([1-9]\d{{0,2}}({grouping}\d{{3}})+|\d*)([{mark}]\d*)?([eE][-+]?\d+)?$"
    for mark, grouping in _GROUPING.items()
}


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


def iso_times(times: pa.Array, day_format: str) -> pa.Array:
    """Cells that do not fit stay as they are. Each may write its time of day its own way."""
    day, clock = pc.extract_regex(times, DAY_AND_CLOCK.pattern).flatten()
    spelt = _each(day, partial(iso_day, day_format=day_format))
    if "%H" not in day_format:
        spelt = pc.binary_join_element_wise(spelt, _each(clock, iso_clock), "T")
    return pc.coalesce(spelt, times)


def _each(texts: pa.Array, convert: Callable[[str], str | None]) -> pa.Array:
    encoded = texts.dictionary_encode()
    return pa.array(map(convert, encoded.dictionary.to_pylist()), pa.string()).take(encoded.indices)
