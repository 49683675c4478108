"""A worker on threads of the test's own process, where the test can reach into it."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from unittest.mock import patch

from oddwatch.consumers import process
from oddwatch.consumers.formats.settings import ReadingSettings
from oddwatch.operators.detector import compile_kernels
from oddwatch.operators.settings import DetectionSettings


@contextmanager
def running(settings, **detection):
    compile_kernels()
    stop = threading.Event()
    worker = process.Process(settings, ReadingSettings(), DetectionSettings(**detection))
    with patch.object(process, "gc"), ThreadPoolExecutor() as pool:
        outcome = pool.submit(worker.run, "one", stop)
        try:
            yield worker
        finally:
            stop.set()
            outcome.result()
