"""How much of the NAB score is luck, and how much is owed to the choice of constants."""

import re
from collections.abc import Sequence

import numpy as np

from benchmarks.detection import detectors, public
from benchmarks.detection.public import Labelled
from benchmarks.detection.signals import Array
from oddwatch.operators import series, stuck
from oddwatch.operators.views import chance, cycles, extremes, forecast, model, scoring

STARTS = 8
MAX_SKIPPED_SHARE = 0.05  # of a series' rows; NAB scores none of the first 15%
MAX_SKIPPED_ROWS = 375
SPREAD = 0.25  # the deviation of the logarithm of a constant

# Every constant that was set with NAB in view and can be scaled.
CONSTANTS = {
    model: "PROBATION RANK_EDGE HALF_LIFE_WINDOWS LESSON_WINDOWS HEAVY",
    cycles: "STRONG MIN_EVIDENCE",
    extremes: "TAUGHT_RANGES DISTANCE_DISCOUNT",
    scoring: "SLOW RANGE_NATS DENSITY_DISCOUNT CHANCE_DISCOUNT ALONE_DISCOUNT WILD_DISCOUNT "
    "WILD_BURST_DISCOUNT PROBATION_NATS UNSEEN_DAY_NATS UNSEEN_DAYS NEAR_EDGE HOLD_SQUARE "
    "HOLD_NATS",
    chance: "MAX_GROWTH MIN_SIGMA SAMPLES_A_FREEDOM SLACK ADAPTATION UNRULY DEFIED",
    forecast: "LEVEL_READINGS FIT_READINGS REACH FAST SLOW",
    series: "BRIEF MARGINAL TAUGHT_READINGS YOUNG_HABIT",
    stuck: "LONGEST_RUNS",
}
# NAB's own folders, by the names of their files.
FAMILIES = {
    "artificial": "art_",
    "advertising": "exchange",
    "tweets": "Twitter",
    "traffic": "TravelTime|occupancy|speed",
    "known cause": ".*(failure|misconfiguration|nyc_taxi|rogue_agent)",
    "cloud servers": "",
}


def redraw_constants(seed: int) -> None:
    """Call it before anything is compiled."""
    rng = np.random.default_rng(seed)
    for module, names in CONSTANTS.items():
        for name in names.split():
            setattr(module, name, getattr(module, name) * float(rng.lognormal(0, SPREAD)))


def earned_from_other_starts(corpus: Sequence[Labelled]) -> Array:
    """A row for each start: watching begins a little later, and the clock is up to an hour off."""
    rng, gains = np.random.default_rng(0), np.zeros((STARTS, len(corpus)))
    for start, place in np.ndindex(gains.shape):
        _, times, values, _ = labelled = corpus[place]
        skipped = rng.integers(min(MAX_SKIPPED_SHARE * len(times), MAX_SKIPPED_ROWS))
        alert = detectors.alerts(times[skipped:] + rng.uniform(0, 3600), values[skipped:])
        gains[start, place] = public.earned(labelled, np.pad(alert, (skipped, 0)))
    return gains


def family(labelled: Labelled) -> str:
    return next(name for name, files in FAMILIES.items() if re.match(files, labelled.path.name))


def held_out(corpus: Sequence[Labelled], gains: Array) -> Array:
    """What each series earns with the draw (a row) that did best on all the other families."""
    families = np.array([family(labelled) for labelled in corpus])
    best = [gains[:, families != own].sum(axis=1).argmax() for own in families]
    return gains[best, np.arange(len(corpus))]
