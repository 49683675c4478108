"""`inspect` and the guide's subscriber, against a running worker on a real broker."""

import json
import queue
import signal
import subprocess
import sys
import threading
import time
import uuid
from contextlib import contextmanager
from datetime import datetime
from http.server import BaseHTTPRequestHandler, HTTPServer
from operator import itemgetter
from types import SimpleNamespace

import pytest
from confluent_kafka.admin import AdminClient

from oddwatch import Detector
from oddwatch.consumers.errors import Failure
from oddwatch.consumers.kafka.cluster import Cluster
from oddwatch.consumers.records import snapshots
from oddwatch.consumers.records.envelope import seal
from oddwatch.consumers.settings import WorkerSettings
from oddwatch.inspect import peers
from oddwatch.inspect.deployment import Deployment
from tests import plant
from tests.broker import free_port
from tests.commands import COMMAND, ROOT, events_in, oddwatch

SUBSCRIBER = ROOT / "examples/subscribe.py"
ROWS = list(plant.rows())
NO_MUTES = {"mutes": []}
# Not the defaults, which is what `inspect` itself runs with.
CONFIG = 'shards = 2\nfalse_alarms_per_month = 0.01\nsilent_after = "1d"\n'


@contextmanager
def running(*command):
    # A test run that was started in the background ignores SIGINT, and so would its children.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    with subprocess.Popen(list(map(str, command)), cwd=ROOT) as process:
        try:
            yield process
        finally:
            process.kill()


