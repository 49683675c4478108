"""Whether a field tells sensors apart, or only describes one.

The rows that share a series are looked at twice: merged, and split by the field's values. Sensors
report at the same moments, or take turns, each at a cadence and a level of its own. A state holds
its value for runs of rows, and splitting by it tears a steady clock and a smooth curve.
"""

from enum import Enum, IntEnum
from functools import cached_property
from typing import NamedTuple

import numpy as np

from oddwatch.consumers.formats.inference.sampled_rows import Mask, combined
from oddwatch.consumers.formats.table import Floats, Indexes

_FEW_STEPS = 12


class Kind(IntEnum):
    """What a field is, by how little evidence it takes to make it part of the key."""

    DEVICE = 0  # called `device` or the like
    ORIGIN = 1  # the Kafka key
    ID = 2  # called something like `machine_id`
    TEXT = 3
    WHOLE = 4
    STATE = 5  # called `status` or the like; or a number that is a fraction, or only 0 and 1


class Verdict(Enum):
    NO = 0
    UNSURE = 1
    YES = 2


class Rows(NamedTuple):
    """In order of arrival."""

    series: Indexes  # equal for rows that share one
    times: Floats  # or their places, if they have no times
    timed: bool
    sources: Indexes  # equal for rows that have the field from one cell, as from their wrapper
    measurements: list[Floats]

    def where(self, chosen: Mask) -> "Rows":
        values = [each[chosen] for each in self.measurements]
        return Rows(
            self.series[chosen], self.times[chosen], self.timed, self.sources[chosen], values
        )


class Walk:
    """The steps from each row to the next of its group, in order of time."""

    def __init__(self, groups: Indexes, times: Floats) -> None:
        order = np.lexsort((times, groups))
        within = groups[order[1:]] == groups[order[:-1]]
        self.starts, self.ends = order[:-1][within], order[1:][within]
        self.gaps = times[self.ends] - times[self.starts]
        self.ties = int((self.gaps == 0).sum())
        self._groups = groups

    def __len__(self) -> int:
        return len(self.gaps)

    @cached_property
    def beats(self) -> tuple[Indexes, Mask]:
        """Rows that end a second gap, and whether it was as long as the one before."""
        ends, gaps = self.ends[self.gaps > 0], self.gaps[self.gaps > 0]
        follows = self._groups[ends[1:]] == self._groups[ends[:-1]]
        alike = np.abs(np.diff(gaps)) <= 0.2 * np.maximum(gaps[1:], gaps[:-1])
        return ends[1:][follows], alike[follows]

    @property
    def steadiness(self) -> float:
        return _mean(self.beats[1])

    @property
    def stumbles(self) -> int:
        return int((~self.beats[1]).sum())

    def movement(self, values: Floats) -> float:
        steps = np.abs(values[self.ends] - values[self.starts])
        return _mean(steps[~np.isnan(steps)], np.nan)


def mixed(series: Indexes, values: Indexes) -> Mask:
    """The rows of series in which the field takes several values."""
    first = np.zeros(series.max() + 1, np.int64)
    first[series] = values
    return np.bincount(series, first[series] != values)[series] > 0


def separates(rows: Rows, values: Indexes, kind: Kind, *, is_named: bool, is_grid: bool) -> Verdict:
    """`is_named` says that the rows already have a key that is known to be a sensor's."""
    chosen = mixed(rows.series, values)
    if not chosen.any() or kind is Kind.DEVICE:
        return _verdict(chosen.any())
    split = _Split(rows.where(chosen), values[chosen])
    if split.repeats < (0.02 if kind <= Kind.TEXT else 0.5):
        return Verdict.NO
    is_short = len(split.merged) < _FEW_STEPS
    if is_named and kind > Kind.ID and is_short and not (kind < Kind.STATE and split.are_plain):
        return Verdict.NO
    if split.coincidence >= (0.5 if kind <= Kind.TEXT else 0.7):
        if kind is Kind.ORIGIN:
            return _verdict(not split.are_copies)
        return _verdict(split.share_moments and (kind <= Kind.TEXT or split.are_few))
    if kind is Kind.ORIGIN and not rows.timed:
        # Partitions are fetched in runs, so the order of arrival says little.
        return _verdict(not split.is_torn)
    if not split.alternate:
        if kind is Kind.STATE or (firsts := split.bursts) is None:
            return Verdict.NO
        rows, values = rows.where(chosen).where(firsts), values[chosen][firsts]
        return separates(rows, values, kind, is_named=True, is_grid=is_grid)
    if split.gains_cadence:
        is_clear = split.merged.steadiness < 0.5 or split.apart >= 0.5
        return _verdict(kind <= Kind.TEXT or (is_clear and not split.is_torn))
    if kind is Kind.STATE or (split.is_torn and not (kind <= Kind.ID and split.rotate)):
        return Verdict.NO
    if split.rotate:
        return _verdict(kind <= Kind.TEXT or split.apart >= 0.5)
    return _in_no_order(split, kind, rows.timed, is_named=is_named, is_grid=is_grid)


