"""Reads one topic, and extends its mapping when records come that it does not cover."""

import logging
from bisect import bisect
from collections.abc import Sequence
from itertools import accumulate
from typing import TYPE_CHECKING

from oddwatch.consumers.formats.inference import account, novelty
from oddwatch.consumers.formats.inference.infer import infer
from oddwatch.consumers.formats.inference.sampled_rows import Sample
from oddwatch.consumers.formats.keeper import Keeper, subject_of
from oddwatch.consumers.formats.mapping.choices import Mapping, Role
from oddwatch.consumers.formats.mapping.complaints import Complaints
from oddwatch.consumers.formats.mapping.key_watch import KeyWatch
from oddwatch.consumers.formats.mapping.names import HEADER
from oddwatch.consumers.formats.mapping.reading_rules import Rules
from oddwatch.consumers.formats.message_parts import Envelopes
from oddwatch.consumers.formats.parsers import json_values
from oddwatch.consumers.formats.parsers.payloads import Parser
from oddwatch.consumers.formats.settings import ReadingSettings
from oddwatch.consumers.formats.table import Ambiguous, Decoded, Table, Undecided
from oddwatch.consumers.records.message import Message, stamp_ms

if TYPE_CHECKING:
    from oddwatch.consumers.formats.parsers.registry import Registry

log = logging.getLogger(__name__)

LOOK_EVERY_SECONDS = 60.0
BIRTH_WAIT_SECONDS = 3.0  # for one that is in another partition
_RECENT_RECORDS = 1500
_SAMPLE_BYTES = 1 << 20  # of the records in hand, and again of the recent ones
_MOST_LOOKS = 20  # at one batch
_YOUNG_RECORDS = 20_000  # until then, the topic is looked at each time that its records double


