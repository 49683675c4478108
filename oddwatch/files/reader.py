"""A file as batches of readings, in bounded memory, with a count of what could not be read."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from consumers.formats.rules import Rules
from consumers.formats.settings import ReadingSettings
from consumers.formats.table import Floats, Indexes
from oddwatch.files.csv_rows import CsvRows
from oddwatch.files.json_rows import JsonRows, is_json
from oddwatch.files.source import FileError, Source
from operators.readings import Readings

_ORDER_SAMPLE = 5000


class Batch(NamedTuple):
    size: int  # rows of the file, rejected ones included
    readings: Readings
    sources: Indexes  # for each row of the readings, its place among those


class FileReader:
    """Rows count from 1 below the header, and blank lines are not rows."""

    def __init__(self, source: Source, settings: ReadingSettings) -> None:
        self.source = source
        self._settings = settings
        self.rows = 0  # before the batch in hand
        self.readings = 0
        self.fields: dict[str, None] = {}  # in order of appearance
        self.rejected: Counter[str] = Counter()
        self._examples: dict[str, str] = {}

    def reject(self, at: int, code: str, reason: str) -> None:
        """Counts a row of the batch in hand as rejected."""
        self.rejected[code] += 1
        if code not in self._examples:
            self._examples[code] = f"row {self.rows + at + 1:,}: {reason}"

    def remarks(self) -> list[str]:
        """What the user should know about how the file was read."""
        return [*self.source.notes.values()] + [
            f"Rejected {self._examples[code]}"
            if count == 1
            else f"Rejected {count:,} rows, first {self._examples[code]}"
            for code, count in self.rejected.items()
        ]

    def __iter__(self) -> Iterator[Batch]:
        pieces = self.source.pieces(self._settings.encoding)
        first = next(pieces, "")
        if not first.strip():
            raise FileError("The file is empty.")
        kind = JsonRows if is_json(self.source, first) else CsvRows
        self._tables = tables = kind(self.source, first, pieces, Rules(self._settings))
        for table in tables:
            readings, sources, rejects = tables.rules.read(table, self)
            for reject in rejects:
                if reject.code != "empty":
                    self.reject(*reject)
            if not self.readings and _newest_first(readings):
                raise FileError("The rows run from newest to oldest. Sort them oldest first.")
            self.readings += len(readings.values)
            self.fields.update(dict.fromkeys(readings.field_names))
            yield Batch(len(table), readings, sources)
            self.rows += len(table)
        if not self.readings:
            raise FileError(" ".join(["There are no readings.", *self.remarks()]))

    # The rules ask for these where a row has no key or no time. An empty cell in a column of
    # keys or of times is a fault of that row, and gets neither.

    def keys(self, sources: Indexes) -> list[str]:
        return ["" if self._tables.has_keys else self.source.key] * len(sources)

    def times(self, sources: Indexes) -> Floats:
        if self._tables.has_times:
            return np.full(len(sources), np.nan)
        if len(sources):
            self.source.notes["time"] = (
                "Rows with no time count as a second apart. If a field holds it, name it in `time`."
            )
        return (self.rows + sources).astype(np.float64)


def _newest_first(readings: Readings) -> bool:
    keys = readings.keys[:_ORDER_SAMPLE]
    latest: dict[str, float] = {}
    steps: Counter[float] = Counter()
    for key, time in zip(keys, readings.times[: len(keys)].tolist(), strict=True):
        before = latest.get(key, time)
        steps[(time > before) - (time < before)] += 1
        latest[key] = time
    return steps[-1] > 9 * steps[1] + 4
