"""One shard: records of the routed topic in; events, summaries and snapshots out."""

import math
import time
from collections import deque
from collections.abc import Callable, Container, Iterable, Sequence

import msgspec
import numpy as np

from oddwatch.consumers.detect.capacity import FullKeys, WaitingList
from oddwatch.consumers.detect.quarantine import Quarantine
from oddwatch.consumers.detect.rows import Arrival, Rows
from oddwatch.consumers.detect.schedule import (
    BLOCK_WORK,
    READING_WORK,
    ROW_WORK,
    TICK_WORK,
    Schedule,
)
from oddwatch.consumers.detect.steering import Steering
from oddwatch.consumers.records import evidence_records, snapshots
from oddwatch.consumers.records.blocks import Block, Reset, Tick, read_entry
from oddwatch.consumers.records.envelope import Damaged, seal
from oddwatch.consumers.records.outputs import Outbox, Output
from oddwatch.consumers.records.sharding import Layout
from oddwatch.consumers.records.snapshots import Floor, Snapshot
from oddwatch.consumers.settings import WorkerSettings
from oddwatch.operators.detector import Detector
from oddwatch.operators.episodes.notes import Forgotten, Note
from oddwatch.operators.episodes.notetaker import Notetaker
from oddwatch.operators.results import Results
from oddwatch.operators.settings import DetectionSettings

EXPIRY_CHECK_SECONDS = 60.0
_FAILED = "the detector failed on this key, which is a bug in oddwatch; see the worker's log"

_json = msgspec.json.Encoder().encode


