"""Turns a detector's results into notes. It runs beside the detector, and stores nothing."""

import math
from bisect import bisect_right, insort
from collections import Counter
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from oddwatch.operators.episodes.key_episode import LASTING_KINDS, quiet_seconds
from oddwatch.operators.episodes.notes import (
    Census,
    Closed,
    Incident,
    KeyNote,
    Opened,
    Passed,
    Rose,
    State,
)
from oddwatch.operators.events import epoch
from oddwatch.operators.matching import Matcher

if TYPE_CHECKING:
    from oddwatch.operators.detector import Detector
    from oddwatch.operators.results import Results, Rise

# A page is at least this much rarer than a warning, however small the fleet.
STRICTER = 3.0
# A fleet is counted again once its size has changed by this share.
RECOUNT = 0.01

_STATES: dict[str, State] = {"stuck": "stuck", "silent": "silent", "limit": "limit"}
# Of notes at one time. A stuck key that moves again must end one incident, then begin the next.
_ENDING, _EVENT, _RISE, _PASSING = range(4)


class Notetaker:
    def __init__(self, detector: "Detector", shard: int = 0) -> None:
        self._detector = detector
        self._shard = shard
        self._matched: tuple[object, Matcher, Matcher] | None = None
        self._counted: tuple[int, object] = (-1, None)  # the series and the settings then
        # By slot: the times at which quiet spells end, and the first of them.
        self._spells: dict[int, list[float]] = {}
        self._first_ends = np.full(1, np.inf)

    def of_rows(self, results: "Results", times: NDArray[np.float64]) -> list[tuple[KeyNote, int]]:
        """Notes in the order of their times, each with its row, or -1 if it is not known."""
        if not (results.events or results.rises or self._spells):
            return []
        placed, latest, moved = [], dict[str, float](), {}
        for event in results.events:
            if (note := self.of_event(event)) is not None:
                # A late reading's notes stay behind those that its key has had already.
                at = latest[note.key] = max(latest.get(note.key, -math.inf), note.time)
                moved[note.key, note.time] = at
                ends = event["kind"] in LASTING_KINDS and event.get("duration_seconds")
                placed.append((at, _ENDING if ends else _EVENT, note, -1))
        for rise in results.rises:
            if (note := self._of_rise(rise)) is not None:
                placed.append((moved.get((note.key, note.time), note.time), _RISE, note, rise.row))
        placed += [(note.time, _PASSING, note, -1) for note in self._passed(results.slots, times)]
        placed.sort(key=lambda each: each[:2])
        return [(note, row) for *_, note, row in placed]

    def of_event(self, event: dict[str, Any]) -> KeyNote | None:
        if event["status"] == "ongoing":
            return None
        key, time = event["key"], epoch(event["time"])
        cadence = self._cadence(key)
        if event["status"] == "closed":
            # Whoever mutes a key wants its page to end, and not after ten slow readings.
            quiet = quiet_seconds(0.0 if event.get("end") == "muted" else cadence)
            self._watch(key, time + quiet)
            return Closed(key, time, quiet, event["id"], event["peak"]["score"])
        kind, field = event["kind"], event["field"]
        blamed = [field] if field else event.get("fields", [])
        incident = Incident(
            event["id"], kind, field, blamed, _state(event), event["score"], event["reason"]
        )
        onset = time - (event["value"] or 0.0) if kind == "silent" else time
        return Opened(key, time, onset, cadence, self._groups(key), incident)

    def census(self) -> Census | None:
        """None while the last one still holds."""
        detector, (series, settings) = self._detector, self._counted
        if (
            settings is detector.settings
            and abs(detector.series_count - series) <= RECOUNT * series
        ):
            return None
        self._counted = detector.series_count, detector.settings
        keys = detector.keys()
        allowed = detector.series_count * detector.settings.false_alarms_per_month
        if any(override.false_alarms_per_month for override in detector.settings.overrides):
            allowed = sum(len(detector.fields(key)) * self._false_alarms(key) for key in keys)
        grouped = keys if detector.settings.groups else []
        groups = Counter(name for key in grouped for name in self._groups(key))
        return Census(self._shard, len(keys), allowed, dict(groups))

    def _of_rise(self, rise: "Rise") -> KeyNote | None:
        allowed = self._false_alarms(rise.key)
        if rise.per_month > allowed:
            return None
        keys = self._detector.settings.false_pages_per_month / max(rise.per_month, 1e-300)
        is_stricter = rise.per_month * STRICTER <= allowed
        return Rose(rise.key, round(1000 * rise.time) / 1000, keys if is_stricter else 0.0)

    def _matchers(self) -> tuple[Matcher, Matcher]:
        """Of the overrides, and of the groups."""
        settings = self._detector.settings
        if self._matched is None or self._matched[0] is not settings:
            overrides = Matcher((each.key, each.field) for each in settings.overrides)
            groups = Matcher((each.key, "*") for each in settings.groups)
            self._matched = settings, overrides, groups
        return self._matched[1:]

    def _false_alarms(self, key: str) -> float:
        """An override for some fields counts only where such a field is the whole key."""
        settings = self._detector.settings
        fields = self._detector.fields(key) if key in self._detector else []
        places = self._matchers()[0].find(key, fields[0] if len(fields) == 1 else None)
        rates = (settings.overrides[place].false_alarms_per_month for place in reversed(places))
        return next(filter(None, rates), settings.false_alarms_per_month)

    def _groups(self, key: str) -> list[str]:
        groups = self._detector.settings.groups
        return list(dict.fromkeys(groups[at].name for at in self._matchers()[1].find(key, None)))

    def _cadence(self, key: str) -> float:
        detector = self._detector
        if key not in detector:
            return 0.0
        # Rounded, since it is as of the batch's end, and batches should change nothing.
        return float(f"{detector.cadence(key):.2g}")

    def _watch(self, key: str, end: float) -> None:
        if key not in self._detector:
            return
        slot = self._detector.slot(key)
        if (lacking := slot + 2 - len(self._first_ends)) > 0:
            self._first_ends = np.append(self._first_ends, np.full(lacking + slot, np.inf))
        if end not in (ends := self._spells.setdefault(slot, [])):
            insort(ends, end)
        self._first_ends[slot] = ends[0]

    def _passed(self, slots: NDArray[np.int64], times: NDArray[np.float64]) -> list[Passed]:
        # The last entry is never set, and stands for refused rows and for slots beyond it.
        due = times >= self._first_ends[np.minimum(slots, len(self._first_ends) - 1)]
        passed = []
        for slot, time in dict(zip(slots[due].tolist(), times[due].tolist(), strict=True)).items():
            ends = self._spells[slot]
            over = bisect_right(ends, time)
            passed += [Passed(self._detector.key_at(slot), end) for end in ends[:over]]
            del ends[:over]
            self._first_ends[slot] = ends[0] if ends else np.inf
            if not ends:
                del self._spells[slot]
        return passed


def _state(event: dict[str, Any]) -> State:
    if event["kind"] in _STATES:
        return _STATES[event["kind"]]
    if event["kind"] == "trend":
        return "rising" if (event.get("rate_per_day") or 0) > 0 else "falling"
    if event["kind"] == "drift":
        return "shifted"
    value, low, high = event["value"], event["expected"]["low"], event["expected"]["high"]
    if event["field"] is None or None in (value, low, high) or low <= value <= high:
        return "odd"
    return "high" if value > high else "low"
