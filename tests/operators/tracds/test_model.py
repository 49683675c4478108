"""What oddwatch.TRACDS promises, whichever clusterer it runs."""

import json

import numpy as np
import pandas as pd
import pytest
from numba import njit
from numpy.testing import assert_allclose, assert_array_equal

from oddwatch import TRACDS, rank_unlike
from oddwatch.operators.tracds import regimes

NAN = np.nan
OPTIONS = [
    {"threshold": 0.4},
    {"threshold": 0.02, "measure": "cosine", "fading": 0.1, "order": 2, "contexts": 16},
    {"threshold": 0.4, "clusterer": "density", "fading": 0.02},
    {"max_clusters": 8},
    {"fading": 0.05, "order": 2, "prior": 1},
]


def stream(seed=0, rows=1500):
    """A wandering cycle with missing cells and breaks."""
    rng = np.random.default_rng(seed)
    points = rng.normal(np.arange(rows)[:, None] % 4, 0.2, (rows, 3))
    points += np.cumsum(rng.normal(0, 0.02, (rows, 3)), axis=0)
    points[1:][rng.random((rows - 1, 3)) < 0.03] = NAN
    points[1:][rng.random(rows - 1) < 0.01] = NAN
    return points


def seen(model):
    return json.dumps(
        [model.graph(), model.current, model.initial_counts.tolist()], allow_nan=False
    )


def column(values):
    return np.reshape(values, (-1, 1))


@pytest.mark.parametrize("options", OPTIONS)
def test_batches_and_restarts_change_nothing(options):
    whole, pieces, scores = TRACDS(**options), TRACDS(**options), []
    for batch in np.split(stream(), [0, 1, 2, 137, 137, 900]):
        pieces = TRACDS.load(pieces.dump())
        scores.append(pieces.score_and_update(batch))
    assert_array_equal(np.hstack(scores), whole.score_and_update(stream()))
    assert seen(pieces) == seen(whole)


@pytest.mark.parametrize("options", OPTIONS)
def test_the_chain_keeps_step_with_the_clusterer_through_edits(options):
    model, rng, retired = TRACDS(**options), np.random.default_rng(0), set()
    for batch in np.split(stream(), 30):
        before = set(model.ids)
        model.update(batch)
        first, second, third = rng.permutation(model.ids)[:3]
        totals = model.weights.sum(), model.transition_counts.sum()
        model.merge(first, second)
        model.split(first, rng.normal(size=(2, 3)), 0.3)
        assert_allclose((model.weights.sum(), model.transition_counts.sum()), totals)
        if rng.random() < 0.3:
            model.remove(third)
        assert model.ids == sorted(set(model.ids) - retired)
        retired |= before - set(model.ids)
        # Every point in a cluster came from somewhere, though that cluster may have gone.
        arrivals = model.transition_counts.sum(axis=0) + model.initial_counts
        assert (arrivals <= model.weights * (1 + 1e-9)).all()
        assert model.predict_probabilities(3).sum() == pytest.approx(1)


def test_the_scaling_clusterer_is_the_workers():
    @njit
    def learn(models, points, ids):
        for row in range(len(points)):
            cluster, distance = regimes.nearest(models[0], points[row])
            cluster = regimes.learn(models[0], points[row], cluster, distance, 0.0)
            ids[row] = models[0]["ids"][cluster]

    points = np.random.default_rng(0).normal(np.arange(600)[:, None] % 5, 0.1, (600, 2))
    models, ids = np.zeros(1, regimes.regimes_dtype(12, 2)), np.zeros(600, int)
    learn(models, points.astype("f4"), ids)
    model, theirs = TRACDS(max_clusters=12), models[0]
    assert model.update(points).max() == ids.max() > 12
    assert model.radii[0] == pytest.approx(theirs["radius"], rel=1e-4)
    assert sorted(model.weights) == sorted(theirs["weights"])
    counts, their_counts = model.transition_counts, theirs["counts"][1:, 1:]
    assert sorted(counts[counts > 0]) == sorted(their_counts[their_counts > 0])


def test_with_no_threshold_units_do_not_matter():
    assert_array_equal(TRACDS().update(stream()), TRACDS().update(stream() * 2.0**-20))


def test_density_splits_merges_and_forgets():
    model = TRACDS(1, clusterer="density", fading=0.01)
    model.update(column([0] + [-0.6, 0.6] * 200))
    assert_allclose(model.centres, [[-0.6], [0.6]], atol=0.02)
    assert_allclose(model.transition_probabilities(), [[0, 1], [1, 0]], atol=0.05)
    model.update(column([-0.1, 0.1] * 200))
    assert_allclose(model.transition_counts, [model.weights], rtol=1e-3)
    model.update(column([9] * 1000))
    assert model.centres.tolist() == [[9]]


def test_scores_come_before_learning():
    scores = TRACDS(0.5).score_and_update(column([0, 1, 0, 1, 1, NAN, 1, 0]))
    assert_array_equal(scores.ids, [1, 2, 1, 2, 2, 0, 2, 1])
    assert_array_equal(scores.probabilities, [1, 0, 0, 1, 0, NAN, 1, 0.5])
    assert_array_equal(scores.weights, [0, 0, 1, 1, 2, NAN, 3, 2])


