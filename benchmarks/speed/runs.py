"""A contender at work on a real broker, and what a backlog of records costs it."""

import sys
import tempfile
import time
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import psutil
from confluent_kafka import Consumer, Producer, TopicPartition
from confluent_kafka.admin import AdminClient, NewTopic

from benchmarks.speed.contenders import Contender
from tests.broker import Cluster

PARTITIONS = 4
PATIENCE_SECONDS = 900
Records = Iterable[tuple[str, bytes]]


class Cost(NamedTuple):
    cpu_us: float  # a reading
    broker_cpu_us: float
    readings_per_second: float  # of wall time
    memory_mb: float


class Run:
    def __init__(
        self, contender: Contender, cluster: Cluster, process: psutil.Popen, folder: Path
    ) -> None:
        self.contender = contender
        self.process = process
        self.client = {"bootstrap.servers": cluster.bootstrap, "log_level": 0}
        self.sent = 0  # readings
        self._folder = folder
        self._broker = psutil.Process(cluster.nodes[0].process.pid)

    def backlog(self, records: Records, readings_each: int = 1) -> Cost:
        """They are written in one transaction, so they arrive at once, after the writing is done.

        The clock stops when every stage has committed them.
        """
        topic, patience_ms = self.contender.topic, PATIENCE_SECONDS * 1000
        identity = {"transactional.id": f"{topic}.feed", "transaction.timeout.ms": patience_ms}
        producer = Producer(self.client | identity)
        producer.init_transactions()
        producer.begin_transaction()
        count, records = 0, iter(records)
        while chunk := list(islice(records, 50_000)):
            for key, value in chunk:
                producer.produce(topic, value, key)
            producer.flush()
            count += len(chunk) * readings_each

        cpu, broker_cpu, began = cpu_seconds(self.process), cpu_seconds(self._broker), time.time()
        producer.commit_transaction()
        self._wait_for_commits()
        cpu, broker_cpu = cpu_seconds(self.process) - cpu, cpu_seconds(self._broker) - broker_cpu
        wall = self._check_count(count) - began
        return Cost(cpu / count * 1e6, broker_cpu / count * 1e6, count / wall, self.memory_mb())

    def drain(self, readings: int) -> None:
        """Wait for so many readings that the caller has written."""
        self._wait_for_commits()
        self._check_count(readings)

    def memory_mb(self) -> float:
        return sum(member.memory_info().rss for member in _family(self.process)) / 1e6

    def _check_count(self, more: int) -> float:
        """So that dropping readings cannot pass for speed. Returns when they were done."""
        self.sent += more
        count, when = self.contender.progress(self._folder)
        deadline = time.monotonic() + 5  # a count can trail its commit
        while count != self.sent:
            if time.monotonic() > deadline:
                raise RuntimeError(f"{self.contender} dealt with {count} of {self.sent} readings")
            time.sleep(0.1)
            count, _ = self.contender.progress(self._folder)
        return when

    def _wait_for_commits(self) -> None:
        deadline = time.monotonic() + PATIENCE_SECONDS
        for group, topic in self.contender.stages():
            properties = self.client | {"group.id": group, "isolation.level": "read_uncommitted"}
            with closing(Consumer(properties)) as consumer:
                numbers = consumer.list_topics(topic).topics[topic].partitions
                parts = [TopicPartition(topic, number) for number in numbers]
                # The last offset may be a commit marker, which a consumer need not pass.
                ends = [consumer.get_watermark_offsets(part)[1] - 1 for part in parts]
                while any(
                    max(done.offset, 0) < end
                    for done, end in zip(consumer.committed(parts), ends, strict=True)
                ):
                    if self.process.poll() is not None or time.monotonic() > deadline:
                        raise RuntimeError(f"{self.contender} did not finish reading {topic}")
                    time.sleep(0.05)


@contextmanager
def running(contender: Contender, cluster: Cluster) -> Iterator[Run]:
    admin = AdminClient({"bootstrap.servers": cluster.bootstrap, "log_level": 0})
    for topic in contender.needs():
        admin.create_topics([NewTopic(topic, PARTITIONS)])[topic].result()
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile() as log:
        command = contender.command(cluster.bootstrap, Path(folder))
        with psutil.Popen(command, stdout=log, stderr=log) as process:
            try:
                yield Run(contender, cluster, process, Path(folder))
            except RuntimeError:
                log.seek(0)
                sys.stderr.buffer.write(log.read()[-4000:])
                raise
            finally:
                if process.poll() is None:
                    process.terminate()


def cpu_seconds(process: psutil.Process) -> float:
    """User and system time of all its threads and children."""
    return sum(sum(member.cpu_times()[:4]) for member in _family(process))


def _family(process: psutil.Process) -> list[psutil.Process]:
    return [process, *process.children(recursive=True)]