@pytest.fixture(scope="module")
def site(bootstrap, tmp_path_factory):
    """A worker that has snapshots of half of the plant's readings, and the rest in its log."""
    folder, name = tmp_path_factory.mktemp("site"), f"inspect-{uuid.uuid4().hex[:8]}"
    place = ("--bootstrap-servers", bootstrap, "--app-id", name)
    worker = WorkerSettings(bootstrap_servers=bootstrap, app_id=name)
    (config := folder / "oddwatch.toml").write_text(CONFIG)
    run = ("run", *place, "--input", name, "-c", config, "--http", f"127.0.0.1:{free_port()}")

    def send(rows, process):
        file = plant.write(folder / "rows.jsonl", rows)
        oddwatch("produce", file, "--bootstrap-servers", bootstrap, "--input", name)
        wanted = {row["sensor"]: row["time"] for row in rows}
        deadline = time.monotonic() + 240
        while latest_times(worker) != wanted:
            assert process.poll() is None and time.monotonic() < deadline
            time.sleep(0.2)

    with running(*COMMAND, *run) as process:
        send(ROWS[: len(ROWS) // 2], process)
        process.terminate()  # which saves every key
        assert process.wait(60) == 0
    with running(*COMMAND, *run) as process:
        send(ROWS[len(ROWS) // 2 :], process)
        yield SimpleNamespace(place=place, worker=worker, process=process)


def latest_times(worker):
    try:
        deployment = Deployment(worker, threading.Event())
        detectors = [deployment.restore(n, lambda key: True) for n in range(deployment.shards)]
    except Failure:
        return None  # the worker is still creating its topics
    return {
        row["key"]: datetime.fromisoformat(row["time"]).timestamp()
        for row in peers.listing(detectors)
    }


@pytest.fixture(scope="module")
def replayed():
    return plant.feed(Detector(false_alarms_per_month=0.01, silent_after="1d"), ROWS)


def cluster_of(worker):
    return Cluster(worker, AdminClient({"bootstrap.servers": worker.bootstrap_servers}))


@pytest.mark.parametrize("key", ["press", plant.HOSTILE_KEY], ids=["press", "hostile"])
def test_it_shows_the_snapshot_and_the_log_after_it(site, replayed, key):
    number = Deployment(site.worker, threading.Event()).shard_of(key)
    saved = snapshots.compacted(cluster_of(site.worker).read_state(number, threading.Event()))
    snapshot, stale = snapshots.read_snapshot(snapshots.take_parts(saved, key)), Detector()
    stale.load(snapshot.state())
    assert stale.inspect(key)["series"][0]["readings"] < plant.STEPS
    assert events_in(oddwatch("inspect", key, *site.place)[0]) == [replayed.inspect(key) | NO_MUTES]


def test_it_lists_keys_with_incidents_first(site):
    rows = events_in(oddwatch("inspect", *site.place)[0])
    assert {row["key"] for row in rows} == {row["sensor"] for row in ROWS}
    assert [row["key"] for row in rows[:2]] == [plant.HOSTILE_KEY, plant.FAILING_PUMP]
    assert [bool(row["open_incidents"]) for row in rows] == [True] * 2 + [False] * 6
    assert [row["key"] for row in rows if row["state"] == "warming_up"] == ["new"]


def test_it_ranks_the_odd_key_first_among_those_that_match(site):
    odd, *others = events_in(oddwatch("inspect", "--rank", "--match", "pump-[1-4]", *site.place)[0])
    assert (odd["key"], odd["field"], len(others)) == (plant.ODD_PUMP, "temperature", 3)
    assert (odd["mean"], odd["peers"]["mean"]) == pytest.approx((73, 70), abs=0.3)
    assert odd["dissimilarity"] > 0.5 > max(row["dissimilarity"] for row in others)


def test_a_commit_that_is_half_written_or_a_trimmed_log_misleads_nothing(
    site, replayed, monkeypatch
):
    read_state, extents, trimmed = Cluster.read_state, Cluster.extents, [True]

    def with_a_later_snapshot(*arguments):
        yield from read_state(*arguments)
        yield snapshots.part_key("press", 0), seal(snapshots.Snapshot(1 << 40))

    def trimmed_once(cluster, partitions):
        found = extents(cluster, partitions)
        if partitions[0][0].endswith(".routed") and trimmed and trimmed.pop():
            return {partition: (end, end) for partition, (_, end) in found.items()}
        return found

    monkeypatch.setattr(Cluster, "read_state", with_a_later_snapshot)
    monkeypatch.setattr(Cluster, "extents", trimmed_once)
    deployment = Deployment(site.worker, threading.Event())
    detector = deployment.restore(deployment.shard_of("press"), "press".__eq__)
    assert (detector.inspect("press"), trimmed) == (replayed.inspect("press"), [])


def test_an_unknown_key_or_app_is_said_plainly_and_creates_nothing(site):
    admin = cluster_of(site.worker).admin
    assert "No key 'pres'" in oddwatch("inspect", "pres", *site.place, status=1)[1]
    other = f"{site.worker.app_id}-other"
    assert "no topic" in oddwatch("inspect", *site.place, "--app-id", other, status=1)[1]
    assert not any(topic.startswith(other) for topic in admin.list_topics(timeout=30).topics)


def test_the_example_subscriber_delivers_every_incident_though_the_webhook_fails(site):
    events = events_in(oddwatch("tail", "--no-follow", *site.place)[0])
    opened = [event for event in events if event["status"] == "open"]
    delivered, statuses = queue.Queue(), [200, 503]

    class Webhook(BaseHTTPRequestHandler):
        def do_POST(self):
            event = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            status = statuses.pop(0) if statuses else 200
            self.send_response(status)
            self.end_headers()
            if status == 200:
                delivered.put(event)

    with HTTPServer(("127.0.0.1", 0), Webhook) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        command = (sys.executable, SUBSCRIBER, site.worker.bootstrap_servers)
        command += (site.worker.topic("anomalies"), f"http://127.0.0.1:{server.server_port}/")
        with running(*command) as subscriber:
            assert subscriber.wait(60) == 1
        with running(*command) as subscriber:
            got, key = [delivered.get(timeout=120) for _ in opened], itemgetter("key")
            assert sorted(got, key=key) == sorted(opened, key=key)  # only a key's have an order
            subscriber.send_signal(signal.SIGINT)
            assert subscriber.wait(60) == 0
        server.shutdown()


def test_it_changes_nothing_and_needs_no_worker(site, replayed):
    """Last, as it stops the worker. A kill could leave a transaction for Kafka to end later."""
    site.process.terminate()
    assert site.process.wait(120) == 0
    cluster = cluster_of(site.worker)

    def everything():
        topics = cluster.describe(site.worker.own_topics)
        partitions = [(name, n) for name, t in topics.items() for n in range(t.partitions)]
        groups = cluster.admin.list_consumer_groups().result().valid
        ours = {g.group_id for g in groups if g.group_id.startswith(site.worker.app_id)}
        return cluster.extents(partitions), ours

    for partition, extent in everything()[0].items():
        list(cluster.read(partition, *extent, threading.Event()))  # waits for the last markers
    before = everything()
    assert events_in(oddwatch("inspect", "new", *site.place)[0]) == [
        replayed.inspect("new") | NO_MUTES
    ]
    assert everything() == before
