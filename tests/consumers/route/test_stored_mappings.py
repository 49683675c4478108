"""What workers infer is decided once, on a real broker."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor
from random import Random

import msgspec
import pytest

from oddwatch.consumers.formats.mapping.choices import Choice, Mapping, Role
from oddwatch.consumers.formats.standards.common.births import Birth
from oddwatch.consumers.kafka import clients, topics
from oddwatch.consumers.kafka.cluster import Cluster
from oddwatch.consumers.records import snapshots
from oddwatch.consumers.route.stored import ReadOnlyKeeper, WorkerKeeper
from tests.commands import oddwatch
from tests.consumers.deployment import Deployment, wait_for
from tests.consumers.formats.vendors import fleet, iso, on_change


@pytest.fixture
def deployment(bootstrap, tmp_path):
    with Deployment(bootstrap, tmp_path) as deployment:
        yield deployment


def keeper(deployment, *inputs):
    settings = msgspec.structs.replace(deployment.settings, input=inputs or ("a",))
    return WorkerKeeper(Cluster(settings, deployment.admin), threading.Event(), 1 << 19)


def test_workers_that_infer_at_once_agree_and_a_restart_finds_it_all(deployment):
    wait_for(lambda: topics.prepare(deployment.cluster))
    keepers, agreed = [keeper(deployment) for _ in range(3)], Mapping()
    for names in ("abc", "def"):

        def propose(one, name, before=agreed):
            return one.agree(("a", 0), before, Mapping({name: Choice(Role.KEY)}))

        with ThreadPoolExecutor() as pool:
            agreed, *others = pool.map(propose, keepers, names)
        assert others == [agreed] * 2 and set(agreed.choices) < set(names)
    keepers[0].births.add("edge", birth := Birth(5, {1: "temp"}, {}))
    keepers[0].save_births()
    later = ReadOnlyKeeper.load(deployment.cluster)
    assert later.mappings == {("a", 0): agreed} and later.births.find("edge", 9) == birth


@pytest.mark.parametrize(("read_before", "prefix"), [("a", ""), ("ab", "a/"), ("", "a/")])
def test_a_topic_keeps_the_prefix_that_the_last_release_gave_it(deployment, read_before, prefix):
    wait_for(lambda: topics.prepare(deployment.cluster))
    marks = {(topic, 0): snapshots.Bookmark(5, "id", 12) for topic in read_before}
    _, key, value, partition, _ = snapshots.bookmark_record(marks)
    producer = clients.producer(deployment.settings, {})
    producer.produce(deployment.settings.topic("state"), value, key, partition)
    assert producer.flush(60) == 0
    for topic in "ba":
        (one := keeper(deployment, "a", "b")).open([topic])
    assert one.prefixes == {"a": prefix, "b": "b/"}


def send(deployment, topic, records):
    producer = clients.producer(deployment.settings, {})
    for key, record in records:
        producer.produce(topic, record and json.dumps(record), key)
    assert producer.flush(60) == 0


def keys(deployment):
    return {summary["key"] for summary in deployment.values("densities")}


def test_keys_outlast_a_restart_a_new_shape_and_a_new_topic(deployment):
    first, second, r = deployment.input, f"{deployment.input}-2", Random(0)
    for topic in (first, second):
        deployment.create(topic, 2)
    worker = deployment.start(summary_seconds=0.2).ready()
    german = [(m, {"maschine": m, "zeit": iso(t), "w": v}) for m, t, v in fleet(r, "AB", 9)]
    send(deployment, first, [("gw", record) for _, record in german] + [("gw", None)])
    wait_for(lambda: keys(deployment) == {"A", "B"})
    worker.reaches(1, "records_skipped_total", reason="deleted")
    assert "The key is maschine, and the time is zeit." in worker.log
    birth = {"timestamp": 1, "seq": 0, "metrics": [{"name": "t", "alias": 4, "value": None}]}
    send(deployment, first, [("spBv1.0/g/NBIRTH/n", birth)])
    deployment.settle()
    worker.kill()
    data = {"seq": 1, "metrics": [{"alias": 4, "value": 2.5}]}
    send(deployment, first, [(node := "spBv1.0/g/NDATA/n", data)])

    # Looked at afresh, the Kafka key would be enough for these.
    send(deployment, first, german)
    send(deployment, first, [(None, {"pompe": m, "t": t, "d": v}) for m, t, v in fleet(r, "xy")])
    unclear = [{"t": t, "von": m, "w": r.random()} for m, t, _ in on_change(r, "ab", [99, 99])]
    send(deployment, second, [("gw", record) for record in unclear])
    options = {"summary_seconds": 0.2, "input": f"{first},{second}", "port": worker.port}
    worker = deployment.start(**options)
    wait_for(lambda: f"{second} is held unread: 'von'" in worker.get("/readyz")[1])
    wait_for(lambda: keys(deployment) == {"A", "B", "x", "y", node})
    assert worker.get("/healthz")[0] == 200 and not deployment.read("dead-letters")
    place = ("--bootstrap-servers", deployment.settings.bootstrap_servers, "--app-id", first)
    output = oddwatch("check", *place, "--input", first, "--input", second, status=1)[0]
    assert "As stored: The key is" in output and f"{second} would be held unread" in output
    worker.stop()

    deployment.start(**options, topics=json.dumps([{"name": second, "key": "von"}]))
    wait_for(lambda: keys(deployment) == {"A", "B", "x", "y", node, f"{second}/a", f"{second}/b"})
