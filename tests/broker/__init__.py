"""A real Apache Kafka for tests, benchmarks and `make kafka`."""

from tests.broker.cluster import Cluster, Node, free_port
from tests.broker.jars import BrokerUnavailable
from tests.broker.sources import any_broker

__all__ = ["BrokerUnavailable", "Cluster", "Node", "any_broker", "free_port"]
