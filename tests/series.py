"""Series for the detector's tests, and ways to read its events."""

import inspect

import numpy as np

from oddwatch import Detector
from oddwatch.operators.events import iso_time
from oddwatch.operators.inputs import as_readings
from training.signals import TRAINING_SEEDS

START = 1_767_571_200.0  # a Monday, midnight UTC
DAY = 288  # readings


def times(count, cadence=300.0):
    return START + cadence * np.arange(count)


def noise(count, seed=4, level=50.0):
    return np.random.default_rng(seed).normal(level, 1.0, count)


def length(values):
    return len(next(iter(values.values()))) if isinstance(values, dict) else len(values)


def detect(values, at=None, **settings):
    return Detector(**settings).update("k", times(length(values)) if at is None else at, values)


def scored(values, at=None, **settings):
    at = times(length(values)) if at is None else at
    return Detector(**settings).process(as_readings("k", at, values), scores=True)


def opened(events, first=0, last=10**6, cadence=300.0):
    """The incidents that opened between two rows."""
    since, until = iso_time(START + first * cadence), iso_time(START + last * cadence)
    return [e for e in events if e["status"] == "open" and since <= e["time"] <= until]


def kinds(events, first=0, last=10**6):
    return [event["kind"] for event in opened(events, first, last)]


def plant(seed=0, rows=2500):
    """Three keys with two fields each, and a fault of every kind. Returns keys, times, values."""
    rng = np.random.default_rng(seed)
    keys, at = np.tile(["a", "b", "c"], rows), np.repeat(times(rows), 3)
    flow = rng.normal(10, 1, (rows, 3))
    power = 2 * flow + rng.normal(0, 0.2, (rows, 3))
    flow[600, 0] += 12
    flow[900:960, 1] = flow[900, 1]
    power[1200:1230, 2] = 40 - power[1200:1230, 2]
    flow[1500:, 0] += 9
    sent = np.ones((rows, 3), bool)
    sent[2000:2100, 1] = False
    sent = sent.ravel()
    power[:40, 0] = np.nan  # a field that appears late
    return keys[sent], at[sent], {"flow": flow.ravel()[sent], "power": power.ravel()[sent]}


def often(share, seeds=20):
    """Makes a test of a function that takes a random generator and says whether all was well."""

    def wrap(scene):
        def test(**arguments):
            rngs = (np.random.default_rng([TRAINING_SEEDS, seed]) for seed in range(seeds))
            passed = sum(bool(scene(rng, **arguments)) for rng in rngs)
            assert passed >= share * seeds, f"{passed} of {seeds} seeds"

        _, *others = inspect.signature(scene).parameters.values()
        test.__signature__, test.__name__ = inspect.Signature(others), scene.__name__
        return test

    return wrap


def alerts(values, at=None, **settings):
    """The rows at which an incident opened."""
    return np.flatnonzero(scored(values, at, **settings).alert)
