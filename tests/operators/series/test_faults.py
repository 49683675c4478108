"""Each kind of fault gives one incident, which explains itself."""

import numpy as np
import pytest

from tests.series import DAY, alerts, detect, kinds, often, opened, scored, times


def normal(rng, count):
    return rng.normal(50, 1, count)


def between(rows, first, end):
    return rows[(rows >= first) & (rows < end)].tolist()


@often(0.95)
def test_a_spike_opens_and_closes_one_incident(rng):
    values = normal(rng, 1500)
    values[1000] = 62.0
    first, last = [event for event in detect(values) if event["value"] == 62.0]
    assert (first["status"], first["kind"], first["field"]) == ("open", "value", "value")
    assert first["time"] == "2026-01-08T11:20:00.000Z"
    assert first["reason"].startswith("62 is above the 4")
    assert (last["status"], last["id"], last["end"]) == ("closed", first["id"], "recovered")
    band = pytest.approx({"value": 50, "low": 46.7, "high": 53.3}, abs=1.3)
    return first["expected"] == band and last["readings"] <= 3 and last["peak"]["value"] == 62.0


@pytest.mark.parametrize("cadence", [1.0, 300.0])
@pytest.mark.parametrize("age", [150, 400, 3000])
@often(1.0, seeds=10)
def test_a_huge_reading_is_a_fault_in_any_series(rng, age, cadence):
    cycle = np.resize(rng.standard_normal(rng.integers(2, 40)), age)
    return age in alerts(np.r_[cycle, 500.0], times(age + 1, cadence))


@often(0.9)
def test_a_huge_spike_hides_few_later_ones(rng):
    values, rows = normal(rng, 3000), [1000, 1040, *range(1300, 3000, 250)]
    values[rows] = 61.0
    values[1000] = 1e9
    return scored(values).alert[rows].sum() >= len(rows) - 1


@often(0.9)
def test_a_spike_that_keeps_no_timetable_is_reported_each_time(rng):
    values, rows = normal(rng, 12_000), 200 + rng.integers(150, 250, 55).cumsum()
    values[rows] += 15
    return scored(values).alert[rows].sum() >= 54


@pytest.mark.parametrize("cadence", [1.0, 300.0, 3600.0])
@pytest.mark.parametrize(("shift", "spread"), [(5, 1), (-5, 1)])
@often(0.8)
def test_a_passing_change_is_one_incident(rng, shift, spread, cadence):
    values = normal(rng, 2500)
    values[2000:2100] = 50 + shift + spread * (values[2000:2100] - 50)
    results = scored(values, times(2500, cadence))
    once, inside = results.alert[2000:2200].sum() == 1, results.in_incident
    return once and inside[2030:2090].all() and not inside[2140:2200].any()


@pytest.mark.parametrize("cadence", [1.0, 300.0, 3600.0])
@often(0.8)
def test_a_spell_of_noise_is_held_to_its_end(rng, cadence):
    """A lull among its first readings may make two incidents of it."""
    values = normal(rng, 2500)
    values[2000:2100] = 50 + 4 * (values[2000:2100] - 50)
    results = scored(values, times(2500, cadence))
    few, inside = results.alert[2000:2200].sum() <= 2, results.in_incident
    return few and inside[2040:2090].all() and not inside[2140:2200].any()


@often(0.8)
def test_a_series_that_goes_quiet_is_reported(rng):
    values = normal(rng, 2500)
    values[2000:2200] = 50 + 0.05 * (values[2000:2200] - 50)
    return any("vary far less" in event["reason"] for event in opened(detect(values), 2000, 2200))


@pytest.mark.parametrize(("shift", "spread", "word"), [(10, 1, "level"), (0, 6, "spread")])
@often(0.8)
def test_a_lasting_change_is_accepted_and_the_next_fault_is_seen(rng, shift, spread, word):
    values = normal(rng, 3000)
    values[1500:] = 50 + shift + spread * (values[1500:] - 50)
    values[2200] += 12 * spread
    events = detect(values)
    accepted = [event for event in events if event.get("end") == "accepted"]
    told = len(accepted) == 2 and f"the {word} has moved" in accepted[1]["reason"]
    return told and kinds(events, 1500, 2300) == ["value", "drift", "value"]


@often(0.9)
def test_a_frozen_sensor_is_stuck_until_it_moves_however_often(rng):
    values = np.round(normal(rng, 14_000), 2)
    values[1000:4084], values[6000:12_036] = values[1000], values[6000]
    results = scored(values)
    inside = results.in_incident
    held = inside[1060:4084].all() and inside[6060:12_036].all() and not inside[4084]
    return (
        held
        and kinds(results.events, 1000, 4100)[-1]
        == kinds(results.events, 6000, 12_036)[-1]
        == "stuck"
    )


