"""Where a series is going: its level, trend and cycles, carried forward.

The detector's profiles double as history. The daily one keeps the last five visits to each quarter
of an hour, and the weekly one three weeks of hourly departures from it. They say how far to trust
each cycle, how fast a departure fades, and how large departures get.

Weakness: five days say little of a noisy cycle, and a yearly one is not known at all.
"""

from dataclasses import dataclass
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from oddwatch.operators.engine.jit import Record
from oddwatch.operators.incidents import trend
from oddwatch.operators.rules import DAY
from oddwatch.operators.series import findings
from oddwatch.operators.series.quantity import ANGLE, COUNTER, TURN
from oddwatch.operators.series.trace import BEFORE
from oddwatch.operators.views import error
from oddwatch.operators.views.catalogue import LANES
from oddwatch.operators.views.cycles import DAY_BIN_SECONDS, DAY_BINS, WEEK_BIN_SECONDS, WEEK_BINS

Floats = NDArray[np.float64]
HORIZON = 7 * DAY
LIMIT_GRID = 2016  # times at which a limit is looked for
FEWEST = 16  # bins of the daily profile, for them to serve as history
# These two were chosen on half of the corpus's families: see benchmarks/forecast.
LONG_SHARE = 1 / 3  # of the level that a departure fades to; the rest is the last day's
YESTERDAY = 0.5  # of yesterday's departures, which a strong cycle repeats


@dataclass(frozen=True, slots=True)
class Forecast:
    value: Floats
    low: Floats
    high: Floats
    # With a limit set: the earliest, likely and latest time at which one is reached. Each is None
    # if that lies beyond the last time asked for.
    limit_times: tuple[float | None, float | None, float | None] | None


class _Departures(NamedTuple):
    """From the expected x, in order of time. Each is a mean over `seconds`."""

    values: Floats
    seconds: float
    behind: float = 0.0  # seconds from the middle of the newest to the last reading

    def stays(self, ahead: Any) -> Floats:
        """The share of a departure that is left after so many seconds."""
        ordered = np.sort(self.values)
        few = len(ordered) // 50  # faults would otherwise decide it
        held = self.values.clip(ordered[few], ordered[-1 - few])
        alike = np.correlate(held, held, "full")[len(held) - 1 :] / ((held @ held) or np.inf)
        fading = np.minimum.accumulate(alike.clip(0, 1))
        return np.interp(ahead / self.seconds, np.arange(len(fading)), fading)

    def reach(self, ahead: Floats, coverage: float, memory: float) -> Floats:
        """Beyond the `memory` that they are measured against, those that last go on growing."""
        size = np.quantile(np.abs(self.values), coverage)
        growth = np.maximum(ahead / memory, 1) ** (self.stays(memory / 2) / 2)
        return size * np.sqrt(1 - self.stays(ahead) ** 2) * growth


def _steady(means: Floats) -> float:
    """The step between means, the oldest first, if they have all moved one way."""
    steps = np.diff(means)
    return float(steps.mean() * (abs(steps.mean()) > 2 * steps.std()))


def _slope(trends: Record) -> float | None:
    """For each second: that of an open trend, or of days or hours that all moved one way."""
    if trends["incident"]["kind"]:
        at = int(trends["scale"])
        return float(trend.movement(trends["scales"][at])) / (trend.STEPS * trend.SPANS[at])
    for scale, seconds in zip(trends["scales"][1::-1], trend.SPANS[1::-1], strict=True):
        if scale["known"] > trend.STEPS:
            return _steady(scale["means"][: scale["known"]][::-1]) / seconds
    return None


def _trust(visits: Floats, lag: int) -> float:
    """How far the other turns of a cycle predict each one's changes. A row is a turn."""
    changes = visits - np.r_[visits.ravel()[:lag], visits.ravel()[:-lag]].reshape(visits.shape)
    others = (changes.sum(axis=0) - changes) / (len(changes) - 1)
    return float(np.clip((changes * others).sum() / ((others**2).sum() or np.inf), 0, 1))


def _last_readings(series: Record) -> _Departures:
    """As x, which for a counter is its rate."""
    trace, scale, sort = series["trace"], series["scale"], series["quantity"]["sort"]
    before = np.arange(max(trace["count"] - BEFORE, 0), trace["count"]) % BEFORE
    points = trace["points"][np.r_[before, BEFORE : BEFORE + trace["kept"]]]
    cadence = float(series["clock"]["cadence"]) or 1.0
    values = points["value"].clip(-1e100, 1e100)
    if sort == COUNTER:
        values = np.diff(values).clip(0) / np.diff(points["time"]).clip(cadence / 2)
    values = values - scale["origin"]
    if sort == ANGLE:
        values = (values + TURN / 2) % TURN - TURN / 2
    return _Departures((values / (scale["unit"] or 1.0)).clip(-1e15, 1e15), cadence)


