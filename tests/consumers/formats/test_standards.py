"""Messages that say themselves what their parts mean."""

import json
import os
from base64 import b64encode
from pathlib import Path

import pytest
from confluent_kafka import Message

from tests.rows import NOW, decode, rows_of

T = 1767225600
ISO = "2026-01-01T00:00:00Z"
CASES = Path(os.environ.get("ODDWATCH_DATA", "data")).parent / "cases"


def decoded(value):
    return decode([json.dumps(value).encode()])


def writer(name, payload, **more):
    return {"DataSetWriterId": name, "SequenceNumber": 4, "Payload": payload} | more


EVENT = {"specversion": "1.0", "id": "e1", "source": "/plant", "type": "t", "time": ISO, "rate": 5}
STANDARDS = {
    "OPC UA": (
        {
            "MessageId": "9",
            "MessageType": "ua-data",
            "PublisherId": "edge",
            "Messages": [
                writer(1, {"Temp": {"Value": 2}, "Id": 3}, Timestamp=ISO, Status=0x40000000),
                writer(2, {"A": {"Value": {"Type": 11, "Body": 4}, "SourceTimestamp": ISO}}),
                writer(3, {"B": {"Value": 0, "Status": {"Code": 0x80050000}}, "C": True}),
                writer(4, {"D": 1}, Status=0x80000000),
                {"DataSetWriterId": 5, "MessageType": "ua-keepalive"},
            ],
        },
        [
            ("edge/1", T, [("Temp", 2), ("value.Id", 3)]),
            ("edge/2", T, [("A", 4)]),
            ("edge/3", NOW, [("C", 1)]),
        ],
    ),
    "OPC UA without its header": ([writer("oven", {"T": 1})], [("oven", NOW, [("T", 1)])]),
    "SenML": (
        [
            {"bn": "urn:dev:a:", "bt": T, "bv": 10, "bver": 10, "n": "volts", "u": "V", "v": 1},
            {"n": "amps", "t": -5, "v": 2},
            {"n": "open", "vb": True},
            {"bn": "urn:dev:b", "bt": 0, "bv": 0, "u": "Cel", "t": -60, "v": 3},
        ],
        [
            ("urn:dev:a", T, [("open", 1), ("volts", 11)]),
            ("urn:dev:a", T - 5, [("amps", 12)]),
            ("urn:dev:b", NOW - 60, [("Cel", 3)]),
        ],
    ),
    "CloudEvents": (EVENT | {"subject": "p7", "data": {"v": 1}}, [("/plant/p7", T, [("v", 1)])]),
    "CloudEvents in base64": (
        EVENT | {"data_base64": b64encode(b'{"sensor": "p7", "v": 1}').decode()},
        [("/plant/p7", T, [("v", 1)])],
    ),
    "collectd": (
        [{"values": [1, 2], "dsnames": ["rx", "tx"], "time": T, "host": "a", "plugin": "net"}],
        [("net,host=a", T, [("rx", 1), ("tx", 2)])],
    ),
}


@pytest.mark.parametrize("name", STANDARDS)
def test_a_standard_needs_no_settings(name):
    value, rows = STANDARDS[name]
    result = decoded(value)
    assert (rows_of(result.readings), result.rejects) == (rows, [])


def test_settings_that_reach_into_a_standard_by_its_paths_still_do():
    event = EVENT | {"subject": "p7", "data": {"v": 1}}
    result = decode([json.dumps(event).encode()], key=("subject",), fields=("data",))
    assert rows_of(result.readings) == [("p7", T, [("data.v", 1)])]


def test_cloudevents_in_binary_mode_are_known_by_their_headers():
    def event(n):
        headers = {"ce_id": str(n), "ce_source": f"/p{n % 2}", "ce_time": f"{ISO[:17]}0{n}Z"}
        return Message(value=b'{"v": 1.5}', headers=[(k, v.encode()) for k, v in headers.items()])

    rows = rows_of(decode(list(map(event, range(10)))).readings)
    assert rows == [(f"/p{n % 2}", T + n, [("v", 1.5)]) for n in range(10)]


def test_a_tag_with_a_backslash_as_telegraf_writes_it():
    lines = [rb"m,a=x\\,y v=1", rb"m,a=x\\ y,b=c v=1"]
    assert decode(lines, format="line").readings.keys == [r"m,a=x\\\,y", r"m,a=x\\\ y,b=c"]


