"""What Sparkplug's birth certificates said, which later messages leave out."""

from collections.abc import Mapping
from typing import NamedTuple

_GENERATIONS = 3  # so that messages read again after a rebirth still find theirs
_MOST_DEVICES = 100_000


class Birth(NamedTuple):
    time_ms: int
    names: dict[int, str]  # by alias
    types: dict[str, int]  # by name, of the signed integers alone


class Births:
    def __init__(self) -> None:
        self.known: dict[str, list[Birth]] = {}  # for each node or device, oldest first
        self.unsaved: set[str] = set()
        self.missed: set[str] = set()  # devices that used an alias which no birth explains

    def add(self, device: str, birth: Birth) -> None:
        before = self.find(device, birth.time_ms)
        if (before[1:] if before else ({}, {})) != birth[1:] and len(self.known) < _MOST_DEVICES:
            self.merge({device: [birth]})
            self.unsaved.add(device)

    def merge(self, stored: Mapping[str, list[Birth]]) -> None:
        for device, births in stored.items():
            by_time = {birth.time_ms: birth for birth in (*self.known.get(device, ()), *births)}
            self.known[device] = [by_time[time] for time in sorted(by_time)[-_GENERATIONS:]]

    def find(self, device: str, time_ms: int) -> Birth | None:
        """The last before this time. A device whose clock was set back goes by its latest."""
        births = self.known.get(device)
        if not births:
            return None
        return next((each for each in reversed(births) if each.time_ms <= time_ms), births[-1])
