"""Numbers that measure nothing: ids, versions, sequence numbers, radio settings and flags."""

import re
from collections.abc import Collection

import numpy as np

from oddwatch.consumers.formats.inference.sampled_rows import ENOUGH_ROWS, Member, Sample, words
from oddwatch.consumers.formats.inference.separation import Walk
from oddwatch.consumers.formats.mapping import quality
from oddwatch.consumers.formats.mapping.choices import Choice, Role
from oddwatch.consumers.formats.mapping.named_values import value_labels
from oddwatch.consumers.formats.mapping.names import Names, plain
from oddwatch.consumers.formats.standards import lorawan
from oddwatch.consumers.formats.table import Floats, Indexes

AN_ID = "an id"
SAME = "the same beside every value so far"
_SEQUENCE = "a sequence number"
_IDS = {"id", "uid", "uuid", "guid", "eui", "serial", "imei", "imsi", "iccid", "mac", "addr"}
_IDS |= {"address", "identifier", "kennung", "sn"}
# As in `itemid`, and not in `liquid`.
_GLUED_ID = re.compile(r".{3,}(?<![aoul])(?<!gr|um|ac|br|sk|ap)id|.{3,}(nr|nummer)")
_NUMBERED = {"no", "nr", "num", "number", "nummer", "numero"}
_COUNTED = _NUMBERED | {"n", "index", "idx", "record", "rec", "row", "line", "sample", "scan"}
_MESSAGES = {"msg", "message", "frame", "packet", "pkt", "uplink"}
_VERSION = re.compile(r"[vw]ers[ijaã]\w{1,3}|ver|revision|firmware|fw|schema|protocol")
_TRANSPORT = {"qos", "crc", "checksum", "retain", "retained", "dup", "partition", "ttl"}
_EARLIER = re.compile(r"(?:^|\.)(?:old|prev|previous|before)(?:[_A-Z]\w*)?\.")
_FLAG = re.compile(
    r"(?:(.+?)[\s._-]?)??(q|qc|qual(?:ity|it..?t|it[eéà])?|calidad|g(?:ü|ue)te|(?:is.?)?(?:valid(?:it..?t|it[yeéà])?|good)"
    r"|status|flag|questionable|substituted|stale)(?:[\s._-]?(?:code|flag|symbol))?",
    re.IGNORECASE,
)


def is_id_like(name: str) -> bool:
    last = words(name)[-1]
    is_numbered = last in _NUMBERED and len(words(name)) > 1
    return last in _IDS or is_numbered or bool(_GLUED_ID.fullmatch(last))


def radio_names(sample: Sample) -> set[str]:
    """Records of other kinds may share a topic with the uplinks."""
    is_uplink = np.zeros(len(sample), bool)
    for name in filter(lorawan.is_mark, sample.members):
        is_uplink |= sample.under(sample.members[name])
    own = (name for name, member in sample.members.items() if is_uplink[member.rows].all())
    return lorawan.radio_names([name for name in own if not name.startswith("@")])


def earlier_copies(sample: Sample, names: Collection[str]) -> list[str]:
    """As `old_state.temp` is, beside `new_state.temp`."""
    old = {name for name in sample.members if _EARLIER.search(name)}
    leaves = {name.rpartition(".")[2] for name in sample.members if name not in old}
    return [name for name in names if name in old and name.rpartition(".")[2] in leaves]


