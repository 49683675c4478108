"""LR-KDE for library users: one estimator, with its input checked and its answers up to date."""

import math
from datetime import timedelta
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from oddwatch.operators import checks
from oddwatch.operators.engine.jit import Record, kernel, step
from oddwatch.operators.lrkde import model, stored
from oddwatch.operators.lrkde.density import Array, Density, Mode, Region, as_numbers
from oddwatch.operators.lrkde.kernels import compact, weigh
from oddwatch.operators.lrkde.layout import WINDOW_PANES, density_dtype, workspace
from oddwatch.operators.lrkde.panes import admit, is_divisible, open_pane, overlap
from oddwatch.operators.lrkde.summary import summarise

_PANE_READINGS = 8  # fewer are not worth a pane of their own
_MOST_OUTSIDE = 1 / 3  # of an answer about a range, the share that may come from outside it
_LATEST_TIME = 1e100


@step
def _flush(kde: Record, pane: int) -> None:
    work = workspace(kde)
    weigh(kde, work)
    compact(kde, work, pane)


@kernel
def _learn(kdes: np.ndarray, values: Array, times: Array, window: float, scores: Array) -> None:
    kde, newest = kdes[0], len(values) * 0  # a literal would compile the flush twice
    for i in range(len(values)):
        if len(scores):
            scores[i] = model.surprise(kde, values[i])
        if times[i] >= kde["pane_first"][0] or model.weight(kde) == 0:
            model.learn(kde, values[i], times[i], window)
            if kde["buffered"] >= _PANE_READINGS and is_divisible(kde):
                _flush(kde, newest)
                open_pane(kde, kde["clock"], np.bool_(False))
        elif times[i] > kde["clock"] - window:
            _flush(kde, newest)
            kde["buffer"][0], kde["buffered"] = model.bounded(values[i]), 1
            _flush(kde, admit(kde, times[i]))
            kde["due"] -= 1
            if kde["due"] <= 0:
                model.upkeep(kde, workspace(kde), kde["pane_opened"], np.bool_(True))


def _times(given: Any) -> Array:
    seconds = checks.times(given)
    if not (abs(seconds) < _LATEST_TIME).all():
        raise ValueError("times must be finite, and none missing")
    return seconds


def _edge(given: Any, otherwise: float) -> float:
    if np.ndim(given):
        raise ValueError(f"a range starts and ends at one time each, not at {given!r}")
    return otherwise if given is None else _times(given).item()


