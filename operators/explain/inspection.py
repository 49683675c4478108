"""What is known of a key, as plain values in the user's units. Looking changes nothing.

TRACDS keeps more clusters than a person wants to read, and most are slices of one noisy level.
They are shown gathered into *regimes*, each of which either lasts or stands clear of the others.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from oddwatch.operators import events
from oddwatch.operators.engine.jit import Record
from oddwatch.operators.events import LN10
from oddwatch.operators.explain import summaries
from oddwatch.operators.incidents import feedback, lifecycle
from oddwatch.operators.rules import threshold
from oddwatch.operators.series.quantity import ANGLE, COUNTER
from oddwatch.operators.series.scale import WARM_UP, is_ready
from oddwatch.operators.tracds import regimes
from oddwatch.operators.views import cycles, joint, order

Floats = NDArray[np.float64]

MAX_REGIMES = 6
RARE_SHARE = 0.005  # a lighter cluster counts toward the nearest regime, and does not shape it
CLEAR_SPREADS = 2.5  # a gap of this many summed spreads parts two regimes; even slices have 1.7


def standing(
    key: str, fields: list[str], own: Record, group: Record, series: list[Record]
) -> dict[str, Any]:
    ready = all(is_ready(record["scale"]) for record in series)
    return {
        "schema": events.SCHEMA,
        "key": key,
        "time": events.iso_time(float(own["silence"]["clock"]["time"])),
        "state": "ready" if ready else "warming_up",
        "fields": fields,
        "open_incidents": _open_events(key, fields, own, group, series),
    }


def models(
    key: str,
    fields: list[str],
    groups: NDArray[np.void],
    series: list[NDArray[np.void]],
    rules: NDArray[np.void],
    statuses: NDArray[np.void],
) -> dict[str, Any]:
    """`groups` holds the key's one GROUP. The other arguments have an entry for each field."""
    return {
        "series": [
            _series(key, *parts) for parts in zip(fields, series, rules, statuses, strict=True)
        ],
        "together": _together(fields, groups),
    }


def _series(
    key: str, field: str, records: NDArray[np.void], rule: Record, status: Record
) -> dict[str, Any]:
    """Of the one series in `records`. A counter's density and regimes are those of its rate."""
    series = records[0]
    scale, quantity, cadence = (
        series["scale"],
        series["quantity"],
        float(series["clock"]["cadence"]),
    )
    summary = summaries.summary(key, field, records, rule)
    # A counter's band is measured from the reading before the last.
    moved = quantity["before"] - quantity["base"] if quantity["sort"] == COUNTER else 0.0
    band = {"value": status["expected"], "low": status["low"], "high": status["high"]}
    origin, unit = np.array([scale["origin"]]), np.array([scale["unit"] or 1.0])
    chain = _chain(records["order"]["regimes"], origin, unit)
    for regime in chain["regimes"]:
        regime["centre"] = regime["centre"][0]
        regime["spread"] *= float(unit[0])
    return {
        "field": field,
        **{name: summary[name] for name in ("state", "measure", "time")},
        "readings": int(series["clock"]["count"]),
        "warm_up": _warm_up(max(scale["count"], scale["kept"]), WARM_UP),
        "cadence_seconds": cadence,
        "daily_cycle": bool(cycles.is_strong(series["cycles"])),
        "angle": bool(quantity["sort"] == ANGLE),
        "limits": {side: _finite(rule[f"{side}_limit"]) for side in ("low", "high")},
        "rulings": feedback.rulings(series["case"]),
        "value": float(status["value"]),
        "score": round(float(status["score"]), 2),
        "alarm_score": round(float(threshold(rule, cadence)) / LN10, 2),
        "expected_next": {name: float(edge + moved) for name, edge in band.items()}
        if math.isfinite(status["expected"])
        else None,
        "density": {
            name: summary[name]
            for name in ("window", "count", "quantiles", "modes", "regions", "x", "density")
        },
        **chain,
    }


def _together(fields: list[str], records: NDArray[np.void]) -> dict[str, Any] | None:
    """The regimes of the fields as one vector, for the one key in `records`."""
    joints = records["joint"]
    together, count = joints[0], int(joints[0]["fields"])
    if count < 2:
        return None
    chain = _chain(joints["regimes"], together["mean"][:count], together["deviation"][:count])
    for regime in chain["regimes"]:
        regime["centre"] = dict(zip(fields, regime["centre"], strict=False))
        del regime["spread"]  # a distance across fields has no unit
    return {
        "fields": fields[:count],
        "state": "ready" if together["count"] >= joint.WARM_UP else "warming_up",
        "warm_up": _warm_up(together["count"], joint.WARM_UP),
        "rulings": feedback.rulings(records[0]["case"]),
        **chain,
    }


