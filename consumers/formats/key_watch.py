"""Notices keys that do not name sensors: an id that is new each time, or one for many sensors."""

from collections import OrderedDict

import numpy as np

from consumers.formats.table import Decoded, Reject, quote
from operators.readings import Readings

MANY_KEYS = 1000
_FEW_KEYS = 20
_SAMPLE_ROWS = 1000

_FIX = (
    'Name the field that identifies the sensor with the setting `key`; "@key" means the Kafka key '
    "or the file's name. If these keys are sensors, naming their field ends this check."
)


class KeyWatch:
    """For keys that no setting names.

    A large fleet's first round looks like ever-new ids too. So nothing is held back until keys
    seen once would take half of `max_series`, and then only a key's first row.
    """

    def __init__(self, max_series: int) -> None:
        self._room = max(max_series // 2, MANY_KEYS)
        self._memory = 4 * self._room
        self._regular: set[str] = set()
        self._once: OrderedDict[str, int] = OrderedDict()  # and the series that each was given
        self._taken = 0
        self._sample: set[tuple[str, float, str]] = set()
        self._sampled = 0

    def admit(self, decoded: Decoded) -> Decoded:
        readings, sources, rejects = decoded
        if self._regular.issuperset(readings.keys):
            return decoded
        # The rows of one record count as one coming.
        comings = list(zip(readings.keys, sources.tolist(), strict=True))
        series = dict(zip(comings, np.diff(readings.starts).tolist(), strict=True))
        fits = {coming: self._admit(coming[0], count) for coming, count in series.items()}
        kept = np.array([fits[coming] for coming in comings])
        if kept.all():
            return decoded
        reason = f"The key is new, and so were {self._room:,} series before it. {_FIX}"
        by_source = {at: Reject(at, "new_key", reason) for at in sources[~kept].tolist()}
        by_source |= {reject.index: reject for reject in rejects}
        rows = np.flatnonzero(kept)
        return Decoded(readings.take(rows), sources[rows], sorted(by_source.values()))

    def sample(self, readings: Readings) -> None:
        """Takes the first rows that have times of their own."""
        for row in range(min(_SAMPLE_ROWS - self._sampled, len(readings))):
            field = readings.field_names[readings.fields[readings.starts[row]]]
            self._sample.add((readings.keys[row], readings.times[row], field))
            self._sampled += 1

    def advice(self) -> list[str]:
        return list(filter(None, [self.ever_new(_FEW_KEYS), self.pooled()]))

    def ever_new(self, at_least: int = MANY_KEYS) -> str | None:
        if len(self._once) < max(at_least, 3 * len(self._regular)):
            return None
        example = quote(next(reversed(self._once)))
        return (
            f"{len(self._once):,} keys, such as {example}, have come only once. If `id` or the "
            f"Kafka key is new in every message, nothing can be learned. {_FIX}"
        )

    def pooled(self) -> str | None:
        if self._sampled < _SAMPLE_ROWS // 10 or len(self._sample) > 0.6 * self._sampled:
            return None
        return (
            f"Many readings share both their series and their time. If a key such as "
            f"{quote(min(self._sample)[0])} covers several sensors, name what tells them apart "
            "with the setting `key` or `metric`."
        )

    def _admit(self, key: str, series: int) -> bool:
        if key in self._regular:
            return True
        if key in self._once:
            self._taken -= self._once.pop(key)
            if len(self._regular) > self._memory:
                self._regular.clear()
            self._regular.add(key)
            return True
        if len(self._once) > self._memory:
            self._once.popitem(last=False)  # its series stay taken
        fits = self._taken < self._room
        self._once[key] = series * fits
        self._taken += series * fits
        return fits
