"""Generated faults. Each function changes values in place, and says in which rows."""

from collections.abc import Callable
from functools import partial

import numpy as np

from training import signals
from training.signals import DAY, Array, log_uniform

Span = tuple[int, int]  # the first and last row in which an alarm is right
Scene = tuple[Array, Array, list[Span]]
Random = np.random.Generator
AFTER = 2  # rows


def plant_among(times: Array, values: Array, rng: Random) -> list[Span]:
    """Faults all through a real series, each beyond nearly all that it does by itself."""
    moves = np.abs(np.diff(values))
    rare_move, extent = np.percentile(moves, 99.9), np.ptp(np.percentile(values, [0.5, 99.5]))
    longest_run = int(np.diff(np.flatnonzero(np.r_[True, moves > 0, True])).max())
    spans, at = [], int(rng.integers(600, 2000))
    while at < len(values) - 600 and rare_move > 0:
        kind, length, side = rng.integers(7), int(rng.integers(20, 140)), rng.choice([-1, 1])
        size = log_uniform(rng, 1.0, 2.5) * (1 if rng.random() < 0.85 else 5)
        if kind == 0:
            length = int(rng.integers(1, 5))
        if kind <= 1:
            values[at : at + length] += side * 1.4 * size * rare_move
        elif kind == 2:
            values[at : at + length] += 0.55 * size * rare_move * rng.standard_normal(length)
        elif kind == 3:
            values[at : at + length] += side * 0.95 * size**0.5 * extent * np.hanning(length)
        elif kind == 4:
            rise = np.linspace(0, 1, length)[:: rng.choice([-1, 1])] ** rng.choice([1, 3])
            values[at : at + length] += side * 0.7 * size**0.5 * extent * rise
        elif longest_run < 120:
            length += 3 * longest_run
            values[at : at + length] = values[at - 1]
        else:
            continue
        spans.append((at, at + length - 1 + AFTER))
        at += length + int(rng.integers(500, 1900))
    return spans


def batter(values: Array, rng: Random) -> Span:
    """One violent fault early on."""
    at, length = int(rng.integers(400, 950)), int(rng.integers(10, 150))
    shape = (rng.random(length), rng.standard_normal(length), np.ones(length))[rng.integers(3)]
    values[at : at + length] += (
        rng.choice([-1, 1]) * log_uniform(rng, 3, 100) * np.ptp(values) * shape
    )
    return at, at + length - 1 + AFTER


def _background(rng: Random, readings: int, *families: str) -> tuple[Array, Array, float]:
    family = str(rng.choice(families or ["normal", "Poisson", "AR(1)", *["daily cycle"] * 2]))
    cadence = float(rng.choice([300, 300, 10, 1, 1]))
    times, values = signals.healthy(
        family, readings, cadence, int(rng.integers(signals.TRAINING_SEEDS))
    )
    return times, values, float(values.std()) if family == "Poisson" else 1.0


def _textbook(fault: str, rng: Random) -> Scene:
    times, values, sigma = _background(rng, 6000)
    if rng.random() < 0.2:
        values[rng.integers(140, size=3)] = -9999
    spans = []
    for at in range(int(rng.integers(500, 1300)), 5800, int(rng.integers(700, 1300))):
        signals.plant(fault, values, at, sigma * log_uniform(rng, 0.9, 1.5), rng)
        spans.append((at, at + AFTER + (fault != "spike") * (signals.FAULT_READINGS - 1)))
    return times, values, spans


