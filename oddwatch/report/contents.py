"""All that a page shows, whether it came from files or from a deployment."""

from dataclasses import dataclass, field
from typing import Any

import msgspec
import numpy as np
from numpy.typing import ArrayLike

from oddwatch.operators.detector import Detector
from oddwatch.operators.explain.forecast import HORIZON
from oddwatch.operators.settings import DetectionSettings
from oddwatch.report.listing import History, milliseconds
from oddwatch.report.traces import Points
from oddwatch.selection import epoch_seconds

FORECAST_SHARE = 1 / 8  # of a series' life so far
FORECAST_POINTS = 84  # every two hours for a week


@dataclass(eq=False)
class Key:
    name: str
    numbered: bool = False  # its times are row numbers
    model: bytes = b""  # as MessagePack, which is far smaller than its objects
    traces: dict[str, Points] = field(default_factory=dict)  # of each field, from a replay
    # From a deployment: as JSON, by incident and field.
    evidence: dict[tuple[str, str], msgspec.Raw] = field(default_factory=dict)
    mutes: list[dict[str, Any]] = field(default_factory=list)  # as `oddwatch mute` lists them


@dataclass
class Contents:
    sources: list[str]
    settings: DetectionSettings
    keys: list[Key]
    history: History
    readings: int | None = None  # a deployment keeps no count
    span: tuple[float, float] | None = None  # epoch seconds, where one was asked for


def take_open_incidents(
    detector: Detector, name: str, key: Key, history: History, now: float
) -> None:
    """The model knows their peaks, and also those whose `open` event the report has not seen."""
    standing = detector.inspect(name, brief=True)
    for event in standing["open_incidents"]:
        history.note(event, key.name)
    last = milliseconds(standing["time"])
    history.extend(key.name, last, round(1000 * now), detector.open_incidents(name))


def model_of(detector: Detector, key: str) -> bytes:
    known: dict[str, Any] = detector.inspect(key)
    for series in known["series"]:
        density = series["density"]
        density["x"] = rounded(density["x"], np.diff(density["x"]).min(initial=np.inf) / 20)
        density["density"] = rounded(density["density"], max(density["density"], default=0) / 1e4)
        if series["state"] == "ready" and series["cadence_seconds"]:
            series["forecast"] = _forecast(detector, key, series)
    return msgspec.msgpack.encode(known)


def _forecast(detector: Detector, key: str, series: dict[str, Any]) -> dict[str, Any]:
    cadence, last = series["cadence_seconds"], epoch_seconds(series["time"])
    horizon = min(FORECAST_SHARE * cadence * series["readings"], HORIZON)
    steps = int(np.clip(horizon / cadence, 2, FORECAST_POINTS))
    drawn = last + np.linspace(0, horizon, steps + 1)[1:].clip(0.001)
    # The last time is not drawn. It has a limit looked for as far ahead as can be.
    found = detector.forecast(key, series["field"], np.r_[drawn, last + HORIZON])
    step = float(np.median(found.high - found.low)) / 100
    return {
        "time": np.rint(1000 * drawn).astype(np.int64).tolist(),
        **{name: rounded(getattr(found, name)[:-1], step) for name in ("value", "low", "high")},
        "limit_times": [when and round(1000 * when) for when in found.limit_times or ()],
    }


def rounded(numbers: ArrayLike, step: float) -> list[float]:
    """Without the digits that are finer than `step`, which would be most of the file."""
    array = np.asarray(numbers)
    return (array.round(-int(np.floor(np.log10(step)))) if 1e-20 < step < 1e20 else array).tolist()
