"""One estimator: learn a reading, and ask how surprising a value is.

After Boedihardjo, Lu and Chen, "A framework for estimating complex probability density structures
in data streams" (CIKM 2008). It keeps that paper's merged kernels, local regions and time window,
and replaces its merging, partition and bandwidth rules by ones that are free of units.

These queries read the last fit, which lags the readings by up to about 0.6 of the window; `Density`
fits a copy afresh. Tail mass is not a false-alarm rate when readings are correlated. A series that
has held one value only has no scale of its own, and is judged against the size of that value.
"""

import math

import numpy as np

from oddwatch.operators.engine.jit import Record, step
from oddwatch.operators.lrkde.bandwidth import choose_bandwidths
from oddwatch.operators.lrkde.kernels import compact, weigh
from oddwatch.operators.lrkde.layout import WINDOW_PANES, density_dtype, workspace
from oddwatch.operators.lrkde.lookup import (
    MAX_SURPRISE,
    SPACING,
    fill_density,
    fill_scores,
    locate,
    place_nodes,
)
from oddwatch.operators.lrkde.panes import open_pane
from oddwatch.operators.lrkde.points import split_points

__all__ = ["cdf", "clear", "density_dtype", "learn", "quantile", "surprise", "weight"]

# Magnitudes are held within these, so that squared distances neither overflow nor vanish.
_LARGEST, _SMALLEST = 1e100, 1e-100
_RARE = 4.6  # a tail mass of 1%
_ALARM = 8.0
_NOVEL_MARGIN = 2.03
_DEBT_PER_KERNEL = 2  # readings that pay for an early refit
_DEBT_LIMIT = 6  # times max_kernels


@step
def bounded(value: float) -> float:
    return 0.0 if abs(value) < _SMALLEST else min(max(value, -_LARGEST), _LARGEST)


@step
def surprise(kde: Record, value: float) -> float:
    """−ln of the mass at densities no higher than this value's. It is 0 for an empty model."""
    nodes, x, table = kde["nodes"], kde["x"], kde["surprise"]
    result = MAX_SURPRISE
    if nodes > 0:
        i = locate(kde, value)
        if value < kde["pivot"][0]:
            result = table[0] + (x[0] - value) / kde["tail_scale"][0]
        elif i >= nodes - 1:
            result = table[nodes - 1] + (value - x[nodes - 1]) / kde["tail_scale"][1]
        else:
            part = (value - x[i]) / (x[i + 1] - x[i])
            result = (1.0 - part) * table[i] + part * table[i + 1]
    elif kde["points"] == 0:
        return 0.0
    for j in range(kde["points"]):
        # Just off a point mass a value is one never seen, and from there the tail begins.
        away = abs(value - kde["point"][j]) / kde["point_scale"][j]
        result = min(result, kde["novel"] + away if away > 0.0 else kde["point_surprise"][j])
    return result if result < MAX_SURPRISE else MAX_SURPRISE


@step
def upkeep(kde: Record, work: Record, pane_time: float, refit: bool | np.bool_) -> None:
    """Empty the buffer, and refit if asked to or if the fit is old.

    A `pane_time` after the last scheduled pane opened schedules one, and moves the clock there.
    Callers pass no literal for `refit`, since each literal would compile all of this again.
    """
    buffer = kde["buffer"]
    if kde["phase"] < 1 << 24:
        # The first ups and downs differ between series, and do not depend on units.
        for i in range(1, kde["buffered"]):
            if kde["phase"] < 1 << 24:
                kde["phase"] = 2 * kde["phase"] + (buffer[i] > buffer[i - 1])
    weigh(kde, work)
    compact(kde, work, 0)
    scheduled = pane_time > kde["pane_opened"]
    open_pane(kde, pane_time if scheduled else kde["clock"], scheduled)
    if scheduled:
        kde["clock"] = kde["pane_opened"] = pane_time
        weigh(kde, work)
    aged = kde["clock"] - kde["fitted_clock"] > 0.6 * kde["window"]
    if not (refit or aged or kde["weight"] < 0.5 * kde["fitted_weight"]):
        return

    total = kde["weight"]
    split_points(kde, work)
    kde["nodes"] = work["regions"] = 0
    if work["smooth"] > 0:
        choose_bandwidths(kde, work)
        spacing = SPACING
        while not place_nodes(kde, work, spacing):
            spacing *= 1.3
        fill_density(kde, work)
        fill_scores(kde, work)
    kde["fitted_weight"], kde["fitted_clock"] = total, kde["clock"]
    kde["novel"], kde["alarm"] = math.log(total + 1.0), 0.0
    stagger = 0.75 + (kde["phase"] % 101) / 202.0
    kde["due"] = int(stagger * max(0.25 * total, min(0.7 * total, 10.0 * len(buffer)))) + 1


