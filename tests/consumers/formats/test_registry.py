import logging
import uuid
from datetime import UTC, datetime
from decimal import Decimal
from io import BytesIO
from json import dumps

import fastavro
import pytest
from confluent_kafka import Message
from confluent_kafka.schema_registry import SchemaRegistryClient, header_schema_id_serializer
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.serialization import MessageField, SerializationContext
from hypothesis import given, settings
from hypothesis import strategies as st

from oddwatch.consumers.formats import Decoder, Unavailable
from oddwatch.consumers.formats.settings import ReadingSettings
from tests.registry import Registry
from tests.rows import NOW, rows_of


def record(name, **fields):
    return {
        "type": "record",
        "name": name,
        "fields": [{"name": n, "type": t} for n, t in fields.items()],
    }


def body(schema, value):
    fastavro.schemaless_writer(stream := BytesIO(), schema, value)
    return stream.getvalue()


SCHEMA = record(
    "Reading",
    id="string",
    ts={"type": "long", "logicalType": "timestamp-millis"},
    temp=["null", "double"],
    flow={"type": "bytes", "logicalType": "decimal", "precision": 6, "scale": 2},
    on="boolean",
    extra={"type": "map", "values": {"type": "array", "items": ["null", "int"]}},
)
VALUE = {"id": "p7", "ts": datetime(2026, 1, 1, tzinfo=UTC), "temp": 21.5, "on": True, "extra": {}}
VALUE["flow"] = Decimal("-1.25")
BODY = body(SCHEMA, VALUE)
ROW = ("p7", 1767225600, [("flow", -1.25), ("on", 1), ("temp", 21.5)])


@pytest.fixture
def registry():
    with Registry() as server:
        yield server


def reader(url):
    decoder = Decoder(ReadingSettings(registry={"url": url}))
    return lambda *values: decoder.decode(
        [Message(value=value) if isinstance(value, bytes) else value for value in values], NOW
    )


@pytest.mark.parametrize("config", [{}, {"schema.id.serializer": header_schema_id_serializer}])
def test_what_confluents_serializer_writes_is_read(registry, config):
    config = config | {"subject.name.strategy": lambda *_: "t-value"}
    write = AvroSerializer(SchemaRegistryClient({"url": registry.url}), dumps(SCHEMA), conf=config)
    context = SerializationContext("t", MessageField.VALUE, [])
    message = Message(value=write(VALUE, context), headers=context.headers)
    read, lookups = reader(registry.url), registry.lookups
    assert rows_of(read(message, message).readings) + rows_of(read(message).readings) == [ROW] * 3
    assert registry.lookups == lookups + 1


def test_json_schema_keys_references_and_plain_json_share_a_topic(registry):
    inner = record("Inner", v="int")
    registry.add(inner, "inner")
    references = [{"name": "Inner", "subject": "inner", "version": 1}]
    outer = registry.add(record("Outer", data="Inner"), references=references)
    key = registry.add('"string"') + body("string", "p7")
    decoded = reader(registry.url)(
        Message(value=outer + body(inner, {"v": 1}), key=key),
        registry.add({"type": "object"}, schemaType="JSON") + b'{"id": "p8", "v": 2}',
        b"\1" + uuid.UUID(int=4).bytes + b'{"id": "p9", "v": 3}',
        b'{"id": "p10", "v": 4}',
    )
    assert [(key, *cells) for key, _, cells in rows_of(decoded.readings)] == [
        ("p7", ("data.v", 1)),
        ("p8", ("v", 2)),
        ("p9", ("v", 3)),
        ("p10", ("v", 4)),
    ]


@pytest.mark.parametrize("trouble", ["hang up", 401, 403, 404, 429, 500, 200])
def test_a_registry_in_trouble_rejects_nothing(registry, trouble):
    read, value = reader(registry.url), registry.add(SCHEMA) + BODY
    registry.trouble = trouble
    with pytest.raises(Unavailable):
        read(value)
    registry.trouble = None
    assert rows_of(read(value).readings) == [ROW]


def test_a_password_is_used_and_never_shown(caplog):
    caplog.set_level(logging.DEBUG)
    with Registry("me:hunter2") as registry:
        value = registry.add(SCHEMA) + BODY
        assert not reader(registry.url.replace("//", "//me:hunter2@"))(value).rejects
        with pytest.raises(Unavailable, match="401") as error:
            reader(registry.url.replace("//", "//me:hunter3@"))(value)
    assert "hunter" not in caplog.text + str(error.value)


def test_an_unknown_schema_is_rejected_until_it_is_registered(registry):
    read, value = reader(registry.url), b"\0\0\0\0\1" + BODY
    assert [reject.code for reject in read(value, value).rejects] == ["no_schema"] * 2
    assert registry.lookups == 1
    registry.add(SCHEMA)
    assert rows_of(read(value).readings) == [ROW]


@pytest.mark.parametrize(
    ("schema", "extra", "data", "words"),
    [
        ("message M {}", {"schemaType": "PROTOBUF"}, b"\0", "PROTOBUF"),
        ("{", {}, b"", "invalid"),
        (SCHEMA, {}, BODY[:-3], "does not fit"),
        (SCHEMA, {}, BODY + b"x", "longer"),
        (record("Loop", next=["null", "Loop"]), {}, b"\2" * 1_000_000, "recursive"),
        ({"type": "array", "items": "null"}, {}, body("long", 2**60), "no bytes"),
    ],
    ids=range(6),
)
def test_a_bad_schema_or_body_costs_only_its_record(registry, schema, extra, data, words):
    good = registry.add(SCHEMA) + BODY
    decoded = reader(registry.url)(good, registry.add(schema, **extra) + data, good)
    assert rows_of(decoded.readings) == [ROW] * 2
    assert words in decoded.rejects[0].reason


def test_no_body_harms_its_neighbours(registry):
    read, prefix = reader(registry.url), registry.add(SCHEMA)

    @settings(max_examples=300, derandomize=True, deadline=None)
    @given(st.integers(0, len(BODY)), st.binary(max_size=12), st.integers(0, len(BODY)))
    def check(end, middle, start):
        decoded = read(prefix + BODY[:end] + middle + BODY[start:], prefix + BODY)
        assert rows_of(decoded.readings)[-1] == ROW
        assert len(decoded.readings) + len(decoded.rejects) == 2

    check()


def test_a_stray_byte_costs_one_record_where_the_registry_knows_no_guids(registry):
    read, stray, registry.has_guids = reader(registry.url), b"\1" + bytes(20), False
    decoded = read(stray, registry.add(SCHEMA) + BODY)
    assert rows_of(decoded.readings) == [ROW] and decoded.rejects[0].code == "no_schema"
    registry.trouble = 404
    with pytest.raises(Unavailable, match=registry.url):
        read(stray)


def test_what_is_wrong_with_an_unwatched_field_costs_no_record(registry):
    millis = {"type": "long", "logicalType": "timestamp-millis"}
    day = {"type": "int", "connect.name": "io.debezium.time.Date"}
    schema = record("R", id="string", ts=millis, v="int", ref="string", until="long", day=day)
    data = body(schema, {"id": "p7", "ts": 5000, "v": 1, "ref": "", "until": 2**62, "day": 9})
    schema["fields"][0]["default"] = None
    schema["fields"][3]["type"] = {"type": "string", "logicalType": "uuid"}
    schema["fields"][4]["type"] = millis
    assert rows_of(reader(registry.url)(registry.add(schema) + data).readings) == [
        ("p7", 5, [("v", 1)])
    ]
