import json
import subprocess
import uuid

from confluent_kafka import Consumer, TopicPartition

from oddwatch.demo.plant import HISTORY_STEPS, SENSORS
from tests.commands import COMMAND, ROOT, oddwatch


def test_the_demo_reports_its_first_faults_as_json_lines(monkeypatch):
    # The demo must never follow the user's settings to a real cluster.
    monkeypatch.setenv("ODDWATCH_BOOTSTRAP_SERVERS", "")
    command, pipe = [*COMMAND, "demo", "--seconds", "200"], subprocess.PIPE
    found = {}
    with subprocess.Popen(command, cwd=ROOT, stdout=pipe, stderr=pipe, text=True) as demo:
        try:
            # A machine that stalls makes every sensor silent, and keys have no order among them.
            events = (e for e in map(json.loads, demo.stdout) if e["kind"] != "silent")
            opened = ((e["time"], e["key"]) for e in events if e["status"] == "open")
            for time, key in opened:
                found.setdefault(key, time)
                if {"pump-7", "boiler-2"} <= found.keys():
                    break
        finally:
            demo.terminate()
        words = demo.communicate(timeout=120)[1]
    assert sorted(found, key=found.get)[:2] == ["pump-7", "boiler-2"]
    assert demo.returncode == 0 and "Traceback" not in words
    assert "Kafka is at 127.0.0.1:" in words


def test_the_demo_ends_by_itself():
    assert "0 faults planted" in oddwatch("demo", "--seconds", "0.5")[1]


def test_the_plant_can_feed_a_real_broker(bootstrap):
    topic = f"plant-{uuid.uuid4().hex}"
    _, words = oddwatch(
        "simulate", "--bootstrap-servers", bootstrap, "--input", topic, "--seconds=1.1"
    )
    assert "pump-7 temperature: spike" in words

    consumer = Consumer({"bootstrap.servers": bootstrap, "group.id": topic})
    partitions = consumer.list_topics(topic, timeout=30).topics[topic].partitions
    ends = [consumer.get_watermark_offsets(TopicPartition(topic, p), 30)[1] for p in partitions]
    consumer.close()
    assert sum(ends) == (HISTORY_STEPS + 6) * len(SENSORS)
