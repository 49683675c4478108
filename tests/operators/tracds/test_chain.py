"""The chain against a dictionary of counts that fades eagerly."""

from collections import Counter

import numpy as np
import pytest
from numba import njit
from numpy.testing import assert_allclose, assert_array_equal

from oddwatch.operators.tracds import chain
from oddwatch.operators.tracds.chain import NONE

ASSIGN, CREATE, REMOVE, MERGE, FADE, FOLLOW = range(6)


class NaiveChain:
    def __init__(self):
        self.counts, self.states, self.current = Counter(), set(), NONE

    def apply(self, operation, state, other, halvings):
        if operation == ASSIGN:
            self.counts[self.current, state] += 1
            self.current = state
        elif operation == CREATE:
            self.states.add(state)
        elif operation == REMOVE:
            self.states.remove(state)
            self.counts = Counter({pair: n for pair, n in self.counts.items() if state not in pair})
            self.current = NONE if self.current == state else self.current
        elif operation == MERGE:
            self.states.remove(other)
            before, self.counts = self.counts, Counter()
            for pair, n in before.items():
                self.counts[tuple(state if end == other else end for end in pair)] += n
            self.current = state if self.current == other else self.current
        elif operation == FADE:
            self.counts = Counter({pair: n * 2**-halvings for pair, n in self.counts.items()})
        else:
            self.current = state

    def matrix(self, room):
        return np.array([[self.counts[a, b] for b in range(room)] for a in range(NONE, room)])


@njit
def apply(links, counts, operation, state, other=0, halvings=0.0):
    if operation == ASSIGN:
        chain.assign(links, counts, state)
    elif operation == CREATE:
        chain.create(links, state)
    elif operation == REMOVE:
        chain.remove(links, counts, state)
    elif operation == MERGE:
        chain.merge(links, counts, state, other)
    elif operation == FADE:
        chain.fade(links, counts, halvings)
    else:
        chain.follow(links, state)


def empty(room, dtype="f8"):
    return np.zeros(1, chain.CHAIN)[0], np.zeros((room + 1, room + 1), dtype)


def faded(links, counts):
    """Row 0 is the starts of sequences."""
    room = len(counts) - 1
    return np.array(
        [[chain.count(links, counts, a, b) for b in range(room)] for a in range(NONE, room)]
    )


def walk(states, room):
    links, counts = empty(room)
    for state in states:
        chain.create(links, state)
        chain.assign(links, counts, state)
    return links, counts


def random_operation(rng, states, room):
    live, free = rng.permutation(sorted(states)), sorted(set(range(room)) - states)
    operation = rng.choice(6, p=[0.6, 0.15, 0.04, 0.04, 0.12, 0.05])
    if free and (operation == CREATE or len(live) < 2):
        return CREATE, int(rng.choice(free)), 0, 0.0
    if operation == FOLLOW:
        return FOLLOW, int(rng.choice([NONE, live[0]])), 0, 0.0
    halvings = float(rng.choice([0, 0.01, 1, 9, 40], p=[0.1, 0.4, 0.3, 0.15, 0.05]))
    return ASSIGN if operation == CREATE else int(operation), int(live[0]), int(live[1]), halvings


def test_the_example_of_the_slides():
    links, counts = walk([0, 1, 2, 1, 2, 3, 3, 1, 2, 3], room=4)
    starts, *rows = faded(links, counts)
    assert_array_equal(rows, [[0, 1, 0, 0], [0, 0, 3, 0], [0, 1, 0, 2], [0, 1, 0, 1]])
    assert_array_equal(starts, [1, 0, 0, 0])
    assert chain.current(links) == 3


@pytest.mark.parametrize(("dtype", "tolerance"), [("f8", 1e-12), ("f4", 1e-5)])
@pytest.mark.parametrize("seed", range(4))
def test_any_operations_match_eager_counting(seed, dtype, tolerance):
    rng, room, naive = np.random.default_rng(seed), 6, NaiveChain()
    links, counts = empty(room, dtype)
    for _ in range(500):
        operation = random_operation(rng, naive.states, room)
        naive.apply(*operation)
        apply(links, counts, *operation)
        expected = naive.matrix(room)
        totals = [chain.total(links, counts, state) for state in range(NONE, room)]
        assert_allclose(faded(links, counts), expected, rtol=tolerance, atol=1e-30)
        assert_allclose(totals, expected.sum(axis=1), rtol=tolerance, atol=1e-30)
        assert chain.current(links) == naive.current


def test_a_chain_grows_by_being_copied_into_a_larger_matrix():
    links, counts = walk([0, 1, 0], room=2)
    counts = np.pad(counts, (0, 2000))
    chain.create(links, 2001)
    chain.assign(links, counts, 2001)
    chain.merge(links, counts, 2001, 1)
    assert chain.count(links, counts, 0, 2001) == chain.total(links, counts, 0) == 2
    assert chain.count(links, counts, 2001, 0) == 1


@pytest.mark.parametrize("halvings", [2000.0, 1e300, np.inf])
def test_a_very_long_fade_forgets_everything_and_counting_goes_on(halvings):
    links, counts = walk([0, 1, 0], room=2)
    apply(links, counts, FADE, 0, 0, halvings)
    chain.assign(links, counts, 0)
    assert_array_equal(faded(links, counts), [[0, 0], [1, 0], [0, 0]])
