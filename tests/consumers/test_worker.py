"""`oddwatch run` on a real broker."""

import json
import random
import signal
import socket
import threading
import time
from contextlib import contextmanager
from datetime import datetime
from itertools import count
from unittest.mock import Mock

import psutil
import pytest
from confluent_kafka import ConsumerGroupTopicPartitions, KafkaException, TopicPartition
from confluent_kafka.admin import AlterConfigOpType, ConfigEntry, ConfigResource, NewPartitions

from oddwatch.consumers.kafka import cluster, topics
from oddwatch.consumers.settings import WorkerSettings
from tests.commands import oddwatch
from tests.consumers.deployment import CONNECT_SECONDS, Deployment, Worker, wait_for
from tests.consumers.plant import by_key, plant, replayed


@pytest.fixture
def site(bootstrap, tmp_path):
    with Deployment(bootstrap, tmp_path) as deployment:
        deployment.create(deployment.input, 3)
        yield deployment


def assert_equals_replay(site, records):
    """Waits until every key has its last reading in a summary, so nothing is still to come."""
    keys = {key for key, _ in records}
    last = json.loads(records[-1][1])["time"]

    def finished():
        times = {each["key"]: each["time"] for each in site.values("densities")}
        return times.keys() == keys and {_seconds(time) for time in times.values()} == {last}

    wait_for(finished)
    assert by_key(site.values("anomalies")) == replayed(records)


def false_silences(site):
    """Those that a reading ended. Once a test's readings have run out, silence is real."""
    events = site.values("anomalies")
    return [each for each in events if (each["kind"], each["status"]) == ("silent", "closed")]


@contextmanager
def frozen(*workers):
    for worker in workers:
        worker.process.send_signal(signal.SIGSTOP)
    yield
    for worker in workers:
        worker.process.send_signal(signal.SIGCONT)


def _seconds(text):
    return datetime.fromisoformat(text).timestamp()


def test_history_gives_the_events_of_replay_and_bad_records_dead_letters(site):
    records = plant()
    unread = [("pump-1", value) for value in (b"\xff{", b"", None)]
    site.send([*records[:99], *unread, *records[99:]])
    worker = site.start(summary_seconds=1)
    assert_equals_replay(site, records)
    letters = {letter.value(): letter for letter in site.read("dead-letters")}
    assert letters.keys() == {b"\xff{", b""}
    headers = dict(letters[b"\xff{"].headers())
    assert headers["topic"] == site.input.encode() and headers["reason"]
    assert letters[b"\xff{"].key() == b"pump-1"
    worker.reaches(2 * len(records), "readings_total")
    worker.reaches(2, "records_rejected_total")
    worker.reaches(1, "records_skipped_total", reason="deleted")
    assert worker.get("/healthz") == (200, "ok\n")
    worker.stop()


def test_a_backlog_spread_over_partitions_keeps_each_key_in_order(site):
    """Two workers own the partitions when it comes, and then the one that routes is stopped."""
    records, chance = plant(keys=40, steps=2500), random.Random(0)
    patient = json.dumps({"session.timeout.ms": 120_000})  # so that a freeze expels nobody
    workers = [site.start(summary_seconds=1, kafka=patient) for _ in range(2)]

    def shares(stage):
        return sorted(each.metric("partitions", stage=stage) for each in workers)

    wait_for(lambda: shares("route") == [1, 2] and shares("detect") == [2, 2])
    with frozen(*workers):
        site.send(records[:80_000], partition=lambda: chance.choice([0, 0, 0, 1, 2]))
    wait_for(lambda: sum(each.metric("readings_total") for each in workers) == 160_000)
    wait_for(lambda: sum(each.metric("records_total") for each in workers) == 80_000)
    aside, router = sorted(workers, key=lambda each: each.metric("records_total"))
    assert aside.metric("records_total") == 0 and "several input partitions" in aside.log
    scored = aside.metric("readings_total")
    assert scored > 0 and router.metric("late_readings_total") == 0
    with frozen(aside):
        router.stop()
        site.send(records[80_000:], partition=lambda: chance.choice([0, 1, 2]))
    assert_equals_replay(site, records)
    aside.reaches(scored + 40_000, "readings_total")
    assert aside.metric("late_readings_total") == 0
    assert false_silences(site) == []


