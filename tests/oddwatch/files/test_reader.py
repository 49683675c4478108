import gzip
import json
from contextlib import suppress
from datetime import UTC, datetime

import pytest
from confluent_kafka import Message
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from oddwatch.consumers.errors import SettingsError
from oddwatch.consumers.formats.mapping.reading_rules import Rules
from oddwatch.consumers.formats.settings import ReadingSettings
from oddwatch.files import source
from oddwatch.files.records import encode_records
from oddwatch.files.source import FileError, find_sources
from tests.rows import decode, read_file, reader_of, rows_of

HEADER = "sensor,time,temp,rpm\n"
BODY = "pump,2026-01-12 13:00:00,70.5,1500\nKühler,2026-01-13 14:30:00,-0.25,1234.5\n"
CLEAN = HEADER + BODY
ROWS = [
    ("pump", datetime(2026, 1, 12, 13, tzinfo=UTC).timestamp(), [("rpm", 1500), ("temp", 70.5)]),
    (
        "Kühler",
        datetime(2026, 1, 13, 14, 30, tzinfo=UTC).timestamp(),
        [("rpm", 1234.5), ("temp", -0.25)],
    ),
]
LINES = "".join(
    json.dumps({"id": key, "ts": time, **dict(cells)}) + "\r\n\n" for key, time, cells in ROWS
)


def with_times(first, second):
    return CLEAN.replace("2026-01-12 13:00:00", first).replace("2026-01-13 14:30:00", second)


@pytest.fixture
def save(tmp_path):
    def save(content, name="plant.csv"):
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return save


EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")
SAME = {
    "clean": CLEAN,
    "gzip": gzip.compress(CLEAN.encode()),
    "JSON Lines": "\ufeff" + LINES,
    "byte-order mark and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r").rstrip(),
    "tabs": CLEAN.replace(",", "\t"),
    "decimal commas": EUROPEAN,
    "thousands points": EUROPEAN.replace("1500", "1.500").replace("1234", "1.234"),
    "thousands commas": CLEAN.replace("1500", '"1,500"').replace("1234.5", '"1,234.5"'),
    "header case and spaces": "Sensor ID , TIME, temp, rpm \n" + BODY.replace(",", ", "),
    "a space before a quote": CLEAN.replace(",70.5", ', "70.5"'),
    "title rows": "Plant report,,,\nDevice,pump,,\nRows,2\n\n" + CLEAN,
    "a title wider than the table": "# made by a, b, c, d, e and f\n" + CLEAN,
    "a title as wide as the table": "Device,pump,Line,two\n" + CLEAN,
    "NumPy's header": "# " + CLEAN,
    "a unit in the time's name": with_times("1768222800", "1768314600").replace("time", "Time (s)"),
    "a mark for each column": EUROPEAN.replace("1234,5", "1234.5"),
    "brackets for minus": CLEAN.replace("-0.25", "(0.25)"),
    "a minus behind": EUROPEAN.replace("-0,25", "0,25-").replace("1500", "1\u202f500"),
    "clocks of several kinds": with_times(
        "12/01/2026 1:00:00.0000000 pm", "13/01/2026 15:30 +01:00"
    ),
    "weekdays": with_times("Mon 12 Jan 2026 13:00 GMT", "Tue 13 Jan 2026 14:30 GMT"),
    "empty rows": HEADER + ",,,\n  \n\n" + BODY + ",,,\n",
    "a separator ends the rows": HEADER + BODY.replace("\n", ",\n"),
    "a separator ends the header": HEADER.replace("\n", ",\n") + BODY,
    "an index": "," + HEADER + "".join(f"{i},{r}" for i, r in enumerate(BODY.splitlines(True))),
    "a column of dates": CLEAN.replace("time", "Date,time").replace(" ", ","),
    "day first": with_times("12/01/2026 13:00", "13/01/2026 14:30"),
    "month first": with_times("1/12/26 1:00 PM", "1/13/26 2:30 PM"),
    "dots": with_times("12.01.2026 13:00:00", "13.01.2026 14:30:00"),
    "month names": with_times("12-Jan-26 13:00:00", "13-Jan-26 14:30:00"),
    "digits": with_times("20260112130000", "20260113143000"),
    "offsets": with_times("2026-01-12T14:00:00+01:00", "2026-01-13T14:30:00.000000000Z"),
    "milliseconds": with_times("1768222800000", "1768314600000"),
}


@pytest.mark.parametrize("case", SAME)
def test_a_file_as_people_save_it_gives_the_clean_result(save, case):
    rows, reader = read_file(save(SAME[case]))
    assert rows == ROWS
    assert not reader.rejected


