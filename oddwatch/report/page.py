"""The report's one file.

Users' text reaches it only inside base64, and the script shows it only as text. Each key is
packed by itself, so that the browser unpacks just the one that it shows.
"""

import base64
import hashlib
import os
import zlib
from collections import Counter
from collections.abc import Iterator, Sequence
from importlib.resources import files
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from oddwatch.consumers.errors import SettingsError
from oddwatch.files.source import Source
from oddwatch.operators.settings import DetectionSettings
from oddwatch.report.contents import Contents, Key, rounded
from oddwatch.report.listing import MAX_LISTED
from oddwatch.report.muted_spans import Schedule
from oddwatch.report.traces import Points

MAX_SERIES = 10_000  # drawn, the worst keys' first; every key is listed
STRAYS = 10  # points at each end of a series that may be left out of view
_SCRIPTS = ("words", "plots", "points", "timeline", "models", "lists", "overview", "sheet", "page")


def check_target(target: Path, sources: Sequence[Source]) -> None:
    """Refuse now what would otherwise fail, or do harm, after a long replay."""
    if target.suffix.lower() not in (".html", ".htm"):
        raise SettingsError(f"The report is a web page, so its name must end in .html: {target}")
    if target.exists() and any(s.path and target.samefile(s.path) for s in sources):
        raise SettingsError(f"The report would overwrite {target}. Choose another name.")
    target.parent.mkdir(parents=True, exist_ok=True)
    if target.is_dir() or not os.access(target if target.exists() else target.parent, os.W_OK):
        raise SettingsError(f"Cannot write the report to {target}.")


def write(target: Path, contents: Contents) -> None:
    from plotly.offline import get_plotlyjs

    def own(name: str) -> str:
        return files(__package__).joinpath("web", name).read_text("utf-8")

    scripts = [get_plotlyjs(), "".join(own(f"{name}.js") for name in _SCRIPTS)]
    allowed = " ".join(f"'sha256-{_base64(hashlib.sha256(s.encode()).digest())}'" for s in scripts)
    frame = own("page.html").format(allowed_scripts=allowed, style=own("page.css"))
    top, bottom = frame.split("<!-- data and scripts -->")
    with target.open("w", encoding="utf-8", newline="") as page:
        page.write(top)
        for name, content in _parts(contents):
            packed = _base64(zlib.compress(msgspec.json.encode(content), 1))
            page.write(f'<script type="text/plain" id="{name}">{packed}</script>\n')
        page.writelines(f"<script>{script}</script>\n" for script in scripts)
        page.write(bottom)


def _base64(data: bytes) -> str:
    return base64.b64encode(data).decode()


def _parts(contents: Contents) -> Iterator[tuple[str, Any]]:
    history = contents.history
    incidents = history.incidents()
    episodes = history.episodes(incidents)
    worst = {incident.key: incident.weight for incident in reversed(incidents)}
    keys = sorted(contents.keys, key=lambda key: (-worst.get(key.name, 0), key.name))
    asked = contents.span and (round(1000 * contents.span[0]), round(1000 * contents.span[1]))
    schedule, room, summaries = Schedule(contents.settings), MAX_SERIES, []
    for number, key in enumerate(keys):
        span = _span(key)
        shown = span or asked or (0, 0)
        summary = {
            "name": key.name,
            "span": span,
            "numbered": key.numbered,
            "muted": bool(key.mutes),
        }
        if (room := room - len(key.traces)) >= 0:
            details = _details(key)
            for series in details["series"]:
                series["muted"] = schedule.periods(key.name, series["field"], *shown)
                if any(end > shown[1] for _, end in series["muted"]):
                    summary["muted"] = True
            yield f"key-{number}", details
        summaries.append(summary | {"count": history.kinds[key.name].total()})
    defaults = msgspec.to_builtins(DetectionSettings())
    given = msgspec.to_builtins(contents.settings)
    overview = {
        "sources": contents.sources,
        "readings": contents.readings,
        "series": sum(len(key.traces) for key in keys),
        "max_series": MAX_SERIES,
        "span": asked,
        "kinds": sum(history.kinds.values(), Counter()),
        "settings": {name: value for name, value in given.items() if value != defaults[name]},
        "keys": summaries,
        "incidents": incidents,
        "episodes": episodes[:MAX_LISTED],
        "episode_count": len(episodes) + history.episodes_left_out,
        "merged_into": history.merged_into,
    }
    yield "overview", overview


def _span(key: Key) -> tuple[int, int] | None:
    extents = [_extent(points) for points in key.traces.values()]
    return (min(extents)[0], max(last for _, last in extents)) if extents else None


def _extent(points: Points) -> tuple[int, int]:
    """The first and last times, less a few stray ones that would squeeze the rest into a line."""
    starts, ends = points["start"], np.sort(points["end"])
    few = min(STRAYS, len(starts) >> 4)
    first, last = starts[few], ends[-1 - few]
    reach = 10 * (last - first)
    first, last = starts[starts >= first - reach][0], ends[ends <= last + reach][-1]
    return round(1000 * first), round(1000 * last)


def _details(key: Key) -> dict[str, Any]:
    details = msgspec.msgpack.decode(key.model) if key.model else {"series": []}
    for series in details["series"]:
        if points := key.traces.get(series["field"]):
            series["points"] = _packed(points, joint=len(key.traces) > 1)
    return details | {"evidence": list(key.evidence.values()), "mutes": key.mutes}


def _packed(points: Points, *, joint: bool) -> dict[str, Any]:
    widths = points["high"] - points["low"]
    band_step = np.min(widths, where=widths > 0, initial=np.inf) / 100
    start, end = (np.rint(1000 * points[name]).astype(np.int64) for name in ("start", "end"))
    return {
        "count": points["count"].tolist(),
        "step_ms": np.diff(start, prepend=0).tolist(),  # mostly alike, and so pack well
        "length_ms": (end - start).tolist(),
        "least": points["least"].tolist(),
        "most": points["most"].tolist(),
        "low": rounded(points["low"], band_step),
        "high": rounded(points["high"], band_step),
        "score": rounded(points["score"], 0.1),
        "key_score": rounded(points["key_score"], 0.1) if joint else [],
    }
