"""The size of a deployment's topics, which its records must fit."""

import math
from typing import NamedTuple

from oddwatch.consumers.errors import Failure

MAX_MESSAGE_BYTES = 1_000_000
FRAMING_BYTES = 8192  # for a batch's header and a dead letter's headers


class Layout(NamedTuple):
    """What the topics turned out to be."""

    shards: int
    routed_id: str
    message_bytes: int = MAX_MESSAGE_BYTES  # the largest batch that all of them take
    kept_seconds: float = math.inf  # after which Kafka deletes from the routed topic by itself

    @property
    def record_bytes(self) -> int:
        return self.message_bytes - FRAMING_BYTES


def check_shards(stored: int, layout: Layout) -> None:
    if stored != layout.shards:
        raise Failure(
            f"The models were learned with {stored} shards, but the internal topics now have "
            f"{layout.shards} partitions. Keys cannot move: use another app_id."
        )
