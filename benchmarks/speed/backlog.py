"""A backlog of readings: beside the peers, and with many keys."""

import statistics
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

from benchmarks import workload
from benchmarks.speed.contenders import Contender, KafkaStreams, Oddwatch, Quix
from benchmarks.speed.runs import Cost, running
from benchmarks.tables import header, row
from tests.broker import Cluster

KEYS = 1000
# Past our warm-up and River's first window.
WARM_UP_STEPS = 260
ROUNDS = 3


def peers(cluster: Cluster, scale: float) -> None:
    """The slower a peer, the fewer steps it gets in a round."""
    contenders = {
        "oddwatch": (Oddwatch(), 1500),
        "Kafka Streams, z-score": (KafkaStreams("z-score"), 1500),
        "Kafka Streams, Random Cut Forest": (KafkaStreams("forest"), 30),
        "Quix Streams, River `HalfSpaceTrees`": (Quix("river"), 250),
    }
    _compare(cluster, contenders, scale)


def z_scores(cluster: Cluster, scale: float) -> None:
    contenders = {
        "oddwatch": (Oddwatch(), 1500),
        "Kafka Streams, z-score": (KafkaStreams("z-score"), 1500),
        "Quix Streams, z-score, commits every 5 s": (Quix("z-score"), 450),
        "Quix Streams, z-score, commits every 0.1 s": (Quix("z-score", 0.1), 450),
    }
    _compare(cluster, contenders, scale)


def keys(cluster: Cluster, scale: float) -> None:
    """Each fleet sends enough for every key to be saved about once while the clock runs."""
    header("Keys", "Readings", "CPU µs a reading", "Readings a second", "MB", "KB a series")
    least = None
    for count, steps in ((KEYS, 3000), (10_000, 400), (int(100_000 * scale), 180)):
        warm_up = range(160)
        values = workload.series(count, len(warm_up) + steps)
        with running(Oddwatch(), cluster) as run:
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


def _compare(
    cluster: Cluster, contenders: Mapping[str, tuple[Contender, int]], scale: float
) -> None:
    """They take turns on the same series, so that a slow spell of the machine falls on all."""
    steps = {name: max(int(count * scale), 1) for name, (_, count) in contenders.items()}
    values = workload.series(KEYS, WARM_UP_STEPS + (ROUNDS + 1) * max(steps.values()))
    costs: dict[str, list[Cost]] = {name: [] for name in contenders}
    with ExitStack() as stack:
        runs = {
            name: stack.enter_context(running(contender, cluster))
            for name, (contender, _) in contenders.items()
        }

        def warm_up(name: str) -> None:
            """With one round more, in which a JVM compiles its hot code."""
            runs[name].backlog(workload.records(values, range(WARM_UP_STEPS + steps[name])))

        with ThreadPoolExecutor() as pool:
            list(pool.map(warm_up, runs))
        for turn in range(1, ROUNDS + 1):
            for name, run in runs.items():
                first = WARM_UP_STEPS + turn * steps[name]
                records = workload.records(values, range(first, first + steps[name]))
                costs[name].append(run.backlog(records))

    header("Worker", "CPU µs a reading", "Rounds", "Readings a second", "Broker µs", "MB")
    # Means, because a median could leave out the round in which most snapshots fell.
    means = {name: statistics.mean(cost.cpu_us for cost in each) for name, each in costs.items()}
    for name, rounds in costs.items():
        row(
            name,
            f"{means[name]:.2f}, {means[name] / next(iter(means.values())):.2f}×",
            ", ".join(f"{cost.cpu_us:.2f}" for cost in rounds),
            f"{statistics.harmonic_mean([cost.readings_per_second for cost in rounds]):,.0f}",
            f"{statistics.mean(cost.broker_cpu_us for cost in rounds):.2f}",
            f"{rounds[-1].memory_mb:,.0f}",
        )