REFUSED = {
    "": "empty",
    HEADER: "no readings",
    BODY: "no header",
    with_times("01/02/2026", "02/02/2026"): '`time_format` to "%d/%m/%Y" or "%m/%d/%Y"',
    with_times("26/01/13", "26/01/14"): '"%d/%m/%y" or "%y/%m/%d"',
    "time temp\n1 2 3\n": "columns are ..time temp",
    "taken,v\n" + "".join(f"{46035 + n * n / 72},1.5\n" for n in range(9)): "day numbers",
    "sensor,v\n,2\n": "cell that names the sensor is empty",
    "pump,id=a v=1\n": '`format` to "line"',
    b"BZh91AY": "not by gzip",
    with_times("46034.54", "46035.6"): "spreadsheet",
    with_times("noon", "later"): "row 1: 'noon' in 'time' is not a time",
    "time;v\n1;1.234\n": "`decimal`",
    'time,v\n1,"1,234"\n': "`decimal`",
    "value\n1,5\n2,5\n": "header has 1 cells and the row has 2",
    "time,v,v\n1,2,3\n": "2 columns are named 'v'",
    'time,v\n1,2\n2,"3\n3,4\n': "Row 2 opens a quote",
    '[\n{"id": "a", "v": 1},\n{"id": ]': "Object 2 is not valid JSON",
    '[\n{"id": "a", "v": 1},\n[1, 2]]': "Item 2 of the JSON array is not an object",
    CLEAN.encode("cp1252"): "`encoding`",
    CLEAN.encode("utf-16"): "`encoding`",
    gzip.compress(CLEAN.encode(), mtime=0)[:-9]: "cut short",
    b"PK\3\4": "workbook",
}


@pytest.mark.parametrize(("content", "words"), REFUSED.items(), ids=REFUSED.values())
def test_a_file_that_cannot_be_read_for_certain_gets_a_message(save, content, words):
    with pytest.raises(FileError, match=words):
        read_file(save(content))


def test_the_settings_that_messages_name_settle_the_matter(save):
    assert read_file(save(CLEAN.encode("utf-16")), encoding="utf-16")[0] == ROWS
    path = save("time;v\n01/02/1970;1.234\n")
    assert read_file(path, decimal=",", time_format="%m/%d/%Y")[0][0][1:] == (86400, [("v", 1234)])
    with pytest.raises(FileError, match="`time` names 'when'"):
        read_file(path, time="when")


def test_a_days_pattern_is_enough_and_midnight_may_be_left_out(save):
    path = save("time,v\n01/01/1970 23:00,1\n01/02/1970,2\n")
    for pattern in ("%m/%d/%Y", "%m/%d/%Y %H:%M"):
        assert [row[1] for row in read_file(path, time_format=pattern)[0]] == [82800, 86400]


@pytest.mark.parametrize(
    ("top", "name"),
    [
        ("Sensor;pump-7\n\nZeit;Druck\n", "Druck"),
        ("Anlage;Nord\nZeit;Druck\nUTC;bar\n", "Druck"),
        ("Zeit;101\n", "101"),
    ],
)
def test_a_header_with_no_usual_names_is_told_from_titles_and_units(save, top, name):
    rows, _ = read_file(save(top + "13.01.1970;1,5\n14.01.1970;2\n"))
    assert rows == [("plant", 12 * 86400, [(name, 1.5)]), ("plant", 13 * 86400, [(name, 2)])]


@pytest.mark.parametrize("words", ["NaN,n/a", "Bad,Lost"])
def test_a_row_of_words_among_the_data_is_no_header(save, words):
    rows, reader = read_file(save(f"V,A\n1,2\n\n{words}\n3,4\n"))
    assert [cells for *_, cells in rows] == [[("A", 2), ("V", 1)], [("A", 4), ("V", 3)]]
    assert reader.rows == 3


def test_a_misspelt_field_is_pointed_out(save):
    assert "names 'tmep'" in read_file(save(CLEAN), fields=("rpm", "tmep"))[1].remarks()[0]


def test_the_name_and_row_order_stand_in_for_missing_columns(save):
    rows, reader = read_file(save(gzip.compress(b"v\n5\n6\n"), "Boiler.csv.gz"))
    assert rows == [("Boiler", 0, [("v", 5)]), ("Boiler", 1, [("v", 6)])]
    assert "a second apart" in reader.remarks()[0]


def test_files_of_one_name_are_not_pooled(save):
    paths = [str(save(CLEAN, name)) for name in ("a/0.csv", "b/0.csv", "b/1.csv")]
    assert [found.key for found in find_sources(paths)] == ["a/0", "b/0", "1"]
    with pytest.raises(SettingsError, match="same name"):
        find_sources(paths[:1] * 2)


