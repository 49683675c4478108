"""Which names hold times, and which of those is the time of the readings."""

import re
from collections.abc import Callable, Collection
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from oddwatch.consumers.formats.cells import NUMBER, texts
from oddwatch.consumers.formats.inference.sampled_rows import ENOUGH_ROWS, Member, Sample, words
from oddwatch.consumers.formats.mapping import dates
from oddwatch.consumers.formats.mapping.choices import Choice, Role
from oddwatch.consumers.formats.mapping.names import HEADER, SENT, plain
from oddwatch.consumers.formats.mapping.reading_rules import Rules
from oddwatch.consumers.formats.mapping.spellings import parse_time
from oddwatch.consumers.formats.table import Ambiguous, Column, Floats, quote

# Names only break ties, and stand in for evidence while there are few rows.
_TIMELY = re.compile(
    r"time|stamp|date|epoch|zeit|datum|fecha|hora|tiempo|temps$|tijd|czas|时间|時刻|日時|время"
    r"|(^| )(t|ts|at|sent|dt|tm|utc|when|updated|seen|elapsed|clock)( |$)"
)
_OF_THE_READING = re.compile(r"measur|observ|source|sampl|event|updated|mess(?!a)|acqui")
_OF_THE_MESSAGE = re.compile(r"receiv|ingest|server|sent|publish|insert|process|export|queue|empf")
_ISO_DAY = re.compile(r"\d{4}-\d\d-\d\d")
_DOTNET = re.compile(r"/Date\(")
_CLOCK_INSIDE = re.compile(r"(?<![\w:])[0-2]?\d[:h][0-5]\d(:[0-5]\d)?(?![\d:])")
_CALENDAR = (
    *("#?(year|yr|yyyy|yy|jahr|a[nñ]n?[oé]e?|年)", "month|mo|mm|monat|mes|mois|月"),
    *("day|dy|dd|tag|d[ií]a|jour|日", "hour|hr|hh|stunde|hora|heure|[时時]"),
    *("minut[eo]|min|mn|mm|分", "second|sec|ss|sekunde|秒"),
)
_DAY_OF_YEAR = re.compile("doy|dayofyear|j(ulian)?day|yday")
_FRACTION = re.compile(r"(milli|msec)|(micro|usec)|(nano|nsec|^ns$)")
_FRACTIONS = (("ms", 1e3), ("us", 1e6), ("ns", 1e9))
_PLAUSIBLE = (1.4e9, 2.2e9)  # 2014 to 2039, for a number whose name says nothing
_SERIAL_DAYS = (30_000, 60_000)  # 1982 to 2064 in a spreadsheet
_DAY_SECONDS = 86400
_FEW = 5
_MOST_BESIDE = 30
_MOST_TIMES = 200  # of one look
_PART = "part of the time"
_STRAY_SHARE = 0.1


class _Found(NamedTuple):
    member: Member
    choice: Choice
    seconds: Floats  # of each cell
    is_usual: bool
    advances: bool


def choose_times(sample: Sample, rules: Rules, names: Collection[str]) -> dict[str, Choice]:
    """For those of the names that hold times. They rank after any that were chosen before."""
    members = [sample.members[name] for name in names]
    clocks = [member for member in members if _mostly(member, dates.is_clock)]
    clocks.sort(key=lambda member: rules.usual(member.name).role is not Role.TIME)
    found: list[_Found] = []
    doubts: list[Ambiguous] = []
    for member in members:
        if len(found) > _MOST_TIMES:
            break
        try:
            found += filter(None, [_as_time(sample, rules, member, clocks)])
        except Ambiguous as doubt:
            if not sample.is_file and len(member.rows) < _STRAY_SHARE * sample.table.sources[-1]:
                continue  # a stray record must not hold up its topic
            if rules.usual(member.name).role is Role.TIME:
                raise
            doubts += [doubt] * (member.distinct > 1 or _is_timely(member.name))
    taken = {name for each in found for name in (each.choice.clock, *dict(each.choice.offsets))}
    found = sorted((each for each in found if each.member.name not in taken), key=_precedence)

    choices = dict.fromkeys(filter(None, taken), Choice(Role.IGNORED, why=_PART))
    earlier = [name for name in rules.mapping.named(Role.TIME) if name not in names]
    rank = max((rules.mapping.choices[name].rank for name in earlier), default=-1)
    best = own_times(sample, rules, earlier)
    for member, choice, seconds, is_usual, advances in found:
        is_new = np.isnan(best[member.rows])
        follows = np.abs(best[member.rows] - seconds) < _DAY_SECONDS
        is_timely = is_usual or bool(choice.day_format) or _is_timely(member.name)
        is_timely &= is_usual or _is_recent(seconds)  # and not an uptime
        is_likely = is_timely or (not member.is_numeric and (sample.is_file or len(is_new) < 4))
        tentative = len(member.rows) < ENOUGH_ROWS
        if is_new.mean() < 0.5 and member.is_numeric and not (is_timely or follows.mean() > 0.5):
            continue  # a large count
        if is_new.mean() < 0.5 and is_usual and not _is_recent(seconds):
            choices[member.name] = Choice(Role.IGNORED, why="not the time of day and date")
        elif is_usual or advances or (is_new.any() and len(is_new) < 4 * _FEW and is_likely):
            rank += 1
            why = "" if is_new.any() else "another time comes first"
            choices[member.name] = replace(choice, rank=rank, tentative=tentative, why=why)
            best[member.rows[is_new]] = seconds[is_new]
        elif is_timely or not member.is_numeric or follows.mean() > 0.5:
            why = "a time that does not advance"
            choices[member.name] = Choice(Role.IGNORED, why=why, tentative=True)
    if np.isnan(best).all() and not rules.settings.time:
        choices |= _calendar(members)
        doubts += _unread(members, rules) if sample.is_file else []
        if doubts and not any(choice.role is Role.TIME for choice in choices.values()):
            raise doubts[0]
    chosen = [name for name, each in choices.items() if each.role is Role.TIME and not each.why]
    for member in members if chosen else ():
        if member.name not in choices and _is_delay(sample, member, best):
            base = sample.members[chosen[0]]
            is_ms = words(member.name)[-1] == "ms" or (base.is_numeric and base.numbers[0] > 1e11)
            choices[member.name] = Choice(Role.IGNORED, why=_PART, delay="ms" if is_ms else "s")
        if member.name not in choices and _repeats_the_time(sample, member, best):
            choices[member.name] = Choice(Role.IGNORED, why="another time comes first")
    return choices


