"""Finds the separator and the header of a CSV file, below whatever title an export put first."""

import csv
import re
from collections import Counter
from dataclasses import dataclass

from consumers.formats.names import Role
from consumers.formats.rules import Rules
from oddwatch.files.columns import check_names
from oddwatch.files.source import FileError

# Commas come last, because they also turn up as decimal marks.
_SEPARATORS = "\t;|,"
_SAMPLE_LINES = 200
_NUMBER_OR_DATE = re.compile(r"[-+.]?\d[-+\d\s.,:/eETZ]*")


@dataclass(frozen=True)
class Layout:
    separator: str
    names: list[str]  # empty for a column that has none, such as a data frame's index
    title_lines: int
    lines: int  # up to the end of the header


def find_layout(text: str, rules: Rules) -> Layout:
    lines = [line + "\n" for line in text.split("\n", _SAMPLE_LINES)[:-1]]
    samples = {separator: _split(lines, separator) for separator in _SEPARATORS}
    separator = max(reversed(_SEPARATORS), key=lambda s: _fit(samples[s], s))
    rows = samples[separator]

    def likeness(index: int) -> tuple[int, bool]:
        names = [cell for cell in rows[index][1] if cell]
        known = any(rules.use(name).role in (Role.KEY, Role.TIME) for name in names)
        if not known and any(map(_NUMBER_OR_DATE.fullmatch, names)):
            return 0, False
        return len(names), known

    header = max(range(len(rows)), key=likeness, default=None)
    if header is None or not likeness(header)[0]:
        raise FileError("There is no header. Add a first line that names the columns: time,value.")
    end, names = rows[header]
    check_names(names, rules)

    # An export may end the header, or only the rows, with a separator.
    body = [cells for _, cells in rows[header + 1 :]]
    width = _usual_width(body)[0]
    if width > len(names) and not any(any(cells[len(names) :]) for cells in body):
        names += [""] * (width - len(names))
    elif width and not any(names[width:]):
        names = names[:width]
    return Layout(separator, names, rows[header - 1][0] if header else 0, end)


def _split(lines: list[str], separator: str) -> list[tuple[int, list[str]]]:
    """Each row, with the line on which it ends."""
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    rows = []
    try:
        for cells in reader:
            rows.append((reader.line_num, [cell.strip() for cell in cells]))
    except csv.Error:
        pass  # a huge cell: the rows before it are sample enough
    return rows


def _usual_width(rows: list[list[str]]) -> tuple[int, int]:
    """The commonest number of cells in a row, and how many rows have it."""
    widths = Counter(len(cells) for cells in rows if cells)
    return max(widths.items(), key=lambda item: item[::-1], default=(0, 0))


def _fit(rows: list[tuple[int, list[str]]], separator: str) -> tuple[int, int]:
    width, count = _usual_width([cells for _, cells in rows])
    return (count, -_SEPARATORS.index(separator)) if width > 1 else (0, 0)
