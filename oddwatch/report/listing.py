"""Events folded into the incidents and episodes that a report lists. Times are epoch ms."""

import heapq
import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from operator import attrgetter
from typing import Any

from msgspec import Struct

from oddwatch.selection import epoch_seconds

MAX_LISTED = 20_000  # incidents, and episodes: the worst are kept, and all are counted

# A silence's own score only restates its length, and is not known until it ends.
SILENCE_SCORE = 6.0

Event = Mapping[str, Any]


class Incident(Struct, omit_defaults=True):
    id: str
    key: str
    kind: str
    fields: list[str]  # empty when it is of the key as a whole
    start: int
    end: int  # while it is open, the last moment that the report covers
    value: float | None
    reason: str
    score: float  # at the peak
    joint: bool = False  # the score is that of the fields together
    open: bool = False
    peak_time: int | None = None
    peak_value: float | None = None
    readings: int = 0
    ending: str | None = None  # `end` of the closed event
    limit_time: int | None = None
    weight: float = 0.0


class Episode(Struct, omit_defaults=True):
    id: str
    severity: str
    title: str
    start: int
    end: int
    score: float
    keys: list[str]
    key_count: int
    incident_count: int
    incidents: list[str] | None = None  # those that the report lists
    open: bool = False
    weight: float = 0.0


def weight(score: float, lasted_ms: int) -> float:
    """How bad something is. Lasting for days counts for more than one wild reading does."""
    hours = max(lasted_ms, 0) / 3.6e6
    return round(math.log2(2 + max(score, 0)) * (1 + math.log2(1 + hours)), 3)


def milliseconds(iso: str) -> int:
    return round(1000 * epoch_seconds(iso))


