"""Kafka clients made from the settings, and their errors put into words."""

import re
import time
from collections.abc import Callable
from typing import Any, TypeVar

from confluent_kafka import Consumer, KafkaError, KafkaException, Producer
from confluent_kafka.admin import AdminClient

from consumers.errors import Failure, SettingsError
from consumers.settings import WorkerSettings

Client = TypeVar("Client")
Properties = dict[str, Any]

_SECRET = re.compile(r"password|secret|passphrase|key\.pem|oauthbearer\.config|jaas")


def explain(error: KafkaError, worker: WorkerSettings) -> str:
    """The client's own words, less any secret that they quote."""
    text = error.str()
    for name, value in worker.kafka.items():
        if _SECRET.search(name) and value:
            text = text.replace(str(value), "***")
    return text


def _create(
    kind: Callable[[Properties], Client], worker: WorkerSettings, defaults: Properties
) -> Client:
    common = {
        "bootstrap.servers": worker.bootstrap_servers,
        "client.id": worker.app_id,
        "enable.metrics.push": False,
        # When all brokers are down, librdkafka 2.16 would discard them and bootstrap again, but
        # keep a discarded one as coordinator. Transactions then hang after the brokers are back.
        "metadata.recovery.strategy": "none",
        "reconnect.backoff.max.ms": 2000,
        "socket.nagle.disable": True,
        # The client would print every failed attempt to connect. We report the outcome.
        "log_level": 7 if "debug" in worker.kafka else 0,
    }
    try:
        return kind(common | defaults | worker.kafka)
    except KafkaException as error:
        raise SettingsError(f"Kafka settings: {explain(error.args[0], worker)}") from None


def producer(worker: WorkerSettings, properties: Properties | None = None) -> Producer:
    """A producer that keeps order, and places keys as Java's does."""
    defaults = {
        "enable.idempotence": True,
        "partitioner": "murmur2_random",
        "compression.type": "lz4",
    }
    return _create(Producer, worker, defaults | (properties or {}))


def consumer(worker: WorkerSettings, group: str, properties: Properties | None = None) -> Consumer:
    """A consumer that sees committed records only, and never commits by itself."""
    defaults = {
        "group.id": f"{worker.app_id}.{group}",
        "enable.auto.commit": False,
        "enable.auto.offset.store": False,
        "isolation.level": "read_committed",
        "auto.offset.reset": "error",
        "fetch.queue.backoff.ms": 10,
        "fetch.wait.max.ms": 100,
    }
    return _create(Consumer, worker, defaults | (properties or {}))


def connect(worker: WorkerSettings, cancelled: Callable[[], bool] = lambda: False) -> AdminClient:
    """An admin client that has reached the cluster, or a Failure that says why it could not."""
    errors: list[KafkaError] = []

    def remember(error: KafkaError) -> None:
        if error.code() != KafkaError._ALL_BROKERS_DOWN:
            errors[:] = [error]

    admin = _create(AdminClient, worker, {"error_cb": remember})
    deadline = time.monotonic() + worker.connect_seconds
    patience_seconds = 1.0
    while (left := deadline - time.monotonic()) > 0 and not cancelled():
        try:
            admin.list_topics(timeout=min(left, patience_seconds))
        except KafkaException:
            admin.poll(0.05)
            # An error means that we are getting answers. Without one, the link may just be slow.
            patience_seconds = 1.0 if errors else patience_seconds * 2
        else:
            return admin
        if errors and errors[0].code() == KafkaError._AUTHENTICATION:
            break
    cause = explain(errors[0], worker) if errors else "no answer"
    raise Failure(f"Cannot reach Kafka at {worker.bootstrap_servers}: {cause}")