def test_a_live_key_spread_over_two_workers_has_its_faults_found_and_no_flood(site):
    records, chance = plant(keys=10), random.Random(0)
    worker = site.start(workers=2)
    wait_for(lambda: all(worker.metric("partitions", stage="route", worker=n) for n in "01"))
    site.send(records, partition=lambda: chance.randrange(3), pause_seconds=0.05)
    site.settle()

    def opened(events):
        return {e["id"] for key in events.values() for e in key if e["status"] == "open"}

    found, planted = opened(by_key(site.values("anomalies"))), opened(replayed(records))
    assert planted <= found and len(found) <= 1.1 * len(planted)


def test_keys_that_move_when_partitions_are_added_keep_their_models(site):
    records = plant()
    site.send(records[:2000], properties={"partitioner": "consistent"})  # CRC-32, not murmur2
    worker = site.start(summary_seconds=1)
    site.settle()
    site.admin.create_partitions([NewPartitions(site.input, 5)])[site.input].result()
    wait_for(lambda: site.cluster.describe([site.input])[site.input].partitions == 5)
    site.send(records[2000:])
    assert_equals_replay(site, records)
    warnings = [line for line in worker.log.splitlines() if "warning" in line]
    assert all("Kafka is not answering" in line for line in warnings)  # a busy one may not


def test_reset_forgets_one_key_whether_a_worker_runs_or_not(site, monkeypatch):
    def reset(key, status=0, seconds=CONNECT_SECONDS):
        monkeypatch.setenv("ODDWATCH_CONNECT_SECONDS", str(seconds))
        flags = ["--bootstrap-servers", site.settings.bootstrap_servers, "--app-id", site.input]
        return " ".join(oddwatch("reset", key, *flags, status=status)[1].split())

    def ready():
        latest = {each["key"]: each["state"] for each in site.values("densities")}
        return {key for key, state in latest.items() if state == "ready"}

    assert "There is no topic" in reset("pump-0", status=1)
    records = plant(keys=3, steps=290)
    site.send(records[:-30])
    worker = site.start(summary_seconds=1)
    wait_for(lambda: len(ready()) == 3)
    assert reset("pump-0") == "Forgot 'pump-0'. It warms up again from its next reading."
    assert "knows no key 'pump-0'" in reset("pump-0", status=1)
    worker.kill()
    assert "no worker has come to it yet" in reset("pump-1", seconds=5)
    site.send(records[-30:])
    site.start(port=worker.port, summary_seconds=1)
    wait_for(lambda: ready() == {"pump-2"})


def test_offsets_that_an_operator_moves_are_followed(site):
    site.send(plant(keys=1, steps=100), partition=lambda: 0)
    worker = site.start()
    site.settle()
    worker.stop()
    back = [TopicPartition(site.input, 0, 70)]
    moved = ConsumerGroupTopicPartitions(site.settings.topic("route"), back)

    def move():
        """Kafka refuses while the group has a member."""
        (answer,) = site.admin.alter_consumer_group_offsets([moved]).values()
        return answer.result().topic_partitions[0].error is None

    wait_for(move)
    worker = site.start()
    site.settle()
    worker.reaches(30, "records_total")


def test_input_that_was_deleted_or_recreated_is_noticed(site):
    records = [("a", value) for _, value in plant(keys=1, steps=300)]
    site.send(records[:100], partition=lambda: 0)
    worker = site.start()
    wait_for(lambda: worker.metric("readings_total") == 200)
    worker.stop()
    site.send(records[100:200], partition=lambda: 0)
    (cut,) = site.admin.delete_records([TopicPartition(site.input, 0, 150)]).values()
    cut.result()
    worker = site.start()
    wait_for(lambda: worker.metric("readings_total") == 100)
    worker.reaches(50, "offsets_skipped_total")
    site.admin.delete_topics([site.input])[site.input].result()
    wait_for(lambda: not site.cluster.describe([site.input]))
    site.create(site.input, 4)
    site.send(records[200:250], partition=lambda: 0)
    site.send(records[250:], partition=lambda: 3)
    wait_for(lambda: worker.metric("readings_total") == 300)


def test_a_key_that_stops_is_reported_silent_and_then_expires(site):
    site.send(plant(keys=1, steps=30))
    worker = site.start(silent_after="2s", expire_days=4 / 86400)
    wait_for(lambda: worker.metric("keys_forgotten_total", cause="expired"))
    events = [(event["kind"], event["status"]) for event in site.values("anomalies")]
    assert events == [("silent", "open"), ("silent", "closed")]
    assert site.read("densities")[-1].value() is None