def _offsets(
    sample: Sample, rules: Rules, time: Member, seconds: Floats
) -> tuple[tuple[str, str], ...]:
    """The numbers beside a time that make it finer: a date's hour, or a second's fraction."""
    own = seconds[np.isfinite(seconds)]
    if not len(own) or (own % 1 > 0).any() or rules.settings.time:
        return ()
    beside = {
        each.name: (words(each.name), np.nanmax(each.numbers))
        for each in sample.within[time.name.rpartition(".")[0]][:_MOST_BESIDE]
        if each is not time and each.is_numeric and np.nanmin(each.numbers) >= 0
        if not rules.is_asked_for(each.name)
    }
    # Midnights, in whatever zone, lie a day apart but for a change of the clocks.
    is_date = np.ptp(own % _DAY_SECONDS) <= 3600 and not any(":" in text for text in _some(time))
    if is_date and _is_recent(own) and (time.is_text or np.nanmax(time.numbers, initial=0) < 1e8):
        hours, minutes = (
            [n for n, (parts, most) in beside.items() if re.fullmatch(p, parts[0]) and most <= top]
            for p, top in ((_CALENDAR[3], 25), (_CALENDAR[4], 60))
        )
        if hours:
            return (hours[0], "h"), *((name, "min") for name in minutes[:1])
        for name, (_, most) in beside.items():
            digits = sample.members[name].numbers
            is_clock = np.nanmax(digits % 100) < 60 and np.nanmax(digits // 100 % 100) < 60
            if _is_timely(name) and 100 <= most <= 240_000 and is_clock and len(digits) > _FEW:
                return ((name, "hhmm" if most <= 2400 else "hhmmss"),)
    for name, (parts, most) in beside.items():
        if parts == ("ms",) and most < 1000 and sample.is_grid and _is_next(sample, time, name):
            return ((name, "ms"),)
        if (found := _FRACTION.search("".join(parts))) and sample.members[name].is_whole:
            unit, end = next(_FRACTIONS[at] for at, each in enumerate(found.groups()) if each)
            rest = {word for word in parts if not (_FRACTION.search(word) or _is_timely(word))}
            if most < end and rest <= {"offset", "in", "of", "second", "seconds"}:
                return ((name, unit),)
    return ()


def _is_next(sample: Sample, member: Member, name: str) -> bool:
    """Whether it is the column after the member, and not the last."""
    return (member.name, name) in pairwise(list(sample.members)[:-1])


def _is_delay(sample: Sample, member: Member, seconds: Floats) -> bool:
    """Whether it says how long after its batch's time each item was taken: in order, from 0."""
    is_named = _is_timely(member.name) or words(member.name)[0] in ("offset", "delta")
    if not (is_named and member.is_numeric and np.isnan(seconds[member.rows]).all()):
        return False
    batches = np.array([sample.table.wrappers.get(row, -1) for row in member.rows.tolist()])
    steps = np.diff(member.numbers)[batches[1:] == batches[:-1]]
    is_ordered = len(steps) > 1 and ((steps >= 0).all() or (steps <= 0).all()) and steps.any()
    return bool(batches.min() >= 0 and is_ordered and (member.numbers == 0).any())


def _repeats_the_time(sample: Sample, member: Member, seconds: Floats) -> bool:
    """In whatever unit and from whatever start. An uptime is not called a time first of all."""
    if not member.is_numeric or words(member.name)[0] not in ("time", "elapsed", "zeit"):
        return False
    pairs = np.array([member.numbers, seconds[member.rows]])
    pairs = pairs[:, np.isfinite(pairs).all(0)]
    return pairs.shape[1] > _FEW and np.ptp(pairs, 1).all() and np.corrcoef(pairs)[0, 1] > 1 - 1e-6


def _calendar(members: list[Member]) -> dict[str, Choice]:
    """A year, a month, a day and so on, each under a name of its own."""
    parts: list[str] = []
    for pattern in _CALENDAR:
        named = [m for m in members if m.is_numeric and re.fullmatch(pattern, _leaf(m))]
        named = [member for member in named if member.name not in parts]
        if len(parts) == 1 and not named:
            days = [m.name for m in members if _DAY_OF_YEAR.fullmatch(_leaf(m))]
            parts += ["", *days[:1]]
        elif len(parts) == 3 and not parts[1] and pattern == _CALENDAR[2]:
            continue
        elif not named or not (parts or 1900 < np.nanmin(named[0].numbers) < 2200):
            break
        else:
            parts.append(named[0].name)
    if len(parts) < 3:
        return {}
    others = dict.fromkeys(filter(None, parts[1:]), Choice(Role.IGNORED, why=_PART))
    return others | {parts[0]: Choice(Role.TIME, calendar=tuple(parts[1:]))}


def _unread(members: list[Member], rules: Rules) -> list[Ambiguous]:
    """Beside times that cannot be read, the order of rows is no stand-in."""
    return [
        Ambiguous(
            f"{quote(member.name)} seems to hold times, such as {quote(member.texts[0])}. Set "
            "`time` to it and `time_format` to their strptime pattern, or `ignore` it."
        )
        for member in members
        if _mostly(member, _CLOCK_INSIDE.search) and member.distinct > _FEW
        if not rules.is_ignored(member.name)
    ]


def own_times(sample: Sample, rules: Rules, names: list[str]) -> Floats:
    """For each row, the first time that it holds under these names."""
    times = np.full(len(sample), np.nan)
    for name in reversed(names):
        if member := sample.members.get(name):
            seconds = rules.seconds(sample.table, member.column, rules.use(name).choice)
            known = ~np.isnan(seconds)
            times[member.rows[known]] = seconds[known]
    return rules.delayed(sample.table, times)


def _as_time(sample: Sample, rules: Rules, member: Member, clocks: list[Member]) -> _Found | None:
    usual = rules.usual(member.name)
    is_usual, is_timely = usual.role is Role.TIME, _is_timely(member.name)
    if not is_usual and (usual.role is Role.KEY or sample.is_declared(member)):
        return None
    if not is_usual and member.is_numeric and rules.is_asked_for(member.name):
        return None
    choice = Choice(Role.TIME, usual.rank if is_usual else 0, recent=not is_usual)
    if member.is_numeric:
        middle = np.sort(member.numbers)[np.isfinite(member.numbers).sum() // 2]
        if is_usual or is_timely or middle > 1.9e9 or _are_days(member.numbers):
            choice = replace(choice, day_format=_digits(sample, rules, member, is_usual))
        if choice.day_format == "%Y%m%d" and clocks:
            choice = replace(choice, clock=clocks[0].name)
        if not (is_usual or choice.day_format) and middle < 1e9:
            if not (sample.is_file and is_timely and _always_rises(member.numbers)):
                return None
            choice = replace(choice, recent=False)  # seconds since a run began
    elif _mostly(member, dates.DATE.match) and member not in clocks:
        some = _some(member)
        if not rules.settings.time_format and not _mostly(member, _ISO_DAY.match):
            choice = replace(choice, day_format=dates.find_day_format(member.texts))
        if clocks and not any(re.search(r":|\d[ T]\d\d?\.\d", text) for text in some):
            choice = replace(choice, clock=clocks[0].name)
        choice = replace(choice, recent=False)
    elif member.is_moment or _mostly(member, parse_time):
        choice = replace(choice, recent=False)
    elif not (is_usual or rules.settings.time_format or _mostly(member, _DOTNET.match)):
        return None

    seconds = rules.seconds(sample.table, member.column, choice)
    if offsets := _offsets(sample, rules, member, seconds):
        choice = replace(choice, offsets=offsets)
        seconds = rules.seconds(sample.table, member.column, choice)
    known = seconds[~np.isnan(seconds)]
    if not is_usual and 2 * len(known) < len(seconds):
        return None
    if member.is_numeric and not (is_usual or is_timely or choice.day_format):
        others = [each for each in sample.members.values() if each is not member]
        is_plausible = _PLAUSIBLE[0] < np.median(known) < _PLAUSIBLE[1]
        if not is_plausible or not any(each.is_numeric for each in others):
            return None
    return _Found(member, choice, seconds, is_usual, _advances(known, is_timely, member.is_numeric))


def _digits(sample: Sample, rules: Rules, member: Member, is_usual: bool) -> str | None:
    settings = rules.settings
    if settings.time_format or settings.time_unit != "auto":
        return None
    is_usual |= member.has_fractions and (
        _always_rises(member.numbers) or _are_days(member.numbers)
    )
    cells = [text for text in _some(member) if NUMBER.fullmatch(text)]
    if not cells:
        return None
    if (
        is_usual
        and sample.is_grid
        and all(_SERIAL_DAYS[0] < float(c) < _SERIAL_DAYS[1] for c in cells)
    ):
        raise Ambiguous(
            f"Times such as {quote(cells[0])} look like a spreadsheet's day numbers. Format the "
            'column as dates and save it again or, if they are seconds, set `time_unit` to "s".'
        )
    return dates.digits_format(cells)


def _are_days(values: Floats) -> bool:
    """A spreadsheet's: with many decimals, which always make whole seconds."""
    if not _SERIAL_DAYS[0] < values[0] < _SERIAL_DAYS[1] or len(values) <= _FEW:
        return False
    seconds, rough = values * _DAY_SECONDS, values * 1e4
    is_whole = np.abs(seconds - np.rint(seconds)) < 0.01
    return bool(is_whole.all() and (np.abs(rough - np.rint(rough)) > 0.01).any())


def _advances(seconds: Floats, is_timely: bool, is_numeric: bool) -> bool:
    """A date of birth for each device comes round again and again. A clock's times do not."""
    steps = np.sign(np.diff(seconds))
    moves = steps[steps != 0]
    if len(moves) < (1 if is_timely else 2):
        return False
    distinct = len(np.unique(seconds))
    if 3 * distinct < len(moves):  # few times, often: several sensors' histories in turn, or not
        return distinct > 2 * _FEW and abs(moves.mean()) > 0.8
    is_likely = is_timely and (not is_numeric or len(moves) < 2 * _FEW)
    return is_likely or abs(moves.mean()) > 0.3 or _drifts(seconds)


def _drifts(seconds: Floats) -> bool:
    """Whether it moves on in the long run, though clocks that disagree make it jump about."""
    half = len(seconds) // 2
    return half > _FEW and abs(np.sign(seconds[half : 2 * half] - seconds[:half]).mean()) > 0.8


def _always_rises(values: Floats) -> bool:
    """By even steps, as no temperature does."""
    steps = np.diff(values)
    rises = steps[steps > 0]
    return (
        len(rises) > 2 * _FEW and bool((steps >= 0).all()) and rises.min() > 0.9 * np.median(rises)
    )


def _is_recent(seconds: Floats) -> bool:
    return bool((seconds > 1e9).mean() >= 0.5)


def _precedence(found: _Found) -> tuple[object, ...]:
    member, choice, seconds, is_usual, advances = found
    name = plain(member.name)
    known = np.unique(seconds[~np.isnan(seconds)])
    is_count = member.is_numeric and not (is_usual or choice.day_format or _is_timely(member.name))
    is_count &= not _OF_THE_READING.search(name)
    return (
        member.name.startswith((HEADER, SENT)),
        not (advances or len(seconds) < _FEW),
        is_count,
        not _is_recent(seconds),
        not is_usual,
        choice.rank,
        -round(np.log2(len(known) + 1)),
        member.name.startswith("__"),
        bool(_OF_THE_MESSAGE.search(name)) - bool(_OF_THE_READING.search(name)),
        member.name.count("."),
        not _is_timely(member.name),
        -len(known),
        known[-1] if len(known) else 0,  # a reading is taken before it is sent
    )


def _is_timely(name: str) -> bool:
    parent, _, leaf = name.rpartition(".")
    is_boxed = leaf in ("seconds", "$date", "long", "string")
    return _TIMELY.search(" ".join(words(parent if parent and is_boxed else name))) is not None


def _leaf(member: Member) -> str:
    return plain(member.name).rpartition(".")[2]


def _some(member: Member) -> list[str]:
    step = len(member.rows) // 50 + 1
    return texts(Column.of("", member.rows[::step], member.column.cells[::step]))


def _mostly(member: Member, matches: Callable[[str], object]) -> bool:
    if not member.is_text:
        return False
    some = _some(member)
    return 2 * sum(bool(matches(text[:100])) for text in some) > len(some)
