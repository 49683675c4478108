"""Records as gateways, hubs and network servers write them. A pair has a Kafka key."""

import json
from base64 import b64encode

from tests.consumers.formats.lookalikes import T, at, lookalike

EUIS = ["70B3D57ED0041A01", "70B3D57ED0041A02", "70B3D57ED0041B7F"]
PUMPS = ["pump-1", "pump-2", "pump-3"]


@lookalike("linkquality")
def zigbee2mqtt(p):
    for m, t, _ in p.rounds(["Kitchen", "Attic"], stagger=41, jitter=20):
        device = {"friendlyName": m, "ieeeAddr": f"0x00158d{len(m):010}", "manufacturerID": 4151}
        device |= {"networkAddress": 100 * len(m), "applicationVersion": 3, "type": "EndDevice"}
        values = {"temperature": p("t"), "humidity": p("h", 50), "battery": p.put("b", len(m) + 90)}
        yield values | {"linkquality": p.randrange(255), "last_seen": at(t), "device": device}


@lookalike()
def tasmota(p):
    for m, t, _ in p.rounds(["tele/plug1/SENSOR", "tele/plug2/SENSOR"], stagger=13):
        energy = {"TotalStartTime": "2025-03-01T10:00:00", "Power": p("p", 800, 0)}
        yield m, {"Time": at(t)[:-1], "ENERGY": energy | {"Voltage": p("v", 230, 0)}}


@lookalike()
def tasmota_probes(p):
    for _, t, _ in p.rounds():
        probes = {f"DS18B20-{n}": {"Id": f"0119{n}A7B", "Temperature": p(n)} for n in (1, 2)}
        yield "tele/tank/SENSOR", {"Time": at(t)[:-1], **probes, "TempUnit": "C"}


