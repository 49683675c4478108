"""The worker's self-scaling clusterer, run on the library's table."""

import numpy as np

from oddwatch.operators.engine.jit import kernel, step
from oddwatch.operators.tracds import regimes
from oddwatch.operators.tracds.clusterers import clusters
from oddwatch.operators.tracds.clusterers.clusters import Clusters
from oddwatch.operators.tracds.clusterers.measures import WORK_ROWS, best_match, measure_to
from oddwatch.operators.tracds.journal import ASSIGN, BREAK, CREATE, MERGE, REMOVE, write


@step
def _note_vacancy(
    table: Clusters, before: np.ndarray, place: int, journal: np.ndarray, at: int
) -> int:
    """Record how a place was freed. If by a merge, another cluster has gained weight."""
    for kept in range(len(before)):
        if kept != place and table.weights[kept] > before[kept]:
            return write(journal, at, MERGE, kept, place, 0.0)
    return write(journal, at, REMOVE, place, 0, 0.0)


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
    """See `clusters`. The table never grows. The first point of all must have every cell."""
    room = len(table.weights)
    # Both stay zero: position tells age, and the transitions are counted elsewhere.
    ids, counts = np.zeros(room, np.int64), np.zeros((room + 1, room + 1), np.float32)
    head = table.head[0]
    arrays = (table.centres, table.weights, table.variances[0], ids, counts)
    work, point = np.empty((WORK_ROWS, room)), np.empty(points.shape[1])
    for row in range(start, len(points)):
        size = clusters.size(table)
        if clusters.is_break(points[row]):
            at, weights[row] = write(journal, at, BREAK, 0, 0, 0.0), np.nan
            continue
        clusters.fade(table, halvings[row])
        measure_to(measure, table.centres, 0, size, points[row], work)
        winner, distance = best_match(work, table.radii, size, 0.0)
        for dimension in range(len(point)):
            x = points[row, dimension]
            point[dimension] = table.centres[dimension, winner] if np.isnan(x) else x

        if distance <= regimes.radius(head):
            weights[row] = table.weights[winner]
            regimes.absorb(head, arrays, point, winner, distance)
        else:
            before = table.weights.copy()
            place = regimes.create(head, arrays, point, winner, distance)
            ids[place], weights[row] = 0, 0.0
            if size == room:
                at = _note_vacancy(table, before, place, journal, at)
            clusters.drop(table, place)
            winner = clusters.add(table, point, 1.0, 0.0)
            at = write(journal, at, CREATE, 0, 0, 0.0)
        at = write(journal, at, ASSIGN, winner, 0, halvings[row])
    table.radii[:] = regimes.radius(head)
    return len(points), at
