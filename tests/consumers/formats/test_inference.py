"""Keys, times and measurements, told from the data with no settings."""

import csv
import json
import os
from pathlib import Path
from random import Random

import pytest
from confluent_kafka import Message

from oddwatch.consumers.formats import Decoder, Undecided
from oddwatch.consumers.formats.inference.account import left_out
from oddwatch.consumers.formats.settings import ReadingSettings
from oddwatch.files import source
from oddwatch.files.source import FileError
from tests.consumers.formats.vendors import SHAPES, T, fleet, iso, new_id, on_change, one
from tests.rows import NOW, decode, read_file, rows_of

SEEDS = range(int(os.environ.get("SEEDS", 3)))


def messages(records):
    pairs = (each if type(each) is tuple else (None, each) for each in records)
    return [Message(key=k and k.encode(), value=json.dumps(value).encode()) for k, value in pairs]


def keys_of(rows):
    return {key for key, _, _ in rows}


def assert_read_rightly(rows, shape):
    assert len(keys_of(rows)) == shape.keys
    assert {name for *_, cells in rows for name, _ in cells} == shape.fields
    assert all(T <= time < T + 40_000 for _, time, _ in rows) == shape.timed


@pytest.mark.parametrize("name", SHAPES)
def test_a_topic_of_an_unknown_shape(name):
    for seed in SEEDS:
        decoded = decode(messages(SHAPES[name].make(Random(seed))))
        assert not decoded.rejects
        assert_read_rightly(rows_of(decoded.readings), SHAPES[name])


def suits_a_file(shape):
    return shape.keys == 1 or type(shape.make(Random(0))[0]) is not tuple


@pytest.mark.parametrize("name", [name for name in SHAPES if suits_a_file(SHAPES[name])])
def test_a_file_of_an_unknown_shape(name, tmp_path):
    shape = SHAPES[name]
    records = shape.make(Random(9))
    if type(records[0]) is tuple:
        records = [record for _, record in records]
    for indent in (None, 1):
        (path := tmp_path / "a.json").write_text(json.dumps(records, indent=indent))
        assert_read_rightly(read_file(path)[0], shape)
    if all(
        type(cell) not in (dict, list) and cell != records[0].get("body")
        for cell in records[0].values()
    ):
        with (path := tmp_path / "a.csv").open("w") as file:
            (writer := csv.DictWriter(file, records[0])).writeheader()
            writer.writerows(records)
        assert_read_rightly(read_file(path)[0], shape)


CASES = {
    "ha-kafka.jsonl": ({"sensor.hall_temperature", "sensor.house_power"}, "state", 12),
    "ha-history.csv": ({"sensor.hall_temperature", "sensor.house_power"}, "state", 10),
    "opcua-pubsub.jsonl": ({"edge-1/oven", "edge-1/chiller"}, "Temp", 12),
    "chirpstack-up.jsonl": ({"a8404100000000f0", "a8404100000000f1"}, "humidity temperature", 24),
    "ttn-uplink.jsonl": ({"barn", "freezer"}, "humidity temperature", 24),
    "influx-annotated.csv": ({"climate,room=lab", "climate,room=cellar"}, "hum temp", 18),
    "kepware.jsonl": ({"Line1.PLC.Temp", "Line1.PLC.Speed"}, "v", 11),
    "campbell-toa5.csv": ({"campbell-toa5"}, "AirTC_Avg BattV_Min RH", 17),
}


@pytest.mark.parametrize("name", CASES)
def test_exports_from_bug_reports(name):
    path = Path(os.environ.get("ODDWATCH_DATA", "data")).parent / "cases" / name
    if not path.exists():
        pytest.skip("needs the cases beside ODDWATCH_DATA")
    keys, fields, count = CASES[name]
    rows, _ = read_file(path)
    read = [name.rpartition(".")[2] for *_, cells in rows for name, _ in cells]
    assert (keys_of(rows), set(read), len(read)) == (keys, set(fields.split()), count)
    assert all(1767225600 <= time < 1767229200 for _, time, _ in rows)


