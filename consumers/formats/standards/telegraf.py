"""Telegraf's JSON, or the like from InfluxDB's clients."""

from oddwatch.consumers.formats.standards.common.context import Context, Object, Rows

MARKS = ("fields",)
_MEMBERS = frozenset(("name", "measurement", "tags", "fields", "timestamp", "time"))


def read(value: Object, context: Context) -> Rows | None:
    """Any other member rules it out."""
    name, tags = value.get("name") or value.get("measurement"), value.get("tags") or {}
    fields, points = value["fields"], context.points
    if type(fields) is not dict or type(name) is not str or type(tags) is not dict:
        return None
    if not _MEMBERS.issuperset(value):
        return None
    try:
        identity = points.identity(name, tuple(tags.items()))
    except TypeError:
        return None
    return Rows([points.row(identity, fields, value.get("timestamp", value.get("time")))])
