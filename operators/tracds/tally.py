"""A chain that grows as it must, and follows a clusterer's journal."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from oddwatch.operators.engine.jit import Record, kernel, step
from oddwatch.operators.tracds import chain, contexts
from oddwatch.operators.tracds.chain import NONE
from oddwatch.operators.tracds.journal import ASSIGN, BREAK, CREATE, FADE, MERGE, REMOVE, SPLIT

Floats = NDArray[np.float64]

HEAD = np.dtype(
    [
        ("chain", chain.CHAIN),
        ("clusters", "i8"),
        ("last_id", "i8"),
        ("before", "i8"),  # the id that came before the current one, or 0
    ]
)
FIRST_ROOM = 16


class Tally:
    """A cluster keeps its row and column for life, so removing one moves no counts.

    `states` maps each position to its state in the chain, and then lists the free states.
    """

    ARRAYS = ("head", "counts", "states", "ids", "contexts")

    def __init__(self, context_room: int, most_clusters: int) -> None:
        self.head = np.zeros(1, HEAD)
        self.counts = np.zeros((FIRST_ROOM + 1, FIRST_ROOM + 1))
        self.states = np.arange(FIRST_ROOM)
        self.ids = np.zeros(FIRST_ROOM, np.int64)  # by state; 0 if free
        self.contexts = np.zeros(context_room, contexts.CONTEXT)
        self._most_clusters = most_clusters

    def __len__(self) -> int:
        return int(self.head["clusters"][0])

    @property
    def live(self) -> NDArray[np.int64]:
        """The state of each position."""
        return self.states[: len(self)]

    @property
    def unit(self) -> float:
        return float(chain.unit(self.head[0]["chain"]))

    @property
    def current(self) -> int:
        """A position, or NONE."""
        state = chain.current(self.head[0]["chain"])
        return NONE if state == NONE else int(np.flatnonzero(self.live == state)[0])

    def matrix(self) -> Floats:
        """The faded counts by position, under a first row that counts the starts of sequences."""
        return self.counts[np.ix_(np.append(0, self.live + 1), self.live + 1)] / self.unit

    def replay(
        self, journal: np.ndarray, prior: float = 0.0, rows: int = 0
    ) -> tuple[NDArray[np.int64], Floats]:
        """Apply a journal. Gives each of its `rows` an id, and the probability that it had."""
        ids, probabilities = np.empty(rows, np.int64), np.empty(rows)
        done = row = 0
        while True:
            arrays = (self.head, self.counts, self.states, self.ids, self.contexts)
            done, row = _replay(*arrays, journal, done, prior, ids, probabilities, row)
            if done == len(journal):
                return ids, probabilities
            room = len(self.states)
            more = max(min(room, self._most_clusters - room), 1)
            self.counts, self.ids = np.pad(self.counts, (0, more)), np.pad(self.ids, (0, more))
            self.states = np.append(self.states, np.arange(room, room + more))

    def prune(self, rare: float) -> None:
        chain.prune(self.head[0]["chain"], self.counts, rare)
        counts = self.contexts["counts"]
        counts[counts <= rare * self.unit] = 0.0

    def ahead(self, matrix: Floats, start: int | None, steps: int) -> Floats:
        """The chance of each position some steps after `start`, or after the latest points.

        `matrix` holds the first-order probabilities, under those of a sequence's start.
        """
        before = int(self.head["before"][0]) if start is None else 0
        start = self.current if start is None else start
        if start == NONE:
            chances, steps = matrix[0].copy(), steps - 1
        else:
            chances = (np.arange(len(self)) == start).astype(float)

        # The chance of being at each known pair is carried beside that of each position.
        position = {int(id_): place for place, id_ in enumerate(self.ids[self.live])}
        known = {
            (first, last): self.contexts[place]
            for place, (first, last) in enumerate(self.contexts["pair"].tolist())
            if last in position and (first in position or first == before > 0)
        }
        numbers = {pair: number for number, pair in enumerate(known)}
        firsts = np.array([position.get(first, -1) for first, _ in known], int)
        lasts = np.array([position[last] for _, last in known], int)
        entering = np.where(firsts >= 0, matrix[firsts + 1, lasts], 0.0)
        kept, edges = np.zeros(len(known)), []
        for number, ((_, last), context) in enumerate(known.items()):
            back_off, each = contexts.weigh(context, self.ids, self.unit)
            kept[number] = 1 - back_off
            for successor, id_ in enumerate(context["ids"].tolist()):
                if count := contexts.live_count(context, successor, self.ids):
                    into = numbers.get((last, id_), len(known))
                    edges.append((number, position[id_], into, each * count))
        sources, targets, pairs = np.array([e[:3] for e in edges], int).reshape(-1, 3).T
        shares = np.array([edge[3] for edge in edges])

        at_pairs: np.ndarray = np.zeros(len(known))
        if start != NONE and (pair := (before, int(self.ids[self.live[start]]))) in numbers:
            at_pairs[numbers[pair]] = 1.0
        for _ in range(steps):
            backing_off = chances - np.bincount(lasts, at_pairs * kept, len(self))
            flows = at_pairs[sources] * shares
            chances = backing_off @ matrix[1:] + np.bincount(targets, flows, len(self))
            at_pairs = np.bincount(pairs, flows, len(known) + 1)[:-1]
            at_pairs = at_pairs + backing_off[firsts] * entering
        return chances

    def restore(self, arrays: Mapping[str, np.ndarray]) -> None:
        """Take saved arrays, having checked all that the kernel will use as an index."""
        for name in self.ARRAYS:
            if arrays[name].dtype != getattr(self, name).dtype:
                raise ValueError(f"{name} has the wrong type")
        head, counts, states, ids, table = (arrays[name] for name in self.ARRAYS)
        room, links = len(states), head[0]["chain"]
        shapes = [array.shape for array in (head, counts, states, ids, table)]
        live = states[: head[0]["clusters"]]
        if not (
            shapes == [(1,), (room + 1, room + 1), (room,), (room,), self.contexts.shape]
            and np.array_equal(np.sort(states), np.arange(room))
            and 0 <= head[0]["clusters"] <= room
            and live.max(initial=-1) < links["size"] <= room
            and chain.current(links) in (NONE, *live)
            and ((table["states"] >= 0) & (table["states"] < room)).all()
        ):
            raise ValueError("the parts of the chain do not fit together")
        for name in self.ARRAYS:
            setattr(self, name, np.ascontiguousarray(arrays[name]))


@step
def _release(head: Record, states: np.ndarray, ids: np.ndarray, position: int) -> None:
    state = states[position]
    head["clusters"] -= 1
    for later in range(position, head["clusters"]):
        states[later] = states[later + 1]
    states[head["clusters"]], ids[state] = state, 0


@kernel
def _replay(
    heads: np.ndarray,
    counts: np.ndarray,
    states: np.ndarray,
    ids: np.ndarray,
    table: np.ndarray,
    journal: np.ndarray,
    start: int,
    prior: float,
    row_ids: np.ndarray,
    probabilities: np.ndarray,
    row: int,
) -> tuple[int, int]:
    """Returns the next entry and row. It stops early if there is no room for a new state."""
    head = heads[0]
    links = head["chain"]
    for at in range(start, len(journal)):
        entry = journal[at]
        kind, state = entry["kind"], states[entry["cluster"]]
        if kind in (ASSIGN, FADE) and entry["amount"] > 0.0:
            factor = chain.fade(links, counts, entry["amount"])
            if factor != 1.0:
                contexts.rescale(table, factor)

        if kind == ASSIGN:
            source, probability = chain.current(links), 1.0
            if source != NONE:
                count = chain.count(links, counts, source, state)
                total = chain.total(links, counts, source)
                probability = chain.estimate(count, total, prior, prior * head["clusters"])
                if len(table) and head["before"]:
                    place = contexts.find(table, head["before"], ids[source])
                    if place < 0:
                        place = contexts.admit(table, head["before"], ids[source])
                    unit = chain.unit(links)
                    probability = contexts.learn(table[place], state, ids, unit, probability)
            head["before"] = 0 if source == NONE else ids[source]
            chain.assign(links, counts, state)
            row_ids[row], probabilities[row] = ids[state], probability
            row += 1
        elif kind == BREAK:
            chain.follow(links, NONE)
            row_ids[row], probabilities[row] = 0, np.nan
            row += 1
        elif kind in (CREATE, SPLIT):
            if head["clusters"] == len(states):
                return at, row
            new = states[head["clusters"]]
            head["clusters"] += 1
            head["last_id"] += 1
            ids[new] = head["last_id"]
            chain.create(links, new)
            if kind == SPLIT:
                chain.split(links, counts, state, new, entry["amount"])
        elif kind == REMOVE:
            chain.remove(links, counts, state)
            _release(head, states, ids, entry["cluster"])
        elif kind == MERGE:
            chain.merge(links, counts, state, states[entry["other"]])
            _release(head, states, ids, entry["other"])
    return len(journal), row
