"""Our topics: created when missing, and checked whoever created them."""

import logging
import math
import time
from collections.abc import Iterator
from itertools import combinations

from confluent_kafka import OFFSET_END, KafkaError, KafkaException
from confluent_kafka.admin import NewTopic

from oddwatch.consumers.errors import Failure, SettingsError
from oddwatch.consumers.kafka import clients, retention, rights
from oddwatch.consumers.kafka.cluster import TOMBSTONE_SECONDS, Cluster, Topic, attempt, is_denied
from oddwatch.consumers.records.sharding import MAX_MESSAGE_BYTES, Layout
from oddwatch.consumers.settings import WorkerSettings

log = logging.getLogger(__name__)

DEFAULT_SHARDS = 12
MIN_MESSAGE_BYTES = 64 << 10

# Neither trimming nor compaction frees the segment being written, so segments are small.
_SMALL_SEGMENTS = {"segment.bytes": str(64 << 20), "segment.ms": "600000"}


def _compacted(tombstone_seconds: int) -> dict[str, str]:
    """Whoever reads such a topic from its start must get past all that is not cleaned yet."""
    return _SMALL_SEGMENTS | {
        "cleanup.policy": "compact",
        # At Kafka's 0.5, a segment that replaces every key just once is on the edge of being left.
        "min.cleanable.dirty.ratio": "0.1",
        # Each commit's marker is kept as long as a tombstone, which by default is a day.
        "delete.retention.ms": str(1000 * tombstone_seconds),
    }


_CONFIGS: dict[str, dict[str, str]] = {
    "anomalies": {},
    "evidence": {},
    "dead-letters": {},
    "densities": _compacted(tombstone_seconds=3600),
    "state": _compacted(TOMBSTONE_SECONDS),
    "routed": {
        "cleanup.policy": "delete",
        "retention.ms": "-1",
        "retention.bytes": "-1",
        **_SMALL_SEGMENTS,
    },
    # From this, `notify` learns at its start which episodes are open.
    "episodes": {"retention.ms": str(90 * 86_400_000)},
    "gather-log": {"cleanup.policy": "delete", "retention.ms": str(30 * 86_400_000)},
    "gather-state": _compacted(TOMBSTONE_SECONDS),
}
_SHARDED = ("state", "routed")
_UNDIVIDED = ("episodes", "gather-log", "gather-state")
# Without these, Kafka would delete what recovery needs.
_REQUIRED = {
    "state": ("cleanup.policy",),
    "routed": ("cleanup.policy", "retention.ms", "retention.bytes"),
    "gather-state": ("cleanup.policy",),
}
_REFUSALS = {
    KafkaError.POLICY_VIOLATION,
    KafkaError.INVALID_CONFIG,
    KafkaError.INVALID_REPLICATION_FACTOR,
    KafkaError.INVALID_REQUEST,
}
_BROKERS_DEFAULT = -1


def prepare(cluster: Cluster) -> Layout:
    """Safe to repeat after a KafkaException."""
    if missing := rights.missing_on_topics(cluster):
        # An administrator is then asked for all at once.
        rights.require(missing + (rights.missing_on_groups(cluster) or []))
    cluster.inputs()  # so that brokers that are too old are refused before anything is made
    topics = _create_missing(cluster)
    rights.require(rights.missing_on_topics(cluster))  # now of the new topics too
    return check(cluster, topics)


def check(cluster: Cluster, topics: dict[str, Topic], *, dry_run: bool = False) -> Layout:
    """Refuses topics on which results could be lost. All of them must exist."""
    worker = cluster.worker
    routed, state = topics[worker.topic("routed")], topics[worker.topic("state")]
    if routed.partitions != state.partitions:
        raise Failure(
            f"{worker.topic('routed')} has {routed.partitions} partitions and "
            f"{worker.topic('state')} has {state.partitions}. Each needs one for each shard."
        )
    if worker.shards not in (None, routed.partitions):
        raise SettingsError(
            f"shards is {worker.shards}, but {worker.app_id} began with {routed.partitions} and "
            "keys cannot move. Leave shards unset, or use another app_id."
        )
    return Layout(routed.partitions, routed.id, *check_configs(cluster, topics, dry_run=dry_run))


def changes(cluster: Cluster, before: dict[str, Topic]) -> str | None:
    """What has become of the internal topics since `before`, if they can no longer be used."""
    worker = cluster.worker
    now = cluster.describe(worker.own_topics)
    for name in map(worker.topic, _SHARDED):
        if name not in now or now[name].id != before[name].id:
            return f"{name} was deleted. {afresh(worker)}"
        if now[name].partitions != before[name].partitions:
            return (
                f"{name} has gained partitions, but keys cannot move between shards. "
                f"{afresh(worker)}"
            )
    create(cluster, now)  # the others hold nothing that the models need
    return None


def afresh(worker: WorkerSettings) -> str:
    internal = " and ".join(map(worker.topic, _SHARDED))
    return f"To learn afresh, delete both {internal}, or use another app_id."


