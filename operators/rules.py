"""Settings as kernels see them: one rule for each distinct set of overrides and mutes."""

import math
from datetime import datetime, time
from fnmatch import fnmatchcase
from typing import get_args
from zoneinfo import ZoneInfo

import numpy as np
from msgspec.structs import asdict
from numpy.typing import NDArray

from oddwatch.operators.engine.jit import Record, step
from oddwatch.operators.readings import OWNER_MARK
from oddwatch.operators.settings import DetectionSettings, Mute, Selection, Weekday, seconds

DAY = 86400.0
MONTH = 30 * DAY
MIN_WINDOW_READINGS = 8192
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
        ("first_mute", "i8"),
        ("end_mute", "i8"),
        ("emit_ongoing", "i8"),
    ]
)
# With no `days`, start is an epoch time. Otherwise it is a local time of day, on those weekdays.
MUTE = np.dtype([("start", "f8"), ("length", "f8"), ("days", "i8"), ("effect", "i8")])

_QUARTER_HOUR = 900.0  # every zone changes its offset on one
_LAST_EPOCH = 253_370_000_000.0  # shortly before the year 9999


def _mute_row(mute: Mute, zone: ZoneInfo) -> tuple[float, float, int, int]:
    def instant(moment: datetime | time) -> float:
        if isinstance(moment, time):
            return moment.hour * 3600 + moment.minute * 60 + moment.second
        return moment.replace(tzinfo=moment.tzinfo or zone).timestamp()

    start, end = instant(mute.start), instant(mute.end)
    effect = MUTED_AND_LEARNED if mute.learn else MUTED
    if isinstance(mute.start, datetime):
        return start, end - start, 0, effect
    days = sum(1 << i for i, day in enumerate(get_args(Weekday)) if day in mute.days) or 0x7F
    return start, (end - start) % DAY or DAY, days, effect


class Rulebook:
    """Finds the rule of a series, and holds the tables that rules point into."""

    def __init__(self, settings: DetectionSettings) -> None:
        self.settings = settings
        self.rules = np.zeros(0, RULE)
        self.mutes = np.zeros(0, MUTE)
        self._zones: list[ZoneInfo] = []
        self._known: dict[tuple[tuple[bool, ...], ...], int] = {}
        self._add((), ())

    def find(self, key: str, field: str | None) -> int:
        """The index of the rule for a series or, with no field, for the key as a whole."""
        if not (self.settings.overrides or self.settings.mutes):
            return 0

        def matches(selection: Selection) -> bool:
            if field is None:
                return selection.field == "*" and fnmatchcase(key, selection.key)
            names = (field, field.partition(OWNER_MARK)[0])
            named = any(fnmatchcase(name, selection.field) for name in names)
            return named and fnmatchcase(key, selection.key)

        chosen = (
            tuple(map(matches, self.settings.overrides)),
            tuple(map(matches, self.settings.mutes)),
        )
        if chosen not in self._known:
            self._known[chosen] = self._add(*chosen)
        return self._known[chosen]

    def _add(self, overridden: tuple[bool, ...], muted: tuple[bool, ...]) -> int:
        values = asdict(self.settings)
        for override, applies in zip(self.settings.overrides, overridden, strict=False):
            if applies:
                values |= {name: v for name, v in asdict(override).items() if v is not None}
        zone = ZoneInfo(values["cycle_time_zone"])
        if zone not in self._zones:
            self._zones.append(zone)
        mutes = [
            _mute_row(mute, zone)
            for mute, applies in zip(self.settings.mutes, muted, strict=False)
            if applies
        ]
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
            len(self.mutes) + len(mutes),
            values["emit_ongoing"],
        )
        self.mutes = np.append(self.mutes, np.array(mutes, MUTE))
        self.rules = np.append(self.rules, np.array([rule], RULE))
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
def pace(cadence: float) -> float:
    """The nats by which a month's rarest reading is rarer than at one every five minutes.

    A slower series gets half of the difference, since its ranges rest on fewer readings.
    """
    nats = math.log(300 / max(cadence, 1e-3))
    return nats if nats > 0 else nats / 2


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
def _remaining(mute: Record, time: float, utc_offset: float) -> float:
    """Seconds until a mute ends, or 0 if it does not cover this time."""
    since = time - mute["start"]
    if mute["days"]:
        since += utc_offset
        weekday = int((since // DAY + 3) % 7)  # the epoch began on a Thursday
        since = since % DAY if (mute["days"] >> weekday) & 1 else -1.0
    return mute["length"] - since if 0 <= since < mute["length"] else 0.0


@step
def muting(rule: Record, mutes: NDArray[np.void], time: float, utc_offset: float) -> int:
    """WATCHED, or the strongest effect among the mutes that cover this time."""
    effect = WATCHED
    for i in range(rule["first_mute"], rule["end_mute"]):
        if _remaining(mutes[i], time, utc_offset) > 0:
            effect = max(effect, mutes[i]["effect"])
    return effect


@step
def muted_for(rule: Record, mutes: NDArray[np.void], time: float, utc_offset: float) -> float:
    """Seconds until the longest of the mutes that cover this time ends."""
    longest = 0.0
    for i in range(rule["first_mute"], rule["end_mute"]):
        longest = max(longest, _remaining(mutes[i], time, utc_offset))
    return longest
