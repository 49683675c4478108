"""One reading of one series, through the five steps: measure, compare, weigh, decide, learn."""

import math

import numpy as np

from oddwatch.operators.engine.jit import Record, step
from oddwatch.operators.engine.memory import wipe
from oddwatch.operators.incidents import deciding, lifecycle, limits, trend
from oddwatch.operators.incidents.lifecycle import NONE, RECOVERED, RESET, STUCK, TRANSITION, VALUE
from oddwatch.operators.lrkde import model as lrkde
from oddwatch.operators.rules import MUTED, WATCHED, threshold, window_seconds
from oddwatch.operators.series import findings, learning, quantity, trace
from oddwatch.operators.series import scale as scales
from oddwatch.operators.series.clock import JUMP_CADENCES, LATE, advance
from oddwatch.operators.series.quantity import ANGLE, COUNTER
from oddwatch.operators.series.scale import FIRST_READINGS, LARGEST
from oddwatch.operators.views import catalogue, change, comparison, cycles, size, weighing
from oddwatch.operators.views import sample as says
from oddwatch.operators.views.catalogue import LANES
from oddwatch.operators.views.comparison import CLEAN
from oddwatch.operators.views.sample import SAMPLE
from oddwatch.operators.views.weighing import ORDINARY

MEASURES = len(LANES.measures)
LEVEL, STEP, RUN = LANES.index["level"], LANES.index["step"], LANES.index["run"]
TEAR_CADENCES = 8.0  # a longer gap leaves the short memories meaningless

WORK = np.dtype(
    [("sample", SAMPLE), ("ordered", "f8", (FIRST_READINGS,)), *weighing.work_fields(LANES)]
)


@step
def _reach(reference: Record, lane: int, fallback: float) -> float:
    edge = reference["centre"][lane] + reference["marks"][CLEAN, lane]
    return fallback if math.isnan(edge) else edge


@step
def _take(series: Record, sample: Record, x: float, time: float) -> bool:
    """Describe a reading for the views. True if a gap comes before it."""
    scale, reference, cadence = series["scale"], series["reference"], sample["cadence"]
    sample["gap"] = abs(time - scale["time"]) / cadence if cadence > 0 else 1.0
    torn = sample["gap"] > TEAR_CADENCES or scale["count"] == 0
    sample["x"], sample["step"], sample["unit"] = x, x - scale["x"], scale["unit"]
    if torn and sample["step"]:
        sample["step"] = 1e-30  # unknown, though not a repeat
    sample["resolution"] = scales.resolution(scale, x)
    sample["high"] = _reach(reference, LEVEL, scale["high"])
    sample["low"] = -_reach(reference, LEVEL + MEASURES, -scale["low"])
    reach = scale["high"] - scale["low"]
    largest = max(_reach(reference, STEP, reach), _reach(reference, STEP + MEASURES, reach))
    sample["largest_step"] = 1.5 * largest
    sample["count"], sample["age"] = scale["count"], scale["age"]
    scale["x"], scale["time"] = x, time
    return torn


@step
def _weigh(series: Record, work: Record) -> float:
    reference, sample = series["reference"], work["sample"]
    resolution, waited = sample["resolution"], 1 - 1 / max(sample["gap"], 1.0)
    wariness = series["case"]["wariness"]
    rarity = weighing.weigh(reference, work, resolution, waited, sample["cadence"], wariness)
    if rarity == ORDINARY:
        return rarity
    disturbed = series["case"]["incident"]["kind"] != NONE
    rarity = size.raised(rarity, reference, work["values"], resolution, disturbed)
    if series["scale"]["small_step"] == 0:  # a constant can only be judged against its own size
        rarity = min(rarity, 0.1 + 2 * math.log1p(abs(sample["x"])))
    return rarity


