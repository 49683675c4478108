"""Inspections for people. Users' text is always a `Text`, so that it is never read as markup."""

import math
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any

import numpy as np
from rich.console import Console, RenderableType
from rich.padding import Padding
from rich.table import Column, Table
from rich.text import Text

from oddwatch.operators.incidents.reasons import span
from oddwatch.terminal import BARS, counted, print_columns, printable, say

Plain = dict[str, Any]

LABEL_WIDTH = 12
CURVE_WIDTH, CURVE_HEIGHT = 60, 3
FAINT = 0.03  # of the moves out of a regime; rarer ones are left out


def show_key(known: Plain) -> None:
    console = Console(highlight=False)
    console.print(_text((known["key"], "bold"), (f"  last reading {_time(known['time'])}", "dim")))
    for event in known["open_incidents"]:
        what = f"● {event['kind']} incident since {_time(event['time'])}"
        where = f"{event['field']}: " if event["field"] else ""
        console.print(_text((what, "bold red")), _text(f"  {where}{event['reason']}"), sep="\n")
    pauses = [*map(_mute, known.get("mutes", ()))]
    pauses += [
        f"Stopped: {each['condition']} does not hold, so readings are passed over."
        for each in known["active_when"]
        if not each["holds"]
    ]
    for pause in pauses:
        console.print(_text((pause, "bold yellow")))
    if not known["open_incidents"] and not pauses:
        console.print(Text("No open incident.", "green"))
    width = max(min(CURVE_WIDTH, console.width - LABEL_WIDTH - 3), 16)
    for series in known["series"]:
        _show_section(console, series["field"], _facts(series), _series(series, width))
    for field in known["states"]:
        _show_section(console, field["field"], field["state"].replace("_", " "), _states(field))
    if together := known["together"]:
        names = _joint_names([regime["centre"] for regime in together["regimes"]])
        _show_section(
            console,
            "The fields together",
            _state(together),
            chain(_rulings(together), _chain(together, names)),
        )


def show_listing(rows: Sequence[Plain]) -> None:
    print_columns(
        ("Key", "Last reading (UTC)", "State", "Fields"),
        [
            (row["key"], _time(row["time"])[:19], _standing(row), ", ".join(row["fields"]))
            for row in rows
        ],
    )


def show_ranking(rows: Sequence[Plain]) -> None:
    print_columns(
        ("Key", "Field", "Unlikeness", "(typical)", "Mean", "(typical)", "Peers"),
        [
            (
                row["key"],
                row["field"],
                f"{row['dissimilarity']:.2f}",
                f"{row['peers']['dissimilarity']:.2f}",
                number(row["mean"], abs(row["mean"]) / 30),
                number(row["peers"]["mean"], abs(row["peers"]["mean"]) / 30),
                f"{row['peers']['count']:,}",
            )
            for row in rows
        ],
    )
    say("Unlikeness runs from 0 to 1, against the other keys that have the same field.")


def _standing(row: Plain) -> str:
    if kinds := dict.fromkeys(event["kind"] for event in row["open_incidents"]):
        return f"INCIDENT: {', '.join(kinds)}"
    if mutes := row.get("mutes"):
        return "MUTED" if any(mute["field"] == "*" for mute in mutes) else "partly muted"
    return row["state"].replace("_", " ")


def _mute(mute: Plain) -> str:
    what = "Muted" if mute["field"] == "*" else f"The field {mute['field']} is muted"
    return f"{what} until {_time(mute['until'])}" + (f": {mute['why']}" if mute["why"] else ".")


def _rulings(model: Plain) -> Iterator[tuple[str, RenderableType]]:
    for ruling in model["rulings"]:
        what = ruling.get("reason") or _outline(ruling)
        if ruling["verdict"] == "routine":
            yield "Routine", _text(f"every {span(ruling['period_seconds'])}: {what}")
        else:
            yield "Taught", _text(f"{ruling['id']} was {ruling['verdict']}: {what}")


