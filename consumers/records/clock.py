"""A shard's clock, which counts only time in which all input was being read."""

import msgspec

from oddwatch.consumers.records.blocks import Tick
from oddwatch.consumers.records.outputs import Partition

TICK_SECONDS = 1.0


class Clock(msgspec.Struct, frozen=True, array_like=True):
    """Moves one step once every input partition has ticked since the last step.

    A partition ticks at most once a step, and only when it has been read to its end. So whatever
    holds one partition up holds the clock, and the time lost is never made up in a jump.
    """

    seconds: float = 0.0
    heard: frozenset[Partition] = frozenset()

    def after(self, tick: Tick) -> "Clock":
        heard = frozenset(
            (topic, number)
            for topic, number in self.heard.union(tick.partitions)
            if number < tick.inputs.get(topic, 0)
        )
        if heard and len(heard) == sum(tick.inputs.values()):
            return Clock(self.seconds + TICK_SECONDS)
        return Clock(self.seconds, heard)
