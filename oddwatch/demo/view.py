"""The demo's screen: the sensors above, and below them what was planted and what was found."""

from datetime import datetime

from rich.console import Group, RenderableType
from rich.rule import Rule
from rich.table import Column, Table
from rich.text import Text

from oddwatch.demo.board import Board, Entry, event_time
from oddwatch.demo.plant import Sensor
from oddwatch.terminal import BARS, counted, printable

LABELS_WIDTH = 42  # the columns beside a trace


def screen(board: Board, address: str, width: int, height: int) -> RenderableType:
    trace_width = max(width - LABELS_WIDTH, 1)
    sensors = _table(("Sensor", 10), ("Reads", 18), ("Last seconds", trace_width), ("oddwatch", 11))
    for sensor, trace in board.traces.items():
        value = trace[-1].value if trace else None
        sensors.add_row(
            sensor.key,
            f"{sensor.field:<11} {'' if value is None else f'{value:6.1f}'}",
            _trace(board, sensor, trace_width),
            Text("● INCIDENT", "bold red")
            if board.open[sensor.key]
            else Text("no incident", "green"),
        )
    top = [
        _line(("oddwatch demo", "bold"), "  A simulated plant sends its readings through Kafka."),
        _line(
            "We plant ", ("faults", "yellow"), ". oddwatch is not told: it sees only the readings."
        ),
        Text(),
    ]
    bottom = [
        _line(("Send your own readings (Ctrl-C ends the demo):", "dim")),
        _line(f"oddwatch produce FILE.csv --bootstrap-servers {address}"),
    ]
    room = max(height - len(top) - len(board.traces) - len(bottom) - 4, 0)
    log = [line for entry in reversed(board.entries) for line in _entry(board, entry)]
    log = log[: room - room % 2]
    padding = [Text()] * (room - len(log) + 1)
    return Group(*top, sensors, Text(), Rule(score(board), style="dim"), *log, *padding, *bottom)


def score(board: Board) -> str:
    planted, false = counted(board.planted, "fault"), counted(board.unplanted, "false alarm")
    return f"{planted} planted, {board.found} found, {false}"


def _line(*parts: str | tuple[str, str]) -> Text:
    return Text.assemble(*parts, no_wrap=True, overflow="ellipsis")


def _table(*columns: tuple[str, int]) -> Table:
    return Table(
        *(Column(name, width=width, no_wrap=True, overflow="crop") for name, width in columns),
        box=None,
        padding=(0, 1, 0, 0),
        pad_edge=False,
        header_style="dim",
    )


def _trace(board: Board, sensor: Sensor, width: int) -> Text:
    """On a fixed scale, on which healthy readings keep to the middle."""
    reach = 1.6 * max(sensor.stages) + sensor.daily_swing + 8 * sensor.noise
    text = Text()
    for point in list(board.traces[sensor])[-width:]:
        if point.value is None:
            bar = "·"
        else:
            height = int((point.value - sensor.level + reach) / (2 * reach) * len(BARS))
            bar = BARS[min(max(height, 0), len(BARS) - 1)]
        text.append(bar, "yellow" if point.faulty else "blue")
    return text


def _entry(board: Board, entry: Entry) -> tuple[Text, Text]:
    fault, event = entry.fault, entry.event
    if fault:
        time, key = fault.start, fault.sensor.key
        planted = (f"planted: {fault.trouble}", "yellow")
    else:
        assert event
        time, key = event_time(event), event["key"]
        planted = ("nothing planted" if key in board.open else "your readings", "magenta")
    if event:
        verdict = ("  ✔ found  ", "bold green") if fault else ("  ! raised ", "bold magenta")
        finding = _line(verdict, printable(event["reason"]))
    elif fault and board.overdue(fault):
        finding = _line(("  ✘ missed", "bold red"))
    else:
        finding = _line(("  … watching", "dim"))
    form = "%H:%M:%S  " if key in board.open else "%Y-%m-%d %H:%M:%S  "
    when = datetime.fromtimestamp(time).strftime(form)
    return _line((when, "dim"), (f"{printable(key):<10} ", "bold"), planted), finding