@often(0.9)
def test_a_sensor_that_dies_at_zero_is_stuck_and_no_new_normal(rng):
    values = normal(rng, 2000)
    values[1000:1800] = 0.0
    return kinds(detect(values), 1000, 1900) == ["value", "stuck"]


def working_hours(rng, days, weekends_off):
    row = np.arange(days * DAY)
    working = (abs(row % DAY // 12 - 12.5) < 5) & ((row // DAY % 7 < 5) | (not weekends_off))
    return normal(rng, len(row)) + 15.0 * working


@often(0.8)
def test_a_day_without_its_usual_rise(rng):
    values = working_hours(rng, 12, weekends_off=False)
    values[10 * DAY : 11 * DAY] = normal(rng, DAY)
    return 1 <= len(opened(detect(values), 10 * DAY, 11 * DAY)) <= 2


@often(0.8, seeds=10)
def test_after_one_great_event_a_day_at_zero_is_still_seen(rng):
    values = working_hours(rng, 40, weekends_off=False)
    values[5 * DAY : 6 * DAY] += 3000 * rng.random(DAY)
    values[12 * DAY : 13 * DAY] = rng.random(DAY)
    values[20 * DAY + 50] += 45
    rows = alerts(values)
    return between(rows, 12 * DAY, 12 * DAY + 5) and 20 * DAY + 50 in rows


def stages(rng, order, stay=20):
    return np.repeat(10.0 * np.array(order), stay) + rng.normal(0, 0.3, stay * len(order))


@often(0.85)
def test_regimes_in_the_wrong_order(rng):
    events = detect(stages(rng, [0, 1, 2, 3] * 30 + [0, 2, 1, 3] + [0, 1, 2, 3] * 3))
    first = opened(events, 2400)[:1]
    return first and first[0]["kind"] == "transition" and "usually goes to" in first[0]["reason"]


@often(0.85)
def test_a_new_shape_within_the_usual_range(rng):
    values = 10 * np.sin(np.arange(3000) / 5) + rng.normal(0, 0.3, 3000)
    values[1800:1860] = 10 * np.sin(360 + np.arange(60) / 25)
    return 1 <= len(opened(detect(values), 1800, 1900)) <= 2


@pytest.mark.parametrize("level", [0.0, 20.0, 1e9])
def test_a_constant_that_changes(level):
    def events(change, **settings):
        return opened(detect(np.r_[np.full(1000, level), level + change], **settings))

    assert events(70.0 + level) != []
    assert events(0.1, min_deviation=0.5) == []


@often(1.0, seeds=5)
def test_the_last_digit_of_a_constant_ranks_below_a_spike(rng):
    spike = scored(np.r_[normal(rng, 1000), 65.0]).score[-1]
    return scored(np.r_[np.full(1000, 20.0), 20.000001]).score[-1] < spike - 1


@often(0.8)
def test_a_switch_that_starts_to_chatter(rng):
    flips = rng.random(4000) < 0.01
    flips[3000:3100:3] = True
    return 1 <= len(opened(detect(np.cumsum(flips) % 2.0), 3000, 3150)) <= 2


@often(0.85)
def test_a_series_that_rests_at_zero_can_still_stick_at_another_value(rng):
    values = np.maximum(
        100 * np.sin(np.arange(12 * DAY) * 2 * np.pi / DAY) + normal(rng, 12 * DAY) - 50, 0
    )
    noon = 10 * DAY + DAY // 4
    values[noon - 15 : noon + 15] = values[noon - 15]
    return "stuck" in kinds(detect(values), noon - 15, noon + 15)


@often(0.9)
def test_garbage_in_warm_up_does_not_blind(rng):
    values = normal(rng, 3100)
    values[rng.choice(150, 3, replace=False)] = -9999.0
    values[3000] += 12
    return 3000 in alerts(values)


@pytest.mark.parametrize("size", [1e-160, 1.0, np.finfo(float).max / 1e3])
@often(0.9, seeds=10)
def test_reasons_are_legible_at_any_size(rng, size):
    values = size * normal(rng, 600)
    values[500] = size * 1e3
    results = scored(values)
    assert np.isfinite(results.score).all()
    assert not any(word in event["reason"] for event in results.events for word in ("inf", "nan"))
    return results.alert[500] or size > 1
