"""From messages to blocks, with no broker."""

import gc
import json
import random

import pytest
from confluent_kafka import Message
from hypothesis import given, settings
from hypothesis import strategies as st

from oddwatch.consumers.errors import Failure
from oddwatch.consumers.formats import Decoder
from oddwatch.consumers.formats.settings import ReadingSettings
from oddwatch.consumers.records import envelope
from oddwatch.consumers.records.blocks import Tick, join_blocks, read_entry, shards_of
from oddwatch.consumers.records.outputs import Outbox
from oddwatch.consumers.records.shard_clock import Clock
from oddwatch.consumers.route.interleaving import (
    MESSAGE_OVERHEAD_BYTES,
    PATIENCE_SECONDS,
    InputBuffer,
    release,
)
from oddwatch.consumers.route.router import Router
from tests.consumers.plant import plant
from tests.rows import decode, rows_of


def messages(values, partition=0, stamps=None):
    return [
        Message(
            "in", partition, offset, None, value, timestamp=(1, stamps[offset] if stamps else 1)
        )
        for offset, value in enumerate(values)
    ]


def route(runs, shards=1, record_bytes=100_000):
    outbox = Outbox(record_bytes)
    Router(Decoder(ReadingSettings()), shards).route(runs, 0.0, outbox)
    return outbox.records


def routed_rows(records, shard=0):
    blocks = [read_entry(r.value) for r in records if (r.role, r.partition) == ("routed", shard)]
    return rows_of(join_blocks(blocks)) if blocks else []


def reading(key, time, **fields):
    return json.dumps({"sensor": key, "time": time, **(fields or {"v": 1})}).encode()


def test_every_row_reaches_its_shard_in_order_in_blocks_that_fit():
    values = [value for _, value in plant(keys=20, steps=30)]
    values += [reading(f"odd-{n}", 5, **{f"field-{n}": n}) for n in range(80)]
    records = route([messages(values)], shards=3, record_bytes=1000)
    assert max(len(record.value) for record in records) <= 1000
    rows = rows_of(decode(values).readings)
    for shard in range(3):
        assert routed_rows(records, shard) == [r for r in rows if shards_of(r[:1], 3) == shard]


def test_a_batch_leaves_no_cycles_for_the_collector_which_the_worker_seldom_runs():
    runs = [messages([value for _, value in plant(steps=20)] + [b"{"], number) for number in (0, 1)]
    router = Router(Decoder(ReadingSettings()), 3)
    router.route(runs, 0.0, Outbox(1000))
    gc.collect()
    gc.disable()
    try:
        router.route(runs, 0.0, Outbox(1000))
        assert gc.collect() == 0
    finally:
        gc.enable()


def test_keys_keep_their_shards_between_releases():
    # 0xCBF43926 is CRC-32's published check value.
    assert shards_of(["123456789"], 4096).tolist() == [0xCBF43926 % 4096]


def test_only_a_key_in_several_partitions_is_sorted_by_time():
    first = [reading("spread", 3), reading("whole", 9), reading("whole", 2)]
    records = route([messages(first), messages([reading("spread", 1)], 1)])
    times = {
        key: [t for k, t, _ in routed_rows(records) if k == key] for key in ("spread", "whole")
    }
    assert times == {"spread": [1, 3], "whole": [9, 2]}


def test_a_record_too_large_to_copy_is_cut_and_says_so():
    (letter,) = route([messages([b"x" * 5000])], record_bytes=1000)
    assert letter.value == b"x" * 500
    assert dict(letter.headers)["truncated-from-bytes"] == "5000"


def test_a_row_that_fits_no_block_is_a_dead_letter():
    wide = reading("wide", 1, **{f"{n:0100}": n for n in range(40)})
    records = route([messages([reading("a", 1), wide, reading("b", 1)])], record_bytes=2000)
    assert [key for key, _, _ in routed_rows(records)] == ["a", "b"]
    assert [dict(r.headers)["offset"] for r in records if r.role == "dead-letters"] == ["1"]


@settings(derandomize=True, max_examples=100, deadline=None)
@given(st.integers(0, 1000), st.integers(1, 255), st.booleans())
def test_any_damage_to_a_record_is_noticed(place, flip, truncate):
    sealed = bytearray(route([messages([reading("a", 1)])])[0].value)
    place %= len(sealed)
    sealed[place] ^= flip
    with pytest.raises(envelope.Damaged):
        read_entry(bytes(sealed[:place] if truncate else sealed))


