"""The series that the weights are fitted to, and judged on."""

import csv
import json
import zlib
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow.csv
import pyarrow.parquet

from training import faults, signals
from training.signals import DAY, Array

FOLDS = 4
# Whole families are left out together. `river_clean` holds the stations of `river`.
FOLD_OF = {
    **dict.fromkeys(("iops", "air", "office", "smarthome", "tep"), 0),
    **dict.fromkeys(("mscloud", "ucr", "weather", "steel", "power", "oilwell"), 1),
    **dict.fromkeys(("river", "river_clean", "datacentre", "traffic", "batadal"), 2),
    **dict.fromkeys(("smap", "nab", "appliances", "gas_turbine", "asd"), 3),
}
HEAVY_TAILED = {"lognormal": 80, "Student t, 3": 30}  # series; their rare readings matter most
FAST_DAYS = 3.2
MARGINS = 10, 30  # rows before and after a publisher's label in which an alarm counts for it
LONGEST_LABELLED, LONGEST_HEALTHY, MOST_HEALTHY = 60_000, 16_000, 14


class Example(NamedTuple):
    group: str  # labelled, healthy, planted or battered; or quiet or faulty, which are generated
    family: str
    fold: int
    may_train: bool
    times: Array
    values: Array
    faults: list[tuple[int, int]]  # the first and last row in which an alarm is right
    name: str = ""


class Source(NamedTuple):
    entry: dict[str, str]  # of the manifest
    columns: dict[str, Array]


def sources(data: Path) -> Iterator[Source]:
    with (data / "corpus/manifest.csv").open() as file:
        for entry in csv.DictReader(file):
            if entry["family"] in FOLD_OF:
                path = data / "corpus" / entry["family"] / f"{entry['name']}.parquet"
                table = pyarrow.parquet.read_table(path)
                columns = {
                    name: table[name].to_numpy().astype(float) for name in table.column_names
                }
                yield Source(entry, columns)


def windows(label: Array) -> list[tuple[int, int]]:
    """Labelled runs with their margins. Those that touch are one."""
    near = np.convolve(label > 0, np.ones(sum(MARGINS) + 1))[MARGINS[0] :][: len(label)] > 0
    edges = np.flatnonzero(np.diff(np.r_[0, near, 0]))
    return list(zip(edges[::2].tolist(), (edges[1::2] - 1).tolist(), strict=True))


def _nab(data: Path) -> Iterator[Example]:
    for name, labels in json.loads((data / "nab/windows.json").read_text()).items():
        table = pyarrow.csv.read_csv(data / "nab" / name)
        times = table["timestamp"].to_numpy().astype("datetime64[s]").astype(float)
        values, spans = table["value"].to_numpy().astype(float), map(tuple, labels["windows"])
        yield Example("labelled", "nab", FOLD_OF["nab"], True, times, values, list(spans), name)


def _real(data: Path, seed: int) -> Iterator[Example]:
    healthy = defaultdict(list)
    for entry, columns in sources(data):
        family, may_train = entry["family"], entry["may_train"] == "1"
        times, label = columns.pop("time"), columns.pop("label", None)
        for values in columns.values():
            rows = np.flatnonzero(np.isfinite(values))
            if entry["kind"] == "healthy":
                healthy[family, may_train].append((times[rows], values[rows]))
            elif len(columns) == 1:
                rows = rows[:LONGEST_LABELLED]
                parts = times[rows], values[rows], windows(label[rows]), entry["name"]
                yield Example("labelled", family, FOLD_OF[family], may_train, *parts)
    for (family, may_train), found in healthy.items():
        rng = np.random.default_rng([seed, zlib.crc32(family.encode())])
        head = family, FOLD_OF[family], may_train
        for pick in rng.permutation(len(found))[: 4 * MOST_HEALTHY]:
            times, values = (column[:LONGEST_HEALTHY] for column in found[pick])
            yield Example("healthy", *head, times, values, [])
        for number in range(MOST_HEALTHY):
            times, values = found[rng.integers(len(found))]
            first = rng.integers(max(len(times) - LONGEST_HEALTHY, 1))
            times, values = (column[first:][:LONGEST_HEALTHY].copy() for column in (times, values))
            planted = faults.plant_among(times, values, rng)
            if number % 2:
                planted.insert(0, faults.batter(values, rng))
            yield Example(("planted", "battered")[number % 2], *head, times, values, planted)


def _generated(seed: int) -> Iterator[Example]:
    rng = np.random.default_rng(seed)

    def draw() -> int:
        return int(rng.integers(signals.TRAINING_SEEDS))

    for family in signals.TEXTBOOK | signals.AWKWARD:
        for number in range(HEAVY_TAILED.get(family, 20 if family in signals.TEXTBOOK else 8)):
            cadence = 300.0 if number % 4 else float(rng.choice([1, 10, 60, 900, 3600]))
            times, values = signals.healthy(family, 12_000, cadence, draw())
            yield Example(
                "textbook" if family in signals.TEXTBOOK else "quiet",
                family,
                int(rng.integers(FOLDS)),
                True,
                times,
                values,
                [],
            )
        # What a view sees once it has a day to go by, where a day is very many readings.
        for cadence in (2.0, 5.0, 5.0, 10.0) if family in signals.TEXTBOOK else (5.0,):
            times, values = signals.healthy(family, int(FAST_DAYS * DAY / cadence), cadence, draw())
            yield Example("fast", family, int(rng.integers(FOLDS)), True, times, values, [])
    for name, make in faults.SCENES.items():
        for number in range(faults.COUNTS.get(name, 24)):
            times, values, planted = make(rng)
            yield Example("faulty", name, number % FOLDS, True, times, values, planted)


def examples(data: Path, seed: int) -> list[Example]:
    return [*_real(data, seed), *_nab(data), *_generated(seed)]


def keys(data: Path, seed: int) -> list[Example]:
    """Of several fields, which are the columns of `values`."""
    found, rng = [], np.random.default_rng(seed)
    for entry, columns in sources(data):
        times, label = columns.pop("time"), columns.pop("label", None)
        if len(columns) > 1:
            family, rows = entry["family"], slice(LONGEST_HEALTHY if label is None else None)
            head = entry["kind"], family, FOLD_OF[family], entry["may_train"] == "1"
            values = np.column_stack([*columns.values()])[rows]
            found.append(
                Example(
                    *head,
                    times[rows],
                    values,
                    [] if label is None else windows(label),
                    entry["name"],
                )
            )
    for name, make in faults.KEY_SCENES.items():
        for number in range(40):
            scene = make(rng)
            found.append(
                Example("faulty" if scene[2] else "quiet", name, number % FOLDS, True, *scene)
            )
    return found
