"""What commands print: events on standard output, and words for people on standard error."""

import shutil
import sys
from collections.abc import Iterable, Mapping
from typing import Any

import msgspec

from oddwatch.consumers.text import printable

BARS = "▁▂▃▄▅▆▇█"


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


def describe(event: Mapping[str, Any]) -> str:
    """An event as one line for people."""
    series = " ".join(filter(None, (event["key"], event["field"])))
    return printable(
        f"{event['time']}  {event['status']:<7} {event['kind']:<10} {series}: {event['reason']}"
    )
