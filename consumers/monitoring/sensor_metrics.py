"""The metrics that have a key for a label. There is a cap on them, and trouble comes first."""

import heapq
import math
import random
from collections.abc import Iterable, Iterator
from datetime import datetime
from itertools import chain, islice
from typing import TYPE_CHECKING, Any

from oddwatch.consumers.monitoring.server import Family
from oddwatch.consumers.text import printable
from oddwatch.operators.engine.pipeline import DENSITY_PROBABILITIES

if TYPE_CHECKING:
    from oddwatch.consumers.detect.shard import Shard

# A closed incident stays this long, so that one shorter than the scrape interval is still seen.
LINGER_SECONDS = 150.0
LOOKED_AT = 5  # keys in trouble, for each incident that can be shown

_HELP = {
    "series_value": "The latest reading.",
    "series_score": "Its score. Higher is stranger.",
    "series_expected": "The value expected.",
    "series_low": "The lower edge of the usual band.",
    "series_high": "The upper edge of the usual band.",
    "series_density": "Quantiles of the learned density. For a counter, of its rate a second.",
    "series_not_shown": "Series that metric_series leaves out of these metrics.",
    "incidents_not_shown": "Open incidents that it leaves out.",
    "incident_open": "1 while an incident is open, and 0 for a short while after.",
    "incident_start_timestamp_seconds": "When it began, by the readings' own time.",
    "incident_peak_score": "Its highest score.",
}

_Sample = tuple[str, dict[str, str], float]
# A key, a field (None for the whole key) and a kind; then 1 if open, the start and the peak score.
_Incidents = dict[tuple[str, str | None, str], tuple["Shard", float, float, float]]


def describe(
    shards: list["Shard"], troubled: list[list[str]], cap: int, now: float, shown: set[str]
) -> list[Family]:
    """At most `cap` incidents and `cap` series. `troubled` has each shard's keys in incident.

    `shown` carries the keys of the incidents shown from one call to the next.
    """
    incidents = _incidents(shards, troubled, cap, now, shown)
    series = _choose_series(shards, incidents, cap)
    total = sum(shard.detector.series_count for shard in shards)
    still_open = sum(shard.detector.status().open_incidents for shard in shards)
    hidden = still_open - sum(is_open for _, is_open, _, _ in incidents.values())
    left_out: list[_Sample] = [
        ("series_not_shown", {}, total - sum(map(len, series.values()))),
        ("incidents_not_shown", {}, hidden if cap else 0),  # with no room, none was wanted
    ]
    families = {name: Family(f"oddwatch_{name}", text, "gauge", []) for name, text in _HELP.items()}
    for name, labels, value in chain(_of_incidents(incidents), _of_series(series), left_out):
        if math.isfinite(value):
            families[name].samples.append((families[name].name, labels, value))
    return list(families.values())


def label(text: str) -> str:
    """Reads as in a Python string, so no two texts share a label. Dashboards quote in backticks."""
    return printable(text.replace("\\", "\\\\")).replace("`", r"\x60")


def _incidents(
    shards: list["Shard"], troubled: list[list[str]], cap: int, now: float, shown: set[str]
) -> _Incidents:
    """Half of the room goes to the newest, and the rest to the most severe.

    A vast storm is too costly to go through each time. So the choice is among the latest, those
    shown before, and a sample, by which it comes to hold the most severe.
    """
    every: _Incidents = {}
    for shard, keys in zip(shards, troubled, strict=True):
        sample = random.sample(keys, min(len(keys), LOOKED_AT * cap // len(shards) + 1))
        for key in sorted({*sample, *shown.union(shard.opened_lately).intersection(keys)}):
            for field, kind, start, peak in shard.detector.open_incidents(key):
                every[key, field, kind] = shard, 1.0, start, peak
    newest = heapq.nlargest(cap // 2, every, lambda which: every[which][2])
    severe = heapq.nlargest(cap, every, lambda which: (which[2] == "limit", every[which][3]))
    chosen = islice(dict.fromkeys(chain(severe[: cap - len(newest)], newest, severe)), cap)
    found = {which: every[which] for which in chosen}
    shown.clear()
    shown.update(key for key, _, _ in found)
    for shard in shards:
        for closed_at, event in reversed(shard.closed_lately):
            if len(found) == cap or now - closed_at > LINGER_SECONDS:
                break
            if event["key"] in shard.detector:
                start = datetime.fromisoformat(event["start"]).timestamp()
                which = event["key"], event["field"], event["kind"]
                found.setdefault(which, (shard, 0.0, start, event["peak"]["score"]))
    return found


def _choose_series(
    shards: list["Shard"], incidents: _Incidents, cap: int
) -> dict[tuple["Shard", str], set[str]]:
    """Those with an incident, then their keys' other fields, then the oldest of each shard."""
    first = [(shard, key, field) for (key, field, _), (shard, *_) in incidents.items()]
    keys: Iterable[tuple[Shard, str]] = chain(
        dict.fromkeys((shard, key) for shard, key, _ in first),
        ((shard, key) for shard in shards for key in shard.detector.keys()),  # noqa: SIM118
    )
    rest = ((shard, key, field) for shard, key in keys for field in shard.detector.fields(key))
    chosen: dict[tuple[Shard, str], set[str]] = {}
    for shard, key, field in chain(first, rest):
        if not cap:
            break
        if field is not None and field not in (fields := chosen.setdefault((shard, key), set())):
            fields.add(field)
            cap -= 1
    return chosen


def _of_incidents(incidents: _Incidents) -> Iterator[_Sample]:
    for (key, field, kind), (_, is_open, start, peak) in incidents.items():
        labels = {"key": label(key), "field": label(field or ""), "kind": kind}
        yield "incident_open", labels, is_open
        yield "incident_start_timestamp_seconds", labels, round(start, 3)
        yield "incident_peak_score", labels, round(peak, 2)


def _of_series(chosen: dict[tuple["Shard", str], set[str]]) -> Iterator[_Sample]:
    for (shard, key), fields in chosen.items():
        statuses = shard.detector.latest(key)
        for field, row in zip(shard.detector.fields(key), statuses.tolist(), strict=True):
            if field not in fields:
                continue
            status: dict[str, Any] = dict(zip(statuses.dtype.names or (), row, strict=True))
            labels = {"key": label(key), "field": label(field)}
            for name in ("value", "score", "expected", "low", "high"):
                yield f"series_{name}", labels, status[name]
            for p, value in zip(DENSITY_PROBABILITIES, status["density"].tolist(), strict=True):
                yield "series_density", labels | {"probability": str(p)}, value
