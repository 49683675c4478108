"""What one state field has done, and how unusual a state, a move or a stay is by that.

The moves are counted in a TRACDS chain, with a state for each text and a step for each change.
Being of first order and blind to the time of day, it cannot see a usual state at an unusual hour.
"""

import math
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from oddwatch.operators.engine.jit import Record
from oddwatch.operators.tracds import chain

MONTH = 30 * 86400.0
MAX_STATES = 16
OTHER = "(other)"  # stands for every further text, so that free text cannot raise a flood
FORGOTTEN_HALVINGS = 4.0  # after which a state that has not come again gives up its place
PRIOR = 0.1
MIN_STAY_RATIO = 3.0  # to the longest stay. It allows for tails longer than an exponential's.
MAX_STAY_CHANCE = 0.02


class State(Struct, array_like=True):
    name: str
    # These fade:
    lately: float = 1.0  # set to 1 at each visit, learned or not
    visits: float = 0.0
    stays: float = 0.0  # those whose beginning and end were both seen
    longest_seconds: float = 0.0


class History(Struct, array_like=True):
    states: list[State] = []
    matrix: bytes = b""  # the chain's counts, as 32-bit floats, for as many states as have moved
    age_seconds: float = 0.0  # which fades too

    def place(self, name: str) -> int:
        """The number of a text's state, which is made if need be."""
        for number, state in enumerate(self.states):
            if state.name == name:
                return number
        if len(self.states) < MAX_STATES or name == OTHER:
            self.states.append(State(name))
            return len(self.states) - 1
        faintest = min(range(MAX_STATES), key=lambda number: self.states[number].lately)
        if self.states[faintest].lately > 2**-FORGOTTEN_HALVINGS:
            return self.place(OTHER)
        with self._chain() as (head, counts):
            chain.remove(head, counts, faintest)
        self.states[faintest] = State(name)
        return faintest

    def fade(self, seconds: float, half_life_seconds: float) -> None:
        """A gap counts for one half-life at most, so a stray time forgets little."""
        seconds = min(max(seconds, 0.0), half_life_seconds)
        kept = 2 ** (-seconds / half_life_seconds)
        self.age_seconds = self.age_seconds * kept + seconds
        self.matrix = (np.frombuffer(self.matrix, "<f4") * np.float32(kept)).tobytes()
        for state in self.states:
            state.lately *= kept
            state.visits *= kept
            state.stays *= kept
            state.longest_seconds *= math.sqrt(kept)

    def count(self, source: int, target: int) -> None:
        with self._chain() as (head, counts):
            chain.follow(head, source)
            chain.assign(head, counts, target)

    def move(self, source: int, target: int) -> tuple[float, float, float]:
        """How often it has been made, all the departures from its source, and its probability."""
        counts = self._counts()
        made, departures = float(counts[source + 1, target + 1]), float(counts[source + 1, 0])
        return made, departures, chain.estimate(made, departures, PRIOR, PRIOR * len(self.states))

    def stay_limit(self, number: int, false_alarms_per_month: float) -> float:
        """The seconds that a healthy stay exceeds as seldom as allowed. Infinite with none seen."""
        state = self.states[number]
        if state.stays < 0.5 or state.longest_seconds <= 0:
            return math.inf
        visits_a_month = state.stays * MONTH / max(self.age_seconds, 1e-3)
        allowed = min(false_alarms_per_month / len(self.states) / visits_a_month, MAX_STAY_CHANCE)
        ratio = MIN_STAY_RATIO
        while stay_chance(ratio, state.stays) > allowed and ratio < 1e6:
            ratio *= 1.25
        return ratio * state.longest_seconds

    def _counts(self) -> NDArray[np.float32]:
        stored, side = np.frombuffer(self.matrix, "<f4"), len(self.states) + 1
        counts, had = np.zeros((side, side), "<f4"), math.isqrt(len(stored))
        counts[:had, :had] = stored.reshape(had, had)
        return counts

    @contextmanager
    def _chain(self) -> Iterator[tuple[Record, NDArray[np.float32]]]:
        head, counts = np.zeros(1, chain.CHAIN)[0], self._counts()
        chain.create(head, len(self.states) - 1)
        yield head, counts
        self.matrix = counts.tobytes()


def stay_chance(ratio: float, stays: float) -> float:
    """That an exponential stay lasts `ratio` times the longest of so many, whatever their mean."""
    n = max(stays, 1.0)
    return math.exp(math.lgamma(n + 1) + math.lgamma(ratio + 1) - math.lgamma(n + ratio + 1))
