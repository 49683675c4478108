import json

import numpy as np
import pytest

from oddwatch import Detector

TIMES = 1767225600 + 61.0 * np.arange(3000)
NOISE = np.random.default_rng(0).normal(size=len(TIMES))
STAGES = np.array([140.0, 220.0, 180.0, 260.0])[np.arange(len(TIMES)) // 11 % 4]


def inspected(values):
    detector = Detector()
    detector.update("key", TIMES[: len(values)], values)
    return detector.inspect("key")


@pytest.mark.parametrize(("scale", "shift"), [(1, 0), (1e-6, 0), (3, -1e7)])
def test_stages_are_shown_in_the_users_units_and_order(scale, shift):
    (series,) = inspected(scale * (STAGES + 2 * NOISE) + shift)["series"]
    regimes = series["regimes"]
    assert [(r["centre"] - shift) / scale for r in regimes] == pytest.approx(
        [140, 180, 220, 260], abs=1
    )
    assert [r["spread"] / scale for r in regimes] == pytest.approx([2] * 4, rel=0.3)
    assert [r["share"] for r in regimes] == pytest.approx([0.25] * 4, abs=0.02)
    assert [r["stay_readings"] for r in regimes] == pytest.approx([11] * 4, rel=0.1)
    moves = {(move["from"], move["to"]) for move in series["transitions"]}
    assert moves - {(n, n) for n in range(5)} == {(1, 3), (3, 2), (2, 4), (4, 1)}
    assert STAGES[-1] == 140 and series["current"] == 1
    assert [step["regime"] for step in series["next"]] == [1, 3]


@pytest.mark.parametrize("seed", range(10))
def test_noise_is_one_regime(seed):
    (series,) = inspected(np.random.default_rng(seed).normal(20, 1, 3000))["series"]
    (regime,) = series["regimes"]
    assert regime["centre"] == pytest.approx(20, abs=0.2)


def test_the_fields_together_have_regimes_in_each_fields_units():
    detector = Detector()
    detector.update("key", TIMES, {"a": STAGES + NOISE, "b": -STAGES / 100 + NOISE[::-1] / 100})
    regimes = detector.inspect("key")["together"]["regimes"]
    assert [r["centre"] for r in regimes] == [
        pytest.approx({"a": a, "b": -a / 100}, rel=0.02) for a in (140, 180, 220, 260)
    ]


def test_warm_up_is_counted_and_has_no_band():
    (series,) = inspected(NOISE[:40])["series"]
    assert (series["state"], series["warm_up"]["learned"]) == ("warming_up", 40)
    assert series["expected_next"] is None


def test_a_counter_is_expected_to_go_on_rising():
    totals = np.cumsum(122 + NOISE)
    (series,) = inspected(totals)["series"]
    assert series["measure"] == "rate_per_second"
    assert series["regimes"][0]["centre"] == pytest.approx(2, rel=0.01)
    assert series["expected_next"]["value"] == pytest.approx(totals[-1] + 122, abs=2)


def test_an_open_incident_is_the_event_that_opened_it_and_looking_changes_nothing():
    detector = Detector()
    *_, opened = detector.update("key", TIMES, np.r_[NOISE[:-3], 40, 41, 42])
    before = detector.dump("key")
    assert detector.inspect("key")["open_incidents"] == [opened]
    assert detector.dump("key") == before


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "values",
    [[1.0], np.zeros(400), NOISE * 1e300, NOISE * 1e-300, np.r_[NOISE[:20], 1e200, NOISE[:400]]],
)
def test_any_series_gives_strict_json(values):
    detector = Detector()
    detector.update("key", TIMES[: len(values)], {"a": values, "b": values[::-1]})
    assert json.loads(json.dumps(detector.inspect("key"), allow_nan=False))["key"] == "key"
