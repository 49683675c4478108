"""The labelled streams, and how a model is judged on them."""

import csv
from pathlib import Path

import numpy as np
import pyarrow.csv

from oddwatch import TRACDS

KDD_TEXT_COLUMNS = ("protocol_type", "service", "flag", "class")


def read(data: Path, name: str, without: tuple[str, ...] = ()) -> tuple[np.ndarray, np.ndarray]:
    """The points of a stream, and which of them are outliers."""
    table = pyarrow.csv.read_csv(data / "tracds" / name).drop_columns(list(without))
    cells = np.column_stack(table.columns).astype(float)
    return cells[:, :-1].copy(), cells[:, -1] == 1


def recorded(data: Path) -> list[dict[str, str]]:
    """For each synthetic stream, its radius and the AUCs of the slides and of rEMM."""
    with (data / "tracds" / "results.csv").open() as file:
        return list(csv.DictReader(file))


def auc(scores: np.ndarray, outliers: np.ndarray) -> float:
    """The chance that an outlier scores lower than a normal point, with ties counted half."""
    normal = np.sort(scores[~outliers])
    below = sum(np.searchsorted(normal, scores[outliers], side) for side in ("left", "right"))
    return float(1 - below.mean() / (2 * len(normal)))


def aucs(model: TRACDS, points: np.ndarray, outliers: np.ndarray) -> tuple[float, float]:
    """Of the baseline, which is the cluster's weight, and of the transition's probability."""
    scores = model.score_and_update(points)
    return auc(scores.weights, outliers), auc(scores.probabilities, outliers)


def kdd_draw(
    points: np.ndarray, attacks: np.ndarray, seed: int, scattered: bool
) -> tuple[np.ndarray, np.ndarray]:
    """All normal traffic and 10 random attack records, standardised.

    The attacks keep their places in the file, where many are neighbours, or are scattered.
    """
    rng, normal = np.random.default_rng(seed), np.flatnonzero(~attacks)
    drawn = rng.choice(np.flatnonzero(attacks), 10, replace=False)
    places = rng.integers(len(normal), size=10)
    kept = np.insert(normal, places, drawn) if scattered else np.union1d(normal, drawn)
    chosen = points[kept]
    deviations = chosen.std(axis=0)
    return (chosen - chosen.mean(axis=0)) / np.where(deviations > 0, deviations, 1), attacks[kept]


def fresh(dimensions: int, swaps: float, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """A new draw of the slides' slowly changing stream, with independent coordinates."""
    rng, length = np.random.default_rng(seed), 10_000
    means = rng.uniform(0.1, 0.9, (10, dimensions))
    deviations = np.sqrt(rng.uniform(0, 0.005, (10, dimensions)))
    pattern = rng.integers(10, size=100)[np.cumsum(np.append(False, rng.random(99) < 0.5))]
    path = np.resize(pattern, length)
    for at in np.flatnonzero(rng.random(length - 1) < swaps):
        path[[at, at + 1]] = path[[at + 1, at]]
    points, outliers = rng.normal(means[path], deviations[path]), rng.random(length) < 0.01
    points[outliers] = rng.random((outliers.sum(), dimensions))
    return points, outliers
