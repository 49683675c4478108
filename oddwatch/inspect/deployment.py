"""A deployment's models as of its last commit, by the recovery that a worker would do.

It only reads: it joins no group, commits nothing and creates no topic.
"""

import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, suppress

from confluent_kafka import KafkaError, KafkaException

from oddwatch.consumers.errors import Failure
from oddwatch.consumers.kafka import clients
from oddwatch.consumers.kafka.cluster import Cluster
from oddwatch.consumers.records import snapshots
from oddwatch.consumers.records.blocks import shards_of
from oddwatch.consumers.records.envelope import Damaged
from oddwatch.consumers.records.outputs import Partition
from oddwatch.consumers.records.sharding import Layout
from oddwatch.consumers.records.snapshots import Bookmark
from oddwatch.consumers.settings import WorkerSettings
from oddwatch.inspect.copies import ShardCopy
from oddwatch.operators.detector import Detector

ATTEMPTS = 4

_TRIMMED = (KafkaError._AUTO_OFFSET_RESET, KafkaError.OFFSET_OUT_OF_RANGE)


class _Overtaken(Exception):
    """The log was trimmed past the snapshots in hand, so there are newer ones."""


class Deployment:
    def __init__(self, worker: WorkerSettings, stop: threading.Event) -> None:
        self._worker, self._stop = worker, stop
        self._cluster = Cluster(worker, clients.connect(worker, stop.is_set))
        names = [worker.topic("routed"), worker.topic("state")]
        with self._explained():
            topics = self._cluster.describe(names)
        if missing := [name for name in names if name not in topics]:
            raise Failure(f"There is no topic {missing[0]}. A worker with this app id creates it.")
        self._layout = Layout(topics[names[0]].partitions, topics[names[0]].id)
        self.shards = self._layout.shards

    def shard_of(self, key: str) -> int:
        # An argument may hold bytes that are not UTF-8. No key does, so any shard will say so.
        return int(shards_of([key.encode(errors="replace").decode()], self.shards)[0])

    def restore(self, number: int, wanted: Callable[[str], bool]) -> Detector:
        """The wanted keys of one shard."""
        with self.copy(number, wanted) as copy:
            return copy.recover(copy.keys()).detector

    def copy(
        self, number: int, wanted: Callable[[str], bool], *, with_backlog: bool = False
    ) -> AbstractContextManager[ShardCopy]:
        with self._explained():
            for _ in range(ATTEMPTS):
                copy = ShardCopy(number, self._worker, self._layout)
                with suppress(_Overtaken), ExitStack() as unless_filled:
                    unless_filled.callback(copy.close)
                    self._fill(copy, number, wanted, with_backlog)
                    unless_filled.pop_all()
                    return closing(copy)
        raise Failure(
            f"The log of shard {number} in {self._worker.topic('routed')} keeps being trimmed "
            "before it can be read. Try again, nearer to the brokers or for fewer keys."
        )

    def routing(self) -> tuple[dict[Partition, Bookmark], list[tuple[bytes, bytes]]]:
        """How far the input has been routed, and the state records of how it is read."""
        kinds = snapshots.BOOKMARKS, snapshots.DECISION, snapshots.BIRTHS
        with self._explained():
            state = self._cluster.read_state(snapshots.BOOKMARK_PARTITION, self._stop)
            saved = snapshots.compacted(each for each in state if each[0].startswith(kinds)).items()
            return snapshots.read_bookmarks(saved), [
                each for each in saved if each[0].startswith(kinds[1:])
            ]

    def _fill(
        self, copy: ShardCopy, number: int, wanted: Callable[[str], bool], with_backlog: bool
    ) -> None:
        copy.add_state(self._cluster.read_state(number, self._stop), wanted)
        partition = (self._worker.topic("routed"), number)
        copy.extent = start, end = self._cluster.extents([partition])[partition]
        first, position = start, start
        if copy.checkpoint:
            first, position = copy.checkpoint[0].offset, copy.checkpoint[1]
        if start > first:
            raise _Overtaken
        try:
            last = end if with_backlog else min(position, end) if copy.keys() else first
            for batch in self._cluster.read(partition, first, last, self._stop):
                for message in batch:
                    copy.add_log(message.offset() or 0, message.value() or b"")
        except KafkaException as error:
            if error.args[0].code() in _TRIMMED:
                raise _Overtaken from None
            raise

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except Damaged as error:
            raise Failure(
                f"A record in {self._worker.topic('state')} is damaged: {error}."
            ) from None
        except KafkaException as error:
            topics = " and ".join(map(self._worker.topic, ("state", "routed")))
            cause = clients.explain(error.args[0], self._worker, f"Read on the topics {topics}")
            raise Failure(f"Cannot read the models of {self._worker.app_id}: {cause}") from None
