"""One row of a key with several fields: from their joint score to the key's own incident."""

import numpy as np

from oddwatch.operators import drift, incidents
from oddwatch.operators.engine.jit import Record, step
from oddwatch.operators.incidents import DRIFT, INCIDENT, NONE, TRANSITION
from oddwatch.operators.rules import MUTED, WATCHED, is_wanted, pace, threshold
from oddwatch.operators.views import joint
from oddwatch.operators.views.joint import JOINT, SEQUENCE

HOLD_NATS = 4.0  # an incident lasts while the score stays this near to the limit
CONFIRMING_ROUNDS = 4  # that a field which looks odd by itself is given to say so itself
HABIT = 8.0  # a key that has had this many incidents lately learns from them
HABIT_ROUNDS = 10_000

GROUP = np.dtype(
    [("alarming_run", "i8"), ("habit", "f8"), ("incident", INCIDENT), ("joint", JOINT)]
)


@step
def watch(
    group: Record,
    rule: Record,
    muted: int,
    time: float,
    cadence: float,
    field_score: float,
    field_in_incident: bool,
    outbox: Record,
) -> float:
    """Judge the fields that have been noted, and return the score.

    A fault that one field shows by itself is that field's incident, and not also the key's.
    """
    model, incident, now = group["joint"], group["incident"], outbox["now"]
    if muted == MUTED or not joint.round_is_complete(model):
        return 0.0
    score, limit = joint.observe(model, pace(cadence)), threshold(rule, cadence)
    now["time"], now["score"] = time, score
    watched = muted == WATCHED and not field_in_incident
    alarming = watched and score >= limit
    group["alarming_run"] = group["alarming_run"] + 1 if alarming else 0
    frozen = model["count"] >= max(rule["freeze_after"], joint.WARM_UP)

    if alarming or (incident["kind"] != NONE and watched and score > limit - HOLD_NATS):
        joint.explain(model, now)
        patient = field_score > 0.5 * limit and model["view"] != SEQUENCE
        if incident["kind"] != NONE:
            incidents.go_on(incident, rule, outbox)
        elif not patient or group["alarming_run"] >= CONFIRMING_ROUNDS:
            incidents.begin(incident, TRANSITION, not is_wanted(rule, now), outbox)
            group["habit"] += 1
        if incident["kind"] != NONE and not frozen and drift.has_lasted(incident, False):
            incidents.end(incident, outbox)
            incidents.announce(incident, DRIFT, outbox)
            joint.restart(model)
        for place in range(len(now["culprits"])):
            now["culprits"][place] = 0
    elif (
        incident["kind"] != NONE and incidents.settled(incident, rule) and not model["off_sequence"]
    ):
        incidents.end(incident, outbox)

    strange = alarming or incident["kind"] != NONE
    if frozen or field_in_incident or (strange and group["habit"] < HABIT):
        joint.pass_over(model)
    else:
        joint.learn(model)
        group["habit"] *= 1 - 1 / HABIT_ROUNDS
    return score if watched else 0.0
