"""Public sensor data through `produce`, a real broker and `run`, read back by another client."""

import gzip
import subprocess
import time
import uuid
from contextlib import contextmanager

import pytest

from tests.broker import free_port
from tests.commands import COMMAND, ROOT, events_in, oddwatch

FILES = ("nab/nyc_taxi.csv", "nab/ambient_temperature_system_failure.csv", "skab/valve1_00.csv.gz")
LABELS = ("--ignore", "anomaly", "--ignore", "changepoint")
# The time of the last row of each file, and how many series the files hold.
LAST_TIMES = {"2015-01-31T23:30:00", "2014-05-28T15:00:00", "2020-03-09T10:34:32"}
SERIES = 10


@pytest.fixture(autouse=True)
def _kcat(tool):
    tool("kcat")


class Deployment:
    def __init__(self, bootstrap):
        self.name = f"end-to-end-{uuid.uuid4().hex[:8]}"
        self._bootstrap = bootstrap
        self._place = ("--bootstrap-servers", bootstrap, "--input", self.name)
        self._http = f"127.0.0.1:{free_port()}"

    def produce(self, files):
        oddwatch("produce", *files, *self._place, *LABELS)

    @contextmanager
    def worker(self):
        command = [*COMMAND, "run", *self._place, "--app-id", self.name, "--http", self._http]
        with subprocess.Popen(command, cwd=ROOT) as process:
            try:
                yield process
            finally:
                process.kill()

    def read(self, role):
        command = ["kcat", "-C", "-q", "-e", "-b", self._bootstrap, "-t", f"{self.name}.{role}"]
        return events_in(subprocess.run(command, capture_output=True, timeout=120).stdout)

    def wait_for_summaries(self, worker, wanted):
        """A summary commits with its series' events so far, so it shows how far the worker is."""
        deadline = time.monotonic() + 240
        while True:
            latest = {(s["key"], s["field"]): s for s in self.read("densities")}
            if len(latest) == SERIES and all(map(wanted, latest.values())):
                return
            assert worker.poll() is None and time.monotonic() < deadline
            time.sleep(0.2)


def split(files, folder):
    """Each file's halves, under its own name, since that is its key."""
    halves = [], []
    for file in files:
        text = gzip.decompress(file.read_bytes()) if file.suffix == ".gz" else file.read_bytes()
        header, *rows = text.splitlines(keepends=True)
        for index, part in enumerate((rows[: len(rows) // 2], rows[len(rows) // 2 :])):
            path = folder / str(index) / file.name.removesuffix(".gz")
            path.parent.mkdir(exist_ok=True)
            path.write_bytes(b"".join([header, *part]))
            halves[index].append(path)
    return halves


def by_key(events):
    """Silence is left out: the worker judges it by arrival, and replay by the readings' times."""
    return sorted((e for e in events if e["kind"] != "silent"), key=lambda e: e["key"])


@pytest.mark.parametrize("killed", [False, True], ids=["undisturbed", "killed halfway"])
def test_the_worker_reports_what_replay_does(bootstrap, public_data, tmp_path, monkeypatch, killed):
    monkeypatch.setenv("ODDWATCH_SUMMARY_SECONDS", "0.5")
    files = [public_data / name for name in FILES]
    expected = by_key(events_in(oddwatch("replay", *files, *LABELS)[0]))
    assert len({event["key"] for event in expected}) == len(files)

    deployment = Deployment(bootstrap)
    if killed:
        first, files = split(files, tmp_path)
        deployment.produce(first)
        with deployment.worker() as worker:
            deployment.wait_for_summaries(worker, lambda summary: summary["state"] == "ready")
    deployment.produce(files)
    with deployment.worker() as worker:
        deployment.wait_for_summaries(worker, lambda summary: summary["time"][:19] in LAST_TIMES)
        worker.terminate()
        assert worker.wait(60) == 0
    assert by_key(deployment.read("anomalies")) == expected
    assert deployment.read("dead-letters") == []
