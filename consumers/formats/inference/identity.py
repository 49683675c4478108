"""What names a sensor: the usual names, less those that never repeat, and whatever else must."""

import math
import re
from collections.abc import Collection
from dataclasses import dataclass
from functools import partial
from itertools import combinations

import numpy as np
from msgspec.structs import replace

from oddwatch.consumers.formats.inference import metadata
from oddwatch.consumers.formats.inference.sampled_rows import (
    Mask,
    Member,
    Sample,
    codes_of,
    combined,
    words,
)
from oddwatch.consumers.formats.inference.separation import (
    Kind,
    Rows,
    Verdict,
    Walk,
    mixed,
    separates,
)
from oddwatch.consumers.formats.mapping.choices import NAMING, Choice, Mapping, Role
from oddwatch.consumers.formats.mapping.keys import texts_under
from oddwatch.consumers.formats.mapping.named_values import metrics_of, value_labels
from oddwatch.consumers.formats.mapping.names import HEADER, LIST, SERIES, Label, is_lasting
from oddwatch.consumers.formats.mapping.reading_rules import Rules
from oddwatch.consumers.formats.settings import ORIGIN_KEY, USUAL_STATES
from oddwatch.consumers.formats.table import Floats, Indexes

EVER_NEW = "new in every message"
LATER = "first seen after the key was chosen"

_STATES = set(USUAL_STATES)
_NOT_NAMES = _STATES | {"unit", "units", "uom", "version", "firmware", "fw", "message", "msg"}
_CALENDAR = {"year", "month", "week", "weekday", "day", "dow", "hour", "minute", "second", "ms"}
_RANDOM_ID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-|[0-9a-f]{24}|[0-7][0-9A-Z]{25}$", re.I)
_EVENT_NAMES = (f"{HEADER}ce_source", f"{HEADER}ce_subject", LIST)
_MOST_CANDIDATES = 40
_MOST_PAIRED = 5
_MOST_MEASUREMENTS = 8
_HOUR_SECONDS = 3600


@dataclass(eq=False)
class Candidate:
    name: str
    kind: Kind
    texts: list[str]  # of each row that holds a reading
    codes: Indexes
    holders: Indexes  # the row, or for the Kafka key the record, from which each has its text

    @property
    def distinct(self) -> int:
        return int(self.codes.max()) + 1


