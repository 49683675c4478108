"""Extends a mapping to the rows of a sample. No sensor that was read rightly changes its key."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from oddwatch.consumers.formats.inference import metadata
from oddwatch.consumers.formats.inference.identity import (
    EVER_NEW,
    LATER,
    Candidate,
    Identity,
    likeliest_name,
    without,
)
from oddwatch.consumers.formats.inference.nesting import worth_opening
from oddwatch.consumers.formats.inference.sampled_rows import ENOUGH_ROWS, Mask, Sample, codes_of
from oddwatch.consumers.formats.inference.separation import Kind, Verdict
from oddwatch.consumers.formats.inference.timing import choose_times, own_times
from oddwatch.consumers.formats.mapping.choices import AGAIN, NAMING, Choice, Mapping, Role
from oddwatch.consumers.formats.mapping.names import KEY_NAMES, SERIES, is_lasting
from oddwatch.consumers.formats.mapping.reading_rules import Rules
from oddwatch.consumers.formats.settings import ORIGIN_KEY, ReadingSettings
from oddwatch.consumers.formats.size_limits import MAX_DEPTH, MAX_MAPPED_NAMES, MAX_SPLITS
from oddwatch.consumers.formats.standards import lorawan
from oddwatch.consumers.formats.table import Ambiguous, Floats, quote

# How long more records are worth waiting for, where a few leave the key in doubt.
WAIT_NAMED_SECONDS = 3.0
WAIT_GUESSED_SECONDS = 15.0
WAIT_KEYLESS_SECONDS = 900.0
_TELLING_ROWS = 20
_MOST_TRIED = 8


class Inferred(NamedTuple):
    mapping: Mapping
    wait_seconds: float
    spare: list[str]  # names that tell no sensors apart so far, and yet might
    sample: Sample


def infer(
    settings: ReadingSettings, mapping: Mapping, parse: Callable[[Mapping], Sample]
) -> Inferred:
    """`parse` gives the sample, with a mapping's lists opened. Raises Ambiguous."""
    rules = Rules(settings)
    for _ in range(MAX_DEPTH):
        sample = parse(mapping)
        room = max(MAX_MAPPED_NAMES - len(mapping.choices) - len(mapping.opened), 0)
        new = [name for name in sample.members if name not in mapping.choices][:room]
        doubted = [
            n for n, each in mapping.choices.items() if each.tentative and n in sample.members
        ]
        if not (paths := worth_opening(sample, rules.under(mapping), new + doubted)):
            break
        mapping = replace(mapping, opened=(*mapping.opened, *paths))
    return _Inference(rules.under(mapping), sample, new).run()


