"""Opens a key's model of format version 1, which had no checksum and other views.

Densities, cycles, chains, ranges, gaps and open incidents carry over, so the series is ready at
once. The measures that version 1 lacked join in over the next hundred readings.
"""

from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from oddwatch.operators.engine.envelope import Damaged
from oddwatch.operators.engine.jit import Record
from oddwatch.operators.incidents import lifecycle
from oddwatch.operators.lrkde import model as lrkde
from oddwatch.operators.series.key import KEY
from oddwatch.operators.series.record import SERIES
from oddwatch.operators.series.scale import CONSTANT_SHARE, FIRST_READINGS
from oddwatch.operators.series.together import GROUP
from oddwatch.operators.tracds.regimes import regimes_dtype
from oddwatch.operators.views import catalogue, comparison, error, joint, sample

Records = NDArray[np.void]


def _at(size: int, **fields: tuple[int, Any]) -> np.dtype:
    """The fields that are read, by their offsets."""
    offsets, formats = zip(*fields.values(), strict=True)
    return np.dtype({"names": [*fields], "formats": formats, "offsets": offsets, "itemsize": size})


def _in_a_row(names: str, start: int = 0) -> dict[str, tuple[int, Any]]:
    return {name: (start + 8 * at, "f8") for at, name in enumerate(names.split())}


def _cycle(bins: int) -> np.dtype:
    sums = {"trust": (24, "f8"), "xy": (88, "f8"), "yy": (104, "f8")}
    return _at(
        176 + 9 * bins, **sums, visits=(176, ("u1", bins)), profile=(176 + bins, ("f8", bins))
    )


_CLOCK = _at(48, **_in_a_row("time claimed cadence gap"), count=(32, "i8"), late_run=(40, "i8"))
_FINDING = _at(
    80,
    **_in_a_row("time value score expected low high measure usual"),
    view=(64, "i4"),
    side=(68, "i4"),
    culprits=(72, ("i2", 4)),
)
_INCIDENT = _at(
    168,
    kind=(0, "i4"),
    hidden=(4, "i4"),
    readings=(40, "i8"),
    repeat=(48, "i8"),
    last_time=(56, "f8"),
    first=(64, _FINDING),
    **_in_a_row("peak_time peak_value peak_score", 144),
)
_QUANTITY = _at(
    56, sort=(0, "i4"), fall_run=(4, "i4"), **_in_a_row("rises falls value time base span", 8)
)
_SERIES = _at(
    23_560,
    **_in_a_row("value score"),
    clock=(72, _CLOCK),
    quantity=(120, _QUANTITY),
    run=(184, "i8"),
    longest_run=(192, "f8"),
    longest_rest=(224, "f8"),
    incident=(360, _INCIDENT),
    count=(528, "i8"),
    **_in_a_row("age renewal origin last resolution noise", 536),
    ranges=(960, (_at(96, **_in_a_row("low high centre")), 6)),
    regime_unit=(1600, "f8"),
    sigmas=(880, ("f8", 4)),
    **_in_a_row("level shift", 1616),
    **_in_a_row("persistence momentum inertia", 1696),
    daily=(1864, _cycle(96)),
    weekly=(2904, _cycle(168)),
    densities=(5120, (lrkde.density_dtype(32), 2)),
    levels=(15_104, regimes_dtype(16, 1)),
    shapes=(16_612, regimes_dtype(32, 16)),
)
_SILENCE = _at(
    280,
    clock=(0, _CLOCK),
    **_in_a_row("arrival utc_offset usual longest pause last_silence spoke_for reported", 48),
    incident=(112, _INCIDENT),
)
_KEY = _at(288, silence=(0, _SILENCE), several_fields=(280, "i8"))
_JOINT = _at(
    9932,
    count=(0, "i8"),
    fields=(8, "i8"),
    in_round=(32, "i8"),
    awaited=(40, "i8"),
    noise=(64, "f8"),
    ranges=(104, (_at(96, **_in_a_row("low high centre")), 2)),
    latest=(296, ("f8", 16)),
    mean=(424, ("f8", 16)),
    deviation=(552, ("f8", 16)),
    partner=(680, ("i4", 16)),
    slope=(744, ("f4", 16)),
    points=(808, ("f4", (2, 16))),
    covariance=(936, ("f8", (16, 16))),
    regimes=(2984, regimes_dtype(32, 16)),
)
_GROUP = _at(10_116, incident=(16, _INCIDENT), joint=(184, _JOINT))

_SETTLED = 16  # readings, before which version 1 knew nothing but a density
_LEVEL, _STEP, _RATE = 0, 1, 7  # its views
_SAYS = (
    *(sample.VALUE, sample.VALUE, sample.MEAN, sample.MEAN),
    *(sample.LOUD, sample.SHAPE, sample.ORDER, sample.VALUE),
)
_BODY = 0.5  # of a range, as for normal noise


