"""What one estimator promises to the detector and to those who read its summaries."""

import json
import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from oddwatch.operators.engine.jit import kernel
from oddwatch.operators.lrkde.density import Density
from oddwatch.operators.lrkde.model import (
    cdf,
    clear,
    density_dtype,
    learn,
    quantile,
    surprise,
    weight,
)
from oddwatch.operators.lrkde.summary import summarise

SIZE = 40


@kernel
def score_and_learn(kdes, values, times, window, scores):
    for i in range(len(values)):
        scores[i] = surprise(kdes[0], values[i])
        learn(kdes[0], values[i], times[i], window)


class Model:
    """One estimator. Without times, readings come one a second."""

    def __init__(self, values=(), window=math.inf, size=SIZE, times=None):
        self.array = np.zeros(1, density_dtype(size))
        self.kde = self.array[0]
        self.seen = 0
        self.scores = self.feed(values, window, times)

    def feed(self, values, window=math.inf, times=None):
        values = np.array(values, float)
        times = self.seen + np.arange(len(values)) if times is None else times
        self.seen += len(values)
        scores = np.empty(len(values))
        score_and_learn(self.array, values, np.array(times, float), float(window), scores)
        return scores

    def surprise(self, value):
        with np.errstate(over="ignore"):
            return surprise(self.kde, np.float64(value))

    def summary(self):
        return summarise(self.array)

    def pdf(self, x):
        return Density(self.array).pdf(x)


def noise(count, seed=0):
    return np.random.default_rng(seed).normal(size=count)


def gaussian(x, mean=0.0, sd=1.0):
    return np.exp(-0.5 * ((x - mean) / sd) ** 2) / (sd * math.sqrt(2 * math.pi))


def area(summary):
    return np.trapezoid(summary["density"], summary["x"])


def sample(name, count=6000):
    random, z = np.random.default_rng(1), noise(count)
    return {
        "normal": z,
        "lognormal": np.exp(z),
        "uniform": random.random(count),
        "two modes": z + 50 * (random.random(count) < 0.3),
        "rounded": np.round(20 + z, 1),
        "counts": random.poisson(3, count) * 1.0,
        "binary": (z > 0.5) * 1.0,
        "half zeros": np.maximum(z, 0),
        "walk": z.cumsum(),
        "ramp": np.arange(count) * 1.0,
    }[name]


SHAPES = ["normal", "lognormal", "uniform", "two modes", "rounded", "counts", "binary"]
SHAPES += ["half zeros", "walk", "ramp"]


def test_zeros_are_an_empty_model():
    model = Model()
    assert (model.surprise(3.0), cdf(model.kde, 3.0), weight(model.kde)) == (0, 0, 0)
    assert math.isnan(quantile(model.kde, 0.5))
    assert not any(model.summary().values())


def test_the_record_is_small_and_has_no_padding():
    dtype = density_dtype(SIZE)
    assert dtype.itemsize == sum(dtype[name].itemsize for name in dtype.names) <= 6144
    assert dtype.itemsize % 8 == 0


@pytest.mark.parametrize("shape", SHAPES)
def test_batches_looking_and_copying_change_nothing(shape):
    values = sample(shape)
    whole, parts, scores = Model(values, 900), Model(), []
    for part in np.array_split(values, 37):
        scores.extend(parts.feed(part, 900))
        parts.summary(), parts.surprise(1.0), quantile(parts.kde, 0.3), cdf(parts.kde, 1.0)
        parts.array = parts.array.copy()
        parts.kde = parts.array[0]
    assert_array_equal(scores, whole.scores)
    assert parts.array.tobytes() == whole.array.tobytes()


def test_a_cleared_model_behaves_as_a_new_one():
    used = Model(sample("half zeros"), 900)
    clear(used.kde)
    times = np.arange(3000)
    assert_array_equal(used.feed(noise(3000), 900, times), Model(noise(3000), 900).scores)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(("scale", "shift"), [(1e-6, 0), (1e6, 0), (1, 1e9)])
