"""How well a whole sequence fits a model: the scores of the R package rEMM."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from oddwatch.operators.tracds.tally import Floats


class Steps(NamedTuple):
    """A sequence as a model sees it. The first five have an entry for each transition."""

    sources: NDArray[np.int64]  # ids; 0 where a point matched no cluster, or a sequence begins
    targets: NDArray[np.int64]
    probabilities: Floats
    support: Floats  # 1 if the model has counted this transition
    shares: Floats  # its count and prior over all the model's counts; NaN if an end is unmatched
    matches: Floats  # for each point, 1 if it matched a cluster


def closeness(distances: Floats, radii: Floats) -> Floats:
    """The weight of a point under match="weighted": a half at one and a half radii."""
    ratios = np.where(distances == 0, 0.0, distances / radii)
    return 1 / (1 + np.exp((ratios - 1.5) / 0.2))


# Each takes the steps, the number of clusters, and np.mean to normalise or else np.sum.
SCORES: dict[str, Callable[[Steps, int, Callable[[Floats], float]], float]] = {
    "product": lambda s, k, pool: np.exp(pool(np.log(s.probabilities))),
    "log_sum": lambda s, k, pool: pool(np.log10(s.probabilities)),
    "sum": lambda s, k, pool: pool(s.probabilities),
    "likelihood": lambda s, k, pool: s.probabilities.prod(),
    "log_likelihood": lambda s, k, pool: np.log(s.probabilities).sum(),
    "log_loss": lambda s, k, pool: -np.log2(s.probabilities).mean(),
    "log_odds": lambda s, k, pool: np.log(k * s.probabilities[~np.isnan(s.shares)]).sum(),
    "supported_transitions": lambda s, k, pool: pool(s.support),
    "supported_states": lambda s, k, pool: pool(s.matches),
    "sum_transitions": lambda s, k, pool: pool(np.nan_to_num(s.shares)),
}
