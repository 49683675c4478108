"""Scores a reading through every view.

A reading needs two witnesses. Some view must be *novel*: improbable under its LR-KDE, or beyond
all that it has been. And the forecast errors must be beyond *chance*. A young or heavy-tailed
series is often novel, and a restless one is often beyond chance; a healthy one is seldom both.
The score is the weaker of the two, in nats. TRACDS's views are their own witnesses, and so is great
novelty in a series whose errors are far from independent.

Weaknesses: where chance says nothing, as for a bursty series, every clear record is an incident,
and records come often while a series is young.
"""

import math

from oddwatch.operators.engine.jit import Record, step
from oddwatch.operators.lrkde import model as lrkde
from oddwatch.operators.rules import DAY
from oddwatch.operators.tracds import regimes
from oddwatch.operators.views import (
    LEVEL,
    MEAN,
    ORDER,
    RANK,
    SHAPE,
    SPREAD,
    STEP,
    chance,
    extremes,
    forecast,
    patterns,
    timetable,
)
from oddwatch.operators.views.model import (
    DENSITIES,
    RELEARN,
    WAITS,
    WARM_UP,
    has_density,
    is_ready,
    is_wild,
    residual,
)

SCALAR_VIEWS = (LEVEL, STEP, MEAN, RANK, SPREAD)
SLOW = 1 / 16  # the weight of the newest reading in rank and spread
SEVERAL_A_BIN = -0.2  # the pace of two readings in a quarter of an hour
TEAR_CADENCES = 6.0
CYCLE_PRECISION = 0.01  # of the range: no profile is more exact
GAP_CADENCES = 1.5  # a longer wait for a reading widens its forecast

# Novelty, in nats. At one reading in five minutes, the default limit is 9.06.
EDGE_NATS = 8.56  # at the edge of a view's range
RANGE_NATS = 25.0  # more for a whole range beyond it: the limit is then 2% beyond
DENSITY_DISCOUNT = 1.5  # for there being several views
CHANCE_DISCOUNT = 1.1  # and several tests of chance
ALONE_DISCOUNT = 4.0  # for novelty with no witness, in a series that chance does not describe
BETWEEN_DISCOUNT = 8.0  # for a level that is its own witness
# A wild series must go further, and further again in the views that every burst moves.
WILD_DISCOUNT = 1.0
WILD_BURST_DISCOUNT = 2.0
PROBATION_NATS = 8.0  # so must one whose model has just been moved
# Until its daily cycle could be known, a slow change may be only the sun going round.
UNSEEN_DAY_NATS = 10.0  # less the pace: the sun moves little between fast readings
UNSEEN_DAYS = 2.0
WILD_PACE = 0.3  # chance does not hold it back, so a fast one gets little allowance for its pace

QUIET = 6.0  # a squared deviate that no setting reports, so that novelty need not be worked out
JUMP = 6.0  # sigmas of the forecast error, between one regime and another
CERTAIN = 25.0  # nats; above this a score only ranks, and grows as a square root

# An incident lasts while a view stays beyond its range, or near the edge and beyond chance.
HOLD_MARGIN, WILD_HOLD_MARGIN, WANDERING_HOLD_MARGIN = 0.03, 0.15, 0.25
NEAR_EDGE = 0.13
HOLD_SQUARE = 9.0
HOLD_NATS = 3.0  # below the limit


@step
def _rank(views: Record) -> float:
    """The log odds of a reading's rank, with ties counted half."""
    density, value = views["densities"][LEVEL], views["origin"] + views["x"]
    tie = (0.01 * views["resolution"] or 1e-12 * abs(value) + 1e-50) if density["points"] else 0.0
    sides, below = 2 if tie else 1, 0.0
    for side in range(sides):
        below += lrkde.cdf(density, value + (2 * side - 1) * tie)
    count = min(lrkde.weight(density), 1500.0)
    share = (count * below / sides + 0.5) / (count + 1)
    return math.log(share / (1 - share))


@step
def _least_sigma(views: Record) -> float:
    """A rounded series is allowed its steps. A constant one has no scale but its own size."""
    if views["resolution"] > 0:
        cyclic = views["forecast"]["daily"]["trust"] * chance.width(views["gauges"][LEVEL])
        return max(chance.RESOLUTION_SIGMA * views["resolution"], CYCLE_PRECISION * cyclic)
    return min(5e-4 * abs(views["origin"]) or math.inf, abs(views["x"]) / 16)


