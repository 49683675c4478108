"""Healthy series, and faults to plant in them."""

from collections.abc import Callable
from functools import partial
from itertools import accumulate

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]
Family = Callable[[np.random.Generator, Array], Array]
DAY = 86400.0
TRAINING_SEEDS = 1000  # benchmarks and tests use higher ones


def log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def autoregressive(rng: np.random.Generator, times: Array, memory: float = 0.0) -> Array:
    memory = memory or rng.choice([0.7, 0.9, 0.95])
    steps = rng.normal(0, np.sqrt(1 - memory**2), len(times))
    return np.fromiter(accumulate(steps.tolist(), lambda x, e: memory * x + e), np.float64)


def _noise(rng: np.random.Generator, times: Array) -> Array:
    return rng.normal(size=len(times))


def _daily(rng: np.random.Generator, times: Array) -> Array:
    return rng.choice([3, 10, 30]) * _sun(times) + _noise(rng, times)


def _counter(rng: np.random.Generator, times: Array) -> Array:
    totals = np.cumsum(rng.poisson(rng.choice([3, 20, 500]), len(times))).astype(np.float64)
    for reset in np.sort(rng.integers(1, len(times), 1 + len(times) // 10_000)):
        totals[reset:] -= totals[reset - 1]
    return totals


def _office(rng: np.random.Generator, times: Array) -> Array:
    working = (times // DAY % 7 < 5) & (abs(times % DAY / 3600 - 13) < 5)
    return 15.0 * working + _noise(rng, times)


def _on_off(rng: np.random.Generator, times: Array) -> Array:
    return np.cumsum(rng.random(len(times)) < rng.choice([0.01, 0.1])) % 2.0


def _sun(times: Array) -> Array:
    return np.sin(2 * np.pi * times / DAY)


def _solar(rng: np.random.Generator, times: Array) -> Array:
    clear = 1 - 0.6 / (1 + np.exp(-2 * autoregressive(rng, times, 0.95)))
    return np.round(1000 * np.maximum(_sun(times), 0) * clear, 1)


def _timer(rng: np.random.Generator, times: Array) -> Array:
    """On for some hours each day, from any minute, give or take a few."""
    days = ((times - times[0]) // DAY).astype(int)
    late = rng.normal(0, rng.choice([0, 300]), days[-1] + 1)[days]
    on = (times - late - rng.uniform(0, DAY)) % DAY < rng.uniform(2, 12) * 3600
    return rng.choice([15, 100]) * on + _noise(rng, times)


def _job(period: float, rng: np.random.Generator, times: Array) -> Array:
    running = (times - rng.uniform(0, period)) % period < rng.choice([300, 1200])
    return _noise(rng, times) + running * rng.normal(40, 4, len(times))


def _stays(rng: np.random.Generator, readings: int, means: tuple[float, float]) -> Array:
    """0 and 1 in turn, each for a random while."""
    stays = rng.geometric(1 / np.resize(means, readings // 10))
    return np.searchsorted(stays.cumsum(), np.arange(readings)) % 2.0


def _bursts(rng: np.random.Generator, times: Array) -> Array:
    busy = _stays(rng, len(times), (rng.choice([100, 300]), 8))
    return rng.lognormal(0, 0.3, len(times)) * (1 + busy * rng.choice([20, 1e4]))


def _pump(rng: np.random.Generator, times: Array) -> Array:
    return _stays(rng, len(times), (60, 200)) * rng.normal(50, 1, len(times))


def _sawtooth(rng: np.random.Generator, times: Array) -> Array:
    """A thermostat: it cools slowly, and heats five times as fast."""
    speeds = (1 + 0.1 * autoregressive(rng, times, 0.99)) / rng.uniform(20, 200)
    phase = speeds.cumsum() % 1
    return 30 * np.minimum(6 * phase, 1.2 * (1 - phase)) + _noise(rng, times)


# The families of the targets. The noise has a deviation of 1 wherever that has a meaning.
TEXTBOOK: dict[str, Family] = {
    "normal": lambda rng, times: 50 + _noise(rng, times),
    "lognormal": lambda rng, times: rng.lognormal(0, rng.choice([0.5, 1.0]), len(times)),
    "Poisson": lambda rng, times: rng.poisson(rng.choice([2, 5, 20]), len(times)) * 1.0,
    "AR(1)": autoregressive,
    "daily cycle": _daily,
    "random walk": lambda rng, times: np.cumsum(_noise(rng, times)),
    "counter": _counter,
}
AWKWARD: dict[str, Family] = {
    "Student t, 3": lambda rng, times: rng.standard_t(3, len(times)),
    "machine cycle": lambda rng, times: 10 * np.sin(np.arange(len(times)) / 6) + _noise(rng, times),
    "office hours": _office,
    "louder by day": lambda rng, times: _noise(rng, times) * (2 + _sun(times)),
    "rounded": lambda rng, times: np.round(rng.choice([0.25, 0.6]) * autoregressive(rng, times)),
    "on/off": _on_off,
    "mostly zero": lambda rng, times: (
        (rng.random(len(times)) < 0.02) * rng.exponential(size=len(times))
    ),
    "solar panel": _solar,
    "solar meter": lambda rng, times: _solar(rng, times).cumsum(),
    "timer": _timer,
    "nightly job": partial(_job, DAY),
    "idle, with bursts": _bursts,
    "pump that rests": _pump,
    "thermostat": _sawtooth,
    "daily counts": lambda rng, times: (
        rng.poisson(rng.choice([5, 200]) * (1.1 + _sun(times))) * 1.0
    ),
    "noisy wander": lambda rng, times: _noise(rng, times) + 0.05 * _noise(rng, times).cumsum(),
    "hourly job": partial(_job, 3600.0),
    "weekly job": partial(_job, 7 * DAY),
    "trend": lambda rng, times: _noise(rng, times) + 0.005 * np.arange(len(times)),
}


def healthy(family: str, readings: int, cadence: float, seed: int) -> tuple[Array, Array]:
    """Times and values."""
    families = TEXTBOOK | AWKWARD
    rng = np.random.default_rng([seed, list(families).index(family)])
    times = 1.7e9 + rng.integers(7 * 24) * 3600 + cadence * np.arange(readings, dtype=np.float64)
    return times, families[family](rng, times)


FAULTS = ("spike", "shift", "spread", "stuck")
FAULT_READINGS = 100


def plant(fault: str, values: Array, at: int, sigma: float, rng: np.random.Generator) -> None:
    """A spike of 8 sigmas, a shift of 4, a tripled spread or a frozen value."""
    during, sign = slice(at, at + FAULT_READINGS), rng.choice([-1, 1])
    if fault == "spike":
        values[at] += 8 * sigma * sign
    elif fault == "shift":
        values[during] += 4 * sigma * sign
    elif fault == "spread":
        values[during] += rng.normal(0, sigma * np.sqrt(8), FAULT_READINGS)
    else:
        values[during] = values[at]


def regimes(rng: np.random.Generator, cycles: int, swapped: int) -> tuple[Array, int]:
    """A machine that steps through its levels in order, but for one cycle. Also says where."""
    levels = 10.0 * rng.permutation(rng.integers(3, 6))
    order = np.tile(np.arange(len(levels)), (cycles, 1))
    order[swapped, [1, 2]] = 2, 1
    stays = rng.integers(10, 30, order.size)
    values = np.repeat(levels[order.ravel()], stays)
    return values + rng.normal(0, 0.5, len(values)), int(stays[: swapped * len(levels) + 1].sum())


def waveform(rng: np.random.Generator, readings: int, period: float) -> Array:
    """A few bumps in each beat, as of a heart or a gait. Speed and heights vary a little."""
    zeros, jitter = np.zeros(readings), rng.uniform(0, 0.15)
    speed = 1 + rng.uniform(0, 0.12) * autoregressive(rng, zeros, 1 - rng.choice([1, 0.2]) / period)
    turns, values = np.cumsum(np.maximum(speed, 0.3)) / period, zeros.copy()
    for _ in range(rng.integers(2, 7)):
        width = max(log_uniform(rng, 0.01, 0.25), 0.8 / period)
        beat, phase = np.divmod(turns + rng.random(), 1)
        heights = rng.normal() * width**-0.3 * rng.normal(1, jitter, int(beat[-1]) + 1)
        values += heights[beat.astype(int)] * np.exp(-0.5 * ((phase - 0.5) / width) ** 2)
    wander = np.convolve(autoregressive(rng, zeros, 0.998), np.ones(40) / 40, "same")
    values = values / values.std() + rng.choice([0, 0.1, 0.5]) * wander
    values += log_uniform(rng, 0.003, 0.1) * _noise(rng, zeros)
    least_step = log_uniform(rng, 0.005, 0.08)
    return np.round(values / least_step) * least_step if rng.random() < 0.3 else values


SHAPE_FAULTS = {"slower": 0.4, "faster": 2.0, "backwards": -1.0}


def misshapen(rng: np.random.Generator, fault: str) -> tuple[Array, int]:
    """A lopsided machine cycle that for a while runs at another speed, over the same range."""
    at, speeds = 3000, np.full(3300, 2 * np.pi / rng.uniform(20, 60))
    speeds[at : at + FAULT_READINGS] *= SHAPE_FAULTS[fault]
    phases = np.cumsum(speeds)
    return 10 * np.sin(phases) + 4 * np.sin(2 * phases) + rng.normal(0, 0.5, len(speeds)), at
