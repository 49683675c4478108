"""The readings around an incident, as the evidence topic holds them."""

import math
from typing import TYPE_CHECKING, Any

import msgspec

from oddwatch.consumers.records.outputs import Output

if TYPE_CHECKING:
    from oddwatch.operators.detector import Detector

Numbers = list[float | None]

BAND_STEPS = 1000  # the band is rounded to about this fraction of its narrowest width
SILENT_FIELDS = 3  # of a key that falls silent, since a whole fleet may do so at once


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
    """Keyed as the incident's events are."""
    return Output("evidence", found["key"].encode(), msgspec.json.encode(shortened(found)))


def records_of(event: dict[str, Any], detector: "Detector") -> list[Output]:
    """For an event that no reading caused, as when a key falls silent or a mute ends a fault."""
    if event["key"] not in detector:
        return []
    known = detector.fields(event["key"])
    named = [event["field"]] if event["field"] else event.get("fields", known[:SILENT_FIELDS])
    fields = [field for field in named if field in known]
    return list(map(record, detector.evidence(event | {"field": None, "fields": fields})))


def shortened(found: dict[str, Any]) -> Evidence:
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
    return Evidence(**found)
