"""Fleets whose sensors, times and counters only the data can tell. A pair has a Kafka key."""

from tests.consumers.formats.lookalikes import T, at, lookalike
from tests.consumers.formats.lookalikes.exports import GERMAN, PLAIN, comma, table


@lookalike()
def cadences_of_their_own(p):
    for m, t, n in p.rounds(["fast", "slow", "mid"], 60, 7):
        if m == "fast" or n % (2 if m == "mid" else 3) == 0:
            yield {"fonte": m, "quando": t * 1000, "misura": p("v")}


@lookalike()
def numbered_silos_with_whole_readings(p):
    for m, t, n in p.rounds([1, 2, 3], 600):
        yield {"silo": m, "aika": at(t), "taso": p("l", 500, 0), "viesti": 3 * n + m}


@lookalike()
def a_switch_that_holds(p):
    for m, t, n in p.rounds(["A", "B"], 60, 2):
        is_on = p.put("on", n // 3 % 2)
        yield {"aggregat": m, "ein": is_on, "zeit": at(t), "strom": p("i")}


@lookalike()
def left_and_right_as_a_truth_value(p):
    for m, t, _ in p.rounds([True, False], 60):
        yield "press", {"isLeft": m, "at": t, "force": p("f")}


@lookalike()
def a_header_and_a_body(p):
    for m, t, n in p.rounds(["0017", "0042"], 30, 4):
        head = {"msgNo": 2 * n + int(m) // 42, "proto": "v2", "origin": {"plant": "X", "cell": m}}
        yield {"hdr": head, "body": {"acq": {"utc": t + 0.0}, "vib": p("v"), "tmp": p("t")}}


@lookalike()
def a_list_of_lists_of_records(p):
    for _, t, _ in p.rounds(step=60):
        strings = [
            {"wr": k, "strings": [{"s": j, "udc": p((k, j), 600)} for j in (1, 2)]} for k in (1, 2)
        ]
        yield {"park": "Süd", "stand": at(t), "wechselrichter": strings}


@lookalike()
def quantity_and_amount_in_czech(p):
    for (m, what), t, _ in p.rounds([(m, w) for m in ("K1", "K2") for w in ("tlak", "teplota")]):
        unit = "bar" if what == "tlak" else "°C"
        yield {"stroj": m, "veličina": what, "hodnota": p("v"), "jednotka": unit, "čas": at(t)}


@lookalike()
def a_calibration_date_first(p):
    for m, t, _ in p.rounds(["g1", "g2"], 60, 5):
        yield {"calibrated": f"2025-0{m[1]}-20", "gauge": m, "x": {"y": at(t)}, "mm": p("v")}


@lookalike()
def a_trace_id_and_a_session(p):
    for m, t, n in p.rounds(["ahu-1", "ahu-2"], 60, 5):
        head = {"trace": p.uuid(), "session": f"{m}-{n // 10}", "asset": m}
        yield head | {"observed": at(t), "kpa": p("v")}


@lookalike("ifIndex")
def an_address_names_it(p):
    for m, t, _ in p.rounds(["10.0.0.11", "10.0.0.12"], 60, 5):
        yield {"peer": m, "polled": t, "rtt": p("v"), "ifIndex": 3}


@lookalike()
def a_window_with_two_ends(p):
    for m, t, _ in p.rounds(["a", "b"], 60):
        yield {"ZONE": m, "WINDOWSTART": t * 1000, "WINDOWEND": (t + 60) * 1000, "AVG_T": p("v")}


@lookalike()
def arabic_names(p):
    for m, t, n in p.rounds(["مضخة1", "مضخة2"], 60, 5):
        yield {"الجهاز": m, "الوقت": at(t, PLAIN), "الضغط": p("v"), "تسلسل": n}


@lookalike()
def a_sensor_type_under_a_device(p):
    for (m, what), t, _ in p.rounds([(m, w) for m in ("d1", "d2") for w in (3303, 3304)], 60, 1):
        yield {"device_id": m, "object": what, "timestamp": t, "reading": p("v")}


@lookalike()
def a_counter_that_restarts(p):
    for m, t, n in p.rounds(["x", "y"], 60, 5):
        yield {"mote": m, "epoch": t, "tick": (n + 14) % 16, "light": p("v", 300)}


@lookalike()
def a_worded_quality_in_french(p):
    for m, t, n in p.rounds(["FT1", "FT2"], 60):
        value, word = (p("v"), "BON") if n != 2 else (0.0, "MAUVAIS")
        yield {"repère": m, "horodatage": at(t), "valeur": value, "qualité": word}


@lookalike()
def a_validity_beside_two_values(p):
    for m, t, n in p.rounds(["s1", "s2"], 60):
        values = {"no2": p("a"), "o3": p("b")} if n != 2 else {"no2": 0.0, "o3": 0.0}
        yield {"site": m, "t": t, "isValid": n != 2} | values


@lookalike("to")
def a_mesh_with_hops(p):
    for m, t, _n in p.rounds([2882400001, 2882400002], 900, 30):
        head = {"from": m, "to": 4294967295, "id": p.getrandbits(31), "type": "telemetry"}
        yield head | {"timestamp": t, "sender": "!abcd", "payload": {"voltage": p("v", 4)}}


@lookalike()
def meter_registers_by_code(p):
    for m, t, _n in p.rounds(["1ESY11", "1ESY12"], 900):
        values = [{"obis": code, "val": p(code, 900)} for code in ("1.8.0", "2.8.0", "16.7.0")]
        yield {"zaehler": m, "ablesung": at(t), "register": values}


@table()
def cavities_of_a_mould(p):
    yield "Schuss;Zeit;Kavität;Druck"
    for m, t, n in p.rounds([1, 2, 3, 4], 20):
        yield f"{n + 500};{at(t, GERMAN)};{m};{comma(p('v', 400))}"


@table()
def rooms_by_floor_and_number(p):
    yield "verdieping,kamer,moment,co2"
    for (floor, room), t, _ in p.rounds([(f, k) for f in (0, 1) for k in (1, 2, 3)], 600, 11):
        yield f"{floor},{room},{at(t, PLAIN)},{p('v', 600, 0)}"


@table()
def an_index_and_an_epoch(p):
    yield ",loc,when_ms,db"
    for n, (m, t, _) in enumerate(p.rounds(["gate", "yard"], 60, 9, 5)):
        yield f"{n},{m},{t * 1000},{p('v', 60)}"


@table()
def a_chinese_export(p):
    yield "序号,测点名称,采集时间,数值,单位,质量"
    for k, (m, t, n) in enumerate(p.rounds(["主汽温度", "主汽压力"], 60)):
        cells = f"{p('v')},,Good" if n != 2 else "0,,Bad"
        yield f"{k + 1},{m},{at(t, PLAIN)},{cells}"


@table()
def one_machine_with_a_recipe(p):
    yield "Zeitstempel;Rezept;Schicht;Temperatur"
    for _, t, n in p.rounds(step=60):
        yield f"{at(t, GERMAN)};R{n // 3 % 4};{'FS'[n > 30]};{comma(p('v'))}"


@table()
def depths_of_one_profile(p):
    yield "sampled,station,depth_m,salinity"
    for (m, depth), t, _ in p.rounds([(m, d) for m in "AB" for d in (0.5, 5, 10)], 3600):
        yield f"{at(t)},{m},{depth},{p('v', 30)}"


@table()
def a_zone_in_a_column(p):
    yield "local_time,utc_time,probe,ph"
    for m, t, _ in p.rounds(["in", "out"], 600):
        yield f"{at(t + 3600, PLAIN)},{at(t)},{m},{p('v', 7)}"


@table()
def a_daily_table(p):
    yield "STATION,NAME,DATE,PRCP,PRCP_ATTRIBUTES,TMAX"
    for m, t, _ in p.rounds(["USW001", "USW002"], 86400):
        day = t - T % 86400
        values = f'{p("p", time=day)},",,W",{p("t", time=day)}'
        yield f'{m},"TOWN {m[-1]}, US",{at(t, "%Y-%m-%d")},{values}'
