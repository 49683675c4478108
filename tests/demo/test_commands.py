import json
import subprocess
import sys
import uuid
from pathlib import Path

from confluent_kafka import Consumer, TopicPartition

from oddwatch.demo.plant import HISTORY_STEPS, SENSORS


def oddwatch(*arguments):
    command = [sys.executable, "-m", "oddwatch", *arguments]
    root = Path(__file__).parents[2]
    done = subprocess.run(command, cwd=root, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
    return done


def test_the_demo_reports_its_first_faults_as_json_lines(monkeypatch):
    # The demo must never follow the user's settings to a real cluster.
    monkeypatch.setenv("ODDWATCH_BOOTSTRAP_SERVERS", "")
    done = oddwatch("demo", "--seconds", "14")
    events = [json.loads(line) for line in done.stdout.splitlines()]
    assert [e["key"] for e in events if e["status"] == "open"][:2] == ["pump-7", "boiler-2"]
    assert "Kafka is at 127.0.0.1:" in done.stderr


def test_the_plant_can_feed_a_real_broker(bootstrap):
    topic = f"plant-{uuid.uuid4().hex}"
    done = oddwatch("simulate", "--bootstrap-servers", bootstrap, "--input", topic, "--seconds=1.1")
    assert "pump-7 temperature: spike" in done.stderr

    consumer = Consumer({"bootstrap.servers": bootstrap, "group.id": topic})
    partitions = consumer.list_topics(topic, timeout=30).topics[topic].partitions
    ends = [consumer.get_watermark_offsets(TopicPartition(topic, p), 30)[1] for p in partitions]
    consumer.close()
    assert sum(ends) == (HISTORY_STEPS + 6) * len(SENSORS)
