"""Real workers on a real broker."""

import time
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import psutil

from benchmarks import tables, workload
from tests.broker import any_broker
from tests.consumers.deployment import Deployment, wait_for

PATIENCE_SECONDS = 900
WARM_STEPS, LIVE_STEPS = 600, 120
MODULES = ("oddwatch", *["benchmarks.episodes.ungathered"] * 2)


def storm(keys: int = 100_000) -> None:
    """Every key reports once, and then all fall silent together."""
    with (
        any_broker() as address,
        TemporaryDirectory() as folder,
        Deployment(address, Path(folder)) as site,
    ):
        site.create(site.input, 1)
        site.send((b"pump-%d" % n, b'{"time": 1.7e9, "flow": 1}') for n in range(keys))
        worker = site.start(max_series=2 * keys, silent_after="30s", summary_seconds=1e6)
        process = psutil.Process(worker.process.pid)
        wait_for(lambda: worker.metric("series") == keys, PATIENCE_SECONDS)
        before = peak = process.memory_info().rss

        def is_told() -> bool:
            nonlocal peak
            peak = max(peak, process.memory_info().rss)
            return any(event["key_count"] > keys / 2 for event in site.values("episodes"))

        wait_for(is_told, PATIENCE_SECONDS)
        first = min(message.timestamp()[1] for message in site.read("anomalies"))
        told = site.read("episodes")
        ours = told + site.read("gather-log") + site.read("gather-state")
        tables.header("Keys", "Told of", "Events", "Seconds", "More memory", "Largest record")
        tables.row(
            keys,
            site.values("episodes")[-1]["key_count"],
            len(told),
            (told[-1].timestamp()[1] - first) / 1e3,
            f"{(peak - before) / 1e6:.0f} MB",
            f"{max(map(len, ours)) / 1e3:.1f} KB",
        )


def cost(keys: int = 2000) -> None:
    """Three workers take the same readings at once. The two without episodes show the noise."""
    values = np.random.default_rng(0).normal(50, 1, (WARM_STEPS + LIVE_STEPS, keys)).round(3)

    def send(steps: range) -> None:
        sites[0].send(
            (b"sensor-%d" % key, b'{"time": %d, "value": %r}' % (workload.START + step, value))
            for step in steps
            for key, value in enumerate(values[step].tolist())
        )

    def spent() -> list[float]:
        return [sum(psutil.Process(each.process.pid).cpu_times()[:2]) for each in workers]

    with any_broker() as address, TemporaryDirectory() as folder, ExitStack() as stack:
        sites = [stack.enter_context(Deployment(address, Path(folder))) for _ in MODULES]
        sites[0].create(sites[0].input, 1)
        workers = [
            site.start(module=module, input=sites[0].input).ready()
            for site, module in zip(sites, MODULES, strict=True)
        ]
        tables.header("Load", "CPU seconds", "Without episodes", "Again", "More")
        live = [range(step, step + 1) for step in range(WARM_STEPS, WARM_STEPS + LIVE_STEPS)]
        for name, turns in (
            ("A backlog", [range(WARM_STEPS)]),
            (f"{keys:,} readings a second", live),
        ):
            before, began = spent(), time.monotonic()
            for turn, steps in enumerate(turns):
                time.sleep(max(began + turn - time.monotonic(), 0))
                send(steps)
            total = keys * turns[-1].stop
            while min(each.metric("readings_total") for each in workers) < total:
                time.sleep(1)
            ours, *theirs = (now - then for now, then in zip(spent(), before, strict=True))
            tables.row(name, ours, *theirs, f"{ours / np.mean(theirs) - 1:+.1%}", decimals=2)
