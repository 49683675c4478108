"""The readings around an incident, as the evidence topic holds them."""

import math
from typing import Any

import msgspec

from oddwatch.consumers.records.outputs import Output

Numbers = list[float | None]

BAND_STEPS = 1000  # the band is rounded to about this fraction of its narrowest width


class Evidence(msgspec.Struct):
    """A later record with the same `id` and `field` takes the place of an earlier one."""

    schema: int
    id: str
    key: str
    field: str
    time: Numbers  # epoch seconds
    value: Numbers
    expected: Numbers
    low: Numbers
    high: Numbers

    def __post_init__(self) -> None:
        columns = (self.time, self.value, self.expected, self.low, self.high)
        if len(set(map(len, columns))) > 1:
            raise ValueError("the columns differ in length")


def record(found: dict[str, Any]) -> Output:
    """Readings stay exact. The band loses the digits that would be most of the record."""
    edges = zip(found["low"], found["high"], strict=True)
    widths = (high - low for low, high in edges if low is not None and high is not None)
    step = min(filter(None, widths), default=0.0) / BAND_STEPS
    if 0 < step < math.inf:
        digits = -math.floor(math.log10(step))
        found = found | {
            name: [number and round(number, digits) for number in found[name]]
            for name in ("expected", "low", "high")
        }
    return Output("evidence", found["key"].encode(), msgspec.json.encode(found))
