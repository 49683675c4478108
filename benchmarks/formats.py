"""CPU time to read a record of each format, with the client's share through a real broker.

python -m benchmarks.formats
"""

import struct
import time
import uuid
from base64 import b64encode
from io import BytesIO

import fastavro
from confluent_kafka import Consumer, Message, Producer, TopicPartition
from google.protobuf.descriptor_pb2 import FileDescriptorProto
from google.protobuf.json_format import MessageToDict
from google.protobuf.message_factory import GetMessages
from msgspec.json import encode
from opentelemetry.proto.metrics.v1.metrics_pb2 import MetricsData

from benchmarks.timing import least_seconds
from oddwatch.consumers.formats import Decoder
from oddwatch.consumers.formats.settings import ReadingSettings
from oddwatch.consumers.formats.standards.sparkplug import payload_class
from tests.broker import any_broker
from tests.registry import Registry

KEYS = 1000
BATCH = 5000
FETCHED = 100_000
TYPES = {"id": "string", "ts": "long", "temp": "double", "rpm": "int"}
AVRO = {"type": "record", "name": "r", "fields": [{"name": n, "type": t} for n, t in TYPES.items()]}
CONNECT = {
    "type": "struct",
    "fields": [
        {"type": kind, "optional": False, "field": name}
        for name, kind in zip(TYPES, ("string", "int64", "double", "int32"), strict=True)
    ],
}


