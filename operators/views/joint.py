"""The fields of a key together: normal values in an abnormal combination or order.

TRACDS clusters the vector of all fields and follows its regimes. Among many noisy fields, one pair
that parts company hardly moves that vector, so each field is also held against the field that it
follows most closely.
"""

import math

import numpy as np

from oddwatch.operators.engine.jit import Record, step
from oddwatch.operators.tracds import regimes
from oddwatch.operators.views import order
from oddwatch.operators.views.comparison import Lanes
from oddwatch.operators.views.sample import ORDER, SHAPE, VALUE, Measure

# The last three are of the fields' own scores, which may be unusual together though none is alone.
LANES = Lanes(
    [
        Measure("combination", SHAPE, floor=0.1, instant=True),
        Measure("combination_8", SHAPE, floor=0.1),
        Measure("pair", SHAPE, floor=0.3, instant=True),
        Measure("pair_8", SHAPE, floor=0.3),
        Measure("sequence", ORDER, floor=2.0),
        Measure("unrest", VALUE, floor=0.5),
        Measure("unrest_8", VALUE, floor=0.2),
        Measure("unrest_32", VALUE, floor=0.1, slow=True),
    ]
)
PAIR, PAIR_8, SEQUENCE = (LANES.index[name] for name in ("pair", "pair_8", "sequence"))
DIMENSIONS = 16  # the fields that are seen together
WARM_UP = 300  # rounds
SETTLING = 75  # of them, before the deviations can be trusted
MEMORY = 2000.0
CLIP = 3.5  # deviations; beyond this a field is strange by itself
MIN_CORRELATION = 0.7
MIN_RESIDUAL = 0.01  # deviations, so that an exact copy may be rounded
JUMP = 4.0  # median steps
HALVINGS = 1 / 8192
ABSENT_ROUNDS = 64  # after which a round no longer waits for a field

JOINT = np.dtype(
    [
        ("count", "i8"),
        ("fields", "i8"),
        ("in_row", "i8"),  # sets of fields, as bits
        ("in_round", "i8"),
        ("awaited", "i8"),
        ("broken_rounds", "i8"),
        ("noise", "f8"),  # median distance between one point and the next
        ("distance", "f8"),  # of the round in hand, as are the next four
        ("cluster", "i4"),
        ("usual", "i4"),  # the cluster that should have come
        ("loneliest", "i8"),  # the field furthest from its partner
        ("unrest", "f8"),
        ("means", "f8", (4,)),  # of the smoothed measures
        ("latest", "f8", (DIMENSIONS,)),
        ("mean", "f8", (DIMENSIONS,)),
        ("deviation", "f8", (DIMENSIONS,)),
        ("partner", "i4", (DIMENSIONS,)),
        ("slope", "f4", (DIMENSIONS,)),  # the correlation with it; 0 where there is none
        ("points", "f4", (2, DIMENSIONS)),  # the round before, and the one in hand
        ("covariance", "f8", (DIMENSIONS, DIMENSIONS)),
        ("regimes", regimes.regimes_dtype(32, DIMENSIONS)),
    ]
)


@step
def start_afresh(joint: Record) -> None:
    joint["count"] = 0
    regimes.clear(joint["regimes"])


@step
def note(joint: Record, position: int, value: float, unrest: float) -> None:
    joint["unrest"] += unrest
    if position < DIMENSIONS:
        joint["latest"][position] = value
        joint["in_row"] |= 1 << position
        if not joint["awaited"] >> position & 1:
            joint["awaited"] |= 1 << position
            joint["fields"] = max(joint["fields"], position + 1)
            start_afresh(joint)


@step
def round_is_complete(joint: Record) -> bool:
    """End a row. Fields may come in rows of their own, and are judged when each has come once."""
    row, joint["in_row"] = joint["in_row"], 0
    first_field = joint["awaited"] & -joint["awaited"]
    if row & (joint["in_round"] | first_field) and joint["in_round"]:
        joint["broken_rounds"] += 1
        if joint["broken_rounds"] >= ABSENT_ROUNDS:
            joint["awaited"] = joint["in_round"] | row
            start_afresh(joint)
        joint["in_round"], joint["unrest"] = 0, 0.0
    joint["in_round"] |= row
    if row == 0 or joint["in_round"] != joint["awaited"]:
        return False
    joint["in_round"] = joint["broken_rounds"] = 0
    return True


