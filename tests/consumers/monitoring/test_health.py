"""/healthz and /readyz of a worker on a real broker, held up at chosen places."""

import threading
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import Mock

import msgspec

from oddwatch.consumers import process
from oddwatch.consumers.detect.recovery import Recovery
from oddwatch.consumers.detect.shard import Shard
from oddwatch.consumers.formats.settings import ReadingSettings
from oddwatch.consumers.kafka import loop as stage
from oddwatch.consumers.monitoring.server import Pages, Report
from oddwatch.operators.detector import compile_kernels
from oddwatch.operators.settings import DetectionSettings
from tests.consumers.deployment import Deployment, wait_for


def hold(monkeypatch, owner, method, when=lambda self: True):
    """Calls wait until the returned event is set."""
    original, release = getattr(owner, method), threading.Event()

    def held(self, *arguments, **options):
        if when(self):
            release.wait(90)
        return original(self, *arguments, **options)

    monkeypatch.setattr(owner, method, held)
    return release


def test_a_worker_says_what_it_waits_for_and_when_it_stalls(bootstrap, tmp_path, monkeypatch):
    compile_kernels()
    monkeypatch.setattr(process, "gc", Mock())
    first = []
    restore = hold(
        monkeypatch, Recovery, "finish", lambda self: first.append(self) or first[0] is self
    )
    stop = threading.Event()
    with Deployment(bootstrap, tmp_path) as site, ThreadPoolExecutor() as pool:
        settings = msgspec.structs.replace(site.settings, shards=4)
        worker = process.Process(settings, ReadingSettings(), DetectionSettings())
        pages = Pages(lambda: [worker.report()])

        def says(path, status, words):
            answer = pages.answer(path)
            return answer[0] == status and words in answer[2].decode()

        running = pool.submit(worker.run, "one", stop)
        try:
            wait_for(lambda: says("/readyz", 503, f"waiting for the input {site.input}"))
            wait_for(lambda: says("/readyz", 503, "75% done"))
            assert says("/healthz", 200, "ok") and says("/metrics", 200, "oddwatch_ready 0")
            restore.set()
            site.create(site.input, 1)
            wait_for(lambda: says("/readyz", 200, "ok"))

            monkeypatch.setattr(stage, "STALLED_SECONDS", 1.5)
            read = hold(monkeypatch, Shard, "read")
            wait_for(lambda: says("/healthz", 503, "detect has been stuck"))
            assert says("/readyz", 503, "stuck")
            wait_for(lambda: says("/metrics", 200, "oddwatch_healthy 0"))
            read.set()
            wait_for(lambda: says("/healthz", 200, "ok"))
        finally:
            stop.set()
        running.result()


def test_one_sick_process_of_several_fails_the_address_and_is_named():
    pages = Pages(lambda: [Report(), Report(problems=["stuck\x1b[2J"])])
    assert pages.answer("/healthz")[::2] == (503, b"stuck\\x1b[2J\n")
    page = pages.answer("/metrics")[2]
    assert b'oddwatch_healthy{worker="0"} 1' in page and b'oddwatch_healthy{worker="1"} 0' in page
