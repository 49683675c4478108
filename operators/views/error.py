"""Sees a reading far from its forecast, which is an autoregression on the last steps.

LR-KDE learns the errors. Its tails say how rare one is, and give the expected band.
"""

import numpy as np

from oddwatch.operators.engine.jit import Record, step
from oddwatch.operators.lrkde import model as lrkde
from oddwatch.operators.views.sample import VALUE, Measure, surprise

MEASURES = (
    Measure("error", VALUE, signed=True),
    Measure("error_surprise", VALUE, floor=1.0, plain=14.0),
)
LAGS = 16
MEMORY = 4096  # readings
REFIT = 64
TAIL = 0.001  # of the errors, outside each side of a band

STATE = np.dtype(
    [
        ("steps", "f8", (LAGS + 1,)),  # the newest first
        ("weights", "f8", (LAGS,)),
        ("covariances", "f8", (LAGS + 1,)),
        ("band", "f8", (3,)),  # the low, middle and high error, in the user's units
        ("density", lrkde.density_dtype(32)),
    ]
)


@step
def next_step(error: Record) -> float:
    total = 0.0
    for lag in range(LAGS):
        total += error["weights"][lag] * error["steps"][lag]
    return total


@step
def measure(error: Record, sample: Record, out: Record) -> None:
    sample["error"] = out["error"] = sample["step"] - next_step(error)
    out["error_surprise"] = surprise(error["density"], sample["error"] * sample["unit"])
    steps = error["steps"]
    for lag in range(LAGS, 0, -1):
        steps[lag] = steps[lag - 1]
    # A great jump would echo in the next forecasts, so the step that was expected stands for it.
    steps[0] = sample["step"] - sample["error"] * (abs(sample["step"]) > sample["largest_step"])


@step
def fit(error: Record, readings: int) -> None:
    """Levinson's recursion. A lag counts only as far as it stands clear of chance."""
    covariances, weights = error["covariances"], error["weights"]
    left = 1.0001 * covariances[0]
    for order in range(LAGS):
        unexplained = covariances[order + 1]
        for lag in range(order):
            unexplained -= weights[lag] * covariances[order - lag]
        k = min(max(unexplained / left, -0.99), 0.99) if left > 0 else 0.0
        left *= 1 - k * k
        k *= k * k / (k * k + 1 / readings)
        for lag in range((order + 1) // 2):
            near, far = weights[lag], weights[order - 1 - lag]
            weights[lag], weights[order - 1 - lag] = near - k * far, far - k * near
        weights[order] = k


@step
def learn(error: Record, sample: Record) -> None:
    count, steps, covariances = sample["count"], error["steps"], error["covariances"]
    share, newest = 1 / min(count, MEMORY), steps[0]
    for lag in range(LAGS + 1):
        covariances[lag] += share * (newest * steps[lag] - covariances[lag])
    if count > 2 * LAGS:
        lrkde.learn(
            error["density"], sample["error"] * sample["unit"], sample["age"], sample["window"]
        )
    if count % (REFIT if count > 4 * REFIT else LAGS) == 0:
        fit(error, min(count, MEMORY))
        for i in range(3):
            error["band"][i] = lrkde.quantile(error["density"], TAIL + i * (0.5 - TAIL))
