"""What bridges make of an MQTT message: its topic, its payload, and numbers of their own."""

from oddwatch.consumers.formats.mapping.choices import Role
from oddwatch.consumers.formats.mapping.names import SERIES
from oddwatch.consumers.formats.parsers.inside_text import opened
from oddwatch.consumers.formats.parsers.json_values import parse_one
from oddwatch.consumers.formats.standards import sparkplug
from oddwatch.consumers.formats.standards.common.context import Context, Object, Wrapped

MARKS = ("payload",)


def read(value: Object, context: Context) -> Wrapped | None:
    """The topic names the sensor. Of the rest, only keys and times are kept."""
    if type(topic := value.get("topic")) is not str:
        return None
    names, payload = context.names, value["payload"]
    is_chosen = bool(names.settings.key)
    outer, keys = {}, {}
    for name, cell in value.items():
        if name == "payload" or (name == "topic" and not is_chosen):
            continue
        role = names.use(name).choice.role
        if role is Role.KEY:
            is_of_message = name == "id" and ("clientid" in value or "qos" in value)
            if is_chosen or not is_of_message:
                keys[name] = cell
        elif role is Role.TIME or _may_be_time(cell):
            outer[name] = cell
        elif type(cell) is dict and is_chosen:
            paths = ((f"{name}.{inner}", each) for inner, each in cell.items())
            keys |= {path: each for path, each in paths if names.use(path).role is Role.KEY}
    context.mqtt_topic = topic
    content = parse_one(payload) if type(payload) is bytes or _is_json(payload) else opened(payload)
    if is_chosen:
        return Wrapped(outer | keys, content)
    named = {SERIES: sparkplug.data_topic(topic)}
    return (
        Wrapped(outer | keys, Wrapped(named, content)) if keys else Wrapped(outer | named, content)
    )


def _is_json(payload: object) -> bool:
    return type(payload) is str and payload.startswith("{")


def _may_be_time(cell: object) -> bool:
    if isinstance(cell, str):
        return cell[:2] == "20" and ":" in cell
    return isinstance(cell, int | float) and cell > 1e9
