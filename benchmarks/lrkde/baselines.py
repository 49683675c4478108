"""The paper's sampling and M-Kernel baselines and its offline truth, as that paper describes them.

All use the Epanechnikov kernel, and windows as long as the stream.
"""

import math

import numpy as np
from numba import njit
from scipy.spatial import KDTree

from benchmarks.lrkde.published import epanechnikov, normal_rule

KERNELS = 1000
_SIMPLEX_STEPS = 5000
_GRID = 24  # points at which the M-Kernel's error is integrated
CENTRE, WEIGHT, BANDWIDTH, COST, MERGED_CENTRE, MERGED_BANDWIDTH = range(6)


@njit
def kernel_sum(points, centres, weights, bandwidths):
    density = np.zeros(len(points))
    for i, x in enumerate(points):
        for j in range(len(centres)):
            density[i] += (
                weights[j] / bandwidths[j] * epanechnikov((x - centres[j]) / bandwidths[j])
            )
    return density / weights.sum()


def adaptive_kde(values, points):
    """Eq. 1, with the √n nearest neighbours as the pilot, scaled to the normal rule.

    No neighbour counts as nearer than the data's resolution, or ties would have no bandwidth.
    """
    reach = KDTree(values[:, None]).query(values[:, None], [round(len(values) ** 0.5)])[0][:, 0]
    reach = np.maximum(reach, np.diff(np.unique(values)).min())
    bandwidths = normal_rule(values.std(), len(values)) * reach / np.exp(np.log(reach).mean())
    return kernel_sum(points, values, np.ones(len(values)), bandwidths)


class SequenceSample:
    """A uniform sample of the readings so far, under the normal rule."""

    def __init__(self):
        self.sample, self.seen = np.empty(0), 0
        self.random = np.random.default_rng(0)

    def update(self, values, times):
        free = KERNELS - len(self.sample)
        self.sample = np.append(self.sample, values[:free])
        slots = self.random.integers(self.seen + 1 + np.arange(len(values)))[free:]
        self.sample[slots[slots < KERNELS]] = values[free:][slots < KERNELS]
        self.seen += len(values)

    def pdf(self, points):
        ones = np.ones(len(self.sample))
        return kernel_sum(
            points, self.sample, ones, ones * normal_rule(self.sample.std(), len(ones))
        )


class TimeSample(SequenceSample):
    """A priority sample: each reading draws a priority, and the highest stay."""

    def __init__(self):
        super().__init__()
        self.priorities = np.empty(0)

    def update(self, values, times):
        priorities = np.append(self.priorities, self.random.random(len(values)))
        kept = np.argsort(priorities)[-KERNELS:]
        self.sample, self.priorities = np.append(self.sample, values)[kept], priorities[kept]


@njit
def _least_error(one, two):
    """The least L1 error of one kernel in place of two, and its centre and bandwidth."""
    low = min(one[CENTRE] - one[BANDWIDTH], two[CENTRE] - two[BANDWIDTH])
    high = max(one[CENTRE] + one[BANDWIDTH], two[CENTRE] + two[BANDWIDTH])
    cell, weight = (high - low) / _GRID, one[WEIGHT] + two[WEIGHT]
    grid, pair = low + cell * (np.arange(_GRID) + 0.5), np.zeros(_GRID)
    for k in (one, two):
        for i in range(_GRID):
            pair[i] += k[WEIGHT] / k[BANDWIDTH] * epanechnikov((grid[i] - k[CENTRE]) / k[BANDWIDTH])

    def error(corner):
        """A corner of the simplex is centre + i·bandwidth."""
        if corner.imag <= 0.0:
            return math.inf
        total, inverse = 0.0, 1.0 / corner.imag
        for i in range(_GRID):
            total += abs(
                pair[i] - weight * inverse * epanechnikov((grid[i] - corner.real) * inverse)
            )
        return total * cell

    start = (
        one[WEIGHT] * complex(one[CENTRE], one[BANDWIDTH])
        + two[WEIGHT] * complex(two[CENTRE], two[BANDWIDTH])
    ) / weight
    corners = np.array([start, start + 0.1 * cell, start + 0.1j * cell])
    errors = np.array([error(corners[0]), error(corners[1]), error(corners[2])])
    for _ in range(_SIMPLEX_STEPS):  # Nelder–Mead
        best, worst = errors.argmin(), errors.argmax()
        if best == worst or abs(corners[worst] - corners[best]) < 1e-3 * cell:
            break
        other = 3 - best - worst
        middle = (corners[best] + corners[other]) / 2
        trial = 2 * middle - corners[worst]
        found = error(trial)
        if found < errors[best] and error(2 * trial - middle) < found:
            trial = 2 * trial - middle
        elif found >= errors[other]:
            trial = (middle + (trial if found < errors[worst] else corners[worst])) / 2
            if error(trial) >= min(found, errors[worst]):
                corners[other], errors[other] = middle, error(middle)
                trial = (corners[best] + corners[worst]) / 2
        corners[worst], errors[worst] = trial, error(trial)
    best = errors.argmin()
    return errors[best], corners[best].real, corners[best].imag


@njit
def _price(kernels, size, place):
    """Renew the mergers of the kernel at a place with its two neighbours."""
    for i in range(max(place - 1, 0), min(place + 1, size - 1)):
        kernels[i, COST:] = _least_error(kernels[i], kernels[i + 1])


@njit
def _m_kernel_update(kernels, size, values, bandwidths):
    for value, bandwidth in zip(values, bandwidths):  # noqa: B905
        place = np.searchsorted(kernels[:size, CENTRE], value)
        kernels[place + 1 : size + 1] = kernels[place:size].copy()
        kernels[place, :COST] = value, 1.0, bandwidth
        size += 1
        _price(kernels, size, place)
        if size > KERNELS:
            i = kernels[: size - 1, COST].argmin()
            kernels[i, WEIGHT] += kernels[i + 1, WEIGHT]
            kernels[i, CENTRE], kernels[i, BANDWIDTH] = kernels[i, MERGED_CENTRE:]
            size -= 1
            kernels[i + 1 : size] = kernels[i + 2 : size + 1].copy()
            _price(kernels, size, i)
    return size


class MKernel:
    """Each kernel has its own bandwidth, which starts at the normal rule of the stream so far."""

    def __init__(self):
        self.kernels, self.size, self.sums = np.zeros((KERNELS + 1, 6)), 0, np.zeros(3)

    def update(self, values, times):
        running = self.sums + (values[:, None] ** np.arange(3)).cumsum(0)
        self.sums, (n, total, squares) = running[-1], running.T
        deviations = np.sqrt(np.maximum(squares / n - (total / n) ** 2, 0))
        bandwidths = normal_rule(np.where(deviations > 1e-6, deviations, 1.0), n)
        self.size = _m_kernel_update(self.kernels, self.size, values, bandwidths)

    def pdf(self, points):
        return kernel_sum(points, *self.kernels[: self.size, :COST].T.copy())
