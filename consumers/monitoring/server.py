"""The HTTP address: /metrics, /healthz and /readyz, for one worker process or several."""

import socket
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from socketserver import TCPServer

import msgspec
from prometheus_client import Metric, generate_latest

from oddwatch.consumers.errors import Failure
from oddwatch.consumers.monitoring.cpu_budget import CpuBudget
from oddwatch.consumers.settings import WorkerSettings
from oddwatch.consumers.text import printable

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

    def verdicts(self) -> list[Family]:
        verdicts = (
            ("oddwatch_healthy", "1 while /healthz passes.", self.problems),
            ("oddwatch_ready", "1 while /readyz passes.", self.problems + self.waiting),
        )
        return [
            Family(name, text, "gauge", [(name, {}, float(not causes))])
            for name, text, causes in verdicts
        ]


class _Merged:
    def __init__(self, reports: list[Report]) -> None:
        self._reports = reports

    def collect(self) -> Iterable[Metric]:
        metrics: dict[str, Metric] = {}
        for number, report in enumerate(self._reports):
            for family in report.verdicts() + report.families:
                if family.name not in metrics:
                    metrics[family.name] = Metric(family.name, family.help, family.type)
                process = {"worker": str(number)} if len(self._reports) > 1 else {}
                for name, labels, value in family.samples:
                    metrics[family.name].add_sample(name, labels | process, value)
        return metrics.values()


class Pages:
    """Writing /metrics holds Python's lock, so scrapes that come too thick share one page."""

    def __init__(self, reports: Callable[[], list[Report]]) -> None:
        self._reports = reports
        self._writing = threading.Lock()
        self._cpu_budget = CpuBudget()
        self._metrics = b""

    def answer(self, path: str) -> tuple[int, str, bytes]:
        """A status, a content type and a body."""
        if path == "/metrics":
            with self._writing:
                if not self._cpu_budget.is_spent:
                    with self._cpu_budget.spending():
                        self._metrics = generate_latest(_Merged(self._reports()))
                return 200, _METRICS, self._metrics
        if path not in ("/healthz", "/readyz"):
            return 404, _TEXT, b"Try /metrics, /healthz or /readyz.\n"
        reports = self._reports()
        causes = [cause for report in reports for cause in report.problems]
        if path == "/readyz":
            causes += [cause for report in reports for cause in report.waiting]
        body = "".join(printable(cause) + "\n" for cause in dict.fromkeys(causes or ["ok"]))
        return 503 if causes else 200, _TEXT, body.encode()


@contextmanager
def serve(worker: WorkerSettings, reports: Callable[[], list[Report]]) -> Iterator[str]:
    """Yields the address that it got."""
    host, port = worker.http_address()
    pages = Pages(reports)

    class Handler(BaseHTTPRequestHandler):
        timeout = 10

        def do_GET(self) -> None:
            status, content_type, body = pages.answer(self.path.partition("?")[0])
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
