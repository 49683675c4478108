"""Which cell is the key, which the time and which are readings, for records and files alike."""

import re
from collections.abc import Iterator
from functools import cache, partial

import numpy as np

from oddwatch.consumers.formats.cells import convert_each, numbers, reading, switch
from oddwatch.consumers.formats.mapping import keys as keying
from oddwatch.consumers.formats.mapping import quality
from oddwatch.consumers.formats.mapping.choices import Choice, Mapping, Role
from oddwatch.consumers.formats.mapping.named_values import metrics_of, widen, with_metrics
from oddwatch.consumers.formats.mapping.names import Names, is_lasting
from oddwatch.consumers.formats.mapping.states import texts_of
from oddwatch.consumers.formats.mapping.times import TimeReader, from_calendar, later
from oddwatch.consumers.formats.settings import ReadingSettings
from oddwatch.consumers.formats.size_limits import MAX_FIELDS, MAX_KEY_CHARACTERS, MAX_READINGS
from oddwatch.consumers.formats.table import (
    SKIPS,
    Column,
    Decoded,
    Floats,
    Indexes,
    Origin,
    Reject,
    Table,
    quote,
)
from oddwatch.operators.readings import OWNER_MARK, Readings

_MARKS = re.compile(f"{OWNER_MARK}+")  # which would be taken for a device's
_NO_VALUES = "No watched field holds a number. See the settings `fields`, `batch` and `unpack`."


class Rules(Names):
    """Turns tables into readings. Under one mapping, a row's result depends on its record alone.

    A row's fields come out sorted by name, so the order in which a producer or a file happens to
    write them changes nothing.
    """

    def __init__(self, settings: ReadingSettings, mapping: Mapping | None = None) -> None:
        super().__init__(settings, mapping)
        self._time_reader = cache(partial(TimeReader, settings))

    def guesses_keys(self, table: Table) -> bool:
        """Whether some keys come from neither the settings nor a name such as `sensor`."""
        return not self.settings.key and not any(
            len(column.rows) == len(table) and is_lasting(column.name) for column in table.columns
        )

    def read(self, table: Table, origin: Origin) -> Decoded:
        times, others = self._own_times(table)
        for row, wrapper in table.wrappers.items() if table.faults else ():
            if wrapper in table.faults:
                table.reject([row], *table.faults[wrapper])
        columns = widen(table, self)
        watched = [column for column in columns if self.use(column.name).role is Role.FIELD]
        watched, distrusted = self._trusted(table, watched + others)
        starts, names, fields, values = _fields(table, watched)

        # A wrapper, or an item without readings, is passed over unless its record has no others.
        counts = np.diff(starts)
        worded = [
            column for column in columns if str in column.types and self.is_state(column.name)
        ]
        texts = texts_of(table, worded, counts) if worded else None
        if texts:
            counts += np.fromiter(map(len, texts), np.int64, len(texts))
        totals = np.bincount(table.sources, counts)[table.sources]
        is_last = np.diff(table.sources, append=-1) != 0
        needed = (counts > 0) | ((totals == 0) & is_last)
        if len(distrusted):
            emptied = needed & (totals == 0) & np.isin(table.sources, table.sources[distrusted])
            table.reject(np.flatnonzero(emptied), "bad_quality", "Its values are flagged as bad.")
        keys = self.keys(table, needed, origin)
        table.reject(keying.without_key(keys, needed), "no_key", keying.NO_KEY)
        if max(map(len, keys), default=0) > MAX_KEY_CHARACTERS:
            rows = [row for row, key in enumerate(keys) if len(key) > MAX_KEY_CHARACTERS]
            table.reject(rows, "too_large", f"The key is over {MAX_KEY_CHARACTERS} characters.")
        self._fill_times(table, times, needed, origin)
        table.reject(np.flatnonzero(needed & (counts == 0)), "no_values", _NO_VALUES)
        reason = f"The record holds over {MAX_READINGS:,} readings. Send smaller batches."
        table.reject(np.flatnonzero(totals > MAX_READINGS), "too_large", reason)
        readings = Readings(keys, times, starts, names, fields, values, texts)
        if metrics := metrics_of(table, self):
            readings = with_metrics(table, readings, metrics)
        return _result(table, readings, needed)

    def keys(self, table: Table, needed: np.ndarray, origin: Origin) -> list[str]:
        find = keying.chosen_keys if self.settings.key else keying.inferred_keys
        return find(table, self, needed, origin)

    def seconds(self, table: Table, column: Column, choice: Choice) -> Floats:
        """NaN where a cell is not a time."""
        if choice.calendar:
            cells = [_numbers(table, name)[column.rows] for name in choice.calendar]
            column = Column.of(column.name, column.rows, from_calendar(numbers(column), cells))
        if choice.clock and (clocks := _named(table, choice.clock)):
            days, clock = keying.first_texts(table, [column]), keying.first_texts(table, clocks)
            joined = [days[row] and f"{days[row]} {clock[row]}" for row in column.rows.tolist()]
            column = Column.of(column.name, column.rows, joined)
        reader = self._time_reader(choice.day_format)
        seconds = reader.recognise(column) if choice.recent else reader.read(column)
        for name, unit in choice.offsets:
            seconds = later(seconds, _numbers(table, name)[column.rows], unit)
        return seconds

    def _own_times(self, table: Table) -> tuple[Floats, list[Column]]:
        """Also the cells that are readings after all: `t` may be a time or a temperature."""
        times, others = np.full(len(table), np.nan), []
        for column in keying.in_role(table.columns, self, Role.TIME):
            wanted, choice = np.isnan(times[column.rows]), self.use(column.name).choice
            if not wanted.any():
                continue
            seconds = self.seconds(table, column, choice)
            times[column.rows[wanted]] = seconds[wanted]
            if choice.recent and np.isnan(seconds).any() and self.is_watched(column.name):
                others.append(column.where(np.isnan(seconds) & (numbers(column) % 1 > 0)))
            for at in () if choice.recent else np.flatnonzero(wanted & np.isnan(seconds)):
                cell = column.cells[at]
                if cell is not None and cell != "":
                    shown = quote(str(cell) if isinstance(cell, np.generic) else cell)
                    table.reject(
                        [column.rows[at]],
                        "bad_time",
                        f"{shown} in {quote(column.name)} is not a time between 1698 and 2242. "
                        "Use ISO 8601 or an epoch count, or set `time_format` or `time_unit`.",
                    )
        return times, others

    def _trusted(self, table: Table, watched: list[Column]) -> tuple[list[Column], Indexes]:
        """The columns without the cells that are flagged as bad, and the rows that had such."""
        distrusted = [np.empty(0, np.int64)]
        for flag in keying.in_role(table.columns, self, Role.QUALITY):
            choice = self.use(flag.name).choice
            if len(rows := quality.bad_rows(flag, choice)):
                good = np.ones(len(table), bool)
                good[rows] = False
                watched = [
                    column.where(good[column.rows])
                    if quality.covers(choice, column.name)
                    else column
                    for column in watched
                ]
                distrusted.append(rows)
        return watched, np.concatenate(distrusted)

    def _fill_times(self, table: Table, times: Floats, needed: np.ndarray, origin: Origin) -> None:
        missing = np.flatnonzero(np.isnan(table.inherit(times)) & needed)
        if table.faults:
            missing = missing[~np.isin(missing, list(table.faults))]
        if len(missing):
            reason = "The time is missing or empty."
            if self.settings.time:
                reason += f" The setting `time` names {self.settings.time!r}."
            else:
                times[missing] = origin.times(table.sources[missing])
            table.reject(missing[np.isnan(times[missing])], "no_time", reason)
        self.delayed(table, times)

    def delayed(self, table: Table, times: Floats) -> Floats:
        """Adds what rows say of how long after their record's time they were taken."""
        for column in table.columns:
            if unit := self.use(column.name).choice.delay:
                delays = np.clip(numbers(column), -(2**28), 2**28)
                times[column.rows] = later(table.inherit(times)[column.rows], delays, unit)
        return times


