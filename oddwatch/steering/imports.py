"""`oddwatch import`: the models in a file, to a deployment that is running or yet to start."""

import threading
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import msgspec

from oddwatch.consumers.errors import Failure
from oddwatch.consumers.kafka import clients, topics
from oddwatch.consumers.kafka.cluster import Cluster, through_failover
from oddwatch.consumers.kafka.dispatch import Outcome, Sender, explained
from oddwatch.consumers.records import snapshots
from oddwatch.consumers.records.blocks import shards_of
from oddwatch.consumers.records.commands import Import
from oddwatch.consumers.records.envelope import seal
from oddwatch.consumers.records.outputs import Output
from oddwatch.consumers.records.sharding import Layout
from oddwatch.consumers.settings import WorkerSettings
from oddwatch.operators.detector import Detector
from oddwatch.steering import models_file
from oddwatch.steering.models_file import Footer, Reader
from oddwatch.steering.mutes import pending
from oddwatch.terminal import counted, say, show_status


def import_models(worker: WorkerSettings, path: Path, *, overwrite: bool) -> None:
    with models_file.reading(path) as file:
        keys = _verify(file)
        cluster = Cluster(worker, clients.connect(worker))
        with explained(worker, "import", "what a worker needs", "No model has changed."):
            is_new = worker.topic("routed") not in cluster.describe(worker.own_topics)
            layout = through_failover(partial(_layout, cluster), never := threading.Event())
            routing, is_exact = through_failover(
                partial(_place, cluster, file.footer, layout), never
            )
        sender = Sender(cluster, "import")
        if mutes := [mute for mute in file.footer.mutes if mute.until > time.time()]:
            mutes = [msgspec.structs.replace(mute, id=sender.id) for mute in mutes]
            sender.send_whole((shard, mute) for shard in range(layout.shards) for mute in mutes)
        is_announced = file.header.source == "deployment"
        blank = Import(sender.id, "", 0, 0, b"", overwrite, is_announced, not is_exact)
        sender.send_each(routing, layout.message_bytes)
        sender.send_each(_records(file, blank, layout, keys), layout.message_bytes)
    if routing and (routing[-1].key or b"").startswith(snapshots.BOOKMARKS):
        say("The workers will read the input from where the exported deployment had come to.")
    if is_new:
        say(f"Stored {counted(keys, 'key')} in {layout.shards} shards. Start the workers now.")
    else:
        show_status("Waiting for the workers.")
        _report(sender.wait(), keys)


def _verify(file: Reader) -> int:
    """Load every model, so that a bad file changes nothing. Returns how many there are."""
    keys = 0
    for keys, model in enumerate(file, 1):
        if keys % 1000 == 1:
            show_status(f"Checking the file: {counted(keys, 'key')}.")
            detector = Detector()
        with file.checked():
            if model.packed:
                detector.forget(detector.load(model.state()))
    return keys


def _layout(cluster: Cluster) -> Layout:
    """Creates the topics as a worker would, and asks for a worker's rights only then."""
    found = cluster.describe(cluster.worker.own_topics)
    is_whole = len(found) == len(cluster.worker.own_topics)
    return topics.check(cluster, found) if is_whole else topics.prepare(cluster)


def _place(cluster: Cluster, footer: Footer, layout: Layout) -> tuple[list[Output], bool]:
    """What makes a new deployment read on as the exported one would, and if that is exact."""
    names = {topic for (topic, _), _ in footer.bookmarks}
    if cluster.worker.input != WorkerSettings().input:  # or else only the workers may be told it
        names &= set(cluster.input_names())
    inputs = cluster.describe(sorted(names))
    usable = {
        partition: mark._replace(shards=layout.shards)
        for partition, mark in footer.bookmarks
        if partition[0] in inputs and inputs[partition[0]].id == mark.topic_id
    }
    if not usable and not footer.decisions:
        return [], False
    partition = snapshots.BOOKMARK_PARTITION
    present = snapshots.read_bookmarks(cluster.read_state(partition, threading.Event()))
    is_exact = footer.is_exact and 0 < len(usable) == len(footer.bookmarks)
    if present:
        return [], is_exact and present == usable
    decisions = [Output("state", name, value, partition) for name, value in footer.decisions]
    return decisions + [snapshots.bookmark_record(usable)] * bool(usable), is_exact


def _records(file: Reader, blank: Import, layout: Layout, keys: int) -> Iterator[Output]:
    for done, model in enumerate(file):
        if done % 1000 == 0:
            show_status(f"Sending: {done:,} of {counted(keys, 'key')}.")
        shard = int(shards_of([model.key], layout.shards)[0])
        parts = snapshots.split(model, layout.record_bytes)
        for number, part in enumerate(parts):
            entry = msgspec.structs.replace(
                blank, key=model.key, part=number, parts=len(parts), content=part
            )
            yield Output("routed", None, seal(entry), shard)


def _report(outcome: Outcome, keys: int) -> None:
    if outcome.waiting:
        say(f"The import of {counted(keys, 'key')} is stored, but {pending(outcome)}")
        return
    counts = outcome.counts
    replaced = f", of which {counts['replaced']:,} replaced a model" if counts["replaced"] else ""
    say(f"Imported {counted(counts['added'] + counts['replaced'], 'key')}{replaced}.")
    if kept := counts["kept"]:
        say(f"Kept the present model of {counted(kept, 'key')}. --overwrite replaces those.")
    if full := counts["no_room"]:
        raise Failure(f"No room for {counted(full, 'key')}. Raise max_series, and import again.")
    if unread := counts["damaged"]:
        raise Failure(
            f"The workers could not read {counted(unread, 'model')}: see the dead letters."
        )
