"""The sentence that tells an operator what an event is about."""

import math
from itertools import pairwise
from typing import Any, NamedTuple

from oddwatch.operators import incidents, views


class Finding(NamedTuple):
    """A FINDING record, field for field."""

    time: float
    value: float
    score: float
    expected: float
    low: float
    high: float
    measure: float
    usual: float
    view: int
    side: int
    culprits: Any


def span(seconds: float) -> str:
    """A duration in its largest fitting unit."""
    for unit, length in (("days", 86400), ("hours", 3600), ("minutes", 60)):
        if seconds >= 2 * length:
            return f"{round(seconds / length, 1):g} {unit}"
    return "1 second" if round(seconds, 2) == 1 else f"{seconds:.3g} seconds"


def _numbers(*numbers: float) -> list[str]:
    """As few digits as tell these numbers apart, and at least three."""
    ordered = sorted({number for number in numbers if math.isfinite(number)})
    gaps = [after - before for before, after in pairwise(ordered)]
    digits = 6
    if gaps and math.isfinite(max(gaps)):
        size = sorted(map(abs, ordered))[len(ordered) // 2] or max(gaps)
        digits = min(max(3, 2 + math.ceil(math.log10(size) - math.log10(min(gaps)))), 12)
    rounded = [float(f"{number:.{digits}g}") for number in numbers]
    return [f"{number:{',' * (abs(number) >= 1e5)}.15g}" for number in rounded]


def _outlier(finding: Finding) -> str:
    value, low, high = _numbers(finding.value, finding.low, finding.high)
    measure, usual = _numbers(finding.measure, finding.usual)
    band = low if low == high else f"{low} to {high}"
    side = "above" if finding.side > 0 else "below"
    if finding.view == views.SPREAD:
        more = "more" if finding.measure > finding.usual else "less"
        return f"readings vary far {more} than usual: by about {measure}, against {usual}"
    if finding.view == views.RATE:
        return f"the count rises by {measure} a reading, where about {usual} is usual"
    if finding.view == views.SHAPE:
        return f"the last readings, ending at {value}, have a shape that this series has not shown"
    if finding.view == views.ORDER:
        before, after, usual = _numbers(finding.measure, finding.value, finding.usual)
        return f"went from {before} to {after}; from there it usually goes to about {usual}"
    if finding.low <= finding.value <= finding.high:
        if finding.view == views.LEVEL:
            return f"{value} lies between the values that this series usually takes"
        return f"recent readings average {measure}, {side} the expected {usual}"
    side = "above" if finding.value > finding.high else "below"
    if finding.view == views.LEVEL:
        return f"{value} is far {side} the usual {band}"
    return f"{value} is {side} the {band} expected at this time"


def reason(kind: int, finding: Finding, culprits: list[str]) -> str:
    if kind == incidents.SILENT:
        every = span(finding.expected).removeprefix("1 ")
        usual = f"; it usually reports every {every}" if finding.expected else ""
        return f"no reading for {span(finding.value)}{usual}"
    if kind == incidents.STUCK:
        return (
            f"stuck at {finding.value:.12g} for {finding.measure:.0f} readings; "
            f"it usually changes within {finding.usual:.0f}"
        )
    if kind == incidents.DRIFT and culprits:
        return f"the relation of {' and '.join(culprits)} has changed, and is being learned afresh"
    if kind == incidents.DRIFT:
        measure, usual = _numbers(finding.measure, finding.usual)
        what = {views.SPREAD: "spread", views.RATE: "rise in a second"}.get(finding.view, "level")
        return f"the {what} has moved from about {usual} to about {measure}, which is now normal"
    if culprits:
        value, expected = _numbers(finding.value, finding.expected)
        return (
            f"{' and '.join(culprits)} {'are' if culprits[1:] else 'is'} out of step with the "
            f"key's usual pattern: {culprits[0]} is {value} where about {expected} would fit"
        )
    return _outlier(finding)


def closing_reason(kind: int, opening: str, readings: int, duration: float, peak: float) -> str:
    if kind == incidents.DRIFT:
        return opening
    if kind == incidents.SILENT:
        return f"the silence is over after {span(peak)}"
    length = "1 reading" if readings == 1 else f"{readings} readings in {span(duration)}"
    return f"over after {length}: {opening}"
