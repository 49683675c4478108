"""LR-KDE and TRACDS over many keys: what the worker, replay and the library all run."""

import math
from collections.abc import Iterable, Sequence
from functools import partial
from operator import itemgetter
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from oddwatch.operators import events
from oddwatch.operators.engine import pages, pipeline, stored
from oddwatch.operators.engine.jit import Record
from oddwatch.operators.engine.slots import TOO_MANY_FIELDS
from oddwatch.operators.events import Event
from oddwatch.operators.explain.knowledge import Knowledge
from oddwatch.operators.incidents import feedback, lifecycle
from oddwatch.operators.incidents.lifecycle import MAX_FIELDS, NO_SERIES, OUTBOX
from oddwatch.operators.inputs import as_readings
from oddwatch.operators.readings import Readings
from oddwatch.operators.results import Results, Rise, RowsRefused
from oddwatch.operators.rules import Rulebook
from oddwatch.operators.series import together, watch
from oddwatch.operators.settings import DetectionSettings
from oddwatch.operators.spelling import check_names, kinds_of
from oddwatch.operators.states import tracker
from oddwatch.operators.states.cases import Verdict
from oddwatch.operators.views import catalogue, joint, weighing

DEFAULT_MAX_SERIES = 200_000


_NO_OUTCOMES, _NO_BANDS = np.zeros(0, pipeline.OUTCOME), np.zeros(0, pipeline.BAND)
_ROUNDING = 1e-9  # relative; a deadline is a sum, and being overdue is judged by a difference


