"""The ACLs that a worker needs, and which of them Kafka says are missing.

Some rights are first used long after the start, such as writing a dead letter. Asking at the
start turns a late failure that names nothing into an early one that names them all.
"""

import time
from collections.abc import Mapping
from concurrent.futures import Future
from typing import Any, NamedTuple

from confluent_kafka import KafkaError, KafkaException, TopicCollection

from oddwatch.consumers.errors import Failure
from oddwatch.consumers.kafka.cluster import Cluster, is_denied

# Each of these but DescribeConfigs implies Describe.
_OURS = {
    "anomalies": ("Write", "DescribeConfigs"),
    "evidence": ("Write", "DescribeConfigs"),
    "densities": ("Write", "DescribeConfigs"),
    "dead-letters": ("Write", "DescribeConfigs"),
    "state": ("Read", "Write", "DescribeConfigs"),
    "routed": ("Read", "Write", "Delete", "DescribeConfigs"),
    "episodes": ("Write", "DescribeConfigs"),
    "gather-log": ("Read", "Write", "DescribeConfigs"),
    "gather-state": ("Read", "Write", "DescribeConfigs"),
}
_ABSENT = {KafkaError.UNKNOWN_TOPIC_OR_PART, KafkaError.GROUP_ID_NOT_FOUND}
_NO_COORDINATOR_YET = {
    KafkaError._TIMED_OUT,  # the client asks again by itself until then
    KafkaError.NOT_COORDINATOR,
    KafkaError.COORDINATOR_NOT_AVAILABLE,
    KafkaError.COORDINATOR_LOAD_IN_PROGRESS,
}


class Right(NamedTuple):
    operations: tuple[str, ...]
    resource: str

    def __str__(self) -> str:
        return f"{', '.join(self.operations)} on the {self.resource}"


def require(missing: list[Right]) -> None:
    if missing:
        raise Failure(f"Rights are missing. The ACLs must allow {'; '.join(map(str, missing))}.")


def missing_on_topics(cluster: Cluster) -> list[Right]:
    """Of a topic that does not exist yet, Kafka tells only whether we may describe it."""
    worker = cluster.worker
    needed: dict[str, tuple[str, ...]] = dict.fromkeys(cluster.input_names(), ("Read",))
    needed |= {worker.topic(role): operations for role, operations in _OURS.items()}
    answers = cluster.admin.describe_topics(
        TopicCollection(list(needed)),
        include_authorized_operations=True,
        request_timeout=worker.connect_seconds,
    )
    return _missing("topic", needed, answers)


def missing_on_groups(cluster: Cluster) -> list[Right] | None:
    """None if the brokers answer, but no coordinator of the groups does."""
    worker = cluster.worker
    needed = {worker.topic(stage): ("Read",) for stage in ("route", "detect", "gather")}
    deadline = time.monotonic() + worker.connect_seconds
    while True:
        answers = cluster.admin.describe_consumer_groups(
            list(needed), include_authorized_operations=True, request_timeout=worker.connect_seconds
        )
        try:
            return _missing("group", needed, answers)
        except KafkaException as error:
            if error.args[0].code() not in _NO_COORDINATOR_YET:
                raise
        if time.monotonic() > deadline:
            cluster.describe([worker.topic("routed")])  # raises if the network is to blame
            return None
        time.sleep(0.1)


def _missing(
    kind: str, needed: Mapping[str, tuple[str, ...]], answers: Mapping[str, Future[Any]]
) -> list[Right]:
    missing = []
    for name, operations in needed.items():
        try:
            reported = answers[name].result().authorized_operations or []
        except KafkaException as error:
            if is_denied(error.args[0]):
                missing.append(Right(operations, f"{kind} {name}"))
            elif error.args[0].code() not in _ABSENT:
                raise
            continue
        allowed = {operation.name.title().replace("_", "") for operation in reported}
        lacking = tuple(operation for operation in operations if operation not in allowed)
        # It has just been described. A broker that does not list even that lists nothing.
        if lacking and "Describe" in allowed:
            missing.append(Right(lacking, f"{kind} {name}"))
    return missing
