"""The fields of a key together: normal values in an abnormal combination or order.

TRACDS clusters the vector of all fields and follows its regimes. Among many noisy fields, one pair
that parts company hardly moves that vector, so each field is also held against the field that it
follows most closely.
"""

import math

import numpy as np

from oddwatch.operators.engine.jit import Record, step
from oddwatch.operators.tracds import regimes
from oddwatch.operators.views import extremes, patterns
from oddwatch.operators.views.patterns import DIMENSIONS

COMBINATION, PAIR, SEQUENCE = range(3)
WARM_UP = 300  # rounds
MEMORY = 2000.0
CLIP = 3.5  # deviations; beyond this a field is strange by itself
MIN_CORRELATION = 0.7
MIN_RESIDUAL = 0.01  # deviations, so that an exact copy may be rounded
JUMP = 4.0  # median steps
HALVINGS = 1 / 8192
ABSENT_ROUNDS = 256  # after which a round no longer waits for a field

JOINT = np.dtype(
    [
        ("count", "i8"),
        ("fields", "i8"),
        ("in_row", "i8"),  # sets of fields, as bits
        ("ever", "i8"),
        ("in_round", "i8"),
        ("awaited", "i8"),
        ("broken_rounds", "i8"),
        ("off_sequence", "i8"),  # rounds for which a wrong regime may still go on
        ("noise", "f8"),  # median distance between one point and the next
        ("view", "i4"),  # of the round in hand, as are the next three
        ("cluster", "i4"),
        ("usual", "i8"),  # the cluster that was expected, or the field furthest from its partner
        ("measures", "f8", (2,)),
        ("extremes", extremes.EXTREMES, (2,)),
        ("latest", "f8", (DIMENSIONS,)),
        ("mean", "f8", (DIMENSIONS,)),
        ("deviation", "f8", (DIMENSIONS,)),
        ("partner", "i4", (DIMENSIONS,)),
        ("slope", "f4", (DIMENSIONS,)),  # the correlation with it; 0 where there is none
        ("points", "f4", (2, DIMENSIONS)),  # the round before, and the one in hand
        ("covariance", "f8", (DIMENSIONS, DIMENSIONS)),
        ("regimes", patterns.SHAPES),
    ]
)


@step
def restart(joint: Record) -> None:
    joint["count"] = joint["extremes"][COMBINATION]["count"] = joint["extremes"][PAIR]["count"] = 0
    regimes.clear(joint["regimes"])


@step
def note(joint: Record, position: int, value: float) -> None:
    if position < DIMENSIONS:
        joint["latest"][position] = value
        joint["in_row"] |= 1 << position
        if not joint["ever"] >> position & 1:
            joint["ever"] |= 1 << position
            joint["fields"] = max(joint["fields"], position + 1)
            restart(joint)


@step
def round_is_complete(joint: Record) -> bool:
    """End a row. Fields may come in rows of their own, and are judged when each has come once."""
    row, joint["in_row"] = joint["in_row"], 0
    joint["awaited"] |= row
    first_field = joint["awaited"] & -joint["awaited"]
    if row & (joint["in_round"] | first_field) and joint["in_round"]:
        joint["broken_rounds"] += 1
        if joint["broken_rounds"] >= ABSENT_ROUNDS:
            joint["awaited"] = joint["in_round"] | row
        joint["in_round"] = 0
    joint["in_round"] |= row
    if row == 0 or joint["in_round"] != joint["awaited"]:
        return False
    joint["in_round"] = joint["broken_rounds"] = 0
    return True


@step
def _residual_deviation(joint: Record, field: int) -> float:
    return math.sqrt(max(1 - joint["slope"][field] ** 2, MIN_RESIDUAL**2))


@step
def observe(joint: Record, pace: float) -> float:
    """Score a complete round, in nats."""
    before, point, measures = joint["points"][0], joint["points"][1], joint["measures"]
    jump = 0.0
    for field in range(joint["fields"]):
        away = joint["latest"][field] - joint["mean"][field] if joint["count"] else 0.0
        before[field] = point[field]
        point[field] = min(max(away / joint["deviation"][field], -CLIP), CLIP) if away else 0.0
        jump += (point[field] - before[field]) ** 2
    jump = math.sqrt(jump)
    joint["cluster"], distance = regimes.nearest(joint["regimes"], point)
    measures[COMBINATION] = distance if joint["cluster"] >= 0 else 0.0
    measures[PAIR], loneliest = 0.0, 0
    for field in range(joint["fields"]):
        if joint["slope"][field] != 0:
            residual = point[field] - joint["slope"][field] * point[joint["partner"][field]]
            apart = abs(residual) / _residual_deviation(joint, field)
            if apart > measures[PAIR]:
                measures[PAIR], loneliest = apart, field

    score, joint["view"], joint["usual"] = 0.0, COMBINATION, joint["cluster"]
    if joint["count"] >= WARM_UP:
        for view in (COMBINATION, PAIR):
            nats = extremes.ratio_nats(joint["extremes"][view], measures[view], pace)
            if nats > score and joint["extremes"][view]["count"] >= WARM_UP // 3:
                score, joint["view"] = nats, view
        if joint["view"] == PAIR:
            joint["usual"] = loneliest
        joint["off_sequence"] = max(joint["off_sequence"] - 1, 0)
        if jump > JUMP * joint["noise"]:
            nats, usual, joint["off_sequence"] = patterns.order_nats(
                joint["regimes"], before, point, joint["noise"]
            )
            if nats > 0 and nats + pace > score:
                score, joint["view"], joint["usual"] = nats + pace, SEQUENCE, usual
    joint["noise"] = patterns.follow_median(joint["noise"], jump)
    return score


