"""What a replay leaves for the report, gathered in bounded memory."""

from dataclasses import dataclass, field
from itertools import chain, count

import numpy as np

from oddwatch.operators.detector import Detector
from oddwatch.operators.readings import Readings
from oddwatch.operators.results import Results
from oddwatch.operators.settings import DetectionSettings
from oddwatch.report.contents import Contents, Key, model_of, take_open_incidents
from oddwatch.report.listing import History, Incident
from oddwatch.report.traces import Points, Traces


@dataclass
class _Feed:
    """One detector's share."""

    keys: dict[str, Key] = field(default_factory=dict)
    # The last rows' times. Their median is the clock, so that one stray time does not move it.
    recent: list[float] = field(default_factory=list)


class Record:
    """Several detectors may feed it, and each has keys of its own."""

    def __init__(self) -> None:
        self.history = History()
        self.readings = 0
        self._traces = Traces()
        self._keys: dict[str, Key] = {}
        self._numbers: dict[tuple[Key, str], int] = {}  # of each series among the traces
        self._series: dict[Key, dict[str, int]] = {}  # the same, by the fields' final names
        self._feeds: dict[Detector, _Feed] = {}

    def add(
        self, detector: Detector, readings: Readings, results: Results, *, numbered: bool = False
    ) -> None:
        """`results` must have been asked for scores. `numbered` rows came with no times."""
        feed = self._feeds.setdefault(detector, _Feed())
        feed.recent = [*feed.recent, *readings.times[-3:].tolist()][-3:]
        rows = np.repeat(np.arange(len(readings)), np.diff(readings.starts))
        cells = np.flatnonzero(results.slots[rows] >= 0)
        rows, width = rows[cells], len(readings.field_names)
        pairs, pair_of = np.unique(
            results.slots[rows] * width + readings.fields[cells], return_inverse=True
        )
        numbers = []
        for pair in pairs.tolist():
            key = self._key(feed, detector.key_at(pair // width), numbered)
            series = key, readings.field_names[pair % width]
            numbers.append(self._numbers.setdefault(series, len(self._numbers)))
        self._traces.add(
            np.array(numbers, np.int64)[pair_of],
            readings.times[rows],
            readings.values[cells],
            low=results.bands["low"][cells],
            high=results.bands["high"][cells],
            score=results.bands["score"][cells],
            key_score=results.score[rows],
            alarm=np.where(results.alert, np.maximum(results.score, 1.0), 0.0)[rows],
        )
        self.readings += len(cells)
        for event in results.events:
            self.history.note(event, self._key(feed, event["key"], numbered).name)

    def close(self, detector: Detector) -> None:
        """Take what a detector has learned, and let go of it."""
        feed = self._feeds.pop(detector, _Feed())
        for name, key in feed.keys.items():
            key.model = model_of(detector, name)
            self._series[key] = {
                field: self._numbers[key, field]
                for field in detector.fields(name)
                if (key, field) in self._numbers
            }
            clock = sorted(feed.recent)[len(feed.recent) // 2]
            take_open_incidents(detector, name, key, self.history, clock)

    def finish(self, sources: list[str], settings: DetectionSettings) -> Contents:
        for detector in list(self._feeds):
            self.close(detector)
        traces = self._traces.finish()
        for key, numbers in self._series.items():
            key.traces = {field: traces[number] for field, number in numbers.items()}
            for incident in self.history.still_open(key.name):
                if incident.kind != "silent" and incident.fields:
                    _find_peak(incident, key.traces.get(incident.fields[0]))
        return Contents(sources, settings, list(self._keys.values()), self.history, self.readings)

    def _key(self, feed: _Feed, name: str, numbered: bool) -> Key:
        if name not in feed.keys:
            # A file with no keys is a sensor of its own, even if a key elsewhere has its name.
            names = chain([name], (f"{name} ({number})" for number in count(2)))
            free = next(each for each in names if each not in self._keys)
            feed.keys[name] = self._keys[free] = Key(free, numbered)
        return feed.keys[name]


def _find_peak(incident: Incident, points: Points | None) -> None:
    """Only a `closed` event tells when the peak was, so an open incident's is looked up."""
    if points is None or not len(since := np.flatnonzero(1000 * points["end"] >= incident.start)):
        return
    at = since[points["key_score" if incident.joint else "score"][since].argmax()]
    least, most = float(points["least"][at]), float(points["most"][at])
    middle = float(points["low"][at]) / 2 + float(points["high"][at]) / 2
    incident.peak_time = max(round(1000 * points["start"][at]), incident.start)
    incident.peak_value = least if middle - least > most - middle else most
    incident.end = max(incident.end, incident.peak_time)
