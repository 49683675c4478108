"""The rows to learn from, and what each costs. An alarm is judged, so the strongest rows count."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from oddwatch.operators.views.comparison import SELDOM
from oddwatch.operators.views.weighing import RATIOS, pace
from training.courses import REAL, Course
from training.examples import Example
from training.network import BAG, Floats, Lessons
from training.running import Run

CHUNK = 32  # healthy rows, of which the strongest is picked
UNJUDGED = 300  # rows
MONTH = 30 * 86400.0
# Against others of their group. NAB's own scoring counts a miss as far worse than a false alarm.
FAULT_WORTH = {"nab": 2.0}
# These have few readings that matter.
ALARM_WORTH = {"clock change": 6.0, "rounded": 5.0, "on/off": 4.0, "office hours": 2.0}
LEAST_DOUBT = 0.0005


class Picks(NamedTuple):
    example: Example
    bags: Floats
    rows: Floats
    stands_for: Floats  # so many chunks, for each row
    cadence: float


def pick(example: Example, run: Run, rng: np.random.Generator) -> Picks:
    odds, faulty = run.rows["odds"][run.weighed], np.zeros(len(run.weighed), bool)
    bags, measures = [], run.inputs.shape[1] // RATIOS
    for first, last in example.faults:
        low, high = np.searchsorted(run.weighed, [first, last + 1])
        faulty[low:high] = True
        if high > low and first >= UNJUDGED:
            ratios = run.inputs[low:high, SELDOM * measures : (SELDOM + 1) * measures]
            plain = np.argsort(-(np.maximum(ratios, 0) ** 2).sum(axis=1))[:2]
            chosen = [*np.argsort(-odds[low:high])[:3], *plain, rng.integers(high - low)]
            bags.append(run.inputs[low + np.resize(chosen, BAG)])
    # No incident can open while one is open, so only the start of a false one counts.
    is_open = run.rows["open"] & (run.rows["opened"] == 0)
    late = np.convolve(is_open, np.ones(CHUNK))[: len(is_open)] >= CHUNK
    excused = np.zeros(len(is_open), bool)
    for _, last in example.faults:
        excused[last : last + CHUNK] = np.logical_and.accumulate(is_open[last : last + CHUNK])
    healthy = np.flatnonzero(~(faulty | (late | excused)[run.weighed]))
    chunks = run.weighed[healthy] // CHUNK
    order = np.lexsort((-odds[healthy], chunks))
    strongest = healthy[order[np.diff(chunks[order], prepend=-1) > 0]]
    chances = np.clip(np.exp(0.5 * (odds[strongest] + 1.5)), 0.06, 1)
    kept = rng.random(len(strongest)) < chances
    anyhow = healthy[rng.random(len(healthy)) < 0.002]
    # Easy rows count for less than they stand for, which spends the fitting on the hard ones.
    stands_for = np.r_[chances[kept] ** -0.75, np.ones(len(anyhow))]
    rows = run.inputs[np.r_[strongest[kept], anyhow]]
    stacked = np.array(bags, "f4").reshape(-1, BAG, rows.shape[1])
    return Picks(example, stacked, rows, stands_for, float(np.median(np.diff(example.times))))


def _months(picks: Picks) -> float:
    """As if readings came between 2 and 30 minutes apart, so that no cadence rules the rest."""
    return len(picks.example.times) * min(max(picks.cadence, 120), 1800) / MONTH


def lessons(picks: Sequence[Picks], course: Course) -> Lessons:
    faults: Counter[tuple[str, str]] = Counter()
    months: Counter[tuple[str, str]] = Counter()
    for each in picks:
        faults[each.example[:2]] += len(each.bags) / np.sqrt(len(each.bags) + 2)
        months[each.example[:2]] += _months(each)
    families = Counter(group for group, _ in months)
    bag_parts, row_parts = [], []
    for each in picks:
        group, both = each.example.group, each.example[:2]
        fault = course.faults.get(group, 0) / families[group] / max(faults[both], 1)
        fault /= np.sqrt(len(each.bags) + 2)
        alarm = course.alarms.get(group, 0) / families[group] / months[both] or fault
        fault *= FAULT_WORTH.get(each.example.family, 1.0)
        alarm *= ALARM_WORTH.get(each.example.family, 1.0)
        bar, unseen = course.by_pace * pace(each.cadence), course.unseen.get(group, LEAST_DOUBT)
        bag_parts.append(np.full((len(each.bags), 3), (fault, unseen, bar)))
        doubt = course.unlabelled if group in REAL else LEAST_DOUBT
        row_parts.append(np.c_[alarm * each.stands_for, np.full((len(each.rows), 2), (doubt, bar))])
    return Lessons(
        np.concatenate([each.bags for each in picks]),
        *np.concatenate(bag_parts).T,
        np.concatenate([each.rows for each in picks]),
        *np.concatenate(row_parts).T,
    )
