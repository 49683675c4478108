"""One shard, crashed at will, with lists in place of topics."""

import json
import random

import pytest

from oddwatch.consumers.detect import schedule
from oddwatch.consumers.detect.recovery import Recovery
from oddwatch.consumers.errors import Failure
from oddwatch.consumers.records import snapshots
from oddwatch.consumers.records.blocks import Reset, Tick, cut_block
from oddwatch.consumers.records.envelope import seal
from oddwatch.consumers.records.sharding import Layout
from oddwatch.consumers.settings import WorkerSettings
from oddwatch.operators.settings import DetectionSettings
from tests.consumers.plant import by_key, plant, replayed
from tests.rows import decode

TICK = seal(Tick([("in", 0)], {"in": 1}))


def block(records):
    readings = decode([value for _, value in records]).readings
    return seal(cut_block(readings, 0, len(readings), 0.0))


class Rig:
    quarantine = None

    def __init__(self, message_bytes=100_000, **worker):
        self.worker = WorkerSettings(**worker)
        self.layout = Layout(1, "id", message_bytes)
        self.detection = DetectionSettings()
        self.log, self.written, self.trimmed = [], [], 0
        self.restart()

    def restart(self):
        saved = snapshots.compacted((r.key, r.value) for r in self.topic("state"))
        extent = (self.trimmed, len(self.log))
        recovery = Recovery(
            0, saved, extent, self.worker, self.detection, self.layout, self.quarantine
        )
        recovery.replay(list(enumerate(self.log))[recovery.start : recovery.end], 0.0)
        self.shard = recovery.finish(0.0)
        self.commit()

    def feed(self, *entries):
        records = list(enumerate(entries, len(self.log)))
        self.log += entries
        self.shard.detector.max_series = self.worker.max_series
        self.shard.read(records, len(self.log), 0.0)
        self.shard.save_due()
        self.commit()

    def commit(self):
        self.shard.checkpoint()
        self.written += self.shard.outbox.records
        self.shard.outbox.clear()
        self.trimmed = self.shard.floor.offset

    def topic(self, role):
        return [record for record in self.written if record.role == role]

    def events(self):
        return [json.loads(record.value) for record in self.topic("anomalies")]

    def models(self):
        detector = self.shard.detector
        return {key: detector.dump(key) for key in detector.keys()}  # noqa: SIM118


def test_a_shard_finds_what_replay_finds():
    rig, records = Rig(), plant()
    for first in range(0, len(records), 600):
        rig.feed(block(records[first : first + 250]), block(records[first + 250 : first + 600]))
    assert by_key(rig.events()) == replayed(records)


@pytest.mark.parametrize("seed", range(4))
def test_crashes_change_nothing(seed):
    """With silence, expiry, resets, a full cap and changes of settings all going on."""
    chance = random.Random(seed)
    options = {"max_series": 10, "expire_days": 40 / 86400, "message_bytes": 18_000}
    steady, crashed = Rig(**options), Rig(**options)
    records, quiet = plant(keys=7), {"pump-1": range(50, 75), "pump-2": range(60, 140)}
    for turn in range(140):
        rows = records[35 * turn : 35 * turn + 35]
        entries = [block([row for row in rows if turn not in quiet.get(row[0], ())]), TICK]
        if turn == 110:
            entries.insert(0, seal(Reset("pump-3")))
        for rig in (steady, crashed):
            rig.feed(*entries)
        crashed.shard.save_some(chance.choice([0, 0, 0, 1]))
        crashed.commit()
        if turn in (55, 58, 80):
            for rig in (steady, crashed):
                rate, limit = {55: (500, 100), 58: (0.01, 3), 80: (1, 10)}[turn]
                rig.detection = DetectionSettings(false_alarms_per_month=rate, silent_after=limit)
                rig.restart()
        if chance.random() < 0.3:
            crashed.restart()
    assert {"silent"} < {event["kind"] for event in steady.events()}
    assert "pump-2" not in steady.models() and "pump-5" in steady.models()
    assert crashed.trimmed > 0
    assert crashed.events() == steady.events()
    assert crashed.topic("dead-letters") == steady.topic("dead-letters") != []
    assert crashed.models() == steady.models()


