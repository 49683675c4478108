"""SenML in JSON (RFC 8428): a list of records, each of which may set bases for those after it."""

from typing import Any

from oddwatch.consumers.formats.cells import number
from oddwatch.consumers.formats.mapping.names import DELAY, SERIES
from oddwatch.consumers.formats.standards.common.context import Context, Object, Rows
from oddwatch.consumers.formats.table import Unreadable, quote

_BASES = frozenset(("bn", "bt", "bu", "bv", "bs", "bver"))
_VALUES = frozenset(("v", "vs", "vb", "vd", "s"))
_LABELS = _BASES | _VALUES | {"n", "u", "t", "ut"}
_ABSOLUTE = 2**28  # smaller times count from now


def has_bases(record: Any) -> bool:
    """Labels that are not known are allowed, beside a base name or a base time."""
    if type(record) is not dict or _BASES.isdisjoint(record):
        return False
    is_named = type(record.get("bn")) is str or "bt" in record
    return _LABELS.issuperset(record) or (is_named and not _VALUES.isdisjoint(record))


def read(records: list[Any], context: Context) -> Rows | Unreadable | None:
    """The base name is the key, and the name the field. A pack with no bases is a plain list."""
    if context.is_told or set(map(type, records)) != {dict}:
        return None
    bases: Object = {}
    moments: dict[tuple[str, float], list[Object]] = {}
    for record in records:
        if not _BASES.isdisjoint(record):
            bases |= {label: record[label] for label in _BASES.intersection(record)}
        if not _LABELS.issuperset(record) and (must := [n for n in record if n.endswith("_")]):
            return Unreadable("malformed", f"The SenML label {quote(must[0])} is not known.")
        if "v" in record:
            value = number(bases.get("bv", 0)) + number(record["v"])
        elif not _VALUES.isdisjoint(record):
            value = record.get("vb", record.get("vs"))
        elif "bv" in bases and not _BASES.issuperset(record):
            value = bases["bv"]
        else:
            continue  # it only sets bases
        device = str(bases.get("bn") or "").rstrip(":/")
        # One name may be used for several quantities, which then differ only by their units.
        name = str(record.get("n") or record.get("u") or bases.get("bu") or "value")
        time = number(bases.get("bt", 0)) + number(record.get("t", 0))
        rows = moments.setdefault((device, time), [{}])
        if name in rows[-1]:
            rows.append({})
        rows[-1][name] = value
        if "s" in record:
            total = number(bases.get("bs", 0)) + number(record["s"])
            rows[-1][name if value is None else f"{name}.sum"] = total
    if not moments:
        return Unreadable("notice", "The pack holds no values.")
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