def _in_no_order(
    split: "_Split", kind: Kind, timed: bool, *, is_named: bool, is_grid: bool
) -> Verdict:
    """Sensors that report on change have no cadence, so their levels must tell."""
    has_one_clock = timed and split.merged.steadiness > 0.8
    is_long = len(split.merged) >= 5 * _FEW_STEPS
    if split.is_derived:
        return Verdict.NO
    if kind is Kind.WHOLE:
        is_one_table = is_grid and (has_one_clock or not timed)
        are_common = split.is_balanced or (split.is_even and is_long and split.count <= 6)
        return _verdict(split.far_apart >= 0.5 and are_common and not is_one_table)
    if is_named and kind is Kind.TEXT:
        return _verdict(split.far_apart and split.is_even and is_long)
    are_no_blips = split.is_even or kind <= Kind.ID or (split.count > 2 and not has_one_clock)
    if split.apart and are_no_blips and (is_long or not is_named):
        return Verdict.YES
    if is_named:
        return Verdict.NO
    if kind <= Kind.ID and not has_one_clock:
        return Verdict.YES
    may_name = kind <= Kind.ID or (not has_one_clock and is_long)
    return Verdict.UNSURE if may_name and split.is_even else Verdict.NO


def _verdict(is_so: object) -> Verdict:
    return Verdict.YES if is_so else Verdict.NO


