"""A backlog of readings: beside the peers, and with many keys."""

import statistics
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from itertools import product, repeat
from typing import NamedTuple

from benchmarks import workload
from benchmarks.speed.contenders import Contender, KafkaStreams, Oddwatch, Quix
from benchmarks.speed.runs import Cost, running
from benchmarks.tables import header, row
from tests.broker import Cluster

KEYS = 1000
# Past our warm-up and River's first window.
WARM_UP_STEPS = 260
ROUNDS = 3
LARGE_FLEET = 300_000  # which needs 14 GB


class Entry(NamedTuple):
    contender: Contender
    steps: int  # a round; the slower the contender, the fewer
    keys: int = KEYS


def peers(cluster: Cluster, scale: float) -> None:
    # A forest takes minutes to warm up for 1,000 keys. Fewer keys can only flatter a peer.
    few = 100 * max(round(KEYS / 100 * scale**2), 1)
    entries = {
        "oddwatch": Entry(Oddwatch(), 1500),
        "Kafka Streams, z-score": Entry(KafkaStreams("z-score"), 1500),
        "Kafka Streams, Random Cut Forest": Entry(KafkaStreams("forest"), 100, few),
        "Quix Streams, River `HalfSpaceTrees`": Entry(Quix("river"), 500, few),
    }
    _compare(cluster, entries, scale)


def z_scores(cluster: Cluster, scale: float) -> None:
    entries = {
        "oddwatch": Entry(Oddwatch(), 1500),
        "Quix Streams, z-score, commits every 5 s": Entry(Quix("z-score"), 450),
        "Quix Streams, z-score, commits every 0.1 s": Entry(Quix("z-score", 0.1), 450),
    }
    _compare(cluster, entries, scale)


def keys(cluster: Cluster, scale: float) -> None:
    """The smaller fleets send enough for every key to be saved while the clock runs."""
    header("Keys", "Readings", "CPU µs a reading", "Readings a second", "MB", "KB a series")
    least = None
    for count, steps in ((KEYS, 3000), (10_000, 800), (int(LARGE_FLEET * scale), 40)):
        warm_up = range(160)
        values = workload.series(count, len(warm_up) + steps)
        with running(Oddwatch(f"max_series = {LARGE_FLEET}"), cluster) as run:
            run.backlog(workload.records(values, warm_up))
            cost = run.backlog(workload.records(values, range(len(warm_up), len(values))))
        least = least or cost
        each = f"{(cost.memory_mb - least.memory_mb) * 1e3 / max(count - KEYS, 1):.1f}"
        row(
            f"{count:,}",
            f"{count * steps:,}",
            f"{cost.cpu_us:.2f}, {cost.cpu_us / least.cpu_us:.2f}×",
            f"{cost.readings_per_second:,.0f}",
            f"{cost.memory_mb:,.0f}",
            each if count > KEYS else "",
        )


def _compare(cluster: Cluster, entries: Mapping[str, Entry], scale: float) -> None:
    """They take turns on the same series, so that a slow spell of the machine falls on all."""
    # In tens, because a peer reports its count at every thousandth reading.
    steps = {name: 10 * max(round(each.steps * scale / 10), 1) for name, each in entries.items()}
    values = workload.series(KEYS, WARM_UP_STEPS + (ROUNDS + 1) * max(steps.values()))
    with ExitStack() as stack:
        runs = {
            name: stack.enter_context(running(each.contender, cluster))
            for name, each in entries.items()
        }

        def play(name: str, turn: int) -> Cost:
            """Turn 0 warms up the models, and lasts a round more for a JVM's compiler."""
            end = WARM_UP_STEPS + (turn + 1) * steps[name]
            span = range(end - steps[name] if turn else 0, end)
            return runs[name].backlog(workload.records(values[:, : entries[name].keys], span))

        with ThreadPoolExecutor() as pool:
            list(pool.map(play, runs, repeat(0)))
        costs: dict[str, list[Cost]] = {name: [] for name in entries}
        for turn, name in product(range(1, ROUNDS + 1), entries):
            costs[name].append(play(name, turn))

    header("Worker", "Keys", "CPU µs a reading", "Rounds", "Readings a second", "Broker µs", "MB")
    # Means, because a median could leave out the round in which most snapshots fell.
    means = {name: statistics.mean(cost.cpu_us for cost in each) for name, each in costs.items()}
    for name, rounds in costs.items():
        row(
            name,
            f"{entries[name].keys:,}",
            f"{means[name]:.2f}, {means[name] / next(iter(means.values())):.2f}×",
            ", ".join(f"{cost.cpu_us:.2f}" for cost in rounds),
            f"{statistics.harmonic_mean([cost.readings_per_second for cost in rounds]):,.0f}",
            f"{statistics.mean(cost.broker_cpu_us for cost in rounds):.2f}",
            f"{rounds[-1].memory_mb:,.0f}",
        )
