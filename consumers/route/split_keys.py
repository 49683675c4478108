"""Whether some key's readings lie in several input partitions.

One worker can read such partitions in step. Several cannot, so they leave the routing to one.
"""

import logging
import math
import random
import threading
import time
from collections.abc import Iterable, Mapping
from contextlib import closing, suppress

from confluent_kafka import KafkaException, Message

from oddwatch.consumers.formats import Decoder, Unavailable
from oddwatch.consumers.kafka.cluster import Cluster
from oddwatch.consumers.kafka.sampling import WINDOW_RECORDS, choose_windows, read_windows
from oddwatch.consumers.records.outputs import Partition

log = logging.getLogger(__name__)

# The sample reaches back far enough for the largest fleet to have reported this many times.
ROUNDS = 3
# Of k windows of w records, about k * k * w / n pairs cover the same keys of a fleet of n.
OVERLAPS = 60
REMEMBERED_KEYS = 1_000_000
LOOK_EVERY_SECONDS = 300.0
# A young input may not show its habits yet, so we look again each time it grows by this factor.
GROWTH = 3


class SplitKeys:
    def __init__(self, cluster: Cluster, decoder: Decoder, shards: int) -> None:
        self._cluster, self._decoder = cluster, decoder
        self._most_keys = cluster.worker.max_series * shards
        self._key: str | None = None
        self._records_at_look = 0
        self._records_since = 0.0
        self._looked_at = -math.inf
        self._looking = threading.Lock()

    @property
    def needs_one_router(self) -> bool:
        chosen = self._cluster.worker.share_input
        return self._key is not None if chosen is None else not chosen

    def check(self, partitions: list[Partition], arrived: float) -> None:
        """Call this before routing what was fetched from only some of the input's partitions.

        `arrived` is about how many records all of them have had since the last call.
        """
        if self._cluster.worker.share_input is not None:
            return
        self._records_since += arrived
        now = time.monotonic()
        is_young = self._key is None and self._records_at_look < ROUNDS * self._most_keys
        has_grown = self._records_since > (GROWTH - 1) * self._records_at_look
        if self._looked_at == -math.inf or (is_young and has_grown):
            self._look(partitions)
        elif now - self._looked_at > LOOK_EVERY_SECONDS and not self._looking.locked():
            self._looked_at = now
            threading.Thread(target=self._look_again, args=[partitions], daemon=True).start()

    def _look_again(self, partitions: list[Partition]) -> None:
        with suppress(KafkaException):  # route meets these too, and reports them
            self._look(partitions)

    def _look(self, partitions: list[Partition]) -> None:
        with self._looking:
            extents = self._cluster.extents(partitions)
            windows = plan(extents, self._cluster.routed(partitions), self._most_keys)
            with closing(read_windows(self._cluster.worker, windows)) as runs:
                key = split_key(runs, self._decoder)
            if key is not None and self._key is None:
                log.info(
                    "The key %r is in several input partitions. To keep its readings in order, one "
                    "worker routes all input, and all go on detecting. See share_input.",
                    key,
                )
            self._records_at_look = sum(end - start for start, end in extents.values())
            self._key, self._records_since, self._looked_at = key, 0, time.monotonic()


def plan(
    extents: Mapping[Partition, tuple[int, int]], routed: Mapping[Partition, int], most_keys: int
) -> dict[Partition, list[range]]:
    """Windows scattered over the recent input, and over the backlog if that is longer.

    The latest records alone would not do: in a large fleet they are all of different keys.
    """
    total = sum(end - start for start, end in extents.values())
    share = min(ROUNDS * most_keys / max(total, 1), 1)
    recent, unread = {}, {}
    for partition, (start, end) in extents.items():
        recent[partition] = range(end - math.ceil(share * (end - start)), end)
        unread[partition] = range(max(routed.get(partition, start), start), recent[partition].start)
    count, chance = math.ceil(math.sqrt(OVERLAPS * most_keys / WINDOW_RECORDS)), random.Random(0)
    older, newer = (choose_windows(spans, count, chance) for spans in (unread, recent))
    return {partition: older[partition] + newer[partition] for partition in extents}


def split_key(runs: Iterable[tuple[Partition, list[Message]]], decoder: Decoder) -> str | None:
    homes: dict[str, Partition] = {}
    for partition, messages in runs:
        home_of = homes.setdefault if len(homes) < REMEMBERED_KEYS else homes.get
        try:
            keys = decoder.decode(messages, time.time()).readings.keys
        except Unavailable:
            continue  # route holds that topic, and says why
        for key in keys:
            if home_of(key, partition) != partition:
                return key
    return None
