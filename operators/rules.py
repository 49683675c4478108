"""Settings as kernels see them: one rule for each distinct set of overrides and mutes."""

import math
from collections.abc import Iterable, Sequence
from datetime import datetime, time
from typing import get_args
from zoneinfo import ZoneInfo

import numpy as np
from msgspec.structs import asdict
from numpy.typing import NDArray

from oddwatch.operators.engine.jit import Record, step
from oddwatch.operators.matching import Matcher
from oddwatch.operators.settings import DetectionSettings, Measure, Mute, Weekday, seconds
from oddwatch.operators.states import conditions

DAY = 86400.0
MONTH = 30 * DAY
MIN_WINDOW_READINGS = 8192
GRACE_READINGS = 10
WATCHED, MUTED_AND_LEARNED, MUTED = 0, 1, 2

RULE = np.dtype(
    [
        ("false_alarms_per_second", "f8"),
        ("min_deviation", "f8"),
        ("window_seconds", "f8"),  # 0 where it chooses itself
        ("silent_seconds", "f8"),  # 0 where it is learned
        ("freeze_after", "i8"),
        ("close_after", "i8"),  # 0 where it chooses itself
        ("direction", "i8"),  # +1, -1, or 0 for both
        ("zone", "i8"),
        ("first_mute", "i8"),  # those that repeat come first, by their time of day
        ("longest_repeating", "f8"),  # seconds
        ("first_dated_mute", "i8"),  # these are in order, and do not overlap
        ("end_mute", "i8"),
        ("emit_ongoing", "i8"),
        ("low_limit", "f8"),  # infinite where there is none
        ("high_limit", "f8"),
        ("measure", "i8"),  # its place in `Measure`
        ("condition", "i8"),  # its place in `Rulebook.conditions`, counted from 1, or 0
        ("grace_readings", "i8"),
    ]
)
# With no `days`, start is an epoch time. Otherwise it is a local time of day, on the days
# whose bits are set: seven for the week, one for a month's last day, and then one for each date.
MUTE = np.dtype([("start", "f8"), ("length", "f8"), ("days", "i8"), ("effect", "i8")])

_QUARTER_HOUR = 900.0  # every zone changes its offset on one
_LAST_EPOCH = 253_370_000_000.0  # shortly before the year 9999
_LAST_DAY_BIT = 7
_Row = tuple[float, float, int, int]  # a MUTE
_ALWAYS: _Row = (-_LAST_EPOCH, 2 * _LAST_EPOCH, 0, MUTED)


def _mute_row(mute: Mute, zone: ZoneInfo) -> _Row:
    def instant(moment: datetime | time) -> float:
        if isinstance(moment, time):
            return moment.hour * 3600 + moment.minute * 60 + moment.second
        return moment.replace(tzinfo=moment.tzinfo or zone).timestamp()

    start, end = instant(mute.start), instant(mute.end)
    effect = MUTED_AND_LEARNED if mute.learn else MUTED
    if isinstance(mute.start, datetime):
        return start, end - start, 0, effect
    names = [*get_args(Weekday), "last", *range(1, 32)]
    days = sum(1 << bit for bit, day in enumerate(names) if day in mute.days) or 0x7F
    return start, (end - start) % DAY or DAY, days, effect


def _flattened(dated: list[_Row]) -> list[_Row]:
    """The same periods, in order and with no overlap, so that a kernel can search them."""
    edges = np.unique([edge for start, length, *_ in dated for edge in (start, start + length)])
    effects = np.full(len(edges), WATCHED)
    for start, length, _, effect in sorted(dated, key=lambda row: row[3]):
        effects[edges.searchsorted(start) : edges.searchsorted(start + length)] = effect
    changes = np.flatnonzero(np.diff(effects, prepend=WATCHED))
    periods = zip(edges[changes], np.diff(edges[changes]), effects[changes], strict=False)
    return [(start, length, 0, effect) for start, length, effect in periods if effect != WATCHED]


def _extended(table: NDArray[np.void], rows: Sequence[tuple]) -> NDArray[np.void]:
    """`table` is the start of a longer array, which doubles when it is full."""
    whole, size = table if table.base is None else table.base, len(table) + len(rows)
    if size > len(whole):
        whole = np.concatenate([table, np.zeros(size, table.dtype)])
    whole[len(table) : size] = np.array(rows, table.dtype)
    return whole[:size]


