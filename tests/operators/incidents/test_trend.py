import numpy as np
import pytest

from oddwatch.operators.events import epoch
from tests.series import DAY, START, detect, kinds, often, opened, scored, times


def leak(rng, side=1):
    days = np.arange(45 * DAY) / DAY
    cycle = 20 * np.sin(2 * np.pi * days)
    return cycle + side * 0.5 * np.maximum(days - 20, 0) + rng.standard_normal(len(days))


@pytest.mark.parametrize(("side", "word"), [(1, "rising"), (-1, "falling")])
@often(0.9, seeds=10)
def test_a_leak_under_a_daily_cycle_is_one_trend_that_stays_open(rng, side, word):
    events = [event for event in detect(leak(rng, side)) if event["kind"] == "trend"]
    (event,) = opened(events, 20 * DAY, 34 * DAY)
    rate = side * event["rate_per_day"]
    return len(events) == 1 and word in event["reason"] and 0.2 < rate < 0.7


@often(0.9, seeds=10)
def test_a_trend_says_when_it_reaches_a_limit_and_hides_no_spike(rng):
    values = leak(rng) - 20 * np.sin(2 * np.pi * np.arange(45 * DAY) / DAY)
    values[35 * DAY] -= 15
    events = opened(detect(values, high_limit=30))
    (trend,) = [event for event in events if event["kind"] == "trend"]
    days = (epoch(trend["limit_time"]) - START) / 86400
    return 60 < days < 150 and len(opened(events, 35 * DAY, 35 * DAY + 1)) == 1


@often(0.75)
def test_a_wandering_series_has_no_trend(rng):
    return not {"trend", "drift"} & set(kinds(detect(rng.standard_normal(20_000).cumsum())))


def bearing(rng):
    """Four days of health, then three in which vibration doubles, wavers and runs away."""
    level = np.interp(np.arange(1000), [550, 700, 705, 790, 870, 1000], [1, 1.4, 2.1, 1.6, 2.4, 7])
    return level * (1 + 0.02 * rng.standard_normal(1000))


@often(0.85)
def test_no_all_clear_while_it_worsens_and_the_same_warning_a_second_time(rng):
    results = scored(np.r_[bearing(rng), bearing(rng)], times(2000, 600.0))
    first, second = (np.argmax(results.alert[at + 550 : at + 1000]) for at in (0, 1000))
    before_failure = opened(results.events, 550, 999, 600.0)
    calm = any("normal" in event["reason"] for event in before_failure)
    return not calm and 0 < first < 100 and 0 < second < first + 70