def test_the_floor_follows_the_log_and_snapshots_stay_in_proportion(monkeypatch):
    monkeypatch.setattr(schedule, "MIN_REPLAY_WORK", 0)
    rig, records = Rig(), plant(keys=10, steps=3000)
    for first in range(0, len(records), 100):
        rig.feed(block(records[first : first + 100]))
    assert rig.trimmed > 0.6 * len(rig.log)
    written = sum(len(record.value or b"") for record in rig.topic("state"))
    assert written < 2 * sum(len(value) for _, value in records)


def test_a_damaged_snapshot_costs_that_key_alone(caplog):
    rig = Rig()
    rig.feed(block(plant(keys=3, steps=200)))
    rig.shard.save_some(3)
    rig.commit()
    models = rig.models()
    last = [r for r in rig.topic("state") if r.key == snapshots.part_key("pump-1", 0)][-1]
    rig.written.append(last._replace(value=last.value[:-5]))
    rig.restart()
    del models["pump-1"]
    assert rig.models() == models
    assert "'pump-1' cannot be used" in caplog.text


@pytest.mark.parametrize(
    ("layout", "cause"), [(Layout(2, "id"), "with 1 shards"), (Layout(1, "new"), "recreated")]
)
def test_topics_that_no_longer_fit_the_snapshots_are_refused(layout, cause):
    rig = Rig()
    rig.layout = layout
    with pytest.raises(Failure, match=cause):
        rig.restart()


def test_a_foreign_record_in_the_log_is_a_dead_letter():
    rig = Rig()
    rig.feed(b"junk", block(plant(keys=1, steps=1)))
    assert [record.value for record in rig.topic("dead-letters")] == [b"junk"]
    assert list(rig.models()) == ["pump-0"]


def test_summaries_come_at_first_sight_after_a_burst_and_then_at_their_pace():
    rig, records = Rig(), plant(keys=1, steps=100)
    rig.feed(block(records[:1]))
    assert rig.shard.summarise(0.0, 100) == 2
    rig.feed(block(records[1:99]))
    assert [rig.shard.summarise(now, 100) for now in (1.0, 3.0, 4.0)] == [0, 2, 0]
    rig.feed(block(records[99:]))
    assert [rig.shard.summarise(now, 100) for now in (30.0, 63.0, 200.0)] == [0, 2, 0]


def test_the_latest_bookmark_of_a_partition_wins_whoever_wrote_it():
    def record(offset, *numbers):
        marks = {("in", number): snapshots.Bookmark(offset, "id", 1) for number in numbers}
        return snapshots.bookmark_record(marks)[1:3]

    marks = snapshots.read_bookmarks([record(1, 0), record(2, 0, 1), record(3, 0)])
    assert {number: mark.offset for (_, number), mark in marks.items()} == {0: 3, 1: 2}


def test_models_of_a_later_release_are_refused_and_not_thrown_away(monkeypatch):
    rig = Rig()
    rig.feed(block(plant(keys=1, steps=200)))
    with monkeypatch.context() as later_release:
        later_release.setattr("oddwatch.operators.engine.stored.VERSION", 99)
        rig.shard.save_some(1)
    rig.commit()
    with pytest.raises(Failure, match="format version is 99"):
        rig.restart()


def test_snapshots_that_are_due_together_are_divided_by_bytes(monkeypatch):
    monkeypatch.setattr(schedule, "MIN_REPLAY_WORK", 0)
    rig = Rig()
    rig.log.append(block(plant(keys=10, steps=3000)))
    rig.shard.read([(0, rig.log[0])], 1, 0.0)
    rig.commit()
    commits = 0
    while rig.shard.save_due(most_bytes=1):
        assert rig.shard.outbox.counts["snapshots",] == 1
        rig.commit()
        commits += 1
    assert commits == 9 and rig.shard.schedule.floor() is None


def test_where_the_log_expires_keys_are_saved_well_before_it_does():
    rig = Rig()
    rig.layout = rig.layout._replace(kept_seconds=40)
    rig.restart()
    rig.feed(block(plant(keys=2, steps=3)), *[TICK] * 10)
    assert rig.trimmed == 0
    rig.feed(TICK)
    assert rig.trimmed == len(rig.log)