@step
def _measure(views: Record, gap_cadences: float, pace: float) -> None:
    """Work out the views that depend on order."""
    ahead, measures, away = views["forecast"], views["measures"], residual(views)
    error = away - forecast.next_residual(ahead)
    if views["disturbed"] and abs(away - ahead["carry"]) < abs(error):
        error = away - ahead["carry"]  # a return to normal is no surprise
    stepped = error + forecast.retention(ahead) * ahead["moved"]
    if forecast.retention(ahead) > 0.8 and pace > SEVERAL_A_BIN and abs(stepped) < abs(error):
        error = stepped  # a profile has stepped to its next bin, and the series has not
    if gap_cadences > GAP_CADENCES:
        # Between a random walk's square root and a trend's straight line.
        error /= 1 + min(ahead["persistence"], 1.0) ** 2 * (gap_cadences**0.75 - 1)
    measures[STEP] = error
    measures[MEAN] = ahead["mean"] + forecast.FAST * (away - ahead["mean"])
    measures[RANK] = views["rank"] + SLOW * (_rank(views) - views["rank"])
    measures[SPREAD] = views["spread"] + SLOW * (abs(error) - views["spread"])


@step
def _margin(views: Record, view: int, least_sigma: float) -> float:
    seen, measure = views["extremes"][view], views["measures"][view]
    if view == SPREAD and measure < seen["centre"]:
        # Quiet is a matter of ratio, and no news in a series that has been idle before.
        return 0.25 * (0.9 * seen["low"] / (measure + 0.1 * seen["centre"]) - 1)
    return extremes.margin(seen, measure, 0.0 if view == RANK else least_sigma)


@step
def _novelty(views: Record, in_order: bool, least_sigma: float, pace: float, limit: float) -> float:
    """The nats of the most novel view. Also sets `view`, `holds` and `peak_margin`."""
    wild, wanders = is_wild(views), forecast.wanders(views["forecast"])
    allowance = pace
    if wild:
        allowance = min(WILD_PACE * pace, pace) - WILD_DISCOUNT - math.log1p(views["lessons"])
    allowance -= PROBATION_NATS * views["probation"]
    opening_margin = (limit - allowance - EDGE_NATS) / RANGE_NATS
    hold = max(opening_margin / 2, WILD_HOLD_MARGIN if wild else HOLD_MARGIN)
    unseen_day = max(UNSEEN_DAY_NATS - max(pace, 0.0), 0.0) * (views["age"] < UNSEEN_DAYS * DAY)
    best, away = -math.inf, residual(views) - views["forecast"]["slow"]
    for view in SCALAR_VIEWS:
        seen, measure = views["extremes"][view], views["measures"][view]
        burst_ends = view == STEP and not wanders and abs(away) < 0.5 * abs(measure)
        if (
            seen["count"] < RELEARN + 3 * WAITS[view]
            or burst_ends
            or not (in_order or view == LEVEL)
        ):
            continue
        margin, surprise = _margin(views, view, least_sigma), 0.0
        if view < DENSITIES and has_density(views, view):
            origin = views["origin"] if view == LEVEL else 0.0
            surprise = lrkde.surprise(views["densities"][view], origin + measure)
        nats = max(EDGE_NATS + RANGE_NATS * margin, surprise - DENSITY_DISCOUNT)
        of_changes = view in (STEP, SPREAD)
        nats -= WILD_BURST_DISCOUNT * (wild and of_changes)
        nats -= unseen_day * (view != STEP)
        if nats > best:
            best, views["view"] = nats, view
        views["peak_margin"] = max(views["peak_margin"], margin)

        if wanders and not of_changes:
            views["holds"] |= view == LEVEL and margin > hold + WANDERING_HOLD_MARGIN
        else:
            far = abs(measure - seen["centre"]) > 0.3 * (seen["high"] - seen["low"])
            near_edge = (far and margin > hold - NEAR_EDGE) or surprise > limit - HOLD_NATS
            views["holds"] |= near_edge and views["square"] > HOLD_SQUARE
            views["holds"] |= margin > hold and view != RANK
    return best + allowance


