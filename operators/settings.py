"""What users may tell the detector. None of it is needed."""

import re
from datetime import datetime, time
from typing import Annotated, Any, Literal
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from msgspec import Meta, Struct
from msgspec.structs import force_setattr

from oddwatch.operators.matching import Matcher
from oddwatch.operators.states import conditions

Direction = Literal["both", "up", "down"]
Measure = Literal["auto", "counter", "gauge", "angle"]
Weekday = Literal["mon", "tue", "wed", "thu", "fri", "sat", "sun"]
Day = Literal[Weekday, "last"] | Annotated[int, Meta(ge=1, le=31)]
Duration = float | str
Rate = Annotated[float, Meta(ge=1e-6, le=1e6)]
Amount = Annotated[float, Meta(ge=0)]
Count = Annotated[int, Meta(ge=1)]

_UNIT_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 604800}


def seconds(duration: Duration) -> float:
    """A duration given as seconds, or as text such as `90s`, `15m`, `12h`, `30d` or `2w`."""
    match = re.fullmatch(r"(\d+\.?\d*) ?([smhdw]?)", str(duration).strip())
    if match is None or float(match[1]) == 0:
        raise ValueError(f"{duration!r} is not a duration such as 90s, 15m, 12h, 30d or 2w")
    return float(match[1]) * _UNIT_SECONDS[match[2] or "s"]


def _moment(given: object) -> datetime | time:
    text = str(given)
    try:
        return time.fromisoformat(text) if text[2:3] == ":" else datetime.fromisoformat(text)
    except ValueError:
        raise ValueError(f"{text!r} is not a time such as 22:00 or 2026-01-31T22:00") from None


def _check(settings: "DetectionSettings | Override") -> None:
    for duration in (settings.window, settings.silent_after):
        if duration is not None:
            seconds(duration)
    low, high = settings.low_limit, settings.high_limit
    if low != low or high != high:
        raise ValueError("a limit must be a number")
    if low is not None and high is not None and low > high:
        raise ValueError(f"low_limit ({low:g}) is above high_limit ({high:g})")
    if settings.cycle_time_zone is not None:
        try:
            ZoneInfo(settings.cycle_time_zone)
        except (ZoneInfoNotFoundError, ValueError, OSError):
            raise ValueError(
                f"{settings.cycle_time_zone!r} is not a time zone such as Europe/Berlin"
            ) from None


class Selection(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True, omit_defaults=True):
    """Series chosen by shell-style patterns."""

    key: Annotated[str, Meta(description="Pattern of the keys, such as `pump-*`.")] = "*"
    field: Annotated[str, Meta(description="Pattern of the fields.")] = "*"


class Override(Selection, frozen=True, kw_only=True):
    """Other settings for some series. Where several match, the later one wins."""

    false_alarms_per_month: Rate | None = None
    min_deviation: Amount | None = None
    direction: Direction | None = None
    window: Duration | None = None
    freeze_after: Count | None = None
    close_after: Count | None = None
    silent_after: Duration | None = None
    cycle_time_zone: str | None = None
    low_limit: float | None = None
    high_limit: float | None = None
    measure: Annotated[
        Measure | None,
        Meta(description="What the readings are. An angle is in degrees. Recognised if unset."),
    ] = None
    active_when: Annotated[
        str | None,
        Meta(description="Such as `rpm > 100`. Otherwise readings are passed over."),
    ] = None
    grace_readings: Annotated[
        Annotated[int, Meta(ge=0, le=1_000_000)] | None,
        Meta(description="Those also passed over once `active_when` holds again. 10 if unset."),
    ] = None

    def __post_init__(self) -> None:
        _check(self)
        if self.active_when is not None:
            conditions.parse(self.active_when)


