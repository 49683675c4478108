"""False incidents on healthy series, and the share of planted faults that are found."""

from collections.abc import Callable, Iterable, Iterator

import numpy as np

from benchmarks.detection.detectors import alerts
from oddwatch import Detector
from training import signals
from training.signals import FAULT_READINGS, Array

FIRST_SEED = signals.TRAINING_SEEDS
PLANTED_FAMILIES = ("normal", "Poisson", "AR(1)", "daily cycle")
PLANTED_ROWS = (1200, 2100, 3000, 3900, 4800)


def healthy_runs(
    family: str, readings: int, cadence: float, runs: int
) -> Iterator[tuple[Array, Array]]:
    for seed in range(FIRST_SEED, FIRST_SEED + runs):
        yield signals.healthy(family, readings, cadence, seed)


def false_incidents(
    families: Iterable[str], readings: int, cadence: float, runs: int, **settings: float
) -> dict[str, float]:
    """For each reading, counting events of every kind from the first reading on."""

    def count(times: Array, values: Array) -> int:
        events = Detector(**settings).update("key", times, values)
        return sum(event["status"] == "open" for event in events)

    return {
        family: sum(count(*run) for run in healthy_runs(family, readings, cadence, runs))
        / (readings * runs)
        for family in families
    }


def _delay(alert: np.ndarray, at: int, within: int) -> float:
    found = np.flatnonzero(alert[at : at + within])
    return found[0] if len(found) else np.nan


def fault_delays(
    fault: str, cadence: float, runs: int, detect: Callable[[Array, Array], np.ndarray] = alerts
) -> Array:
    """Readings from each fault's start to its alert; NaN for a miss. A series has five faults."""
    rng, delays = np.random.default_rng(FIRST_SEED), []
    if fault == "order":
        for _ in range(4 * runs):
            values, at = signals.regimes(rng, cycles=60, swapped=50)
            delays.append(_delay(detect(1.7e9 + cadence * np.arange(len(values)), values), at, 90))
        return np.array(delays)
    if fault in signals.SHAPE_FAULTS:
        for _ in range(4 * runs):
            values, at = signals.misshapen(rng, fault)
            times = 1.7e9 + cadence * np.arange(len(values))
            delays.append(_delay(detect(times, values), at, FAULT_READINGS))
        return np.array(delays)
    for family in PLANTED_FAMILIES:
        for times, values in healthy_runs(family, 5000, cadence, runs):
            sigma = values.std() if family == "Poisson" else 1.0
            for at in PLANTED_ROWS:
                signals.plant(fault, values, at, sigma, rng)
            alert = detect(times, values)
            within = 3 if fault == "spike" else FAULT_READINGS
            delays += [_delay(alert, at, within) for at in PLANTED_ROWS]
    return np.array(delays)


def silence_delays(cadence: float, runs: int) -> Array:
    """In cadences, for a key that stops for 100 of them while another goes on."""
    rng, delays = np.random.default_rng(FIRST_SEED), []
    for _ in range(4 * runs):
        steps = np.repeat(np.arange(3000), 2)
        keys = np.tile(["steady", "failing"], 3000)
        at = rng.integers(500, 2500)
        sent = (keys == "steady") | (steps <= at) | (steps > at + FAULT_READINGS)
        times = 1.7e9 + cadence * (steps + rng.uniform(-0.2, 0.2, len(steps)))
        events = Detector().update(keys[sent], times[sent], rng.normal(size=sent.sum()))
        opened = [e for e in events if (e["kind"], e["status"]) == ("silent", "open")]
        found = [event["key"] for event in opened] == ["failing"]
        delays.append(opened[0]["value"] / cadence if found else np.nan)
    return np.array(delays)
