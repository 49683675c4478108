"""The sentence that tells an operator what an event is about. It names what a chart shows."""

import math
from operator import sub
from typing import Any, NamedTuple

from oddwatch.operators.incidents import lifecycle
from oddwatch.operators.incidents.precedents import DAY, HOUR, WEEK
from oddwatch.operators.views import sample

FAR = 2.0  # times as much, or as little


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
    says: int
    of_rate: int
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
    ordered = sorted(set(filter(math.isfinite, numbers)))
    gaps = list(map(sub, ordered[1:], ordered))
    digits = 6
    if gaps and math.isfinite(widest := max(gaps)):
        size = sorted(map(abs, ordered))[len(ordered) // 2] or widest
        digits = min(max(3, 2 + math.ceil(math.log10(size) - math.log10(min(gaps)))), 12)
    return [_rounded(number, digits) for number in numbers]


def _rounded(number: float, digits: int) -> str:
    text = f"{number:.{digits}g}"
    if "e" not in text and abs(number) < 1e4:
        return text
    near = float(text) if math.isfinite(float(text)) else number
    return f"{near:{',' * (abs(near) >= 1e5)}.{15 if abs(near) < 1e15 else digits}g}"


def _outlier(finding: Finding) -> str:
    value, low, high = _numbers(finding.value, finding.low, finding.high)
    is_outside = finding.value < finding.low or finding.value > finding.high
    if is_outside and not finding.of_rate and finding.says not in (sample.ORDER, sample.QUIET):
        band = low if low == high else f"{low} to {high}"
        side = "above" if finding.value > finding.high else "below"
        return f"{value} is {side} the {band} expected at this time"
    measure, usual = _numbers(finding.measure, finding.usual)
    if finding.of_rate:
        if finding.measure < 0:
            return f"the count has fallen to {value}, where it usually rises by about {usual}"
        return f"the count rises by {measure} a reading, where about {usual} is usual"
    if finding.says == sample.ORDER:
        before, after, usual = _numbers(finding.measure, finding.value, finding.usual)
        return f"went from {before} to {after}; from there it usually goes to about {usual}"
    if finding.says in (sample.LOUD, sample.QUIET):
        larger, smaller = sorted((finding.measure, finding.usual), reverse=True)
        more = "far " * (larger >= FAR * smaller) + (
            "more" if larger == finding.measure else "less"
        )
        return f"readings vary {more} than usual: by about {measure}, against {usual}"
    if finding.says == sample.SHAPE:
        return f"the last readings, ending at {value}, have a shape that this series has not shown"
    if finding.says == sample.STAY:
        return (
            f"the last {finding.measure:.0f} readings have kept "
            f"{'above' if finding.side > 0 else 'below'} about "
            f"{_numbers(finding.usual, finding.value)[0]}, which this series usually crosses sooner"
        )
    side = "above" if finding.measure > finding.usual else "below"
    if finding.says == sample.MEAN:
        return f"the last readings average {measure}, having moved {side} the usual {usual}"
    if finding.usual != finding.expected:
        return f"{value} is {side} the {usual} that this series seldom passes"
    return f"{value} is unusual for this series at this time"


def _drift(finding: Finding, culprits: list[str]) -> str:
    if finding.says == sample.ROUTINE:
        period = {HOUR: "hour", DAY: "day", WEEK: "week"}[finding.usual]
        what = (
            " and ".join(culprits)
            or f"a change to about {_numbers(finding.value, finding.expected)[0]}"
        )
        return f"{what} has come at this time nearly every {period}, and is now a routine"
    if culprits:
        return f"the relation of {' and '.join(culprits)} has changed, and is being learned afresh"
    measure, usual = _numbers(finding.measure, finding.usual)
    what = (
        "spread"
        if finding.says == sample.LOUD
        else "rise in a second"
        if finding.of_rate
        else "level"
    )
    return f"the {what} has moved from about {usual} to about {measure}, which is now normal"


def reason(kind: int, finding: Finding, culprits: list[str]) -> str:
    if kind == lifecycle.SILENT:
        every = span(finding.expected).removeprefix("1 ")
        usual = f"; it usually reports every {every}" if finding.expected else ""
        return f"no reading for {span(finding.value)}{usual}"
    if kind == lifecycle.STUCK:
        return (
            f"stuck at {finding.value:.12g} for {finding.measure:.0f} readings; "
            f"it usually changes within {finding.usual:.0f}"
        )
    if kind == lifecycle.LIMIT:
        value, _ = _numbers(finding.value, finding.usual)
        side = "above its high" if finding.side > 0 else "below its low"
        return f"{value} is {side} limit of {finding.usual:.12g}"
    if kind == lifecycle.TREND:
        what = "its rate has been" if finding.of_rate else "it has been"
        way = "rising" if finding.measure > 0 else "falling"
        said = f"{what} {way} by about {abs(finding.measure):.3g} a day, beyond its usual wander"
        left = finding.usual - finding.time
        return said + f"; at that rate it reaches its limit in {span(left)}" * (left > 0)
    if kind == lifecycle.DRIFT:
        return _drift(finding, culprits)
    if culprits:
        value, expected = _numbers(finding.value, finding.expected)
        how = (
            "unusual at once"
            if finding.says == sample.VALUE
            else "out of step with the key's usual pattern"
        )
        return (
            f"{' and '.join(culprits)} {'are' if culprits[1:] else 'is'} {how}: "
            f"{culprits[0]} is {value} where about {expected} would fit"
        )
    return _outlier(finding)


def closing_reason(
    kind: int, end: int, opening: str, readings: int, duration: float, peak: float
) -> str:
    if kind == lifecycle.DRIFT:
        return opening
    if kind == lifecycle.SILENT and end == lifecycle.RECOVERED:
        return f"the silence is over after {span(peak)}"
    length = "1 reading" if readings == 1 else f"{readings} readings in {span(duration)}"
    how = {
        lifecycle.RECOVERED: "over",
        lifecycle.ACCEPTED: "levelled off" if kind == lifecycle.TREND else "accepted as normal",
        lifecycle.MUTED: "muted",
        lifecycle.RESET: "reset",
        lifecycle.EXPIRED: "no longer reporting",
        lifecycle.UPGRADED: "ended by an upgrade",
    }[end]
    length = span(duration) if kind in (lifecycle.SILENT, lifecycle.TREND) else length
    return f"{how} after {length}: {opening}"
