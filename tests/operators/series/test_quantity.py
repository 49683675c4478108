"""Counters and angles are recognised, and watched as what they are."""

import numpy as np
import pytest

from oddwatch import Detector
from tests.series import DAY, alerts, detect, often, opened, times


@often(0.9)
def test_a_counter_is_watched_by_its_rate_and_may_reset(rng):
    steps = rng.poisson(100, 3000).astype(float)
    steps[2000] = 400
    totals = np.cumsum(steps)
    totals[1200:] -= totals[1199]
    (event,) = opened(detect(totals), 1999, 2010)
    assert event["reason"].startswith("the count rises by 400 a reading")
    near = event["expected"]["value"] == pytest.approx(totals[1999] + 100, abs=15)
    return near and not opened(detect(totals), 1150, 1300)


@often(0.95)
def test_a_steady_rise_that_falls_for_good_is_no_reset(rng):
    values = 20 + 0.02 * np.arange(2500) + rng.normal(0, 0.003, 2500)
    values[2000:] -= 30
    return 2000 in alerts(values)


@often(0.85, seeds=10)
def test_garbage_at_midnight_is_reported_each_time_and_harms_nothing(rng):
    rises = rng.poisson(50, (30, DAY)) / 100
    rises[27, 100] += 3
    today = rises.cumsum(axis=1).ravel()
    midnights = DAY * np.arange(10, 17)
    today[midnights] = 2.0**32 - 1
    rows = set(alerts(today).tolist())
    return rows >= {*midnights.tolist(), 27 * DAY + 100} and len(rows) <= 10


@often(0.8)
def test_a_counters_drift_is_told_as_a_rate(rng):
    steps = rng.poisson([600] * 1000 + [1500] * 500)
    reasons = [e["reason"] for e in opened(detect(np.cumsum(steps))) if e["kind"] == "drift"]
    return len(reasons) == 1 and reasons[0].startswith("the rise in a second has moved from about")


@pytest.mark.parametrize("direction", [0, 20, 180, 345])
@often(0.8, seeds=10)
def test_wind_is_judged_alike_from_any_direction(rng, direction):
    degrees, turns = rng.normal(direction, 10, 40 * DAY), np.arange(2000, 11_000, 900)
    for at in turns:
        degrees[at : at + 20] += rng.choice([-120, 120])
    rows = alerts(degrees % 360)
    found = np.isin(rows - rows % 100, turns)
    return len({*(rows[found] // 100)}) >= 9 and (~found).sum() <= 3


@pytest.mark.parametrize(("measure", "told"), [("auto", "rate_per_second"), ("gauge", "value")])
def test_the_user_may_say_what_a_series_is(measure, told):
    detector = Detector(overrides=[{"measure": measure}])
    detector.update("k", times(300), np.arange(300.0) ** 1.1)
    assert detector.summary("k")["measure"] == told
