"""A key's model as bytes: named parts, each with a version, under one checksum.

Raise a part's version with any change to its layout or meaning. A view that was stored at an
older one is learned afresh, and the rest is kept. Any other part needs a migration.
"""

from typing import Any, NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from oddwatch.operators.engine import version1
from oddwatch.operators.engine.envelope import Damaged, UnknownVersion, is_sealed, seal, unseal
from oddwatch.operators.readings import OWNER_MARK
from oddwatch.operators.series.key import KEY
from oddwatch.operators.series.record import SERIES
from oddwatch.operators.series.together import GROUP
from oddwatch.operators.views import catalogue, comparison

VERSION = 2
RECORDS = {"key": KEY, "group": GROUP, "series": SERIES}
PART_VERSIONS: dict[str, int] = {}  # by names such as "series.shapes"; 1 unless listed

Records = NDArray[np.void]
_Part = tuple[str, int, int]  # a name, a version and a size


class Model(NamedTuple):
    key: str
    fields: list[str]
    own: Records  # one KEY
    group: Records  # one GROUP, or none for a key with one field
    series: Records
    states: bytes = b""  # in an envelope of their own


class _Stored(msgspec.Struct, array_like=True):
    key: str
    fields: list[str]
    layouts: msgspec.Raw  # the parts of each sort of record
    records: dict[str, memoryview]
    states: bytes = b""


_DECODERS = {VERSION: msgspec.msgpack.Decoder(_Stored)}


def _layouts() -> dict[str, list[_Part]]:
    return {
        sort: [
            (name, PART_VERSIONS.get(f"{sort}.{name}", 1), record[name].itemsize)
            for name in record.names or ()
        ]
        for sort, record in RECORDS.items()
    }


LAYOUTS = msgspec.Raw(msgspec.msgpack.encode(_layouts()))


def pack(model: Model) -> bytes:
    arrays = zip(RECORDS, (model.own, model.group, model.series), strict=True)
    records = {sort: array.view(np.uint8).data for sort, array in arrays}
    return seal(_Stored(model.key, model.fields, LAYOUTS, records, model.states), VERSION)


def unpack(packed: bytes) -> Model:
    """Raises Damaged or UnknownVersion."""
    if not is_sealed(packed):
        key, fields, own, group, series = version1.unpack(packed)
        return Model(key, _without_devices(fields), own, group, series)
    stored = unseal(packed, _DECODERS)
    counts = {"key": 1, "group": int(len(stored.fields) > 1), "series": len(set(stored.fields))}
    layouts: Any = None
    if stored.layouts != LAYOUTS:
        layouts = msgspec.msgpack.decode(stored.layouts, type=dict[str, list[_Part]])
    arrays = []
    for sort, record in RECORDS.items():
        size = sum(part[2] for part in layouts[sort]) if layouts else record.itemsize
        raw = np.frombuffer(stored.records.get(sort, b""), np.uint8)
        if len(raw) != counts[sort] * size:
            raise Damaged("its records have the wrong size")
        arrays.append(
            _by_part(sort, layouts[sort], raw.reshape(-1, size)) if layouts else raw.view(record)
        )
    own, group, series = arrays
    return Model(stored.key, stored.fields, own, group, series, stored.states)


def _without_devices(fields: list[str]) -> list[str]:
    """The first device to send a field has it. The others now have keys of their own."""
    names: dict[str, None] = {}
    for field in fields:
        plain, _, device = field.partition(OWNER_MARK)
        names[plain + OWNER_MARK + device if plain in names else plain] = None
    return list(names)


def _by_part(sort: str, parts: list[_Part], raw: NDArray[np.uint8]) -> Records:
    """A part that was not stored stays all zeros, which knows nothing."""
    records, ours = np.zeros(len(raw), RECORDS[sort]), {part[0]: part for part in _layouts()[sort]}
    places: Any = RECORDS[sort].fields
    written, at, stale = records.view(np.uint8).reshape(len(raw), records.itemsize), 0, []
    for name, version, size in parts:
        if (name, version, size) == ours.get(name):
            written[:, places[name][1] :][:, :size] = raw[:, at : at + size]
        elif sort == "series" and name in catalogue.VIEWS and version < ours[name][1]:
            stale += catalogue.VIEWS[name].MEASURES
        else:
            raise UnknownVersion(
                f"its part {name} has version {version}, which this release does not read. "
                "Run the release that wrote it, or a later one."
            )
        at += size
    for lane, measure in enumerate(catalogue.LANES.lanes):
        for record in records if measure in stale else ():
            comparison.clear_lane(record["reference"], lane)
    return records