def check_configs(
    cluster: Cluster, topics: dict[str, Topic], *, dry_run: bool = False
) -> tuple[int, float]:
    """Of those of ours that exist. Returns the `message_bytes` and `kept_seconds` of a Layout."""
    worker, message_bytes, kept_seconds = cluster.worker, MAX_MESSAGE_BYTES, math.inf
    roles = [role for role in _CONFIGS if worker.topic(role) in topics]
    for role, config in _configs(cluster, roles).items():
        topic = worker.topic(role)
        if role == "routed" and config.get("cleanup.policy") == "delete":
            kept_seconds = retention.bound(cluster, dry_run=dry_run)
        for name in _REQUIRED.get(role, ()):
            is_excused = kept_seconds < math.inf and name == "retention.ms"
            if config.get(name) != _CONFIGS[role][name] and not is_excused:
                raise Failure(
                    f"{topic} needs {name}={_CONFIGS[role][name]}, not {config.get(name)}, "
                    "or Kafka would delete records that recovery needs."
                )
        least_ms = 1000 * TOMBSTONE_SECONDS
        if role.endswith("state") and int(config.get("delete.retention.ms") or least_ms) < least_ms:
            raise Failure(
                f"{topic} needs delete.retention.ms of {least_ms} or more, "
                "or a recovery could miss a deletion."
            )
        limit = int(config.get("max.message.bytes") or MAX_MESSAGE_BYTES)
        if limit < MIN_MESSAGE_BYTES:
            raise Failure(f"{topic} needs max.message.bytes of {MIN_MESSAGE_BYTES} or more.")
        message_bytes = min(message_bytes, limit)
    message_bytes = min(message_bytes, int(worker.kafka.get("message.max.bytes", message_bytes)))
    if message_bytes < MIN_MESSAGE_BYTES:
        raise SettingsError(f"message.max.bytes must be {MIN_MESSAGE_BYTES} or more.")
    return message_bytes, kept_seconds


def create(cluster: Cluster, topics: dict[str, Topic], *, dry_run: bool = False) -> None:
    """Creates those of ours that are not among `topics`, or only asks whether Kafka would."""
    worker, denied = cluster.worker, []
    missing = [role for role in _CONFIGS if worker.topic(role) not in topics]
    if missing:
        _refuse_a_lone_half(cluster, topics)
        brokers = cluster.admin.describe_cluster(request_timeout=worker.connect_seconds)
        copies = min(3, len(brokers.result().nodes))
        choices = {worker.topic(role): _choices(worker, role, topics, copies) for role in missing}
        wanted, is_first = [next(each) for each in choices.values()], True
        while wanted:
            answers = cluster.admin.create_topics(wanted, validate_only=dry_run)
            asked, wanted = wanted, []
            for topic in asked:
                name, error = topic.topic, attempt(answers[topic.topic].result)
                if error is None:
                    if not dry_run:
                        fewer = "" if is_first else f", with only the settings {topic.config}"
                        log.info("Created the topic %s%s", name, fewer)
                elif is_denied(error):
                    denied.append(rights.Right(("Create",), f"topic {name}"))
                elif error.code() in _REFUSALS:
                    if (other := next(choices[name], None)) is None:
                        cause = clients.explain(error, worker)
                        raise Failure(
                            f"Kafka will not create {name}, even with only the settings that it "
                            f"needs, {topic.config}: {cause}"
                        )
                    wanted.append(other)
                elif error.code() != KafkaError.TOPIC_ALREADY_EXISTS:
                    raise KafkaException(error)
            is_first = False
    rights.require(denied)


def _refuse_a_lone_half(cluster: Cluster, topics: dict[str, Topic]) -> None:
    """Without its snapshots a log would be reported again, and snapshots fit no other log."""
    worker = cluster.worker
    routed, state = worker.topic("routed"), worker.topic("state")
    for kept, lost in ((routed, state), (state, routed)):
        if kept in topics and lost not in topics:
            partitions = [(kept, number) for number in range(topics[kept].partitions)]
            is_used = any(cluster.offsets(partitions, OFFSET_END).values())
            # Another worker may have made it, and begun, since `topics` were listed.
            if is_used and not cluster.describe([lost]):
                raise Failure(f"{lost} was deleted, but {kept} was not. {afresh(worker)}")


def _create_missing(cluster: Cluster) -> dict[str, Topic]:
    worker = cluster.worker
    topics = cluster.describe(worker.own_topics)
    create(cluster, topics)
    # Brokers hear of a new topic a moment after its creator does.
    deadline = time.monotonic() + worker.connect_seconds
    while len(topics) < len(_CONFIGS):
        if time.monotonic() > deadline:
            raise Failure(f"The topics {worker.topic('*')} were created but have not appeared.")
        time.sleep(0.05)
        topics = cluster.describe(worker.own_topics)
    return topics


def _choices(
    worker: WorkerSettings, role: str, topics: dict[str, Topic], copies: int
) -> Iterator[NewTopic]:
    """The best first. Managed services refuse some settings, and need not say which."""
    internal = topics.get(worker.topic("routed")) or topics.get(worker.topic("state"))
    shards = internal.partitions if internal else worker.shards or DEFAULT_SHARDS
    # Every partition in a transaction costs a marker, and the public topics carry little.
    partitions = shards if role in _SHARDED else 1 if role in _UNDIVIDED else -(-shards // 4)
    config = _CONFIGS[role] | {"min.insync.replicas": str(max(1, copies - 1))}
    optional = [name for name in config if name not in _REQUIRED.get(role, ())]
    for replicas in (copies, _BROKERS_DEFAULT):
        for count in range(len(optional) + 1):
            for dropped in combinations(optional, count):
                kept = {name: value for name, value in config.items() if name not in dropped}
                yield NewTopic(worker.topic(role), partitions, replicas, config=kept)


def _configs(cluster: Cluster, roles: list[str]) -> dict[str, dict[str, str | None]]:
    configs = {}
    deadline = time.monotonic() + cluster.worker.connect_seconds
    for role in roles:
        while role not in configs:
            try:
                configs[role] = cluster.config(cluster.worker.topic(role))
            except KafkaException as error:
                too_soon = error.args[0].code() == KafkaError.UNKNOWN_TOPIC_OR_PART
                if not too_soon or time.monotonic() > deadline:
                    raise
                time.sleep(0.05)
    return configs