def _outline(ruling: Plain) -> str:
    sides = [f"{ruling[side]:.3g} {side}" for side in ("above", "below") if ruling[side]]
    size = f", up to {' and '.join(sides)} what was expected" if sides else ""
    return f"{ruling['kind']}, {counted(ruling['readings'], 'reading')}{size}"


def _states(field: Plain) -> Iterator[tuple[str, RenderableType]]:
    yield "Now", _text(f"{field['current']} since {_time(field['since'])}")
    yield from _rulings(field)
    columns = (Column(each, overflow="fold") for each in ("State", "Lasts up to", "Then goes to"))
    table = Table(*columns, box=None, pad_edge=False, header_style="dim")
    for state in field["states"]:
        longest, moves = state["longest_stay_seconds"], state["then"].items()
        following = ", ".join(f"{name} ({_percent(share)})" for name, share in moves)
        table.add_row(_text(state["name"]), span(longest) if longest else "", _text(following))
    yield "States", table


def _show_section(
    console: Console, title: str, facts: str, rows: Iterator[tuple[str, RenderableType]]
) -> None:
    console.print()
    console.print(_text((title, "bold cyan"), f"  {facts}"))
    table = Table.grid(Column(style="dim", width=LABEL_WIDTH), Column(overflow="fold"))
    for row in rows:
        table.add_row(*row)
    console.print(Padding(table, (0, 0, 0, 2), expand=False))


def _state(model: Plain) -> str:
    if model["state"] == "ready":
        return "ready"
    return "warming up: {learned} of {needed} learned".format(**model["warm_up"])


def _facts(series: Plain) -> str:
    facts = [_state(series), counted(series["readings"], "reading")]
    if series["cadence_seconds"]:
        facts.append(f"one every {span(series['cadence_seconds'])}")
    if series["daily_cycle"]:
        facts.append("daily cycle")
    if series["angle"]:
        facts.append("an angle")
    if series["measure"] != "value":
        facts.append("a counter, so the density and regimes are of its rate a second")
    return ", ".join(facts)


def _series(series: Plain, width: int) -> Iterator[tuple[str, RenderableType]]:
    scored = f", score {series['score']:.1f} (an incident opens at {series['alarm_score']:.1f})"
    yield "Last", _text(number(series["value"], 0), scored if series["state"] == "ready" else "")
    if band := series["expected_next"]:
        value, low, high = (number(x, band["high"] - band["low"]) for x in band.values())
        yield "Expected", _text(value if low == high else f"about {value}, within {low} to {high}")
    if limits := [f"{side} {at:.12g}" for side, at in series["limits"].items() if at is not None]:
        yield "Limits", _text(", ".join(limits))
    yield from _rulings(series)
    density = series["density"]
    if not (quantiles := density["quantiles"]):
        return
    scale = quantiles["p99"] - quantiles["p01"]
    if scale > 0:
        yield "Density", _curve(density, scale, width)
        shown = {"1%": "p01", "25%": "p25", "50%": "p50", "75%": "p75", "99%": "p99"}
        figures = (f"{name}: {number(quantiles[q], scale)}" for name, q in shown.items())
        yield "Quantiles", _text("   ".join(figures))
    places = _distinct([mode["value"] for mode in density["modes"]], scale)
    modes = [
        f"{at} ({_percent(m['mass'])})" for at, m in zip(places, density["modes"], strict=True)
    ]
    yield "Modes", _text(", ".join(modes) or "none yet")
    yield from _chain(series, _distinct([regime["centre"] for regime in series["regimes"]], scale))


