"""Each view against a naive statement of what it measures. The steps run as plain Python."""

import numpy as np
import pytest
from scipy.linalg import solve_toeplitz

from oddwatch.operators.tracds import regimes
from oddwatch.operators.views import catalogue, comparison, error
from oddwatch.operators.views.catalogue import LANES
from oddwatch.operators.views.sample import SAMPLE, Measure

X = np.random.default_rng(0).standard_normal(700)


def measured(name, xs, cadence=3600.0, steps=None):
    """A view's measures at each reading, and its last state."""
    view = catalogue.VIEWS[name]
    state, sample, out = (
        np.zeros(1, view.STATE)[0],
        np.zeros(1, SAMPLE)[0],
        np.zeros(len(xs), LANES.values),
    )
    sample["unit"], sample["cadence"], sample["window"], sample["largest_step"] = (
        1,
        cadence,
        1e9,
        np.inf,
    )
    sample["low"], sample["high"] = min(xs), max(xs)
    for at, x in enumerate(xs):
        sample["x"] = sample["value"] = sample["error"] = x
        sample["step"], sample["count"] = x - (xs[at - 1] if at else 0), at
        sample["local_time"] = sample["age"] = 604_800 + cadence * at
        view.measure(state, sample, out[at])
        sample["count"] += 1
        view.learn(state, sample)
    return out, state


def fading(xs, readings):
    kept = 1 - 1 / readings
    return np.convolve(xs, (1 - kept) * kept ** np.arange(len(xs)))[: len(xs)]


def close(found, wanted):
    np.testing.assert_allclose(found, wanted, rtol=1e-4, atol=1e-5)


def test_change():
    out, _ = measured("change", X[:400])
    baseline = np.r_[0, X.cumsum() / np.arange(1, 701)][:400]
    close(out["slow_change"], fading(X, 8)[:400] - baseline)
    four, latest = np.convolve(X, np.ones(4) / 4)[:400] - baseline, 1.5 * (X[:400] - baseline)
    close(out["shift"], np.median([four, latest, 0 * four], axis=0))


def test_swings():
    out, _ = measured("swings", X[:400])
    close(out["swing"], fading(abs(X - fading(X, 8)), 16)[:400])
    out, _ = measured("swings", np.repeat([1.0, -1] * 20 + [1, 1, -1], 3))
    assert out["stay"][-12:].tolist() == [-1, -2, -3, 1, 2, 3, 4, 5, 6, -1, -2, -3]


def test_spread():
    out, _ = measured("spread", X)
    close(out["loud_8"], fading(abs(X), 6))
    usual = np.r_[0, abs(X).cumsum() / np.arange(1, 701)][:-1]
    close(out["quiet"][1:], (1.05 * usual / (fading(abs(X), 20) + 0.05 * usual))[1:])


def test_repeats_count_inside_the_range_apart():
    out, _ = measured("repeats", [5.0, 0, 0, 0, 9, 4, 4, 4, 9, 9])
    assert out["run"].tolist() == [0, 0, 1, 2, 0, 0, 1, 2, 0, 1]
    assert out["inner_run"].tolist() == [0, 0, 0, 0, 0, 0, 1, 2, 0, 0]


def test_the_error_is_that_of_yule_and_walker():
    out, state = measured("error", X)
    steps = np.diff(X, prepend=0)
    close(out["error"][-1], steps[-1] - state["weights"] @ steps[-2 : -error.LAGS - 2 : -1])
    sums = np.correlate(steps, steps, "full")[len(steps) - 1 :][: error.LAGS + 1]
    error.fit(state, 10**12)
    assert state["weights"] == pytest.approx(solve_toeplitz(sums[:-1], sums[1:]), abs=0.01)


def test_cycles_go_by_the_median_of_the_last_five_days():
    out, _ = measured("cycles", X[:240])
    days = X[:240].reshape(10, 24)
    wanted = [days[day] - np.median(days[max(day - 5, 0) : day], axis=0) for day in range(1, 10)]
    residuals = np.ravel(wanted)
    close(out["daily_16"][24:], fading(residuals, 8))
    close(out["daily_change"][24:], residuals - np.r_[0, fading(residuals, 16)[:-1]])
    assert np.isnan(out["daily_16"][:24]).all() and np.isnan(out["weekly"][:192]).all()


def test_a_shape_is_as_far_as_its_nearest_cluster():
    _, before = measured("shapes", X[:299])
    out, _ = measured("shapes", X[:300])
    model, last = before["fine"]["regimes"], X[299:283:-1]
    centres = model["centres"].T[: regimes.cluster_count(model)]
    close(out["shape_1"][-1], np.linalg.norm(centres - (last - last.mean()), axis=1).min())


def test_order_sees_only_the_jump_that_was_never_made():
    stages = np.repeat(10.0 * np.array([0, 1, 2] * 12 + [0, 2]), 8)
    out, _ = measured("order", stages + 0.1 * X[: len(stages)])
    assert np.flatnonzero(out["order"]).tolist() == [len(stages) - 8]


def test_order_is_not_asked_of_levels_that_the_series_only_drifts_between():
    tide = 20 * np.sin(np.arange(3000) / 40)
    tide[2800:] *= -1
    out, _ = measured("order", tide + 0.1 * np.resize(X, 3000))
    assert not out["order"].any()


def test_the_marks_are_the_ranked_blocks_that_have_waited():
    lanes = comparison.Lanes([Measure("only", 0, signed=True)])
    reference, values = np.zeros(1, lanes.reference)[0], np.zeros(1, lanes.values)[0]
    traits, xs = lanes.traits[0], X[: 14 * comparison.STRETCH]
    comparison.clear(reference, traits)
    for x in xs:
        values["only"] = x
        comparison.stands_out(reference, traits, values)
        comparison.learn(reference, traits, values, False, False, 8192.0, False)
    for lane, side in enumerate((xs, -xs)):
        highs = np.sort(side.reshape(14, -1).max(axis=1)[: -comparison.WAIT])[::-1]
        marks = reference["marks"][[comparison.FIRST, comparison.SECOND, comparison.FOURTH], lane]
        close(marks, highs[[0, 1, 3]] - side.mean())
