"""Whether some key's readings lie in several input partitions.

One worker can read such partitions in step. Several cannot, so they leave the routing to one.
"""

import logging
import math
import time
from collections.abc import Iterable
from contextlib import closing

from confluent_kafka import Message

from consumers.cluster import Cluster
from consumers.formats import Decoder
from consumers.outputs import Partition

log = logging.getLogger(__name__)

SAMPLE_RECORDS = 100_000
SAMPLE_PARTITIONS = 16
LOOK_EVERY_SECONDS = 300.0
# A young input may not show its habits yet, so we look again each time it grows by this factor.
GROWTH = 3


class Spread:
    def __init__(self, cluster: Cluster, decoder: Decoder) -> None:
        self._cluster, self._decoder = cluster, decoder
        self._key: str | None = None
        self._records = self._records_at_look = 0
        self._looked_at = -math.inf

    @property
    def needs_one_router(self) -> bool:
        chosen = self._cluster.worker.share_input
        return self._key is not None if chosen is None else not chosen

    def check(self, partitions: list[Partition], fetched: int, now: float) -> None:
        """Call this before routing what was fetched from only some of the input's partitions."""
        self._records += fetched
        has_grown = GROWTH * self._records_at_look < min(self._records, SAMPLE_RECORDS)
        is_due = now - self._looked_at > LOOK_EVERY_SECONDS or (has_grown and self._key is None)
        if not is_due or self._cluster.worker.share_input is not None:
            return
        sampled = partitions[:: -(-len(partitions) // SAMPLE_PARTITIONS)]
        with closing(self._cluster.latest(sampled, SAMPLE_RECORDS // len(sampled))) as runs:
            key = spread_key(runs, self._decoder)
        if key is not None and self._key is None:
            log.info(
                "The key %r is in several input partitions. To keep its readings in order, one "
                "worker routes all input, and all go on detecting. See the setting share_input.",
                key,
            )
        self._key, self._records_at_look, self._looked_at = key, self._records, now


def spread_key(runs: Iterable[tuple[Partition, list[Message]]], decoder: Decoder) -> str | None:
    homes: dict[str, Partition] = {}
    for partition, messages in runs:
        for key in decoder.decode(messages, time.time()).readings.keys:
            if homes.setdefault(key, partition) != partition:
                return key
    return None
