"""What is known of a series through its views, and how that changes."""

import math

import numpy as np

from oddwatch.operators.engine.jit import Record, step
from oddwatch.operators.lrkde import model as lrkde
from oddwatch.operators.rules import DAY
from oddwatch.operators.tracds import regimes
from oddwatch.operators.views import (
    LEVEL,
    MEAN,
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

WARM_UP = 150  # readings
FIRST_LOOK = 16  # readings that only say where the series lies
GARBAGE_SIGMAS = 100.0
MAX_GARBAGE = 2
PROBATION = 200  # readings
TRENDING = 0.995  # the retention of a series that has left its level behind
RELEARN = 48  # readings before a view that was started afresh is used
DENSITIES = 2  # LEVEL and STEP have an LR-KDE each
WAITS = (0, 0, 2, 10, 48, 16)  # readings, for each view: longer than a fault takes to show in it
GRADUAL_WAIT = 24  # for the mean of a smooth series, whose faults build up slowly
USUAL_SIGMAS = 2.5  # of the residual, within which a series is back at its level
RANK_EDGE = 0.75  # over two deviations of the rank of independent readings
HALF_LIFE_WINDOWS = 5.0  # of extremes, which are too rare to judge from one window
LESSON_WINDOWS = 0.5
# Normal errors span about 4 of their middle two sigmas. A heavy tail spans more than this.
HEAVY = 6.0

VIEWS = np.dtype(
    [
        ("count", "i8"),  # readings learned
        ("age", "f8"),  # event seconds of learning, with gaps cut short
        ("renewal_age", "f8"),  # when the ranges of residuals are to be narrowed; or 0
        ("origin", "f8"),  # the first reading, which the others are measured from
        ("last", "f8"),
        ("resolution", "f8"),  # the smallest change seen
        ("noise", "f8"),  # the median change
        ("rank", "f8"),
        ("spread", "f8"),
        ("lessons", "f8"),  # a faded count of the incidents that the series has learned from
        ("peak_margin", "f8"),  # since the last reading outside an incident
        ("peak_square", "f8"),
        ("off_sequence", "i8"),  # readings for which a wrong regime may still go on
        ("garbage", "i8"),  # readings left out in warm-up
        ("torn", "i8"),  # readings until the shape no longer spans a gap or a fault
        ("probation", "f8"),  # 1 when the model has just been moved, falling to 0
        ("disturbed", "i8"),  # whether the last reading was an outlier
        # Of the reading in hand:
        ("x", "f8"),
        ("z", "f8"),  # its forecast error in sigmas
        ("square", "f8"),  # the strongest evidence against chance, as a squared deviate
        ("view", "i4"),  # the strangest
        ("holds", "i4"),  # whether it is strange enough to keep an incident open
        ("on_time", "i8"),  # whether it is off its forecast only as the timetable allows
        ("cluster", "i4"),  # the nearest shape
        ("usual_regime", "i4"),
        ("measures", "f8", (SHAPE + 1,)),
        ("chance", chance.CHANCE),
        ("gauges", chance.GAUGE, (DENSITIES,)),
        ("extremes", extremes.EXTREMES, (SHAPE + 1,)),
        ("shape", "f4", (patterns.DIMENSIONS,)),
        ("regime_unit", "f8"),
        ("regime_points", "f4", (2, 1)),  # the reading before, and the one in hand
        ("forecast", forecast.FORECAST),
        ("timetable", timetable.TIMETABLE),
        ("densities", lrkde.density_dtype(32), (DENSITIES,)),
        ("levels", patterns.LEVELS),
        ("shapes", patterns.SHAPES),
    ]
)


@step
def is_ready(views: Record) -> bool:
    return views["count"] >= WARM_UP


@step
def is_wild(views: Record) -> bool:
    """Whether bursts and outliers are part of this series' ordinary life."""
    seen, sigma = views["extremes"][STEP], views["gauges"][STEP]["first"]
    heavy = seen["high"] - seen["low"] >= HEAVY * (sigma[0] + sigma[1] + views["resolution"])
    return heavy or chance.is_unruly(views["chance"])


@step
def has_density(views: Record, view: int) -> bool:
    """Whether a view's density has seen enough: of forecast errors, every hour of a new cycle."""
    renewing = view == STEP and views["renewal_age"] > 0
    return not renewing and lrkde.weight(views["densities"][view]) >= RELEARN


@step
def has_been_here(views: Record) -> bool:
    """Whether an earlier incident went about as far as the reading in hand."""
    return extremes.is_within_past(views["extremes"][LEVEL], views["x"])


@step
def has_just_moved(views: Record) -> bool:
    return views["count"] <= FIRST_LOOK or views["extremes"][RANK]["count"] == 0


@step
def is_early_garbage(views: Record) -> bool:
    """Whether a reading in warm-up is so far out that only the density should see it."""
    if not FIRST_LOOK <= views["count"] < WARM_UP or views["garbage"] >= MAX_GARBAGE:
        return False
    gauge = views["gauges"][LEVEL]
    sigma = 0.5 * (gauge["first"][0] + gauge["first"][1])
    garbage = 0 < GARBAGE_SIGMAS * sigma < abs(views["origin"] + views["x"] - gauge["median"])
    views["garbage"] += garbage
    return garbage


@step
def residual(views: Record) -> float:
    return views["x"] - forecast.baseline(views["forecast"])


@step
def is_at_usual_level(views: Record) -> bool:
    """A smooth series must come closer, since one dip in its fault lasts several readings."""
    ahead = views["forecast"]
    sigmas = USUAL_SIGMAS - forecast.retention(ahead)
    return residual(views) ** 2 <= sigmas**2 * ahead["power"]


@step
def _is_gradual(views: Record) -> bool:
    """In the first days, what builds up slowly is more often the daily cycle."""
    return forecast.retention(views["forecast"]) > 0.5 and views["age"] >= 4 * DAY


@step
def learn(
    views: Record, in_order: bool, outlier: bool, gap: float, cadence: float, window: float
) -> None:
    """Learn the reading in hand. An outlier joins the densities, but widens no range."""
    views["count"] += 1
    views["age"] += gap
    count, measures = views["count"], views["measures"]
    windows = min(max(cadence / window, 1e-7), 0.1)  # that this reading takes up
    views["probation"] = max(views["probation"] - 1 / PROBATION, 0.0)
    views["lessons"] *= 1 - windows / LESSON_WINDOWS
    for view in range(SHAPE + 1 if in_order else 1):
        seen = views["extremes"][view]
        # Until shapes have formed, every one is far from the others.
        if not outlier and (view != SHAPE or count > WARM_UP):
            wait = GRADUAL_WAIT if view == MEAN and _is_gradual(views) else WAITS[view]
            extremes.learn(seen, measures[view], wait, windows * math.log(2) / HALF_LIFE_WINDOWS)
            if view == RANK and seen["count"] == 1:
                seen["low"], seen["high"] = -RANK_EDGE, RANK_EDGE
            if view == SPREAD and seen["count"] <= RELEARN:  # its own mean is still starting up
                seen["low"] = seen["high"] = measures[view]
                extremes.discard(seen)
        if view < DENSITIES:
            density = views["densities"][view]
            origin = views["origin"] if view == LEVEL else 0.0
            lrkde.learn(density, origin + measures[view], views["age"], window)
            weight = lrkde.weight(density)
            # A density that was started afresh leaves the gauge alone until it knows enough.
            if count & (7 if weight < 256 else 63) == 0 and weight >= min(seen["count"], RELEARN):
                chance.calibrate(views["gauges"][view], density)
    change = abs(views["x"] - views["last"])
    if change > 0 and count > 1:
        views["resolution"] = min(views["resolution"] or change, change)
    if not in_order:
        return

    views["noise"] = patterns.follow_median(views["noise"], change)
    held = extremes.hold_near(views["extremes"][LEVEL], views["x"], extremes.TAUGHT_RANGES)
    forecast.learn(views["forecast"], held, cadence)
    if not outlier and views["extremes"][STEP]["count"] > RELEARN:
        chance.learn(views["chance"], views["z"], views["square"])
    if outlier and views["view"] >= SHAPE:
        return
    halvings = max(windows, 1e-5)  # single-precision counts cannot grow without end
    seen = views["extremes"][SHAPE]
    familiar = seen["count"] < WARM_UP or measures[SHAPE] <= seen["high"]
    # Half of the shapes are learned, picked by the golden ratio so that no cycle's phase is missed.
    if (count & 0xFFFFFFF) * 2_654_435_769 >> 31 & 1 and familiar and not views["torn"]:
        distance = measures[SHAPE] if views["cluster"] >= 0 else math.inf
        regimes.learn(views["shapes"], views["shape"], views["cluster"], distance, 4 * halvings)
    point = views["regime_points"][1]
    cluster, distance = regimes.nearest(views["levels"], point)
    regimes.learn(views["levels"], point, cluster, distance, halvings)
    if not outlier and count % 16 == 0:
        _renew_ranges(views, cadence)


@step
def _renew_ranges(views: Record, cadence: float) -> None:
    """A cycle that is found makes residuals smaller. Their ranges follow after one whole period."""
    period = forecast.found_cycle(views["forecast"], cadence)
    if period:
        views["renewal_age"] = views["age"] + max(period, 2 * RELEARN * cadence)
        forecast.refit(views["forecast"])
        chance.restart(views["chance"])
        lrkde.clear(views["densities"][STEP])
    if period or 0 < views["renewal_age"] <= views["age"]:
        for view in (STEP, MEAN, SPREAD):
            extremes.renew(views["extremes"][view], not period)
        if not period:
            views["renewal_age"] = 0.0


@step
def pass_over(views: Record, teachable: bool) -> None:
    """Note how far a reading in an incident went."""
    for view in range(SHAPE + 1):
        extremes.note(views["extremes"][view], views["measures"][view])
    held = extremes.hold_near(views["extremes"][LEVEL], views["x"], extremes.TAUGHT_RANGES)
    forecast.learn_outlier(views["forecast"], held, teachable)
    regimes.end_sequence(views["levels"])


@step
def _move_on(views: Record, outlier: bool) -> None:
    views["disturbed"], views["last"] = outlier, views["x"]
    views["regime_points"][0, 0] = views["regime_points"][1, 0]


@step
def follow(views: Record, outlier: bool) -> None:
    """Move the short memories on. A lone spike stays out of them, and a long fault fades fast."""
    ahead, measures, seen = views["forecast"], views["measures"], views["extremes"]
    lone = outlier and not views["disturbed"] and abs(views["z"]) > chance.CLIP
    _move_on(views, outlier)
    if lone:
        return
    forecast.follow(ahead, residual(views))
    chance.follow(views["chance"], views["z"])
    views["rank"], views["spread"] = measures[RANK], measures[SPREAD]
    if outlier:
        views["rank"] = extremes.hold_near(seen[RANK], views["rank"], 0.2)
        views["spread"] = extremes.hold_near(seen[SPREAD], views["spread"], 0.3)
        if not (forecast.wanders(ahead) or forecast.retention(ahead) > TRENDING):
            ahead["mean"] = extremes.hold_near(seen[MEAN], ahead["mean"], 1.0)
            ahead["slow"] = extremes.hold_near(seen[MEAN], ahead["slow"], -0.2)
    else:
        ahead["carry"] = forecast.next_residual(ahead)


@step
def skip_edge(views: Record, learning: bool) -> None:
    """Pass a reading that the timetable explains. Only the cycles learn from it."""
    if learning:
        forecast.learn_outlier(views["forecast"], views["x"], True)
    forecast.follow(views["forecast"], residual(views))
    regimes.end_sequence(views["levels"])
    views["torn"] = patterns.DIMENSIONS
    _move_on(views, True)


@step
def resume(views: Record) -> None:
    """Start the short memories from the reading in hand, as those before it meant nothing."""
    ahead = views["forecast"]
    _move_on(views, False)
    ahead["last"] = ahead["mean"] = ahead["slow"] = residual(views) * forecast.retention(ahead)
    ahead["carry"] = forecast.next_residual(ahead)
    views["rank"] = views["extremes"][RANK]["centre"]
    views["spread"] = views["extremes"][SPREAD]["centre"]


@step
def recover(views: Record, teach: bool) -> None:
    """An incident is over. With `teach`, the ranges widen toward where it went."""
    for view in range(SHAPE + 1):
        extremes.teach(views["extremes"][view], teach)
        extremes.discard(views["extremes"][view])
    views["lessons"] += teach
    views["torn"] = patterns.DIMENSIONS  # the shape still holds the fault
    chance.rest(views["chance"])


@step
def _relearn_residuals(views: Record) -> None:
    views["probation"] = 1.0
    forecast.refit(views["forecast"])
    chance.restart(views["chance"])
    views["spread"] = abs(views["measures"][STEP])
    views["forecast"]["mean"] = 0.0
    for view in (STEP, MEAN, SPREAD):
        views["extremes"][view]["count"] = 0
    lrkde.clear(views["densities"][STEP])


@step
def accept(views: Record, offset: float, widening: float, same_spread: bool) -> None:
    """Move the model to a series that has changed for good. Its cycles are kept."""
    forecast.lift(views["forecast"], offset)
    extremes.move(views["extremes"][LEVEL], offset, widening)
    extremes.teach(views["extremes"][LEVEL], True)
    chance.move(views["gauges"][LEVEL], offset, widening)
    lrkde.clear(views["densities"][LEVEL])
    views["extremes"][RANK]["count"] = views["extremes"][SHAPE]["count"] = 0
    views["rank"], views["disturbed"], views["probation"] = 0.0, False, 1.0
    recover(views, False)
    if not same_spread:
        _relearn_residuals(views)


@step
def restart(views: Record) -> None:
    accept(views, 0.0, 0.0, True)
    views["count"] = views["garbage"] = 0
    settle(views)


@step
def settle(views: Record) -> None:
    """Start from the median of the first readings, as the very first are often rubbish."""
    views["origin"] = views["gauges"][LEVEL]["median"]
    views["noise"] = views["last"] = views["rank"] = views["extremes"][LEVEL]["count"] = 0
    views["extremes"][RANK]["count"] = 0
    _relearn_residuals(views)
    views["probation"] = 0.0
    views["resolution"] = views["regime_unit"] = views["spread"] = views["lessons"] = 0.0
    forecast.clear(views["forecast"])
    timetable.clear(views["timetable"])
    regimes.clear(views["shapes"])
    regimes.clear(views["levels"])
