"""Readings as flat JSON records that decode, under the same settings, to the same readings."""

from collections.abc import Iterator
from functools import cache
from itertools import islice
from typing import Any

import msgspec
import numpy as np

from oddwatch.consumers.formats.mapping.reading_rules import Rules
from oddwatch.operators.readings import Readings

_encode = msgspec.json.Encoder().encode


def encode_records(readings: Readings, rules: Rules) -> Iterator[tuple[str, bytes]]:
    """Each row's key and record. Both key and time are spelt out, whatever the file had."""
    identify, time_name = cache(rules.identify), rules.time_name
    names = map(readings.field_names.__getitem__, readings.fields.tolist())
    cells = zip(names, readings.values.tolist(), strict=True)
    counts = np.diff(readings.starts).tolist()
    states = readings.texts or [()] * len(counts)
    rows = zip(readings.keys, _iso(readings.times), counts, states, strict=True)
    for key, time, count, texts in rows:
        kafka_key, members = identify(key)
        record: dict[str, Any] = {**members, time_name: time}
        record.update(islice(cells, count))
        record.update(texts)
        yield kafka_key, _encode(record)


def _iso(times: np.ndarray) -> list[str]:
    # Scaling the fraction alone keeps the last microsecond of late years.
    whole = np.floor(times)
    micros = whole.astype(np.int64) * 1_000_000 + np.rint((times - whole) * 1e6).astype(np.int64)
    return np.datetime_as_string(micros.view("datetime64[us]"), timezone="UTC").tolist()