def test_connects_times_and_decimals_are_what_they_stand_for():
    def field(name, kind, logical=None, **more):
        return {"field": name, "type": kind, "name": logical} | more

    decimal = [field("scale", "int32"), field("value", "bytes")]
    fields = [
        field("date", "int32", "io.debezium.time.Date"),
        field("time", "int64", "io.debezium.time.MicroTime"),
        field("made", "int32", "org.apache.kafka.connect.data.Date"),
        field("temp", "struct", "io.debezium.data.VariableScaleDecimal", fields=decimal),
    ]
    row = {
        "id": "a",
        "date": 20454,
        "time": 5_000_000,
        "made": 9,
        "temp": {"scale": 1, "value": "ANc="},
    }
    envelope = {"schema": {"type": "struct", "fields": fields}, "payload": row}
    assert rows_of(decoded(envelope).readings) == [("a", T + 5, [("temp", 21.5)])]


@pytest.mark.skipif(not CASES.exists(), reason="needs the cases beside ODDWATCH_DATA")
@pytest.mark.parametrize(
    ("topic", "first", "skips"),
    [
        ("a", ("p7", T + 1.5, [("hum", 40.25), ("rpm", 900), ("temp", 21.5)]), 0),
        ("b", ("7", T + 2, [("value", 21.75)]), 0),
        ("c", ("p7", T + 3, [("temp", 21.5)]), 2),
        ("d", ("p7", T + 43201, [("temp", 21.5)]), 0),
    ],
)
def test_what_debezium_wrote(topic, first, skips):
    lines = [line.split(b"\t") for line in (CASES / "debezium.tsv").read_bytes().splitlines()]
    own = [(key, value) for name, key, value in lines if name.decode().endswith(topic)]
    result = decode([Message(key=k, value=None if v == b"null" else v) for k, v in own])
    assert rows_of(result.readings)[0] == first and set(result.readings.keys) == {first[0]}
    assert (len(result.skips), result.rejects) == (skips, [])


@pytest.mark.skipif(not CASES.exists(), reason="needs the cases beside ODDWATCH_DATA")
@pytest.mark.parametrize("name", ["sparkplug.pb", "sparkplug.json"])
def test_what_eclipse_tahu_wrote(name):
    result = decode([Message(key=b"edge", value=(CASES / name).read_bytes())])
    assert rows_of(result.readings) == [
        ("edge", T, [("temp", 21.5)]),
        ("edge", 1798906251.806, [("rpm", 900)]),
    ]


@pytest.mark.parametrize(
    ("value", "rows"),
    [
        (
            [{"bn": "a/", "bt": T, "bv": 5}, {"n": "kw", "v": 1, "s": 9, "l": "[]"}],
            [("a", T, [("kw", 6), ("kw.sum", 9)])],
        ),
        ([{"bn": "a:", "n": "kwh", "s": 2, "bs": 1, "own": 7}], [("a", NOW, [("kwh", 3)])]),
        (
            {"MessageType": "ua-data", "PublisherId": "e", "Messages": [{"Temp": 2}]},
            [("e", NOW, [("Temp", 2)])],
        ),
        (
            writer(
                1,
                {"A": {"Value": "7", "SourceTimestamp": ISO, "SourcePicoSeconds": 5}},
                Timestamp="0001-01-01T00:00:00Z",
            ),
            [("1", T, [("A", 7)])],
        ),
        (
            {
                "topic": "spBv1.0/g/NDATA/e",
                "payload": {
                    "timestamp": f"{T}000",
                    "seq": "3",
                    "metrics": [{"name": "t", "datatype": 3, "intValue": 2**32 - 2}],
                },
            },
            [("spBv1.0/g/NDATA/e", T, [("t", -2)])],
        ),
    ],
)
def test_what_the_specifications_leave_optional(value, rows):
    result = decoded(value)
    assert (rows_of(result.readings), result.rejects) == (rows, [])


def test_a_senml_label_that_must_be_understood_is_refused():
    assert "'scale_'" in decoded([{"bn": "a", "v": 1, "scale_": 10}]).rejects[0].reason


@pytest.mark.parametrize(
    "value", [EVENT, {"table": "t", "type": "delete", "data": {"id": "a", "v": 1}}]
)
def test_a_message_with_no_reading_by_design_is_skipped(value):
    result = decoded(value)
    assert (len(result.readings), len(result.skips), result.rejects) == (0, 1, [])