@step
def _pattern(views: Record, gap_cadences: float, pace: float) -> tuple[float, int]:
    """The nats of the strangest of TRACDS's views, and which that is."""
    x, gauge, shape = views["x"], views["gauges"][LEVEL], views["shape"]
    # Heights are cut off, so that a spike is a matter for the other views.
    unit = max(chance.width(gauge), 4 * views["resolution"]) or 1.0
    lowest = gauge["median"] - gauge["first"][0] - gauge["second"][0] - views["origin"]
    for i in range(len(shape) - 1):
        shape[i] = shape[i + 1]
    shape[len(shape) - 1] = min(max((x - lowest) / unit, -0.1), 1.1)
    views["cluster"], distance = regimes.nearest(views["shapes"], shape)
    views["torn"] = len(shape) if gap_cadences > TEAR_CADENCES else max(views["torn"] - 1, 0)
    whole = views["cluster"] >= 0 and not views["torn"]
    distance = views["measures"][SHAPE] = distance if whole else 0.0
    seen = views["extremes"][SHAPE]
    nats, view = 0.0, SHAPE
    if seen["count"] >= WARM_UP and distance > 0.8 * seen["high"]:
        nats = extremes.ratio_nats(seen, distance, pace)

    points, steps = views["regime_points"], views["gauges"][STEP]["first"]
    views["regime_unit"] = views["regime_unit"] or abs(x)
    regime_unit = views["regime_unit"] or 1.0
    points[1, 0] = min(max(x / regime_unit, -1e12), 1e12)
    views["off_sequence"] = max(views["off_sequence"] - 1, 0)
    # Readings with no noise change only by jumps, and their forecast errors are next to nothing.
    noise = min(views["noise"], max(steps[0], steps[1], 0.1 * views["resolution"]))
    if abs(x - views["last"]) > JUMP * noise and gap_cadences < GAP_CADENCES and is_ready(views):
        surprise, views["usual_regime"], views["off_sequence"] = patterns.order_nats(
            views["levels"], points[0], points[1], noise / regime_unit
        )
        if surprise > 0 and surprise + pace > nats:
            nats, view = surprise + pace, ORDER
        # Where jumps are usual, chance explains this one too, but not its landing between regimes.
        density = views["densities"][LEVEL]
        if lowest < x < lowest + unit and lrkde.weight(density) >= WARM_UP:
            surprise = lrkde.surprise(density, views["origin"] + x) - BETWEEN_DISCOUNT
            if surprise > nats:
                nats, view = surprise, LEVEL
    return nats, view


@step
def observe(
    views: Record,
    value: float,
    local_time: float,
    gap_cadences: float,
    in_order: bool,
    in_incident: bool,
    pace: float,
    limit: float,
) -> float:
    """Score a reading, and make it the reading in hand. A late one is scored on its level."""
    if views["count"] == 0:
        views["origin"] = value
    views["x"] = views["measures"][LEVEL] = value - views["origin"]
    views["view"], views["holds"], views["on_time"] = LEVEL, False, False
    if not in_incident:
        views["peak_margin"] = views["peak_square"] = 0.0
    least_sigma, samples = _least_sigma(views), views["extremes"][STEP]["count"]
    square = views["z"] = 0.0
    if in_order:
        forecast.move_to(views["forecast"], local_time)
        _measure(views, gap_cadences, pace)
        timetable.move_to(views["timetable"], local_time)
    if in_order and samples >= RELEARN:
        views["z"] = chance.sigmas(views["gauges"][STEP], views["measures"][STEP], least_sigma)
        square = chance.strongest(views["chance"], views["z"], QUIET)
        jump = max(abs(views["measures"][STEP]), abs(views["x"] - views["last"]))
        views["on_time"] = jump < views["timetable"]["allowed"] and abs(views["z"]) > chance.CLIP
        if views["on_time"]:
            return 0.0
    if not in_order or gap_cadences > 4 or samples < RELEARN:  # there is no forecast to speak of
        square = max(square, chance.sigmas(views["gauges"][LEVEL], value, least_sigma) ** 2)
        samples = views["extremes"][LEVEL]["count"]
    square = views["square"] = min(square, 1e300)
    views["peak_square"] = max(views["peak_square"], square)

    score = 0.25 * min(square, QUIET)
    if square > QUIET or in_incident:
        beyond_chance = chance.nats(square, samples) - CHANCE_DISCOUNT
        novelty = _novelty(views, in_order, least_sigma, pace, limit)
        if chance.is_unruly(views["chance"]) and not forecast.wanders(views["forecast"]):
            beyond_chance = max(beyond_chance, novelty - ALONE_DISCOUNT)
        score = max(score, min(beyond_chance, novelty))
    if in_order:
        nats, view = _pattern(views, gap_cadences, pace)
        views["holds"] |= nats > limit - HOLD_NATS
        if nats > score:
            # A value that is wrong in itself is better described as that than as a shape.
            views["view"] = view if score < min(limit, 0.8 * nats) else views["view"]
            score = nats
    if score > CERTAIN:
        score = math.sqrt(CERTAIN * min(score, 1e12))
    return score if is_ready(views) else 0.0