class Mute(Selection, frozen=True, kw_only=True):
    """A period in which no incident opens: once, or on given days."""

    start: Annotated[
        Any,
        Meta(description="A date and time, or a time of day for a mute that repeats."),
    ]
    end: Annotated[Any, Meta(description="Of the same sort as `start`.")]
    days: Annotated[
        tuple[Day, ...],
        Meta(description="The days of the week or month on which it starts. Empty means all."),
    ] = ()
    learn: Annotated[bool, Meta(description="Whether muted readings are learned.")] = False

    def __post_init__(self) -> None:
        force_setattr(self, "start", _moment(self.start))
        force_setattr(self, "end", _moment(self.end))
        if isinstance(self.start, datetime) and isinstance(self.end, datetime):
            if self.days:
                raise ValueError("a mute with dates takes no days")
            if (self.start.tzinfo is None) != (self.end.tzinfo is None):
                raise ValueError("give a mute's start and end both with an offset or both without")
            if self.end <= self.start:
                raise ValueError("a mute must end after it starts")
        elif isinstance(self.start, datetime) or isinstance(self.end, datetime):
            raise ValueError("a mute's start and end must both be dates or both be times of day")
        elif self.start.tzinfo or self.end.tzinfo:
            raise ValueError("a mute's time of day takes no offset: it is read in cycle_time_zone")


class Group(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """Keys that belong together. Several entries may share a name."""

    name: Annotated[str, Meta(min_length=1, max_length=256, description="Used in titles.")]
    key: Annotated[str, Meta(description="Pattern of the keys, such as `line-3/*`.")]


class DetectionSettings(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    false_alarms_per_month: Annotated[
        Rate, Meta(description="Sensitivity: the false incidents a month allowed for each series.")
    ] = 1.0
    false_pages_per_month: Annotated[
        Rate, Meta(description="The false `critical` episodes a month allowed for all keys.")
    ] = 3.0
    min_deviation: Annotated[
        Amount,
        Meta(description="A reading nearer than this to its expected value is never an outlier."),
    ] = 0.0
    direction: Annotated[
        Direction, Meta(description="Report only rises (`up`) or only falls (`down`).")
    ] = "both"
    window: Annotated[
        Duration | None,
        Meta(description="How long readings are remembered, such as `7d`. Chosen if unset."),
    ] = None
    freeze_after: Annotated[
        Count | None,
        Meta(description="Freeze the baseline: a series learns this many readings and no more."),
    ] = None
    close_after: Annotated[
        Count | None,
        Meta(description="The ordinary readings in a row that close an incident. Chosen if unset."),
    ] = None
    silent_after: Annotated[
        Duration | None,
        Meta(description="How long a key may send nothing, such as `10m`. Learned if unset."),
    ] = None
    cycle_time_zone: Annotated[
        str, Meta(description="The time zone that daily and weekly cycles and mutes follow.")
    ] = "UTC"
    low_limit: Annotated[
        float | None, Meta(description="A reading below this opens a `limit` incident.")
    ] = None
    high_limit: Annotated[float | None, Meta(description="And a reading above this.")] = None
    emit_ongoing: Annotated[
        bool, Meta(description="Also emit each outlying reading of an incident, as `ongoing`.")
    ] = False
    overrides: Annotated[
        tuple[Override, ...], Meta(description="Other settings for some keys and fields.")
    ] = ()
    mutes: Annotated[tuple[Mute, ...], Meta(description="Periods without incidents.")] = ()
    groups: Annotated[tuple[Group, ...], Meta(description="Keys that fail together.")] = ()

    def __post_init__(self) -> None:
        _check(self)
        _check_limits_together(self)


def _check_limits_together(settings: DetectionSettings) -> None:
    """An override may give one limit, and inherit the other."""
    limiting = [o for o in settings.overrides if (o.low_limit, o.high_limit) != (None, None)]
    matcher = Matcher((each.key, each.field) for each in limiting)
    for override in limiting:
        low, high = settings.low_limit, settings.high_limit
        for place in matcher.find(override.key, override.field):
            wider = limiting[place]
            low = low if wider.low_limit is None else wider.low_limit
            high = high if wider.high_limit is None else wider.high_limit
        if low is not None and high is not None and low > high:
            raise ValueError(
                f"low_limit ({low:g}) is above high_limit ({high:g}) for the key "
                f"{override.key!r} and the field {override.field!r}"
            )
