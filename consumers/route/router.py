"""Messages to blocks, one for each shard, and to dead letters."""

from itertools import chain, pairwise

import numpy as np
from numpy.typing import NDArray

from oddwatch.consumers.formats import Decoded, Decoder, Reject
from oddwatch.consumers.records.blocks import Tick, cut_block, shards_of
from oddwatch.consumers.records.envelope import seal
from oddwatch.consumers.records.message import Message, stamp_ms
from oddwatch.consumers.records.outputs import Outbox, Output, size_of
from oddwatch.operators.readings import Readings

# Each shard that a commit writes to costs the brokers an append and a marker, and detect a fetch.
FREE_SHARDS = 12
WORTHWHILE_BLOCK_BYTES = 4096
LONGEST_PERIOD_SECONDS = 1.0
TRICKLE_BYTES = 512  # a few readings, for which the commit is nearly the whole cost
# A trickle's period, over the least. It grows with each commit, so a lone reading waits little.
TRICKLE_FIRST, TRICKLE_GROWTH, TRICKLE_MOST = 2.0, 1.2, 5.0


def commit_period(least_seconds: float, last: list[Output], before_seconds: float) -> float:
    """How long to gather readings, after `before_seconds` of it gave these records.

    A trickle, or thin traffic over many shards, is gathered for longer. A worker's writes then
    grow with its traffic, and not with the number of shards.
    """
    blocks = [record for record in last if record.role == "routed"]
    size = size_of(blocks)
    thin = len({block.partition for block in blocks}) - size / WORTHWHILE_BLOCK_BYTES
    trickle = min(max(TRICKLE_FIRST, TRICKLE_GROWTH * before_seconds / least_seconds), TRICKLE_MOST)
    stretch = max(thin / FREE_SHARDS, trickle if 0 < size < TRICKLE_BYTES else 1)
    return min(least_seconds * stretch, LONGEST_PERIOD_SECONDS)


class Router:
    def __init__(self, decoder: Decoder, shards: int) -> None:
        self.saw_split_key = False
        self._decoder = decoder
        self._shards = shards

    def route(self, runs: list[list[Message]], now: float, outbox: Outbox) -> None:
        """Each run holds consecutive messages of one partition."""
        messages = list(chain.from_iterable(runs))
        if not messages:
            return
        decoded = self._decoder.decode(messages, now)
        rejects = list(decoded.rejects)
        if len(decoded.readings):
            stamps = [stamp_ms(run[0]) / 1e3 for run in runs]
            sent = min([now, *(stamp for stamp in stamps if stamp > 0)])
            rows = self._in_order(decoded, [len(run) for run in runs])
            oversize = self._pack(decoded.readings, rows, sent, outbox)
            reason = "a reading's field names do not fit in a record of the routed topic"
            sources = sorted(set(decoded.sources[oversize].tolist()))
            rejects += [Reject(source, "too_large", reason) for source in sources]
        for index, code, reason in rejects:
            message = messages[index]
            origin = (message.topic() or "", message.partition() or 0, message.offset() or 0)
            outbox.dead_letter(message.key(), message.value(), origin, code, reason)
        for skip in decoded.skips:
            outbox.counts["records_skipped", skip.code] += 1
        outbox.counts["records",] += len(messages)

    def tick(self, tick: Tick, outbox: Outbox) -> None:
        sealed = seal(tick)
        outbox.records += [Output("routed", None, sealed, shard) for shard in range(self._shards)]

    def _in_order(self, decoded: Decoded, run_lengths: list[int]) -> NDArray[np.int64]:
        """A key in one partition keeps Kafka's order. One in several has none, so goes by time."""
        keys = decoded.readings.keys
        rows = np.arange(len(keys))
        if len(run_lengths) == 1:
            return rows
        seen: set[str] = set()
        split: set[str] = set()
        bounds = np.searchsorted(decoded.sources, np.cumsum([0, *run_lengths]))
        for first, end in pairwise(bounds.tolist()):
            own = set(keys[first:end])
            split |= seen & own
            seen |= own
        if split:
            self.saw_split_key = True
            loose = np.flatnonzero(np.fromiter(map(split.__contains__, keys), bool, len(keys)))
            rows[loose] = loose[np.argsort(decoded.readings.times[loose], kind="stable")]
        return rows

    def _pack(
        self, readings: Readings, rows: NDArray[np.int64], sent: float, outbox: Outbox
    ) -> NDArray[np.int64]:
        """Write the rows as blocks that fit. Returns those too large even on their own."""
        shards = shards_of(readings.keys, self._shards)
        rows = rows[np.argsort(shards[rows], kind="stable")]
        grouped = readings.take(rows)
        oversize = []
        bounds = [0, *np.cumsum(np.bincount(shards)).tolist()]
        pending = [(shard, *span) for shard, span in enumerate(pairwise(bounds))][::-1]
        while pending:
            shard, first, end = pending.pop()
            if first == end:
                continue
            sealed = seal(cut_block(grouped, first, end, sent))
            if len(sealed) <= outbox.record_bytes:
                outbox.records.append(Output("routed", None, sealed, shard))
            elif end - first == 1:
                oversize.append(first)
            else:
                middle = (first + end) // 2
                pending += [(shard, middle, end), (shard, first, middle)]
        return rows[oversize]
