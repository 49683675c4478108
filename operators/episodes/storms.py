"""When many keys have gone wrong together, and which of them belong to the storm."""

import math
from bisect import bisect_left, bisect_right, insort
from collections import Counter
from collections.abc import Collection

from msgspec import Struct

from oddwatch.operators.episodes.key_episode import KeyEpisode, Told, Trait
from oddwatch.operators.episodes.notes import Census

MIN_KEYS = 10
# How far apart the keys of a storm may start. In a large fleet chance alone fills the wider
# reach, and the narrow one then shows what began at the very same reading.
REACH_READINGS = (3.0, 0.5)
MIN_REACH_SECONDS = 5.0
FALSE_STORMS_PER_MONTH = 0.05
SLACK = 3.0  # real keys go wrong more often than their settings allow
SILENCES_PER_MONTH = 0.3  # of one key, before the slack
STRAYS = 2  # keys that share nothing with a storm and can still be taken for coincidence
MAX_TRAITS = 100
MONTH_SECONDS = 30 * 86400


class Storm(Struct, array_like=True, tag=1, gc=False):
    """Its members name it. `first` and `last` are the onsets between which it was spreading."""

    id: str
    is_silence: bool
    group: str | None  # that it is confined to
    traits: set[Trait]
    first: float
    last: float
    grown_at: float
    later_keys: int = 0  # that have joined since `last` moved
    told: Told | None = None
    due_at: float | None = None
    overdue_at: float | None = None

    def reaches(self, episode: KeyEpisode, onset: float) -> bool:
        reach = reach_seconds(episode)
        return (
            episode.is_silence == self.is_silence
            and self.first - reach <= onset <= self.last + reach
            and (self.group is None or self.group in episode.groups)
        )

    def overtakes(self, episode: KeyEpisode) -> bool:
        """Whether it has hit a key whose episode began earlier, with some lesser trouble."""
        return (
            episode.renewal is not None
            and not self.reaches(episode, episode.onset)
            and self.reaches(episode, episode.renewal)
            and not self.traits.isdisjoint(episode.traits)
        )

    def spread(self, joiners: Collection[KeyEpisode], by_chance: float) -> None:
        """Only more keys than chance gives keep it spreading, or it would never stop."""
        onsets = [each.onset for each in joiners]
        self.later_keys += sum(onset > self.last for onset in onsets)
        if self.later_keys > 2 * by_chance:
            self.last, self.later_keys = max(self.last, *onsets), 0


class Onsets:
    """Open episodes that a storm could still take, by when they began."""

    def __init__(self) -> None:
        self._sorted: list[tuple[bool, float, str]] = []

    def add(self, episode: KeyEpisode) -> None:
        insort(self._sorted, (episode.is_silence, episode.onset, episode.id))

    def discard(self, episode: KeyEpisode) -> None:
        entry = episode.is_silence, episode.onset, episode.id
        at = bisect_left(self._sorted, entry)
        if self._sorted[at : at + 1] == [entry]:
            del self._sorted[at]

    def near(self, episode: KeyEpisode, seconds: float) -> list[str]:
        return [name for *_, name in self._sorted[slice(*self._span(episode, seconds))]]

    def count_near(self, episode: KeyEpisode, seconds: float) -> int:
        first, end = self._span(episode, seconds)
        return end - first

    def _span(self, episode: KeyEpisode, seconds: float) -> tuple[int, int]:
        first, end = (
            find(self._sorted, (episode.is_silence, episode.onset + way), key=lambda each: each[:2])
            for find, way in ((bisect_left, -seconds), (bisect_right, seconds))
        )
        return first, end


def reach_seconds(episode: KeyEpisode, readings: float = REACH_READINGS[0]) -> float:
    return readings * max(episode.cadence_seconds, MIN_REACH_SECONDS / REACH_READINGS[0])


def by_chance(fleet: Census, episode: KeyEpisode, group: str | None, reach: float) -> float:
    """How many keys of a healthy fleet, or group, would start this near to an episode."""
    monthly = fleet.keys * SILENCES_PER_MONTH if episode.is_silence else fleet.incidents_per_month
    return SLACK * monthly * _share(fleet, group) * 2 * reach / MONTH_SECONDS


def is_storm(keys: int, fleet: Census, group: str | None, chance: float, reach: float) -> bool:
    most = max(fleet.groups.get(group, MIN_KEYS * 2) // 2 + 1, 2) if group else MIN_KEYS
    if keys < min(MIN_KEYS, most) or keys <= 2 * chance:
        return False
    # Starts are taken as a Poisson process. Each group has its share of the false storms.
    log_chance = keys * math.log(max(chance, 1e-300)) - chance - math.lgamma(keys + 1)
    tries = keys * MONTH_SECONDS / (2 * reach) / _share(fleet, group)
    return log_chance + math.log(tries) < math.log(FALSE_STORMS_PER_MONTH)


def common_traits(episodes: Collection[KeyEpisode]) -> set[Trait]:
    counts = Counter(trait for episode in episodes for trait in episode.traits)
    return {trait for trait, count in counts.items() if count > max(1, len(episodes) / 10)}


def fitting(episodes: list[KeyEpisode], traits: set[Trait], chance: float) -> list[KeyEpisode]:
    """Those with one of the traits, or all of them if the rest are too many for coincidence."""
    alike = [each for each in episodes if not traits.isdisjoint(each.traits)]
    return alike if len(episodes) - len(alike) <= STRAYS + chance else episodes


def _share(fleet: Census, group: str | None) -> float:
    return min(fleet.groups.get(group, 1) / max(fleet.keys, 1), 1.0) if group else 1.0