class History:
    def __init__(self, until: float = math.inf) -> None:
        """Incidents that open at `until`, in epoch seconds, or later are left out."""
        self._until = until
        self.kinds: defaultdict[str, Counter[str]] = defaultdict(Counter)  # of each key
        self.merged_into: dict[str, str] = {}  # so that an absorbed episode's address still opens
        self.episodes_left_out = 0
        self._open: defaultdict[str, dict[str, Incident]] = defaultdict(dict)  # by key, then id
        self._closed: list[Incident] = []
        self._episodes: dict[str, Episode] = {}
        # An event lists only an episode's strongest incidents so far, so they are added up here.
        self._members: defaultdict[str, dict[str, None]] = defaultdict(dict)
        self._episodes_room = 2 * MAX_LISTED

    def note(self, event: Event, key: str) -> None:
        """A `closed` event is enough by itself, as when its `open` is older than the report."""
        if event["status"] == "ongoing":
            return
        opened = self._open[key]
        if event["id"] not in opened:
            incident = _opening(event, key)
            if incident.start >= 1000 * self._until:
                return
            opened[incident.id] = incident
            self.kinds[key][incident.kind] += 1
        if event["status"] == "closed":
            self._closed.append(_closing(opened.pop(event["id"]), event))
            if len(self._closed) > 2 * MAX_LISTED:
                self._closed = _worst(self._closed)

    def still_open(self, key: str) -> list[Incident]:
        return list(self._open[key].values())

    def extend(
        self, key: str, last: int, now: int, peaks: Iterable[tuple[Any, str, float, float]]
    ) -> None:
        """Bring a key's open incidents up to its `last` reading, and its silence up to `now`.

        `peaks` are as `Detector.open_incidents` gives them.
        """
        scores = {(field, kind): score for field, kind, _, score in peaks}
        for incident in self.still_open(key):
            field = None if incident.joint else next(iter(incident.fields), None)
            if incident.kind != "silent":
                peak = scores.get((field, incident.kind), 0)
                incident.score = round(max(incident.score, peak), 2)
            is_dead = incident.kind == "silent" and not incident.fields
            incident.end = max(incident.end, now if is_dead else last)
            incident.weight = weight(incident.score, incident.end - incident.start)

    def note_episode(self, event: Event) -> None:
        self._episodes.pop(event["id"], None)
        members = dict.fromkeys(member["id"] for member in event["incidents"])
        if larger := event.get("merged_into"):
            self.merged_into[event["id"]] = larger
            self._members[larger] |= self._members.pop(event["id"], {}) | members
            return
        self._members[event["id"]] |= members
        start, end = milliseconds(event["start"]), milliseconds(event["time"])
        self._episodes[event["id"]] = Episode(
            event["id"],
            event["severity"],
            event["title"],
            start,
            end,
            event["score"],
            event["keys"],
            event["key_count"],
            event["incident_count"],
            open=event["status"] != "closed",
            weight=weight(event["score"], end - start),
        )
        if len(self._episodes) > self._episodes_room:
            kept = heapq.nlargest(MAX_LISTED, self._episodes.values(), key=_standing)
            kept += [each for each in self._episodes.values() if each.open]
            for name in self._episodes.keys() - {each.id for each in kept}:
                del self._episodes[name], self._members[name]
                self.episodes_left_out += 1
            self._episodes_room = len(self._episodes) + MAX_LISTED

    def incidents(self) -> list[Incident]:
        """The worst first."""
        return _worst([*self._closed, *(i for each in self._open.values() for i in each.values())])

    def episodes(self, incidents: list[Incident]) -> list[Episode]:
        """The worst first. Their incidents know best how high they went, and for how long."""
        for name, members in self._membership(incidents).items():
            episode = self._episodes[name]
            episode.incidents = [member.id for member in members]
            if members:
                ends = [member.end for member in members]
                whole = len(members) >= episode.incident_count
                episode.start = min(episode.start, *(member.start for member in members))
                episode.end = max(ends if whole else [*ends, episode.end])
                episode.score = max(member.score for member in members)
                episode.weight = round(math.hypot(*(member.weight for member in members)), 3)
                episode.incident_count = max(episode.incident_count, len(members))
                episode.key_count = max(episode.key_count, len({each.key for each in members}))
        return sorted(self._episodes.values(), key=_standing, reverse=True)

    def _membership(self, incidents: list[Incident]) -> dict[str, list[Incident]]:
        """Events leave out the weakest incidents, and those since an episode was last updated.

        These go to their key's episode of that time, or else to the storm of that time.
        """
        named = {member: name for name in self._episodes for member in self._members[name]}
        with_room: defaultdict[str | None, list[Episode]] = defaultdict(list)  # by key
        for episode in sorted(self._episodes.values(), key=attrgetter("start"), reverse=True):
            if episode.open or len(self._members[episode.id]) < episode.incident_count:
                for key in episode.keys:
                    with_room[key].append(episode)
                if episode.key_count > 1:
                    with_room[None].append(episode)
        members: dict[str, list[Incident]] = {name: [] for name in self._episodes}
        for incident in incidents:
            if incident.id in named:
                members[named[incident.id]].append(incident)
                continue
            own, storms = (
                [each for each in with_room[key] if _is_during(incident, each)]
                for key in (incident.key, None)
            )
            if own or len(storms) == 1:
                members[(own or storms)[0].id].append(incident)
        return members


def _is_during(incident: Incident, episode: Episode) -> bool:
    return incident.end >= episode.start and (episode.open or incident.start <= episode.end)


def _standing(episode: Episode) -> tuple[bool, bool, float]:
    return episode.severity == "critical", episode.severity == "warning", episode.weight


def _worst(incidents: list[Incident]) -> list[Incident]:
    return heapq.nlargest(MAX_LISTED, incidents, key=attrgetter("weight"))


def _opening(event: Event, key: str) -> Incident:
    start = end = milliseconds(event.get("start") or event["time"])
    score = event["score"]
    if event["kind"] == "silent":  # it began with the last reading, and was noticed later
        start, score = start - round(1000 * (event["value"] or 0)), SILENCE_SCORE
    return Incident(
        event["id"],
        key,
        event["kind"],
        [event["field"]] if event["field"] else event.get("fields", []),
        start,
        end,
        None if event["kind"] == "silent" else event["value"],
        event["reason"],
        score,
        joint=not event["field"] and bool(event.get("fields")),
        open=True,
        limit_time=milliseconds(event["limit_time"]) if event.get("limit_time") else None,
        weight=weight(score, end - start),
    )


def _closing(incident: Incident, event: Event) -> Incident:
    incident.open = False
    incident.end = milliseconds(event["start"]) + round(1000 * event["duration_seconds"])
    incident.readings, incident.ending = event["readings"], event.get("end")
    if incident.kind != "silent":
        incident.score = event["peak"]["score"]
        incident.peak_time = milliseconds(event["peak"]["time"])
        incident.peak_value = event["peak"]["value"]
    incident.weight = weight(incident.score, incident.end - incident.start)
    return incident
