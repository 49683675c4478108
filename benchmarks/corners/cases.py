"""Each case drives one checkout from outside, and returns its figures by name. Less is better."""

import re
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks import workload
from benchmarks.speed.backlog import KEYS, WARM_UP_STEPS
from benchmarks.speed.contenders import Oddwatch
from benchmarks.speed.live import SETTLE_SECONDS, Feed
from benchmarks.speed.runs import Run, cpu_seconds, running
from benchmarks.speed.shapes import ever_new
from tests.broker import Cluster

Figures = dict[str, float]

QUIET_TOPICS = 500
LATENCY_RATE = 50_000  # readings a second


class Subject(NamedTuple):
    python: list[str]
    cluster: Cluster
    scale: float

    def seconds(self) -> float:
        """How long to watch something steady."""
        return max(60 * self.scale, 10)

    @contextmanager
    def worker(self, quiet_topics: int = 0) -> Iterator[Run]:
        worker = Oddwatch(python=self.python, quiet_topics=quiet_topics)
        with running(worker, self.cluster) as run:
            run.wait_until(worker.is_ready)
            yield run


def first_start(subject: Subject) -> Figures:
    with subject.worker() as run:
        return {"First start until ready, CPU s": cpu_seconds(run.process)}


def new_key(subject: Subject) -> Figures:
    stream = ever_new(max(int(200_000 * subject.scale), 20_000))
    with subject.worker() as run:
        run.backlog(stream.warm_up)
        return {"A new key, CPU µs": run.backlog(stream.measured).cpu_us}


def trickle(subject: Subject) -> Figures:
    with subject.worker() as run:
        feed = _warm_feed(run, 10 * subject.seconds())
        time.sleep(SETTLE_SECONDS)
        share, _ = feed.send(10, subject.seconds())
        return {"Ten readings a second, % of a core": 100 * share}


def quiet_topics(subject: Subject) -> Figures:
    """Growth on the broker's disk, which counts Kafka's framing and commit markers."""
    with subject.worker(QUIET_TOPICS) as run:

        def megabytes_a_day(role: str, rate: int) -> float:
            data, name = subject.cluster.nodes[0].folder / "data", f"{run.contender.topic}.{role}"
            before, began = _bytes_on_disk(data, name), time.monotonic()
            feed.send(rate, subject.seconds())
            return (_bytes_on_disk(data, name) - before) / (time.monotonic() - began) * 0.0864

        feed = Feed(run, steps=2)
        feed.send(10, 3)
        return {
            f"{QUIET_TOPICS} idle topics, MB a day to the routed topic": megabytes_a_day(
                "routed", 0
            ),
            "With ten readings a second, MB a day to the state topic": megabytes_a_day("state", 10),
        }


def restart(subject: Subject) -> Figures:
    series, steps = int(100_000 * subject.scale), 200
    values = workload.series(series, steps + 1)
    with subject.worker() as run:
        run.backlog(workload.records(values, range(steps)))
        run.kill()
        run.start()
        run.wait_until(run.contender.is_ready)
        run.backlog(workload.records(values, range(steps, steps + 1)))
        return {
            f"Restart after SIGKILL, {series:,} series, CPU s": cpu_seconds(run.process),
            "Memory after it, MB": run.memory_mb(),
        }


def snapshots(subject: Subject) -> Figures:
    """This needs simulated time, so each checkout runs its own `benchmarks.snapshots`.

    The ratio depends on the size of the fleet, so it is never scaled.
    """
    command = [*subject.python, "-m", "benchmarks.snapshots"]
    found = re.findall(r"Every (\d+) s: ([\d.]+)", subprocess.check_output(command, text=True))
    return {
        f"Snapshot bytes a byte of input, a reading every {period} s": float(ratio)
        for period, ratio in found
    }


def storm(subject: Subject) -> Figures:
    script = Path(__file__).with_name("storm.py")
    values = workload.series(KEYS, 600 + max(int(1000 * subject.scale), 200))
    output = subprocess.check_output([*subject.python, script, str(KEYS)], input=values.tobytes())
    quiet, stormy = map(float, output.split())
    return {
        "A quiet reading in the library, CPU µs": quiet,
        "A reading in a storm, over a quiet one": stormy / quiet,
    }


def latency(subject: Subject) -> Figures:
    seconds = subject.seconds()
    with subject.worker() as run:
        _, delays_ms = _warm_feed(run, LATENCY_RATE * seconds).send(LATENCY_RATE, seconds)
    name = f"Produce to event at {LATENCY_RATE:,} readings a second"
    return {f"{name}, p{cut} ms": np.percentile(delays_ms, cut) for cut in (50, 99)}


def _warm_feed(run: Run, readings: float) -> Feed:
    feed = Feed(run, WARM_UP_STEPS + int(readings / KEYS) + 2)
    run.backlog(islice(feed.records, WARM_UP_STEPS * KEYS))
    return feed


def _bytes_on_disk(data: Path, topic: str) -> int:
    return sum(segment.stat().st_size for segment in data.glob(f"{topic}-*/*.log"))


# The quiet topics come last, since they stay on the broker.
_ALL = (first_start, new_key, trickle, restart, snapshots, storm, latency, quiet_topics)
CASES = {case.__name__: case for case in _ALL}
# These mostly wait, or keep to one core, so both checkouts run them at once.
TOGETHER = {first_start, trickle, snapshots, quiet_topics}
