"""python -m benchmarks.tracds [PART ...]

The parts are streams, kdd, speed, outside, drift, order, prediction and fleet. The first four need
ODDWATCH_DATA, and outside needs River. The whole takes about a minute.
"""

import os
import sys
import time
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from benchmarks import tables
from benchmarks.tables import header
from benchmarks.tracds import streams
from oddwatch import TRACDS, rank_unlike

DATA = Path(os.environ.get("ODDWATCH_DATA", ""))
RADII = {2: 0.2, 5: 0.45, 10: 0.75}  # fitted to the slides' figures, by dimensions
CYCLE = [0, 1, 0, 2]  # what follows 0 depends on what came before it
MODELS = {
    "Threshold, fixed centres": partial(TRACDS, centroids=False),
    "Threshold, moving centres": TRACDS,
    "Density": partial(TRACDS, clusterer="density", fading=0.001),
    "No radius": lambda radius: TRACDS(),
    "Second order": partial(TRACDS, centroids=False, order=2),
}


row = partial(tables.row, decimals=3)


def synthetic() -> None:
    header("Stream", "Slides, baseline", "Baseline", "Slides, TRACDS", *MODELS)
    table = []
    for known in streams.recorded(DATA):
        stream = streams.read(DATA, known["file"])
        ours = [streams.aucs(make(float(known["threshold"])), *stream) for make in MODELS.values()]
        slides = float(known["slides_clust"]), float(known["slides_tracds"])
        table.append([slides[0], ours[0][0], slides[1], *(pair[1] for pair in ours)])
        row(known["file"].removesuffix(".csv.gz"), *table[-1])
    row("mean of the six slow", *np.mean(table[:6], axis=0))
    draws = [streams.fresh(d, p, seed) for d in RADII for p in (0, 0.2) for seed in range(10, 15)]
    for name, group, radii, slides in [
        ("mean of 30 new slow draws", draws, RADII, ("", "")),
        ("16S", [streams.read(DATA, "16s_402.csv.gz")], {64: 13}, (0.516, 0.696)),
    ]:
        ours = [
            np.mean([streams.aucs(make(radii[x.shape[1]]), x, y) for x, y in group], axis=0)
            for make in MODELS.values()
        ]
        row(name, slides[0], ours[0][0], slides[1], *(pair[1] for pair in ours))


def kdd() -> None:
    whole = streams.read(DATA, "kddcup99_10pct.csv.gz", streams.KDD_TEXT_COLUMNS)
    header("KDD Cup 1999, attacks", "Radius", "Clusters", "Baseline", "TRACDS", "TRACDS wins")
    for placing in ("scattered", "in place"):
        draws = [streams.kdd_draw(*whole, seed, placing == "scattered") for seed in range(10)]
        for radius in (3, 5, 8, 12, None):
            models = [TRACDS(radius, centroids=radius is None) for _ in draws]
            found = np.array([streams.aucs(m, *d) for m, d in zip(models, draws, strict=True)])
            cells = [f"{column.mean():.3f} ± {column.std(ddof=1):.3f}" for column in found.T]
            wins = f"{(found[:, 1] > found[:, 0]).sum()} of {len(draws)}"
            row(placing, radius or "none", round(np.mean([len(m) for m in models])), *cells, wins)
    row("the slides", "", "", 0.893, 0.972, "")


def speed() -> None:
    header("Million points a CPU second", *MODELS)
    for dimensions in (2, 10):
        points, _ = streams.read(DATA, f"slow_d{dimensions}_ps0.0.csv.gz")
        rates = []
        for make in MODELS.values():
            seconds = []
            for _ in range(21):
                start = time.process_time()
                make(RADII[dimensions]).score_and_update(points)
                seconds.append(time.process_time() - start)
            rates.append(f"{len(points) / np.median(seconds) / 1e6:.1f}")
        row(f"d = {dimensions}", *rates)


def outside() -> None:
    if not find_spec("river"):
        print("\nRiver is not installed, so DBSTREAM was not run.")
        return
    from benchmarks.tracds.outside import dbstream_scores

    header("River's DBSTREAM", "Baseline", "With the chain")
    for dimensions in (2, 5):
        points, outliers = streams.read(DATA, name := f"slow_d{dimensions}_ps0.0.csv.gz")
        scores = dbstream_scores(points, RADII[dimensions])
        row(name.removesuffix(".csv.gz"), *(streams.auc(score, outliers) for score in scores))


