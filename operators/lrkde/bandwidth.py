"""Local regions, and a plug-in bandwidth for each."""

import math

from oddwatch.operators.engine.jit import Record, step
from oddwatch.operators.lrkde.layout import MANY_KERNELS, MAX_REGIONS

# The kernel is BELL_PEAK·(1 − z²/SUPPORT_SQUARED)⁴. It has unit variance and is close to a
# Gaussian, but ends at 3.32 and needs no exponential.
SUPPORT_SQUARED = 11.0
BELL_PEAK = 0.371
ROUGHNESS = 0.2735  # the integral of its square

_PILOT = 1.3
_WIDEN = 1.4  # the table corrects the leading bias, so a wider kernel pays
_MAX_CLIMBS = 12
_BANDWIDTH_SLOPE = 0.25
_WIDTH_SLOPE = 0.3
_LONE_WEIGHT = 3.51
_LONE_BANDWIDTH = 0.125  # of the distance to the nearest neighbour
_FEW_KERNELS = 8
_PEAK_ERRORS = 3.0  # standard errors by which a hidden peak must stand out
_PEAK_READINGS = 24.01  # in its kernel; a few readings fall close together by chance
_FINEST_WIDTH = 0.42  # in gaps between kernels; any finer, and each kernel would look like a peak


@step
def _median(work: Record, size: int) -> float:
    """The lower median of the first few values of work["level"], which it reorders."""
    values = work["level"]
    for i in range(1, size):
        value, j = values[i], i
        while j > 0 and values[j - 1] > value:
            values[j] = values[j - 1]
            j -= 1
        values[j] = value
    return values[(size - 1) >> 1]


@step
def _log_shortfall(work: Record, start: int, stop: int, weight: float, h: float) -> float:
    """ln(best / h), where best⁵ = R·W / Σ w·f″²/f under a pilot estimate a little wider than h."""
    mean, variance, mass = work["mean"], work["variance"], work["mass"]
    density, curvature = work["density"], work["tail"]
    for i in range(start, stop):
        density[i] = curvature[i] = 0.0
    pilot = _PILOT * _PILOT * h * h
    first = start
    while first > 0 and (mean[start] - mean[first - 1]) ** 2 < SUPPORT_SQUARED * (
        pilot + variance[first - 1]
    ):
        first -= 1
    for j in range(first, work["smooth"]):
        reach = SUPPORT_SQUARED * (pilot + variance[j])
        if j >= stop and (mean[j] - mean[stop - 1]) ** 2 >= reach:
            break
        # Lengths are in units of h, so that no power of them can overflow.
        inverse = 1.0 / reach
        narrow = h * h * inverse
        height = mass[j] * BELL_PEAK * math.sqrt(SUPPORT_SQUARED * narrow)
        for i in range(start, stop):
            apart = mean[i] - mean[j]
            u = min(apart * apart * inverse, 1.0)
            square = (1.0 - u) * (1.0 - u)
            density[i] += height * square * square
            curvature[i] += height * square * narrow * (56.0 * u - 8.0)
    bias = 1e-300
    for i in range(start, stop):
        bias += mass[i] * curvature[i] * curvature[i] / density[i]
    return 0.2 * math.log(ROUGHNESS * weight / bias)


@step
def smooth(work: Record, x: float, h: float, near: int) -> tuple[float, float]:
    """Σ w·K and Σ w·K / pilot at x, up to a constant, over the kernels around number `near`."""
    mean, variance, mass, pilot = work["mean"], work["variance"], work["mass"], work["pilot"]
    plain = relative = 0.0
    for way in range(-1, 2, 2):
        j = near if way < 0 else near + 1
        while 0 <= j < work["smooth"]:
            inverse = 1.0 / (h * h + variance[j])
            rest = 1.0 - (x - mean[j]) * (x - mean[j]) * inverse * (1.0 / SUPPORT_SQUARED)
            if rest <= 0.0:
                break
            rest *= rest
            term = mass[j] * rest * rest * math.sqrt(inverse)
            plain += term
            relative += term * pilot[j]
            j += way
    return plain, relative


@step
def fill_pilot(work: Record) -> None:
    """One over the plain estimate at each kernel."""
    for i in range(work["smooth"]):
        work["pilot"][i] = 0.0
    for i in range(work["smooth"]):
        work["pilot"][i] = 1.0 / smooth(work, work["mean"][i], work["bandwidth"][i], i + 0)[0]


