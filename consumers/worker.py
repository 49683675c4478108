"""What `oddwatch run` runs."""

import logging
import re
import socket
import threading
from collections.abc import Callable

from oddwatch.consumers.formats.settings import ReadingSettings
from oddwatch.consumers.monitoring.server import serve
from oddwatch.consumers.pool import Orders, Pool
from oddwatch.consumers.settings import WorkerSettings
from oddwatch.operators.settings import DetectionSettings

log = logging.getLogger(__name__)


def run_worker(
    worker: WorkerSettings,
    reading: ReadingSettings,
    detection: DetectionSettings,
    stop: threading.Event,
    follow: Callable[[Callable[[DetectionSettings], None]], None] = lambda _: None,
) -> None:
    """Work until `stop` is set. Raises Failure or SettingsError, with a message for people.

    `follow` is given the function that changes the detection settings, to call from any thread.
    """
    if worker.workers > 1:
        pool = Pool()
        follow(pool.configure)
        with serve(worker, pool.reports) as address:
            pool.run(Orders(worker, reading, detection, _introduce(worker, address)), stop)
    else:
        # Imported here because a pool's parent has no use for numba and its memory.
        from oddwatch.consumers.process import Process

        process = Process(worker, reading, detection)
        follow(process.configure)
        with serve(worker, lambda: [process.report()]) as address:
            process.run(_introduce(worker, address), stop)
    log.info("Stopped")


def _introduce(worker: WorkerSettings, address: str) -> str:
    """The worker's identity. No two workers on a host can hold one address at the same time."""
    identity = re.sub(r"[^\w.-]", "-", worker.worker_id or f"{socket.gethostname()}-{address}")
    log.info(
        "Starting: %s to %s on %s, with metrics at http://%s/metrics",
        ", ".join(worker.input),
        worker.topic("anomalies"),
        worker.bootstrap_servers,
        address,
    )
    return identity
