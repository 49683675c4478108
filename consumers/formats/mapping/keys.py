"""Each row's key. Where parts could name different sensors, all of them are kept."""

from collections import defaultdict
from collections.abc import Iterable

import numpy as np

from oddwatch.consumers.formats.cells import texts
from oddwatch.consumers.formats.limits import MAX_KEY_CHARACTERS
from oddwatch.consumers.formats.mapping.names import KEY_NAMES, Hint, Names
from oddwatch.consumers.formats.settings import ORIGIN_KEY
from oddwatch.consumers.formats.table import Column, Origin, Table

KEY_HINTS = (Hint.DEVICE, Hint.OWNER, Hint.TAG)

NO_KEY = (
    f"Nothing names the sensor: there is no value for {', '.join(KEY_NAMES[:-1])} or "
    f"{KEY_NAMES[-1]}, and no Kafka key in UTF-8. Name the field with the setting `key`."
)


def first_texts(table: Table, columns: list[Column]) -> list[str]:
    """For each row, its first cell among the columns that is not empty."""
    if columns and len(columns[0].rows) == len(table) and all(found := texts(columns[0])):
        return found
    found = [""] * len(table)
    for column in columns:
        for row, text in zip(column.rows.tolist(), texts(column), strict=True):
            found[row] = found[row] or text
    return found


def take_nested(
    table: Table, keys: list[str], columns: list[Column], names: Names, origin: Origin
) -> list[Column]:
    """Gives rows that have no key one made of their nested ids. Returns the cells left over.

    `dev.id` names the sensor. `site.id` or a tag may not, so it is added to the Kafka key.
    """
    parts: dict[int, list[str]] = defaultdict(list)
    named: set[int] = set()
    left, keyless = [], np.array([not key for key in keys])
    for column in columns:
        hint, wanted = names.use(column.name).hint, keyless[column.rows]
        used, tag = column.where(wanted), tag_name(column, names)
        for row, text in zip(used.rows.tolist(), texts(used), strict=True):
            if text:
                parts[row].append(tag + text)
                if hint is Hint.DEVICE:
                    named.add(row)
        left.append(column.where(~wanted))
    loose = [row for row in parts if row not in named]
    for row, outer in zip(loose, origin.keys(table.sources[loose]), strict=True):
        if outer and outer not in parts[row]:
            parts[row].insert(0, outer)
    for row, own in parts.items():
        keys[row] = own[0] if len(own) == 1 else join(own)
    return left


def tag_name(column: Column, names: Names) -> str:
    """What goes before the column's cells in a name: `room=` for a tag, and else nothing."""
    return column.name.partition(".")[2] + "=" if names.use(column.name).hint is Hint.TAG else ""


def usual_keys(table: Table, own: list[str], needed: np.ndarray, origin: Origin) -> list[str]:
    """An item's id may be unique only within its wrapper, so it follows the wrapper's."""
    if not table.wrappers and all(own):
        return own
    keys = own.copy()
    for row, wrapper in table.wrappers.items():
        if outer := keys[wrapper][: MAX_KEY_CHARACTERS + 1]:
            keys[row] = f"{outer}/{_escape(keys[row])}" if keys[row] else outer
    missing = _empty(keys, needed)
    for row, key in zip(missing, origin.keys(table.sources[missing]), strict=True):
        keys[row] = key
    table.reject(_empty(keys, needed), "no_key", NO_KEY)
    return keys


def chosen_keys(
    table: Table, columns: list[Column], names: Names, needed: np.ndarray, origin: Origin
) -> list[str]:
    """The parts that the settings name. None of them has a stand-in."""
    parts = []
    for rank, name in enumerate(names.settings.key):
        if name == ORIGIN_KEY:
            part, reason = origin.keys(table.sources), "There is no Kafka key in UTF-8"
        else:
            part = first_texts(table, [c for c in columns if names.use(c.name).rank == rank])
            for row, wrapper in table.wrappers.items():
                part[row] = part[row] or part[wrapper][: MAX_KEY_CHARACTERS + 1]
            reason = f"The field {name!r} is missing or empty"
        table.reject(_empty(part, needed), "no_key", f"{reason}, and the setting `key` names it.")
        parts.append(part)
    return parts[0] if len(parts) == 1 else list(map(join, zip(*parts, strict=True)))


def join(parts: Iterable[str]) -> str:
    """Escapes the separator, so that a/b + c and a + b/c stay two sensors."""
    return "/".join(map(_escape, parts))


def _escape(part: str) -> str:
    return part[: MAX_KEY_CHARACTERS + 1].replace("%", "%25").replace("/", "%2F")


def _empty(keys: list[str], needed: np.ndarray) -> list[int]:
    return [] if all(keys) else [row for row in np.flatnonzero(needed).tolist() if not keys[row]]
