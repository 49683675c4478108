"""The rows of consecutive blocks, each with its place in the shard's log."""

from collections import defaultdict
from collections.abc import Container, Iterator, Sequence
from typing import NamedTuple, TypeAlias

import msgspec
import numpy as np
from numpy.typing import NDArray

from oddwatch.consumers.records.blocks import Block, join_blocks
from oddwatch.consumers.records.shard_clock import Clock
from oddwatch.operators.readings import Readings

Arrival: TypeAlias = tuple[int, Clock, Block]  # with its offset, and the clock there


class Rows(NamedTuple):
    readings: Readings
    arrivals: NDArray[np.float64]
    offsets: NDArray[np.int64]

    @classmethod
    def of(cls, run: Sequence[Arrival]) -> "Rows":
        offsets, clocks, blocks = zip(*run, strict=True)
        sizes = [len(block.keys) for block in blocks]
        arrivals = np.array([clock.seconds for clock in clocks]).repeat(sizes)
        return cls(join_blocks(blocks), arrivals, np.array(offsets).repeat(sizes))

    def take(self, rows: NDArray[np.int64]) -> "Rows":
        return Rows(self.readings.take(rows), self.arrivals[rows], self.offsets[rows])

    def among(self, keys: Container[str]) -> NDArray[np.bool_]:
        return np.fromiter(map(keys.__contains__, self.readings.keys), bool)

    def by_key(self) -> Iterator[tuple[str, "Rows"]]:
        places = defaultdict(list)
        for row, key in enumerate(self.readings.keys):
            places[key].append(row)
        return ((key, self.take(np.array(rows))) for key, rows in places.items())

    def as_json(self, row: int) -> bytes:
        """The original bytes stayed with route, so a dead letter holds the row as read."""
        readings = self.readings
        values = readings.row(row)
        return msgspec.json.encode(
            {"key": readings.keys[row], "time": float(readings.times[row]), "values": values}
        )
