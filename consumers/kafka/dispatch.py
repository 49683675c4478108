"""Sending commands to a deployment through its routed topic, and waiting for the receipts."""

import threading
import time
import uuid
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from functools import partial
from typing import NamedTuple

import msgspec
from confluent_kafka import OFFSET_END, KafkaError, KafkaException, Producer, TopicPartition

from oddwatch.consumers.errors import Failure
from oddwatch.consumers.kafka import clients
from oddwatch.consumers.kafka.cluster import Cluster, is_denied, through_failover
from oddwatch.consumers.records import snapshots
from oddwatch.consumers.records.commands import Command, Mute, Receipt
from oddwatch.consumers.records.envelope import seal, unseal
from oddwatch.consumers.records.outputs import Output
from oddwatch.consumers.settings import WorkerSettings

# A command that is killed in its transaction holds the shards up until this has passed.
TRANSACTION_SECONDS = 5
QUEUE_BYTES = 32 << 20

_RECEIPTS = msgspec.msgpack.Decoder(Receipt)


class Outcome(NamedTuple):
    receipts: list[Receipt]  # of the shards that have done their whole part
    waiting: int  # the shards that have not. What they were sent is stored, so they will.

    @property
    def counts(self) -> Counter[str]:
        return sum((Counter(receipt.counts) for receipt in self.receipts), Counter())


@contextmanager
def explained(worker: WorkerSettings, action: str, needs: str, upshot: str = "") -> Iterator[None]:
    """Turns an error from Kafka into a Failure, which says what has become of the command."""
    try:
        yield
    except KafkaException as error:
        cause = clients.explain(error.args[0], worker, needs).rstrip(".")
        raise Failure(f"Cannot {action}: {cause}. {upshot}".strip()) from None


class Sender:
    """For one run of one command, whose entries all carry `id`."""

    def __init__(self, cluster: Cluster, action: str) -> None:
        """`action` completes "Cannot ..." in errors."""
        self.id = uuid.uuid4().bytes
        self._cluster, self._worker, self._action = cluster, cluster.worker, action
        routed, state = names = [self._worker.topic("routed"), self._worker.topic("state")]
        self._sent: Counter[int] = Counter()
        with self._explained(f"Write on the topic {routed} and Read on the topic {state}"):
            topics = cluster.describe(names)
            if missing := [name for name in names if name not in topics]:
                raise Failure(
                    f"There is no topic {missing[0]}. A worker with this app id creates it."
                )
            self.shards = topics[routed].partitions
            ask = partial(cluster.offsets, [(state, n) for n in range(self.shards)], OFFSET_END)
            self._starts = through_failover(ask, threading.Event())

    def send_whole(self, commands: Iterable[tuple[int, Command]]) -> None:
        """Each shard gets its commands or, whatever crashes, none does."""
        worker, patience = self._worker, self._worker.connect_seconds
        properties = {
            "transactional.id": f"{worker.app_id}.command.{self.id.hex()}",
            "transaction.timeout.ms": 1000 * TRANSACTION_SECONDS,
            "retry.backoff.ms": 20,
        }
        producer, routed = clients.producer(worker, properties), worker.topic("routed")
        needs = f"Write on the topic {routed} and on the transactional ids {worker.topic('*')}"
        with self._explained(needs, "Nothing has changed."):
            producer.list_topics(routed, timeout=patience)
            producer.init_transactions(patience)
            producer.begin_transaction()
            for shard, command in commands:
                self._produce(producer, Output("routed", None, seal(command), shard))
        try:
            producer.commit_transaction(patience)
        except KafkaException as raised:
            error = raised.args[0]
            is_known = error.txn_requires_abort() or is_denied(error)
            doubt = "It may still take effect. Running it again is safe."
            with self._explained(needs, "Nothing has changed." if is_known else doubt):
                if error.txn_requires_abort():
                    producer.abort_transaction(patience)
                raise

    def send_each(self, records: Iterable[Output], message_bytes: int) -> None:
        """In order, and in no transaction: a long one would hold the shards up."""
        errors: list[KafkaError] = []
        properties = {
            "on_delivery": lambda error, _: errors.append(error),
            "delivery.report.only.error": True,
            "message.timeout.ms": int(6000 * self._worker.connect_seconds),
            "message.max.bytes": message_bytes,
            "batch.size": message_bytes,
            "queue.buffering.max.kbytes": QUEUE_BYTES >> 10,
            "compression.type": "none",  # models are compressed
        }
        producer = clients.producer(self._worker, properties)
        needs = (
            f"Write on the topics {self._worker.topic('routed')} and {self._worker.topic('state')}"
        )
        with self._explained(needs, "Some of it may have taken effect. Run it again."):
            for record in records:
                self._produce(producer, record)
                if errors:
                    producer.purge()
                    break
            producer.flush()
            if errors:
                raise KafkaException(errors[0])

    def wait(self) -> Outcome:
        """Gives up once no receipt has come for a while."""
        patience = self._worker.connect_seconds
        name = snapshots.RECEIPT + self.id
        done: dict[int, Receipt] = {}
        places = [
            TopicPartition(*at, start) for at, start in self._starts.items() if self._sent[at[1]]
        ]
        reading = {"fetch.wait.max.ms": 10, "queued.max.messages.kbytes": QUEUE_BYTES >> 10}
        needs = f"Read on the topic {self._worker.topic('state')}"
        with (
            explained(
                self._worker, "confirm it", needs, "It is stored, and a worker will carry it out."
            ),
            closing(clients.consumer(self._worker, "detect", reading)) as reader,
        ):
            reader.list_topics(self._worker.topic("state"), timeout=self._worker.connect_seconds)
            reader.assign(places)
            deadline = time.monotonic() + patience
            while len(done) < len(places) and time.monotonic() < deadline:
                for message in reader.consume(200, 0.02):
                    if (error := message.error()) is not None:
                        if not clients.is_harmless(error):
                            raise KafkaException(error)
                    elif message.key() == name and (value := message.value()):
                        deadline = time.monotonic() + patience
                        receipt, shard = unseal(value, _RECEIPTS), message.partition() or 0
                        if receipt.entries == self._sent[shard]:
                            done[shard] = receipt
        return Outcome(list(done.values()), len(places) - len(done))

    def mutes(self) -> list[Mute]:
        """Those in force. Every shard has them all, so the last is asked: it has no bookmarks."""
        with self._explained(f"Read on the topic {self._worker.topic('state')}"):
            state = self._cluster.read_state(self.shards - 1, threading.Event())
            latest = snapshots.compacted(
                each for each in state if each[0].startswith(snapshots.MUTE)
            )
        return [each.mute for each in map(snapshots.read_mute, latest.values()) if each.end is None]

    def _explained(self, needs: str, upshot: str = "") -> AbstractContextManager[None]:
        return explained(self._worker, self._action, needs, upshot)

    def _produce(self, producer: Producer, record: Output) -> None:
        while True:
            try:
                producer.produce(
                    self._worker.topic(record.role), record.value, record.key, record.partition
                )
                break
            except BufferError:
                producer.poll(0.01)
        producer.poll(0)
        self._sent[record.partition] += record.role == "routed"
