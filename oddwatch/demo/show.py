"""The demo: an embedded broker, the plant, the real worker, and a reader of its events."""

import queue
import sys
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager

from rich.console import Console
from rich.live import Live

from oddwatch.consumers.formats.settings import ReadingSettings
from oddwatch.consumers.settings import WorkerSettings
from oddwatch.demo.board import Board
from oddwatch.demo.broker import MockCluster, embedded_broker, mock_layout
from oddwatch.demo.feed import feed
from oddwatch.demo.plant import STEP_SECONDS
from oddwatch.demo.view import score, screen
from oddwatch.operators.settings import DetectionSettings
from oddwatch.signals import stop_on_signals
from oddwatch.tail import Event, read_events
from oddwatch.terminal import print_json, say

COMPILING = "Loading the detector. The first start compiles it, which can take a minute..."


def run_demo(seconds: float | None) -> None:
    """Everything runs on its defaults: the user's settings could point at a real cluster."""
    _compile()
    stop = stop_on_signals()
    board = Board()
    with embedded_broker() as worker, _detecting(worker, stop) as new_events:
        address = worker.bootstrap_servers
        say(f"Kafka is at {address}, and readings go to the topic {worker.input[0]}.")
        with _display(board, address) as show, closing(feed(worker, stop, seconds)) as moments:
            for moment in moments:
                board.add_moment(moment)
                if moment.time > time.time() - 10 * STEP_SECONDS:
                    events = new_events()
                    for event in events:
                        board.add_event(event)
                    show(events)
    say(f"{score(board)}.")


def _compile() -> None:
    console = Console(stderr=True)
    if not console.is_terminal:
        say(COMPILING)
    with console.status(COMPILING):
        from oddwatch.operators.detector import compile_kernels

        compile_kernels()


@contextmanager
def _detecting(
    worker: WorkerSettings, stop: threading.Event
) -> Iterator[Callable[[], list[Event]]]:
    """Runs the worker, and gives a function that returns the events since its last call."""
    from oddwatch.consumers.process import Process

    events: queue.SimpleQueue[Event] = queue.SimpleQueue()

    def detect() -> None:
        settings = worker, ReadingSettings(), DetectionSettings()
        Process(*settings, cluster_type=MockCluster, prepare=mock_layout).run("demo", stop)

    def listen() -> None:
        for batch in read_events(worker, stop):
            for event in batch:
                events.put(event)

    with ThreadPoolExecutor() as pool:
        jobs = [pool.submit(detect), pool.submit(listen)]
        for job in jobs:
            job.add_done_callback(lambda _: stop.set())
        try:
            yield lambda: [events.get() for _ in range(events.qsize())]
        finally:
            stop.set()
    for job in jobs:
        job.result()


@contextmanager
def _display(board: Board, address: str) -> Iterator[Callable[[list[Event]], None]]:
    if not sys.stdout.isatty():
        yield print_json
        return
    console = Console()
    with Live(console=console, auto_refresh=False, vertical_overflow="crop") as live:
        # Two lines are left for the closing words, so that the last picture stays whole.
        yield lambda _: live.update(
            screen(board, address, console.width, console.height - 2), refresh=True
        )
