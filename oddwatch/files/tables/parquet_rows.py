"""Parquet as tables, a few thousand rows at a time."""

from collections.abc import Iterator
from typing import BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet
from pyarrow import types

from oddwatch.consumers.formats.mapping.choices import NAMING, Role
from oddwatch.consumers.formats.mapping.reading_rules import Rules
from oddwatch.consumers.formats.table import Cells, Column, Table
from oddwatch.files.source import FileError, Source
from oddwatch.files.tables.columns import as_numpy, as_texts, as_times, check_names, join_clocks

_BATCH_CELLS = 1 << 18
_INDEX = "__index_level_"  # how pandas stores an index that has no name


class ParquetRows:
    has_keys = has_times = False

    def __init__(self, source: Source, file: BinaryIO, rules: Rules) -> None:
        self._rules = rules
        self._source = source
        self._file = file

    def __iter__(self) -> Iterator[Table]:
        try:
            file = pa.parquet.ParquetFile(self._file, buffer_size=1 << 16, pre_buffer=False)
            size, rows = self._file.seek(0, 2), 0
            batch_rows = max(_BATCH_CELLS // max(file.metadata.num_columns, 8), 1)
            for batch in file.iter_batches(batch_rows, use_threads=False):
                rows += len(batch)
                self._source.bytes_read = size * rows // file.metadata.num_rows
                yield self._table(pa.table(batch))
        except (pa.ArrowException, OSError, UnicodeError) as error:
            raise FileError(f"The Parquet data cannot be read: {error}") from None

    def _table(self, batch: pa.Table) -> Table:
        while any(map(types.is_struct, batch.schema.types)):
            batch = batch.flatten()
        check_names(batch.column_names, self._rules)
        named = {
            name: _decoded(column.combine_chunks())
            for name, column in zip(batch.column_names, batch.columns, strict=True)
        }
        named = join_clocks(named, self._rules)
        table = Table(np.arange(len(batch)))
        for name, array in named.items():
            role = self._rules.use(name).role
            self.has_keys |= role in (Role.KEY, Role.PART)
            self.has_times |= role is Role.TIME
            if not name.startswith(_INDEX) or types.is_temporal(array.type):
                present = table.sources[as_numpy(array.is_valid())]
                table.columns.append(Column.of(name, present, self._cells(name, array.drop_null())))
        return table

    def _cells(self, name: str, array: pa.Array) -> Cells:
        use, kind = self._rules.use(name), array.type
        if types.is_nested(kind):
            return [[]] * len(array)
        if types.is_timestamp(kind):
            if kind.tz or self._rules.settings.time_zone == "UTC":
                return as_numpy(array.cast(pa.timestamp("us", kind.tz), safe=False))
        elif use.role is Role.TIME and not types.is_floating(kind):
            return as_times(name, array.cast(pa.string()), self._rules)
        is_name = use.role in NAMING
        if types.is_float32(kind) or types.is_decimal(kind):
            # By way of its digits, so that 21.3 does not become 21.299999237.
            return as_numpy(array.cast(pa.string()).cast(pa.float64()))
        is_whole = types.is_integer(kind) or types.is_boolean(kind)
        if types.is_floating(kind) or (is_whole and not is_name):
            return as_numpy(array.cast(pa.float64(), safe=False))
        if types.is_fixed_size_binary(kind) or isinstance(kind, pa.BaseExtensionType):
            return [c.hex() if isinstance(c, bytes) else str(c) for c in array.to_pylist()]
        if types.is_duration(kind) or types.is_interval(kind):
            return np.full(len(array), np.nan)
        if is_name or use.label or types.is_temporal(kind) or types.is_string(kind):
            return as_texts(pc.utf8_trim_whitespace(array.cast(pa.string())))
        return np.full(len(array), np.nan)


def _decoded(array: pa.Array) -> pa.Array:
    array = array.dictionary_decode() if types.is_dictionary(array.type) else array
    return array.cast(pa.string()) if array.type in (pa.large_string(), pa.string_view()) else array