def open_incidents(
    fields: list[str], own: Record, group: Record, series: list[Record]
) -> list[tuple[str | None, Record]]:
    """Each incident that is still going on, after its field. That is None for the whole key."""
    held: list[tuple[str | None, Record]] = [
        (None, own["silence"]["incident"]),
        (None, group["case"]["incident"]),
        *(
            (field, record[part]["incident"])
            for field, record in zip(fields, series, strict=True)
            for part in ("case", "limits", "trends", "absence")
        ),
    ]
    return [(field, incident) for field, incident in held if lifecycle.is_open(incident)]


def _open_events(
    key: str, fields: list[str], own: Record, group: Record, series: list[Record]
) -> list[events.Event]:
    return [
        events.build(
            key, field, fields, lifecycle.OPEN, 0, incident.item(), incident["first"].item()
        )
        for field, incident in open_incidents(fields, own, group, series)
    ]


def _finite(number: float) -> float | None:
    return float(number) if math.isfinite(number) else None


def _warm_up(learned: int, needed: int) -> dict[str, int]:
    return {"learned": min(int(learned), needed), "needed": needed}


def _chain(records: NDArray[np.void], origin: Floats, unit: Floats) -> dict[str, Any]:
    """The one TRACDS model in an array. Regimes count from 1, in the order of their centres."""
    record = records[0]
    size, current = int(regimes.cluster_count(record)), int(regimes.current(record))
    weights = record["weights"][:size].astype(float)
    if not weights.sum() > 0:
        return {"regimes": [], "transitions": [], "current": None, "next": []}
    points = record["centres"][: len(origin), :size].T.astype(float)
    counts = record["counts"][1 : size + 1, 1 : size + 1].astype(float)
    centres, spreads, regime_of = _gather(
        points, record["variances"][:size].astype(float), weights / weights.sum(), counts
    )
    members = np.eye(len(centres))[regime_of]
    shares, counts = weights @ members / weights.sum(), members.T @ counts @ members
    totals = counts.sum(axis=1)
    leaving = (counts * (1 - np.eye(len(centres)))).sum(axis=1)
    transitions = [
        {"from": a + 1, "to": b + 1, "probability": float(counts[a, b] / totals[a])}
        for a, b in np.argwhere(counts > 0).tolist()
    ]
    now = None if current == regimes.NONE else int(regime_of[current]) + 1
    following = [step for step in transitions if step["from"] == now]
    return {
        "regimes": [
            {
                "id": at + 1,
                "centre": (origin + unit * centres[at]).tolist(),
                "spread": float(spreads[at]),
                "share": float(shares[at]),
                "stay_readings": float(totals[at] / leaving[at]) if leaving[at] else None,
            }
            for at in range(len(centres))
        ],
        "transitions": transitions,
        "current": now,
        "next": [
            {"regime": step["to"], "probability": step["probability"]}
            for step in sorted(following, key=lambda step: -step["probability"])
        ],
    }


def _gather(
    points: Floats, variances: Floats, shares: Floats, counts: Floats
) -> tuple[Floats, Floats, NDArray[np.intp]]:
    """Merge clusters by Ward's rule. Returns centres, spreads, and the regime of each cluster."""
    common = shares >= RARE_SHARE
    members = np.eye(len(shares))[common]  # a row for each regime
    while True:
        weighted = members * shares
        mass = weighted.sum(axis=1)
        centres = weighted @ points / mass[:, None]
        offsets = _squared_distances(centres, points)
        spreads = np.sqrt((weighted * (offsets + variances)).sum(axis=1) / mass)
        outgoing = members @ counts
        leaving = (outgoing * (1 - members) * common).sum(axis=1)
        brief = outgoing.sum(axis=1) <= order.MIN_STAY * leaving

        gaps = _squared_distances(centres, centres)
        others = ~np.eye(len(mass), dtype=bool)
        touching = gaps < (CLEAR_SPREADS * np.add.outer(spreads, spreads)) ** 2
        wanted = others & touching & (brief | brief[:, None])
        if not wanted.any():
            if len(mass) <= MAX_REGIMES:
                break
            wanted = others
        costs = np.where(wanted, gaps / np.add.outer(1 / mass, 1 / mass), np.inf)
        kept, gone = divmod(int(costs.argmin()), len(mass))
        members[kept] += members[gone]
        members = members[others[gone]]
    ranks = np.lexsort(centres.T[::-1])
    regime_of = np.where(common, members[ranks].argmax(axis=0), offsets[ranks].argmin(axis=0))
    return centres[ranks], spreads[ranks], regime_of


def _squared_distances(these: Floats, those: Floats) -> Floats:
    return ((these[:, None] - those) ** 2).sum(axis=2)
