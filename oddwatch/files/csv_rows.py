"""CSV as tables. Arrow splits and converts whole columns; cells that it refuses stay text."""

import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from consumers.formats.limits import MAX_RECORD_BYTES
from consumers.formats.rules import Role, Rules
from consumers.formats.table import Cells, Column, Floats, Indexes, Table, quote
from oddwatch.files import spellings
from oddwatch.files.layout import find_layout
from oddwatch.files.source import FileError, Source

_MISSING = ["", "NA", "N/A", "n/a", "NULL", "null", "None", "-"]
_CLOCK = re.compile(r"\d\d?:\d\d")


class CsvRows:
    def __init__(self, source: Source, first: str, rest: Iterator[str], rules: Rules) -> None:
        self.rules = rules
        self._source = source
        self._layout = layout = find_layout(first, rules)
        self._pieces = chain([first.split("\n", layout.lines)[-1]], rest)
        self._rows = 0
        self._mark: str | None = (
            None if rules.settings.decimal == "auto" else rules.settings.decimal
        )
        self._dates_known = rules.settings.time_format is not None
        self._numeric: set[str] = set()
        uses = {name: rules.use(name) for name in layout.names if name}
        long = any(use.is_value for use in uses.values())
        self._number_columns = {
            name
            for name, use in uses.items()
            if use.is_value or (use.role is Role.FIELD and not (long and use.is_label))
        }
        roles = {use.role for use in uses.values()}
        self.has_keys, self.has_times = Role.KEY in roles, Role.TIME in roles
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
            blank = np.logical_and.reduce([_numpy(array.is_null()) for array in arrays])
            table.reject(rows[blank], "empty", "The row is empty.")
        named = {
            name: array for name, array in zip(self._layout.names, arrays, strict=True) if name
        }
        if self._mark is None:
            numeric = [named[name] for name in named if name in self._number_columns]
            self._mark = spellings.find_decimal_mark(numeric, self._layout.separator)
        for name, array in named.items():
            use = self.rules.use(name)
            if name in self._number_columns:
                table.columns.append(Column.of(name, rows, self._numbers(name, array, rows)))
            elif use.role is Role.TIME:
                table.columns.append(Column.of(name, rows, self._times(_dated(array, named))))
            elif use.role is Role.KEY or use.is_label:
                table.columns.append(Column.of(name, rows, _texts(array)))
        return table

    def _numbers(self, name: str, array: pa.Array, rows: Indexes) -> Floats:
        numbers = _cast(array, pa.float64()) if self._mark != "," else None
        if numbers is None:
            encoded = array.dictionary_encode()
            plain = spellings.plain_numbers(encoded.dictionary, self._mark or ".")
            numbers = plain.cast(pa.float64()).take(encoded.indices)
        if numbers.null_count < len(numbers):
            self._numeric.add(name)
        subject = f"column {name}"
        if numbers.null_count > array.null_count and subject not in self._source.notes:
            # Text is worth a note among numbers, or where it is a number with a unit.
            odd = pc.match_substring_regex(
                array, "." if name in self._numeric else r"^[-+$€£]?\d[\d.,]* ?[^-\d:/.,]*$"
            )
            odd = pc.and_not(odd, pc.match_substring_regex(array, f"^({'|'.join(_MISSING)})$"))
            for at in pc.indices_nonzero(pc.and_(odd, numbers.is_null()))[:1].to_pylist():
                self._source.notes[subject] = (
                    f"Skipped cells of {quote(name)} that are not numbers, first "
                    f"{quote(array[at].as_py())} in row {self._rows + rows[at] + 1:,}."
                )
        return _numpy(numbers)

    def _times(self, array: pa.Array) -> Cells:
        if not self._dates_known and len(filled := array.drop_null()):
            self._dates_known = True
            step = len(filled) // 200 + 1
            sample = [filled[at].as_py() for at in (*range(0, len(filled), step), -1)]
            settings = self.rules.settings
            if pattern := spellings.find_time_format(sample, settings.time_unit):
                self.rules = Rules(msgspec.structs.replace(settings, time_format=pattern))
        if self.rules.settings.time_format is None and not array.null_count:
            kinds = [pa.float64(), pa.timestamp("us", "UTC")]
            kinds += [pa.timestamp("us")] * (self.rules.settings.time_zone == "UTC")
            for kind in kinds:
                if (times := _cast(array, kind)) is not None:
                    return _numpy(times)
        return _texts(array)


def _dated(times: pa.Array, columns: dict[str, pa.Array]) -> pa.Array:
    """Loggers often put the date in a column of its own."""
    dates = next((array for name, array in columns.items() if name.casefold() == "date"), times)
    if dates is times or not _CLOCK.match("".join(times.drop_null()[:1].to_pylist())):
        return times
    return pc.binary_join_element_wise(dates, times, " ")


def _cast(array: pa.Array, kind: pa.DataType) -> pa.Array | None:
    with suppress(pa.ArrowInvalid):
        array[:16].cast(kind)  # a failing cast is slow, so let it fail small
        return array.cast(kind)
    return None


def _texts(array: pa.Array) -> list[str]:
    """Equal cells share one string, which is quicker to make and to look up."""
    encoded = array.dictionary_encode(null_encoding="encode")
    distinct = np.array([text or "" for text in encoded.dictionary.to_pylist()], object)
    return distinct[_numpy(encoded.indices)].tolist()


def _numpy(array: pa.Array) -> np.ndarray:
    return array.to_numpy(zero_copy_only=False)
