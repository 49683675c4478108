"""The episode of one key, and which of the key's incidents belong to it."""

import math
from operator import attrgetter

from msgspec import Struct

from oddwatch.operators.episodes.notes import CRITICAL, INFO, WARNING, Closed, Incident, Opened

QUIET_READINGS, MIN_QUIET_SECONDS = 10, 30.0
# These can stay open for weeks, so being open does not let them take in whatever comes next.
LASTING_KINDS = frozenset({"limit", "trend", "stuck", "silent"})
MAX_INCIDENTS = 20  # that an episode lists
# Neither comes by chance, so neither needs the key as a whole to be unusual.
_SEVERITY_OF_KIND = {"limit": CRITICAL, "silent": WARNING}

Trait = tuple[str, str | None]  # a state and a field


def quiet_seconds(cadence_seconds: float) -> float:
    return max(QUIET_READINGS * cadence_seconds, MIN_QUIET_SECONDS)


def is_silence(incident: Incident) -> bool:
    """Of the whole key, and not of one field."""
    return incident.kind == "silent" and incident.field is None


class Told(Struct, array_like=True, frozen=True, gc=False):
    """What an episode's last event said."""

    severity: int
    size: int  # incidents, or for a storm keys
    title: str
    start: float


class KeyEpisode(Struct, array_like=True, tag=0, gc=False, eq=False):
    """Times are the readings' own, but for those that end in `_at`, which are the gatherer's."""

    id: str
    key: str
    groups: list[str]
    cadence_seconds: float
    start: float
    onset: float
    seen_at: float
    time: float = -math.inf  # of its latest news
    quiet_until: float = -math.inf
    is_silence: bool = False
    severity: int = INFO
    has_risen: bool = False
    incident_count: int = 0
    strongest: list[Incident] = []
    open: dict[str, bool] = {}  # by id, and whether it is of a lasting kind
    is_over: bool = False
    storm: str | None = None
    told: Told | None = None
    due_at: float | None = None  # when it is next looked at
    lapses_at: float = math.inf  # when its quiet spell ends, should no reading say so
    renewal: float | None = None  # the last onset that found it `info`, or with nothing open

    @property
    def traits(self) -> set[Trait]:
        return {(each.state, each.field) for each in self.strongest}

    def takes(self, note: Opened, storm_traits: set[Trait]) -> bool:
        incident = note.incident
        if is_silence(incident) and not self.is_silence:
            # An outage that finds an old fault open is news, and may be part of a storm.
            return note.onset <= self.onset + quiet_seconds(self.cadence_seconds)
        if note.time <= self.quiet_until:
            return True
        if not all(self.open.values()):
            # In a storm, a fault on a field that has had no part in it would be lost from sight.
            fields = {field for _, field in self.traits | storm_traits}
            return self.storm is None or incident.field in (None, *fields)
        # A trend reaches its limit, or the channels of a stopped machine freeze one by one.
        still = [each for each in self.strongest if each.id in self.open]
        return incident.kind in LASTING_KINDS and any(
            each.field == incident.field or each.kind == incident.kind == "stuck" for each in still
        )

    def add(self, note: Opened) -> None:
        incident = note.incident
        if self.severity == INFO or not self.open:
            self.renewal = note.onset
        self.open[incident.id] = incident.kind in LASTING_KINDS
        self.incident_count += 1
        self.severity = max(self.severity, _SEVERITY_OF_KIND.get(incident.kind, INFO))
        self.strongest.append(incident)
        self._stir(note.time, quiet_seconds(note.cadence_seconds))
        del self.strongest[MAX_INCIDENTS:]

    def end(self, note: Closed) -> None:
        del self.open[note.id]
        for incident in self.strongest:
            if incident.id == note.id:
                incident.score = max(incident.score, note.peak_score)
        self._stir(note.time, note.quiet_seconds)
        if not self.open:
            self.quiet_until = note.time + note.quiet_seconds

    def _stir(self, time: float, quiet: float) -> None:
        self.time = max(self.time, time)
        self.quiet_until = max(self.quiet_until, time + quiet)
        self.strongest.sort(key=attrgetter("score"), reverse=True)
