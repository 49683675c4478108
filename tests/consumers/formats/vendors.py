"""Messages as various makers might write them, each with the number of sensors and the fields.

Every generator takes a random source, and gives records, or pairs of a Kafka key and a record.
"""

import json
import math
import uuid
from datetime import UTC, datetime
from typing import NamedTuple

T = 1768309200  # the 13th, so that no date is ambiguous
ROUNDS = 60
SHAPES = {}


class Shape(NamedTuple):
    make: object
    keys: int
    fields: set
    timed: bool


def shape(keys, fields, timed=True):
    def register(make):
        SHAPES[make.__name__] = Shape(make, keys, set(fields.split()), timed)
        return make

    return register


def iso(seconds, pattern="%Y-%m-%dT%H:%M:%SZ"):
    return datetime.fromtimestamp(seconds, UTC).strftime(pattern)


def new_id(r):
    return str(uuid.UUID(int=r.getrandbits(128), version=4))


def fleet(r, names, stagger=0, levels=20, jitter=0, loss=0):
    """A name, a time and a value for each report, in order of time."""
    rows = [
        (name, T + 600 * n + stagger * at + r.uniform(0, jitter), 20 + levels * at + r.gauss(0, 1))
        for n in range(ROUNDS)
        for at, name in enumerate(names)
        if r.random() >= loss
    ]
    return [(name, int(t), round(v, 2)) for name, t, v in sorted(rows, key=lambda row: row[1])]


def on_change(r, names, rates):
    rows = [
        (name, T + r.randrange(36_000), round(20 + 50 * at + r.gauss(0, 1), 2))
        for at, (name, rate) in enumerate(zip(names, rates, strict=True))
        for _ in range(rate)
    ]
    return sorted(rows, key=lambda row: row[1])


def one(r, rows=200):
    """A time and a value that wanders, of a single sensor."""
    return [
        (T + 60 * n, round(20 + 3 * math.sin(n / 15) + r.gauss(0, 0.2), 2)) for n in range(rows)
    ]


@shape(3, "temperatur")
def german(r):
    return [
        {"laufnummer": n, "anlage": "Nord", "maschine": m, "zeitpunkt": iso(t), "temperatur": v}
        for n, (m, t, v) in enumerate(fleet(r, "ABC", stagger=7))
    ]


@shape(4, "温度")
def chinese_with_equal_levels(r):
    rows = fleet(r, ["一号", "二号", "三号", "四号"], levels=0)
    return [{"设备": m, "采集": iso(t, "%Y/%m/%d %H:%M:%S"), "温度": v} for m, t, v in rows]


@shape(3, "valor")
def spanish_with_numbered_stations(r):
    return [
        {"estacion": m, "fecha": iso(t, "%d/%m/%Y"), "hora": iso(t, "%H:%M:%S"), "valor": v}
        for m, t, v in fleet(r, [11, 12, 27], stagger=200)
    ]


@shape(5, "w")
def late_and_lost_reports(r):
    rows = fleet(r, "abcde", stagger=100, levels=0, jitter=40, loss=0.1)
    return [{"x": m, "y": t * 1000, "w": v} for m, t, v in rows]


@shape(6, "pressure")
def two_numbered_parts(r):
    names = [(line, station) for line in (1, 2) for station in (1, 2, 3)]
    rows = fleet(r, names, levels=0)
    return [{"line": a, "station": b, "ts": t, "pressure": v} for (a, b), t, v in rows]


@shape(3, "moisture")
def depths(r):
    return [{"time": t, "depth": m, "moisture": v} for m, t, v in fleet(r, [0.1, 0.5, 1.5])]


@shape(4, "mesure")
def reports_on_change(r):
    rows = on_change(r, ["four", "cuve", "pompe", "toit"], [300, 30, 20, 10])
    return [{"capteur": m, "horodatage": iso(t), "mesure": v} for m, t, v in rows]


@shape(3, "temp")
def picked_at_random(r):
    rows = [(r.randrange(3), T + 10 * n) for n in range(200)]
    return [{"asset": f"a{m}", "when": t, "temp": 20 + 15 * m + r.gauss(0, 1)} for m, t in rows]


@shape(3, "temp")
def one_history_after_another(r):
    rows = sorted(fleet(r, "xyz", stagger=3, levels=0))
    return [{"ruimte": m, "tijdstip": iso(t), "temp": v} for m, t, v in rows]


@shape(6, "wert")
def a_list_under_a_name_of_its_own(r):
    return [
        {
            "kopf": {"quelle": m, "gesendet": iso(t + 5), "nachricht": new_id(r), "version": 2},
            "inhalt": {
                "messwerte": [
                    {"groesse": name, "wert": v * k, "erfasst": iso(t), "guete": "GUT"}
                    for k, name in enumerate(("druck", "temp"), 1)
                ]
            },
        }
        for m, t, v in fleet(r, "ABC", stagger=11)
    ]


