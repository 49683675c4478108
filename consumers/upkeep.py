"""The questions that a worker keeps asking Kafka, and that its stages must not wait for."""

import logging
import math
import threading
import time
from collections.abc import Sequence
from functools import partial
from itertools import count
from typing import Any

from oddwatch.consumers.detect.stage import DetectStage
from oddwatch.consumers.errors import Failure
from oddwatch.consumers.kafka import clients, retention, topics
from oddwatch.consumers.kafka.cluster import Cluster, Topic, attempt, is_denied
from oddwatch.consumers.kafka.loop import Stage
from oddwatch.consumers.kafka.progress import STALLED_SECONDS
from oddwatch.consumers.records.outputs import Partition
from oddwatch.consumers.records.shard_clock import TICK_SECONDS
from oddwatch.consumers.records.sharding import Layout
from oddwatch.consumers.route.stage import RouteStage

log = logging.getLogger(__name__)

# In ticks. The inputs are looked for at every tick while one is missing.
LOOK_EVERY = 3
TRIM_EVERY = 15
# A broker that has just started may not know of every topic, so one answer is not enough.
CONFIRMATIONS = 3


class Contact:
    """Since when Kafka has not answered. The log hears of each change."""

    def __init__(self) -> None:
        self.cause = ""
        self._answered_at = time.monotonic()

    def answered(self) -> None:
        if self.cause:
            log.info("Kafka is answering again")
        self.cause, self._answered_at = "", time.monotonic()

    def failed(self, cause: str) -> None:
        if not self.cause:
            log.warning("Kafka is not answering, and the worker will keep trying: %s", cause)
        self.cause = cause

    def problems(self, now: float) -> list[str]:
        if (seconds := now - self._answered_at) <= STALLED_SECONDS:
            return []
        return [f"Kafka has not answered for {seconds:.0f} s: {self.cause or 'no reply'}"]


class Upkeep:
    def __init__(self, cluster: Cluster, layout: Layout, contact: Contact) -> None:
        self.cluster = cluster
        self.missing: list[str] = []  # inputs
        self.inputs = self._find_inputs()
        self._layout = layout
        self._contact = contact
        self._own = cluster.describe(cluster.worker.own_topics)
        self._alarms = 0
        self._trimmed: dict[Partition, int] = {}

    def run(
        self,
        route: RouteStage,
        detect: DetectStage,
        stages: Sequence[Stage[Any]],
        stop: threading.Event,
    ) -> None:
        worker, due = self.cluster.worker, time.monotonic()
        for turn in count():
            if stop.wait(max(due - time.monotonic(), 0)):
                return
            jobs = [self.cluster.poll]
            if self.missing or turn % LOOK_EVERY == 0:
                jobs.append(partial(self._update_inputs, route))
            jobs.append(route.probe)
            if self._alarms or turn % LOOK_EVERY == 0:
                jobs.append(self._guard_topics)
                jobs += [partial(self._look, stage) for stage in stages if stage is not route]
            if turn % TRIM_EVERY == 0 and self._layout.kept_seconds == math.inf:
                jobs.append(partial(self._trim, detect.floors.copy()))
            errors = [each for each in map(attempt, jobs) if each is not None]
            for error in filter(is_denied, errors):
                cause = clients.explain(error, worker)
                raise Failure(f"Kafka refused to describe or trim a topic: {cause}")
            if errors and not stop.is_set():
                self._contact.failed(clients.explain(errors[0], worker))
            elif turn % LOOK_EVERY == 0:
                self._contact.answered()
            # Time that was lost is not made up: the clock must never run fast.
            due = max(due + TICK_SECONDS, time.monotonic() + TICK_SECONDS / 2)

    def _look(self, stage: Stage[Any]) -> None:
        stage.look(stage.owned)

    def _update_inputs(self, route: RouteStage) -> None:
        route.inputs = self._find_inputs()

    def _find_inputs(self) -> dict[str, Topic]:
        inputs = self.cluster.inputs()
        missing = [
            name
            for name in self.cluster.worker.input
            if not inputs or (name not in inputs and not name.startswith("^"))
        ]
        for name in set(missing) - set(self.missing):
            log.warning("There is no input topic %s yet. Waiting for it.", name)
        self.missing = missing
        return inputs

    def _guard_topics(self) -> None:
        change = topics.changes(self.cluster, self._own)
        self._alarms = self._alarms + 1 if change else 0
        if self._alarms >= CONFIRMATIONS:
            raise Failure(change)

    def _trim(self, floors: dict[Partition, int]) -> None:
        risen = {at: floor for at, floor in floors.items() if floor > self._trimmed.get(at, 0)}
        error = attempt(partial(self.cluster.trim, risen))
        if error is None:
            self._trimmed = floors
            return
        worker = self.cluster.worker
        cause = clients.explain(error, worker, f"Delete on the topic {worker.topic('routed')}")
        if is_denied(error) or retention.is_refusal(error):
            raise Failure(
                f"Kafka now refuses to delete records from {worker.topic('routed')}, which "
                f"would grow for ever: {cause}"
            )
        log.debug("The routed topic will be trimmed later: %s", cause)
