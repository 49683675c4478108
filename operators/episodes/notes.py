"""All that gathering needs to know of a detector, as small values that can cross a topic."""

from typing import Literal, TypeAlias

from msgspec import Struct

State = Literal["high", "low", "rising", "falling", "limit", "stuck", "silent", "shifted", "odd"]

INFO, WARNING, CRITICAL = range(3)
SEVERITIES = ("info", "warning", "critical")


class Incident(Struct, array_like=True, gc=False):
    id: str
    kind: str
    field: str | None
    fields: list[str]  # those to blame, the most first
    state: State
    score: float
    reason: str


class Opened(Struct, array_like=True, tag=0, gc=False):
    key: str
    time: float
    onset: float  # when the trouble began. A silence is reported long after.
    cadence_seconds: float
    groups: list[str]
    incident: Incident


class Closed(Struct, array_like=True, tag=1, gc=False):
    key: str
    time: float
    quiet_seconds: float
    id: str
    peak_score: float


class Rose(Struct, array_like=True, tag=2, gc=False):
    """The key as a whole has gone past its false alarms."""

    key: str
    time: float
    # The largest fleet in which this is rare enough to page, or 0 if it is in none.
    pages_up_to_keys: float


class Passed(Struct, array_like=True, tag=3, gc=False):
    """The key's own readings have reached the end of a quiet spell."""

    key: str
    time: float


class Forgotten(Struct, array_like=True, tag=4, gc=False):
    """Nothing more will be heard of the key's incidents."""

    key: str


class Census(Struct, array_like=True, tag=5, gc=False):
    """The size of one shard, or of the whole fleet."""

    shard: int
    keys: int
    incidents_per_month: float  # the false ones that the settings allow
    groups: dict[str, int]  # the keys in each


KeyNote: TypeAlias = Opened | Closed | Rose | Passed
Note: TypeAlias = KeyNote | Forgotten | Census
