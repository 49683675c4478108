"""The report of a running deployment, from its topics. It only reads."""

import gc
import threading
import time
from collections import defaultdict
from collections.abc import Iterator
from itertools import chain, islice

import msgspec

from oddwatch.consumers.detect.shard import Shard
from oddwatch.consumers.records.evidence_records import Evidence, shortened
from oddwatch.consumers.settings import WorkerSettings
from oddwatch.inspect.deployment import Deployment
from oddwatch.operators.detector import Detector
from oddwatch.operators.matching import matches
from oddwatch.operators.settings import DetectionSettings
from oddwatch.report.contents import Contents, Key, model_of, take_open_incidents
from oddwatch.report.listing import History
from oddwatch.selection import Filter, epoch_seconds
from oddwatch.steering import mutes
from oddwatch.tail import Event, read_events, read_records
from oddwatch.terminal import counted, say, show_status

# Drawing a model costs far more than drawing an incident.
WORST_KEYS = 250  # which get their models drawn
OTHER_SERIES = 500  # of other keys, which do too


def gather(worker: WorkerSettings, wanted: Filter) -> Contents:
    # Events are many objects in no cycle, and each full collection goes through all of numba's.
    gc.set_threshold(200_000)
    return _Gathering(worker, wanted).contents()


class _Gathering:
    def __init__(self, worker: WorkerSettings, wanted: Filter) -> None:
        self._worker, self._wanted = worker, wanted
        self._stop, self._now = threading.Event(), time.time()
        self._history = History(wanted.until)
        self._keys: dict[str, Key] = {}
        self._settings = DetectionSettings()

    def contents(self) -> Contents:
        deployment = Deployment(self._worker, self._stop)
        self._read_incidents()
        # After the events, so that none of these has a `closed` event that was already read.
        self._read_models(deployment)
        incidents = self._history.incidents()
        # What is still open may have begun before the time that was asked for.
        since = min([self._wanted.since, *(each.start / 1000 for each in incidents if each.open)])
        self._read_episodes(since)
        self._read_evidence(since, {each.id for each in incidents})
        first = self._wanted.since
        if first == float("-inf"):
            first = min((each.start / 1000 for each in incidents), default=self._now)
        ends = (each.end / 1000 for each in incidents)
        span = first, min(self._wanted.until, max([self._now, first, *ends]))
        keys = list(self._keys.values())
        return Contents([self._worker.app_id], self._settings, keys, self._history, span=span)

    def _key(self, name: str) -> Key:
        return self._keys.get(name) or self._keys.setdefault(name, Key(name))

    def _events(self, role: str, wanted: Filter) -> Iterator[Event]:
        show_status(f"Reading {self._worker.topic(role)}.")
        batches = read_events(self._worker, self._stop, wanted, role=role, follow=False)
        return chain.from_iterable(batches)

    def _read_incidents(self) -> None:
        """Up to the present, since an incident may end after the time that was asked for."""
        skipped = 0
        for event in self._events(
            "anomalies", Filter(self._wanted.match, since=self._wanted.since)
        ):
            try:
                self._history.note(event, self._key(event["key"]).name)
            except (KeyError, TypeError, ValueError):
                skipped += 1
        _tell_skipped(skipped, self._worker.topic("anomalies"))

    def _read_models(self, deployment: Deployment) -> None:
        worst = set(islice(dict.fromkeys(i.key for i in self._history.incidents()), WORST_KEYS))
        room = OTHER_SERIES
        for shard in self._shards(deployment):
            detector, muting = shard.detector, shard.steering.mutes.in_force()
            self._settings = msgspec.json.decode(shard.settings, type=DetectionSettings)
            troubled = set(detector.status().keys_in_incident)
            for name in detector.keys():  # noqa: SIM118
                key = self._key(name)
                key.mutes = [mutes.describe(mute) for mute in muting if matches(name, mute.key)]
                if name in troubled:
                    take_open_incidents(detector, name, key, self._history, self._now)
                if name in troubled or name in worst or room > 0:
                    self._take_last_readings(detector, key)
                if name in worst or room > 0:
                    key.model = model_of(detector, name)
                    room -= len(detector.fields(name)) * (name not in worst)

    def _take_last_readings(self, detector: Detector, key: Key) -> None:
        """An open incident has gone on since its evidence was written."""
        whole = {"id": "", "status": "open", "key": key.name, "field": None}
        for found in detector.evidence(whole | {"fields": detector.fields(key.name)}):
            key.evidence["", found["field"]] = _drawn(shortened(found))

    def _shards(self, deployment: Deployment) -> Iterator[Shard]:
        for number in range(deployment.shards):
            show_status(f"Reading shard {number + 1} of {deployment.shards}.")
            with deployment.copy(number, self._wanted.takes_key) as copy:
                if copy.keys():
                    yield from copy.slices()

    def _read_episodes(self, since: float) -> None:
        """An episode is wanted whole or not at all, though each event lists only some keys."""
        held: defaultdict[str, list[Event]] = defaultdict(list)

        def take(events: list[Event]) -> None:
            last, keys = events[-1], (key for event in events for key in event["keys"])
            is_over = (
                last["status"] == "closed" and epoch_seconds(last["time"]) < self._wanted.since
            )
            is_later = epoch_seconds(last["start"]) >= self._wanted.until
            if not (is_over or is_later) and any(map(self._wanted.takes_key, keys)):
                for event in events:
                    self._history.note_episode(event)

        for event in self._events("episodes", Filter(since=since)):
            held[event["id"]].append(event)
            if event["status"] == "closed":
                take(held.pop(event["id"]))
        for events in held.values():
            take(events)

    def _read_evidence(self, since: float, listed: set[str]) -> None:
        show_status(f"Reading {self._worker.topic('evidence')}.")
        decode, skipped = msgspec.json.Decoder(Evidence).decode, 0
        batches = read_records(self._worker, self._stop, "evidence", since, follow=False)
        for message in chain.from_iterable(batches):
            try:
                found = decode(message.value() or b"")
            except (ValueError, RecursionError):
                skipped += 1
                continue
            if found.id in listed and found.key in self._keys:
                self._keys[found.key].evidence[found.id, found.field] = _drawn(found)
        _tell_skipped(skipped, self._worker.topic("evidence"))


def _drawn(found: Evidence) -> msgspec.Raw:
    """What the page needs of it, as JSON, which is far smaller than its objects."""
    names = ("field", "time", "value", "low", "high")
    return msgspec.Raw(msgspec.json.encode({name: getattr(found, name) for name in names}))


def _tell_skipped(count: int, topic: str) -> None:
    if count:
        say(f"Skipped {counted(count, 'record')} of {topic} that no worker wrote.")
