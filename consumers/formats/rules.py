"""Which cell is the key, which the time and which are readings, for records and files alike."""

import re
from collections.abc import Sequence
from enum import Enum
from functools import lru_cache
from typing import NamedTuple
from urllib.parse import unquote

import numpy as np

from consumers.formats.cells import numbers, texts
from consumers.formats.limits import MAX_FIELDS, MAX_KEY_CHARACTERS
from consumers.formats.named_values import LABEL_NAMES, spread
from consumers.formats.settings import ORIGIN_KEY, ReadingSettings
from consumers.formats.table import Column, Decoded, Floats, Indexes, Origin, Table, quote
from consumers.formats.times import TimeReader
from operators.readings import Readings

KEY_NAMES = ("sensor", "sensor_id", "device", "device_id", "key", "id")
TIME_NAMES = ("time", "timestamp", "ts", "datetime")


class Role(Enum):
    KEY = "key"
    TIME = "time"
    FIELD = "field"
    IGNORED = "ignored"


class Use(NamedTuple):
    role: Role
    rank: int = 0  # among the names of keys, or of times
    is_label: bool = False  # may say what the row's `value` measures
    is_value: bool = False


class Rules:
    """Turns tables into readings. A row's result depends on that row alone.

    A row's fields come out sorted by name, so the order in which a producer or a file happens to
    write them changes nothing.
    """

    def __init__(self, settings: ReadingSettings) -> None:
        self.settings = settings
        self.key_fields = () if settings.key == (ORIGIN_KEY,) else settings.key
        self._key_names = list(map(_plain, self.key_fields if settings.key else KEY_NAMES))
        self._time_names = (
            [_plain(settings.time)] if settings.time else list(map(_plain, TIME_NAMES))
        )
        self._watched = _matcher(settings.fields or ("*",))
        self._ignored = _matcher(settings.ignore)
        self._time_reader = TimeReader(settings)
        self.use = lru_cache(maxsize=1 << 14)(self._use)

    def _use(self, name: str) -> Use:
        plain = _plain(name)
        if plain in self._key_names:
            return Use(Role.KEY, self._key_names.index(plain))
        if plain in self._time_names:
            return Use(Role.TIME, self._time_names.index(plain))
        if self._ignored.fullmatch(name.strip()):
            return Use(Role.IGNORED)
        role = Role.FIELD if self._watched.fullmatch(name.strip()) else Role.IGNORED
        return Use(role, is_label=plain in LABEL_NAMES, is_value=plain == "value")

    def read(self, table: Table, origin: Origin) -> Decoded:
        columns: dict[Role, list[Column]] = {role: [] for role in Role}
        for column in sorted(self._wide(table), key=lambda c: (self.use(c.name).rank, c.name)):
            columns[self.use(column.name).role].append(column)
        keys = self._keys(table, columns[Role.KEY], origin)
        times = self._times(table, columns[Role.TIME], origin)
        readings = Readings(keys, times, *_fields(table, columns[Role.FIELD]))
        if not table.rejects:
            return Decoded(readings, table.sources, [])
        kept = np.flatnonzero(~np.isin(table.sources, list(table.rejects)))
        return Decoded(readings.take(kept), table.sources[kept], sorted(table.rejects.values()))

    def identify(self, key: str) -> dict[str, str]:
        """The fields that give this key to a record that has it as its Kafka key too."""
        if len(self.key_fields) > 1:
            return dict(zip(self.key_fields, map(unquote, key.split("/")), strict=True))
        return dict.fromkeys(self.key_fields if self.settings.key else KEY_NAMES[:1], key)

    def _wide(self, table: Table) -> list[Column]:
        """The table's columns, with each labelled `value` moved to a column of that label."""
        labels = [c for c in table.columns if str in c.types and self.use(c.name).is_label]
        if not labels:
            return table.columns
        labels.sort(key=lambda c: (LABEL_NAMES.index(_plain(c.name)), c.name))
        wide = []
        for column in table.columns:
            is_value = self.use(column.name).is_value
            wide += spread(table, labels, column, self._field_name) if is_value else [column]
        return wide

    def _field_name(self, label: str) -> str:
        """A metric named `time` or `id` must not be taken for the row's own."""
        return f"value.{label}" if self.use(label).role in (Role.KEY, Role.TIME) else label

    def _keys(self, table: Table, columns: list[Column], origin: Origin) -> list[str]:
        if self.key_fields:
            parts = []
            for rank, name in enumerate(self.key_fields):
                part = _first_texts(table, [c for c in columns if self.use(c.name).rank == rank])
                table.reject(_empty(part), "no_key", f"The key field {name!r} is missing or empty.")
                parts.append(part)
            keys = parts[0] if len(parts) == 1 else list(map(_join, zip(*parts, strict=True)))
        else:
            keys = _first_texts(table, columns)
            if missing := _empty(keys):
                keys = keys.copy()
                for row, key in zip(missing, origin.keys(table.sources[missing]), strict=True):
                    keys[row] = key
                table.reject(
                    _empty(keys),
                    "no_key",
                    f"Nothing names the sensor: there is no value for {_either(KEY_NAMES)}, and "
                    "no Kafka key in UTF-8. Name the field with the setting `key`.",
                )
        if max(map(len, keys), default=0) > MAX_KEY_CHARACTERS:
            rows = [row for row, key in enumerate(keys) if len(key) > MAX_KEY_CHARACTERS]
            table.reject(rows, "too_large", f"The key is over {MAX_KEY_CHARACTERS} characters.")
        return keys

    def _times(self, table: Table, columns: list[Column], origin: Origin) -> Floats:
        times = np.full(len(table), np.nan)
        for column in columns:
            wanted = np.isnan(times[column.rows])
            if not wanted.any():
                continue
            seconds = self._time_reader.read(column)
            times[column.rows[wanted]] = seconds[wanted]
            for at in np.flatnonzero(wanted & np.isnan(seconds)):
                cell = column.cells[at]
                if cell is not None and cell != "":
                    shown = quote(str(cell) if isinstance(cell, np.generic) else cell)
                    table.reject(
                        [column.rows[at]],
                        "bad_time",
                        f"{shown} in {quote(column.name)} is not a time between 1698 and 2242. "
                        "Use ISO 8601 or an epoch count, or set `time_format` or `time_unit`.",
                    )
        missing = np.flatnonzero(np.isnan(times))
        if table.rejects:
            missing = missing[~np.isin(table.sources[missing], list(table.rejects))]
        if len(missing):
            if not self.settings.time:
                times[missing] = origin.times(table.sources[missing])
            reason = "The time is missing or empty."
            table.reject(missing[np.isnan(times[missing])], "no_time", reason)
        return times


