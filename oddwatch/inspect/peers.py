"""Many keys at once: a list, and a ranking by how unlike its peers each behaves."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import repeat
from statistics import median
from typing import Any

from oddwatch.inspect.deployment import Deployment
from oddwatch.inspect.inspector import Inspector
from oddwatch.operators.detector import Detector
from oddwatch.operators.matching import matches
from oddwatch.operators.tracds.dissimilarity import Behaviour, rank_unlike
from oddwatch.terminal import show_status

MIN_PEERS = 3  # of two keys that differ, neither is the odd one

Row = dict[str, Any]


def shards(deployment: Deployment, pattern: str) -> Iterator[Inspector]:
    """The keys that match, a few at a time, so that they need not all fit in memory."""
    for number in range(deployment.shards):
        show_status(f"Reading shard {number + 1} of {deployment.shards}.")
        with deployment.copy(number, partial(matches, pattern=pattern)) as copy:
            yield from map(Inspector, copy.slices())


def listing(shards: Iterable[Inspector | Detector]) -> list[Row]:
    """Keys with open incidents come first."""
    rows = (shard.inspect(key, brief=True) for shard in shards for key in shard.keys())  # noqa: SIM118
    return sorted(rows, key=lambda row: (not row["open_incidents"], row["key"]))


def ranking(detectors: Iterable[Detector]) -> list[Row]:
    """Each key by its most unusual field. A series' peers are those with the same field name."""
    by_field: dict[str, dict[str, Behaviour]] = defaultdict(dict)
    for detector, key in _keys(detectors):
        for field, ready in zip(detector.fields(key), detector.latest(key)["ready"], strict=True):
            if ready and (behaviour := detector.behaviour(key, field)):
                by_field[field][key] = behaviour
    rows: list[Row] = []
    for field, peers in by_field.items():
        if len(peers) < MIN_PEERS:
            continue
        show_status(f"Comparing {len(peers):,} series of {field}.")
        ranked = rank_unlike(dict(sorted(peers.items())))
        means = {key: _mean(behaviour) for key, behaviour in peers.items()}
        typical = {
            "count": len(peers) - 1,
            "dissimilarity": round(median(apart for _, apart in ranked), 3),
            "mean": median(means.values()),
        }
        rows += [
            {"key": key, "field": field, "dissimilarity": round(apart, 3), "mean": means[key]}
            | {"peers": typical}
            for key, apart in ranked
        ]
    # Where every key is unlike every other, as with a serial number, none stands out.
    rows.sort(key=lambda row: (row["peers"]["dissimilarity"] - row["dissimilarity"], row["key"]))
    worst: dict[str, Row] = {}
    for row in rows:
        worst.setdefault(row["key"], row)
    return list(worst.values())


def _keys(detectors: Iterable[Detector]) -> Iterator[tuple[Detector, str]]:
    for detector in detectors:
        yield from zip(repeat(detector), detector.keys())


def _mean(behaviour: Behaviour) -> float:
    visits = behaviour.counts.sum(axis=0)
    return float(visits @ behaviour.centres[:, 0] / visits.sum())
