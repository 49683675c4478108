import numpy as np

from oddwatch import Detector
from oddwatch.operators.inputs import as_readings
from tests.series import DAY, START, detect, noise, opened, times


def silences(events):
    return [(event["status"], event["time"]) for event in events if event["kind"] == "silent"]


def live(detector, seconds, first=0):
    """One reading of two fields a second, each arriving at once."""
    for second in range(first, first + seconds):
        readings = as_readings("k", START + second, {"a": second % 7, "b": second % 5})
        yield from detector.process(readings, float(second)).events


def test_ticks_open_one_silence_for_the_key_and_a_reading_closes_it():
    detector = Detector()
    assert list(live(detector, 100)) == detector.tick(110.0) == []
    (event,) = detector.tick(120.0)
    assert (event["kind"], event["field"]) == ("silent", None)
    assert event["reason"] == "no reading for 15 seconds; it usually reports every second"
    assert detector.tick(500.0) == detector.tick(120.0) == []
    assert detector.status().keys_in_incident == ["k"]
    (closed,) = live(detector, 5, first=600)
    assert (closed["status"], closed["id"]) == ("closed", event["id"])
    assert detector.status().open_incidents == 0


def test_a_skipped_tick_changes_no_event():
    ticked, unticked = Detector(), Detector()
    with_tick = [*live(ticked, 100), *ticked.tick(300.0), *live(ticked, 5, first=600)]
    assert with_tick == [*live(unticked, 100), *live(unticked, 5, first=600)] != []


def test_history_that_arrives_at_once_is_given_its_own_cadence():
    detector = Detector()
    detector.process(as_readings("k", times(500), noise(500)), 0.0)
    assert detector.tick(1000.0) == []
    assert len(detector.tick(2000.0)) == 1


def test_a_gap_in_a_file_is_reported_once():
    at = times(1000)
    at[600:] += 86400
    assert silences(detect(noise(1000), at)) == [
        ("open", "2026-01-07T02:20:00.000Z"),
        ("closed", "2026-01-08T02:00:00.000Z"),
    ]


def test_a_file_sorted_by_key_has_no_silences():
    keys, at = np.repeat(["a", "b", "c"], 500), np.tile(times(500), 3)
    assert silences(Detector().update(keys, at, noise(1500))) == []


def test_a_sensor_that_reports_on_change_is_not_silent_at_every_lull():
    at = START + np.cumsum(np.random.default_rng(0).exponential(600, 5000))
    assert silences(detect(noise(5000), at)) == []


def test_a_machine_that_is_off_every_night_is_soon_known_for_it():
    at = times(30 * DAY)
    at = at[at % 86400 < 8 * 3600]
    events = opened(detect(noise(len(at)), at))
    assert sum(event["kind"] == "silent" for event in events) == 2


def test_the_limit_can_be_set():
    detector = Detector(silent_after="2s")
    list(live(detector, 3))
    assert len(detector.tick(4.5)) == 1


def test_a_mute_puts_silence_off_until_after_it():
    detector = Detector(mutes=[{"start": "00:01", "end": "01:00"}])
    list(live(detector, 100))
    assert detector.tick(3600.0) == []
    assert silences(detector.tick(3700.0)) == [("open", "2026-01-05T01:00:15.000Z")]


def test_two_outages_in_a_row_do_not_excuse_one_months_later():
    at = times(60 * DAY)
    for day in (2, 4, 50):
        at[day * DAY :] += 86400
    assert [status for status, _ in silences(detect(noise(len(at)), at))].count("open") == 3
