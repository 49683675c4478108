"""Whether the workers of a deployment detect with the same settings.

Each commits a digest of its settings beside its shards' offsets, where the others can read it.
"""

import hashlib
import logging
import time
from collections.abc import Callable, Iterable
from contextlib import closing, suppress

from confluent_kafka import KafkaException, TopicPartition

from oddwatch.consumers.kafka import clients
from oddwatch.consumers.kafka.cluster import REQUEST_SECONDS
from oddwatch.consumers.kafka.loop import Context
from oddwatch.consumers.monitoring.metrics import Metrics

log = logging.getLogger(__name__)

# A file reaches the workers at different moments, and a shard's offset outlives its owner.
PATIENCE_SECONDS = 5.0
LOOK_SECONDS = 3.0
_MARK = "settings="


def note(settings: bytes, identity: str) -> str:
    """For the metadata of a committed offset."""
    return f"{_MARK}{hashlib.sha256(settings).hexdigest()[:12]}@{identity}"


class Agreement:
    def __init__(self) -> None:
        self.differing: list[str] = []  # the other workers
        self._since: dict[str, float] = {}

    def watch(self, context: Context, own: Callable[[], str], metrics: Metrics) -> None:
        worker = context.cluster.worker
        shards = [TopicPartition(worker.topic("routed"), n) for n in range(context.layout.shards)]
        unsettled = {"isolation.level": "read_uncommitted"}  # so as to wait for no transaction
        with closing(clients.consumer(worker, "detect", unsettled)) as asker:
            while not context.stop.wait(LOOK_SECONDS):
                with suppress(KafkaException):  # the stages report an outage
                    answers = asker.committed(shards, REQUEST_SECONDS)
                    self.check(own(), (answer.metadata for answer in answers), time.monotonic())
                    metrics.disagreeing(len(self.differing))
                while asker.poll(0) is not None:
                    pass

    def check(self, own: str, metadata: Iterable[str | None], now: float) -> None:
        """Logs when the workers that differ from this one's `note` are other than they were."""
        digest, _, identity = own.partition("@")
        words = (word for text in metadata for word in (text or "").split())
        notes = {word.partition("@") for word in words if word.startswith(_MARK)}
        others = {name for theirs, _, name in notes if theirs != digest and name != identity}
        self._since = {name: self._since.get(name, now) for name in sorted(others)}
        differing = [name for name, since in self._since.items() if now - since >= PATIENCE_SECONDS]
        if differing and differing != self.differing:
            log.warning(
                "The workers disagree: the detection settings here differ from those of %s. "
                "A key follows those of whichever worker has its shard.",
                ", ".join(differing),
            )
        elif self.differing and not differing:
            log.info("The workers agree on the detection settings again.")
        self.differing = differing
