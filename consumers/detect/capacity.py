"""Which keys are kept when a worker holds `max_series`.

A fleet's first round looks just like an id that is new in every message, so both are let in. Only
a second row shows a key to be a sensor, and such a key takes the place of keys that sent just one.
Which those are is part of the saved models, so a restart gives them no fresh claim.
"""

from collections import Counter

import numpy as np
from numpy.typing import NDArray

from oddwatch.operators.detector import Detector
from oddwatch.operators.readings import Readings

_REMEMBERED_KEYS = 50_000  # of a shard. A key that is not remembered waits for one more row.


class WaitingList:
    def __init__(self, detector: Detector) -> None:
        self._detector = detector
        self._turned_away: set[str] = set()

    def claims(self, readings: Readings, refused: list[int]) -> tuple[NDArray[np.int64], int]:
        """Those of the refused rows whose keys have come before, and the series that they lack."""
        detector, keys = self._detector, readings.keys
        comings = Counter(keys[row] for row in refused if keys[row] not in detector)
        returning = {key for key, n in comings.items() if n > 1 or key in self._turned_away}
        if len(self._turned_away) > _REMEMBERED_KEYS:
            self._turned_away.clear()
        self._turned_away.update(comings)
        rows = [row for row in refused if keys[row] in returning]
        fields = {
            keys[row]: max(readings.starts[row + 1] - readings.starts[row], 1) for row in rows
        }
        lacking = detector.series_count + sum(fields.values()) - detector.max_series
        return np.array(rows, np.int64), lacking if rows else 0