def test_several_processes_share_one_address_and_one_that_is_killed_is_replaced(site):
    records = plant(keys=20)
    worker = site.start(workers=2, summary_seconds=1)
    wait_for(lambda: all(worker.metric("partitions", stage="detect", worker=n) for n in "01"))
    site.send(records[:7000])
    wait_for(lambda: worker.metric("readings_total") == 14_000)
    parent = psutil.Process(worker.process.pid)

    def working():  # multiprocessing also starts a helper, which has no threads
        return [child for child in parent.children() if child.num_threads() > 1]

    working()[0].kill()
    site.send(records[7000:])
    assert_equals_replay(site, records)
    children = working()
    assert len(children) == 2 and "Starting another" in worker.log
    assert "Worker 1: " in worker.log
    worker.stop()
    assert not any(child.is_running() for child in children)


def test_no_process_outlives_a_parent_that_is_killed(site):
    worker = site.start(workers=2).ready()
    children = psutil.Process(worker.process.pid).children()
    worker.kill()
    _, alive = psutil.wait_procs(children, 60)
    assert [child for child in alive if child.status() != psutil.STATUS_ZOMBIE] == []


def assert_fails_briefly(worker, cause):
    assert worker.process.wait(120) == 1
    assert cause in " ".join(worker.log.split())
    assert "Traceback" not in worker.log and len(worker.log) < 1000


@pytest.mark.parametrize(
    ("config", "cause"),
    [
        ({}, "cleanup.policy=compact"),
        ({"cleanup.policy": "compact", "delete.retention.ms": "1000"}, "delete.retention.ms of"),
    ],
)
def test_a_state_topic_that_would_mislead_recovery_is_refused(site, config, cause):
    site.create(site.settings.topic("state"), 4, config=config)
    assert_fails_briefly(site.start(), cause)


def test_markers_go_within_minutes_and_a_read_too_slow_for_that_is_refused(site, monkeypatch):
    def read(seconds):
        monkeypatch.setattr(cluster, "time", Mock(**{"monotonic.side_effect": count(0, seconds)}))
        return list(site.cluster.read_state(0, threading.Event()))

    wait_for(lambda: topics.prepare(site.cluster))
    assert wait_for(lambda: read(590) == [])
    with pytest.raises(KafkaException, match=r"raise its delete\.retention\.ms above 1220000"):
        read(610)
    longer = ConfigEntry(
        "delete.retention.ms", "1300000", incremental_operation=AlterConfigOpType.SET
    )
    state = ConfigResource("topic", site.settings.topic("state"), incremental_configs=[longer])
    site.admin.incremental_alter_configs([state])[state].result()
    assert wait_for(lambda: read(610) == [])


def test_two_workers_with_one_identity_are_told_so(site):
    first = site.start(worker_id="same").ready()
    both = [first, site.start(worker_id="same")]
    ended = wait_for(lambda: [each for each in both if each.process.poll() is not None])
    assert ended[0].process.returncode == 1
    assert "its own worker_id" in " ".join(ended[0].log.split())


@pytest.mark.parametrize("workers", [1, 2])
def test_a_worker_waits_for_an_unreachable_broker_and_says_so(tmp_path, workers):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))  # ours, and not listening
        address = f"127.0.0.1:{closed.getsockname()[1]}"
        settings = WorkerSettings(bootstrap_servers=address)
        worker = Worker(settings, tmp_path / "log", connect_seconds=1, workers=workers)
        try:
            wait_for(lambda: f"keep trying: Cannot reach Kafka at {address}" in worker.log)
            assert worker.get("/readyz")[0] == 503
        finally:
            worker.stop()


def test_a_broker_restart_loses_nothing_and_silences_nobody(start_cluster, tmp_path):
    broker, records = start_cluster(), plant()
    with Deployment(broker.bootstrap, tmp_path) as site:
        site.create(site.input, 3)
        worker = site.start(summary_seconds=1, silent_after="12s").ready()
        site.send(records[:2000])
        wait_for(lambda: worker.metric("readings_total"))
        broker.kill()
        time.sleep(12)
        broker.start()
        site.send(records[2000:])
        wait_for(lambda: worker.metric("series_value", key="pump-0", field="b") == _last(records))
        assert_equals_replay(site, records)
        assert false_silences(site) == []


def _last(records):
    return json.loads([value for key, value in records if key == "pump-0"][-1])["b"]
