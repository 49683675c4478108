"""The one view of the fleet: notes in, and episodes out. Time is an argument."""

import hashlib
import heapq
import math
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple, TypeAlias

from oddwatch.operators.episodes import storms
from oddwatch.operators.episodes.key_episode import KeyEpisode, Told, Trait, is_silence
from oddwatch.operators.episodes.notes import (
    CRITICAL,
    WARNING,
    Census,
    Closed,
    Forgotten,
    Note,
    Opened,
    Passed,
    Rose,
)
from oddwatch.operators.episodes.storms import Onsets, Storm
from oddwatch.operators.episodes.wording import Episode, describe

# News waits this long for the rest of its key's incidents, and for other keys.
HOLD_SECONDS = 8.0
# It waits longer while keys keep coming at a pace that will make a storm, but never beyond this.
MAX_HOLD_SECONDS = 300.0
MAX_OPENING_SECONDS = 60.0  # for a storm that is certain
GAPS = 8  # usual gaps between keys that pass before they are taken to have stopped coming
BURST_SECONDS = 1.0

Kept: TypeAlias = KeyEpisode | Storm | Census


class OpenEpisode(NamedTuple):
    id: str
    key: str | None  # None for a storm
    told: Told


@dataclass(slots=True)
class _Members:
    episodes: list[KeyEpisode] = field(default_factory=list)
    keys: set[str] = field(default_factory=set)
    unfinished: int = 0


