"""Takes off envelopes and splits batches, until each value is a row of a table."""

from collections import defaultdict
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from oddwatch.consumers.formats.mapping.choices import Mapping
from oddwatch.consumers.formats.mapping.names import BATCH_NAMES, LIST, MOMENT
from oddwatch.consumers.formats.parsers.json_values import parse_one
from oddwatch.consumers.formats.parsers.lists import Object, by_time, is_time, items_at
from oddwatch.consumers.formats.parsers.objects import TOO_WIDE, add_leaves, members
from oddwatch.consumers.formats.size_limits import (
    MAX_DEPTH,
    MAX_ITEMS,
    MAX_MEMBERS,
    MAX_NAME_CHARACTERS,
    TOO_DEEP,
    TOO_MANY_ITEMS,
)
from oddwatch.consumers.formats.standards import (
    changes,
    cloudevents,
    collectd,
    connect,
    mqtt,
    opcua,
    otlp,
    senml,
    sparkplug,
    telegraf,
)
from oddwatch.consumers.formats.standards.common.context import Context, Rows, Wrapped
from oddwatch.consumers.formats.table import Column, Table, Unreadable

# Each has MARKS, of which its objects hold one, and `read`, which gives None for other objects.
STANDARDS = (telegraf, connect, mqtt, changes, cloudevents, opcua, otlp, sparkplug, collectd)

_MARKS = frozenset(mark for standard in STANDARDS for mark in standard.MARKS)
_NO_WRAPPER = -1
_MAX_LABELS = 4
_NOT_AN_OBJECT = Unreadable("malformed", "An item of the list is not an object.")


@cache
def _readers(marks: frozenset[str]) -> list[Callable[[Object, Context], Any]]:
    return [standard.read for standard in STANDARDS if not marks.isdisjoint(standard.MARKS)]


class Shapes:
    def __init__(self, context: Context, mapping: Mapping) -> None:
        self._context = context
        self._names = context.names
        self._rows: list[Object] = []  # of the table being made
        settings = context.names.settings
        self._unpacked = {settings.unpack, *mapping.opened}
        usual = [settings.batch] if settings.batch else BATCH_NAMES
        self._paths: dict[str, list[tuple[str, Object]]] = defaultdict(list)  # by first member
        for path in dict.fromkeys((*usual, *mapping.opened)):
            for first in dict.fromkeys((path, path.partition(".")[0])):
                self._paths[first].append((path, {} if path in usual else {LIST: path}))
        self._deep = {path.partition(".")[0] for path in usual if "." in path}
        self._deep |= {path.partition(".")[0] for path in mapping.opened}
        self._marks = _MARKS.union(self._paths)

    def table(self, values: list[Any], *, is_plain: bool) -> Table:
        """Each value is one source: what a record was parsed into, or an `Unreadable`.

        `is_plain` says that all of them are objects.
        """
        table = Table(np.arange(len(values)))
        if "" in self._unpacked:
            values = [(type(each) is dict and by_time(each, "value")) or each for each in values]
            is_plain = False
        columns = members(table, values, table.sources) if is_plain else []
        if not is_plain or any(map(self._may_wrap, columns)):
            table, rows = self._unwrap(values)
            columns = members(table, rows, np.arange(len(table)))
        add_leaves(table, columns, self._unpacked)
        return table

    def _may_wrap(self, column: Column) -> bool:
        name = column.name
        return (
            name in _MARKS
            or (name in self._paths and list in column.types)
            or (name in self._deep and not column.types <= {int, float})
        )

    def _unwrap(self, values: list[Any]) -> tuple[Table, list[Object]]:
        self._table = table = Table(np.arange(0))
        rows: list[Object] = []
        self._rows = rows
        ends, context = [], self._context
        for context.source, value in enumerate(values):
            context.mqtt_topic = ""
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
        elif kind is Rows:
            self._add_rows(value.rows, wrapper)
        elif kind is Wrapped:
            self._add(value.content, self._append(value.outer, wrapper), depth)
        elif kind is list and len(value) == 2 and is_time(value[0]) and not is_time(value[1]):
            self._add(value[1], self._append({MOMENT: value[0]}, wrapper), depth + 1)
        elif kind is list and value:
            if senml.has_bases(value[0]) and (pack := senml.read(value, self._context)):
                self._add(pack, wrapper, depth)
            else:
                self._add_items(value, {}, wrapper, depth + 1)
        elif kind is sparkplug.Payload:
            self._add(sparkplug.rows(value, self._context), wrapper, depth)
        elif kind is otlp.Export:
            self._add(otlp.rows(value, self._context), wrapper, depth)
        elif kind is Unreadable:
            self._table.faults[self._append({}, wrapper)] = value.args
        elif kind is str and value.startswith(("{", "[")):
            self._add(parse_one(value), wrapper, depth + 1)
        else:
            self._append({self._names.settings.value or "value": value}, wrapper)

    def _add_rows(self, rows: list[Object], wrapper: int) -> None:
        first = len(self._rows)
        if len(rows) > 1:
            self._make_room(len(rows), wrapper)
        self._rows += rows
        if wrapper != _NO_WRAPPER:
            self._table.wrappers.update(dict.fromkeys(range(first, len(self._rows)), wrapper))

    def _make_room(self, rows: int, wrapper: int) -> None:
        if len(self._rows) + rows > self._last_row + (wrapper != _NO_WRAPPER):
            raise Unreadable("too_large", TOO_MANY_ITEMS)

    def _add_items(self, items: list[Any], labels: Object, wrapper: int, depth: int) -> None:
        self._make_room(len(items), wrapper)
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
        for read in _readers(_MARKS.intersection(value)):
            if (content := read(value, self._context)) is not None:
                if type(content) is Rows:
                    return self._add_rows(content.rows, wrapper)
                return self._add(content, wrapper, depth)
        row = self._append(value, wrapper)
        paths = [each for name in value if name in self._paths for each in self._paths[name]]
        found = [
            (items_at(value, path, in_any_form=path in self._unpacked), mark)
            for path, mark in paths
        ]
        if batches := [(items, mark) for items, mark in found if items]:
            named = [n for n, cell in value.items() if type(cell) is str and self._is_label(n)]
            labels = {n: value[n][: MAX_NAME_CHARACTERS + 1] for n in named[:_MAX_LABELS]}
            for items, mark in batches:
                self._add_items(items, labels | mark, row, depth)

    def _is_label(self, name: str) -> bool:
        return self._names.use(name).label > 0