def test_a_later_format_is_refused_rather_than_skipped():
    sealed = envelope.seal(Tick([], {}), version=2)
    with pytest.raises(Failure, match="version is 2"):
        read_entry(sealed)


def test_in_a_log_of_the_first_release_the_clock_waits_for_the_slowest_partition_and_never_jumps():
    clock = Clock()
    for _ in range(100):
        clock = clock.after(Tick([("in", 0)], {"in": 2}))
    assert clock.seconds == 0
    for _ in range(100):
        clock = clock.after(Tick([("in", 1)], {"in": 2}))
    assert clock.seconds == 1


def buffer(stamps, end):
    made = InputBuffer("id", 0, end, heard_at=0.0)
    if stamps:
        made.receive(messages([b""] * len(stamps), stamps=stamps), 0.0)
    return made


def released(buffers, now=0.0, linger=False):
    return [[m.timestamp()[1] for m in run] for run in release(buffers, now, linger=linger)]


def test_a_backlog_is_released_in_step():
    buffers = [buffer([10, 20, 30, 40], end=4), buffer([15, 25], end=100)]
    assert released(buffers) == [[10, 20], [15]]
    assert [each.position for each in buffers] == [2, 1]


def test_a_partition_that_delivers_nothing_holds_the_others_only_for_a_while():
    buffers = [buffer([10], end=1), buffer([], end=100)]
    assert released(buffers) == []
    assert released(buffers, now=PATIENCE_SECONDS) == [[10]]


def test_a_burst_within_one_millisecond_that_fills_a_buffer_still_goes():
    buffers = [buffer([10, 10, 10], end=100), buffer([20], end=100)]
    assert released(buffers) == []
    buffers[0].paused = True
    assert released(buffers) == [[10, 10, 10]]


def test_lingering_lasts_one_round():
    buffers = [buffer([10, 9000], end=2), buffer([15], end=1)]
    assert released(buffers, linger=True) == [[10]]
    assert released(buffers, linger=True) == [[9000], [15]]


def test_a_spread_backlog_that_comes_one_partition_at_a_time_waits_for_the_rest():
    buffers = [buffer([], end=0), buffer([], end=0)]
    for each in buffers:
        each.reach(0, 0.0)
    buffers[0].receive(messages([b""] * 2, stamps=[10, 30]), 100.0)
    assert released(buffers, 100.0, linger=True) == []
    buffers[1].expect(1, 100.0, strictly=True)
    assert released(buffers, 100.0, linger=True) == []


@pytest.mark.parametrize("linger", [False, True])
def test_however_a_backlog_is_fetched_each_release_is_later_than_the_last(linger, monkeypatch):
    """Ties too: a key's rows are sorted within a release, so one millisecond must not span two."""
    monkeypatch.setattr(
        "oddwatch.consumers.route.interleaving.HELD_BYTES", 3 * 20 * MESSAGE_OVERHEAD_BYTES
    )
    for seed in range(200):
        chance = random.Random(seed)
        stamps = [[], [], []]
        for number in range(300):
            stamps[chance.choice([0, 0, 0, 1, 2])].append(number // 8)
        unfetched = [messages([b""] * len(own), stamps=own) for own in stamps]
        buffers, latest = [buffer([], end=len(own)) for own in stamps], -1
        while any(each.position < each.end for each in buffers):
            for each, own in zip(buffers, unfetched, strict=True):
                if fetch := own[each.fetched :][: chance.choice([0, 0, 5, 60])]:
                    each.receive(fetch, 0.0)
            if batch := [stamp for run in released(buffers, linger=linger) for stamp in run]:
                assert min(batch) > latest, seed
                latest = max(batch)


@pytest.mark.parametrize("ties", [1, 50, 5000])
def test_a_large_release_is_cut_into_batches_that_keep_their_order(ties):
    chance = random.Random(ties)
    stamps = [sorted(chance.randrange(5000) // ties for _ in range(n)) for n in (3000, 900, 1)]
    buffers = [buffer([], end=0) for _ in stamps]
    for each, own in zip(buffers, stamps, strict=True):
        each.receive(messages([bytes(100)] * len(own), stamps=own), 0.0)
    order = []
    while runs := release(buffers, 0.0, linger=False, most_bytes=30_000):
        assert 100 * sum(map(len, runs)) <= 2 * 30_000
        batch = sorted(message.timestamp()[1] for run in runs for message in run)
        assert ties == 5000 or batch[:1] > order[-1:]
        order += batch
    assert order == sorted(stamp for own in stamps for stamp in own)
