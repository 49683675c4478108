"""Files as historians, building systems and loggers write them."""

from tests.consumers.formats.lookalikes import T, at, lookalike

PLAIN = "%Y-%m-%d %H:%M:%S"
US = "%m/%d/%Y %I:%M:%S %p"
GERMAN = "%d.%m.%Y %H:%M:%S"


def comma(value):
    return str(value).replace(".", ",")


def table(either_way=""):
    return lookalike(either_way, ".csv")


@table()
def wincc_archive(p):
    yield '"VarName";"TimeString";"VarValue";"Validity";"Time_ms"'
    for m, t, n in p.rounds(["Kessel_Temp", "Kessel_Druck"], 10):
        days = comma(round((t / 86400 + 25569) * 1e6, 4))
        yield f'"{m}";"{at(t, GERMAN)}";{comma(p("v")) if n != 3 else 0};{int(n != 3)};{days}'


@table()
def factorytalk_datalog(p):
    yield ";Date,Time,Millitm,Tagname,Value,Status,Marker"
    for m, t, n in p.rounds(["[PLC]Tank.Level", "[PLC]Tank.Temp"], 10):
        yield f"{at(t, '%m/%d/%Y,%H:%M:%S')},0,{m},{p('v')},,{'B' * (n == 0)}"


@table()
def wonderware_history(p):
    yield "DateTime,TagName,Value,vValue,Quality,QualityDetail,OPCQuality,wwResolution"
    for m, t, n in p.rounds(["FT101.PV", "TT102.PV"], 60):
        v, flags = (p("v"), "0,192,192") if n != 3 else (0, "1,24,24")
        yield f"{at(t, PLAIN)}.0000000,{m},{v},,{flags},60000"


@table()
def ignition_sql(p):
    yield "tagid,intvalue,floatvalue,stringvalue,datevalue,dataintegrity,t_stamp"
    for m, t, n in p.rounds([11, 12, 15], 10):
        v, code = (p("v"), 192) if n != 3 else (0.0, 0)
        yield f"{m},,{v},,,{code},{t * 1000}"


@table()
def pi_datalink(p):
    yield "Tag,Timestamp,Value"
    rows = [(m, t, p("v")) for m, t, _ in p.rounds(["CDT158", "SINU"])]
    for m, t, v in sorted(rows, key=lambda row: row[0]):
        yield f"{m},{at(t, '%d-%b-%y %H:%M:%S')},{v}"


@table()
def niagara_history(p):
    yield from ("history:AHU1/SupplyTemp", "", "Timestamp,Trend Flags,Status,Value (°F)")
    for _, t, _ in p.rounds(step=900):
        yield f"{at(t, '%d-%b-%y %I:%M:%S %p')} UTC,{{ }},{{ok}},{p('v', 55)}"


@table()
def metasys_trend(p):
    yield '"Date / Time","Name Path Reference","Object Name","Object Value"'
    for m, t, _ in p.rounds(["ZN-T", "DA-T"], 900):
        yield f'"{at(t, US)}","NAE1:FC-1.VAV1.{m}","{m}","{p("v", 70)} deg F"'


@table()
def a_time_column_for_each_tag(p):
    yield "Flow Time,Flow ValueY,Level Time,Level ValueY"
    for _, t, _ in p.rounds(step=60):
        yield f"{at(t, US)},{p('f')},{at(t + 20, US)},{p('l', time=t + 20)}"


@table()
def hobo_logger(p):
    yield '"Plot Title: 20481234"'
    serial = "(LGR S/N: 20481234)"
    yield f'"#","Date Time, GMT+00:00","Temp, °C {serial}","RH, % {serial}","End Of File"'
    for _, t, n in p.rounds():
        yield f"{n + 1},{at(t, '%m/%d/%y %I:%M:%S %p')},{p('t')},{p('h', 50)},"


@table()
def usgs_gauges(p):
    yield from ("# U.S. Geological Survey", "# retrieved: 2026-02-01", "#")
    yield "agency_cd\tsite_no\tdatetime\ttz_cd\t69928_00060\t69928_00060_cd"
    yield "5s\t15s\t20d\t6s\t14n\t10s"
    for m, t, _ in p.rounds(["01646500", "01638500"], 900):
        yield f"USGS\t{m}\t{at(t, '%Y-%m-%d %H:%M')}\tUTC\t{p('q', 4000, 0)}\tP"


@table("QN.*")
def german_weather_service(p):
    yield "STATIONS_ID;MESS_DATUM;QN_9;TT_TU;RF_TU;eor"
    for m, t, _ in p.rounds([44, 73], 3600):
        yield f"{m:11};{at(t, '%Y%m%d%H')};    3;{p('t', digits=1):6};{p('r', 70, 1):6};eor"


@table()
def buoy_with_spaces(p):
    yield from ("#YY  MM DD hh mm WSPD  PRES", "#yr  mo dy hr mn m/s    hPa")
    for _, t, _ in p.rounds(step=600):
        yield f"{at(t, '%Y %m %d %H %M')} {p('w', 9, 1):4} {p('p', 1000, 1):6}"


