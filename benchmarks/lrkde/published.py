"""LR-KDE as published, in Section 4 of Boedihardjo, Lu and Chen (CIKM 2008).

It is compiled, so that its speed can be compared. The paper leaves three things open:

- A merged centre is the weighted mean, which minimises the L2 error of close kernels.
- The pair to merge is the cheapest within any bin.
- The lists are arrays, searched and shifted in linear time.
"""

import math

import numpy as np
from numba import boolean, float64, from_dtype, int32, int64, njit
from numba.experimental import jitclass

MU = 1.0
KERNEL = np.dtype(
    [(name, "f8") for name in ("centre", "weight", "arrival", "span", "merge_cost")], align=True
)
# A bin vector is a row of these sums. Its kernels are the next COUNT of the kernel set.
COUNT, SS, WS, WSS, WCS, WCSS, SP = range(7)


@njit
def epanechnikov(z):
    return 0.75 * max(1.0 - z * z, 0.0)


@njit
def normal_rule(deviation, n):
    return math.sqrt(5.0) * deviation * n**-0.2


@njit
def _overlap(d):
    """∫ K(z)·K(z − d) dz."""
    rest = max(2.0 - d, 0.0)
    return 3.0 / 160.0 * rest * rest * rest * (d * d + 6.0 * d + 4.0)


@njit
def merge_error(w1, w2, apart, h):
    """The L2 error of replacing two kernels by one at their weighted mean."""
    if h == 0.0:
        return 0.0
    w, d = w1 + w2, apart / h
    alone = (w1 * w1 + w2 * w2 + w * w) * _overlap(0.0) + 2.0 * w1 * w2 * _overlap(d)
    return h * (alone - 2.0 * w * (w1 * _overlap(d * w2 / w) + w2 * _overlap(d * w1 / w)))


@njit
def objective(b, low, high):
    """A bin's term of eq. 4, from its vector and its outermost centres."""
    n = b[COUNT]
    if n < 2:
        return 0.0
    squared_gaps = 2.0 * (b[SS] - b[SP]) - low * low - high * high
    distance_variance = squared_gaps / (n - 1) - ((high - low) / (n - 1)) ** 2
    return n * (distance_variance + MU * (b[WSS] / n - (b[WS] / n) ** 2))


@njit
def _move(items, source, target):
    """Move one item of a list, and shift those between."""
    item = items[source]
    for i in range(source, target):
        items[i] = items[i + 1]
    for i in range(source, target, -1):
        items[i] = items[i - 1]
    items[target] = item


