"""Where a series is going: its level, trend and cycles, carried forward.

The daily profile keeps the last five visits to each quarter of an hour. Laid end to end they are
five days of history, which say how much of the profile to trust and how fast departures fade.
"""

from dataclasses import dataclass
from statistics import NormalDist
from typing import Any

import numpy as np
from numpy.typing import NDArray

from oddwatch.operators.engine.jit import Record
from oddwatch.operators.incidents import trend
from oddwatch.operators.rules import DAY
from oddwatch.operators.series.quantity import ANGLE, COUNTER, TURN
from oddwatch.operators.views import cycles, error
from oddwatch.operators.views.cycles import DAY_BIN_SECONDS, DAY_BINS, WEEK_BIN_SECONDS, WEEK_BINS

Floats = NDArray[np.float64]
HORIZON = 7 * DAY
LIMIT_GRID = 2016  # times at which a limit is looked for
HEAVY = 1.15  # real errors have heavier tails than normal ones


@dataclass(frozen=True, slots=True)
class Forecast:
    value: Floats
    low: Floats
    high: Floats
    # With a limit set: the earliest, likely and latest time at which one is reached. Each is None
    # if that lies beyond the last time asked for.
    limit_times: tuple[float | None, float | None, float | None] | None


def _history(daily: Record) -> tuple[Floats, NDArray[np.intp]]:
    """Days by bins, the oldest first, so that it reads in order of time. Also those bins."""
    bins = (np.arange(DAY_BINS) + daily["bin"]) % DAY_BINS
    bins = bins[daily["known"][bins] >= max(daily["known"].max() - 1, 1)]
    days = int(daily["known"][bins].min()) if len(bins) else 0
    return daily["visits"][bins, :days].T[::-1].astype(float), bins


def _shape(history: Floats) -> Floats:
    """The days' mean shape, as far as the others would have predicted each."""
    swings = history - history.mean(axis=1, keepdims=True)
    if len(history) < 2:
        return 0.5 * swings.sum(axis=0)
    others = (swings.sum(axis=0) - swings) / (len(swings) - 1)
    trust = np.clip((swings * others).sum() / ((others**2).sum() or np.inf), 0, 1)
    return trust * (swings.mean(axis=0) + np.median(swings, axis=0)) / 2


def _slope(trends: Record) -> float:
    """For each second: that of an open trend, or of days that have all moved one way."""
    if trends["incident"]["kind"]:
        at = int(trends["scale"])
        return float(trend.movement(trends["scales"][at])) / (trend.STEPS * trend.SPANS[at])
    for scale, seconds in zip(trends["scales"][1::-1], trend.SPANS[1::-1], strict=True):
        steps = -np.diff(scale["means"][: scale["known"]])
        if len(steps) >= trend.STEPS:
            return float(steps.mean() / seconds * (abs(steps.mean()) > 2 * steps.std()))
    return 0.0


def _watched(series: Record, ahead: Floats, local_times: Floats) -> tuple[Floats, Floats]:
    """The expected x, so many seconds ahead, and its deviation."""
    view, cadence = series["cycles"], float(series["clock"]["cadence"]) or 1.0
    history, bins = _history(view["daily"])
    now, slope = series["scale"]["x"] + error.next_step(series["error"]), _slope(series["trends"])
    noise = 1.25 * float(series["spread"]["usual"])
    if len(bins) < DAY_BINS / 8:  # the series is not a day old, or is slower than that
        drift = abs(now - series["change"]["baseline"]) + noise
        return now + slope * ahead, np.hypot(
            noise, drift * np.minimum(np.sqrt(ahead / cadence / 64), 3)
        )
    step_seconds = DAY / len(bins)
    history = history - slope * step_seconds * np.arange(-history.size, 0).reshape(history.shape)
    shape = _shape(history)
    places = (bins + view["place"]) * DAY_BIN_SECONDS
    left = (history - shape).ravel()
    level = 0.5 * (np.median(left[-len(bins) :]) + np.median(left))
    lags = np.clip(np.rint(ahead / step_seconds), 1, max(len(left) // 3, 1)).astype(int)
    away = left - left.mean()
    alike = np.correlate(away, away, "full")[len(away) - 1 :] / ((away @ away) or np.inf)
    stays = np.minimum.accumulate(np.clip(alike + (1 - alike) * 0.25 * (alike[1] > 0.9), 0, 1))[
        lags
    ]
    stays = stays ** np.minimum(ahead / step_seconds, 1)
    here = now - np.interp(local_times[0] - ahead[0], places, shape, period=DAY)
    value = level + stays * (here - level) + np.interp(local_times, places, shape, period=DAY)
    weekly = view["weekly"]
    hours = (local_times // WEEK_BIN_SECONDS % WEEK_BINS).astype(int)
    visits = weekly["visits"][hours].astype(float)
    # Only what every known week agrees on.
    agreed = np.maximum(visits[:, :2].min(axis=1), 0) + np.minimum(visits[:, :2].max(axis=1), 0)
    value += agreed * (weekly["known"][hours] >= 2) * (1 - stays)
    spread = max(away.std(), 1.25 * view["left"] * cycles.is_strong(view)) * np.sqrt(1 - stays**2)
    return value + slope * ahead, np.hypot(noise, spread * np.maximum(ahead / DAY, 1) ** 0.25)


def _band(
    series: Record, times: Floats, utc_offset: float, z: float
) -> tuple[Floats, Floats, Floats]:
    scale, sort = series["scale"], series["quantity"]["sort"]
    ahead = np.maximum(times - series["clock"]["time"], 1e-9)
    if sort != COUNTER:
        x, deviation = _watched(series, ahead, times + utc_offset)
        value, reach = scale["origin"] + scale["unit"] * x, z * scale["unit"] * deviation
        value = value % TURN if sort == ANGLE else value
        return value, value - reach, value + reach
    grid = np.linspace(0, ahead.max(), LIMIT_GRID + 1)
    x, deviation = _watched(series, grid[1:], series["clock"]["time"] + utc_offset + grid[1:])
    rises = np.maximum(scale["origin"] + scale["unit"] * x, 0) * grid[1]
    # Noise averages out over the readings of a sum. What lasts a few hours does not.
    spells = np.maximum(grid[1:] / max(DAY / 8, series["clock"]["cadence"]), 1)
    reach = z * scale["unit"] * deviation * grid[1:] / np.sqrt(spells)
    value = series["value"] + np.interp(ahead, grid, np.r_[0, rises.cumsum()])
    reach = np.interp(ahead, grid, np.r_[0, reach])
    return value, np.maximum(value - reach, series["value"]), value + reach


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
    z = HEAVY * NormalDist().inv_cdf(0.5 + coverage / 2)
    limit_times: Any = None
    if np.isfinite([rule["low_limit"], rule["high_limit"]]).any():
        grid = np.linspace(last, times.max(), LIMIT_GRID)
        value, low, high = _band(series, grid, utc_offset, z)
        sides = ((low, high), (value, value), (high, low))
        beyond = [(down < rule["low_limit"]) | (up > rule["high_limit"]) for down, up in sides]
        limit_times = tuple(float(grid[each.argmax()]) if each.any() else None for each in beyond)
    return Forecast(*_band(series, times, utc_offset, z), limit_times)
