"""The worker's model: each step against plain numpy, then what it promises of its radius."""

import csv
import tracemalloc

import numpy as np
import pytest
from numba import njit
from numpy.testing import assert_allclose, assert_array_equal

from oddwatch.operators.tracds import chain, regimes
from oddwatch.operators.tracds.chain import NONE

PLACES, DIMENSIONS, FADE = 32, 10, 1 / 4000
MODEL = regimes.regimes_dtype(PLACES, DIMENSIONS)
RESULT = np.dtype([("cluster", "i8"), ("distance", "f8"), ("radius", "f8"), ("chance", "f8")])


@njit(error_model="numpy")
def _run(models, points, fade, results):
    model = models[0]
    for i in range(len(points)):
        cluster, distance = regimes.nearest(model, points[i])
        results[i]["distance"], results[i]["radius"] = distance, regimes.radius(model)
        if distance <= regimes.radius(model):
            links, counts, source = model["chain"], model["counts"], regimes.current(model)
            count = chain.count(links, counts, source, cluster)
            total = chain.total(links, counts, source)
            results[i]["chance"] = count / total if total else 0.0
        results[i]["cluster"] = regimes.learn(model, points[i], cluster, distance, fade)


@njit
def look(models, point):
    return regimes.nearest(models[0], point)


@njit
def clear(models):
    regimes.clear(models[0])


def padded(points):
    points = np.asarray(points, "f4").reshape(len(points), -1)
    return np.pad(points, ((0, 0), (0, DIMENSIONS - points.shape[1])))


def run(models, points, fade=FADE):
    results = np.zeros(len(points), RESULT)
    _run(models, padded(points), fade, results)
    return results


def trained(points, fade=FADE):
    models = np.zeros(1, MODEL)
    run(models, points, fade)
    return models


def noise(count, dimensions=3, seed=0):
    return np.random.default_rng(seed).normal(size=(count, dimensions))


def unpack(models):
    """Each id's weight, centre and spread; the counts between ids; the current id; the radius."""
    (model,) = models
    ids, unit = model["ids"][: regimes.cluster_count(model)].tolist(), chain.unit(model["chain"])
    weights, counts = model["weights"] / unit, model["counts"][1:, 1:] / unit
    return (
        {
            id_: (float(weights[i]), model["centres"][:, i].astype(float), regimes.spread(model, i))
            for i, id_ in enumerate(ids)
        },
        {(ids[a], ids[b]): float(counts[a, b]) for a, b in np.argwhere(counts)},
        None if regimes.current(model) == NONE else ids[regimes.current(model)],
        float(regimes.radius(model)),
    )


def pooled(first, second, share=None):
    """Weight, centre and spread of a mixture, from its definition."""
    weight = first[0] + second[0]
    share = second[0] / weight if share is None else share
    parts = [(1 - share, first), (share, second)]
    centre = sum(p * part[1] for p, part in parts)
    variance = sum(p * (part[2] ** 2 + np.sum((part[1] - centre) ** 2)) for p, part in parts)
    return weight, centre, np.sqrt(variance)


def naive_learn(clusters, counts, current, radius, point, fade, new_id):
    """The clusters, counts and current id after one more point, and which operation it took."""
    clusters = {i: (w * 2**-fade, centre, s) for i, (w, centre, s) in clusters.items()}
    counts = {pair: n * 2**-fade for pair, n in counts.items()}
    distances = {i: np.linalg.norm(cluster[1] - point) for i, cluster in clusters.items()}
    weights = {i: cluster[0] for i, cluster in clusters.items()}
    alone, target, action = (1.0, point, 0.0), new_id, "create"

    def ward(pair):
        a, b = (clusters[i] for i in pair)
        return a[0] * b[0] / (a[0] + b[0]) * np.sum((a[1] - b[1]) ** 2)

    if clusters and min(distances.values()) <= radius:
        target, action = min(distances, key=distances.get), "assign"
        alone = pooled(clusters[target], alone, max(1 / (weights[target] + 1), 1 / regimes.MEMORY))
    elif len(clusters) == PLACES:
        limit = regimes.RARE_SHARE * np.mean(list(weights.values()))
        rare = np.mean([weight < limit for weight in weights.values()])
        faded = min(weights.values()) < regimes.FADED_WEIGHT
        if radius > 0 and (faded or rare >= regimes.RARE_PLACES):
            gone, action = min(weights, key=weights.get), "remove"
            counts = {pair: n for pair, n in counts.items() if gone not in pair}
            current = None if current == gone else current
        else:
            pair = min(((a, b) for a in clusters for b in clusters if a < b), key=ward)
            (gone, kept), action = sorted(pair, key=weights.get), "merge"
            clusters[kept] = pooled(clusters[kept], clusters[gone])
            before, counts = counts, {}
            for pair, n in before.items():
                pair = tuple(kept if end == gone else end for end in pair)
                counts[pair] = counts.get(pair, 0) + n
            current = kept if current == gone else current
        del clusters[gone]
    clusters[target] = alone
    if current is not None:
        counts[current, target] = counts.get((current, target), 0) + 1
    return clusters, counts, target, action


