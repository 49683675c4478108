"""One worker process: its stages and its upkeep, each on a thread."""

import gc
import logging
import threading
import time
from collections.abc import Callable
from functools import partial

from confluent_kafka import KafkaException

from oddwatch.consumers.detect.agreement import Agreement
from oddwatch.consumers.detect.stage import DetectStage
from oddwatch.consumers.errors import Failure
from oddwatch.consumers.formats import Decoder
from oddwatch.consumers.formats.keeper import Keeper
from oddwatch.consumers.formats.settings import ReadingSettings
from oddwatch.consumers.gather.stage import GatherStage
from oddwatch.consumers.kafka import clients, topics
from oddwatch.consumers.kafka.cluster import (
    Cancelled,
    Cluster,
    is_passing,
    through_failover,
)
from oddwatch.consumers.kafka.loop import Context
from oddwatch.consumers.monitoring.metrics import Metrics
from oddwatch.consumers.monitoring.server import Report
from oddwatch.consumers.records.sharding import Layout
from oddwatch.consumers.route.split_keys import SplitKeys
from oddwatch.consumers.route.stage import RouteStage
from oddwatch.consumers.settings import WorkerSettings
from oddwatch.consumers.threads import join_at_stop, start_guarded
from oddwatch.consumers.upkeep import Contact, Upkeep
from oddwatch.operators.detector import compile_kernels
from oddwatch.operators.settings import DetectionSettings

log = logging.getLogger(__name__)

LEAVE_SECONDS = 8.0


class Process:
    def __init__(
        self,
        worker: WorkerSettings,
        reading: ReadingSettings,
        detection: DetectionSettings,
        *,
        cluster_type: type[Cluster] = Cluster,
        prepare: Callable[[Cluster], Layout] = topics.prepare,
    ) -> None:
        self._worker = worker
        self._decoder = Decoder(reading, worker)
        # A decoder remembers what it has read. What a sample rejects is no dead letter.
        self._sample_decoder = Decoder(reading, worker, complains=False)
        self._detection = detection
        self._cluster_type, self._prepare = cluster_type, prepare
        self._metrics = Metrics()
        self._stages: tuple[RouteStage, DetectStage, GatherStage] | None = None
        self._starting = "connecting to Kafka"
        self._upkeep: Upkeep | None = None
        self._contact = Contact()
        self._configuring = threading.Lock()

    def configure(self, detection: DetectionSettings) -> None:
        """Safe from any thread, before the start too."""
        with self._configuring:
            self._detection = detection
            if self._stages:
                self._stages[1].configure(detection)

    def report(self) -> Report:
        """Safe from any thread."""
        families = self._metrics.families()
        now = time.monotonic()
        problems = self._contact.problems(now)
        if self._stages is None or self._upkeep is None:
            return Report(problems if self._contact.cause else [], [self._starting], families)
        route, detect, gather = self._stages
        problems += [problem for stage in self._stages if (problem := stage.problem(now))]
        missing = [] if route.inputs else self._upkeep.missing
        waiting = [f"waiting for the input {name}" for name in missing]
        waiting += [f"{each.name} is joining" for each in self._stages if not each.has_joined]
        waiting += route.holds.reasons()
        if route.unopened:
            waiting.append(f"route is finding its place in {route.unopened} partitions")
        if detect.unopened:
            progress = detect.restore_progress
            waiting.append(f"restoring {detect.unopened} shards: {progress:.0%} done")
        if gather.unopened:
            waiting.append("restoring the open episodes")
        return Report(problems, waiting, families)

    def run(self, identity: str, stop: threading.Event) -> None:
        """Returns after `stop` is set. A stage that fails sets it too, and its error is raised."""
        try:
            upkeep, layout = self._connect(stop)
        except Cancelled:
            return
        self._contact.answered()
        self._starting = "compiling the detector"
        _compile(stop)
        if stop.is_set():
            return
        cluster = upkeep.cluster
        context = Context(cluster, layout, identity, self._metrics, stop)
        # A batch is tens of thousands of objects in no cycle. Collecting amid them finds nothing.
        gc.freeze()
        gc.set_threshold(200_000)
        detect = DetectStage(context, first := self._detection, self._metrics)
        first_shard = (self._worker.topic("routed"), 0)
        split_keys = SplitKeys(cluster, self._sample_decoder, layout.shards)
        route = RouteStage(
            context, self._decoder, upkeep.inputs, split_keys, lambda: first_shard in detect.owned
        )
        self._sample_decoder.keeper = Keeper(self._worker, leader=self._decoder.keeper)
        gather = GatherStage(context, self._metrics)
        self._contact.answered()
        with self._configuring:
            self._upkeep, self._stages = upkeep, (route, detect, gather)
            if self._detection is not first:
                detect.configure(self._detection)
        compare = partial(Agreement().watch, context, lambda: detect.note, self._metrics)
        failures: list[Exception] = []
        threads = [
            start_guarded("route", [route.run, route.leave], failures, stop),
            start_guarded("detect", [detect.run, detect.leave], failures, stop),
            start_guarded("gather", [gather.run, gather.leave], failures, stop),
            start_guarded("agreement", [compare], failures, stop),
            start_guarded(
                "upkeep",
                [lambda: upkeep.run(route, detect, self._stages or (), stop)],
                failures,
                stop,
            ),
        ]
        join_at_stop(threads, failures, stop, LEAVE_SECONDS)

    def _connect(self, stop: threading.Event) -> tuple[Upkeep, Layout]:
        """Waits for as long as Kafka is away. Exiting would only bring a supervisor's back-off."""
        while True:
            try:
                cluster = self._cluster_type(
                    self._worker, clients.connect(self._worker, stop.is_set)
                )
                layout = through_failover(partial(self._prepare, cluster), stop)
                return through_failover(
                    partial(Upkeep, cluster, layout, self._contact), stop
                ), layout
            except clients.Unreachable as error:
                cause = str(error)
            except KafkaException as error:
                cause = clients.explain(error.args[0], self._worker)
                cause = f"Cannot prepare the topics of {self._worker.app_id}: {cause}"
                if not is_passing(error.args[0]):
                    raise Failure(cause) from None
            if stop.is_set():
                raise Cancelled
            self._contact.failed(cause)


def _compile(stop: threading.Event) -> None:
    """Before joining a group, which would not wait. On a thread, so that a stop need not either."""
    failures: list[Exception] = []
    thread = start_guarded("compile", [compile_kernels], failures, stop)
    notice_at = time.process_time() + 3  # more than loading takes, however busy the machine
    while thread.is_alive() and not stop.is_set():
        thread.join(0.1)
        if time.process_time() > notice_at:
            log.info("Compiling the detector. Only the first start takes this long.")
            notice_at = float("inf")
    if failures:
        raise failures[0]
