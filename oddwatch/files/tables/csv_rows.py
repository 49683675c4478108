"""CSV as tables. Arrow splits and converts whole columns; cells that it refuses stay text."""

import re
from collections.abc import Iterator
from itertools import chain

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from oddwatch.consumers.formats.cells import SWITCHES, TRUTHS
from oddwatch.consumers.formats.mapping.choices import NAMING, Role
from oddwatch.consumers.formats.mapping.dates import DATE
from oddwatch.consumers.formats.mapping.reading_rules import Rules
from oddwatch.consumers.formats.size_limits import MAX_RECORD_BYTES
from oddwatch.consumers.formats.table import Column, Floats, Indexes, Table, quote
from oddwatch.files.source import FileError, Source
from oddwatch.files.tables import influx, notation
from oddwatch.files.tables.columns import (
    UNNAMED,
    as_numpy,
    as_texts,
    as_times,
    join_clocks,
    try_cast,
)
from oddwatch.files.tables.dialect import find_layout, is_spaced, with_tabs
from oddwatch.files.tables.repeats import Divide, find_repeats, stacked

_EXPECTED_WORDS = "|".join(["", "na", "n/a", "null", "none", "-", *TRUTHS, *SWITCHES])


class CsvRows:
    def __init__(self, source: Source, first: str, rest: Iterator[str], rules: Rules) -> None:
        self._rules = rules
        self._source = source
        if is_spaced(first):
            first, rest = with_tabs(first), map(with_tabs, rest)
        self._layout = layout = find_layout(first, rules)
        self._pieces = chain([first.split("\n", layout.lines)[-1]], rest)
        self._rows = 0
        self._marks = {} if rules.settings.decimal == "auto" else {"": str(rules.settings.decimal)}
        self._divide: Divide | None = None
        self._numeric: set[str] = set()
        uses = list(map(rules.use, layout.names))
        self._is_long = any(use.value for use in uses)
        self.has_keys = any(use.role in (Role.KEY, Role.PART) for use in uses)
        self.has_times = False
        source.layout = f"The columns are {quote(layout.names)}."
        if layout.title_lines:
            source.notes["title"] = f"Took line {layout.title_lines + 1} as the header."

    def __iter__(self) -> Iterator[Table]:
        text = ""
        for piece in self._pieces:
            text += piece
            if split := self._split(text):
                text = ""
                table = self._table(*split)
                self._rows += int(table.sources[-1]) + 1 if len(table) else 0
                yield table
            elif len(text) > MAX_RECORD_BYTES:
                break
        if text:
            raise FileError(f"Row {self._open_row:,} opens a quote that is never closed.")

    def _split(self, text: str) -> tuple[pa.Table, dict[int, pa.csv.InvalidRow]] | None:
        """The rows of the header's width, and the others by position. None inside a quote."""
        width, separator = len(self._layout.names), self._layout.separator
        if f'{separator} "' in text[:4096]:
            text = re.sub(rf'("[^"]*")|(?<=[{separator}]) +(?=")', r"\1", text)
        ragged: dict[int, pa.csv.InvalidRow] = {}

        def set_aside(row: pa.csv.InvalidRow) -> str:
            ragged[row.number - 1] = row
            return "skip"

        # This row comes back whole and last unless the text ends inside a quoted cell.
        probe = separator * width
        data = (text + probe).encode()
        names = list(map(str, range(width)))
        cells = pa.csv.read_csv(
            pa.BufferReader(data),
            pa.csv.ReadOptions(column_names=names, use_threads=False, block_size=len(data) + 1),
            pa.csv.ParseOptions(
                delimiter=separator, newlines_in_values=True, invalid_row_handler=set_aside
            ),
            pa.csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.string()),
                null_values=[""],
                strings_can_be_null=True,
            ),
        )
        size = cells.num_rows + len(ragged)
        self._open_row = self._rows + size
        last = ragged.pop(size - 1, None)
        return (cells, ragged) if last is not None and last.text == probe else None

    def _table(self, cells: pa.Table, ragged: dict[int, pa.csv.InvalidRow]) -> Table:
        table = Table(np.arange(cells.num_rows + len(ragged)))
        rows = np.delete(table.sources, list(ragged))
        for at, row in ragged.items():
            if row.text.replace(self._layout.separator, "").strip():
                reason = (
                    f"The header has {row.expected_columns} cells and the row has "
                    f"{row.actual_columns}: {quote(row.text)}."
                )
                table.reject([at], "malformed", reason)
            else:
                table.reject([at], "empty", "The row is empty.")
        if not len(rows):
            return table

        arrays = [pc.utf8_trim_whitespace(column.combine_chunks()) for column in cells.columns]
        if all(array.null_count for array in arrays):
            blank = np.logical_and.reduce([as_numpy(array.is_null()) for array in arrays])
            table.reject(rows[blank], "empty", "The row is empty.")
        if not self._rows:
            table.reject(table.sources[: self._layout.unit_rows], "notice", "It gives units.")
        named = dict(reversed(list(zip(self._layout.names, arrays, strict=True))))
        named = {name or UNNAMED: named[name] for name in self._layout.names}
        if influx.is_annotated(self._layout.names):
            table.reject(rows[~as_numpy(influx.is_data(named))], "notice", "It is an annotation.")
            named.pop(UNNAMED, None)
            named = influx.as_points(named, self._rules)
        if table.faults:
            sound = ~np.isin(rows, list(table.faults))
            rows, named = rows[sound], {name: array.filter(sound) for name, array in named.items()}
        if UNNAMED in named and not any(map(DATE.match, as_texts(named[UNNAMED][:9]))):
            del named[UNNAMED]
        if not self._rows and len(rows) and not self._rules.settings.time:
            self._divide = find_repeats(named)
        if self._divide and len(rows):
            parts = self._divide(named)
            table, rows, named = *_repeated(table, rows, len(parts)), stacked(parts)
        named = join_clocks(named, self._rules)
        numeric = {name: array for name, array in named.items() if self._may_be_numbers(name)}
        if not self._marks:
            self._marks = notation.find_decimal_marks(numeric, self._layout.separator)
        for name, array in named.items() if len(rows) else ():
            use = self._rules.use(name)
            if use.role is Role.TIME:
                self.has_times = True
                if self._marks.get("") == ",":
                    array = pc.replace_substring_regex(array, r"^(\d+),(\d+)$", r"\1.\2")
                table.columns.append(Column.of(name, rows, as_times(name, array, self._rules)))
            elif name in numeric:
                numbers = self._numbers(name, array, table.sources[rows])
                # Long codes and times keep their digits.
                unread = np.isnan(numbers) | _are_long(array, numbers)
                table.columns.append(Column.of(name, rows, numbers).where(~unread))
                if unread.sum() > array.null_count:
                    table.columns.append(_words(name, array.filter(unread), rows[unread]))
            else:
                table.columns.append(Column.of(name, rows, as_texts(array)))
        table.columns = [column for column in table.columns if len(column.rows)]
        return table

    def _may_be_numbers(self, name: str) -> bool:
        use = self._rules.use(name)
        if use.role in (*NAMING, Role.TIME) or (self._is_long and use.label):
            return False
        is_opened = name in self._rules.mapping.opened
        return not is_opened and (bool(use.value) or self._rules.is_watched(name))

    def _numbers(self, name: str, array: pa.Array, sources: Indexes) -> Floats:
        mark = self._marks.get(name) or self._marks.get("", ".")
        numbers = try_cast(array, pa.float64()) if mark == "." else None
        if numbers is None:
            encoded = array.dictionary_encode()
            plain = notation.plain_numbers(encoded.dictionary, mark)
            numbers = plain.cast(pa.float64()).take(encoded.indices)
        if numbers.null_count < len(numbers):
            self._numeric.add(name)
        subject = f"column {name}"
        is_read = self._rules.use(name).role is Role.FIELD
        if is_read and numbers.null_count > array.null_count and subject not in self._source.notes:
            # Text is worth a note among numbers, or where it is a number with a unit.
            odd = pc.match_substring_regex(
                array, "." if name in self._numeric else r"^[-+$€£]?\d[\d.,]* ?[^-\d:/.,]*$"
            )
            odd = pc.and_not(odd, pc.match_substring_regex(array, f"(?i)^({_EXPECTED_WORDS})$"))
            for at in pc.indices_nonzero(pc.and_(odd, numbers.is_null()))[:1].to_pylist():
                self._source.notes[subject] = (
                    f"Skipped cells of {quote(name)} that are not numbers, first "
                    f"{quote(array[at].as_py())} in row {self._rows + sources[at] + 1:,}."
                )
        return as_numpy(numbers)


def _are_long(array: pa.Array, numbers: Floats) -> np.ndarray:
    are_large = numbers > 2**53
    if are_large.any():
        are_large &= as_numpy(pc.fill_null(pc.ascii_is_decimal(array), False))
    return are_large


def _repeated(table: Table, rows: Indexes, times: int) -> tuple[Table, Indexes]:
    """With so many rows in the place of each sound one, and which those are."""
    counts = np.ones(len(table), np.int64)
    counts[rows] = times
    starts = np.cumsum(counts) - counts
    faults = {starts.item(row): fault for row, fault in table.faults.items()}
    sound = (starts[rows, None] + np.arange(times)).ravel()
    return Table(np.repeat(table.sources, counts), faults=faults), sound


def _words(name: str, array: pa.Array, rows: Indexes) -> Column:
    """Without numbers that have the other decimal mark, which would be misread."""
    odd = pc.match_substring_regex(array, r"^[-+]?\d*\.\d+([eE][-+]?\d+)?$")
    chosen = pc.invert(pc.fill_null(odd, True))
    return Column.of(name, rows[as_numpy(chosen)], as_texts(array.filter(chosen)))
