"""The detector's own kernel over one series, with what the weighing saw at each reading."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from oddwatch.operators.engine.jit import kernel, step
from oddwatch.operators.incidents import lifecycle
from oddwatch.operators.rules import WATCHED, Rulebook
from oddwatch.operators.series import together, watch
from oddwatch.operators.series.record import SERIES
from oddwatch.operators.settings import DetectionSettings
from oddwatch.operators.views import catalogue, joint
from oddwatch.operators.views.weighing import CONTEXT, ORDINARY, RATIOS, make_work
from training.signals import Array

ROW = np.dtype(
    [
        ("odds", "f4"),  # above the bar, by the surer network
        ("rarity", "f4"),
        ("opened", "i1"),  # the kind of incident
        ("open", "?"),
        ("disturbed", "?"),  # by an incident, shown or not
        ("watched", "f8"),  # NaN where the views saw nothing
    ]
)
_RULES = Rulebook(DetectionSettings()).rules


class Run(NamedTuple):
    rows: NDArray[np.void]
    weighed: NDArray[np.intp]  # the rows that the network saw
    inputs: NDArray[np.float32]  # and what it was given there


@step
def _note(row, rarity, is_weighed, case, work, outbox, inputs):
    """Returns how many rows of `inputs` were filled."""
    for event in outbox["events"][: outbox["count"]]:
        if event["status"] == lifecycle.OPEN:
            row["opened"] = event["incident"]["kind"]
    outbox["count"] = 0
    row["open"], row["disturbed"] = (
        lifecycle.is_open(case["incident"]),
        case["incident"]["kind"] != 0,
    )
    row["rarity"], row["odds"] = rarity, ORDINARY
    if rarity == ORDINARY or not is_weighed:
        return 0
    odds, weights = work["odds"], work["weights"]
    row["odds"] = max(odds[0] - weights[0]["bar"], odds[1] - weights[-1]["bar"], ORDINARY + 1)
    ratios, given = work["numbers"]["ratios"], work["scratch"]["inputs"]
    for at in range(ratios.size):
        inputs[at] = ratios[at // ratios.shape[1], at % ratios.shape[1]]
    for at in range(CONTEXT):
        inputs[ratios.size + at] = given[len(given) - CONTEXT + at]
    return 1


@kernel
def _run_series(records, rules, works, outboxes, times, values, rows, inputs):
    series, work, outbox, seen = records[0], works[0], outboxes[0], 0
    work["sample"]["key_rested"] = np.inf
    for at in range(len(times)):
        rows[at]["odds"], rows[at]["rarity"], rows[at]["watched"] = ORDINARY, ORDINARY, np.nan
        if np.isfinite(values[at]):
            watch.watch(series, rules[0], work, WATCHED, times[at], 0.0, values[at], outbox)
            rarity, case = series["rarity"], series["case"]
            seen += _note(rows[at], rarity, series["scored"], case, work, outbox, inputs[seen])
            rows[at]["open"] |= lifecycle.is_open(series["trends"]["incident"])
            rows[at]["watched"] = work["sample"]["value"] if series["scored"] else np.nan
    return seen


@kernel
def _run_key(records, rules, works, outboxes, times, fields, rows, inputs):
    group, work, outbox, seen = records[0], works[0], outboxes[0], 0
    cadence = np.median(np.diff(times))
    for at in range(len(times)):
        together.start_row(work)
        disturbed = False
        for position in range(fields.shape[1]):
            field = fields[at, position]
            disturbed |= field["disturbed"]
            if np.isfinite(field["watched"]):
                together.note(
                    group, work, position, field["watched"], field["rarity"] * 1.0, outbox["now"]
                )
        outbox["now"]["time"] = times[at]
        together.watch(
            group,
            rules[0],
            work,
            WATCHED,
            0.0,
            cadence,
            fields.shape[1],
            disturbed,
            outbox,
        )
        seen += _note(rows[at], group["rarity"], True, group["case"], work, outbox, inputs[seen])
    return seen


def run(weights: NDArray[np.void], times: Array, values: NDArray) -> Run:
    """`values` is a series or, for the joint view, rows by fields of ROW."""
    compiled, record, work, lanes = (
        (_run_series, SERIES, watch.WORK, catalogue.LANES)
        if values.ndim == 1
        else (_run_key, together.GROUP, together.GROUP_WORK, joint.LANES)
    )
    rows = np.zeros(len(times), ROW)
    inputs = np.empty((len(times), RATIOS * len(lanes.measures) + CONTEXT), np.float32)
    state = (
        np.zeros(1, record),
        _RULES,
        make_work(work, lanes, weights),
        np.zeros(1, lifecycle.OUTBOX),
    )
    seen = compiled(*state, times, values, rows, inputs)
    return Run(rows, np.flatnonzero(rows["odds"] != ORDINARY), inputs[:seen])
