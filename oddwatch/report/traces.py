"""Any number of readings as a bounded number of points to draw.

A point stands for a run of one series' readings, and keeps their extremes, so that no spike is
lost. Runs double in length as a series grows. Around the strongest incidents every reading keeps
a point of its own, for a close look.
"""

from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

ALL_POINTS = 400_000  # shared evenly among the series, within the next two limits
FEWEST_POINTS, MOST_POINTS = 64, 40_000  # of one series
CLOSE_UPS = 1_000
CLOSE_UP_READINGS = 60  # on each side of the reading that opened an incident
PENDING_POINTS = 200_000

_ORDINAL_BITS = 40
# How the points of a run combine. Times are epoch seconds.
_COLUMNS: dict[str, np.ufunc] = {
    "place": np.minimum,  # the series, then the ordinal of the first reading
    "count": np.add,
    "start": np.minimum,
    "end": np.maximum,
    "least": np.minimum,
    "most": np.maximum,
    "low": np.fmin,  # the band is NaN in warm-up
    "high": np.fmax,
    "score": np.maximum,
    "key_score": np.maximum,  # of the whole row, which is what a joint incident goes by
    "alarm": np.maximum,  # the score with which an incident opened here, else 0
}

Points = dict[str, NDArray]


class Traces:
    def __init__(self) -> None:
        self._counts = np.zeros(0, np.int64)  # readings of each series
        self._columns: dict[str, list[NDArray]] = {name: [] for name in _COLUMNS}
        self._pending = 0

    def add(
        self, series: NDArray[np.int64], times: NDArray, values: NDArray, **judged: NDArray
    ) -> None:
        """Readings in order of arrival, each with the last five of the columns."""
        added = np.bincount(series, minlength=len(self._counts))
        before = np.pad(self._counts, (0, len(added) - len(self._counts)))
        ordinals = np.empty_like(series)
        ordinals[np.argsort(series, kind="stable")] = np.arange(len(series))
        ordinals += (before - (np.cumsum(added) - added))[series]
        self._counts = before + added
        points = judged | {
            "place": series << _ORDINAL_BITS | ordinals,
            "count": np.ones(len(series), np.int64),
            "start": times,
            "end": times,
            "least": values,
            "most": values,
        }
        for name, parts in self._columns.items():
            parts.append(points[name])
        self._pending += len(series)
        if self._pending >= max(PENDING_POINTS, FEWEST_POINTS * len(self._counts)):
            self._compact(more_to_come=True)

    def finish(self) -> list[Points]:
        """The points of each series, in order of time."""
        if not len(self._counts):
            return []
        self._compact(more_to_come=False)
        table = {name: parts[0] for name, parts in self._columns.items()}
        series = table.pop("place") >> _ORDINAL_BITS
        order = np.lexsort((table["start"], series))
        for name in table:
            table[name][:] = table[name][order]
        bounds = np.searchsorted(series, np.arange(len(self._counts) + 1)).tolist()
        return [
            {name: column[first:end] for name, column in table.items()}
            for first, end in pairwise(bounds)
        ]

    def _compact(self, *, more_to_come: bool) -> None:
        places = np.concatenate(self._columns["place"])
        order = np.argsort(places, kind="stable")
        places = places[order]
        series, ordinals = places >> _ORDINAL_BITS, places & (1 << _ORDINAL_BITS) - 1
        alone = _in_close_ups(places, np.concatenate(self._columns["alarm"])[order])
        if more_to_come:  # the next reading may open an incident
            alone |= self._counts[series] - ordinals <= CLOSE_UP_READINGS

        room = np.clip(ALL_POINTS // len(self._counts), FEWEST_POINTS, MOST_POINTS)
        doublings = np.ceil(np.log2(np.maximum(self._counts / room, 1))).astype(np.int64)[series]
        runs = places >> doublings << doublings
        firsts = np.flatnonzero(np.r_[True, (runs[1:] != runs[:-1]) | alone[1:] | alone[:-1]])
        for name, combine in _COLUMNS.items():
            column = np.concatenate(self._columns[name])[order]
            self._columns[name] = [combine.reduceat(column, firsts)]
        self._pending = 0


def _in_close_ups(places: NDArray[np.int64], alarms: NDArray) -> NDArray[np.bool_]:
    opened = np.flatnonzero(alarms)
    strongest = np.sort(places[opened[np.argsort(-alarms[opened], kind="stable")[:CLOSE_UPS]]])
    behind = np.searchsorted(strongest, places - CLOSE_UP_READINGS)
    return np.searchsorted(strongest, places + CLOSE_UP_READINGS, side="right") > behind
