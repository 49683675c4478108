"""Lasting change: a fault that will not end, or a creep too slow for any incident."""

import math

import numpy as np

from oddwatch.operators.engine.jit import Record, step
from oddwatch.operators.rules import DAY

PATIENCE_READINGS = 200
LULLS_AN_OUTLIER = 9  # count toward that at most; a few stray readings are no lasting change
PATIENCE_SECONDS = 900.0
CYCLIC_PATIENCE_SECONDS = 3 * DAY  # longer than a weekend
BLOCK_READINGS = 256
ANCHOR_BLOCKS = 8  # more than a week
CREEP_SIGMAS = 3.0

# The level and restlessness of a series during the latter part of an incident.
CHANGE = np.dtype([("offset", "f8"), ("movement", "f8"), ("usual_movement", "f8")])

# A series in blocks of whole days, which no daily cycle moves.
CREEP = np.dtype(
    [
        ("count", "f8"),
        ("seconds", "f8"),
        ("mean", "f8"),
        ("squares", "f8"),
        ("blocks", "i8"),
        ("away", "i8"),  # blocks in a row that lay far from the anchor
        ("anchor", "f8"),  # the mean of the first blocks
        ("sigma", "f8"),  # and their mean deviation within a block
        ("largest_step", "f8"),  # between two of them
        ("last_mean", "f8"),
    ]
)


@step
def follow_change(change: Record, outlying_readings: int, residual: float, moved: float) -> None:
    share = 1 / min(outlying_readings, PATIENCE_READINGS / 4)
    change["offset"] += share * (residual - change["offset"])
    change["movement"] += share * (moved - change["movement"])


@step
def has_lasted(incident: Record, cyclic: bool) -> bool:
    patience = CYCLIC_PATIENCE_SECONDS if cyclic else PATIENCE_SECONDS
    lasted = incident["last_time"] - incident["first"]["time"]
    # The count alone decides in the end, for readings whose time hardly moves.
    enough = lasted >= patience or (not cyclic and incident["readings"] >= 30 * PATIENCE_READINGS)
    lulls = min(incident["lulls"], LULLS_AN_OUTLIER * incident["readings"])
    return enough and incident["readings"] + lulls >= PATIENCE_READINGS


@step
def has_crept(creep: Record, x: float, gap: float) -> bool:
    """Take an ordinary reading. True when a series that used to keep its level has left it."""
    creep["count"] += 1
    away = x - creep["mean"]
    creep["mean"] += away / creep["count"]
    creep["squares"] += away * (x - creep["mean"])
    days = np.floor(creep["seconds"] / DAY)
    creep["seconds"] += gap
    if creep["count"] < BLOCK_READINGS or creep["seconds"] < (days + 1) * DAY:
        return False

    mean, sigma = creep["mean"], math.sqrt(max(creep["squares"], 0.0) / creep["count"])
    creep["count"] = creep["mean"] = creep["squares"] = 0.0
    creep["seconds"] %= DAY
    blocks = creep["blocks"] = creep["blocks"] + 1
    moved, creep["last_mean"] = abs(mean - creep["last_mean"]), mean
    if blocks <= ANCHOR_BLOCKS:
        creep["anchor"] += (mean - creep["anchor"]) / blocks
        creep["sigma"] += (sigma - creep["sigma"]) / blocks
        creep["largest_step"] = max(creep["largest_step"], moved) if blocks > 1 else 0.0
        creep["away"] = 0
        return False
    steady = creep["largest_step"] < creep["sigma"]
    far = abs(mean - creep["anchor"]) > CREEP_SIGMAS * (creep["sigma"] + creep["largest_step"])
    creep["away"] = creep["away"] + 1 if steady and far else 0
    return creep["away"] >= 3


@step
def restart(creep: Record) -> None:
    creep["count"] = creep["mean"] = creep["squares"] = creep["seconds"] = 0.0
    creep["blocks"] = 0
