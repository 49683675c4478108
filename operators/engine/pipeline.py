"""The operators in order, over a batch of rows."""

import math

import numpy as np
from numpy.typing import NDArray

from oddwatch.operators.engine.jit import Record, kernel, step
from oddwatch.operators.engine.memory import fetch, offset_of, wipe
from oddwatch.operators.events import LN10
from oddwatch.operators.incidents import absence, deciding, lifecycle, silence
from oddwatch.operators.incidents.lifecycle import NO_SERIES, NONE, RISE, has_room, is_open
from oddwatch.operators.lrkde.model import quantile
from oddwatch.operators.rules import MONTH, MUTED, WATCHED, muting
from oddwatch.operators.series import findings, together, watch
from oddwatch.operators.series.clock import event_clock
from oddwatch.operators.series.record import SERIES
from oddwatch.operators.series.scale import is_ready
from oddwatch.operators.views import error, joint
from oddwatch.operators.views.weighing import ORDINARY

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
LINGERING = 0.99  # the weighing marks a fault's onset, so a row's score falls no faster than this
RISE_NATS = 1.1  # by which a key must become rarer before that is reported again
ACTIVE_GAPS = 5.0  # usual ones; a key's longer gaps count as this long toward a field's absence
_HEAD_BYTES = offset_of(SERIES, "case", "holding")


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
    fetch(series, _HEAD_BYTES)
    fetch(series["reference"], 1024)
    fetch(series["level"], 512)
    fetch(series["error"], 960)
    fetch(series["shapes"], 2560)
    fetch(series["cycles"], 192)
    fetch(series["order"], 256)


@step
def _open_count(series: Record) -> int:
    count = is_open(series["case"]["incident"]) + is_open(series["trends"]["incident"])
    return count + is_open(series["limits"]["incident"]) + is_open(series["absence"]["incident"])


@step
def _check_absences(
    store: tuple[NDArray[np.void], ...], time: float, utc_offset: float, is_stopped: bool
) -> None:
    """Open `silent` for the overdue fields of the key in hand, and end their other incidents."""
    keys, key_index, all_series, series_index, _, rules, mutes, outboxes, _, _ = store
    outbox = outboxes[0]
    key, entry = keys[outbox["key"]], key_index[outbox["key"]]
    entry["next_absence"], outbox["series"] = math.inf, entry["first"]
    for _ in range(entry["fields"]):
        series, link = all_series[outbox["series"]], series_index[outbox["series"]]
        gone, rule = series["absence"], rules[link["rule"]]
        limit, waited = absence.limit_seconds(gone, rule), key["active"] - gone["heard"]
        is_idle = is_stopped and rule["condition"] > 0
        if waited > limit and (is_idle or muting(rule, mutes, time, utc_offset) != WATCHED):
            gone["heard"] = key["active"]
        elif waited > limit:
            entry["open"] -= _open_count(series)
            outbox["now"]["time"] = time
            watch.end_all(series, lifecycle.EXPIRED, outbox)
            silence.report(gone, time - limit, limit, outbox)
            entry["open"] += 1
            limit = math.inf
        entry["next_absence"] = min(entry["next_absence"], gone["heard"] + limit)
        outbox["series"] = link["next"]


