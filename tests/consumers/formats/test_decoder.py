import json

import pytest
from confluent_kafka import Message

from oddwatch.consumers.formats import size_limits
from tests.rows import NOW, decode, rows_of

NEW_YEAR = 1767225600.0
GOOD = b'{"sensor": "a", "time": 1, "v": 1}'


def read(record, **settings):
    decoded = decode([json.dumps(record).encode()], **settings)
    assert not decoded.rejects
    return rows_of(decoded.readings)[0]


def test_every_other_numeric_field_is_watched_in_order_of_name():
    record = {"sensor": "p7", "time": "2026-01-01T00:00:00Z", "temp": 71.2, "rpm": 900}
    record |= {"quoted": "-1.5e1", "on": True, "unit": "C", "list": [1], "in": {"v": 2}}
    fields = [("in.v", 2.0), ("on", 1.0), ("quoted", -15.0), ("rpm", 900.0), ("temp", 71.2)]
    assert read(record) == ("p7", NEW_YEAR, fields)


def test_the_key_is_the_first_usual_name_that_has_a_value():
    assert read({"id": 7, "device": "d", "sensor": None, "v": 1}) == ("d", NOW, [("v", 1.0)])
    assert read({"sensorId": "s", "v": 1})[0] == "s"
    assert [read({"id": key, "v": 1})[0] for key in (7, 7.0, "7", 0)] == ["7", "7", "7", "0"]


@pytest.mark.parametrize(
    ("place", "key"),
    [
        (lambda device: {"device": device}, "{}/temp"),
        (lambda device: {"dev": {"id": device}}, "{}/temp"),
        (lambda device: {"deviceId": device, "values": [{"v": 2}]}, "{}/temp"),
    ],
)
def test_devices_that_share_a_sensors_name_have_keys_of_their_own(place, key):
    records = [{"sensor": "temp", "value": 2} | place(device) for device in "78"]
    readings = decode([json.dumps(record).encode() for record in records]).readings
    assert set(readings.keys) == {key.format(7), key.format(8)}


def test_a_device_that_tells_no_sensors_apart_is_no_part_of_the_key():
    assert read({"sensor": "p7", "device": 4, "value": 2}) == ("p7", NOW, [("value", 2)])


def test_a_key_that_was_asked_for_leaves_the_fields_names_alone():
    record = {"sensor": "temp", "device": "p7", "value": 2}
    assert read(record, key=("device", "sensor")) == ("p7/temp", NOW, [("value", 2)])
    assert read(record, key=("sensor",)) == ("temp", NOW, [("value", 2)])


def test_the_kafka_key_is_the_last_resort_and_sensors_are_never_pooled():
    keys = [b"gw", None, b"", b"\xff\xfe", b"p-07", (7).to_bytes(4), (200).to_bytes(8)]
    decoded = decode([Message(value=b'{"v": 1}', key=key) for key in keys])
    assert decoded.readings.keys == ["gw", "fffe", "p-07", "7", "200"]
    assert [(r.index, r.code) for r in decoded.rejects] == [(i, "no_key") for i in (1, 2)]


def test_a_key_that_was_asked_for_has_no_fallback():
    message = Message(value=b'{"id": "m-1", "v": 1}', key=b"gw")
    assert decode([message], key=("dev.id",)).rejects[0].code == "no_key"
    assert decode([message], key=("@key",)).readings.keys == ["gw"]


def test_parts_of_a_key_cannot_run_together():
    parts = [("a/b", "c"), ("a", "b/c"), ("a%2Fb", "c"), ("a", "b")]
    keys = [read({"x": x, "y": {"z": y}, "v": 1}, key=("x", "y.z"))[0] for x, y in parts]
    assert len(set(keys)) == 4
    assert keys[-1] == "a/b"


@pytest.mark.parametrize(
    ("time", "options"),
    [
        ("2026-01-01T00:00:00.25Z", {}),
        ("2026-01-01T01:00:00.250000000+01:00", {}),
        ("2026-01-01 00:00:00.25", {}),
        ("20260101T000000,25", {}),
        ("2026-01-01 00:00:00.25 UTC", {"time_zone": "Asia/Tokyo"}),
        ("2025-12-31 19:00:00.25 -0500 EST", {}),
        ("2026-01-01T01:00:00.25+01:00[Europe/Berlin]", {}),
        ({"$date": 1767225600250}, {}),
        ("2026-01-01T01:00:00.25", {"time_zone": "Europe/Berlin"}),
        ("01/01/2026 00:00:00.25", {"time_format": "%d/%m/%Y %H:%M:%S.%f"}),
        (1767225600.25, {}),
        (1767225600250, {}),
        ("1767225600250", {}),
        (1767225600250000, {}),
        (1767225600250000000, {}),
    ],
)
def test_each_spelling_of_an_instant_gives_the_same_time(time, options):
    assert read({"id": "a", "ts": time, "v": 1}, **options)[1] == NEW_YEAR + 0.25