class _Stored(msgspec.Struct):
    version: int
    key: str
    fields: list[str]
    key_record: memoryview
    group_record: memoryview
    series_records: list[memoryview]


def unpack(packed: bytes) -> tuple[str, list[str], Records, Records, Records]:
    try:
        old = msgspec.msgpack.decode(packed, type=_Stored)
    except (msgspec.DecodeError, UnicodeDecodeError):
        raise Damaged("its checksum is wrong") from None
    fields, sizes = (
        len(set(old.fields)),
        map(len, [old.key_record, old.group_record, *old.series_records]),
    )
    if old.version != 1 or [*sizes] != [
        _KEY.itemsize,
        _GROUP.itemsize * (fields > 1),
        *[_SERIES.itemsize] * fields,
    ]:
        raise Damaged("its records have the wrong size")
    own, group, series = (
        np.zeros(1, KEY),
        np.zeros(int(fields > 1), GROUP),
        np.zeros(fields, SERIES),
    )
    _copy(np.frombuffer(old.key_record, _KEY)[0], own[0])
    own["fields"] = fields
    with np.errstate(all="ignore"):
        for new in group:
            _group(np.frombuffer(old.group_record, _GROUP)[0], new)
        for raw, new in zip(old.series_records, series, strict=True):
            _series(np.frombuffer(raw, _SERIES)[0], new)
            new["absence"]["arrival"] = own[0]["silence"]["arrival"]
    return old.key, old.fields, own, group, series


def _copy(old: Record, new: Record) -> None:
    """The fields that have kept their names."""
    for name in set(old.dtype.names) & set(new.dtype.names):
        if old.dtype[name].names and old.dtype[name] != new.dtype[name]:
            _copy(old[name], new[name])
        else:
            new[name] = old[name]


def _seed(
    reference: Record, lanes: comparison.Lanes, edges: dict[int, tuple[float, float]]
) -> None:
    """Give some lanes a centre and a highest value, and leave the others unknown."""
    reference["gate"], reference["marks"] = np.inf, np.nan
    for name in ("high", "recent", "open", "ranked", "highs"):
        reference[name] = -np.inf
    reference["blocks"] = reference["next"] = comparison.RANKS
    for lane, (centre, high) in edges.items():
        reach = max(high - centre, 0.0)
        reference["centre"][lane], reference["learned"][lane] = centre, 2 * comparison.MIN_STRETCHES
        reference["marks"][:, lane], reference["gate"][lane] = reach, centre + reach
        reference["body"][lane] = reference["marks"][comparison.BODY, lane] = _BODY * reach
        reference["clean"][lane], reference["quantiles"][:, lane] = (
            reach,
            (0.65 * reach, 0.85 * reach),
        )
        reference["ranked"][:, lane] = reference["highs"][: comparison.RANKS, lane] = centre + reach


def _case(old: Record, case: Record, reference: Record) -> None:
    """An open incident goes on while a lane that is known stays out of its range."""
    _copy(old, case["incident"])
    first, view = case["incident"]["first"], int(old["first"]["view"]) % len(_SAYS)
    first["says"], first["of_rate"] = _SAYS[view], view == _RATE
    case["set_aside"], case["lead_peak"] = old["kind"] != lifecycle.NONE, np.inf
    case["showing"], case["rested"] = -1, lifecycle.MAX_CALM
    case["holding"], case["readings"] = reference["gate"], 1
    case["precedents"]["current"]["serial"] = old["repeat"]


def _group(old: Record, new: Record) -> None:
    _copy(old["joint"], new["joint"])
    ranges = dict(zip(("combination", "pair"), old["joint"]["ranges"], strict=True))
    edges = {
        joint.LANES.index[name]: (each["centre"], each["high"]) for name, each in ranges.items()
    }
    _seed(new["reference"], joint.LANES, edges if old["joint"]["count"] >= joint.WARM_UP else {})
    _case(old["incident"], new["case"], new["reference"])
    new["case"]["incident"]["first"]["says"] = sample.SHAPE
    new["lasting"]["start"] = new["lasting"]["since"] = old["incident"]["last_time"]


def _rescaled(old: Record, new: Record, centres: NDArray[np.float32], factor: float) -> None:
    """Where there is less room now, the lightest clusters are left out."""
    size = min(old["chain"]["size"], len(new["weights"]))
    kept = np.sort(np.argsort(-old["weights"][: old["chain"]["size"]], kind="stable")[:size])
    new["chain"]["inflation"], new["chain"]["size"] = old["chain"]["inflation"], size
    new["last_id"], new["radius"] = old["last_id"], factor * old["radius"]
    new["centres"][:, :size], new["variances"][:size] = (
        factor * centres[:, kept],
        factor**2 * old["variances"][kept],
    )
    new["weights"][:size], new["ids"][:size] = old["weights"][kept], old["ids"][kept]
    counts = new["counts"][: size + 1, : size + 1]
    counts[:, 1:] = old["counts"][np.ix_(np.r_[0, kept + 1], kept + 1)]
    counts[:, 0] = counts[:, 1:].sum(axis=1)