def _named(table: Table, name: str) -> list[Column]:
    return [column for column in table.columns if column.name == name]


def _numbers(table: Table, name: str) -> Floats:
    values = np.full(len(table), np.nan)
    for column in _named(table, name):
        values[column.rows] = numbers(column)
    return values


def _result(table: Table, readings: Readings, kept: np.ndarray) -> Decoded:
    if not table.faults and kept.all():
        return Decoded(readings, table.sources, [], [])
    kept[list(table.faults)] = False
    sources = table.sources[kept]
    read = np.bincount(sources, minlength=table.sources[-1] + 1).tolist()
    rejects: dict[int, Reject] = {}
    skips: dict[int, Reject] = {}
    for row in sorted(table.faults):
        source, (code, reason) = table.sources.item(row), table.faults[row]
        if read[source]:
            reason += f" Items of the same record that were read: {read[source]:,}."
        (skips if code in SKIPS else rejects).setdefault(source, Reject(source, code, reason))
    whole = [skip for source, skip in skips.items() if not read[source] and source not in rejects]
    return Decoded(readings.take(np.flatnonzero(kept)), sources, list(rejects.values()), whole)


def _series(columns: list[Column]) -> Iterator[tuple[str, Indexes, Floats]]:
    for column in columns:
        values = numbers(column, reading)
        yield column.name, column.rows, values
        if str in column.types and np.isnan(values).any():
            # A series of their own, so that "off" among temperatures is not 0 degrees.
            yield f"{column.name}.on", column.rows, convert_each(column, switch)


def _fields(table: Table, columns: list[Column]) -> tuple[Indexes, list[str], np.ndarray, Floats]:
    """The finite numbers of the columns, row by row, as `Readings` holds them."""
    names: dict[str, int] = {}
    row_parts, field_parts, value_parts = [np.empty(0, np.int64)], [0], [np.empty(0)]
    for name, rows, values in sorted(_series(columns), key=lambda series: series[0]):
        finite = np.isfinite(values)
        if finite.any():
            row_parts.append(rows[finite])
            value_parts.append(values[finite])
            field_parts.append(names.setdefault(_MARKS.sub("@", name), len(names)))
    rows = np.concatenate(row_parts)
    order = np.argsort(rows, kind="stable")
    fields = np.repeat(np.array(field_parts, np.int32), list(map(len, row_parts)))[order]
    counts = np.bincount(rows, minlength=len(table))
    starts = np.zeros(len(table) + 1, np.int64)
    np.cumsum(counts, out=starts[1:])

    if len(names) > MAX_FIELDS:
        reason = f"There are over {MAX_FIELDS} numeric fields. Choose some with `fields`."
        table.reject(np.flatnonzero(counts > MAX_FIELDS), "too_large", reason)
    if len(names) < len(field_parts) - 1:
        rows = rows[order]
        twice = rows[1:][(rows[1:] == rows[:-1]) & (fields[1:] == fields[:-1])]
        table.reject(twice, "malformed", "Two fields have the same name or path.")
    return starts, list(names), fields, np.concatenate(value_parts)[order]
