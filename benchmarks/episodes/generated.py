"""Generated fleets through the library."""

from itertools import product

import numpy as np

from benchmarks import tables, workload
from oddwatch import Episodes
from oddwatch.operators.events import epoch

FIELDS = {"rpm": 1500, "flow": 40, "current": 12, "vibration": 3}
HEALTHY, DOWN, AFTER, NEAR = 1000, 864, 100, 20  # readings
FAULTS, FAULT_STEPS, DAYS = 10, 30, 60


def _outage(keys: int, cadence: float, mode: str, seed: int) -> list[dict]:
    rng, steps = np.random.default_rng(seed), HEALTHY + DOWN + AFTER
    names, phases = [f"pump-{n}" for n in range(keys)], np.sort(rng.uniform(0, cadence, keys))
    episodes, events = Episodes(), []
    for step in range(steps):
        times = workload.START + step * cadence + phases
        values = {name: rng.normal(level, level / 50, keys) for name, level in FIELDS.items()}
        if not (is_down := HEALTHY <= step < HEALTHY + DOWN) or mode != "silent":
            if is_down:
                rest = 0.0 if mode == "stop at zero" else 0.002
                values = {name: np.abs(rng.normal(0, rest * v)) for name, v in values.items()}
            events += episodes.update(names, times, values)
        else:
            events += episodes.tick(times[-1])
    return events + episodes.flush()


def _count(events: list[dict], cadence: float) -> tuple[int, int, int, int]:
    """The incidents; then notifications, besides ends: at first, meanwhile and at the return."""
    began, ended = (workload.START + step * cadence for step in (HEALTHY, HEALTHY + DOWN))
    edges = [began, began + NEAR * cadence, ended, ended + NEAR * cadence]
    ours = [e for e in events if epoch(e["time"]) >= began and epoch(e["start"]) < edges[-1]]
    sizes = {e["id"]: 0 if "merged_into" in e else e["incident_count"] for e in ours}
    told = [epoch(e["start"]) for e in ours if e["status"] != "closed" and e["severity"] != "info"]
    at_first, between, at_last = np.bincount(np.searchsorted(edges[1:], told, "right"), minlength=3)
    return sum(sizes.values()), at_first, between, at_last


def outages(keys: int = 200) -> None:
    tables.header(
        "Keys", "Cadence", "Case", "Incidents", "Told at first", "Meanwhile", "At the return"
    )
    modes = ("silent", "stop at zero", "stop with noise")
    for size, cadence, mode in product((keys, 1), (10, 300), modes):
        tables.row(
            size, f"{cadence} s", mode, *_count(_outage(size, cadence, mode, seed=0), cadence)
        )


def pages(keys: int = 2000) -> None:
    """Each large fault shifts a key by eight of its standard deviations."""
    steps, rng = DAYS * workload.DAY_STEPS, np.random.default_rng(1)
    values = workload.series(keys, steps, anomaly_chance=0)
    faults = {}
    for key in rng.choice(keys, FAULTS, replace=False):
        first = rng.integers(steps // 4, steps - 10 * FAULT_STEPS)
        values[first : first + FAULT_STEPS, key] += np.ceil(8 * values[:, key].std())
        faults[f"sensor-{key}"] = workload.START + first * workload.STEP_SECONDS
    names, episodes, latest = [f"sensor-{n}" for n in range(keys)], Episodes(), {}
    for first in range(0, steps, 48):
        times = workload.START + workload.STEP_SECONDS * np.arange(first, first + 48).repeat(keys)
        events = episodes.update(names * 48, times, values[first : first + 48].ravel())
        latest |= {event["id"]: event for event in events}
    found, false = set(), []
    for event in latest.values():
        span = (
            epoch(event["start"]) - FAULT_STEPS * workload.STEP_SECONDS,
            epoch(event["time"]),
        )
        if hit := {key for key in event["keys"] if span[0] <= faults.get(key, 0) <= span[1]}:
            found |= hit if event["severity"] == "critical" else set()
        elif "merged_into" not in event:
            false.append(event)
    critical = [event for event in false if event["severity"] == "critical"]
    warnings = sum(event["severity"] != "info" for event in false)
    tables.header(
        "Keys",
        "Faults critical",
        "False critical a month",
        "Of them storms",
        "False warnings a key and month",
    )
    storms, months = sum(event["key_count"] > 1 for event in critical), DAYS / 30
    tables.row(
        keys,
        f"{len(found)} of {FAULTS}",
        len(critical) / months,
        storms / months,
        warnings / months / keys,
        decimals=2,
    )
