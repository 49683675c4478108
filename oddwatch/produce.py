"""Files to the input topic."""

import threading
import time
from collections.abc import Iterator, Sequence

from confluent_kafka import KafkaError, KafkaException
from confluent_kafka.admin import AdminClient
from confluent_kafka.cimpl import NewTopic

from consumers import clients
from consumers.errors import Failure, SettingsError
from consumers.formats.rules import Rules
from consumers.settings import WorkerSettings
from oddwatch.files.progress import for_each_file
from oddwatch.files.reader import Batch, FileReader
from oddwatch.files.records import encode_records
from oddwatch.files.source import Source
from oddwatch.settings import Settings
from oddwatch.terminal import counted


def produce_files(sources: Sequence[Source], settings: Settings, stop: threading.Event) -> None:
    topics = settings.worker.input
    if len(topics) > 1 or topics[0].startswith("^"):
        raise SettingsError("Readings can be sent to one topic only. Name it with --input.")
    admin = clients.connect(settings.worker, stop.is_set)
    sender = _Sender(settings, topics[0], stop)
    sender.find_topic(admin)
    for_each_file(sources, settings.reading, sender.send)


class _Sender:
    """A row's key is its Kafka key, so each key's rows reach one partition, in order."""

    def __init__(self, settings: Settings, topic: str, stop: threading.Event) -> None:
        self._worker: WorkerSettings = settings.worker
        self._rules = Rules(settings.reading)
        self._topic = topic
        self._stop = stop
        self._errors: list[KafkaError] = []
        self._producer = clients.producer(
            settings.worker,
            {
                "linger.ms": 20,
                "message.timeout.ms": 60_000,
                # After a record fails, none that follow it are written: the topic has no holes.
                "enable.gapless.guarantee": True,
                "delivery.report.only.error": True,
                "on_delivery": lambda error, _: self._errors.append(error),
            },
        )

    def find_topic(self, admin: AdminClient) -> None:
        """Brokers that create topics on first use do so when asked for one. Others need telling."""
        deadline = time.monotonic() + self._worker.connect_seconds
        try:
            while error := self._topic_error():
                if time.monotonic() > deadline or self._stop.is_set():
                    raise KafkaException(error)
                if error.code() == KafkaError.UNKNOWN_TOPIC_OR_PART:
                    _create_topic(admin, self._topic, self._worker.connect_seconds)
                elif error.code() != KafkaError.LEADER_NOT_AVAILABLE:
                    raise KafkaException(error)
                self._stop.wait(0.1)
        except KafkaException as failure:
            raise self._failure(failure.args[0]) from None

    def _topic_error(self) -> KafkaError | None:
        found = self._producer.list_topics(self._topic, timeout=self._worker.connect_seconds)
        return found.topics[self._topic].error

    def send(self, reader: FileReader, batches: Iterator[Batch]) -> str:
        produce, topic, sent = self._producer.produce, self._topic, 0
        try:
            for batch in batches:
                self._check()
                for key, record in encode_records(batch.readings, self._rules):
                    while True:
                        try:
                            produce(topic, record, key)
                            break
                        except BufferError:
                            self._producer.poll(0.05)
                            self._check()
                sent += len(batch.readings)
                self._producer.poll(0)
        except KafkaException as failure:
            raise self._failure((self._errors or failure.args)[0]) from None
        finally:
            self._flush()
        return f"sent {counted(sent, 'record')} to {topic}"

    def _flush(self) -> None:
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
            raise Failure(f"Stopped early. Some of the readings may be in {self._topic}.")

    def _failure(self, error: KafkaError) -> Failure:
        return Failure(f"Cannot send to {self._topic}: {clients.explain(error, self._worker)}")


def _create_topic(admin: AdminClient, topic: str, timeout_seconds: float) -> None:
    """With the broker's default partitions and replicas."""
    try:
        admin.create_topics([NewTopic(topic)], request_timeout=timeout_seconds)[topic].result()
    except KafkaException as failure:
        if failure.args[0].code() != KafkaError.TOPIC_ALREADY_EXISTS:
            raise
