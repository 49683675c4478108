"""Each kind of fault gives one incident, which explains itself."""

import numpy as np
import pytest

from tests.series import DAY, detect, kinds, noise, opened, scored, times


def test_a_spike_opens_and_closes_one_incident():
    values = noise(1500)
    values[1000] = 62.0
    first, last = [event for event in detect(values) if event["value"] == 62.0]
    assert (first["status"], first["kind"], first["field"]) == ("open", "value", "value")
    assert first["time"] == "2026-01-08T11:20:00.000Z"
    assert first["expected"] == pytest.approx({"value": 50, "low": 47, "high": 53}, abs=0.7)
    assert first["reason"].startswith("62 is far above the usual 4")
    assert (last["status"], last["id"], last["readings"]) == ("closed", first["id"], 1)
    assert last["peak"]["value"] == 62.0


def test_a_spike_teaches_nothing_and_hides_nothing():
    values, rows = noise(3000), [1000, 1012, 1024, *range(1300, 3000, 250)]
    values[rows] = 59.0
    values[1000] = 1e9
    assert scored(values).alert[rows].all()


@pytest.mark.parametrize("cadence", [1.0, 300.0, 3600.0])
@pytest.mark.parametrize(("shift", "spread"), [(4, 1), (-4, 1), (0, 3)])
def test_a_passing_change_is_one_incident(shift, spread, cadence):
    values = noise(2500)
    values[2000:2100] = 50 + shift + spread * (values[2000:2100] - 50)
    results = scored(values, times(2500, cadence))
    assert results.alert[2000:2200].sum() == 1
    assert results.in_incident[2030:2100].all()
    assert not results.in_incident[2160:2200].any()


def test_a_series_that_goes_quiet_is_reported():
    values = noise(2500)
    values[2000:2100] = 50 + 0.05 * (values[2000:2100] - 50)
    (event,) = opened(detect(values), 2000, 2200)
    assert "vary far less" in event["reason"]


@pytest.mark.parametrize(("shift", "spread", "word"), [(10, 1, "level"), (0, 5, "spread")])
def test_a_lasting_change_is_accepted_and_the_next_fault_is_seen(shift, spread, word):
    values = noise(3000)
    values[1500:] = 50 + shift + spread * (values[1500:] - 50)
    values[1780] += 10 * spread
    events = detect(values)
    assert kinds(events, 1500, 1800) == ["value", "drift", "value"]
    assert f"the {word} has moved" in opened(events, 1500)[1]["reason"]


def test_a_creep_too_slow_for_an_incident_is_drift():
    values = noise(40_000) + np.maximum(np.arange(40_000) - 5000, 0) / 4000
    assert "drift" in kinds(detect(values), 5000)


def test_a_stuck_sensor():
    values = noise(2000)
    values[1000:1400] = values[1000]
    results = scored(values)
    assert kinds(results.events, 1000, 1500) == ["stuck"]
    assert results.in_incident[1010:1400].all() and not results.in_incident[1400]


def test_a_sensor_that_dies_at_zero_is_stuck_and_no_new_normal():
    values = noise(2000)
    values[1000:1800] = 0.0
    assert kinds(detect(values), 1000, 1900) == ["value", "stuck"]


