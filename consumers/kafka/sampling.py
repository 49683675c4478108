"""Short windows of records, from all over some partitions."""

import random
from bisect import bisect_right
from collections import deque
from collections.abc import Generator, Mapping
from contextlib import closing
from itertools import accumulate, groupby

from confluent_kafka import KafkaError, KafkaException, Message, TopicPartition

from oddwatch.consumers.kafka import clients
from oddwatch.consumers.kafka.cluster import REQUEST_SECONDS, partition_of
from oddwatch.consumers.records.outputs import Partition
from oddwatch.consumers.settings import WorkerSettings

WINDOW_RECORDS = 1000
WINDOW_BYTES = 1 << 20  # a window of large records ends early
_POLL_SECONDS = 0.002
# Counted in polls, so that time in which this process did not run is not held against Kafka.
_PATIENCE_POLLS = 5000

_READING = {
    "enable.partition.eof": True,
    "isolation.level": "read_uncommitted",  # an open transaction must not hold the sample up
    "auto.offset.reset": "earliest",
    "fetch.wait.max.ms": 2,
    "fetch.queue.backoff.ms": 2,
    # Whatever is fetched beyond a window is thrown away.
    "max.partition.fetch.bytes": 64 << 10,
    "queued.min.messages": WINDOW_RECORDS,
}


def choose_windows(
    spans: Mapping[Partition, range], count: int, chance: random.Random
) -> dict[Partition, list[range]]:
    """In order, with no overlap. Spans too short for so many windows are covered whole."""
    starts = [(partition, span[::WINDOW_RECORDS]) for partition, span in spans.items()]
    bounds = [0, *accumulate(len(each) for _, each in starts)]
    chosen: dict[Partition, list[range]] = {partition: [] for partition in spans}
    for number in sorted(chance.sample(range(bounds[-1]), min(count, bounds[-1]))):
        place = bisect_right(bounds, number) - 1
        partition, own = starts[place]
        first = own[number - bounds[place]]
        chosen[partition].append(range(first, min(first + WINDOW_RECORDS, own.stop)))
    return chosen


class _Cursor:
    """One partition's way through its windows."""

    def __init__(self, windows: list[range]) -> None:
        self.windows = deque(windows)
        self._bytes = 0

    def take(self, messages: list[Message]) -> list[Message]:
        taken, windows = [], self.windows
        for message in messages:
            offset = message.offset() or 0
            while windows and offset >= windows[0].stop:
                self._next()
            if windows and offset >= windows[0].start:
                taken.append(message)
                self._bytes += len(message)
                if self._bytes >= WINDOW_BYTES or offset + 1 == windows[0].stop:
                    self._next()
        return taken

    def _next(self) -> None:
        self.windows.popleft()
        self._bytes = 0


def read_windows(
    worker: WorkerSettings, windows: Mapping[Partition, list[range]]
) -> Generator[tuple[Partition, list[Message]], None, None]:
    """All of them, or a KafkaException: a sample cut short could pass for a clean one."""
    cursors = {partition: _Cursor(own) for partition, own in windows.items() if own}
    if not cursors:
        return
    with closing(clients.consumer(worker, "route", _READING)) as reader:
        for topic in {topic for topic, _ in cursors}:
            reader.list_topics(topic, timeout=REQUEST_SECONDS)
        reader.assign([TopicPartition(*at, each.windows[0].start) for at, each in cursors.items()])
        idle_polls = 0
        while cursors:
            polled = reader.consume(WINDOW_RECORDS, _POLL_SECONDS)
            idle_polls = 0 if polled else idle_polls + 1
            if idle_polls > _PATIENCE_POLLS:
                raise KafkaException(KafkaError(KafkaError._TIMED_OUT, "no sample of the input"))
            for (partition, error), group in groupby(polled, _source):
                run = list(group)
                if error not in (None, KafkaError._PARTITION_EOF):
                    raise KafkaException(run[0].error())
                if (cursor := cursors.get(partition)) is None:
                    continue
                if error is None and (taken := cursor.take(run)):
                    yield partition, taken
                if error is not None or not cursor.windows:
                    del cursors[partition]
                    reader.pause([TopicPartition(*partition)])
                elif (first := cursor.windows[0].start) > (run[-1].offset() or 0) + WINDOW_RECORDS:
                    reader.seek(TopicPartition(*partition, first))


def _source(message: Message) -> tuple[Partition, int | None]:
    error = message.error()
    return partition_of(message), None if error is None else error.code()