def formats(registry: Registry) -> dict:
    """Each format's settings, and how it writes a flat record."""
    framed = {"registry": {"url": registry.url}}
    avro_id, json_id = registry.add(AVRO), registry.add({}, schemaType="JSON")
    schema = fastavro.parse_schema(AVRO)

    def avro(r: dict) -> bytes:
        fastavro.schemaless_writer(stream := BytesIO(), schema, r)
        return avro_id + stream.getvalue()

    def data(r: dict) -> dict:
        return {"temp": r["temp"], "rpm": r["rpm"]}

    def dated(r: dict) -> dict:
        return r | {"ts": time.strftime("%d/%m/%Y %H:%M:%S", time.gmtime(r["ts"] // 1000))}

    file = FileDescriptorProto(name="r.proto", syntax="proto3")
    fields = file.message_type.add(name="R").field
    for number, (name, kind) in enumerate(zip(TYPES, (9, 3, 1, 5), strict=True), 1):
        fields.add(name=name, number=number, type=kind, label=1)
    compiled = b64encode(file.SerializeToString()).decode()
    proto_id = registry.add("message R {}", schemaType="PROTOBUF", serialized=compiled)
    proto = GetMessages([file])["R"]

    def spark(r: dict) -> bytes:
        metrics = [{"name": n.encode(), "datatype": 10, "double": v} for n, v in data(r).items()]
        return payload_class()(timestamp=r["ts"], metrics=metrics, seq=1).SerializeToString()

    def otlp(r: dict) -> MetricsData:
        point = {"time_unix_nano": r["ts"] * 10**6}
        metrics = [
            {"name": name, "gauge": {"data_points": [point | {"as_double": value}]}}
            for name, value in data(r).items()
        ]
        resource = {"attributes": [{"key": "service.name", "value": {"string_value": r["id"]}}]}
        return MetricsData(
            resource_metrics=[{"resource": resource, "scope_metrics": [{"metrics": metrics}]}]
        )

    line = "pump,host=gw1,id={id} temp={temp},rpm={rpm}i {ts}000000"
    return {
        "flat JSON": ({}, dict),
        "flat JSON, 31/01/2026": ({"time_format": "%d/%m/%Y %H:%M:%S"}, dated),
        "nested JSON": ({}, lambda r: {"dev": {"id": r["id"]}, "at": r["ts"], "data": data(r)}),
        "array of one": ({}, lambda r: [r]),
        "name and value": ({}, lambda r: {"id": r["id"], "metric": "t1", "value": r["temp"]}),
        "bare number": ({}, lambda r: r["temp"]),
        "Java Double": ({"format": "double"}, lambda r: struct.pack(">d", r["temp"])),
        "Telegraf JSON": (
            {},
            lambda r: {
                "name": "p",
                "tags": {"id": r["id"]},
                "fields": data(r),
                "timestamp": r["ts"],
            },
        ),
        "line protocol": ({"format": "line"}, lambda r: line.format(**r).encode()),
        "MQTT bridge": (
            {},
            lambda r: {"topic": r["id"], "payload": encode(data(r)).decode(), "timestamp": r["ts"]},
        ),
        "Connect envelope": ({}, lambda r: {"schema": CONNECT, "payload": r}),
        "registry Avro": (framed, avro),
        "registry JSON": (framed, lambda r: json_id + encode(r)),
        "inferred names": (
            {},
            lambda r: {"pompe": r["id"], "heure": r["ts"], "lot": "a"} | data(r),
        ),
        "CloudEvents": (
            {},
            lambda r: {"specversion": "1.0", "source": r["id"], "time": r["ts"], "data": data(r)},
        ),
        "SenML": (
            {},
            lambda r: [
                {"bn": r["id"], "bt": r["ts"] // 1000, "n": "temp", "v": r["temp"]},
                {"n": "rpm", "v": r["rpm"]},
            ],
        ),
        "OPC UA": (
            {},
            lambda r: {"DataSetWriterId": r["id"], "Payload": data(r), "SequenceNumber": 1},
        ),
        "registry Protobuf": (framed, lambda r: proto_id + b"\0" + proto(**r).SerializeToString()),
        "Sparkplug B": ({}, spark),
        "OTLP": ({}, lambda r: otlp(r).SerializeToString()),
        "OTLP JSON": ({}, lambda r: MessageToDict(otlp(r))),
    }


def fetch(address: str, records: list[tuple[str, bytes]]) -> tuple[list[Message], float]:
    """The first messages, and the CPU seconds that the client took for each of all."""
    topic, producer = f"formats-{uuid.uuid4().hex}", Producer({"bootstrap.servers": address})
    for key, value in records * (FETCHED // len(records)):
        producer.produce(topic, value, key, 0)
    producer.flush()
    options = {"bootstrap.servers": address, "group.id": topic, "fetch.queue.backoff.ms": 10}
    consumer = Consumer(options | {"enable.auto.offset.store": False})
    consumer.assign([TopicPartition(topic, 0, 0)])
    start = time.process_time()
    first = consumer.consume(BATCH, 60)
    for _ in range(FETCHED // BATCH - 1):
        assert len(consumer.consume(BATCH, 60)) == BATCH
    seconds = time.process_time() - start
    consumer.close()
    return first, seconds / FETCHED


def cost(address: str, settings: dict, write) -> tuple[float, float]:
    """Microseconds a record for the client and for the decoder."""
    records = []
    for n in range(BATCH):
        flat = {"id": f"p{n % KEYS}", "ts": 1767225600000 + n * 1000, "temp": n / 8, "rpm": n % 977}
        value = write(flat)
        records.append((flat["id"], value if isinstance(value, bytes) else encode(value)))
    messages, client = fetch(address, records)
    decoder = Decoder(ReadingSettings(**settings))
    assert len(decoder.decode(messages, 0.0).readings) == BATCH
    return client * 1e6, least_seconds(lambda: decoder.decode(messages, 0.0), 15) / BATCH * 1e6


def main() -> None:
    print("| Format | Client, µs | Decoder, µs | Both, µs | Ratio |\n|---|---|---|---|---|")
    flat = None
    with any_broker() as address, Registry() as registry:
        for name, (settings, write) in formats(registry).items():
            client, ours = cost(address, settings, write)
            both = client + ours
            flat = flat or both
            print(
                f"| {name} | {client:.2f} | {ours:.2f} | {both:.2f} | {both / flat:.1f} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