def by_name(member: Member) -> str:
    """Why it is no measurement, if its name says so and its cells agree."""
    if member.is_text or not member.is_numeric:
        return ""
    parts = words(member.name)
    is_few = member.distinct <= max(3, len(member.rows) // 20)
    if _VERSION.fullmatch(parts[-1]) and (is_few or (member.is_whole and len(parts[-1]) > 3)):
        return "a version"
    if member.name.startswith("__") and member.is_whole:  # as connectors mark what they add
        return "about the message"
    if "".join(parts) in _TRANSPORT and (member.is_whole or bool in member.column.types):
        return "about the message"
    if not member.is_whole:
        return ""
    if parts[-1] in _IDS or "serial" in parts[-2:] or _GLUED_ID.fullmatch(parts[-1]):
        return AN_ID
    counts_messages = (
        len(parts) == 2 and parts[0] in _MESSAGES and parts[1] in {"counter", "cnt", *_NUMBERED}
    )
    is_sequence = re.fullmatch(r"seq(uence)?(no|nr|num|number)?", parts[-1]) or (
        parts[-1] in _NUMBERED and parts[-2:-1] in (("seq",), ("sequence",))
    )
    return _SEQUENCE if counts_messages or is_sequence else ""


def sequence(sample: Sample, member: Member, keys: Indexes, times: Floats) -> str:
    """Why it is no measurement, if it rises by one with each row of its key or of all keys."""
    if not member.is_whole or len(member.rows) < 6:
        return ""
    # In one machine's table, a count is taken as measured unless it leads or is so named.
    is_numbered = words(member.name)[-1] in _COUNTED
    is_marked = is_numbered or member.name == next(iter(sample.members))
    if sample.is_grid and keys.max() == 0 and not is_marked:
        return ""
    values, rows = member.numbers, member.rows
    walk = Walk(keys[rows], np.nan_to_num(sample.table.inherit(times.copy())[rows]))
    steps = values[walk.ends] - values[walk.starts]
    if len(steps) >= 5 and not steps.any() and member.distinct > 1 and is_numbered:
        return AN_ID
    is_own = len(steps) >= 5 and (steps == 1).mean() >= 0.65 and (steps == 0).mean() < 0.03
    is_shared = member.distinct > 0.97 * len(rows) and (np.diff(np.sort(values)) == 1).mean() >= 0.7
    return (
        _SEQUENCE if is_own or (is_shared and len(steps) >= 4 and (steps > 0).mean() > 0.8) else ""
    )


def is_of_wrappers(sample: Sample, member: Member) -> bool:
    return bool(sample.wraps[member.rows].all())


def about_batch(sample: Sample, member: Member, keys: list[str]) -> str:
    """Why it is no measurement, if it stands outside a list and counts it, or has no sensor."""
    if not is_of_wrappers(sample, member):
        return ""
    items = np.bincount(list(sample.table.wrappers.values()))[member.rows]
    if len(items) > 3 and (items == member.numbers).all():
        return "the length of a list"
    is_named = all(keys[row] for row in sample.table.wrappers if not sample.wraps[row])
    is_keyless = not any(keys[row] for row in member.rows.tolist())
    return "about a batch that has no key" if is_named and is_keyless else ""


def beside_values(sample: Sample, rules: Names, names: Collection[str]) -> list[str]:
    """The codes and switches that never change in rows which are each one tag's value."""
    members = [sample.members[name] for name in names if not rules.is_state(name)]
    members = [m for m in members if m.is_numeric and not m.has_fractions and len(m.rows) > 5]
    uses = {name: rules.use(name) for name in sample.members}
    members = [m for m in members if not (uses[m.name].value or uses[m.name].statistic)]
    if not members or not any(use.value for use in uses.values()):
        return []
    has_value, is_tagged = np.zeros((2, len(sample)), bool)
    is_tagged[list(value_labels(sample.table, rules))] = True
    for name, member in sample.members.items():
        has_value[member.rows] |= uses[name].value > 0
        is_tagged[member.rows] |= uses[name].role is Role.QUALITY
    return [
        each.name
        for each in members
        if np.ptp(each.numbers) == 0 and (has_value & is_tagged)[each.rows].mean() > 0.5
    ]


def choose_flags(sample: Sample, rules: Names, names: Collection[str]) -> dict[str, Choice]:
    """A flag is about the field that it is named after, or else about those beside it."""
    numeric = [name for name, member in sample.members.items() if member.is_numeric]
    choices = {}
    for name in names:
        member = sample.members[name]
        parent, _, leaf = name.rpartition(".")
        found = _FLAG.fullmatch(leaf.strip("_"))
        is_inside = not found and _FLAG.fullmatch(holder := parent.rpartition(".")[2])
        is_bit = is_inside and member.column.types == {bool} and holder.lower().startswith("q")
        may_flag = found or is_bit or member.is_text or _is_opc_code(member)
        if not may_flag or sample.is_declared(member):
            continue
        subject, word = (found[1] or "", found[2].lower()) if found else ("", "")
        if is_inside:
            parent = parent.rpartition(".")[0]
        covers = parent
        if subject and plain(subject) not in ("data", "opc", "value", "tag"):
            path = plain(f"{parent}.{subject}" if parent else subject)
            covers = next((other for other in numeric if plain(other) == path), "")
            covers = covers or _value_of(name, numeric)
            if not covers:  # `air_quality` is itself a reading
                continue
        choice = Choice(Role.QUALITY, covers=covers, tentative=len(member.rows) < ENOUGH_ROWS)
        beside = [other for other in numeric if other != name and quality.covers(choice, other)]
        has_value = any(rules.use(other.rpartition(".")[2]).value for other in beside)
        if not found and member.is_numeric:
            has_value |= sum(not sample.members[other].is_whole for other in beside) == 1
        elif not found and member.is_text:
            has_value |= _blanks_values(sample, member, beside)
        good = (
            round(member.numbers.mean())
            if is_bit
            else _good(member, word, has_value or bool(subject))
        )
        if beside and good is not None:
            choices[name] = Choice(
                Role.QUALITY, covers=covers, good=good, tentative=choice.tentative
            )
    return choices


def _value_of(flag: str, numeric: list[str]) -> str:
    """As `trend_value` is of `trend_status`."""
    stem = words(flag)[:-1]
    return next((name for name in numeric if stem and words(name) == (*stem, "value")), "")


def _blanks_values(sample: Sample, flag: Member, beside: list[str]) -> bool:
    """Whether the numbers are 0 or missing where it says bad. A part that is bad was measured."""
    bad = flag.rows[[text.lower().startswith("bad") for text in flag.texts]]
    members = [sample.members[name] for name in beside] if len(bad) else []
    values = [each.numbers[np.isin(each.rows, bad)] for each in members if each.has_fractions]
    return bool(values) and not np.nan_to_num(np.concatenate(values)).any()


def _is_opc_code(member: Member) -> bool:
    """Whatever it is called: no measurement is mostly 192 and otherwise far from it."""
    if not member.is_whole or len(codes := member.numbers[np.isfinite(member.numbers)]) < 4:
        return False
    is_good = codes == quality.OPC_GOOD.start
    return bool(is_good.mean() > 0.6 and (is_good | ((codes >= 0) & (codes < 96))).all())


def _good(member: Member, word: str, is_of_one_value: bool) -> int | None:
    """The number that means good, or None if the cells are not those of a flag."""
    is_vague = word in ("", "status", "flag")
    if member.is_text:
        texts = set(member.texts)
        if is_vague:  # only OPC's words, since a status of OK or FAULT is a state
            is_opc = all(re.match("good|bad|uncertain", text, re.IGNORECASE) for text in texts)
            return 1 if is_opc and (word or is_of_one_value) else None
        return 1 if any(quality.GOOD.match(t) or quality.BAD.match(t) for t in texts) else None
    if not member.is_numeric or member.has_fractions:
        return None
    if (
        member.column.types
        and member.column.types <= {bool, str}
        and not member.texts[0].isdecimal()
    ):
        return None if is_vague else int(word not in ("questionable", "substituted", "stale"))
    codes, counts = np.unique(member.numbers[np.isfinite(member.numbers)], return_counts=True)
    usual = int(codes[counts.argmax()])
    if usual == quality.OPC_GOOD.start and len(codes) <= 8 and (is_of_one_value or len(word) > 1):
        return usual
    if "valid" in word or "good" in word:
        return 1 if set(codes) <= {0, 1} else None
    grades = range(4 if len(word) > 1 and counts.max() > 0.6 * counts.sum() else 2)
    is_code = plain(member.name).endswith("statuscode") and usual == 0
    if (is_code or not is_vague) and is_of_one_value and usual in grades and len(codes) <= 8:
        return usual
    return None