def _missing_peak(rng: Random) -> Scene:
    per_day = int(rng.choice([48, 96, 288]))
    times = 1.7e9 + DAY / per_day * np.arange(24 * per_day)
    hours = (np.arange(len(times)) / per_day + 0.25) % 1 * 24
    peak = np.clip(rng.choice([1, 3, 50]) * (np.cos((hours - 18) * np.pi / 12) - 0.2), 0, 1)
    spans = [(day * per_day + per_day // 4, day * per_day + 3 * per_day // 4) for day in (11, 20)]
    for first, last in spans:
        peak[first:last] *= rng.uniform(0, 0.5)
    return times, log_uniform(rng, 12, 60) * peak + rng.standard_normal(len(times)), spans


def _wrong_order(rng: Random) -> Scene:
    values, at = signals.regimes(rng, cycles=60, swapped=int(rng.integers(25, 55)))
    return 1.7e9 + rng.choice([1, 300]) * np.arange(float(len(values))), values, [(at, at + 90)]


def _misshapen(rng: Random) -> Scene:
    values, at = signals.misshapen(rng, str(rng.choice(list(signals.SHAPE_FAULTS))))
    spans = [(at, at + signals.FAULT_READINGS + 30)]
    return 1.7e9 + rng.choice([1, 300]) * np.arange(float(len(values))), values, spans


def _odd_beat(rng: Random) -> Scene:
    """Any waveform, with a part of one beat changed."""
    period, count, spans = log_uniform(rng, 15, 300), 9000, []
    values = signals.waveform(rng, count, period)
    for at in np.array([1800, 4500, 7000]) + rng.integers(1200, size=3):
        length = int(max(8, period * rng.uniform(0.2, 1.5)))
        part, steps = values[at : at + length], np.arange(length)
        changed = (
            part[::-1],
            np.linspace(part[0], part[-1], length),
            part.mean() + rng.choice([-1, 0.4, 1.8]) * (part - part.mean()),
            np.interp(at + rng.choice([0.5, 2]) * steps, np.arange(count), values),
            part + rng.choice([-1, 1]) * np.hanning(length),
        )[rng.integers(5)]
        change = np.minimum(3 * np.hanning(length), 1) * (changed - part)
        if np.mean(change**2) > 0.25:
            part += change
            spans.append((int(at), int(at) + length + 30))
    return 1.7e9 + rng.choice([60.0, 300.0]) * np.arange(count), values, spans


def _recurring(rng: Random) -> Scene:
    """Plain spikes, again and again, that keep no timetable."""
    times, values, sigma = _background(rng, 9000)
    rows = 400 + np.cumsum(rng.uniform(0.5, 1.5, 60) * log_uniform(rng, 100, 400)).astype(int)
    rows = rows[rows < len(values) - AFTER]
    values[rows] += rng.choice([-1, 1]) * log_uniform(rng, 11, 40) * sigma
    return times, values, [(at, at + AFTER) for at in rows.tolist()]


def _clock_change(rng: Random) -> Scene:
    """No fault: a load keeps local hours, and the clocks go forward or back."""
    times = 1.7e9 + rng.choice([60, 300, 300, 900]) * np.arange(8000.0)
    local = times + rng.choice([-3600, 3600]) * (np.arange(8000) > rng.integers(3000, 6000))
    on = (local - rng.uniform(0, DAY)) % DAY < rng.uniform(6, 14) * 3600
    return times, log_uniform(rng, 10, 100) * on + rng.standard_normal(8000), []


def _huge(rng: Random) -> Scene:
    """A reading or a few far beyond the range, in any series of any age."""
    times, values, _ = _background(rng, 2500, *signals.TEXTBOOK, *signals.AWKWARD)
    if rng.random() < 0.3:  # a cycle with no noise
        values = np.resize(rng.standard_normal(rng.integers(2, 40)).cumsum(), len(values))
    at, length = int(rng.integers(300, 2400)), int(rng.choice([1, 1, 3, 30]))
    values[at : at + length] += rng.choice([-1, 1]) * log_uniform(rng, 2, 1000) * np.ptp(values)
    return times, values, [(at, at + length - 1 + AFTER)]


def _goes_quiet(rng: Random) -> Scene:
    times, values, _ = _background(rng, 5000, "normal", "AR(1)", "Poisson")
    spans = [(at, at + int(rng.integers(80, 200))) for at in (1500, 3700)]
    for first, last in spans:
        part = values[first : last - AFTER]
        part[:] = values.mean() + log_uniform(rng, 0.01, 0.12) * (part - values.mean())
    return times, values, spans


def _chatter(rng: Random) -> Scene:
    """A switch or a pulse that comes far more often than it used to."""
    changes = rng.random(5000) < log_uniform(rng, 0.004, 0.02)
    spans = [(at, at + int(rng.integers(50, 150))) for at in (2000, 4000)]
    for first, last in spans:
        changes[first : last - AFTER] = rng.random(last - AFTER - first) < rng.uniform(0.25, 0.6)
    values = np.cumsum(changes) % 2 if rng.random() < 0.6 else changes
    noise = rng.choice([0, 0, 0.02]) * rng.standard_normal(5000)
    return 1.7e9 + 300.0 * np.arange(5000), values + noise, spans


# By group and family: how to make one, and how many.
SCENES: dict[tuple[str, str], tuple[Callable[[Random], Scene], int]] = {
    ("certain", "spike"): (partial(_textbook, "spike"), 140),
    ("certain", "shift"): (partial(_textbook, "shift"), 160),
    ("certain", "spread"): (partial(_textbook, "spread"), 100),
    ("certain", "stuck"): (partial(_textbook, "stuck"), 32),
    ("certain", "recurring"): (_recurring, 24),
    ("certain", "huge"): (_huge, 300),
    ("faulty", "goes quiet"): (_goes_quiet, 24),
    ("faulty", "chatter"): (_chatter, 32),
    ("faulty", "missing peak"): (_missing_peak, 32),
    ("faulty", "wrong order"): (_wrong_order, 48),
    ("faulty", "misshapen"): (_misshapen, 60),
    ("faulty", "clock change"): (_clock_change, 48),
    ("waveform", "odd beat"): (_odd_beat, 160),
}


def _related(rng: Random, fields: int, count: int) -> tuple[Array, Array]:
    """The first two fields follow one cause, as may others."""
    times = 1.7e9 + rng.choice([1, 60, 300]) * np.arange(float(count))
    causes = np.column_stack(
        [signals.autoregressive(rng, times, rng.choice([0.01, 0.8, 0.97])) for _ in range(fields)]
    )
    follows = np.r_[0, 0, rng.integers(fields, size=fields - 2)]
    return times, causes[:, follows] + log_uniform(rng, 0.03, 0.2) * rng.standard_normal(
        causes.shape
    )


def _parting(rng: Random) -> Scene:
    times, values = _related(rng, int(rng.choice([2, 2, 3, 6, 12])), 5000)
    spans = [
        (at, at + int(rng.integers(15, 80)))
        for at in range(int(rng.integers(700, 1500)), 4800, 1100)
    ]
    for first, last in spans:
        part = values[first : last - AFTER, 1]
        part[:] = -part if rng.random() < 0.5 else values[first - 500 : last - AFTER - 500, 1]
    return times, values, spans


def _wrong_stage(rng: Random) -> Scene:
    """Each field goes through its usual levels, but the key takes two of its stages in turn."""
    corners = np.array([[0, 0], [10, 0], [10, 10], [0, 10]])
    order, swapped = np.tile(np.arange(4), (60, 1)), int(rng.integers(25, 55))
    order[swapped, 1:] = 3, 2, 1
    stays = rng.integers(10, 30, order.size)
    values = np.repeat(corners[order.ravel()], stays, axis=0)
    at = int(stays[: 4 * swapped + 1].sum())
    times = 1.7e9 + rng.choice([1, 300]) * np.arange(float(len(values)))
    return times, values + rng.normal(0, 0.5, values.shape), [(at, at + 100)]


def _unrelated(rng: Random) -> Scene:
    cadence, names = (
        float(rng.choice([60, 300])),
        rng.choice([*signals.TEXTBOOK], rng.integers(2, 9)),
    )
    columns = [
        signals.healthy(name, 6000, cadence, int(rng.integers(signals.TRAINING_SEEDS)))
        for name in names
    ]
    return columns[0][0], np.column_stack([values for _, values in columns]), []


KEY_SCENES: dict[str, Callable[[Random], Scene]] = {
    "parting": _parting,
    "wrong stage": _wrong_stage,
    "related": lambda rng: (*_related(rng, int(rng.integers(2, 9)), 6000), []),
    "unrelated": _unrelated,
}
