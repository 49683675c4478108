"""A file as batches of readings, in bounded memory, with a count of what could not be read."""

import io
import zlib
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from oddwatch.consumers.formats.inference import account, novelty
from oddwatch.consumers.formats.inference.infer import infer
from oddwatch.consumers.formats.inference.sampled_rows import Sample
from oddwatch.consumers.formats.mapping.choices import Mapping
from oddwatch.consumers.formats.mapping.key_watch import NAME_THE_KEY, KeyWatch
from oddwatch.consumers.formats.mapping.keys import NO_KEY
from oddwatch.consumers.formats.mapping.reading_rules import Rules
from oddwatch.consumers.formats.parsers.json_values import LINE_PROTOCOL
from oddwatch.consumers.formats.settings import ReadingSettings
from oddwatch.consumers.formats.size_limits import MAX_RECORD_BYTES
from oddwatch.consumers.formats.table import Ambiguous, Floats, Indexes, Table
from oddwatch.files import excerpts
from oddwatch.files.reversal import Batch, backwards, runs_backwards
from oddwatch.files.source import PARQUET, FileError, Source
from oddwatch.files.tables.csv_rows import CsvRows
from oddwatch.files.tables.grid_rows import GridRows
from oddwatch.files.tables.line_rows import RecordRows, is_json, records_of
from oddwatch.files.tables.parquet_rows import ParquetRows

__all__ = ["Batch", "FileReader"]

_NO_KEY = f"The cell that names the sensor is empty. {NAME_THE_KEY}"
_LOOKED_AT_ROWS = 20_000
_SKIPPED = {"deleted": "tell of a deletion", "bad_quality": "are flagged as bad"}
_PROTOBUF_SUFFIXES = (".pb", ".binpb", ".bin")

Rows = GridRows | RecordRows


