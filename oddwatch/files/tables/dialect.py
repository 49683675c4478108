"""Finds the separator and the header of a CSV file, below whatever title an export put first."""

import csv
import re
from bisect import bisect
from collections import Counter
from dataclasses import dataclass
from itertools import accumulate, compress, takewhile

from oddwatch.consumers.formats.mapping.choices import Role
from oddwatch.consumers.formats.mapping.dates import DATE
from oddwatch.consumers.formats.mapping.reading_rules import Rules
from oddwatch.files.source import FileError
from oddwatch.files.tables.columns import check_names

# Commas come last, because they also turn up as decimal marks.
_SEPARATORS = "\t;|,"
_SAMPLE_LINES = 400
_NUMBER_OR_CLOCK = re.compile(r"[-+.]?\d[-+\d\s.,:/eETZ]*|(?i:nan|n/a|null|#.+!)")
_UNIT = re.compile(r"[(\[].*|[°%].?|\w{1,3}/\w{1,3}|[Dd]eg ?.|m?(s|V|A|bar)|k?(W|Pa|Hz)")


@dataclass(frozen=True)
class Layout:
    separator: str
    names: list[str]  # empty for a column that has none, such as a data frame's index
    title_lines: int
    lines: int  # up to the end of the header
    unit_rows: int  # below it


def is_spaced(text: str) -> bool:
    """Whether its last lines are numbers with only spaces between, and as many as some names."""
    lines = [line for line in text.split("\n", _SAMPLE_LINES)[:-1] if line.strip()]
    if any(mark in line for line in lines[-3:] for mark in _SEPARATORS):
        return False
    rows = [line.split() for line in lines]
    width = _usual_width(rows)[0]
    return width > 1 and any(len(row) == width and {*map(_kind, row)} == {"w"} for row in rows)


def with_tabs(text: str) -> str:
    return re.sub(" +", "\t", re.sub("(?m)^ +|(?<! ) ++$", "", text))


def find_layout(text: str, rules: Rules) -> Layout:
    lines = [line + "\n" for line in text.split("\n", _SAMPLE_LINES)[:-1]]
    samples = {separator: _split(lines, separator) for separator in _SEPARATORS}
    separator = max(reversed(_SEPARATORS), key=lambda s: _fit(samples[s], s))
    rows = samples[separator]

    header = _find_header([cells for _, cells in rows], rules)
    end, names = rows[header]
    # As NumPy marks a header, and as pandas names an index that it has read back.
    names = [re.sub(r"^# |^Unnamed: \d+$", "", name) for name in names]
    if len(set(filter(None, names))) < sum(map(bool, names)):
        names = _told_apart(names, rows[header - 1][1] if header else [])
    check_names(names, rules)

    # An export may end the header, or only the rows, with a separator.
    body = [cells for _, cells in rows[header + 1 :]]
    width = _usual_width(body)[0]
    if width > len(names) and not any(any(cells[len(names) :]) for cells in body):
        names += [""] * (width - len(names))
    elif width and not any(names[width:]):
        names = names[:width]
    units = takewhile(lambda cells: set(map(_kind, cells)) <= {"w", " "}, filter(None, body[:3]))
    return Layout(separator, names, rows[header - 1][0] if header else 0, end, len(list(units)))


def _told_apart(names: list[str], above: list[str]) -> list[str]:
    """Names that recur take that of their group above them, or of the column before them."""
    counts = Counter(names)
    if len(above) == len(names) and sum(map(bool, above)) > 1:
        groups = [*accumulate(above, lambda last, cell: cell or last, initial="")][1:]
    else:
        groups = ["", *names[:-1]]
        if any(counts[name] > 1 < counts[last] for last, name in zip(groups, names, strict=True)):
            return names
    return [
        f"{group} {name}".strip() if name and counts[name] > 1 else name
        for group, name in zip(groups, names, strict=True)
    ]


def _find_header(rows: list[list[str]], rules: Rules) -> int:
    """Titles may stand above it, and units below."""
    kinds = ["".join(map(_kind, cells)).rstrip() for cells in rows]
    wordy = [set(kind) - {" "} == {"w"} for kind in kinds]
    words = {
        cell for at, row in enumerate(rows) for cell in compress(row, map("w".__eq__, kinds[at]))
    }
    ours = {word for word in words if rules.usual(word).role in (Role.KEY, Role.TIME)}
    known = [not ours.isdisjoint(cells) for cells in rows]
    data = [at for at, kind in enumerate(kinds) if kind and not wordy[at] and not known[at]]
    usual = max(Counter(kinds[at] for at in data[::-1]).most_common(1), default=("", 0))[0]
    width = _usual_width([rows[at] for at in data])[0]

    first_of: dict[tuple[str, ...], int] = {}
    for at, kind in enumerate(kinds):
        if first_of and usual and kinds[at : at + 3] == [usual] * 3:
            break
        heads_dates = "d" not in kind and ("w", "d") in zip(kind, usual, strict=False)
        heads_moments = at == 0 and re.fullmatch("w+d{4,}w*", kind)
        if wordy[at] or known[at] or heads_dates or heads_moments:
            first_of.setdefault(tuple(rows[at]), at)
    if not first_of:
        raise FileError("There is no header. Add a first line that names the columns: time,value.")

    # A name stands once in its column, unless the whole header is repeated.
    seen = Counter(pair for cells in set(map(tuple, rows)) for pair in enumerate(cells))

    def likeness(at: int) -> tuple[int, ...]:
        names = set(rows[at]) - {""}
        has_units = any(map(_UNIT.fullmatch, names))
        return (
            len(kinds[at]) <= width,
            len(names),
            wordy[at],
            sum(seen[pair] == 1 for pair in enumerate(rows[at]) if pair[1]),
            0 if known[at] else -bisect(data, at),  # rows of numbers would be lost as titles
            kinds[:at].count(""),  # an empty row often ends the title
            known[at],
            -1 if has_units else at,
        )

    return max(first_of.values(), key=likeness)


def _kind(cell: str) -> str:
    """A letter for a date, a number or a word, and a space for nothing."""
    if DATE.match(cell):
        return "d"
    return "n" if _NUMBER_OR_CLOCK.fullmatch(cell) else "w" if cell else " "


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
