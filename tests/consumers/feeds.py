"""Sensors that report all the time, through a plain producer and through a transactional one."""

import json
import random
import threading
import time
from functools import partial

from confluent_kafka import KafkaException
from confluent_kafka.admin import NewPartitions

from oddwatch.consumers.kafka import clients
from tests.consumers.deployment import wait_for

KEYS_A_PARTITION = 4
WARM_UP_STEPS = 300
STEPS_A_SECOND = 25
SPARE = "spare-"  # these keys are for commands to change, so no replay is compared with them


def reading(key, step, chance):
    a, b = (round(chance.gauss(20, 1), 3) for _ in "ab")
    a += 40 * (chance.random() < 0.005)
    return json.dumps({"sensor": key, "time": 1.7e9 + 60 * step, "a": a, "b": b}).encode()


class Feed(threading.Thread):
    """Each partition has its own sensors, so a new one brings more."""

    def __init__(self, site, seed):
        super().__init__(daemon=True)
        self.partitions = 3
        self.sent = []
        self._site, self._chance = site, random.Random(seed)
        self._producer = clients.producer(
            site.settings, {"topic.metadata.refresh.interval.ms": 1000, "linger.ms": 200}
        )
        self._done = threading.Event()

    def run(self):
        step = 0
        while step < WARM_UP_STEPS or not self._done.wait(1 / STEPS_A_SECOND):
            step += 1
            for number in range(self.partitions * KEYS_A_PARTITION):
                self.sent.append(reading(f"pump-{number}", step, self._chance))
                wait_for(partial(self._send, self.sent[-1], number // KEYS_A_PARTITION))
            wait_for(partial(self._send, reading(f"{SPARE}pump", step, self._chance), 0))
            self._producer.poll(0)

    def _send(self, value, partition):
        """The producer refuses a new partition until it has heard of it."""
        self._producer.produce(self._site.input, value, partition=partition)
        return True

    def grow(self):
        count, topic = self.partitions + 1, self._site.input
        self._site.admin.create_partitions([NewPartitions(topic, count)])[topic].result()
        wait_for(lambda: len(self._producer.list_topics(topic).topics[topic].partitions) == count)
        self.partitions = count

    def finish(self):
        self._done.set()
        self.join()
        assert self._producer.flush(120) == 0


class TransactionalFeed(threading.Thread):
    """As Flink writes. While its transaction is open, it holds up all of the second partition."""

    KEYS = ("flink-0", "flink-1")

    def __init__(self, site, seed):
        super().__init__(daemon=True)
        self.sent = []  # and committed
        self.commits = 0
        self.hold_seconds = 0.0  # how long the next transaction stays open
        self.was_interrupted = False  # by Kafka, so that its sensors really fell silent
        self._site, self._chance = site, random.Random(f"flink {seed}")
        self._done = threading.Event()
        self._step = 0

    def run(self):
        properties = {"transactional.id": f"{self._site.input}-flink", "linger.ms": 200}
        self._producer = clients.producer(self._site.settings, properties)
        wait_for(lambda: self._producer.init_transactions(10) or True)
        while not self._done.is_set():
            seconds, self.hold_seconds = self.hold_seconds or self._chance.random(), 0.0
            try:
                self._transact(seconds, is_kept=seconds >= 1 or self._chance.random() < 0.8)
                continue
            except KafkaException:
                self.was_interrupted = True
            self._insist(self._producer.abort_transaction)

    def _transact(self, seconds, is_kept):
        self._producer.begin_transaction()
        deadline, values = time.monotonic() + seconds, []
        while not values or time.monotonic() < deadline:
            self._step += 1
            for key in self.KEYS:
                values.append(reading(key, self._step, self._chance))
                self._producer.produce(self._site.input, values[-1], partition=1)
            time.sleep(1 / STEPS_A_SECOND)
        self._producer.flush()
        began = time.monotonic()
        self._insist(
            self._producer.commit_transaction if is_kept else self._producer.abort_transaction
        )
        self.was_interrupted |= time.monotonic() - began > 10
        self.sent += values * is_kept
        self.commits += is_kept

    def _insist(self, call):
        while True:
            try:
                return call(10)
            except KafkaException as error:
                if not error.args[0].retriable():
                    raise

    def finish(self):
        assert self.is_alive(), "the transactional producer failed"
        self._done.set()
        self.join(120)
        assert not self.is_alive()
