"""Protobuf, Sparkplug B and OTLP, written by protoc's classes and OpenTelemetry's SDK."""

import json
from base64 import b64encode
from importlib.resources import files

import pytest
from confluent_kafka import Message
from google.protobuf import descriptor_pb2, json_format, message_factory
from grpc_tools import protoc
from hypothesis import given, settings
from hypothesis import strategies as st
from opentelemetry.exporter.otlp.proto.common.metrics_encoder import encode_metrics
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import InMemoryMetricReader
from opentelemetry.sdk.resources import Resource

from oddwatch.consumers.errors import SettingsError
from oddwatch.consumers.formats import Decoder
from oddwatch.consumers.formats.settings import ReadingSettings
from tests.registry import Registry
from tests.rows import NOW, decode, rows_of

T = 1767225600
SOURCES = {
    "place.proto": 'syntax = "proto3"; message Place { string room = 1; }',
    "reading.proto": """syntax = "proto3"; package plant;
        import "google/protobuf/timestamp.proto"; import "place.proto";
        message Other { int32 n = 1; }
        message Reading {
          enum Phase { IDLE = 0; BUSY = 1; }
          string sensor = 1; google.protobuf.Timestamp taken = 2; float temp = 3; int64 rpm = 4;
          optional double flow = 5; Phase phase = 6; Place place = 7; map<string, double> more = 8;
          Reading next = 9;
        }""",
    "sparkplug.proto": """syntax = "proto2"; package sp;
        message Payload { optional uint64 timestamp = 1; repeated Metric metrics = 2;
          optional uint64 seq = 3; }
        message Metric { optional string name = 1; optional uint64 alias = 2;
          optional uint32 datatype = 4; optional bool is_null = 7; optional Set properties = 9;
          optional uint32 int_value = 10; optional double double_value = 13;
          optional Payload template_value = 18; }
        message Set { repeated string keys = 1; repeated Value values = 2; }
        message Value { optional uint32 int_value = 3; }""",
}
READING = {"sensor": "p7", "taken": {"seconds": T}, "temp": 21.3, "phase": 1, "more": {"x": 2}}
ROW = ("p7", T, [("more.x", 2), ("rpm", 0), ("temp", 21.3)])


@pytest.fixture(scope="module")
def compiled(tmp_path_factory):
    """The descriptor set's path, its files by name, and the classes."""
    folder = tmp_path_factory.mktemp("proto")
    for name, text in SOURCES.items():
        (folder / name).write_text(text)
    paths = [f"-I{folder}", f"-I{files('grpc_tools') / '_proto'}", f"-o{folder / 'set'}"]
    assert not protoc.main(["", *paths, "--include_imports", "sparkplug.proto", "reading.proto"])
    found = descriptor_pb2.FileDescriptorSet.FromString((folder / "set").read_bytes()).file
    return (
        str(folder / "set"),
        {each.name: each for each in found},
        message_factory.GetMessages(found),
    )


def test_a_descriptor_file_and_a_zero_that_is_not_sent(compiled):
    path, _, classes = compiled
    body = classes["plant.Reading"](**READING).SerializeToString()
    values = [body, b"\0\0\0\0\7\2\2" + body, b"\xff"]
    result = decode(values, protobuf_file=path, protobuf_message="Reading")
    assert rows_of(result.readings) == [ROW] * 2 and result.rejects[0][:2] == (2, "malformed")
    with pytest.raises(SettingsError, match=r"one of plant\.Other, plant\.Reading"):
        decode(values, protobuf_file=path)
    with pytest.raises(SettingsError, match="--include_imports"):
        decode(values, protobuf_file=__file__)


def test_a_registrys_schema_with_a_reference(compiled):
    _, found, classes = compiled

    def add(name, **more):
        serialized = b64encode(found[name].SerializeToString()).decode()
        return registry.add(
            SOURCES[name], name, schemaType="PROTOBUF", serialized=serialized, **more
        )

    deep = READING
    for _ in range(20):
        deep = READING | {"next": deep}
    with Registry() as registry:
        add("place.proto")
        reference = {"name": "place.proto", "subject": "place.proto", "version": 1}
        prefix = add("reading.proto", references=[reference])
        bodies = [classes["plant.Reading"](**each).SerializeToString() for each in (READING, deep)]
        values = [prefix + b"\2\2" + body for body in bodies] + [prefix + b"\2\x08"]
        result = decode(values, registry={"url": registry.url})
    assert rows_of(result.readings) == [ROW]
    assert [reject.code for reject in result.rejects] == ["too_large", "malformed"]


