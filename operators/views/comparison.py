"""Compares each measure with its own past, which removes its units.

The past is the highest value in each of up to 16 blocks, which grow until they span the window.
A fault takes a single block however long it lasts, and the blocks are ranked. So one great event
does not deafen a series, while what a series does often is soon known.

A signed measure has two lanes, the second for its negative, so only highs need be kept.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from oddwatch.operators.engine.jit import Record, step
from oddwatch.operators.views.sample import Measure

STRETCH = 16  # readings, whose highs join the past together
STRETCHES = 8  # that count as recent
# Stretches wait this long to join, so that a measure cannot vouch for its own rise.
WAIT, SLOW_WAIT = 2, 7
BLOCKS, RANKS = 16, 4
MIN_STRETCHES = 3  # before a lane is used
RANGE_FLOOR = 0.02  # of a lane's reach: a difference that means nothing

# What a measure is held against. BODY is the mean high of a stretch.
BODY, FIRST, SECOND, FOURTH, RECENT, CHART, OFTEN, SELDOM, CLEAN = range(9)
MARKS = 9
SHARES = (0.12, 0.02)  # of the stretches, that pass OFTEN and SELDOM
CHART_SHARE = 0.2
GATE = 1.05  # times a mark that is seldom passed


class Lanes:
    """The layout of some measures: the signed ones, the others, and the signed ones negated."""

    def __init__(self, measures: Sequence[Measure]) -> None:
        self.measures = sorted(measures, key=lambda each: not each.signed)
        self.lanes = self.measures + [each for each in self.measures if each.signed]
        count, lanes = len(self.measures), len(self.lanes)
        names = [each.name for each in self.measures]
        self.index = {name: at for at, name in enumerate(names)}
        # Views write by name, and the comparison reads the same bytes as an array.
        self.values = np.dtype(
            {
                "names": ["lanes", *names],
                "formats": [("f4", (lanes,)), *["f4"] * count],
                "offsets": [0, *range(0, 4 * count, 4)],
            }
        )
        self.traits = np.zeros(
            1,
            [
                ("lanes", "i8"),  # as numbers that the compiler cannot see, so that loops vectorise
                ("measures", "i8"),
                ("floor", "f4", (lanes,)),
                ("plain", "f4", (lanes,)),
                ("in_units", "f4", (lanes,)),
                ("slow", "i4", (lanes,)),
                ("instant", "i4", (lanes,)),
                ("says", "i4", (lanes,)),
            ],
        )
        self.traits[0] = (
            lanes,
            count,
            [each.floor or 0.0 for each in self.lanes],
            [each.plain for each in self.lanes],
            [each.floor is None for each in self.lanes],
            [each.slow for each in self.lanes],
            [each.instant for each in self.lanes],
            [each.says for each in self.lanes],
        )
        self.numbers = np.dtype(
            [("by_lane", "f4", (MARKS + 1, lanes)), ("ratios", "f4", (MARKS + 1, count))]
        )
        self.reference = np.dtype(
            [
                ("readings", "i4"),  # in the open stretch
                ("faulty", "i4"),  # a bit for each stretch, the open one lowest
                ("stretches", "i8"),
                ("gate", "f4", (lanes,)),  # below this in every lane, a reading is ordinary
                ("high", "f4", (lanes,)),  # of the open stretch
                ("sum", "f4", (lanes,)),
                ("count", "f4", (lanes,)),
                ("centre", "f4", (lanes,)),
                ("body", "f4", (lanes,)),
                ("quantiles", "f4", (len(SHARES), lanes)),
                ("clean", "f4", (lanes,)),  # the fading highest outside faults
                ("learned", "f4", (lanes,)),  # stretches
                ("marks", "f4", (MARKS, lanes)),  # as distances from the centre; NaN until known
                ("recent", "f4", (STRETCHES, lanes)),
                ("doublings", "i4"),  # a block holds 2 to this power of stretches
                ("filled", "i4"),  # stretches in the open block
                ("blocks", "i4"),  # that are closed
                ("next", "i4"),
                ("open", "f4", (lanes,)),
                ("ranked", "f4", (RANKS, lanes)),
                ("highs", "f4", (BLOCKS, lanes)),
            ]
        )


@step
def _higher(a: Any, b: Any) -> Any:
    """`b` if `a` is NaN."""
    return a if a > b else b


@step
def _lower(a: Any, b: Any) -> Any:
    return a if a < b else b


@step
def clear(reference: Record, traits: Record) -> None:
    reference["readings"] = reference["faulty"] = reference["stretches"] = 0
    for lane in range(traits["lanes"]):
        clear_lane(reference, lane)
    reference["doublings"] = reference["filled"] = reference["blocks"] = reference["next"] = 0


@step
def clear_lane(reference: Record, lane: int) -> None:
    reference["gate"][lane], reference["high"][lane] = math.inf, -math.inf
    reference["sum"][lane] = reference["count"][lane] = reference["learned"][lane] = 0.0
    reference["centre"][lane] = reference["body"][lane] = 0.0
    for row in range(BLOCKS):
        reference["marks"][row % MARKS, lane] = math.nan
        reference["recent"][row % STRETCHES, lane] = -math.inf
        reference["ranked"][row % RANKS, lane] = reference["highs"][row, lane] = -math.inf
    reference["open"][lane] = -math.inf
    reference["quantiles"][0, lane] = reference["quantiles"][1, lane] = reference["clean"][lane] = (
        0.0
    )


@step
def stands_out(reference: Record, traits: Record, values: Record) -> bool:
    """Fill in the negated lanes, and say whether any lane is past its gate."""
    lanes, gate, count, beyond = values["lanes"], reference["gate"], traits["measures"], 0
    negated = lanes[count:]
    for lane in range(traits["lanes"] - count):
        negated[lane] = -lanes[lane]
    for lane in range(traits["lanes"]):
        beyond |= lanes[lane] > gate[lane]
    return beyond != 0


@step
def compare(
    reference: Record, traits: Record, values: Record, resolution: float, numbers: Record
) -> None:
    """Each measure against each mark, as (d − m) / (d + m), which runs from −1 to 1.

    d and m are distances from the centre, on the measure's side. The last row holds that side,
    and is 0 where the measure or its past is unknown.
    """
    by_lane, ratios, marks = numbers["by_lane"], numbers["ratios"], reference["marks"]
    zero, count, lanes = np.float32(0.0), traits["measures"], traits["lanes"]
    for lane in range(lanes):
        by_lane[MARKS, lane] = values["lanes"][lane] - reference["centre"][lane]
    for mark in range(MARKS):
        for lane in range(lanes):
            floor = traits["floor"][lane] + traits["in_units"][lane] * np.float32(resolution)
            floor += np.float32(RANGE_FLOOR) * marks[FOURTH, lane] + np.float32(1e-30)
            away = by_lane[MARKS, lane]
            away = zero if away < zero else away
            ratio = (away - marks[mark, lane]) / (away + marks[mark, lane] + floor + floor)
            by_lane[mark, lane] = _higher(ratio, np.float32(-1.0))
    for at in range(count):
        lane = at + count if at < lanes - count and by_lane[MARKS, at] < 0 else at
        for mark in range(MARKS):
            ratios[mark, at] = by_lane[mark, lane]
        known = not math.isnan(by_lane[MARKS, at] + marks[FIRST, at])
        ratios[MARKS, at] = known * (1 if lane == at else -1)


@step
def _close_block(past: Record, lanes: int, longest: float) -> None:
    highs, ranked, moving = past["highs"], past["ranked"], past["open"]
    if past["blocks"] == BLOCKS and past["next"] == 0 and 1.5 * 2 ** past["doublings"] < longest:
        for block in range(BLOCKS // 2):
            for lane in range(lanes):
                highs[block, lane] = _higher(highs[2 * block, lane], highs[2 * block + 1, lane])
        past["doublings"] += 1
        past["blocks"] = past["next"] = BLOCKS // 2
    for lane in range(lanes):
        highs[past["next"], lane] = moving[lane]
    past["blocks"], past["next"] = min(past["blocks"] + 1, BLOCKS), (past["next"] + 1) % BLOCKS
    for rank in range(RANKS):
        for lane in range(lanes):
            ranked[rank, lane] = -math.inf
    for block in range(past["blocks"]):
        for lane in range(lanes):
            moving[lane] = highs[block, lane]
        for rank in range(RANKS):
            for lane in range(lanes):
                held, new = ranked[rank, lane], moving[lane]
                ranked[rank, lane], moving[lane] = _higher(held, new), _lower(held, new)
    for lane in range(lanes):
        moving[lane] = -math.inf
    past["filled"] = 0


@step
def _join(reference: Record, traits: Record, longest: float) -> None:
    """Add the stretches that have waited long enough to the open block."""
    newest, highs = reference["stretches"], reference["open"]
    quick = reference["recent"][(newest - WAIT) % STRETCHES]
    slow = reference["recent"][(newest - SLOW_WAIT) % STRETCHES]
    for lane in range(traits["lanes"]):
        highs[lane] = _higher(slow[lane] if traits["slow"][lane] else quick[lane], highs[lane])
    is_faulty = reference["faulty"] >> WAIT & 1
    clean, kept = reference["clean"], np.float32(1 - 1 / (2 * BLOCKS * longest + 2))
    for lane in range(traits["lanes"] * (not is_faulty)):
        clean[lane] = _higher(quick[lane] - reference["centre"][lane], kept * clean[lane])
    reference["filled"] += newest >= WAIT and not is_faulty
    if reference["filled"] >= 1 << reference["doublings"]:
        _close_block(reference, traits["lanes"], longest)


@step
def set_marks(reference: Record, traits: Record, wait: int) -> None:
    """The stretches that are `wait` old or older count as recent."""
    marks, centre, lanes = reference["marks"], reference["centre"], traits["lanes"]
    ranked = reference["ranked"]
    for lane in range(lanes):
        newest = reference["open"][lane]
        marks[BODY, lane] = marks[RECENT, lane] = marks[CHART, lane] = -math.inf
        marks[OFTEN, lane] = centre[lane] + reference["quantiles"][0, lane]
        marks[SELDOM, lane] = centre[lane] + reference["quantiles"][1, lane]
        marks[CLEAN, lane] = centre[lane] + reference["clean"][lane]
        marks[FIRST, lane] = _higher(ranked[0, lane], newest)
        marks[SECOND, lane] = _higher(ranked[1, lane], _lower(ranked[0, lane], newest))
        marks[FOURTH, lane] = _higher(ranked[3, lane], _lower(ranked[2, lane], newest))
    for age in range(wait, STRETCHES):
        highs = reference["recent"][(reference["stretches"] - 1 - age) % STRETCHES]
        too_new = wait > 0 and age < SLOW_WAIT // 2
        for lane in range(lanes):
            high = np.float32(-math.inf) if too_new and traits["slow"][lane] else highs[lane]
            marks[RECENT, lane] = _higher(high, marks[RECENT, lane])
    for lane in range(lanes):
        known = (reference["learned"][lane] >= MIN_STRETCHES) & (marks[FIRST, lane] > -math.inf)
        reference["gate"][lane] = reference["body"][lane] if known else np.float32(math.nan)
    for mark in range(MARKS):
        share = np.float32(0.25 if mark == RECENT else 1.0)
        for lane in range(lanes):
            least = share * reference["gate"][lane]
            marks[mark, lane] = _higher(marks[mark, lane] - centre[lane], least)
    count = traits["measures"]
    extent = marks[SECOND, 0] + marks[SECOND, count] if lanes > count else np.float32(0.0)
    for lane in range(lanes):
        visible = np.float32(CHART_SHARE) * extent * traits["in_units"][lane]
        plain = _higher(traits["plain"][lane] - centre[lane], marks[BODY, lane])
        marks[CHART, lane] = visible if visible > 0 else plain
        high = _lower(_lower(marks[FOURTH, lane], marks[CLEAN, lane]), marks[SELDOM, lane])
        reference["gate"][lane] = centre[lane] + np.float32(GATE) * high


@step
def _close_stretch(reference: Record, traits: Record, window_readings: float, frozen: bool) -> None:
    highs, centre, body = reference["high"], reference["centre"], reference["body"]
    stored = reference["recent"][reference["stretches"] % STRETCHES]
    memory = np.float32(window_readings / STRETCH / 2)
    if not (reference["faulty"] & 1 or frozen):
        for lane in range(traits["lanes"]):
            seen = reference["count"][lane] > 0
            learned = reference["learned"][lane] + np.float32(seen)
            share = np.float32(1.0) / _lower(learned, memory)
            mean = centre[lane] + share * (
                reference["sum"][lane] / reference["count"][lane] - centre[lane]
            )
            reach = body[lane] + share * (_higher(highs[lane] - mean, np.float32(0.0)) - body[lane])
            centre[lane], body[lane] = mean if seen else centre[lane], reach if seen else body[lane]
            reference["learned"][lane] = learned
    rate = np.float32(max(0.06, 12 / (reference["stretches"] + 12)) * (not frozen))
    for which in range(len(SHARES)):
        quantiles, kept = reference["quantiles"][which], 1 - rate * np.float32(SHARES[which])
        for lane in range(traits["lanes"]):
            away, held = highs[lane] - centre[lane], quantiles[lane]
            raised = _lower(away, held + rate * _higher(held, body[lane]))
            quantiles[lane] = raised if away > held else held * np.float32(kept)
    for lane in range(traits["lanes"]):
        stored[lane], highs[lane] = highs[lane], -math.inf
        reference["sum"][lane] = reference["count"][lane] = 0.0
    if not frozen:
        _join(reference, traits, window_readings / (STRETCH * BLOCKS))
    reference["stretches"] += 1
    reference["readings"], reference["faulty"] = 0, reference["faulty"] << 1 & 0xFFFF


@step
def pardon(reference: Record) -> None:
    """Take the last stretches for ordinary after all."""
    reference["faulty"] &= ~7


@step
def learn(
    reference: Record,
    traits: Record,
    values: Record,
    faulty: bool,
    ending: bool,
    window_readings: float,
    frozen: bool,
) -> None:
    """Take a reading's measures. A fault began at least a stretch before it was seen.

    With `ending`, a fault is over, and all of it counts as recent at once.
    """
    lanes, zero = values["lanes"], np.float32(0.0)
    for lane in range(traits["lanes"]):
        value = lanes[lane]
        reference["high"][lane] = _higher(value, reference["high"][lane])
        reference["sum"][lane] += value if value == value else zero
        reference["count"][lane] += np.float32(value == value)
    reference["readings"] += 1
    reference["faulty"] |= 3 * (faulty and not ending)
    if reference["readings"] >= STRETCH or ending:
        _close_stretch(reference, traits, window_readings, frozen)
        set_marks(reference, traits, int(not ending))
