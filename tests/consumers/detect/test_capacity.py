"""At `max_series`, sensors take the place of ids that came once."""

import json

import pytest

from tests.consumers.detect.test_recovery import Rig, block


def rows(keys, time):
    return block(
        [(key, json.dumps({"id": key, "ts": time, "v": 1, "w": 2}).encode()) for key in keys]
    )


def letters(rig):
    return [record.key.decode() for record in rig.topic("dead-letters")]


@pytest.mark.parametrize("restart", [False, True])
def test_ever_new_ids_give_way_to_a_sensor_and_to_nothing_else(restart):
    rig = Rig(max_series=10)
    rig.feed(rows(["old", "old", "m0", "m1", "m2", "m3", "m4"], 0))
    if restart:
        rig.restart()
    for time in (1, 2, 3):
        rig.feed(rows([f"m{4 + time}", "new", "old"], time))
    assert letters(rig) == ["m4", "m5", "new", "m6", "m7"]
    models = rig.models()
    assert {"old", "new"} < models.keys() and len(models) == 5
    rig.restart()
    assert rig.models() == models


def test_a_fleet_that_is_too_large_keeps_the_keys_that_it_has():
    rig = Rig(max_series=6)
    for time in range(4):
        rig.feed(rows("abcde", time))
    assert list(rig.models()) == list("abc")
    assert letters(rig) == list("de") * 4


def test_ids_in_another_shard_give_way_too():
    ours, theirs = Rig(), Rig()
    theirs.feed(rows(["m0", "m1", "m2"], 0))
    ours.shard.detector.max_series = 0
    for time in range(2):
        ours.shard.read([(time, rows(["new"], time))], time + 1, 0.0, neighbours=[theirs.shard])
    theirs.commit()
    theirs.restart()
    assert list(ours.models()) == ["new"] and len(theirs.models()) == 2
