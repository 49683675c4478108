"""Could chance have made the last few forecast errors?

Errors are mapped to a standard normal through the quantiles of their density, with a lognormal
tail on each side. For a healthy series the results are close to independent, whatever its own
distribution, so the chance of a large one, a run to one side or a burst is known without ever
having seen one. That is what lets a young model be quiet.
"""

import math

import numpy as np

from oddwatch.operators.engine.jit import Record, step
from oddwatch.operators.lrkde import model as lrkde

SIGMA_QUANTILES = (0.0228, 0.1587, 0.5, 0.8413, 0.9772)
MAX_GROWTH = 2.7  # of one sigma over the one before: a lognormal with σ of 1
MIN_SIGMA = 0.02  # as a share of the four sigmas around the median
RESOLUTION_SIGMA = 0.4  # the least sigma, in steps of a rounded series
CLIP = 3.0  # so that one reading cannot pass for a run
SPANS = (4.0, 16.0)  # readings
SAMPLES_A_FREEDOM = 3.0  # an outer quantile is known about as well as a variance from n / 3
MIN_OUTER_READINGS = 128
SLACK = 0.15  # growth that is put down to sampling and smoothing, however many the readings

# What is learned of how far a series' errors are from independent.
MEMORY = 2000.0  # readings
PRIOR = 100.0  # ideal readings that it starts from
POWER_CLIP = 9.0
ADAPTATION = 0.15  # the share of the excess that is allowed for; all of it would hide faults
RESTING_POWER = 0.5  # a mean z² below this is that of a series which seldom moves
SWITCH_POWERS = (1.0, 0.75)  # what it is taken to be for each span, so that one flip is no burst
UNRULY = 0.8  # an excess
DEFIANT = 12.0  # a squared deviate
DEFIED = 0.005  # how often it is passed: several times the ideal

# How the values of a density map to sigmas, below and above its median.
GAUGE = np.dtype(
    [
        ("median", "f8"),
        ("slack", "f8"),  # growth that sampling error alone would give
        ("first", "f8", (2,)),
        ("second", "f8", (2,)),
    ]
)
CHANCE = np.dtype(
    [
        ("count", "f8"),
        ("bias", "f8"),  # the mean of z, which skew and rounding move from 0
        ("surplus", "f8"),  # and of z² − 1
        ("defied", "f8"),  # how often chance has begun to explain nothing
        ("square", "f8"),
        ("runs", "f8", (len(SPANS),)),  # moving means of z, and of z² − 1
        ("bursts", "f8", (len(SPANS),)),
        ("run_power", "f8", (len(SPANS),)),  # by how much their squares exceed the ideal
        ("burst_power", "f8", (len(SPANS),)),
    ]
)


