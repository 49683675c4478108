"""Readings as plain rows, from records and from files, for tests to compare."""

from confluent_kafka import Message

from oddwatch.consumers.formats import Decoder
from oddwatch.consumers.formats.settings import ReadingSettings
from oddwatch.files.reader import FileReader
from oddwatch.files.source import find_sources

NOW = 1_800_000_000.0


def rows_of(readings):
    """Each row as (key, time, [(field, value), ...]), with the fields in their order."""
    names = [readings.field_names[field] for field in readings.fields]
    cells = list(zip(names, readings.values.tolist(), strict=True))
    spans = zip(readings.starts[:-1], readings.starts[1:], strict=True)
    return [
        (key, time, cells[start:end])
        for key, time, (start, end) in zip(
            readings.keys, readings.times.tolist(), spans, strict=True
        )
    ]


def decode(records, **settings):
    """Records are messages, or just their values."""
    messages = [r if hasattr(r, "value") else Message(value=r) for r in records]
    return Decoder(ReadingSettings(**settings)).decode(messages, NOW)


def reader_of(path, **settings):
    return FileReader(find_sources([str(path)])[0], ReadingSettings(**settings))


def read_file(path, **settings):
    """The file's rows, and the reader that counted them."""
    reader = reader_of(path, **settings)
    return [row for batch in reader for row in rows_of(batch.readings)], reader
