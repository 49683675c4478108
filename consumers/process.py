"""One worker process: both stages on their threads, and the upkeep that they must not wait for."""

import gc
import logging
import threading
import time
from collections.abc import Callable

from confluent_kafka import OFFSET_END, KafkaException

from oddwatch.consumers.detect.stage import DetectStage
from oddwatch.consumers.errors import Failure
from oddwatch.consumers.formats import Decoder
from oddwatch.consumers.formats.settings import ReadingSettings
from oddwatch.consumers.kafka import clients, topics
from oddwatch.consumers.kafka.cluster import (
    Cancelled,
    Cluster,
    Topic,
    is_denied,
    through_failover,
)
from oddwatch.consumers.kafka.loop import STALLED_SECONDS, Context
from oddwatch.consumers.monitoring.metrics import Metrics
from oddwatch.consumers.monitoring.server import Report
from oddwatch.consumers.records.clock import TICK_SECONDS
from oddwatch.consumers.records.layout import Layout
from oddwatch.consumers.records.outputs import Partition
from oddwatch.consumers.route.split_keys import SplitKeys
from oddwatch.consumers.route.stage import RouteStage
from oddwatch.consumers.settings import WorkerSettings
from oddwatch.operators.detector import compile_kernels
from oddwatch.operators.settings import DetectionSettings

log = logging.getLogger(__name__)

# In ticks. The inputs are looked for at every tick while one is missing.
LOOK_EVERY = 3
TRIM_EVERY = 15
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
        self._sample_decoder = Decoder(reading, worker)  # a decoder remembers what it has read
        self._detection = detection
        self._cluster_type, self._prepare = cluster_type, prepare
        self._metrics = Metrics()
        self._stages: tuple[RouteStage, DetectStage] | None = None
        self._starting = "connecting to Kafka"
        self._missing: list[str] = []
        self._trimmed: dict[Partition, int] = {}
        self._answered_at = time.monotonic()
        self._out_of_touch = False

    def report(self) -> Report:
        """Safe from any thread."""
        families = self._metrics.families()
        if self._stages is None:
            return Report([], [self._starting], families)
        now = time.monotonic()
        route, detect = self._stages
        problems = [problem for stage in self._stages if (problem := stage.problem(now))]
        if now - self._answered_at > STALLED_SECONDS:
            problems.insert(0, f"Kafka has not answered for {now - self._answered_at:.0f} s")
        waiting = [f"waiting for the input {name}" for name in self._missing if not route.inputs]
        waiting += [f"{each.name} is joining" for each in self._stages if not each.has_joined]
        if route.unopened:
            waiting.append(f"route is finding its place in {route.unopened} partitions")
        if detect.unopened:
            progress = detect.restore_progress
            waiting.append(f"restoring {detect.unopened} shards: {progress:.0%} done")
        return Report(problems, waiting, families)

    def run(self, identity: str, stop: threading.Event) -> None:
        """Returns after `stop` is set. A stage that fails sets it too, and its error is raised."""
        try:
            admin = clients.connect(self._worker, stop.is_set)
        except Failure:
            if stop.is_set():
                return
            raise
        cluster = self._cluster_type(self._worker, admin)
        try:
            layout = through_failover(lambda: self._prepare(cluster), stop)
            self._starting = "compiling the detector"
            _compile(stop)
            if stop.is_set():
                return
            inputs = through_failover(lambda: self._look(cluster), stop)
        except Cancelled:
            return
        except KafkaException as error:
            cause = clients.explain(error.args[0], self._worker)
            raise Failure(f"Cannot prepare the topics of {self._worker.app_id}: {cause}") from None
        context = Context(cluster, layout, identity, self._metrics, stop)
        # A batch is tens of thousands of objects in no cycle. Collecting amid them finds nothing.
        gc.freeze()
        gc.set_threshold(200_000)
        detect = DetectStage(context, self._detection, self._metrics)
        first_shard = (self._worker.topic("routed"), 0)
        split_keys = SplitKeys(cluster, self._sample_decoder, layout.shards)
        route = RouteStage(
            context, self._decoder, inputs, split_keys, lambda: first_shard in detect.owned
        )
        self._answered_at = time.monotonic()
        self._stages = route, detect
        failures: list[Exception] = []
        threads = [
            _start("route", [route.run, route.leave], failures, stop),
            _start("detect", [detect.run, detect.leave], failures, stop),
            _start("upkeep", [lambda: self._keep_up(context, route, detect)], failures, stop),
        ]
        stop.wait()
        deadline = time.monotonic() + LEAVE_SECONDS
        for thread in threads:
            thread.join(max(deadline - time.monotonic(), 0))
        if failures:
            raise failures[0]

    def _keep_up(self, context: Context, route: RouteStage, detect: DetectStage) -> None:
        cluster, due, turn = context.cluster, time.monotonic(), 0
        while not context.stop.wait(max(due - time.monotonic(), 0)):
            turn += 1
            try:
                cluster.poll()
                if self._missing or turn % LOOK_EVERY == 0:
                    route.inputs = self._look(cluster)
                    self._answered()
                present = [at for at in route.owned if at[0] in route.inputs]
                route.ends = cluster.offsets(present, OFFSET_END)
                if turn % TRIM_EVERY == 0:
                    self._trim(cluster, detect.floors.copy())
            except KafkaException as error:
                cause = clients.explain(error.args[0], self._worker)
                if is_denied(error.args[0]):
                    raise Failure(f"Kafka refused to describe or trim a topic: {cause}") from None
                if not self._out_of_touch and not context.stop.is_set():
                    log.warning(
                        "Kafka is not answering, and the worker will keep trying: %s", cause
                    )
                    self._out_of_touch = True
            # Time that was lost is not made up: the clock must never run fast.
            due = max(due + TICK_SECONDS, time.monotonic() + TICK_SECONDS / 2)

    def _answered(self) -> None:
        if self._out_of_touch:
            log.info("Kafka is answering again")
        self._answered_at, self._out_of_touch = time.monotonic(), False

    def _look(self, cluster: Cluster) -> dict[str, Topic]:
        inputs = cluster.inputs()
        missing = [
            name
            for name in self._worker.input
            if not inputs or (name not in inputs and not name.startswith("^"))
        ]
        for name in set(missing) - set(self._missing):
            log.warning("There is no input topic %s yet. Waiting for it.", name)
        self._missing = missing
        return inputs

    def _trim(self, cluster: Cluster, floors: dict[Partition, int]) -> None:
        cluster.trim(
            {at: floor for at, floor in floors.items() if floor > self._trimmed.get(at, 0)}
        )
        self._trimmed = floors


def _compile(stop: threading.Event) -> None:
    """Before joining a group, which would not wait. On a thread, so that a stop need not either."""
    failures: list[Exception] = []
    thread = _start("compile", [compile_kernels], failures, stop)
    notice_at = time.process_time() + 3  # more than loading takes, however busy the machine
    while thread.is_alive() and not stop.is_set():
        thread.join(0.1)
        if time.process_time() > notice_at:
            log.info("Compiling the detector. Only the first start takes this long.")
            notice_at = float("inf")
    if failures:
        raise failures[0]


def _start(
    name: str, jobs: list[Callable[[], None]], failures: list[Exception], stop: threading.Event
) -> threading.Thread:
    """Run all the jobs in turn. A failure stops the worker at once, even if a later job hangs."""

    def guarded() -> None:
        for job in jobs:
            try:
                job()
            except Exception as error:
                failures.append(error)
                stop.set()

    thread = threading.Thread(target=guarded, name=name, daemon=True)
    thread.start()
    return thread
