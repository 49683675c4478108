"""What a receiver is owed, with no broker and no clock."""

import random

import msgspec
import pytest

from oddwatch.consumers.notify.backlog import Backlog, Bookmark
from tests.episodes import episode

NOW = 1.8e9
HOUR = 3600


def backlog_of(events, bookmark=None):
    """Each event comes with the time at which it was written."""
    backlog = Backlog("warning", {0: bookmark or Bookmark(since=NOW)})
    for offset, (written_at, event) in enumerate(events):
        backlog.read(0, offset, written_at, msgspec.json.encode(event))
    return backlog


def drain(backlog, now, accepts=lambda episode: True, is_refused=False, seconds=60):
    sent = []
    for moment in (now + step / 4 for step in range(4 * seconds)):
        if letter := backlog.next(moment):
            if accepts(letter.episode):
                backlog.delivered(letter, moment)
                sent.append((letter.episode.id, letter.episode.status))
            else:
                backlog.failed(letter, moment, is_refused=is_refused)
    return sent


def whole(name, time, written_at=None, **more):
    return [(written_at or time, episode(name, s, time=time, **more)) for s in ("open", "closed")]


def test_only_episodes_that_reach_the_severity_are_sent_with_their_ends():
    rising = [("open", "info"), ("updated", "critical"), ("closed", "critical")]
    events = whole("a", NOW, severity="info") + [(NOW, episode("b", *e, time=NOW)) for e in rising]
    assert drain(backlog_of(events), NOW) == [("b", "updated"), ("b", "closed")]


def test_history_pages_nobody_but_an_old_fault_that_goes_on_does():
    events = whole("learned", NOW - 48 * HOUR, NOW) + whole("before us", NOW - 5 * HOUR)
    backlog = backlog_of([*events, (NOW, episode("still", time=NOW - 48 * HOUR))])
    assert drain(backlog, NOW, seconds=15) == []
    assert drain(backlog, NOW + 15) == [("still", "open")]
    backlog.read(0, 5, NOW, msgspec.json.encode(episode("still", "closed", time=NOW - 40 * HOUR)))
    assert drain(backlog, NOW + 80) == [("still", "closed")]


def test_a_days_outage_loses_nothing_even_across_a_restart():
    events = whole("a", NOW + HOUR)
    backlog = backlog_of(events)
    assert drain(backlog, NOW + HOUR, lambda _: False, seconds=600) == []
    restarted = backlog_of(events, backlog.progress()[0])
    assert drain(restarted, NOW + 24 * HOUR) == [("a", "open"), ("a", "closed")]


@pytest.mark.parametrize("is_refused", [True, False])
def test_one_bad_message_holds_up_no_other_and_is_given_up_in_the_end(is_refused):
    def accepts(episode):
        return episode.id != "bad"

    backlog = backlog_of([(NOW, episode("bad", time=NOW)), *whole("good", NOW)])
    assert drain(backlog, NOW, accepts, is_refused) == [("good", "open"), ("good", "closed")]
    assert len(backlog) == (not is_refused)
    later = NOW + 25 * HOUR
    backlog.read(0, 3, later, msgspec.json.encode(episode("next", time=later)))
    assert drain(backlog, later, accepts, is_refused, 200) == [("next", "open")]
    assert len(backlog) == 0


@pytest.mark.parametrize("seed", range(3))
def test_restarts_amid_failures_send_everything_and_each_episode_in_order(seed):
    rng, events = random.Random(seed), [e for n in range(150) for e in whole(str(n), NOW)]
    sent, bookmark, now = [], None, NOW
    while len(backlog := backlog_of(events, bookmark)):
        sent += drain(backlog, now, lambda _: rng.random() < 0.8, seconds=20)
        bookmark, now = backlog.progress()[0], now + 20
        assert len(msgspec.json.encode(bookmark)) < 4096
    assert sorted(sent) == sorted((event["id"], event["status"]) for _, event in events)
    assert all(sent.index((str(n), "open")) < sent.index((str(n), "closed")) for n in range(150))
    assert not backlog.raised
