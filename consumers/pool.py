"""Several worker processes under one HTTP address.

Each child logs to the shared standard error, and sends its `Report` to the parent. It stops when
the parent's end of its control pipe closes, so it never outlives the parent.
"""

import logging
import multiprocessing
import os
import signal
import sys
import threading
import time
from contextlib import suppress
from multiprocessing.connection import Connection, wait

import msgspec

from oddwatch.consumers.errors import Failure, SettingsError
from oddwatch.consumers.formats.settings import ReadingSettings
from oddwatch.consumers.monitoring.logs import start_logging
from oddwatch.consumers.monitoring.server import Report
from oddwatch.consumers.settings import WorkerSettings
from oddwatch.operators.settings import DetectionSettings

log = logging.getLogger(__name__)

REPORT_SECONDS = 1.0
UNHEARD_SECONDS = 30.0
STOP_SECONDS = 15.0

_SPAWN = multiprocessing.get_context("spawn")


class Orders(msgspec.Struct):
    worker: WorkerSettings
    reading: ReadingSettings
    detection: DetectionSettings
    identity: str


class _Child:
    """It has pipes of its own, since a process killed amid a shared queue would jam the rest."""

    def __init__(self, number: int, orders: Orders) -> None:
        self.number = number
        self._report, self._reported_at = Report(waiting=["starting"]), time.monotonic()
        their_control, self.control = _SPAWN.Pipe(duplex=False)
        reports, their_reports = _SPAWN.Pipe(duplex=False)
        arguments = number, msgspec.json.encode(orders), their_control, their_reports
        self.process = _SPAWN.Process(target=_work, args=arguments)
        with their_control, their_reports:
            self.process.start()
        self._listener = threading.Thread(target=self._listen, args=[reports], daemon=True)
        self._listener.start()

    def report(self) -> Report:
        if time.monotonic() - self._reported_at > UNHEARD_SECONDS:
            return Report(problems=[f"worker {self.number} has stopped reporting"])
        return self._report

    def error(self) -> Exception:
        """Why it ended by itself, from its last report."""
        self._listener.join()
        status = self.process.exitcode
        kind = SettingsError if status == SettingsError.exit_status else Failure
        return kind(" ".join(self._report.problems) or f"Worker {self.number} ended ({status}).")

    def _listen(self, reports: Connection) -> None:
        with reports, suppress(EOFError, OSError):
            while True:
                self._report = msgspec.msgpack.decode(reports.recv_bytes(), type=Report)
                self._reported_at = time.monotonic()


class Pool:
    def __init__(self) -> None:
        self._children: list[_Child] = []
        self._detection: DetectionSettings | None = None

    def configure(self, detection: DetectionSettings) -> None:
        """Safe from any thread."""
        self._detection = detection

    def reports(self) -> list[Report]:
        return [child.report() for child in self._children] or [Report(waiting=["starting"])]

    def run(self, orders: Orders, stop: threading.Event) -> None:
        """A child that is killed is replaced. One that fails stops them all."""
        # Or a file in the working folder could stand in for a module of Python's in a child.
        os.environ["PYTHONSAFEPATH"] = "1"
        try:
            for number in range(orders.worker.workers):
                self._children.append(_Child(number, orders))
            while not stop.is_set():
                wait([child.process.sentinel for child in self._children], 0.2)
                if (detection := self._detection) and detection is not orders.detection:
                    orders = msgspec.structs.replace(orders, detection=detection)
                    for child in self._children:
                        with suppress(BrokenPipeError):
                            child.control.send_bytes(msgspec.json.encode(detection))
                for child in self._children:
                    status = child.process.exitcode
                    if status is None or stop.is_set():
                        continue
                    if status >= 0:
                        raise child.error()
                    log.error("Worker %d got signal %d. Starting another.", child.number, -status)
                    self._children[child.number] = _Child(child.number, orders)
        finally:
            self._stop()

    def _stop(self) -> None:
        for child in self._children:
            child.control.close()
        deadline = time.monotonic() + STOP_SECONDS
        for child in self._children:
            child.process.join(max(deadline - time.monotonic(), 0))
            child.process.kill()
            child.process.join()


def _work(number: int, packed_orders: bytes, control: Connection, reports: Connection) -> None:
    """The life of a child."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle
    if hasattr(signal, "SIGHUP"):
        signal.signal(signal.SIGHUP, signal.SIG_IGN)  # and so is this
    from oddwatch.consumers.process import Process

    orders = msgspec.json.decode(packed_orders, type=Orders)
    start_logging(orders.worker, f"Worker {number}: ")
    stop, sending = threading.Event(), threading.Lock()

    def send(report: Report) -> None:
        with suppress(BrokenPipeError):
            reports.send_bytes(msgspec.msgpack.encode(report))

    def keep_reporting() -> None:
        with suppress(EOFError, OSError):
            while True:
                if control.poll(REPORT_SECONDS):
                    process.configure(
                        msgspec.json.decode(control.recv_bytes(), type=DetectionSettings)
                    )
                with sending:
                    send(process.report())
        stop.set()

    try:
        process = Process(orders.worker, orders.reading, orders.detection)
        threading.Thread(target=keep_reporting, daemon=True).start()
        process.run(f"{orders.identity}-{number}", stop)
    except Exception as error:
        if not isinstance(error, Failure | SettingsError):
            log.critical("Unexpected error", exc_info=True)
        sending.acquire()  # for good, so that this report is the last
        send(Report(problems=[str(error)]))
        sys.exit(getattr(error, "exit_status", 1))
