"""The `oddwatch` command with traps in it.

A test arms a trap by writing a file in the folder TRAPS. The first worker to reach that place takes
the file away and sends itself the signal that it names. Snapshots, trimming and episodes come
sooner than usual, so that a short run has many. With TRAP_RECEIPTS set, only the commit of a
command springs a trap.
"""

import os
import signal
import time
from contextlib import suppress
from pathlib import Path

from confluent_kafka import KafkaException

from oddwatch import cli
from oddwatch.consumers import upkeep
from oddwatch.consumers.detect import schedule
from oddwatch.consumers.detect.recovery import Recovery
from oddwatch.consumers.kafka import clients
from oddwatch.consumers.kafka.loop import Stage
from oddwatch.consumers.records.blocks import Block, read_entry
from oddwatch.consumers.records.snapshots import RECEIPT
from oddwatch.operators.episodes import gatherer

STEPS = ("begun", "half-sent", "sent", "fenced", "committing", "committed")
REJOIN_SECONDS = 3.0

# Stages just woken. Their next commit is slow, so that their client has rejoined by the fence.
_drowsy = set()


def _take(name):
    """The trap's content, if it was armed and no other thread or worker came first."""
    trap = Path(os.environ["TRAPS"], name)
    with suppress(FileNotFoundError):
        content = trap.read_text()
        trap.unlink()
        return content


class TrappedProducer:
    """Holds a transaction's records until its flush, to spring only where there is much to lose.

    With BROKEN_COMMITS set, results commit apart from the position that they belong to.
    """

    def __init__(self, producer, identity):
        self._producer = producer
        self._stage = identity.split(".")[1]
        self._records = []
        self._matters = False

    def __getattr__(self, name):
        return getattr(self._producer, name)

    def produce(self, topic, value, key, partition, headers):
        self._records.append((topic, value, key, partition, headers))

    def flush(self, seconds):
        if records := self._records:
            self._records, self._matters = [], any(map(_is_result, records))
            self._spring("begun")
            if self._stage in _drowsy:
                _drowsy.remove(self._stage)
                time.sleep(REJOIN_SECONDS)
            if "BROKEN_COMMITS" in os.environ:
                self._send([record for record in records if not record[0].endswith("state")])
                self._producer.commit_transaction()
                self._producer.begin_transaction()
                records = [record for record in records if record[0].endswith("state")]
            self._send(records[: len(records) // 2])
            self._spring("half-sent", lambda: self._producer.flush(seconds))
            self._send(records[len(records) // 2 :])
        return self._producer.flush(seconds)

    def send_offsets_to_transaction(self, *arguments):
        self._spring("sent")
        self._producer.send_offsets_to_transaction(*arguments)
        self._spring("fenced")

    def commit_transaction(self, seconds):
        self._spring("committing", self._start_commit)
        self._producer.commit_transaction(seconds)
        self._spring("committed")

    def _start_commit(self):
        with suppress(KafkaException):
            self._producer.commit_transaction(0.001)

    def _send(self, records):
        for *record, headers in records:
            self._producer.produce(*record, headers=headers)

    def _spring(self, step, before=lambda: None):
        if self._matters and (name := _take(f"{self._stage}-{step}")):
            before()
            signal.raise_signal(signal.Signals[name])


def _is_result(record):
    role = record[0].rpartition(".")[2]
    if "TRAP_RECEIPTS" in os.environ:
        return role == "state" and record[2].startswith(RECEIPT)
    is_block = role == "routed" and isinstance(read_entry(record[1]), Block)
    return is_block or role in ("anomalies", "episodes")


def _install():
    make_producer, finish, revoked = clients.producer, Recovery.finish, Stage._revoked

    def trapped_revoked(stage, member, partitions):
        if name := _take(f"{stage.name}-revoking"):
            signal.raise_signal(signal.Signals[name])
            _drowsy.add(stage.name)
        revoked(stage, member, partitions)

    def held_finish(recovery, *arguments):
        if hold := _take("restore"):
            while Path(hold).exists():
                time.sleep(0.05)
        return finish(recovery, *arguments)

    def trapped_producer(worker, properties):
        producer, identity = make_producer(worker, properties), properties.get("transactional.id")
        return TrappedProducer(producer, identity) if identity else producer

    clients.producer = trapped_producer
    Recovery.finish, Stage._revoked = held_finish, trapped_revoked
    gatherer.HOLD_SECONDS = 0.5
    schedule.MIN_REPLAY_WORK = schedule.USUAL_SNAPSHOT_BYTES = 0
    upkeep.TRIM_EVERY = 2


def main():
    _install()
    cli.main()
