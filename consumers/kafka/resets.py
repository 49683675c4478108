"""Asking a deployment to forget a key. The request goes through the log, so it happens once."""

import threading
import time
from contextlib import closing, suppress

from confluent_kafka import KafkaError, KafkaException, Message, TopicPartition

from oddwatch.consumers.errors import Failure
from oddwatch.consumers.kafka import clients
from oddwatch.consumers.kafka.cluster import Cluster, is_denied
from oddwatch.consumers.records import snapshots
from oddwatch.consumers.records.blocks import Reset, shards_of
from oddwatch.consumers.records.envelope import seal
from oddwatch.consumers.settings import WorkerSettings


def reset_key(worker: WorkerSettings, key: str) -> bool:
    """Returns whether a worker carried it out within moments. If not, one will later."""
    cluster = Cluster(worker, clients.connect(worker))
    routed = worker.topic("routed")
    try:
        # Of the state topic too, since asking for its offsets would not name a missing right.
        if not (topic := cluster.describe([routed, worker.topic("state")]).get(routed)):
            raise Failure(f"There is no topic {routed}. A worker with this app id creates it.")
        # Bytes that are not UTF-8 can reach us from a shell, but are no key of ours.
        key = key.encode(errors="backslashreplace").decode()
        shard = int(shards_of([key], topic.partitions)[0])
        name = snapshots.part_key(key, 0)
        state = cluster.read_state(shard, threading.Event())
        if not snapshots.compacted(record for record in state if record[0] == name):
            raise Failure(f"{worker.app_id} knows no key {key!r}. `oddwatch inspect` lists them.")
        offset = _append(worker, shard, seal(Reset(key)))
    except KafkaException as error:
        needs = f"Read on the topic {worker.topic('state')} and Write on the topic {routed}"
        cause = clients.explain(error.args[0], worker, needs)
        raise Failure(f"Cannot reset {key!r}: {cause}") from None
    return _is_passed(worker, TopicPartition(routed, shard), offset)


def _append(worker: WorkerSettings, shard: int, entry: bytes) -> int:
    reports: list[tuple[KafkaError | None, Message]] = []
    producer = clients.producer(worker, {"message.timeout.ms": int(worker.connect_seconds * 1e3)})
    producer.produce(
        worker.topic("routed"), entry, None, shard, on_delivery=lambda *each: reports.append(each)
    )
    producer.flush()
    ((error, message),) = reports
    if error is not None:
        raise KafkaException(error)
    return message.offset() or 0


def _is_passed(worker: WorkerSettings, partition: TopicPartition, offset: int) -> bool:
    deadline = time.monotonic() + worker.connect_seconds
    with closing(clients.consumer(worker, "detect")) as asker:
        while (left := deadline - time.monotonic()) > 0:
            with suppress(KafkaException):  # the request stands all the same
                if asker.committed([partition], min(left, 1))[0].offset > offset:
                    return True
            # Without a right on the group the call above only times out. The cause comes here.
            notice = asker.poll(0.1)
            if notice is not None and (error := notice.error()) is not None and is_denied(error):
                break
    return False
