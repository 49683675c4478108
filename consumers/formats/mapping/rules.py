"""Which cell is the key, which the time and which are readings, for records and files alike."""

from collections.abc import Iterator

import numpy as np

from oddwatch.consumers.formats.cells import convert_each, numbers, reading, switch
from oddwatch.consumers.formats.limits import MAX_FIELDS, MAX_KEY_CHARACTERS, MAX_READINGS
from oddwatch.consumers.formats.mapping import keys as keying
from oddwatch.consumers.formats.mapping.named_values import widen
from oddwatch.consumers.formats.mapping.names import Hint, Names, Role
from oddwatch.consumers.formats.mapping.owners import find_owners, with_owners
from oddwatch.consumers.formats.mapping.times import TimeReader
from oddwatch.consumers.formats.settings import ReadingSettings
from oddwatch.consumers.formats.table import (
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

_NO_VALUES = "No watched field holds a number. See the settings `fields`, `batch` and `unpack`."


class Rules(Names):
    """Turns tables into readings. A row's result depends on its own record alone.

    A row's fields come out sorted by name, so the order in which a producer or a file happens to
    write them changes nothing.
    """

    def __init__(self, settings: ReadingSettings) -> None:
        super().__init__(settings)
        self._time_reader = TimeReader(settings)

    def guesses_keys(self, table: Table) -> bool:
        """Whether some keys come from neither the settings nor a name such as `sensor`."""
        return not self.settings.key and not any(
            self.use(column.name).lasting and len(column.rows) == len(table)
            for column in table.columns
        )

    def read(self, table: Table, origin: Origin) -> Decoded:
        columns: dict[Role | Hint, list[Column]] = {kind: [] for kind in (*Role, *Hint)}
        for column in sorted(widen(table, self), key=self._precedence):
            use = self.use(column.name)
            hint = Hint.DEVICE if use.hint in keying.KEY_HINTS else use.hint
            columns[use.role if hint is Hint.NONE else hint].append(column)

        keys = [] if self.settings.key else keying.first_texts(table, columns[Role.KEY])
        owners = find_owners(table, keys, self)
        spare = columns[Hint.DEVICE]
        if spare and not all(keys):
            spare = keying.take_nested(table, keys, spare, self, origin)
        times = self._own_times(table, columns[Role.TIME])
        spare += self._take_times(times, columns[Hint.TIME])
        for row, wrapper in table.wrappers.items() if table.faults else ():
            if wrapper in table.faults:
                table.reject([row], *table.faults[wrapper])
        watched = columns[Role.FIELD] + [
            column
            for column in spare
            if (use := self.use(column.name)).role is Role.FIELD and not use.lasting
        ]
        starts, names, fields, values = _fields(table, watched)

        # A wrapper, or an item without readings, is passed over unless its record has no others.
        counts = np.diff(starts)
        totals = np.bincount(table.sources, counts)[table.sources]
        is_last = np.diff(table.sources, append=-1) != 0
        needed = (counts > 0) | ((totals == 0) & is_last)
        if self.settings.key:
            keys = keying.chosen_keys(table, columns[Role.KEY], self, needed, origin)
        else:
            keys = keying.usual_keys(table, keys, needed, origin)
        if max(map(len, keys), default=0) > MAX_KEY_CHARACTERS:
            rows = [row for row, key in enumerate(keys) if len(key) > MAX_KEY_CHARACTERS]
            table.reject(rows, "too_large", f"The key is over {MAX_KEY_CHARACTERS} characters.")
        self._fill_times(table, times, needed, origin)
        table.reject(np.flatnonzero(needed & (counts == 0)), "no_values", _NO_VALUES)
        reason = f"The record holds over {MAX_READINGS:,} readings. Send smaller batches."
        table.reject(np.flatnonzero(totals > MAX_READINGS), "too_large", reason)
        readings = Readings(keys, times, starts, names, fields, values)
        return _result(table, with_owners(table, readings, owners) if owners else readings, needed)

    def _precedence(self, column: Column) -> tuple[int, int, str]:
        """A whole path, such as `payload.id`, goes before the `id` that it may also stand for."""
        use = self.use(column.name)
        return use.rank, -column.name.count(".") * (use.role in (Role.KEY, Role.TIME)), column.name

    def _own_times(self, table: Table, columns: list[Column]) -> Floats:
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
        return times

    def _take_times(self, times: Floats, columns: list[Column]) -> Iterator[Column]:
        """`t` may be a time or a temperature. Fills in `times`, and yields the cells left over."""
        for column in columns:
            used = np.isnan(times[column.rows])
            if used.any():
                seconds = self._time_reader.recognise(column)
                used &= ~np.isnan(seconds)
                times[column.rows[used]] = seconds[used]
            yield column.where(~used)

    def _fill_times(self, table: Table, times: Floats, needed: np.ndarray, origin: Origin) -> None:
        if table.wrappers:
            rows = np.fromiter(table.wrappers, np.int64)
            wrappers = np.fromiter(table.wrappers.values(), np.int64)
            while (heirs := np.isnan(times[rows]) & ~np.isnan(times[wrappers])).any():
                times[rows[heirs]] = times[wrappers[heirs]]
        missing = np.flatnonzero(np.isnan(times) & needed)
        if table.faults:
            missing = missing[~np.isin(missing, list(table.faults))]
        if len(missing):
            reason = "The time is missing or empty."
            if self.settings.time:
                reason += f" The setting `time` names {self.settings.time!r}."
            else:
                times[missing] = origin.times(table.sources[missing])
            table.reject(missing[np.isnan(times[missing])], "no_time", reason)


def _result(table: Table, readings: Readings, kept: np.ndarray) -> Decoded:
    if not table.faults and kept.all():
        return Decoded(readings, table.sources, [])
    kept[list(table.faults)] = False
    sources = table.sources[kept]
    read = np.bincount(sources, minlength=table.sources[-1] + 1).tolist()
    rejects: dict[int, Reject] = {}
    for row in sorted(table.faults):
        if (source := table.sources.item(row)) not in rejects:
            code, reason = table.faults[row]
            if read[source]:
                reason += f" Items of the same record that were read: {read[source]:,}."
            rejects[source] = Reject(source, code, reason)
    return Decoded(readings.take(np.flatnonzero(kept)), sources, list(rejects.values()))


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
    for name, rows, values in sorted(_series(columns), key=lambda s: s[0].split(OWNER_MARK)):
        finite = np.isfinite(values)
        if finite.any():
            row_parts.append(rows[finite])
            value_parts.append(values[finite])
            field_parts.append(names.setdefault(name, len(names)))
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
