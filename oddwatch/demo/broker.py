"""librdkafka's mock cluster. It has no admin interface, and makes a topic when asked about it."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager

from confluent_kafka import Producer

from oddwatch.consumers.kafka.cluster import REQUEST_SECONDS, Cluster, Topic
from oddwatch.consumers.records.outputs import Partition
from oddwatch.consumers.records.sharding import Layout
from oddwatch.consumers.settings import WorkerSettings


@contextmanager
def embedded_broker() -> Iterator[WorkerSettings]:
    """The cluster lives as long as the client that hosts it."""
    host = Producer({"test.mock.num.brokers": 1, "enable.metrics.push": False, "log_level": 0})
    (broker,) = host.list_topics(timeout=10).brokers.values()
    worker = WorkerSettings(
        bootstrap_servers=f"{broker.host}:{broker.port}",
        # The mock is slow to form a classic group, and sits out the whole wait of a fetch.
        kafka={"group.protocol": "consumer", "fetch.wait.max.ms": 10},
    )
    for topic in (*worker.input, *worker.own_topics):
        host.list_topics(topic, timeout=10)
    yield worker


class MockCluster(Cluster):
    def describe(self, names: list[str]) -> dict[str, Topic]:
        listed = (self.admin.list_topics(name, REQUEST_SECONDS).topics[name] for name in names)
        return {str(topic.topic): Topic("mock", len(topic.partitions)) for topic in listed}

    def routed(self, partitions: Collection[Partition]) -> dict[Partition, int]:
        """It stores no offsets that come in a transaction."""
        return {}

    def trim(self, floors: dict[Partition, int]) -> None:
        """It keeps only a few megabytes of each partition anyway."""


def mock_layout(cluster: Cluster) -> Layout:
    routed = cluster.describe(cluster.worker.own_topics)[cluster.worker.topic("routed")]
    return Layout(routed.partitions, routed.id)
