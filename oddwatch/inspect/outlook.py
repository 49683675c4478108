"""`oddwatch forecast`: a key's forecasts as plain values, and as charts for a terminal."""

import math
from typing import Any

import numpy as np
from rich.console import Console
from rich.text import Text

from oddwatch.consumers.errors import Failure, SettingsError
from oddwatch.inspect.view import number
from oddwatch.operators.detector import Detector
from oddwatch.operators.events import iso_time
from oddwatch.operators.explain.forecast import HORIZON
from oddwatch.selection import epoch_seconds
from oddwatch.terminal import printable, say

Plain = dict[str, Any]

COVERAGE = 0.9
MAX_POINTS = 336  # every half hour for a week
WIDTH, HEIGHT = 64, 9


def check_horizon(seconds: float) -> None:
    if seconds > HORIZON:
        raise SettingsError(f"--for takes {HORIZON / 86400:g}d at most.")


def forecasts(detector: Detector, key: str, field: str | None, horizon: float) -> list[Plain]:
    """Of the fields that are past warm-up, at about their own cadence."""
    if key not in detector:
        raise Failure(f"No key {key!r} is known. `oddwatch inspect` lists those that are.")
    known = {series["field"]: series for series in detector.inspect(key)["series"]}
    if field is not None and field not in known:
        raise Failure(f"{key!r} has no field {field!r}. It has {', '.join(map(repr, known))}.")
    rows, refusals = [], []
    for name in known if field is None else [field]:
        try:
            rows.append(_forecast(detector, key, known[name], horizon))
        except ValueError as error:
            refusals.append(str(error))
    if not rows:
        raise Failure(f"No forecast: {refusals[0]}")
    for refusal in refusals:
        say(f"No forecast: {refusal}")
    return rows


def _forecast(detector: Detector, key: str, series: Plain, horizon: float) -> Plain:
    count = min(math.ceil(horizon / (series["cadence_seconds"] or horizon)), MAX_POINTS)
    times = epoch_seconds(series["time"]) + np.linspace(0, horizon, count + 1)[1:]
    found = detector.forecast(key, series["field"], times, COVERAGE)
    reached = found.limit_times and {
        name: None if when is None else iso_time(when)
        for name, when in zip(("earliest", "likely", "latest"), found.limit_times, strict=True)
    }
    return {
        "schema": 1,
        "key": key,
        "field": series["field"],
        "last": {"time": series["time"], "value": series["value"]},
        "coverage": COVERAGE,
        "time": list(map(iso_time, times.tolist())),
        **{name: getattr(found, name).tolist() for name in ("value", "low", "high")},
        "limits": series["limits"],
        "limit_time": reached,
    }


def show(rows: list[Plain]) -> None:
    console = Console(highlight=False)
    for row in rows:
        width = row["high"][-1] - row["low"][-1]
        value, low, high = (number(row[name][-1], width) for name in ("value", "low", "high"))
        last = f"  last {number(row['last']['value'], 0)} at {_minute(row['last']['time'])} UTC"
        console.print(Text.assemble((printable(f"{row['key']} {row['field']}"), "bold"), last))
        console.print(_chart(row, max(min(WIDTH, console.width - 16), 34)), no_wrap=True)
        console.print(f"It ends at about {value}, and within {low} to {high} 9 times in 10.")
        if limits := _limits(row):
            console.print(_outlook(limits, row["limit_time"]), style="bold")
        console.print()


def _limits(row: Plain) -> dict[str, float]:
    return {side: limit for side, limit in row["limits"].items() if limit is not None}


def _outlook(limits: dict[str, float], times: Plain | None) -> str:
    named = " or ".join(f"the {side} limit of {number(at, 0)}" for side, at in limits.items())
    if not (times and times["earliest"]):
        return f"It is not expected to reach {named} in this time."
    earliest = _minute(times["earliest"])
    if not times["likely"]:
        return f"It could reach {named} from {earliest} UTC on, but probably will not."
    spread = (
        f"{earliest} to {_minute(times['latest'])}" if times["latest"] else f"{earliest} or later"
    )
    return f"It should reach {named} at about {_minute(times['likely'])} UTC ({spread})."


def _chart(row: Plain, width: int) -> Text:
    places = np.linspace(0, len(row["time"]) - 1, width).round().astype(int)
    value, low, high = (np.array(row[name])[places] for name in ("value", "low", "high"))
    bottom, top = low.min(), high.max()
    # A far limit would flatten the forecast.
    near = [at for at in _limits(row).values() if 2 * bottom - top <= at <= 2 * top - bottom]
    bottom, top = min([bottom, *near]), max([top, *near])
    step = (top - bottom) / (HEIGHT - 1)

    def line(values: Any) -> Any:
        return np.rint((values - bottom) / (step or 1)).astype(int)

    labels = {0: bottom, (HEIGHT - 1) // 2: (bottom + top) / 2, HEIGHT - 1: top}
    texts = {at: number(each, top - bottom) for at, each in labels.items()}
    texts |= {int(line(at)): number(at, 0) for at in near}
    margin, chart = max(map(len, texts.values())) + 2, Text()
    for at in reversed(range(HEIGHT if step else 1)):
        chart.append(f"{texts.get(at, ''):>{margin}} ┤", "dim")
        empty = ("╌", "red") if at in map(line, near) else (" ", "")
        for middle, least, most in zip(line(value), line(low), line(high), strict=True):
            band = ("░", "green") if least <= at <= most else empty
            chart.append(*(("●", "bold blue") if middle == at else band))
        chart.append("\n")
    first, final = _minute(row["time"][0]), _minute(row["time"][-1])
    return chart.append(f"{'':{margin + 2}}{first}{final:>{width - len(first)}}", "dim")


def _minute(iso: str) -> str:
    return f"{iso[:10]} {iso[11:16]}"
