"""The metrics of open episodes. Under the cap, the most severe and the newest are kept."""

import heapq
from collections import Counter
from typing import TYPE_CHECKING

from oddwatch.consumers.monitoring.sensor_metrics import label
from oddwatch.consumers.monitoring.server import Family
from oddwatch.operators.episodes.notes import SEVERITIES

if TYPE_CHECKING:
    from oddwatch.operators.episodes.gatherer import Gatherer

_HELP = {
    "open_episodes": "Episodes now open.",
    "episodes_not_shown": "Open episodes that metric_series leaves out of these metrics.",
    "episode_keys": "The keys in an open episode, as of its last event.",
    "episode_start_timestamp_seconds": "When it began, by the readings' own time.",
}


def describe(gatherer: "Gatherer", cap: int) -> list[Family]:
    families = {name: Family(f"oddwatch_{name}", text, "gauge", []) for name, text in _HELP.items()}

    def add(name: str, labels: dict[str, str], value: float) -> None:
        families[name].samples.append((families[name].name, labels, value))

    every = list(gatherer.open_episodes())
    shown = heapq.nlargest(cap, every, lambda each: (each.told.severity, each.told.start))
    counts, listed = (Counter(each.told.severity for each in some) for some in (every, shown))
    for number, severity in enumerate(SEVERITIES):
        add("open_episodes", {"severity": severity}, counts[number])
        add(
            "episodes_not_shown",
            {"severity": severity},
            counts[number] - listed[number] if cap else 0,
        )
    for name, key, told in shown:
        labels = {"episode": name, "severity": SEVERITIES[told.severity], "key": label(key or "")}
        labels["title"] = label(told.title)
        add("episode_keys", labels, told.size if key is None else 1)
        add("episode_start_timestamp_seconds", labels, round(told.start, 3))
    return list(families.values())