@step
def _decide(series: Record, rule: Record, work: Record, limit: float, outbox: Record) -> bool:
    """Begin, extend or end the series' incident. True if it has just ended."""
    case, reference, sample, now = (
        series["case"],
        series["reference"],
        work["sample"],
        outbox["now"],
    )
    traits, values = work["traits"], work["values"]
    if case["incident"]["kind"] != STUCK:
        verdict = deciding.judge(
            case, rule, reference, work, sample["resolution"], limit, sample["cadence"], outbox
        )
        if verdict != deciding.OUTLYING:
            return verdict == deciding.ENDED
        if case["readings"] == 1:  # a fault that is noise has many ordinary readings
            for lane in (STEP, STEP + MEASURES):
                deciding.hold_by(case, reference, lane, 2 * sample["resolution"])
    elif sample["step"]:  # the jump with which a sensor comes back belongs to the same fault
        now["score"] = 0.0
        deciding.close(case, RECOVERED, outbox)
        return True

    what = traits["says"][case["lead"]]
    if case["incident"]["kind"] == NONE and what in (says.MEAN, says.STAY, says.LOUD):
        # Such a fault is seen late, when the forecast has already followed it.
        expected = min(max(series["expectation"]["x"], sample["low"]), sample["high"])
        series["expectation"]["x"] = expected
        findings.band(series, expected, now)
    is_shape = what == says.SHAPE and now["low"] <= now["value"] <= now["high"]
    kind = STUCK if what == says.STUCK else TRANSITION if is_shape or what == says.ORDER else VALUE
    findings.explain(series, sample, values, case["lead"], what, now)
    reach = series["quantity"]["span"] * sample["unit"] * (sample["high"] - sample["low"])
    deciding.count(case, rule, kind, limit, sample["cadence"], sample["local_time"], reach, outbox)
    return False


@step
def _outlast(series: Record, work: Record, expected: float, outbox: Record) -> None:
    """Follow an incident that is kept from learning, and accept it if it will not end."""
    case, sample, lasting = series["case"], work["sample"], series["lasting"]
    time, wander = outbox["now"]["time"], learning.usual_wander(series)
    learning.follow(
        lasting, case["readings"], time, series["change"]["mean_16"], sample["x"] - expected, wander
    )
    if case["incident"]["kind"] == STUCK or sample["frozen"]:
        return
    run = series["repeats"]["run"]
    varies = series["scale"]["small_step"] > 0
    if varies and run >= learning.PATIENCE_READINGS / 2 and run > 3 * case["holding"][RUN]:
        # A value that is wrong and never changes is a stuck sensor, and no new level.
        now, was_open = outbox["now"], lifecycle.is_open(case["incident"])
        lifecycle.end(case["incident"], RECOVERED, outbox)
        case["lead"], now["score"] = RUN, case["incident"]["peak_score"]
        findings.explain(
            series, sample, work["values"], case["lead"], work["traits"]["says"][RUN], now
        )
        lifecycle.begin(case["incident"], STUCK, now)
        if was_open:
            lifecycle.reveal(case["incident"], STUCK, outbox)
    elif learning.is_due(series, sample, time):
        learning.accept(series, sample, work["traits"], outbox)


@step
def _step(
    series: Record, rule: Record, work: Record, x: float, time: float, limit: float, outbox: Record
) -> None:
    """The five steps, for a reading that is in order. `limit` is infinite where none may open."""
    scale, case, sample, now = series["scale"], series["case"], work["sample"], outbox["now"]
    lasting, disturbed = series["lasting"], case["incident"]["kind"] != NONE
    was_aside = case["set_aside"] != 0
    sample["fault_seconds"] = was_aside * case["readings"] * sample["cadence"]
    torn = _take(series, sample, x, time)
    if torn:
        catalogue.restart(series, sample, x)
    catalogue.measure(series, sample, work["values"])
    if not disturbed:
        series["expectation"]["x"] = x - sample["error"]
        series["expectation"]["part"] = series["cycles"]["part"]
    expected = findings.expected_x(series, disturbed and cycles.is_strong(series["cycles"]))
    findings.band(series, expected, now)

    rarity = _weigh(series, work)
    young = not scales.is_ready(scale)
    judged = not young and not lasting["grace"]
    series["rarity"] = rarity if judged else ORDINARY
    now["score"] = deciding.score(series["rarity"], sample["cadence"])
    ended = False
    if judged and limit < math.inf and (disturbed or series["rarity"] > -15):
        ended = _decide(series, rule, work, limit, outbox)
    series["score"] = now["score"]

    faulty = case["set_aside"] != 0 or (ended and was_aside)
    restarts = ended and was_aside
    if young:
        faulty = restarts = scales.ranges_out(scale, x) > scales.SUSPECT
    if case["incident"]["kind"] != NONE:
        _outlast(series, work, expected, outbox)
    scales.note_step(scale, 0.0 if torn else sample["step"])
    scale["count"] += young and faulty
    if not (faulty or sample["frozen"]):
        gap = min(sample["gap"], JUMP_CADENCES) * sample["cadence"]
        scale["count"], scale["age"] = scale["count"] + 1, scale["age"] + gap
        sample["count"], sample["age"] = scale["count"], scale["age"]
        catalogue.learn(series, sample)
        learning.look_back(series, work["traits"])
    deciding.relax(case)
    lasting["grace"] -= lasting["grace"] > 0
    window_readings = sample["window"] / max(sample["cadence"], 1e-3)
    comparison.learn(
        series["reference"],
        work["traits"],
        work["values"],
        faulty,
        ended,
        window_readings,
        sample["frozen"] != 0,
    )
    if restarts:
        calm = case["incident"]["calm"] >= 4 and not young
        now_at = change.last_four(series["change"], x) if calm else x
        if young:
            now_at = scale["x"] = x - sample["step"]
        catalogue.restart(series, sample, now_at)