class Topic:
    def __init__(
        self,
        name: str,
        settings: ReadingSettings,
        keeper: Keeper,
        registry: "Registry | None",
        *,
        complains: bool,
    ) -> None:
        self.name = name
        self.watch = KeyWatch()
        self._settings, self._keeper, self._registry = settings, keeper, registry
        self._subject = subject_of(name, settings)
        self._parser = Parser(settings, keeper.births)
        self._complaints = Complaints(name) if complains else None
        self._values = novelty.Values()
        self._elsewhere: list[Message] | None = None  # a sample of the topic, once it is needed
        self._recent: list[Message] = []
        self.records = self._records_at_look = 0
        self._looked_at = 0.0
        self._told = ""
        self._waiting_since: float | None = None
        self._birth_missed_at: dict[str, float] = {}
        self._adopt(Mapping())

    def decode(self, messages: Sequence[Message], now: float) -> Decoded:
        """Raises Undecided, having read nothing, while it is not known how to read them."""
        if (kept := self._keeper.mapping(self._subject)) and kept is not self.rules.mapping:
            self._adopt(kept)
        payloads = [message.value() or b"" for message in messages]
        table, origin = self._parse(messages, payloads, now)
        table, origin = self._with_births(messages, payloads, now) or (table, origin)
        is_due = self._values.take(table, origin) or self._is_due(now)
        for _ in range(_MOST_LOOKS):
            first = novelty.unmapped(table, mapping := self.rules.mapping)
            if first is None and not (is_due and messages):
                break
            self._look(messages[first or 0 :], now, is_new=first is not None)
            is_due = False
            if self.rules.mapping is mapping:
                break
            table, origin = self._parse(messages, payloads, now)
        self._values.take(table, origin)
        self.records += len(messages)
        self._recent = [*self._recent, *messages[-_RECENT_RECORDS:]][-self._room(payloads) :]
        return self._read(table, origin, payloads, now)

    def sample_of(self, messages: Sequence[Message], now: float, mapping: Mapping) -> Sample:
        payloads = [message.value() or b"" for message in messages]
        table, origin = self._parse(messages, payloads, now, mapping, all_headers=True)
        return Sample(table, origin, is_file=False, is_grid=False)

    def _adopt(self, mapping: Mapping) -> None:
        self.rules = rules = Rules(self._settings, mapping)
        named = {*mapping.choices, *self._settings.key, self._settings.time or ""}
        used = {name for name in named if rules.use(name).role is not Role.IGNORED}
        used.update(name for name, _ in mapping.splits.values())
        self._headers = {name for name in used if name.startswith(HEADER)}

    def _parse(
        self,
        messages: Sequence[Message],
        payloads: list[bytes],
        now: float,
        mapping: Mapping | None = None,
        *,
        all_headers: bool = False,
    ) -> tuple[Table, Envelopes]:
        origin = Envelopes(messages, now, self._registry)
        auto = origin.registered if self._registry else json_values.parse
        table = self._parser.table(payloads, mapping or self.rules.mapping, auto, origin.key)
        if all_headers or self._headers:
            origin.add_headers(table, None if all_headers else self._headers)
        if not all(payloads):
            for row, source in enumerate(table.sources.tolist()):
                if messages[source].value() is None and messages[source].key():
                    table.faults[row] = "deleted", "It is a tombstone."
        return table, origin

    def _with_births(
        self, messages: Sequence[Message], payloads: list[bytes], now: float
    ) -> tuple[Table, Envelopes] | None:
        """The records parsed again, if Sparkplug data came before the birth that explains it."""
        births, again = self._keeper.births, None
        if missed := births.missed.copy():
            since = min(now - self._birth_missed_at.setdefault(device, now) for device in missed)
            if since <= BIRTH_WAIT_SECONDS or now - self._looked_at > LOOK_EVERY_SECONDS:
                self._keeper.refresh()
            births.missed.clear()
            again = self._parse(messages, payloads, now)
            missed, births.missed = births.missed, set()
            self._keeper.save_births()
            if missed and since < BIRTH_WAIT_SECONDS and self._keeper.can_wait:
                raise Undecided("waiting for a Sparkplug birth")
            if len(self._birth_missed_at) > 100_000:
                self._birth_missed_at.clear()
        if births.unsaved:
            self._keeper.save_births()
        return again

    def _room(self, payloads: list[bytes]) -> int:
        """For recent records, if they are as large as the latest."""
        return min(_RECENT_RECORDS, _SAMPLE_BYTES // max([1, *map(len, payloads[-20:])]) + 1)

    def _is_due(self, now: float) -> bool:
        has_doubled = _YOUNG_RECORDS > self.records > 2 * self._records_at_look
        return has_doubled or now - self._looked_at > LOOK_EVERY_SECONDS

    def _look(self, messages: Sequence[Message], now: float, *, is_new: bool) -> None:
        before, in_hand = self.rules.mapping, _within_bytes(messages)

        def attempt() -> tuple[Mapping, float, list[str]]:
            chosen = _in_order([*(self._elsewhere or ()), *self._recent, *in_hand])
            found = infer(self._settings, before, lambda each: self.sample_of(chosen, now, each))
            self._keeper.births.missed.clear()
            return found[:3]

        try:
            if is_new:
                self._elsewhere = self._keeper.sample(self.name)
            after, wait_seconds, spare = attempt()
            if self._elsewhere is None and (spare or after != before):
                self._elsewhere = self._keeper.sample(self.name)
                after, wait_seconds, spare = attempt()
        except Ambiguous as doubt:
            if is_new:
                self._waiting_since = self._waiting_since or now
                raise Undecided(str(doubt)) from None
            after, wait_seconds, spare = before, 0.0, []
        if is_new and self._keeper.can_wait and wait_seconds:
            self._waiting_since = self._waiting_since or now
            if now - self._waiting_since < wait_seconds:
                raise Undecided("waiting for more records, to tell what names a sensor")
        self._waiting_since, self._looked_at = None, now
        self._records_at_look = self.records + len(messages)
        self._values.follow(spare)
        if after != before:
            self._adopt(self._keeper.agree(self._subject, before, after))
        if (
            self._complaints
            and self.rules.mapping.choices
            and (told := account.summary(self.rules)) != self._told
        ):
            self._told = told
            log.info("%s: %s", self.name, told)

    def _read(self, table: Table, origin: Envelopes, payloads: list[bytes], now: float) -> Decoded:
        decoded = self.rules.read(table, origin)
        self.watch.sample(decoded.readings, timed=not origin.gave_times)
        if self.rules.guesses_keys(table):
            self.watch.count(decoded)
        if self._complaints:
            self._complaints.of_keys(self.watch, now)
            rejected = {reject.index for reject in decoded.rejects}
            lost = len(rejected.difference(decoded.sources.tolist())) if rejected else 0
            self._complaints.of_rejects(payloads, decoded.rejects, lost, now)
        prefix = self._settings.key_prefix
        prefix = (
            self._keeper.prefix(self.name)
            if prefix is None
            else prefix.replace("{topic}", self.name)
        )
        if prefix:
            keys = decoded.readings.keys
            keys[:] = map(prefix.__add__, keys)
        return decoded


def _within_bytes(messages: Sequence[Message]) -> Sequence[Message]:
    """The first, and at least one."""
    return messages[: bisect(list(accumulate(map(len, messages))), _SAMPLE_BYTES) + 1]


def _in_order(messages: list[Message]) -> list[Message]:
    """Each once, though it may have been fetched twice."""

    def place(message: Message) -> object:
        offset = message.offset()
        return id(message) if offset is None else (message.partition(), offset)

    return sorted({place(message): message for message in messages}.values(), key=stamp_ms)