class Shard:
    """Everything that it wants written gathers in `outbox`, which must commit whole or not at all.

    Every key in the detector has a record in the state topic, from the commit that admits it to
    the one that forgets it. Replay can therefore pass over all other keys, and never has to
    repeat a decision about the cap on series, an expiry or a reset.
    """

    def __init__(
        self,
        number: int,
        floor: Floor,
        worker: WorkerSettings,
        layout: Layout,
        quarantine: Quarantine | None = None,
    ) -> None:
        self.number = number
        self.position = floor.offset  # the next offset to read
        self.clock = floor.clock
        self.floor = floor  # as last written
        self.detector = Detector(_settings(floor.settings))
        self.schedule = Schedule()
        self.outbox = Outbox(layout.record_bytes)
        # For the metrics alone: `closed` events, each after the monotonic time at which it came.
        self.closed_lately: deque[tuple[float, dict]] = deque(maxlen=worker.metric_series)
        self.opened_lately: deque[str] = deque(maxlen=worker.metric_series)  # keys
        self._notetaker = Notetaker(self.detector, number)
        self.quarantine = quarantine or Quarantine()
        self.steering = Steering(self)
        self.settings = floor.settings
        self._worker = worker
        # Where Kafka deletes the log by age, nothing may stay unsaved for nearly that long.
        self._longest_unsaved_seconds = layout.kept_seconds / 4
        self._waiting_list = WaitingList(self.detector)
        self.full_keys = FullKeys(self.detector)
        self._unreplayable: set[str] = set()  # keys to save before the next commit
        self._changes: list[tuple[int, bytes]] = []
        self._floor_is_written = False

    def read(
        self,
        records: Iterable[tuple[int, bytes]],
        end: int,
        now: float,
        replayed_keys: Container[str] | None = None,
        neighbours: Sequence["Shard"] = (),
    ) -> None:
        """Take offsets and values up to `end`. In a replay, only the given keys are heard.

        The worker's shards are neighbours: what another gives up is added to our `max_series`.
        """
        self.quarantine.begin(self.position, end)
        run: list[Arrival] = []
        for offset, sealed in records:
            try:
                entry = read_entry(sealed)
            except Damaged as error:
                reason = f"a record of the routed topic is damaged: {error}"
                self.outbox.dead_letter(None, sealed, self.origin(offset), "damaged", reason)
                continue
            if self.steering.ends_a_mute(entry):
                self._process(run, now, replayed_keys, neighbours)
                run = []
                self.steering.end_mutes(entry, offset, now)
            if isinstance(entry, Block):
                run.append((offset, self.clock, entry))
                continue
            if isinstance(entry, Tick) and (arrival := self.clock.arrival(entry)) is not None:
                self._process(run, now, replayed_keys, neighbours)
                run = []
                slots = self.detector.postpone(self.clock.seconds, arrival)
                self.schedule.touch(slots, offset, self.clock, now)
            if isinstance(entry, Tick) and replayed_keys is not None:
                # The next row or tick makes up for this one, so a slow fleet replays in long runs.
                self._advance(entry)
            else:
                self._process(run, now, replayed_keys, neighbours)
                run = []
                if isinstance(entry, Tick):
                    self._tick(entry)
                elif isinstance(entry, Reset):
                    self.forget(entry.key, "reset")
                else:
                    self.steering.obey(entry, offset, now, is_replay=replayed_keys is not None)
        self._process(run, now, replayed_keys, neighbours)
        self.steering.write_receipts()
        self.position = end
        if replayed_keys is None:
            while self._unreplayable:
                self.save_now(self._unreplayable.pop(), now)
            self.tell_gather([])

    def has_room_for(self, settings: bytes) -> bool:
        """The floor is one record, and holds all the settings that a replay would meet."""
        held = [self.floor.settings, *(each for _, each in self._changes), settings]
        return sum(map(len, held)) < 0.9 * self.outbox.record_bytes

    def configure(self, settings: bytes, now: float) -> None:
        """Use these settings from here on. Replay will switch at the same offset."""
        self.settings = settings
        self._changes.append((self.position, settings))
        decoded = _settings(settings)
        self._rejudge(self.detector.keys(), now, lambda each: each.configure(decoded))

    def apply_mutes(self, keys: list[str], now: float) -> None:
        """The mutes in force have changed for these keys."""
        patterns = [(mute.key, mute.field) for mute in self.steering.mutes.in_force()]
        self._rejudge(keys, now, lambda each: each.mute(patterns, keys))

    def _rejudge(
        self, keys: list[str], now: float, change: Callable[[Detector], list[dict] | None]
    ) -> None:
        """A snapshot leaves its silence to the next tick, so these keys need new ones."""
        self.tick()  # in a replay, keys just loaded may be owed this
        closed = self.quarantine.on_all(self.detector, ("rules", self.position), change)
        self.emit(closed or [])
        self.emit(self.tick())
        slots = np.fromiter(map(self.detector.slot, keys), np.int64, len(keys))
        self.schedule.touch(slots, self.position, self.clock, now)

    def reopen(self, events: list[dict]) -> None:
        """Give episodes to incidents that another deployment opened."""
        self.tell_gather(filter(None, map(self._notetaker.of_event, events)))

    def tick(self) -> list[dict]:
        """Bring the detector up to the clock."""
        seconds = self.clock.seconds
        return self.quarantine.on_all(self.detector, seconds, lambda each: each.tick(seconds))

    def score(self, block: Block, now: float) -> None:
        """Take readings that came with a command. The caller saves their keys."""
        self._process([(self.position, self.clock, block)], now, None, ())

    def save_now(self, key: str, now: float) -> None:
        self.emit(self.tick())
        slot = self.detector.slot(key)
        self.schedule.touch(np.array([slot]), self.position, self.clock, now)
        self._save(slot)

    def save_due(self, most_bytes: float = math.inf) -> bool:
        """Stops once it has written so much. Returns whether it did."""
        schedule, limit = self.schedule, self._snapshot_bytes + most_bytes
        oldest = self.clock.seconds - self._longest_unsaved_seconds
        while self._can_save() and (floor := schedule.floor()):
            is_old = floor[1].seconds < oldest
            if not (schedule.should_save(self.detector.series_count) or is_old):
                break
            for slot in schedule.longest_unsaved():
                if not (schedule.may_save or is_old):
                    break
                if self._snapshot_bytes >= limit:
                    return True
                self._save(slot)
        return False

    def save_some(self, most: int, most_bytes: float = math.inf) -> int:
        """Save keys whether they are due or not. Returns how many."""
        done, limit = 0, self._snapshot_bytes + most_bytes
        while self._can_save() and (slots := self.schedule.longest_unsaved()):
            for slot in slots:
                if done == most or self._snapshot_bytes >= limit:
                    return done
                self._save(slot)
                done += 1
        return done

    def summarise(self, now: float, most: int) -> int:
        """Publish the densities that are owed, of about `most` series. Returns how many."""
        done = 0
        for slot in self.schedule.summaries_owed(now, self._worker.summary_seconds, most):
            if done >= most:
                break
            key = self.detector.key_at(slot)
            for field in self.detector.fields(key):
                with self.quarantine.blaming(key):
                    summary = _json(self.detector.summary(key, field))
                self.outbox.records.append(Output("densities", _json((key, field)), summary))
                done += 1
            self.schedule.summarised(slot, now)
        self.outbox.counts["summaries",] += done
        return done

    def checkpoint(self) -> None:
        """Close the outbox with the position, and with the floor if that has changed."""
        self.write_state(snapshots.POSITION, seal(self.position))
        offset, clock = self.schedule.floor() or (self.position, self.clock)
        self.steering.checkpoint(offset, clock.seconds)
        settings = self.floor.settings
        while self._changes and self._changes[0][0] < offset:
            _, settings = self._changes.pop(0)
        floor = msgspec.structs.replace(
            self.floor, offset=offset, clock=clock, settings=settings, changes=self._changes.copy()
        )
        if floor != self.floor or not self._floor_is_written:
            self.floor, self._floor_is_written = floor, True
            self.write_state(snapshots.FLOOR, seal(floor, snapshots.FLOOR_VERSION))

    def erase(self, key: str, parts: Iterable[int]) -> None:
        for part in parts:
            self.write_state(snapshots.part_key(key, part), None)

    def _process(
        self,
        run: list[Arrival],
        now: float,
        replayed_keys: Container[str] | None,
        neighbours: Sequence["Shard"],
    ) -> None:
        if not run:
            return
        rows, is_replay = Rows.of(run), replayed_keys is not None
        readings = rows.readings
        work = BLOCK_WORK * len(run) + ROW_WORK * len(readings)
        work += READING_WORK * len(readings.values)
        if (new := self.steering.imports.new_rows(readings, rows.arrivals)) is not None:
            rows = rows.take(new)
            skipped = len(readings.values) - len(rows.readings.values)
            self.outbox.counts["readings_skipped",] += skipped
        if replayed_keys is not None:
            if not (heard := rows.among(replayed_keys)).all():
                rows = rows.take(np.flatnonzero(heard))
        else:
            self.outbox.sent_times.append(min(block.sent for *_, block in run))
            if banned := self.quarantine.refused(run[0][0]):
                is_banned = rows.among(banned)
                self._refuse(rows, dict.fromkeys(np.flatnonzero(is_banned), _FAILED), "failed")
                rows = rows.take(np.flatnonzero(~is_banned))
        if self.quarantine.is_careful:
            for key, own in rows.by_key():
                with self.quarantine.blaming(key):
                    self._score(own, run[0], now, is_replay, neighbours)
        else:
            self._score(rows, run[0], now, is_replay, neighbours)
        self.schedule.work += work

    def _score(
        self, rows: Rows, first: Arrival, now: float, is_replay: bool, neighbours: Sequence["Shard"]
    ) -> None:
        if is_replay:
            for cap, some in self.full_keys.divide(rows):
                self.detector.max_series = cap
                self._detect(some, first, now, evidence=False)
            return
        results = self._detect(rows, first, now)
        self._unreplayable |= self.full_keys.changed(rows.readings.keys, results)
        self._emit_results(results, rows.readings.times)
        self.outbox.counts["readings",] += len(rows.readings.values)
        self.outbox.counts["late_readings",] += results.late
        if refused := dict(results.refused):
            again, lacking = self._waiting_list.claims(rows.readings, list(refused))
            if self._displace(lacking, neighbours):
                results = self._detect(rows.take(again), first, now)
                self._emit_results(results, rows.readings.times[again])
                keys = rows.take(again).readings.keys
                self._unreplayable |= self.full_keys.changed(keys, results)
                for row in np.delete(again, [row for row, _ in results.refused]).tolist():
                    del refused[row]
            self.outbox.counts["readings",] -= self.full_keys.unscored(rows.readings, refused)
            self._refuse(rows, refused, "no_room")

    def _displace(self, series: int, neighbours: Sequence["Shard"]) -> int:
        """Forget keys that came once, here or in a neighbour. Returns how many series went."""
        freed = 0
        for shard in (self, *neighbours):
            for key in shard.detector.lone_keys() if freed < series else ():
                size = max(len(shard.detector.fields(key)), 1)
                shard.forget(key, "displaced")
                self.detector.max_series += size * (shard is not self)
                if (freed := freed + size) >= series:
                    break
        return freed

    def _detect(self, rows: Rows, first: Arrival, now: float, *, evidence: bool = True) -> Results:
        offset, clock, _ = first
        results = self.detector.process(rows.readings, rows.arrivals, evidence=evidence)
        slots = results.slots[results.slots >= 0] if results.refused else results.slots
        if admitted := self.schedule.touch(slots, offset, clock, now):
            self._store(admitted, Snapshot(offset))
        return results

    def _refuse(self, rows: Rows, reasons: dict[int, str], code: str) -> None:
        for row, reason in reasons.items():
            key, origin = rows.readings.keys[row], self.origin(int(rows.offsets[row]))
            self.outbox.dead_letter(key.encode(), rows.as_json(row), origin, code, reason)

    def _advance(self, tick: Tick) -> None:
        self.clock = self.clock.after(tick)
        self.schedule.work += TICK_WORK

    def _tick(self, tick: Tick) -> None:
        before = self.clock.seconds
        self._advance(tick)
        if (seconds := self.clock.seconds) == before:
            return
        self.emit(self.tick())
        lifetime = self._worker.expire_days * 86400
        every = min(EXPIRY_CHECK_SECONDS, lifetime / 10)
        if seconds // every != before // every:
            for key in self.detector.idle_keys(seconds - lifetime):
                self.forget(key, "expired")
            closed, gone = self.detector.expire_fields(seconds - lifetime)
            self._emit_without_evidence(closed)
            self.outbox.records += [Output("densities", _json(each), None) for each in gone]
            for key in {key for key, _ in gone}:
                self.full_keys.discard(key)
                self._unreplayable.add(key)

    def forget(self, key: str, cause: str) -> None:
        if key not in self.detector:
            return
        slot = self.detector.slot(key)
        for field in self.detector.fields(key):
            self.outbox.records.append(Output("densities", _json((key, field)), None))
        self.erase(key, range(self.schedule.stored(slot, [])))
        self.schedule.drop(slot)
        self.full_keys.discard(key)
        self._unreplayable.discard(key)
        self.steering.imports.forget(key)
        with self.quarantine.blaming(key):
            self.emit(self.detector.end_incidents(key, "reset" if cause == "reset" else "expired"))
            self.detector.forget(key)
        self._note(Forgotten(key))
        self.outbox.counts["keys_forgotten", cause] += 1

    @property
    def _snapshot_bytes(self) -> int:
        return self.outbox.counts["snapshot_bytes",]

    def _can_save(self) -> bool:
        # Replay takes a snapshot at the very offset of a change of settings to precede the change.
        return not self._changes or self._changes[-1][0] < self.position

    def _save(self, slot: int) -> None:
        with self.quarantine.blaming(key := self.detector.key_at(slot)):
            state = self.detector.dump(key)
        self._store([slot], Snapshot.of(self.position, state, key in self.full_keys))
        self.schedule.saved(slot)
        self.outbox.counts["snapshots",] += 1

    def _store(self, slots: list[int], snapshot: Snapshot) -> None:
        parts = snapshots.split(snapshot, self.outbox.record_bytes)
        sizes = list(map(len, parts))
        self.outbox.counts["snapshot_bytes",] += sum(sizes) * len(slots)
        for slot in slots:
            key = self.detector.key_at(slot)
            for number, part in enumerate(parts):
                self.write_state(snapshots.part_key(key, number), part)
            self.erase(key, range(len(parts), self.schedule.stored(slot, sizes)))

    def write_state(self, key: bytes, value: bytes | None) -> None:
        self.outbox.records.append(Output("state", key, value, self.number))

    def tell_gather(self, notes: Iterable[Note]) -> None:
        """The shard's size goes first if it has changed, since severity depends on it."""
        for note in filter(None, (self._notetaker.census(), *notes)):
            self._note(note)

    def _note(self, note: Note) -> None:
        self.outbox.records.append(Output("gather-log", None, seal(note), 0))

    def _emit_results(self, results: Results, times: np.ndarray) -> None:
        self.write_events(results.events)
        self.outbox.records += map(evidence_records.record, results.evidence)
        self.tell_gather(note for note, _ in self._notetaker.of_rows(results, times))

    def emit(self, events: list[dict]) -> None:
        for event in events:
            self.outbox.records += evidence_records.records_of(event, self.detector)
        self._emit_without_evidence(events)

    def _emit_without_evidence(self, events: list[dict]) -> None:
        self.write_events(events)
        for note in filter(None, map(self._notetaker.of_event, events)):
            self._note(note)

    def write_events(self, events: list[dict]) -> None:
        for event in events:
            self.outbox.records.append(Output("anomalies", event["key"].encode(), _json(event)))
            if event["status"] == "open":
                self.outbox.counts["incidents", event["kind"]] += 1
                self.opened_lately.append(event["key"])
            elif event["status"] == "closed":
                self.closed_lately.append((time.monotonic(), event))

    def origin(self, offset: int) -> tuple[str, int, int]:
        return self._worker.topic("routed"), self.number, offset


def _settings(encoded: bytes) -> DetectionSettings:
    return msgspec.json.decode(encoded, type=DetectionSettings)
