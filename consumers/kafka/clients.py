"""Kafka clients made from the settings."""

import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

from confluent_kafka import Consumer, KafkaError, KafkaException, Producer
from confluent_kafka.admin import AdminClient

from oddwatch.consumers.errors import Failure, SettingsError
from oddwatch.consumers.kafka import causes
from oddwatch.consumers.kafka.causes import explain as explain
from oddwatch.consumers.settings import WorkerSettings

Client = TypeVar("Client")
Properties = dict[str, Any]


class Unreachable(Failure):
    """No broker answered. Unlike a refusal, this may pass."""


def is_harmless(error: KafkaError) -> bool:
    """For a reader that joins no group. The client looks its group up all the same."""
    return error.code() == KafkaError.GROUP_AUTHORIZATION_FAILED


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
        "log.queue": "debug" not in worker.kafka,  # or else it prints fatal errors even so
    }
    if "security.protocol" not in worker.kafka:
        for name in worker.kafka:
            if name.startswith(("ssl.", "sasl.")):
                raise SettingsError(
                    f"Kafka settings: {name} is set but security.protocol is not, so nothing "
                    "would be secured. Set it to SSL, SASL_SSL or SASL_PLAINTEXT."
                )
    try:
        return kind(common | defaults | worker.kafka)
    except KafkaException as error:
        raise SettingsError(
            f"Kafka settings: {causes.bad_property(error.args[0], worker)}"
        ) from None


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
    errors: dict[int, KafkaError] = {}  # the latest of each code

    def remember(error: KafkaError) -> None:
        errors[error.code()] = error

    # Its requests wait for the broker last named as controller, dead or not, until a refresh.
    options = {"error_cb": remember, "topic.metadata.refresh.interval.ms": 3000}
    admin = _create(AdminClient, worker, options)
    deadline = time.monotonic() + worker.connect_seconds
    patience_seconds, cause = 1.0, None
    while (left := deadline - time.monotonic()) > 0 and not cancelled() and not cause:
        with suppress(KafkaException):
            admin.list_topics(timeout=min(left, patience_seconds))
            return admin
        admin.poll(0.05)
        # An error means that we are getting answers. Without one, the link may just be slow.
        patience_seconds = 1.0 if errors else patience_seconds * 2
        cause = next(filter(None, (causes.refusal(each, worker) for each in errors.values())), None)
    kind = Failure if cause else Unreachable
    if not cause:
        all_down = errors.pop(KafkaError._ALL_BROKERS_DOWN, None)
        telling = [error for error in errors.values() if not causes.is_hang_up(error)]
        silence = causes.hung_up(worker) if errors or all_down is not None else "no answer"
        cause = explain(telling[-1], worker) if telling else silence
    raise kind(f"Cannot reach Kafka at {worker.bootstrap_servers}: {cause}")
