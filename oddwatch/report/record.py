"""What a replay leaves for the report, gathered in bounded memory."""

import heapq
from collections import Counter
from dataclasses import dataclass, field
from typing import Any

import msgspec
import numpy as np

from oddwatch.operators.detector import Detector, Results
from oddwatch.operators.events import Event
from oddwatch.operators.readings import Readings
from oddwatch.report.traces import Traces

MAX_INCIDENTS = 20_000  # listed, the strongest first; all are counted


@dataclass(eq=False)
class Key:
    name: str
    series: dict[str, int] = field(default_factory=dict)  # each field's number among the traces
    kinds: Counter[str] = field(default_factory=Counter)
    peak_score: float = 0.0
    inspection: bytes = b""  # as MessagePack, which is far smaller than its objects


class Record:
    """Several detectors may feed it, and each has keys of its own."""

    def __init__(self) -> None:
        self.keys: list[Key] = []
        self.traces = Traces()
        self.readings = 0
        self.series_count = 0
        self._live: dict[Detector, dict[str, Key]] = {}
        self._incidents: dict[tuple[Key, str], dict[str, Any]] = {}

    def add(self, detector: Detector, readings: Readings, results: Results) -> None:
        """`results` must have been asked for scores."""
        keys = self._live.setdefault(detector, {})
        rows = np.repeat(np.arange(len(readings)), np.diff(readings.starts))
        cells = np.flatnonzero(results.slots[rows] >= 0)
        rows, width = rows[cells], len(readings.field_names)
        pairs, pair_of = np.unique(
            results.slots[rows] * width + readings.fields[cells], return_inverse=True
        )
        numbers = [
            self._number(keys, detector.key_at(pair // width), readings.field_names[pair % width])
            for pair in pairs.tolist()
        ]
        self.traces.add(
            np.array(numbers, np.int64)[pair_of],
            readings.times[rows],
            readings.values[cells],
            low=results.bands["low"][cells],
            high=results.bands["high"][cells],
            score=results.bands["score"][cells],
            alarm=np.where(results.alert, np.maximum(results.score, 1.0), 0.0)[rows],
        )
        self.readings += len(cells)
        for event in results.events:
            self._note(keys[event["key"]], event)
        if len(self._incidents) > 2 * MAX_INCIDENTS:
            self._keep_strongest()

    def close(self, detector: Detector) -> None:
        """Take what a detector has learned, and let go of it."""
        for name, key in self._live.pop(detector, {}).items():
            key.inspection = msgspec.msgpack.encode(detector.inspect(name))
            numbers = map(key.series.__getitem__, detector.given_fields(name))
            key.series = dict(zip(detector.fields(name), numbers, strict=True))
            self.keys.append(key)

    def close_all(self) -> None:
        for detector in list(self._live):
            self.close(detector)

    def incidents(self) -> dict[Key, list[dict[str, Any]]]:
        self._keep_strongest()
        by_key: dict[Key, list[dict[str, Any]]] = {key: [] for key in self.keys}
        for (key, _), incident in sorted(self._incidents.items(), key=lambda i: i[1]["start"]):
            by_key[key].append(incident)
        return by_key

    def _number(self, keys: dict[str, Key], name: str, field: str) -> int:
        key = keys.get(name) or keys.setdefault(name, Key(name))
        if field not in key.series:
            key.series[field] = self.series_count
            self.series_count += 1
        return key.series[field]

    def _note(self, key: Key, event: Event) -> None:
        score = event.get("peak", event)["score"]
        key.peak_score = max(key.peak_score, score)
        if event["status"] == "open":
            key.kinds[event["kind"]] += 1
            self._incidents[key, event["id"]] = {
                **{name: event[name] for name in ("id", "kind", "value", "reason")},
                "fields": event.get("fields") or list(filter(None, [event["field"]])),
                "start": event["time"],
                "seconds": None,  # while it is open
                "score": score,
            }
        elif event["status"] == "closed" and (opened := self._incidents.get((key, event["id"]))):
            opened.update(seconds=event["duration_seconds"], score=score)

    def _keep_strongest(self) -> None:
        self._incidents = dict(
            heapq.nlargest(MAX_INCIDENTS, self._incidents.items(), key=lambda i: i[1]["score"])
        )