def test_units_change_nothing(shape, scale, shift):
    values = sample(shape)
    plain, moved = Model(values, 2000), Model(values * scale + shift, 2000)
    # Until a second value comes, there is no spread to measure by.
    varied = np.flatnonzero(values != values[0])[0] + 2
    assert_allclose(moved.scores[varied:], plain.scores[varied:], rtol=0.01, atol=0.01)
    x = np.linspace(values.min(), values.max(), 500)
    density = plain.pdf(x)
    assert_allclose(moved.pdf(x * scale + shift) * scale, density, atol=1e-3 * density.max())


def test_an_offset_adds_no_rounding_to_that_of_the_readings():
    far = noise(20_000) + 1e12
    near, moved = Model(far - 1e12).kde, Model(far).kde
    assert_array_equal(moved["count"], near["count"])
    assert_allclose(moved["mean"] - 1e12, near["mean"], atol=0.6 * np.spacing(1e12))


@pytest.mark.parametrize("shape", SHAPES)
def test_mass_is_one_and_quantile_inverts_cdf(shape):
    model = Model(sample(shape), 2000)
    summary = model.summary()
    assert area(summary) == pytest.approx(1, abs=1e-3)
    grid = np.linspace(quantile(model.kde, 0) - 1, quantile(model.kde, 1) + 1, 400)
    mass = np.array([cdf(model.kde, x) for x in grid])
    assert np.all(np.diff(mass) >= 0)
    assert (mass[0], mass[-1]) == pytest.approx((0, 1), abs=1e-6)
    for p in np.linspace(0.001, 0.999, 41):
        x = quantile(model.kde, p)
        assert cdf(model.kde, x - 1e-9) - 1e-5 <= p <= cdf(model.kde, x) + 1e-5


def test_unmerged_readings_give_the_naive_estimate():
    values = np.array([0.0, 0.7, 1.1, 1.9, 2.2, 3.0, 3.4])
    density = Density(Model(values).array)
    (region,) = density.regions()

    def kernels(x):
        z = (np.asarray(x)[:, None] - values) / region.bandwidth
        return np.maximum(1 - z**2 / 11, 0) ** 4

    x, heights = density.curve()
    naive = kernels(x).sum(1) * (kernels(x) / kernels(values).sum(1)).sum(1)
    naive /= np.trapezoid(naive, x)
    assert_allclose(heights, naive, atol=1e-4 * naive.max())


def test_merging_keeps_count_mean_and_variance():
    values = sample("lognormal")
    kde = Model(values).kde
    merged = values[: len(values) - kde["buffered"]]
    counts = kde["count"].sum(1)
    mean = np.average(kde["mean"], weights=counts)
    variance = np.average(kde["variance"] + (kde["mean"] - mean) ** 2, weights=counts)
    assert_allclose([counts.sum(), mean, variance], [len(merged), merged.mean(), merged.var()])


def test_fine_and_coarse_structure_are_both_recovered():
    # Marron and Wand's claw. The best fixed bandwidth has an error of about 0.0074.
    means, sds = np.array([0, -1, -0.5, 0, 0.5, 1]), np.array([1] + [0.1] * 5)
    shares = np.array([0.5] + [0.1] * 5)
    part = np.random.default_rng(2).choice(6, 25_000, p=shares)
    model = Model(means[part] + sds[part] * noise(25_000), size=128)
    x = np.linspace(-4, 4, 1000)
    truth = gaussian(x[:, None], means, sds) @ shares
    assert np.sqrt(np.mean((model.pdf(x) - truth) ** 2)) < 0.009
    assert_allclose([mode["value"] for mode in model.summary()["modes"]], means[1:], atol=0.05)


