"""What commands print: events on standard output, and words for people on standard error."""

import shutil
import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import msgspec
from rich.cells import cell_len

from oddwatch.consumers.text import printable

BARS = "▁▂▃▄▅▆▇█"
COLUMN_WIDTH = 48  # fits a UUID and a prefix; a longer name juts out, and moves no other row


def say(text: str) -> None:
    show_status("")
    print(printable(text), file=sys.stderr)


def show_status(text: str) -> None:
    """A passing line on a terminal, which whatever is printed next replaces."""
    if sys.stderr.isatty():
        line = printable(text)[: shutil.get_terminal_size().columns - 1]
        print(f"\x1b[K{line}", end="\r", file=sys.stderr, flush=True)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def wants_json(choice: bool | None) -> bool:
    """Unless the user has chosen, a terminal gets text and a program gets JSON."""
    return not sys.stdout.isatty() if choice is None else choice


def print_json(events: Iterable[Mapping[str, Any]]) -> None:
    lines = msgspec.json.Encoder().encode_lines(events)
    if lines and sys.stdout.isatty():
        show_status("")
        # JSON lets through the control characters above ASCII, which some terminals obey.
        escapes = {code: f"\\u{code:04x}" for code in range(0x7F, 0xA0)}
        lines = lines.decode().translate(escapes).encode()
    sys.stdout.buffer.write(lines)
    sys.stdout.buffer.flush()


def print_columns(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """A line for each row, never wrapped or cut, which suits `grep` and any number of keys."""
    lines = [headings, *([printable(cell) for cell in row] for row in rows)]
    widths = [
        max(width for width in map(cell_len, column) if width <= COLUMN_WIDTH)
        for column in zip(*lines, strict=True)
    ]
    for line in lines:
        cells = (c + " " * (width - cell_len(c)) for c, width in zip(line, widths, strict=True))
        print("  ".join(cells).rstrip())


def series_of(incident: Mapping[str, Any]) -> str:
    return " ".join(filter(None, (incident["key"], incident["field"])))


def merger(episode: Mapping[str, Any]) -> str:
    return f" (now part of {episode['merged_into']})" if "merged_into" in episode else ""


def describe(event: Mapping[str, Any]) -> str:
    """An incident's or an episode's event as one line for people."""
    if "title" in event:
        sort, what = event["severity"], event["title"] + merger(event)
    else:
        sort, what = event["kind"], f"{series_of(event)}: {event['reason']}"
    return printable(f"{event['time']}  {event['status']:<7} {sort:<10} {what}")
