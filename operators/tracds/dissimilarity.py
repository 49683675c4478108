"""How differently two streams behave, judged from their TRACDS models alone.

Two models share no clusters, so each is read as a distribution of moves from one place to
another, and the two are compared through a Gaussian kernel whose width follows their pooled
spread. That is done twice: for all moves, which mostly says where a stream stays, and for the
long ones, which says in what order and how often it changes regime.

Weaknesses: the width belongs to the pair, so the triangle inequality need not hold. Geometry is
Euclidean, whatever the clusterer measured. Streams that do not overlap are all at 1.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

Name = TypeVar("Name")
Floats = NDArray[np.float64]

WIDTH = 0.5  # of the kernel, in pooled deviations
RARE_JUMPS = 1e-3  # as a share of all moves; rarer ones count for little
PEERS = 24  # that each model is held against, so that ranking is linear in their number


@dataclass(frozen=True)
class Behaviour:
    """What is compared of a model, in the user's units."""

    centres: Floats  # (k, d)
    counts: Floats  # (k, k) transitions
    spread: float  # of points about their centres, in `units`
    units: Floats  # (d,) the lengths that the clusterer took as equal

    def __bool__(self) -> bool:
        """Whether there is anything to compare."""
        return bool(self.counts.any())


def dissimilarity(first: Behaviour, second: Behaviour) -> float:
    """From 0, for the same places visited in the same order and at the same pace, to 1."""
    if not (first and second):
        raise ValueError("a model that has counted no transition cannot be compared")
    if len(first.units) != len(second.units):
        raise ValueError(f"the models have {len(first.units)} and {len(second.units)} dimensions")
    split = len(first.centres)
    moves = [model.counts / model.counts.sum() for model in (first, second)]
    visits = np.concatenate([flow.sum(axis=0) + flow.sum(axis=1) for flow in moves]) / 4
    units = (first.units + second.units) / 2
    places = np.concatenate([first.centres, second.centres]) / np.where(units > 0, units, 1.0)
    # A missing coordinate is taken to be the mean of those that are known.
    known = ~np.isnan(places)
    places = np.where(known, places, 0.0)
    places = known * (places - visits @ places / np.maximum(visits @ known, 1e-300))

    squares = (places**2).sum(axis=1)
    variance = visits @ squares + (first.spread**2 + second.spread**2) / 2
    if variance == 0:
        return 0.0
    gaps = np.maximum(squares[:, None] + squares - 2 * places @ places.T, 0.0)
    near = np.exp(-gaps / (2 * WIDTH**2 * variance))
    own, across = (near[:split, :split], near[split:, split:]), near[:split, split:]

    def overlap(flows: list[Floats], floor: float) -> float:
        shared = np.vdot(flows[0] @ across, across @ flows[1])
        sizes = sum(np.vdot(flow @ k, k @ flow) for flow, k in zip(flows, own, strict=True))
        return float((2 * shared + floor) / (sizes + floor))

    jumps = [flow * (1 - k) ** 2 for flow, k in zip(moves, own, strict=True)]
    return min(max(1 - overlap(moves, 0.0) * overlap(jumps, RARE_JUMPS**2), 0.0), 1.0)


def rank_unlike(behaviours: Mapping[Name, Behaviour]) -> list[tuple[Name, float]]:
    """Each name with its median dissimilarity to the others, the most unlike first.

    Models that have counted nothing are left out, and so is one that has no peer.
    """
    is_mapping = isinstance(behaviours, Mapping)
    if not (is_mapping and all(isinstance(model, Behaviour) for model in behaviours.values())):
        raise ValueError("rank_unlike takes a dict from each name to what `behaviour()` returns")
    models = [(name, model) for name, model in behaviours.items() if model]
    if len(models) < 2:
        return []
    peers = np.random.default_rng(0).permutation(len(models))[: PEERS + 1].tolist()
    ranked = []
    for place, (name, model) in enumerate(models):
        apart = [dissimilarity(model, models[peer][1]) for peer in peers if peer != place]
        ranked.append((name, float(np.median(apart))))
    return sorted(ranked, key=lambda pair: -pair[1])