@pytest.mark.parametrize("step", [1, 3600, None])
def test_one_machines_table_is_one_key_with_every_column(tmp_path, step):
    for seed in SEEDS:
        r, time, lines = Random(seed), T, []
        for n in range(600):
            time += step or r.choice([0, 1, 1, 5, 60])
            on, gear = n % 2, r.randrange(1, 5)
            cells = {"time": time, "constant": 5, "stepped": n // 100, "count": n, "on": on}
            cells |= {
                "cycle": n % 4,
                "hour": time // 3600 % 24,
                "gear": gear,
                "few": r.randrange(3),
            }
            cells |= {"flow": 50 * on + r.gauss(0, 1), "rpm": 900 * gear + r.gauss(0, 9)}
            cells |= {"temp": r.gauss(20, 1), "q": r.randrange(2), "no": r.randrange(30)}
            lines.append(",".join(map(str, cells.values())))
        (path := tmp_path / "rig.csv").write_text("\n".join([",".join(cells), *lines]))
        rows, reader = read_file(path)
        assert (keys_of(rows), {*reader.fields, "time"}) == ({"rig"}, set(cells))


def test_an_export_whose_second_sensor_starts_far_in(tmp_path, monkeypatch):
    monkeypatch.setattr(source, "PIECE_BYTES", 50_000)
    lines = [f"{name},{T + 60 * n},{n % 7}.5\n" for name in ("hall", "roof") for n in range(15_000)]
    (path := tmp_path / "a.csv").write_text("plaats,tijd,w\n" + "".join(lines))
    assert keys_of(read_file(path)[0]) == {"hall", "roof"}


def test_a_fleet_larger_than_the_sample(tmp_path):
    r = Random(0)
    lines = [f"m{m},{T + 900 * n},{r.gauss(m, 1)}\n" for n in range(2) for m in range(15_000)]
    (path := tmp_path / "a.csv").write_text("zaehler,zeit,kwh\n" + "".join(lines))
    assert len(keys_of(read_file(path)[0])) == 15_000


def test_what_may_be_sensors_or_a_remark_stops_the_reading(tmp_path):
    r = Random(0)
    rows = on_change(r, "ab", [100, 100])
    records = [{"time": t, "quelle": m, "w": r.gauss(0, 1)} for m, t, _ in rows]
    with pytest.raises(Undecided, match=r'`key` to "quelle".*"@key"'):
        decode(messages(("gw", each) for each in records))
    (path := tmp_path / "a.jsonl").write_text("\n".join(map(json.dumps, records)))
    with pytest.raises(FileError, match='`key` to "quelle"'):
        read_file(path)
    assert keys_of(read_file(path, key=("quelle",))[0]) == {"a", "b"}


@pytest.mark.parametrize(
    ("name", "good", "bad"),
    [
        ("q", True, False),
        ("quality", 192, 24),
        ("Qualität", "GOOD", "BAD_COMM"),
        ("StatusCode", 0, 0x80000000),
        ("valid", 1, 0),
        ("zustand", "Good", "Uncertain"),
        ("value_qc", 1, 4),
    ],
)
def test_a_value_of_bad_quality_is_missing_and_counted(name, good, bad):
    records = [{"id": "a", "t": t, "value": v, name: good} for t, v in one(Random(0), 30)]
    records[7][name] = bad
    decoded = decode(messages(records))
    assert decoded.readings.field_names == ["value"] and len(decoded.readings) == 29
    assert [skip[:2] for skip in decoded.skips] == [(7, "bad_quality")] and not decoded.rejects


def test_a_flag_costs_only_its_own_field_and_air_quality_is_no_flag():
    record = {"id": "a", "temp": {"v": 1.5, "q": False}, "pm": 80.5, "air_quality": "bad"}
    assert rows_of(decode(messages([record])).readings) == [("a", NOW, [("pm", 80.5)])]


class Stream:
    def __init__(self):
        self.decoder, self.now = Decoder(ReadingSettings()), NOW

    def keys(self, records, batch=10_000):
        found, all_ = [], messages(records)
        for first in range(0, len(all_), batch):
            self.now += 1
            found += self.decoder.decode(all_[first : first + batch], self.now).readings.keys
        return found


@pytest.mark.parametrize("name", ["@key", "maschine", "device"])
def test_a_sensor_that_comes_later_gets_a_key_and_the_first_keeps_its_own(name):
    def record(m, t, v):
        cells = {"sensor": "temp", "time": t, "value": v}
        return (m, cells) if name == "@key" else cells | {name: m}

    stream, rows = Stream(), fleet(Random(0), "ab", stagger=5)
    assert set(stream.keys(record(*row) for row in rows[:40:2])) == {"temp"}
    assert stream.keys(record(*row) for row in rows[40:]) == ["temp", "temp/b"] * 40


def test_new_states_and_new_members_rename_nothing():
    stream, rows = Stream(), one(Random(0), 300)
    extras = [{"phase": "A"}, {"phase": "B", "sensor": "s1"}, {"phase": "C", "id": 1, "fw": "2"}]
    records = [("m", {"time": t, "temp": v} | extras[n // 100]) for n, (t, v) in enumerate(rows)]
    assert set(stream.keys(records, batch=25)) == {"m"}


def test_a_shape_that_comes_later_has_keys_of_its_own():
    stream, r = Stream(), Random(0)
    old = [{"sensor": m, "time": t, "temp": v} for m, t, v in fleet(r, "ab")]
    new = [{"pompe": m, "instant": iso(t), "debit": v} for m, t, v in fleet(r, "xy", 9)]
    assert set(stream.keys(old)) == {"a", "b"}
    assert set(stream.keys(new)) == {"x", "y"}
    assert stream.keys([old[0], new[0]]) == ["a", "x"]


def test_what_one_record_cannot_show_is_put_right_by_the_next():
    stream, r = Stream(), Random(0)
    records = [("p", {"id": new_id(r), "k": n, "temp": v}) for n, (_, v) in enumerate(one(r, 40))]
    assert set(stream.keys(records, batch=1)[10:]) == {"p"}
    assert stream.decoder.decode(messages(records), NOW).readings.field_names == ["temp"]


def described(r, clock):
    """Two sensors, with all sorts of members that vary and name nothing."""
    time = T
    for n in range(400):
        time += {"steady": 30, "coarse": n % 5 == 0, "irregular": r.randrange(1, 99)}.get(clock, 0)
        v, load, is_alarm = r.gauss(20, 2), r.randrange(10), r.random() < 0.03
        record = {"temp": round(v + 90 * is_alarm, 2), "rounded": round(v), "load": load}
        record |= {
            "amps": load / 2 + r.gauss(0, 0.3),
            "grade": "ABCDE"[int(min(max(v - 17, 0), 4))],
        }
        record |= {"alarm": "AB"[is_alarm], "wind": r.choice("NESW"), "status": r.choice("xy")}
        record |= {"shift": "abc"[n // 40 % 3], "door": r.randrange(2), "trace": new_id(r)}
        yield record | {"sensor": "ab"[n % 2]} | ({"time": time} if clock else {})


@pytest.mark.parametrize("batch", [400, 7])
@pytest.mark.parametrize("clock", ["steady", "coarse", "irregular", None])
def test_what_describes_a_sensor_never_divides_it(clock, batch):
    for seed in SEEDS:
        stream = Stream()
        keys = set(stream.keys(described(Random(seed), clock), batch))
        assert keys == {"a", "b"}, stream.decoder.topic(None).rules.mapping.splits


def test_the_account_names_a_list_that_gave_the_time_and_never_the_key(tmp_path):
    heard = [(m, v, [{"time": iso(t), "rssi": -80}]) for m, t, v in fleet(Random(0), "ab")]
    records = [{"devEUI": m, "fCnt": 1, "object": {"v": v}, "rx": rx} for m, v, rx in heard]
    (path := tmp_path / "a.jsonl").write_text("\n".join(map(json.dumps, records)))
    reader = read_file(path)[1]
    assert left_out(reader.rules, reader.sample) == {
        "about the uplink": ["fCnt"],
        "a list of details, but for its time": ["rx"],
    }


def test_a_stray_record_that_is_ambiguous_holds_up_nothing():
    records = [{"sensor": "a", "ts": t, "v": v} for t, v in one(Random(0))]
    decoded = decode(messages([*records, {"sensor": "a", "time": "01/02/2026", "v": 1}]))
    assert len(decoded.readings) == 200 and decoded.rejects[0].code == "bad_time"
