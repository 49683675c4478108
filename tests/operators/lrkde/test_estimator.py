"""What `oddwatch.LRKDE` promises to library users."""

import json
import math
from datetime import UTC, datetime, timedelta

import msgspec
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from benchmarks.lrkde.data import draw
from oddwatch import LRKDE, Detector

DAY, HOUR, EPOCH = 86_400, 3600, 1.8e9


def noise(count, seed=0):
    return np.random.default_rng(seed).normal(size=count)


def fitted(values, times=None, window=None):
    kde = LRKDE(window)
    kde.update(values, times)
    return kde


def shifted_in_the_last_hour(window, cadence, days=2.3):
    times = EPOCH + np.arange(0, days * DAY, cadence)
    values = noise(len(times)) + 20 * (times > times[-1] - HOUR)
    return fitted(values, times, window), times[-1]


def test_scalars_lists_arrays_and_series_give_the_same_model():
    values, times = noise(300), EPOCH + np.arange(300)
    stamps = pd.to_datetime(times, unit="s", utc=True)
    single = LRKDE(timedelta(minutes=2))
    for value, time in zip(values, times, strict=True):
        single.update(value, datetime.fromtimestamp(time, UTC))
    for forms in [
        (values, times),
        (values.tolist(), times.tolist()),
        (values.tolist(), list(stamps.to_pydatetime())),
        (pd.Series(values, stamps), stamps),
        (pd.Series(values, stamps),),
        (pd.DataFrame({"flow": values}, stamps),),
        (pd.Series(values, dtype="Float64"), pd.Series(stamps.tz_convert("Asia/Tokyo"))),
    ]:
        assert fitted(*forms, window=120).dump() == single.dump()


@pytest.mark.parametrize("query", ["pdf", "cdf", "quantile", "score"])
def test_answers_have_the_shape_of_the_question(query):
    ask, x = getattr(fitted(noise(500)), query), np.linspace(0.1, 0.9, 6).reshape(2, 3).T
    assert isinstance(ask(0.1), float)
    assert_array_equal(ask(x), [[ask(each) for each in row] for row in x])
    assert ask([]).shape == (0,)
    with pytest.raises(ValueError, match="NaN"):
        ask([0.5, math.nan])
    with pytest.raises(ValueError, match="no readings"):
        getattr(LRKDE(), query)(0.5)


def test_a_probability_above_one_is_refused():
    with pytest.raises(ValueError, match="from 0 to 1"):
        fitted(noise(50)).quantile(95)


def test_answers_include_the_latest_reading_and_earlier_densities_do_not():
    kde = fitted(noise(5000))
    before = kde.density()
    kde.update(50.0)
    assert (before.count, kde.count) == (5000, 5001)
    assert before.pdf(50) == 0 < kde.pdf(50)


@pytest.mark.parametrize(
    ("values", "times", "fault"),
    [
        ([1, math.nan], [1, 2], "NaN"),
        ([1, None], [1, 2], "NaN"),
        (pd.Series([1, None], dtype="Float64"), [1, 2], "NaN"),
        (np.ma.array([1, 2], mask=[0, 1]), [1, 2], "missing"),
        ([1, -math.inf], [1, 2], "finite"),
        ([1, "warm"], [1, 2], "real numbers"),
        ([1, 2j], [1, 2], "real numbers"),
        (pd.to_datetime([1, 2]), [1, 2], "real numbers"),
        ([[1, 2]], [1, 2], "one column"),
        ([1, 2], [1, 2, 3], "equally long"),
        ([1, 2], [1], "equally long"),
        ([1, 2], [1, math.inf], "finite"),
        ([1, 2], pd.to_datetime(["2026-01-01", None]), "missing"),
        ([1, 2], ["noon", "one"], "epoch seconds"),
        ([1, 2], None, "time of each"),
    ],
)
def test_bad_input_is_named_and_changes_nothing(values, times, fault):
    kde = fitted(noise(100), np.arange(100), 50)
    before = kde.dump()
    with pytest.raises(ValueError, match=fault):
        kde.update(values, times)
    assert kde.dump() == before


