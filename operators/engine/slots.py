"""Where each key and each series keeps its record."""

import hashlib
from collections.abc import Iterable
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from oddwatch.operators.engine.jit import kernel
from oddwatch.operators.engine.pages import Growing
from oddwatch.operators.incidents.lifecycle import MAX_FIELDS
from oddwatch.operators.readings import Readings
from oddwatch.operators.rules import Rulebook
from oddwatch.operators.series.key import KEY
from oddwatch.operators.series.record import SERIES
from oddwatch.operators.series.together import GROUP

FREE = -1
TOO_MANY_SERIES, TOO_MANY_FIELDS = -1, -2

# Small records beside the large ones, so that look-ups and scans stay in the processor's cache.
# A key's series form a list, in the order in which its fields first came.
KEY_INDEX = np.dtype(
    [
        ("first", "i4"),
        ("fields", "i4"),
        ("rule", "i4"),
        ("open", "i4"),  # incidents
        ("group", "i8"),  # 0, which stays blank, for a key with one field
        ("arrival", "f8"),
        ("limit", "f8"),  # seconds after the arrival at which the key falls silent
        ("next_absence", "f8"),  # no field is overdue before the key has been active this long
    ]
)
SERIES_INDEX = np.dtype(
    [
        ("name_hash", "i8"),
        ("next", "i4"),
        ("key", "i4"),
        ("rule", "i4"),
        ("position", "i2"),
        ("ready", "i2"),
        ("arrival", "f8"),
    ]
)


@lru_cache(maxsize=4 * MAX_FIELDS)
def _hash(field: str) -> int:
    return int.from_bytes(hashlib.blake2b(field.encode(), digest_size=8).digest(), signed=True)


@lru_cache(maxsize=16)
def _hashes(fields: tuple[str, ...]) -> NDArray[np.int64]:
    return np.array(list(map(_hash, fields)), np.int64)


@kernel
def _find_series(
    key_index: NDArray[np.void],
    series_index: NDArray[np.void],
    key_slots: NDArray[np.int64],
    starts: NDArray[np.int64],
    fields: NDArray[np.int32],
    hashes: NDArray[np.int64],
    series_slots: NDArray[np.int64],
    first_row: int,
) -> int:
    """Fill in the slot of each reading, up to and including the first row with a new series."""
    for row in range(first_row, len(key_slots)):
        if key_slots[row] == FREE:
            return row
        first = slot = key_index[key_slots[row]]["first"]
        complete = True
        for cell in range(starts[row], starts[row + 1]):
            # Fields nearly always come in the same order, so the search goes on where it stopped.
            series_slots[cell] = FREE
            for _ in range(key_index[key_slots[row]]["fields"]):
                tried, slot = slot, series_index[slot]["next"]
                if slot == FREE:
                    slot = first
                if series_index[tried]["name_hash"] == hashes[fields[cell]]:
                    series_slots[cell] = tried
                    break
            complete = complete and series_slots[cell] != FREE
        if not complete:
            return row
    return len(key_slots)


class _Slots(Growing):
    """Records that are handed out by number and used again."""

    def __init__(self, record: np.dtype[Any], index: np.dtype[Any]) -> None:
        super().__init__(record)
        self.index = np.zeros(0, index)
        self.names: list[str | None] = []
        self._free: list[int] = []

    def __len__(self) -> int:
        return len(self.names) - len(self._free)

    def take(self, name: str) -> int:
        if self._free:
            slot = self._free.pop()
            self.names[slot] = name
            return slot
        slot = len(self.names)
        self.names.append(name)
        if slot == len(self.records):
            self.grow(max(2 * slot, 4))
            self.index = np.append(self.index, np.zeros(len(self.records) - slot, self.index.dtype))
        return slot

    def release(self, slot: int) -> None:
        self.raw(slot)[:] = 0
        self.index[slot] = 0
        self.names[slot] = None
        self._free.append(slot)

    def take_rows(self, slots: list[int]) -> NDArray[np.void]:
        """A copy. As bytes, since numpy copies a record one field at a time."""
        rows = self.records.view(np.uint8).reshape(-1, self.records.itemsize)[slots]
        return rows.view(self.records.dtype).ravel()

    def raw(self, slot: int) -> NDArray[np.uint8]:
        return self.records[slot : slot + 1].view(np.uint8)


