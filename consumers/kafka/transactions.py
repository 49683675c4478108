"""The order of a commit, and what each kind of error means for it."""

import threading
import time
import warnings
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from typing import Any, NoReturn

from confluent_kafka import KafkaError, KafkaException, Producer, TopicPartition

from oddwatch.consumers.errors import Failure
from oddwatch.consumers.kafka import clients
from oddwatch.consumers.kafka.cluster import attempt, is_denied
from oddwatch.consumers.kafka.uplink import TRANSACTION_SECONDS, Uplink
from oddwatch.consumers.records.outputs import Output, size_of
from oddwatch.consumers.settings import WorkerSettings

# Each call returns this soon, so that a stop is noticed during an outage.
CALL_SECONDS = 2.0

_HOPELESS = {KafkaError.MSG_SIZE_TOO_LARGE, KafkaError.INVALID_TRANSACTION_TIMEOUT}

# Closing a failed producer says this. The failure itself is reported, in plain words.
warnings.filterwarnings("ignore", r"Producer \w+ failed during close", RuntimeWarning)


class Aborted(Exception):
    """Nothing was written. Kafka rolled back, but positions and models in memory did not."""


class InDoubt(Exception):
    """The transaction may or may not have committed. Only Kafka knows."""


class Transactions:
    def __init__(
        self, worker: WorkerSettings, identity: str, message_bytes: int, stop: threading.Event
    ) -> None:
        self._worker = worker
        self._stop = stop
        self._topics = {name.rpartition(".")[2]: name for name in worker.own_topics}
        self._properties = {
            "transactional.id": identity,
            "allow.auto.create.topics": False,  # a deleted one would return without its settings
            "message.max.bytes": message_bytes,
            "batch.size": message_bytes,
            "retry.backoff.ms": 20,
            # A commit flushes, so this only lets a transaction's records share their batches.
            "linger.ms": 20,
            "delivery.report.only.error": True,
            "queue.buffering.max.kbytes": 128 << 10,
        }
        self._producer: Producer | None = None
        self._timeout_seconds = TRANSACTION_SECONDS
        self.uplink = Uplink()
        self.delivered_at = 0.0  # when a long upload last got further

    def open(self) -> Producer:
        """Also settles whatever transaction an earlier producer of this identity left open."""
        if self._producer is None:
            timeout = {"transaction.timeout.ms": self._timeout_seconds * 1000}
            self._producer = clients.producer(self._worker, self._properties | timeout)
            if (error := attempt(partial(self._initialise, self._producer))) is not None:
                self._give_up(error)
        return self._producer

    def commit(
        self,
        records: Sequence[Output],
        offsets: list[TopicPartition],
        membership: Callable[[], Any],
    ) -> None:
        """Write all of it or none. `offsets` is never empty: it is what fences a former owner."""
        size = size_of(records)
        if (seconds := self.uplink.timeout_seconds(size)) != self._timeout_seconds:
            self.close()  # a producer's timeout is fixed
            self._timeout_seconds = seconds
        producer, began = self.open(), time.monotonic()
        error = attempt(partial(self._write, producer, records, offsets, membership))
        self.uplink.took(size, time.monotonic() - began, is_whole=error is None)
        if error is not None:
            self._abort(producer, error)

    def close(self) -> None:
        """In an outage this waits for Kafka, since the client insists on aborting."""
        if self._producer is not None:
            # Left alive, it would go on asking for its identity, and could fence its successor.
            self._producer.purge()
            with suppress(KafkaException):  # it tries to abort, and its successor will anyway
                self._producer.close()
            self._producer = None

    def _initialise(self, producer: Producer) -> None:
        self._insist(producer.init_transactions)
        for topic in self._topics.values():
            # Left to itself, the client can take a second to look a topic up.
            producer.list_topics(topic, timeout=CALL_SECONDS)

    def _write(
        self,
        producer: Producer,
        records: Sequence[Output],
        offsets: list[TopicPartition],
        membership: Callable[[], Any],
    ) -> None:
        # 1. The records.
        producer.begin_transaction()
        for record in records:
            self._send(producer, record)
        # 2. All are in the log before the fence is passed. A later owner that reads up to the
        #    end of the log therefore waits for this transaction, or else it cannot commit.
        before = len(records)
        while unsent := producer.flush(CALL_SECONDS):
            if self._stop.is_set():
                raise KafkaException(KafkaError(KafkaError._TIMED_OUT))
            if unsent < before:
                before, self.delivered_at = unsent, time.monotonic()
        # 3. The fence: the broker takes offsets from current members of the group only.
        self._insist(partial(self._watched, producer, offsets, membership()))
        # 4. The commit. After a timeout its outcome is unknown, so it is asked for again.
        self._insist(producer.commit_transaction)

    def _send(self, producer: Producer, record: Output) -> None:
        role, key, value, partition, headers = record
        while True:
            try:
                return producer.produce(self._topics[role], value, key, partition, headers=headers)
            except BufferError:
                pass
            producer.poll(0.01)

    def _watched(
        self, producer: Producer, offsets: list[TopicPartition], group: Any, seconds: float
    ) -> None:
        """Send the offsets. While a coordinator moves, this call can hang whatever its timeout."""
        outcome: Future[None] = Future()

        def send() -> None:
            try:
                producer.send_offsets_to_transaction(offsets, group, seconds)
                outcome.set_result(None)
            except Exception as error:
                outcome.set_exception(error)

        threading.Thread(target=send, daemon=True).start()
        try:
            outcome.result(TRANSACTION_SECONDS)
        except TimeoutError:
            self._producer = None  # it cannot be closed in mid-call, but its successor fences it
            raise InDoubt("the Kafka client hung while sending offsets") from None

    def _insist(self, call: Callable[[float], object]) -> None:
        """Not for ever: after a broker's crash, the client can time out with no end."""
        deadline = time.monotonic() + TRANSACTION_SECONDS
        while True:
            try:
                call(CALL_SECONDS)
                return
            except KafkaException as error:
                worth_it = time.monotonic() < deadline and not self._stop.is_set()
                if not (error.args[0].retriable() and worth_it):
                    raise

    def _abort(self, producer: Producer, error: KafkaError) -> NoReturn:
        # A record refused by a transaction that has already failed reports only the wrong state.
        abortable = error.txn_requires_abort() or error.code() == KafkaError._STATE
        if not abortable or is_denied(error) or error.code() in _HOPELESS:
            self._give_up(error)
        if (second := attempt(partial(self._insist, producer.abort_transaction))) is not None:
            self._give_up(second)
        raise Aborted(clients.explain(error, self._worker))

    def _give_up(self, error: KafkaError) -> NoReturn:
        self.close()
        cause = clients.explain(error, self._worker)
        if is_denied(error) or error.code() in _HOPELESS:
            raise Failure(f"Kafka refused to write to {self._worker.topic('*')}: {cause}")
        raise InDoubt(cause)
