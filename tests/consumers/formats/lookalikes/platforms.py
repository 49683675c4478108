"""More products, in records and in files. A pair has a Kafka key."""

import json

from tests.consumers.formats.lookalikes import T, at, lookalike
from tests.consumers.formats.lookalikes.exports import GERMAN, PLAIN, US, comma, table
from tests.consumers.formats.lookalikes.messages import EUIS, PUMPS


@lookalike()
def aws_iot_wireless(p):
    for m, t, n in p.rounds(EUIS, stagger=70):
        radio = {"DevEui": m, "FCnt": n, "FPort": 2, "DataRate": "5", "Frequency": "868100000"}
        radio |= {"Gateways": [{"GatewayEui": "c0", "Rssi": -80, "Snr": 9.5}], "Timestamp": at(t)}
        head = {"WirelessDeviceId": f"7a1b-{m[-2:]}", "MessageId": p.uuid()}
        yield head | {"WirelessMetadata": {"LoRaWAN": radio}, "transformed": {"level": p("l")}}


@lookalike("bat")
def loriot(p):
    for m, t, n in p.rounds(EUIS, stagger=70):
        head = {"cmd": "rx", "seqno": t - T, "EUI": m, "ts": t * 1000, "fcnt": n, "port": 1}
        head |= {"freq": 868300000, "rssi": -p.randrange(120), "snr": 7.2, "toa": 51, "ack": False}
        yield head | {
            "dr": "SF7 BW125 4/5",
            "bat": 254,
            "decoded": {"data": {"co2": p("c", 600, 0)}},
        }


@lookalike()
def milesight_gateway(p):
    for m, t, _ in p.rounds(EUIS, stagger=70):
        head = {"applicationID": 1, "devEUI": m, "deviceName": f"AM{m[-2:]}", "gatewayTime": at(t)}
        yield head | {"temperature": p("t"), "co2": p("c", 600, 0)}


@lookalike("duplicate")
def sigfox(p):
    for m, t, n in p.rounds(["1A2B3C", "1A2B77"], 600, 70):
        head = {"device": m, "time": str(t), "seqNumber": str(n + 800), "duplicate": "false"}
        yield head | {"station": p.choice(["0CD2", "1F44"]), "temp": str(p("t"))}


@lookalike()
def kura(p):
    for m, t, _ in p.rounds(PUMPS, 60, 5):
        metrics = {"assetName": m, "flow": p("f"), "flow_timestamp": t * 1000}
        yield {"sentOn": t * 1000, "metrics": metrics}


@lookalike()
def watson_iot(p):
    for m, t, _ in p.rounds(PUMPS, 60, 5):
        head = {"typeId": "pump", "deviceId": m, "eventId": "status", "format": "json"}
        yield head | {"timestamp": at(t), "data": {"d": {"rpm": p("r", 900, 0)}}}


@lookalike()
def advantech(p):
    for _, t, n in p.rounds(step=10):
        tags = [
            {"tag": tag, "value": p(tag) if n != 2 else 0.0, "quality": 0 if n != 2 else 32768}
            for tag in ("AI.0", "AI.1")
        ]
        yield "ecu", {"d": tags, "ts": at(t)}


@lookalike()
def ewon_data_mailbox(p):
    for _, t, _ in p.rounds(step=120):
        tags = [
            {"id": 700 + k, "name": name, "dataType": "Float", "ewonTagId": k}
            | {"history": [{"date": at(s), "value": p(name, time=s)} for s in (t, t + 60)]}
            for k, name in enumerate(("Flow", "Level"))
        ]
        yield {"transactionId": t - T, "ewons": [{"id": 508, "name": "flexy", "tags": tags}]}


@lookalike()
def hivemq_edge(p):
    for m, t, _ in p.rounds(["oven/temp", "oven/fan"], 5):
        yield {"timestamp": t * 1000, "value": p("v"), "tagName": m, "adapterId": "plc"}


@lookalike()
def united_manufacturing(p):
    for m, t, _ in p.rounds(["umh.v1.acme.l1._historian", "umh.v1.acme.l2._historian"], 5):
        yield m, {"timestamp_ms": t * 1000, "pressure": p("p")}


