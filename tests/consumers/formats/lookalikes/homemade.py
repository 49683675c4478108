"""What a plant's own programs write, in their own words. A pair has a Kafka key."""

import json

from tests.consumers.formats.lookalikes import T, at, lookalike
from tests.consumers.formats.lookalikes.exports import GERMAN, PLAIN, comma, table


@lookalike()
def italian_lines(p):
    for (line, head), t, n in p.rounds([(a, b) for a in (1, 2) for b in (1, 2)], 30, 2):
        head = {"linea": line, "testa": head, "progressivo": n + 1, "turno": "AB"[n > 40]}
        yield head | {"dataOra": at(t, "%d/%m/%Y %H:%M:%S"), "coppia": p("c"), "esito": "OK"}


@lookalike()
def korean_with_compact_times(p):
    for m, t, _ in p.rounds(["압축기1", "압축기2"], 60, 5):
        yield {"설비": m, "수집일시": at(t, "%Y%m%d%H%M%S") + "000", "압력": str(p("p"))}


@lookalike()
def turkish_with_a_state(p):
    for m, t, n in p.rounds(["K1", "K2"], 60, 9):
        state = "ÇALIŞIYOR" if n // 4 % 2 else "DURDU"
        yield {"kazan": m, "durum": state, "zaman": t, "sıcaklık": p("s"), "sıra": n}


@lookalike()
def portuguese_nested(p):
    for m, t, n in p.rounds([501, 502, 640], 900, 40, 10):
        head = {"versao": 2, "medidor": {"codigo": m, "modelo": "E750"}}
        yield head | {"leitura": {"instante": at(t), "tensao": p("t", 220)}, "sequencia": n % 256}


@lookalike()
def polish_list_of_channels(p):
    for m, t, _ in p.rounds(["A7", "B2"], 60, 20):
        channels = [{"nr": k, "wartosc": p(k), "jakosc": "GOOD"} for k in (1, 2, 3)]
        yield {"sterownik": m, "czas": t * 1000, "liczba": 3, "kanaly": channels}


@lookalike()
def terse_names(p):
    for m, t, n in p.rounds([3, 4, 9], 10, 1):
        yield {"d": m, "s": n, "e": t, "m": {"a": p("a"), "b": p("b", 400, 0)}}


@lookalike()
def a_device_and_its_probes(p):
    for probe, t, _ in p.rounds(["inlet", "outlet"], 60, 1):
        yield {"device": "chiller", "position": probe, "time": at(t), "celsius": p("c")}


@lookalike()
def a_boot_time_and_a_clock(p):
    for m, t, _ in p.rounds(["esp-a1", "esp-b2"], 30, 11):
        head = {"chip": m, "booted": T - 5000 - ord(m[-1]), "now": t, "fw": "1.4.2"}
        yield head | {"heap": p("h", 40000, 0), "lux": p("l", 300)}


@lookalike("ts")
def millis_since_boot_called_ts(p):
    for m, t, _ in p.rounds(["a", "b"], 30, 11):
        yield {"node": m, "ts": (t - T) * 1000 + 777, "rx": {"at": at(t)}, "lux": p("l", 300)}


@lookalike()
def dotnet_ticks(p):
    for m, t, _ in p.rounds(["Press1", "Press2"], 5, 1):
        yield {"Machine": m, "Ticks": (t + 62135596800) * 10**7, "Force": p("f")}


@lookalike()
def windows_file_time(p):
    for m, t, _ in p.rounds(["Press1", "Press2"], 5, 1):
        yield {"Item": m, "Timestamp": (t + 11644473600) * 10**7, "Value": p("f"), "Quality": 192}


@lookalike()
def jackson_dates_as_lists(p):
    for m, t, _ in p.rounds(["w1", "w2"], 45, 7):
        parts = [int(part) for part in at(t, "%Y %m %d %H %M %S").split()]
        yield {"well": m, "takenAt": parts[: 5 if parts[5] == 0 else 6], "level": p("l")}


@lookalike()
def javascript_dates(p):
    for m, t, _ in p.rounds(["w1", "w2"], 60, 7):
        stamp = at(t + 3600, "%a %b %d %Y %H:%M:%S GMT+0100 (Central European Standard Time)")
        yield {"well": m, "when": stamp, "level": p("l")}


@lookalike()
def java_dates(p):
    for m, t, _ in p.rounds(["w1", "w2"], 60, 7):
        yield {"well": m, "created": at(t, "%a %b %d %H:%M:%S UTC %Y"), "level": p("l")}


@lookalike()
def mail_dates(p):
    for m, t, _ in p.rounds(["w1", "w2"], 60, 7):
        yield {"well": m, "date": at(t, "%a, %d %b %Y %H:%M:%S GMT"), "level": p("l")}


@lookalike()
def a_time_in_parts_under_an_object(p):
    for m, t, _ in p.rounds(["w1", "w2"], 60, 7):
        names = ("year", "month", "day", "hour", "minute", "second")
        parts = map(int, at(t, "%Y %m %d %H %M %S").split())
        yield {"well": m, "rtc": dict(zip(names, parts, strict=True)), "level": p("l")}


