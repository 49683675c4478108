"""`oddwatch export`: a deployment's models, and its place in the input, to a file."""

import threading
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from oddwatch.consumers.errors import Failure
from oddwatch.consumers.records.blocks import Block, Tick, cut_block, join_blocks, read_entry
from oddwatch.consumers.records.envelope import Damaged
from oddwatch.consumers.records.models import Model
from oddwatch.consumers.settings import WorkerSettings
from oddwatch.inspect.deployment import Deployment, ShardCopy
from oddwatch.steering import models_file
from oddwatch.terminal import counted, say, show_status

ATTEMPTS = 3  # for a running worker to carry out a command that has just come


def export_models(worker: WorkerSettings, path: Path) -> None:
    """The bookmarks are read first, so all input before them is in a model or in its backlog."""
    models_file.check_target(path)
    deployment = Deployment(worker, threading.Event())
    (bookmarks, _), series = deployment.routing(), 0
    with models_file.writing(path, models_file.Header("deployment")) as file:
        for number in range(deployment.shards):
            show_status(f"Reading shard {number + 1} of {deployment.shards}.")
            for _ in range(ATTEMPTS):
                with deployment.copy(number, lambda _: True, with_backlog=True) as copy:
                    if (backlogs := _backlogs(copy)) is None:
                        continue
                    for shard in copy.slices():
                        detector = shard.detector
                        series += detector.series_count
                        file.footer.mutes = shard.steering.mutes.in_force()
                        for key in detector.keys():  # noqa: SIM118
                            file.add(Model.of(key, detector.dump(key), backlogs.pop(key, None)))
                    for key, backlog in backlogs.items():
                        file.add(Model(key, b"", backlog))
                    break
            else:
                raise Failure(
                    f"Shard {number} has a command that no worker has carried out yet. "
                    "Run a worker until it has caught up, and export again."
                )
        file.footer.bookmarks = list(bookmarks.items())
        later, file.footer.decisions = deployment.routing()
        file.footer.is_exact = later == bookmarks
    say(f"Wrote {counted(file.keys, 'key')} ({series:,} series) to {path}.")
    if not file.footer.is_exact:
        say("Readings came in meanwhile. That suits a backup; for a move, stop the workers first.")


def _backlogs(copy: ShardCopy) -> dict[str, Block] | None:
    """Each key's readings that were routed and not scored, or None if a command waits too."""
    blocks = []
    for entry in _entries(copy):
        if isinstance(entry, Block):
            blocks.append(entry)
        elif not isinstance(entry, Tick):
            return None
    if not blocks:
        return {}
    readings, rows = join_blocks(blocks), defaultdict(list)
    for row, key in enumerate(readings.keys):
        rows[key].append(row)
    sent = min(block.sent for block in blocks)
    return {
        key: cut_block(readings.take(np.array(own)), 0, len(own), sent) for key, own in rows.items()
    }


def _entries(copy: ShardCopy) -> Iterator[object]:
    for sealed in copy.backlog():
        try:
            yield read_entry(sealed)
        except Damaged:
            say("Passed over a damaged record of the routed topic.")
