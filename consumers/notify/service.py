"""What `oddwatch notify` runs: a thread for each receiver, so that none waits for another."""

import logging
import threading
from functools import partial

from prometheus_client import ProcessCollector

from oddwatch.consumers.errors import Failure
from oddwatch.consumers.kafka import clients
from oddwatch.consumers.monitoring.server import Family, Report, serve
from oddwatch.consumers.notify.courier import Courier
from oddwatch.consumers.notify.receivers import TIMEOUT_SECONDS, Receiver
from oddwatch.consumers.settings import WorkerSettings
from oddwatch.consumers.threads import join_at_stop, start_guarded

log = logging.getLogger(__name__)


def run_notify(
    worker: WorkerSettings, receivers: list[Receiver], severity: str, stop: threading.Event
) -> None:
    """Deliver until `stop` is set. Raises Failure, with a message for people."""
    couriers = [Courier(worker, receiver, severity) for receiver in receivers]
    with serve(worker, lambda: [_report(couriers)]) as address:
        log.info(
            "Starting: %s from %s up to %s, with metrics at http://%s/metrics",
            worker.topic("episodes"),
            severity,
            ", ".join(receiver.name for receiver in receivers),
            address,
        )
        try:
            clients.connect(worker, stop.is_set)
        except Failure:
            if not stop.is_set():
                raise
        failures: list[Exception] = []
        threads = [
            start_guarded(each.receiver.name, [partial(each.run, stop)], failures, stop)
            for each in couriers
        ]
        join_at_stop(threads, failures, stop, TIMEOUT_SECONDS)
    log.info("Stopped")


def _report(couriers: list[Courier]) -> Report:
    messages = Family("oddwatch_notify_messages", "What became of events.", "counter", [])
    pending = Family("oddwatch_notify_pending", "Events that wait to be sent.", "gauge", [])
    raised = Family("oddwatch_notify_raised", "Open episodes that were delivered.", "gauge", [])
    for courier in couriers:
        labels = {"receiver": courier.receiver.name}
        pending.samples.append((pending.name, labels, courier.pending))
        raised.samples.append((raised.name, labels, courier.raised))
        for outcome, count in courier.counts.items():
            messages.samples.append(
                (f"{messages.name}_total", labels | {"outcome": outcome}, count)
            )
    process = map(Family.of, ProcessCollector(registry=None).collect())
    return Report(
        [problem for courier in couriers for problem in courier.problems()],
        [courier.waiting for courier in couriers if courier.waiting],
        [messages, pending, raised, *process],
    )