@lookalike()
def offsets_from_a_base_time(p):
    for m, t, _ in p.rounds(["v1", "v2"], 60, 7):
        samples = [{"dt": 10_000 * k, "rms": p("r", time=t + 10 * k)} for k in range(3)]
        yield {"unit": m, "t0": t * 1000, "samples": samples}


@lookalike()
def registers_in_a_list(p):
    for m, t, _ in p.rounds([1, 2], 60, 7):
        yield {"unitId": m, "ts": t, "registers": [p(k, 900, 0) for k in range(4)]}


@lookalike()
def dimensions_as_pairs(p):
    for m, t, _ in p.rounds(["i-1", "i-2"], 60, 30):
        tags = [{"Name": "InstanceId", "Value": m}, {"Name": "Zone", "Value": "a"}]
        yield {"MetricName": "CPU", "Dimensions": tags, "Timestamp": at(t), "Value": p("v")}


@lookalike()
def devices_as_names(p):
    for _, t, _ in p.rounds(step=60):
        yield (
            "plant",
            {"at": at(t), "pumps": {m: {"flow": p(m), "ok": "yes"} for m in ("p1", "p2")}},
        )


@lookalike("typeCode")
def one_value_of_several_types(p):
    for m, t, n in p.rounds(["Speed", "Running", "Count"], 10, 1):
        value = (
            p("v") if m == "Speed" else p.put("v", n % 9 > 2 if m == "Running" else 5 * n + n % 3)
        )
        yield "plc", {"symbol": m, "stamp": at(t), "value": value, "typeCode": len(m)}


