"""Sees a jump between two known levels that the series has never made, by TRACDS's chain.

Weakness: jumps are judged one at a time, so a wrong turn in a cycle such as A B A C is missed.
"""

import math

import numpy as np
from numpy.typing import NDArray

from oddwatch.operators.engine.jit import Record, step
from oddwatch.operators.tracds import chain, regimes
from oddwatch.operators.views.sample import ORDER, Measure

MEASURES = (Measure("order", ORDER, floor=2.0, plain=12.0, instant=True),)
STATE = np.dtype(
    [
        ("noise", "f8"),  # the median step
        ("jumps", "f8"),  # the share of readings that are one
        ("usual", "i8"),  # the cluster that should have come
        ("points", "f4", (2, 1)),  # the reading before, and the one in hand
        ("regimes", regimes.regimes_dtype(16, 1)),
    ]
)

JUMP = 6.0  # median steps
MEMORY = 4096  # readings
NEAR = 0.3  # a cluster is part of a regime if it lies within this share of the jump from it
NOISES = 6.0  # and within this many of the usual steps between readings
MIN_DEPARTURES = 6.0  # from a regime, before its order is known
MIN_JUMPS = 0.4  # for each departure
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
    model: Record,
    before: NDArray[np.float32],
    after: NDArray[np.float32],
    noise: float,
    jumps: float,
) -> tuple[float, int]:
    """The surprise at a jump between two known regimes, and the cluster that usually comes next.

    A regime spans several clusters, so transitions are counted between neighbourhoods. The
    surprise is 0 unless the first regime has often been left, and never for the second. Readings
    that seldom jump, as the share `jumps` says, drift between their clusters and keep no order.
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
        return 0.0, chain.NONE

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
    if alike > 0.25 or not (known and lasting) or jumps * stays < MIN_JUMPS * departures:
        return 0.0, chain.NONE
    # The chance of a departure at any one reading, and of its never having gone this way before.
    nats = math.log(stays / departures) + 3 * math.log(departures)
    return nats, usual


@step
def measure(order: Record, sample: Record, out: Record) -> None:
    points, size = order["points"], abs(sample["step"])
    points[0, 0], points[1, 0] = points[1, 0], sample["x"]
    # Readings with no noise change only by jumps.
    noise = min(order["noise"], 0.03 * (sample["high"] - sample["low"]))
    out["order"] = 0.0
    is_jump = size > JUMP * noise and size > 0.1 * (sample["high"] - sample["low"])
    if is_jump:
        out["order"], order["usual"] = order_nats(
            order["regimes"], points[0], points[1], noise, order["jumps"]
        )
    order["jumps"] += (is_jump - order["jumps"]) / min(sample["count"] + 1, MEMORY)
    order["noise"] = follow_median(order["noise"], size)


@step
def learn(order: Record, sample: Record) -> None:
    model, point = order["regimes"], order["points"][1]
    cluster, distance = regimes.nearest(model, point)
    halvings = min(max(sample["cadence"] / sample["window"], 1e-5), 0.1)
    regimes.learn(model, point, cluster, distance, halvings)


@step
def restart(order: Record) -> None:
    regimes.end_sequence(order["regimes"])
