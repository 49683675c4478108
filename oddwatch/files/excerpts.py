"""The rows of a file that inference looks at: its first, and places where it changes later."""

from collections.abc import Iterator
from itertools import chain, islice

import numpy as np

from oddwatch.consumers.formats.inference.novelty import FEW_VALUES
from oddwatch.consumers.formats.inference.sampled_rows import Member
from oddwatch.consumers.formats.mapping.choices import NAMING
from oddwatch.consumers.formats.mapping.dates import DATE
from oddwatch.consumers.formats.mapping.names import Names, is_lasting
from oddwatch.consumers.formats.table import Column, Table

_HEAD_ROWS, _HEAD_CELLS, _LEAST_ROWS = 12_000, 200_000, 300
_EXCERPT_ROWS = 1000
_MOST_EXCERPTS = 8
_MOST_TABLES = 256  # of about a megabyte each


def sample_table(tables: Iterator[Table], names: Names) -> Table:
    """An export sorted by sensor shows only one at its start, and a large fleet none twice."""
    parts, rows, rest = [], 0, []
    for table in tables:
        most = _head_rows(table)
        parts.append(cut(table, 0, most - rows))
        if (rows := rows + len(table)) >= most:
            rest = [cut(table, len(parts[-1]), len(table))]
            break
    head = joined(parts)
    if not rest or names.settings.key or any(is_lasting(each.name) for each in head.columns):
        return head

    few, many = _to_follow(head, names)
    parts = [head]
    for table in chain(rest, islice(tables, _MOST_TABLES)) if few or many else ():
        firsts = []
        for column in table.columns:
            if column.name in few or column.name in many:
                member = Member([column])
                if column.name in few:
                    seen = few[column.name]
                    found = _values(member) - seen
                    seen |= found
                else:
                    found = _values(member) & many[column.name]
                if found:
                    firsts.append(member.rows[next(_places(member, found))])
        if firsts:
            parts.append(cut(table, min(firsts) - _EXCERPT_ROWS // 4, min(firsts) + _EXCERPT_ROWS))
        if len(parts) > _MOST_EXCERPTS:
            break
    return joined(parts)


def head_of(table: Table) -> Table:
    return cut(table, 0, _head_rows(table) // 4)


def cut(table: Table, first: int, end: int) -> Table:
    """About these rows: a record is not divided."""
    if first >= len(table) or end <= 0:
        return Table(np.arange(0))
    sources = table.sources
    first = int(np.searchsorted(sources, sources[max(first, 0)]))
    end = int(np.searchsorted(sources, sources[min(end, len(table)) - 1], side="right"))
    columns = []
    for name, rows, cells, _ in table.columns:
        chosen = slice(*np.searchsorted(rows, (first, end)))
        columns.append(Column.of(name, rows[chosen] - first, cells[chosen]))
    return Table(
        sources[first:end] - sources[first],
        [column for column in columns if len(column.rows)],
        {row - first: fault for row, fault in table.faults.items() if first <= row < end},
        {row - first: own - first for row, own in table.wrappers.items() if first <= row < end},
    )


def joined(tables: list[Table]) -> Table:
    whole = Table(np.arange(0))
    for table in filter(len, tables):
        rows, sources = len(whole), whole.sources[-1] + 1 if len(whole) else 0
        whole.sources = np.concatenate([whole.sources, table.sources + sources])
        whole.columns += [column._replace(rows=column.rows + rows) for column in table.columns]
        whole.faults |= {row + rows: fault for row, fault in table.faults.items()}
        whole.wrappers |= {row + rows: own + rows for row, own in table.wrappers.items()}
    return whole


def _head_rows(table: Table) -> int:
    cells = sum(len(column.rows) for column in table.columns)
    return max(min(_HEAD_ROWS, _HEAD_CELLS * len(table) // max(cells, 1)), _LEAST_ROWS)


def _to_follow(head: Table, names: Names) -> tuple[dict[str, set], dict[str, set]]:
    """The values of names that have few, and the first of names whose values never repeat."""
    few, many = {}, {}
    for name in dict.fromkeys(column.name for column in head.columns):
        member = Member([column for column in head.columns if column.name == name])
        if member.is_text and DATE.match(member.texts[0]):
            continue
        if member.distinct <= (FEW_VALUES if member.is_text else 3 * member.is_whole):
            few[name] = _values(member)
        elif member.distinct > 0.9 * len(member.rows) and (
            member.is_text or (member.is_whole and names.usual(name).role in NAMING)
        ):
            many[name] = set(_cells(member)[:_EXCERPT_ROWS])
    return few, many


def _cells(member: Member) -> list:
    cells = member.column.cells
    return cells.tolist() if isinstance(cells, np.ndarray) else member.texts


def _values(member: Member) -> set:
    cells = member.column.cells
    return set(np.unique(cells).tolist() if isinstance(cells, np.ndarray) else member.texts)


def _places(member: Member, values: set) -> Iterator[int]:
    return (at for at, cell in enumerate(_cells(member)) if cell in values)