@pytest.mark.parametrize("fade", [1 / 500, 1 / 16])
def test_each_step_matches_the_naive_model(fade):
    points = padded(np.concatenate([noise(550), noise(50, seed=1) * 50]))
    models, actions = np.zeros(1, MODEL), set()
    after = unpack(models)
    for point in points:
        new_id = models["last_id"][0] + 1
        clusters, counts, current, action = naive_learn(*after, point.astype("f8"), fade, new_id)
        actions.add(action)
        run(models, [point], fade)
        after = unpack(models)
        assert (after[0].keys(), after[2]) == (clusters.keys(), current)
        assert after[1] == pytest.approx(counts, rel=1e-4)
        assert_allclose(
            [np.hstack(after[0][i]) for i in clusters],
            [np.hstack(cluster) for cluster in clusters.values()],
            rtol=1e-4,
            atol=1e-5,
        )
    assert actions == {"assign", "create", "merge", "remove"}


@pytest.mark.parametrize("size", [1, 7, 31, 500])
def test_nearest_is_nearest_and_changes_nothing(size):
    models = trained(noise(size, DIMENSIONS))
    before = models.tobytes()
    centres = models["centres"][0].T[: min(size, PLACES)]
    for point in padded(noise(100, DIMENSIONS, seed=1)):
        distances = np.linalg.norm(centres - point, axis=1)
        assert look(models, point) == (distances.argmin(), pytest.approx(distances.min()))
    assert models.tobytes() == before


def test_zeros_are_an_empty_model_and_clear_returns_to_them():
    models = trained(noise(2000))
    clear(models)
    assert models.tobytes() == bytes(MODEL.itemsize)
    assert look(models, padded([1.0])[0]) == (NONE, np.inf)
    assert unpack(models) == ({}, {}, None, 0.0)


@pytest.mark.parametrize("shape", [(2, 1), (5, 3), (32, 8), (33, 7)])
def test_a_record_has_no_padding(shape):
    dtype = regimes.regimes_dtype(*shape)
    assert dtype.itemsize == sum(dtype[name].itemsize for name in dtype.names)


@pytest.mark.parametrize("shape", [(1, 8), (32, 0)])
def test_a_model_without_room_is_refused(shape):
    with pytest.raises(ValueError, match="at least 2 clusters and 1 dimension"):
        regimes.regimes_dtype(*shape)


@pytest.mark.parametrize("cut", [1, 33, 1370])
def test_the_bytes_of_a_record_are_its_whole_state(cut):
    points = noise(3000)
    restored = np.frombuffer(trained(points[:cut]).tobytes(), MODEL).copy()
    run(restored, points[cut:])
    assert restored.tobytes() == trained(points).tobytes()


def test_learning_allocates_nothing():
    models, points, results = trained(noise(10)), padded(noise(5000)), np.zeros(5000, RESULT)

    def peak(count):
        arguments = models, points[:count], FADE, results
        tracemalloc.start()
        _run(*arguments)
        _, most = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return most

    # Other threads of this process are traced too, and can only add to a peak.
    assert min(peak(5000) for _ in range(20)) <= peak(0)


def test_few_distinct_values_are_each_a_cluster():
    models = trained([5, 5, 5, 7, 5, 5, 7, 5, 9, 5], fade=0.0)
    clusters, counts, current, _ = unpack(models)
    found = {id_: (centre[0], weight, spread) for id_, (weight, centre, spread) in clusters.items()}
    assert found == {1: (5, 7, 0), 2: (7, 2, 0), 3: (9, 1, 0)}
    assert counts == {(1, 1): 3, (1, 2): 2, (1, 3): 1, (2, 1): 2, (3, 1): 1}
    assert current == 1
    assert look(models, padded([8.5])[0]) == (2, 0.5)
    assert regimes.centre(models[0], 2, 0) == 9


def test_ending_a_sequence_counts_nothing():
    models = trained([1, 2, 3], fade=0.0)
    regimes.end_sequence(models[0])
    run(models, [2], fade=0.0)
    assert unpack(models)[1] == {(1, 2): 1, (2, 3): 1}


