"""What each detection setting does."""

import numpy as np
import pytest

from oddwatch import Detector
from oddwatch.operators.settings import DetectionSettings
from tests.series import DAY, detect, kinds, noise, opened, scored, times


def spiky():
    values = noise(2000)
    values[[1000, 1200, 1400]] = 60.0, 30.0, 90.0
    return values


def peaks(events):
    return [event["value"] for event in opened(events) if abs(event["value"] - 50) > 6]


@pytest.mark.parametrize(
    ("settings", "found"),
    [
        ({}, [60, 30, 90]),
        ({"min_deviation": 15}, [30, 90]),
        ({"direction": "up"}, [60, 90]),
        ({"direction": "down"}, [30]),
        ({"overrides": [{"key": "k*", "field": "val*", "direction": "down"}]}, [30]),
        ({"overrides": [{"key": "other", "direction": "down"}]}, [60, 30, 90]),
        ({"overrides": [{"direction": "down"}, {"direction": "up"}]}, [60, 90]),
        ({"mutes": [{"start": "2026-01-08T11:00Z", "end": "2026-01-08T12:00Z"}]}, [30, 90]),
        ({"mutes": [{"start": "20:00", "end": "05:00"}]}, [60]),
        ({"mutes": [{"start": "20:00", "end": "05:00", "days": ["thu"]}]}, [60, 90]),
        ({"mutes": [{"start": "12:00", "end": "13:00"}], "cycle_time_zone": "CET"}, [30, 90]),
        ({"mutes": [{"start": "00:00", "end": "00:00", "field": "other"}]}, [60, 30, 90]),
    ],
)
def test_what_is_reported(settings, found):
    assert peaks(detect(spiky(), **settings)) == found


def test_a_small_deviation_that_grows_is_reported_when_it_is_large_enough():
    values = noise(1200)
    values[1000:1050] += 8
    values[1020:1050] += 20
    assert np.flatnonzero(scored(values, min_deviation=15).alert).tolist() == [1020]


@pytest.mark.parametrize(("learn", "count"), [(False, 6 * DAY), (True, 7 * DAY)])
def test_a_mute_learns_or_not(learn, count):
    values = noise(7 * DAY)
    values[3 * DAY + 20 : 3 * DAY + 80] += 8
    detector = Detector(mutes=[{"start": "2026-01-08", "end": "2026-01-09", "learn": learn}])
    assert opened(detector.update("k", times(7 * DAY), values), 3 * DAY, 4 * DAY) == []
    assert detector.summary("k")["count"] == pytest.approx(count, abs=20)


def test_a_frozen_baseline_accepts_nothing():
    values = noise(3000)
    values[1000:] += 6
    detector = Detector(freeze_after=500)
    assert kinds(detector.update("k", times(3000), values), 1000) == ["value"]
    assert detector.status().open_incidents == 1
    assert detector.summary("k")["count"] == 500


def test_a_window_can_be_a_duration():
    detector = Detector(window="2d")
    detector.update("k", times(3000), noise(3000))
    summary = detector.summary("k")
    assert summary["window"] == 2 * 86400
    assert summary["count"] == pytest.approx(2 * DAY, rel=0.15)


def test_ongoing_events_and_closing():
    values = noise(1200)
    values[1000:1010] += 12
    events = [e for e in detect(values, emit_ongoing=True) if e["time"] >= "2026-01-08T11:20"]
    assert [e["value"] for e in events[:10]] == values[1000:1010].tolist()
    assert {e["status"] for e in events[1:10]} == {"ongoing"}
    assert scored(values, close_after=100).in_incident[1100] > scored(values).in_incident[1100]


def test_new_settings_keep_what_was_learned():
    detector, values = Detector(), spiky()
    detector.update("k", times(990), values[:990])
    detector.configure(DetectionSettings(direction="up"))
    assert peaks(detector.update("k", times(2000)[990:], values[990:])) == [60, 90]


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"window": "soon"}, "not a duration"),
        ({"cycle_time_zone": "Mars/Olympus"}, "not a time zone"),
        ({"false_alarms_per_month": 0}, "false_alarms_per_month"),
        ({"mutes": [{"start": "noon", "end": "13:00"}]}, "not a time"),
        ({"mutes": [{"start": "2026-01-02", "end": "2026-01-01"}]}, "must end after"),
        ({"mutes": [{"start": "2026-01-02", "end": "13:00"}]}, "both be dates"),
    ],
)
def test_bad_settings_name_their_cause(settings, cause):
    with pytest.raises(ValueError, match=cause):
        Detector(**settings)
