"""Distances from a point to cluster centres, with missing cells, as R's proxy package has them."""

import numpy as np

from oddwatch.operators.engine.jit import kernel, step

MEASURES = ("euclidean", "manhattan", "cosine", "ejaccard")
EUCLIDEAN, MANHATTAN, COSINE, EJACCARD = range(4)
WORK_ROWS = 4


@step
def measure_to(
    measure: int, centres: np.ndarray, start: int, stop: int, point: np.ndarray, work: np.ndarray
) -> None:
    """Put the distances to the centres in columns `start` to `stop` in `work[0]`.

    Only the cells that both have count. With none, the distance is infinite.
    """
    # Unsigned indices cannot wrap around, so the loops over clusters vectorise.
    first, end = np.uint64(start), np.uint64(stop)
    for cluster in range(first, end):
        work[0, cluster] = work[1, cluster] = work[2, cluster] = work[3, cluster] = 0.0
    for dimension in range(len(point)):
        x = point[dimension]
        if measure <= MANHATTAN:
            for cluster in range(first, end):
                gap = abs(centres[dimension, cluster] - x)
                shared = not np.isnan(gap)
                work[0, cluster] += (gap * gap if measure == EUCLIDEAN else gap) if shared else 0.0
                work[1, cluster] += 1.0 if shared else 0.0
        else:
            for cluster in range(first, end):
                y = centres[dimension, cluster]
                shared = not np.isnan(x * y)
                work[0, cluster] += x * y if shared else 0.0
                work[1, cluster] += 1.0 if shared else 0.0
                work[2, cluster] += x * x if shared else 0.0
                work[3, cluster] += y * y if shared else 0.0

    for cluster in range(first, end):
        total, cells = work[0, cluster], work[1, cluster]
        if cells == 0.0:
            distance = np.inf
        elif measure <= MANHATTAN:
            total = total if cells == len(point) else total * len(point) / cells
            distance = np.sqrt(total) if measure == EUCLIDEAN else total
        else:
            distance = _unlikeness(measure, total, work[2, cluster], work[3, cluster])
        work[0, cluster] = distance


@step
def _unlikeness(measure: int, xy: float, xx: float, yy: float) -> float:
    if xx == 0.0 or yy == 0.0:
        return 0.0 if xx == yy else 1.0
    if measure == COSINE:
        return max(1.0 - xy / (np.sqrt(xx) * np.sqrt(yy)), 0.0)
    return max(1.0 - abs(xy / (xx + yy - xy)), 0.0)


@step
def best_match(work: np.ndarray, radii: np.ndarray, size: int, reach: float) -> tuple[int, float]:
    """The oldest cluster with the least distance beyond `reach` radii, and that excess."""
    best, least = -1, np.inf
    for cluster in range(size):
        excess = work[0, cluster] - reach * radii[cluster]
        if excess < least:
            best, least = cluster, excess
    return best, least


@kernel
def match(
    measure: int, centres: np.ndarray, radii: np.ndarray, reach: float, points: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """For each point, the position of its best match or -1, and the distance to it."""
    size = len(radii)
    work = np.empty((WORK_ROWS, size))
    positions, distances = np.empty(len(points), np.int64), np.empty(len(points))
    for row in range(len(points)):
        measure_to(measure, centres, 0, size, points[row], work)
        best, _ = best_match(work, radii, size, reach)
        positions[row], distances[row] = best, work[0, best] if best >= 0 else np.inf
    return positions, distances
