"""The fields of a key, seen together."""

import numpy as np

from tests.series import detect, often, opened, times


def pump(rng, rows=3000):
    speed = rng.normal(50, 1, rows)
    values = {f"other {i}": rng.normal(50, 1, rows) for i in range(4)}
    values |= {"speed": speed, "flow": 3 * speed + rng.normal(0, 0.3, rows)}
    values["flow"][2000:2050] = values["flow"][1000:1050]
    return values


def joint(events, first=2000, last=2050):
    return [event for event in opened(events, first, last) if event["field"] is None]


def blamed(events):
    return [set(event["fields"][:2]) for event in joint(events)]


@often(0.85)
def test_normal_values_in_an_abnormal_combination_name_their_fields(rng):
    events = detect(pump(rng))
    return blamed(events) == [{"speed", "flow"}] and "out of step" in joint(events)[0]["reason"]


@often(0.85)
def test_fields_that_come_in_rows_of_their_own_are_still_seen_together(rng):
    values, apart = pump(rng), {name: np.full(6000, np.nan) for name in ("speed", "flow")}
    apart["speed"][0::2], apart["flow"][1::2] = values["speed"], values["flow"]
    return blamed(detect(apart, np.repeat(times(3000), 2))) == [{"speed", "flow"}]


@often(0.9)
def test_a_fault_in_one_field_is_not_also_the_keys(rng):
    values = pump(rng)
    values["flow"][2500:2550] += 40
    return [event["field"] for event in opened(detect(values), 2500, 2700)] == ["flow"]


@often(0.85)
def test_a_counters_rate_is_held_against_the_other_fields(rng):
    values = pump(rng)
    values["flow"] = 1e6 + np.cumsum(values["flow"])
    return blamed(detect(values)) == [{"speed", "flow"}]


@often(0.85)
def test_a_field_that_spikes_and_never_comes_again_is_closed_and_the_rest_are_judged(rng):
    values = pump(rng)
    values["other 0"][800], values["other 0"][801:] = 90, np.nan
    events = detect(values)
    own = [(e["kind"], e["status"], e.get("end")) for e in events if e["field"] == "other 0"]
    told = [("value", "open", None), ("value", "closed", "expired"), ("silent", "open", None)]
    return own[-3:] == told and blamed(events) == [{"speed", "flow"}]