class Detector(Knowledge):
    """Finds anomalies in the readings of many keys, and groups them into incidents.

    Settings are given as keywords, as in `Detector(false_alarms_per_month=0.1)`. A key's events
    depend on its own readings alone, however they are batched; only `silent` looks at a clock
    that all keys share. Not safe for use from two threads at once.
    """

    def __init__(
        self,
        settings: DetectionSettings | None = None,
        *,
        max_series: int = DEFAULT_MAX_SERIES,
        **options: Any,
    ) -> None:
        settings = settings or DetectionSettings()
        if options:
            check_names(options, kinds_of(DetectionSettings) | {"max_series": None})
            try:
                settings = msgspec.convert(msgspec.to_builtins(settings) | options, type(settings))
            except msgspec.ValidationError as error:
                raise ValueError(str(error)) from None
        self.max_series = max_series
        super().__init__(settings)
        self._outbox = pages.blank(1, OUTBOX)
        self._count, self._late = self._outbox["count"], self._outbox["late"]
        self._next_silence = self._outbox["next_silence"]
        self._work = weighing.make_work(watch.WORK, catalogue.LANES, "series")
        self._group_work = weighing.make_work(together.GROUP_WORK, joint.LANES, "joint")
        self._recent_times = np.full(3, -np.inf)

    def update(self, keys: Any, times: Any, values: Any) -> list[Event]:
        """Score and learn readings, and return the events that they cause.

        `keys` is one key or one for each row. `times` are epoch seconds or datetimes. `values` is
        a column, a mapping or data frame of named columns, or a 2-D array. A value that is not
        finite counts as missing. Raises ValueError if rows were refused for want of room.
        """
        results = self.process(as_readings(keys, times, values))
        if results.refused:
            raise RowsRefused(results)
        return results.events

    def process(
        self,
        readings: Readings,
        clock: float | NDArray[np.float64] | None = None,
        *,
        scores: bool = False,
        evidence: bool = False,
    ) -> Results:
        """`update` for columns that are already checked.

        `clock` says when the rows arrived, all or each, and never decreases. Without it, their own
        times are the clock, and it ticks after the last row.
        """
        rows, times = len(readings.keys), readings.times
        key_slots, series_slots, refused = self._table.admit(readings, self.max_series)
        arrivals, order = np.empty(rows), np.empty(rows, np.int64)
        if clock is not None:
            arrivals[:] = clock
        pipeline.schedule(key_slots, times, clock is None, self._recent_times, arrivals, order)
        utc_offsets = self._table.rulebook.utc_offsets(times)
        stopped, idle = self._states.idle(readings, key_slots, series_slots)
        outcomes = np.zeros(rows, pipeline.OUTCOME) if scores else _NO_OUTCOMES
        bands = np.zeros(len(readings.values), pipeline.BAND) if scores else _NO_BANDS
        found: list[tuple[int, Event]] = []
        rises: list[Rise] = []
        kept: list[dict[str, Any]] = []
        done = self._late[0] = 0
        while done < rows:
            done = pipeline.run(
                self._store(),
                order,
                done,
                key_slots,
                times,
                arrivals,
                clock is None,
                utc_offsets,
                readings.starts,
                series_slots,
                readings.values,
                stopped,
                idle,
                outcomes,
                bands,
                evidence,
            )
            new = self._collect(rises)
            kept += [each for _, event in new for each in self.evidence(event)] if evidence else ()
            found += new
        found += self._states.observe(readings, key_slots, rises, outcomes)
        emitted = [event for _, event in sorted(found, key=itemgetter(0))] if found else []
        if clock is None and rows:
            emitted += self.tick(arrivals.item(-1))
        reasons = [(row, self._refusal(cause)) for row, cause in refused] if refused else []
        late = self._late.item()
        return Results(emitted, sorted(rises), kept, reasons, late, key_slots, outcomes, bands)

    def tick(self, clock: float) -> list[Event]:
        """Open `silent` for the keys that are overdue. An old or repeated tick changes nothing."""
        if clock + _ROUNDING * abs(clock) < self._next_silence.item():
            return []
        index = self._table.keys.index[: len(self._table.keys.names)]
        overdue = np.flatnonzero(clock - index["arrival"] > index["limit"]).tolist()
        overdue.sort(key=self.key_at)
        opened = [event for slot in overdue for event in self._review(slot, clock)]
        self._next_silence[0] = (index["arrival"] + index["limit"]).min(initial=np.inf)
        return opened

    def postpone(self, arrival: float, later: float) -> NDArray[np.int64]:
        """Keys that last came at `arrival` really came `later`. Returns their slots."""
        table = self._table
        came = np.flatnonzero(table.keys.index["arrival"][: len(table.keys.names)] == arrival)
        slots = [slot for slot in came.tolist() if table.keys.names[slot] is not None]
        series = np.array([at for slot in slots for at in table.series_of[slot]], np.int64)
        series = series[table.series.index["arrival"][series] == arrival]
        table.keys.records["silence"]["arrival"][slots] = table.keys.index["arrival"][slots] = later
        table.series.records["absence"]["arrival"][series] = later
        table.series.index["arrival"][series] = later
        return np.array(slots, np.int64)

    def forget(self, key: str, end: str = "reset") -> list[Event]:
        """Drop all that is known of a key. Returns the events that close its open incidents."""
        if key not in self:
            return []
        closed = self.end_incidents(key, end)
        self._remove(key)
        return closed

    def end_incidents(self, key: str, end: str) -> list[Event]:
        """Close a key's open incidents, with one of `events.ENDS`, and keep what it has learned."""
        closed = self._review(slot := self.slot(key), how=events.ENDS.index(end))
        return closed + self._states.fields.close(slot, key, end)

    def expire_fields(self, before_clock: float) -> tuple[list[Event], list[tuple[str, str]]]:
        """Forget the fields that last came earlier than this, of keys that have come since.

        Returns the events that close their incidents, and each key and field.
        """
        table, closed, gone = self._table, [], []
        index = table.series.index[: len(table.series.names)]
        stale = (index["arrival"] < before_clock) & (
            table.keys.index["arrival"][index["key"]] >= before_clock
        )
        slots = [
            slot for slot in np.flatnonzero(stale).tolist() if table.series.names[slot] is not None
        ]
        named = sorted(
            (self.key_at(index["key"][slot]), str(table.series.names[slot]), slot) for slot in slots
        )
        for key, field, slot in named:
            key_slot = self.slot(key)
            if len(table.series_of[key_slot]) > 1:
                closed += self._review(key_slot, how=lifecycle.EXPIRED, only=slot)
                table.remove_series(key_slot, slot)
                self._review(key_slot)
                gone.append((key, field))
        return closed, gone

    def teach(self, event: Event, *, real: bool) -> list[Event]:
        """Take a user's word on the incident of an event, best its `closed` one.

        The like of a false one is not reported again, and that of a real one is never accepted.
        Returns the event that closes the incident, if that has come of it.
        """
        if "state" in event and event["key"] in self:
            verdict: Verdict = "real" if real else "false"
            closed = self._states.fields.teach(
                self.slot(event["key"]), event["key"], event["id"], verdict
            )
            if closed is None:
                raise ValueError("the field no longer remembers this incident")
            return closed
        if event["kind"] not in feedback.JUDGED_KINDS:
            raise ValueError(f"a `{event['kind']}` incident takes no feedback")
        case, serials = self._case(event["key"], event["field"]), range(0)
        incident, start = case["incident"], events.epoch(event.get("start") or event["time"])
        kind, newest = feedback.JUDGED_KINDS[event["kind"]], int(incident["repeat"])
        for repeat in range(max(newest - 64, 0), newest + 1):
            if events.incident_id(event["key"], event["field"], kind, start, repeat) == event["id"]:
                serials = range(repeat, repeat + 1)
        feedback.teach(case, event, serials, real)
        return []

    def unteach(self, key: str, incident_id: str) -> bool:
        """Take back what was said of an incident. False if nothing was."""
        if key in self and any(
            each["id"] == incident_id for each in self._states.fields.taught(self.slot(key))
        ):
            return self._states.fields.teach(self.slot(key), key, incident_id, None) is not None
        cases = [self._case(key, field) for field in (None, *self.fields(key))]
        return any(feedback.withdraw(case, incident_id) for case in cases)

    def configure(self, settings: DetectionSettings) -> None:
        """Go on with other settings, and keep what was learned."""
        book = Rulebook(settings)
        book.mute(self._table.rulebook.muted_now)
        self._apply(book, self.keys())

    def mute(self, patterns: Sequence[tuple[str, str]], keys: Iterable[str]) -> list[Event]:
        """From now on just these patterns of a key and a field are muted, beside the settings.

        `keys` are those for which that is a change. Returns the events that close their incidents.
        """
        table, book, closed = self._table, self._table.rulebook, []
        book.mute(patterns)
        self._apply(book, keys := sorted(filter(self.__contains__, keys)))
        for key, slot in zip(keys, map(self.slot, keys), strict=True):
            if book.is_muted_now(key, None):
                closed += self.end_incidents(key, "muted")
                continue
            for field, series in zip(table.fields(slot), table.series_of[slot], strict=True):
                if book.is_muted_now(key, field):
                    closed += self._review(slot, how=lifecycle.MUTED, only=series)
            closed += self._states.fields.close(slot, key, "muted", partial(book.is_muted_now, key))
        return closed

    def rebase(self, key: str, clock: float, *, is_dormant: bool = False) -> None:
        """Count a key that was loaded from another clock as having arrived at this one.

        A dormant key is not reported silent until it has been heard again.
        """
        table, slot = self._table, self.slot(key)
        silence = table.keys.records[slot]["silence"]
        silence["arrival"] = clock
        table.series.records["absence"]["arrival"][table.series_of[slot]] = clock
        if is_dormant:
            silence["incident"]["kind"], silence["incident"]["hidden"] = lifecycle.SILENT, True
        self._review(slot)

    def withdraw_incidents(self, key: str) -> None:
        """For incidents that nobody was told of. One that goes on is opened anew.

        Those that keep readings from being learned run their course unseen, and the rest end.
        """
        cases = [self._case(key, field) for field in (None, *self.fields(key))]
        running = [(case, case.copy()) for case in cases if case["incident"]["kind"]]
        self.end_incidents(key, "reset")
        for case, before in running:
            case["incident"], case["set_aside"] = before["incident"], before["set_aside"]
            case["incident"]["hidden"], case["incident"]["peak_score"] = True, -1.0

    def load(self, packed: bytes) -> str:
        """Take a key from `dump`, in place of what was known of it. Returns the key."""
        saved, table = stored.unpack(packed), self._table
        states = tracker.unpack(saved.states)
        if saved.key in self:
            self._remove(saved.key)
        slot = table.add_key(saved.key)
        self._states.load(slot, saved.key, states)
        table.keys.raw(slot)[:] = saved.own.view(np.uint8)
        for at, field in enumerate(saved.fields):
            series = table.add_series(saved.key, field)
            table.series.raw(series)[:] = saved.series[at : at + 1].view(np.uint8)
        if len(saved.group):
            table.group(slot).view(np.uint8)[:] = saved.group.view(np.uint8)
        self._review(slot)
        return saved.key

    def _apply(self, book: Rulebook, keys: list[str]) -> None:
        self._table.apply(book, keys)
        for key in keys:
            self._review(slot := self.slot(key))
            self._states.review(slot, key)

    def _remove(self, key: str) -> None:
        self._states.remove(self.slot(key))
        self._table.remove(key)

    def _store(self) -> tuple[NDArray[np.void], ...]:
        keys, series, book = self._table.keys, self._table.series, self._table.rulebook
        own = (keys.records, keys.index, series.records, series.index, self._table.groups.records)
        return (*own, book.rules, book.mutes, self._outbox, self._work, self._group_work)

    def _case(self, key: str, field: str | None) -> Record:
        if field is None and key in self:
            return self._table.group(self.slot(key))[0]["case"]
        return self._table.series.records[self._series_slot(key, field or "")]["case"]

    def _review(
        self, slot: int, clock: float = -np.inf, how: int = -1, only: int = NO_SERIES
    ) -> list[Event]:
        pipeline.review(self._store(), slot, float(clock), how, only)
        return [event for _, event in self._collect([])]

    def _collect(self, rises: list[Rise]) -> list[tuple[int, Event]]:
        """Empty the outbox. Each event comes with its row, and rises are added to the list."""
        if not (count := self._count.item()):
            return []
        raw = self._outbox["events"][0, :count].tolist()
        self._count[0] = 0
        found = []
        for row, slot, series, status, end, incident, now in raw:
            if status == lifecycle.RISE:
                time, _, rarity, *_ = now
                rises.append(Rise(row, self.key_at(slot), time, math.exp(-rarity)))
                continue
            field = None if series == NO_SERIES else self._table.series.names[series]
            fields = self._table.fields(slot) if field is None else []
            event = events.build(self.key_at(slot), field, fields, status, end, incident, now)
            found.append((row, event))
        return found

    def _refusal(self, cause: int) -> str:
        if cause == TOO_MANY_FIELDS:
            return f"the key would have more than {MAX_FIELDS} fields; see `key` and `fields`"
        return "the key or a field is new, and max_series is reached; see also `key`"


def compile_kernels() -> None:
    """Compile, or load from the cache, all that a worker will call."""
    detector = Detector()
    detector.update("key", [0.0, 1.0], [0.0, 1.0])
    detector.summary("key")
    detector.latest("key")
    detector.forget("key")
