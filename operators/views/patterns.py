"""What TRACDS sees in a series: shapes that are new, and regimes in a new order."""

import math

import numpy as np
from numpy.typing import NDArray

from oddwatch.operators.engine.jit import Record, step
from oddwatch.operators.tracds import chain, regimes

DIMENSIONS = 16
SHAPES = regimes.regimes_dtype(32, DIMENSIONS)
LEVELS = regimes.regimes_dtype(16, 1)

NEAR = 0.3  # a cluster is part of a regime if it lies within this share of the jump from it
NOISES = 6.0  # and within this many of the usual steps between readings
MIN_DEPARTURES = 6.0  # from a regime, before its order is known
STAYS = 2.0  # a regime may last this many times its mean
MIN_STAY = 3.0  # mean readings in a regime; anything briefer is a spike


@step
def follow_median(median: float, distance: float) -> float:
    """A running median of the distances that are not 0."""
    if distance == 0:
        return median
    return (median or distance) * (1.05 if distance > median else 1 / 1.05)


@step
def _distance(model: Record, cluster: int, point: NDArray[np.float32]) -> float:
    squared = 0.0
    for dimension in range(len(point)):
        squared += (regimes.centre(model, cluster, dimension) - point[dimension]) ** 2
    return math.sqrt(squared)


@step
def order_nats(
    model: Record, before: NDArray[np.float32], after: NDArray[np.float32], noise: float
) -> tuple[float, int, int]:
    """The surprise at a jump between two known regimes, and the cluster that usually comes next.

    Also the readings for which the wrong regime may go on, if no right step ends it before.

    A regime spans several clusters, so transitions are counted between neighbourhoods. The
    surprise is 0 unless the first regime has often been left, and never for the second.
    """
    reach = 0.0
    for dimension in range(len(before)):
        reach += (after[dimension] - before[dimension]) ** 2
    reach = min(NEAR * math.sqrt(reach), NOISES * noise)
    links, counts, clusters = model["chain"], model["counts"], regimes.cluster_count(model)
    sources = targets = 0  # sets of clusters, as bits
    for cluster in range(clusters):
        sources |= int(_distance(model, cluster, before) < reach) << cluster
        targets |= int(_distance(model, cluster, after) < reach) << cluster
    if sources == 0 or targets == 0:
        return 0.0, chain.NONE, 0

    stays = departures = alike = target_stays = target_departures = most = 0.0
    usual = chain.NONE
    for source in range(clusters):
        if not (sources | targets) >> source & 1:
            continue
        for target in range(clusters):
            count = chain.count(links, counts, source, target)
            if targets >> source & 1:
                target_stays += count * (targets >> target & 1)
                target_departures += count * (1 - (targets >> target & 1))
            elif sources >> target & 1:
                stays += count
            else:
                departures += count
                alike += count * (targets >> target & 1)
                if count > most:
                    most, usual = count, target
    known = min(departures, target_departures) >= MIN_DEPARTURES
    lasting = stays >= MIN_STAY * departures and target_stays >= MIN_STAY * target_departures
    if alike > 0.25 or not (known and lasting):
        return 0.0, chain.NONE, 0
    # The chance of a departure at any one reading, and of its never having gone this way before.
    nats = math.log(stays / departures) + 3 * math.log(departures)
    return nats, usual, int(STAYS * target_stays / target_departures)
