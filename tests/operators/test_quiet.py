"""Healthy series, and awkward clocks, raise few incidents or none."""

import numpy as np
import pytest

from benchmarks.detection import signals
from oddwatch import Detector
from tests.series import DAY, START, detect, kinds, noise, opened, scored, times


def false_incidents(family, readings, cadence, runs, **settings):
    healthy = (signals.healthy(family, readings, cadence, 500 + run) for run in range(runs))
    return sum(len(opened(detect(values, at, **settings), -(10**6))) for at, values in healthy)


@pytest.mark.parametrize("family", signals.TEXTBOOK)
def test_the_default_allows_about_one_a_month(family):
    assert false_incidents(family, 20_000, 300.0, 10) <= 48
    assert false_incidents(family, 250_000, 1.0, 2) <= 3


@pytest.mark.parametrize("cadence", [10.0, 300.0, 3600.0])
def test_the_setting_means_what_it_says_at_any_cadence(cadence):
    months = 200_000 * cadence / (30 * 86400)
    allowed = 100 / months
    assert (
        25 <= false_incidents("normal", 50_000, cadence, 4, false_alarms_per_month=allowed) <= 130
    )


def test_a_flat_series_is_not_stuck():
    assert detect(np.full(5000, 7.0)) == []


@pytest.mark.parametrize("family", ["rounded", "on/off", "mostly zero"])
def test_a_series_that_often_rests_is_not_stuck(family):
    for seed in range(500, 505):
        at, values = signals.healthy(family, 10_000, 300.0, seed)
        assert "stuck" not in {event["kind"] for event in detect(values, at)}


def test_a_wandering_series_is_not_drifting():
    for seed in range(10):
        assert "drift" not in kinds(detect(np.cumsum(noise(30_000, seed, level=0.0))))


def test_a_spike_that_keeps_coming_is_accepted_in_the_end():
    values = noise(10_000)
    values[1000::47] += 12
    assert 5 < len(opened(detect(values))) < 25


def test_warm_up_is_silent_and_visible():
    detector, values = Detector(), noise(200)
    values[100] = 1000.0
    assert detector.update("k", times(149), values[:149]) == []
    assert detector.summary("k")["state"] == "warming_up"
    assert (detector.status().warming_up, detector.status().ready) == (1, 0)
    detector.update("k", times(200)[149:], values[149:])
    assert detector.summary("k")["state"] == "ready"
    assert not scored(values).score[:149].any()


def test_garbage_in_warm_up_does_not_blind():
    values = noise(2000)
    values[[0, 70]] = -9999.0, 1e6
    values[1500] += 12
    assert scored(values).alert[1500]


@pytest.mark.parametrize("stray", [0.0, START + 1e9, 1e18])
@pytest.mark.parametrize("row", [0, 1, 1000])
def test_one_stray_timestamp_moves_no_clock(stray, row):
    at, values = times(2000), noise(2000)
    at[row] = stray
    values[1500] += 10
    detector = Detector()
    events = detector.update("k", at, values)
    assert [event["value"] for event in opened(events, -(10**7), 10**9)] == [values[1500]]
    assert detector.summary("k")["count"] > 1900


def test_late_readings_are_counted_and_scored_on_their_value():
    at, values = times(2000), noise(2000)
    at[[1200, 1500]] -= 3000
    values[1500] += 10
    results = scored(values, at)
    assert results.late == 2
    assert np.flatnonzero(results.alert[1000:]).tolist() == [500]


def test_readings_that_share_a_timestamp_are_separate_and_so_are_their_ids():
    values = noise(2000)
    values[[1000, 1500]] += 12
    events = opened(detect(values, np.full(2000, START)))
    assert len({event["id"] for event in events}) == len(events) == 2


@pytest.mark.parametrize("family", ["random walk", "daily cycle", "counter"])
def test_gaps_and_an_irregular_cadence_are_no_faults(family):
    found = 0
    for seed in range(5):
        at, values = signals.healthy(family, 40_000, 60.0, 500 + seed)
        kept = np.random.default_rng(seed).random(40_000) < 0.2
        kept[10_000:10_500] = kept[25_000:27_000] = False
        found += sum(
            e["kind"] != "silent" for e in opened(detect(values[kept], at[kept]), -(10**6))
        )
    assert found <= 10


def test_cycles_follow_the_time_zone_over_a_change_of_the_clocks():
    at = 1_773_100_800.0 + 300.0 * np.arange(24 * DAY)  # Berlin goes to summer time on day 19
    local_hour = (at + np.where(at >= 1_774_746_000, 7200, 3600)) % 86400 / 3600
    values = noise(len(at)) + 15.0 * ((local_hour >= 8) & (local_hour < 17))
    assert scored(values, at).alert[19 * DAY :].any()
    assert not scored(values, at, cycle_time_zone="Europe/Berlin").alert[19 * DAY :].any()


@pytest.mark.parametrize("level", [0.0, 3.0])
def test_a_constant_is_quiet_at_any_sensitivity(level):
    assert detect(np.full(4000, level), false_alarms_per_month=100) == []


@pytest.mark.parametrize("cadence", [300.0, 600.0])
def test_the_first_days_of_a_daily_cycle_are_no_faults(cadence):
    assert false_incidents("daily cycle", 1000, cadence, 30) <= 8


@pytest.mark.parametrize(
    "family", ["solar panel", "solar meter", "timer", "nightly job", "pump that rests"]
)
def test_a_routine_is_learned_within_a_week_or_so(family):
    found = 0
    for seed in range(500, 508):
        at, values = signals.healthy(family, 40 * DAY, 300.0, seed)
        found += scored(values, at).alert[10 * DAY :].sum()
    assert found <= 16  # twice what the default allows


@pytest.mark.parametrize("family", ["solar panel", "timer", "nightly job"])
def test_a_daily_routine_is_learned_at_one_reading_a_second(family):
    at, values = signals.healthy(family, 7 * 86400, 1.0, 500)
    assert scored(values, at).alert[4 * 86400 :].sum() <= 1


def test_an_hourly_job_is_learned_within_a_week():
    at, values = signals.healthy("hourly job", 9 * 17_280, 5.0, 500)
    alerts = scored(values, at).alert
    assert alerts[:17_280].sum() > 5
    assert alerts[7 * 17_280 :].sum() <= 1


def test_a_weekly_job_is_learned_in_a_few_weeks():
    runs = [signals.healthy("weekly job", 84 * DAY, 300.0, seed) for seed in range(500, 505)]
    assert sum(scored(values, at).alert[28 * DAY :].sum() for at, values in runs) <= 15


def test_a_steady_trend_is_no_weekly_cycle():
    at, values = signals.healthy("trend", 10 * 43_200, 2.0, 500)
    assert scored(values, at).alert.sum() <= 2
