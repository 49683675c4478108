"""A shard as it was at its last commit: load the snapshots, then replay the log."""

import logging
import math
from collections.abc import Iterable
from typing import NamedTuple

import msgspec

from oddwatch.consumers.detect.quarantine import Quarantine
from oddwatch.consumers.detect.shard import Shard
from oddwatch.consumers.detect.upgrade import Reported
from oddwatch.consumers.errors import Failure
from oddwatch.consumers.records import snapshots
from oddwatch.consumers.records.envelope import Damaged, version_of
from oddwatch.consumers.records.shard_clock import Clock
from oddwatch.consumers.records.sharding import Layout, check_shards
from oddwatch.consumers.records.snapshots import Floor, Snapshot
from oddwatch.consumers.settings import WorkerSettings
from oddwatch.operators.engine.envelope import UnknownVersion
from oddwatch.operators.episodes.notes import Forgotten
from oddwatch.operators.settings import DetectionSettings

log = logging.getLogger(__name__)


class _Saved(NamedTuple):
    key: str
    snapshot: Snapshot
    sizes: list[int]


class Recovery:
    """Give it the compacted state, feed `replay` the log from `start` up to `end`, then `finish`.

    A key is loaded only when replay reaches its snapshot's offset. It so meets the very readings,
    ticks and changes of settings that it met the first time, and none twice.
    """

    def __init__(
        self,
        number: int,
        saved: dict[bytes, bytes],
        extent: tuple[int, int],
        worker: WorkerSettings,
        detection: DetectionSettings,
        layout: Layout,
        quarantine: Quarantine | None = None,
    ) -> None:
        """`extent` is where the shard's partition of the routed topic starts and ends."""
        self._settings = msgspec.json.encode(detection)
        first = Floor(layout.routed_id, layout.shards, extent[0], Clock(), self._settings, [])
        try:
            floor, position = snapshots.read_checkpoint(saved) or (first, first.offset)
            self._shard = Shard(number, floor, worker, layout, quarantine)
        except (Damaged, msgspec.ValidationError) as error:
            raise Failure(
                f"Cannot read the checkpoint of shard {number} in {worker.topic('state')}: "
                f"{error}. To learn afresh, use another app_id."
            ) from None
        _check(floor, position, extent[1], worker, layout)
        self.start, self.end = max(floor.offset, extent[0]), max(position, extent[0])
        stored = saved.get(snapshots.FLOOR)
        is_older = stored is not None and version_of(stored) < snapshots.FLOOR_VERSION
        self.rescores = is_older and self.start < self.end
        self._lost_records = self.start - floor.offset
        self._shard.steering.restore(saved, self.start)
        self._heard: set[str] = set()
        self._damaged: dict[str, int] = {}  # and how many parts each has
        self._changes = floor.changes[::-1]
        self._last_settings = floor.changes[-1][1] if floor.changes else floor.settings
        self._waiting = sorted(self._unpack(saved), key=lambda each: -each.snapshot.offset)

    def replay(self, records: list[tuple[int, bytes]], now: float) -> None:
        run: list[tuple[int, bytes]] = []
        stop = self._next_stop()
        for offset, sealed in records:
            if offset >= stop:
                self._shard.read(run, offset, now, self._heard)
                self._catch_up(offset, now)
                run, stop = [], self._next_stop()
            run.append((offset, sealed))
        if run:
            self._shard.read(run, run[-1][0] + 1, now, self._heard)
        self._shard.outbox.clear()

    def finish(self, now: float, reported: Reported | None = None) -> Shard:
        """The shard, with recovery's own news in its outbox. Give `reported` if it `rescores`."""
        shard = self._shard
        shard.quarantine.begin(shard.position, self.end)
        self._catch_up(self.end, now)
        shard.position = self.end
        shard.tick()
        shard.outbox.clear()
        for key, parts in self._damaged.items():
            shard.erase(key, range(parts))
            shard.tell_gather([Forgotten(key)])
            cause = "failed" if key in shard.quarantine.dropped else "damaged"
            shard.outbox.counts["keys_forgotten", cause] += 1
        if self._lost_records:
            log.error(
                "Shard %d: %d records were deleted from the routed topic before a snapshot "
                "covered them. Their readings are missing from the models.",
                shard.number,
                self._lost_records,
            )
            shard.outbox.counts["offsets_skipped", "detect"] += self._lost_records
        if reported is not None:
            replayed = map(shard.detector.key_at, shard.schedule.unsaved())
            reported.reconcile(shard, list(replayed), now)
        if self._settings != self._last_settings:
            shard.configure(self._settings, now)
        return shard

    def _unpack(self, saved: dict[bytes, bytes]) -> Iterable[_Saved]:
        for key in {snapshots.stream_key(name) for name in saved}:
            if key is None:
                continue
            parts = snapshots.take_parts(saved, key)
            if key in self._shard.quarantine.dropped:
                self._damaged[key] = len(parts)
                continue
            try:
                yield _Saved(key, snapshots.read_snapshot(parts), list(map(len, parts)))
            except Damaged as error:
                self._give_up(key, len(parts), error)

    def _next_stop(self) -> float:
        key = self._waiting[-1].snapshot.offset if self._waiting else math.inf
        return min(key, self._changes[-1][0] if self._changes else math.inf)

    def _catch_up(self, offset: int, now: float) -> None:
        """Load the keys and make the changes of settings that come before this offset's record."""
        while (stop := self._next_stop()) <= offset:
            if self._waiting and self._waiting[-1].snapshot.offset == stop:
                self._load(self._waiting.pop())
            else:
                self._shard.position, settings = self._changes.pop()
                self._shard.configure(settings, now)

    def _load(self, saved: _Saved) -> None:
        shard = self._shard
        if saved.snapshot.model:
            with shard.quarantine.blaming(saved.key):
                try:
                    shard.detector.load(saved.snapshot.state())
                except UnknownVersion as error:
                    raise Failure(f"Cannot restore the model of {saved.key!r}: {error}") from None
                except Damaged as error:
                    self._give_up(saved.key, len(saved.sizes), error)
                    return
            shard.schedule.loaded(shard.detector.slot(saved.key), saved.sizes)
            if saved.snapshot.is_full:
                shard.full_keys.add(saved.key)
        self._heard.add(saved.key)

    def _give_up(self, key: str, parts: int, error: Exception) -> None:
        log.error("The snapshot of %r cannot be used, so that key learns afresh: %s", key, error)
        self._damaged[key] = parts


def _check(floor: Floor, position: int, end: int, worker: WorkerSettings, layout: Layout) -> None:
    check_shards(floor.shards, layout)
    if floor.topic_id != layout.routed_id or position > end:
        routed, state = worker.topic("routed"), worker.topic("state")
        raise Failure(
            f"{routed} was recreated or cut short, so the snapshots in {state} do not fit it. "
            "To learn afresh, delete both topics or use another app_id."
        )