def _profile(old: Record, new: Record, unit: float) -> None:
    new["known"] = np.minimum(old["visits"], new["visits"].shape[1])
    new["usual"], new["visits"] = old["profile"] / unit, old["profile"][:, None] / unit


def _series(old: Record, new: Record) -> None:
    _copy(old["clock"], new["clock"])
    _copy(old["quantity"], new["quantity"])
    new["value"], new["score"], new["quantity"]["before"] = old["value"], old["score"], old["value"]
    new["level"]["density"], new["scale"]["age"] = old["densities"][_LEVEL], old["age"]
    if old["count"] <= _SETTLED:
        return
    levels, errors, scale = old["ranges"][_LEVEL], old["ranges"][_STEP], new["scale"]
    scale["unit"] = levels["high"] - levels["low"] or CONSTANT_SHARE * abs(old["origin"])
    unit = float(scale["unit"]) or 1.0
    scale["kept"], scale["count"], scale["origin"] = FIRST_READINGS, old["count"], old["origin"]
    scale["x"], scale["time"] = old["last"] / unit, old["clock"]["time"]
    scale["low"], scale["high"] = levels["low"] / unit, levels["high"] / unit
    scale["small_step"] = old["resolution"] / unit
    new["quantity"]["wraps"] = -(not 0 <= old["origin"] + levels["low"] <= 360 - unit)
    new["quantity"]["largest_rise"] = (old["origin"] + levels["high"]) * old["clock"]["cadence"]

    index, count = catalogue.LANES.index, len(catalogue.LANES.measures)
    edges = {index["run"]: (0.0, max(old["longest_run"], old["longest_rest"]))}
    for name, seen in (("level", levels), ("error", errors)):
        edges[index[name]] = seen["centre"] / unit, seen["high"] / unit
        edges[index[name] + count] = -seen["centre"] / unit, -seen["low"] / unit
    steps = max(errors["high"] - errors["low"], 5 * old["noise"]) / unit
    edges[index["step"]] = edges[index["step"] + count] = 0.0, steps
    _seed(new["reference"], catalogue.LANES, edges)
    _case(old["incident"], new["case"], new["reference"])
    new["lasting"]["start"] = new["lasting"]["since"] = old["clock"]["time"]
    new["expectation"]["x"], new["expectation"]["part"] = (
        (old["level"] + old["shift"]) / unit,
        np.nan,
    )

    _errors(old, new, unit)
    for name in ("mean_16", "mean_64", "before"):
        new["change"][name] = scale["x"]
    new["change"]["baseline"] = new["cycles"]["mean"] = levels["centre"] / unit
    swing = new["spread"]["usual"]
    new["swings"] = 0.0, scale["x"], swing, levels["centre"] / unit, 0.2, swing
    new["repeats"] = max(old["run"] - 1, 0), scale["low"], scale["high"]
    _profile(old["daily"], new["cycles"]["daily"], unit)
    _profile(old["weekly"], new["cycles"]["weekly"], unit)
    explained = old["daily"]["trust"] * old["daily"]["xy"] / (old["daily"]["yy"] or np.inf)
    new["cycles"]["whole"], new["cycles"]["place"] = 0.2 * (unit == scale["unit"]), 0.5
    new["cycles"]["left"] = new["cycles"]["whole"] * np.sqrt(max(1 - explained, 0.0))

    # Shapes were heights within four sigmas, the oldest first.
    heights, fine = old["shapes"]["centres"][::-1], new["shapes"]["fine"]
    width = max(old["sigmas"].sum(), 4 * old["resolution"]) / unit
    _rescaled(old["shapes"], fine["regimes"], heights - heights.mean(axis=0), width)
    fine["learned"] = old["count"]
    _rescaled(
        old["levels"], new["order"]["regimes"], old["levels"]["centres"], old["regime_unit"] / unit
    )
    new["order"]["noise"], new["order"]["points"] = old["noise"] / unit, scale["x"]
    new["order"]["jumps"] = 0.05  # which it did not count


def _errors(old: Record, new: Record, unit: float) -> None:
    """Version 1 knew how much of a residual stays. That gives the covariances of the steps."""
    view, density = new["error"], old["densities"][_STEP]
    view["density"] = density
    view["band"] = [lrkde.quantile(density, p) for p in (error.TAIL, 0.5, 1 - error.TAIL)]
    sigma = np.nan_to_num(view["band"][2] - view["band"][0]) / (6.2 * unit)
    stays = min(max(old["persistence"] + old["inertia"], 0.0), 1.0)
    later = (stays - 1) * stays ** np.arange(error.LAGS)
    view["covariances"] = sigma**2 / (1 + stays) * np.r_[2, later]
    error.fit(view, error.MEMORY)
    for name in ("size_8", "size_32", "size_128", "usual"):
        new["spread"][name] = 0.8 * sigma