def test_fading_by_time_spans_breaks_and_ignores_late_rows():
    model = TRACDS(0.5, half_life=60)
    model.update(column([0, 1, NAN]), [0, 60, NAN])
    model = TRACDS.load(model.dump())
    model.update(column([1, 0]), np.array([180, 100], "datetime64[s]"))
    assert_allclose(model.weights, [1 / 8 + 1, 1 / 4 + 1])
    assert_allclose(model.transition_counts, [[0, 1 / 4], [1, 0]])


def test_a_break_in_a_scored_sequence_is_no_transition():
    model = TRACDS(0.5)
    model.update(column([0, 1, 2] * 5))
    assert model.score(column([0, 1, NAN, 0, 1]), prior=0, initial_transition=True) == 1
    assert model.score(column([0, 1, 0, 1]), prior=0) == 0


def test_prediction_of_clusters_and_values():
    model = TRACDS(1)
    model.update(column([10, 20, 10, 40] * 5 + [10]))
    assert [model.predict_value(steps).item() for steps in (1, 2, 3)] == [30, 10, 30]
    assert model.predict(start=2) == 1
    model.end_sequence()
    assert model.predict_value().item() == 10


def test_merging_the_current_cluster_goes_on_from_the_survivor():
    model = TRACDS(0.5)
    model.update(column([0, 5, 9]))
    model.merge(2, 3)
    model.update([[0]])
    assert_array_equal(model.transition_counts, [[0, 1], [1, 1]])
    assert_array_equal(model.initial_counts, [1, 0])


def test_dissimilarity_sees_order_across_different_clusterings():
    def learned(levels, seed, **options):
        model, path = TRACDS(**options), np.resize(np.repeat(levels, 10), 3000)
        model.update(column(np.random.default_rng(seed).normal(path, 0.05)))
        return model

    one, alike = learned([1, 2, 3], 0), learned([1, 2, 3], 1, threshold=0.4)
    backwards = learned([3, 2, 1], 2)
    assert one.dissimilarity(one) == pytest.approx(0, abs=1e-12)
    assert one.dissimilarity(alike) < 0.02
    assert one.dissimilarity(backwards) == pytest.approx(backwards.dissimilarity(one))
    assert one.dissimilarity(backwards) > 0.8


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda m: m.update([1, 2, 3]), r"shape \(n, d\)"),
        (lambda m: m.update([[1, 2]]), "2 columns"),
        (lambda m: m.update([[1, 2, 3], [1]]), "equal rows"),
        (lambda m: m.update([["a", 2, 3]]), "real numbers"),
        (lambda m: m.update([[1j, 2, 3]]), "real numbers"),
        (lambda m: m.update([[1, 2, 3], [1, np.inf, 3]]), "row 1, column 1"),
        (lambda m: m.update([[1, 2, 3]], [0]), "half_life"),
        (lambda m: m.update(np.arange(900).reshape(-1, 3)), "max_clusters=100"),
        (lambda m: m.merge(1, 2, 999), "no cluster 999"),
        (lambda m: m.remove([1]), "no cluster"),
        (lambda m: m.split(1, [[1, 2, 3]]), "two points"),
        (lambda m: m.fade(-1), "halvings"),
        (lambda m: m.prune_clusters(NAN), "weight"),
        (lambda m: m.predict(0), "steps"),
        (lambda m: m.transition_probabilities([1, 2]), "prior"),
        (lambda m: m.score(stream(), "best"), "method"),
        (lambda m: m.score(stream()[:1]), "no transition"),
        (lambda m: m.find_clusters(stream(), "near"), "match"),
        (lambda m: m.dissimilarity(TRACDS()), "no transition"),
        (lambda m: rank_unlike({"a": m, "b": m}), "behaviour"),
        (lambda m: rank_unlike([m.behaviour()]), "dict"),
    ],
)
def test_a_wrong_call_names_its_fault_and_changes_nothing(call, cause):
    model = TRACDS(0.5, fading=0.01, max_clusters=100)
    model.update(stream(rows=100))
    before = seen(model)
    with pytest.raises(ValueError, match=cause):
        call(model)
    assert seen(model) == before


@pytest.mark.parametrize(
    "options",
    [
        {"threshold": 0},
        {"threshold": "1"},
        {"measure": "hamming"},
        {"measure": "cosine"},
        {"centroids": "no"},
        {"fading": NAN},
        {"half_life": 0},
        {"clusterer": "k-means"},
        {"order": 3},
        {"max_clusters": 10**6},
    ],
)
def test_a_wrong_option_is_named(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        TRACDS(**options)


def test_a_frame_of_nullable_columns_and_a_timedelta_give_the_same_model():
    points, stamps = stream(rows=50), pd.date_range("2026-01-01", periods=50, freq="min")
    plain, framed = TRACDS(0.5, half_life=600), TRACDS(0.5, half_life=pd.Timedelta("10min"))
    plain.update(points, 60 * np.arange(50))
    framed.update(pd.DataFrame(points, dtype="Float64"), stamps)
    assert np.isnan(points).any() and seen(framed) == seen(plain)
