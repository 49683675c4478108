"""One state field: from its texts to its incidents.

What was reported is not learned, so a fault that returns is reported again. The third alike
within the window is accepted as normal, and its `closed` event says so.
"""

import hashlib
import math
from typing import Literal, NamedTuple

from msgspec import Struct

from oddwatch.operators.states.history import History, stay_chance

WARM_UP_ROWS = 200
MIN_DEPARTURES = 20  # from a state, before a move out of it can be improbable
HABIT = 3
LONGER = 3.0  # than a stay that was called false, that another may be
KEPT_CASES = 32
MAX_VERDICTS = 12

Verdict = Literal["false", "real"]


class Terms(NamedTuple):
    """What the settings make of the row in hand."""

    judges: bool
    learns: bool
    false_alarms_per_month: float
    window_seconds: float


class Case(Struct, array_like=True):
    """An incident, open or past."""

    id: str
    what: Literal["state", "move", "stay"]
    previous: str
    state: str
    time: float
    chance: float
    usual: float  # the departures seen from the previous state, or the longest stay in seconds
    opened_after_seconds: float  # in this state
    stay_seconds: float
    first_row: int
    verdict: Verdict | None = None

    def is_like(self, what: str, previous: str, state: str) -> bool:
        return (self.what, self.state) == (what, state) and (
            what != "move" or self.previous == previous
        )


class Change(NamedTuple):
    """A case has opened or, with `end`, closed."""

    case: Case
    time: float
    end: str | None = None  # one of `events.ENDS`
    rows: int = 0


