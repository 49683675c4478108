"""Where a broker comes from: the environment, else Docker, else a local JVM."""

import os
from collections.abc import Iterator
from contextlib import closing, contextmanager

from tests.broker.cluster import Cluster

IMAGE = "confluentinc/cp-kafka:7.9.0"


@contextmanager
def any_broker() -> Iterator[str]:
    """The bootstrap address of a real broker, which may hold other people's topics."""
    if address := os.environ.get("KAFKA_BOOTSTRAP_SERVERS"):
        yield address
    elif _docker_answers():
        from testcontainers.community.kafka import KafkaContainer

        container = KafkaContainer(IMAGE).with_kraft()
        container.with_env("KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR", "1")
        container.with_env("KAFKA_TRANSACTION_STATE_LOG_MIN_ISR", "1")
        container.ports[str(container.port)] = ("127.0.0.1", None)
        with container:
            yield container.get_bootstrap_server()
    else:
        with Cluster() as cluster:
            yield cluster.bootstrap


def _docker_answers() -> bool:
    import docker

    try:
        with closing(docker.from_env(timeout=5)) as client:
            return bool(client.ping())
    except (docker.errors.DockerException, OSError):
        return False
