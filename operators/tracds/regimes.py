"""The worker's TRACDS model: a clusterer of fixed size that chooses its radius, and its chain.

A point joins the nearest cluster if that is within the radius, and otherwise starts a new one.
The radius grows a step at each new cluster and shrinks a little at every other point, so it
settles, in any units, where about one point in 70 starts a cluster. Most such clusters are the
tail of a neighbour, and merge into it when their place is next needed.

Weaknesses: a new cluster is therefore no anomaly in itself; its distance says more. On a stream
that is nearly always idle the radius fits the idling, so the rare activity falls outside it. A
long wild period takes over the clusters, and gives them back only as it fades. Counts are
float32, so fading must keep them below a million or so.

Clusters are numbered by position. `learn` may give a position to another cluster; ids are for
people, and are not reused.
"""

from typing import Any, TypeAlias

import numpy as np

from oddwatch.operators.engine.jit import Record, step
from oddwatch.operators.tracds import chain
from oddwatch.operators.tracds.chain import NONE

# The ratio of these two sets the share of points that start a cluster, and so pay O(k²).
GROWTH = 1.04
SHRINKAGE = 1 / 2048
# Shrinking speeds up by SHRINKAGE for each run of this many points within the radius, so that a
# radius many orders too large is soon put right.
PATIENCE = 256
LONGEST_CALM = 64 * PATIENCE
# A centre and its spread follow about this many of the latest members.
MEMORY = 256
# A cluster is faded out below this many points, and rare below this share of the mean weight.
FADED_WEIGHT = 1 / 16
RARE_SHARE = 1 / 8
# Rare clusters may hold this share of the places, so a burst of outliers displaces few regimes.
RARE_PLACES = 1 / 4
# Squared distances between coordinates up to this size fit in float32.
LARGEST_COORDINATE = 1e15

_INFINITE_RANK = 0x7F800000 << 32

# The last five fields of a model's record. They are found by position, so that the library can
# pass a tuple of arrays instead, and one compilation then serves its tables of every size.
Arrays: TypeAlias = Any
_CENTRES, _WEIGHTS, _VARIANCES, _IDS, _COUNTS = range(-5, 0)


def regimes_dtype(max_clusters: int, dimensions: int) -> np.dtype:
    """The record of one model. It has no padding, and all zeros is an empty model."""
    if max_clusters < 2 or dimensions < 1:
        raise ValueError("A model needs room for at least 2 clusters and 1 dimension")
    return np.dtype(
        [
            ("chain", chain.CHAIN),
            ("last_id", "i8"),
            ("radius", "f4"),
            ("calm", "i4"),  # points within the radius since the last one outside it
            ("centres", "f4", (dimensions, max_clusters)),  # so that a search runs along rows
            ("weights", "f4", (max_clusters,)),  # in the chain's unit
            ("variances", "f4", (max_clusters,)),
            ("ids", "i8", (max_clusters,)),
            ("counts", "f4", (max_clusters + 1, max_clusters + 1)),
        ]
    )


@step
def cluster_count(model: Record) -> int:
    """How many clusters there are. They hold the positions from 0 up."""
    return model["chain"]["size"]


@step
def current(model: Record) -> int:
    """The cluster of the last point, or NONE between sequences."""
    return chain.current(model["chain"])


@step
def radius(model: Record) -> float:
    """How near a point must be to join a cluster. It is 0 until every place has been taken."""
    return model["radius"]


@step
def centre(model: Record, cluster: int, dimension: int) -> float:
    """One coordinate of a cluster's centre."""
    return model["centres"][dimension, cluster]


@step
def spread(model: Record, cluster: int) -> float:
    """The root mean square distance of a cluster's recent members from its centre."""
    return np.sqrt(model["variances"][cluster])


@step
def nearest(model: Record, point: np.ndarray) -> tuple[int, float]:
    """The nearest cluster, within the radius or not, and its distance.

    (NONE, inf) if the model is empty or no distance is finite.
    """
    centres = model["centres"]
    best = _INFINITE_RANK
    for cluster in range(model["chain"]["size"]):
        squared = np.float32(0.0)
        for dimension in range(centres.shape[0]):
            offset = centres[dimension, cluster] - point[dimension]
            squared += offset * offset
        best = min(best, _rank(squared, cluster))
    if best == _INFINITE_RANK:
        return NONE, np.inf
    return best & 0xFFFFFFFF, np.sqrt(np.float64(np.int32(best >> 32).view(np.float32)))


@step
def learn(model: Record, point: np.ndarray, cluster: int, distance: float, fade: float) -> int:
    """Halve old counts `fade` times, then add a point, given what `nearest` said of it.

    Returns its cluster. A point with a coordinate that is NaN or beyond LARGEST_COORDINATE
    joins none: it ends the sequence, and the result is NONE.
    """
    factor = chain.fade(model["chain"], model["counts"], fade)
    if factor != 1.0:
        for other in range(model["chain"]["size"]):
            model["weights"][other] *= factor

    if distance <= model["radius"]:
        absorb(model, model, point, cluster, distance)
    else:
        cluster = create(model, model, point, cluster, distance)
    if cluster == NONE:
        end_sequence(model)
    else:
        chain.assign(model["chain"], model["counts"], cluster)
    return cluster


@step
def end_sequence(model: Record) -> None:
    """Make the next point the start of a sequence, with no transition into it."""
    chain.follow(model["chain"], NONE)


