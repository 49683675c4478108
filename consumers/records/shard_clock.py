"""A shard's clock, which counts only time in which all input was being read."""

import msgspec

from oddwatch.consumers.records.blocks import Tick
from oddwatch.consumers.records.outputs import Partition

TICK_SECONDS = 1.0


class Clock(msgspec.Struct, frozen=True, array_like=True):
    """Whatever holds up one input partition holds the clock, so it never looks like silence."""

    seconds: float = 0.0
    heard: frozenset[Partition] = frozenset()  # in a log of 0.1: those that ticked in this step

    def arrival(self, tick: Tick) -> float | None:
        """When keys that came since the last tick count as heard, if not at this clock's time.

        They came at some moment up to the writing of `tick`. Where that is much later than the
        clock says, the latest moment is taken, so that a tick's own delay makes no key silent.
        """
        since = tick.seconds + tick.lag
        # Between two ticks, so that these keys are not taken for new arrivals again.
        return self.seconds + since - TICK_SECONDS / 2 if since > 2 * TICK_SECONDS else None

    def after(self, tick: Tick) -> "Clock":
        if tick.seconds:
            return Clock(self.seconds + tick.seconds)
        heard = frozenset(
            (topic, number)
            for topic, number in self.heard.union(tick.partitions)
            if number < tick.inputs.get(topic, 0)
        )
        if heard and len(heard) == sum(tick.inputs.values()):
            return Clock(self.seconds + TICK_SECONDS)
        return Clock(self.seconds, heard)
