"""Threshold nearest-neighbour clustering, by the rules of the R package rEMM.

Weaknesses: the threshold is in the data's units, and clusters are only ever added.
"""

import numpy as np

from oddwatch.operators.engine.jit import kernel, step
from oddwatch.operators.tracds.clusterers import clusters
from oddwatch.operators.tracds.clusterers.clusters import Clusters
from oddwatch.operators.tracds.clusterers.measures import WORK_ROWS, best_match, measure_to
from oddwatch.operators.tracds.journal import ASSIGN, BREAK, CREATE, write


@step
def _move(
    table: Clusters, measure: int, winner: int, point: np.ndarray, to: np.ndarray, work: np.ndarray
) -> None:
    """Move a centre toward a point, unless that puts it inside two clusters that hold the point."""
    centres, radii = table.centres, table.radii
    for dimension in range(len(point)):
        old = centres[dimension, winner]
        to[dimension] = clusters.blend(old, table.weights[winner], point[dimension], 1.0)
    holders = inside = 0
    for cluster in range(clusters.size(table)):
        holders += work[0, cluster] < radii[cluster]
    for cluster in range(clusters.size(table) if holders > 1 else 0):
        if work[0, cluster] < radii[cluster]:
            measure_to(measure, centres, cluster, cluster + 1, to, work)
            inside += work[0, cluster] < radii[cluster]
            if inside == 2:
                return
    for dimension in range(len(point)):
        centres[dimension, winner] = to[dimension]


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
    work, proposal = np.empty((WORK_ROWS, room)), np.empty(points.shape[1])
    for row in range(start, len(points)):
        point, size = points[row], clusters.size(table)
        if clusters.is_break(point):
            at, weights[row] = write(journal, at, BREAK, 0, 0, 0.0), np.nan
            continue
        if size == room:
            return row, at
        clusters.fade(table, halvings[row])
        measure_to(measure, table.centres, 0, size, point, work)
        winner, excess = best_match(work, table.radii, size, 1.0)
        if not excess < 0.0:
            winner = clusters.add(table, point, 0.0, threshold)
            at = write(journal, at, CREATE, 0, 0, 0.0)
        elif centroids:
            _move(table, measure, winner, point, proposal, work)
        weights[row] = table.weights[winner]
        table.weights[winner] += 1.0
        at = write(journal, at, ASSIGN, winner, 0, halvings[row])
    return len(points), at
