"""The HTTP address: /metrics, /healthz and /readyz, for one worker process or several."""

import socket
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from socketserver import TCPServer

import msgspec
from prometheus_client import Metric, generate_latest

from consumers.errors import Failure
from consumers.settings import WorkerSettings

_TEXT = "text/plain; charset=utf-8"
_METRICS = "text/plain; version=0.0.4; charset=utf-8"


class Family(msgspec.Struct, array_like=True):
    name: str
    help: str
    type: str
    samples: list[tuple[str, dict[str, str], float]]

    @classmethod
    def of(cls, metric: Metric) -> "Family":
        samples = [sample[:3] for sample in metric.samples if not sample.name.endswith("_created")]
        return cls(metric.name, metric.documentation, metric.type, samples)


class Report(msgspec.Struct, tag=True):
    """How one worker process is."""

    problems: list[str] = []  # why it is not healthy
    waiting: list[str] = []  # why it is not ready
    families: list[Family] = []


class _Merged:
    def __init__(self, reports: list[Report]) -> None:
        self._reports = reports

    def collect(self) -> Iterable[Metric]:
        metrics: dict[str, Metric] = {}
        for number, report in enumerate(self._reports):
            for family in report.families:
                if family.name not in metrics:
                    metrics[family.name] = Metric(family.name, family.help, family.type)
                process = {"worker": str(number)} if len(self._reports) > 1 else {}
                for name, labels, value in family.samples:
                    metrics[family.name].add_sample(name, labels | process, value)
        return metrics.values()


def answer(path: str, reports: list[Report]) -> tuple[int, str, bytes]:
    """A status, a content type and a body."""
    if path == "/metrics":
        return 200, _METRICS, generate_latest(_Merged(reports))
    if path not in ("/healthz", "/readyz"):
        return 404, _TEXT, b"Try /metrics, /healthz or /readyz.\n"
    causes = [cause for report in reports for cause in report.problems]
    if path == "/readyz":
        causes += [cause for report in reports for cause in report.waiting]
    return 503 if causes else 200, _TEXT, ("\n".join(causes or ["ok"]) + "\n").encode()


@contextmanager
def serve(worker: WorkerSettings, reports: Callable[[], list[Report]]) -> Iterator[str]:
    """Yields the address that it got."""
    host, port = worker.http_address()

    class Handler(BaseHTTPRequestHandler):
        timeout = 10

        def do_GET(self) -> None:
            status, content_type, body = answer(self.path.partition("?")[0], reports())
            self.send_response(status)
            self.send_header("Content-Type", content_type)
            self.send_header("Content-Length", str(len(body)))
            self.send_header("X-Content-Type-Options", "nosniff")
            self.end_headers()
            self.wfile.write(body)

        def handle(self) -> None:
            with suppress(ConnectionError):
                super().handle()

        def log_message(self, *_: object) -> None:
            """Probes and scrapes are not news."""

    class Server(ThreadingHTTPServer):
        address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        server_bind = TCPServer.server_bind  # without the look-up of our own name, which can hang

    try:
        server = Server((host, port), Handler)
    except OSError as error:
        raise Failure(
            f"Cannot listen on {worker.http}: {error.strerror}. Choose another address with --http."
        ) from None
    threading.Thread(target=server.serve_forever, name="http", daemon=True).start()
    try:
        yield f"{worker.http.rpartition(':')[0]}:{server.server_address[1]}"
    finally:
        server.shutdown()
        server.server_close()