@step
def calibrate(gauge: Record, density: Record) -> None:
    gauge["slack"] = SLACK + 3 / math.sqrt(lrkde.weight(density))
    previous = lowest = 0.0
    for i in range(len(SIGMA_QUANTILES)):
        quantile = lrkde.quantile(density, SIGMA_QUANTILES[i])
        if i == 0:
            lowest = quantile
        elif i == 1 or i == 4:
            gauge["second"][i // 4] = quantile - previous
        else:
            gauge["first"][i - 2] = quantile - previous
        if i == 2:
            gauge["median"] = quantile
        previous = quantile
    # Among few readings, the outer quantiles may be single stray ones.
    least = MIN_SIGMA * (previous - lowest) if lrkde.weight(density) > MIN_OUTER_READINGS else 0.0
    for side in range(2):
        gauge["first"][side] = max(gauge["first"][side], least)
        gauge["second"][side] = max(gauge["second"][side], least)


@step
def move(gauge: Record, offset: float, widening: float) -> None:
    gauge["median"] += offset
    for side in range(2):
        gauge["first"][side] *= widening
        gauge["second"][side] *= widening


@step
def width(gauge: Record) -> float:
    """From two sigmas below the median to two above."""
    return gauge["first"][0] + gauge["first"][1] + gauge["second"][0] + gauge["second"][1]


@step
def sigmas(gauge: Record, value: float, least_sigma: float) -> float:
    """A value as a standard normal deviate. Each sigma is wider than the last as the second is."""
    away = value - gauge["median"]
    side = 1 if away > 0 else 0
    first = max(gauge["first"][side], least_sigma)
    beyond = abs(away) - first
    if beyond <= 0:
        return away / first if away else 0.0
    second = max(gauge["second"][side], least_sigma)
    growth = min((second - least_sigma / RESOLUTION_SIGMA) / first - gauge["slack"], MAX_GROWTH)
    z = beyond / second
    if z > 1 and growth > 1.01:
        z = math.log1p(z * (growth - 1)) / math.log(growth)
    return math.copysign(1 + z, away)


@step
def nats(z_squared: float, samples: float) -> float:
    """About −ln of the chance of this many sigmas, given how few readings measured a sigma."""
    freedom = samples / SAMPLES_A_FREEDOM + 1
    student = 0.5 * freedom * math.log1p(z_squared / freedom)
    return student + math.log1p(1.25 * math.sqrt(2 * student))


@step
def _burst_sigmas(burst: float, span: float) -> float:
    """A mean of squares as a normal deviate, by Wilson and Hilferty's cube root."""
    variance = 2 / (9 * (2 * span - 1))
    return (np.cbrt(burst + 1) - 1 + variance) / math.sqrt(variance)


@step
def strongest(chance: Record, z: float, floor: float) -> float:
    """The largest squared deviate among this error and the runs and bursts that it would end."""
    best, clipped = z * z, min(max(z, -CLIP), CLIP)
    power = 1 + chance["surplus"]
    for i in range(len(SPANS)):
        span = SPANS[i]
        run = chance["runs"][i] + (clipped - chance["runs"][i]) / span - chance["bias"]
        best = max(best, run * run * (2 * span - 1) / _excess(chance["run_power"][i]))
        burst = chance["bursts"][i] + (clipped * clipped - 1 - chance["bursts"][i]) / span
        if power < RESTING_POWER:  # for a switch, many flips are a burst, and resting is no lull
            burst = max((burst + 1) / SWITCH_POWERS[i] - 1, 0.0)
        else:
            burst = (burst + 1) / max(power, 1.0) - 1
        burst /= math.sqrt(_excess(chance["burst_power"][i]))
        if burst * burst * (span - 0.5) > floor or burst < -0.5:
            best = max(best, _burst_sigmas(burst, span) ** 2)
    return best


@step
def _excess(power: float) -> float:
    return 1 + ADAPTATION * max(power, 0.0)


@step
def follow(chance: Record, z: float) -> None:
    clipped = min(max(z, -CLIP), CLIP)
    for i in range(len(SPANS)):
        chance["runs"][i] += (clipped - chance["runs"][i]) / SPANS[i]
        chance["bursts"][i] += (clipped * clipped - 1 - chance["bursts"][i]) / SPANS[i]


@step
def learn(chance: Record, z: float, square: float) -> None:
    """Where errors are not independent, runs and bursts are larger than the ideal. Allow for it."""
    chance["count"] += 1
    share = 1 / min(chance["count"] + PRIOR, MEMORY)
    clipped = min(max(z, -CLIP), CLIP)
    chance["bias"] += share * (clipped - chance["bias"])
    # This one learns sooner, so that a series at rest is known for it by the end of warm-up.
    surplus = clipped * clipped - 1 - chance["surplus"]
    chance["surplus"] += surplus / min(chance["count"] + PRIOR / 2, MEMORY)
    chance["defied"] += ((square > DEFIANT >= chance["square"]) - chance["defied"]) / min(
        chance["count"] + 5 * PRIOR, 2 * MEMORY
    )
    chance["square"] = square
    for i in range(len(SPANS)):
        run = (chance["runs"][i] - chance["bias"]) ** 2 * (2 * SPANS[i] - 1)
        burst = (chance["bursts"][i] - chance["surplus"]) ** 2 * (SPANS[i] - 0.5)
        chance["run_power"][i] += share * (min(run, POWER_CLIP) - 1 - chance["run_power"][i])
        chance["burst_power"][i] += share * (min(burst, POWER_CLIP) - 1 - chance["burst_power"][i])


@step
def is_unruly(chance: Record) -> bool:
    """Whether ordinary errors are far from independent, so that chance says little of them."""
    return chance["burst_power"][1] > UNRULY or chance["defied"] > DEFIED


@step
def restart(chance: Record) -> None:
    chance["count"] = chance["bias"] = chance["surplus"] = chance["defied"] = 0.0
    rest(chance)
    for i in range(len(SPANS)):
        chance["run_power"][i] = chance["burst_power"][i] = 0.0


@step
def rest(chance: Record) -> None:
    """Forget the last few errors."""
    for i in range(len(SPANS)):
        chance["runs"][i] = chance["bursts"][i] = 0.0
