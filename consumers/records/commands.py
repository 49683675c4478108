"""What operators put in the routed topic, and the receipts that shards write for it.

Being in the log, a command has one place among a shard's readings. Its receipt commits with its
effect, so a command that has a receipt has taken effect exactly once.
"""

from typing import Literal, TypeAlias

import msgspec

MAX_MUTES = 10_000


class Mute(msgspec.Struct, array_like=True, frozen=True, tag=10):
    """Takes the place of any mute with the same two patterns."""

    id: bytes
    key: str
    field: str
    until: float  # epoch seconds, by when readings arrive
    why: str


class Unmute(msgspec.Struct, array_like=True, tag=11):
    """Ends the mutes whose patterns these patterns match."""

    id: bytes
    key: str
    field: str


class Import(msgspec.Struct, array_like=True, tag=12):
    """One part of a key's sealed `Model`. The last part takes effect."""

    id: bytes
    key: str
    part: int
    parts: int
    content: bytes
    overwrite: bool
    announced: bool  # whether the model's open incidents were ever on a topic
    overlaps: bool  # whether the input may bring readings again that the model has learned


class Feedback(msgspec.Struct, array_like=True, tag=13):
    id: bytes
    key: str
    incident: str
    event: bytes  # as JSON. Taking a verdict back needs none.
    verdict: Literal["false", "real"] | None


Command: TypeAlias = Mute | Unmute | Import | Feedback


class Receipt(msgspec.Struct, array_like=True):
    """All that a shard has done so far for the commands with one id."""

    entries: int = 0
    counts: dict[str, int] = {}


class StoredMute(msgspec.Struct, array_like=True):
    """A mute and the offsets at which it began and ended. It is kept until the floor is past."""

    mute: Mute
    first: int
    end: int | None = None
