"""Forecasts of series whose future is known."""

import numpy as np
import pytest

from oddwatch import Detector

DAY = 86400
START = 1767225600
SEEDS = range(8)


def daily(times):
    return 10 * np.sin(2 * np.pi * times / DAY)


def office(times):
    return 20.0 * (times // DAY % 7 < 5) * (np.abs(times % DAY - DAY / 2) < DAY / 5)


# The signal, the cadence, and the days of history. The noise has a deviation of 1.
CASES = {
    "young": (np.zeros_like, 1, 0.01),
    "hours old": (np.zeros_like, 10, 0.4),
    "flat": (np.zeros_like, 300, 8),
    "hourly": (np.zeros_like, 3600, 30),
    "a reading a day": (np.zeros_like, DAY, 200),
    "daily": (daily, 300, 10),
    "daily and rising": (lambda times: daily(times) + 3 * (times - START) / DAY, 600, 20),
    "young and rising": (lambda times: (times - START) / 600, 30, 0.5),
    "weekly": (office, 900, 40),
}


def learned(signal, cadence, days, seed, **settings):
    random = np.random.default_rng(seed)
    times = START + cadence * np.arange(int(days * DAY / cadence * random.uniform(1, 1.2)))
    detector = Detector(**settings)
    detector.update("a", times, 100 + signal(times) + random.normal(size=len(times)))
    return detector, times[-1]


@pytest.mark.parametrize("case", CASES)
def test_it_follows_the_signal_and_its_band_holds_the_readings(case):
    signal, cadence, days = CASES[case]
    errors, held = [], []
    for seed in SEEDS:
        detector, last = learned(signal, cadence, days, seed)
        times = last + np.arange(cadence, min(days / 4, 7) * DAY + 1, cadence)[: 2 * DAY // 300]
        found, truth = detector.forecast("a", "value", times), 100 + signal(times)
        readings = truth + np.random.default_rng(seed).normal(size=(20, len(times)))
        errors.append(np.abs(found.value - truth).mean())
        held.append(((found.low <= readings) & (readings <= found.high)).mean())
    assert np.median(errors) < (1.5 if case == "weekly" else 0.6)
    assert 0.84 < np.median(held) < (1.01 if case == "weekly" else 0.97)


def test_a_limit_is_reached_within_the_range_given_or_not_at_all():
    signal, inside = CASES["daily and rising"][0], []
    for seed in SEEDS:
        detector, last = learned(lambda times: signal(times) - daily(times), 600, 20, seed)
        limit = 100 + 3 * (last - START) / DAY + 9  # in three days
        detector.configure(type(detector.settings)(high_limit=limit))
        before = detector.dump("a")
        earliest, likely, latest = detector.forecast("a", "value", [last + 7 * DAY]).limit_times
        inside.append(earliest < last + 3 * DAY < latest and abs(likely - last - 3 * DAY) < DAY / 4)
        assert detector.forecast("a", "value", [last + DAY]).limit_times == (None, None, None)
        assert detector.dump("a") == before
    assert np.mean(inside) >= 0.85


def test_a_counter_goes_on_rising_and_a_constant_stays():
    times = START + 60.0 * np.arange(600)
    counts = np.random.default_rng(0).poisson(50, 600).cumsum()
    detector = Detector()
    detector.update("a", times, {"count": counts, "fixed": np.full(600, 7.0)})
    ahead = [times[-1], times[-1] + 6000]
    assert detector.forecast("a", "count", ahead).value - counts[-1] == pytest.approx(
        [0, 5000], rel=0.1
    )
    fixed = detector.forecast("a", "fixed", ahead)
    assert [*fixed.low, *fixed.value, *fixed.high] == pytest.approx([7] * 6)


def test_an_open_incident_may_go_on_or_end():
    for seed in SEEDS:
        times = START + 300.0 * np.arange(3000)
        values = daily(times) + np.random.default_rng(seed).normal(size=len(times))
        values[-60:] += 40
        detector, ahead = Detector(), times[-1] + np.array([600, DAY / 4, DAY])
        detector.update("k", times, values)
        found = detector.forecast("k", "value", ahead)
        assert (abs(found.low - daily(ahead) + 2) < 6).all()
        assert (abs(found.high - daily(ahead) - 42) < 6).all()
        assert found.value[0] > daily(ahead)[0] + 30