class LRKDE:
    """The density of a stream's last `window` seconds, or of all of it, in fixed memory.

    `max_kernels` sets the detail in value, and `panes` the detail in time. Each new pair of them
    compiles once. The window ends at the latest time seen. See `model` for the method and its
    weaknesses, and `Density` for the queries.
    """

    def __init__(
        self, window: float | timedelta | None = None, *, max_kernels: int = 112, panes: int = 16
    ) -> None:
        self._window = math.inf if window is None else checks.duration("window", window)
        max_kernels = checks.whole("max_kernels", max_kernels, 8, 1024)
        panes = checks.whole("panes", panes, WINDOW_PANES + 1, 1024)
        self._kdes = np.zeros(1, density_dtype(max_kernels, panes))
        self._timed: bool | None = None  # whether readings come with times
        self._fit: Density | None = None

    def __repr__(self) -> str:
        kernels, panes = self._kdes.dtype["count"].shape
        return f"LRKDE(window={self.window}, max_kernels={kernels}, panes={panes})"

    @property
    def window(self) -> float | None:
        return self._window if self._window < math.inf else None

    @property
    def count(self) -> float:
        """The readings in the window. The oldest fade out gradually."""
        return self.density().count

    @property
    def nbytes(self) -> int:
        """The size of the model, which never changes."""
        return self._kdes.nbytes

    def update(self, values: ArrayLike, times: Any = None) -> None:
        """Learn readings. Bad input raises ValueError, and nothing of it is learned."""
        self._update(*self._checked(values, times), np.empty(0))

    def score_and_update(self, values: ArrayLike, times: Any = None) -> Any:
        """Score each reading and then learn it, as the worker does.

        These scores come from a fit that is renewed now and then, and sooner after surprises.
        """
        numbers, seconds = self._checked(values, times)
        scores = np.empty(numbers.shape)
        self._update(numbers, seconds, scores.reshape(-1))
        return scores[()]

    def density(self) -> Density:
        """The whole window as it is now."""
        if self._fit is None:
            self._fit = Density(self._kdes)
        return self._fit

    def between(self, start: Any = None, end: Any = None) -> Density:
        """The readings after `start` and up to `end`. None is the edge of the window."""
        return self.density().part(self._shares(start, end))

    def last(self, seconds: float | timedelta) -> Density:
        """The readings of the last so many seconds."""
        return self.between(self._kdes[0]["clock"] - checks.duration("seconds", seconds))

    def drift(self, one: tuple[Any, Any], other: tuple[Any, Any]) -> float:
        """How far apart two (start, end) ranges are: 0 if alike, 1 if they share no values."""
        if not all(isinstance(each, tuple | list) and len(each) == 2 for each in (one, other)):
            raise ValueError("drift takes two time ranges, each as (start, end)")
        return self.density().drift(self._shares(*one), self._shares(*other))

    def pdf(self, x: ArrayLike) -> Any:
        return self.density().pdf(x)

    def cdf(self, x: ArrayLike) -> Any:
        return self.density().cdf(x)

    def quantile(self, p: ArrayLike) -> Any:
        return self.density().quantile(p)

    def score(self, x: ArrayLike) -> Any:
        return self.density().score(x)

    def modes(self) -> list[Mode]:
        return self.density().modes()

    def regions(self) -> list[Region]:
        return self.density().regions()

    def summary(self) -> dict[str, Any]:
        """What the worker publishes of a density, ready for JSON."""
        return summarise(self._kdes)

    def dump(self) -> bytes:
        """The whole model, versioned."""
        record, (kernels, panes) = self._kdes.tobytes(), self._kdes.dtype["count"].shape
        return stored.write(stored.Saved(self.window, kernels, panes, self._timed, record))

    @classmethod
    def load(cls, state: bytes) -> Self:
        """A model that goes on exactly as the one dumped would have."""
        try:
            saved = stored.read(state)
            loaded = cls(saved.window, max_kernels=saved.max_kernels, panes=saved.panes)
            if len(saved.record) != loaded.nbytes:  # kernels index the record unchecked
                raise ValueError("its record has the wrong size")
        except (TypeError, ValueError) as error:
            raise ValueError(f"cannot load this as an LRKDE: {error}") from None
        loaded._kdes = np.frombuffer(bytearray(saved.record), loaded._kdes.dtype)
        loaded._timed = saved.timed
        return loaded

    def _checked(self, values: ArrayLike, times: Any) -> tuple[Array, Array | None]:
        numbers = as_numbers("values", values)
        if numbers.shape[1:] not in ((), (1,)):
            raise ValueError(f"values must be one column, not of shape {numbers.shape}")
        if np.isinf(numbers).any():
            raise ValueError(f"values must be finite, and item {np.isinf(numbers).argmax()} is not")
        index = getattr(values, "index", None)
        if times is None and hasattr(index, "tz") and (self.window is not None or self._timed):
            times = index  # of a pandas time series
        if times is None and self.window is not None:
            raise ValueError("a model with a window needs the time of each reading")
        if self._timed is (times is None):
            raise ValueError("give times with every update or with none")
        if times is None:
            return numbers, None
        seconds = _times(times)
        if np.ndim(times) == 0:
            seconds = seconds.repeat(numbers.size)
        if seconds.shape != (numbers.size,):
            raise ValueError(
                f"values and times must be equally long: they have the shapes {numbers.shape} "
                f"and {seconds.shape}"
            )
        return numbers, seconds

    def _update(self, numbers: Array, seconds: Array | None, scores: Array) -> None:
        if numbers.size:
            self._timed, self._fit = seconds is not None, None
            times = np.zeros(numbers.size) if seconds is None else seconds
            _learn(self._kdes, numbers.reshape(-1), times, self._window, scores)

    def _shares(self, start: Any, end: Any) -> Array:
        """The share of each pane that lies in a range, if the panes are fine enough to tell."""
        if not self._timed:
            raise ValueError("a time range needs readings with times")
        kde = self.density().record
        edge = kde["clock"] - self._window
        since = max(edge, _edge(start, edge))
        shares = overlap(kde, since, _edge(end, math.inf))
        readings = shares * kde["count"][: kde["kernels"]].sum(0)
        if readings.sum() <= 0.5:
            raise ValueError("the window holds no readings in this time range")
        used = readings > 0
        outside = readings[used] @ (1 - shares[used] / overlap(kde, edge, math.inf)[used])
        if outside > _MOST_OUTSIDE * readings.sum():
            raise ValueError(
                f"this time range is too short to tell from its surroundings: widen it to "
                f"{kde['pane_first'][used].min():.3f} to {kde['pane_last'][used].max():.3f}, "
                f"or make the model with more panes"
            )
        return shares
