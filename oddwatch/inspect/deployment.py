"""A deployment's models as of its last commit, by the recovery that a worker would do.

It only reads: it joins no group, commits nothing and creates no topic.
"""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

import msgspec
from confluent_kafka import KafkaError, KafkaException

from oddwatch.consumers.detect.recovery import Recovery
from oddwatch.consumers.errors import Failure
from oddwatch.consumers.kafka import clients
from oddwatch.consumers.kafka.cluster import Cluster
from oddwatch.consumers.records import snapshots
from oddwatch.consumers.records.blocks import shards_of
from oddwatch.consumers.records.envelope import Damaged
from oddwatch.consumers.records.layout import Layout
from oddwatch.consumers.settings import WorkerSettings
from oddwatch.operators.detector import Detector
from oddwatch.operators.settings import DetectionSettings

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
        with self._explained():
            for _ in range(ATTEMPTS):
                with suppress(_Overtaken):
                    return self._recover(number, wanted)
        raise Failure(
            f"The log of shard {number} in {self._worker.topic('routed')} keeps being trimmed "
            "before it can be read. Try again, nearer to the brokers or for fewer keys."
        )

    def _recover(self, number: int, wanted: Callable[[str], bool]) -> Detector:
        saved = snapshots.compacted(self._whole_commits(number, wanted))
        if not any(map(snapshots.stream_key, saved)):
            return Detector()
        try:
            checkpoint = snapshots.read_checkpoint(saved)
        except Damaged as error:
            raise Failure(f"Cannot read the checkpoint of shard {number}: {error}.") from None
        assert checkpoint  # every whole commit has a position
        floor, _ = checkpoint
        # The workers' own settings, whatever this command was given.
        latest = floor.changes[-1][1] if floor.changes else floor.settings
        detection = msgspec.json.decode(latest, type=DetectionSettings)
        partition = (self._worker.topic("routed"), number)
        extent = self._cluster.extents([partition])[partition]
        if extent[0] > floor.offset:
            raise _Overtaken
        recovery = Recovery(number, saved, extent, self._worker, detection, self._layout)
        try:
            for batch in self._cluster.read(partition, recovery.start, recovery.end, self._stop):
                records = [(message.offset() or 0, message.value() or b"") for message in batch]
                recovery.replay(records, time.monotonic())
        except KafkaException as error:
            if error.args[0].code() in _TRIMMED:
                raise _Overtaken from None
            raise
        return recovery.finish(time.monotonic()).detector

    def _whole_commits(
        self, number: int, wanted: Callable[[str], bool]
    ) -> Iterator[tuple[bytes, bytes | None]]:
        """The state records, less those of a commit that was still being written.

        Its snapshots would lie beyond the last position, which a commit writes after them.
        """
        held: list[tuple[bytes, bytes | None]] = []
        for name, value in self._cluster.read_state(number, self._stop):
            key = snapshots.stream_key(name)
            if key is None or wanted(key):
                held.append((name, value))
            if name in (snapshots.POSITION, snapshots.FLOOR):
                yield from held
                held.clear()

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except KafkaException as error:
            topics = " and ".join(map(self._worker.topic, ("state", "routed")))
            cause = clients.explain(error.args[0], self._worker, f"Read on the topics {topics}")
            raise Failure(f"Cannot read the models of {self._worker.app_id}: {cause}") from None