@lookalike()
def mtconnect(p):
    for m, t, n in p.rounds(["Xload", "Yload"], 2):
        sample = {"dataItemId": m, "sequence": 9 * n + len(m), "timestamp": at(t), "value": p("v")}
        streams = [{"component": "Linear", "Samples": [{"Load": sample}]}]
        header = {"instanceId": 1700000001, "creationTime": at(t), "nextSequence": 9 * n + 9}
        device = {"name": "mill", "ComponentStreams": streams}
        yield {"MTConnectStreams": {"Header": header, "Streams": [{"DeviceStream": device}]}}


@lookalike()
def haystack(p):
    for m, t, _ in p.rounds(["p:demo:r:ahu1-dat", "p:demo:r:ahu2-dat"], 900):
        stamp = {"_kind": "dateTime", "val": at(t), "tz": "UTC"}
        value = {"_kind": "number", "val": p("v"), "unit": "°F"}
        yield {"id": {"_kind": "ref", "val": m}, "ts": stamp, "val": value}


@lookalike()
def smartthings(p):
    pairs = [
        (m, a) for m in ("6f5ea629-4c05", "9d1c11aa-7e20") for a in ("temperature", "humidity")
    ]
    for (m, what), t, _ in p.rounds(pairs, 300, 13, 40):
        event = {"eventId": p.uuid(), "locationId": "home", "deviceId": m, "componentId": "main"}
        event |= {"attribute": what, "value": p("v"), "valueType": "number"}
        yield {"eventTime": at(t), "eventType": "DEVICE_EVENT", "deviceEvent": event}


@lookalike()
def tuya(p):
    for m, t, _ in p.rounds(["bf01aa", "bf02bb"], 60, 9):
        status = [{"code": c, "value": p(c, 2300, 0), "t": t * 1000} for c in ("volts", "power")]
        yield {"dataId": p.uuid(), "devId": m, "productKey": "k", "status": status}


@lookalike()
def domoticz(p):
    for m, t, _ in p.rounds([5, 17], 60, 9):
        head = {"idx": m, "name": f"Room {m}", "id": f"0x{m:04}", "dtype": "Temp"}
        yield head | {"LastUpdate": at(t, PLAIN), "svalue1": str(p("v"))}


@lookalike()
def iobroker(p):
    for m, t, n in p.rounds(["hm.0.ABC.TEMPERATURE", "hm.0.DEF.TEMPERATURE"], 60, 9):
        state = {"val": p("v") if n != 3 else 0.0, "ack": True, "ts": t * 1000, "q": 66 * (n == 3)}
        yield m, state | {"from": "system.adapter.hm.0", "lc": (t - 60 * (n % 3)) * 1000}


@lookalike()
def home_assistant_event(p):
    for m, t, _ in p.rounds(["sensor.hall", "sensor.roof"], 60, 9, 20):
        new, old = (
            {"entity_id": m, "state": str(v), "last_updated": at(s), "context": {"id": p.uuid()}}
            for v, s in ((p("v"), t), (round(p.gauss(20, 1), 1), t - 60))
        )
        data = {"entity_id": m, "old_state": old, "new_state": new}
        yield {"event_type": "state_changed", "data": data, "time_fired": at(t)}


@lookalike()
def meraki(p):
    for m, t, _ in p.rounds(["Q3CA-AAAA", "Q3CA-BBBB"], 120, 9):
        readings = [
            {"ts": at(t), "metric": "temperature", "temperature": {"celsius": p("t")}},
            {"ts": at(t), "metric": "humidity", "humidity": {"relative": p("h", 50, 0)}},
        ]
        yield {"serial": m, "network": {"id": "N_24", "name": "Office"}, "readings": readings}


@lookalike()
def disruptive(p):
    for m, t, _ in p.rounds(["projects/a/devices/bh1", "projects/a/devices/bh2"], 900, 50):
        data = {"temperature": {"value": p("t"), "updateTime": at(t)}}
        event = {"eventId": p.randbytes(10).hex(), "targetName": m, "eventType": "temperature"}
        yield {"event": event | {"data": data, "timestamp": at(t)}, "labels": {"floor": "2"}}


