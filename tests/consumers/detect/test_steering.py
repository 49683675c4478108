"""Commands on one shard, crashed at will, with lists in place of topics."""

import random

import msgspec
import pytest

from oddwatch.consumers.records import snapshots
from oddwatch.consumers.records.blocks import Reset, Tick, cut_block
from oddwatch.consumers.records.commands import Import, Mute, Receipt, Unmute
from oddwatch.consumers.records.envelope import seal, unseal
from oddwatch.consumers.records.models import Model
from oddwatch.operators.detector import Detector
from tests.consumers.detect.test_recovery import Rig
from tests.consumers.plant import by_key, plant, replayed
from tests.rows import decode


def readings(records):
    return decode([value for _, value in records]).readings


def block(records, sent=0.0):
    return seal(cut_block(readings(records), 0, len(records), sent))


def tick(time=0.0):
    return seal(Tick([("in", 0)], {"in": 1}, time))


def mute(key, until, field="*"):
    return seal(Mute(b"mute", key, field, until, ""))


def imported(records, key, overwrite=False, overlaps=False, part_bytes=100_000):
    detector = Detector()
    detector.process(readings(records), 0.0)
    parts = snapshots.split(Model.of(key, detector.dump(key)), 8192 + part_bytes)
    return [
        seal(Import(b"import", key, number, len(parts), part, overwrite, True, overlaps))
        for number, part in enumerate(parts)
    ]


def stored(rig, prefix):
    saved = snapshots.compacted((record.key, record.value) for record in rig.topic("state"))
    return [value for name, value in saved.items() if name.startswith(prefix)]


def counts(rig, identity):
    (sealed,) = stored(rig, snapshots.RECEIPT + identity)
    return unseal(sealed, msgspec.msgpack.Decoder(Receipt)).counts


def spikes(rig):
    """The key and step of each that was reported."""
    opened = [e for e in rig.events() if e["status"] == "open" and (e["value"] or 0) > 50]
    return [(e["key"], 60 * int(e["time"][14:16]) + int(e["time"][17:19]) - 800) for e in opened]


def test_a_mute_goes_by_arrival_and_covers_keys_that_come_later():
    rig, records = Rig(), plant(keys=2, steps=800)
    rig.feed(mute("pump-1*", until=5000.0))
    assert counts(rig, b"mute") == {"keys": 0}
    rig.feed(block(records[:2]), tick(5000.0), block(records[2:800]), mute("pump-1*", until=9000.0))
    # A backlog is still muted after the end, until the input has been read to its end.
    rig.feed(block(records[800:1000], sent=8000.0), tick(8999.0), block(records[1000:1300], 8999.0))
    rig.feed(tick(9000.0), block(records[1300:]))
    assert sorted(spikes(rig)) == [
        *(("pump-0", step) for step in (300, 450, 600, 750)),
        ("pump-1", 301),
        ("pump-1", 751),
    ]


def test_a_mute_of_one_field_leaves_the_others_and_can_be_ended():
    rig, records = Rig(), plant(keys=2, steps=700)
    rig.feed(block(records[:800]), mute("pump-0", 1e9, "a"), mute("pump-1", 1e9, "b"))
    rig.feed(
        block(records[800:1000]), seal(Unmute(b"unmute", "pump-*", "*")), block(records[1000:])
    )
    assert counts(rig, b"unmute") == {"mutes": 2, "keys": 2}
    assert {("pump-0", 450), ("pump-1", 451), ("pump-0", 600)} - set(spikes(rig)) == {
        ("pump-0", 450)
    }


def test_a_muted_key_is_not_silent_until_its_mute_ends():
    rig = Rig()
    rig.feed(block(plant(keys=1, steps=100)), mute("*", until=50.0), *[tick()] * 100)
    assert not rig.events()
    rig.feed(tick(50.0))
    assert [event["kind"] for event in rig.events()] == ["silent"]
    rig.feed(mute("*", until=90.0))
    assert rig.events()[-1]["end"] == "muted"


@pytest.mark.parametrize("seed", range(4))
def test_crashes_change_nothing(seed):
    """With mutes that begin, are renewed and end, silences, and imports cut between their parts."""
    chance, records = random.Random(seed), plant(keys=5)
    steady, crashed = Rig(), Rig()
    commands = {
        20: imported(records[:2000], "pump-4", overwrite=True, overlaps=True, part_bytes=3000),
        66: [mute("pump-[01]", 80.0), mute("pump-2", 1e9, "a")],
        72: [mute("pump-[01]", 100.0)],
        90: [mute("pump-3", 120.0), seal(Reset("pump-0"))],
        110: [seal(Unmute(b"unmute", "pump-2", "*"))],
    }
    assert len(commands[20]) > 2
    for turn in range(140):
        rows = records[25 * turn : 25 * turn + 25]
        rows = [row for row in rows if row[0] != "pump-3" or not 65 < turn < 130]
        for entry in [*commands.get(turn, ()), block(rows), tick(turn)]:
            steady.feed(entry)
            crashed.feed(entry)
            crashed.shard.save_some(chance.choice([0, 0, 0, 2]))
            crashed.commit()
            if chance.random() < (0.7 if turn in commands else 0.1):
                crashed.restart()
    assert {"silent"} < {event["kind"] for event in steady.events()}
    assert crashed.events() == steady.events()
    assert crashed.models() == steady.models()
    assert stored(crashed, snapshots.RECEIPT) == stored(steady, snapshots.RECEIPT)
    crashed.shard.save_some(5)
    crashed.commit()
    assert not stored(crashed, snapshots.MUTE) and not stored(crashed, snapshots.IMPORT_PART)


def test_an_imported_model_does_not_learn_again_what_the_input_still_holds():
    rig, records = Rig(), plant(keys=1, steps=800)
    rig.feed(*imported(records[:500], "pump-0", overlaps=True), block(records))
    later = [e for e in replayed(records)["pump-0"] if e["time"] > "2023-11-14T22:21:40"]
    assert by_key(rig.events()) == {"pump-0": later}
    assert rig.shard.detector.inspect("pump-0")["series"][0]["readings"] == 800


def test_a_key_is_replaced_only_when_told_to_and_only_by_a_sound_model():
    rig, records = Rig(max_series=2), plant(keys=2, steps=400)
    rig.feed(block(records[:200:2]))
    before = rig.models()
    unsound = Import(
        b"import", "pump-0", 0, 1, seal(Model.of("pump-0", b"junk")), True, True, False
    )
    rig.feed(*imported(records, "pump-0"), *imported(records, "pump-1"), seal(unsound))
    assert counts(rig, b"import") == {"kept": 1, "no_room": 1, "damaged": 1}
    assert rig.models() == before and len(rig.topic("dead-letters")) == 2
    rig.feed(*imported(records, "pump-0", overwrite=True))
    rig.restart()
    assert rig.shard.detector.inspect("pump-0")["series"][0]["readings"] == 400
