"""Second-order counts: what followed each pair of states, in a table of fixed size.

A full table would need k³ counts. This one keeps the pairs that are seen most, and the commonest
successors of each. Whatever it has dropped, or never seen, backs off to the first-order chain
(Witten and Bell's interpolation):

    P(c | a, b) = (count(a, b, c) + escape × P(c | b)) / (count(a, b) + escape)

where `escape` is the number of kept successors plus the count of the dropped ones.

States are known by id, and ids are not reused, so the counts of a state that has gone are simply
ignored until their place is needed. Weakness: they are not handed on by a merge or a split.
"""

import numpy as np

from oddwatch.operators.engine.jit import Record, step

WAYS = 8  # places that a pair may take
SUCCESSORS = 8

CONTEXT = np.dtype(
    [
        ("pair", "i8", (2,)),  # ids; 0 in a place that is free
        ("dropped", "f8"),  # like `counts`, in the chain's unit
        ("counts", "f8", (SUCCESSORS,)),
        ("ids", "i8", (SUCCESSORS,)),
        ("states", "i8", (SUCCESSORS,)),  # a successor lives while this state has that id
    ]
)


@step
def _first_way(table: np.ndarray, before: int, last: int) -> int:
    return ((before * 40_503 + last) % 1_000_003 * 2_654_435_761 >> 12) % len(table)


@step
def find(table: np.ndarray, before: int, last: int) -> int:
    """The place of a pair of ids, or -1."""
    first = _first_way(table, before, last)
    for way in range(WAYS):
        place = (first + way) % len(table)
        if table[place]["pair"][0] == before and table[place]["pair"][1] == last:
            return place
    return -1


@step
def admit(table: np.ndarray, before: int, last: int) -> int:
    """Give a new pair the place of the least counted of its rivals."""
    first = _first_way(table, before, last)
    best, least = first, np.inf
    for way in range(WAYS):
        place = (first + way) % len(table)
        seen = table[place]["dropped"]
        for successor in range(SUCCESSORS):
            seen += table[place]["counts"][successor]
        if seen < least:
            best, least = place, seen
    context = table[best]
    context["pair"][0], context["pair"][1], context["dropped"] = before, last, 0.0
    for successor in range(SUCCESSORS):
        context["counts"][successor], context["ids"][successor] = 0.0, 0
    return best


@step
def live_count(context: Record, successor: int, ids: np.ndarray) -> float:
    """The stored count of a successor, or 0 if its state has gone."""
    lives = ids[context["states"][successor]] == context["ids"][successor]
    return context["counts"][successor] if lives else 0.0


@step
def weigh(context: Record, ids: np.ndarray, unit: float) -> tuple[float, float]:
    """The share of probability that backs off, and the probability of one stored count."""
    kept, escape = 0.0, context["dropped"]
    for successor in range(SUCCESSORS):
        count = live_count(context, successor, ids)
        kept += count
        escape += min(count, unit)  # a successor that has all but faded no longer counts as one
    # Less than one observation is too little to go by.
    escape = max(escape, unit)
    return escape / (kept + escape), 1.0 / (kept + escape)


@step
def learn(context: Record, state: int, ids: np.ndarray, unit: float, first_order: float) -> float:
    """Count a successor. Returns the probability that it had, given its first-order one."""
    back_off, each = weigh(context, ids, unit)
    rarest = 0
    for successor in range(SUCCESSORS):
        if context["ids"][successor] == ids[state]:
            probability = back_off * first_order + each * context["counts"][successor]
            context["counts"][successor] += unit
            return probability
        if live_count(context, successor, ids) < live_count(context, rarest, ids):
            rarest = successor
    context["dropped"] += live_count(context, rarest, ids)
    context["counts"][rarest], context["ids"][rarest] = unit, ids[state]
    context["states"][rarest] = state
    return back_off * first_order


@step
def rescale(table: np.ndarray, factor: float) -> None:
    """Follow `chain.fade` when it changes the stored counts."""
    for place in range(len(table)):
        table[place]["dropped"] *= factor
        for successor in range(SUCCESSORS):
            table[place]["counts"][successor] *= factor
