"""Each row's key."""

from collections.abc import Iterable
from itertools import compress

import numpy as np

from oddwatch.consumers.formats.cells import texts
from oddwatch.consumers.formats.mapping.choices import AGAIN, Role
from oddwatch.consumers.formats.mapping.names import Names, is_tag
from oddwatch.consumers.formats.settings import ORIGIN_KEY
from oddwatch.consumers.formats.size_limits import MAX_KEY_CHARACTERS
from oddwatch.consumers.formats.table import Column, Origin, Table

NO_KEY = (
    "No field names the sensor, and there is no Kafka key. Name the field with the setting `key`."
)


def inferred_keys(table: Table, names: Names, needed: np.ndarray, origin: Origin) -> list[str]:
    """Empty where nothing gives one. An item's own key follows that of what wraps it."""
    keys = _own_keys(table, names, origin)
    if table.wrappers or not all(keys) or names.mapping.splits:
        keys = keys.copy()
        for row, wrapper in table.wrappers.items():
            if outer := keys[wrapper][: MAX_KEY_CHARACTERS + 1]:
                keys[row] = f"{outer}/{_escape(keys[row])}" if keys[row] else outer
        missing = without_key(keys, needed)
        for row, key in zip(missing, origin.keys(table.sources[missing]), strict=True):
            keys[row] = key
        _split(table, keys, names, origin)
    return keys


def chosen_keys(table: Table, names: Names, needed: np.ndarray, origin: Origin) -> list[str]:
    """The parts that the settings name. None of them has a stand-in."""
    columns, parts = in_role(table.columns, names, Role.KEY), []
    for rank, name in enumerate(names.settings.key):
        if name == ORIGIN_KEY:
            part, reason = origin.keys(table.sources), "There is no Kafka key"
        else:
            own = [column for column in columns if names.use(column.name).choice.rank == rank]
            part = _inherited(table, first_texts(table, own))
            reason = f"The field {name!r} is missing or empty"
        reason += ", and the setting `key` names it."
        table.reject(without_key(part, needed), "no_key", reason)
        parts.append(part)
    return parts[0] if len(parts) == 1 else list(map(join, zip(*parts, strict=True)))


def in_role(columns: list[Column], names: Names, role: Role) -> list[Column]:
    """By rank. A whole path, such as `payload.id`, goes before the `id` that it may stand for."""

    def precedence(column: Column) -> tuple[int, int, str]:
        depth = column.name.count(".") * (role is not Role.NESTED)
        return names.use(column.name).choice.rank, -depth, column.name

    return sorted((c for c in columns if names.use(c.name).role is role), key=precedence)


def first_texts(table: Table, columns: list[Column]) -> list[str]:
    """For each row, its first cell among the columns that is not empty."""
    if columns and len(columns[0].rows) == len(table) and all(found := texts(columns[0])):
        return found
    found = [""] * len(table)
    for column in columns:
        for row, text in zip(column.rows.tolist(), texts(column), strict=True):
            found[row] = found[row] or text
    return found


def texts_under(table: Table, name: str, origin: Origin) -> list[str]:
    """For each row, its cell of this name, or that of what wraps it."""
    if name == ORIGIN_KEY:
        return origin.keys(table.sources)
    return _inherited(table, first_texts(table, [c for c in table.columns if c.name == name]))


def join(parts: Iterable[str]) -> str:
    """Escapes the separator, so that a/b + c and a + b/c stay two sensors."""
    return "/".join(map(_escape, parts))


def without_key(keys: list[str], needed: np.ndarray) -> list[int]:
    return [] if all(keys) else [row for row in np.flatnonzero(needed).tolist() if not keys[row]]


def _own_keys(table: Table, names: Names, origin: Origin) -> list[str]:
    keys = first_texts(table, in_role(table.columns, names, Role.KEY))
    nested = [] if all(keys) else in_role(table.columns, names, Role.NESTED)
    parts = [_unsaid(table, column) for column in in_role(table.columns, names, Role.PART)]
    wants_origin = names.use(ORIGIN_KEY).role is Role.PART
    if not (nested or parts or wants_origin):
        return keys

    keyless = np.fromiter(map("".__eq__, keys), bool, len(keys))
    before = sum(names.use(column.name).choice.rank < 0 for column in parts)
    nested = [column.where(keyless[column.rows]) for column in nested]
    pieces = [_labelled(table, column) for column in (*parts[:before], *nested, *parts[before:])]
    is_local, is_named = np.zeros((2, len(table)), bool)
    for column, piece in zip(nested, pieces[before:], strict=False):
        marks = is_local if names.use(column.name).choice.local else is_named
        marks |= all(piece) or np.fromiter(map(bool, piece), bool, len(piece))
    if not keyless.all():
        pieces.insert(before, keys)
    under_origin = is_local & ~is_named
    if wants_origin:
        under_origin |= ~np.isin(np.arange(len(table)), list(table.wrappers))
    outer = [""] * len(table)
    rows = np.flatnonzero(under_origin)
    if not len(rows) and len(pieces) == 1:
        return pieces[0]
    for row, key in zip(rows.tolist(), origin.keys(table.sources[rows]), strict=True):
        outer[row] = key
    combinations = list(zip(outer, *pieces, strict=True))
    return list(map({each: _joined(*each) for each in set(combinations)}.__getitem__, combinations))


def _unsaid(table: Table, column: Column) -> Column:
    """Without the cells that an item repeats from what wraps it."""
    if not table.wrappers:
        return column
    own = dict(zip(column.rows.tolist(), texts(column), strict=True))
    is_new = [own.get(table.wrappers.get(row, -1)) != text for row, text in own.items()]
    return column.where(np.array(is_new, bool))


def _labelled(table: Table, column: Column) -> list[str]:
    found = first_texts(table, [column])
    if is_tag(column.name):
        tag = column.name.partition(".")[2]
        return [text and f"{tag}={text}" for text in found]
    return found


def _joined(outer: str, *pieces: str) -> str:
    parts = list(filter(None, pieces if outer in pieces else (outer, *pieces)))
    return parts[0] if len(parts) == 1 else join(parts)


def _split(table: Table, keys: list[str], names: Names, origin: Origin) -> None:
    splits, cells = names.mapping.splits, {}
    for row in compress(range(len(keys)), map(splits.__contains__, keys)) if splits else ():
        entry = keys[row]
        while entry in splits:
            name, kept = splits[entry]
            if name not in cells:
                cells[name] = texts_under(table, name, origin)
            if (text := cells[name][row]) in (kept, ""):
                entry += AGAIN
            else:
                entry = keys[row] = f"{keys[row]}/{_escape(text)}" if keys[row] else text


def _inherited(table: Table, cells: list[str]) -> list[str]:
    cells = cells.copy() if table.wrappers else cells
    for row, wrapper in table.wrappers.items():
        cells[row] = cells[row] or cells[wrapper][: MAX_KEY_CHARACTERS + 1]
    return cells


def _escape(part: str) -> str:
    return part[: MAX_KEY_CHARACTERS + 1].replace("%", "%25").replace("/", "%2F")
