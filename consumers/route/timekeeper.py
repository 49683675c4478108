"""The ticks that move every shard's clock. One worker writes them, for the whole input."""

from collections.abc import Mapping
from typing import NamedTuple

from oddwatch.consumers.records.blocks import Tick
from oddwatch.consumers.records.outputs import Partition
from oddwatch.consumers.records.shard_clock import TICK_SECONDS

MOST_GOALS = 64
# When all input has been quiet for a while, any silence still to come is at least that long. So
# ticks can be this many times shorter than the quiet, and delay a report by no larger a share.
QUIET_TICKS = 10
LONGEST_TICK_SECONDS = 30.0


class Probe(NamedTuple):
    """What the brokers said, about once in TICK_SECONDS."""

    number: int
    ends: dict[Partition, int]
    # For the timekeeper alone: the committed offsets of the partitions that other workers route.
    routed: dict[Partition, int] | None


class Timekeeper:
    """Time counts while the brokers answer, and is ticked once all that came in it is routed.

    So an outage stops the clock for good, and a backlog or an open transaction only delays it.
    """

    def __init__(self) -> None:
        self._number = -1
        self._now = self._ticked = self._routed_to = self._heard_at = 0.0
        self._goals: list[tuple[float, Mapping[Partition, int]]] = []  # a time, and the ends then
        self._ends: Mapping[Partition, int] = {}

    def hear(self, probe: Probe) -> None:
        """A caller that was held up misses probes, and that time is not made up."""
        self._now += TICK_SECONDS * (1 if self._number < 0 else min(probe.number - self._number, 2))
        self._number = probe.number
        if probe.ends == self._ends:
            self._goals[-1:] = []
        else:
            self._heard_at = self._now
        self._ends = probe.ends
        self._goals.append((self._now, probe.ends))
        if len(self._goals) > MOST_GOALS:
            del self._goals[1:-1:2]

    def tick(self, positions: Mapping[Partition, int], epoch_seconds: float) -> Tick | None:
        """Everything before `positions` is in the routed topic, or goes there ahead of the tick."""
        for place, (time, ends) in reversed(list(enumerate(self._goals))):
            if all(positions.get(at, 0) >= end for at, end in ends.items()):
                self._routed_to = time
                del self._goals[: place + 1]
                break
        seconds, lag = self._routed_to - self._ticked, self._now - self._routed_to
        usual = min((self._now - self._heard_at) / QUIET_TICKS, LONGEST_TICK_SECONDS)
        if seconds < max(usual, TICK_SECONDS):
            return None
        self._ticked = self._routed_to
        return Tick(time=epoch_seconds - lag, seconds=seconds, lag=lag)
