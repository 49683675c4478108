"""A contender at work on a real broker, and what a backlog of records costs it."""

import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from functools import partial
from itertools import islice
from pathlib import Path
from typing import IO, NamedTuple

import psutil
from confluent_kafka import Consumer, KafkaError, Producer, TopicPartition
from confluent_kafka.admin import AdminClient, NewTopic, OffsetSpec

from benchmarks.speed.contenders import Contender
from tests.broker import Cluster
from tests.consumers.deployment import wait_for

PATIENCE_SECONDS = 900
Records = Iterable[tuple[str, bytes]]


class Cost(NamedTuple):
    cpu_us: float  # a reading
    broker_cpu_us: float
    readings_per_second: float  # of wall time
    memory_mb: float


class Run:
    def __init__(
        self, contender: Contender, cluster: Cluster, folder: Path, log: IO[bytes]
    ) -> None:
        self.contender = contender
        self.client = {"bootstrap.servers": cluster.bootstrap, "log_level": 0}
        self.broker = psutil.Process(cluster.nodes[0].process.pid)
        self._admin = AdminClient(self.client)
        self._command = contender.command(cluster.bootstrap, folder)
        self._folder, self._log = folder, log
        self.start()

    def start(self) -> None:
        self.process = psutil.Popen(self._command, stdout=self._log, stderr=self._log)
        self.sent = 0  # readings

    def kill(self) -> None:
        for member in _family(self.process):
            member.kill()
        self.process.wait()

    def wait_until(self, condition: Callable[[], object]) -> None:
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not condition():
            if self.process.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"{self.contender} ended, or is stuck")
            time.sleep(0.05)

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

        cpu, broker_cpu, began = cpu_seconds(self.process), cpu_seconds(self.broker), time.time()
        producer.commit_transaction()
        self._wait_for_commits()
        cpu, broker_cpu = cpu_seconds(self.process) - cpu, cpu_seconds(self.broker) - broker_cpu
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
        for group, topic in self.contender.stages():
            properties = self.client | {"group.id": group, "isolation.level": "read_uncommitted"}
            with closing(Consumer(properties)) as consumer:
                self.wait_until(partial(_has_committed, consumer, self.ends(topic)))

    def ends(self, topic: str) -> list[TopicPartition]:
        return _ends(self._admin, topic)


def _ends(admin: AdminClient, topic: str) -> list[TopicPartition]:
    """The end offsets, asked for in one request, so that asking costs the broker little."""
    numbers = admin.list_topics(topic).topics[topic].partitions
    asked = {TopicPartition(topic, number): OffsetSpec.latest() for number in numbers}
    answers = admin.list_offsets(asked).items() if asked else ()
    return [TopicPartition(topic, at.partition, end.result().offset) for at, end in answers]


def _has_committed(consumer: Consumer, ends: list[TopicPartition]) -> bool:
    # The last offset may be a commit marker, which a consumer need not pass.
    pairs = zip(consumer.committed(ends), ends, strict=True)
    return all(max(done.offset, 0) >= end.offset - 1 for done, end in pairs)


@contextmanager
def running(contender: Contender, cluster: Cluster) -> Iterator[Run]:
    admin = AdminClient({"bootstrap.servers": cluster.bootstrap, "log_level": 0})
    wanted = [NewTopic(*topic) for topic in contender.needs().items()]
    for creation in admin.create_topics(wanted).values():
        error = creation.exception()
        if error and error.args[0].code() != KafkaError.TOPIC_ALREADY_EXISTS:
            raise error
    # A broker takes a while to open hundreds of logs, and creates nothing else meanwhile.
    wait_for(lambda: _ends(admin, wanted[-1].topic), PATIENCE_SECONDS)
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile() as log:
        run = Run(contender, cluster, Path(folder), log)
        try:
            yield run
        except RuntimeError:
            log.seek(0)
            sys.stderr.buffer.write(log.read()[-4000:])
            raise
        finally:
            if run.process.poll() is None:
                run.kill()


def cpu_seconds(process: psutil.Process) -> float:
    """User and system time of all its threads and children."""
    return sum(sum(member.cpu_times()[:4]) for member in _family(process))


def _family(process: psutil.Process) -> list[psutil.Process]:
    return [process, *process.children(recursive=True)]
