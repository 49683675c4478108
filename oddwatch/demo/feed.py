"""Sends the plant's readings to Kafka: its history at once, and then in real time."""

import math
import threading
import time
from collections.abc import Generator, Iterator
from datetime import UTC, datetime

import msgspec

from oddwatch.consumers.settings import WorkerSettings
from oddwatch.demo.plant import HISTORY_STEPS, STEP_SECONDS, Moment, simulate
from oddwatch.files.upload import Sender


def feed(
    worker: WorkerSettings, stop: threading.Event, seconds: float | None = None
) -> Generator[Moment, None, None]:
    """Yields each moment once it is sent, until stopped or `seconds` have passed."""
    sender = Sender(worker, stop)
    began = time.time()
    end = began + (math.inf if seconds is None else seconds)
    try:
        for moment in simulate(began - HISTORY_STEPS * STEP_SECONDS):
            if moment.time > end or stop.wait(moment.time - time.time()):
                return
            sender.send(_records(moment))
            yield moment
    finally:
        sender.flush()


def _records(moment: Moment) -> Iterator[tuple[str, bytes]]:
    stamp = datetime.fromtimestamp(round(moment.time, 3), UTC)
    for sensor, value in moment.values.items():
        reading = {"sensor": sensor.key, "time": stamp, sensor.field: value}
        yield sensor.key, msgspec.json.encode(reading)
