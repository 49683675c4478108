"""Where a broker comes from: the environment, else Docker, else a local JVM."""

import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager

from tests.broker.cluster import Cluster

# 7.9.0 refuses the controller listener that testcontainers sets (confluentinc/kafka-images 373).
IMAGE = "confluentinc/cp-kafka:7.8.1"


@contextmanager
def any_broker() -> Iterator[str]:
    """The bootstrap address of a real broker, which may hold other people's topics."""
    with ExitStack() as stack:
        address = os.environ.get("KAFKA_BOOTSTRAP_SERVERS")
        if not address and not os.environ.get("ODDWATCH_TEST_KAFKA") and _docker_answers():
            try:
                address = stack.enter_context(_container())
            except Exception as error:
                print(f"{IMAGE} did not start, so a JVM runs Kafka: {error}", file=sys.stderr)
        yield address or stack.enter_context(Cluster()).bootstrap


@contextmanager
def _container() -> Iterator[str]:
    from testcontainers.community.kafka import KafkaContainer

    container = KafkaContainer(IMAGE).with_kraft()
    container.with_env("KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR", "1")
    container.with_env("KAFKA_TRANSACTION_STATE_LOG_MIN_ISR", "1")
    container.ports[str(container.port)] = ("127.0.0.1", None)
    with container:
        yield container.get_bootstrap_server()


def _docker_answers() -> bool:
    import docker

    try:
        with closing(docker.from_env(timeout=5)) as client:
            return bool(client.ping())
    except (docker.errors.DockerException, OSError):
        return False
