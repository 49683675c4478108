"""Parquet, historians' exports and live pipes."""

import gzip
import json
import os
from datetime import UTC, datetime
from decimal import Decimal
from types import SimpleNamespace

import numpy as np
import pyarrow as pa
import pyarrow.parquet
import pytest

from oddwatch.files import scores, source
from oddwatch.files.source import FileError, find_sources
from tests.rows import read_file, reader_of, rows_of

T = 1768309200
MOMENT = datetime.fromtimestamp(T, UTC)
ROW = ("7", T, [("on", 1), ("temp", 21.3)])


@pytest.mark.parametrize(
    "change",
    [
        {},
        {"id": pa.array(["7"]).dictionary_encode(), "temp": pa.array([21.3], pa.float32())},
        {"time": pa.array([T * 10**9], pa.timestamp("ns")), "temp": [Decimal("21.30")]},
        {"time": [T * 1000], "temp": pa.array(["21.3"], pa.large_string()), "raw": [b"\xff"]},
        {"time": ["13/01/2026 13:00"], "list": [[1]], "none": [None], "__index_level_0__": [5]},
        {"time": None, "Zeit": [MOMENT], "id": None, "dev": [{"id": 7}]},
        {"temp": None, "metric": ["temp"], "value": [21.3]},
    ],
)
def test_parquet_of_any_column_types(tmp_path, change):
    columns = {"id": [7], "time": [MOMENT], "temp": [21.3], "on": [True]} | change
    table = pa.table({name: cells for name, cells in columns.items() if cells is not None})
    pa.parquet.write_table(table, path := tmp_path / "a.parquet")
    assert read_file(path)[0] == [ROW]
    path.write_bytes(gzip.compress(whole := path.read_bytes()))
    assert read_file(path)[0] == [ROW]
    path.write_bytes(whole[:-20])
    with pytest.raises(FileError, match="Parquet"):
        read_file(path)


@pytest.mark.parametrize(
    "text",
    [
        "id;Date/Time;temp;on\n7;13.01.2026 13:00:00;21,3;TRUE\n",
        "id;Datum;Uhrzeit;temp;on\n7;13.01.2026;13:00;21,3;1\n",
        ",id,temp,on\n2026-01-13 13:00:00,7,21.3,True\n",
        "id,DateTime,TagName,Value,on\n7,1/13/2026 1:00:00 PM,temp,21.3,true\n",
        json.dumps([{"id": 7, "t": T, "temp": 21.3, "on": True}]),
    ],
)
def test_exports_with_names_of_their_own(tmp_path, text):
    (path := tmp_path / "a.csv").write_text(text)
    assert read_file(path)[0] == [ROW]


def test_newest_first_gives_the_same_rows_and_keeps_scores_in_file_order(tmp_path, monkeypatch):
    monkeypatch.setattr(source, "PIECE_BYTES", 300)
    lines = [f"{'ab'[n % 2]},{n // 2},{n}\n" for n in range(1, 200)]
    (clean := tmp_path / "clean.csv").write_text("".join(["id,time,v\n", *lines]))
    (turned := tmp_path / "turned.csv").write_text("".join(["id,time,v\n", *lines[::-1]]))
    assert read_file(turned)[0] == read_file(clean)[0]

    found = find_sources([str(turned)])[0]
    with scores.create(tmp_path / "out", found) as file:
        for batch in reader_of(turned):
            no = np.zeros(batch.size, bool)
            results = SimpleNamespace(score=batch.readings.values, alert=no, in_incident=no)
            scores.write(file, batch, results, no)
    written = (tmp_path / "out/turned.csv").read_text().split()[1:]
    assert written == [f"{n},0,0,0" for n in range(199, 0, -1)]


@pytest.mark.parametrize("lines", [1, 10])
def test_lines_that_each_run_backwards_keep_their_order(tmp_path, lines):
    batches = [[{"ts": 10 * line + 9 - n, "v": 1} for n in range(10)] for line in range(lines)]
    (path := tmp_path / "a.json").write_text("\n".join(map(json.dumps, batches)))
    times = [time for _, time, _ in read_file(path)[0]]
    assert times[0] == (0 if lines == 1 else 9) and times[-1] // 10 == lines - 1


def test_a_row_number_called_id_is_no_key(tmp_path):
    (path := tmp_path / "a.csv").write_text(
        "id,time,v\n" + "".join(f"{n},{n},1\n" for n in range(99))
    )
    assert {key for key, *_ in read_file(path)[0]} == {"a"}


def test_ids_that_repeat_only_after_many_rows_are_keys(tmp_path, monkeypatch):
    monkeypatch.setattr(source, "PIECE_BYTES", 50_000)
    ids = "".join(f"{n},1,{n % 9}\n" for n in range(20_000))
    (path := tmp_path / "a.csv").write_text("id,v,w\n" + ids + ids.replace(",1,", ",2,"))
    assert len({key for key, *_ in read_file(path)[0]}) == 20_000


def test_devices_that_share_a_sensors_name_have_keys_of_their_own(tmp_path):
    (path := tmp_path / "a.csv").write_text("time,Device,Sensor,value\n1,7,temp,2\n1,8,temp,3\n")
    assert read_file(path)[0] == [("7/temp", 1, [("value", 2)]), ("8/temp", 1, [("value", 3)])]


@pytest.mark.parametrize("indent", [None, 1])
def test_a_json_array_of_any_size_is_read(tmp_path, indent):
    records = [{"id": "a", "time": n, "v": 1.5, "note": "x" * 400} for n in range(12_000)]
    (path := tmp_path / "a.json").write_text(json.dumps(records, indent=indent))
    assert read_file(path)[0] == [("a", n, [("v", 1.5)]) for n in range(12_000)]


def test_a_pipe_is_read_as_it_comes(monkeypatch):
    monkeypatch.setattr(source, "FIRST_WAIT_SECONDS", 0.01)
    out, into = os.pipe()
    with open(out) as stdin, open(into, "wb", 0) as pipe:
        monkeypatch.setattr("sys.stdin", stdin)
        batches = iter(reader_of("-"))
        for text, time in ((b"time,v\n1,5\n2,", 1), (b"5\n", 2)):
            pipe.write(text)
            assert rows_of(next(batches).readings) == [("stdin", time, [("v", 5)])]