@jitclass(
    {
        "kernels": from_dtype(KERNEL)[::1],
        "kernel_set": int32[::1],
        "time_list": int32[::1],
        "bins": float64[:, ::1],
        "size": int64,
        "bin_count": int64,
        "window": float64,
        "n_is_weight": boolean,
    }
)
class Published:
    """With `n_is_weight`, the normal rule counts a bin's readings rather than its kernels."""

    def __init__(self, max_kernels, max_bins, window, n_is_weight):
        self.kernels = np.zeros(max_kernels + 1, KERNEL)
        # Numbers of kernels: by centre, with the unused ones last; and by arrival.
        self.kernel_set = np.arange(max_kernels + 1).astype(np.int32)
        self.time_list = np.zeros(max_kernels + 1, np.int32)
        self.bins = np.zeros((max_bins + 1, 7))
        self.size = self.bin_count = 0
        self.window, self.n_is_weight = window, n_is_weight

    @property
    def nbytes(self):
        lists = self.kernel_set.nbytes + self.time_list.nbytes
        return self.kernels.nbytes + lists + self.bins.nbytes

    def at(self, place):
        return self.kernels[self.kernel_set[place]]

    def extent(self, b):
        """The places in the kernel set at which bin b starts and stops."""
        start = int(self.bins[:b, COUNT].sum())
        return start, start + int(self.bins[b, COUNT])

    def ends(self, b):
        start, stop = self.extent(b)
        return self.at(start).centre, self.at(stop - 1).centre

    def bin_of(self, place):
        b = 0
        while self.extent(b)[1] <= place:
            b += 1
        return b

    def bandwidth(self, b):
        v = self.bins[b]
        variance = max(v[WCSS] / v[WS] - (v[WCS] / v[WS]) ** 2, 0.0)
        return normal_rule(math.sqrt(variance), v[WS] if self.n_is_weight else v[COUNT])

    def update(self, values, times):
        for i in range(len(values)):
            self.expire(times[i] - self.window)
            b = self.insert(values[i], times[i])
            self.price(b)
            if self.size == len(self.kernels):
                self.merge_kernels()

    def pdf(self, points):
        """A bin with one distinct value has no bandwidth, and adds nothing."""
        density = np.zeros(len(points))
        for i, x in enumerate(points):
            for b in range(self.bin_count):
                (low, high), h = self.ends(b), self.bandwidth(b)
                if h > 0.0 and low - h <= x <= high + h:
                    start, stop = self.extent(b)
                    for place in range(start, stop):
                        kernel = self.at(place)
                        if abs(x - kernel.centre) < h:
                            density[i] += kernel.weight / h * epanechnikov((x - kernel.centre) / h)
        return density / self.bins[: self.bin_count, WS].sum()

    # Section 4.2: local regions.

    def account(self, b, place, sign):
        """Add the kernel at a place to the sums of bin b, or take it off. COUNT includes it."""
        v, x, w = self.bins[b], self.at(place).centre, self.at(place).weight
        start, stop = self.extent(b)
        before = self.at(place - 1).centre if place > start else 0.0
        after = self.at(place + 1).centre if place + 1 < stop else 0.0
        v[SS] += sign * x * x
        v[WS] += sign * w
        v[WSS] += sign * w * w
        v[WCS] += sign * w * x
        v[WCSS] += sign * w * x * x
        v[SP] += sign * (before * x + x * after - before * after)

    def insert(self, x, time):
        """Add a kernel to the bin that holds x, or to a new one. Return its bin."""
        b = 0
        while b < self.bin_count and self.ends(b)[1] < x:
            b += 1
        if b == self.bin_count or x < self.ends(b)[0]:
            self.bins[b + 1 :] = self.bins[b:-1].copy()
            self.bins[b] = 0.0
            self.bin_count += 1
        place, stop = self.extent(b)
        while place < stop and self.at(place).centre < x:
            place += 1
        self.add(b, place, x, 1.0, time, 0.0)
        if self.bin_count == len(self.bins):
            self.merge_bins()
        return self.bin_of(place)

    def bin_sum(self, b):
        """Eq. 5: the vector of bins b and b + 1 together."""
        vector = self.bins[b] + self.bins[b + 1]
        vector[SP] += self.ends(b)[1] * self.ends(b + 1)[0]
        return vector

    def merge_bins(self):
        rise = np.empty(self.bin_count - 1)
        for b in range(len(rise)):
            (low, left), (right, high) = self.ends(b), self.ends(b + 1)
            apart = objective(self.bins[b], low, left) + objective(self.bins[b + 1], right, high)
            rise[b] = objective(self.bin_sum(b), low, high) - apart
        b = rise.argmin()
        self.bins[b] = self.bin_sum(b)
        self.drop_bin(b + 1)
        self.price(b)

    def drop_bin(self, b):
        self.bins[b:-1] = self.bins[b + 1 :].copy()
        self.bin_count -= 1

    # Section 4.3: kernels and the time list.

    def add(self, b, place, centre, weight, arrival, span):
        _move(self.kernel_set, self.size, place)
        kernel = self.at(place)
        kernel.centre, kernel.weight, kernel.arrival, kernel.span = centre, weight, arrival, span
        turn = self.size
        while turn > 0 and self.kernels[self.time_list[turn - 1]].arrival > arrival:
            turn -= 1
        self.time_list[self.size] = self.kernel_set[place]
        _move(self.time_list, self.size, turn)
        self.size += 1
        self.bins[b, COUNT] += 1
        self.account(b, place, 1.0)

    def remove(self, b, place):
        self.account(b, place, -1.0)
        self.bins[b, COUNT] -= 1
        self.size -= 1
        turn = self.size
        while self.time_list[turn] != self.kernel_set[place]:
            turn -= 1
        _move(self.time_list, turn, self.size)
        _move(self.kernel_set, place, self.size)

    def price(self, b):
        """Renew the L2 error of each pair in a bin, whose bandwidth has changed."""
        (start, stop), h = self.extent(b), self.bandwidth(b)
        for place in range(start, stop - 1):
            one, other = self.at(place), self.at(place + 1)
            one.merge_cost = merge_error(one.weight, other.weight, other.centre - one.centre, h)
        self.at(stop - 1).merge_cost = math.inf

    def merge_kernels(self):
        place, least = 0, math.inf
        for other in range(self.size):
            if self.at(other).merge_cost < least:
                place, least = other, self.at(other).merge_cost
        one, two, b = self.at(place), self.at(place + 1), self.bin_of(place)
        weight = one.weight + two.weight
        centre = one.centre + (two.centre - one.centre) * two.weight / weight
        arrival = min(one.arrival, two.arrival)
        span = max(one.arrival + one.span, two.arrival + two.span) - arrival
        self.remove(b, place + 1)
        self.remove(b, place)
        self.add(b, place, centre, weight, arrival, span)
        self.price(b)

    def expire(self, oldest):
        """Drop the kernels that end before `oldest`, and cut short those that straddle it."""
        while self.size and self.kernels[self.time_list[0]].arrival < oldest:
            place = 0
            while self.kernel_set[place] != self.time_list[0]:
                place += 1
            kernel, b = self.at(place), self.bin_of(place)
            left = kernel.arrival + kernel.span - oldest
            self.remove(b, place)
            if left > 0.0:
                self.add(b, place, kernel.centre, kernel.weight * left / kernel.span, oldest, left)
            if self.bins[b, COUNT]:
                self.price(b)
            else:
                self.drop_bin(b)
