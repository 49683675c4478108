"""Tables that hold several moments in a row, made into tables with one."""

import re
from collections.abc import Callable
from functools import partial

import numpy as np
import pyarrow as pa

from oddwatch.consumers.formats.inference.sampled_rows import words
from oddwatch.consumers.formats.mapping.dates import DATE
from oddwatch.consumers.formats.mapping.names import MOMENT, SERIES

Named = dict[str, pa.Array]
# The columns of each of a row's moments.
Divide = Callable[[Named], list[Named]]

_CLOCK = re.compile(r"([0-2]?\d):([0-5]\d)(?::00)?(?: ?- ?\d\d?:\d\d)?")
_LEAST_MOMENTS = 4


def find_repeats(named: Named) -> Divide | None:
    """Going by the names and the first rows."""
    if len(hours := {n: _hour(c) for n in named if (c := _CLOCK.fullmatch(n))}) >= _LEAST_MOMENTS:
        return partial(_by_header, "hour", hours)
    if len(days := {name: name for name in named if DATE.match(name)}) >= _LEAST_MOMENTS:
        return partial(_by_header, MOMENT, days)
    names = list(named)
    times, values = names[::2], names[1::2]
    if len(times) != len(values) or len(times) < 2:
        return None
    if not all(DATE.match(str(named[name][0])) for name in times):
        return None
    is_paired = all({*words(t)} & {*words(v)} for t, v in zip(times, values, strict=True))
    is_numbered = len({words(name.partition(".")[0])[0] for name in times}) == 1
    differ = any(not named[name].equals(named[times[0]]) for name in times)
    return partial(_by_pair, times, values) if (is_paired or is_numbered) and differ else None


def stacked(parts: list[Named]) -> Named:
    """Row by row. What a part lacks is empty."""
    size = len(next(iter(parts[0].values())))
    order = np.arange(size * len(parts)).reshape(len(parts), size).T.ravel()
    empty = pa.nulls(size, pa.string())
    return {
        name: pa.concat_arrays([part.get(name, empty) for part in parts]).take(order)
        for name in {name: 0 for part in parts for name in part}
    }


def _hour(clock: re.Match[str]) -> str:
    return str(int(clock[1]) + int(clock[2]) / 60)


def _by_header(name: str, moments: dict[str, str], named: Named) -> list[Named]:
    """A column for each hour or day. Those after them are the row's totals."""
    names = list(named)
    shared = {each: named[each] for each in names[: names.index(next(iter(moments)))]}
    return [
        shared | {name: pa.repeat(moment, len(named[each])), "value": named[each]}
        for each, moment in moments.items()
    ]


def _by_pair(times: list[str], values: list[str], named: Named) -> list[Named]:
    """Each column of values has a column of times before it, and so is a sensor of its own."""
    return [
        {SERIES: pa.repeat(value, len(named[time])), MOMENT: named[time], "value": named[value]}
        for time, value in zip(times, values, strict=True)
    ]
