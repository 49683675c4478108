"""The regimes that the detector has learned, in the user's units, for comparing keys."""

import numpy as np

from oddwatch.operators.engine.jit import Record
from oddwatch.operators.tracds import chain, regimes
from oddwatch.operators.tracds.dissimilarity import Behaviour, Floats


def _behaviour(model: Record, dimensions: list[int], origin: Floats, units: Floats) -> Behaviour:
    size = regimes.cluster_count(model)
    weights = model["weights"][:size].astype(float)
    variance = weights @ model["variances"][:size] / weights.sum() if weights.any() else 0.0
    counts = model["counts"][1 : size + 1, 1 : size + 1].astype(float) / chain.unit(model["chain"])
    centres = origin + units * model["centres"][dimensions, :size].T
    return Behaviour(centres, counts, float(np.sqrt(variance)), np.abs(units))


def of_series(series: Record) -> Behaviour:
    """The levels of one series. For a counter, they are those of its rate."""
    origin, unit = np.array([series["scale"]["origin"]]), np.array([series["scale"]["unit"]])
    return _behaviour(series["order"]["regimes"], [0], origin, unit)


def of_fields(joint: Record, fields: list[str]) -> Behaviour:
    """The regimes of a key's fields together, with the fields in order of name."""
    order = sorted(range(min(len(fields), len(joint["mean"]))), key=fields.__getitem__)
    return _behaviour(joint["regimes"], order, joint["mean"][order], joint["deviation"][order])
