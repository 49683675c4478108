"""Carrying out operators' commands on a shard."""

import fnmatch
import logging
from collections.abc import Mapping
from typing import TYPE_CHECKING

import msgspec
import zstandard

from oddwatch.consumers.detect.imports import Imports
from oddwatch.consumers.detect.mutes import Mutes
from oddwatch.consumers.records import snapshots
from oddwatch.consumers.records.blocks import Block, Entry, Tick
from oddwatch.consumers.records.commands import Command, Feedback, Import, Mute, Receipt, Unmute
from oddwatch.consumers.records.envelope import Damaged, seal, unseal
from oddwatch.consumers.records.models import Model
from oddwatch.operators.detector import Detector
from oddwatch.operators.matching import matches_field

if TYPE_CHECKING:
    from oddwatch.consumers.detect.shard import Shard

log = logging.getLogger(__name__)

KEPT_RECEIPTS = 100

_RECEIPTS = msgspec.msgpack.Decoder(Receipt)


class Steering:
    """Replay repeats a mute, and no other command: those save the key that they changed."""

    def __init__(self, shard: "Shard") -> None:
        self.mutes = Mutes(shard.write_state)
        self.imports = Imports(shard.write_state)
        self._shard = shard
        self._receipts: dict[bytes, Receipt] = {}  # by state key, the latest last
        self._unwritten: set[bytes] = set()

    def restore(self, saved: Mapping[bytes, bytes], start: int) -> None:
        """Take our records of the state topic, for a replay from `start`."""
        mutes = []
        for name, value in saved.items():
            try:
                if name.startswith(snapshots.MUTE):
                    mutes.append(snapshots.read_mute(value))
                elif name.startswith(snapshots.RECEIPT):
                    self._receipts[name] = unseal(value, _RECEIPTS)
                else:
                    self.imports.restore(name, value)
            except Damaged as error:
                log.error("Shard %d: the record %r is lost: %s", self._shard.number, name, error)
        self.mutes.restore(mutes, start)
        if self.mutes.in_force():
            self._shard.apply_mutes([], 0.0)

    def obey(self, command: Command, offset: int, now: float, *, is_replay: bool) -> None:
        self._shard.position = offset
        if isinstance(command, Mute):
            is_taken = self.mutes.begin(command, offset)
            counts = {"keys": self._remute([command], now)} if is_taken else {"too_many": 1}
        elif isinstance(command, Unmute):
            lifted = self.mutes.lift(command, offset)
            counts = {"mutes": len(lifted), "keys": self._remute(lifted, now)}
        elif is_replay:
            return
        else:
            self._shard.position = offset + 1
            if isinstance(command, Feedback):
                counts = {self._teach(command, now): 1}
            else:
                counts = {self._import(command, now): 1}
        if not is_replay:
            self._acknowledge(command.id, counts)

    def ends_a_mute(self, entry: Entry) -> bool:
        return self.mutes.next_end < float("inf") and self._arrival(entry) >= self.mutes.next_end

    def end_mutes(self, entry: Entry, offset: int, now: float) -> None:
        self._shard.position = offset
        self._remute(self.mutes.expire(self._arrival(entry), offset), now)

    def checkpoint(self, floor: int, floor_clock: float) -> None:
        self.mutes.trim(floor)
        self.imports.trim(floor_clock)

    def write_receipts(self) -> None:
        for name in self._unwritten:
            self._shard.write_state(name, seal(self._receipts[name]))
        self._unwritten.clear()
        while len(self._receipts) > KEPT_RECEIPTS:
            del self._receipts[oldest := next(iter(self._receipts))]
            self._shard.write_state(oldest, None)

    def _arrival(self, entry: Entry) -> float:
        """A time by which all that arrived earlier has been routed, so a backlog stays muted."""
        if isinstance(entry, Block):
            return entry.sent
        clock = self._shard.clock
        moves = isinstance(entry, Tick) and clock.after(entry).seconds > clock.seconds
        return entry.time - entry.lag if isinstance(entry, Tick) and moves else 0.0

    def _remute(self, changed: list[Mute], now: float) -> int:
        """Returns how many keys these mutes are about."""
        detector = self._shard.detector
        keys = {
            key: None
            for mute in changed
            for key in _matching(detector, mute.key)
            if (
                mute.field == "*"
                or any(
                    matches_field(f, mute.field)
                    for f in detector.fields(key) + detector.state_fields(key)
                )
            )
        }
        if changed:
            self._shard.apply_mutes(list(keys), now)
        return len(keys)

    def _teach(self, feedback: Feedback, now: float) -> str:
        """Returns "taken", or else why not."""
        shard, key, closed = self._shard, feedback.key, []
        if key not in shard.detector:
            return "its key has been forgotten"
        try:
            if feedback.verdict:
                event = msgspec.json.decode(feedback.event)
                closed = shard.detector.teach(event, real=feedback.verdict == "real")
            elif not shard.detector.unteach(key, feedback.incident):
                return "no feedback had been given"
        except (KeyError, TypeError):
            return "its event is not one of oddwatch's"
        except ValueError as error:
            return str(error)
        shard.emit(closed)
        shard.save_now(key, now)
        return "taken"

    def _import(self, part: Import, now: float) -> str:
        """Returns what came of it, as a word for the receipt."""
        shard, key = self._shard, part.key
        detector = shard.detector
        shard.schedule.work += len(part.content)
        is_known = key in detector
        try:
            if (model := self.imports.assemble(part)) is None:
                return "parts"
            if is_known and not part.overwrite:
                return "kept"
            if not is_known and detector.series_count >= detector.max_series:
                return self._refuse(key, "no_room", "max_series is reached")
            if is_known and model.packed:
                Detector().load(model.state())  # before the present model is given up
            shard.forget(key, "reset")
            self._adopt(model, part, now, goes_on=part.announced and not is_known)
        except (ValueError, zstandard.ZstdError) as error:
            return self._refuse(key, "damaged", str(error))
        return "replaced" if is_known else "added"

    def _adopt(self, model: Model, part: Import, now: float, *, goes_on: bool) -> None:
        """Unless the model `goes_on` from where it was, its open incidents belong to the past."""
        shard = self._shard
        detector, key, clock = shard.detector, model.key, shard.clock.seconds
        if model.packed:
            detector.load(model.state())
            if not goes_on:
                detector.withdraw_incidents(key)
            detector.rebase(key, clock, is_dormant=not part.announced)
            shard.reopen(detector.inspect(key, brief=True)["open_incidents"] if goes_on else [])
        if model.backlog and goes_on:
            shard.score(model.backlog, now)
        if key in detector:
            shard.save_now(key, now)
            if part.overlaps:
                self.imports.pass_over(key, detector.last_time(key), clock)

    def _refuse(self, key: str, code: str, cause: str) -> str:
        shard = self._shard
        reason = f"the key's model was not imported: {cause}"
        shard.outbox.dead_letter(key.encode(), None, shard.origin(shard.position - 1), code, reason)
        return code

    def _acknowledge(self, identity: bytes, counts: dict[str, int]) -> None:
        name = snapshots.RECEIPT + identity
        receipt = self._receipts[name] = self._receipts.pop(name, Receipt())
        receipt.entries += 1
        for word, count in counts.items():
            receipt.counts[word] = receipt.counts.get(word, 0) + count
        self._unwritten.add(name)


def _matching(detector: Detector, pattern: str) -> list[str]:
    """A fleet is gone through only for a pattern that is more than a key's name."""
    found = fnmatch.filter(detector.keys(), pattern) if set(pattern) & set("*?[") else []
    return [pattern, *found] if pattern in detector else found