@step
def clear(model: Record) -> None:
    """Return to the empty model, all zeros."""
    for cluster in range(model["chain"]["size"]):
        for dimension in range(model["centres"].shape[0]):
            model["centres"][dimension, cluster] = 0.0
        model["weights"][cluster] = 0.0
        model["variances"][cluster] = 0.0
        model["ids"][cluster] = 0
    model["last_id"] = 0
    model["radius"] = 0.0
    model["calm"] = 0
    chain.clear(model["chain"], model["counts"])


@step
def _rank(cost: np.float32, index: int) -> int:
    """One integer that sorts by cost, then by index, with NaN after infinity.

    Floats that are not negative sort as their bits do, and the compiler vectorises a minimum of
    integers, which it does not do for the position of a minimum of floats.
    """
    bits: Any = np.int64(np.float32(cost).view(np.int32))
    return (bits & 0x7FFFFFFF) << 32 | index


@step
def absorb(model: Record, arrays: Arrays, point: np.ndarray, cluster: int, distance: float) -> None:
    """Add a point to a cluster, and tighten the radius."""
    unit = chain.unit(model["chain"])
    arrays[_WEIGHTS][cluster] += unit
    share = np.float32(max(unit / arrays[_WEIGHTS][cluster], 1 / MEMORY))
    centres = arrays[_CENTRES]
    for dimension in range(centres.shape[0]):
        centres[dimension, cluster] += share * (point[dimension] - centres[dimension, cluster])
    variance = arrays[_VARIANCES][cluster] + share * distance * distance
    arrays[_VARIANCES][cluster] = max(0.0, 1.0 - share) * variance
    # An exact repeat says nothing of scale.
    if distance > 0.0:
        model["calm"] = min(model["calm"] + 1, LONGEST_CALM)
        model["radius"] *= 1.0 - SHRINKAGE * (1.0 + model["calm"] / PATIENCE)


@step
def create(
    model: Record, arrays: Arrays, point: np.ndarray, neighbour: int, distance: float
) -> int:
    """Start a cluster at a point, and widen the radius."""
    centres = arrays[_CENTRES]
    for dimension in range(centres.shape[0]):
        if not abs(point[dimension]) <= LARGEST_COORDINATE:
            return NONE
    model["calm"] = 0
    if neighbour != NONE:
        # When a known, broad regime returns after a quiet one, the radius need not creep up.
        known = min(distance, np.sqrt(arrays[_VARIANCES][neighbour]))
        model["radius"] = max(model["radius"] * GROWTH, known)

    cluster = cluster_count(model)
    if cluster == centres.shape[1]:
        # The first radius is the gap that the first merge closes.
        cluster = _expendable(model, arrays) if model["radius"] > 0.0 else NONE
        if cluster == NONE:
            cluster = _merge_closest(model, arrays)
        else:
            chain.remove(model["chain"], arrays[_COUNTS], cluster)
    chain.create(model["chain"], cluster)
    for dimension in range(centres.shape[0]):
        centres[dimension, cluster] = point[dimension]
    arrays[_WEIGHTS][cluster] = chain.unit(model["chain"])
    arrays[_VARIANCES][cluster] = 0.0
    model["last_id"] += 1
    arrays[_IDS][cluster] = model["last_id"]
    return cluster


@step
def _expendable(model: Record, arrays: Arrays) -> int:
    """The lightest cluster of a full model, if it has faded out or too many are rare. Or NONE."""
    weights, ids = arrays[_WEIGHTS], arrays[_IDS]
    places = weights.shape[0]
    lightest, total = 0, 0.0
    for cluster in range(places):
        total += weights[cluster]
        if weights[cluster] < weights[lightest] or (
            weights[cluster] == weights[lightest] and ids[cluster] < ids[lightest]
        ):
            lightest = cluster
    rare = 0
    for cluster in range(places):
        rare += weights[cluster] < RARE_SHARE * total / places
    faded = weights[lightest] < FADED_WEIGHT * chain.unit(model["chain"])
    return lightest if faded or rare >= RARE_PLACES * places else NONE


@step
def _merge_closest(model: Record, arrays: Arrays) -> int:
    """Merge the pair whose union adds least squared error (Ward). Returns the place set free."""
    centres, weights, variances = arrays[_CENTRES], arrays[_WEIGHTS], arrays[_VARIANCES]
    places = weights.shape[0]
    unit = np.float32(chain.unit(model["chain"]))
    best = _INFINITE_RANK | 1
    for first in range(places - 1):
        for second in range(model["chain"]["size"]):
            squared = np.float32(0.0)
            for dimension in range(centres.shape[0]):
                offset = centres[dimension, first] - centres[dimension, second]
                squared += offset * offset
            # Whole rows vectorise better than the triangle that is needed.
            pair = weights[first] / unit * weights[second] / (weights[first] + weights[second])
            rank = _rank(squared * pair, first * places + second)
            best = min(best, rank if second > first else best)

    kept, gone = (best & 0xFFFFFFFF) // places, (best & 0xFFFFFFFF) % places
    if weights[gone] > weights[kept]:
        kept, gone = gone, kept
    weights[kept] += weights[gone]
    share = weights[gone] / weights[kept] if weights[gone] > 0.0 else 0.0
    gap = 0.0
    for dimension in range(centres.shape[0]):
        offset = centres[dimension, gone] - centres[dimension, kept]
        centres[dimension, kept] += share * offset
        gap += offset * offset
    variances[kept] = (1.0 - share) * (variances[kept] + share * gap) + share * variances[gone]
    chain.merge(model["chain"], arrays[_COUNTS], kept, gone)
    if model["radius"] == 0.0:
        model["radius"] = np.sqrt(gap)
    return gone