def test_a_long_file_keeps_its_metrics_apart(save):
    path = save("time;device;Tag;Value\n1;p;temp;2,5\n1;p;rpm;9\n1;p;volts;3\n")
    assert read_file(path, fields=("temp", "rpm"))[0] == [
        ("p", 1, [("temp", 2.5)]),
        ("p", 1, [("rpm", 9)]),
    ]


def test_metrics_are_kept_apart_whatever_their_numbers_are_called(save):
    rows, _ = read_file(save("time,Metric,avg\n1,temp,2\n1,rpm,9\n"))
    assert [cells for *_, cells in rows] == [[("avg@temp", 2)], [("avg@rpm", 9)]]


MESSY = (
    "sensor,time,v,w,note\n"
    'a,1,1.5,,"two\nlines, ""quoted"""\n'
    "a,2,1.5\n"
    ",3,1.5,2,\n"
    "Total,,9,9,\n"
    'a,4,#DIV/0!,2,5" pipe\n'
    "a,5,NaN,inf,\n"
    "007,6,1e3,n/a,\n"
)


@pytest.mark.parametrize("piece", [22, 30, 47, 1 << 20])
def test_bad_rows_are_counted_and_the_rest_read_wherever_pieces_end(save, monkeypatch, piece):
    monkeypatch.setattr(source, "PIECE_BYTES", piece)
    rows, reader = read_file(save(MESSY))
    assert rows == [("a", 1, [("v", 1.5)]), ("a", 4, [("w", 2)]), ("007", 6, [("v", 1000)])]
    assert reader.rows == 7
    assert reader.rejected == {"malformed": 1, "no_key": 1, "no_time": 1, "no_values": 1}
    assert "'#DIV/0!' in row 5" in reader.remarks()[0]


def test_a_line_over_the_limit_costs_only_itself(save):
    rows, reader = read_file(save(LINES + '{"v": "' + "x" * (7 << 20) + '"}\n' + LINES))
    assert rows == ROWS * 2
    assert reader.rejected == {"too_large": 1}


def through_records(path, **options):
    reading, rows = ReadingSettings(**options), []
    for batch in reader_of(path, **options):
        records = encode_records(batch.readings, Rules(reading))
        messages = [Message(value=value, key=key.encode()) for key, value in records]
        rows += rows_of(decode(messages, **options).readings)
    return rows


@pytest.mark.parametrize(
    ("content", "options"),
    [
        *((content, {}) for content in SAME.values()),
        (MESSY, {"ignore": ("w",)}),
        ("b,a\n-0.0,5e-324\n0.1,1.7976931348623157e308\n", {"time_unit": "ms"}),
        ("time,v\n-1.0000011,1\n1767225600.1234567,1\n8589934591.999999,1\n", {}),
        ("time,v\n1767225600123456789,1\n", {}),
        ("time,v\n01.07.2026 12,1\n", {"time_format": "%d.%m.%Y %H", "time_zone": "Asia/Tokyo"}),
        ("Site,id,at,ts,v\na/b,5%2F,1,2,3\n", {"key": ("site", "id"), "time": "at"}),
        ("id,v\n1,2\n", {"key": ("@key",)}),
        ("device,sensor,t,t1,x\na.id,temp,1,2,3\n,temp,1,2,3\n", {"fields": ("t", "t1")}),
        ("id,metric,value\n1,time,2\n1,name,3\n1,,4\n", {}),
        ('{"d": {"id": 1}, "x": {"y": "2"}}\n', {"key": ("d.id",)}),
    ],
)
def test_a_file_sent_as_records_decodes_to_the_same_bits(save, content, options):
    path = save(content)
    assert repr(through_records(path, **options)) == repr(read_file(path, **options)[0])


TOKENS = ["time", "id", "value", "tag", "date", "1", "2.5", ".", "e", "-", "1/2/26", "12:00", "é"]
TOKENS += ["2026-01-01", "nan", '"', " ", "\0", "{", ";", "\t", *",,,,\n\n\n"]


@settings(
    max_examples=400,
    derandomize=True,
    deadline=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
@given(
    st.sampled_from(["", "v\n", "time,v\n", "id;time;v\n", "date,time,tag,value\n"]),
    st.lists(st.sampled_from(TOKENS), max_size=40),
)
def test_any_text_is_read_or_refused_in_words(save, header, tokens):
    path = save(header + "".join(tokens))
    with suppress(FileError):
        assert read_file(path)[0] == through_records(path)
