"""Real worker processes on a real broker, with topics of their own."""

import json
import os
import subprocess
import sys
import threading
import time
import uuid
from contextlib import closing
from functools import cache, partial
from urllib.error import HTTPError
from urllib.request import urlopen

from confluent_kafka import KafkaException, TopicPartition
from confluent_kafka.admin import NewTopic
from prometheus_client.parser import text_string_to_metric_families

from oddwatch.consumers.kafka import clients
from oddwatch.consumers.kafka.cluster import Cluster
from oddwatch.consumers.settings import WorkerSettings
from oddwatch.operators.detector import compile_kernels
from tests.broker import free_port
from tests.commands import ROOT
from tests.consumers.forked import Forked

# For any one request. Only a test that is failing anyway waits this long.
CONNECT_SECONDS = 60
TRAPPED = "tests.consumers.trapped"


def wait_for(condition, seconds=120):
    """An error from Kafka means not yet: a leader may be on the move, or the machine busy."""
    deadline = time.monotonic() + seconds
    while True:
        try:
            if result := condition():
                return result
        except KafkaException as error:
            result = error
        assert time.monotonic() < deadline, f"waited in vain, and last got {result!r}"
        time.sleep(0.1)


def _has_committed(asker, goals):
    answers = asker.committed([TopicPartition(*at) for at in goals], 5)
    return all(max(each.offset, 0) >= goals[each.topic, each.partition] for each in answers)


_compile_once = cache(compile_kernels)


class Worker:
    def __init__(
        self,
        settings,
        log,
        port=None,
        module="oddwatch",
        environment=None,
        command="run",
        **options,
    ):
        self.port, self._log = port or free_port(), log
        options = {
            "bootstrap_servers": settings.bootstrap_servers,
            "app_id": settings.app_id,
            "input": settings.input[0],
            "connect_seconds": settings.connect_seconds,
            "http": f"127.0.0.1:{self.port}",
        } | options
        variables = {f"ODDWATCH_{name.upper()}": str(value) for name, value in options.items()}
        variables = os.environ | variables | (environment or {})
        with log.open("w") as output:
            if module == TRAPPED:  # which is killed and started again and again
                self.process = Forked(module, [command], variables, log)
            else:
                self.process = subprocess.Popen(
                    [sys.executable, "-m", module, command], env=variables, cwd=ROOT, stderr=output
                )

    @property
    def log(self):
        return self._log.read_text()

    def get(self, path):
        assert self.process.poll() is None, self.log
        try:
            with urlopen(f"http://127.0.0.1:{self.port}{path}", timeout=10) as response:
                return response.status, response.read().decode()
        except HTTPError as error:
            return error.code, error.read().decode()
        except OSError:
            return None, ""

    def metric(self, name, **labels):
        return sum(
            sample.value
            for family in text_string_to_metric_families(self.get("/metrics")[1])
            for sample in family.samples
            if sample.name == f"oddwatch_{name}" and labels.items() <= sample.labels.items()
        )

    def reaches(self, value, name, **labels):
        """A count trails its commit, and a page that is asked for often is served again."""
        wait_for(lambda: self.metric(name, **labels) >= value)
        assert self.metric(name, **labels) == value

    def ready(self):
        wait_for(lambda: self.get("/readyz")[0] == 200)
        return self

    def stop(self):
        self.process.terminate()
        assert self.process.wait(60) == 0, self.log
        assert "Traceback" not in self.log

    def kill(self):
        self.process.kill()
        self.process.wait()


class Deployment:
    def __init__(self, bootstrap, folder):
        name = f"test-{uuid.uuid4().hex[:8]}"
        self.settings = WorkerSettings(
            bootstrap_servers=bootstrap, app_id=name, input=(name,), connect_seconds=CONNECT_SECONDS
        )
        self.input = name
        self.cluster = Cluster(self.settings, clients.connect(self.settings))
        self.admin = self.cluster.admin
        self._folder = folder
        self._workers = []

    def __enter__(self):
        return self

    def __exit__(self, failure, *_):
        for worker in self._workers:
            worker.kill()
            if failure:
                print(worker.log)

    def create(self, topic, partitions, **options):
        self.admin.create_topics([NewTopic(topic, partitions, **options)])[topic].result()
        wait_for(lambda: self.cluster.describe([topic]))

    def start(self, **options):
        _compile_once()  # or the first workers each would, against their test's deadlines
        log = self._folder / f"worker-{len(self._workers)}.log"
        self._workers.append(Worker(self.settings, log, **{"shards": 4} | options))
        return self._workers[-1]

    def send(self, records, partition=lambda: -1, pause_seconds=0, properties=None):
        unbounded = {"queue.buffering.max.messages": 0}
        producer = clients.producer(self.settings, unbounded | (properties or {}))
        producer.list_topics(self.input, timeout=CONNECT_SECONDS)
        for number, (key, value) in enumerate(records):
            producer.produce(self.input, value, key, partition())
            if pause_seconds and number % 100 == 0:
                time.sleep(pause_seconds)
        assert producer.flush(120) == 0

    def settle(self, seconds=120):
        """Waits until both stages have committed all the input there is."""
        for stage, topic in (("route", self.input), ("detect", self.settings.topic("routed"))):
            extents = wait_for(partial(self._extents, topic))
            goals = {at: end for at, (_, end) in extents.items()}
            with closing(clients.consumer(self.settings, stage)) as asker:
                wait_for(partial(_has_committed, asker, goals), seconds)

    def read(self, role):
        """All committed records."""
        topic = self.settings.topic(role)

        def partitions():
            extents = self._extents(topic).items()
            return [list(self.cluster.read(at, *ends, threading.Event())) for at, ends in extents]

        return [message for each in wait_for(partitions) for batch in each for message in batch]

    def _extents(self, topic):
        found = self.cluster.describe([topic]).get(topic)
        count = found.partitions if found else 0
        return self.cluster.extents([(topic, number) for number in range(count)])

    def values(self, role):
        return [json.loads(message.value()) for message in self.read(role) if message.value()]