class Watch(Struct, array_like=True):
    history: History
    text: str  # as last read, which the history may know only as OTHER
    current: int
    previous: str
    since: float
    began_at_row: int
    is_whole: bool = False  # whether the present stay was seen to begin, and may be learned
    is_odd: bool = False  # whether it is a case, or was excused as one
    is_open: bool = False  # the last of `cases`
    serial: int = 0
    cases: list[Case] = []

    @classmethod
    def begin(cls, text: str, time: float, row: int) -> "Watch":
        history = History()
        return cls(history, text, history.place(text), "", time, row)

    @property
    def state(self) -> str:
        return self.history.states[self.current].name

    def stay_limit(self, false_alarms_per_month: float) -> float:
        """A state that was called harmless is not learned, so its verdicts set its limit."""
        excused = [c for c in self.cases if c.verdict == "false" and c.state == self.state]
        if any(case.time >= self.since for case in excused):
            return math.inf  # this very stay
        usual = self.history.stay_limit(self.current, false_alarms_per_month)
        taught = LONGER * max((case.stay_seconds for case in excused), default=0.0)
        return taught if taught and usual == math.inf else max(usual, taught)

    def observe(
        self, name: str, text: str, time: float, confirmed: float, row: int, terms: Terms
    ) -> list[Change]:
        """`name` makes ids. `confirmed` is a time that two rows have reached, so it is no stray."""
        changes = [] if terms.judges else self.close(time, row, "muted")
        target = self.current if text == self.text else self.history.place(text)
        self.text = text
        judges = terms.judges and row - self.began_at_row >= WARM_UP_ROWS
        what: Literal["state", "move", "stay"] | None
        if target != self.current:
            changes += self._leave(time, row, terms)
            what = self._enter(target, time, judges, terms)
        else:
            is_long = confirmed - self.since > self.stay_limit(terms.false_alarms_per_month)
            if is_long and not terms.judges:
                self.since, self.is_whole = time, False  # or the mute's end would report it
            what = "stay" if is_long and judges and not self.is_open else None
        return [*changes, self._open(name, what, time, row)] if what else changes

    def close(self, time: float, row: int, end: str) -> list[Change]:
        if not self.is_open:
            return []
        self.is_open, case = False, self.cases[-1]
        case.stay_seconds = max(time - self.since, case.stay_seconds)
        return [Change(case, max(time, case.time), end, max(row - case.first_row, 1))]

    def teach(self, identity: str, verdict: Verdict | None) -> Case | None:
        """None takes a verdict back. Raises ValueError if there is no room for another."""
        case = next((each for each in self.cases if each.id == identity), None)
        is_full = sum(bool(each.verdict) for each in self.cases) >= MAX_VERDICTS
        if case and verdict and not case.verdict and is_full:
            raise ValueError(f"a field holds {MAX_VERDICTS} verdicts at most")
        if case:
            case.verdict = verdict
        return case

    def _like(self, what: str, previous: str, state: str) -> list[Case]:
        return [case for case in self.cases if case.is_like(what, previous, state)]

    def _leave(self, time: float, row: int, terms: Terms) -> list[Change]:
        history, stay = self.history, max(time - self.since, 0.0)
        state, is_accepted = history.states[self.current], False
        limit = history.stay_limit(self.current, terms.false_alarms_per_month)
        if self.cases and self.cases[-1].time >= self.since and self.is_odd:
            self.cases[-1].stay_seconds = stay
        if self.is_open and terms.learns:
            case = self.cases[-1]
            alike = self._like(case.what, case.previous, case.state)
            recent = [each for each in alike if time - each.time < terms.window_seconds]
            is_accepted = len(recent) >= HABIT and all(each.verdict != "real" for each in alike)
            if is_accepted and case.what == "stay":
                limit = min(stay, LONGER * max(each.stay_seconds for each in recent[:-1]))
            elif is_accepted:
                history.count(history.place(case.previous), self.current)
        changes = self.close(time, row, "accepted" if is_accepted else "recovered")
        history.fade(stay, terms.window_seconds)
        state.lately = 1.0
        if terms.learns and (is_accepted or not self.is_odd):
            state.visits += 1
            if self.is_whole:
                state.stays += 1
                # An unreported stay past the limit was a gap in the readings, or a stray time.
                state.longest_seconds = max(state.longest_seconds, min(stay, limit))
        return changes

    def _enter(
        self, target: int, time: float, judges: bool, terms: Terms
    ) -> Literal["state", "move"] | None:
        history, source, came_from_odd = self.history, self.current, self.is_odd
        self.previous, self.current, self.since = self.state, target, time
        history.states[target].lately = 1.0
        # What was seen once stays familiar for one half-life, at the usual sensitivity.
        familiar = min(0.5 * terms.false_alarms_per_month, 0.9)
        made, departures, _ = history.move(source, target)
        what: Literal["state", "move"] | None = None
        if judges and history.states[target].visits < familiar:
            what = "state"
        elif judges and made < familiar and departures >= MIN_DEPARTURES and not came_from_odd:
            what = "move"
        self.is_whole, self.is_odd = terms.learns, what is not None
        if what is None and terms.learns:
            history.count(source, target)
        verdicts = {case.verdict for case in self._like(what or "", self.previous, self.state)}
        return None if "false" in verdicts and "real" not in verdicts else what

    def _open(
        self, name: str, what: Literal["state", "move", "stay"], time: float, row: int
    ) -> Change:
        state, stay = self.history.states[self.current], time - self.since
        if what == "stay":
            usual = state.longest_seconds or self.stay_limit(1.0) / LONGER
            chance = stay_chance(stay / usual, state.stays)
        else:
            _, usual, chance = self.history.move(self.history.place(self.previous), self.current)
            chance /= max(row - self.began_at_row, 1) / (usual + 1)  # few rows change the state
        self.serial += 1
        digest = hashlib.blake2b(
            f"{name} {time!r} {self.serial}".encode(errors="replace"), digest_size=8
        )
        case = Case(
            digest.hexdigest(),
            what,
            self.previous,
            self.state,
            time,
            chance,
            usual,
            stay,
            stay,
            row,
        )
        if len(self.cases) >= KEPT_CASES:
            self.cases.remove(next(each for each in self.cases if not each.verdict))
        self.cases.append(case)
        self.is_open = self.is_odd = True
        return Change(case, time)
