"""A day's forecast, from several points in each healthy series, against two naive ones."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from benchmarks import tables
from oddwatch import Detector

DAY = 86400
YOUNG_DAYS = 14
ORIGINS = 24  # of each series; half as many beside MSTL
# The forecaster's form and its two constants were chosen on these.
CHOSEN_ON = ("air", "datacentre", "office", "river_clean", "steel", "weather")
SAMPLED = 2  # series of each family, beside MSTL
MSTL_DAYS, MSTL_STEP = 28, 900  # its history, and the finest grid in seconds that it is given

Band = tuple[np.ndarray, np.ndarray, np.ndarray]  # the value, low and high
Forecaster = Callable[[np.ndarray, np.ndarray, np.ndarray], Band]  # the past, and the times wanted


class Result(NamedTuple):
    error: float  # mean absolute, over that of the better naive forecast
    held: float  # the share of readings within the 90% band
    seconds: float  # of CPU for a forecast, with the learning since the last


def oddwatch() -> Forecaster:
    detector, learned = Detector(), 0

    def forecast(times: np.ndarray, values: np.ndarray, ahead: np.ndarray) -> Band:
        nonlocal learned
        detector.update("key", times[learned:], values[learned:])
        learned = len(times)
        found = detector.forecast("key", "value", ahead)
        return found.value, found.low, found.high

    return forecast


def mstl() -> Forecaster:
    from statsforecast.models import MSTL

    def forecast(times: np.ndarray, values: np.ndarray, ahead: np.ndarray) -> Band:
        step = DAY / round(DAY / max(np.median(np.diff(times[-500:])), MSTL_STEP))
        day = round(DAY / step)
        grid = (
            times[-1] - step * np.arange(min(MSTL_DAYS * DAY, times[-1] - times[0]) // step)[::-1]
        )
        seasons = [length for length in (day, 7 * day) if 2 * length < len(grid)]
        found = MSTL(seasons).forecast(np.interp(grid, times, values), day, level=[90])
        future = times[-1] + step * np.arange(1, day + 1)
        return tuple(np.interp(ahead, future, found[name]) for name in ("mean", "lo-90", "hi-90"))

    return forecast


def judge(
    forecast: Forecaster, times: np.ndarray, values: np.ndarray, origins: int
) -> Result | None:
    """None for a series that is too short, or that a naive forecast gets exactly."""
    first = times[0] + min(YOUNG_DAYS * DAY, (times[-1] - times[0]) / 2)
    moments = np.random.default_rng(0).uniform(first, times[-1] - DAY, origins)
    errors, held, spent = [], [], []
    for known in np.unique(times.searchsorted(moments)):
        end = times.searchsorted(times[known - 1] + DAY, "right")
        if end == known or known < 300:
            continue
        ahead, truth = times[known:end], values[known:end]
        began = time.process_time()
        value, low, high = forecast(times[:known], values[:known], ahead)
        spent.append(time.process_time() - began)
        yesterday = np.interp(ahead - DAY, times[:known], values[:known])
        errors.append(
            [np.abs(truth - each).sum() for each in (value, values[known - 1], yesterday)]
        )
        held.append((low <= truth) & (truth <= high))
    own, last, daily = np.sum(errors, axis=0) if errors else (0, 0, 0)
    if not min(last, daily):
        return None
    return Result(own / min(last, daily), np.concatenate(held).mean(), np.mean(spent))


def report(sources: Iterable[tuple], *, with_mstl: bool) -> None:
    makers = {"oddwatch": oddwatch} | ({"MSTL": mstl} if with_mstl else {})
    families = defaultdict(list)
    for family, _, times, columns in sources:
        for values in columns.values():
            families[family].append((times[np.isfinite(values)], values[np.isfinite(values)]))
    tables.header("Family", "Series", *(f"{n}: {w}" for n in makers for w in ("error", "in band")))
    everything, unseen = [], []
    for family, series in families.items():
        if with_mstl:
            chosen = np.random.default_rng(0).permutation(len(series))[:SAMPLED]
            series = [series[at] for at in chosen]
        origins = ORIGINS // 2 if with_mstl else ORIGINS
        results = [[judge(make(), *each, origins) for make in makers.values()] for each in series]
        everything += (results := [each for each in results if all(each)])
        unseen += results * (family not in CHOSEN_ON)
        _row(family, results)
    _row("Families that chose nothing", unseen)
    _row("All", everything)
    for name, results in zip(makers, zip(*everything, strict=True), strict=True):
        within = np.mean([0.85 <= result.held <= 0.95 for result in results])
        seconds = np.median([result.seconds for result in results])
        print(f"\n{name}: the band holds 85 to 95% in {within:.0%} of the series.", end=" ")
        print(f"Learning and forecasting take a median of {seconds:.3f} s of CPU for each origin.")


def _row(name: str, results: list[list[Result]]) -> None:
    cells = []
    for each in zip(*results, strict=True):
        errors, held, _ = np.transpose(each)
        cells += [float(np.exp(np.log(errors).mean())), f"{held.mean():.0%}"]
    tables.row(name, len(results), *cells, decimals=2)