@step
def _judge_late(series: Record, rule: Record, work: Record, limit: float, outbox: Record) -> None:
    """A reading from the past is judged by its level, and only the density learns it."""
    scale, case, sample, now = series["scale"], series["case"], work["sample"], outbox["now"]
    reference, watched = series["reference"], min(max(now["value"], -LARGEST), LARGEST)
    if series["quantity"]["sort"] == ANGLE:
        watched = scale["origin"] + quantity.wrapped(watched - scale["origin"])
    if scales.is_ready(scale):
        x = work["values"]["level"] = scales.to_x(scale, watched)
        sample["resolution"], base = scales.resolution(scale, x), now["value"] - watched
        series["rarity"] = size.of_level(reference, work["values"], sample["resolution"])
        now["score"] = series["score"] = deciding.score(series["rarity"], sample["cadence"])
        base += scale["origin"]
        now["expected"] = now["usual"] = base + scale["unit"] * reference["centre"][LEVEL]
        now["high"] = base + scale["unit"] * _reach(reference, LEVEL, scale["high"])
        now["low"] = base - scale["unit"] * _reach(reference, LEVEL + MEASURES, -scale["low"])
        now["measure"], now["says"], now["of_rate"] = now["value"], says.VALUE, False
        now["side"] = 1 if now["value"] > now["expected"] else -1
        if now["score"] >= limit:
            if case["incident"]["kind"] == NONE:
                lead = LEVEL if now["side"] > 0 else LEVEL + MEASURES
                deciding.take_lead(case, reference, work["traits"], lead, sample["resolution"])
            deciding.count(
                case,
                rule,
                VALUE,
                limit,
                sample["cadence"],
                sample["local_time"],
                0.0,
                outbox,
            )
    if series["rarity"] < 0 and not sample["frozen"]:
        lrkde.learn(series["level"]["density"], watched, scale["age"], sample["window"])


@step
def end_all(series: Record, how: int, outbox: Record) -> None:
    deciding.close(series["case"], how, outbox)
    lifecycle.end(series["trends"]["incident"], how, outbox)
    lifecycle.end(series["limits"]["incident"], how, outbox)


@step
def _start_over(series: Record, outbox: Record) -> None:
    """The series has turned out to be another kind of quantity."""
    deciding.close(series["case"], RESET, outbox)
    lifecycle.end(series["trends"]["incident"], RESET, outbox)
    lrkde.clear(series["level"]["density"])
    if series["scale"]["kept"] >= FIRST_READINGS:
        catalogue.clear(series)
        trend.clear(series["trends"])
        series["scale"]["kept"] = series["scale"]["count"] = 0


