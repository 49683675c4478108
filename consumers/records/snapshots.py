"""The records of the state topic. Each shard has its partition there."""

import hashlib
from collections.abc import Iterable, Mapping
from itertools import count, takewhile
from typing import NamedTuple

import msgspec
import zstandard

from oddwatch.consumers.records.commands import StoredMute
from oddwatch.consumers.records.envelope import Damaged, seal, unseal
from oddwatch.consumers.records.outputs import Output, Partition
from oddwatch.consumers.records.shard_clock import Clock

POSITION = b"p"
FLOOR = b"f"
BOOKMARKS = b"b"
BOOKMARK_PARTITION = 0  # of all that route stores
DECISION = b"d"  # about reading a topic; then random bytes
BIRTHS = b"s"  # of Sparkplug; then the device
MUTE = b"m"  # then the offset at which it began
RECEIPT = b"r"  # then the command's id
IMPORT_PART = b"i"  # then two bytes that number the part, then the stream key
OVERLAP = b"o"  # then the stream key
_SNAPSHOT = b"k"  # then two bytes that number the part, then the stream key
_MAX_KEY_BYTES = 8192
# Raised when scoring changes. A release then knows whether its replay gives what was reported,
# and an earlier one stops, where it would have taken the new snapshots for damaged ones.
FLOOR_VERSION = 2


class Snapshot(msgspec.Struct, array_like=True):
    """A key's model after all records before `offset`. With no model, the key begins there."""

    offset: int
    model: bytes = b""
    is_full: bool = False  # it gains no field from here on

    @classmethod
    def of(cls, offset: int, state: bytes, is_full: bool = False) -> "Snapshot":
        return cls(offset, zstandard.compress(state, 1), is_full)

    def state(self) -> bytes:
        return zstandard.decompress(self.model)


class Floor(msgspec.Struct, array_like=True):
    """Where replay starts, and all that it needs besides the snapshots and the log."""

    topic_id: str  # of the routed topic
    shards: int
    offset: int
    clock: Clock
    settings: bytes  # the detection settings then, as JSON
    changes: list[tuple[int, bytes]]  # later settings, each with the offset from which it held


class Bookmark(NamedTuple):
    """How far route has read an input partition. It outlives the consumer group's offsets."""

    offset: int
    topic_id: str
    shards: int


_SNAPSHOTS = msgspec.msgpack.Decoder(Snapshot)
_FLOORS = msgspec.msgpack.Decoder(Floor)
_MUTES = msgspec.msgpack.Decoder(StoredMute)
_POSITIONS = msgspec.msgpack.Decoder(int)
_BOOKMARKS = msgspec.msgpack.Decoder(list[tuple[Partition, Bookmark]])


def part_key(key: str, part: int) -> bytes:
    return _SNAPSHOT + part.to_bytes(2) + key.encode()


def stream_key(record_key: bytes) -> str | None:
    """The key whose snapshot a record is part of, if it is part of one."""
    return record_key[3:].decode(errors="replace") if record_key.startswith(_SNAPSHOT) else None


def split(content: object, record_bytes: int) -> list[bytes]:
    """Parts that each fit a record. One transaction writes them all."""
    sealed, size = seal(content), record_bytes - _MAX_KEY_BYTES
    return [sealed[start : start + size] for start in range(0, len(sealed), size)]


def take_parts(saved: dict[bytes, bytes], key: str) -> list[bytes]:
    names = takewhile(saved.__contains__, (part_key(key, part) for part in count()))
    return [saved.pop(name) for name in names]


def read_snapshot(parts: list[bytes]) -> Snapshot:
    return unseal(b"".join(parts), _SNAPSHOTS)


def mute_key(offset: int) -> bytes:
    return MUTE + offset.to_bytes(8)


def read_mute(sealed: bytes) -> StoredMute:
    return unseal(sealed, _MUTES)


def read_checkpoint(saved: Mapping[bytes, bytes]) -> tuple[Floor, int] | None:
    """A shard's floor and position, or None if it has never committed."""
    if FLOOR not in saved and POSITION not in saved:
        return None
    if FLOOR not in saved or POSITION not in saved:
        raise Damaged("half of it is missing")
    floor = unseal(saved[FLOOR], _FLOORS, newest=FLOOR_VERSION)
    return floor, unseal(saved[POSITION], _POSITIONS)


def bookmark_record(bookmarks: Mapping[Partition, Bookmark]) -> Output:
    """One record for all of a worker's partitions of a topic, so that idle topics cost nothing.

    Its key stands for that set. Compaction therefore keeps the last word on every partition.
    """
    key = BOOKMARKS + hashlib.sha256(msgspec.msgpack.encode(sorted(bookmarks))).digest()[:8]
    return Output("state", key, seal(list(bookmarks.items())), BOOKMARK_PARTITION)


def read_bookmarks(records: Iterable[tuple[bytes, bytes | None]]) -> dict[Partition, Bookmark]:
    latest = compacted(record for record in records if record[0].startswith(BOOKMARKS))
    return dict(pair for value in latest.values() for pair in unseal(value, _BOOKMARKS))


def compacted(records: Iterable[tuple[bytes, bytes | None]]) -> dict[bytes, bytes]:
    """The last value of each key that is not deleted, in the order of those last writes."""
    latest: dict[bytes, bytes] = {}
    for key, value in records:
        latest.pop(key, None)
        if value is not None:
            latest[key] = value
    return latest
