"""collectd's JSON, in which one list holds the values and another their names."""

from oddwatch.consumers.formats.standards.common.context import Context, Object, Rows
from oddwatch.consumers.formats.table import Unreadable

MARKS = ("dsnames",)
_TAGS = ("host", "plugin_instance", "type", "type_instance")


def read(value: Object, context: Context) -> Rows | Unreadable | None:
    names, values, plugin = value["dsnames"], value.get("values"), value.get("plugin")
    if type(names) is not list or type(values) is not list or type(plugin) is not str:
        return None
    if values and values.count(None) == len(values):
        return Unreadable("notice", "It has no values yet, as a rate has none at first.")
    tags = tuple((tag, value[tag]) for tag in _TAGS if value.get(tag) and type(value[tag]) is str)
    fields = dict(zip(map(str, names), values, strict=False))
    points = context.points
    return Rows([points.row(points.identity(plugin, tags), fields, value.get("time"))])
