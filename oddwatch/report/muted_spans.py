"""When the mutes in the settings held for a series, by the rules that the detector goes by."""

from functools import cache

import numpy as np

from oddwatch.operators.rules import DAY, Rulebook, muted_for
from oddwatch.operators.settings import DetectionSettings

MAX_DAYS = 3660  # the latest, of a mute that repeats


class Schedule:
    def __init__(self, settings: DetectionSettings) -> None:
        self._book = Rulebook(settings)
        self._of_rule = cache(self._periods)

    def periods(self, key: str, field: str, first_ms: int, last_ms: int) -> list[tuple[int, int]]:
        """The starts and ends, in epoch ms, of those that overlap a span."""
        if not self._book.settings.mutes:
            return []
        days = int(first_ms / 1000 // DAY) - 2, int(last_ms / 1000 // DAY) + 2
        found = self._of_rule(self._book.find(key, field), *days)
        return [(start, end) for start, end in found if start <= last_ms and end > first_ms]

    def _periods(self, number: int, first_day: int, last_day: int) -> list[tuple[int, int]]:
        book, rule = self._book, self._book.rules[number]
        midnights = DAY * np.arange(max(first_day, last_day - MAX_DAYS), last_day)

        def offsets(times: np.ndarray) -> np.ndarray:
            return book.utc_offsets(times)[rule["zone"]]

        found = set()
        for mute in book.mutes[rule["first_mute"] : rule["end_mute"]]:
            starts = np.array([mute["start"]])
            if mute["days"]:  # it may start on any day, and the rules say on which it does
                local = midnights + mute["start"]
                starts = local - offsets(local - offsets(local))
            for start, offset in zip(starts.tolist(), offsets(starts).tolist(), strict=True):
                if length := muted_for(rule, book.mutes, start, offset):
                    found.add((round(1000 * start), round(1000 * (start + length))))
        return sorted(found)
