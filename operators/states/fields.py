"""The state fields of all a detector's keys."""

import math
from collections.abc import Callable, Iterator
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from oddwatch.operators import rules
from oddwatch.operators.events import Event, iso_time
from oddwatch.operators.readings import Readings, Texts
from oddwatch.operators.states import phrases
from oddwatch.operators.states.cases import WARM_UP_ROWS, Change, Terms, Verdict, Watch

MAX_STATE_FIELDS = 16  # of one key

# Most rows repeat their key's last texts, well within the usual stay. These let a batch pass over
# them with a few array operations.
_GLANCE = np.dtype([("texts_hash", "i8"), ("deadline", "f8"), ("time", "f8"), ("rows", "i8")])
_UNSEEN = np.array((0, -np.inf, -np.inf, 0), _GLANCE)


class Saved(msgspec.Struct, array_like=True):
    watches: dict[str, Watch]
    time: float
    rows: int


class StateFields:
    """Keys go by the detector's slots."""

    def __init__(self) -> None:
        self.open_counts: dict[int, int] = {}  # of the keys that have any
        self._watches: dict[int, dict[str, Watch]] = {}
        self._glances = np.zeros(0, _GLANCE)

    def observe(
        self,
        readings: Readings,
        slots: NDArray[np.int64],
        book: rules.Rulebook,
    ) -> tuple[list[tuple[int, Event]], list[int]]:
        """Events, each with its row, and the rows after which their key has an incident open."""
        assert readings.texts is not None
        hashes = np.fromiter(map(hash, readings.texts), np.int64, len(slots))
        rows = np.flatnonzero((hashes != hash(())) & (slots >= 0))
        self._reserve(int(slots.max(initial=0)))
        glances, own, times = self._glances, slots[rows], readings.times[rows]
        is_news = (hashes[rows] != glances["texts_hash"][own]) | (times >= glances["deadline"][own])
        has_news = np.isin(own, own[is_news])
        np.add.at(glances["rows"], own[~has_news], 1)
        glances["time"][own[~has_news]] = times[~has_news]

        found, troubled, latest = [], [], dict[int, tuple[Any, ...]]()
        columns = rows[has_news], own[has_news], times[has_news], hashes[rows[has_news]]
        for row, slot, time, texts_hash in zip(*(each.tolist() for each in columns), strict=True):
            known, deadline, before, count = latest.get(slot) or glances[slot].item()
            # A late row says nothing of the present state.
            if (texts_hash != known or time >= deadline) and time >= before:
                key, texts = readings.keys[row], readings.texts[row]
                events, deadline = self._take(slot, key, texts, (time, before, count), book)
                found += [(row, event) for event in events]
                known = texts_hash
            if slot in self.open_counts:
                troubled.append(row)
            latest[slot] = known, deadline, time, count + 1
        for slot, glance in latest.items():
            glances[slot] = glance
        return found, troubled

    def names(self, slot: int) -> list[str]:
        return list(self._watches.get(slot, ()))

    def review(self, slot: int) -> None:
        """The key's settings may have changed."""
        if slot in self._watches:
            self._glances["deadline"][slot] = -np.inf

    def close(
        self, slot: int, key: str, end: str, is_meant: Callable[[str], object] = bool
    ) -> list[Event]:
        return [
            phrases.event(key, field, change)
            for field, watch in self._watches.get(slot, {}).items()
            if is_meant(field)
            for change in self._close(slot, watch, end)
        ]

    def remove(self, slot: int) -> None:
        if slot in self._watches:
            del self._watches[slot]
            self.open_counts.pop(slot, None)
            self._glances[slot] = _UNSEEN

    def teach(
        self, slot: int, key: str, identity: str, verdict: Verdict | None
    ) -> list[Event] | None:
        """None if no state field has had this incident. One that is open and false is closed."""
        for field, watch in self._watches.get(slot, {}).items():
            if case := watch.teach(identity, verdict):
                self.review(slot)
                ends = verdict == "false" and case is watch.cases[-1]
                changes = self._close(slot, watch, "accepted") if ends else []
                return [phrases.event(key, field, change) for change in changes]
        return None

    def open_events(self, slot: int, key: str) -> list[Event]:
        watches = self._watches.get(slot, {}).items()
        cases = [(field, watch.cases[-1]) for field, watch in watches if watch.is_open]
        return [phrases.event(key, field, Change(case, case.time)) for field, case in cases]

    def describe(self, slot: int) -> Iterator[dict[str, Any]]:
        """For `Detector.inspect`."""
        for field, watch in self._watches.get(slot, {}).items():
            history, rows = watch.history, int(self._glances["rows"][slot]) - watch.began_at_row
            numbers = range(len(history.states))
            yield {
                "field": field,
                "state": "ready" if rows >= WARM_UP_ROWS else "warming_up",
                "current": watch.state,
                "since": iso_time(watch.since),
                "rulings": [each for each in self.taught(slot) if each["field"] == field],
                "states": [
                    {
                        "name": state.name,
                        "visits": round(state.visits, 2),
                        "longest_stay_seconds": round(state.longest_seconds, 3) or None,
                        "then": {
                            history.states[target].name: round(made / departures, 4)
                            for target in numbers
                            for made, departures, _ in [history.move(source, target)]
                            if made
                        },
                    }
                    for source, state in enumerate(history.states)
                ],
            }

    def taught(self, slot: int) -> Iterator[dict[str, Any]]:
        for field, watch in self._watches.get(slot, {}).items():
            for case in watch.cases:
                if case.verdict:
                    about = {"id": case.id, "field": field, "verdict": case.verdict}
                    yield about | {"time": iso_time(case.time), "reason": phrases.reason(case)}

    def dump(self, slot: int) -> Saved | None:
        if slot not in self._watches:
            return None
        *_, time, rows = self._glances[slot].item()
        return Saved(self._watches[slot], time, rows)

    def load(self, slot: int, saved: Saved) -> None:
        self._reserve(slot)
        self._watches[slot] = saved.watches
        self._glances[slot] = (0, -np.inf, saved.time, saved.rows)
        self._count_open(slot)

    def _take(
        self,
        slot: int,
        key: str,
        texts: Texts,
        when: tuple[float, float, int],
        book: rules.Rulebook,
    ) -> tuple[list[Event], float]:
        """Returns the events, and the time before which the same texts would change nothing."""
        time, before, row = when
        watches, events, deadline = self._watches.setdefault(slot, {}), [], math.inf
        for field, text in texts:
            if field not in watches:
                if len(watches) >= MAX_STATE_FIELDS:
                    continue
                watches[field] = Watch.begin(text, time, row)
            watch, terms = watches[field], _terms(book, key, field, time, row)
            name = f"{len(key)} {key} {field!r}"
            changes = watch.observe(name, text, time, max(before, watch.since), row, terms)
            events += [phrases.event(key, field, change) for change in changes]
            limit = watch.stay_limit(terms.false_alarms_per_month)
            deadline = min(deadline, watch.since + limit)
        if events:
            self._count_open(slot)
        return events, -math.inf if slot in self.open_counts else deadline

    def _close(self, slot: int, watch: Watch, end: str) -> list[Change]:
        *_, time, rows = self._glances[slot].item()
        changes = watch.close(time, rows, end)
        self._count_open(slot)
        return changes

    def _count_open(self, slot: int) -> None:
        self.open_counts.pop(slot, None)
        if count := sum(watch.is_open for watch in self._watches[slot].values()):
            self.open_counts[slot] = count

    def _reserve(self, slot: int) -> None:
        if slot >= len(self._glances):
            more = np.full(2 * slot + 4 - len(self._glances), _UNSEEN)
            self._glances = np.concatenate([self._glances, more])


def _terms(book: rules.Rulebook, key: str, field: str, time: float, row: int) -> Terms:
    index = book.find(key, field)
    rule, effect = book.rules[index], rules.WATCHED
    if rule["first_mute"] < rule["end_mute"]:
        offset = book.utc_offsets(np.array([time]))[rule["zone"], 0]
        effect = rules.muting(rule, book.mutes, time, offset)
    return Terms(
        judges=bool(effect == rules.WATCHED),
        learns=bool(effect != rules.MUTED and row < rule["freeze_after"]),
        false_alarms_per_month=float(rule["false_alarms_per_second"]) * rules.MONTH,
        window_seconds=float(rule["window_seconds"]) or rules.MONTH,
    )
