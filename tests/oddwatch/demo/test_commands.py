import uuid

from confluent_kafka import Consumer, TopicPartition

from oddwatch.demo.plant import HISTORY_STEPS, SENSORS
from tests.commands import events_in, oddwatch


def test_the_demo_reports_its_first_faults_as_json_lines(monkeypatch):
    # The demo must never follow the user's settings to a real cluster.
    monkeypatch.setenv("ODDWATCH_BOOTSTRAP_SERVERS", "")
    output, words = oddwatch("demo", "--seconds", "14")
    events = events_in(output)
    assert [e["key"] for e in events if e["status"] == "open"][:2] == ["pump-7", "boiler-2"]
    assert "Kafka is at 127.0.0.1:" in words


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