@step
def _note_rise(key: Record, rule: Record, rarity: float, time: float, outbox: Record) -> None:
    """Tell of a key that has an open incident, as it becomes rarer."""
    wanted = -math.log(MONTH * rule["false_alarms_per_second"])
    passes = rarity >= wanted > key["risen"]
    if outbox["opened"] or passes or rarity >= key["risen"] + RISE_NATS:
        key["risen"] = outbox["now"]["score"] = rarity
        outbox["now"]["time"], outbox["series"] = time, NO_SERIES
        lifecycle.emit(outbox, key["silence"]["incident"], RISE, 0)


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
    stopped: NDArray[np.bool_],
    idle: NDArray[np.bool_],
    outcomes: NDArray[np.void],
    bands: NDArray[np.void],
    stop_at_events: bool,
) -> int:
    """Process the rows `order[first:]` until the outbox is full. Returns where to go on.

    `outcomes` and `bands` are filled in unless they are empty. `stopped` marks the rows of stopped
    machines and `idle` the readings that count as muted, and both may be empty too.
    """
    (
        keys,
        key_index,
        all_series,
        series_index,
        all_groups,
        rules,
        mutes,
        outboxes,
        works,
        group_works,
    ) = store
    outbox, work, group_work = outboxes[0], works[0], group_works[0]
    for at in range(first, len(order)):
        row = order[at]
        if key_slots[row] < 0:
            continue
        key, entry, time = keys[key_slots[row]], key_index[key_slots[row]], times[row]
        if not has_room(outbox, entry["fields"]) or (stop_at_events and outbox["count"]):
            return at
        next_row = order[min(at + 1, len(order) - 1)]
        if key_slots[next_row] < 0 or starts[next_row + 1] == starts[next_row]:
            next_row = row
        fetch(keys[key_slots[next_row]], 192)
        key_rule, quiet = rules[entry["rule"]], key["silence"]
        key_offset = utc_offsets[key_rule["zone"], row]
        outbox["row"], outbox["key"], outbox["series"] = row, key_slots[row], NO_SERIES
        entry["open"] -= is_open(quiet["incident"])
        silence.hear(quiet, key_rule, mutes, time, arrivals[row], on_event_time, outbox)
        quiet["utc_offset"] = key_offset
        key["active"] += min(quiet["clock"]["gap"], ACTIVE_GAPS * quiet["usual"])
        _index_silence(key, entry, key_rule, mutes, outbox)

        group, score, outbox["opened"] = all_groups[entry["group"]], 0.0, 0
        rarest, in_incident = ORDINARY, False
        is_stopped = len(stopped) > 0 and stopped[row]
        together.start_row(group_work)
        for cell in range(starts[row], starts[row + 1]):
            slot = outbox["series"] = series_slots[cell]
            if slot < 0:
                continue
            series, link = all_series[slot], series_index[slot]
            coming = series_slots[cell + 1 if cell + 1 < starts[row + 1] else starts[next_row]]
            if coming != slot and coming >= 0:
                _fetch_series(all_series[coming])
            rule = rules[link["rule"]]
            utc_offset, opened = utc_offsets[rule["zone"], row], outbox["opened"]
            entry["open"] -= _open_count(series)
            absence.hear(series["absence"], key["active"], time, quiet["arrival"], outbox)
            due = key["active"] + absence.limit_seconds(series["absence"], rule)
            entry["next_absence"], link["arrival"] = (
                min(entry["next_absence"], due),
                quiet["arrival"],
            )
            muted = muting(rule, mutes, time, utc_offset)
            if len(idle) > 0 and idle[cell]:
                muted, is_stopped = MUTED, True
            was_open = is_open(series["case"]["incident"])
            work["sample"]["key_rested"] = key["active"] - key["stirred"]
            watch.watch(series, rule, work, muted, time, utc_offset, values[cell], outbox)
            if is_open(series["case"]["incident"]) and not was_open:
                key["stirred"] = key["active"]
            entry["open"] += _open_count(series)
            link["ready"] = is_ready(series["scale"])
            score, case = max(score, series["score"]), series["case"]
            in_incident |= case["incident"]["kind"] != NONE
            if outbox["opened"] > opened:  # whatever opens is as rare as its setting asks
                rarest = max(rarest, 1e-9 - math.log(MONTH * rule["false_alarms_per_second"]))
            if is_open(case["incident"]):
                rarest = max(rarest, series["rarity"])
            # The index may know of fields that are still to come in this batch.
            key["several_fields"] |= link["position"] > 0
            key["fields"] = max(key["fields"], link["position"] + 1)
            if (key["several_fields"] or starts[row + 1] > starts[row] + 1) and series["scored"]:
                value, rarity = work["sample"]["value"], series["rarity"]
                together.note(group, group_work, link["position"], value, rarity, outbox["now"])
                if series["lasting"]["grace"] == 1:  # it has moved for good
                    joint.start_afresh(group["joint"])
            if len(bands):
                band, now = bands[cell], outbox["now"]
                band["score"], band["expected"] = series["score"] / LN10, now["expected"]
                band["low"], band["high"] = now["low"], now["high"]

        if key["several_fields"] and starts[row + 1] > starts[row]:
            incident, cadence = group["case"]["incident"], quiet["clock"]["cadence"]
            wipe(outbox["now"])
            outbox["series"], outbox["now"]["time"] = NO_SERIES, time
            entry["open"] -= is_open(incident)
            muted, opened = muting(key_rule, mutes, time, key_offset), outbox["opened"]
            together.watch(
                group,
                key_rule,
                group_work,
                MUTED if is_stopped else muted,
                key_offset,
                cadence,
                key["fields"],
                in_incident,
                outbox,
            )
            entry["open"] += is_open(incident)
            score = max(score, deciding.score(group["rarity"], cadence) * (not in_incident))
            if is_open(incident) or outbox["opened"] > opened or rarest > ORDINARY:
                rarest = together.key_rarity(group, rarest, key["fields"])
        if rarest > ORDINARY:
            _note_rise(key, key_rule, rarest, time, outbox)
        if key["active"] > entry["next_absence"]:
            opened = outbox["opened"]
            _check_absences(store, time, key_offset, is_stopped)
            outbox["opened"] = opened
        key["score"] = max(score, LINGERING * key["score"])
        if len(outcomes):
            outcome = outcomes[row]
            outcome["score"] = key["score"] / LN10
            outcome["alert"], outcome["in_incident"] = outbox["opened"] > 0, entry["open"] > 0
    return len(order)


