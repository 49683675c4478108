"""What real producers wrote of made-up readings.

They are Telegraf 1.37.2's serializers, Eclipse Tahu 1.0.14, mosquitto_sub 2.0.11, collectd 5.12's
write_kafka and the CloudEvents SDK 2.2 for Python.
"""

import json
from pathlib import Path

import pytest
from confluent_kafka import Message

from tests.rows import NOW, decode, rows_of

T = 1768309200
RECORDS = list(map(json.loads, Path(__file__).with_name("captured.jsonl").read_text().splitlines()))
PUMPS = {"pump,host=gw,unit=p7", r"pump,host=gw,unit=p\ 8\,x"}
METRICS = {f"pump.{name}/{unit}" for name in ("rpm", "temp") for unit in ("p7", "p 8,x")}
LOOPBACK = "interface,host=gw,plugin_instance=lo,type=if_octets"


def decoded(producer):
    messages = [
        Message(
            key=each.get("key", "").encode() or None,
            value=each["text"].encode() if "text" in each else bytes.fromhex(each["hex"]),
            headers=[(name, text.encode()) for name, text in each.get("headers", {}).items()],
        )
        for each in RECORDS
        if each["from"] == producer
    ]
    return decode(messages, format="line" if "line" in producer else "auto")


@pytest.mark.parametrize(
    ("producer", "keys", "fields", "count"),
    [
        ("telegraf-line-batch", PUMPS, "rpm temp", 8),
        ("telegraf-json-batch", PUMPS, "rpm temp", 8),
        ("telegraf-cloudevents", {f"telegraf/{key}" for key in PUMPS}, "rpm temp", 8),
        ("telegraf-splunkhec", METRICS, "fields._value", 16),
        ("mosquitto-text", {"plant/p7", "plant/p8/level"}, "temp value", 4),
        ("mosquitto-json", {"plant/p7", "plant/p8/level"}, "temp value", 4),
        ("collectd", {"load,host=gw,type=load", LOOPBACK}, "longterm midterm rx shortterm tx", 8),
        ("cloudevents-binary", {"p7", "p8"}, "temp", 8),
        ("cloudevents-structured", {"/plant/p7", "/plant/p8"}, "temp", 4),
    ],
)
def test_keys_times_and_fields(producer, keys, fields, count):
    readings, _, rejects, _ = decoded(producer)
    assert (set(readings.keys), sorted(readings.field_names)) == (keys, fields.split())
    assert (len(readings.values), rejects) == (count, [])
    assert all(T <= time < NOW for time in readings.times)


@pytest.mark.parametrize("producer", ["tahu-pb", "tahu-json"])
def test_sparkplugs_signs_templates_quality_and_compression(producer):
    readings, _, rejects, skips = decoded(producer)
    born = {"f": 21.3, "i32": -70000, "i64": -3, "i8": -5, "motor/amps": 1.5, "on": 1, "u32": 4e9}
    by_alias = {"i32": -70001, "i64": -4, "i8": -6, "motor/amps": 2.5, "u32": 4e9 + 1}
    assert rows_of(readings) == [
        ("spBv1.0/g/DDATA/e/d", T + second, list(cells.items()))
        for second, cells in enumerate([born, by_alias, {"f": 22.5}, {"f": 23.5}])
    ]
    assert ([skip.code for skip in skips], rejects) == (["notice"] * 2, [])
