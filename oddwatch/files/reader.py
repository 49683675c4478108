"""A file as batches of readings, in bounded memory, with a count of what could not be read."""

from collections import Counter
from collections.abc import Callable, Iterator
from itertools import chain
from typing import Any

import numpy as np

from oddwatch.consumers.formats.mapping.key_watch import NAME_THE_KEY, KeyWatch
from oddwatch.consumers.formats.mapping.keys import NO_KEY
from oddwatch.consumers.formats.mapping.rules import Rules
from oddwatch.consumers.formats.parsers.json_values import LINE_PROTOCOL
from oddwatch.consumers.formats.settings import ReadingSettings
from oddwatch.consumers.formats.table import Floats, Indexes
from oddwatch.files.csv_rows import CsvRows
from oddwatch.files.line_rows import LineRows, is_json
from oddwatch.files.order import Batch, backwards, runs_backwards
from oddwatch.files.parquet_rows import ParquetRows
from oddwatch.files.source import PARQUET, FileError, Source
from oddwatch.operators.readings import OWNER_MARK, Readings

__all__ = ["Batch", "FileReader"]

_NO_KEY = f"The cell that names the sensor is empty. {NAME_THE_KEY}"


class FileReader:
    """Rows count from 1 below the header, and blank lines are not rows."""

    def __init__(self, source: Source, settings: ReadingSettings, max_series: int) -> None:
        self.source = source
        self._rules = Rules(settings)
        self.rows = 0  # read so far
        self.delivered = 0  # of those, the rows that are not waiting
        self._first = 0  # rows before the batch in hand
        self._watch = KeyWatch()
        self._max_series = max_series
        self.readings = 0
        self.on_progress: Callable[[], None] | None = None
        self.fields: dict[str, None] = {}  # in order of appearance
        self.rejected: Counter[str] = Counter()
        self._examples: dict[str, str] = {}

    def reject(self, at: int, code: str, reason: str) -> None:
        """Counts a row of the batch in hand as rejected."""
        self.rejected[code] += 1
        if code not in self._examples:
            self._examples[code] = f"row {self._first + at + 1:,}: {reason}"

    def remarks(self) -> list[str]:
        """What the user should know about how the file was read."""
        advice = self._watch.advice() + self._rules.unmatched(self.fields)
        return [*self.source.notes.values(), *advice] + [
            f"Rejected {self._examples[code]}"
            if count == 1
            else f"Rejected {count:,} rows, first {self._examples[code]}"
            for code, count in self.rejected.items()
        ]

    def __iter__(self) -> Iterator[Batch]:
        """The batches, oldest first."""
        batches = self._once_keys_repeat(self._in_file_order())
        for batch in batches:
            if len(batch.readings):
                rest: Iterator[Batch] = chain([batch], batches)
                if runs_backwards(batch):
                    self.source.notes["order"] = (
                        "The newest row is first, so the last was read first."
                    )
                    rest = backwards(rest)
                for each in rest:
                    self._first = each.first
                    self.delivered += each.size
                    yield each
                return
            yield batch
        said = ["There are no readings.", self.source.layout, *self.remarks()]
        raise FileError(" ".join(filter(None, said)))

    def _once_keys_repeat(self, batches: Iterator[tuple[Batch, bool]]) -> Iterator[Batch]:
        """While every key is new, batches wait, so that no model is made for a row's number."""
        waiting: list[Batch] = []
        series = 0.0
        for batch, all_new in batches:
            waiting.append(batch)
            if not (all_new and self._watch.ever_new()):
                yield from waiting
                waiting.clear()
                continue
            keys = batch.readings.keys
            series += len(set(keys)) * len(batch.readings.values) / len(keys)
            if series > self._max_series:
                raise FileError(
                    f"No key comes twice, and there are more series than `max_series`, "
                    f"{self._max_series:,}. If `id` is new in every row, nothing can be learned. "
                    f"{NAME_THE_KEY}"
                )
        yield from waiting

    def _in_file_order(self) -> Iterator[tuple[Batch, bool]]:
        """Each batch, and whether its keys are guessed and all new."""
        with self.source.open() as binary:
            self._tables = tables = self._open(binary)
            for table in filter(len, tables):
                self._first = self.rows
                decoded = readings, sources, rejects = self._rules.read(table, self)
                self._watch.sample(readings)
                all_new = self._rules.guesses_keys(table) and self._watch.count(decoded)
                for at, code, reason in rejects:
                    if code != "empty":
                        self.reject(at, code, _NO_KEY if reason == NO_KEY else reason)
                self.readings += len(readings.values)
                self.fields.update(dict.fromkeys(plain_fields(readings)))
                size = int(table.sources[-1]) + 1
                self.rows += size
                if self.on_progress:
                    self.on_progress()
                yield Batch(size, readings, sources, self._first), all_new

    def _open(self, binary: Any) -> CsvRows | LineRows | ParquetRows:
        source, rules, settings = self.source, self._rules, self._rules.settings
        if settings.format == "double":
            raise FileError('The `format` "double" is for topics, not for files.')
        if binary.peek(4).startswith(PARQUET):
            return ParquetRows(source, binary, rules)
        pieces = source.pieces(binary, settings.encoding)
        first = next(pieces, "").removeprefix("\ufeff")
        if not first.strip():
            raise FileError("The file is empty.")
        if settings.format == "auto" and LINE_PROTOCOL.match(first[:1000].encode()):
            source.notes["format"] = 'If this is line protocol, set `format` to "line".'
        by_line = settings.format == "line" or is_json(source, first)
        return (LineRows if by_line else CsvRows)(source, first, pieces, rules)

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


def plain_fields(readings: Readings) -> list[str]:
    """The names of the fields, without those of the devices that sent them."""
    return list(dict.fromkeys(name.partition(OWNER_MARK)[0] for name in readings.field_names))
