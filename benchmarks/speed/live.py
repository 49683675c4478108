"""Readings as they come: the latency of events, and the cost of a trickle and of nothing."""

import time
from contextlib import closing
from datetime import datetime
from itertools import islice

import msgspec
import numpy as np
from confluent_kafka import OFFSET_END, Consumer, Producer, TopicPartition

from benchmarks import workload
from benchmarks.speed.backlog import KEYS, WARM_UP_STEPS
from benchmarks.speed.contenders import Oddwatch
from benchmarks.speed.runs import Run, cpu_seconds, running
from benchmarks.tables import header, row
from tests.broker import Cluster

SECONDS = 15
FULL_LOAD_STEPS = 2000
SETTLE_SECONDS = 12  # for the summaries that a backlog leaves owing
MIN_EVENTS = 300  # for a 99th percentile


def live(cluster: Cluster, scale: float) -> None:
    seconds = SECONDS * scale
    with running(Oddwatch(), cluster) as run:
        feed = Feed(run)
        run.backlog(islice(feed.records, WARM_UP_STEPS * KEYS))
        full = run.backlog(islice(feed.records, int(FULL_LOAD_STEPS * scale) * KEYS))
        print(f"\nFull load is {full.readings_per_second:,.0f} readings a second.")
        header("Readings a second", "Of a core", "CPU µs a reading", "Events", "Median", "p99")
        for rate in (int(full.readings_per_second / 3), 10_000, 1000, 10, 0):
            if not rate:
                time.sleep(SETTLE_SECONDS)
            share, delays_ms = feed.send(rate, seconds * (2 if rate > 10_000 else 1))
            cost = f"{share / rate * 1e6:,.1f}" if rate else ""
            latency = ["", "", ""]
            if len(delays_ms) >= MIN_EVENTS * scale:
                cuts = np.percentile(delays_ms, [50, 99])
                latency = [f"{len(delays_ms):,}", *(f"{ms:.0f} ms" for ms in cuts)]
            row(f"{rate:,}", f"{share:.1%}", cost, *latency)


class Feed:
    """Sends the workload on a timetable, and reads the committed events as a user would."""

    def __init__(self, run: Run, steps: int = 20_000) -> None:
        values = workload.series(KEYS, steps)
        self.records = workload.records(values, range(len(values)))
        self._run = run

    def send(self, rate: int, seconds: float) -> tuple[float, list[float]]:
        """The worker's share of a core, and each new incident's delay after its reading was due."""
        run, topic = self._run, self._run.contender.topic
        producer, sent, delays_ms = Producer(run.client), 0, []
        with closing(self._subscribe(f"{topic}.anomalies")) as consumer:
            producer.list_topics(topic)
            cpu, began = cpu_seconds(run.process), time.monotonic()
            while (elapsed := time.monotonic() - began) < seconds or sent < int(seconds * rate):
                due = int(min(elapsed, seconds) * rate)
                for key, value in islice(self.records, min(due - sent, 5000)):
                    producer.produce(topic, value, key)
                    sent += 1
                producer.poll(0)
                for message in consumer.consume(1000, 0.002):
                    event = msgspec.json.decode(message.value())
                    if event["status"] == "open" and (place := _place(event) - run.sent) >= 0:
                        delays_ms.append(1e3 * (time.monotonic() - began - place / rate))
            share = (cpu_seconds(run.process) - cpu) / elapsed
        if elapsed > 1.02 * seconds + 1:
            raise RuntimeError(f"Only {sent / elapsed:,.0f} of {rate:,} a second could be sent")
        producer.flush()
        run.drain(sent)
        return share, delays_ms

    def _subscribe(self, topic: str) -> Consumer:
        properties = {"group.id": f"{topic}.reader", "isolation.level": "read_committed"}
        consumer = Consumer(self._run.client | properties)
        numbers = consumer.list_topics(topic).topics[topic].partitions
        consumer.assign([TopicPartition(topic, number, OFFSET_END) for number in numbers])
        consumer.consume(1000, 1.0)
        return consumer


def _place(event: dict) -> int:
    """How many records came before the one that began the incident."""
    seconds = datetime.fromisoformat(event["time"]).timestamp() - workload.START
    return int(seconds // workload.STEP_SECONDS) * KEYS + int(event["key"].rpartition("-")[2])
