"""A shard's records, kept on disk, from which its keys are recovered a few at a time."""

import time
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from tempfile import SpooledTemporaryFile

import msgspec

from oddwatch.consumers.detect.recovery import Recovery
from oddwatch.consumers.detect.shard import Shard
from oddwatch.consumers.records import snapshots
from oddwatch.consumers.records.sharding import Layout
from oddwatch.consumers.records.snapshots import Floor
from oddwatch.consumers.settings import WorkerSettings
from oddwatch.operators.settings import DetectionSettings

MEMORY_BYTES = 32 << 20  # a smaller copy never reaches the disk
FIRST_SLICE_KEYS = 8  # which show how many fields a key has
SLICE_SERIES = 3000  # a caller may still hold the slice before
REPLAY_BYTES = 4 << 20

_Place = tuple[int, int]  # in the file, and the length


class ShardCopy:
    """The workers go on and trim the log, so each slice could not read the topics for itself."""

    def __init__(self, number: int, worker: WorkerSettings, layout: Layout) -> None:
        self.checkpoint: tuple[Floor, int] | None = None
        self.extent = (0, 0)
        self._number, self._worker, self._layout = number, worker, layout
        self._file = SpooledTemporaryFile(MEMORY_BYTES)  # noqa: SIM115
        self._state: dict[str | None, dict[bytes, _Place]] = defaultdict(dict)
        self._log: list[tuple[int, _Place]] = []

    def close(self) -> None:
        self._file.close()

    def add_state(
        self, records: Iterable[tuple[bytes, bytes | None]], is_wanted: Callable[[str], bool]
    ) -> None:
        """Takes whole commits only, since snapshots must not lie beyond the position after them."""
        held: list[tuple[str | None, bytes, _Place | None]] = []
        for name, value in records:
            key = snapshots.stream_key(name)
            if key is None or is_wanted(key):
                held.append((key, name, None if value is None else self._write(value)))
            if name in (snapshots.POSITION, snapshots.FLOOR):
                for key, each, place in held:
                    self._state[key].pop(each, None)
                    if place:
                        self._state[key][each] = place
                held.clear()
        self.checkpoint = snapshots.read_checkpoint(self._saved([]))

    def add_log(self, offset: int, sealed: bytes) -> None:
        self._log.append((offset, self._write(sealed)))

    def keys(self) -> list[str]:
        return [key for key, parts in self._state.items() if key is not None and parts]

    def backlog(self) -> Iterator[bytes]:
        """The records that the shard has not come to."""
        position = self.checkpoint[1] if self.checkpoint else 0
        return (self._read(place) for offset, place in self._log if offset >= position)

    def slices(self) -> Iterator[Shard]:
        """One at least. Each has all of the shard's mutes, and lasts until the next is taken."""
        # In no order that goes with their names, so that the first are like the rest.
        keys = sorted(self.keys(), key=lambda key: zlib.crc32(key.encode()[::-1]))
        done, series, size = 0, 0, FIRST_SLICE_KEYS
        while True:
            shard = self.recover(keys[done : done + size])
            done, series = done + size, series + shard.detector.series_count
            yield shard
            vars(shard).clear()  # it is in a cycle, so its arrays would linger
            if done >= len(keys):
                return
            size = max(SLICE_SERIES * done // max(series, done), 1)

    def recover(self, keys: list[str]) -> Shard:
        detection = DetectionSettings()
        if self.checkpoint:
            # The workers' own settings, whatever this command was given.
            floor, _ = self.checkpoint
            latest = floor.changes[-1][1] if floor.changes else floor.settings
            detection = msgspec.json.decode(latest, type=DetectionSettings)
        saved = self._saved(keys)
        recovery = Recovery(self._number, saved, self.extent, self._worker, detection, self._layout)
        records, size = [], 0
        for offset, place in self._log:
            if offset < recovery.end:
                records.append((offset, self._read(place)))
                if (size := size + place[1]) > REPLAY_BYTES:
                    recovery.replay(records, time.monotonic())
                    records, size = [], 0
        recovery.replay(records, time.monotonic())
        return recovery.finish(time.monotonic())

    def _saved(self, keys: list[str]) -> dict[bytes, bytes]:
        places = (each for key in (None, *keys) for each in self._state[key].items())
        return {name: self._read(place) for name, place in places}

    def _write(self, value: bytes) -> _Place:
        return self._file.seek(0, 2), self._file.write(value)

    def _read(self, place: _Place) -> bytes:
        self._file.seek(place[0])
        return self._file.read(place[1])