@lookalike()
def shelly(p):
    for m, t, _ in p.rounds(["shellyplus1pm-a8032ab1", "shellyplus1pm-c4d8d55e"], 60, 7):
        energy = {"total": p("e", 9000), "by_minute": [1.5, 2.5, 0.5], "minute_ts": t // 60 * 60}
        switch = {"id": 0, "apower": p("p", 300), "aenergy": energy}
        params = {"ts": t + 0.0, "switch:0": switch}
        yield {"src": m, "dst": f"{m}/events", "method": "NotifyStatus", "params": params}


@lookalike("battery_ok|rssi|snr|noise|freq|channel")
def rtl_433(p):
    radios = [("Acurite-Tower", 1234, "A"), ("Acurite-Tower", 877, "B"), ("Nexus-TH", 55, 1)]
    for (model, number, channel), t, _ in p.rounds(radios, 60, 17, 3):
        head = {"time": at(t, "%Y-%m-%d %H:%M:%S"), "model": model, "id": number}
        values = {"temperature_C": p("t"), "humidity": p("h", 50, 0), "mic": "CHECKSUM"}
        yield head | {"channel": channel, "battery_ok": 1} | values


@lookalike(".*(nonce|dataFormat)")
def ruuvi_gateway(p):
    for _, t, n in p.rounds(step=60):
        tags = {
            mac: {"timestamp": t, "dataFormat": 5, "temperature": p(mac)}
            | {"measurementSequenceNumber": 23 * n}
            for mac in ("C6:A5:B9:E0:AD:06", "E3:75:CF:37:4E:23")
        }
        yield {
            "data": {"timestamp": t, "nonce": p.getrandbits(31), "gw_mac": "C8:25", "tags": tags}
        }


@lookalike()
def azure_iot_hub_to_storage(p):
    for m, t, _ in p.rounds(PUMPS, stagger=31):
        system = {"connectionDeviceId": m, "connectionDeviceGenerationId": f"63798{m[-1]}1234567"}
        system |= {"enqueuedTime": at(t), "contentType": "application/json"}
        body = b64encode(json.dumps({"temp": p("t")}).encode()).decode()
        yield {"EnqueuedTimeUtc": at(t), "Properties": {}, "SystemProperties": system, "Body": body}


@lookalike()
def azure_iot_central(p):
    for m, t, _ in p.rounds(PUMPS, stagger=31):
        yield {
            "applicationId": "1dffa667-9bee-4f16-b243-25ad4151475e",
            "deviceId": m,
            "enqueuedTime": at(t),
            "messageSource": "telemetry",
            "schema": "default@v1",
            "telemetry": {"flow": p("f"), "head": p("h")},
            "enrichments": {"site": "north"},
        }


@lookalike()
def aws_shadow_documents(p):
    for m, t, n in p.rounds(PUMPS, stagger=31):
        stamps = {"reported": {"temp": {"timestamp": t}}}
        state = {"state": {"reported": {"temp": p("t")}}, "metadata": stamps}
        yield m, state | {"version": 400 + n, "timestamp": t, "clientToken": p.uuid()}


@lookalike()
def google_pubsub_push(p):
    for m, t, _ in p.rounds(PUMPS, stagger=31):
        attributes = {"deviceId": m, "deviceNumId": f"28361{m[-1]}", "subFolder": ""}
        data = b64encode(json.dumps({"temp": p("t")}).encode()).decode()
        message = {"attributes": attributes, "data": data, "messageId": str(p.getrandbits(50))}
        yield {"message": message | {"publishTime": at(t)}, "subscription": "projects/a/s"}


@lookalike()
def cumulocity(p):
    for m, t, _ in p.rounds(["10200", "10417"], stagger=31):
        number = str(t - T + 5000)
        yield {
            "id": number,
            "self": f"/measurement/measurements/{number}",
            "time": at(t),
            "type": "c8y_Temperature",
            "source": {"id": m, "self": f"/inventory/managedObjects/{m}"},
            "c8y_Temperature": {"T": {"value": p("t"), "unit": "C"}},
        }


@lookalike("headers.*")
def ditto(p):
    things = [(m, f) for m in PUMPS[:2] for f in ("temp", "flow")]
    for (m, feature), t, n in p.rounds(things, stagger=9):
        yield {
            "topic": f"org.acme/{m}/things/twin/events/modified",
            "headers": {"correlation-id": p.uuid(), "response-required": False, "version": 2},
            "path": f"/features/{feature}/properties/value",
            "value": p("v"),
            "revision": 2 * n + (feature == "flow") + 10,
            "timestamp": at(t),
        }


@lookalike()
def fiware_notification(p):
    for m, t, _ in p.rounds(["Room1", "Room2"], stagger=31):
        stamp = {"TimeInstant": {"type": "DateTime", "value": at(t)}}
        values = {n: {"type": "Number", "value": p(n), "metadata": stamp} for n in ("temp", "co2")}
        yield {
            "subscriptionId": "57458eb60962",
            "data": [{"id": m, "type": "Room"} | values | stamp],
        }


@lookalike()
def ngsi_ld(p):
    for m, t, _ in p.rounds(["urn:ngsi-ld:Air:1", "urn:ngsi-ld:Air:2"], stagger=31):
        values = {
            n: {"type": "Property", "value": p(n), "observedAt": at(t)} for n in ("no2", "o3")
        }
        yield {"id": m, "type": "AirQualityObserved"} | values


@lookalike()
def edgex(p):
    for m, t, _ in p.rounds(PUMPS, stagger=31):
        about = {"deviceName": m, "profileName": "pump", "origin": t * 10**9}
        readings = [
            {"id": p.uuid(), **about, "resourceName": n, "valueType": "Float64"}
            | {"value": f"{p(n):e}"}
            for n in ("Temp", "Flow")
        ]
        yield {
            "apiVersion": "v3",
            "id": p.uuid(),
            **about,
            "sourceName": "all",
            "readings": readings,
        }


@lookalike()
def sensorthings(p):
    for m, t, _ in p.rounds([7, 8, 31], stagger=31):
        head = {"@iot.id": t - T + 90, "phenomenonTime": at(t), "resultTime": None}
        yield head | {"result": p("r"), "Datastream": {"@iot.id": m}}


@lookalike()
def actility(p):
    for m, t, n in p.rounds(EUIS, stagger=77):
        uplink = {"Time": at(t), "DevEUI": m, "FPort": 2, "FCntUp": n, "ADRbit": 1, "MType": 2}
        uplink |= {"FCntDn": n // 9, "payload_hex": p.randbytes(6).hex(), "SpFact": 7}
        uplink |= {"LrrRSSI": -70.0 - p.randrange(9), "LrrSNR": 9.25, "Channel": f"LC{n % 8}"}
        uplink |= {"InstantPER": 0.0, "MeanPER": 0.02, "NbTrans": 1, "DynamicClass": "A"}
        uplink |= {"Lrrs": {"Lrr": [{"Lrrid": "1000", "Chain": 0, "LrrRSSI": -71.5}]}}
        yield {"DevEUI_uplink": uplink | {"payload": {"temperature": p("t")}}}


@lookalike()
def chirpstack_3(p):
    for m, t, n in p.rounds(EUIS, stagger=77):
        yield {
            "applicationID": "1",
            "deviceName": f"node-{m[-2:]}",
            "devEUI": m,
            "rxInfo": [{"gatewayID": "0303", "time": at(t), "rssi": -57, "loRaSNR": 7.5}],
            "txInfo": {"frequency": 868100000 + 200000 * p.randrange(3), "dr": 5},
            "adr": True,
            "fCnt": n,
            "fPort": 5,
            "data": b64encode(p.randbytes(6)).decode(),
            "objectJSON": json.dumps({"level": p("l")}),
        }


@lookalike()
def things_network_2(p):
    for m, t, n in p.rounds(EUIS, stagger=77):
        gateway = {"gtw_id": "g", "timestamp": p.getrandbits(32), "rssi": -25, "snr": 5.5}
        radio = {"time": at(t), "frequency": 868.1, "data_rate": "SF7BW125", "airtime": 46336000}
        yield {
            "app_id": "farm",
            "dev_id": f"probe-{m[-2:]}",
            "hardware_serial": m,
            "port": 1,
            "counter": n,
            "payload_fields": {"moisture": p("m")},
            "metadata": radio | {"coding_rate": "4/5", "gateways": [gateway]},
        }


@lookalike()
def particle(p):
    for m, t, _ in p.rounds(["e00fce68a1b2c3d4e5f60001", "e00fce68a1b2c3d4e5f60002"], stagger=9):
        data = json.dumps({"t": p("t"), "h": p("h", 50)})
        yield {"event": "env", "data": data, "ttl": 60, "published_at": at(t), "coreid": m}


@lookalike()
def pi_web_api(p):
    for _, t, n in p.rounds():
        streams = []
        for name in ("BA:TEMP.1", "BA:LEVEL.1"):
            is_good = n != 3
            value = p(name) if is_good else {"Name": "I/O Timeout", "Value": 246, "IsSystem": True}
            flags = {"Good": is_good, "Questionable": False, "Substituted": False}
            item = {"Timestamp": at(t), "Value": value, "UnitsAbbreviation": ""}
            streams.append(
                {
                    "WebId": f"F1DP{name}",
                    "Name": name,
                    "Items": [item | flags | {"Annotated": False}],
                }
            )
        yield {"Links": {}, "Items": streams}


@lookalike()
def litmus_edge(p):
    for (m, tag), t, _ in p.rounds([(m, tag) for m in PUMPS[:2] for tag in ("rpm", "amps")]):
        head = {"success": True, "datatype": "float", "timestamp": t * 1000}
        yield head | {"registerId": f"{m}-{tag}", "value": p("v"), "deviceID": m, "tagName": tag}


@lookalike()
def siemens_databus(p):
    for _, t, n in p.rounds(step=1):
        values = [
            {"id": tag, "qc": 3 * (n != 4), "ts": at(t), "val": p(tag) if n != 4 else 0}
            for tag in ("101", "102", "103")
        ]
        yield "ie/d/j/simatic/v1/s7c1/dp/r/plc1/default", {"seq": n, "vals": values}


@lookalike()
def neuron(p):
    for m, t, _ in p.rounds(["modbus-1", "modbus-2"], 10):
        values = {"tag1": p("a"), "tag2": p("b", 900, 0)}
        yield {"node": m, "group": "g", "timestamp": t * 1000, "values": values, "errors": {}}


@lookalike()
def opc_publisher_samples(p):
    for m, t, n in p.rounds(["ns=2;s=Temp", "ns=2;s=Flow", "ns=2;s=Level"], 10):
        value = {"Value": p("v") if n != 3 else 0.0, "SourceTimestamp": at(t)}
        value |= (
            {"StatusCode": {"Symbol": "BadNoCommunication", "Code": 2150694912}} if n == 3 else {}
        )
        yield {"NodeId": m, "ApplicationUri": "urn:plc", "DisplayName": m[7:], "Value": value}


@lookalike()
def maxwell(p):
    for m, t, n in p.rounds([4, 5, 9], stagger=3):
        row = {"id": 3 * n + m % 3, "meter": m, "kw": p("k"), "read_at": at(t, "%Y-%m-%d %H:%M:%S")}
        head = {"database": "plant", "table": "readings", "type": "insert", "ts": t}
        yield head | {"xid": 900 + 7 * (t - T), "commit": True, "data": row}


@lookalike()
def canal(p):
    for m, t, n in p.rounds("459", stagger=3):
        row = {"id": str(t - T), "meter_no": m, "kw": str(p("k"))}
        types = {"mysqlType": {"kw": "double"}, "sqlType": {"id": 4, "meter_no": 4, "kw": 8}}
        head = {"data": [row], "table": "readings", "es": t * 1000, "id": 3 * n + int(m) % 3}
        yield head | types | {"isDdl": False, "old": None, "ts": t * 1000, "type": "INSERT"}


@lookalike()
def goldengate(p):
    for m, t, _ in p.rounds(PUMPS, stagger=3):
        head = {"table": "PLANT.READINGS", "op_type": "U", "op_ts": at(t, "%Y-%m-%d %H:%M:%S.%f")}
        head |= {"current_ts": at(t + 4), "pos": f"{170 * (t - T) + 1444:020}"}
        before = {"PUMP": m, "FLOW": round(p.gauss(20, 1), 2)}
        yield head | {"before": before, "after": {"PUMP": m, "FLOW": p("f")}}


@lookalike()
def mongodb_change_stream(p):
    for m, t, _ in p.rounds(PUMPS, stagger=3):
        oid = {"$oid": p.randbytes(12).hex()}
        document = {"_id": oid, "pump": m, "at": {"$date": t * 1000}, "flow": p("f")}
        yield {
            "_id": {"_data": p.randbytes(30).hex()},
            "operationType": "insert",
            "clusterTime": {"$timestamp": {"t": t, "i": p.randint(1, 3)}},
            "fullDocument": document,
            "ns": {"db": "plant", "coll": "readings"},
            "documentKey": {"_id": oid},
        }


@lookalike()
def dynamodb_stream(p):
    for m, t, _ in p.rounds(PUMPS, stagger=3):
        keys = {"pump": {"S": m}, "ts": {"N": str(t)}}
        change = {"ApproximateCreationDateTime": t, "Keys": keys}
        change |= {"NewImage": keys | {"flow": {"N": str(p("f"))}}}
        change |= {"SequenceNumber": str(10**20 + t)}
        yield {"eventID": p.randbytes(16).hex(), "eventName": "INSERT", "dynamodb": change}


@lookalike()
def wal2json(p):
    for m, t, _ in p.rounds(PUMPS, stagger=3):
        change = {"kind": "insert", "schema": "public", "table": "readings"}
        change |= {"columnnames": ["pump", "at", "flow"], "columntypes": ["text", "date", "real"]}
        yield {"change": [change | {"columnvalues": [m, at(t, "%Y-%m-%d %H:%M:%S+00"), p("f")]}]}


@lookalike()
def prometheus_adapter(p):
    series = [(m, name) for m in ("a:9100", "b:9100") for name in ("node_load1", "node_temp")]
    for (m, name), t, _ in p.rounds(series, 15):
        labels = {"__name__": name, "instance": m, "job": "node"}
        yield {"timestamp": at(t), "value": str(p("v")), "name": name, "labels": labels}


@lookalike()
def zabbix_export(p):
    items = [(m, n) for m in ("db", "web") for n in ("CPU load", "Free memory")]
    for item, t, _ in p.rounds(items, 60, 7):
        head = {"host": {"host": item[0], "name": item[0]}, "groups": ["Linux"]}
        head |= {"item_tags": [{"tag": "a", "value": "b"}], "itemid": 4400 + items.index(item)}
        yield head | {
            "name": item[1],
            "clock": t,
            "ns": 5 * 10**8,
            "value": p("v", time=t + 0.5),
            "type": 0,
        }


@lookalike()
def cloudwatch_stream(p):
    for (m, name), t, _ in p.rounds(
        [(m, n) for m in ("i-01", "i-02") for n in ("CPU", "Disk")], 60
    ):
        head = {"metric_stream_name": "s", "account_id": "123456789012", "namespace": "AWS/EC2"}
        head |= {"metric_name": name, "dimensions": {"InstanceId": m}, "timestamp": t * 1000}
        yield head | {"value": {"max": p("a"), "min": p("b"), "sum": p("c")}, "unit": "Percent"}


@lookalike()
def metricbeat(p):
    for m, t, _ in p.rounds(["db", "web"], 10, 3):
        yield {
            "@timestamp": at(t),
            "@metadata": {"beat": "metricbeat", "version": "8.12.0"},
            "agent": {"id": f"agent-{m}", "ephemeral_id": f"e-{m}", "name": m},
            "host": {"name": m},
            "metricset": {"name": "load", "period": p.put("period", 10000)},
            "system": {"load": {"1": p(1, 2), "5": p(5, 2)}},
        }


@lookalike()
def ocpp_meter_values(p):
    for (m, plug), t, _ in p.rounds([("CP1", 1), ("CP1", 2), ("CP2", 1)], 60, 11):
        sampled = [
            {"value": str(p(phase, 230)), "measurand": "Voltage", "phase": phase, "unit": "V"}
            for phase in ("L1", "L2")
        ]
        values = [{"timestamp": at(t), "sampledValue": sampled}]
        yield m, {"connectorId": plug, "transactionId": 70 + plug, "meterValue": values}


@lookalike("source.*")
def signal_k(p):
    for _, t, _ in p.rounds(step=1):
        values = [{"path": path, "value": p(path)} for path in ("wind.speed", "depth.belowKeel")]
        source = {"label": "N2K", "src": "017", "pgn": 128267}
        update = {"source": source, "timestamp": at(t), "values": values}
        yield {"context": "vessels.self", "updates": [update]}


@lookalike()
def influx_query_result(p):
    for m, t, _ in p.rounds(["lab", "hall"]):
        rows = [[at(t + s), p("t", time=t + s), p("h", 50, time=t + s)] for s in (0, 60)]
        yield {
            "name": "climate",
            "tags": {"room": m},
            "columns": ["time", "t", "h"],
            "values": rows,
        }


@lookalike()
def open_meteo(p):
    for m, t, _ in p.rounds(["Oslo", "Bern"], 7200):
        times = [t, t + 3600]
        hourly = {"time": [at(s)[:-4] for s in times], "temp": [p("t", time=s) for s in times]}
        yield {"place": m, "hourly_units": {"temp": "°C"}, "hourly": hourly}


@lookalike()
def times_as_names(p):
    for m, t, _ in p.rounds(PUMPS):
        yield {"meter": m, "readings": {at(s): p("v", time=s) for s in (t, t + 100, t + 200)}}


@lookalike()
def alibaba_properties(p):
    for m, t, _ in p.rounds(PUMPS, stagger=20):
        items = {n: {"value": p(n), "time": t * 1000} for n in ("Power", "Temp")}
        head = {"iotId": f"4z819VQHk6{m}", "requestId": str(p.getrandbits(30)), "productKey": "a1"}
        yield head | {"gmtCreate": t * 1000, "deviceName": m, "items": items}


@lookalike()
def huawei_report(p):
    for m, t, _ in p.rounds(PUMPS, stagger=20):
        stamp = at(t, "%Y%m%dT%H%M%SZ")
        services = [
            {"service_id": "Motor", "properties": {"rpm": p("r", 900, 0)}, "event_time": stamp}
        ]
        data = {"header": {"device_id": m, "app_id": "a"}, "body": {"services": services}}
        yield {"resource": "device.property", "event": "report", "notify_data": data}


@lookalike()
def wireless_mbus(p):
    for m, t, n in p.rounds(["12345678", "22334455"], stagger=20):
        head = {"media": "water", "meter": "multical21", "name": f"flat-{m[0]}", "id": m}
        total = p.put("total", round(int(m[0]) * 100 + 0.013 * n, 3))
        yield head | {"total_m3": total, "timestamp": at(t), "device": "rtlwmbus[00000001]"}


@lookalike()
def values_with_units(p):
    for m, t, _ in p.rounds(["Hall_Temp", "Roof_Temp"], stagger=20):
        yield {"item": m, "type": "Quantity", "at": at(t), "state": f"{p('t')} °C"}


@lookalike()
def protobuf_as_json(p):
    for m, t, _ in p.rounds([40001, 40002], stagger=20):
        stamp = {"seconds": str(t), "nanos": 0}
        yield {"assetRef": str(m), "sampledAt": stamp, "kw": p("k"), "bootCount": p.put("b", m % 9)}
