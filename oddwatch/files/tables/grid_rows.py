"""The tables of CSV or Parquet, with the text that holds readings opened."""

from collections.abc import Iterator

from oddwatch.consumers.formats.mapping.choices import Mapping
from oddwatch.consumers.formats.mapping.reading_rules import Rules
from oddwatch.consumers.formats.parsers.objects import add_leaves
from oddwatch.consumers.formats.table import Table
from oddwatch.files.tables.csv_rows import CsvRows
from oddwatch.files.tables.parquet_rows import ParquetRows


class GridRows:
    has_keys = has_times = False

    def __init__(self, rows: CsvRows | ParquetRows, rules: Rules) -> None:
        self.rules = rules
        self._rows = rows

    def __iter__(self) -> Iterator[Table]:
        for table in self._rows:
            self._table = table
            self.has_keys, self.has_times = self._rows.has_keys, self._rows.has_times
            yield self.again(self.rules.mapping)

    def again(self, mapping: Mapping) -> Table:
        """The rows in hand, with this mapping's text opened."""
        if not mapping.opened:
            return self._table
        table = Table(self._table.sources, faults=self._table.faults)
        add_leaves(table, self._table.columns, mapping.opened)
        return table
