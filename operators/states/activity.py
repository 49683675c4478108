"""Which readings come from a machine that is stopped or starting, by `active_when`."""

from functools import cache

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from oddwatch.operators.readings import Readings
from oddwatch.operators.rules import Rulebook
from oddwatch.operators.states.conditions import Comparison, Condition

NEVER_STOPPED = 1 << 30


class Gate(Struct, array_like=True, gc=False):
    """One condition on one key. It remembers, since its fields may come in rows of their own."""

    failing: int = 0  # a bit for each comparison. One whose field has never come does not fail.
    running_for: int = NEVER_STOPPED  # readings, counted once for each new time
    time: float = -np.inf


class Activity:
    """Keys go by the detector's slots, and conditions by their text."""

    def __init__(self) -> None:
        self.gates: dict[int, dict[str, Gate]] = {}

    def idle(
        self,
        readings: Readings,
        slots: NDArray[np.int64],
        cell_rules: NDArray[np.integer],
        book: Rulebook,
    ) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
        """For each row, whether a machine is stopped, and each reading, if it is passed over."""
        rows_of: dict[str, list[int]] = {text: [] for text in book.conditions}
        for row, slot in enumerate(slots.tolist()):
            if slot >= 0:
                if (gates := self.gates.get(slot)) is None:
                    gates = self.review(slot, readings.keys[row], book)
                for text in gates:
                    rows_of[text].append(row)
        stopped, idle = np.zeros(len(readings), np.bool_), np.zeros(len(readings.values), np.bool_)
        for number, (text, condition) in enumerate(book.conditions.items(), 1):
            if not rows_of[text]:
                continue
            rows = np.array(rows_of[text])
            own, cells = readings.take(rows), readings.cells_of(rows)
            of_rows = np.array(self._follow(condition, own, slots[rows]))
            stopped[rows] |= of_rows == 0
            running_for = np.repeat(of_rows, np.diff(own.starts))
            is_named = np.array([name in condition.fields for name in own.field_names], bool)
            rules = cell_rules[cells]
            idle[cells] |= (
                (book.rules["condition"][rules] == number)
                & (running_for <= book.rules["grace_readings"][rules])
                # A low limit on the condition's own field says that a stop matters.
                & ~(is_named[own.fields] & (book.rules["low_limit"][rules] > -np.inf))
            )
        return stopped, idle

    def review(self, slot: int, key: str, book: Rulebook) -> dict[str, Gate]:
        """Give a key the gates that the settings now want, and keep those that it has."""
        had = self.gates.pop(slot, {})
        gates = {text: had.get(text) or Gate() for text in book.conditions_of(key)}
        if book.conditions:
            self.gates[slot] = gates
        return gates

    def _follow(
        self, condition: Condition, readings: Readings, slots: NDArray[np.int64]
    ) -> list[int]:
        given, failing = np.zeros((2, len(readings)), np.int64)
        for bit, comparison in enumerate(condition.comparisons):
            rows, holds = _compared(comparison, readings)
            given[rows] |= 1 << bit
            failing[rows[~holds]] |= 1 << bit
        running_for, text, holds_for = [], condition.text, cache(condition.holds)
        columns = (each.tolist() for each in (slots, given, failing, readings.times))
        for slot, known, failed, time in zip(*columns, strict=True):
            gate = self.gates[slot][text]
            gate.failing = gate.failing & ~known | failed
            if not holds_for(gate.failing):
                gate.running_for = 0
            elif gate.running_for < NEVER_STOPPED and time != gate.time:
                gate.running_for += 1
            gate.time = time
            running_for.append(gate.running_for)
        return running_for


def _compared(
    comparison: Comparison, readings: Readings
) -> tuple[NDArray[np.int64], NDArray[np.bool_]]:
    """The rows that have the comparison's field, and whether it holds in each."""
    named = np.array([name == comparison.field for name in readings.field_names], bool)
    cells = np.flatnonzero(named[readings.fields])
    rows = np.searchsorted(readings.starts, cells, side="right") - 1
    holds = comparison.of_numbers(readings.values[cells])
    if readings.texts is None:
        return rows, holds
    verdicts = {
        texts: next((comparison.of_text(t) for name, t in texts if name == comparison.field), -1)
        for texts in set(readings.texts)
    }
    by_row = np.fromiter(map(verdicts.__getitem__, readings.texts), np.int64, len(readings))
    worded = np.flatnonzero(by_row >= 0)
    return np.concatenate([rows, worded]), np.concatenate([holds, by_row[worded] > 0])
