"""State fields and `active_when`, through the detector."""

import numpy as np
import pytest

from oddwatch.operators.detector import Detector
from oddwatch.operators.inputs import as_readings
from oddwatch.operators.readings import Readings

CYCLE = ("RUNNING", "IDLE", "CLEANING")
SEEDS = range(20)


def healthy(seed, rounds=30):
    stays = np.random.default_rng(seed).integers(20, 60, 3 * rounds)
    return [state for at, stay in enumerate(stays) for state in [CYCLE[at % 3]] * stay]


def rows(states, first=0, key="press", **numbers):
    times = 1.7e9 + 60 * np.arange(first, first + len(states))
    texts = [(("state", state),) if state else () for state in states]
    if not numbers:
        starts, none = np.zeros(len(times) + 1, np.int64), np.zeros(0)
        return Readings([key] * len(times), times, starts, [], none.astype(np.int32), none, texts)
    readings = as_readings(key, times, numbers)
    readings.texts = texts
    return readings


def opened(events):
    return [event for event in events if event["status"] == "open"]


@pytest.mark.parametrize(
    ("fault", "kind", "words"),
    [
        (["FAULT"] * 2880, "transition", "from CLEANING to FAULT, a state that is new"),
        (["IDLE"] * 30, "transition", "from CLEANING to IDLE, which it has not done"),
        (["RUNNING"] * 30 + ["IDLE"] * 2880, "stuck", "has been IDLE for"),
    ],
)
def test_each_oddity_is_one_incident_that_names_it(fault, kind, words):
    for seed in SEEDS:
        events = Detector().process(rows([*healthy(seed), *fault, "CLEANING"])).events
        assert [(e["status"], e["kind"]) for e in events] == [("open", kind), ("closed", kind)]
        assert words in events[0]["reason"] and events[0]["state"] == fault[-1]


@pytest.mark.parametrize("sigma", [0.3, 1.0])
def test_healthy_stays_raise_fewer_incidents_than_the_setting_allows(sigma):
    count = 0
    for seed in SEEDS:
        stays = np.random.default_rng(seed).lognormal(3, sigma, 3000).astype(int) + 1
        month = np.repeat(np.resize(CYCLE[:2], len(stays)), stays)[: 30 * 1440].tolist()
        count += len(opened(Detector().process(rows(month)).events))
    assert count <= len(SEEDS)


def test_free_text_is_bounded():
    detector = Detector()
    events = detector.process(rows(["OK"] * 300 + [f"job {n}" for n in range(3000)])).events
    assert len(opened(events)) <= 16 and len(detector.dump("press")) < 8000


@pytest.mark.parametrize(
    ("real", "ends"),
    [(None, ["recovered", "accepted"]), (True, ["recovered"] * 4), (False, [])],
)
def test_a_fault_that_returns_is_accepted_unless_it_was_judged(real, ends):
    detector, visit = Detector(), ["FAULT"] * 10 + ["RUNNING"] * 50
    _, closed = detector.process(rows(["RUNNING"] * 300 + visit)).events
    if real is not None:
        detector.teach(closed, real=real)
    events = detector.process(rows(visit * 4, 360)).events
    assert [event["end"] for event in events if event["status"] == "closed"] == ends
    if real is False:
        (longer,) = detector.process(rows(["FAULT"] * 500, 600)).events
        assert "has been FAULT" in longer["reason"]
        assert detector.unteach("press", closed["id"]) and not detector.unteach(
            "press", closed["id"]
        )
        assert opened(detector.process(rows(["RUNNING", *visit], 1100)).events)


@pytest.mark.parametrize("seed", range(3))
def test_batches_and_restarts_change_nothing(seed):
    chance = np.random.default_rng(seed)
    states = [*healthy(seed, 25), *["FAULT"] * 50, *["IDLE"] * 900, *healthy(seed, 3)]
    readings = rows(states, level=chance.normal(20, 1, len(states)))
    readings.times[chance.integers(0, len(states), 20)] += chance.normal(0, 1e5, 20)
    settings = {
        "overrides": [{"active_when": "state != IDLE"}],
        "mutes": [{"start": "03:00", "end": "04:00"}],
    }
    whole, detector, events = Detector(**settings), Detector(**settings), []
    for part in np.split(np.arange(len(states)), np.unique(chance.integers(1, len(states), 150))):
        events += detector.process(readings.take(part), 0.0).events
        if chance.random() < 0.3:
            packed, detector = detector.dump("press"), Detector(**settings)
            detector.load(packed)
    assert events == whole.process(readings, 0.0).events
    assert "FAULT" in [event.get("state") for event in events]
    assert detector.dump("press") == whole.dump("press")


def test_a_key_with_only_a_state_counts_as_a_series_and_can_fall_silent():
    detector = Detector(max_series=1)
    detector.process(rows(["RUNNING"] * 300 + ["FAULT"]))
    assert detector.process(rows(["RUNNING"], 301, key="other")).refused
    assert detector.status().keys_in_incident == ["press"]
    assert detector.inspect("press")["states"][0]["current"] == "FAULT"
    assert [event["kind"] for event in detector.tick(1.8e9)] == ["silent"]
    detector.load(detector.dump("press"))
    assert {event["end"] for event in detector.mute([("pr*", "*")], ["press"])} == {"muted"}
    assert detector.forget("press") == [] and detector.series_count == 0


def shifts(seed):
    """A machine that stops at odd times, and overshoots as it starts. The last run has a fault."""
    chance = np.random.default_rng(seed)
    runs = np.concatenate(
        [[1] * chance.integers(400, 700) + [0] * chance.integers(30, 300) for _ in range(4)]
    )
    runs = np.append(runs, [1] * 100)
    starting = np.convolve(np.diff(runs, prepend=1) > 0, np.ones(6))[: len(runs)]
    heat = 20 + 50 * runs + 30 * starting + chance.normal(0, 1, len(runs))
    heat[-50] += 25
    return runs, heat, 1500 * runs + chance.normal(0, 5, len(runs)) * runs


@pytest.mark.parametrize("condition", ["rpm > 100", "state = running"])
def test_a_stopped_machine_is_neither_judged_nor_learned(condition):
    passed = 0
    for seed in SEEDS[:10]:
        runs, heat, rpm = shifts(seed)
        # The state is sent only when it changes.
        changes = np.diff(runs, prepend=0).tolist()
        states = [{1: "RUNNING", -1: "OFF"}.get(change) for change in changes]
        detector = Detector(overrides=[{"active_when": condition}])
        events = detector.process(rows(states, heat=heat, rpm=rpm)).events
        found = [e["value"] for e in opened(events)]
        passed += found == [heat[-50]]
        assert detector.summary("press", "heat")["quantiles"]["p01"] > 60
    assert passed >= 8


def test_a_low_limit_on_the_conditions_field_still_reports_a_stop():
    runs, heat, rpm = shifts(0)
    overrides = [{"active_when": "rpm > 100"}, {"field": "rpm", "low_limit": 50}]
    readings = rows([None] * len(runs), heat=heat, rpm=rpm)
    events = opened(Detector(overrides=overrides).process(readings).events)
    assert [event["kind"] for event in events].count("limit") == 4


def test_a_condition_on_a_field_that_never_comes_hides_nothing():
    _, heat, _ = shifts(0)
    gated = Detector(overrides=[{"active_when": "rmp > 100"}])
    readings = rows([None] * len(heat), heat=heat)
    assert gated.process(readings).events == Detector().process(readings).events != []
