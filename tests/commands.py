"""Running the command line as a user does."""

import json
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]
COMMAND = [sys.executable, "-m", "oddwatch"]


def oddwatch(*arguments, status=0, stdin=b""):
    command = [*COMMAND, *map(str, arguments)]
    done = subprocess.run(command, cwd=ROOT, input=stdin, capture_output=True, timeout=300)
    assert done.returncode == status, done.stderr
    assert b"Traceback" not in done.stderr
    return done.stdout.decode(), done.stderr.decode()


def events_in(output):
    return [json.loads(line) for line in output.splitlines()]