class Rulebook:
    """Finds the rule of a series, and holds the tables that rules point into."""

    def __init__(self, settings: DetectionSettings) -> None:
        self.settings = settings
        self.rules = np.zeros(0, RULE)
        self.mutes = np.zeros(0, MUTE)
        self._zones: list[ZoneInfo] = []
        self._overrides = Matcher((each.key, each.field) for each in settings.overrides)
        self._scheduled = Matcher((each.key, each.field) for each in settings.mutes)
        self.muted_now: set[tuple[str, str]] = set()
        self._muted_now = Matcher(())
        gating = [each for each in settings.overrides if each.active_when]
        self._gating = Matcher((each.key, "*") for each in gating)
        self._gating_texts = [str(each.active_when) for each in gating]
        self.conditions = {text: conditions.parse(text) for text in self._gating_texts}
        self._condition_numbers = {text: at for at, text in enumerate(self.conditions, 1)}
        self._known: dict[tuple[tuple[int, ...], tuple[int, ...] | None], int] = {}
        self._known[(), ()] = self._add((), ())

    def mute(self, patterns: Iterable[tuple[str, str]]) -> None:
        """From now on, `find` has just these keys and fields muted whatever a reading's time."""
        before, self.muted_now = self.muted_now, set(patterns)
        for pair in before - self.muted_now:
            self._muted_now.remove(*pair)
        for pair in self.muted_now - before:
            self._muted_now.add(*pair)

    def is_muted_now(self, key: str, field: str | None) -> bool:
        return bool(self._muted_now.find(key, field))

    def find(self, key: str, field: str | None) -> int:
        """The index of the rule for a series or, with no field, for the key as a whole."""
        muted = None if self.is_muted_now(key, field) else self._scheduled.find(key, field)
        chosen = self._overrides.find(key, field), muted
        if (index := self._known.get(chosen)) is None:
            index = self._known[chosen] = self._add(*chosen)
        return index

    def conditions_of(self, key: str) -> list[str]:
        """The texts of `active_when` that any field of this key may follow."""
        return [self._gating_texts[place] for place in self._gating.find(key, None)]

    def _add(self, overridden: tuple[int, ...], muted: tuple[int, ...] | None) -> int:
        """The places of overrides and of mutes in the settings. None is a mute with no end."""
        values = asdict(self.settings)
        for place in overridden:
            given = asdict(self.settings.overrides[place])
            values |= {name: value for name, value in given.items() if value is not None}
        zone = ZoneInfo(values["cycle_time_zone"])
        if zone not in self._zones:
            self._zones.append(zone)
        rows = [_mute_row(self.settings.mutes[place], zone) for place in muted or ()]
        repeating = sorted({row for row in rows if row[2]})
        dated = [_ALWAYS] if muted is None else _flattened([row for row in rows if not row[2]])
        rule = (
            values["false_alarms_per_month"] / MONTH,
            values["min_deviation"],
            seconds(values["window"]) if values["window"] else 0.0,
            seconds(values["silent_after"]) if values["silent_after"] else 0.0,
            values["freeze_after"] or np.iinfo(np.int64).max,
            values["close_after"] or 0,
            {"both": 0, "up": 1, "down": -1}[values["direction"]],
            self._zones.index(zone),
            len(self.mutes),
            max((length for _, length, *_ in repeating), default=0.0),
            len(self.mutes) + len(repeating),
            len(self.mutes) + len(repeating) + len(dated),
            values["emit_ongoing"],
            -math.inf if values["low_limit"] is None else values["low_limit"],
            math.inf if values["high_limit"] is None else values["high_limit"],
            get_args(Measure).index(values.get("measure", "auto")),
            self._condition_numbers.get(values.get("active_when", ""), 0),
            values.get("grace_readings", GRACE_READINGS),
        )
        self.mutes = _extended(self.mutes, repeating + dated)
        self.rules = _extended(self.rules, [rule])
        return len(self.rules) - 1

    def utc_offsets(self, times: NDArray[np.float64]) -> NDArray[np.float64]:
        """Seconds ahead of UTC, for each zone in use and each time."""
        offsets = np.zeros((len(self._zones), len(times)))
        for row, zone in enumerate(self._zones):
            if zone.key != "UTC":
                quarters = np.clip(times, 0, _LAST_EPOCH) // _QUARTER_HOUR * _QUARTER_HOUR
                distinct, where = np.unique(quarters, return_inverse=True)
                ahead = [zone.utcoffset(datetime.fromtimestamp(t, zone)) for t in distinct.tolist()]
                offsets[row] = np.array([a.total_seconds() if a else 0.0 for a in ahead])[where]
        return offsets


