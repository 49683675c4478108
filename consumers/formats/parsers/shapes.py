"""Takes off envelopes and splits batches, until each value is a row of a table."""

from typing import Any

import numpy as np

from oddwatch.consumers.formats.limits import (
    MAX_DEPTH,
    MAX_ITEMS,
    MAX_MEMBERS,
    MAX_NAME_CHARACTERS,
    TOO_DEEP,
    TOO_MANY_ITEMS,
)
from oddwatch.consumers.formats.mapping.names import KEY_NAMES, VAGUE_RANK, Hint, Names, Role
from oddwatch.consumers.formats.parsers import connect
from oddwatch.consumers.formats.parsers.json_values import parse_one
from oddwatch.consumers.formats.parsers.objects import TOO_WIDE, Object, add_leaves, members
from oddwatch.consumers.formats.parsers.points import Points
from oddwatch.consumers.formats.table import Column, Table, Unreadable

BATCH_NAMES = (
    *("metrics", "readings", "records", "measurements", "samples", "data", "values"),
    *("items", "events", "sensors", "devices", "payload"),
)

_NO_WRAPPER = -1
_MARKS = frozenset(("payload", "fields", "after"))  # an envelope has one of these members


class Shapes:
    def __init__(self, names: Names, points: Points) -> None:
        self._names = names
        self._points = points
        self._rows: list[Object] = []  # of the table being made
        batch = names.settings.batch
        self._batch_paths = [batch.split(".")] if batch else [[name] for name in BATCH_NAMES]
        self._batch_marks = frozenset(path[0] for path in self._batch_paths)
        self._marks = _MARKS | self._batch_marks

    def table(self, values: list[Any]) -> Table:
        """Each value is one source: what a record was parsed into, or an `Unreadable`."""
        table = Table(np.arange(len(values)))
        plain = set(map(type, values)) <= {dict}
        columns = members(table, values, table.sources) if plain else []
        if not plain or any(map(self._may_wrap, columns)):
            table, rows = self._unwrap(values)
            columns = members(table, rows, np.arange(len(table)))
        add_leaves(table, columns, self._names.settings.unpack)
        return table

    def _may_wrap(self, column: Column) -> bool:
        if column.name in self._batch_marks and (
            self._names.settings.batch or list in column.types
        ):
            return True
        return column.name in _MARKS

    def _unwrap(self, values: list[Any]) -> tuple[Table, list[Object]]:
        self._table = table = Table(np.arange(0))
        rows: list[Object] = []
        self._rows = rows
        ends = []
        for value in values:
            first = len(rows)
            self._last_row = first + MAX_ITEMS
            try:
                self._add(value, _NO_WRAPPER, 0)
            except Unreadable as fault:
                for row in range(first, len(rows)):
                    table.faults.pop(row, None)
                    table.wrappers.pop(row, None)
                del rows[first:]
                self._add(fault, _NO_WRAPPER, 0)
            ends.append(len(rows))
        table.sources = np.repeat(np.arange(len(values)), np.diff(ends, prepend=0))
        return table, rows

    def _append(self, row: Object, wrapper: int) -> int:
        at = len(self._rows)
        self._rows.append(row)
        if wrapper != _NO_WRAPPER:
            self._table.wrappers[at] = wrapper
        return at

    def _add(self, value: Any, wrapper: int, depth: int) -> None:
        """Adds one row or more. Raises `Unreadable` if the whole record is past a limit."""
        kind = type(value)
        if depth > MAX_DEPTH:
            raise Unreadable("too_large", TOO_DEEP)
        if kind is dict:
            if self._marks.isdisjoint(value):
                self._append(value, wrapper)
            else:
                self._add_object(value, wrapper, depth + 1)
        elif kind is list and value:
            self._add_items(value, {}, wrapper, depth + 1)
        elif kind is Unreadable:
            self._table.faults[self._append({}, wrapper)] = value.args
        elif kind is str and value.startswith(("{", "[")):
            self._add(parse_one(value), wrapper, depth + 1)
        else:
            self._append({self._names.settings.value or "value": value}, wrapper)

    def _add_items(self, items: list[Any], labels: Object, wrapper: int, depth: int) -> None:
        if len(self._rows) + len(items) > self._last_row + (wrapper != _NO_WRAPPER):
            raise Unreadable("too_large", TOO_MANY_ITEMS)
        for item in items:
            if type(item) is dict:
                item = labels | item if labels else item
            elif type(item) not in (list, Unreadable):
                # The numbers of a list may be a time and a value, or three axes.
                item = _NOT_AN_OBJECT
            self._add(item, wrapper, depth)

    def _add_object(self, value: Object, wrapper: int, depth: int) -> None:
        if len(value) > MAX_MEMBERS:
            raise Unreadable("too_large", TOO_WIDE)
        if type(value.get("fields")) is dict and (point := self._point(value)):
            self._append(point, wrapper)
        elif connect.is_envelope(value):
            self._add(connect.content(value), wrapper, depth)
        elif "payload" in value and type(value.get("topic")) is str:
            self._add_mqtt(value, wrapper, depth)
        elif "after" in value and "op" in value and "source" in value:  # Debezium
            self._add(value["after"], wrapper, depth)
        else:
            row = self._append(value, wrapper)
            if batches := [items for path in self._batch_paths if (items := _batch(value, path))]:
                named = [n for n, cell in value.items() if type(cell) is str and self._is_label(n)]
                labels = {n: value[n][: MAX_NAME_CHARACTERS + 1] for n in named[:_MAX_LABELS]}
                for items in batches:
                    self._add_items(items, labels, row, depth)

    def _is_label(self, name: str) -> bool:
        return self._names.use(name).label > 0

    def _point(self, value: Object) -> Object | None:
        """Telegraf's JSON, or the like from InfluxDB's clients. Any other member rules it out."""
        name, tags = value.get("name") or value.get("measurement"), value.get("tags") or {}
        if type(name) is not str or type(tags) is not dict or not _POINT.issuperset(value):
            return None
        try:
            identity = self._points.identity(name, tuple(tags.items()))
        except TypeError:
            return None
        return self._points.row(
            identity, value["fields"], value.get("timestamp", value.get("time"))
        )

    def _add_mqtt(self, value: Object, wrapper: int, depth: int) -> None:
        """The topic names the sensor. The bridge's own numbers, such as `qos`, are not readings."""
        names, payload = self._names, value.pop("payload")
        if not names.settings.key and ("clientid" in value or "qos" in value):
            value.pop("id", None)  # the message's
        outer, has_key = {}, False
        for name, cell in value.items():
            use = names.use(name)
            if use.role is Role.KEY or use.role is Role.TIME or use.hint is Hint.TIME:
                outer[name] = cell
                has_key |= use.role is Role.KEY
            elif type(cell) is dict and names.settings.key:
                outer |= _named(cell, name, names)
        if not names.settings.key:
            if has_key:
                wrapper, outer = self._append(outer, wrapper), {}
            outer[KEY_NAMES[VAGUE_RANK]] = value["topic"]
        if type(payload) is bytes:
            payload = parse_one(payload)
        self._add(payload, self._append(outer, wrapper), depth)


_POINT = frozenset(("name", "measurement", "tags", "fields", "timestamp", "time"))
_MAX_LABELS = 4
_NOT_AN_OBJECT = Unreadable("malformed", "An item of the list is not an object.")


def _named(inner: Object, path: str, names: Names) -> Object:
    paths = ((f"{path}.{name}", cell) for name, cell in inner.items())
    return {name: cell for name, cell in paths if names.use(name).role is Role.KEY}


def _batch(value: Any, path: list[str]) -> list[Any] | None:
    for name in path:
        value = value.get(name) if type(value) is dict else None
    return value if type(value) is list and dict in map(type, value) else None
