"""What a shard holds for imports: models that have come in part, and what each has learned."""

from collections.abc import Callable

import msgspec
import numpy as np
from numpy.typing import NDArray

from oddwatch.consumers.records import snapshots
from oddwatch.consumers.records.commands import Import
from oddwatch.consumers.records.envelope import seal, unseal
from oddwatch.consumers.records.models import Model
from oddwatch.operators.readings import Readings

# By the shard's clock, which stands still through a backlog. With no end, a sensor whose own clock
# was later set back would never be heard again.
OVERLAP_SECONDS = 3600.0

_MODELS = msgspec.msgpack.Decoder(Model)
_PARTS = msgspec.msgpack.Decoder(Import)
_OVERLAPS = msgspec.msgpack.Decoder(tuple[float, float])


class Imports:
    def __init__(self, write: Callable[[bytes, bytes | None], None]) -> None:
        self._write = write
        self._parts: dict[str, list[Import]] = {}
        # The time of a key's last imported reading, and the clock until which older ones are
        # passed over. They are in the order of that clock.
        self._overlaps: dict[str, tuple[float, float]] = {}

    def restore(self, name: bytes, value: bytes) -> None:
        """Take a state record, if it is one of ours. They come in the order of their writing."""
        if name.startswith(snapshots.IMPORT_PART):
            part = unseal(value, _PARTS)
            self._parts.setdefault(part.key, []).append(part)
        elif name.startswith(snapshots.OVERLAP):
            self._overlaps[name[1:].decode()] = unseal(value, _OVERLAPS)

    def assemble(self, part: Import) -> Model | None:
        """The model, once its last part has come. Raises Damaged if they do not add up."""
        if part.part == 0:
            self._drop_parts(part.key)  # of an import that was interrupted
        held = self._parts.setdefault(part.key, [])
        if part.part + 1 < part.parts:
            self._write(_part_key(part.key, len(held)), seal(part))
            held.append(part)
            return None
        self._drop_parts(part.key)
        return unseal(b"".join(each.content for each in (*held, part)), _MODELS)

    def pass_over(self, key: str, last_time: float, clock: float) -> None:
        overlap = self._overlaps[key] = (last_time, clock + OVERLAP_SECONDS)
        self._write(snapshots.OVERLAP + key.encode(), seal(overlap))

    def new_rows(
        self, readings: Readings, arrivals: NDArray[np.float64]
    ) -> NDArray[np.int64] | None:
        """The rows that no imported model has learned, or None if that is all of them."""
        if not self._overlaps:
            return None
        none = (-np.inf, -np.inf)
        bounds = np.array([self._overlaps.get(key, none) for key in readings.keys]).reshape(-1, 2)
        learned = (readings.times <= bounds[:, 0]) & (arrivals < bounds[:, 1])
        return np.flatnonzero(~learned) if learned.any() else None

    def forget(self, key: str) -> None:
        if self._overlaps.pop(key, None):
            self._write(snapshots.OVERLAP + key.encode(), None)

    def trim(self, floor_clock: float, most: int = 1000) -> None:
        """Delete some of what no replay will need."""
        for _ in range(most):
            key, (_, until) = next(iter(self._overlaps.items()), ("", (0.0, np.inf)))
            if until > floor_clock:
                return
            self.forget(key)

    def _drop_parts(self, key: str) -> None:
        for number in range(len(self._parts.pop(key, ()))):
            self._write(_part_key(key, number), None)


def _part_key(key: str, number: int) -> bytes:
    return snapshots.IMPORT_PART + number.to_bytes(2) + key.encode()
