"""Files to the input topic."""

import threading
import time
from collections.abc import Iterable, Iterator, Sequence

from confluent_kafka import KafkaError, KafkaException
from confluent_kafka.admin import AdminClient
from confluent_kafka.cimpl import NewTopic

from oddwatch.consumers.errors import Failure, SettingsError
from oddwatch.consumers.formats.mapping.reading_rules import Rules
from oddwatch.consumers.kafka import clients
from oddwatch.consumers.settings import WorkerSettings
from oddwatch.files.reader import Batch, FileReader
from oddwatch.files.records import encode_records
from oddwatch.files.source import FileError, Source
from oddwatch.files.walk import for_each_file
from oddwatch.settings import Settings
from oddwatch.terminal import counted


def produce_files(sources: Sequence[Source], settings: Settings) -> None:
    # Signals keep their usual effect: a flag could not end a wait for standard input.
    sender, rules = Sender(settings.worker, threading.Event()), Rules(settings.reading)

    def send_file(reader: FileReader, batches: Iterator[Batch]) -> str:
        sent = 0
        try:
            for batch in batches:
                sender.send(encode_records(batch.readings, rules))
                sent += len(batch.readings)
        except FileError:
            sender.flush()
            raise
        sender.flush()
        return f"sent {counted(sent, 'record')} to {sender.topic}"

    for_each_file(sources, settings, send_file)


class Sender:
    """A row's key is its Kafka key, so each key's rows reach one partition, in order."""

    def __init__(self, worker: WorkerSettings, stop: threading.Event) -> None:
        if len(worker.input) > 1 or worker.input[0].startswith("^"):
            raise SettingsError("Readings can be sent to one topic only. Name it with --input.")
        admin = clients.connect(worker, stop.is_set)
        self._worker = worker
        self.topic = worker.input[0]
        self._stop = stop
        self._errors: list[KafkaError] = []
        self._producer = clients.producer(
            worker,
            {
                "linger.ms": 20,
                "message.timeout.ms": 60_000,
                # After a record fails, none that follow it are written: the topic has no holes.
                "enable.gapless.guarantee": True,
                "delivery.report.only.error": True,
                "on_delivery": lambda error, _: self._errors.append(error),
            },
        )
        self._find_topic(admin)

    def _find_topic(self, admin: AdminClient) -> None:
        """Brokers that create topics on first use do so when asked for one. Others need telling."""
        deadline, operation = time.monotonic() + self._worker.connect_seconds, "Write"
        try:
            while error := self._topic_error():
                if time.monotonic() > deadline or self._stop.is_set():
                    raise KafkaException(error)
                if error.code() == KafkaError.UNKNOWN_TOPIC_OR_PART:
                    operation = "Create"
                    _create_topic(admin, self.topic, self._worker.connect_seconds)
                elif error.code() != KafkaError.LEADER_NOT_AVAILABLE:
                    raise KafkaException(error)
                self._stop.wait(0.1)
        except KafkaException as failure:
            raise self._failure(failure.args[0], operation) from None

    def _topic_error(self) -> KafkaError | None:
        found = self._producer.list_topics(self.topic, timeout=self._worker.connect_seconds)
        return found.topics[self.topic].error

    def send(self, records: Iterable[tuple[str, bytes]]) -> None:
        """Queues records, each a key and a value. `flush` waits until they are written."""
        produce, topic = self._producer.produce, self.topic
        try:
            self._check()
            for key, record in records:
                while True:
                    try:
                        produce(topic, record, key)
                        break
                    except BufferError:
                        self._producer.poll(0.05)
                        self._check()
            self._producer.poll(0)
        except KafkaException as failure:
            if failure.args[0].code() == KafkaError._FATAL:
                self.flush()  # which raises the cause
            raise self._failure((self._errors or failure.args)[0]) from None

    def flush(self) -> None:
        try:
            while self._producer.flush(0.2):
                self._check()
        except KafkaException as failure:
            self._errors.append(failure.args[0])
        if self._errors:
            raise self._failure(self._errors[0])

    def _check(self) -> None:
        if self._errors:
            raise self._failure(self._errors[0])
        if self._stop.is_set():
            raise Failure(f"Stopped early. Some of the readings may be in {self.topic}.")

    def _failure(self, error: KafkaError, operation: str = "Write") -> Failure:
        cause = clients.explain(error, self._worker, f"{operation} on the topic {self.topic}")
        return Failure(f"Cannot send to {self.topic}: {cause}")


def _create_topic(admin: AdminClient, topic: str, timeout_seconds: float) -> None:
    """With the broker's default partitions and replicas."""
    try:
        admin.create_topics([NewTopic(topic)], request_timeout=timeout_seconds)[topic].result()
    except KafkaException as failure:
        if failure.args[0].code() != KafkaError.TOPIC_ALREADY_EXISTS:
            raise