class Gatherer:
    """Give it notes with `take`, and collect events with `advance`.

    All that it knows is in `kept`, and `changed` names the entries that differ from the last time
    it was cleared. A gatherer made from the same entries goes on in the same way.
    """

    def __init__(self, kept: Iterable[Kept] = ()) -> None:
        self.kept: dict[str, Kept] = {}
        self.changed: set[str] = set()
        self.fleet = Census(0, 0, 0.0, {})
        self._episodes: dict[str, KeyEpisode] = {}
        self._of_key: dict[str, list[KeyEpisode]] = {}  # those that are not over
        self._storms: dict[str, tuple[Storm, _Members]] = {}
        self._onsets = Onsets()
        self._due: list[tuple[float, str]] = []
        self._quiet: dict[str, KeyEpisode] = {}  # those whose incidents are all closed
        self._events: list[Episode] = []
        for each in sorted(kept, key=lambda each: isinstance(each, KeyEpisode)):
            self._keep(each)
        self.changed.clear()

    def take(self, note: Note, now: float) -> bool:
        """Returns whether the note first brings a key's episode to `warning` by its readings."""
        if isinstance(note, Census):
            self._keep(note)
            return False
        for episode in list(self._of_key.get(note.key, ())):
            if isinstance(note, Forgotten):
                episode.quiet_until = episode.time
                self._finish(episode, now)
            elif not episode.open and (
                note.time >= episode.quiet_until
                if isinstance(note, Passed)
                else isinstance(note, Opened) and note.time > episode.quiet_until
            ):
                self._finish(episode, now)
        if isinstance(note, Opened):
            return self._open(note, now)
        if isinstance(note, Rose):
            return self._raise(note, now)
        if isinstance(note, Closed):
            self._close(note, now)
        return False

    def lapse(self, now: float) -> None:
        """End the quiet spells that have passed by this clock, though no reading has said so."""
        for episode in [each for each in self._quiet.values() if each.lapses_at <= now]:
            self._finish(episode, now)

    def advance(self, now: float) -> list[Episode]:
        """The events that are due."""
        while self._due and self._due[0][0] <= now:
            at, name = heapq.heappop(self._due)
            due = self.kept.get(name)
            if isinstance(due, KeyEpisode | Storm) and due.due_at == at:
                due.due_at = None
                self.changed.add(name)
                if isinstance(due, Storm):
                    self._review_storm(due, at)
                else:
                    self._review(due, at)
        events, self._events = self._events, []
        return events

    def open_episodes(self) -> Iterator[OpenEpisode]:
        for name, kept in self.kept.items():
            if not isinstance(kept, Census) and kept.told is not None:
                yield OpenEpisode(name, getattr(kept, "key", None), kept.told)

    def _keep(self, kept: Kept) -> None:
        name = f"shard {kept.shard}" if isinstance(kept, Census) else kept.id
        before = self.kept.get(name)
        self.kept[name] = kept
        self.changed.add(name)
        if isinstance(kept, Census):
            self._recount(kept, before if isinstance(before, Census) else Census(0, 0, 0.0, {}))
            return
        if kept.due_at is not None:
            heapq.heappush(self._due, (kept.due_at, name))
        if isinstance(kept, Storm):
            self._storms[name] = kept, _Members()
            return
        self._episodes[name] = kept
        self._onsets.add(kept)
        if not kept.is_over:
            self._of_key.setdefault(kept.key, []).append(kept)
        if kept.incident_count and not (kept.open or kept.is_over):
            self._quiet[name] = kept
        if kept.storm in self._storms:
            self._enlist(kept, kept.storm)
        elif kept.storm is not None:  # its storm's record was damaged
            kept.storm = None
            self._look_at(kept, kept.seen_at)

    def _recount(self, shard: Census, before: Census) -> None:
        groups = Counter(self.fleet.groups) + Counter(shard.groups) - Counter(before.groups)
        self.fleet.keys += shard.keys - before.keys
        self.fleet.incidents_per_month += shard.incidents_per_month - before.incidents_per_month
        self.fleet.groups = dict(groups)

    def _drop(self, kept: KeyEpisode | Storm) -> None:
        del self.kept[kept.id]
        self.changed.add(kept.id)
        if isinstance(kept, Storm):
            del self._storms[kept.id]
        else:
            del self._episodes[kept.id]
            self._onsets.discard(kept)

    def _new_id(self, seed: str) -> str:
        while (seed := hashlib.blake2b(seed.encode(), digest_size=8).hexdigest()) in self.kept:
            pass
        return seed

    def _look_at(self, kept: KeyEpisode | Storm, at: float) -> None:
        self.changed.add(kept.id)
        if kept.due_at is None:
            kept.due_at = at
            heapq.heappush(self._due, (at, kept.id))

    def _open(self, note: Opened, now: float) -> bool:
        takers = (
            each for each in self._of_key.get(note.key, ()) if each.takes(note, self._traits(each))
        )
        episode = max(takers, key=lambda each: (each.time, each.start, each.id), default=None)
        if episode is None:
            name = self._new_id(note.incident.id)
            episode = KeyEpisode(
                name, note.key, note.groups, note.cadence_seconds, note.time, note.onset, now
            )
            episode.is_silence = is_silence(note.incident)
            self._keep(episode)
        elif is_silence(note.incident) and episode.storm is None:
            self._onsets.discard(episode)
            episode.is_silence, episode.onset = True, note.onset
            self._onsets.add(episode)
        episode.add(note)
        self._quiet.pop(episode.id, None)
        self._look_at(episode, now + HOLD_SECONDS)
        is_first = note.incident.kind == "limit" and not episode.has_risen
        episode.has_risen |= is_first
        return is_first

    def _traits(self, episode: KeyEpisode) -> set[Trait]:
        """Of its storm."""
        return self._storms[episode.storm][0].traits if episode.storm else set()

    def _raise(self, note: Rose, now: float) -> bool:
        episodes = self._of_key.get(note.key)
        if not episodes:
            return False
        episode = max(episodes, key=lambda each: (not all(each.open.values()), each.time, each.id))
        severity = CRITICAL if max(self.fleet.keys, 1) <= note.pages_up_to_keys else WARNING
        is_first = not episode.has_risen
        if is_first or severity > episode.severity:
            episode.severity, episode.has_risen = max(severity, episode.severity), True
            episode.time = max(episode.time, note.time)
            self._look_at(episode, now + HOLD_SECONDS)
        return is_first

    def _close(self, note: Closed, now: float) -> None:
        for episode in self._of_key.get(note.key, ()):
            if note.id in episode.open:
                episode.end(note)
                self.changed.add(episode.id)
                if not episode.open:
                    episode.lapses_at = now + note.quiet_seconds
                    self._quiet[episode.id] = episode

    def _finish(self, episode: KeyEpisode, now: float) -> None:
        episode.is_over = True
        self._quiet.pop(episode.id, None)
        self._of_key[episode.key].remove(episode)
        if not self._of_key[episode.key]:
            del self._of_key[episode.key]
        if episode.storm is None:
            self._look_at(episode, now)
            return
        self.changed.add(episode.id)
        storm, members = self._storms[episode.storm]
        members.unfinished -= 1
        if not members.unfinished:
            self._look_at(storm, now)

    def _review(self, episode: KeyEpisode, now: float) -> None:
        if episode.storm is None:
            self._seek_storm(episode, now)
        if episode.storm is not None:
            return
        if episode.told is None and (until := self._brewing_until(episode)) > now:
            self._look_at(episode, until)
            return
        self._tell(episode, episode.severity, episode.incident_count, [episode])
        if episode.is_over:
            self._say("closed", episode.id, episode.severity, [episode])
            self._drop(episode)

    def _tell(
        self, kept: KeyEpisode | Storm, severity: int, size: int, members: list[KeyEpisode]
    ) -> None:
        told, is_over = kept.told, all(each.is_over for each in members)
        if told is None or severity > told.severity or (size >= 2 * told.size and not is_over):
            self._say("updated" if told else "open", kept.id, severity, members)
            start = min(each.start for each in members)
            kept.told = Told(severity, size, self._events[-1]["title"], start)

    def _say(self, status: str, name: str, severity: int, members: list[KeyEpisode]) -> None:
        time = max(each.quiet_until if status == "closed" else each.time for each in members)
        self._events.append(describe(name, status, severity, members, time))

    def _merger(
        self, kept: KeyEpisode | Storm, members: list[KeyEpisode], into: Storm
    ) -> list[Episode]:
        """The event that closes it, if it was ever told."""
        told, kept.told = kept.told, None
        if told is None:
            return []
        time = max(each.time for each in members)
        return [
            describe(kept.id, "closed", told.severity, members, time) | {"merged_into": into.id}
        ]

    def _near(self, episode: KeyEpisode, reach: float, group: str | None) -> list[KeyEpisode]:
        near = map(self._episodes.__getitem__, self._onsets.near(episode, reach))
        return [each for each in near if group is None or (group in each.groups and not each.storm)]

    def _seek_storm(self, episode: KeyEpisode, now: float) -> None:
        """The whole fleet comes first, so that an outage of many groups is one storm."""
        for group in (None, *episode.groups):
            reach = storms.reach_seconds(episode)
            chance = storms.by_chance(self.fleet, episode, group, reach)
            for storm, _ in list(self._storms.values()):
                if storm.group != group:
                    continue
                if storm.overtakes(episode):
                    self._join(storm, [episode], now)
                    return
                if storm.reaches(episode, episode.onset):
                    near = self._near(episode, reach, group)
                    near = [each for each in near if storm.reaches(each, each.onset)]
                    if episode in (joiners := storms.fitting(near, storm.traits, chance)):
                        storm.spread(joiners, chance)
                        self._join(storm, joiners, now)
                        return
            for readings in storms.REACH_READINGS:
                if self._form(episode, group, storms.reach_seconds(episode, readings), now):
                    return

    def _form(self, episode: KeyEpisode, group: str | None, reach: float, now: float) -> bool:
        chance = storms.by_chance(self.fleet, episode, group, reach)

        def are_many(episodes: list[KeyEpisode]) -> bool:
            keys = len({each.key for each in episodes})
            return storms.is_storm(keys, self.fleet, group, chance, reach)

        # Counting them is quick, and in a large fleet nearly always settles it.
        most = self._onsets.count_near(episode, reach)
        if not storms.is_storm(most, self.fleet, group, chance, reach):
            return False
        if not are_many(near := self._near(episode, reach, group)):
            return False
        traits = storms.common_traits(near)
        if not are_many(joiners := storms.fitting(near, traits, chance)):
            return False
        onsets = [each.onset for each in joiners]
        name = self._new_id(f"storm {joiners[0].id}")
        storm = Storm(name, episode.is_silence, group, traits, min(onsets), max(onsets), now)
        seen = [each.seen_at for each in joiners]
        # Keys that are still coming get one reading's time, up to a limit, to be counted.
        wait = HOLD_SECONDS + min(episode.cadence_seconds, MAX_OPENING_SECONDS)
        storm.overdue_at = now + wait * (_expected_until(seen, episode.cadence_seconds) > now)
        self._keep(storm)
        self._join(storm, joiners, now)
        return episode.storm is not None

    def _join(self, storm: Storm, joiners: list[KeyEpisode], now: float) -> None:
        mergers = []
        for episode in reversed(joiners):
            if storm.traits.isdisjoint(episode.traits) and len(storm.traits) < storms.MAX_TRAITS:
                storm.traits |= episode.traits
            if episode.storm is None:
                mergers += self._merger(episode, [episode], storm)
                self._enlist(episode, storm.id)
            elif episode.storm != storm.id:
                lesser, members = self._storms[episode.storm]
                mergers += self._merger(lesser, members.episodes, storm)
                self._drop(lesser)
                for member in members.episodes:
                    self._enlist(member, storm.id)
        storm.grown_at = now
        if mergers and storm.told is None:  # no alert may end before the one that replaces it
            storm.overdue_at = now
            self._review_storm(storm, now)
        self._events += mergers
        self._look_at(storm, now)

    def _enlist(self, episode: KeyEpisode, name: str) -> None:
        storm, members = self._storms[name]
        episode.storm = name
        self.changed.add(episode.id)
        members.episodes.append(episode)
        members.keys.add(episode.key)
        members.unfinished += not episode.is_over
        if storm.group is None:
            self._onsets.discard(episode)

    def _review_storm(self, storm: Storm, now: float) -> None:
        members = self._storms[storm.id][1]
        size, told = len(members.keys), storm.told
        if told is not None and members.unfinished and size < 2 * told.size:
            return
        if told is None or members.unfinished:
            # One event says more than five, so it waits for the storm to stop growing.
            if storm.overdue_at is None:
                storm.overdue_at = now + max(MAX_HOLD_SECONDS, members.episodes[0].cadence_seconds)
            pause = HOLD_SECONDS + GAPS * (storm.last - storm.first) / size
            if (until := min(storm.grown_at + pause, storm.overdue_at)) > now:
                self._look_at(storm, until)
                return
        storm.overdue_at = None
        self._tell(storm, CRITICAL, size, members.episodes)
        if members.unfinished:
            return
        # Keys that were quick to recover must not close it while others are still starting.
        if storm.grown_at + HOLD_SECONDS > now:
            self._look_at(storm, storm.grown_at + HOLD_SECONDS)
            return
        self._say("closed", storm.id, CRITICAL, members.episodes)
        self._drop(storm)
        for episode in reversed(members.episodes):
            self._drop(episode)

    def _brewing_until(self, episode: KeyEpisode) -> float:
        """Slow keys that fail together are heard of one by one. The third waits for a tenth."""
        reach = min(storms.reach_seconds(episode), MAX_HOLD_SECONDS)
        chance = storms.by_chance(self.fleet, episode, None, reach)
        if self._onsets.count_near(episode, reach) < 3 + 10 * chance // 1:
            return -math.inf
        seen = [each.seen_at for each in self._near(episode, reach, None)]
        return min(_expected_until(seen, episode.cadence_seconds), episode.seen_at + reach)


def _expected_until(seen: list[float], cadence_seconds: float) -> float:
    """When another key would all but surely have come, if they were still coming."""
    spread = max(seen) - min(seen)
    # A few that happen to come close together say little of the pace. One burst says it is over.
    least = cadence_seconds / 10 if spread > BURST_SECONDS else 0.0
    return max(seen) + max(GAPS * spread / max(len(seen) - 1, 1), least)
