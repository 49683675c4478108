"""CSV as tables. Arrow splits and converts whole columns; cells that it refuses stay text."""

import re
from collections.abc import Iterator
from itertools import chain

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from oddwatch.consumers.formats.cells import SWITCHES, TRUTHS
from oddwatch.consumers.formats.limits import MAX_RECORD_BYTES
from oddwatch.consumers.formats.mapping.keys import KEY_HINTS
from oddwatch.consumers.formats.mapping.names import Hint, Label, Role
from oddwatch.consumers.formats.mapping.rules import Rules
from oddwatch.consumers.formats.table import Column, Floats, Indexes, Table, quote
from oddwatch.files import spellings
from oddwatch.files.columns import Dates, as_numpy, as_texts, try_cast
from oddwatch.files.layout import find_layout
from oddwatch.files.source import FileError, Source

_EXPECTED_WORDS = "|".join(["", "na", "n/a", "null", "none", "-", *TRUTHS, *SWITCHES])


class CsvRows:
    def __init__(self, source: Source, first: str, rest: Iterator[str], rules: Rules) -> None:
        self._rules = rules
        self._source = source
        self._layout = layout = find_layout(first, rules)
        self._pieces = chain([first.split("\n", layout.lines)[-1]], rest)
        self._rows = 0
        self._marks = {} if rules.settings.decimal == "auto" else {"": str(rules.settings.decimal)}
        self._dates = Dates()
        self._numeric: set[str] = set()
        uses = {name: rules.use(name) for name in layout.names if name}
        long = any(use.value for use in uses.values())
        self._number_columns = {
            name
            for name, use in uses.items()
            if use.value or (use.role is Role.FIELD and not (long and use.label))
            if use.hint not in KEY_HINTS
        }
        roles = {use.role for use in uses.values()}
        self.has_keys, self.has_times = Role.KEY in roles, Role.TIME in roles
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
                self._rows += len(table)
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
        # A column without a name is a data frame's index, which counts only if it holds the time.
        named = dict(reversed(list(zip(self._layout.names, arrays, strict=True))))
        named = {name: named[name] for name in self._layout.names}
        named = self._dates.name_the_time(named, self._rules, self._source)
        named.pop("", None)
        if not self._marks:
            numeric = {name: named[name] for name in named if name in self._number_columns}
            self._marks = spellings.find_decimal_marks(numeric, self._layout.separator)
        for name, array in named.items():
            use = self._rules.use(name)
            if use.role is Role.TIME:
                self.has_times = True
                if self._marks.get("") == ",":
                    array = pc.replace_substring_regex(array, r"^(\d+),(\d+)$", r"\1.\2")
                times = self._dates.read(array, self._rules.settings)
                table.columns.append(Column.of(name, rows, times))
            elif name in self._number_columns:
                numbers = self._numbers(name, array, rows)
                unread = np.isnan(numbers)
                states = _states(name, array, rows) if unread.sum() > array.null_count else []
                table.columns += [Column.of(name, rows, numbers).where(~unread), *states]
                if use.label is Label.ALWAYS and not states:  # its words name metrics
                    table.columns.append(Column.of(name, rows, as_texts(array)).where(unread))
            elif use.role is Role.KEY or use.label or use.hint is not Hint.NONE:
                table.columns.append(Column.of(name, rows, as_texts(array)))
        return table

    def _numbers(self, name: str, array: pa.Array, rows: Indexes) -> Floats:
        mark = self._marks.get(name) or self._marks.get("", ".")
        numbers = try_cast(array, pa.float64()) if mark == "." else None
        if numbers is None:
            encoded = array.dictionary_encode()
            plain = spellings.plain_numbers(encoded.dictionary, mark)
            numbers = plain.cast(pa.float64()).take(encoded.indices)
        if numbers.null_count < len(numbers):
            self._numeric.add(name)
        subject = f"column {name}"
        if numbers.null_count > array.null_count and subject not in self._source.notes:
            # Text is worth a note among numbers, or where it is a number with a unit.
            odd = pc.match_substring_regex(
                array, "." if name in self._numeric else r"^[-+$€£]?\d[\d.,]* ?[^-\d:/.,]*$"
            )
            odd = pc.and_not(odd, pc.match_substring_regex(array, f"(?i)^({_EXPECTED_WORDS})$"))
            for at in pc.indices_nonzero(pc.and_(odd, numbers.is_null()))[:1].to_pylist():
                self._source.notes[subject] = (
                    f"Skipped cells of {quote(name)} that are not numbers, first "
                    f"{quote(array[at].as_py())} in row {self._rows + rows[at] + 1:,}."
                )
        return as_numpy(numbers)


def _states(name: str, array: pa.Array, rows: Indexes) -> list[Column]:
    """The cells that say true, false, on or off."""
    chosen = pc.is_in(pc.ascii_lower(array), pa.array([*TRUTHS, *SWITCHES]))
    if not chosen.true_count:
        return []
    return [Column.of(name, rows[as_numpy(chosen)], as_texts(array.filter(chosen)))]
