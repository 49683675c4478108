"""The detectors that are compared. Each gives a score and an alert for every reading."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from oddwatch import Detector
from oddwatch.operators.inputs import as_readings
from training.signals import Array

COOL_DOWN = 24  # readings; a peer's run of high scores counts as one alert
Scorer = Callable[[Array, Array], Array]


def alerts(times: Array, values: Array, **settings: float) -> np.ndarray:
    return Detector(**settings).process(as_readings("key", times, values), scores=True).alert


def rolling_z(times: Array, values: Array) -> Array:
    past = pd.Series(values).shift().rolling(1000, min_periods=150)
    return np.nan_to_num((abs(values - past.mean()) / past.std()).to_numpy(), posinf=1e9)


def half_space_trees(times: Array, values: Array) -> Array:
    """As River's documentation sets it up."""
    from river import anomaly, preprocessing

    model = preprocessing.MinMaxScaler() | anomaly.HalfSpaceTrees(seed=0)
    scores = np.empty(len(values))
    for row, value in enumerate(values.tolist()):
        scores[row] = model.score_one({"value": value})
        model.learn_one({"value": value})
    return scores


def above(scores: Array, threshold: float) -> np.ndarray:
    high = np.flatnonzero(scores > threshold)
    alert = np.zeros(len(scores), bool)
    alert[high[np.diff(high, prepend=-COOL_DOWN - 1) > COOL_DOWN]] = True
    return alert


PEERS: dict[str, Scorer] = {
    "rolling z-score": rolling_z,
    "River HalfSpaceTrees": half_space_trees,
}