def _curve(density: Plain, scale: float, width: int) -> Text:
    """Each column is the mass in its range, so that a narrow peak cannot fall between two."""
    x, heights = np.array(density["x"]), np.array(density["density"])
    low = max(x[0], density["quantiles"]["p01"] - scale / 8)
    high = min(x[-1], density["quantiles"]["p99"] + scale / 8)
    below = np.r_[0, np.cumsum(np.diff(x) * (heights[1:] + heights[:-1]))]
    masses = np.diff(np.interp(np.linspace(low, high, width + 1), x, below))
    levels = np.rint(masses / (masses.max() or 1) * CURVE_HEIGHT * len(BARS)).astype(int)
    curve = Text(no_wrap=True)
    for floor in range((CURVE_HEIGHT - 1) * len(BARS), -1, -len(BARS)):
        bars = (f" {BARS}"[level] for level in np.clip(levels - floor, 0, len(BARS)))
        curve.append("".join(bars) + "\n", "blue")
    left, middle, right = (number(at, scale) for at in (low, (low + high) / 2, high))
    return curve.append(left + middle.center(width - len(left) - len(right)) + right, "dim")


def _joint_names(centres: list[dict[str, float]]) -> list[str]:
    def rounded(field: str, value: float) -> str:
        scale = float(np.ptp([centre[field] for centre in centres]))
        return f"{field} {number(value, scale or abs(value) / 10)}"

    return [", ".join(rounded(*pair) for pair in centre.items()) for centre in centres]


def _chain(model: Plain, names: list[str]) -> Iterator[tuple[str, RenderableType]]:
    if len(names) == 1 and model["state"] == "ready":
        yield "Regimes", _text(f"only one, around {names[0]}")
    if len(names) < 2:
        return
    headings = ("", "Around", "Share", "Lasts", "Then goes to")
    columns = (Column(heading, overflow="fold") for heading in headings)
    table = Table(*columns, box=None, pad_edge=False, header_style="dim")
    for regime, name in zip(model["regimes"], names, strict=True):
        is_current, stay = regime["id"] == model["current"], regime["stay_readings"]
        moves = {
            move["to"]: move["probability"]
            for move in model["transitions"]
            if move["from"] == regime["id"] != move["to"]
        }
        table.add_row(
            f"#{regime['id']}",
            _text(name),
            _percent(regime["share"]),
            counted(round(stay), "reading") if stay else "",
            _shares(moves),
            style="bold" if is_current else None,
        )
    yield "Regimes", table
    if (current := model["current"]) is None:
        yield "Likely next", _text("unknown, as the last reading was not learned")
        return
    moves = {step["regime"]: step["probability"] for step in model["next"]}
    words = [f"now in #{current}"]
    if stays := moves.pop(current, 0.0):
        words.append(f"stays with a chance of {_percent(stays)}")
    if moves:
        words.append(f"{'else ' if stays else ''}goes to {_shares(moves)}")
    yield "Likely next", _text("; ".join(words))


def _shares(moves: dict[int, float]) -> str:
    total = sum(moves.values())
    likeliest = sorted(moves.items(), key=lambda move: -move[1])
    return ", ".join(f"#{to} ({_percent(p / total)})" for to, p in likeliest if p >= FAINT * total)


def _text(*parts: str | tuple[str, str]) -> Text:
    styled = [(part, "") if isinstance(part, str) else part for part in parts]
    return Text.assemble(*((printable(words), style) for words, style in styled))


def _time(iso: str) -> str:
    return f"{iso[:10]} {iso[11:19]} UTC"


def _percent(share: float) -> str:
    return "<1%" if 0 < share < 0.01 else ">99%" if 0.99 < share < 1 - 1e-9 else f"{share:.0%}"


def number(value: float, scale: float) -> str:
    """With enough digits to show a difference of `scale`."""
    if scale > 0:
        value = round(value, -math.floor(math.log10(scale / 30))) + 0.0
    return f"{value:,.12g}" if abs(value) >= 1e5 else f"{value:.12g}"


def _distinct(values: list[float], scale: float) -> list[str]:
    """As `number`, with more digits for those that would otherwise look alike."""
    gaps = ([abs(value - other) for other in values if other != value] for value in values)
    return [
        number(value, min(scale, 20 * min(apart, default=scale)))
        for value, apart in zip(values, gaps, strict=True)
    ]