@pytest.mark.parametrize(
    ("name", "value"),
    [("window", value) for value in (0, -1, math.nan, "hour", [1, 2], True)]
    + [("max_kernels", value) for value in (0, 4, 30, 2048, 64.0)]
    + [("panes", 8)],
)
def test_an_unusable_option_is_named(name, value):
    with pytest.raises(ValueError, match=name):
        LRKDE(**{name: value})


def test_readings_have_times_always_or_never():
    with pytest.raises(ValueError, match="every update"):
        fitted([1.0]).update(2.0, EPOCH)
    with pytest.raises(ValueError, match="with times"):
        fitted([1.0]).last(10)


@st.composite
def streams(draw):
    """Runs of spread-out, repeated and huge values, at times that stall, jump and go back."""
    random, values, gaps = np.random.default_rng(draw(st.integers(0, 99))), [], []
    for _ in range(draw(st.integers(1, 5))):
        count = draw(st.integers(1, 600))
        spread = draw(st.sampled_from([0, 0.01, 1, 1e6]))
        run = draw(st.sampled_from([0, 3, -1e4])) + spread * random.normal(size=count)
        values.extend(run.round(draw(st.sampled_from([0, 9]))))
        gaps.extend(draw(st.sampled_from([0, 1, 30])) * random.normal(0.5, 1, count))
    return np.array(values), np.cumsum(gaps), draw(st.sampled_from([None, 20, 1000]))


@settings(max_examples=150)
@given(streams())
def test_mass_is_one_the_cdf_rises_and_quantile_inverts_it(stream):
    kde = fitted(*stream)
    x, density = kde.density().curve()
    assert np.trapezoid(density, x) == pytest.approx(1, abs=1e-4)
    assert kde.cdf([-math.inf, math.inf]) == pytest.approx([0, 1], abs=1e-6)
    assert np.diff(kde.cdf(np.union1d(x, (x[1:] + x[:-1]) / 2))).min() >= -1e-15
    p = np.linspace(0, 1, 41)
    quantiles = kde.quantile(p)
    assert np.all(kde.cdf(np.nextafter(quantiles, -math.inf)) - 1e-5 <= p)
    assert np.all(p <= kde.cdf(quantiles) + 1e-5)
    json.dumps(kde.summary(), allow_nan=False)


@settings(max_examples=150)
@given(streams(), st.integers(2, 9))
def test_batches_looking_and_saving_change_nothing(stream, batches):
    values, times, window = stream
    whole, parts, scores = LRKDE(window), LRKDE(window), []
    for rows in np.array_split(np.arange(len(values)), batches):
        scores.extend(parts.score_and_update(values[rows], times[rows]))
        parts.pdf(0), parts.score(1), parts.modes(), parts.summary(), parts.between()
        parts = LRKDE.load(parts.dump())
    assert_array_equal(scores, whole.score_and_update(values, times))
    assert parts.dump() == whole.dump() == fitted(*stream).dump()


def test_peaks_too_slight_to_sway_a_region_are_found():
    # Seven spikes, each 0.11 high and holding 0.3% of the mass. A plain fit shows none of them.
    spikes = np.arange(-1.5, 2, 0.5)
    values, pdf = draw("double claw", 0, 100_000)
    assert np.mean(fitted(values).pdf(spikes) - (pdf(spikes) - 0.11)) > 0.02


@pytest.mark.parametrize("count", [100, 2000, 25_000])
@pytest.mark.parametrize("family", ["normal", "uniform", "exponential", "standard_cauchy"])
def test_noise_makes_no_second_mode(family, count):
    for seed in range(5):
        assert len(fitted(getattr(np.random.default_rng(seed), family)(size=count)).modes()) == 1


@pytest.mark.parametrize(("count", "step"), [(100, 0.1), (1000, 0.03)])
def test_rounding_makes_no_point_mass_but_a_sticky_value_does(count, step):
    for seed in range(20):
        values = (noise(count, seed) / step).round()
        assert fitted(values).density().point_masses() == []
        values[::4] = 3
        assert [mode.value for mode in fitted(values).density().point_masses()] == [3]


def test_modes_and_regions_account_for_the_mass():
    kde = fitted(draw("MIX2", 0).values)
    assert_allclose(kde.modes(), [(20, 0.5), (51, 0.5)], rtol=0.02)
    regions = kde.regions()
    assert sum(region.mass for region in regions) == pytest.approx(1)
    assert all(region.low <= region.high and region.bandwidth > 0 for region in regions)


