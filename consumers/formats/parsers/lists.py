"""The items of a list, as objects."""

from typing import Any

from oddwatch.consumers.formats.cells import number
from oddwatch.consumers.formats.mapping.dates import DATE
from oddwatch.consumers.formats.mapping.names import MOMENT
from oddwatch.consumers.formats.parsers.json_values import parse_one
from oddwatch.consumers.formats.parsers.objects import Object


def items_at(value: Object, path: str, *, may_be_timed: bool) -> list[Any] | None:
    """Besides objects, a list may hold pairs of a time and a value, or the times of other lists."""
    *outer, last = [path] if path in value else path.split(".")
    holder: Any = value
    for name in outer:
        holder = holder.get(name)
        holder = parse_one(holder) if type(holder) is str else holder
        if type(holder) is not dict:
            return None
    cells = holder.get(last)
    if type(cells) is not list or not cells:
        return None
    if dict in map(type, cells):
        return cells
    if not (may_be_timed and starts_with_time(cells)):
        return None
    del holder[last]  # or it would be taken for the row's own time or value
    if not all(map(_is_time, cells)):
        pairs = cells if type(cells[0]) is list else [cells]
        return [{MOMENT: p[0], "value": p[1]} if type(p) is list and p[1:] else None for p in pairs]
    names = [
        name for name, each in holder.items() if type(each) is list and len(each) == len(cells)
    ]
    rows = zip(cells, *map(holder.pop, names), strict=True)
    return [dict(zip((MOMENT, *names), row, strict=True)) for row in rows]


def starts_with_time(cells: list[Any]) -> bool:
    first = cells[0] if cells else None
    return _is_time(first[0] if type(first) is list and first else first)


def _is_time(cell: Any) -> bool:
    if type(cell) is str and DATE.match(cell):
        return True
    count = number(cell)
    return any(1.2e9 < count / unit < 2.2e9 for unit in (1, 1e3, 1e6, 1e9))
