"""Files that run from newest to oldest, as historians export them."""

from collections import Counter
from collections.abc import Iterator
from tempfile import TemporaryFile
from typing import NamedTuple

import msgspec
import numpy as np

from oddwatch.consumers.formats.table import Indexes
from oddwatch.operators.readings import Readings, Texts

_SAMPLE_ROWS = 20_000
_Words = tuple[int, int, list[str], list[str], list[Texts] | None]


class Batch(NamedTuple):
    size: int  # rows of the file, rejected ones included
    readings: Readings
    sources: Indexes  # for each row of the readings, its place among those
    first: int = 0  # rows of the file before them


def runs_backwards(batch: Batch) -> bool:
    readings = batch.readings
    if batch.size > 1:  # the items of a line may have an order of their own
        readings = readings.take(np.unique(batch.sources, return_index=True)[1])
    keys = readings.keys[:_SAMPLE_ROWS]
    latest: dict[str, float] = {}
    steps: Counter[float] = Counter()
    for key, time in zip(keys, readings.times[: len(keys)].tolist(), strict=True):
        before = latest.get(key, time)
        steps[(time > before) - (time < before)] += 1
        latest[key] = time
    if not steps[-1] + steps[1]:  # no key has come twice, so the times of all must tell
        steps.update(np.sign(np.diff(readings.times)).tolist())
        return steps[-1] > 100 and not steps[1]
    return steps[-1] > 9 * steps[1] + 4


def backwards(batches: Iterator[Batch]) -> Iterator[Batch]:
    """The last row first. The batches wait in a temporary file, so memory does not grow."""
    with TemporaryFile() as spool:
        places = []
        for size, readings, sources, first in batches:
            rows = np.lexsort((readings.times, -sources))
            turned = readings.take(rows)
            places.append(spool.tell())
            words = size, first, turned.keys, turned.field_names, turned.texts
            numbers = sources[rows], turned.times, turned.starts, turned.fields, turned.values
            for array in (np.frombuffer(msgspec.msgpack.encode(words), np.uint8), *numbers):
                np.save(spool, array, allow_pickle=False)
        for place in reversed(places):
            spool.seek(place)
            packed, sources, times, starts, fields, values = (np.load(spool) for _ in range(6))
            size, first, keys, names, texts = msgspec.msgpack.decode(packed.data, type=_Words)
            yield Batch(
                size, Readings(keys, times, starts, names, fields, values, texts), sources, first
            )
