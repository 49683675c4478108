"""`oddwatch run` over topics of several formats, with a registry that is down at first."""

import json
import subprocess
import time
import uuid
from urllib.error import HTTPError
from urllib.request import urlopen

from confluent_kafka import Consumer, Producer

from tests.broker import free_port
from tests.commands import COMMAND, ROOT
from tests.registry import Registry

SETTINGS = """
bootstrap_servers = "{bootstrap}"
app_id = "{app}"
input = "^{app}-"
http = "127.0.0.1:{port}"
shards = 2
summary_seconds = 0.2
registry.url = "{url}"

[[topics]]
name = "{app}-lines"
format = "line"
key = "id"
"""


def wait_for(condition, worker):
    deadline = time.monotonic() + 300
    while not condition():
        assert worker.poll() is None and time.monotonic() < deadline
        time.sleep(0.05)


def test_each_topic_is_read_its_own_way_once_the_registry_answers(bootstrap, tmp_path):
    app, log, line = uuid.uuid4().hex[:8], tmp_path / "log", b"pump,id=p7 temp=21.5"
    client = {"bootstrap.servers": bootstrap}
    producer = Producer(client)
    consumer = Consumer(client | {"group.id": f"{app}.test", "auto.offset.reset": "earliest"})
    series, letters, port = set(), [], free_port()

    def health():
        try:
            return urlopen(f"http://127.0.0.1:{port}/healthz", timeout=30).read().decode()
        except HTTPError as error:
            return error.read().decode()

    def has_everything():
        for message in consumer.consume(100, 0.1):
            if not message.error() and message.topic().endswith("densities"):
                series.add(json.loads(message.value())["key"].removeprefix(f"{app}-"))
            elif not message.error():
                letters.append((message.value(), dict(message.headers())["topic"].decode()))
        return len(series) >= 3 and len(letters) >= 20

    with Registry() as registry, log.open("wb") as errors:
        values = {"avro": registry.add('"int"') + b"\2", "bare": b"1", "lines": line, "wrong": line}
        for name, value in list(values.items()) * 20:
            producer.produce(f"{app}-{name}", value, "p7")
        assert producer.flush(60) == 0
        registry.trouble = 503
        config = tmp_path / "oddwatch.toml"
        config.write_text(
            SETTINGS.format(bootstrap=bootstrap, app=app, url=registry.url, port=port)
        )
        with subprocess.Popen([*COMMAND, "run", "-c", config], cwd=ROOT, stderr=errors) as worker:
            try:
                wait_for(lambda: "status 503" in log.read_text(), worker)
                wait_for(lambda: f"{registry.url} answered with status 503" in health(), worker)
                registry.trouble = None
                consumer.subscribe([f"{app}.densities", f"{app}.dead-letters"])
                wait_for(has_everything, worker)
            finally:
                worker.kill()
                consumer.close()
    assert series == {"avro/p7", "bare/p7", "lines/p7"}
    assert letters == [(line, f"{app}-wrong")] * 20
    assert f"Nearly everything in {app}-wrong is rejected" in log.read_text()