@pytest.mark.parametrize(
    ("shape", "masses"),
    [("normal", [1]), ("lognormal", [1]), ("rounded", [1]), ("two modes", [0.7, 0.3])],
)
def test_modes_are_real_and_carry_their_mass(shape, masses):
    modes = Model(sample(shape)).summary()["modes"]
    assert [mode["mass"] for mode in modes] == pytest.approx(masses, abs=0.02)


@pytest.mark.parametrize("shape", ["normal", "lognormal", "two modes", "rounded", "half zeros"])
@pytest.mark.parametrize("p", [0.1, 0.01])
def test_tail_mass_is_calibrated_on_independent_readings(shape, p):
    scores = Model(sample(shape, 30_000), 4000).scores[4000:]
    assert 0.6 * p < np.mean(scores > -math.log(p)) < 1.6 * p


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("side", [-1, 1])
def test_extremes_rank(shape, side):
    values = sample(shape)
    model, edge = Model(values), side * np.max(side * values)
    scores = [model.surprise(edge + side * values.std() * 10.0**power) for power in range(12)]
    assert np.all(np.diff(scores) > 0)
    assert scores[-1] > 1e9
    assert math.isfinite(model.surprise(side * 1e308))


def test_each_side_has_its_own_tail():
    values = sample("lognormal")
    model = Model(values)
    assert model.surprise(values.max() + 3) < 12 < 40 < model.surprise(values.min() - 3)


def test_surprise_peaks_inside_a_gap():
    model = Model(sample("two modes"))
    rising, falling = ([model.surprise(x) for x in xs] for xs in [(0, 3, 6, 12), (50, 47, 44, 38)])
    assert rising == sorted(rising)
    assert falling == sorted(falling)
    assert model.surprise(25) > 20


def test_a_constant_ranks_departures_by_size():
    model = Model([20.0] * 1000)
    assert model.surprise(20.0) == 0
    assert 5 < model.surprise(20.1) < model.surprise(90.0) / 10
    assert model.summary()["modes"] == [{"value": 20.0, "mass": 1.0}]
    assert area(model.summary()) == pytest.approx(1, abs=1e-3)


def test_rare_glitches_leave_a_constant_sharp():
    values = np.full(3000, 20.0)
    values[[500, 1200, 1900]] = 27.0, 90.0, 13.0
    model = Model(values)
    assert model.surprise(20.0) == 0
    assert min(model.surprise(22.0), model.surprise(55.0)) > 7
    assert quantile(model.kde, 0.01) == quantile(model.kde, 0.99) == 20.0


def test_a_huge_glitch_does_not_blur_a_constant():
    assert Model([20.0] * 500 + [1e6] + [20.0] * 500).surprise(90.0) > 6


def test_a_point_mass_can_form_inside_a_smooth_density():
    values = np.where(np.arange(6000) % 3 == 0, 1.5, noise(6000))
    model = Model(np.concatenate([noise(3000, 3), values]), 3000)
    assert model.surprise(1.5) == 0
    assert model.surprise(1.51) < 3
    assert cdf(model.kde, 1.5) - cdf(model.kde, 1.5 - 1e-9) == pytest.approx(1 / 3, abs=0.08)


@pytest.mark.parametrize("outlier", [1e6, -1e12, 3.4e38, 1e308])
@pytest.mark.parametrize("position", [0, 5, 2500])
def test_a_huge_outlier_leaves_the_body_alone(outlier, position):
    values = 20 + 0.05 * noise(4000)
    values[position] = outlier
    model = Model(values)
    summary, x = model.summary(), np.linspace(19.8, 20.2, 100)
    assert area(summary) == pytest.approx(1, abs=1e-3)
    assert [mode["value"] for mode in summary["modes"]] == pytest.approx([20], abs=0.02)
    assert_allclose(model.pdf(x), gaussian(x, 20, 0.05), atol=0.5)
    assert min(model.surprise(19.0), model.surprise(21.0)) > 15