class _Inference:
    def __init__(self, rules: Rules, sample: Sample, new: list[str]) -> None:
        before = rules.mapping
        self._settings, self._before, self._sample = rules.settings, before, sample
        self._latest = rules
        self._new = new
        self._doubted = [
            name
            for name, choice in before.choices.items()
            if choice.tentative and name in sample.members
            if len(sample.members[name].rows) > 3
        ]
        self._mapping = before
        self._wait_seconds = 0.0

    @property
    def _rules(self) -> Rules:
        if self._latest.mapping is not self._mapping:
            self._latest = self._latest.under(self._mapping)
        return self._latest

    def run(self) -> Inferred:
        sample, usual = self._sample, self._rules.usual
        self._choose({name: self._tentative(name, usual(name)) for name in self._new})
        unnamed = [
            name
            for name in (*self._new, *self._doubted)
            if self._mapping.choices[name].role not in NAMING
            if self._mapping.choices[name].why not in (EVER_NEW, LATER)
        ]
        self._choose({name: self._tentative(name, usual(name)) for name in unnamed})
        copies = metadata.earlier_copies(sample, unnamed)
        self._mapping = without(self._mapping, copies, "as it was before")
        unnamed = [name for name in unnamed if name not in copies]
        self._choose(choose_times(sample, self._rules, unnamed))
        self._choose(metadata.choose_flags(sample, self._rules, self._fields(unnamed)))
        self._leave_out_by_name(self._fields(unnamed))
        times = own_times(sample, self._rules, self._mapping.named(Role.TIME))
        spare = [] if self._settings.key else self._find_keys(times)
        self._leave_out_by_values(self._fields(unnamed), times)
        same = metadata.beside_values(sample, self._rules, self._fields(unnamed))
        self._choose(dict.fromkeys(same, Choice(Role.IGNORED, why=metadata.SAME, tentative=True)))
        return Inferred(self._mapping, self._wait_seconds, [*spare, *same], sample)

    def _choose(self, choices: dict[str, Choice]) -> None:
        if choices:
            self._mapping = replace(self._mapping, choices=self._mapping.choices | choices)

    def _tentative(self, name: str, choice: Choice) -> Choice:
        member = self._sample.members[name]
        is_plain = is_lasting(name) or (member.has_fractions and member.numbers[0] < 1e9)
        return replace(choice, tentative=len(member.rows) < ENOUGH_ROWS and not is_plain)

    def _fields(self, names: list[str]) -> list[str]:
        return [name for name in names if self._mapping.choices[name].role is Role.FIELD]

    def _leave_out_by_name(self, names: list[str]) -> None:
        sample, rules = self._sample, self._rules
        radio = metadata.radio_names(sample)
        has_eui = any(map(lorawan.is_device, radio))
        reasons = {}
        for name in names:
            member = sample.members[name]
            if sample.is_declared(member) or rules.use(name).value:
                continue
            if name in radio and lorawan.is_device(name) and not self._settings.key:
                if name in self._new and not self._mapping.named(*NAMING):
                    self._choose({name: Choice(Role.KEY, len(KEY_NAMES))})
            elif name in radio and (has_eui or not metadata.is_id_like(name)):
                reasons[name] = "about the uplink"
            elif why := metadata.by_name(member):
                reasons[name] = why
        self._choose({name: Choice(Role.IGNORED, why=why) for name, why in reasons.items()})

    def _leave_out_by_values(self, names: list[str], times: Floats) -> None:
        sample, rules = self._sample, self._rules
        members = [sample.members[name] for name in names if not rules.use(name).value]
        members = [each for each in members if each.is_numeric and not sample.is_declared(each)]
        members = [
            each for each in members if each.is_whole or metadata.is_of_wrappers(sample, each)
        ]
        if not members:
            return
        faults = sample.table.faults.copy()
        keys = rules.keys(sample.table, sample.sound, sample.origin)
        sample.table.faults = faults
        codes = codes_of(keys)
        reasons = {
            each.name: metadata.sequence(sample, each, codes, times)
            or metadata.about_batch(sample, each, keys)
            for each in members
        }
        # A count that is all there is to watch must be the measurement.
        others = [
            each
            for name, each in sample.members.items()
            if not reasons.get(name) and rules.use(name).role is Role.FIELD
        ]
        if any(
            each.is_numeric or list in each.column.types or each.distinct > 3 for each in others
        ):
            self._choose({n: Choice(Role.IGNORED, why=why) for n, why in reasons.items() if why})

    def _find_keys(self, times: Floats) -> list[str]:
        """Rows of a new shape get whatever key suits them. The others keep theirs."""
        sample = self._sample
        fresh = self._of_new_shape()
        late = [
            name
            for name in self._new
            if self._mapping.choices[name].role in NAMING and name != SERIES
            if not fresh[sample.under(sample.members[name])].any() and self._before.choices
            if self._outranks(name)
        ]
        self._mapping = without(self._mapping, late, LATER)
        spare = []
        for rows, is_fresh in ((fresh, True), (sample.sound & ~fresh, False)):
            identity = Identity(sample, self._rules, times, rows)
            if len(identity.rows):
                self._drop_message_ids(identity)
                spare += self._name(identity) if is_fresh else self._split(identity)
                if is_fresh:
                    self._drop_gateways(identity)
        return list(dict.fromkeys(spare))

    def _of_new_shape(self) -> Mask:
        """The rows with new names, less those that go on with series that have a key already."""
        sample, before = self._sample, self._before
        if not before.choices:
            return sample.sound
        fresh, has_key, has_series = np.zeros((3, len(sample)), bool)
        for name, member in sample.members.items():
            if name in self._new:
                fresh |= sample.under(member)
            elif name in before.choices and before.choices[name].role in NAMING:
                has_key |= sample.under(member)
            elif member.is_numeric and self._rules.use(name).role is Role.FIELD:
                has_series[member.rows] = True
        origins = np.array(sample.origin.keys(sample.table.sources), object)
        in_use = set(origins[has_series & ~fresh & ~has_key]) - {""}
        goes_on = has_series & np.fromiter(map(in_use.__contains__, origins), bool, len(sample))
        return fresh & ~has_key & ~goes_on

    def _outranks(self, name: str) -> bool:
        """Whether this new name would change the keys of the rows that hold it."""
        sample, others = self._sample, without(self._mapping, [name], LATER)
        keys = [
            self._rules.under(each).keys(sample.table, sample.sound, sample.origin)
            for each in (self._mapping, others)
        ]
        return any(old and new != old for new, old in zip(*keys, strict=True))

    def _drop_message_ids(self, identity: Identity) -> None:
        vague = [
            identity.candidate(name, Kind.ID)
            for name in (*self._new, *self._doubted)
            if self._mapping.choices[name].role in (Role.KEY, Role.NESTED) and not is_lasting(name)
        ]
        vague = [each for each in vague if any(each.texts)]
        unique = [each for each in vague if identity.is_ever_new(each)]
        for each in vague:
            choice = self._mapping.choices[each.name]
            repeats = each.distinct < len(each.texts) and each.name not in [u.name for u in unique]
            if repeats or len(identity.rows) >= ENOUGH_ROWS:
                self._choose({each.name: replace(choice, tentative=False)})
        if not unique:
            return
        trial = without(self._mapping, [each.name for each in unique], EVER_NEW)
        keys = identity.keys(trial)
        if keys == identity.keys(self._mapping):
            self._mapping = trial
            return
        candidates = [each for each in identity.candidates(trial) if not identity.is_ever_new(each)]
        parts = identity.parts(keys, candidates, is_named=False)
        if not parts and not all(keys) and identity.timed:
            parts = list(filter(None, [likeliest_name(candidates)]))
        keys = list(map("".join, zip(keys, *(part.texts for part in parts), strict=True)))
        dropped = [each.name for each in unique if identity.is_of_messages(each, keys)]
        self._mapping = without(self._mapping, dropped, EVER_NEW)

    def _drop_gateways(self, identity: Identity) -> None:
        local = [name for name in self._new if self._mapping.choices[name].local]
        for name in local[:_MOST_TRIED]:
            trial = without(self._mapping, [name], "varies for one sensor")
            if identity.tears(identity.keys(self._mapping), identity.keys(trial)):
                self._mapping = trial

    def _name(self, identity: Identity) -> list[str]:
        """Chooses the parts of a new shape's key, and returns the names that it did not need."""
        own = identity.keys(self._mapping, with_origin=False)
        keys, is_named = identity.keys(self._mapping), all(own)
        candidates = identity.candidates(self._mapping)
        origin = identity.candidate(ORIGIN_KEY, Kind.ORIGIN)
        others = [each for each in candidates if each.name != ORIGIN_KEY]
        repeating = [each for each in others if not identity.is_ever_new(each)]
        if not is_named and origin.distinct > 1 and identity.is_ever_new(origin):
            found = identity.parts(own, repeating, is_named=False)
            if not found and identity.timed:
                found = list(filter(None, [likeliest_name(repeating)]))
            trial = list(map("".join, zip(own, *(each.texts for each in found), strict=True)))
            if identity.is_of_messages(origin, trial):
                self._add(identity, own, found)
                return [each.name for each in repeating]

        parts = identity.parts(keys, candidates, is_named=is_named)
        if not parts and identity.unsure:
            raise Ambiguous(_either_way(identity.unsure[0], self._sample))
        if parts and not is_named and not self._sample.is_file:
            # The Kafka key stays only if the rest does not tell the sensors apart.
            verdict = identity.verdict(codes_of(own), parts, origin, is_named=True)
            parts += [origin] * (verdict is Verdict.YES)
        spare = [each for each in candidates if each.name not in [part.name for part in parts]]
        doubts = [each for each in spare if each.kind <= Kind.WHOLE and each.texts != keys]
        varied = [each for each in spare if each in repeating and each.distinct > 1]
        guess = likeliest_name(spare)
        if guess and guess not in repeating:
            guess = likeliest_name(varied) or guess
        if not parts and not is_named and identity.collide(keys):
            # A large fleet, in which no sensor has come twice yet.
            once = [
                each
                for each in others
                if each.kind <= Kind.TEXT and each.distinct > 0.9 * len(keys)
            ]
            if one := likeliest_name(once):
                raise Ambiguous(_either_way(one, self._sample))
        if parts:
            self._add(identity, own, parts)
        elif not any(keys) and guess:
            self._choose({guess.name: Choice(Role.KEY, len(KEY_NAMES) + 1, tentative=True)})

        has_vague = any(self._mapping.choices[n].tentative for n in self._mapping.named(*NAMING))
        if len(keys) < _TELLING_ROWS and (doubts or has_vague):
            if is_named or parts or self._before.choices:
                self._wait_seconds = WAIT_NAMED_SECONDS
            elif any(keys) or (guess and (guess.kind is Kind.ID or len(doubts) == 1)):
                self._wait_seconds = WAIT_GUESSED_SECONDS
            else:
                self._wait_seconds = WAIT_KEYLESS_SECONDS
        return [each.name for each in spare]

    def _add(self, identity: Identity, own: list[str], parts: list[Candidate]) -> None:
        """Makes them parts of every key, unless that would rename keys which have no need of it."""
        order = list(self._sample.members)
        named = [order.index(name) for name in self._mapping.named(Role.KEY) if name in order]
        for part in parts:
            is_known = part.name not in self._new and bool(self._before.choices)
            several = identity.mixed(own, part)
            if is_known or (all(own) and 2 * len(several) < len(set(own))):
                self._add_splits(identity, part)
            elif part.name == ORIGIN_KEY:
                self._choose({ORIGIN_KEY: Choice(Role.PART)})
            else:
                place = order.index(part.name)
                leads = part.kind is Kind.DEVICE or (bool(named) and place < min(named))
                self._choose({part.name: Choice(Role.PART, place - len(order) * leads)})

    def _split(self, identity: Identity) -> list[str]:
        """Gives keys of their own to sensors that have come to share one with another."""
        candidates = identity.candidates(self._mapping)
        keys = identity.keys(self._mapping)
        for part in identity.parts(keys, candidates, is_named=any(keys)):
            self._add_splits(identity, part)
        return [each.name for each in candidates]

    def _add_splits(self, identity: Identity, part: Candidate) -> None:
        splits = self._mapping.splits.copy()
        for key, kept in identity.mixed(identity.keys(self._mapping), part).items():
            entry = key
            while entry in splits and splits[entry][0] != part.name:
                entry += AGAIN
            splits.setdefault(entry, (part.name, key and kept))
        if len(splits) <= MAX_SPLITS:
            self._mapping = replace(self._mapping, splits=splits)
            member = self._sample.members.get(part.name)
            if member and member.is_numeric and self._rules.use(part.name).role is Role.FIELD:
                self._mapping = without(self._mapping, [part.name], metadata.AN_ID)


def _either_way(one: Candidate, sample: Sample) -> str:
    origin = "the file is one sensor" if sample.is_file else "the Kafka key names it"
    examples = quote(list(dict.fromkeys(filter(None, one.texts)))[:3])
    return (
        f"{quote(one.name)}, with values such as {examples}, may name sensors or only describe "
        f'them. Set `key` to "{one.name}" if it names them, or to "{ORIGIN_KEY}" if {origin}.'
    )