@pytest.fixture
def spark(compiled):
    def message(kind, second, *metrics):
        payload = compiled[2]["sp.Payload"](timestamp=(T + second) * 1000, metrics=metrics, seq=1)
        return Message(key=f"spBv1.0/g/{kind}/n/d".encode(), value=payload.SerializeToString())

    return message


def test_sparkplugs_aliases_follow_its_births(spark):
    def birth(second, *names):
        metrics = [
            {"name": n, "alias": at, "datatype": 2, "int_value": 1} for at, n in enumerate(names)
        ]
        return spark("DBIRTH", second, *metrics, {"name": "bdSeq", "int_value": 3})

    bad = {"keys": ["Quality"], "values": [{"int_value": 0}]}
    inner = {"metrics": [{"name": "rpm", "double_value": 9}]}
    batch = [
        spark("DDATA", 1, {"alias": 0, "int_value": 2**32 - 5}),  # overtook its birth
        birth(0, "temp", "flow"),
        birth(2, "flow", "temp"),
        spark("DDATA", 3, {"alias": 0, "int_value": 7}, {"alias": 1, "is_null": True}),
        spark("DDATA", 4, {"alias": 1, "int_value": 0, "properties": bad}),
        spark("DDATA", 5, {"name": "motor", "template_value": inner}),
        spark("DCMD", 6, {"alias": 0, "int_value": 99}),
        spark("DDATA", 7, {"alias": 9, "int_value": 1}),
    ]
    decoder = Decoder(ReadingSettings())
    for _ in range(2):  # as after an aborted transaction
        result = decoder.decode(batch, NOW)
        both = [("flow", 1), ("temp", 1)]
        expected = {1: [("temp", -5)], 0: both, 2: both, 3: [("flow", 7)], 5: [("motor/rpm", 9)]}
        key = "spBv1.0/g/DDATA/n/d"
        assert rows_of(result.readings) == [(key, T + n, cells) for n, cells in expected.items()]
        assert [skip.code for skip in result.skips] == ["bad_quality", "notice"]
        assert "alias 9" in result.rejects[0].reason


@pytest.fixture(scope="module")
def export():
    reader = InMemoryMetricReader()
    resource = Resource({"service.name": "pumps", "host.name": "a", "service.version": "2"})
    meter = (provider := MeterProvider([reader], resource)).get_meter("m")
    gauge = meter.create_gauge("temp")
    gauge.set(21.5, {"sensor": "p7"})
    gauge.set(0, {"sensor": 8})
    meter.create_counter("starts").add(3, {"sensor": "p7"})
    meter.create_histogram("wait").record(0.5)
    request = encode_metrics(reader.get_metrics_data())
    provider.shutdown()
    return request


def test_otlp_gives_the_same_in_both_encodings(export):
    text = json_format.MessageToJson(export, use_integers_for_enums=True).encode()
    binary, plain = (
        rows_of(decode([each]).readings) for each in (export.SerializeToString(), text)
    )
    assert binary == plain and all(time > T for _, time, _ in binary)
    assert {(key, *cell) for key, _, cells in binary for cell in cells} == {
        ("pumps,host.name=a,sensor=p7", "temp", 21.5),
        ("pumps,host.name=a,sensor=p7", "starts", 3),
        ("pumps,host.name=a,sensor=8", "temp", 0),
        ("pumps,host.name=a", "wait.count", 1),
        ("pumps,host.name=a", "wait.sum", 0.5),
    }


def test_no_damage_stops_a_parser_or_loses_a_record(compiled, export, spark):
    path, _, classes = compiled
    birth = spark("DBIRTH", 0, {"name": "t", "alias": 1, "datatype": 3, "int_value": 1}).value()
    text = json.dumps(json_format.MessageToDict(export)).encode()
    by_file = {"protobuf_file": path, "protobuf_message": "Reading"}
    sound = [(birth, {}), (export.SerializeToString(), {}), (text, {})]
    sound.append((classes["plant.Reading"](**READING).SerializeToString(), by_file))
    decoders = [(value, Decoder(ReadingSettings(**options))) for value, options in sound]

    @settings(max_examples=500, derandomize=True, deadline=None)
    @given(st.sampled_from(decoders), st.floats(0, 1), st.binary(max_size=4), st.integers(0, 4))
    def check(chosen, place, middle, gone):
        value, decoder = chosen
        at = int(place * len(value))
        values = [value[:at] + middle + value[at + gone :], value]
        result = decoder.decode([Message(key=b"k", value=each) for each in values], NOW)
        others = [each.index for each in result.rejects + result.skips]
        assert {*result.sources, *others} == {0, 1} and 1 not in others

    check()