class FileReader:
    """Rows count from 1 below the header, and blank lines are not rows."""

    def __init__(self, source: Source, settings: ReadingSettings) -> None:
        self.source = source
        self.rules = Rules(settings)
        self.sample: Sample | None = None  # from which the mapping was inferred
        self._values = novelty.Values()
        self._start: str | bytes | None = None  # of an input that cannot be rewound
        self.rows = 0  # read so far
        self.delivered = 0  # of those, the rows that are not waiting
        self._first = 0  # rows before the batch in hand
        self._watch = KeyWatch()
        self.readings = 0
        self.on_progress: Callable[[], None] | None = None
        self.fields: dict[str, None] = {}  # in order of appearance
        self.rejected: Counter[str] = Counter()
        self.skipped: Counter[str] = Counter()
        self._examples: dict[str, str] = {}

    def reject(self, at: int, code: str, reason: str) -> None:
        """Counts a row of the batch in hand as rejected."""
        self.rejected[code] += 1
        if code not in self._examples:
            self._examples[code] = f"row {self._first + at + 1:,}: {reason}"

    def inferred(self) -> str:
        """How the file is read, if there is more to say than its columns' usual names do."""
        choices, usual = self.rules.mapping.choices, self.rules.usual
        if all(choice.role is usual(name).role for name, choice in choices.items()):
            return account.key_and_time(self.rules, is_file=True) * bool(self.rules.mapping.splits)
        return account.summary(self.rules, is_file=True)

    def remarks(self) -> list[str]:
        """What the user should know about how the file was read."""
        advice = self._watch.advice() + self.rules.unmatched(self.fields)
        advice += [
            f"Skipped rows that {_SKIPPED[code]}: {count:,}."
            for code, count in self.skipped.items()
            if code in _SKIPPED
        ]
        return [*self.source.notes.values(), *advice] + [
            f"Rejected {self._examples[code]}"
            if count == 1
            else f"Rejected {count:,} rows, first {self._examples[code]}"
            for code, count in self.rejected.items()
        ]

    def __iter__(self) -> Iterator[Batch]:
        """The batches, oldest first."""
        batches = self._in_file_order()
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

    def _in_file_order(self) -> Iterator[Batch]:
        with self.source.open() as binary:
            self._infer(lambda mapping: self._sample(binary, mapping))
            self.source.notes.clear()  # some were about columns that are no readings
            self._tables = tables = self._open(binary, self.rules)
            for table in filter(len, tables):
                self._first = self.rows
                table = self._covered(table)
                decoded = readings, sources, rejects, skips = self.rules.read(table, self)
                self._watch.sample(readings)
                if self.rules.guesses_keys(table):
                    self._watch.count(decoded)
                for at, code, reason in rejects:
                    if code != "empty":
                        self.reject(at, code, _NO_KEY if reason == NO_KEY else reason)
                self.skipped.update(skip.code for skip in skips)
                self.readings += len(readings.values)
                self.fields.update(dict.fromkeys(readings.field_names))
                self.fields.update(dict.fromkeys(readings.state_names()))
                size = int(table.sources[-1]) + 1
                self.rows += size
                if self.on_progress:
                    self.on_progress()
                yield Batch(size, readings, sources, self._first)

    def _infer(self, parse: Callable[[Mapping], Table], *, must_tell: bool = True) -> None:
        def sample(mapping: Mapping) -> Sample:
            table = parse(mapping)
            is_grid = isinstance(self._tables, GridRows)
            return Sample(table, _Named(self.source.key), is_file=True, is_grid=is_grid)

        settings = self.rules.settings
        try:
            mapping, _, spare, seen = infer(settings, self.rules.mapping, sample)
        except Ambiguous as doubt:
            if must_tell:
                raise FileError(str(doubt)) from None
            return
        self.rules, self.sample = Rules(settings, mapping), self.sample or seen
        # Among numbers, only what has been constant so far may yet prove to name sensors.
        members = [seen.members[name] for name in spare]
        self._values.follow([m.name for m in members if m.is_text or m.distinct == 1])
        self._values.take(seen.table, seen.origin)

    def _sample(self, binary: Any, mapping: Mapping) -> Table:
        rules = Rules(self.rules.settings, mapping)
        self._tables = self._open(binary, rules, is_sample=True)
        return excerpts.sample_table(filter(len, _until_fault(self._tables)), rules)

    def _covered(self, table: Table) -> Table:
        """The table, once the mapping covers any names and sensors that are new in it."""
        tables = self._tables
        if not self.rows:
            self._head = excerpts.head_of(table)
        is_due = self._values.take(table, _Named(self.source.key))
        while (
            first := novelty.unmapped(table, before := self.rules.mapping)
        ) is not None or is_due:

            def parse(mapping: Mapping, table: Table = table, first: int = first or 0) -> Table:
                if mapping.opened != self.rules.mapping.opened:
                    table = tables.again(mapping)
                row = int(np.searchsorted(table.sources, first))
                part = excerpts.cut(table, row, row + _LOOKED_AT_ROWS)
                return excerpts.joined([self._head, part] if self.rows else [part])

            self._infer(parse, must_tell=first is not None)
            if (mapping := self.rules.mapping) == before:
                break
            is_due = False
            if mapping.opened != before.opened:
                tables.rules = self.rules
                table = tables.again(mapping)
        return table

    def _open(self, binary: Any, rules: Rules, *, is_sample: bool = False) -> Rows:
        """From the start. The sample of a pipe is what comes first, which is kept for the rest."""
        source, settings = self.source, rules.settings
        if settings.format == "double":
            raise FileError('The `format` "double" is for topics, not for files.')
        if can_rewind := source.can_rewind or isinstance(binary, io.BufferedRandom):
            binary.seek(0)
        if self._start is None and binary.peek(4).startswith(PARQUET):
            return GridRows(ParquetRows(source, binary, rules), rules)
        if settings.protobuf_file or source.name.suffix.lower() in _PROTOBUF_SUFFIXES:
            record = self._start = self._start or binary.read(MAX_RECORD_BYTES + 1)
            return RecordRows([[record]], rules)  # type: ignore[list-item]
        if can_rewind or self._start is None:
            self._pieces = source.pieces(binary, settings.encoding)
            first = next(self._pieces, "").removeprefix("\ufeff")
            self._start = None if can_rewind else first
        else:
            first = str(self._start)
        pieces = iter(()) if is_sample and not can_rewind else self._pieces
        if not first.strip():
            raise FileError("The file is empty.")
        if settings.format == "auto" and LINE_PROTOCOL.match(first[:1000].encode()):
            source.notes["format"] = 'If this is line protocol, set `format` to "line".'
        if settings.format == "line" or is_json(source, first):
            return RecordRows(records_of(first, pieces), rules)
        return GridRows(CsvRows(source, first, pieces, rules), rules)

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


class _Named(NamedTuple):
    """The origin of a sample's rows."""

    key: str

    def keys(self, sources: Indexes) -> list[str]:
        return [self.key] * len(sources)

    def times(self, sources: Indexes) -> Floats:
        return sources.astype(np.float64)


def _until_fault(tables: Rows) -> Iterator[Table]:
    """What is wrong with a file is told when reading reaches it, after the rows before it."""
    with suppress(FileError, EOFError, zlib.error):
        yield from tables