class Table:
    def __init__(self, rulebook: Rulebook) -> None:
        self.keys = _Slots(KEY, KEY_INDEX)
        self.series = _Slots(SERIES, SERIES_INDEX)
        self.groups = _Slots(GROUP, np.dtype("u1"))
        self.groups.take("blank")
        self.slot_of: dict[str, int] = {}
        self.series_of: dict[int, list[int]] = {}
        self.rulebook = rulebook
        self.bare_keys = 0  # which have sent states and no number. Each counts as a series.

    def add_key(self, key: str) -> int:
        slot = self.slot_of[key] = self.keys.take(key)
        self.keys.index[slot] = (FREE, 0, self.rulebook.find(key, None), 0, 0, 0.0, np.inf, 0.0)
        self.series_of[slot] = []
        self.bare_keys += 1
        return slot

    def add_series(self, key: str, field: str) -> int:
        key_slot = self.slot_of[key]
        siblings = self.series_of[key_slot]
        slot = self.series.take(field)
        rule = self.rulebook.find(key, field)
        self.series.index[slot] = (_hash(field), FREE, key_slot, rule, len(siblings), False, 0.0)
        if siblings:
            self.series.index["next"][siblings[-1]] = slot
        else:
            self.keys.index["first"][key_slot] = slot
            self.bare_keys -= 1
        siblings.append(slot)
        if len(siblings) == 2 and not self.keys.index["group"][key_slot]:
            self.keys.index["group"][key_slot] = self.groups.take(key)
        self.keys.index["fields"][key_slot] = len(siblings)
        return slot

    def remove(self, key: str) -> None:
        key_slot = self.slot_of.pop(key)
        self.bare_keys -= not self.series_of[key_slot]
        for slot in self.series_of.pop(key_slot):
            self.series.release(slot)
        if group := int(self.keys.index["group"][key_slot]):
            self.groups.release(group)
        self.keys.release(key_slot)
        self.keys.index["limit"][key_slot] = np.inf

    def remove_series(self, key_slot: int, slot: int) -> None:
        """Of a key that has others. Those move up, so what was known of them together is lost."""
        siblings = self.series_of[key_slot]
        siblings.remove(slot)
        self.series.release(slot)
        self.series.index["next"][siblings] = [*siblings[1:], FREE]
        self.series.index["position"][siblings] = range(len(siblings))
        entry, key = self.keys.index[key_slot], self.keys.records[key_slot]
        entry["first"], entry["fields"] = siblings[0], len(siblings)
        key["fields"], key["several_fields"] = len(siblings), len(siblings) > 1
        self.groups.release(int(entry["group"]))
        entry["group"] = self.groups.take(str(self.keys.names[key_slot])) if siblings[1:] else 0

    def group(self, key_slot: int) -> NDArray[np.void]:
        """An array of the key's one GROUP record."""
        slot = self.keys.index["group"][key_slot]
        return self.groups.records[slot : slot + 1]

    def fields(self, key_slot: int) -> list[str]:
        return [str(self.series.names[slot]) for slot in self.series_of[key_slot]]

    def apply(self, rulebook: Rulebook, keys: Iterable[str]) -> None:
        """The keys whose rules may have changed are all of them, unless the book is the same."""
        self.rulebook = rulebook
        for key in keys:
            key_slot = self.slot_of[key]
            self.keys.index["rule"][key_slot] = rulebook.find(key, None)
            for slot in self.series_of[key_slot]:
                self.series.index["rule"][slot] = rulebook.find(key, self.series.names[slot])

    def admit(
        self, readings: Readings, max_series: int
    ) -> tuple[NDArray[np.int64], NDArray[np.int64], list[tuple[int, int]]]:
        """The slot of each row's key and of each reading's series, and the rows refused and why.

        A known key's row is refused only in its new fields, whose slots are FREE.
        """
        keys, starts, names = readings.keys, readings.starts, readings.field_names
        try:
            key_slots = np.fromiter(map(self.slot_of.__getitem__, keys), np.int64, len(keys))
            rows_of_new = {}
        except KeyError:
            key_slots = np.array([self.slot_of.get(key, FREE) for key in keys], np.int64)
            rows_of_new = _rows_by_key(keys, np.flatnonzero(key_slots == FREE))
        hashes = _hashes(tuple(names))
        series_slots = np.empty(len(readings.values), np.int64)
        refused: list[tuple[int, int]] = []
        row = -1
        while True:
            row += 1
            if row < len(keys) and key_slots.item(row) != FREE:
                row = _find_series(
                    self.keys.index,
                    self.series.index,
                    key_slots,
                    starts,
                    readings.fields,
                    hashes,
                    series_slots,
                    row,
                )
            if row == len(keys):
                return key_slots, series_slots, refused
            key, cells = keys[row], range(starts.item(row), starts.item(row + 1))
            is_new = key_slots.item(row) == FREE
            missing = [cell for cell in cells if is_new or series_slots[cell] == FREE]
            known = 0 if is_new else len(self.series_of[int(key_slots[row])])
            if known + len(missing) > MAX_FIELDS:
                refused.append((row, TOO_MANY_FIELDS))
            elif (is_new or missing) and len(self.series) + self.bare_keys >= max_series:
                refused.append((row, TOO_MANY_SERIES))
            else:
                if is_new:
                    slot = self.add_key(key)
                    for own in rows_of_new[key]:
                        key_slots[own] = slot if own >= row else FREE
                for cell in missing:
                    series_slots[cell] = self.add_series(key, names[readings.fields.item(cell)])


def _rows_by_key(keys: list[str], rows: NDArray[np.intp]) -> dict[str, list[int]]:
    grouped: dict[str, list[int]] = {}
    for row in rows.tolist():
        grouped.setdefault(keys[row], []).append(row)
    return grouped