@pytest.mark.parametrize("share", [0.01, 0.05])
def test_scattered_garbage_leaves_the_body_alone(share):
    garbage = np.random.default_rng(4).random(20_000) < share
    model = Model(np.where(garbage, 1e9 * noise(20_000, 5), noise(20_000)), 8000)
    x = np.linspace(-4, 4, 100)
    assert_allclose(model.pdf(x), (1 - share) * gaussian(x), atol=0.03)


@pytest.mark.parametrize("age", [5, 50, 500, 5000])
def test_a_learned_extreme_soon_stops_surprising(age):
    scores = Model(noise(age)).feed(40 + noise(10, 6))
    assert scores[0] > 15
    assert scores[5:].max() < math.log(age) + 4


@pytest.mark.parametrize("window", [200, 4000])
@pytest.mark.parametrize(("scale", "shift"), [(1, 12), (0.01, 0)])
def test_the_past_is_gone_after_a_window_and_an_eighth(window, scale, shift):
    model = Model(noise(3 * window + 17), window)
    model.feed(shift + scale * noise(window * 9 // 8, 7), window)
    x = shift + scale * np.linspace(-5, 5, 1000)
    assert np.trapezoid(model.pdf(x), x) > 0.99
    assert model.summary()["count"] == pytest.approx(window, rel=0.02)
    # Scores come from the last fit, so they follow a little later.
    model.feed(shift + scale * noise(window * 5 // 8, 8), window)
    assert model.surprise(0.0 if shift else 1.0) > 10


def test_the_window_may_change():
    model = Model(noise(4000))
    for window in (1000, 3000, 300):
        model.feed(noise(4000), window)
        assert model.summary()["count"] == pytest.approx(window, rel=0.02)


def test_a_pause_longer_than_the_window_forgets_everything():
    model = Model(noise(1000), 500)
    model.feed([7.0], 500, [1e6])
    assert (weight(model.kde), quantile(model.kde, 0.5)) == (1, 7)


def test_repeated_and_earlier_times_count_as_the_present():
    times = np.tile([1000, 1000, 3, -50], 100)
    assert weight(Model(noise(400), 10, times=times).kde) == 400


def test_nan_is_ignored():
    model = Model(noise(100))
    before = model.array.tobytes()
    model.feed([math.nan, 1.0, 1.0], times=[100, math.nan, math.inf])
    assert model.array.tobytes() == before


def test_counts_are_halved_before_they_overflow():
    model = Model([1.0, 2.0] * 50)
    model.kde["count"] *= 2**25
    model.feed([1.0, 2.0] * 200)
    assert 2**29 < weight(model.kde) < 2**31
    assert cdf(model.kde, 1.5) == pytest.approx(0.5, abs=0.02)


def test_series_in_lockstep_refit_at_different_readings():
    waits = {int(Model(noise(5000, seed), 2000).kde["due"]) for seed in range(20)}
    assert len(waits) > 15


RUNS = st.tuples(
    st.floats(allow_nan=False),
    st.sampled_from([0, 1e-300, 1e-15, 1e-3, 1, 1e9, 1e200]),
    st.integers(1, 150),
    st.sampled_from([-5, 0, 1, 40]),
    st.sampled_from([1e-3, 10, 300, math.inf]),
)


@settings(max_examples=300)
@given(st.lists(RUNS, min_size=1, max_size=8))
def test_any_stream_gives_finite_answers_of_mass_one(runs):
    model, now = Model(), 0
    for centre, spread, count, pace, window in runs:
        times = now + pace * np.arange(count)
        now = times[-1]
        scores = model.feed(centre + spread * noise(count, count), window, times)
        assert np.all(np.isfinite(scores) & (scores >= 0))
        summary = model.summary()
        json.dumps(summary, allow_nan=False)
        assert np.all(np.diff(summary["x"]) >= 0)
        assert np.all(np.diff(list(summary["quantiles"].values())) >= 0)
        assert area(summary) == pytest.approx(1, abs=1e-3)
        assert np.all(np.diff(model.kde["mean"][: model.kde["kernels"]]) >= 0)
