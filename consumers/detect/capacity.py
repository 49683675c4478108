"""Which keys are kept when a worker holds `max_series`.

A fleet's first round looks just like an id that is new in every message, so both are let in. Only
a second row shows a key to be a sensor, and such a key takes the place of keys that sent just one.
Which those are is part of the saved models, so a restart gives them no fresh claim.
"""

import sys
from collections import Counter
from collections.abc import Iterable, Iterator

import numpy as np
from numpy.typing import NDArray

from oddwatch.consumers.detect.rows import Rows
from oddwatch.operators.detector import Detector
from oddwatch.operators.readings import OWNER_MARK, Readings
from oddwatch.operators.results import Results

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


class FullKeys:
    """Known keys that were refused a new field. Replay must refuse it too, but knows no cap.

    Such a key is saved with a mark, and gains no field in a replay from there. If it does gain one,
    it is saved again. So a key that is refused all day costs one snapshot.
    """

    def __init__(self, detector: Detector) -> None:
        self._detector = detector
        self._sizes: dict[str, int] = {}

    def __contains__(self, key: str) -> bool:
        return key in self._sizes

    def add(self, key: str) -> None:
        self._sizes[key] = len(self._detector.fields(key))

    def discard(self, key: str) -> None:
        self._sizes.pop(key, None)

    def changed(self, keys: list[str], results: Results) -> set[str]:
        """Those of these rows' keys that must now be saved."""
        refused = {keys[row] for row, _ in results.refused if results.slots[row] >= 0}
        met = self._sizes.keys() & keys if self._sizes else set()
        grown = {key for key in met if len(self._detector.fields(key)) != self._sizes[key]}
        for key in grown:
            self.discard(key)
        newly = refused - self._sizes.keys()
        for key in newly:
            self.add(key)
        return grown | newly

    def divide(self, rows: Rows) -> Iterator[tuple[int, Rows]]:
        """For a replay: a `max_series`, and the rows to score under it."""
        if self._sizes and (is_full := rows.among(self._sizes)).any():
            yield 0, rows.take(np.flatnonzero(is_full))
            rows = rows.take(np.flatnonzero(~is_full))
        yield sys.maxsize, rows

    def unscored(self, readings: Readings, refused: Iterable[int]) -> int:
        """How many readings these rows lost. A known key's row keeps its known fields."""
        known: dict[str, set[str]] = {}
        count = 0
        for row in refused:
            if (key := readings.keys[row]) not in known:
                known[key] = set(self._detector.fields(key) if key in self else ())
            codes = readings.fields[readings.starts[row] : readings.starts[row + 1]].tolist()
            names = (readings.field_names[code].partition(OWNER_MARK)[0] for code in codes)
            count += sum(name not in known[key] for name in names)
        return count