class _Split:
    def __init__(self, rows: Rows, values: Indexes) -> None:
        self._rows, self._values = rows, values
        self._groups = groups = combined(rows.series, values)
        self.merged, self._split = Walk(rows.series, rows.times), Walk(groups, rows.times)
        self.count = len(np.unique(values))
        # The rows outside the largest group of their series.
        sizes = np.bincount(groups)
        order = np.lexsort((groups, sizes[groups], rows.series))
        largest = np.zeros(rows.series.max() + 1, np.int64)
        largest[rows.series[order]] = groups[order]
        self._minor = groups != largest[rows.series]
        self._switches = int((values[self.merged.starts] != values[self.merged.ends]).sum())

    @property
    def repeats(self) -> float:
        """The share of moments at which a value comes again. One value alone does not count."""
        walk, sources = self._split, self._rows.sources
        again = (sources[walk.starts] != sources[walk.ends]) & (walk.gaps > 0)
        if again.sum() < 2 or not again[self._minor[walk.ends]].any():
            return 0.0
        return again.sum() / (len(self._values) - walk.ties)

    @property
    def bursts(self) -> Mask | None:
        """The first row of each run, if the values change only after pauses."""
        walk, is_first = self.merged, np.ones(len(self._values), bool)
        stays = self._values[walk.starts] == self._values[walk.ends]
        if self._switches < 6 or not self._rows.timed or not stays.any():
            return None
        is_first[walk.ends[stays]] = False
        is_paused = np.quantile(walk.gaps[~stays], 0.2) > 3 * np.quantile(walk.gaps[stays], 0.8)
        return is_first if is_paused else None

    @property
    def coincidence(self) -> float:
        """The share of the rarer values' moments at which another value comes too."""
        resolved = self.merged.ties - self._split.ties
        return resolved / self._minor_moments if resolved >= 2 else 0.0

    @property
    def are_copies(self) -> bool:
        """Whether the rows of one moment agree, as when two gateways hear one sensor."""
        walk, values = self.merged, next(iter(self._rows.measurements), self._rows.times * 0)
        is_same = values[walk.starts] == values[walk.ends]
        return _mean(is_same[walk.gaps == 0]) > 0.9 > _mean(is_same[walk.gaps > 0])

    @cached_property
    def _moments(self) -> tuple[Indexes, Indexes]:
        """Numbers for each series at each moment, and for each of its values there."""
        moments = np.unique(self._rows.times, return_inverse=True)[1]
        return combined(self._rows.series, moments), combined(self._groups, moments)

    @property
    def share_moments(self) -> bool:
        """Whether the values share out the rows of each moment more evenly than chance would."""
        series, (slots, cells) = self._rows.series, self._moments
        in_slot, in_cell = np.bincount(slots)[slots], np.bincount(cells)[cells]
        share = np.bincount(self._groups)[self._groups] / np.bincount(series)[series]
        by_chance = ((in_slot - 1) * share).sum()
        if by_chance >= _FEW_STEPS and (in_cell - 1).sum() <= 0.3 * by_chance:
            return True
        return _mean(np.abs(in_cell / (in_slot * share) - 1)[self._minor] < 0.2) > 0.85

    @property
    def are_few(self) -> bool:
        """Whether most values are there at once, and are no mere places within a second."""
        series, (slots, cells) = self._rows.series, self._moments
        first = np.unique(cells, return_index=True)[1]
        fullest = np.zeros(series.max() + 1)
        np.maximum.at(fullest, series[first], np.bincount(slots[first])[slots[first]])
        is_regular = self._groups.max() + 1 <= 1.5 * fullest.sum() or self._split.steadiness > 0.8
        return is_regular and not (self.count > 4 and self.is_torn)

    @property
    def alternate(self) -> bool:
        return self._switches >= max(4, 0.75 * self._minor.sum())

    @property
    def are_plain(self) -> bool:
        """Whether a few rows suffice: the values take strict turns, and not by one even clock."""
        has_one_clock = self.merged.steadiness > 0.5 and not self.merged.ties
        is_strict = self._switches == len(self.merged) >= 7 and self._split.steadiness == 1
        return is_strict and self._rows.timed and not has_one_clock

    @property
    def is_even(self) -> bool:
        """No value is so common that the others are only blips."""
        return self._switches >= 0.3 * len(self.merged)

    @cached_property
    def _keep_time(self) -> bool:
        rows, alike = self._split.beats
        own = alike[self._minor[rows]]
        return _mean(own) >= 0.6 and own.sum() >= 0.25 * self._minor_moments

    @cached_property
    def _minor_moments(self) -> int:
        walk = self._split
        return int(self._minor.sum() - (self._minor[walk.ends] & (walk.gaps == 0)).sum())

    @property
    def is_balanced(self) -> bool:
        """Whether each value is about as common as the next, as no measurement's are."""
        sizes = np.bincount(self._groups)
        return bool(sizes.min() >= max(8, 0.4 * sizes.max()))

    @property
    def is_derived(self) -> bool:
        """Whether it only grades a measurement, as `low` and `high` do: in bands that touch."""
        series = self._rows.series
        for each in self._rows.measurements:
            known = np.flatnonzero(np.isfinite(each))
            order = known[np.lexsort((each[known], series[known]))]
            is_edge = (np.diff(series[order]) == 0) & (np.diff(self._groups[order]) != 0)
            if 0 < is_edge.sum() <= 1.1 * self._groups.max():
                room, noise = np.median(np.diff(each[order])[is_edge]), self._split.movement(each)
                if room < 0.5 * noise or (noise == 0 and self.count > 5):
                    return True
        return False

    @property
    def far_apart(self) -> float:
        """The share of measurements that leap by ten times their noise when the value changes."""
        merged, split, found = self.merged, self._split, []
        changes = self._values[merged.starts] != self._values[merged.ends]
        for each in self._rows.measurements:
            leaps = np.abs(each[merged.ends] - each[merged.starts])[changes]
            steps = np.abs(each[split.ends] - each[split.starts])
            leaps, steps = leaps[~np.isnan(leaps)], steps[~np.isnan(steps)]
            if leaps.any() and len(steps):
                found.append(np.median(leaps) > 10 * np.median(steps))
        return _mean(np.array(found))

    @property
    def rotate(self) -> bool:
        return self._keep_time and self._switches >= 0.8 * len(self.merged)

    @property
    def gains_cadence(self) -> bool:
        before, after = self.merged.stumbles, self._split.stumbles
        return self._rows.timed and self._keep_time and after <= min(0.6 * before, before - 3)

    @cached_property
    def _movements(self) -> list[tuple[float, float, float]]:
        """Of each measurement that moves: merged, split, and between any two rows of a series."""
        series = self._rows.series
        shuffled = Walk(series, np.random.default_rng(0).random(len(series)))
        walks = self.merged, self._split, shuffled
        moves = [[walk.movement(each) for walk in walks] for each in self._rows.measurements]
        return [(merged, split, any_two) for merged, split, any_two in moves if merged + split > 0]

    @property
    def apart(self) -> float:
        """The share of measurements that leap between levels, and lie still once split."""
        moves = self._movements
        return _mean(np.array([split < 0.4 * m and m > 0.5 * two for m, split, two in moves]))

    @property
    def is_torn(self) -> bool:
        """Whether the merged rows make smoother curves than the split ones."""
        moves = self._movements
        is_smooth = [split > 1.2 * merged and merged < 0.7 * two for merged, split, two in moves]
        return len(self.merged) >= 12 and not self.apart and any(is_smooth)


def _mean(values: np.ndarray, of_none: float = 0.0) -> float:
    return float(values.mean()) if len(values) else of_none