@step
def _residual_deviation(joint: Record, field: int) -> float:
    return math.sqrt(max(1 - joint["slope"][field] ** 2, MIN_RESIDUAL**2))


@step
def measure(joint: Record, fields: int, out: Record) -> None:
    """Of a complete round."""
    before, point, means = joint["points"][0], joint["points"][1], joint["means"]
    jump = pair = 0.0
    for field in range(joint["fields"]):
        away = joint["latest"][field] - joint["mean"][field] if joint["count"] else 0.0
        before[field] = point[field]
        point[field] = min(max(away / joint["deviation"][field], -CLIP), CLIP) if away else 0.0
        jump += (point[field] - before[field]) ** 2
    for field in range(joint["fields"]):
        if joint["slope"][field] != 0:
            residual = point[field] - joint["slope"][field] * point[joint["partner"][field]]
            apart = abs(residual) / _residual_deviation(joint, field)
            if apart > pair:
                pair, joint["loneliest"] = apart, field
    joint["cluster"], joint["distance"] = regimes.nearest(joint["regimes"], point)
    distance, jump = joint["distance"] if joint["cluster"] >= 0 else 0.0, math.sqrt(jump)
    unrest, joint["unrest"] = joint["unrest"] / math.sqrt(fields), 0.0
    means[0] += (distance - means[0]) / 6
    means[1] += (pair - means[1]) / 6
    means[2] += (unrest - means[2]) / 6
    means[3] += (unrest - means[3]) / 24
    # Until clusters have formed, every point is far from them.
    formed = 0.0 if joint["count"] > WARM_UP // 2 else math.nan
    out["combination"], out["combination_8"] = distance + formed, means[0] + formed
    out["pair"], out["pair_8"], out["sequence"] = pair + formed, means[1] + formed, formed
    out["unrest"], out["unrest_8"], out["unrest_32"] = (
        unrest + formed,
        means[2] + formed,
        means[3] + formed,
    )
    if joint["count"] >= WARM_UP and jump > JUMP * joint["noise"]:
        out["sequence"], joint["usual"] = order.order_nats(
            joint["regimes"], before, point, joint["noise"], 1.0
        )
    joint["noise"] = order.follow_median(joint["noise"], jump)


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
    if count > SETTLING:
        regimes.learn(
            joint["regimes"], joint["points"][1], joint["cluster"], joint["distance"], HALVINGS
        )


@step
def restart(joint: Record) -> None:
    """Empty the short memories, after a fault."""
    regimes.end_sequence(joint["regimes"])
    for at in range(len(joint["means"])):
        joint["means"][at] = 0.0


@step
def explain(joint: Record, lane: int, pair_reach: float, now: Record) -> None:
    """Name the fields most responsible, and say what was expected of the first."""
    point, culprits, usual = (
        joint["points"][1],
        now["culprits"],
        max(joint["usual"] if lane == SEQUENCE else joint["cluster"], 0),
    )
    first, expected, slack = joint["loneliest"], 0.0, 0.0
    for place in range(len(culprits)):
        culprits[place] = 0
    if lane in (PAIR, PAIR_8):
        culprits[0], culprits[1] = first + 1, joint["partner"][first] + 1
        expected = joint["slope"][first] * point[joint["partner"][first]]
        slack = pair_reach * _residual_deviation(joint, first)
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
    now["says"], now["of_rate"], now["value"] = SHAPE, False, joint["latest"][first]
    now["expected"] = joint["mean"][first] + deviation * expected
    now["low"], now["high"] = (
        now["expected"] - deviation * slack,
        now["expected"] + deviation * slack,
    )
    now["measure"], now["usual"] = now["value"], now["expected"]
    now["side"] = 1 if now["value"] > now["expected"] else -1