@pytest.mark.parametrize("bad", [np.nan, -np.nan, np.inf, -3e38, 1e16])
@pytest.mark.parametrize("size", [1, 1000])
def test_an_unusable_point_only_ends_the_sequence(bad, size):
    models = trained(noise(size))
    expected = models.copy()
    regimes.end_sequence(expected[0])
    assert run(models, [[0.0, bad]], fade=0.0)["cluster"] == NONE
    assert models.tobytes() == expected.tobytes()


@pytest.mark.parametrize("fade", [0.0, 0.1, 50.0, np.inf])
def test_extreme_points_and_fading_leave_a_sound_model(fade):
    rng, models = np.random.default_rng(0), np.zeros(1, MODEL)
    for scale in [1e15, 1.0, 0.0, 1e-30, 1e15, 1e-18, 1e8]:
        results = run(models, rng.uniform(-1, 1, (2000, DIMENSIONS)) * scale, fade)
        assert set(results["cluster"]) <= set(range(PLACES))
        for name in ("radius", "centres", "weights", "variances", "counts"):
            assert np.isfinite(models[name]).all()
        counts = models["counts"][0]
        assert_allclose(counts[:, 0], counts[:, 1:].sum(axis=1), rtol=1e-3, atol=1e-30)


@pytest.mark.parametrize("scale", [2.0**-30, 2.0**30])
def test_units_change_nothing(scale):
    plain, scaled = (run(np.zeros(1, MODEL), noise(5000) * factor) for factor in (1, scale))
    assert_array_equal(scaled["cluster"], plain["cluster"])
    assert_array_equal(scaled["radius"], plain["radius"] * scale)


@pytest.mark.parametrize("dimensions", [1, 3, 10])
def test_clusters_are_stable_on_stationary_data(dimensions):
    models = trained(noise(20_000, dimensions))
    before = set(models["ids"][0])
    results = run(models, noise(20_000, dimensions, seed=1))
    assert len(before & set(models["ids"][0])) >= 24
    assert 0.005 < np.mean(results["distance"] > results["radius"]) < 0.03


@pytest.mark.parametrize("position", [0, 1, 32, 3000])
def test_one_huge_outlier_does_not_move_the_radius(position):
    points = noise(position + 500)
    usual = regimes.radius(trained(points)[0])
    points[position] = 1e12
    assert regimes.radius(trained(points)[0]) == pytest.approx(usual, rel=0.3)


@pytest.mark.parametrize(("idle", "fade"), [(0.98, FADE), (0.0, 0.2)])
def test_a_radius_is_found_when_all_clusters_but_a_few_are_light(idle, fade):
    points = noise(20_000, 1) * (np.random.default_rng(1).random((20_000, 1)) >= idle)
    results = run(np.zeros(1, MODEL), points, fade)[-5000:]
    assert np.all(results["radius"] > 0)
    assert np.mean(results["distance"] > results["radius"]) < 0.03


def test_a_burst_of_outliers_displaces_few_regimes():
    models = trained(noise(10_000))
    before = set(models["ids"][0])
    run(models, noise(100, seed=1) * 1e6)
    assert len(before & set(models["ids"][0])) >= PLACES * 2 // 3


@pytest.mark.parametrize("before", [0, 10_000])
@pytest.mark.parametrize("length", [30, 300, 3000])
def test_the_model_recovers_from_a_wild_period(before, length):
    calm = noise(40_000, seed=2)
    usual = run(np.zeros(1, MODEL), calm)[-5000:]
    models = trained(np.concatenate([noise(before), noise(length, seed=1) * 1e6]))
    results = run(models, calm)
    assert np.median(results["radius"][5000:6000]) < 3 * np.median(usual["radius"])
    for name in ("radius", "distance"):
        assert np.median(results[name][-5000:]) < 1.3 * np.median(usual[name])


def test_a_busy_regime_is_still_known_after_a_quiet_one():
    models = trained(np.concatenate([noise(3000), 10 + noise(3000, seed=1) / 1000]))
    results = run(models, noise(200, seed=2))
    assert np.sum(results["distance"] > results["radius"]) < 30


def test_its_own_radius_does_as_well_as_the_slides(public_data):
    folder = public_data / "tracds"
    with open(folder / "results.csv") as file:
        streams = [row for row in csv.DictReader(file) if row["file"].startswith("slow")]
    areas = []
    for stream in streams:
        table = np.loadtxt(folder / stream["file"], delimiter=",", skiprows=1)
        chances = run(np.zeros(1, MODEL), table[:, :-1], fade=0.0)["chance"]
        outlier = table[:, -1] == 1
        areas.append(np.mean(np.sign(chances[~outlier] - chances[outlier, None])) / 2 + 0.5)
    assert len(areas) == 6
    assert np.mean(areas) >= np.mean([float(stream["slides_tracds"]) for stream in streams])
