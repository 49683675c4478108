"""The items of a list, as objects."""

import re
from datetime import datetime, timedelta
from typing import Any

from oddwatch.consumers.formats.cells import number
from oddwatch.consumers.formats.mapping.dates import DATE
from oddwatch.consumers.formats.mapping.names import MOMENT
from oddwatch.consumers.formats.parsers.inside_text import opened

Object = dict[str, Any]

FIRST_ITEM = "[0]"  # after the path of a list of details, from which only a time is wanted
EACH_ITEM = "[*]"  # after that of a short list of numbers, each of which is a field
DATE_PARTS = "[date]"  # after that of a year, a month, a day and so on
_OF_VALUES = re.compile("val|data|row", re.IGNORECASE)


def items_at(value: Object, path: str, *, in_any_form: bool) -> list[Any] | None:
    *outer, last = [path] if path in value else path.split(".")
    holder: Any = value
    for name in outer:
        if type(holder := opened(holder.get(name))) is not dict:
            return None
    cells = holder.get(last)
    if type(cells) is list and dict in map(type, cells):
        return cells
    return items_of(holder, last) if in_any_form else None


def items_of(holder: Object, name: str) -> list[Any] | None:
    """Takes them out of the holder, or they would pass for its own time or value."""
    cells = opened(holder.get(name))
    if type(cells) is dict:
        items = by_time(cells, name)
    elif type(cells) is not list or not cells:
        return None
    elif dict in map(type, cells):
        items = cells
    else:
        items = _under_header(holder, name, cells) or _timed(holder, name, cells)
    if items:
        del holder[name]
    return items


def by_time(members: Object, name: str) -> list[Any] | None:
    """For an object whose names are times."""
    if not members or not all(map(is_time, members)):
        return None
    return [
        (cell if type(cell) is dict else {name: cell}) | {MOMENT: time}
        for time, cell in members.items()
    ]


def first_times(items: list[Any]) -> Object:
    item = items[0] if items and type(items[0]) is dict else {}
    return {name: cell for name, cell in item.items() if is_time(cell)}


def by_place(items: list[Any]) -> Object:
    return {str(place): cell for place, cell in enumerate(items)}


def from_parts(parts: list[Any]) -> str | None:
    """As Jackson writes a time: up to the nanosecond, without the last parts if they are 0."""
    try:
        moment = datetime(*parts[:6]) + timedelta(microseconds=sum(parts[6:]) // 1000)
    except (TypeError, ValueError, OverflowError):
        return None
    return moment.isoformat() if 1970 <= moment.year < 2200 else None


# What stands in the place of a list that holds no records.
FOLDS = {FIRST_ITEM: first_times, EACH_ITEM: by_place, DATE_PARTS: from_parts}


def is_time(cell: Any) -> bool:
    if type(cell) is str and DATE.match(cell):
        return True
    count = number(cell)
    return any(1.2e9 < count / unit < 2.2e9 for unit in (1, 1e3, 1e6, 1e9))


def _under_header(holder: Object, name: str, cells: list[Any]) -> list[Any] | None:
    """Rows, or one row, beside the names of their columns."""
    is_one = type(cells[0]) is not list
    if is_one and not _OF_VALUES.search(name):
        return None
    rows = [cells] if is_one else cells
    for header in holder.values():
        if type(header) is list and header is not cells and len(header) == len(rows[0]):
            names = [each.get("name") if type(each) is dict else each for each in header]
            is_text = all(type(each) is str and not is_time(each) for each in names)
            if is_text and len(set(names)) == len(names):
                return [
                    dict(zip(names, row, strict=False)) if type(row) is list else None
                    for row in rows
                ]
    return None


def _timed(holder: Object, name: str, cells: list[Any]) -> list[Any] | None:
    """The times of the lists beside it, or values that each follow their time."""
    if all(map(is_time, cells)):
        lists = (other for other, each in holder.items() if type(each) is list)
        names = [other for other in lists if other != name and len(holder[other]) == len(cells)]
        moments = zip(cells, *map(holder.pop, names), strict=True)
        return [dict(zip((MOMENT, *names), each, strict=True)) for each in moments]
    rows = cells if type(cells[0]) is list else [cells]
    if len(rows[0]) == 2 and is_time(rows[0][1]) and not is_time(rows[0][0]):
        names = ["value", MOMENT]
    elif rows[0] and is_time(rows[0][0]):
        names = [MOMENT, "value", *(f"value.{at}" for at in range(2, len(rows[0])))]
    else:
        return None
    return [dict(zip(names, row, strict=False)) if type(row) is list else None for row in rows]
