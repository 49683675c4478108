"""Notices a field that has stopped while its key goes on.

Time counts only while the key reports, so a silent key is one incident and not one for each field.
"""

import math

import numpy as np

from oddwatch.operators.engine.jit import Record, step
from oddwatch.operators.incidents import silence
from oddwatch.operators.incidents.lifecycle import INCIDENT, NONE
from oddwatch.operators.incidents.silence import FADE, LONGEST_GAPS, MIN_GAPS, MIN_SECONDS

MEAN_GAPS = 24.0  # single readings go missing far more often than whole keys do

ABSENCE = np.dtype(
    [
        ("heard", "f8"),  # the key's active seconds when the field last came
        ("arrival", "f8"),  # and the arrival clock
        ("count", "i8"),
        ("usual", "f8"),
        ("longest", "f8"),
        ("reported", "f8"),  # which `silence.report` sets
        ("incident", INCIDENT),
    ]
)


@step
def limit_seconds(absence: Record, rule: Record) -> float:
    if absence["incident"]["kind"] != NONE or absence["count"] == 0:
        return math.inf
    learned = max(MIN_SECONDS, LONGEST_GAPS * absence["longest"], MEAN_GAPS * absence["usual"])
    return rule["silent_seconds"] or (learned if absence["count"] > MIN_GAPS else math.inf)


@step
def hear(absence: Record, active: float, time: float, arrival: float, outbox: Record) -> None:
    """Take a reading of the field, and end its silence if one is open."""
    gap, incident = active - absence["heard"] if absence["count"] else 0.0, absence["incident"]
    if incident["kind"] != NONE:
        silence.close(absence, time, gap, outbox)
        gap = min(gap, incident["first"]["high"])
    else:
        absence["usual"] += (gap - absence["usual"]) / min(max(absence["count"], 1), 64)
    absence["longest"] = max(gap, FADE * absence["longest"])
    absence["heard"], absence["arrival"] = active, arrival
    absence["count"] += 1