def _without_cycles(
    series: Record, past: _Departures, now: float, ahead: Floats, coverage: float
) -> tuple[Floats, Floats, float]:
    """For a series that is not two days old, or is too slow for a daily profile."""
    values, seconds, behind = past
    slope = _slope(series["trends"])
    if slope is None:
        part = len(values) // 8
        slope = _steady(values[-8 * part :].reshape(8, part).mean(axis=1)) / (part * seconds)
    values = values - slope * (seconds * np.arange(1 - len(values), 1) - behind)
    level = np.median(values)
    departures = _Departures(values - level, seconds)
    value = level + departures.stays(ahead) * (now - level) + slope * ahead
    return value, departures.reach(ahead, coverage, len(values) * seconds / 8), seconds


def _with_cycles(
    series: Record, bins: NDArray[np.intp], now: float, ahead: Floats, clock: float, coverage: float
) -> tuple[Floats, Floats, float]:
    """`bins` are those of the daily profile in use, the oldest first. `clock` is local time."""
    view, slope = series["cycles"], _slope(series["trends"]) or 0.0
    daily, weekly, times = view["daily"], view["weekly"], clock + ahead
    days = daily["visits"][bins, : daily["known"][bins].min()].T[::-1].astype(float)
    seconds = DAY / len(bins)
    days -= slope * seconds * np.arange(-days.size, 0).reshape(days.shape)

    def of_day(values: Floats, at: Any) -> Floats:
        return np.interp(at, (bins + view["place"]) * DAY_BIN_SECONDS, values, period=DAY)

    swings, trust = days - days.mean(axis=1, keepdims=True), _trust(days, len(bins) // 8)
    shape = trust * (swings.mean(axis=0) + np.median(swings, axis=0)) / 2
    left = days - shape
    lately = _Departures(left.ravel() - left.mean(), seconds)

    hours = (np.arange(WEEK_BINS) + weekly["bin"]) % WEEK_BINS
    weeks, known = weekly["visits"][hours].T[::-1].astype(float), weekly["known"][hours]
    seen = weeks[known > np.arange(len(weeks))[::-1, None]]
    departures = lately
    # On a slope, these would measure only how far the daily profile lags behind.
    if not slope and len(seen) > DAY * len(days) / WEEK_BIN_SECONDS:
        departures = _Departures(seen, WEEK_BIN_SECONDS)
    stays = departures.stays(ahead)

    level = last_day = np.median(left[-1])
    if not slope:
        usual = series["reference"]["centre"][LANES.index["level"]] - np.median(shape)
        level += LONG_SHARE * (np.clip(usual, left.min(), left.max()) - level)
    value = level + stays * (now - of_day(shape, clock) - level) + of_day(shape, times)
    value += YESTERDAY * trust * (1 - lately.stays(ahead)) * of_day(left[-1] - last_day, times)

    twice = known >= 2
    if not slope and twice.sum() > WEEK_BINS / 2:
        weeks = weeks[-int(known[twice].min()) :, twice]
        places, typical = (hours[twice] + 0.5) * WEEK_BIN_SECONDS, np.median(weeks, axis=0)

        def of_week(at: Any) -> Floats:
            return of_day(daily["usual"][bins], at) + np.interp(at, places, typical, period=7 * DAY)

        value += _trust(weeks, 6) * (of_week(times) + stays * (now - of_week(clock)) - value)
    return value + slope * ahead, departures.reach(ahead, coverage, DAY), departures.seconds


def _watched(
    series: Record, now: float, ahead: Floats, clock: float, coverage: float
) -> tuple[Floats, Floats]:
    """The expected x, so many seconds ahead, and how far the band reaches on each side."""
    daily = series["cycles"]["daily"]
    bins = (np.arange(DAY_BINS) + daily["bin"]) % DAY_BINS
    known = daily["known"][bins]
    # Only the bins that the series visits every day, and only once it has been round twice.
    common = bins[known >= max(int(known.max()) - 1, 2)]
    if len(common) >= FEWEST and (known.max() > 2 or len(common) > 0.9 * (known > 0).sum()):
        value, reach, seconds = _with_cycles(series, common, now, ahead, clock, coverage)
    else:
        past = _last_readings(series)
        if (known > 0).sum() >= FEWEST and len(past.values) * past.seconds < DAY / 6:
            visits = daily["visits"][bins[known > 0], 0].astype(float)
            past = _Departures(
                visits, DAY_BIN_SECONDS, clock - daily["ends"] + 1.5 * DAY_BIN_SECONDS
            )
        value, reach, seconds = _without_cycles(series, past, now, ahead, coverage)
    # What a mean over several readings hides.
    hidden = 1 - min(series["clock"]["cadence"] / seconds, 1)
    deviation = np.sqrt(hidden * np.pi / 2) * series["spread"]["usual"]
    return value, np.hypot(reach, NormalDist().inv_cdf(0.5 + coverage / 2) * deviation)


def _through_incident(
    series: Record, ahead: Floats, clock: float, coverage: float
) -> tuple[Floats, Floats]:
    """The expected x, and how far the band reaches below and above it.

    The longer an incident has lasted, the longer it may go on. The band holds both outcomes.
    """
    case, now = series["case"], series["scale"]["x"] + error.next_step(series["error"])
    value, reach = _watched(series, now, ahead, clock, coverage)
    if not case["incident"]["kind"]:
        return value, np.array([reach, reach])
    usual, _ = _watched(series, findings.expected_x(series, True), ahead, clock, coverage)
    lasting = usual + now - findings.expected_x(series, True)
    lasted = case["readings"] * series["clock"]["cadence"]
    value = value + (lasting - value) * lasted / (lasted + ahead + 1e-9)
    outcomes = np.array([usual, value, lasting]) - value
    return value, reach + np.array([-outcomes.min(axis=0), outcomes.max(axis=0)])


def _band(series: Record, times: Floats, utc_offset: float, coverage: float) -> Floats:
    """The value, low and high, in the user's units."""
    scale, sort, last = series["scale"], series["quantity"]["sort"], series["clock"]["time"]
    ahead = times - last
    if sort != COUNTER:
        x, reach = _through_incident(series, ahead, last + utc_offset, coverage)
        value, reach = scale["origin"] + scale["unit"] * x, scale["unit"] * reach
        value = value % TURN if sort == ANGLE else value
        return np.array([value, value - reach[0], value + reach[1]])
    grid = np.linspace(0, ahead.max(), LIMIT_GRID + 1)
    x, reach = _through_incident(series, grid[1:], last + utc_offset, coverage)
    rises = np.maximum(scale["origin"] + scale["unit"] * x, 0) * grid[1]
    # Noise averages out over the readings of a sum. What lasts a few hours does not.
    spells = np.maximum(grid[1:] / max(DAY / 8, series["clock"]["cadence"]), 1)
    summed = scale["unit"] * reach * grid[1:] / np.sqrt(spells)
    below, above = (np.interp(ahead, grid, np.r_[0, side]) for side in summed)
    value = series["value"] + np.interp(ahead, grid, np.r_[0, rises.cumsum()])
    return np.array([value, np.maximum(value - below, series["value"]), value + above])


def forecast(
    series: Record, rule: Record, times: Any, utc_offset: float, coverage: float
) -> Forecast:
    times, last = np.atleast_1d(np.asarray(times, float)), float(series["clock"]["time"])
    if not 0 < coverage < 1:
        raise ValueError(f"coverage must lie between 0 and 1, not {coverage}")
    if times.ndim != 1 or not len(times) or not (times >= last).all():
        raise ValueError(f"times must be epoch seconds, none before the last reading at {last:.0f}")
    if times.max() > last + HORIZON + 1:
        raise ValueError("a forecast reaches at most 7 days past the last reading")
    if not np.isfinite([rule["low_limit"], rule["high_limit"]]).any():
        value, low, high = _band(series, times, utc_offset, coverage)
        return Forecast(value, low, high, limit_times=None)
    grid = np.linspace(last, times.max(), LIMIT_GRID)
    both = _band(series, np.r_[grid, times], utc_offset, coverage)
    value, low, high = both[:, :LIMIT_GRID]
    sides = ((low, high), (value, value), (high, low))
    beyond = [(down < rule["low_limit"]) | (up > rule["high_limit"]) for down, up in sides]
    reached: Any = tuple(float(grid[each.argmax()]) if each.any() else None for each in beyond)
    value, low, high = both[:, LIMIT_GRID:]
    return Forecast(value, low, high, limit_times=reached)