def drift() -> None:
    """Ten slow streams one after another, so that every regime is replaced nine times."""
    parts = [streams.fresh(5, 0, seed) for seed in range(10)]
    points, outliers = map(np.concatenate, zip(*parts, strict=True))
    header("Regimes replaced", "AUC", "Clusters at the end")
    for name in ("Threshold, moving centres", "Density", "No radius"):
        model = MODELS[name](RADII[5])
        row(name, streams.aucs(model, points, outliers)[1], len(model))


def order() -> None:
    """In 1% of half cycles, the machine repeats its last excursion instead of alternating."""
    rng = np.random.default_rng(0)
    repeats = rng.random(10_000) < 0.01
    path = np.column_stack([np.zeros(len(repeats)), 1 + np.cumsum(~repeats) % 2]).ravel()
    points = (path + rng.normal(0, 0.05, len(path)))[:, None]
    header("Cycle A B A C", "AUC among the steps out of A")
    for depth in (1, 2):
        scores = TRACDS(0.5, order=depth).score_and_update(points)
        row(f"order {depth}", streams.auc(scores.probabilities[1::2], repeats))


def prediction() -> None:
    horizons = (1, 2, 5, 10)
    cycle = np.resize(CYCLE, 10_000) + np.random.default_rng(0).normal(0, 0.05, 10_000)
    header("Root mean square error, steps ahead", *map(str, horizons))
    for name, points, radius in [
        ("slow, d = 5", streams.fresh(5, 0, 0)[0], RADII[5]),
        ("A B A C", cycle[:, None], 0.5),
    ]:
        models, errors = [TRACDS(radius, order=depth) for depth in (1, 2)], []
        learned = 0
        for now in range(5000, 9900, 23):
            for model in models:
                model.update(points[learned:now])
            learned = now
            plain = [points[now - 1], points[:now].mean(axis=0)]
            errors.append(
                [
                    np.array([*plain, *(m.predict_value(n) for m in models)]) - points[now + n - 1]
                    for n in horizons
                ]
            )
        table = np.sqrt(np.square(errors).mean(axis=(0, 3))).T
        for way, cells in zip(("last point", "mean", "order 1", "order 2"), table, strict=True):
            row(f"{name}: {way}", *cells)


def fleet() -> None:
    def pump(rng, levels=(10, 20, 30), stay=20, noise=0.5):
        phase = np.cumsum(rng.random(5000) < 1 / stay) % len(levels)
        model = TRACDS()
        model.update(rng.normal(np.array(levels)[phase], noise)[:, None])
        return model.behaviour()

    header("One pump of 12", "Ranked first, of 20 fleets", "Its dissimilarity", "Highest other")
    for name, oddity in {
        "is like the rest": {},
        "runs its cycle backwards": {"levels": (30, 20, 10)},
        "has one level 10% high": {"levels": (10, 20, 33)},
        "cycles twice as fast": {"stay": 10},
        "is four times as noisy": {"noise": 2},
    }.items():
        found = []
        for seed in range(20):
            rng = np.random.default_rng(seed)
            ranks = dict(rank_unlike({n: pump(rng, **({} if n else oddity)) for n in range(12)}))
            found.append((ranks.pop(0), max(ranks.values())))
        row(name, sum(odd > rest for odd, rest in found), *np.median(found, axis=0))


WITH_DATA = {"streams": synthetic, "kdd": kdd, "speed": speed, "outside": outside}
PARTS = WITH_DATA | {"drift": drift, "order": order, "prediction": prediction, "fleet": fleet}

if __name__ == "__main__":
    if not set(sys.argv[1:]) <= set(PARTS):
        sys.exit(__doc__)
    for part in sys.argv[1:] or PARTS:
        if part in WITH_DATA and "ODDWATCH_DATA" not in os.environ:
            print(f"Skipping {part}: set ODDWATCH_DATA to the folder of public data sets.")
        else:
            PARTS[part]()
