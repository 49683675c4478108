"""The two labelled benchmarks: NAB (Lavin and Ahmad, 2015) and SKAB (Katser and Kozitsin, 2020)."""

import json
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from training.signals import Array

FALSE_ALERT_COST = 0.11  # NAB's standard profile, in which a miss costs 1 and a hit earns up to 1
SKAB_TRAINING_ROWS = 400


class Labelled(NamedTuple):
    path: Path
    times: Array
    values: Array
    windows: list[list[int]]  # first and last rows


def replay(files: Sequence[Path], *options: str | Path) -> list[pd.DataFrame]:
    """The scores that the command line gives."""
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "oddwatch", "replay", *files, "--scores", folder, *options]
        subprocess.run(command, check=True, capture_output=True)
        return [pd.read_csv(Path(folder, file.name.removesuffix(".gz"))) for file in files]


def nab_series(data: Path) -> list[Labelled]:
    corpus = []
    for name, labels in json.loads((data / "nab/windows.json").read_text()).items():
        table = pd.read_csv(data / "nab" / name)
        times = table["timestamp"].to_numpy("datetime64[s]").astype(float)
        values = table["value"].to_numpy(float)
        corpus.append(Labelled(data / "nab" / name, times, values, labels["windows"]))
    return corpus


def earned(series: Labelled, alert: np.ndarray) -> float:
    """Above a detector that says nothing. An early alert in a window is worth most."""
    rows = np.flatnonzero(alert)
    rows = rows[rows >= min(int(0.15 * len(alert)), 750)]
    cost, gain = np.ones(len(rows)), 0.0
    for first, last in series.windows:
        inside = (rows >= first) & (rows <= last)
        if inside.any():
            earliness = (last + 1 - rows[inside][0]) / (last + 1 - first)
            gain += 1 + np.tanh(2.5 * earliness) / np.tanh(2.5)
        lateness = (rows - last) / (last - first)
        cost = np.where(rows > last, np.where(lateness > 3, 1, np.tanh(2.5 * lateness)), cost)
        cost[inside] = 0
    return gain - FALSE_ALERT_COST * cost.sum()


def nab_score(corpus: Sequence[Labelled], alerts: Sequence[np.ndarray]) -> float:
    """100 is perfect, and 0 is saying nothing."""
    return as_score(corpus, sum(map(earned, corpus, alerts)))


def as_score(corpus: Sequence[Labelled], gain: float) -> float:
    return 50 * gain / sum(len(series.windows) for series in corpus)


def skab(data: Path, settings: Path) -> tuple[float, float]:
    """F1 and the percentage of false alarms, pooled over every row after training."""
    files = [file for file in sorted(data.glob("skab/*.csv.gz")) if "free" not in file.name]
    said = [scores["in_incident"][SKAB_TRAINING_ROWS:] for scores in replay(files, "-c", settings)]
    labels = [pd.read_csv(file)["anomaly"][SKAB_TRAINING_ROWS:] for file in files]
    flagged, faulty = np.concatenate(said) > 0, np.concatenate(labels) > 0
    f1 = 2 * (flagged & faulty).sum() / (flagged.sum() + faulty.sum())
    return f1, 100 * flagged[~faulty].mean()
