"""python -m benchmarks.lrkde

The default LRKDE against its targets. It takes about three minutes.
"""

import time

import msgspec
import numpy as np

from benchmarks.lrkde import data
from benchmarks.lrkde.contenders import BY_WEIGHT, CONTENDERS, ISJ, OURS, PUBLISHED, follow
from benchmarks.tables import header, row
from oddwatch import LRKDE, Detector

SEEDS, UNIT_SEEDS = range(10), range(1000, 1030)


def fitted(values, times=None, window=None):
    kde = LRKDE(window)
    kde.update(values, times)
    return kde


def measure(contender, name):
    """The mean error and upkeep time at the end of the stream."""
    runs = []
    for seed in SEEDS:
        values, pdf = data.draw(name, seed)
        runs += follow(contender, values, {len(values): pdf(data.queries(values))})
    return np.mean([(run.error, run.upkeep_seconds) for run in runs], 0)


def least_seconds(job):
    def once():
        began = time.thread_time()
        job()
        return time.thread_time() - began

    return min(once() for _ in range(7))


def accuracy():
    header("RMSE × 1000", OURS, ISJ, "Ratio")
    ratios = []
    for name in data.SYNTHETIC:
        ours, theirs = (1e3 * measure(contender, name)[0] for contender in (OURS, ISJ))
        ratios.append(ours / theirs)
        row(name, f"{ours:.2f}", f"{theirs:.2f}", f"{ratios[-1]:.2f}")
    print(f"\nThe ratio is {np.mean(ratios):.2f} on average, and {max(ratios):.2f} at worst.")


def against_the_paper():
    header("Against", "On", "Error", "Speed", "Memory")
    for rival in (PUBLISHED, BY_WEIGHT):
        memory = LRKDE().nbytes / CONTENDERS[rival]().nbytes
        for name in data.PAPER:
            error, upkeep = measure(OURS, name) / measure(rival, name)
            row(rival, name, f"{error:.2f}", f"{1 / upkeep:.0f}×", f"{memory:.2f}")


def move(values, window, scale, shift):
    """The most by which other units change the density, as a share of its peak."""
    times, queries = np.arange(len(values)), data.queries(values)
    density = fitted(values, times, window).pdf(queries)
    moved = fitted(values * scale + shift, times, window).pdf(queries * scale + shift)
    return abs(moved * scale - density).max() / density.max()


def units():
    changes = {"× 10⁻⁶": (1e-6, 0), "× 10⁶": (1e6, 0), "+ 10⁹": (1, 1e9)}
    streams = [data.draw(name, seed).values for name in data.SYNTHETIC for seed in UNIT_SEEDS]
    header(f"Streams of {len(streams)} that move by over 0.1% (the most)", *changes)
    for label, window, decimals in (
        ("No window", None, None),
        ("No window, two decimals", None, 2),
        ("Window of 8,000", 8000, None),
        ("Window of 2,000, two decimals", 2000, 2),
        ("Window of 500", 500, None),
    ):
        given = [values.round(decimals) if decimals else values for values in streams]
        moves = np.array([[move(v, window, *change) for v in given] for change in changes.values()])
        row(label, *(f"{(each > 1e-3).sum()} ({each.max():.2%})" for each in moves))


def staleness():
    header("Window, in readings", "Arrivals", "Most stale mass after 1.125 windows")
    random = np.random.default_rng(0)
    for window in (200, 8000):
        for arrivals, gaps in (("even", np.ones), ("Poisson", random.standard_exponential)):
            stale = []
            for change in random.uniform(2, 3, 100) * window:
                times = gaps(5 * window).cumsum()
                times = times[times <= change + 1.125 * window]
                values = random.normal(size=len(times)) + 12 * (times > change)
                stale.append(fitted(values, times, window).cdf(6))
            row(window, arrivals, f"{max(stale):.2%}")


def spurious_modes():
    lengths = (100, 1000, 25_000)
    header("Streams of 100 with a second mode", *map(str, lengths))
    random = np.random.default_rng(0)
    for name, sampler in {
        "normal": random.standard_normal,
        "uniform": random.random,
        "exponential": random.standard_exponential,
        "Cauchy": random.standard_cauchy,
        "normal, rounded to 0.1": lambda n: random.standard_normal(n).round(1),
        "normal, rounded to 0.03": lambda n: (random.standard_normal(n) / 0.03).round(),
        "Poisson, mean 4": lambda n: random.poisson(4, n),
    }.items():
        row(name, *(sum(len(fitted(sampler(n)).modes()) > 1 for _ in range(100)) for n in lengths))


def speed():
    header("Score and update", "Window, in readings", "ns a reading")
    times = np.arange(200_000.0)
    for name, values in (("MIX8", data.draw("MIX8", 0, len(times)).values), ("ramp", times)):
        for window in (25_000, 8000, 2000, 200):
            seconds = least_seconds(lambda v=values, w=window: LRKDE(w).score_and_update(v, times))
            row(name, window, round(1e9 * seconds / len(times)))

    detector = Detector()
    detector.update("key", 300 * times[:20_000], data.draw("MIX8", 0, 20_000).values)
    size = len(msgspec.json.encode(detector.summary("key")))
    seconds = least_seconds(lambda: [detector.summary("key") for _ in range(100)]) / 100
    print(f"\nThe worker's summary of MIX8 takes {1e6 * seconds:.0f} µs and {size:,} bytes.")


if __name__ == "__main__":
    for part in (accuracy, against_the_paper, units, staleness, spurious_modes, speed):
        part()
