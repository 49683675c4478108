"""Post each new incident to a webhook, as JSON.

python examples/subscribe.py localhost:9092 oddwatch.anomalies https://alerts.example/hook
"""

import json
import sys
import urllib.request

from confluent_kafka import Consumer, KafkaException

servers, topic, webhook = sys.argv[1:]
consumer = Consumer(
    {
        "bootstrap.servers": servers,
        "group.id": f"{topic}.webhook",
        "isolation.level": "read_committed",  # or a worker's crash could show an event twice
        "auto.offset.reset": "earliest",
        "enable.auto.commit": False,
    }
)
consumer.subscribe([topic])
try:
    while True:
        message = consumer.poll(1.0)
        if message is None:
            continue
        if message.error():
            raise KafkaException(message.error())
        event = json.loads(message.value())
        if event["status"] == "open":
            headers = {"Content-Type": "application/json", "Idempotency-Key": event["id"]}
            request = urllib.request.Request(webhook, message.value(), headers)
            urllib.request.urlopen(request, timeout=10).close()
        consumer.commit(message, asynchronous=False)  # only now, so that a failure loses nothing
except KeyboardInterrupt:
    pass
finally:
    consumer.close()
