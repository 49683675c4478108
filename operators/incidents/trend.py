"""A series that has been moving one way for long, and further than it usually wanders.

It goes by the means of spans of three hours, a day and a week. No daily cycle moves the last two,
and the first counts the cycle as usual wander. Weakness: a trend that the series has had from
its start is its usual behaviour.
"""

import math

import numpy as np

from oddwatch.operators.engine.jit import Record, step
from oddwatch.operators.incidents import lifecycle
from oddwatch.operators.incidents.deciding import monthly_nats
from oddwatch.operators.incidents.lifecycle import ACCEPTED, INCIDENT, NONE, RECOVERED, TREND
from oddwatch.operators.rules import DAY, is_wanted

SPANS = (DAY / 8, DAY, 7 * DAY)
STEPS = 6  # between spans, that make a movement
MIN_READINGS = 6  # in a span
MIN_LEARNED, MIN_LEARNED_SECONDS = 4, 1.5 * DAY  # before the usual wander is known
MEMORY = 64  # spans
# A movement must be this many times the usual one, and more while that rests on few spans.
WANDERS, DOUBT = 4.0, 16.0
NOISES = 2.0  # and this many mean forecast errors
GOING_ON = 0.2  # of its opening rate, at which a trend still lasts

_SCALE = np.dtype(
    [
        ("ends", "f8"),
        ("sum", "f8"),
        ("readings", "f8"),
        ("known", "i8"),  # spans in a row
        ("calm", "i8"),  # those with no trend or other incident
        ("learned", "f8"),
        ("wander", "f8"),  # the mean square movement
        ("means", "f8", (2 * STEPS + 1,)),  # the newest first
    ]
)
TRENDS = np.dtype(
    [
        ("scale", "i8"),  # of the open trend
        ("opening", "f8"),  # its movement then, and the level that it left
        ("start", "f8"),
        ("scales", _SCALE, (len(SPANS),)),
        ("incident", INCIDENT),
    ]
)


@step
def movement(scale: Record) -> float:
    """Over the last steps. Each counts for at most twice the second least, so a jump is none."""
    means = scale["means"]
    net, least = means[0] - means[STEPS], 0.0
    side = 1.0 if net > 0 else -1.0
    for i in range(STEPS):
        size, as_large = side * (means[i] - means[i + 1]), 0
        for j in range(STEPS):
            as_large += side * (means[j] - means[j + 1]) >= size
        least = max(least, size if as_large >= STEPS - 1 else 0.0)
    return side * min(abs(net), 2 * STEPS * least)


@step
def _close_span(scale: Record, seconds: float, sample: Record, learning: bool) -> bool:
    """True if a span has just ended, with enough before it to judge by."""
    time, means = sample["local_time"], scale["means"]
    if scale["ends"] - seconds <= time < scale["ends"]:
        return False
    enough = scale["readings"] >= max(MIN_READINGS, 0.6 * seconds / max(sample["cadence"], 1e-9))
    scale["known"] = scale["known"] + 1 if enough and time < scale["ends"] + seconds else 0
    for i in range(len(means) - 1, 0, -1):
        means[i] = means[i - 1]
    means[0] = scale["sum"] / max(scale["readings"], 1.0)
    scale["ends"] = seconds * (np.floor(time / seconds) + 1)
    scale["sum"] = scale["readings"] = 0.0
    # Only what is older than the movement being judged counts as usual.
    scale["calm"] = min(scale["calm"] + 1, scale["known"])
    if learning and scale["calm"] > STEPS + 1:
        oldest = min(scale["calm"] - 1, 2 * STEPS)
        square = STEPS * (means[STEPS] - means[STEPS + 1]) ** 2
        square = max(square, (means[STEPS] - means[oldest]) ** 2)
        if scale["learned"] >= 2 * MIN_LEARNED and scale["wander"] > 0:
            square = min(square, WANDERS**2 * scale["wander"])
        scale["learned"] += 1
        scale["wander"] += (square - scale["wander"]) / min(scale["learned"], MEMORY)
    return scale["known"] > STEPS


@step
def watch(
    trends: Record,
    rule: Record,
    sample: Record,
    noise: float,
    is_moving: bool,
    limit: float,
    has_limits: bool,
    outbox: Record,
) -> None:
    """Take a reading in order. The finding in hand has its band. `limit` is infinite in a mute."""
    incident, now = trends["incident"], outbox["now"]
    for at in range(len(SPANS)):
        scale, seconds = trends["scales"][at], SPANS[at]
        if incident["kind"] != NONE or sample["fault_seconds"] > seconds / 2:
            scale["calm"] = -1
        if _close_span(scale, seconds, sample, not sample["frozen"]):
            moved, learned = movement(scale), scale["learned"]
            usual = math.sqrt(scale["wander"]) * (WANDERS + DOUBT / max(learned, 1.0))
            times = abs(moved) / max(usual, NOISES * noise, 4 * sample["resolution"], 1e-30)
            now["side"], now["of_rate"] = 1 if moved > 0 else -1, not has_limits
            now["measure"] = sample["value"] + sample["unit"] * (scale["means"][0] - sample["x"])
            now["usual"] = now["measure"] - sample["unit"] * moved
            now["score"] = monthly_nats(sample["cadence"]) + 1
            now["score"] += 4 * math.log(max(times, 1e-3))
            wanted = times > 1 and now["score"] >= limit and is_wanted(rule, now)
            rate = sample["unit"] * moved / (STEPS * seconds)
            left = (rule["high_limit"] if moved > 0 else rule["low_limit"]) - now["measure"]
            reached = now["time"] - seconds / 2 + left / rate if has_limits else math.nan
            now["measure"] = rate * DAY
            now["usual"] = max(reached, now["time"]) if math.isfinite(reached) else math.nan
            known = learned >= max(MIN_LEARNED, MIN_LEARNED_SECONDS / seconds)
            if incident["kind"] == NONE and known and wanted:
                trends["scale"], trends["opening"] = at, moved
                trends["start"] = scale["means"][STEPS]
                lifecycle.reveal(incident, TREND, outbox)
            elif incident["kind"] == TREND and at == trends["scale"]:
                _follow(trends, rule, is_moving, outbox)
        scale["sum"] += sample["x"]
        scale["readings"] += 1


@step
def _follow(trends: Record, rule: Record, is_moving: bool, outbox: Record) -> None:
    """It does not level off while the series or its key `is_moving` in another way."""
    means, opening = trends["scales"][trends["scale"]]["means"], trends["opening"]
    if (
        max((means[0] - means[STEPS]) / opening, (means[0] - means[2 * STEPS]) / opening / 2)
        > GOING_ON
    ):
        lifecycle.go_on(trends["incident"], rule, outbox)
        return
    is_back = (means[0] - trends["start"]) / opening < 0.5
    if is_back or not is_moving:
        trends["incident"]["last_time"] = outbox["now"]["time"]
        lifecycle.end(trends["incident"], RECOVERED if is_back else ACCEPTED, outbox)


@step
def clear(trends: Record) -> None:
    for at in range(len(SPANS)):
        scale = trends["scales"][at]
        scale["ends"] = scale["sum"] = scale["readings"] = scale["known"] = scale["learned"] = 0
