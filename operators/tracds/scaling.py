"""The worker's self-scaling clusterer, run on the library's table.

`regimes` is written for one record, whose type fixes its sizes. Here the same code is given loose
arrays that answer to the same names, so one compilation serves every size.
"""

import operator
from typing import Any, NamedTuple

import numpy as np
from numba import types
from numba.extending import overload

from oddwatch.operators.engine.jit import Record, kernel, step
from oddwatch.operators.tracds import clusters, regimes
from oddwatch.operators.tracds.clusters import Clusters
from oddwatch.operators.tracds.journal import ASSIGN, BREAK, CREATE, MERGE, REMOVE, write
from oddwatch.operators.tracds.measures import WORK_ROWS, best_match, measure_to


class _Model(NamedTuple):
    head: Record
    centres: np.ndarray
    weights: np.ndarray
    variances: np.ndarray
    # Both stay zero: position tells age, and the transitions are counted elsewhere.
    ids: np.ndarray
    counts: np.ndarray


def _is_field(model: Any, name: Any) -> bool:
    return getattr(model, "instance_class", None) is _Model and isinstance(
        name, types.StringLiteral
    )


@overload(operator.getitem, prefer_literal=True)
def _get_field(model, name):  # type: ignore[no-untyped-def]
    if not _is_field(model, name):
        return None
    field = name.literal_value
    if field not in _Model._fields:
        return lambda model, name: model.head[field]
    index = _Model._fields.index(field)
    return lambda model, name: model[index]


@overload(operator.setitem, prefer_literal=True)
def _set_field(model, name, value):  # type: ignore[no-untyped-def]
    if not _is_field(model, name):
        return None
    field = name.literal_value

    def assign(model, name, value):  # type: ignore[no-untyped-def]
        model.head[field] = value

    return assign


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
    ids, counts = np.zeros(room, np.int64), np.zeros((room + 1, room + 1), np.float32)
    model = _Model(table.head[0], table.centres, table.weights, table.variances[0], ids, counts)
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

        if distance <= regimes.radius(model):
            weights[row] = table.weights[winner]
            regimes.absorb(model, point, winner, distance)
        else:
            before = table.weights.copy()
            place = regimes.create(model, point, winner, distance)
            ids[place], weights[row] = 0, 0.0
            if size == room:
                at = _note_vacancy(table, before, place, journal, at)
            clusters.drop(table, place)
            winner = clusters.add(table, point, 1.0, 0.0)
            at = write(journal, at, CREATE, 0, 0, 0.0)
        at = write(journal, at, ASSIGN, winner, 0, halvings[row])
    table.radii[:] = regimes.radius(model)
    return len(points), at
