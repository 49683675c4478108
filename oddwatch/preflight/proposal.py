"""What was inferred about the input, as a settings file.

A line is written as a setting only once the sample has been read under it with the same result.
"""

import json
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from textwrap import wrap
from typing import Any, NamedTuple

import msgspec
from confluent_kafka import KafkaException
from msgspec.structs import asdict, replace

from oddwatch.consumers.errors import Failure
from oddwatch.consumers.formats import Decoder, Unavailable
from oddwatch.consumers.formats.inference import account
from oddwatch.consumers.formats.inference.sampled_rows import Sample
from oddwatch.consumers.formats.keeper import Keeper
from oddwatch.consumers.formats.mapping.choices import Role
from oddwatch.consumers.formats.mapping.reading_rules import Rules
from oddwatch.consumers.formats.settings import ORIGIN_KEY, ReadingSettings, TopicSettings
from oddwatch.consumers.kafka import clients
from oddwatch.consumers.kafka.cluster import Cluster
from oddwatch.consumers.records.message import Message
from oddwatch.consumers.route.stored import ReadOnlyKeeper
from oddwatch.consumers.text import printable
from oddwatch.files.reader import FileReader
from oddwatch.files.source import FileError, Source
from oddwatch.operators.readings import Readings
from oddwatch.settings import Settings

_WIDTH = 98
_OF_A_TOPIC = set(TopicSettings.__struct_fields__)


class _Read(NamedTuple):
    readings: Readings
    rules: Rules
    sample: Sample


Reader = Callable[[ReadingSettings], _Read]


def settings_file(settings: Settings, sources: Sequence[Source]) -> str:
    """Raises Failure if an input cannot be read, or can be read in two ways."""
    if sources:
        readers: dict[str, Reader] = {
            str(source): partial(_read_file, source) for source in sources
        }
        can_repeat = all(source.path and source.path.is_file() for source in sources)
        return "\n".join(_lines(readers, settings.reading, is_file=True, can_repeat=can_repeat))
    worker = settings.worker
    try:
        cluster = Cluster(worker, clients.connect(worker))
        stored = ReadOnlyKeeper.load(cluster)
        samples = {topic: stored.sample(topic) for topic in cluster.inputs()}
    except KafkaException as error:
        raise Failure(
            f"Cannot sample the input: {clients.explain(error.args[0], worker)}"
        ) from None
    if not any(samples.values()):
        raise Failure(f"There are no records in {', '.join(worker.input)} to learn from.")
    lines = [
        _setting(name, getattr(worker, name)) for name in ("bootstrap_servers", "input", "app_id")
    ]
    if worker.kafka or settings.reading.registry:
        lines.append(
            "# Add your [kafka] and [registry] tables at the end. Secrets are not printed."
        )
    for topic, messages in samples.items():
        if messages:
            reader = partial(_read_topic, topic, messages, stored, settings)
            heading = ["[[topics]]", _setting("name", topic)] * (len(samples) > 1)
            own = _lines({topic: reader}, settings.reading.for_topic(topic), is_file=False)
            lines += ["", *heading, *(each for each in own if not heading or _suits_a_topic(each))]
    return "\n".join(lines)


def _lines(
    readers: dict[str, Reader], reading: ReadingSettings, *, is_file: bool, can_repeat: bool = True
) -> list[str]:
    found = {}
    for name, read in readers.items():
        try:
            reading, found[name] = _first_read(read, reading, can_repeat)
        except (FileError, Unavailable) as error:
            raise Failure(f"{name}: {error}") from None
    lines = []
    for name, (readings, rules, sample) in found.items():
        keys = list(dict.fromkeys(readings.keys))
        lines += _comment(f"{name}: {account.key_and_time(rules, is_file=is_file)}")
        lines += _comment(f"Keys: {account.listed(keys)}")
        lines += _comment(f"Watched: {account.listed(readings.field_names)}")
        for why, names in account.left_out(rules, sample).items():
            lines += _comment(f"Left out ({why}): {account.listed(names)}")

    for name, value in _proposals(next(iter(found.values()))).items():
        if can_repeat and not getattr(reading, name):
            trial = replace(reading, **{name: value})
            with suppress(FileError, Unavailable):
                if all(_same(read(trial), found[each]) for each, read in readers.items()):
                    reading = trial
    usual = asdict(ReadingSettings())
    changed = {name: value for name, value in asdict(reading).items() if value != usual[name]}
    lines += [_setting(n, value) for n, value in changed.items() if n not in ("registry", "topics")]
    if not reading.key:
        lines += _comment("The key is left to inference, which needs no setting.")
    return lines