def test_small_counts_can_be_given_a_unit():
    assert read({"id": "a", "at": 1500, "v": 1}, time="at", time_unit="ms")[1] == 1.5


def test_without_a_time_the_timestamp_serves_unless_it_is_absent():
    value = b'{"id": "a", "time": null, "v": 1}'
    stamps = [(1, 1767225600000), (0, -1), (1, 2**62)]
    decoded = decode([Message(value=value, timestamp=stamp) for stamp in stamps])
    assert decoded.readings.times.tolist() == [NEW_YEAR, NOW, NOW]


@pytest.mark.parametrize("bad", ["NaN", "-Infinity", "1e999", "9" * 400, "null", '"nan"', '"err"'])
def test_a_bad_value_leaves_the_other_fields(bad):
    decoded = decode([f'{{"id": "a", "bad": {bad}, "good": 2}}'.encode()])
    assert rows_of(decoded.readings) == [("a", NOW, [("good", 2.0)])]


def test_fields_can_be_chosen_and_ignored_but_the_key_stays():
    record = {"sensor": "a", "sensor_volts": 3, "flow [l/s]": 1, "raw": {"x": 1}, "t1": 1, "t2": 2}
    assert read(record, ignore=("sensor*", "FLOW [l/s]", "raw")) == (
        "a",
        NOW,
        [("t1", 1), ("t2", 2)],
    )
    assert read(record, fields=("t*",), ignore=("t2",))[2] == [("t1", 1)]


def test_labelled_values_are_separate_fields():
    def fields(metric, **options):
        return read({"device": "p7", "metric": metric, "value": 2}, **options)[2]

    assert fields("temp") == fields("temp", fields=("temp",)) == [("temp", 2)]
    assert fields("id") == [("value.id", 2)]
    assert fields(None) == fields("temp", ignore=("metric",)) == [("value", 2)]


WIDE = {"id": "a"} | {f"f{i}": i for i in range(size_limits.MAX_FIELDS + 1)}
BAD = {
    "tombstone": (None, "empty"),
    "cut short": (b'{"id": "a", "v": 1', "malformed"),
    "not UTF-8": (b'{"id": "\xff", "v": 1}', "malformed"),
    "half a character": (rb'{"id": "\ud800", "v": NaN}', "malformed"),
    "endless digits": (b'{"id": ' + b"9" * 5000 + b', "v": 1}', "malformed"),
    "one path twice": (b'{"id": "a", "x.y": 1, "x": {"y": 2}}', "malformed"),
    "a word for a time": (b'{"id": "a", "time": "noon", "v": 1}', "bad_time"),
    "the year 1": (b'{"id": "a", "time": "0001-01-01T00:00:00Z", "v": 1}', "bad_time"),
    "a huge time": (b'{"id": "a", "time": 1e308, "v": 1}', "bad_time"),
    "lists for a time": (b'{"id":"a","v":1,"ts":' + b"[" * 700 + b"]" * 700 + b"}", "bad_time"),
    "no numbers": (b'{"id": "a", "note": "idle"}', "no_values"),
    "deep": (b'{"a":' * 17 + b"1" + b"}" * 17, "too_large"),
    "very deep": (b'{"a":' * 100_000, "too_large"),
    "large": (GOOD + b" " * size_limits.MAX_RECORD_BYTES, "too_large"),
    "wide": (json.dumps(WIDE).encode(), "too_large"),
    "many members": (json.dumps(dict.fromkeys(range(10_001))).encode(), "too_large"),
    "a long key": (b'{"v": 1, "id": "' + b"k" * 1025 + b'"}', "too_large"),
    "many items": (b"[" + b"{}," * size_limits.MAX_ITEMS + GOOD + b"]", "too_large"),
    "many readings": (
        json.dumps([dict.fromkeys("abc", 1) | {"id": 1}] * 90_000).encode(),
        "too_large",
    ),
    "deep lists": (b"[" * 20 + GOOD + b"]" * 20, "too_large"),
    "a list of numbers": (b"[1.5, 21.5]", "malformed"),
    "many names": (json.dumps([{"id": 1, n: 1} for n in range(10_001)]).encode(), "too_large"),
    "a long metric": (b'{"sensor": 1, "x": 1, "metric": "' + b"n" * 255 + b'"}', "too_large"),
    "a long name": (b'{"id": "a", "' + b"n" * 257 + b'": 1}', "too_large"),
}


@pytest.mark.parametrize("case", BAD)
def test_a_bad_record_is_rejected_once_and_its_neighbours_are_read(case):
    value, code = BAD[case]
    decoded = decode([GOOD, value, GOOD])
    assert rows_of(decoded.readings) == [("a", 1.0, [("v", 1.0)])] * 2
    assert decoded.sources.tolist() == [0, 2]
    assert [(reject.index, reject.code) for reject in decoded.rejects] == [(1, code)]
    assert len(decoded.rejects[0].reason) < 300
