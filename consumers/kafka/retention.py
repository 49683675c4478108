"""How the routed topic is kept from growing: by trimming it, or else by its retention time."""

import logging
import math

from confluent_kafka import KafkaError, KafkaException
from confluent_kafka.admin import AlterConfigOpType, ConfigEntry, ConfigResource, ResourceType

from oddwatch.consumers.errors import Failure
from oddwatch.consumers.kafka import clients
from oddwatch.consumers.kafka.cluster import Cluster, attempt

log = logging.getLogger(__name__)

# Workers that crash and stay away for most of this time lose what they had not saved.
USUAL_MS = 7 * 86_400_000
LEAST_MS = 86_400_000

_REFUSALS = {
    KafkaError._UNSUPPORTED_FEATURE,
    KafkaError.UNSUPPORTED_VERSION,
    KafkaError.POLICY_VIOLATION,
    KafkaError.INVALID_REQUEST,
    KafkaError.UNKNOWN,
}


def is_refusal(error: KafkaError) -> bool:
    """Whether a cluster that gave this answer to DeleteRecords always will."""
    return error.code() in _REFUSALS


def bound(cluster: Cluster, *, dry_run: bool = False) -> float:
    """Returns for how many seconds Kafka keeps a record that we have not deleted."""
    worker = cluster.worker
    routed = worker.topic("routed")
    error = attempt(lambda: cluster.trim({(routed, 0): 0}))  # which deletes nothing
    if error is None:
        return math.inf
    if not is_refusal(error):
        raise KafkaException(error)
    cause = f"Kafka refuses to delete records from {routed} ({clients.explain(error, worker)})"
    kept_ms = int(cluster.config(routed).get("retention.ms") or -1)
    if kept_ms < 0:
        kept_ms = USUAL_MS
        entry = ConfigEntry(
            "retention.ms", str(kept_ms), incremental_operation=AlterConfigOpType.SET
        )
        topic = ConfigResource(ResourceType.TOPIC, routed, incremental_configs=[entry])
        answers = cluster.admin.incremental_alter_configs(
            [topic], validate_only=dry_run, request_timeout=worker.connect_seconds
        )
        if (error := attempt(answers[topic].result)) is not None:
            raise Failure(
                f"{cause}, so it would grow for ever. Set its retention.ms to {kept_ms}, which "
                f"the worker could not: {clients.explain(error, worker, 'AlterConfigs on it')}"
            )
    if kept_ms < LEAST_MS:
        raise Failure(f"{routed} needs retention.ms of {LEAST_MS} or more, not {kept_ms}.")
    if not dry_run:
        log.info("%s, so they expire after %.3g days instead", cause, kept_ms / 86_400_000)
    return kept_ms / 1000
