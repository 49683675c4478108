"""The streams, and their true densities."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import stats

LENGTH = 25_000

# Normal mixtures as (weight, mean, deviation). Weights are normalised on use.
PAPER = {
    "MIX2": [(1, 20, 1), (1, 51, 1.35)],
    "MIX8": [
        *[(1, 20, 1.25), (1, 24, 1), (1, 25, 2.75), (1, 31, 1.4)],
        *[(1, 37, 0.95), (1, 40, 3.5), (1, 41, 0.75), (1, 44, 1.5)],
    ],
}
MARRON_WAND = {
    "Gaussian": [(1, 0, 1)],
    "skewed": [(1, 0, 1), (1, 1 / 2, 2 / 3), (3, 13 / 12, 5 / 9)],
    "strongly skewed": [(1, 3 * ((2 / 3) ** i - 1), (2 / 3) ** i) for i in range(8)],
    "kurtotic": [(2, 0, 1), (1, 0, 0.1)],
    "outlier": [(1, 0, 1), (9, 0, 0.1)],
    "bimodal": [(1, -1, 2 / 3), (1, 1, 2 / 3)],
    "separated bimodal": [(1, -1.5, 0.5), (1, 1.5, 0.5)],
    "skewed bimodal": [(3, 0, 1), (1, 1.5, 1 / 3)],
    "trimodal": [(9, -1.2, 0.6), (9, 1.2, 0.6), (2, 0, 0.25)],
    "claw": [(5, 0, 1)] + [(1, i / 2 - 1, 0.1) for i in range(5)],
    "double claw": [(0.49, -1, 2 / 3), (0.49, 1, 2 / 3)]
    + [(1 / 350, (i - 3) / 2, 0.01) for i in range(7)],
    "asymmetric claw": [(0.5, 0, 1)]
    + [(2 ** (1 - i) / 31, i + 0.5, 2**-i / 10) for i in range(-2, 3)],
    "asymmetric double claw": [(0.46, -1, 2 / 3), (0.46, 1, 2 / 3)]
    + [(1 / 300, -i / 2, 0.01) for i in (1, 2, 3)]
    + [(7 / 300, i / 2, 0.07) for i in (1, 2, 3)],
    "smooth comb": [(2 ** (5 - i), (65 - 96 / 2**i) / 21, 32 / 63 / 2**i) for i in range(6)],
    "discrete comb": [(6, (12 * i - 15) / 7, 2 / 7) for i in range(3)]
    + [(1, 2 * i / 7, 1 / 21) for i in (8, 9, 10)],
}
MIXTURES = PAPER | MARRON_WAND
SYNTHETIC = [*MIXTURES, "lognormal"]
# A star marks a substitute for the paper's series.
REAL = {"POWER": "power", "TRAFFIC": "dodgers", "ROBOT*": "robot_dog", "EEG*": "rat_lfp"}

Pdf = Callable[[np.ndarray], np.ndarray]


class Sample(NamedTuple):
    values: np.ndarray
    pdf: Pdf


def draw(name: str, seed: int, length: int = LENGTH) -> Sample:
    random = np.random.default_rng(seed)
    if name == "lognormal":
        return Sample(random.lognormal(size=length), stats.lognorm(1).pdf)
    weights, means, deviations = np.array(MIXTURES[name], float).T
    weights /= weights.sum()
    part = random.choice(len(weights), length, p=weights)
    return Sample(
        random.normal(means[part], deviations[part]),
        lambda x: stats.norm.pdf(x[:, None], means, deviations) @ weights,
    )


def real_series() -> dict[str, np.ndarray]:
    """The first 25,000 readings of each; none without ODDWATCH_DATA."""
    if "ODDWATCH_DATA" not in os.environ:
        return {}
    folder = Path(os.environ["ODDWATCH_DATA"], "density")
    return {
        name: pd.read_csv(folder / f"{file}.csv.gz")["value"].dropna().to_numpy(float)[:LENGTH]
        for name, file in REAL.items()
    }


def queries(values: np.ndarray) -> np.ndarray:
    return np.linspace(values.min(), values.max(), 1000)


def rmse(estimate: np.ndarray, truth: np.ndarray) -> float:
    return float(np.sqrt(np.mean((estimate - truth) ** 2)))
