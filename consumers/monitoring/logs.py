"""The worker's log on standard error: a line an entry, as text or as JSON."""

import json
import logging
import sys
from datetime import UTC, datetime

from oddwatch.consumers.settings import WorkerSettings
from oddwatch.consumers.text import printable


class _Lines(logging.Formatter):
    """Neither form lets a key start a line of its own, or drive a terminal."""

    def __init__(self, as_json: bool, prefix: str) -> None:
        super().__init__(prefix + "%(message)s")
        self._as_json = as_json

    def format(self, record: logging.LogRecord) -> str:
        moment = datetime.fromtimestamp(record.created, UTC)
        time = moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")
        level, message = record.levelname.lower(), super().format(record)
        if self._as_json:
            entry = {"time": time, "level": level, "logger": record.name, "message": message}
            return json.dumps(entry)
        return f"{time} {level:<7} {printable(message)}"


def start_logging(worker: WorkerSettings, prefix: str = "") -> None:
    """Libraries are heard from warnings up. Below that they are many, and may quote secrets."""
    as_json = worker.log_format == "json"
    handler = logging.StreamHandler()
    handler.setFormatter(_Lines(as_json, prefix))
    logging.basicConfig(handlers=[handler])
    logging.captureWarnings(True)
    logging.getLogger("oddwatch.consumers").setLevel(worker.log_level.upper())
    if as_json:
        sys.excepthook = lambda *error: logging.critical("Unexpected error", exc_info=error)