@kernel
def review(
    store: tuple[NDArray[np.void], ...], slot: int, clock: float, how: int, only: int
) -> None:
    """Bring a key's index up to date, and open its silence if that is due by `clock`.

    Unless `how` is negative, end its incidents so: all, or those that concern the series `only`.
    """
    keys, key_index, all_series, series_index, all_groups, rules, mutes, outboxes, _, _ = store
    key, entry, outbox = keys[slot], key_index[slot], outboxes[0]
    rule, quiet = rules[entry["rule"]], key["silence"]
    outbox["row"], outbox["key"], outbox["series"] = 0, slot, NO_SERIES
    entry["open"] = _tally(quiet["incident"], how if only == NO_SERIES else -1, outbox)
    _index_silence(key, entry, rule, mutes, outbox)
    if clock - entry["arrival"] > entry["limit"]:
        silence.report(quiet, quiet["clock"]["time"], entry["limit"], outbox)
        entry["limit"], entry["open"] = math.inf, entry["open"] + 1

    case = all_groups[entry["group"]]["case"]
    entry["open"] += _tally(case["incident"], how, outbox)
    case["set_aside"] &= case["incident"]["kind"] != NONE
    outbox["series"], entry["next_absence"] = entry["first"], 0.0
    for _ in range(entry["fields"]):
        series, link = all_series[outbox["series"]], series_index[outbox["series"]]
        ending, case = how if only in (NO_SERIES, outbox["series"]) else -1, series["case"]
        entry["open"] += _tally(case["incident"], ending, outbox)
        entry["open"] += _tally(series["trends"]["incident"], ending, outbox)
        entry["open"] += _tally(series["limits"]["incident"], ending, outbox)
        entry["open"] += _tally(series["absence"]["incident"], ending, outbox)
        case["set_aside"] &= case["incident"]["kind"] != NONE
        link["ready"], link["arrival"] = is_ready(series["scale"]), series["absence"]["arrival"]
        outbox["series"] = link["next"]


@step
def _tally(incident: Record, how: int, outbox: Record) -> int:
    if how >= 0 and incident["kind"] != NONE:
        outbox["now"] = incident["first"]
        outbox["now"]["time"] = incident["last_time"]
        lifecycle.end(incident, how, outbox)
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
        status["ready"], status["open"] = is_ready(series["scale"]), _open_count(series) > 0
        status["value"], status["score"] = series["value"], series["score"] / LN10
        expected = series["scale"]["x"] + error.next_step(series["error"])
        if series["case"]["incident"]["kind"] != NONE:
            expected = findings.expected_x(series, True)
        findings.band(series, expected, status)
        for j, p in enumerate(DENSITY_PROBABILITIES):
            status["density"][j] = quantile(series["level"]["density"], p)
