"""Reading events back from the anomalies topic, in no consumer group."""

import heapq
import threading
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing
from operator import itemgetter
from typing import Any

import msgspec
from confluent_kafka import (
    OFFSET_BEGINNING,
    OFFSET_END,
    Consumer,
    KafkaError,
    KafkaException,
    Message,
    TopicPartition,
)
from rich.console import Console
from rich.padding import Padding
from rich.text import Text

from oddwatch.consumers.errors import Failure
from oddwatch.consumers.kafka import clients
from oddwatch.consumers.settings import WorkerSettings
from oddwatch.terminal import printable, say

Event = dict[str, Any]

_STYLES = {"open": "bold red", "closed": "green"}


class _Essentials(msgspec.Struct):
    time: str
    status: str
    kind: str
    key: str
    field: str | None
    reason: str


def read_events(
    worker: WorkerSettings, stop: threading.Event, *, history: bool = True, follow: bool = True
) -> Iterator[list[Event]]:
    """Committed events as they come. Each key's are in order, and a batch is merged by time."""
    topic = worker.topic("anomalies")
    clients.connect(worker, stop.is_set)
    properties = {"enable.partition.eof": not follow, "auto.offset.reset": "earliest"}
    try:
        with closing(clients.consumer(worker, "tail", properties)) as consumer:
            unfinished, waited = _partitions(consumer, worker, stop, follow)
            start = OFFSET_BEGINNING if history or waited else OFFSET_END
            consumer.assign([TopicPartition(topic, number, start) for number in unfinished])
            while unfinished and not stop.is_set():
                by_partition: dict[int | None, list[Event]] = defaultdict(list)
                for message in consumer.consume(1000, 0.2):
                    if (error := message.error()) is None:
                        by_partition[message.partition()] += _event(message)
                    elif error.code() == KafkaError._PARTITION_EOF:
                        unfinished.discard(message.partition() or 0)
                    elif not clients.is_harmless(error):
                        raise KafkaException(error)
                if events := list(heapq.merge(*by_partition.values(), key=itemgetter("time"))):
                    yield events
    except KafkaException as failure:
        cause = clients.explain(failure.args[0], worker, f"Read on the topic {topic}")
        raise Failure(f"Cannot read {topic}: {cause}") from None


def show_events(events: list[Event]) -> None:
    """For a terminal, where a reason seldom fits on the line that says when and where."""
    console = Console()
    for event in events:
        heading = (
            (f"{event['time'][:19].replace('T', ' ')} UTC  ", "dim"),
            (f"{event['status']:<7} {event['kind']:<10} ", _STYLES.get(event["status"], "")),
            (event["key"], "bold"),
            (f" {event['field']}" if event["field"] else "", ""),
        )
        console.print(Text.assemble(*((printable(text), style) for text, style in heading)))
        console.print(Padding(Text(printable(event["reason"])), (0, 0, 0, 4), expand=False))


def _partitions(
    consumer: Consumer, worker: WorkerSettings, stop: threading.Event, wait: bool
) -> tuple[set[int], bool]:
    """The topic's partitions, and whether it had to be waited for."""
    topic, waited = worker.topic("anomalies"), False
    while not stop.is_set():
        found = consumer.list_topics(topic, timeout=worker.connect_seconds).topics[topic]
        if found.error is None:
            return set(found.partitions), waited
        if found.error.code() == KafkaError.TOPIC_AUTHORIZATION_FAILED:
            raise KafkaException(found.error)
        missing = f"There is no topic {topic}. A worker with this app id creates it."
        if not wait:
            raise Failure(missing)
        if not waited:
            say(f"{missing} Waiting.")
        waited = True
        stop.wait(0.5)
    return set(), waited


def _event(message: Message) -> list[Event]:
    try:
        event = msgspec.json.decode(message.value() or b"", type=dict)
        msgspec.convert(event, _Essentials)
    except (ValueError, RecursionError):
        say(f"Skipped offset {message.offset()} of partition {message.partition()}: not an event.")
        return []
    return [event]
