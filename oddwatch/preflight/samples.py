"""A few records of a topic or a file, and what the worker would make of them."""

import time
from collections import Counter
from collections.abc import Iterable
from contextlib import closing
from datetime import UTC, datetime, timedelta

import numpy as np
from confluent_kafka import KafkaError, KafkaException, Message, TopicPartition

from oddwatch.consumers.formats import Decoded, Decoder, Unavailable, Undecided
from oddwatch.consumers.formats.inference import account
from oddwatch.consumers.formats.inference.sampled_rows import Sample
from oddwatch.consumers.formats.mapping.names import Names
from oddwatch.consumers.kafka import clients
from oddwatch.consumers.kafka.cluster import Cluster
from oddwatch.files.reader import FileReader
from oddwatch.files.source import FileError, Source
from oddwatch.operators.readings import Readings
from oddwatch.preflight.checklist import Checklist, Verdict
from oddwatch.settings import Settings
from oddwatch.terminal import counted

SAMPLE_RECORDS = 500
PARTITIONS_SAMPLED = 50
FILE_ROWS = 10_000
_ITEMS_SHOWN = 8
_BYTES_SHOWN = 200
_EPOCH = datetime.fromtimestamp(0, UTC)


def latest(cluster: Cluster, topic: str, partitions: int, least: int) -> list[Message]:
    """The last committed records of the partitions that hold any, oldest first."""
    extents = cluster.extents([(topic, number) for number in range(partitions)])
    filled = [(at[1], start, end) for at, (start, end) in extents.items() if start < end]
    filled = filled[:PARTITIONS_SAMPLED]
    if not filled:
        return []
    each = -(-max(SAMPLE_RECORDS, least) // len(filled))
    ends = {number: end for number, _, end in filled}
    messages = []
    options = {"enable.partition.eof": True, "auto.offset.reset": "earliest"}
    with closing(clients.consumer(cluster.worker, "route", options)) as reader:
        reader.assign(
            [TopicPartition(topic, n, max(start, end - each)) for n, start, end in filled]
        )
        deadline = time.monotonic() + cluster.worker.connect_seconds
        while ends and time.monotonic() < deadline:
            for message in reader.consume(SAMPLE_RECORDS, 0.05):
                error, number = message.error(), message.partition() or 0
                if error is None and (message.offset() or 0) < ends.get(number, 0):
                    messages.append(message)
                elif error is None or error.code() == KafkaError._PARTITION_EOF:
                    ends.pop(number, None)
                elif not clients.is_harmless(error):
                    raise KafkaException(error)
    if ends and not messages:
        raise KafkaException(KafkaError(KafkaError._TIMED_OUT))
    return sorted(messages, key=lambda message: message.timestamp()[1])


def show_topic(
    name: str, messages: list[Message], decoder: Decoder, show: int, checklist: Checklist
) -> None:
    if not messages:
        checklist.add("note", f"{name} holds no committed records to try.")
        return
    is_stored = any(topic == name for topic, _ in decoder.keeper.mappings)
    try:
        decoded = decoder.decode(messages, time.time())
    except Undecided as error:
        checklist.add("FAIL", f"{name} would be held unread. {error}")
        return
    except Unavailable as error:
        checklist.add("FAIL", f"{name} cannot be read for now: {error}")
        return
    read = np.unique(decoded.sources).tolist()
    checklist.add(
        _verdict(len(read), len(decoded.rejects)),
        f"{name}: {len(read):,} of the latest {counted(len(messages), 'record')} would be read.",
    )
    _summarise(decoded.readings.keys, _fields(decoded.readings), checklist)
    topic = decoder.topic(name)
    checklist.detail(("As stored: " if is_stored else "") + account.key_and_time(topic.rules))
    _show_left_out(
        topic.rules, topic.sample_of(messages, time.time(), topic.rules.mapping), checklist
    )
    for code, count in Counter(skip.code for skip in decoded.skips).items():
        reason = next(skip.reason for skip in decoded.skips if skip.code == code)
        checklist.detail(f"{counted(count, 'record')} would be skipped and counted. {reason}")
    for index in read[::-1][:show][::-1]:
        checklist.detail(_quote(messages[index]))
        _show_rows(decoded, index, checklist)
    examples = {reject.code: reject for reject in decoded.rejects}
    for code, count in Counter(reject.code for reject in decoded.rejects).most_common():
        checklist.detail(_quote(messages[examples[code].index]))
        others = f" (and {count - 1:,} more)" if count > 1 else ""
        checklist.detail(f"  -> rejected{others}: {examples[code].reason}")
    for text in decoder.advice(name, _fields(decoded.readings)):
        checklist.add("note", f"{name}: {text}")


def show_file(source: Source, settings: Settings, show: int, checklist: Checklist) -> None:
    reader = FileReader(source, settings.reading)
    rows = read = 0
    keys: list[str] = []
    shown: list[str] = []
    try:
        for batch in reader:
            for row, at in enumerate(batch.sources[: show - len(shown)].tolist()):
                shown.append(f"row {batch.first + at + 1:,} -> {_row(batch.readings, row)}")
            rows, read = rows + batch.size, read + len(np.unique(batch.sources))
            keys += batch.readings.keys
            if rows >= FILE_ROWS:
                break
    except FileError as error:
        checklist.add("FAIL", f"{source}: {error}")
        return
    checklist.add(
        _verdict(read, reader.rejected.total()),
        f"{source}: {read:,} of the first {counted(rows, 'row')} would be read.",
    )
    _summarise(keys, reader.fields, checklist)
    checklist.detail(account.key_and_time(reader.rules, is_file=True))
    if reader.sample:
        _show_left_out(reader.rules, reader.sample, checklist)
    for line in shown + reader.remarks():
        checklist.detail(line)


def _show_left_out(names: Names, sample: Sample, checklist: Checklist) -> None:
    for why, own in account.left_out(names, sample).items():
        checklist.detail(f"Left out ({why}): {', '.join(own)}")


def _verdict(read: int, rejected: int) -> Verdict:
    """A stray bad record is what dead letters are for. A majority means a wrong setting."""
    return "FAIL" if rejected > read else "note" if rejected or not read else "ok"


def _summarise(keys: list[str], fields: Iterable[str], checklist: Checklist) -> None:
    if keys:
        distinct, names = list(dict.fromkeys(keys)), list(fields)
        checklist.detail(f"{counted(len(distinct), 'key')}: {_listed(distinct)}")
        checklist.detail(f"{counted(len(names), 'field')}: {_listed(names)}")


def _quote(message: Message) -> str:
    value = message.value() or b""
    text = value[:_BYTES_SHOWN].decode(errors="backslashreplace")
    more = f"... ({len(value):,} bytes)" if len(value) > _BYTES_SHOWN else ""
    return f"partition {message.partition()}, offset {message.offset()}: {text}{more}"


def _show_rows(decoded: Decoded, index: int, checklist: Checklist) -> None:
    rows = np.flatnonzero(decoded.sources == index).tolist()
    for row in rows[:_ITEMS_SHOWN]:
        checklist.detail(f"  -> {_row(decoded.readings, row)}")
    if len(rows) > _ITEMS_SHOWN:
        checklist.detail(f"  -> and {len(rows) - _ITEMS_SHOWN:,} more")


def _fields(readings: Readings) -> list[str]:
    return readings.field_names + readings.state_names()


def _row(readings: Readings, row: int) -> str:
    cells = readings.row(row).items()
    values = _listed([f"{name} = {v if isinstance(v, str) else f'{v:.12g}'}" for name, v in cells])
    moment = _EPOCH + timedelta(seconds=float(readings.times[row]))
    when = moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")
    return f"key {readings.keys[row]}, time {when}: {values}"


def _listed(items: list[str]) -> str:
    more = f" and {len(items) - _ITEMS_SHOWN:,} more" if len(items) > _ITEMS_SHOWN else ""
    return ", ".join(items[:_ITEMS_SHOWN]) + more
