"""What has to be opened to be read: lists of records, and readings inside text."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator
from functools import cache, partial
from typing import Any

import numpy as np

from oddwatch.consumers.formats.cells import NUMBER
from oddwatch.consumers.formats.inference import metadata
from oddwatch.consumers.formats.inference.sampled_rows import Mask, Member, Sample
from oddwatch.consumers.formats.mapping.choices import Role
from oddwatch.consumers.formats.mapping.names import Names
from oddwatch.consumers.formats.parsers.inside_text import QUANTITY, opened
from oddwatch.consumers.formats.parsers.lists import (
    DATE_PARTS,
    EACH_ITEM,
    FIRST_ITEM,
    Object,
    first_times,
    from_parts,
    is_time,
    items_of,
)
from oddwatch.consumers.formats.size_limits import MAX_DEPTH

_LOOKED_AT = 50
_MOST_CHANNELS = 32
_TIME_IN_PATH = re.compile(r"(?:^|\.)(\d{10,19}(?=\.|$)|\d{4}-\d\d-\d\d)")


def worth_opening(sample: Sample, rules: Names, names: Collection[str]) -> list[str]:
    """Text goes first, since what is in it may show that the lists hold only details."""
    members = [
        sample.members[name]
        for name in names
        if name not in rules.mapping.opened and not rules.is_ignored(name)
    ]
    measured = cache(partial(_measured, sample, rules))
    texts = [
        each.name
        for each in members
        if each.is_text and rules.use(each.name).role is Role.FIELD
        if _hides_readings(each, measured, is_grid=sample.is_grid)
    ]
    if texts or sample.is_grid or rules.settings.batch:
        return texts
    lists = _items(sample, [each for each in members if list in each.column.types])
    radio = metadata.radio_names(sample) if lists else set()
    paths = [
        each.name
        for each, items in lists.items()
        if each.name not in radio and _hold_readings(each, items, measured)
    ]
    timed = [found for each in members if (found := _TIME_IN_PATH.search(each.name))]
    paths += {found.string[: found.start()]: 0 for found in timed if is_time(found[1])}
    has_time = not lists or bool(paths) or _has_time(sample, rules)
    has_numbers = not lists or _has_numbers(sample, rules)
    for member, items in lists.items():
        cells = [cell for cell in member.column.cells[:_LOOKED_AT] if type(cell) is list]
        if all(map(from_parts, cells)):
            paths.append(member.name + DATE_PARTS)
        elif not has_time and first_times(items):
            has_time = True
            paths.append(member.name + FIRST_ITEM)
        elif not items and _are_channels(cells) and not has_numbers:
            paths.append(member.name + EACH_ITEM)
    return [path for path in paths if path not in rules.mapping.opened]


def _are_channels(cells: list[list[Any]]) -> bool:
    """As three phases or a block of registers are, and a waveform is not."""
    sizes, kinds = (
        set(map(len, cells)),
        {type(item) for cell in cells for item in cell[:_LOOKED_AT]},
    )
    return len(sizes) == 1 and 0 < min(sizes) <= _MOST_CHANNELS and kinds <= {int, float}


def _items(sample: Sample, members: list[Member]) -> dict[Member, list[Any]]:
    """Some of each one's. The lists beside it may hold their names or their values."""
    holders: dict[tuple[str, int], Object] = defaultdict(dict)
    for name, member in sample.members.items() if members else ():
        parent, _, leaf = name.rpartition(".")
        for row, cell in _first_lists(member):
            if len(holders[parent, row]) < _LOOKED_AT:
                holders[parent, row][leaf] = cell
    found: dict[Member, list[Any]] = {member: [] for member in members}
    for member, items in found.items():
        parent, _, leaf = member.name.rpartition(".")
        for row, cell in _first_lists(member):
            items += (items_of(holders[parent, row] | {leaf: cell}, leaf) or [])[:_LOOKED_AT]
    return found


def _first_lists(member: Member) -> list[tuple[int, Any]]:
    if list not in member.column.types:
        return []
    return list(zip(member.rows[:_LOOKED_AT].tolist(), member.column.cells, strict=False))


def _hides_readings(member: Member, measured: Callable[[], Mask], *, is_grid: bool) -> bool:
    cells = [cell for cell in member.column.cells[:_LOOKED_AT] if type(cell) is str]
    found = [each for each in map(QUANTITY.fullmatch, cells) if each]
    if 2 * len(found) <= len(cells):
        values = [value for value in map(opened, cells) if type(value) in (dict, list)]
        return 2 * len(found) < len(values) and _hold_readings(member, values, measured)
    commas = {len(each["number"].partition(",")[2]) for each in found}
    if commas - {0} == {3}:
        return False
    if not any(each["unit"] or each["currency"] for each in found):
        return not is_grid  # whose reader knows about decimal marks
    # Names such as 12V or 3 West come round in turn, and measurements do not.
    counts = Counter(each["number"] for each in found)
    is_uneven = 2 * len(counts) > len(found) or max(counts.values()) > min(counts.values()) + 1
    is_marked = any(re.search("[ .,%°]", each[0]) for each in found)
    return len(counts) > 3 and is_uneven and is_marked


def _hold_readings(member: Member, items: list[Any], measured: Callable[[], Mask]) -> bool:
    """Beside other readings, they must hold more than codes and counts."""
    kinds = {type(leaf) for item in items if item for leaf in _leaves(item, 0)}
    return float in kinds or (int in kinds and not measured()[member.rows].any())


def _leaves(value: Any, depth: int) -> Iterator[Any]:
    if type(value) in (dict, list) and depth < MAX_DEPTH:
        for inner in value.values() if type(value) is dict else value[:_LOOKED_AT]:
            yield from _leaves(inner, depth + 1)
    elif type(value) is not str:
        yield value
    elif NUMBER.fullmatch(value):
        yield float(value) if "." in value else 0
    elif (inner := opened(value)) is not value and (value[0].isalpha() or "." in value):
        yield from _leaves(inner, depth + 1)


def _measured(sample: Sample, rules: Names) -> Mask:
    """The rows that have what looks like a measurement."""
    rows = np.zeros(len(sample), bool)
    for name, member in sample.members.items():
        if member.has_fractions and member.numbers[0] < 1e9 and rules.use(name).role is Role.FIELD:
            rows[member.rows] |= not metadata.by_name(member)
    return rows


def _has_numbers(sample: Sample, rules: Names) -> bool:
    """Other than times, ids and settings."""
    return any(
        each.is_numeric and (each.has_fractions or len(each.rows) < 6 or each.distinct > 1)
        for name, each in sample.members.items()
        if rules.use(name).role is Role.FIELD
        if not (metadata.by_name(each) or is_time(each.column.cells[0]))
    )


def _has_time(sample: Sample, rules: Names) -> bool:
    return any(
        rules.use(name).role is Role.TIME or is_time(member.column.cells[0])
        for name, member in sample.members.items()
    )
