"""The gatherer with its records: notes in; episodes and changes of state out."""

import logging
from collections.abc import Iterable
from typing import NamedTuple

import msgspec

from oddwatch.consumers.records.envelope import Damaged, seal, unseal
from oddwatch.consumers.records.outputs import Outbox, Output
from oddwatch.consumers.records.sharding import Layout
from oddwatch.operators.episodes.gatherer import Gatherer, Kept
from oddwatch.operators.episodes.key_episode import KeyEpisode
from oddwatch.operators.episodes.notes import Census, Forgotten, Note

log = logging.getLogger(__name__)

POSITION = b"position"  # every other key of the state is the name of something kept


class _Position(NamedTuple):
    log_id: str
    routed_id: str
    offset: int


_NOTES: msgspec.msgpack.Decoder[Note] = msgspec.msgpack.Decoder(Note)
_KEPT: msgspec.msgpack.Decoder[Kept] = msgspec.msgpack.Decoder(Kept)
_POSITIONS = msgspec.msgpack.Decoder(_Position)
_json = msgspec.json.Encoder().encode


class Fleet:
    """Its state commits with the episodes that came of it, so recovery has nothing to replay.

    Its decisions may therefore go by the wall clock.
    """

    def __init__(
        self, saved: dict[bytes, bytes], log_id: str, extent: tuple[int, int], layout: Layout
    ) -> None:
        """`saved` is the compacted state, and `extent` is where the log starts and ends."""
        self.outbox = Outbox(layout.record_bytes)
        self._ids = log_id, layout.routed_id
        self._has_read = False
        stored, kept = _Position(*self._ids, extent[0]), []
        for name, sealed in saved.items():
            try:
                if name == POSITION:
                    stored = unseal(sealed, _POSITIONS)
                else:
                    kept.append(unseal(sealed, _KEPT))
            except Damaged as error:
                log.error("The stored episode %r cannot be used, and is dropped: %s", name, error)
                self._write(name, None)
        self.gatherer = Gatherer(kept)
        offset = stored.offset if stored.log_id == log_id else 0
        self.position = min(max(offset, extent[0]), extent[1])
        self.outbox.counts["offsets_skipped", "gather"] = max(extent[0] - offset, 0)
        if stored.routed_id != layout.routed_id:
            # The deployment is learning afresh, so the incidents that were open will never close.
            for each in kept:
                if isinstance(each, KeyEpisode):
                    self.gatherer.take(Forgotten(each.key), 0.0)
                elif isinstance(each, Census):
                    self.gatherer.take(Census(each.shard, 0, 0.0, {}), 0.0)

    def read(self, records: Iterable[tuple[int, bytes]], end: int, now: float) -> None:
        for offset, sealed in records:
            self._has_read = True
            try:
                self.gatherer.take(unseal(sealed, _NOTES), now)
            except Damaged as error:
                log.error("The note at offset %d cannot be used: %s", offset, error)
                self.outbox.counts["offsets_skipped", "gather"] += 1
        self.position = max(end, self.position)

    def advance(self, now: float) -> None:
        self.gatherer.lapse(now)
        for event in self.gatherer.advance(now):
            self.outbox.records.append(Output("episodes", event["id"].encode(), _json(event)))
            self.outbox.counts["episode_events", event["status"], event["severity"]] += 1

    def checkpoint(self) -> None:
        """Close the outbox with all that has changed. It stays empty if nothing has."""
        gatherer = self.gatherer
        if self._has_read or gatherer.changed:
            for name in gatherer.changed:
                kept = gatherer.kept.get(name)
                self._write(name.encode(), None if kept is None else seal(kept))
            self._write(POSITION, seal(_Position(*self._ids, self.position)))
            gatherer.changed.clear()
            self._has_read = False

    def _write(self, key: bytes, value: bytes | None) -> None:
        self.outbox.records.append(Output("gather-state", key, value, 0))