class Identity:
    """Looks at the rows that hold a reading, under the keys that a mapping gives them."""

    def __init__(self, sample: Sample, rules: Rules, times: Floats, chosen: Mask) -> None:
        self._sample, self._rules = sample, rules
        fields = [
            member
            for name, member in sample.members.items()
            if (use := rules.use(name)).role is Role.FIELD or use.value
            if member.is_numeric or member.has_fractions
        ]
        # Rows share a series only if they share a field. Whole numbers may yet prove to be names.
        fields.sort(key=lambda m: (m.is_whole, len(m.rows) if m.is_whole else -len(m.rows)))
        leading = np.full(len(sample), -1)
        for number, member in reversed(list(enumerate(fields))):
            leading[member.rows[np.isfinite(member.numbers)]] = number
        is_fraction = np.array([*(member.has_fractions for member in fields), False])[leading]
        self.rows = np.flatnonzero((leading >= 0) & chosen & (is_fraction | ~sample.wraps))
        self._fields = fields
        if not len(self.rows):
            return
        labels, metrics = value_labels(sample.table, rules), metrics_of(sample.table, rules)
        self._labelled = bool(labels)
        named = [labels.get(row) or (metrics and metrics[row]) for row in self.rows.tolist()]
        self._shared = combined(leading[self.rows], codes_of(named))
        own = sample.table.inherit(times.copy())[self.rows]
        self.timed = bool(np.isfinite(own).mean() > 0.5)
        self._times = np.nan_to_num(own) if self.timed else self.rows.astype(np.float64)
        self.unsure: list[Candidate] = []

    def keys(self, mapping: Mapping, *, with_origin: bool = True) -> list[str]:
        needed = np.full(len(self._sample), with_origin)
        keys = self._rules.under(mapping).keys(self._sample.table, needed, self._sample.origin)
        return [keys[row] for row in self.rows.tolist()]

    def candidate(self, name: str, kind: Kind) -> Candidate:
        every = texts_under(self._sample.table, name, self._sample.origin)
        texts = [every[row] for row in self.rows.tolist()]
        sample, holders = self._sample, self._sample.table.sources
        if member := sample.members.get(name):
            own = sample.table.inherit(sample.spread(member.rows, member.rows.astype(np.float64)))
            holders = np.nan_to_num(own).astype(np.int64)
        return Candidate(name, kind, texts, codes_of(texts), holders[self.rows])

    def candidates(self, mapping: Mapping) -> list[Candidate]:
        """What might tell sensors apart, and is not known to. The likeliest come first."""
        rules, kinds = self._rules.under(mapping), {}
        if not self._sample.is_file and rules.use(ORIGIN_KEY).role is not Role.PART:
            kinds[ORIGIN_KEY] = Kind.ORIGIN, 0
        for name, member in self._sample.members.items():
            if (kind := self._kind(member, rules)) is not None:
                kinds[name] = kind, member.distinct * (kind >= Kind.WHOLE)
        order = sorted(kinds, key=lambda name: (name.startswith(HEADER), *kinds[name]))
        found = (self.candidate(name, kinds[name][0]) for name in order[:_MOST_CANDIDATES])
        return [candidate for candidate in found if any(candidate.texts)]

    def parts(
        self, keys: list[str], candidates: list[Candidate], *, is_named: bool
    ) -> list[Candidate]:
        """The fewest that leave no key with several sensors."""
        base = codes_of(keys)
        parts: list[Candidate] = []
        while True:
            left, is_named = [c for c in candidates if c not in parts], is_named or bool(parts)
            verdicts = {each: self.verdict(base, parts, each, is_named) for each in left}
            passed = [[each] for each in left if verdicts[each] is Verdict.YES]
            # Where a line's stations take turns, neither the line nor the station has a cadence.
            few = [each for each in left if 1 < each.distinct < len(keys) / 4][:_MOST_PAIRED]
            for size in (2, 3):
                passed = passed or [
                    list(some)
                    for some in combinations(few, size)
                    if some[0].kind < Kind.STATE and self._keep_time(base, parts, some)
                ]
            if not passed:
                break
            # A word that varies at random also parts rows of one moment, but leaves no cadence.
            beats = [self._beats(base, parts + each) for each in passed] if passed[1:] else [0]
            sizes = [math.prod(one.distinct for one in each) for each in passed]
            rivals = list(zip(beats, sizes, strict=True))
            best = (
                each
                for each, (n, size) in zip(passed, rivals, strict=True)
                # A trip or a session names its sensor too, but cuts its series into pieces.
                if n >= 0.8 * max(beats) and not any(m > n and s < size for m, s in rivals)
            )
            parts += passed[0] if passed[0][0].kind is Kind.DEVICE else next(best)
        self.unsure = [each for each in left if verdicts[each] is Verdict.UNSURE]
        for part in [each for each in reversed(candidates) if each in parts]:
            others = [other for other in parts if other is not part]
            if others and self.verdict(base, others, part, True) is not Verdict.YES:
                parts = others
        return parts

    def _beats(self, base: Indexes, parts: list[Candidate]) -> int:
        """How many rows come once in their moment and on their series' cadence."""
        walk = Walk(combined(base, self._shared, *(part.codes for part in parts)), self._times)
        return int(walk.beats[1].sum())

    def _keep_time(
        self, base: Indexes, parts: list[Candidate], some: tuple[Candidate, ...]
    ) -> bool:
        codes = combined(*(each.codes for each in some))
        series = combined(base, self._shared, codes, *(part.codes for part in parts))
        most = len(base) - 2 * (series.max() + 1)  # a series' third row is its first beat
        if not self.timed or self._beats(base, [*parts, *some]) < 0.75 * max(most, 0.6 * len(base)):
            return False
        kind = min(max(each.kind for each in some), Kind.WHOLE)
        whole = Candidate(some[0].name, kind, some[0].texts, codes, some[0].holders)
        return self.verdict(base, parts, whole, True) is Verdict.YES

    def verdict(
        self, base: Indexes, parts: list[Candidate], one: Candidate, is_named: bool
    ) -> Verdict:
        used = {one.name, *(part.name for part in parts)}
        fields = [member for member in self._fields if member.name not in used]
        if not fields or one.distinct == 1:
            return Verdict.NO

        def is_richer(member: Member) -> bool:
            """Or the field would be the measurement, and the member its name."""
            return one.kind <= Kind.TEXT or member.distinct > one.distinct

        values = [
            self._sample.spread(member.rows, member.numbers)[self.rows]
            for member in fields[:_MOST_MEASUREMENTS]
            if member.has_fractions or (not fields[0].has_fractions and is_richer(member))
        ]
        series = combined(base, self._shared, *(part.codes for part in parts))
        rows = Rows(series, self._times, self.timed, one.holders, values)
        present = np.fromiter(map(bool, one.texts), bool, len(one.texts))
        judge = partial(separates, kind=one.kind, is_named=is_named, is_grid=self._sample.is_grid)
        verdict = judge(rows.where(present), one.codes[present])
        # The items of a batch may keep no time, and yet the batches do.
        firsts = np.zeros(len(series), bool)
        firsts[np.unique(combined(series, one.holders), return_index=True)[1]] = True
        if verdict is not Verdict.YES and (firsts := firsts & present).sum() < 0.6 * present.sum():
            is_so = judge(rows.where(firsts), one.codes[firsts]) is Verdict.YES
            return Verdict.YES if is_so else verdict
        return verdict

    def mixed(self, keys: list[str], part: Candidate) -> dict[str, str]:
        """The keys under which it takes several values, each with the first of those."""
        present = np.flatnonzero(np.fromiter(map(bool, part.texts), bool, len(keys)))
        series = combined(codes_of(keys), self._shared)[present]
        several = {keys[at] for at in present[mixed(series, part.codes[present])].tolist()}
        return {keys[at]: part.texts[at] for at in present[::-1].tolist() if keys[at] in several}

    def is_ever_new(self, one: Candidate) -> bool:
        """Whether no value comes again in another record. A record that was resent is the same."""
        present = np.flatnonzero(np.fromiter(map(bool, one.texts), bool, len(one.texts)))
        walk = Walk(one.codes[present], self._times[present])
        sources = one.holders[present]
        again = (sources[walk.starts] != sources[walk.ends]) & (walk.gaps > 0)
        if not self.timed and len(again) < 0.1 * len(present):
            member = self._fields[0]
            values = self._sample.spread(member.rows, member.numbers)[self.rows[present]]
            again &= values[walk.starts] != values[walk.ends]
        return len(present) > 2 and int(again.sum()) <= 0.002 * len(present)

    def is_of_messages(self, one: Candidate, keys: list[str]) -> bool:
        """For what never repeats. A large fleet's first round does not either.

        So the rows must make sense without it: as a few long series, with one row at a time.
        """
        if not all(keys):
            return False
        walk = Walk(combined(codes_of(keys), self._shared), self._times)
        is_random = all(_RANDOM_ID.match(text) for text in one.texts[:50] if text)
        if len(walk) < (0.6 if is_random else 0.8) * len(keys) or len(walk) < 2:
            return False
        if not self.timed:
            return is_random or len(walk) >= 20
        is_counted = _counts_up(one.texts)
        if walk.ties > 0.1 * len(walk) or np.median(walk.gaps) < 0.05:
            return (is_random or is_counted) and self._is_smooth(walk)
        is_long = bool(np.ptp(self._times) > _HOUR_SECONDS)
        return is_random or (len(walk) >= 8 and (is_counted or is_long or walk.steadiness > 0.8))

    def tears(self, keys: list[str], without_it: list[str]) -> bool:
        """Whether a part of the keys breaks up series that keep time, as a gateway's id may."""
        whole = self._beats(codes_of(without_it), []) if self.timed and all(without_it) else 0
        return whole >= max(20, 0.7 * len(keys), 1.3 * self._beats(codes_of(keys), []))

    def collide(self, keys: list[str]) -> bool:
        """Whether most rows share both their series and their time with another."""
        walk = Walk(combined(codes_of(keys), self._shared), self._times)
        return self.timed and walk.ties > 0.5 * len(keys) > 10 and not self._is_smooth(walk)

    def _is_smooth(self, walk: Walk) -> bool:
        member = self._fields[0]
        values = self._sample.spread(member.rows, member.numbers)[self.rows]
        return len(walk) >= 20 and walk.movement(values) < 0.4 * np.nanstd(values)

    def _kind(self, member: Member, rules: Rules) -> Kind | None:
        name, use, usual = member.name, rules.use(member.name), rules.usual(member.name)
        if use.role in (Role.PART, Role.TIME, Role.QUALITY) or name == SERIES or member.is_moment:
            return None
        if rules.is_ignored(name) or (rules.is_asked_for(name) and member.is_numeric):
            return None
        if use.value or use.label is Label.ALWAYS or (use.label and self._labelled):
            return None
        if use.choice.why not in ("", metadata.AN_ID, metadata.SAME, EVER_NEW, LATER):
            return None
        if member.column.types == {list}:
            return Kind.TEXT if all(member.texts) else None
        if member.column.types == {bool}:
            return Kind.STATE
        if not member.column.types <= {str, int, float} or (
            member.is_text and len(member.texts[0]) > 200
        ):
            return None
        if usual.role in NAMING and is_lasting(name):
            return Kind.DEVICE
        if member.has_fractions or float in member.column.types:
            is_few = member.is_numeric and member.distinct <= min(32, len(member.rows) // 3)
            return Kind.STATE if is_few else None
        last = words(name)[-1]
        if usual.role in NAMING or metadata.is_id_like(name):
            return Kind.ID
        if not member.is_numeric:
            return Kind.STATE if last in _STATES or rules.is_state(name) else Kind.TEXT
        if last in _CALENDAR or member.distinct > 0.98 * len(member.rows) > 3:
            return None
        return Kind.STATE if np.nanmax(np.abs(member.numbers)) <= 1 else Kind.WHOLE


def likeliest_name(candidates: list[Candidate]) -> Candidate | None:
    """For rows that nothing else names."""
    return next(
        (
            each
            for each in candidates
            if each.kind in (Kind.ID, Kind.TEXT)
            if not each.name.startswith("@") or each.name in _EVENT_NAMES
            if _NOT_NAMES.isdisjoint(words(each.name))
        ),
        None,
    )


def without(mapping: Mapping, names: Collection[str], why: str) -> Mapping:
    return replace(
        mapping, choices=mapping.choices | dict.fromkeys(names, Choice(Role.IGNORED, why=why))
    )


def _counts_up(texts: list[str]) -> bool:
    digits = [re.sub(r"\D", "", text, flags=re.ASCII)[-15:] for text in texts if text]
    if len(digits) < 2 or not all(digits):
        return False
    steps = np.diff(np.array(list(map(float, digits))))
    return bool((steps[steps != 0] > 0).mean() > 0.8) if steps.any() else False
