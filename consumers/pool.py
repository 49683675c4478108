"""Several worker processes under one HTTP address.

The parent writes a child's orders to its standard input, and closes that to stop it, so a child
never outlives its parent. The child answers with lines of JSON: reports, logs and its last error.
"""

import logging
import os
import subprocess
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

import msgspec

from oddwatch.consumers.errors import Failure, SettingsError
from oddwatch.consumers.formats.settings import ReadingSettings
from oddwatch.consumers.monitoring.server import Report
from oddwatch.consumers.settings import WorkerSettings
from oddwatch.operators.settings import DetectionSettings

log = logging.getLogger("oddwatch.consumers.pool")

REPORT_SECONDS = 1.0
MUTE_SECONDS = 30.0
STOP_SECONDS = 15.0


class Orders(msgspec.Struct):
    worker: WorkerSettings
    reading: ReadingSettings
    detection: DetectionSettings
    identity: str
    log_level: int


class _Logged(msgspec.Struct, tag=True):
    logger: str
    level: int
    text: str


class _Failed(msgspec.Struct, tag=True):
    in_settings: bool
    text: str


_LINES = msgspec.json.Decoder(Report | _Logged | _Failed)


class _Child:
    def __init__(self, number: int, orders: Orders) -> None:
        self.number = number
        self.error: Exception | None = None
        self._report, self._reported_at = Report(waiting=["starting"]), time.monotonic()
        # The child runs this very code, whatever the working folder holds.
        paths = [str(Path(__file__).parent.parent), *filter(None, sys.path)]
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-m", "oddwatch.consumers.pool"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(paths)},
            start_new_session=True,  # Ctrl-C is the parent's to handle
        )
        assert self.process.stdin is not None
        self.stdin = self.process.stdin
        own = msgspec.structs.replace(orders, identity=f"{orders.identity}-{number}")
        self.stdin.write(msgspec.json.encode(own) + b"\n")
        self.stdin.flush()
        self.listener = threading.Thread(target=self._listen, daemon=True)
        self.listener.start()

    def report(self) -> Report:
        if time.monotonic() - self._reported_at > MUTE_SECONDS:
            return Report(problems=[f"worker {self.number} has stopped reporting"])
        return self._report

    def _listen(self) -> None:
        assert self.process.stdout is not None
        with self.process.stdout as lines:
            for line in lines:
                if not line.endswith(b"\n"):
                    break  # it was killed in mid-sentence
                said = _LINES.decode(line)
                if isinstance(said, Report):
                    self._report, self._reported_at = said, time.monotonic()
                elif isinstance(said, _Logged):
                    logger = logging.getLogger(said.logger)
                    logger.log(said.level, "Worker %d: %s", self.number, said.text)
                else:
                    self.error = (SettingsError if said.in_settings else Failure)(said.text)


class Pool:
    def __init__(self) -> None:
        self._children: list[_Child] = []

    def reports(self) -> list[Report]:
        return [child.report() for child in self._children] or [Report(waiting=["starting"])]

    def run(self, orders: Orders, stop: threading.Event) -> None:
        """A child that is killed is replaced. One that fails stops them all."""
        try:
            for number in range(orders.worker.workers):
                self._children.append(_Child(number, orders))
            while not stop.is_set():
                for child in self._children:
                    status = child.process.poll()
                    if status is None or stop.is_set():
                        continue
                    child.listener.join()
                    if status >= 0:
                        raise child.error or Failure(f"Worker {child.number} ended ({status}).")
                    log.error("Worker %d got signal %d. Starting another.", child.number, -status)
                    self._children[child.number] = _Child(child.number, orders)
                time.sleep(0.2)
        finally:
            self._stop()

    def _stop(self) -> None:
        for child in self._children:
            with suppress(BrokenPipeError):
                child.stdin.close()
        deadline = time.monotonic() + STOP_SECONDS
        for child in self._children:
            try:
                child.process.wait(max(deadline - time.monotonic(), 0))
            except subprocess.TimeoutExpired:
                child.process.kill()
                child.process.wait()


def _say(line: Report | _Logged | _Failed) -> None:
    with suppress(BrokenPipeError):
        sys.stdout.buffer.write(msgspec.json.encode(line) + b"\n")
        sys.stdout.buffer.flush()


class _ToParent(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        _say(_Logged(record.name, record.levelno, self.format(record)))


def _work_as_child() -> int:
    from oddwatch.consumers.process import Process

    orders = msgspec.json.decode(sys.stdin.buffer.readline(), type=Orders)
    logging.basicConfig(format="%(message)s", handlers=[_ToParent()])
    logging.captureWarnings(True)
    logging.getLogger("oddwatch.consumers").setLevel(orders.log_level)
    stop = threading.Event()

    def await_stop() -> None:
        os.read(sys.stdin.fileno(), 1)
        stop.set()

    def keep_reporting() -> None:
        while not stop.wait(REPORT_SECONDS):
            _say(process.report())

    try:
        process = Process(orders.worker, orders.reading, orders.detection)
        for work in (await_stop, keep_reporting):
            threading.Thread(target=work, daemon=True).start()
        process.run(orders.identity, stop)
    except (Failure, SettingsError) as error:
        _say(_Failed(isinstance(error, SettingsError), str(error)))
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(_work_as_child())
