"""Choosing among the events on a real broker."""

import json
import time
import uuid

import pytest
from confluent_kafka import Producer

from oddwatch.consumers.errors import SettingsError
from oddwatch.operators import events
from oddwatch.selection import KINDS, Filter
from oddwatch.tail import show_events
from oddwatch.terminal import describe
from tests.commands import events_in, oddwatch
from tests.episodes import episode

DAY = 86400
# An id, the key, the kind, and how many days ago it happened and was written.
SENT = [
    ("old", "pump-1", "value", 5, 5),
    ("ahead", "pump-2", "stuck", 1.9, 2.4),
    ("loaded", "pump-1", "value", 400, 1),
    ("tank", "tank[1]", "silent", 1, 1),
    ("new", "pump-2", "value", 0.01, 0.01),
]


@pytest.fixture(scope="module")
def tail(bootstrap):
    app, now = uuid.uuid4().hex, time.time()
    producer = Producer({"bootstrap.servers": bootstrap})
    producer.produce(f"{app}.anomalies", "junk", partition=0, timestamp=int(1000 * (now - 6 * DAY)))
    for name, key, kind, happened, written in SENT:
        event = {"id": name, "key": key, "kind": kind, "field": None, "status": "open"}
        event |= {"reason": "", "time": events.iso_time(now - happened * DAY)}
        stamp = int(1000 * (now - written * DAY))
        producer.produce(f"{app}.anomalies", json.dumps(event), partition=0, timestamp=stamp)
    for name, key in (("e1", "pump-1"), ("e2", "tank")):
        producer.produce(f"{app}.episodes", json.dumps(episode(name, time=now, key=key)))
    assert producer.flush(60) == 0

    def run(*flags):
        output, errors = oddwatch("tail", "--bootstrap-servers", bootstrap, "--app-id", app, *flags)
        return [event["id"] for event in events_in(output)], errors

    return run


def test_since_goes_by_the_events_time_and_does_not_read_older_records(tail):
    assert tail("--since", "2d", "--no-follow") == (["ahead", "tank", "new"], "")


def test_until_ends_by_itself_and_finds_history_that_was_loaded_later(tail):
    found, errors = tail("--until", "3d")
    assert found == ["old", "loaded"]
    assert "not an event" in errors


def test_keys_and_kinds(tail):
    flags = ["--match", "pump-*", "--kind", "stuck", "--kind", "silent", "--no-follow"]
    assert tail(*flags)[0] == ["ahead"]
    assert tail("--match", "tank[1]", "--no-follow")[0] == ["tank"]


def test_episodes_are_chosen_by_their_keys(tail):
    assert tail("--episodes", "--match", "pump-*", "--no-follow") == (["e1"], "")


def test_an_episode_is_shown_with_its_reasons_and_as_text(capsys):
    event = episode("e1", time=0, key="[red]\x1b")
    show_events([event])
    heading, reason = capsys.readouterr().out.splitlines()
    assert heading.endswith(r"warning    [red]\x1b: heat is high") and "90 is far above" in reason
    assert describe(event | {"merged_into": "e2"}).endswith("heat is high (now part of e2)")


@pytest.mark.parametrize(
    "text", ["2026-01-01", "2026-01-01 00:00", "2026-01-01T01:00+01:00", "1767225600"]
)
def test_spellings_of_a_time(text):
    assert Filter.from_flags("*", text, None).since == 1767225600


@pytest.mark.parametrize(
    "flags", [("tuesday", None), ("7", None), ("", None), ("1d", "2d"), (None, None, ["spike"])]
)
def test_mistakes_name_their_flag(flags):
    with pytest.raises(SettingsError, match=r"--since|--kind"):
        Filter.from_flags("*", *flags)


def test_every_kind_can_be_asked_for():
    assert set(events.KINDS.values()) <= set(KINDS)
