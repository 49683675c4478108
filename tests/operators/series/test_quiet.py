"""Healthy series, and awkward clocks, raise few incidents or none."""

import numpy as np
import pytest

from oddwatch import Detector
from tests.series import DAY, START, alerts, detect, noise, often, opened, scored, times
from training import signals


def false_incidents(family, readings, cadence, runs, **settings):
    seeds = range(signals.TRAINING_SEEDS, signals.TRAINING_SEEDS + runs)
    healthy = (signals.healthy(family, readings, cadence, seed) for seed in seeds)
    return sum(len(alerts(values, at, **settings)) for at, values in healthy)


@pytest.mark.parametrize("family", signals.TEXTBOOK)
def test_the_default_allows_about_one_a_month(family):
    assert false_incidents(family, 20_000, 300.0, 10) <= 48
    assert false_incidents(family, 250_000, 1.0, 2) <= 6


@pytest.mark.parametrize("cadence", [10.0, 300.0, 3600.0])
def test_the_setting_is_a_bound_that_moves_at_any_cadence(cadence):
    months = 200_000 * cadence / (30 * 86400)
    few, many = (
        false_incidents("lognormal", 50_000, cadence, 4, false_alarms_per_month=allowed / months)
        for allowed in (10, 300)
    )
    assert 2 * few < many <= 400


@pytest.mark.parametrize("level", [0.0, 3.0])
def test_a_constant_is_quiet_at_any_sensitivity(level):
    assert detect(np.full(4000, level), false_alarms_per_month=100) == []


def test_warm_up_is_silent_and_visible():
    detector, values = Detector(), noise(200)
    assert detector.update("k", times(149), values[:149]) == []
    assert detector.summary("k")["state"] == "warming_up"
    assert (detector.status().warming_up, detector.status().ready) == (1, 0)
    detector.update("k", times(200)[149:], values[149:])
    assert detector.summary("k")["state"] == "ready"
    values[100] = 1000.0
    assert not scored(values).score[:149].any()


@pytest.mark.parametrize("stray", [0.0, START + 1e9, 1e18])
@pytest.mark.parametrize("row", [0, 1, 1000])
@often(0.8, seeds=5)
def test_one_stray_timestamp_moves_no_clock(rng, stray, row):
    at, values = times(2000), rng.normal(50, 1, 2000)
    at[row] = stray
    values[1500] += 12
    detector = Detector()
    events = opened(detector.update("k", at, values), -(10**7), 10**9)
    assert detector.summary("k")["count"] > 1850
    return [event["value"] for event in events] == [values[1500]]


@often(0.9)
def test_late_readings_are_counted_and_scored_on_their_value(rng):
    at, values = times(2000), rng.normal(50, 1, 2000)
    at[[1200, 1500]] -= 3000
    values[1500] += 12
    results = scored(values, at)
    return results.late == 2 and results.alert[1500] and not results.alert[1200]


@often(0.9)
def test_incidents_that_share_a_timestamp_have_ids_of_their_own(rng):
    values, at = rng.normal(50, 1, 2000), times(2000)
    values[[1000, 1200, 1500]] += 15
    at[[1000, 1500]] = 0.0
    ids = [event["id"] for event in opened(detect(values, at), -(10**7))]
    return len(set(ids)) == len(ids) >= 3


@pytest.mark.parametrize("family", ["random walk", "daily cycle", "counter"])
@often(0.8, seeds=10)
def test_gaps_and_an_irregular_cadence_are_no_faults(rng, family):
    at, values = signals.healthy(family, 40_000, 60.0, rng.integers(1000, 10**6))
    kept = rng.random(40_000) < 0.2
    kept[10_000:10_500] = kept[25_000:27_000] = False
    return len(alerts(values[kept], at[kept])) <= 2


@pytest.mark.parametrize("cadence", [300.0, 600.0])
def test_the_first_days_of_a_daily_cycle_are_no_faults(cadence):
    assert false_incidents("daily cycle", 1000, cadence, 30) <= 8


@pytest.mark.parametrize(("zone", "most"), [("UTC", 2), ("Europe/Berlin", 0)])
@often(0.8, seeds=10)
def test_a_change_of_the_clocks_costs_little(rng, zone, most):
    at = 1_773_100_800.0 + 300.0 * np.arange(30 * DAY)  # Berlin goes to summer time on day 19
    local_hour = (at + np.where(at >= 1_774_746_000, 7200, 3600)) % 86400 / 3600
    values = rng.normal(50, 1, len(at)) + 15.0 * ((local_hour >= 7) & (local_hour < 18))
    values[28 * DAY + 20] += 45
    rows = alerts(values, at, cycle_time_zone=zone)
    return 28 * DAY + 20 in rows and (rows >= 19 * DAY).sum() <= most + 1
