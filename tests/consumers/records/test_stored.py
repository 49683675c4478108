"""Records of the internal topics as version 1 wrote them. Every release must read them so."""

import json
from pathlib import Path

from oddwatch.consumers.records import snapshots
from oddwatch.consumers.records.blocks import Reset, Tick, join_blocks, read_entry
from oddwatch.consumers.records.shard_clock import Clock
from oddwatch.consumers.records.snapshots import Bookmark, Floor, Snapshot
from tests.rows import rows_of

STORED = json.loads(Path(__file__).with_name("stored-v1.json").read_text())


def test_the_routed_topic():
    block, tick, reset = (read_entry(bytes.fromhex(record)) for record in STORED["routed"])
    assert block.sent == 1700000002.0
    assert rows_of(join_blocks([block])) == [
        ("pump-7", 1700000000.5, [("a", 1.5), ("b", -2.0)]),
        ("pömp", 1700000001.0, [("b", 3.0)]),
    ]
    assert tick == Tick([("readings", 1)], {"readings": 2})
    assert reset == Reset("pump-7")


def test_the_state_topic():
    saved = {bytes.fromhex(key): bytes.fromhex(value) for key, value in STORED["state"].items()}
    clock = Clock(7.0, frozenset({("readings", 0)}))
    settings, later = b'{"false_alarms_per_month":1.0}', b'{"false_alarms_per_month":0.5}'
    floor = Floor("topic-id", 12, 40, clock, settings, [(45, later)])
    assert snapshots.read_checkpoint(saved) == (floor, 50)
    bookmarks = snapshots.read_bookmarks(saved.items())
    assert bookmarks == {("readings", 1): Bookmark(900, "input-id", 12)}
    assert set(map(snapshots.stream_key, saved)) == {"pump-7", "pömp", None}
    assert snapshots.read_snapshot(snapshots.take_parts(saved, "pömp")) == Snapshot(44)
    parts = snapshots.take_parts(saved, "pump-7")
    snapshot = snapshots.read_snapshot(parts)
    assert (len(parts), snapshot.offset, snapshot.state()) == (2, 42, b"stands for a model")
