"""Routines, and what users teach."""

import numpy as np
import pytest

from oddwatch import Detector
from tests.series import DAY, alerts, detect, often, opened, times
from training import signals


def job(rng, days):
    """A load that comes for two readings at about 03:05."""
    values = rng.normal(50, 1, days * DAY)
    for day in range(1, days):
        start = day * DAY + 36 + rng.integers(2)
        values[start : start + 2] += 30
    return values


@often(0.85)
def test_a_nightly_job_is_announced_once_and_then_expected(rng):
    events = opened(detect(job(rng, 20)))
    notices = [event["reason"] for event in events if event["kind"] == "drift"]
    quiet = len(opened(events, 6 * DAY)) <= 1
    return quiet and len(notices) == 1 and "nearly every day" in notices[0]


@often(0.85)
def test_a_nightly_job_is_an_incident_at_the_wrong_time_or_size(rng):
    values = job(rng, 16)
    values[12 * DAY + 150] += 30
    values[14 * DAY + 37] += 40
    return {12 * DAY + 150, 14 * DAY + 37} <= set(alerts(values).tolist())


@pytest.mark.parametrize(
    ("family", "cadence", "settled_days", "days"),
    [
        *((family, 300.0, 10, 40) for family in ("solar panel", "timer", "nightly job")),
        ("office hours", 300.0, 15, 45),
        ("nightly job", 5.0, 5, 9),
        ("hourly job", 5.0, 1, 4),
        ("weekly job", 300.0, 22, 60),
    ],
)
@often(0.8, seeds=10)
def test_a_routine_is_learned(rng, family, cadence, settled_days, days):
    per_day = round(86400 / cadence)
    at, values = signals.healthy(family, days * per_day, cadence, rng.integers(1000, 10**6))
    return (alerts(values, at) >= settled_days * per_day).sum() <= 2


def taught(rng, real, fault):
    """A detector that has seen a fault at row 1000 and been told of it. Also 2,000 more values."""
    detector, values = Detector(), rng.normal(50, 1, 1500)
    values[1000 : 1000 + len(fault)] += fault
    closed = [e for e in detector.update("k", times(1500), values) if e["status"] == "closed"]
    event = max(closed, key=lambda event: event["peak"]["score"])
    detector.teach(event, real=real)
    return detector, event, rng.normal(50, 1, 2000)


@often(0.9)
def test_what_was_called_false_stays_quiet_and_other_faults_do_not(rng):
    detector, _, values = taught(rng, False, [15.0])
    values[[200, 500, 900]] += 15, 40, -15
    values[1300:1350] += 14
    rows = [e["time"] for e in opened(detector.update("k", times(3500)[1500:], values))]
    return len(rows) == 3 and not opened([{"status": "open", "time": rows[0]}], 0, 1900)


@often(0.9)
def test_a_lesson_is_listed_and_can_be_taken_back(rng):
    detector, event, values = taught(rng, False, [15.0])
    (ruling,) = detector.inspect("k")["series"][0]["rulings"]
    assert (ruling["verdict"], ruling["id"]) == ("false", event["id"])
    assert detector.unteach("k", event["id"]) and not detector.unteach("k", event["id"])
    values[200] += 15
    return opened(detector.update("k", times(3500)[1500:], values), 1700, 1700)


@often(0.9)
def test_what_was_called_real_is_never_accepted(rng):
    detector, _, values = taught(rng, True, np.full(30, 15.0))
    events = detector.update("k", times(3500)[1500:], values + 15 * (np.arange(2000) > 100))
    return all(e["kind"] != "drift" for e in events) and detector.status().open_incidents == 1