@step
def watch(
    series: Record,
    rule: Record,
    work: Record,
    muted: int,
    time: float,
    utc_offset: float,
    value: float,
    outbox: Record,
) -> None:
    clock, scale, sort = series["clock"], series["scale"], series["quantity"]
    sample, now, points = work["sample"], outbox["now"], series["trace"]["points"]
    in_order = advance(clock, time) != LATE
    outbox["late"] += not in_order
    series["value"], series["score"], series["rarity"] = value, 0.0, ORDINARY
    series["scored"] = False
    wipe(now)  # it was another series' finding
    now["time"], now["value"] = time, value
    now["expected"] = now["low"] = now["high"] = math.nan
    held, cadence = min(max(value, -LARGEST), LARGEST), clock["cadence"]
    if muted != WATCHED:
        end_all(series, lifecycle.MUTED, outbox)
    if muted == MUTED:
        sort["before"], sort["time"] = held, time
        return
    if in_order and quantity.recognise(sort, rule["measure"], held, clock["count"] == 1):
        _start_over(series, outbox)

    limit = threshold(rule, cadence) if muted == WATCHED else math.inf
    sample["cadence"], sample["window"] = cadence, window_seconds(rule, cadence)
    sample["local_time"] = time + utc_offset
    sample["frozen"] = scale["count"] >= max(rule["freeze_after"], scales.WARM_UP)
    # This reading alone or, when it is the last of the first ones, all of those.
    steps = int(in_order)
    if in_order and scale["kept"] < FIRST_READINGS:
        steps = _keep(series, rule, work, held, time)
    elif not in_order and sort["sort"] != COUNTER:
        _judge_late(series, rule, work, limit, outbox)
    for at in range(steps):
        sample["rehearsed"] = steps > 1
        when, read = (points[at]["time"], points[at]["value"]) if steps > 1 else (time, held)
        usual_step = scale["unit"] * _reach(series["reference"], STEP, 0.0) * 1.5
        sample["value"] = quantity.convert(sort, read, when, cadence, scale["origin"], usual_step)
        if math.isnan(sample["value"]):
            continue
        x, sample["local_time"] = scales.to_x(scale, sample["value"]), when + utc_offset
        if not scales.is_ready(scale) and scales.ranges_out(scale, x) > scales.GARBAGE:
            scale["count"] += 1
            continue
        _step(series, rule, work, x, when, limit, outbox)
        series["scored"] = True
        noise = series["spread"]["usual"]
        moving = learning.is_stirred(sample) or (
            sample["fault_seconds"] > 0
            and series["lasting"]["steady"] < learning.PATIENCE_READINGS / 2
        )
        trend.watch(
            series["trends"], rule, sample, noise, moving, limit, sort["sort"] != COUNTER, outbox
        )
    if steps > 1:
        series["trace"]["kept"] = 0
        for at in range(trace.BEFORE):
            points[at] = points[at + trace.DURING]
            points[at]["band"][0] = points[at]["band"][1] = points[at]["band"][2] = math.nan
        series["trace"]["count"] = trace.BEFORE

    if muted == WATCHED and (
        rule["low_limit"] > -math.inf
        or rule["high_limit"] < math.inf
        or series["limits"]["incident"]["kind"]
    ):
        limits.watch(series["limits"], rule, max(limit, series["score"]), outbox)
    if steps <= 1 and scale["kept"] >= FIRST_READINGS:
        troubled = (
            lifecycle.is_open(series["case"]["incident"])
            or series["limits"]["incident"]["kind"] != NONE
        )
        trace.add(series["trace"], now, scale["unit"] or 1.0, troubled)


@step
def _keep(series: Record, rule: Record, work: Record, value: float, time: float) -> int:
    """Keep one of the first readings. Returns how many are to be gone over now."""
    scale, sort, sample = series["scale"], series["quantity"], work["sample"]
    point = series["trace"]["points"][scale["kept"]]
    point["time"], point["value"] = time, value
    scale["kept"] += 1
    watched = quantity.convert(sort, value, time, sample["cadence"], 180.0, 0.0)
    lrkde.learn(series["level"]["density"], watched, scale["age"], sample["window"])
    if scale["kept"] < FIRST_READINGS:
        return 0
    points = series["trace"]["points"]
    scales.settle(scale, sort, rule["measure"], points, sample["cadence"], work["ordered"])
    if sort["sort"] == ANGLE:
        lrkde.clear(series["level"]["density"])
    comparison.clear(series["reference"], work["traits"])
    return FIRST_READINGS
