"""Times that Connect, Debezium and Avro write as counts, as ISO 8601 text."""

from collections.abc import Callable
from datetime import datetime, timedelta
from functools import partial
from typing import Any

_EPOCH = datetime(1970, 1, 1)
_DAY, _CLOCK, _BOTH = slice(10), slice(11, None), slice(None)


def _text(microseconds_each: float, part: slice, zone: str, count: Any) -> str | None:
    """None for what no calendar holds, such as a database's `infinity`."""
    try:
        whole = count * microseconds_each if microseconds_each >= 1 else count // 1000
        return (_EPOCH + timedelta(microseconds=whole)).isoformat()[part] + zone
    except (OverflowError, ValueError):
        return None


_CONNECT, _DEBEZIUM = "org.apache.kafka.connect.data.", "io.debezium.time."

AS_TEXT: dict[str, Callable[[Any], str | None]] = {
    name: partial(_text, unit, part, zone)
    for unit, part, zone, *names in (
        (86_400_000_000, _DAY, "", "date", f"{_CONNECT}Date", f"{_DEBEZIUM}Date"),
        (1000, _CLOCK, "", "time-millis", f"{_CONNECT}Time", f"{_DEBEZIUM}Time"),
        (1, _CLOCK, "", "time-micros", f"{_DEBEZIUM}MicroTime"),
        (0.001, _CLOCK, "", f"{_DEBEZIUM}NanoTime"),
        (1000, _BOTH, "Z", "timestamp-millis", f"{_CONNECT}Timestamp"),
        (1, _BOTH, "Z", "timestamp-micros"),
        (0.001, _BOTH, "Z", "timestamp-nanos"),
        # These are a wall clock's, so the setting `time_zone` applies.
        (1000, _BOTH, "", "local-timestamp-millis", f"{_DEBEZIUM}Timestamp"),
        (1, _BOTH, "", "local-timestamp-micros", f"{_DEBEZIUM}MicroTimestamp"),
        (0.001, _BOTH, "", "local-timestamp-nanos", f"{_DEBEZIUM}NanoTimestamp"),
    )
    for name in names
}