@shape(2, "values.temp")
def thingsboard_gateway(r):
    rows = fleet(r, ["Device A", "Device B"])
    return [{m: [{"ts": t * 1000, "values": {"temp": v}}]} for m, t, v in rows]


@shape(4, "value.doubleValue")
def aws_sitewise(r):
    return [
        {
            "type": "PropertyValueUpdate",
            "payload": {
                "assetId": asset,
                "propertyId": prop,
                "values": [
                    {
                        "timestamp": {"timeInSeconds": t, "offsetInNanos": 0},
                        "quality": "GOOD",
                        "value": {"doubleValue": v},
                    }
                ],
            },
        }
        for (asset, prop), t, v in fleet(r, [(a, p) for a in ("a1", "a2") for p in ("p1", "p2")])
    ]


@shape(3, "body.temp")
def json_inside_text(r):
    return [
        {"enqueued": iso(t), "origin": m, "sequenceNumber": 7 * n, "body": json.dumps({"temp": v})}
        for n, (m, t, v) in enumerate(fleet(r, "abc", stagger=30))
    ]


@shape(3, "decoded.payload.temp")
def helium(r):
    return [
        {
            "dev_eui": m,
            "id": f"id-{m}",
            "uuid": new_id(r),
            "fcnt": r.randrange(999),
            "port": 2,
            "dc": {"balance": 9000 - n, "nonce": 1},
            "reported_at": t * 1000,
            "decoded": {"payload": {"temp": v}, "status": "success"},
            "hotspots": [{"rssi": -90.0, "snr": 5.5, "frequency": 868.1}],
        }
        for n, (m, t, v) in enumerate(fleet(r, "abc", stagger=170))
    ]


@shape(2, "level bat")
def a_flat_uplink(r):
    return [
        {"EUI": m, "ts": t * 1000, "fcnt": 3 * n, "port": 1, "freq": r.choice([8681, 8683])}
        | {"rssi": -r.randrange(99), "snr": 5.5, "toa": 61, "bat": 250, "level": v}
        for n, (m, t, v) in enumerate(fleet(r, ["0A", "0B"], stagger=90))
    ]


@shape(2, "value")
def one_name_under_two_kafka_keys(r):
    return [(m, {"sensor": "temp", "time": t, "value": v}) for m, t, v in fleet(r, "78", 300, 0)]


@shape(2, "value", timed=False)
def one_name_under_two_kafka_keys_with_no_time(r):
    return [(m, {"sensor": "temp", "value": 21.5}) for m, _, _ in fleet(r, "78")]


@shape(4, "v")
def channels_of_gateways(r):
    rows = fleet(r, [(g, c) for g in ("gw1", "gw2") for c in (1, 2)])
    return [(g, {"kanal": c, "t": t, "v": v}) for (g, c), t, v in rows]


@shape(3, "temp")
def devices_that_roam(r):
    rows = fleet(r, "abc", stagger=50)
    return [(r.choice("gh"), {"node": m, "ts": t, "temp": v}) for m, t, v in rows]


@shape(2, "temp")
def named_devices_that_roam(r):
    rows = fleet(r, "ab", stagger=50)
    return [
        (g := r.choice("gh"), {"device": m, "gateway_id": g, "ts": t, "temp": v})
        for m, t, v in rows
    ]


@shape(1, "temp", timed=False)
def an_id_for_each_message(r):
    return [("pump-7", {"id": new_id(r), "temp": v}) for _, v in one(r)]


@shape(3, "temp")
def a_row_number_called_id(r):
    rows = enumerate(fleet(r, "abc"))
    return [{"id": n, "pompa": m, "czas": iso(t), "temp": v} for n, (m, t, v) in rows]


@shape(3, "temp")
def a_kafka_key_for_each_message(r):
    return [(new_id(r), {"unit": m, "ts": t, "temp": v}) for m, t, v in fleet(r, "abc", 9)]


@shape(400, "temp")
def a_fleets_first_round(r):
    return [("gw", {"id": f"p{n}", "ts": T + n % 2, "temp": r.gauss(20, 5)}) for n in range(400)]


@shape(1, "rpm gear")
def states_and_switches(r):
    state, rows = "RUN", []
    for n, (t, v) in enumerate(one(r, 400)):
        state = r.choice(["RUN", "IDLE", "FAULT"]) if r.random() < 0.1 else state
        record = {
            "t": t,
            "betrieb": state,
            "status": state,
            "lot": f"L{n // 50}",
            "gear": n // 9 % 4,
        }
        rows.append(("m", record | {"rpm": v + 900 * (state == "RUN")}))
    return rows