@pytest.mark.parametrize("cadence", [1, 60])
@pytest.mark.parametrize("window", [None, 4 * HOUR, DAY])
def test_the_last_hour_can_be_told_from_the_rest(window, cadence):
    kde, now = shifted_in_the_last_hour(window, cadence)
    hour = kde.last(HOUR)
    assert hour.count == pytest.approx(HOUR / cadence, rel=0.05)
    assert hour.cdf(10) < 1 / 3  # the most that may come from outside a range
    assert kde.between(None, now - 2 * HOUR).cdf(10) > 0.99
    assert kde.drift((None, now - HOUR), (now - HOUR, None)) > 0.7


def test_a_range_that_the_panes_cannot_answer_is_refused():
    kde, now = shifted_in_the_last_hour(DAY, 1)
    with pytest.raises(ValueError, match="too short"):
        kde.between(now - 20 * HOUR, now - 19.9 * HOUR)
    with pytest.raises(ValueError, match="one time each"):
        kde.between((now - HOUR, now))
    with pytest.raises(ValueError, match="two time ranges"):
        kde.drift(now - HOUR, now)
    for start, end in [(now + 1, None), (None, now - 2 * DAY), (now, now - HOUR)]:
        with pytest.raises(ValueError, match="no readings"):
            kde.between(start, end)


@pytest.mark.parametrize(("scale", "shift", "moved"), [(1, 0, 0), (1, 1, 0.383), (2, 0, 0.323)])
def test_drift_is_the_mass_that_moved(scale, shift, moved):
    values = np.concatenate([noise(20_000), shift + scale * noise(20_000, 1)])
    kde = fitted(values, np.arange(40_000), 40_000)
    assert kde.drift((None, 20_000), (20_000, None)) == pytest.approx(moved, abs=0.025)


def test_late_readings_count_at_their_own_time():
    times = np.arange(1000.0)
    kde = fitted(noise(1000), times, 800)
    kde.update(50 + noise(100), 450.0)
    kde.update(-50 + noise(100), 100.0)
    assert kde.cdf([-25, 25]) == pytest.approx([0, 8 / 9], abs=0.01)
    assert kde.last(200).cdf(25) == pytest.approx(1)
    kde.update(noise(400), 1000 + times[:400])
    assert kde.cdf(25) == pytest.approx(1)


def test_a_file_that_runs_backwards_gives_the_same_window():
    times = np.arange(3000.0)[::-1]
    kde = fitted(times, times, 1000)
    assert kde.count == pytest.approx(1000, rel=0.01)
    assert kde.quantile([0.1, 0.9]) == pytest.approx([2100, 2900], abs=20)


def test_a_summary_shows_a_recent_change_and_stays_small():
    values = np.concatenate([noise(7000), 8 + noise(1000, 1)])
    summary = fitted(values, np.arange(8000)).summary()
    assert [mode["value"] for mode in summary["modes"]] == pytest.approx([0, 8], abs=0.3)
    assert summary["recent"]["count"] == pytest.approx(summary["recent"]["seconds"], abs=1)
    assert summary["recent"]["quantiles"]["p50"] == pytest.approx(8, abs=0.6)
    assert summary["drift"] > 0.6


@pytest.mark.parametrize("cadence", [1, 3600])
def test_published_summaries_carry_modes_drift_and_the_recent_density(cadence):
    detector = Detector()
    detector.update("pump", cadence * np.arange(10), noise(10))
    assert detector.summary("pump")["drift"] is detector.summary("pump")["recent"] is None
    detector.update("pump", cadence * np.arange(10, 5000), 70 + noise(4990) * 0.5)
    summary = detector.summary("pump")
    recent = summary["recent"]
    assert 0.05 < recent["count"] / summary["count"] < 0.25
    assert recent["modes"] == [{"value": pytest.approx(70, abs=0.3), "mass": 1.0}]
    assert np.trapezoid(recent["density"], recent["x"]) == pytest.approx(1, abs=1e-3)
    assert 0 < summary["drift"] < 0.15
    assert len(msgspec.json.encode(summary)) < 4000
