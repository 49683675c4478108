"""Reading events back from the output topics, in no consumer group."""

import heapq
import threading
import time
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
from oddwatch.selection import Filter, epoch_seconds
from oddwatch.terminal import merger, printable, say, series_of

Event = dict[str, Any]

_STYLES = {"open": "bold red", "closed": "green"}
# The broker finds records by when they were written, and an event's time is its sensor's. That is
# earlier, unless the sensor's clock is ahead, as when it sends local time as UTC.
CLOCK_AHEAD_SECONDS = 86400
REASONS_SHOWN = 3  # of an episode


class _Incident(msgspec.Struct):
    """What a record must have to be shown as an incident's event."""

    time: str
    status: str
    kind: str
    key: str
    field: str | None
    reason: str

    def is_in(self, wanted: Filter) -> bool:
        return wanted.takes([self.key], [self.kind], epoch_seconds(self.time))


class _Member(msgspec.Struct):
    key: str
    field: str | None
    reason: str
    kind: str = ""


class _Episode(msgspec.Struct):
    time: str
    status: str
    severity: str
    title: str
    keys: list[str]
    incidents: list[_Member]

    def is_in(self, wanted: Filter) -> bool:
        kinds = [incident.kind for incident in self.incidents]
        return wanted.takes(self.keys, kinds, epoch_seconds(self.time))


_SHAPES: dict[str, type[_Incident | _Episode]] = {"anomalies": _Incident, "episodes": _Episode}


def read_events(
    worker: WorkerSettings,
    stop: threading.Event,
    wanted: Filter | None = None,
    *,
    role: str = "anomalies",
    history: bool = True,
    follow: bool = True,
) -> Iterator[list[Event]]:
    """Committed events as they come. Each key's are in order, and a batch is merged by time."""
    wanted = wanted or Filter()
    since = wanted.since if history else None
    for messages in read_records(worker, stop, role, since, follow=follow):
        by_partition: dict[int | None, list[Event]] = defaultdict(list)
        for message in messages:
            by_partition[message.partition()] += _event(message, role, wanted)
        if events := list(heapq.merge(*by_partition.values(), key=itemgetter("time"))):
            yield events


def read_records(
    worker: WorkerSettings, stop: threading.Event, role: str, since: float | None, *, follow: bool
) -> Iterator[list[Message]]:
    """Those that can hold an event of `since` or later. With None, only the new ones."""
    topic = worker.topic(role)
    clients.connect(worker, stop.is_set)
    properties = {"enable.partition.eof": not follow, "auto.offset.reset": "earliest"}
    try:
        with closing(clients.consumer(worker, "tail", properties)) as consumer:
            unfinished, waited = _partitions(consumer, worker, topic, stop, follow)
            start = OFFSET_BEGINNING if waited else _start(since)
            places = [TopicPartition(topic, number, start) for number in unfinished]
            if start > 0 and places:
                places = _offsets(consumer, places, worker.connect_seconds)
            consumer.assign(places)
            while unfinished and not stop.is_set():
                messages = []
                for message in consumer.consume(1000, 0.2 if follow else 0.02):
                    if (error := message.error()) is None:
                        messages.append(message)
                    elif error.code() == KafkaError._PARTITION_EOF:
                        unfinished.discard(message.partition() or 0)
                    elif not clients.is_harmless(error):
                        raise KafkaException(error)
                yield messages
    except KafkaException as failure:
        cause = clients.explain(failure.args[0], worker, f"Read on the topic {topic}")
        raise Failure(f"Cannot read {topic}: {cause}") from None


def _start(since: float | None) -> int:
    """Epoch milliseconds, or one of Kafka's names for an end."""
    if since is None:
        return OFFSET_END
    written = min(since, time.time()) - CLOCK_AHEAD_SECONDS
    return int(1000 * written) if written >= 1 else OFFSET_BEGINNING


def _offsets(
    consumer: Consumer, times: list[TopicPartition], timeout_seconds: float
) -> list[TopicPartition]:
    answers = consumer.offsets_for_times(times, timeout_seconds)
    for answer in answers:
        if answer.error is not None:
            raise KafkaException(answer.error)
    return answers


def show_events(events: list[Event]) -> None:
    """For a terminal, where a reason seldom fits on the line that says when and where."""
    console = Console()
    for event in events:
        if "title" in event:
            sort, name, field = event["severity"], event["title"], merger(event)
            listed = event["incidents"][: REASONS_SHOWN * (event["status"] != "closed")]
            reasons = [f"{series_of(each)}: {each['reason']}" for each in listed]
        else:
            sort, name, reasons = event["kind"], event["key"], [event["reason"]]
            field = f" {event['field']}" if event["field"] else ""
        heading = (
            (f"{event['time'][:19].replace('T', ' ')} UTC  ", "dim"),
            (f"{event['status']:<7} {sort:<10} ", _STYLES.get(event["status"], "")),
            (name, "bold"),
            (field, ""),
        )
        console.print(Text.assemble(*((printable(text), style) for text, style in heading)))
        for reason in reasons:
            console.print(Padding(Text(printable(reason)), (0, 0, 0, 4), expand=False))


def _partitions(
    consumer: Consumer, worker: WorkerSettings, topic: str, stop: threading.Event, wait: bool
) -> tuple[set[int], bool]:
    """The topic's partitions, and whether it had to be waited for."""
    waited = False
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


def _event(message: Message, role: str, wanted: Filter) -> list[Event]:
    try:
        event = msgspec.json.decode(message.value() or b"", type=dict)
        return [event] if msgspec.convert(event, _SHAPES[role]).is_in(wanted) else []
    except (ValueError, RecursionError):
        say(f"Skipped offset {message.offset()} of partition {message.partition()}: not an event.")
        return []
