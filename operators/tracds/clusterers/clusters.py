"""The table that each of the library's clusterers keeps, oldest cluster first.

A clusterer is a kernel with these arguments:

    table, measure, threshold, centroids    what it knows, and how it is set up
    points, halvings                        the rows, and how much to fade before each
    journal, weights                        for what it does, and the weight that each row found
    row, at                                 where to go on, in the rows and in the journal

It returns `row` and `at` when the rows are done, or sooner if the table needs more room.
"""

from typing import NamedTuple

import numpy as np

from oddwatch.operators.engine.jit import step
from oddwatch.operators.tracds import chain

HEAD = np.dtype(
    [
        ("chain", chain.CHAIN),  # whose size is the number of clusters
        ("last_id", "i8"),  # this and the next two serve the self-scaling clusterer
        ("radius", "f8"),
        ("calm", "i8"),
    ]
)
# No row makes more entries than this, apart from one for each cluster that was there before.
ENTRIES_A_ROW = 5


class Clusters(NamedTuple):
    head: np.ndarray
    centres: np.ndarray  # (dimensions, room), so that a search runs along rows
    variances: np.ndarray  # likewise
    weights: np.ndarray
    radii: np.ndarray


def empty(dimensions: int, room: int) -> Clusters:
    grid = (dimensions, room)
    return Clusters(np.zeros(1, HEAD), np.zeros(grid), np.zeros(grid), *np.zeros((2, room)))


def copy(table: Clusters, room: int) -> Clusters:
    """A table with the same clusters, and at least as much room."""
    larger = empty(len(table.centres), room)
    for old, new in zip(table, larger, strict=True):
        new[..., : old.shape[-1]] = old
    return larger


@step
def size(table: Clusters) -> int:
    return table.head[0]["chain"]["size"]


@step
def is_break(point: np.ndarray) -> bool:
    for x in point:  # noqa: SIM110 (numba compiles no generators)
        if not np.isnan(x):
            return False
    return True


@step
def fade(table: Clusters, halvings: float) -> None:
    """Unlike the chain's k² counts, the weights cost less to fade than to search."""
    if halvings > 0.0:
        factor, weights = np.exp2(-halvings), table.weights
        for cluster in range(size(table)):
            # Subnormal numbers would slow every later point.
            weights[cluster] = weights[cluster] * factor if weights[cluster] > 1e-290 else 0.0


@step
def add(table: Clusters, centre: np.ndarray, weight: float, radius: float) -> int:
    new = size(table)
    table.head[0]["chain"]["size"] += 1
    for dimension in range(len(centre)):
        table.centres[dimension, new], table.variances[dimension, new] = centre[dimension], 0.0
    table.weights[new], table.radii[new] = weight, radius
    return new


@step
def drop(table: Clusters, gone: int) -> None:
    table.head[0]["chain"]["size"] -= 1
    centres, variances, weights, radii = table.centres, table.variances, table.weights, table.radii
    for cluster in range(gone, size(table)):
        weights[cluster], radii[cluster] = weights[cluster + 1], radii[cluster + 1]
    for dimension in range(len(centres)):
        for cluster in range(gone, size(table)):
            centres[dimension, cluster] = centres[dimension, cluster + 1]
            variances[dimension, cluster] = variances[dimension, cluster + 1]


@step
def blend(old: float, weight: float, new: float, new_weight: float) -> float:
    """The weighted mean of two cells, either of which may be missing."""
    if np.isnan(old) or np.isnan(new):
        return new if np.isnan(old) else old
    return (weight * old + new_weight * new) / (weight + new_weight)
