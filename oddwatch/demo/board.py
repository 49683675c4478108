"""The score: the detector's incidents set against the faults that were planted."""

from collections import deque
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from oddwatch.demo.plant import SENSORS, Fault, Moment, Sensor, Trouble

# An incident this soon after a fault is still put down to it, and a fault without one is missed.
GRACE_SECONDS = 5.0
TRACE_STEPS = 300
KEPT_ENTRIES = 200


@dataclass(eq=False)
class Entry:
    """A planted fault, an incident that nobody planted, or a fault with its first incident."""

    fault: Fault | None = None
    event: dict[str, Any] | None = None


@dataclass(frozen=True)
class Point:
    value: float | None
    faulty: bool


class Board:
    def __init__(self) -> None:
        self.time = 0.0
        self.planted = self.found = self.unplanted = 0
        self.traces: dict[Sensor, deque[Point]] = {s: deque(maxlen=TRACE_STEPS) for s in SENSORS}
        self.entries: deque[Entry] = deque(maxlen=KEPT_ENTRIES)
        self.open: dict[str, dict[str, str]] = {s.key: {} for s in SENSORS}  # id to kind
        # Kept apart, so that a flood of visitors' incidents cannot push a fault out of reach.
        self._faults: deque[Entry] = deque(maxlen=KEPT_ENTRIES)
        self._faulty_until = dict.fromkeys(SENSORS, 0.0)

    def add_moment(self, moment: Moment) -> None:
        self.time = moment.time
        if fault := moment.planted:
            self.planted += 1
            self._faults.append(Entry(fault))
            self.entries.append(self._faults[-1])
            self._faulty_until[fault.sensor] = fault.end
        for sensor, trace in self.traces.items():
            trace.append(Point(moment.values.get(sensor), self.time < self._faulty_until[sensor]))

    def add_event(self, event: dict[str, Any]) -> None:
        # Keys from outside the plant get an entry, but count neither for nor against.
        ours = event["key"] in self.open
        if event["status"] == "closed" and ours:
            self.open[event["key"]].pop(event["id"], None)
        if event["status"] != "open":
            return
        if ours:
            self.open[event["key"]][event["id"]] = event["kind"]
        entry = next((e for e in self._faults if e.fault and _explains(e.fault, event)), None)
        if entry is None:
            self.unplanted += ours
            self.entries.append(Entry(event=event))
        elif entry.event is None:
            self.found += 1
            entry.event = event
            # A slow find, as of a silence, is news again.
            if entry in self.entries:
                self.entries.remove(entry)
            self.entries.append(entry)

    def overdue(self, fault: Fault) -> bool:
        return self.time > fault.end + GRACE_SECONDS


def _explains(fault: Fault, event: dict[str, Any]) -> bool:
    return (
        event["key"] == fault.sensor.key
        and (event["kind"] == "silent") == (fault.trouble is Trouble.SILENT)
        # Times in events are rounded to the millisecond.
        and fault.start - 0.001 <= event_time(event) <= fault.end + GRACE_SECONDS
    )


def event_time(event: dict[str, Any]) -> float:
    return datetime.fromisoformat(event["time"]).timestamp()
