"""Episodes as the objects that users receive, with a title that a person can act on."""

import heapq
import re
from collections import Counter
from collections.abc import Collection, Iterable
from typing import Any

import msgspec

from oddwatch.operators.episodes.key_episode import MAX_INCIDENTS, KeyEpisode, is_silence
from oddwatch.operators.episodes.notes import SEVERITIES, Incident
from oddwatch.operators.events import iso_time

Episode = dict[str, Any]

SCHEMA = 1
MAX_KEYS, MAX_FIELDS = 50, 20  # listed
MAX_BYTES = 48_000  # well within the smallest record that a topic may be limited to
TITLE_FIELDS = 3
MOST = 0.9  # of a storm's keys, for its title to name what they share
_WORD_END = re.compile(r"[\W_]+|[^\W\d](?=\d)")

# What is said of one field, and of several.
_PHRASES = {
    "high": ("is high", "are high"),
    "low": ("is low", "are low"),
    "rising": ("keeps rising", "keep rising"),
    "falling": ("keeps falling", "keep falling"),
    "limit": ("is past its limit", "are past their limits"),
    "stuck": ("is stuck", "are stuck"),
    "silent": ("has stopped reporting", "have stopped reporting"),
    "shifted": ("has shifted", "have shifted"),
    "odd": ("is unusual", "are unusual"),
}
# A field is described by the most telling of its incidents. Other states come between these.
_TELLING = {"limit": 0, "silent": 0, "odd": 2, "shifted": 3}


def describe(
    name: str, status: str, severity: int, members: Collection[KeyEpisode], time: float
) -> Episode:
    """The event of a key's episode, which is its own one member, or of a storm."""
    ranked = heapq.nsmallest(MAX_KEYS, members, lambda each: (-each.strongest[0].score, each.key))
    incidents = [(each.key, incident) for each in ranked for incident in each.strongest]
    incidents.sort(key=lambda each: -each[1].score)
    keys = {each.key for each in members}
    states = _states(ranked[0].strongest) if len(members) == 1 else _shared_states(members)
    event: Episode = {
        "schema": SCHEMA,
        "id": name,
        "status": status,
        "severity": SEVERITIES[severity],
        "start": iso_time(min(each.start for each in members)),
        "time": iso_time(time),
        "title": _key_title(ranked[0], states) if len(keys) == 1 else _title(members, keys, states),
        "score": incidents[0][1].score,
        "key_count": len(keys),
        "keys": list(dict.fromkeys(each.key for each in ranked)),
        "fields": list(states)[:MAX_FIELDS],
        "incident_count": sum(each.incident_count for each in members),
        "incidents": [
            {"id": it.id, "key": key, "field": it.field, "kind": it.kind, "reason": it.reason}
            for key, it in incidents[:MAX_INCIDENTS]
        ],
    }
    while len(msgspec.json.encode(event)) > MAX_BYTES and _halve(event):
        pass
    return event


def _halve(event: Episode) -> bool:
    lists = [event[name] for name in ("keys", "fields", "incidents") if len(event[name]) > 1]
    for listed in lists:
        del listed[len(listed) // 2 :]
    return bool(lists)


def _states(incidents: Iterable[Incident]) -> dict[str, str]:
    """The state of each field, in order of blame."""
    states: dict[str, str] = {}
    for incident in sorted(incidents, key=lambda each: _TELLING.get(each.state, 1)):
        for field in incident.fields:
            states.setdefault(field, incident.state)
    return states


def _shared_states(members: Collection[KeyEpisode]) -> dict[str, str]:
    """Of the fields that a third of the members have in one state, the commonest first."""
    counts = Counter(pair for each in members for pair in _states(each.strongest).items())
    states: dict[str, str] = {}
    for (field, state), count in counts.most_common():
        if 3 * count >= len(members):
            states.setdefault(field, state)
    return states


def _clauses(states: dict[str, str]) -> str:
    by_state: dict[str, list[str]] = {}
    for field, state in list(states.items())[:TITLE_FIELDS]:
        by_state.setdefault(state, []).append(field)
    clauses = [
        f"{', '.join(fields[:-1])}{' and ' if fields[1:] else ''}{fields[-1]} "
        + _PHRASES[state][len(fields) > 1]
        for state, fields in by_state.items()
    ]
    more = len(states) - TITLE_FIELDS
    return ", ".join(clauses) + (f" (and {more} more field{'s' * (more > 1)})" if more > 0 else "")


def _key_title(episode: KeyEpisode, states: dict[str, str]) -> str:
    silence = ["has gone silent"] * any(map(is_silence, episode.strongest))
    said = [*silence, _clauses(states)] if states else silence or ["readings are unusual"]
    return f"{episode.key}: {'; '.join(said)}"


def _title(members: Collection[KeyEpisode], keys: set[str], states: dict[str, str]) -> str:
    many = f"{len(keys):,} keys"
    if 2 * sum(each.is_silence for each in members) > len(members):
        what = f"{many} have gone silent"
    elif states:
        what = f"{_clauses(states)} on {many}"
    else:
        kinds = Counter(each.strongest[0].state for each in members)
        state, count = kinds.most_common(1)[0]
        what = f"{many} {_PHRASES[state if count >= MOST * len(members) else 'odd'][1]}"
    return f"{place}: {what}" if (place := _place(members, keys)) else what


def _place(members: Collection[KeyEpisode], keys: set[str]) -> str:
    """The first group that most of the keys are in, or else how their names begin."""
    for name, count in Counter(name for each in members for name in each.groups).most_common(1):
        if count >= MOST * len(members):
            return name
    counts = Counter(key[: end.end()] for key in keys for end in _WORD_END.finditer(key[:100]))
    shared = [(count, len(prefix), prefix) for prefix, count in counts.items()]
    count, _, prefix = max(shared, default=(0, 0, ""))
    return f"{prefix}*" if count >= MOST * len(keys) else ""
