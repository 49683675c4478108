"""The operators in order, over a batch of rows."""

import math

import numpy as np
from numpy.typing import NDArray

from oddwatch.operators import keys as groups
from oddwatch.operators import silence
from oddwatch.operators.clocks import event_clock
from oddwatch.operators.engine.jit import Record, kernel, step
from oddwatch.operators.engine.prefetch import fetch, offset_of
from oddwatch.operators.incidents import NO_SERIES, NONE, end, has_room, is_open
from oddwatch.operators.lrkde.model import quantile
from oddwatch.operators.rules import muting
from oddwatch.operators.series import watch
from oddwatch.operators.state import SERIES
from oddwatch.operators.views import LEVEL, findings, joint, model

OUTCOME = np.dtype([("score", "f8"), ("alert", "?"), ("in_incident", "?")], align=True)
BAND = np.dtype([("score", "f8"), ("expected", "f8"), ("low", "f8"), ("high", "f8")])
DENSITY_PROBABILITIES = (0.01, 0.25, 0.5, 0.75, 0.99)
STATUS = np.dtype(
    [
        ("ready", "?"),
        ("open", "?"),
        ("value", "f8"),
        ("score", "f8"),
        ("expected", "f8"),
        ("low", "f8"),
        ("high", "f8"),
        ("density", "f8", (len(DENSITY_PROBABILITIES),)),  # quantiles, as last fitted
    ],
    align=True,
)
LN10 = math.log(10)
_CYCLE_HEAD_BYTES = offset_of(SERIES["views"]["forecast"]["daily"], "visits")
_SERIES_HEAD_BYTES = offset_of(SERIES, "views", "forecast", "daily") + _CYCLE_HEAD_BYTES


@step
def _index_silence(
    key: Record, entry: Record, rule: Record, mutes: NDArray[np.void], outbox: Record
) -> None:
    entry["arrival"] = key["silence"]["arrival"]
    entry["limit"] = silence.limit_seconds(key["silence"], rule, mutes)
    if key["silence"]["incident"]["kind"] != NONE:
        entry["limit"] = math.inf
    outbox["next_silence"] = min(outbox["next_silence"], entry["arrival"] + entry["limit"])


@kernel
def schedule(
    key_slots: NDArray[np.int64],
    times: NDArray[np.float64],
    on_event_time: bool,
    recent_times: NDArray[np.float64],
    arrivals: NDArray[np.float64],
    order: NDArray[np.int64],
) -> None:
    """Fill in an order to run the rows in and, `on_event_time`, when each arrived.

    A key's rows keep their order and run close together, while its records are in the cache.
    """
    buckets = 1
    while buckets < len(times):
        buckets *= 2
    ends = np.zeros(buckets + 1, np.int64)
    for row in range(len(times)):
        if on_event_time:
            arrivals[row] = event_clock(times[row], recent_times)
        ends[(key_slots[row] & buckets - 1) + 1] += 1
    for bucket in range(buckets):
        ends[bucket + 1] += ends[bucket]
    for row in range(len(times)):
        order[ends[key_slots[row] & buckets - 1]] = row
        ends[key_slots[row] & buckets - 1] += 1


@step
def _fetch_series(series: Record) -> None:
    """The parts that nearly every reading uses."""
    seen = series["views"]
    fetch(series, _SERIES_HEAD_BYTES)
    fetch(seen["forecast"]["weekly"], _CYCLE_HEAD_BYTES)
    fetch(seen["timetable"], 1)
    for view in range(model.DENSITIES):
        fetch(seen["densities"][view], 400)
    fetch(seen["levels"], 350)
    fetch(seen["shapes"], 2340)


