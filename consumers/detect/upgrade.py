"""Incidents that were open when a release with other scoring stopped without saving.

Replay cannot bring those back, since it now scores the same readings differently. The anomalies
topic says which they really were.
"""

import threading
from collections.abc import Iterable
from typing import TYPE_CHECKING, TypeAlias

import msgspec

from oddwatch.operators import events
from oddwatch.operators.detector import Detector
from oddwatch.operators.events import Event

if TYPE_CHECKING:
    from oddwatch.consumers.detect.shard import Shard

_Told: TypeAlias = tuple[Event, Event]  # an incident's first event and its latest


class Reported:
    """The incidents that the anomalies topic shows open. Hold `lock` to use it."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.positions: dict[int, int] = {}  # how far each partition has been taken
        self._open: dict[str, dict[str, _Told]] = {}  # by key and id

    def take(self, values: Iterable[bytes]) -> None:
        for value in values:
            try:
                event = msgspec.json.decode(value)
                key, identity, status = event["key"], event["id"], event["status"]
            except (msgspec.DecodeError, KeyError, TypeError):
                continue  # not ours
            own = self._open.setdefault(key, {})
            if status == "closed":
                own.pop(identity, None)
            else:
                own[identity] = own.get(identity, (event,))[0], event

    def reconcile(self, shard: "Shard", keys: Iterable[str], now: float) -> None:
        """A key whose open incidents are still those reported keeps them. Another ends them all."""
        detector = shard.detector
        troubled, copy = set(detector.status().keys_in_incident), Detector(detector.settings)
        for key in keys:
            told, held = self._open.get(key, {}), set()
            if key in troubled:
                held = {event["id"] for event in copy.forget(copy.load(detector.dump(key)))}
            if held != told.keys():
                shard.write_events([_closed(*each) for each in told.values()])
                if held:
                    detector.end_incidents(key, "upgraded")
                    shard.save_now(key, now)


def _closed(first: Event, latest: Event) -> Event:
    peak = max(first, latest, key=lambda event: event["score"])
    seconds = events.epoch(latest["time"]) - events.epoch(first["time"])
    return first | {
        "status": "closed",
        "end": "upgraded",
        "time": latest["time"],
        "reason": f"Closed by an upgrade of oddwatch. It began: {first['reason']}",
        "start": first["time"],
        "duration_seconds": round(max(seconds, 0.0), 3),
        "readings": int(first["kind"] != "silent"),
        "peak": {name: peak[name] for name in ("time", "value", "score")},
    }
