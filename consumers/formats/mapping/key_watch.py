"""Notices keys that do not name sensors: an id that is new each time, or one for many sensors.

What it has seen is lost in a restart, so it only advises, and never decides how a record is read.
"""

from oddwatch.consumers.formats.table import Decoded, quote
from oddwatch.operators.readings import Readings

MANY_KEYS = 1000
_FEW = 20
_REMEMBERED_KEYS = 500_000
_SAMPLE_ROWS = 1000

NAME_THE_KEY = (
    'Name the field that identifies the sensor with the setting `key`; "@key" means the Kafka key '
    "or the file's name."
)


class KeyWatch:
    def __init__(self) -> None:
        self.shared: str | None = None  # advice, if a key seems to cover several sensors
        self._regular: set[str] = set()
        self._once: dict[str, None] = {}  # in order of coming
        self._sample: set[tuple[str, float, str]] = set()
        self._sampled = 0

    def count(self, decoded: Decoded) -> bool:
        """Takes keys that no setting names. Returns whether none of them had come before."""
        keys, regular, once = decoded.readings.keys, self._regular, self._once
        if regular.issuperset(keys):
            return False
        if len(once) + len(regular) > _REMEMBERED_KEYS:
            once.clear()
            regular.clear()
        all_new = True
        # The rows of one record count as one coming.
        for key, _ in dict.fromkeys(zip(keys, decoded.sources.tolist(), strict=True)):
            if key in regular or key in once:
                once.pop(key, None)
                regular.add(key)
                all_new = False
            else:
                once[key] = None
        return all_new

    def sample(self, readings: Readings, *, timed: bool = True) -> None:
        """Takes the first rows. Times that are not their own say nothing, so are numbered."""
        if self._sampled == _SAMPLE_ROWS:
            return
        for row in range(min(_SAMPLE_ROWS - self._sampled, len(readings))):
            if readings.texts and readings.starts[row] == readings.starts[row + 1]:
                field = readings.texts[row][0][0]
            else:
                field = readings.field_names[readings.fields[readings.starts[row]]]
            time = readings.times[row] if timed else self._sampled
            self._sample.add((readings.keys[row], time, field))
            self._sampled += 1
        self.shared = self._find_shared()

    def advice(self) -> list[str]:
        return list(filter(None, [self.ever_new(_FEW), self.shared]))

    def ever_new(self, at_least: int = MANY_KEYS) -> str | None:
        if len(self._once) < max(at_least, 3 * len(self._regular)):
            return None
        example = quote(next(reversed(self._once)))
        return (
            f"{len(self._once):,} keys, such as {example}, have come only once. That is no fault "
            "in a fleet's first round. But if `id` or the Kafka key is new in every message, "
            f"nothing can be learned. {NAME_THE_KEY}"
        )

    def _find_shared(self) -> str | None:
        if self._sampled < _FEW or len(self._sample) > 0.6 * self._sampled:
            return None
        return (
            f"Many readings share both their series and their time. If a key such as "
            f"{quote(min(self._sample)[0])} covers several sensors, name what tells them apart "
            "with the setting `key` or `metric`."
        )
