"""Who gets the room when a worker holds `max_series`.

A fleet's first round looks just like an id that is new in every message, so both are let in. Only
a second row shows a key to be a sensor, and such a key takes the room of keys that sent just one.
Which those are is part of the saved models, so a restart gives them no fresh claim.
"""

from collections import Counter

import numpy as np
from numpy.typing import NDArray

from operators.detector import Detector
from operators.readings import Readings

_REMEMBERED_KEYS = 50_000  # of a shard. A key that is not remembered waits for one more row.


class Room:
    def __init__(self, detector: Detector) -> None:
        self._detector = detector
        self._turned_away: set[str] = set()

    def trade(self, readings: Readings, refused: list[int]) -> tuple[list[str], NDArray[np.int64]]:
        """The keys to forget, and those of the refused rows that should then be tried again."""
        detector, keys = self._detector, readings.keys
        comings = Counter(keys[row] for row in refused if keys[row] not in detector)
        returning = {key for key, n in comings.items() if n > 1 or key in self._turned_away}
        if len(self._turned_away) > _REMEMBERED_KEYS:
            self._turned_away.clear()
        self._turned_away.update(comings)

        again = np.array([row for row in refused if keys[row] in returning], np.int64)
        fields = {keys[row]: readings.starts[row + 1] - readings.starts[row] for row in again}
        lacking = detector.series_count + sum(fields.values()) - detector.max_series
        leaving = []
        for key in detector.lone_keys() if returning else ():
            if lacking <= 0:
                break
            leaving.append(key)
            lacking -= len(detector.fields(key))
        return leaving, again if leaving else again[:0]
