"""All that is kept of a key, and its form as bytes."""

import msgspec
import numpy as np

from oddwatch.operators.clocks import CLOCK
from oddwatch.operators.counters import TREND
from oddwatch.operators.drift import CHANGE, CREEP
from oddwatch.operators.incidents import INCIDENT
from oddwatch.operators.keys import GROUP
from oddwatch.operators.silence import SILENCE
from oddwatch.operators.stuck import RUNS
from oddwatch.operators.views.model import VIEWS

# Raise this with any change to SERIES, KEY or GROUP, and migrate the old layout in `unpack`.
STATE_VERSION = 1

# None has padding, and all zeros is a series or key of which nothing is known.
SERIES = np.dtype(
    [
        ("value", "f8"),  # the last reading and its score
        ("score", "f8"),
        ("scored", "i8"),  # whether it was in order and not muted
        ("scored_time", "f8"),  # of the last one that was
        ("habit", "f8"),  # a faded count of incidents
        ("routine", "i8"),  # whether the last incident kept to a daily or weekly schedule
        ("starts", "f8", (3,)),  # of the last incidents, newest first
        ("clock", CLOCK),
        ("trend", TREND),
        ("runs", RUNS),
        ("change", CHANGE),
        ("creep", CREEP),
        ("incident", INCIDENT),
        ("views", VIEWS),
    ]
)
KEY = np.dtype([("silence", SILENCE), ("several_fields", "i8")])


class StateError(ValueError):
    """Saved state that cannot be used."""


class UnknownVersion(StateError):
    """Sound state from another release, which must not be taken for damage and thrown away."""


class KeyState(msgspec.Struct, frozen=True):
    version: int
    key: str
    fields: list[str]
    key_record: memoryview
    group_record: memoryview  # empty for a key with one field
    series_records: list[memoryview]


class _Version(msgspec.Struct):
    version: int


def pack(state: KeyState) -> bytes:
    return msgspec.msgpack.encode(state)


def unpack(packed: bytes) -> KeyState:
    try:
        version = msgspec.msgpack.decode(packed, type=_Version).version
        if version != STATE_VERSION:
            raise UnknownVersion(
                f"the models have format version {version}, and this release reads {STATE_VERSION}"
            )
        state = msgspec.msgpack.decode(packed, type=KeyState)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise StateError(f"the state is damaged: {error}") from None
    sizes = [
        len(record) for record in (state.key_record, state.group_record, *state.series_records)
    ]
    fields = len(set(state.fields))
    if sizes != [KEY.itemsize, GROUP.itemsize * (fields > 1), *[SERIES.itemsize] * fields]:
        raise StateError("the state is damaged: its records have the wrong size")
    return state