def _first_read(
    read: Reader, reading: ReadingSettings, can_repeat: bool
) -> tuple[ReadingSettings, _Read]:
    """Line protocol and doubles are not known by their structure, so they are tried."""
    try:
        return reading, read(reading)
    except FileError:
        for name in ("line", "double") if reading.format == "auto" and can_repeat else ():
            with suppress(FileError):
                return (other := replace(reading, format=name)), read(other)
        raise


def _proposals(read: _Read) -> dict[str, Any]:
    mapping = read.rules.mapping
    named = mapping.named(Role.KEY)[:1] or mapping.named(Role.NESTED)
    key = account.key_parts(mapping, named) or [ORIGIN_KEY]
    times = mapping.named(Role.TIME)[:1]
    numbers = [
        name
        for name in mapping.named(Role.IGNORED)
        if name in read.sample.members and read.sample.members[name].is_numeric
    ]
    proposals = {
        "batch": next(iter(mapping.opened), None),
        "key": tuple(key) * all(name == ORIGIN_KEY or name[0] != "@" for name in key),
        "time": next((name for name in times if name[0] != "@"), None),
        "time_format": next((mapping.choices[name].day_format for name in times), None),
        "ignore": tuple(name for name in numbers if name[0] != "@"),
    }
    return {name: value for name, value in proposals.items() if value}


def _read_file(source: Source, reading: ReadingSettings) -> _Read:
    reader = FileReader(source, reading)
    readings = next(batch.readings for batch in reader if len(batch.readings))
    assert reader.sample is not None
    return _Read(readings, reader.rules, reader.sample)


def _read_topic(
    name: str, messages: list[Message], stored: Keeper, settings: Settings, reading: ReadingSettings
) -> _Read:
    decoder = Decoder(reading, settings.worker, complains=False)
    decoder.keeper = Keeper(settings.worker, leader=stored)
    decoder.keeper.prefixes = {name: stored.prefix(name)}
    decoder.keeper.births = stored.births
    messages = sorted(messages, key=lambda message: message.timestamp()[1])
    decoded = decoder.decode(messages, now := time.time())
    if len(decoded.rejects) > len(decoded.readings) or not len(decoded.readings):
        reasons = [each.reason for each in decoded.rejects + decoded.skips]
        raise FileError(f"Most records cannot be read. {reasons[0]}")
    topic = decoder.topic(name)
    return _Read(decoded.readings, topic.rules, topic.sample_of(messages, now, topic.rules.mapping))


def _same(one: _Read, other: _Read) -> bool:
    def content(readings: Readings) -> tuple[object, ...]:
        arrays = readings.times, readings.fields, readings.values
        return readings.keys, readings.field_names, *(array.tobytes() for array in arrays)

    return content(one.readings) == content(other.readings)


def _suits_a_topic(line: str) -> bool:
    return line[0] == "#" or line.partition(" ")[0] in _OF_A_TOPIC


def _setting(name: str, value: Any) -> str:
    value = msgspec.to_builtins(value[0] if isinstance(value, tuple) and len(value) == 1 else value)
    # JSON's strings are TOML's too, but for characters that are not printable.
    text = json.dumps(value, ensure_ascii=False)
    return f"{name} = " + "".join(c if c.isprintable() else f"\\U{ord(c):08x}" for c in text)


def _comment(text: str) -> list[str]:
    return wrap(printable(text), _WIDTH, initial_indent="# ", subsequent_indent="#   ")
