"""SenML in JSON (RFC 8428): a list of records, each of which may set bases for those after it."""

from typing import Any

from oddwatch.consumers.formats.cells import number
from oddwatch.consumers.formats.mapping.names import DELAY, SERIES
from oddwatch.consumers.formats.standards.common.context import Context, Object, Rows

_BASES = frozenset(("bn", "bt", "bu", "bv", "bs", "bver"))
_LABELS = _BASES | {"n", "u", "v", "vs", "vb", "vd", "s", "t", "ut"}
_ABSOLUTE = 2**28  # smaller times count from now


def has_bases(record: Any) -> bool:
    return type(record) is dict and not _BASES.isdisjoint(record) and _LABELS.issuperset(record)


def read(records: list[Any], context: Context) -> Rows | None:
    """The base name is the key, and the name the field. A pack with no bases is a plain list."""
    if context.is_told or set(map(type, records)) != {dict}:
        return None
    bases: Object = {}
    moments: dict[tuple[str, float], list[Object]] = {}
    for record in records:
        if not _BASES.isdisjoint(record):
            bases |= {label: record[label] for label in _BASES.intersection(record)}
        if "v" in record or ("bv" in bases and record.keys().isdisjoint(("vs", "vb", "vd", "s"))):
            value = number(bases.get("bv", 0)) + number(record.get("v", 0))
        elif "s" in record:
            value = number(bases.get("bs", 0)) + number(record["s"])
        else:
            value = record.get("vb", record.get("vs"))
        device = str(bases.get("bn") or "").rstrip(":/")
        # One name may be used for several quantities, which then differ only by their units.
        name = str(record.get("n") or record.get("u") or bases.get("bu") or "value")
        time = number(bases.get("bt", 0)) + number(record.get("t", 0))
        rows = moments.setdefault((device, time), [{}])
        if name in rows[-1]:
            rows.append({})
        rows[-1][name] = value
    return Rows(
        [
            context.points.row({SERIES: device}, fields, time)
            if time >= _ABSOLUTE
            else context.points.row(
                {SERIES: device, DELAY: time if time == time else 0}, fields, None
            )
            for (device, time), rows in moments.items()
            for fields in rows
        ]
    )
