"""Episodes with no broker, by the readings' own times: for `replay` and the library."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from oddwatch.operators.detector import Detector
from oddwatch.operators.episodes.gatherer import Gatherer
from oddwatch.operators.episodes.notes import Census, Forgotten, KeyNote
from oddwatch.operators.episodes.notetaker import Notetaker
from oddwatch.operators.episodes.wording import Episode
from oddwatch.operators.inputs import as_readings
from oddwatch.operators.readings import Readings
from oddwatch.operators.results import Results, RowsRefused


class Episodes:
    """Wraps a detector, and returns episodes where it would return incidents.

    An event comes once the readings' times have moved on by a few seconds, so that what belongs
    together is told together. `other_keys` is how many keys elsewhere share the pages of a month.
    """

    def __init__(self, detector: Detector | None = None, *, other_keys: int = 0) -> None:
        self.detector = detector or Detector()
        self._notetaker = Notetaker(self.detector)
        self._gatherer = Gatherer([Census(-1, other_keys, 0.0, {})])
        self._clock = -math.inf
        self._last_times = np.full(2, -np.inf)
        self._events: list[Episode] = []

    def update(self, keys: Any, times: Any, values: Any) -> list[Episode]:
        """As `Detector.update`. If rows are refused, the events come with the next call."""
        readings = as_readings(keys, times, values)
        results = self.detector.process(readings)
        self.take(readings, results)
        if results.refused:
            raise RowsRefused(results)
        return self.collect()

    def take(self, readings: Readings, results: Results) -> NDArray[np.bool_]:
        """Take what `Detector.process` gave. Marks the rows at which an episode first warns."""
        marks = np.zeros(len(readings), np.bool_)
        end = self._believed(readings.times)
        for note, row in self._notetaker.of_rows(results, readings.times):
            if self._take(note, end):
                marks[row if row >= 0 else self._row_of(note, readings, results)] = True
        self._advance(end)
        return marks

    def collect(self) -> list[Episode]:
        """The events that have come due since the last call."""
        events, self._events = self._events, []
        return events

    def tick(self, clock: float) -> list[Episode]:
        """As `Detector.tick`: time has passed with no readings."""
        notes = filter(None, map(self._notetaker.of_event, self.detector.tick(clock)))
        for note in sorted(notes, key=lambda note: note.time):
            self._take(note, clock)
        self._gatherer.lapse(clock)
        self._advance(clock)
        return self.collect()

    def forget(self, key: str) -> list[Episode]:
        """As `Detector.forget`, which also ends the key's episodes."""
        for note in filter(None, map(self._notetaker.of_event, self.detector.forget(key))):
            self._take(note, self._clock)
        self._gatherer.take(Forgotten(key), self._clock)
        self._advance(self._clock)
        return self.collect()

    def flush(self) -> list[Episode]:
        """The events that are still held, for when the readings have ended."""
        self._events += self._gatherer.advance(math.inf)
        return self.collect()

    def _take(self, note: KeyNote, end: float) -> bool:
        if census := self._notetaker.census():
            self._gatherer.take(census, self._clock)
        self._advance(min(note.time, end))
        return self._gatherer.take(note, self._clock)

    def _advance(self, clock: float) -> None:
        self._clock = max(self._clock, clock)
        self._events += self._gatherer.advance(self._clock)
        self._gatherer.changed.clear()

    def _believed(self, times: NDArray[np.float64]) -> float:
        """The latest time that two rows of three have reached, since one alone may be a stray."""
        times = np.concatenate([self._last_times, times])
        self._last_times = times[-2:]
        reached = np.minimum(times[2:], np.maximum(times[1:-1], times[:-2]))
        return float(reached.max(initial=self._clock))

    def _row_of(self, note: KeyNote, readings: Readings, results: Results) -> int:
        rows = np.flatnonzero(results.slots == self.detector.slot(note.key))
        return int(rows[np.abs(readings.times[rows] - note.time).argmin()])
