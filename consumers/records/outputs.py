"""What a stage wants written, as values."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple, TypeAlias

Partition: TypeAlias = tuple[str, int]  # a topic and a number

BY_KEY = -1
MAX_REASON_CHARACTERS = 1000
_HEADERS_BYTES = 200  # of a usual dead letter


class Output(NamedTuple):
    role: str  # which of our topics
    key: bytes | None
    value: bytes | None
    partition: int = BY_KEY
    headers: list[tuple[str, str | bytes | None]] | None = None


def size_of(records: Iterable[Output]) -> int:
    """About as many bytes as they take to send, before compression."""
    return sum(
        len(key or b"") + len(value or b"") + (_HEADERS_BYTES if headers else 0)
        for _, key, value, _, headers in records
    )


@dataclass(slots=True)
class Outbox:
    """Records for one transaction, and what to count once it has committed."""

    record_bytes: int  # the most that a key and value may take together
    records: list[Output] = field(default_factory=list)
    counts: Counter[tuple[str, ...]] = field(default_factory=Counter)  # a metric and its labels
    sent_times: list[float] = field(default_factory=list)  # of the oldest reading of each batch

    def clear(self) -> None:
        self.records.clear()
        self.counts.clear()
        self.sent_times.clear()

    def dead_letter(
        self,
        key: bytes | None,
        value: bytes | None,
        origin: tuple[str, int, int],
        code: str,
        reason: str,
    ) -> None:
        """A record too large to copy whole is cut, and a header then gives its full size."""
        topic, partition, offset = origin
        headers: list[tuple[str, str | bytes | None]] = [
            ("reason", reason[:MAX_REASON_CHARACTERS].encode(errors="backslashreplace")),
            ("code", code),
            ("topic", topic),
            ("partition", str(partition)),
            ("offset", str(offset)),
        ]
        size = len(key or b"") + len(value or b"")
        if size > self.record_bytes:
            headers.append(("truncated-from-bytes", str(size)))
            key = key and key[: self.record_bytes // 2]
            value = value and value[: self.record_bytes // 2]
        self.records.append(Output("dead-letters", key, value, headers=headers))
        self.counts["records_rejected", code] += 1
