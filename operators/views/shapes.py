"""Sees a stretch of readings unlike any known one, or known ones in a new order.

TRACDS clusters the last points, less their mean, at three scales. Its chain says how likely each
change of cluster is. A shape is learned only once it has passed, so a fault cannot teach itself.
"""

import math

import numpy as np

from oddwatch.operators.engine.jit import Record, step
from oddwatch.operators.tracds import chain, regimes
from oddwatch.operators.views.sample import SHAPE, Measure

MEASURES = (
    Measure("shape_1", SHAPE),
    Measure("shape_4", SHAPE, slow=True),
    Measure("shape_16", SHAPE, slow=True),
    Measure("succession", SHAPE, floor=0.5),
)
EAGER_POINTS = 400  # all learned; later ones are sampled
LEAST_SHARE = 0.2
STRIDE = 4  # points between the two ends of a transition


def _scale_dtype(clusters: int, points: int) -> np.dtype:
    return np.dtype(
        [
            ("sum", "f8"),  # of the readings of the next point
            ("readings", "i8"),
            ("whole", "i8"),  # points since the last gap or fault
            ("learned", "i8"),
            ("distance", "f8"),
            ("surprise", "f8"),  # a mean over the last transitions
            ("points", "f4", (2 * points,)),  # the newest first
            ("path", "i4", (points + STRIDE + 2,)),  # the nearest cluster at each
            ("shape", "f4", (points,)),
            ("regimes", regimes.regimes_dtype(clusters, points)),
        ]
    )


STATE = np.dtype([("fine", _scale_dtype(24, 16)), ("coarse", _scale_dtype(12, 8), (2,))])


@step
def _nearest(scale: Record, first: int) -> tuple[int, float]:
    points, shape = scale["points"], scale["shape"]
    mean = np.float32(0.0)
    for i in range(len(shape)):
        mean += points[first + i]
    mean /= np.float32(len(shape))
    for i in range(len(shape)):
        shape[i] = points[first + i] - mean
    return regimes.nearest(scale["regimes"], shape)


@step
def _measure(scale: Record, x: float, readings: int) -> float:
    scale["sum"] += x
    scale["readings"] += 1
    points, path, model = scale["points"], scale["path"], scale["regimes"]
    if scale["readings"] >= readings:
        for i in range(len(points) - 1, 0, -1):
            points[i] = points[i - 1]
        for i in range(len(path) - 1, 0, -1):
            path[i] = path[i - 1]
        points[0] = scale["sum"] / readings
        scale["sum"] = scale["readings"] = 0
        scale["whole"] += 1
        path[0], scale["distance"] = _nearest(scale, 0)
    known = scale["whole"] >= len(scale["shape"]) and regimes.radius(model) > 0
    return scale["distance"] if known else math.nan


@step
def _succession(scale: Record) -> float:
    model, source, target = scale["regimes"], scale["path"][STRIDE], scale["path"][0]
    if scale["whole"] < len(scale["shape"]) + STRIDE or min(source, target) < 0:
        return math.nan
    seen = chain.count(model["chain"], model["counts"], source, target)
    total = chain.total(model["chain"], model["counts"], source)
    scale["surprise"] += (math.sqrt((total + 1) / (seen + 0.5)) - scale["surprise"]) / 8
    return scale["surprise"]


@step
def measure(shapes: Record, sample: Record, out: Record) -> None:
    out["shape_1"] = _measure(shapes["fine"], sample["x"], 1)
    out["shape_4"] = _measure(shapes["coarse"][0], sample["x"], 4)
    out["shape_16"] = _measure(shapes["coarse"][1], sample["x"], 16)
    out["succession"] = _succession(shapes["fine"])


@step
def _learn(scale: Record, windows: float) -> None:
    """`windows` is the share of the window that one point takes."""
    length, model = len(scale["shape"]), scale["regimes"]
    if scale["readings"] or scale["whole"] < 2 * length:
        return
    count = scale["learned"] = scale["learned"] + 1
    share = max(EAGER_POINTS / count, LEAST_SHARE)
    # The golden ratio picks points so that no phase of a cycle is missed.
    if (count & 0xFFFFFFF) * 2_654_435_769 & 0xFFFFFFFF < share * 2**32:
        cluster, distance = _nearest(scale, length)
        chain.follow(model["chain"], scale["path"][length + STRIDE])
        # Single-precision counts cannot grow without end.
        halvings = max(windows / min(share, 1.0), 1e-5)
        regimes.learn(model, scale["shape"], cluster, distance, halvings)


@step
def learn(shapes: Record, sample: Record) -> None:
    windows = min(sample["cadence"] / sample["window"], 0.01)
    _learn(shapes["fine"], 2 * windows)
    for at in range(2):
        _learn(shapes["coarse"][at], windows * (4 << 2 * at))


@step
def restart(shapes: Record) -> None:
    shapes["fine"]["whole"] = shapes["coarse"][0]["whole"] = shapes["coarse"][1]["whole"] = 0
