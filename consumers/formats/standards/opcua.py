"""OPC UA PubSub in JSON (OPC 10000-14), with or without its network message's header."""

from functools import lru_cache
from typing import Any

from oddwatch.consumers.formats.mapping.keys import join
from oddwatch.consumers.formats.mapping.names import SERIES
from oddwatch.consumers.formats.size_limits import MAX_KEY_CHARACTERS
from oddwatch.consumers.formats.standards.common.context import Context, Object, Rows
from oddwatch.consumers.formats.table import Unreadable

MARKS = ("MessageType", "Messages", "Payload")
_WRITER = ("DataSetWriterName", "DataSetWriterId")
_OF_A_HEADER = {*_WRITER, "Payload", "MessageType", "SequenceNumber", "MetaDataVersion"}
_OF_A_VALUE = {"Value", "Status", "StatusCode", "UaType", "Dimensions"} | {
    whose + what
    for whose in ("Source", "Server")
    for what in ("Timestamp", "Picoseconds", "PicoSeconds")
}
_NO_TIME = "0001-01-01T00:00:00Z"
_NOTICE = Unreadable("notice", "It is metadata or a keep-alive.")
_BAD = Unreadable("bad_quality", "Its values are flagged as bad.")


def read(value: Object, context: Context) -> Rows | Unreadable | None:
    """The key is the publisher and the writer, since a writer's id is unique only there."""
    kind = value.get("MessageType")
    is_ours = type(kind) is str and kind.startswith("ua-")
    if context.is_told or not (is_ours or not value.keys().isdisjoint(_WRITER)):
        return None
    messages = value.get("Messages", value)
    rows, had_bad = [], False
    for message in messages if type(messages) is list else [messages]:
        if type(message) is not dict:
            continue
        if message is not value and _OF_A_HEADER.isdisjoint(message):  # it may be left out
            message = {"Payload": message}
        if type(payload := message.get("Payload")) is not dict:
            continue
        publisher = message.get("PublisherId", value.get("PublisherId"))
        writer = message.get("DataSetWriterId", message.get("DataSetWriterName"))
        identity = _identity(_name(publisher), _name(writer))
        sent_at, is_bad = message.get("Timestamp"), _is_bad(message.get("Status"))
        sent_at = None if sent_at == _NO_TIME else sent_at
        by_time: dict[str | None, Object] = {}
        for name, cell in payload.items():
            time, status = sent_at, None
            if type(cell) is dict and _OF_A_VALUE.issuperset(cell):
                time = time or cell.get("SourceTimestamp") or cell.get("ServerTimestamp")
                status, cell = cell.get("Status", cell.get("StatusCode")), cell.get("Value")
            if type(cell) is dict and "Body" in cell:  # a Variant, in the reversible encoding
                cell = cell["Body"]
            if not is_bad and (status is None or _severity(status) == 0):
                time = time if type(time) is str and time != _NO_TIME else None
                by_time.setdefault(time, {})[name] = cell
            else:
                had_bad = True
        rows += [context.points.row(identity, fields, time) for time, fields in by_time.items()]
    return Rows(rows) if rows else _BAD if had_bad else _NOTICE


def _name(part: Any) -> str:
    return str(part)[: MAX_KEY_CHARACTERS + 1] if type(part) in (str, int) else ""


@lru_cache(1 << 12)
def _identity(publisher: str, writer: str) -> Object:
    return {SERIES: join(filter(None, (publisher, writer)))}


def _severity(status: Any) -> int:
    """A code's top two bits: 0 is good, 1 is uncertain and 2 is bad."""
    if type(status) is dict:
        status = status.get("Code", status.get("Symbol"))
    if type(status) is str:
        return 2 * status.startswith("Bad") + status.startswith("Uncertain")
    return status >> 30 & 3 if type(status) is int else 0


def _is_bad(status: Any) -> bool:
    """A whole message is uncertain when just one of its values is bad."""
    return status is not None and _severity(status) >= 2
