"""Every estimator behind `update` and `pdf`, and one way to measure them."""

import math
import time
from typing import NamedTuple

import numpy as np
from KDEpy import FFTKDE
from scipy.stats import gaussian_kde

from benchmarks.lrkde.baselines import KERNELS, MKernel, SequenceSample, TimeSample
from benchmarks.lrkde.data import queries, rmse
from benchmarks.lrkde.published import Published
from oddwatch import LRKDE


class Offline:
    """Keeps every reading, and fits them all at each query."""

    def __init__(self, estimate):
        self.estimate, self.values = estimate, np.empty(0)

    def update(self, values, times):
        self.values = np.append(self.values, values)

    def pdf(self, points):
        return self.estimate(self.values, points)


def _isj(values, points):
    return np.interp(points, *FFTKDE(bw="ISJ").fit(values).evaluate(2**14), left=0, right=0)


OURS, ISJ, PUBLISHED, BY_WEIGHT = "oddwatch", "KDEpy ISJ", "LR-KDE, Q = 8", "LR-KDE, n = weight"
CONTENDERS = {
    "sequence sample": SequenceSample,
    "time sample": TimeSample,
    "M-Kernel": MKernel,
    # L2 merging under one normal-rule bandwidth is the published algorithm with one bin.
    "Heinz": lambda: Published(KERNELS, 1, math.inf, True),
    "LR-KDE, Q = 4": lambda: Published(KERNELS, 4, math.inf, False),
    PUBLISHED: lambda: Published(KERNELS, 8, math.inf, False),
    BY_WEIGHT: lambda: Published(KERNELS, 8, math.inf, True),
    "scipy": lambda: Offline(lambda values, points: gaussian_kde(values)(points)),
    ISJ: lambda: Offline(_isj),
    OURS: LRKDE,
}


class Measures(NamedTuple):
    error: float
    upkeep_seconds: float  # of CPU, for the stream so far
    query_seconds: float  # for each of 1,000 points asked at once
    estimate: np.ndarray


def follow(name, values, truths):
    """Measures at each length of the stream for which `truths` has the density at its queries."""
    times = np.arange(len(values), dtype=float)
    warm = CONTENDERS[name]()  # so that no compiling is timed
    warm.update(values[:1500], times[:1500])
    warm.pdf(values[:2])

    model, seen, upkeep, measures = CONTENDERS[name](), 0, 0.0, []
    for length, truth in truths.items():
        points = queries(values[:length])
        began = time.thread_time()
        model.update(values[seen:length], times[seen:length])
        updated = time.thread_time()
        estimate = model.pdf(points)
        query = (time.thread_time() - updated) / len(points)
        seen, upkeep = length, upkeep + updated - began
        measures.append(Measures(rmse(estimate, truth), upkeep, query, estimate))
    return measures
