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
HARD = {"lognormal": 80, "Student t, 3": 30, "random walk": 40}  # series, which often look faulty
FAST_DAYS = 3.2
MARGINS = 10, 30  # rows before and after a publisher's label in which an alarm counts for it
SHORTEST_PLANTED = 3000
LONGEST_LABELLED, LONGEST_HEALTHY, MOST_HEALTHY = 60_000, 16_000, 14


class Example(NamedTuple):
    group: str  # one of `courses.REAL`, or a sort of generated series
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


def _labelled(group: str, family: str, fold: int, may_train: bool, rows: Array) -> Example:
    times, values, label = rows[:LONGEST_LABELLED].T.copy()
    return Example(group, family, fold, may_train, times, values, windows(label))


def _variations(rows: Array, rng: np.random.Generator) -> Iterator[Array]:
    """A labelled series as it would be had it begun later, or been read less often."""
    if len(rows) > LONGEST_LABELLED + LONGEST_HEALTHY:
        yield rows[LONGEST_LABELLED:]
    if len(rows) > 1500:
        yield rows[rng.integers(len(rows) // 4, len(rows) // 2) :][:LONGEST_HEALTHY]
    for every in (2, 4):
        groups = rows[: len(rows) // every * every].reshape(-1, every, 3)[:LONGEST_HEALTHY]
        values = groups[..., 1].mean(axis=1) if rng.random() < 0.5 else groups[:, 0, 1]
        if len(groups) > 700:
            yield np.c_[groups[:, 0, 0], values, groups[..., 2].max(axis=1)]


def _real(data: Path, seed: int) -> Iterator[Example]:
    healthy, labelled = defaultdict(list), set()
    for entry, columns in sources(data):
        family, may_train = entry["family"], entry["may_train"] == "1"
        times, label = columns.pop("time"), columns.pop("label", None)
        for values in columns.values():
            rows = np.flatnonzero(np.isfinite(values))
            if entry["kind"] == "healthy":
                healthy[family, may_train].append((times[rows], values[rows]))
                continue
            unharmed = values[rows[label[rows] == 0]]
            if len(unharmed) > SHORTEST_PLANTED and may_train:
                healthy[family, may_train].append((times[: len(unharmed)], unharmed))
                labelled.add(family)
            if len(columns) == 1:
                rng = np.random.default_rng([seed, zlib.crc32(entry["name"].encode())])
                head, whole = (family, FOLD_OF[family], may_train), np.c_[times, values, label]
                yield _labelled("labelled", *head, whole[rows])._replace(name=entry["name"])
                for part in _variations(whole[rows], rng) if may_train else ():
                    yield _labelled("varied", *head, part)
    for (family, may_train), found in healthy.items():
        rng = np.random.default_rng([seed, zlib.crc32(family.encode())])
        head = family, FOLD_OF[family], may_train
        for pick in rng.permutation(len(found))[: 4 * MOST_HEALTHY * (family not in labelled)]:
            times, values = (column[:LONGEST_HEALTHY] for column in found[pick])
            yield Example("healthy", *head, times, values, [])
        for number in range(MOST_HEALTHY):
            times, values = found[rng.integers(len(found))]
            first = rng.integers(max(len(times) - LONGEST_HEALTHY, 1))
            times, values = (column[first:][:LONGEST_HEALTHY].copy() for column in (times, values))
            planted = faults.plant_among(times, values, rng)
            is_battered = number % 2 and family not in labelled
            if is_battered:
                violent = faults.batter(values, rng)
                planted = [violent, *(span for span in planted if span[0] > violent[1] + 50)]
            yield Example("battered" if is_battered else "planted", *head, times, values, planted)


def _generated(seed: int) -> Iterator[Example]:
    rng = np.random.default_rng(seed)

    def draw() -> int:
        return int(rng.integers(signals.TRAINING_SEEDS))

    for family in signals.TEXTBOOK | signals.AWKWARD:
        for number in range(HARD.get(family, 20 if family in signals.TEXTBOOK else 12)):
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
            group = "fast" if family in signals.TEXTBOOK else "quiet"
            yield Example(group, family, int(rng.integers(FOLDS)), True, times, values, [])
        for number in range(HARD.get(family, 20 if family in signals.TEXTBOOK else 4) // 2):
            times, values = signals.healthy(family, 30_000, 1.0, draw())
            group = "fast" if family in signals.TEXTBOOK else "quiet"
            yield Example(group, family, number % FOLDS, True, times, values, [])
    for (group, name), (make, count) in faults.SCENES.items():
        for number in range(count):
            yield Example(group, name, number % FOLDS, True, *make(rng))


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
