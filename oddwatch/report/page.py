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
from numpy.typing import ArrayLike

from oddwatch.consumers.errors import SettingsError
from oddwatch.files.source import Source
from oddwatch.operators.settings import DetectionSettings
from oddwatch.report.record import Key, Record
from oddwatch.report.traces import Points

MAX_SERIES = 10_000  # drawn, those with most incidents first; every key is listed
_SCRIPTS = ("words.js", "charts.js", "page.js")


def check_target(target: Path, sources: Sequence[Source]) -> None:
    """Refuse now what would otherwise fail, or do harm, after a long replay."""
    if target.suffix.lower() not in (".html", ".htm"):
        raise SettingsError(f"The report is a web page, so its name must end in .html: {target}")
    if target.exists() and any(s.path and target.samefile(s.path) for s in sources):
        raise SettingsError(f"The report would overwrite {target}. Choose another name.")
    target.parent.mkdir(parents=True, exist_ok=True)
    if target.is_dir() or not os.access(target if target.exists() else target.parent, os.W_OK):
        raise SettingsError(f"Cannot write the report to {target}.")


def write(target: Path, record: Record, files_read: list[str], settings: DetectionSettings) -> None:
    from plotly.offline import get_plotlyjs

    own = files(__package__)
    scripts = [get_plotlyjs(), "".join(own.joinpath(name).read_text("utf-8") for name in _SCRIPTS)]
    allowed = " ".join(f"'sha256-{_base64(hashlib.sha256(s.encode()).digest())}'" for s in scripts)
    top, bottom = (
        own.joinpath("page.html")
        .read_text("utf-8")
        .format(allowed_scripts=allowed, style=own.joinpath("page.css").read_text("utf-8"))
        .split("<!-- data and scripts -->")
    )
    with target.open("w", encoding="utf-8", newline="") as page:
        page.write(top)
        for name, content in _contents(record, files_read, settings):
            packed = _base64(zlib.compress(msgspec.json.encode(content), 3))
            page.write(f'<script type="text/plain" id="{name}">{packed}</script>\n')
        page.writelines(f"<script>{script}</script>\n" for script in scripts)
        page.write(bottom)


def _base64(data: bytes) -> str:
    return base64.b64encode(data).decode()


def _contents(
    record: Record, files_read: list[str], settings: DetectionSettings
) -> Iterator[tuple[str, Any]]:
    keys = sorted(record.keys, key=lambda key: (-key.kinds.total(), -key.peak_score, key.name))
    traces, incidents, room = record.traces.finish(), record.incidents(), MAX_SERIES
    for number, key in enumerate(keys):
        if (room := room - len(key.series)) < 0:
            break
        yield f"key-{number}", _details(key, traces) | {"incidents": incidents[key]}
    given, defaults = msgspec.to_builtins(settings), msgspec.to_builtins(DetectionSettings())
    overview = {
        "files": files_read,
        "readings": record.readings,
        "series": record.series_count,
        "max_series": MAX_SERIES,
        "kinds": sum((key.kinds for key in keys), Counter()),
        "settings": {name: value for name, value in given.items() if value != defaults[name]},
        "keys": [
            {"name": key.name, "incidents": key.kinds.total(), "score": key.peak_score}
            for key in keys
        ],
    }
    yield "overview", overview


def _details(key: Key, traces: list[Points]) -> dict[str, Any]:
    details = msgspec.msgpack.decode(key.inspection)
    for series in details["series"]:
        points, density = traces[key.series[series["field"]]], series["density"]
        widths = points["high"] - points["low"]
        band_step = np.min(widths, where=widths > 0, initial=np.inf) / 100
        start, end = (np.rint(1000 * points[name]).astype(np.int64) for name in ("start", "end"))
        # Differences are mostly alike, and so pack well.
        series["points"] = {
            "count": points["count"].tolist(),
            "step_ms": np.diff(start, prepend=0).tolist(),
            "length_ms": (end - start).tolist(),
            "least": points["least"].tolist(),
            "most": points["most"].tolist(),
            "low": _rounded(points["low"], band_step),
            "high": _rounded(points["high"], band_step),
            "score": _rounded(points["score"], 0.1),
        }
        density["x"] = _rounded(density["x"], np.diff(density["x"]).min(initial=np.inf) / 20)
        density["density"] = _rounded(density["density"], max(density["density"], default=0) / 1e4)
    return details


def _rounded(numbers: ArrayLike, step: float) -> list[float]:
    """Without the digits that are finer than `step`, which would be most of the file."""
    array = np.asarray(numbers)
    return (array.round(-int(np.floor(np.log10(step)))) if 1e-20 < step < 1e20 else array).tolist()
