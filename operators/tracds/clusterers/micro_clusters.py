"""Micro-clusters that fade, merge and split, so that they follow a stream that changes.

As in DenStream (Cao, Ester, Qian and Zhou, SDM 2006), a cluster is a fading weight, mean and
variance, a point prefers an established cluster to an outlying one, and light clusters are
removed. Unlike it, a point is accepted by distance, since a heavy cluster's variance would admit
any outlier. Merging and splitting happen online, at the cluster that a point has just joined.

Weaknesses: the threshold is in the data's units, and splits run along one coordinate.
"""

import numpy as np

from oddwatch.operators.engine.jit import kernel, step
from oddwatch.operators.tracds.clusterers import clusters
from oddwatch.operators.tracds.clusterers.clusters import Clusters
from oddwatch.operators.tracds.clusterers.measures import WORK_ROWS, measure_to
from oddwatch.operators.tracds.journal import ASSIGN, BREAK, CREATE, MERGE, REMOVE, SPLIT, write

# Weights
FADED = 0.25
ESTABLISHED = 3.0
SPLITTABLE = 16.0
# In thresholds. The halves of a split lie at least 0.87 apart, so they do not merge again.
MERGE_GAP = 0.5
SPLIT_DEVIATION = 0.5


@step
def _choose(table: Clusters, work: np.ndarray) -> int:
    """The nearest established cluster in reach, or else the nearest in reach, or else -1."""
    best, established = -1, False
    for cluster in range(clusters.size(table)):
        if work[0, cluster] < table.radii[cluster]:
            heavy = table.weights[cluster] >= ESTABLISHED
            nearer = best < 0 or work[0, cluster] < work[0, best]
            if heavy > established or (heavy == established and nearer):
                best, established = cluster, heavy
    return best


@step
def _pour(
    table: Clusters, into: int, dimension: int, mean: float, variance: float, weight: float
) -> None:
    """Add one coordinate of a point or of another cluster. The weight is left to the caller."""
    old, held = table.centres[dimension, into], table.weights[into]
    table.centres[dimension, into] = clusters.blend(old, held, mean, weight)
    if not np.isnan(mean - old):
        share, own = weight / (held + weight), table.variances[dimension, into]
        own += share * (mean - old) ** 2
        table.variances[dimension, into] = (1.0 - share) * own + share * variance


@step
def _split(table: Clusters, parent: int, threshold: float) -> bool:
    """Cut a cluster in two if it has grown too wide, as if its points were spread evenly."""
    centres, variances, widest = table.centres, table.variances, 0
    for dimension in range(len(centres)):
        if variances[dimension, parent] > variances[widest, parent]:
            widest = dimension
    deviation = np.sqrt(variances[widest, parent])
    if table.weights[parent] < SPLITTABLE or deviation <= SPLIT_DEVIATION * threshold:
        return False
    table.weights[parent] /= 2
    variances[widest, parent] /= 4
    child = clusters.add(table, centres[:, parent], table.weights[parent], threshold)
    for dimension in range(len(centres)):
        variances[dimension, child] = variances[dimension, parent]
    centres[widest, parent] -= np.sqrt(0.75) * deviation
    centres[widest, child] += np.sqrt(0.75) * deviation
    return True


@step
def _merge(table: Clusters, kept: int, gone: int) -> None:
    for dimension in range(len(table.centres)):
        mean, variance = table.centres[dimension, gone], table.variances[dimension, gone]
        _pour(table, kept, dimension, mean, variance, table.weights[gone])
    table.weights[kept] += table.weights[gone]
    clusters.drop(table, gone)


@kernel
def run(
    table: Clusters,
    measure: int,
    threshold: float,
    centroids: bool,
    points: np.ndarray,
    halvings: np.ndarray,
    journal: np.ndarray,
    weights: np.ndarray,
    start: int,
    at: int,
) -> tuple[int, int]:
    """See `clusters`."""
    room = len(table.weights)
    work, centre = np.empty((WORK_ROWS, room)), np.empty(points.shape[1])
    for row in range(start, len(points)):
        point = points[row]
        if clusters.is_break(point):
            at, weights[row] = write(journal, at, BREAK, 0, 0, 0.0), np.nan
            continue
        if clusters.size(table) == room:
            return row, at
        clusters.fade(table, halvings[row])
        for cluster in range(clusters.size(table) - 1, -1, -1):
            if table.weights[cluster] < FADED:
                clusters.drop(table, cluster)
                at = write(journal, at, REMOVE, cluster, 0, 0.0)

        measure_to(measure, table.centres, 0, clusters.size(table), point, work)
        winner = _choose(table, work)
        if winner < 0:
            winner = clusters.add(table, point, 0.0, threshold)
            at = write(journal, at, CREATE, 0, 0, 0.0)
        for dimension in range(len(point)):
            _pour(table, winner, dimension, point[dimension], 0.0, 1.0)
            centre[dimension] = table.centres[dimension, winner]
        weights[row] = table.weights[winner]
        table.weights[winner] += 1.0
        at = write(journal, at, ASSIGN, winner, 0, halvings[row])

        if _split(table, winner, threshold):
            at = write(journal, at, SPLIT, winner, 0, 0.5)
            continue
        measure_to(measure, table.centres, 0, clusters.size(table), centre, work)
        for other in range(clusters.size(table)):
            if other != winner and work[0, other] < MERGE_GAP * threshold:
                heavier = table.weights[winner] >= table.weights[other]
                kept, gone = (winner, other) if heavier else (other, winner)
                _merge(table, kept, gone)
                at = write(journal, at, MERGE, kept, gone, 0.0)
                break
    return len(points), at