@step
def learn(kde: Record, value: float, time: float, window: float) -> None:
    """Add a reading, and forget those more than `window` before the latest time seen.

    A reading from the past counts as one from the present. One with a NaN value or a time that
    is not finite is ignored.
    """
    if math.isnan(value) or not math.isfinite(time):
        return
    value = bounded(value)
    kde["window"] = window
    if kde["kernels"] == 0 and kde["buffered"] == 0:
        kde["clock"] = kde["pane_opened"] = kde["fitted_clock"] = kde["started"] = time
        for pane in range(len(kde["pane_first"])):
            kde["pane_first"][pane] = kde["pane_last"][pane] = time
    now = max(time, kde["clock"])
    if now - kde["pane_opened"] >= window / WINDOW_PANES:
        upkeep(kde, workspace(kde), now, np.bool_(False))
    kde["clock"] = now

    score = surprise(kde, value)
    if kde["nodes"] == 0 and kde["points"] == 1 and value != kde["point"][0]:
        kde["alarm"] = _ALARM  # a constant's scores depend on units, and refits must not
    elif score > _RARE:
        kde["alarm"] += _ALARM if score > kde["novel"] + _NOVEL_MARGIN else 1.0
    else:
        kde["alarm"] = max(kde["alarm"] - 1.0 / 32.0, 0.0)
    kde["buffer"][kde["buffered"]] = value
    kde["buffered"] += 1
    kde["due"] -= 1
    kde["debt"] -= kde["debt"] > 0

    # Early refits are rationed, or a ramp would ask for one at every reading.
    room = len(kde["buffer"])
    early = kde["alarm"] >= _ALARM and kde["debt"] < _DEBT_LIMIT * room
    refit = early or kde["due"] <= 0
    if refit or kde["buffered"] == room:
        if early:
            kde["debt"] += _DEBT_PER_KERNEL * kde["kernels"]
        upkeep(kde, workspace(kde), kde["pane_opened"], refit)


@step
def weight(kde: Record) -> float:
    """How many readings the window holds. Old ones are taken off a few at a time."""
    return kde["weight"] + kde["buffered"]


@step
def _tilt(kde: Record, i: int) -> float:
    """Between nodes i and i + 1, the part of the mass below a part t is t + tilt·t·(t − 1)."""
    x, mass = kde["x"], kde["node_mass"]
    low = mass[i] / (x[i + 1] - x[i - 1]) if mass[i] > 0.0 else 0.0
    high = mass[i + 1] / (x[i + 2] - x[i]) if mass[i + 1] > 0.0 else 0.0
    return (high - low) / (high + low) if high + low > 0.0 else 0.0


@step
def cdf(kde: Record, value: float) -> float:
    """The mass at or below a value. It is 0 for an empty model."""
    x, cumulative, mass = kde["x"], kde["cumulative"], 0.0
    if kde["nodes"] > 0 and value > x[0]:
        i = min(locate(kde, value), kde["nodes"] - 1)
        mass += cumulative[i]
        if i < kde["nodes"] - 1:
            t = (value - x[i]) / (x[i + 1] - x[i])
            mass += (cumulative[i + 1] - mass) * (t + _tilt(kde, i) * t * (t - 1.0))
    for j in range(kde["points"]):
        if kde["point"][j] <= value:
            mass += kde["point_mass"][j]
    return min(mass, 1.0)


@step
def quantile(kde: Record, p: float) -> float:
    """The lowest value with mass p at or below it. It is NaN for an empty model."""
    x, cumulative, nodes = kde["x"], kde["cumulative"], kde["nodes"]
    smooth, floor = p, -math.inf
    for j in range(kde["points"]):
        point, mass = kde["point"][j], kde["point_mass"][j]
        upto = cdf(kde, point)
        if p > upto:
            smooth, floor = smooth - mass, point
        elif p >= upto - mass or nodes == 0:
            return point
    if nodes == 0:
        return floor if kde["points"] else math.nan
    smooth = min(smooth, cumulative[nodes - 1] * 1.0)
    i, stop = 0, nodes - 1
    while stop - i > 1:
        middle = (i + stop) >> 1
        if cumulative[middle] < smooth:
            i = middle
        else:
            stop = middle
    below = cumulative[i] * 1.0
    t = 0.0
    if smooth > below:
        part, tilt = (smooth - below) / (cumulative[i + 1] - below), _tilt(kde, i)
        t = 2.0 * part / (1.0 - tilt + math.sqrt(abs((1.0 - tilt) ** 2 + 4.0 * tilt * part)))
    return max(floor, x[i] + min(t, 1.0) * (x[i + 1] - x[i]))


@step
def clear(kde: Record) -> None:
    """Forget everything."""
    kde["weight"] = kde["fitted_weight"] = kde["alarm"] = kde["novel"] = 0.0
    kde["buffered"] = kde["kernels"] = kde["nodes"] = kde["points"] = 0
    kde["due"] = kde["debt"] = kde["phase"] = 0
