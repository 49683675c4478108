"""A mapping in words, for the log and for `check`."""

from collections import defaultdict

from oddwatch.consumers.formats.inference.sampled_rows import Sample
from oddwatch.consumers.formats.mapping.choices import Mapping, Role
from oddwatch.consumers.formats.mapping.names import (
    BATCH_NAMES,
    DELAY,
    HEADER,
    LIST,
    MOMENT,
    SENT,
    SERIES,
    Label,
    Names,
)
from oddwatch.consumers.formats.parsers.lists import FIRST_ITEM
from oddwatch.consumers.formats.settings import ORIGIN_KEY

_LISTED = 8
_SPOKEN = {
    SERIES: "what its standard gives",
    MOMENT: "what its standard gives",
    SENT: "that of its envelope",
    LIST: "the name of its list",
}


def summary(names: Names, *, is_file: bool = False) -> str:
    """With the numbers that were found to be no measurements."""
    reasons = defaultdict(list)
    for name in names.mapping.choices:
        if (choice := names.use(name).choice).why or choice.role is Role.QUALITY:
            reasons[choice.why or "a quality flag"].append(name)
    skipped = "; ".join(f"{listed(own)} ({why})" for why, own in reasons.items())
    return key_and_time(names, is_file=is_file) + f" Left out: {skipped}." * bool(skipped)


def listed(names: list[str]) -> str:
    return ", ".join(names[:_LISTED]) + f" and {len(names) - _LISTED:,} more" * (
        len(names) > _LISTED
    )


def key_and_time(names: Names, *, is_file: bool = False) -> str:
    settings, mapping = names.settings, names.mapping
    spoken = _SPOKEN | {ORIGIN_KEY: "the file's name" if is_file else "the Kafka key"}

    def said(found: list[str], joint: str) -> str:
        return joint.join(spoken.get(name, name) for name in found)

    key = said(list(settings.key), " + ")
    if not key:
        first = [said(mapping.named(Role.KEY), " or "), said(mapping.named(Role.NESTED), " + ")]
        key = said(key_parts(mapping, [" or ".join(filter(None, first))]), " + ")
    key = key or spoken[ORIGIN_KEY]
    for name in dict.fromkeys(name for name, _ in mapping.splits.values()):
        key += f", with {spoken.get(name, name)} where that is shared"
    times = [settings.time] if settings.time else time_names(mapping)
    return (
        f"The key is {key}, and the time is "
        f"{said(times, ' or ') or ('the order of rows' if is_file else 'the Kafka timestamp')}."
    )


def key_parts(mapping: Mapping, named: list[str]) -> list[str]:
    """In the order in which they are joined."""
    parts = [name for name in mapping.named(Role.PART) if name != ORIGIN_KEY]
    before = sum(mapping.choices[name].rank < 0 for name in parts)
    origin = [ORIGIN_KEY] * (ORIGIN_KEY in mapping.choices)
    return [*origin, *parts[:before], *filter(None, named), *parts[before:]]


def time_names(mapping: Mapping) -> list[str]:
    chosen = ((name, mapping.choices[name]) for name in mapping.named(Role.TIME))
    return [
        " + ".join(filter(None, (name, each.clock, *each.calendar, *dict(each.offsets))))
        for name, each in chosen
        if not each.why
    ]


def left_out(names: Names, sample: Sample) -> dict[str, list[str]]:
    """Each name in the sample that gives no key, time or reading, by the reason."""
    reasons = defaultdict(list)
    has_value = any(names.use(name).value for name in sample.members)
    split_by = {name for name, _ in names.mapping.splits.values()}
    # A row goes by the first key and the first time that it holds.
    covered = {Role.KEY: sample.sound & False, Role.TIME: sample.sound & False}
    for name in sorted(sample.members, key=lambda name: names.use(name).choice.rank):
        member, use = sample.members[name], names.use(name)
        if (
            name in (SERIES, MOMENT, SENT, LIST, DELAY)
            or name in split_by
            or name in names.mapping.opened
        ):
            continue
        is_label = use.label and (has_value or use.label is Label.ALWAYS)
        is_state = names.is_state(name) and str in member.column.types
        if use.role in covered:
            why = f"another {use.role.value} comes first" * bool(
                covered[use.role][member.rows].all()
            )
            covered[use.role][member.rows] = True
        elif use.role is Role.NESTED:
            why = "another key comes first" * any(
                names.use(other).role is Role.KEY and set(member.rows) <= set(each.rows)
                for other, each in sample.members.items()
            )
        elif use.role is Role.QUALITY:
            why = "a quality flag; what it marks as bad is missing"
        elif use.role is Role.PART or is_label or is_state:
            why = ""
        elif use.role is Role.IGNORED:
            why = use.choice.why or ("a header" if name.startswith(HEADER) else "by the settings")
        else:
            why = _why_no_reading(sample, name, names.settings.batch)
        if why:
            reasons[why].append(name)
    for path in names.mapping.opened:
        if path.endswith(FIRST_ITEM):
            reasons["a list of details, but for its time"].append(path.removesuffix(FIRST_ITEM))
    return reasons


def _why_no_reading(sample: Sample, name: str, batch: str | None) -> str:
    member = sample.members[name]
    if member.holds_readings:
        return ""
    if list in member.column.types:
        if any(dict in map(type, cell) for cell in member.column.cells if type(cell) is list):
            return (
                ""
                if name in ([batch] if batch else BATCH_NAMES)
                else "a list of details; `batch` reads its items"
            )
        return "a list of plain values"
    if member.is_text:
        return "text that tells no sensors apart" if member.distinct > 1 else "text with one value"
    return "neither a number nor text"
