"""`oddwatch feedback`: finds an incident on the topics, and tells its key's shard."""

import re
import threading
from collections.abc import Collection, Iterator
from contextlib import suppress
from typing import Literal

import msgspec

from oddwatch.consumers.errors import Failure, SettingsError
from oddwatch.consumers.kafka import clients
from oddwatch.consumers.kafka.cluster import Cluster
from oddwatch.consumers.kafka.dispatch import Sender
from oddwatch.consumers.records.blocks import shards_of
from oddwatch.consumers.records.commands import Feedback
from oddwatch.consumers.settings import WorkerSettings
from oddwatch.steering.mutes import pending
from oddwatch.tail import read_records
from oddwatch.terminal import counted, say, show_status

_DONE = {
    "false": "Marked {} as false. The like is no longer reported.",
    "real": "Marked {} as real. The like is never accepted as normal.",
    None: "Took back the feedback on {}.",
}


class _Member(msgspec.Struct):
    id: str


class _Event(msgspec.Struct):
    """Of an incident or of an episode."""

    id: str
    status: str
    key: str = ""
    incidents: list[_Member] = []
    incident_count: int = 0


_EVENTS = msgspec.json.Decoder(_Event)


def give_feedback(
    worker: WorkerSettings, identity: str, verdict: Literal["false", "real"] | None, key: str | None
) -> None:
    if not re.fullmatch("[0-9a-f]{16}", identity):
        raise SettingsError(f"{identity!r} is not an id, which is 16 characters of 0-9 and a-f.")
    cluster = Cluster(worker, clients.connect(worker))
    # Bytes that are not UTF-8 can reach us from a shell, but are no key of ours.
    given = key and {identity: (key.encode(errors="backslashreplace").decode(), b"")}
    incidents = given or _incidents(worker, {identity}) or _members(worker, identity)
    if not incidents:
        advice = "" if verdict else " If the topic has dropped it, name its key with --key."
        raise Failure(
            f"No incident or episode has the id {identity}, so nothing has changed.{advice}"
        )
    sender = Sender(cluster, "give feedback")
    sender.send_whole(
        (int(shards_of([key], sender.shards)[0]), Feedback(sender.id, key, name, event, verdict))
        for name, (key, event) in incidents.items()
    )
    outcome = sender.wait()
    if outcome.waiting:
        say(f"Feedback on {counted(len(incidents), 'incident')} is stored, but {pending(outcome)}")
        return
    counts = outcome.counts
    taken = counts.pop("taken", 0)
    refusals = [f"{cause} ({counted(count, 'incident')})" for cause, count in counts.items()]
    if not taken:
        raise Failure(f"Nothing has changed: {'; '.join(refusals)}.")
    say(_DONE[verdict].format(counted(taken, "incident")))
    if refusals:
        say(f"Left as they were: {'; '.join(refusals)}.")


def _incidents(worker: WorkerSettings, ids: Collection[str]) -> dict[str, tuple[str, bytes]]:
    """The key of each, and its `closed` event if it has one, or else its `open` one."""
    found = _events(worker, "anomalies", ids)
    return {event.id: (event.key, raw) for event, raw in found if event.status != "ongoing"}


def _members(worker: WorkerSettings, episode: str) -> dict[str, tuple[str, bytes]]:
    events = [event for event, _ in _events(worker, "episodes", {episode})]
    ids = {member.id for event in events for member in event.incidents}
    if events and (count := events[-1].incident_count) > len(ids):
        say(f"The episode lists {len(ids):,} of its {count:,} incidents. Only those are meant.")
    return _incidents(worker, ids) if ids else {}


def _events(
    worker: WorkerSettings, role: str, ids: Collection[str]
) -> Iterator[tuple[_Event, bytes]]:
    show_status(f"Looking in {worker.topic(role)}.")
    for messages in read_records(worker, threading.Event(), role, 0.0, follow=False):
        for raw in filter(None, (message.value() for message in messages)):
            with suppress(ValueError, RecursionError):  # someone else's record
                if (event := _EVENTS.decode(raw)).id in ids:
                    yield event, raw
