"""Readings with faults in them, and the events that an unbroken detector finds there."""

import json

import numpy as np

from oddwatch.operators.detector import Detector
from tests.rows import decode


def plant(keys=6, steps=700, seed=0):
    """JSON records in time order, as (key, value). From step 300, each key spikes now and then."""
    noise = np.random.default_rng(seed).normal(20, 1, (steps, keys, 2)).round(3)
    for key in range(keys):
        noise[300 + key % 100 :: 150, key, 0] += 40
    return [
        (name, json.dumps({"sensor": name, "time": 1.7e9 + step, "a": a, "b": b}).encode())
        for step in range(steps)
        for key, (a, b) in enumerate(noise[step].tolist())
        for name in [f"pump-{key}"]
    ]


def by_key(events):
    """Silence depends on when readings arrive, so it is left out."""
    grouped = {}
    for event in events:
        if event["kind"] != "silent":
            grouped.setdefault(event["key"], []).append(event)
    return grouped


def replayed(records):
    events = Detector().process(decode([value for _, value in records]).readings).events
    assert events, "the records must hold something to find"
    return by_key(json.loads(json.dumps(events)))
