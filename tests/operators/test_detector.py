"""The detector's invariants: batches, other keys, restarts, looking and units change nothing."""

import json
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from oddwatch import Detector
from oddwatch.operators.engine import stored
from oddwatch.operators.incidents.lifecycle import MAX_FIELDS
from oddwatch.operators.inputs import as_readings
from oddwatch.operators.series.key import KEY
from oddwatch.operators.series.record import SERIES
from tests.series import START, detect, noise, opened, plant, times

PLANT = as_readings(*plant())
seeded = settings(max_examples=25, deadline=None, derandomize=True)


def rows(first, end):
    return PLANT.take(np.arange(first, end))


def by_key(events):
    return sorted(events, key=lambda event: event["key"])


def test_the_plant_shows_every_kind():
    kinds = {event["kind"] for event in Detector().process(PLANT).events}
    assert kinds == {"value", "transition", "stuck", "silent", "drift"}


@seeded
@given(st.lists(st.integers(0, len(PLANT)), max_size=12))
def test_batch_boundaries_and_looking_change_nothing(cuts):
    whole, cut, events = Detector(), Detector(), []
    edges = [0, *sorted([*cuts, 30]), len(PLANT)]
    for first, end in pairwise(edges):
        events += cut.process(rows(first, end), scores=first % 2 == 0).events
        for key in cut.keys():  # noqa: SIM118
            cut.summary(key, "flow")
            cut.latest(key)
    assert by_key(events) == by_key(whole.process(PLANT).events)
    assert [cut.dump(key) for key in "abc"] == [whole.dump(key) for key in "abc"]


@seeded
@given(st.integers(0, len(PLANT)))
def test_a_restart_changes_nothing(cut):
    before, after = Detector(), Detector()
    before.process(rows(0, cut), 0.0)
    for key in reversed(before.keys()):
        after.load(before.dump(key))
    assert after.status().open_incidents == before.status().open_incidents
    rest = rows(cut, len(PLANT))
    assert after.process(rest, 5000.0).events == before.process(rest, 5000.0).events


def test_other_keys_and_used_slots_change_nothing():
    together, alone = Detector(), Detector()
    alone.update("old", times(500), {"x": noise(500), "y": noise(500, 1)})
    alone.forget("old")
    own = PLANT.take(np.flatnonzero(np.array(PLANT.keys) == "c"))
    expected = [event for event in together.process(PLANT, 0.0).events if event["key"] == "c"]
    assert alone.process(own, 0.0).events == expected != []
    assert alone.dump("c") == together.dump("c")


@pytest.mark.parametrize(("scale", "shift"), [(1e-6, 0), (1e6, 0), (1, 1e9), (1e-30, 0), (1e30, 0)])
def test_units_change_nothing(scale, shift):
    keys, at, values = plant()
    plain = Detector().update(keys, at, values)
    moved = Detector().update(keys, at, {name: v * scale + shift for name, v in values.items()})
    assert [event["id"] for event in moved] == [event["id"] for event in plain]
    first = next(i for i, event in enumerate(plain) if event["kind"] == "value")
    high = (moved[first]["expected"]["high"] - shift) / scale
    assert high == pytest.approx(plain[first]["expected"]["high"], rel=1e-2)


@settings(max_examples=150, deadline=None, derandomize=True)
@given(
    st.lists(
        st.tuples(st.integers(0, 599), st.integers(1, 250), st.floats(), st.floats(-1e18, 1e18)),
        max_size=6,
    ),
    st.booleans(),
)
def test_no_input_breaks_the_output(spells, bad_times):
    at, values = times(600), {"a": noise(600), "b": noise(600, 1)}
    for row, length, value, time in spells:
        values["ab"[length % 2]][row : row + length] = value
        if bad_times:
            at[row : row + length // 8] = time
    detector = Detector(emit_ongoing=True)
    results = detector.process(as_readings("k", at, values), scores=True)
    assert np.isfinite(results.score).all()
    summaries = [detector.summary(key, f) for key in detector.keys() for f in detector.fields(key)]  # noqa: SIM118
    events = results.events + detector.forget("k")
    json.dumps([events, summaries], allow_nan=False)
    statuses = [[e["id"] for e in events if e["status"] == status] for status in ("open", "closed")]
    assert sorted(statuses[0]) == sorted(statuses[1])


def test_garbage_leaves_the_model_unharmed():
    values = noise(2000)
    values[[800, 900, 1000, 1100]] = 1e308, np.nan, -1e308, np.inf
    values[1500] = 59.0
    assert [e["value"] for e in opened(detect(values), 700, 1600)] == [1e308, -1e308, 59.0]


def test_a_storm_of_events_loses_none():
    keys = [str(key) for key in range(60)]
    values = np.r_[noise(300), np.full(190, 90.0) + noise(190)].repeat(60)
    events = Detector(emit_ongoing=True).update(keys * 490, times(490).repeat(60), values)
    assert sum(event["value"] > 100 for event in events) == 60 * 190


def test_new_keys_are_refused_at_the_cap_and_known_ones_go_on():
    detector = Detector(max_series=2)
    results = detector.process(as_readings(list("abcac"), times(5), noise(5)))
    assert [row for row, _ in results.refused] == [2, 4]
    with pytest.raises(ValueError, match="max_series"):
        detector.update("c", START, 1.0)
    detector.forget("b")
    detector.update("c", START, 1.0)
    assert detector.keys() == ["a", "c"]


def test_a_key_has_a_limit_on_fields():
    detector = Detector()
    detector.update("k", [START], np.ones((1, MAX_FIELDS)))
    with pytest.raises(ValueError, match="fields"):
        detector.update("k", START, {"one more": 1.0})


def test_idle_keys_go_by_arrival():
    detector = Detector()
    detector.process(as_readings("old times", 0.0, 1.0), 100.0)
    detector.process(as_readings("early", START, 1.0), 10.0)
    assert detector.idle_keys(50.0) == ["early"]


def test_update_takes_scalars_tables_and_dates():
    values = noise(400)
    values[300] = 70.0
    one_by_one = Detector()
    events = [
        e for t, v in zip(times(400), values, strict=True) for e in one_by_one.update("k", t, v)
    ]
    assert events == detect(values) == detect({"value": values.tolist()}) != []
    assert events == detect(values, times(400).astype("datetime64[s]"))


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ((["a", "b"], [1, 2], [1]), "equally long"),
        (("a", [np.nan], [1]), "finite"),
        (("a", [1], ["warm"]), "must be numbers"),
    ],
)
def test_bad_input_is_named_and_changes_nothing(arguments, cause):
    detector = Detector()
    with pytest.raises(ValueError, match=cause):
        detector.update(*arguments)
    assert detector.keys() == []


def test_a_series_fits_its_budget():
    assert SERIES.itemsize + KEY.itemsize <= 40 * 1024


def test_a_first_version_model_takes_readings_that_no_longer_name_their_device():
    fields = ["v@@gw", "w@@gw", "v@@p8", "v"]
    assert stored._without_devices(fields) == ["v", "w", "v@@p8", "v@@"]