@step
def _choose_partners(joint: Record) -> None:
    covariance, deviation = joint["covariance"], joint["deviation"]
    for field in range(joint["fields"]):
        best = 0.0
        for other in range(joint["fields"]):
            scale = deviation[field] * deviation[other]
            if other != field and scale > 0:
                correlation = covariance[max(field, other), min(field, other)] / scale
                if abs(correlation) > max(abs(best), MIN_CORRELATION):
                    best, joint["partner"][field] = correlation, other
        joint["slope"][field] = min(max(best, -1.0), 1.0)


@step
def learn(joint: Record) -> None:
    count = joint["count"] = joint["count"] + 1
    share, covariance = 1 / min(count, MEMORY), joint["covariance"]
    latest, mean, deviation = joint["latest"], joint["mean"], joint["deviation"]
    for field in range(joint["fields"]):
        latest[field] -= mean[field]
        if count > WARM_UP // 10 and deviation[field] > 0:
            reach = 3 * CLIP * deviation[field]
            latest[field] = min(max(latest[field], -reach), reach)
        for other in range(field + 1):
            spread = covariance[field, other] + share * latest[field] * latest[other]
            covariance[field, other] = (1 - share) * spread
        deviation[field] = math.sqrt(covariance[field, field])
    for field in range(joint["fields"]):
        latest[field], mean[field] = (
            latest[field] + mean[field],
            mean[field] + share * latest[field],
        )
    if count % 32 == 1:
        _choose_partners(joint)
    if count > WARM_UP // 4:  # by now the deviations have settled
        for view in (COMBINATION, PAIR):
            if joint["measures"][view] > 0 and count > WARM_UP // 2:  # and the clusters
                extremes.learn(joint["extremes"][view], joint["measures"][view], 0, HALVINGS / 8)
        distance = joint["measures"][COMBINATION] if joint["cluster"] >= 0 else math.inf
        regimes.learn(joint["regimes"], joint["points"][1], joint["cluster"], distance, HALVINGS)


@step
def pass_over(joint: Record) -> None:
    regimes.end_sequence(joint["regimes"])


@step
def explain(joint: Record, now: Record) -> None:
    """Name the fields most responsible, and say what was expected of the first."""
    point, culprits, usual = joint["points"][1], now["culprits"], joint["usual"]
    first, expected, slack = usual, 0.0, 0.0
    for place in range(len(culprits)):
        culprits[place] = 0
    if joint["view"] == PAIR:
        culprits[0], culprits[1] = first + 1, joint["partner"][first] + 1
        expected = joint["slope"][first] * point[joint["partner"][first]]
        slack = joint["extremes"][PAIR]["high"] * _residual_deviation(joint, first)
    else:
        named, furthest = 0, 0.0
        for place in range(min(len(culprits), joint["fields"])):
            worst, most = 0, -1.0
            for field in range(joint["fields"]):
                away = abs(point[field] - regimes.centre(joint["regimes"], usual, field))
                if away > most and not named >> field & 1:
                    worst, most = field, away
            furthest = max(furthest, most)
            named |= 1 << worst
            culprits[place] = worst + 1 if place < 2 or most > 0.5 * furthest else 0
        first = culprits[0] - 1
        expected = regimes.centre(joint["regimes"], usual, first)
        slack = min(2 * regimes.spread(joint["regimes"], usual), 0.5 * furthest)
    deviation = joint["deviation"][first]
    now["view"], now["value"] = joint["view"], joint["latest"][first]
    now["expected"] = joint["mean"][first] + deviation * expected
    now["low"], now["high"] = (
        now["expected"] - deviation * slack,
        now["expected"] + deviation * slack,
    )
    now["measure"], now["usual"] = now["value"], now["expected"]
    now["side"] = 1 if now["value"] > now["expected"] else -1