def working_hours(days, weekends_off):
    row = np.arange(days * DAY)
    working = (
        (row % DAY // 12 >= 8)
        & (row % DAY // 12 < 18)
        & ((row // DAY % 7 < 5) | (not weekends_off))
    )
    return noise(len(row)) + 15.0 * working


def test_a_day_without_its_usual_rise():
    values = working_hours(12, weekends_off=False)
    values[10 * DAY : 11 * DAY] = noise(DAY, seed=1)
    (event,) = opened(detect(values), 5 * DAY)
    assert event["time"].startswith("2026-01-15T08")
    assert event["expected"]["value"] == pytest.approx(65, abs=2)


@pytest.mark.parametrize(("day", "like"), [(37, 33), (40, 32)])
def test_a_weekday_like_a_weekend_and_the_reverse(day, like):
    values = working_hours(42, weekends_off=True)
    assert len(opened(detect(values), 21 * DAY)) <= 1
    values[day * DAY : (day + 1) * DAY] = values[like * DAY : (like + 1) * DAY]
    assert kinds(detect(values), day * DAY, (day + 1) * DAY) == ["value"]


def stages(order, stay=20):
    return np.repeat(10.0 * np.array(order), stay) + 0.3 * noise(stay * len(order), level=0.0)


def test_regimes_in_the_wrong_order():
    events = detect(stages([0, 1, 2, 3] * 30 + [0, 2, 1, 3] + [0, 1, 2, 3] * 3))
    (event,) = opened(events, 1000)
    assert event["kind"] == "transition"
    assert event["expected"]["value"] == pytest.approx(10, abs=1)
    assert "usually goes to about" in event["reason"]


def test_a_value_between_regimes():
    values = stages([0, 2, 4] * 40)
    values[2010] = 30.0
    assert scored(values).alert[2010]


def test_a_new_shape_within_the_usual_range():
    values = 10 * np.sin(np.arange(3000) / 5) + 0.3 * noise(3000)
    values[1800:1860] = 15 + 10 * np.sin(360 + np.arange(60) / 25)
    assert len(opened(detect(values), 1800, 1900)) == 1


def pump(rows=3000):
    speed = noise(rows)
    values = {f"other {i}": noise(rows, seed=10 + i) for i in range(4)}
    return values | {"speed": speed, "flow": 3 * speed + 0.3 * noise(rows, seed=2)}


def test_normal_values_in_an_abnormal_combination_name_their_fields():
    values = pump()
    values["flow"][2000:2050] = values["flow"][1000:1050]
    (event,) = [event for event in opened(detect(values), 1000) if event["field"] is None]
    assert event["kind"] == "transition"
    assert set(event["fields"]) == {"speed", "flow"}
    assert "out of step" in event["reason"]


def test_fields_that_come_in_rows_of_their_own_are_still_seen_together():
    values = pump()
    values["flow"][2000:2050] = values["flow"][1000:1050]
    apart = {name: np.full(2 * 3000, np.nan) for name in ("speed", "flow")}
    apart["speed"][0::2], apart["flow"][1::2] = values["speed"], values["flow"]
    events = opened(detect(apart, np.repeat(times(3000), 2)), 2000, 2050)
    assert [set(event.get("fields", ())) for event in events] == [{"speed", "flow"}]


def test_a_fault_in_one_field_is_not_also_the_keys():
    values = pump()
    values["flow"][2000:2050] += 15
    assert [event["field"] for event in opened(detect(values), 2000, 2200)] == ["flow"]


def test_a_counter_is_watched_by_its_rate_and_may_reset():
    steps = np.random.default_rng(0).poisson(100, 3000).astype(float)
    steps[2000] = 400
    totals = np.cumsum(steps)
    totals[1200:] -= totals[1199]
    events = detect(totals)
    assert opened(events, 1150, 1300) == []
    (event,) = opened(events, 1900, 2100)
    assert event["value"] == totals[2000]
    assert event["expected"]["value"] == pytest.approx(totals[1999] + 100, abs=5)


def test_a_counter_that_stops_is_reported_once():
    totals = np.cumsum(np.random.default_rng(0).poisson(100, 2000)).astype(float)
    totals[1500:1600] = totals[1500]
    totals[1600:] -= totals[1600] - totals[1500] - 100
    assert len(opened(detect(totals), 1500, 1700)) == 1


@pytest.mark.parametrize("level", [0.0, 20.0, 1e9])
def test_a_constant_that_changes(level):
    def score(change, **settings):
        events = opened(detect(np.r_[np.full(1000, level), level + change], **settings))
        return events[0]["score"] if events else 0

    assert score(70.0) > 0
    assert score(0.1, min_deviation=0.5) == 0
    if level == 20.0:
        assert score(70.0) > 3 * score(0.1)


def test_a_switch_that_starts_to_chatter():
    flips = np.random.default_rng(0).random(4000) < 0.01
    flips[3000:3100:3] = True
    assert len(opened(detect(np.cumsum(flips) % 2.0), 3000, 3150)) == 1


def test_pulses_that_come_far_more_often():
    values = 20.0 * (np.arange(4000) % 100 == 0)
    values[3000:3100:5] = 20.0
    assert len(opened(detect(values), 3000, 3300)) == 1


def test_fields_that_step_in_the_wrong_order_together():
    order = np.array([0, 1, 2, 3] * 50 + [0, 2, 1, 3] + [0, 1, 2, 3] * 5)
    values = {
        "a": stages(order % 2, 15),
        "b": stages(order // 2, 15) + 0.3 * noise(15 * len(order), 1),
    }
    (event,) = opened(detect(values), 3000, 3100)
    assert (event["kind"], event["field"]) == ("transition", None)


def test_a_counters_rate_is_held_against_the_other_fields():
    values = pump()
    values["flow"][2000:2050] = values["flow"][1000:1050]
    values["flow"] = 1e6 + np.cumsum(values["flow"])
    (event,) = [event for event in opened(detect(values), 2000, 2050) if event["field"] is None]
    assert set(event["fields"]) == {"speed", "flow"}


def test_a_counters_drift_is_told_as_a_rate():
    steps = np.random.default_rng(0).poisson([600] * 1000 + [1500] * 500)
    (drift,) = [event for event in opened(detect(np.cumsum(steps))) if event["kind"] == "drift"]
    assert drift["reason"].startswith("the rise in a second has moved from about 2 to about")


def test_a_series_that_rests_at_zero_can_still_stick_at_another_value():
    values = np.maximum(100 * np.sin(np.arange(12 * DAY) * 2 * np.pi / DAY) + noise(12 * DAY), 0)
    noon = 10 * DAY + DAY // 4
    values[noon - 10 : noon + 10] = values[noon - 10]
    assert kinds(detect(values), 5 * DAY) == ["stuck"]


def job(days, late=()):
    """A load that comes for two readings at about 03:05."""
    values = noise(days * DAY)
    for day in range(days):
        start = day * DAY + 36 + day % 3 + 60 * (day in late)
        values[start : start + 2] += 30
    return values


def test_a_nightly_job_is_an_incident_only_at_the_wrong_time_or_size():
    assert opened(detect(job(14)), 5 * DAY) == []
    assert len(opened(detect(job(14, late=[12])), 12 * DAY + 90, 12 * DAY + 100)) == 1
    values = job(14)
    values[12 * DAY + 36] += 30
    assert len(opened(detect(values), 12 * DAY, 12 * DAY + 40)) == 1


def test_a_frozen_baseline_learns_no_new_job():
    values = np.r_[noise(5 * DAY, seed=1), job(10)]
    assert len(opened(detect(values, freeze_after=4 * DAY), 5 * DAY)) >= 10
    assert len(opened(detect(values), 12 * DAY)) == 0


@pytest.mark.parametrize("cadence", [1.0, 300.0])
def test_a_shift_stands_out_from_a_slow_rise(cadence):
    values = noise(4000) + np.arange(4000) / 500
    values[3000:3100] += 4
    assert scored(values, times(4000, cadence)).alert[3000:3030].any()


@pytest.mark.parametrize("pause", [8, 20])
def test_a_fault_soon_after_a_long_one_is_an_incident_of_its_own(pause):
    values = noise(2500)
    values[2000:2030] += 5
    values[2030 + pause] += 10
    assert np.flatnonzero(scored(values).alert[1990:2100]).tolist()[1:] == [40 + pause]


def test_one_blip_in_a_flat_series_is_one_incident():
    values = np.full(3000, 3.0)
    values[2000] = 4.0
    assert kinds(detect(values)) == ["value"]


@pytest.mark.parametrize("stay", [1, 2, 4, 100])
def test_one_swap_is_one_incident_however_long_a_regime_lasts(stay):
    cycles = max(500 // stay, 20)
    events = detect(stages([0, 1, 2, 3] * cycles + [0, 2, 1, 3] + [0, 1, 2, 3] * 8, stay))
    assert len(opened(events, 4 * stay * cycles, 4 * stay * (cycles + 6))) == 1


def test_a_stalled_counter_is_told_by_its_rise():
    steps = np.random.default_rng(0).poisson(100, 2000)
    steps[1500] = 0
    (event,) = opened(detect(np.cumsum(steps)), 1490, 1510)
    assert event["kind"] == "value"
    assert event["reason"].startswith("the count rises by 0 a reading, where about ")


def test_spikes_teach_nothing_even_to_a_young_series():
    values, rows = noise(1000), range(300, 800, 50)
    values[rows] = 60.0
    assert scored(values).alert[rows].all()


def test_a_frozen_baseline_learns_no_rest():
    values = noise(3000)
    for first in range(1000, 3000, 400):
        values[first : first + 50] = 50.0
    assert kinds(detect(values, freeze_after=800), 1000).count("stuck") == 5
    assert kinds(detect(values), 1000).count("stuck") == 2


def test_a_trend_goes_on_after_it_was_stuck():
    values = noise(4000) + np.arange(4000) / 50
    values[3000:3050] = values[3000]
    assert kinds(detect(values), 3000, 3300) == ["stuck"]
