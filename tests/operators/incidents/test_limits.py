import numpy as np
import pytest

from oddwatch import Detector
from tests.series import DAY, detect, kinds, noise, often, times


def limits(events):
    return [event for event in events if event["kind"] == "limit"]


def test_a_limit_holds_from_the_first_reading():
    opening, closing = detect(np.r_[95.0, noise(100)], high_limit=90)
    assert (opening["kind"], opening["reason"]) == ("limit", "95 is above its high limit of 90")
    assert (closing["id"], closing["end"]) == (opening["id"], "recovered")


@pytest.mark.parametrize("inside", [0.0, 1.5, 2.5])
@often(0.85)
def test_noise_around_a_limit_does_not_flap(rng, inside):
    events = limits(detect(rng.normal(50, 1, 1500), low_limit=50 - inside))
    return 1 <= len(events) <= 3


@often(1.0, seeds=5)
def test_a_breach_is_never_accepted_and_hides_nothing(rng):
    values = rng.normal(50, 1, 20 * DAY) + 20 * (np.arange(20 * DAY) >= 1000)
    events = detect(values, high_limit=60)
    return len(limits(events)) == 1 and sorted(kinds(events, 1000)) == ["limit", "value"]


def test_a_mute_ends_an_incident_and_says_so():
    mute = {"start": "2026-01-05T02:00Z", "end": "2026-01-06T00:00Z"}
    _, closing = detect(noise(100), high_limit=0, mutes=[mute])
    assert closing["end"] == "muted" and closing["reason"].startswith("muted after")


def test_a_field_that_stops_is_silent_until_it_is_back_and_can_expire():
    detector, values = Detector(), {"a": noise(900), "b": noise(900, 1)}
    values["b"][400:500] = values["b"][700:] = np.nan
    events = [e for e in detector.update("k", times(900), values) if e["kind"] == "silent"]
    assert [(e["field"], e["status"]) for e in events] == [
        ("b", "open"),
        ("b", "closed"),
        ("b", "open"),
    ]
    (closing,), gone = detector.expire_fields(times(900)[800])
    assert (closing["id"], closing["end"], gone) == (events[-1]["id"], "expired", [("k", "b")])
    assert Detector().load(detector.dump("k")) == "k" and detector.fields("k") == ["a"]
