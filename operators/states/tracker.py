"""All that a detector keeps of states and conditions, beside its compiled records."""

import msgspec
import numpy as np
from numpy.typing import NDArray

from oddwatch.operators.engine.envelope import seal, unseal
from oddwatch.operators.engine.slots import Table
from oddwatch.operators.events import Event
from oddwatch.operators.readings import Readings
from oddwatch.operators.results import Rise
from oddwatch.operators.rules import MONTH
from oddwatch.operators.states.activity import Activity, Gate
from oddwatch.operators.states.fields import Saved, StateFields

VERSION = 1
# Of the false alarms that the settings allow. So a state's incident warns, and does not page.
RARITY = 0.5

_NONE = np.zeros(0, np.bool_)


class _Stored(msgspec.Struct, array_like=True):
    fields: Saved | None
    gates: dict[str, Gate]


_DECODERS = {VERSION: msgspec.msgpack.Decoder(_Stored)}


class Tracker:
    def __init__(self, table: Table) -> None:
        self.fields = StateFields()
        self._activity = Activity()
        self._table = table

    def idle(
        self, readings: Readings, key_slots: NDArray[np.int64], series_slots: NDArray[np.int64]
    ) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
        """The rows of stopped machines, and the readings to pass over. Empty with no conditions."""
        table = self._table
        if not table.rulebook.conditions:
            return _NONE, _NONE
        # A refused row's slots hold anything, and are never used.
        slots = np.clip(series_slots, 0, max(len(table.series.index) - 1, 0))
        rules = table.series.index["rule"][slots] if len(table.series.index) else 0 * slots
        return self._activity.idle(readings, key_slots, rules, table.rulebook)

    def observe(
        self,
        readings: Readings,
        key_slots: NDArray[np.int64],
        rises: list[Rise],
        outcomes: NDArray[np.void],
    ) -> list[tuple[int, Event]]:
        """The events of state fields, each with its row. Adds to the rises and any outcomes."""
        if readings.texts is None:
            return []
        book = self._table.rulebook
        found, troubled = self.fields.observe(readings, key_slots, book)
        for row, event in found:
            if event["status"] == "open":
                rule = book.find(event["key"], event["field"])
                allowed = MONTH * float(book.rules["false_alarms_per_second"][rule])
                rises.append(Rise(row, event["key"], float(readings.times[row]), RARITY * allowed))
                if len(outcomes):
                    outcomes["alert"][row] = True
                    outcomes["score"][row] = max(outcomes["score"][row], event["score"])
        if len(outcomes):
            outcomes["in_incident"][troubled] = True
        return found

    def review(self, slot: int, key: str) -> None:
        """The key's settings may have changed."""
        self.fields.review(slot)
        self._activity.review(slot, key, self._table.rulebook)

    def remove(self, slot: int) -> None:
        self.fields.remove(slot)
        self._activity.gates.pop(slot, None)

    def conditions(self, slot: int) -> list[dict[str, str | bool]]:
        gates = self._activity.gates.get(slot, {}).items()
        return [{"condition": text, "holds": gate.running_for > 0} for text, gate in gates]

    def dump(self, slot: int) -> bytes:
        stored = _Stored(self.fields.dump(slot), self._activity.gates.get(slot, {}))
        return seal(stored, VERSION) if stored.fields or stored.gates else b""

    def load(self, slot: int, key: str, stored: _Stored | None) -> None:
        if stored and stored.fields:
            self.fields.load(slot, stored.fields)
        self._activity.gates[slot] = stored.gates if stored else {}
        self.review(slot, key)


def unpack(packed: bytes) -> _Stored | None:
    """For `Tracker.load`. Raises Damaged or UnknownVersion."""
    return unseal(packed, _DECODERS) if packed else None
