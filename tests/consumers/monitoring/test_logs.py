import json
import socket
import subprocess
import sys

import pytest

from tests.commands import ROOT, events_in, oddwatch

KEY = "a\nerror forged \x1b[2J\x9b"
PROGRAM = f"""
import logging, sys
from oddwatch.consumers.settings import WorkerSettings
from oddwatch.consumers.monitoring.logs import start_logging

start_logging(WorkerSettings(log_format=sys.argv[1], log_level="debug"))
logging.getLogger("httpx").info("a library's chatter")
logging.getLogger("oddwatch.consumers.route.router").debug("%s", {KEY!r})
if sys.argv[1] == "json":
    1 / 0
"""


def logged(form):
    command = [sys.executable, "-c", PROGRAM, form]
    lines = subprocess.run(command, cwd=ROOT, capture_output=True, text=True).stderr.splitlines()
    assert all(line.isprintable() for line in lines)
    return lines


def test_a_key_cannot_forge_a_line_of_text():
    (line,) = logged("text")
    assert line.endswith(r"debug   a\nerror forged \x1b[2J\x9b")


def test_json_keeps_the_key_and_even_a_crash_is_json():
    entry, crash = map(json.loads, logged("json"))
    assert entry["message"] == KEY
    assert crash["level"] == "critical" and "ZeroDivisionError" in crash["message"]


@pytest.mark.parametrize("workers", [1, 2])
def test_the_last_error_is_json_too(monkeypatch, workers):
    monkeypatch.setenv("ODDWATCH_KAFKA", '{"no.such.property": "1"}')
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))  # ours, and not listening
        place = "--bootstrap-servers", f"127.0.0.1:{closed.getsockname()[1]}"
        flags = "--log-format", "json", "--http", "127.0.0.1:0", "--workers", workers
        *_, last = events_in(oddwatch("run", *place, *flags, status=2)[1])
    assert last["level"] == "error" and "no.such.property" in last["message"]