def _fields(table: Table, columns: list[Column]) -> tuple[Indexes, list[str], np.ndarray, Floats]:
    """The finite numbers of the columns, row by row, as `Readings` holds them."""
    names: dict[str, int] = {}
    row_parts, field_parts, value_parts = [np.empty(0, np.int64)], [0], [np.empty(0)]
    for column in columns:
        values = numbers(column)
        finite = np.isfinite(values)
        if finite.any():
            row_parts.append(column.rows[finite])
            value_parts.append(values[finite])
            field_parts.append(names.setdefault(column.name, len(names)))
    rows = np.concatenate(row_parts)
    order = np.argsort(rows, kind="stable")
    fields = np.repeat(np.array(field_parts, np.int32), list(map(len, row_parts)))[order]
    counts = np.bincount(rows, minlength=len(table))
    starts = np.zeros(len(table) + 1, np.int64)
    np.cumsum(counts, out=starts[1:])

    table.reject(np.flatnonzero(counts == 0), "no_values", "No watched field holds a number.")
    if len(names) > MAX_FIELDS:
        reason = f"There are over {MAX_FIELDS} numeric fields. Choose some with `fields`."
        table.reject(np.flatnonzero(counts > MAX_FIELDS), "too_large", reason)
    if len(names) < len(field_parts) - 1:
        rows = rows[order]
        twice = rows[1:][(rows[1:] == rows[:-1]) & (fields[1:] == fields[:-1])]
        table.reject(twice, "malformed", "Two fields have the same name or path.")
    return starts, list(names), fields, np.concatenate(value_parts)[order]


def _first_texts(table: Table, columns: list[Column]) -> list[str]:
    """For each row, its first cell among the columns that is not empty."""
    if columns and len(columns[0].rows) == len(table) and all(found := texts(columns[0])):
        return found
    found = [""] * len(table)
    for column in columns:
        for row, text in zip(column.rows.tolist(), texts(column), strict=True):
            found[row] = found[row] or text
    return found


def _empty(keys: list[str]) -> list[int]:
    return [] if all(keys) else [row for row, key in enumerate(keys) if not key]


def _join(parts: tuple[str, ...]) -> str:
    """Escapes the separator, so that a/b + c and a + b/c stay two sensors."""
    return "/".join([part.replace("%", "%25").replace("/", "%2F") for part in parts])


def _plain(name: str) -> str:
    """`Sensor ID`, `sensorId` and `sensor_id` are one name."""
    return re.sub(r"[\s_-]", "", name).casefold()


def _matcher(patterns: Sequence[str]) -> re.Pattern[str]:
    """Only `*` is special, since names hold brackets: `flow [l/s]`. A path covers its children."""
    choices = (".*".join(map(re.escape, pattern.strip().split("*"))) for pattern in patterns)
    return re.compile(rf"(?:{'|'.join(choices) or '(?!)'})(?:\..*)?", re.IGNORECASE | re.DOTALL)


def _either(names: Sequence[str]) -> str:
    return f"{', '.join(names[:-1])} or {names[-1]}"
