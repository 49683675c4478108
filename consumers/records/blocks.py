"""The records of the routed topic: blocks of readings, ticks, resets and commands."""

import zlib
from collections.abc import Sequence
from itertools import chain
from typing import TypeAlias

import msgspec
import numpy as np
from numpy.typing import NDArray

from oddwatch.consumers.records.commands import Command
from oddwatch.consumers.records.envelope import unseal
from oddwatch.consumers.records.outputs import Partition
from oddwatch.operators.readings import OWNER_MARK, Readings, Texts, join_texts

# A block lists all field names of its batch unless there are more than this.
_FEW_NAMES = 32


class Block(msgspec.Struct, array_like=True, tag=0, gc=False, omit_defaults=True):
    """Rows of one shard, column by column, little-endian."""

    sent: float  # the oldest timestamp among the batch's Kafka records, in epoch seconds
    keys: list[str]
    times: memoryview  # f8, one for each row
    counts: memoryview  # i4: the readings of each row
    field_names: list[str]
    fields: memoryview  # i4, one for each reading
    values: memoryview  # f8
    texts: list[Texts] = []  # those that differ
    text_places: bytes = b""  # i4, one for each row, unless there are no texts


class Tick(msgspec.Struct, array_like=True, tag=1):
    """All input was read up to where it ended `seconds` later than at the last tick."""

    # A log written by 0.1 has these instead: the partitions that were read to their end, and how
    # many partitions each input topic has.
    partitions: list[Partition] = []
    inputs: dict[str, int] = {}
    time: float = 0.0  # epoch seconds, by route's clock
    seconds: float = 0.0
    lag: float = 0.0  # how long ago the input ended there


class Reset(msgspec.Struct, array_like=True, tag=2):
    """Forget this key. Being in the log, it has one place among the key's readings."""

    key: str


Entry: TypeAlias = Block | Tick | Reset | Command

_DECODER: msgspec.msgpack.Decoder[Entry] = msgspec.msgpack.Decoder(Entry)


def read_entry(sealed: bytes) -> Entry:
    return unseal(sealed, _DECODER)


def shards_of(keys: Sequence[str], shards: int) -> NDArray[np.uint16]:
    """Part of the stored format: a key that moved would leave its model behind."""
    shard_of = {key: zlib.crc32(key.encode()) % shards for key in set(keys)}
    return np.fromiter(map(shard_of.__getitem__, keys), np.uint16, len(keys))


def cut_block(readings: Readings, first: int, end: int, sent: float) -> Block:
    """The rows from `first` up to `end`."""
    starts = readings.starts[first : end + 1]
    cells = slice(starts[0], starts[-1])
    names, fields = readings.field_names, readings.fields[cells]
    if len(names) > _FEW_NAMES:
        used, places = np.unique(fields, return_inverse=True)
        names, fields = [names[code] for code in used.tolist()], places.astype(np.int32)
    texts = readings.texts[first:end] if readings.texts else []
    place_of = {each: place for place, each in enumerate(dict.fromkeys(texts))}
    return Block(
        sent,
        readings.keys[first:end],
        np.ascontiguousarray(readings.times[first:end], "<f8").data,
        (starts[1:] - starts[:-1]).astype("<i4").data,
        names,
        np.ascontiguousarray(fields, "<i4").data,
        np.ascontiguousarray(readings.values[cells], "<f8").data,
        list(place_of),
        np.fromiter(map(place_of.__getitem__, texts), "<i4").tobytes() if texts else b"",
    )


def join_blocks(blocks: Sequence[Block]) -> Readings:
    def column(parts: list[memoryview], dtype: str) -> NDArray:
        # Writable, because numba would compile a second kernel for a read-only array.
        return np.frombuffer(bytearray().join(parts), dtype)

    counts = column([block.counts for block in blocks], "<i4")
    starts = np.zeros(len(counts) + 1, np.int64)
    np.cumsum(counts, out=starts[1:])
    fields = column([block.fields for block in blocks], "<i4")
    names = blocks[0].field_names
    if OWNER_MARK in "".join(names) or any(block.field_names != names for block in blocks):
        listed = [name.partition(OWNER_MARK)[0] for block in blocks for name in block.field_names]
        code_of = {name: code for code, name in enumerate(dict.fromkeys(listed))}
        bases = np.cumsum([0] + [len(block.field_names) for block in blocks[:-1]])
        places = fields + np.repeat(bases, [block.fields.nbytes // 4 for block in blocks])
        names, fields = list(code_of), np.array([code_of[n] for n in listed], np.int32)[places]
    return Readings(
        list(chain.from_iterable(block.keys for block in blocks)),
        column([block.times for block in blocks], "<f8"),
        starts,
        names,
        fields,
        column([block.values for block in blocks], "<f8"),
        join_texts([(_texts(block), len(block.keys)) for block in blocks]),
    )


def _texts(block: Block) -> list[Texts] | None:
    if not block.texts:
        return None
    return list(map(block.texts.__getitem__, np.frombuffer(block.text_places, "<i4").tolist()))
