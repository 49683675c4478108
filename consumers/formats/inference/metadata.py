"""Numbers that measure nothing: ids, versions, sequence numbers, radio settings and flags."""

import re
from collections.abc import Collection

import numpy as np

from oddwatch.consumers.formats.inference.sampled_rows import ENOUGH_ROWS, Member, Sample, words
from oddwatch.consumers.formats.inference.separation import Walk
from oddwatch.consumers.formats.mapping import quality
from oddwatch.consumers.formats.mapping.choices import Choice, Role
from oddwatch.consumers.formats.mapping.names import Names, plain
from oddwatch.consumers.formats.standards import lorawan
from oddwatch.consumers.formats.table import Floats, Indexes

AN_ID = "an id"
_SEQUENCE = "a sequence number"
_IDS = {"id", "uid", "uuid", "guid", "eui", "serial", "imei", "imsi", "iccid", "mac", "addr"}
_IDS |= {"address", "identifier", "kennung", "sn"}
# As in `itemid`, and not in `liquid`.
_GLUED_ID = re.compile(r".{3,}(?<![aoul])(?<!gr|um|ac|br|sk|ap)id|.{3,}(nr|nummer)")
_NUMBERED = {"no", "nr", "num", "number", "nummer", "numero"}
_COUNTED = _NUMBERED | {"n", "index", "idx", "record", "rec", "row", "line", "sample", "scan"}
_MESSAGES = {"msg", "message", "frame", "packet", "pkt", "uplink"}
_VERSIONS = {"version", "ver", "revision", "firmware", "fw", "schema", "protocol"}
_TRANSPORT = {"qos", "crc", "checksum", "retain", "retained", "dup", "partition", "ttl"}
_FLAG = re.compile(
    r"(?:(.+?)[\s._-]?)??(q|qc|qual(?:ity|it..?t|it[eéà])?|calidad|g(?:ü|ue)te|(?:is.?)?(?:valid|good)"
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


def by_name(member: Member) -> str:
    """Why it is no measurement, if its name says so and its cells agree."""
    if member.is_text or not member.is_numeric:
        return ""
    parts = words(member.name)
    if parts[-1] in _VERSIONS and member.distinct <= max(3, len(member.rows) // 20):
        return "a version"
    if "".join(parts) in _TRANSPORT and (member.is_whole or bool in member.column.types):
        return "about the message"
    if not member.is_whole:
        return ""
    if parts[-1] in _IDS or "serial" in parts[-2:] or _GLUED_ID.fullmatch(parts[-1]):
        return AN_ID
    counts_messages = (
        len(parts) == 2 and parts[0] in _MESSAGES and parts[1] in {"counter", *_NUMBERED}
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
    is_marked = words(member.name)[-1] in _COUNTED or member.name == next(iter(sample.members))
    if sample.is_grid and keys.max() == 0 and not is_marked:
        return ""
    values, rows = member.numbers, member.rows
    walk = Walk(keys[rows], np.nan_to_num(sample.table.inherit(times.copy())[rows]))
    steps = values[walk.ends] - values[walk.starts]
    is_own = len(steps) >= 5 and (steps == 1).mean() >= 0.65 and (steps == 0).mean() < 0.03
    is_shared = member.distinct > 0.97 * len(rows) and (np.diff(np.sort(values)) == 1).mean() >= 0.7
    return (
        _SEQUENCE if is_own or (is_shared and len(steps) >= 4 and (steps > 0).mean() > 0.8) else ""
    )


def choose_flags(sample: Sample, rules: Names, names: Collection[str]) -> dict[str, Choice]:
    """A flag is about the field that it is named after, or else about those beside it."""
    numeric = [name for name, member in sample.members.items() if member.is_numeric]
    choices = {}
    for name in names:
        member = sample.members[name]
        parent, _, leaf = name.rpartition(".")
        found = _FLAG.fullmatch(leaf)
        if not (found or member.is_text) or sample.is_declared(member):
            continue
        subject, word = (found[1] or "", found[2].lower()) if found else ("", "")
        if not subject and _FLAG.fullmatch(parent.rpartition(".")[2]) and not found:
            parent = parent.rpartition(".")[0]
        covers = parent
        if subject and plain(subject) not in ("data", "opc", "value", "tag"):
            path = plain(f"{parent}.{subject}" if parent else subject)
            covers = next((other for other in numeric if plain(other) == path), "")
            if not covers:  # `air_quality` is itself a reading
                continue
        choice = Choice(Role.QUALITY, covers=covers, tentative=len(member.rows) < ENOUGH_ROWS)
        beside = [other for other in numeric if other != name and quality.covers(choice, other)]
        has_value = any(rules.use(other.rpartition(".")[2]).value for other in beside)
        if beside and (good := _good(member, word, has_value or bool(subject))) is not None:
            choices[name] = Choice(
                Role.QUALITY, covers=covers, good=good, tentative=choice.tentative
            )
    return choices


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
    is_code = plain(member.name).endswith("statuscode") and usual == 0
    if (is_code or not is_vague) and is_of_one_value and usual in (0, 1) and len(codes) <= 8:
        return usual
    return None
