"""What has to be opened to be read: lists of records, and JSON or 21,5 inside text."""

from collections.abc import Collection, Iterator
from typing import Any

from oddwatch.consumers.formats.cells import NUMBER
from oddwatch.consumers.formats.inference import metadata
from oddwatch.consumers.formats.inference.sampled_rows import Member, Sample
from oddwatch.consumers.formats.mapping.choices import Role
from oddwatch.consumers.formats.mapping.names import Names
from oddwatch.consumers.formats.parsers.json_values import parse_one
from oddwatch.consumers.formats.parsers.lists import starts_with_time
from oddwatch.consumers.formats.parsers.objects import COMMA_NUMBER
from oddwatch.consumers.formats.size_limits import MAX_DEPTH
from oddwatch.consumers.formats.table import Cells

_LOOKED_AT = 50


def worth_opening(sample: Sample, rules: Names, names: Collection[str]) -> list[str]:
    """Beside other readings, a list is opened only if it holds more than codes and counts."""
    if sample.is_grid:
        return []
    radio, found = metadata.radio_names(sample), []
    for name in names:
        member = sample.members[name]
        if name in rules.mapping.opened or rules.is_ignored(name):
            continue
        cells = member.column.cells[:_LOOKED_AT]
        if list in member.column.types and not (rules.settings.batch or name in radio):
            items = [item for cell in cells if type(cell) is list for item in cell[:_LOOKED_AT]]
            if any(type(cell) is list and starts_with_time(cell) for cell in cells):
                items.append({"value": 0.5})
        elif _has_decimal_commas(cells):
            items = [{"value": 0.5}]
        elif member.is_text:
            items = [parse_one(cell) for cell in cells if type(cell) is str and cell[0] == "{"]
        else:
            continue
        kinds = {type(leaf) for item in items if type(item) is dict for leaf in _leaves(item, 0)}
        if float in kinds or (int in kinds and not _has_readings(sample, rules, member)):
            found.append(name)
    return found


def _has_decimal_commas(cells: Cells) -> bool:
    """Three digits after the comma may be thousands."""
    found = [COMMA_NUMBER.fullmatch(cell) for cell in cells if type(cell) is str]
    places = [len(each[1]) for each in found if each]
    return 2 * len(places) > len(cells) and set(places) != {3}


def _leaves(value: Any, depth: int) -> Iterator[Any]:
    if type(value) in (dict, list) and depth < MAX_DEPTH:
        for inner in value.values() if type(value) is dict else value[:_LOOKED_AT]:
            yield from _leaves(inner, depth + 1)
    elif type(value) is str and NUMBER.fullmatch(value):
        yield float(value) if "." in value else 0
    elif type(value) is not str:
        yield value


def _has_readings(sample: Sample, rules: Names, beside: Member) -> bool:
    """Whether the rows with this member have what looks like a measurement."""
    rows = set(beside.rows.tolist())
    return any(
        other.has_fractions
        and other.numbers[0] < 1e9
        and rules.use(name).role is Role.FIELD
        and not metadata.by_name(other)
        and not rows.isdisjoint(other.rows.tolist())
        for name, other in sample.members.items()
    )