@table("entry_id")
def thingspeak(p):
    yield "created_at,entry_id,field1,field2,latitude,longitude,status"
    for _, t, n in p.rounds(step=20, jitter=3):
        yield f"{at(t, PLAIN)} UTC,{n + 1},{p(1)},{p(2, 50)},,,"


@table()
def sma_inverter(p):
    yield from ("sep=;", "Version CSV1|Tool SE|Linebreaks CR/LF|Delimiter semicolon", "")
    yield from (
        ";SN: 2130;SN: 2130",
        ";Total yield;Power",
        ";Counter;Analog",
        "dd.MM.yyyy HH:mm:ss;kWh;kW",
    )
    for _, t, n in p.rounds():
        yield f"{at(t, GERMAN)};{comma(p.put('e', 9000.5 + n / 4))};{comma(p('p', 3))}"


@table()
def french_load_curve(p):
    yield "Identifiant PRM;Horodate;Grandeur physique;Valeur;Unité"
    for (m, what), t, _ in p.rounds(
        [(m, w) for m in (14500000000001, 14500000000777) for w in ("PA", "PRI")], 1800
    ):
        yield f"{m};{at(t + 3600, '%Y-%m-%dT%H:%M:%S+01:00')};{what};{p('v', 900, 0)};W"


@table()
def japanese_logger(p):
    yield "番号,日付,時刻,号機,温度(℃),判定"
    for n, (m, t, _) in enumerate(p.rounds([1, 2, 3], 60)):
        yield f"{n + 1},{at(t, '%Y/%m/%d,%H:%M:%S')},{m},{p('t')},OK"


@table()
def day_in_a_row(p):
    yield "meter,date," + ",".join(f"{hour:02}:00" for hour in range(24))
    for m, t, _ in p.rounds(["M1", "M2"], 86400):
        day = t // 86400 * 86400
        cells = [p("kwh", time=day + 3600 * hour) for hour in range(24)]
        yield f"{m},{at(t, '%Y-%m-%d')}," + ",".join(map(str, cells))


@table()
def interval_start_and_end(p):
    yield "TYPE,DATE,START TIME,END TIME,USAGE,UNITS,COST,NOTES"
    for _, t, _ in p.rounds(step=900):
        span = f"{at(t, '%Y-%m-%d,%H:%M')},{at(t + 840, '%H:%M')}"
        yield f"Electric usage,{span},{p('u', 2)},kWh,${p('c', 3)},"


@table()
def timestream_unload(p):
    yield "region,hostname,measure_name,time,measure_value::double,measure_value::bigint"
    for (m, name), t, _ in p.rounds([(m, n) for m in ("h1", "h2") for n in ("cpu", "procs")], 60):
        cells = f"{p('v')}," if name == "cpu" else f",{p('v', 300, 0)}"
        yield f"eu-west-1,{m},{name},{at(t, PLAIN)}.000000000,{cells}"


@table()
def thingsboard_table(p):
    yield "entity_id,key,ts,bool_v,str_v,long_v,dbl_v"
    for (m, key), t, _ in p.rounds(
        [(m, k) for m in ("784f394c-42b6", "9a1b22c0-11ef") for k in (26, 27)]
    ):
        yield f"{m},{key},{t * 1000},,,,{p('v')}"


@table("lat|lon")
def air_quality_with_places(p):
    yield "location_id,sensors_id,location,datetime,lat,lon,parameter,units,value"
    for (m, what), t, _ in p.rounds([(m, w) for m in (2178, 2179) for w in ("pm25", "o3")], 3600):
        place = f"{m / 62},{-m / 20}"
        yield f"{m},{m + len(what) * 100},Site {m},{at(t)},{place},{what},ppm,{p('v')}"


@table()
def sysstat(p):
    yield "# hostname;interval;timestamp;CPU;%user;%idle"
    for m, t, _ in p.rounds([-1, 0, 1], 600):
        yield f"web;{p.put('i', 600)};{at(t, PLAIN)} UTC;{m};{p('u')};{p('d', 70)}"


@table()
def windows_perfmon(p):
    yield r'"(PDH-CSV 4.0) (Coordinated Universal Time)(0)","\\PC\Memory\Free","\\PC\CPU\% Time"'
    for _, t, _ in p.rounds(step=15):
        yield f'"{at(t, "%m/%d/%Y %H:%M:%S")}.000","{p("m", 4000, 0)}","{p("c")}"'


@table()
def year_and_day_of_year(p):
    yield "YEAR,DOY,HR,T2M,WS2M"
    for _, t, _ in p.rounds(step=3600):
        yield f"{at(t, '%Y,%j,%H')},{p('t')},{p('w', 5)}"


@table()
def a_date_and_an_hour(p):
    yield "Fecha;Hora;Estación;Consumo_kWh"
    for m, t, _ in p.rounds(["Norte", "Sur"], 3600):
        yield f"{at(t, '%d/%m/%Y')};{(t - T // 86400 * 86400) // 3600 % 24};{m};{comma(p('c'))}"