@shape(1, "temp")
def a_word_that_flickers(r):
    return [("m", {"time": t, "wind": r.choice("NESW"), "temp": v}) for t, v in one(r)]


@shape(1, "temp")
def rare_alarms(r):
    rows = [(t, v, r.random() < 0.03) for t, v in one(r, 400)]
    return [("m", {"time": t, "lage": "AB"[bad], "temp": v + 99 * bad}) for t, v, bad in rows]


@shape(2, "temp parts uptime bytes")
def counters_are_measurements(r):
    return [
        {"device": m, "time": t, "temp": v, "parts": n // 3, "uptime": t - T}
        | {"bytes": 1_500_000_000 + 977 * n, "msg_no": n, "site_id": 4, "fw_version": 1.2}
        for n, (m, t, v) in enumerate(fleet(r, "ab"))
    ]


@shape(2, "temp")
def several_times(r):
    return [
        {"device": m, "installed": iso(T - 9e6 * ord(m)), "a": {"b": {"c": iso(t)}}, "temp": v}
        | {"ingested": (t + 7000) * 1000}
        for m, t, v in fleet(r, "ab")
    ]


@shape(2, "temp")
def dotnet_dates(r):
    return [{"Tag": m, "Logged": f"/Date({t}000)/", "temp": v} for m, t, v in fleet(r, "ab")]


@shape(1, "temp")
def a_duration_called_time(r):
    return [("m", {"time": 0.25, "moment": iso(t, "%Y%m%d%H%M%S"), "temp": v}) for t, v in one(r)]


@shape(4, "raw")
def modbus_polled_in_turn(r):
    rows = enumerate(fleet(r, [(a, b) for a in (1, 2) for b in (40001, 40002)], stagger=1))
    return [
        {"slave": a, "register": b, "txn": n % 256, "epoch": t, "raw": int(v * 10)}
        for n, ((a, b), t, v) in rows
    ]


@shape(6, "w")
def two_named_parts_in_turn(r):
    rows = fleet(r, [(a, b) for a in "NS" for b in "xyz"], stagger=2, levels=0)
    return [{"halle": a, "platz": b, "zeit": t, "w": v} for (a, b), t, v in rows]


@shape(2, "pm")
def a_calendar_and_a_word_that_varies(r):
    names = {"year": "%Y", "month": "%m", "day": "%d", "hour": "%H", "minute": "%M"}
    return [
        {name: int(iso(t, code)) for name, code in names.items()}
        | {"pm": v, "wd": r.choice("NESW"), "station": m}
        for m, t, v in sorted(fleet(r, "ab", levels=0))
    ]


@shape(2, "w")
def bursts(r):
    rows = fleet(r, "ab", stagger=200, levels=0)
    return [{"linie": m, "ts": t + k, "w": v + r.random()} for m, t, v in rows for k in range(8)]


@shape(2, "value")
def pairs_of_time_and_value(r):
    return [{"metric": {"instance": m}, "value": [t, str(v)]} for m, t, v in fleet(r, "ab")]


@shape(2, "x y")
def lists_side_by_side(r):
    return [{"who": m, "ts": [t, t + 1], "x": [v, v], "y": [1, 2]} for m, t, v in fleet(r, "ab")]


@shape(2, "cpu")
def a_list_of_tags(r):
    return [
        {"series": [{"metric": "cpu", "points": [{"timestamp": t, "value": v}], "tags": [m, "x"]}]}
        for m, t, v in fleet(r, ["host:a", "host:b"])
    ]


@shape(2, "значение")
def russian_with_decimal_commas(r):
    return [
        {"датчик": m, "время": iso(t, "%d.%m.%Y %H:%M"), "значение": str(v).replace(".", ",")}
        | {"номер": n}
        for n, (m, t, v) in enumerate(fleet(r, "ab"))
    ]


@shape(3, "wert")
def numbered_sensors_that_report_on_change(r):
    return [
        {"zeit": t, "kanal": m, "wert": v} for m, t, v in on_change(r, [3, 4, 9], [200, 80, 30])
    ]


@shape(3, "temp")
def the_id_of_whichever_gateway_heard_it(r):
    return [
        {"gateway": {"id": r.choice("gh")}, "node": m, "ts": t, "temp": v}
        for m, t, v in fleet(r, "abc", stagger=50)
    ]


@shape(5, "decoded.payload.temp level")
def uplinks_among_other_records(r):
    return helium(r) + [{"sensor": m, "time": t, "level": v} for m, t, v in fleet(r, "xy")]
