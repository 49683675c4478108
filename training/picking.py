"""The rows to learn from, and what each costs. An alarm is judged, so the strongest rows count."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from oddwatch.operators.views.comparison import SELDOM
from oddwatch.operators.views.weighing import RATIOS
from training.examples import Example
from training.network import BAG, Floats, Lessons
from training.running import Run

CHUNK = 32  # healthy rows, of which the strongest is picked
UNJUDGED = 300  # rows
MONTH = 30 * 86400.0
# What a group's families weigh together: all their faults, or one false alarm a month.
FAULT_WEIGHTS = {"labelled": 6.0, "planted": 1.5, "battered": 1.5, "faulty": 4.5}
ALARM_WEIGHTS = {
    "healthy": 0.5,
    "planted": 0.1,
    "battered": 0.1,
    "textbook": 3.0,
    "fast": 1.0,
    "quiet": 0.7,
    "faulty": 0.5,
}
FAULT_WORTH = {"nab": 2.0}  # false alarms; its own scoring counts a miss as far worse
ALARM_WORTH = {"clock change": 6.0}  # a few days of each series say all that it has to say
FAULT_DOUBTS = {"labelled": 0.03, "planted": 0.002, "battered": 0.002, "faulty": 0.001}
ALARM_DOUBTS = {"labelled": 0.02, "healthy": 0.02, "planted": 0.02, "battered": 0.02}


class Picks(NamedTuple):
    example: Example
    bags: Floats
    rows: Floats
    stands_for: Floats  # so many chunks, for each row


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
    chances = np.clip(np.exp(0.7 * (odds[strongest] + 3)), 0.04, 1)
    kept = rng.random(len(strongest)) < chances
    anyhow = healthy[rng.random(len(healthy)) < 0.003]
    # Easy rows count for less than they stand for, which spends the fitting on the hard ones.
    stands_for = np.r_[chances[kept] ** -0.5, np.ones(len(anyhow))]
    rows = run.inputs[np.r_[strongest[kept], anyhow]]
    return Picks(example, np.array(bags, "f4").reshape(-1, BAG, rows.shape[1]), rows, stands_for)


def _months(example: Example) -> float:
    """As if readings came between one and 30 minutes apart, so that no cadence rules the rest."""
    return len(example.times) * float(np.clip(np.median(np.diff(example.times)), 120, 1800)) / MONTH


def lessons(picks: Sequence[Picks]) -> Lessons:
    """Families weigh equally. In a labelled series a false alarm costs what a missed fault does."""
    picks = [each for each in picks if each.example.may_train]
    faults: Counter[tuple[str, str]] = Counter()
    months: Counter[tuple[str, str]] = Counter()
    for each in picks:
        faults[each.example[:2]] += len(each.bags) / np.sqrt(len(each.bags) + 2)
        months[each.example[:2]] += _months(each.example)
    families = Counter(group for group, _ in months)
    bag_parts, row_parts = [], []
    for each in picks:
        group, both = each.example.group, each.example[:2]
        fault = FAULT_WEIGHTS.get(group, 0) / families[group] / max(faults[both], 1)
        fault /= np.sqrt(len(each.bags) + 2)
        alarm = ALARM_WEIGHTS.get(group, 0) / families[group] / months[both] or fault
        fault *= FAULT_WORTH.get(each.example.family, 1.0)
        alarm *= ALARM_WORTH.get(each.example.family, 1.0)
        bag_parts.append(np.full((len(each.bags), 2), (fault, FAULT_DOUBTS.get(group, 0.0))))
        doubts = np.full(len(each.rows), ALARM_DOUBTS.get(group, 0.001))
        row_parts.append(np.c_[alarm * each.stands_for, doubts])
    return Lessons(
        np.concatenate([each.bags for each in picks]),
        *np.concatenate(bag_parts).T,
        np.concatenate([each.rows for each in picks]),
        *np.concatenate(row_parts).T,
    )
