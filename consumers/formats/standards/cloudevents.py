"""CloudEvents 1.0 in structured mode. In binary mode its attributes are Kafka headers."""

from base64 import b64decode

from oddwatch.consumers.formats.mapping.names import MOMENT, SERIES
from oddwatch.consumers.formats.parsers.json_values import parse_one
from oddwatch.consumers.formats.standards.common.context import Context, Object, Wrapped
from oddwatch.consumers.formats.table import Unreadable

MARKS = ("specversion",)


def read(value: Object, context: Context) -> Wrapped | Unreadable | None:
    """`source` and `subject` name the sensor. `id` is the event's, and extensions are not data."""
    source, subject = value.get("source"), value.get("subject")
    if context.is_told or type(source) is not str:
        return None
    data = value.get("data")
    if type(encoded := value.get("data_base64")) is str:
        try:
            data = parse_one(b64decode(encoded, validate=True))
        except ValueError:
            return Unreadable("malformed", "The event's `data_base64` is not base64.")
    if data is None:
        return Unreadable("notice", "The event has no data.")
    name = f"{source}/{subject}" if subject and type(subject) is str else source
    return Wrapped({SERIES: name, MOMENT: value.get("time")}, data)