@kernel
def run(
    store: tuple[NDArray[np.void], ...],
    order: NDArray[np.int64],
    first: int,
    key_slots: NDArray[np.int64],
    times: NDArray[np.float64],
    arrivals: NDArray[np.float64],
    on_event_time: bool,
    utc_offsets: NDArray[np.float64],
    starts: NDArray[np.int64],
    series_slots: NDArray[np.int64],
    values: NDArray[np.float64],
    outcomes: NDArray[np.void],
    bands: NDArray[np.void],
) -> int:
    """Process the rows `order[first:]` until the outbox is full. Returns where to go on.

    `outcomes` and `bands` are filled in unless they are empty.
    """
    keys, key_index, all_series, series_index, all_groups, rules, mutes, outboxes = store
    outbox = outboxes[0]
    for at in range(first, len(order)):
        row = order[at]
        cells = starts[row + 1] - starts[row]
        if key_slots[row] < 0 or cells == 0:
            continue
        if not has_room(outbox, cells):
            return at
        next_row = order[min(at + 1, len(order) - 1)]
        next_row = (
            next_row
            if key_slots[next_row] >= 0 and starts[next_row + 1] > starts[next_row]
            else row
        )
        next_rows_first = series_slots[starts[next_row]]
        fetch(keys[key_slots[next_row]], 128)
        key, entry, time = keys[key_slots[row]], key_index[key_slots[row]], times[row]
        key_rule = rules[entry["rule"]]
        key_offset = utc_offsets[key_rule["zone"], row]
        outbox["row"], outbox["key"] = row, key_slots[row]
        entry["open"] -= is_open(key["silence"]["incident"])
        silence.hear(key["silence"], key_rule, mutes, time, arrivals[row], on_event_time, outbox)
        key["silence"]["utc_offset"] = key_offset
        _index_silence(key, entry, key_rule, mutes, outbox)

        group, score, outbox["opened"] = all_groups[entry["group"]], 0.0, 0
        for cell in range(starts[row], starts[row + 1]):
            series, link = all_series[series_slots[cell]], series_index[series_slots[cell]]
            coming = series_slots[cell + 1] if cell + 1 < starts[row + 1] else next_rows_first
            if coming != series_slots[cell]:
                _fetch_series(all_series[coming])
            rule = rules[link["rule"]]
            utc_offset = utc_offsets[rule["zone"], row]
            outbox["series"] = series_slots[cell]
            entry["open"] -= is_open(series["incident"])
            muted = muting(rule, mutes, time, utc_offset)
            watch(series, rule, muted, time, utc_offset, values[cell], len(bands) > 0, outbox)
            entry["open"] += is_open(series["incident"])
            link["ready"] = model.is_ready(series["views"])
            score = max(score, series["score"])
            # The index may know of fields that are still to come in this batch.
            key["several_fields"] |= link["position"] > 0
            if (key["several_fields"] or cells > 1) and series["scored"]:
                seen = series["views"]
                joint.note(group["joint"], link["position"], seen["origin"] + seen["x"])
                if model.has_just_moved(seen) and group["joint"]["count"] > 0:
                    joint.restart(group["joint"])
            if len(bands):
                band, now = bands[cell], outbox["now"]
                band["score"] = series["score"] / LN10
                band["expected"], band["low"], band["high"] = (
                    now["expected"],
                    now["low"],
                    now["high"],
                )

        if key["several_fields"]:
            outbox["series"] = NO_SERIES
            entry["open"] -= is_open(group["incident"])
            muted = muting(key_rule, mutes, time, key_offset)
            cadence = key["silence"]["clock"]["cadence"]
            together = groups.watch(
                group, key_rule, muted, time, cadence, score, entry["open"] > 0, outbox
            )
            score = max(score, together)
            entry["open"] += is_open(group["incident"])
        if len(outcomes):
            outcome = outcomes[row]
            outcome["score"] = score / LN10
            outcome["alert"], outcome["in_incident"] = outbox["opened"] > 0, entry["open"] > 0
    return len(order)


@kernel
def review(store: tuple[NDArray[np.void], ...], slot: int, clock: float, closing: bool) -> None:
    """Bring a key's index up to date, and open its silence if that is due by `clock`.

    With `closing`, end all of its incidents instead.
    """
    keys, key_index, all_series, series_index, all_groups, rules, mutes, outboxes = store
    key, entry, outbox = keys[slot], key_index[slot], outboxes[0]
    rule, quiet = rules[entry["rule"]], key["silence"]
    outbox["row"], outbox["key"], outbox["series"] = 0, slot, NO_SERIES
    _index_silence(key, entry, rule, mutes, outbox)
    if clock - entry["arrival"] > entry["limit"]:
        silence.report(quiet, quiet["clock"]["time"], entry["limit"], outbox)
        entry["limit"] = math.inf

    entry["open"] = _tally(quiet["incident"], closing, outbox)
    entry["open"] += _tally(all_groups[entry["group"]]["incident"], closing, outbox)
    outbox["series"] = entry["first"]
    for _ in range(entry["fields"]):
        series, link = all_series[outbox["series"]], series_index[outbox["series"]]
        entry["open"] += _tally(series["incident"], closing, outbox)
        link["ready"] = model.is_ready(series["views"])
        outbox["series"] = link["next"]


@step
def _tally(incident: Record, closing: bool, outbox: Record) -> int:
    if closing and incident["kind"] != NONE:
        outbox["now"] = incident["first"]
        outbox["now"]["time"] = incident["last_time"]
        end(incident, outbox)
    return int(is_open(incident))


@kernel
def look(
    all_series: NDArray[np.void],
    slots: NDArray[np.int64],
    statuses: NDArray[np.void],
) -> None:
    """The last reading of each of these series, with its score and the band expected next."""
    for i in range(len(slots)):
        series, status = all_series[slots[i]], statuses[i]
        status["ready"] = model.is_ready(series["views"])
        status["open"] = is_open(series["incident"])
        status["value"], status["score"] = series["value"], series["score"] / LN10
        findings.band(series["views"], series["trend"], status)
        for j, p in enumerate(DENSITY_PROBABILITIES):
            status["density"][j] = quantile(series["views"]["densities"][LEVEL], p)