@lookalike()
def a_vehicle_with_trips(p):
    for m, t, n in p.rounds(["WDB9634031L1", "WDB9634031L2"], 30, 4, 3):
        head = {"vin": m, "trip": f"{m[-1]}-{n // 20}", "driver": "ab"[n // 30 % 2]}
        yield head | {
            "gps": {"fixTime": t, "speed": p("s", 70)},
            "odometer": p.put("o", 9000 + n / 2),
        }


@lookalike("order")
def parts_with_serial_numbers(p):
    for m, t, n in p.rounds(["ST10", "ST20"], 40, 17, 6):
        head = {"part": f"SN{100_000 + n}", "station": m, "order": 4711 + n // 25}
        yield head | {"finished": at(t), "torque": p("t"), "result": p.choice(["IO"] * 9 + ["NIO"])}


@lookalike()
def kafka_rest_proxy(p):
    for m, t, n in p.rounds(["p1", "p2"], 60, 7):
        value = {"ts": t * 1000, "flow": p("f")}
        yield {"topic": "plant", "key": m, "value": value, "partition": int(m[1]), "offset": 50 + n}


@lookalike()
def kcat_dump(p):
    for m, t, n in p.rounds(["p1", "p2"], 60, 7):
        head = {"topic": "plant", "partition": 0, "offset": 2 * n + int(m[1]), "tstype": "create"}
        yield head | {
            "ts": t * 1000,
            "broker": 1,
            "key": m,
            "payload": json.dumps({"flow": p("f")}),
        }


@lookalike()
def node_red(p):
    for m, t, _ in p.rounds(["hall/temp", "roof/temp"], 60, 7):
        yield {"topic": m, "payload": p("v"), "qos": 0, "_msgid": p.randbytes(8).hex(), "at": at(t)}


@lookalike()
def a_bridge_with_its_own_words(p):
    for m, t, n in p.rounds(["site/a/env", "site/b/env"], 60, 7):
        body = json.dumps({"co2": p("c", 600, 0), "cnt": n})
        yield {"mqttTopic": m, "message": body, "arrived": t * 1000, "packetId": p.randrange(65535)}


@lookalike()
def heartbeats_among_readings(p):
    for m, t, n in p.rounds(["n1", "n2"], 60, 7):
        yield {"kind": "data", "from": m, "at": t, "body": {"temp": p("t")}}
        if n % 2:
            yield {"kind": "power", "from": m, "at": t, "body": {"volts": p("v", 3)}}


@lookalike()
def two_gateways_name_their_probes_alike(p):
    for (m, probe), t, _ in p.rounds([(m, k) for m in ("gwA", "gwB") for k in (1, 2)], 60, 3):
        yield {"hub": m, "id": probe, "timestamp": t, "value": p("v")}


@lookalike()
def iec_104(p):
    for m, t, n in p.rounds([4001, 4002, 4003], 60):
        flags = {"iv": n == 3, "nt": False, "sb": False, "bl": False}
        yield {
            "ca": 1,
            "ioa": m,
            "cp56": at(t),
            "value": p("v") if n != 3 else 0.0,
            "quality": flags,
        }


@lookalike()
def bacnet_points(p):
    for (m, number), t, _ in p.rounds([(m, k) for m in (1001, 1002) for k in (0, 1)], 300, 2):
        head = {"deviceInstance": m, "objectType": "analogInput", "objectInstance": number}
        yield head | {"presentValue": p("v"), "statusFlags": [0, 0, 0, 0], "polled": at(t)}


@lookalike()
def a_status_beside_each_value(p):
    for m, t, n in p.rounds(["u1", "u2"], 60, 5):
        flow = {"val": p("f"), "sts": "Good"} if n != 2 else {"val": 0.0, "sts": "Bad"}
        yield {"skid": m, "ts": t, "flow": flow, "head": {"val": p("h"), "sts": "Good"}}


@lookalike()
def a_frame_counter_that_skips(p):
    for m, t, n in p.rounds(["b1", "b2"], 60, 5):
        yield {"beacon": m, "seen": t, "frameCnt": (7 * n + p.randrange(3)) % 256, "temp": p("t")}


@lookalike()
def a_ticker(p):
    for m, t, n in p.rounds(["BTCUSDT", "ETHUSDT"], 5, 0, 4):
        trade = {"e": "trade", "E": t * 1000, "s": m, "t": len(m) * 10**8 + ord(m[0]) * 10**6 + n}
        yield trade | {"p": str(p("p", 3000)), "q": str(p("q", 2, 4))}


@table()
def a_table_with_json_in_a_cell(p):
    yield "id,received_at,device_name,payload"
    for n, (m, t, _) in enumerate(p.rounds(["a", "b"], 60, 9)):
        payload = json.dumps({"temp": p("t")}).replace('"', '""')
        yield f'{n + 1},{at(t, PLAIN)}+00,{m},"{payload}"'


@table("WERKS")
def digits_for_day_and_clock(p):
    yield "WERKS,EQUNR,IDATE,ITIME,READG"
    for m, t, _ in p.rounds(["000010004711", "000010004712"], 600, 30):
        yield f"1000,{m},{at(t, '%Y%m%d,%H%M%S')},{p('r')}"


@table()
def a_column_for_each_day(p):
    days = [T // 86400 * 86400 + 86400 * n for n in range(p.count)]
    yield "site," + ",".join(at(day, "%Y-%m-%d") for day in days)
    for p.name in ("north", "south"):
        p.time = T
        yield f"{p.name}," + ",".join(str(p("v", time=day)) for day in days)


@table()
def sensors_above_quantities(p):
    yield from (",Pump 1,Pump 1,Pump 2,Pump 2", "Time,Flow,Head,Flow,Head")
    for _, t, _ in p.rounds():
        yield f"{at(t, PLAIN)}," + ",".join(str(p(k)) for k in range(4))


@table()
def a_status_column_after_each_value(p):
    yield "Zeit;TI-101;Status;PI-102;Status"
    for _, t, n in p.rounds():
        first = f"{comma(p('t'))};Good" if n != 2 else "0;Bad"
        yield f"{at(t, GERMAN)};{first};{comma(p('p'))};Good"


@table()
def flags_named_after_their_values(p):
    yield "TIMESTAMP_START,TIMESTAMP_END,TA,TA_QC,VPD,VPD_QC"
    for _, t, n in p.rounds(step=1800):
        first = f"{p('t')},0" if n != 2 else "5.5,3"
        yield f"{at(t, '%Y%m%d%H%M')},{at(t + 1800, '%Y%m%d%H%M')},{first},{p('v')},0"


@table()
def grafana_with_units(p):
    yield '"Time","cpu","memory"'
    for _, t, _ in p.rounds():
        yield f"{at(t, PLAIN)},{p('c', 40, 1)}%,{p('m', 3)} GiB"


@table()
def zone_letters(p):
    yield "Date,Gauge,Stage"
    for m, t, _ in p.rounds(["up", "down"]):
        yield f"{at(t + 3600, PLAIN)} CET,{m},{p('s')}"


@table()
def months_in_german(p):
    yield "Datum;Zähler;Leistung"
    for m, t, _ in p.rounds(["Z1", "Z2"]):
        yield f"{at(t, '%d. Januar %Y %H:%M')};{m};{comma(p('s'))}"


@table()
def dots_in_the_clock(p):
    yield "Date;Time;CO(GT);T;;"
    for _, t, _ in p.rounds(step=3600):
        yield f"{at(t, '%d/%m/%Y;%H.%M.%S')};{comma(p('c', 3))};{comma(p('t'))};;"


@table()
def turbines_one_after_another(p):
    yield "Wind_turbine,Date_time,P_avg,Ws_avg,Available"
    rows = [
        (m, t, p("p", 900), p("w", 7), p.put("a", 1)) for m, t, _ in p.rounds([80711, 80721], 600)
    ]
    for m, t, *cells in sorted(rows, key=lambda row: (row[0], -row[1])):
        yield f"{m},{at(t)}," + ",".join(map(str, cells))


@table()
def battery_cycler(p):
    yield "Data_Point,Date_Time,Channel,Current(A),Voltage(V)"
    for m, t, n in p.rounds([1, 2, 3, 4], 10):
        yield f"{n + 1},{at(t, PLAIN)},{m},{p('c', 1, 4)},{p('v', 3.7, 4)}"