@step
def threshold(rule: Record, cadence: float) -> float:
    """The score, in nats, that healthy readings reach as often as the rule allows."""
    return -math.log(min(rule["false_alarms_per_second"] * max(cadence, 1e-3), 0.02))


@step
def is_wanted(rule: Record, finding: Record) -> bool:
    """Whether a finding is large enough, and on the right side, to be reported."""
    deviation = max(
        abs(finding["value"] - finding["expected"]), abs(finding["measure"] - finding["usual"])
    )
    return deviation >= rule["min_deviation"] and finding["side"] != -rule["direction"]


@step
def window_seconds(rule: Record, cadence: float) -> float:
    return rule["window_seconds"] or max(MONTH, MIN_WINDOW_READINGS * cadence)


@step
def _date(day: int) -> int:
    """The day of the month, from days since the epoch. Years are counted from 1 March."""
    day = (day + 719_468) % 146_097  # the calendar repeats every 400 years
    year = (day - day // 1460 + day // 36_524 - day // 146_096) // 365
    day -= 365 * year + year // 4 - year // 100
    return day - (153 * ((5 * day + 2) // 153) + 2) // 5 + 1


@step
def _remaining(mute: Record, time: float, utc_offset: float) -> float:
    """Seconds until a mute ends, or 0 if it does not cover this time."""
    since = time - mute["start"]
    if mute["days"]:
        day = int((since + utc_offset) // DAY)
        since += utc_offset - day * DAY
        if since >= mute["length"]:
            return 0.0
        bits = 1 << (day + 3) % 7  # the epoch began on a Thursday
        bits |= 1 << _LAST_DAY_BIT + _date(day) | int(_date(day + 1) == 1) << _LAST_DAY_BIT
        if not mute["days"] & bits:
            return 0.0
    return mute["length"] - since if 0 <= since < mute["length"] else 0.0


@step
def _last_begun(mutes: NDArray[np.void], first: int, end: int, time: float) -> int:
    """Among these, which are in order. It is before the first if none has begun."""
    while first < end:
        middle = (first + end) // 2
        if mutes[middle]["start"] <= time:
            first = middle + 1
        else:
            end = middle
    return first - 1


@step
def _covering(
    rule: Record, mutes: NDArray[np.void], time: float, utc_offset: float
) -> tuple[int, float]:
    """The strongest effect among the mutes that cover this time, and the longest that one lasts."""
    effect, longest = WATCHED, 0.0
    first, dated = rule["first_mute"], rule["first_dated_mute"]
    at = _last_begun(mutes, dated, rule["end_mute"], time)
    if at >= dated:
        longest = _remaining(mutes[at], time, utc_offset)
        effect = mutes[at]["effect"] if longest > 0 else WATCHED
    # Back round the clock, to where none can last until now. A second is spare, for rounding.
    clock = (time + utc_offset + 1.0) % DAY
    at = _last_begun(mutes, first, dated, clock)
    for _ in range(dated - first):
        at = at if at >= first else dated - 1
        mute, at = mutes[at], at - 1
        remaining = _remaining(mute, time, utc_offset)
        longest = max(longest, remaining)
        if remaining > 0 and mute["effect"] > effect:
            effect = mute["effect"]
        if (clock - mute["start"]) % DAY > rule["longest_repeating"] + 2.0:
            break
    return effect, longest


@step
def muting(rule: Record, mutes: NDArray[np.void], time: float, utc_offset: float) -> int:
    """WATCHED, or the strongest effect among the mutes that cover this time."""
    if rule["first_mute"] == rule["end_mute"]:
        return WATCHED
    return _covering(rule, mutes, time, utc_offset)[0]


@step
def muted_for(rule: Record, mutes: NDArray[np.void], time: float, utc_offset: float) -> float:
    """Seconds until the longest of the mutes that cover this time ends."""
    if rule["first_mute"] == rule["end_mute"]:
        return 0.0
    return _covering(rule, mutes, time, utc_offset)[1]
