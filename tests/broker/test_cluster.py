import os
import signal
import subprocess
import sys
import time
from pathlib import Path
from unittest.mock import MagicMock, Mock

import pytest
from confluent_kafka import Consumer, Producer, TopicPartition

from tests.broker import free_port, sources
from tests.broker.cluster import is_free


def test_a_killed_node_comes_back_with_its_records(start_cluster):
    cluster = start_cluster(listeners={"OTHER": "PLAINTEXT"})
    client = {"bootstrap.servers": cluster.addresses("OTHER"), "log_level": 0}
    producer = Producer(client)
    producer.produce("kept", b"reading")
    assert producer.flush(60) == 0

    cluster.kill()
    assert is_free(cluster.nodes[0].ports["OTHER"])
    cluster.start()

    consumer = Consumer({**client, "group.id": "reader"})
    consumer.assign([TopicPartition("kept", 0, 0)])
    assert consumer.poll(60).value() == b"reading"
    consumer.close()


@pytest.mark.usefixtures("start_cluster")
def test_no_broker_outlives_a_killed_parent(tmp_path):
    port = free_port()
    with subprocess.Popen(
        [sys.executable, "-m", "tests.broker", "--port", str(port)],
        cwd=Path(__file__).parents[2],
        env={**os.environ, "TMPDIR": str(tmp_path)},
        stdout=subprocess.PIPE,
        text=True,
    ) as parent:
        ready = any("is ready" in line for line in parent.stdout)
        listening = not is_free(port)
        parent.send_signal(signal.SIGKILL)
    assert ready and listening
    deadline = time.monotonic() + 30
    while not is_free(port):
        assert time.monotonic() < deadline
        time.sleep(0.05)


def test_a_container_that_does_not_start_gives_way_to_a_jvm(monkeypatch, capsys):
    for name in ("KAFKA_BOOTSTRAP_SERVERS", "ODDWATCH_TEST_KAFKA"):
        monkeypatch.delenv(name, raising=False)
    jvm = MagicMock()
    monkeypatch.setattr(sources, "_docker_answers", lambda: True)
    monkeypatch.setattr(sources, "_container", Mock(side_effect=TimeoutError("it exited")))
    monkeypatch.setattr(sources, "Cluster", lambda: jvm)
    with sources.any_broker() as address:
        assert address is jvm.__enter__.return_value.bootstrap
    assert jvm.__exit__.called and "it exited" in capsys.readouterr().err
