"""What can be asked of a detector without changing it."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from oddwatch.operators import events
from oddwatch.operators.engine import pipeline, stored
from oddwatch.operators.engine.slots import Table
from oddwatch.operators.events import Event
from oddwatch.operators.explain import behaviours, inspection, summaries
from oddwatch.operators.explain.evidence import evidence as evidence_of
from oddwatch.operators.explain.forecast import Forecast, forecast
from oddwatch.operators.results import Status
from oddwatch.operators.rules import Rulebook
from oddwatch.operators.series.scale import WARM_UP, is_ready
from oddwatch.operators.settings import DetectionSettings
from oddwatch.operators.states import tracker
from oddwatch.operators.tracds.dissimilarity import Behaviour


class Knowledge:
    def __init__(self, settings: DetectionSettings) -> None:
        self._table = Table(Rulebook(settings))
        self._states = tracker.Tracker(self._table)

    @property
    def settings(self) -> DetectionSettings:
        return self._table.rulebook.settings

    @property
    def series_count(self) -> int:
        return len(self._table.series) + self._table.bare_keys

    def idle_keys(self, before_clock: float) -> list[str]:
        """The keys whose last arrival was earlier than this."""
        names = self._table.keys.names
        idle = np.flatnonzero(self._table.keys.index["arrival"][: len(names)] < before_clock)
        return sorted(key for slot in idle.tolist() if (key := names[slot]) is not None)

    def lone_keys(self) -> Iterator[str]:
        """The keys that have sent a single row, the longest ago first."""
        keys = self._table.keys
        lone = np.flatnonzero(keys.records["silence"]["clock"]["count"][: len(keys.names)] == 1)
        return map(self.key_at, lone[np.argsort(keys.index["arrival"][lone])].tolist())

    def forecast(self, key: str, field: str, times: Any, coverage: float = 0.9) -> Forecast:
        """Expected values at epoch seconds up to 7 days ahead, in a band of this coverage."""
        table, slot = self._table, self._series_slot(key, field)
        series = table.series.records[slot]
        if not is_ready(series["scale"]):
            learned = max(series["scale"]["count"], series["scale"]["kept"])
            raise ValueError(
                f"{field!r} of {key!r} is warming up: it has {learned} of {WARM_UP} readings"
            )
        rule = table.rulebook.rules[table.series.index["rule"][slot]]
        offset = table.rulebook.utc_offsets(np.array([series["clock"]["time"]]))[rule["zone"], 0]
        return forecast(series, rule, times, offset, coverage)

    def evidence(self, event: Event) -> list[dict[str, Any]]:
        """The readings around an incident that has just opened or closed, for each field."""
        fields = [event["field"]] if event["field"] else event.get("fields", [])
        records = self._table.series.records
        return [
            evidence_of(event, field, records[self._series_slot(event["key"], field)])
            for field in fields
            if event["status"] != "ongoing" and "state" not in event
        ]

    def last_time(self, key: str) -> float:
        """Of the key's latest reading, strays aside."""
        return float(self._table.keys.records["silence"]["clock"]["time"][self.slot(key)])

    def state_fields(self, key: str) -> list[str]:
        return self._states.fields.names(self.slot(key))

    def __contains__(self, key: str) -> bool:
        return key in self._table.slot_of

    def keys(self) -> list[str]:
        return list(self._table.slot_of)

    def fields(self, key: str) -> list[str]:
        return self._table.fields(self.slot(key))

    def slot(self, key: str) -> int:
        """A small number that stands for a key until it is forgotten."""
        return self._table.slot_of[key]

    def cadence(self, key: str) -> float:
        """The usual seconds between a key's rows."""
        return float(self._table.keys.records["silence"]["clock"]["cadence"][self.slot(key)])

    def key_at(self, slot: int) -> str:
        key = self._table.keys.names[slot]
        if key is None:
            raise KeyError(slot)
        return key

    def dump(self, key: str) -> bytes:
        """All that is known of a key, as versioned bytes."""
        table, slot = self._table, self.slot(key)
        fields = self.fields(key)
        own, group = table.keys.records[slot : slot + 1], table.group(slot)[: int(len(fields) > 1)]
        series = table.series.take_rows(table.series_of[slot])
        return stored.pack(stored.Model(key, fields, own, group, series, self._states.dump(slot)))

    def summary(self, key: str, field: str = "value") -> dict[str, Any]:
        """The density of a series, as published on the densities topic."""
        table = self._table
        slot = self._series_slot(key, field)
        rule = table.rulebook.rules[table.series.index["rule"][slot]]
        return summaries.summary(key, field, table.series.records[slot : slot + 1], rule)

    def behaviour(self, key: str, field: str | None = None) -> Behaviour:
        """The regimes of one field, or else of all a key's fields, for `oddwatch.rank_unlike`."""
        table, slot, fields = self._table, self.slot(key), self.fields(key)
        if field is None and len(fields) > 1:
            return behaviours.of_fields(table.group(slot)[0]["joint"], fields)
        series = table.series_of[slot][0 if field is None else fields.index(field)]
        return behaviours.of_series(table.series.records[series])

    def latest(self, key: str) -> NDArray[np.void]:
        """A `pipeline.STATUS` record for each of the key's fields: value, score and band."""
        slots = np.array(self._table.series_of[self.slot(key)], np.int64)
        statuses = np.zeros(len(slots), pipeline.STATUS)
        pipeline.look(self._table.series.records, slots, statuses)
        return statuses

    def inspect(self, key: str, *, brief: bool = False) -> dict[str, Any]:
        """What is known of a key, as `oddwatch inspect` prints it. `brief` omits its models."""
        table, slot, fields = self._table, self.slot(key), self.fields(key)
        own, groups = table.keys.records[slot], table.group(slot)
        records = [table.series.records[at : at + 1] for at in table.series_of[slot]]
        known = inspection.standing(key, fields, own, groups[0], [each[0] for each in records])
        known["open_incidents"] += self._states.fields.open_events(slot, key)
        if brief:
            return known
        known["states"] = list(self._states.fields.describe(slot))
        known["active_when"] = self._states.conditions(slot)
        rules = table.rulebook.rules[table.series.index["rule"][table.series_of[slot]]]
        return known | inspection.models(key, fields, groups, records, rules, self.latest(key))

    def open_incidents(self, key: str) -> list[tuple[str | None, str, float, float]]:
        """The field, kind, start and peak score so far of each of the key's open incidents."""
        table, slot = self._table, self.slot(key)
        series = [table.series.records[at] for at in table.series_of[slot]]
        found = inspection.open_incidents(
            self.fields(key), table.keys.records[slot], table.group(slot)[0], series
        )
        return [
            (
                field,
                events.KINDS[int(incident["kind"])],
                float(incident["first"]["time"]),
                float(incident["peak_score"]) / events.LN10,
            )
            for field, incident in found
        ] + [
            (event["field"], event["kind"], events.epoch(event["time"]), event["score"])
            for event in self._states.fields.open_events(slot, key)
        ]

    def status(self) -> Status:
        ready = int(self._table.series.index["ready"].sum()) + self._table.bare_keys
        opened, of_states = self._table.keys.index["open"].copy(), self._states.fields.open_counts
        opened[list(of_states)] += np.array(list(of_states.values()), opened.dtype)
        troubled = [self.key_at(slot) for slot in np.flatnonzero(opened).tolist()]
        return Status(self.series_count - ready, ready, int(opened.sum()), troubled)

    def _series_slot(self, key: str, field: str) -> int:
        if key not in self:
            raise ValueError(f"there is no key {key!r}")
        fields = self.fields(key)
        if field not in fields:
            raise ValueError(
                f"{key!r} has no field {field!r}; it has {', '.join(map(repr, fields[:20]))}"
            )
        return self._table.series_of[self.slot(key)][fields.index(field)]