@lookalike("position.valid")
def traccar(p):
    for m, t, n in p.rounds([3, 8], 30, 4):
        position = {"id": 2 * n + m // 8, "deviceId": m, "serverTime": at(t + 2), "fixTime": at(t)}
        position |= {"valid": True, "speed": p("s", 40), "protocol": "gt06"}
        yield {"position": position, "device": {"id": m, "name": f"Van {m}", "groupId": 0}}


@lookalike()
def gnmic(p):
    for (m, port), t, _ in p.rounds([(m, k) for m in ("r1", "r2") for k in ("e1", "e2")], 10):
        tags = {"interface_name": port, "source": m}
        values = {"/interface/statistics/in-rate": str(p("r", 90000, 0))}
        yield {"name": "sub1", "timestamp": t * 10**9, "tags": tags, "values": values}


@lookalike()
def opennms(p):
    for m, t, _ in p.rounds([12, 31], 300, 7):
        node = {"node_id": m, "node_label": f"sw{m}"}
        numeric = [{"group": "mib2", "name": n, "value": p(n), "type": 0} for n in ("cpu", "mem")]
        yield {"timestamp": t * 1000, "resource": [{"node": node, "numeric": numeric}]}


@lookalike()
def graphite_render(p):
    for m, t, _ in p.rounds(["servers.a.load", "servers.b.load"], 120):
        yield {"target": m, "datapoints": [[p("v", time=s), s] for s in (t, t + 60)]}


@lookalike()
def azure_monitor(p):
    for m, t, _ in p.rounds(["/SUBSCRIPTIONS/1/VM/A", "/SUBSCRIPTIONS/1/VM/B"], 60):
        head = {"time": at(t), "resourceId": m, "timeGrain": "PT1M"}
        records = [head | {"metricName": n, "average": p(n), "maximum": p((n, 1))} for n in "AB"]
        yield {"records": records}


@lookalike()
def vector_metric(p):
    for (m, name), t, _ in p.rounds([(m, n) for m in "ab" for n in ("load1", "load5")], 15):
        head = {"name": name, "namespace": "host", "tags": {"host": m}, "timestamp": at(t)}
        yield head | {"kind": "absolute", "gauge": {"value": p("v")}}


@lookalike()
def fluent_bit(p):
    for m, t, _ in p.rounds(["a", "b"], 5, 1):
        yield [t + 0.0, {"hostname": m, "cpu_p": p("c"), "user_p": p("u")}]


@lookalike()
def redfish(p):
    for m, t, n in p.rounds(["bmc1", "bmc2"], 60, 7):
        values = [
            {"MetricId": "Temp", "MetricProperty": f"/Thermal#/{k}", "Timestamp": at(t)}
            | {"MetricValue": str(p(k, 50, 0))}
            for k in range(2)
        ]
        yield m, {"Id": "Thermal", "ReportSequence": str(n), "MetricValues": values}


@lookalike()
def fhir_observation(p):
    for (m, code), t, _ in p.rounds([(m, c) for m in "12" for c in ("8867-4", "9279-1")], 60, 3):
        yield {
            "resourceType": "Observation",
            "id": p.uuid(),
            "code": {"coding": [{"system": "loinc", "code": code, "display": f"Rate {code}"}]},
            "subject": {"reference": f"Patient/{m}"},
            "effectiveDateTime": at(t),
            "valueQuantity": {"value": p("v", 70, 0), "unit": "/min"},
        }


@lookalike()
def geojson(p):
    for m, t, _ in p.rounds(["S1", "S2"], 600):
        place = {"type": "Point", "coordinates": [10.5 + int(m[1]), 55.25]}
        about = {"stationId": m, "observed": at(t), "created": at(t + 200), "value": p("v")}
        yield {"type": "Feature", "id": p.uuid(), "geometry": place, "properties": about}


@lookalike()
def debezium_flattened(p):
    for m, t, n in p.rounds([11, 12], 60, 3):
        row = {"reading_id": 2 * n + m, "tank": m, "measured": t * 10**6, "level": p("l")}
        yield row | {"__op": "c", "__source_ts_ms": t * 1000 + 40, "__lsn": 3000 + 184 * (t - T)}


@lookalike()
def avro_unions(p):
    for m, t, _ in p.rounds(PUMPS, 60, 3):
        yield {"asset": {"string": m}, "at": {"long": t * 1000}, "kw": {"double": p("k")}}


@lookalike("pid")
def a_log_line_with_json(p):
    for m, t, _ in p.rounds(PUMPS, 60, 3):
        line = json.dumps({"readings": [{"name": m, "amps": p("a")}]})
        yield {"@timestamp": at(t), "level": "INFO", "pid": 4242, "message": line}


@table()
def kepware_datalogger(p):
    yield "id,_NAME,_NUMERICID,_VALUE,_TIMESTAMP,_QUALITY"
    for n, (m, t, k) in enumerate(p.rounds(["Ch1.Dev1.Temp", "Ch1.Dev1.Flow"], 10)):
        cells = f"{p('v')},{at(t, PLAIN)}.000,192" if k != 2 else f"0,{at(t, PLAIN)}.000,0"
        yield f"{n + 1},{m},0,{cells}"


@table()
def proficy_historian(p):
    yield from ("[Data]", "Tagname,TimeStamp,Value,DataQuality")
    for m, t, n in p.rounds(["SRV.FIC1.F_CV", "SRV.FIC2.F_CV"], 60):
        yield f"{m},{at(t, US)}," + (f"{p('v')},Good NonSpecific" if n != 2 else "0,Bad OffScan")


@table()
def aspen_ip21(p):
    yield "NAME\tIP_TREND_TIME\tIP_TREND_VALUE\tIP_TREND_QSTATUS"
    for m, t, n in p.rounds(["ATCAI", "ATCL101"], 60):
        stamp = at(t, "%d-%b-%y %H:%M:%S.0").upper()
        yield f"{m}\t{stamp}\t" + (f"{p('v')}\tGood" if n != 2 else "0\tBad")


@table()
def desigo_trend(p):
    yield "DateTime;Data Source;Alias;Value;Unit;Quality"
    for m, t, _ in p.rounds(["B1'Ahu1'TSu", "B1'Ahu1'TEx"], 900, 0, 200):
        yield f"{at(t, GERMAN)};System1:{m};;{comma(p('v'))};°C;Good"


@table()
def fronius_report(p):
    yield from (
        "Date and time,Energy | Symo (1),Voltage AC L1 | Symo (1)",
        "[dd.MM.yyyy HH:mm],[Wh],[V]",
    )
    for _, t, _ in p.rounds():
        yield f"{at(t, '%d.%m.%Y %H:%M')},{p('e', 300)},{p('v', 230)}"


@table()
def greenbyte_turbine(p):
    yield from ("# Exported by a portal", "# Turbine: T1", "# Time zone: UTC", "#")
    yield '# Date and time,Wind speed (m/s),"Wind speed, Standard deviation (m/s)"'
    for _, t, n in p.rounds(step=600):
        yield f"{at(t, PLAIN)},{p('w', 8)},{p('s', 1) if n != 1 else 'NaN'}"


@table()
def graphtec_logger(p):
    yield from ("Vendor,GRAPHTEC", "Model,GL240", "Sampling interval,1s", "Data")
    yield from ("Number,Date&Time,ms,CH1,CH2,Alarm1-10", "NO.,Time,ms,degC,degC,A1234567890")
    for _, t, n in p.rounds(step=1):
        values = f"+{p(1, time=t + 0.25)},+{p(2, time=t + 0.25)}"
        yield f"{n + 1},{at(t, '%Y/%m/%d %H:%M:%S')},250,{values},LLLLLLLLLL"


@table()
def purple_air(p):
    yield "UTCDateTime,mac_address,firmware_ver,hardware,pm2_5_atm,current_temp_f"
    for _, t, _ in p.rounds(step=120):
        yield f"{at(t, '%Y/%m/%dT%H:%M:%Sz')},84:f3:eb:7b,7.02,2.0+BME280,{p('p')},{p('t', 70, 0)}"


@table()
def traffic_counters(p):
    yield "Zählstelle;Richtung;Spur;Intervallbeginn;Anzahl"
    for (m, way, lane), t, _ in p.rounds(
        [(m, w, k) for m in (81, 94) for w in "NS" for k in (1, 2)]
    ):
        yield f"{m};{way};{lane};{at(t, GERMAN)};{p('n', 300, 0)}"


@table()
def influx_1_export(p):
    yield "name,tags,time,usage"
    for m, t, _ in p.rounds(["host=a,cpu=0", "host=b,cpu=0"], 10):
        yield f'cpu,"{m}",{t * 10**9},{p("u")}'


@table()
def long_with_foreign_names(p):
    yield "Прибор;Параметр;Метка;Значение;Ед;Достоверность"
    for (m, what), t, _ in p.rounds([(m, w) for m in (101, 102) for w in ("Т1", "Р1")], 3600):
        yield f"{m};{what};{at(t, GERMAN)};{comma(p('v'))};у.е.;192"


@table()
def sim_cards(p):
    yield "iccid,sampled,kilobytes"
    for m, t, _ in p.rounds([8944500102198304801, 8944500102198304802], 3600):
        yield f"{m},{at(t)},{p('k', 500, 0)}"
