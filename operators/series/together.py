"""One row of a key with several fields, through the same five steps as a reading of a series."""

import math

import numpy as np

from oddwatch.operators.engine.jit import Record, step
from oddwatch.operators.incidents import deciding, lifecycle, precedents
from oddwatch.operators.incidents.lifecycle import ACCEPTED, FINDING, NONE, TRANSITION
from oddwatch.operators.rules import MUTED, WATCHED, threshold, window_seconds
from oddwatch.operators.series import learning
from oddwatch.operators.views import comparison, joint, weighing
from oddwatch.operators.views.comparison import FOURTH
from oddwatch.operators.views.joint import JOINT, LANES, PAIR
from oddwatch.operators.views.sample import VALUE
from oddwatch.operators.views.weighing import ORDINARY

UNREST_RARITY = -3.0  # a field adds to its key's unrest from here on
MOST_UNREST = 4.0
AGREEMENT = 2.4  # the unrest at which a key is as rare as once a month
FIELDS_POWER = 2.0  # above 1, since the fields of a key differ in how often they are rare

GROUP = np.dtype(
    [
        ("rarity", "f8"),
        ("unrest", "f8"),  # of the last round
        ("was_faulty", "i8"),
        ("lasting", learning.LASTING),
        ("case", deciding.case_dtype(LANES)),
        ("joint", JOINT),
        ("reference", LANES.reference),
    ]
)
# Scratch for one row.
GROUP_WORK = np.dtype(
    [
        ("rarity", "f8", (4,)),  # of its strangest fields, which `strangest` names
        ("strangest", FINDING),
        *weighing.work_fields(LANES),
    ]
)


@step
def start_row(work: Record) -> None:
    for place in range(len(work["rarity"])):
        work["rarity"][place], work["strangest"]["culprits"][place] = UNREST_RARITY, 0


@step
def note(
    group: Record, work: Record, position: int, value: float, rarity: float, now: Record
) -> None:
    """Take one field of the row. `now` has its reading and band."""
    joint.note(group["joint"], position, value, min(max(rarity - UNREST_RARITY, 0.0), MOST_UNREST))
    ranked, strangest, culprit = work["rarity"], work["strangest"], position + 1
    if rarity > ranked[0]:
        strangest["value"], strangest["expected"] = now["value"], now["expected"]
        strangest["low"], strangest["high"] = now["low"], now["high"]
    for place in range(len(ranked)):
        if rarity > ranked[place]:
            ranked[place], rarity = rarity, ranked[place]
            strangest["culprits"][place], culprit = culprit, strangest["culprits"][place]


@step
def _explain(group: Record, work: Record, outbox: Record) -> None:
    lane, reference, now = group["case"]["lead"], group["reference"], outbox["now"]
    if work["traits"]["says"][lane] == VALUE and work["strangest"]["culprits"][0]:
        time, score = now["time"], now["score"]
        outbox["now"] = work["strangest"]
        now["time"], now["score"], now["says"] = time, score, VALUE
        now["measure"], now["usual"] = now["value"], now["expected"]
        now["side"] = 1 if now["value"] > now["expected"] else -1
    else:
        reach = reference["centre"][PAIR] + reference["marks"][FOURTH, PAIR]
        joint.explain(group["joint"], lane, reach, now)


@step
def watch(
    group: Record,
    rule: Record,
    work: Record,
    muted: int,
    utc_offset: float,
    cadence: float,
    fields: int,
    fields_in_incident: bool,
    outbox: Record,
) -> None:
    """Judge the fields that have been noted, at the time of the finding in hand.

    A fault that a field shows by itself is that field's incident, and not also the key's.
    """
    model, case, reference, now = group["joint"], group["case"], group["reference"], outbox["now"]
    incident, lasting, traits, values = (
        case["incident"],
        group["lasting"],
        work["traits"],
        work["values"],
    )
    group["rarity"] = ORDINARY
    if muted != WATCHED:
        deciding.close(case, lifecycle.MUTED, outbox)
    if muted == MUTED or not joint.round_is_complete(model):
        return
    if model["count"] == 0:
        deciding.close(case, lifecycle.RESET, outbox)
        comparison.clear(reference, traits)
    if group["was_faulty"] and incident["kind"] == NONE and not fields_in_incident:
        joint.restart(model)
    joint.measure(model, fields, values)
    group["unrest"] = values["unrest"] if model["count"] >= joint.WARM_UP // 2 + 1 else 0.0
    rarest = (work["rarity"][0] - math.log(fields) - UNREST_RARITY) / MOST_UNREST
    rarest = min(max(rarest, 0.0), 1.0)
    rarity = weighing.weigh(reference, work, 0.0, rarest, cadence, case["wariness"])
    deciding.relax(case)
    if model["count"] >= joint.WARM_UP and muted == WATCHED:
        group["rarity"] = rarity
    now["score"], limit = deciding.score(group["rarity"], cadence), threshold(rule, cadence)

    was_aside, frozen = (
        case["set_aside"],
        model["count"] >= max(rule["freeze_after"], joint.WARM_UP),
    )
    verdict = deciding.ORDINARY
    if incident["kind"] != NONE or not fields_in_incident:
        verdict = deciding.judge(case, rule, reference, work, 0.0, limit, cadence, outbox)
    if verdict == deciding.OUTLYING:
        _explain(group, work, outbox)
        deciding.count(
            case, rule, TRANSITION, limit, cadence, now["time"] + utc_offset, 0.0, outbox
        )
    if incident["kind"] != NONE:
        learning.follow(lasting, case["readings"], now["time"], 0.0, 0.0, 0.0)
        if learning.has_lasted(lasting, case["readings"], now["time"], False, 0.0, False) and not (
            frozen or precedents.is_known_fault(case["precedents"])
        ):
            was_open = lifecycle.is_open(incident)
            deciding.close(case, ACCEPTED, outbox)
            _explain(group, work, outbox)
            if was_open:
                now["score"] = incident["peak_score"]
                lifecycle.announce_drift(incident, outbox)
            joint.start_afresh(model)
            return

    ended = verdict == deciding.ENDED
    faulty = bool(case["set_aside"] or (ended and was_aside) or fields_in_incident)
    window = window_seconds(rule, cadence) / max(cadence, 1e-3)
    comparison.learn(reference, traits, values, faulty, ended, window, frozen)
    if not (faulty or frozen):
        joint.learn(model)
    group["was_faulty"] = faulty


@step
def key_rarity(group: Record, rarest_field: float, fields: int) -> float:
    """Of the key as a whole. The more fields it has, the more often one of them is rare.

    Fields that agree make up for that. They may be copies, so they count for no more than one.
    """
    alone = rarest_field - FIELDS_POWER * math.log(fields)
    agreed = min(group["unrest"] - AGREEMENT, max(rarest_field, 0.0))
    return max(alone, agreed, group["rarity"])