@step
def _sharpen(work: Record) -> None:
    """Narrow the bandwidth at a peak too slight to sway its region, but too tall to be noise."""
    mean, variance, bandwidth = work["mean"], work["variance"], work["bandwidth"]
    fill_pilot(work)
    for i in range(1, work["smooth"] - 1):
        if work["mass"][i] < _PEAK_READINGS:
            continue
        plain, relative = smooth(work, mean[i], bandwidth[i], i + 0)
        fitted = math.sqrt(BELL_PEAK * plain * relative)
        finest = _FINEST_WIDTH * 0.5 * (mean[i + 1] - mean[i - 1])
        h, best = 0.6 * bandwidth[i], _PEAK_ERRORS
        while h * h + variance[i] > finest * finest and h > 0.5 * finest:
            # The root of an estimate has a standard error that does not depend on its height.
            excess = math.sqrt(BELL_PEAK * smooth(work, mean[i], h, i + 0)[0]) - fitted
            errors = 2.0 * excess * math.sqrt(math.sqrt(h * h + variance[i]) / ROUGHNESS)
            if errors > best:
                best, bandwidth[i] = errors, h
            h *= 0.7


@step
def choose_bandwidths(kde: Record, work: Record) -> None:
    """Give each smooth kernel a bandwidth, and a width that adds its own spread to that."""
    mean, variance, mass = work["mean"], work["variance"], work["mass"]
    bandwidth, width, nearest = work["bandwidth"], work["width"], work["nearest"]
    size = work["smooth"]
    regions = max(1, min(MAX_REGIONS, size // 4))
    work["regions"] = regions
    for region in range(regions):
        start, stop = region * size // regions, (region + 1) * size // regions
        weight = 0.0
        for i in range(start, stop):
            weight += mass[i]
            work["level"][i - start] = variance[i]
        spread = _median(work, stop - start)
        for i in range(start + 1, stop):
            work["level"][i - start - 1] = mean[i] - mean[i - 1]
        gap = _median(work, stop - start - 1) if size > 1 else nearest[0]

        # Climb to the first fixed point. Later ones smooth real structure away.
        floor = math.sqrt(max(0.0225 * gap * gap, 0.36 * gap * gap - spread, 1e-240))
        h = max(floor, gap * min(2.0, 4.0 * (stop - start) / weight), gap * size / 128.0)
        ceiling = 0.5 * (mean[size - 1] - mean[0])  # a handful of readings has no fixed point
        climb = before = 0.0
        for _ in range(_MAX_CLIMBS):
            shortfall = _log_shortfall(work, start, stop, weight, h)
            if shortfall <= 0.0:
                h *= math.exp(climb * shortfall / (before - shortfall) if climb else shortfall)
                break
            before, climb = shortfall, min(0.25 + shortfall, 0.6)
            h *= math.exp(climb)
            if h > ceiling:
                break
        h = max(floor, min(_WIDEN * h, ceiling))

        for i in range(start, stop):
            own = max(h, math.sqrt(variance[i]))
            if mass[i] < _LONE_WEIGHT:
                own = max(own, _LONE_BANDWIDTH * nearest[i])
            if size <= _FEW_KERNELS:
                # Rare departures from a steady value say nothing of the space in between.
                for j in range(kde["points"]):
                    own = min(own, _LONE_BANDWIDTH * abs(mean[i] - kde["point"][j]))
            bandwidth[i] = own
            width[i] = math.sqrt(own * own + variance[i])
        work["region_low"][region], work["region_high"][region] = mean[start], mean[stop - 1]
        work["region_weight"][region], work["region_bandwidth"][region] = weight, h

    if len(mean) >= MANY_KERNELS and size >= MANY_KERNELS:  # the first is known when compiling
        _sharpen(work)

    # Both change slowly with distance, so that nothing wide can reach over something narrow.
    for turn in range(2 * size - 2):
        i = turn + 1 if turn < size - 1 else 2 * size - 3 - turn
        j = i - 1 if turn < size - 1 else i + 1
        apart = abs(mean[i] - mean[j])
        bandwidth[i] = min(bandwidth[i], bandwidth[j] + _BANDWIDTH_SLOPE * apart)
        own = math.sqrt(bandwidth[i] * bandwidth[i] + variance[i])
        width[i] = min(own, width[i], width[j] + _WIDTH_SLOPE * apart)
    for i in range(size):
        # Nodes must be distinct floats, however far out the kernel lies.
        resolution = 2e-15 * abs(mean[i])
        width[i] = max(width[i], resolution)
        bandwidth[i] = min(max(bandwidth[i], resolution), width[i])
        variance[i] = width[i] * width[i] - bandwidth[i] * bandwidth[i]
