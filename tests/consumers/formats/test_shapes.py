import json
import struct
from base64 import b64encode

import pytest
from confluent_kafka import Message

from tests.rows import NOW, decode, rows_of

T = 1767225600
TEMP = [("temp", 21.5)]
BOTH = [("rpm", 900), ("temp", 21.5)]
POINT = {"name": "pump", "tags": {"id": "p7", "host": "gw1"}, "fields": dict(BOTH), "timestamp": T}
SERIES = "pump,host=gw1,id=p7"
LINE = {"format": "line"}
DECIMAL = {
    "type": "bytes",
    "name": "org.apache.kafka.connect.data.Decimal",
    "parameters": {"scale": "2"},
}


def envelope(payload, *fields):
    return {"schema": {"type": "struct", "fields": list(fields)}, "payload": payload}


def as_bytes(value):
    return value if value is None or isinstance(value, bytes) else json.dumps(value).encode()


def read(value, kafka_key=b"gw1", /, **settings):
    decoded = decode([Message(value=as_bytes(value), key=as_bytes(kafka_key))], **settings)
    assert not decoded.rejects
    return rows_of(decoded.readings)


SHAPES = {
    "nested": (
        {"dev": {"id": "p7"}, "at": "2026-01-01T00:00:00Z", "data": {"temp": {"v": 21.5}}},
        [("p7", T, [("data.temp.v", 21.5)])],
    ),
    "an id that may not be the sensor's": (
        {"site": {"id": 4}, "temp": 21.5},
        [("gw1/4", NOW, TEMP)],
    ),
    "tags": (
        {"metric": "temp", "timestamp": T, "value": 21.5, "tags": {"room": "7"}},
        [("gw1/room=7", T, TEMP)],
    ),
    "MQTT": (
        {"topic": "plant/p7/temp", "payload": '{"v":21.5}', "timestamp": T * 1000},
        [("plant/p7/temp", T, [("v", 21.5)])],
    ),
    "EMQX": (
        {"id": "0005F", "clientid": "c", "qos": 1, "topic": "p7/t", "payload": "21.5", "ts": T},
        [("p7/t", T, [("value", 21.5)])],
    ),
    "MQTT with one topic for all": (
        {"topic": "up", "payload": json.dumps({"id": "p7", "ts": T, "temp": 21.5}), "ts": T + 9},
        [("up/p7", T, TEMP)],
    ),
    "JSON in a string": (
        {"id": "p7", "payload": '{"temp":21.5}'},
        [("p7", NOW, [("payload.temp", 21.5)])],
    ),
    "Telegraf": (POINT, [(SERIES, T, BOTH)]),
    "Telegraf batch": ({"metrics": [POINT] * 2}, [(SERIES, T, BOTH)] * 2),
    "Telegraf fields with our names": (
        POINT | {"fields": {"id": 3, "time": 0.5}},
        [(SERIES, T, [("value.id", 3), ("value.time", 0.5)])],
    ),
    "array": (
        [{"id": "p7", "t": T * 1000, "temp": 21.5}, {"id": "p8", "t": 21.5}],
        [("p7", T, TEMP), ("p8", NOW, [("t", 21.5)])],
    ),
    "lines of JSON": (
        b'{"id":"a","temp":21.5}\n{"id":"b","temp":21.5}',
        [(k, NOW, TEMP) for k in "ab"],
    ),
    "array under a field": (
        {"device": "d", "ts": T, "volts": 3, "readings": [{"id": 1, "temp": 21.5}, {"rpm": 9}]},
        [("d", T, [("volts", 3)]), ("d/1", T, TEMP), ("d", T, [("rpm", 9)])],
    ),
    "one metric's history": (
        {"device": "d", "metric": "temp", "values": [{"t": T, "v": 21.5}]},
        [("d", T, TEMP)],
    ),
    "name and value": ({"device": "p7", "metric": "temp", "value": 21.5}, [("p7", NOW, TEMP)]),
    "two names": (
        {"id": "p7", "measurement": "cpu", "field": "idle", "value": 1},
        [("p7", NOW, [("cpu.idle", 1)])],
    ),
    "a numbered name": ({"id": "p7", "channel": 3, "value": 1}, [("p7", NOW, [("channel.3", 1)])]),
    "a name and statistics": (
        {"id": "p7", "type": "temp", "v": 2, "max": 3, "volts": 9},
        [("p7", NOW, [("temp", 2), ("temp.max", 3), ("volts", 9)])],
    ),
    "a metric with no value": (
        {"id": "p7", "metric": "shake", "parameter": 1.5, "value": {"x": 2}},
        [("p7", NOW, [("parameter@shake", 1.5), ("value.x@shake", 2)])],
    ),
    "boxed cells": (
        {"sensor": {"string": "p7"}, "ts": {"seconds": T, "nanos": 5}, "temp": 21.5},
        [("p7", T, TEMP)],
    ),
    "bare number": (b"21.5", [("gw1", NOW, [("value", 21.5)])]),
    "eight bytes of text": (b"+21.5000", [("gw1", NOW, [("value", 21.5)])]),
    "a byte-order mark": (b'\xef\xbb\xbf{"temp":21.5}', [("gw1", NOW, TEMP)]),
    "bare switch": (b"ON", [("gw1", NOW, [("value.on", 1)])]),
    "truths": (
        {"id": "a", "x": False, "y": "TRUE", "temp": "off"},
        [("a", NOW, [("temp.on", 0), ("x", 0), ("y", 1)])],
    ),
    "Connect": (envelope({"id": "p7", "ts": T * 1000, "temp": 21.5}), [("p7", T, TEMP)]),
    "Connect decimal": (
        envelope(
            {"id": "p7", "temp": b64encode((-2150).to_bytes(2, signed=True)).decode()},
            DECIMAL | {"field": "temp"},
        ),
        [("p7", NOW, [("temp", -21.5)])],
    ),
    "Connect decimals in lists and maps": (
        {
            "schema": {"type": "array", "items": {"type": "map", "values": DECIMAL}},
            "payload": [{"temp": "CGY="}],
        },
        [("gw1", NOW, TEMP)],
    ),
    "Connect bytes": (
        {"schema": {"type": "bytes"}, "payload": b64encode(b'{"temp":21.5}').decode()},
        [("gw1", NOW, TEMP)],
    ),
    "Debezium": (
        envelope({"op": "c", "source": {"lsn": 5}, "after": {"device": "p7", "temp": 21.5}}),
        [("p7", NOW, TEMP)],
    ),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_a_shape_that_describes_itself_needs_no_settings(shape):
    value, rows = SHAPES[shape]
    assert read(value) == rows


def test_all_shapes_can_share_a_topic():
    messages = [Message(value=as_bytes(value), key=b"gw1") for value, _ in SHAPES.values()]
    assert rows_of(decode(messages).readings) == [r for _, rows in SHAPES.values() for r in rows]


@pytest.mark.parametrize(
    ("value", "settings", "row"),
    [
        (POINT, {"key": ("name", "tags.id"), "fields": ("fields.temp",)}, ("pump/p7", T, TEMP)),
        (POINT, {"key": ("id",), "time": "timestamp", "ignore": ("rpm",)}, ("p7", T, TEMP)),
        (b"pump,id=p7 temp=21.5 1767225600", LINE | {"key": ("id",)}, ("p7", T, TEMP)),
        (b'pump unit="p7",temp=21.5', LINE | {"key": ("unit",)}, ("p7", NOW, TEMP)),
        (envelope({"u": "p7", "temp": 21.5}), {"key": ("payload.u",)}, ("p7", NOW, TEMP)),
        ({"topic": "a/b", "payload": '{"temp":21.5}'}, {"key": ("topic",)}, ("a/b", NOW, TEMP)),
        ({"port": 2, "temp": 21.5}, {"key": ("@key", "port")}, ("gw1/2", NOW, TEMP)),
        ({"a": {"b": [{"id": "p7", "temp": 21.5}]}}, {"batch": "a.b"}, ("p7", NOW, TEMP)),
        (
            {"at": T, "gw": "g", "data": [{"n": 7, "temp": 21.5}]},
            {"key": ("gw", "n"), "time": "at"},
            ("g/7", T, TEMP),
        ),
        ({"what": "temp", "x": 21.5}, {"metric": "what", "value": "x"}, ("gw1", NOW, TEMP)),
        ({"b": '{"id":7,"v":1}'}, {"unpack": "b", "key": ("b.id",)}, ("7", NOW, [("b.v", 1)])),
        (struct.pack(">d", 21.5), {"format": "double", "value": "temp"}, ("gw1", NOW, TEMP)),
    ],
)
def test_settings_reach_into_every_shape(value, settings, row):
    assert read(value, **settings) == [row]


@pytest.mark.parametrize(
    ("key", "name"), [("p7", "p7"), (7, "7"), ({"id": 7}, "7"), ({"site": "a", "id": 7}, "a/7")]
)
def test_a_key_in_an_envelope_gives_its_payload(key, name):
    assert read(envelope({"temp": 21.5}), envelope(key)) == [(name, NOW, TEMP)]


def test_an_envelope_around_a_null_key_names_no_sensor():
    message = Message(value=b"1", key=as_bytes(envelope(None)))
    assert decode([message]).rejects[0].code == "no_key"


def test_line_protocol_gives_what_telegrafs_json_does():
    line = b"pump,id=p7,host=gw1 temp=21.5,rpm=900i 1767225600000000000\n"
    assert read(line, **LINE) == read(POINT)


def test_line_protocol_escapes_strings_and_comments():
    text = (
        b"# a comment\r\n"
        rb'my\ pump,a\=b=c\,d\ e oil\ temp=-1.5e1,note="x=1, \"y\"' b'\nz",n=7u,up=T,down=false\r\n'
        b"\n"
        b'status only="words"\n'
        b"pump v=1  1767225600000\n"
    )  # fmt: skip
    assert read(text, **LINE) == [
        (r"my\ pump,a\=b=c\,d\ e", NOW, [("down", 0), ("n", 7), ("oil temp", -15), ("up", 1)]),
        ("pump", T, [("v", 1)]),
    ]


def test_no_two_series_share_a_key():
    points = [
        POINT | {"name": name, "tags": tags}
        for name in ("a", "a,b=c", "a\\")
        for tags in ({}, {"b": "c"}, {"c": "b"}, {"b": "c,d=e"}, {"b": "c", "d": "e"}, {"b": "c\\"})
    ]
    assert len({key for key, _, _ in read(points)}) == len(points)


@pytest.mark.parametrize(
    ("value", "settings"),
    [
        ([{"id": "a", "v": 1}, {"id": "b", "ts": "noon", "v": 1}, {"id": "c", "v": 1}], {}),
        (b"a v=1\nb,broken v=1\nc v=1", LINE),
    ],
)
def test_a_bad_item_costs_a_dead_letter_and_no_other_item(value, settings):
    decoded = decode([as_bytes(value)], **settings)
    assert decoded.readings.keys == ["a", "c"]
    assert [reject.reason.endswith("read: 2.") for reject in decoded.rejects] == [True]


@pytest.mark.parametrize(
    ("value", "setting"),
    [
        (b"pump,id=p7 temp=21.5 1767225600000000000", '`format` to "line"'),
        (struct.pack(">d", 21.5), '`format` to "double"'),
        (b"\0\0\0\0\7\4p7abc", "[registry]"),
        (b'{"temp": 1}', "`key`"),
        (b'{"id": "p7", "ts": "31 janv. 2026", "temp": 1}', "`time_format`"),
        (b'{"id": "p7", "rows": ["a", "b"]}', "`fields`"),
    ],
)
def test_a_rejection_names_the_setting_that_would_fix_it(value, setting):
    assert setting in decode([value]).rejects[0].reason
