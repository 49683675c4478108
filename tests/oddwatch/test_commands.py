import csv
import gzip
import json
import signal
import subprocess
import sys
import threading
import uuid
from unittest.mock import Mock

import numpy as np
import pytest
from confluent_kafka import Consumer, Producer, TopicPartition

from oddwatch import Detector, Episodes
from oddwatch.consumers.kafka import clients
from oddwatch.consumers.settings import WorkerSettings
from oddwatch.tail import read_events
from oddwatch.terminal import describe
from tests.broker import free_port
from tests.commands import COMMAND, ROOT, events_in, oddwatch
from tests.rows import decode, read_file, rows_of

SPIKE = 900
TIMES = 1767225600 + 60.0 * np.arange(1000)
VALUES = np.random.default_rng(0).normal(20, 1, 1000).round(3)
VALUES[SPIKE] = 90


def series_csv(times=TIMES):
    return "time,value\n" + "".join(f"{t},{v}\n" for t, v in zip(times, VALUES, strict=True))


def imported_by(module):
    code = f"import sys, {module}; print(*sys.modules)"
    return subprocess.check_output([sys.executable, "-c", code], cwd=ROOT, text=True).split()


def test_help_imports_nothing_heavy_and_the_decoder_no_file_reader():
    assert not {"numpy", "numba", "pyarrow", "confluent_kafka"} & set(imported_by("oddwatch.cli"))
    assert "pyarrow" not in imported_by("oddwatch.settings, oddwatch.consumers.formats.decoder")


def test_replay_gives_the_detectors_events_from_a_pipe():
    output, summary = oddwatch("replay", "-", stdin=gzip.compress(series_csv().encode()))
    assert events_in(output) == Detector().update("stdin", TIMES, VALUES)
    assert 90 in [event["value"] for event in events_in(output)]
    assert "1,000 rows" in summary


def test_replay_prints_the_librarys_episodes():
    output, _ = oddwatch("replay", "-", "--episodes", stdin=series_csv().encode())
    episodes = Episodes()
    assert events_in(output) == episodes.update("stdin", TIMES, VALUES) + episodes.flush()
    assert "stdin: value is high" in [event["title"] for event in events_in(output)]


def test_scores_have_a_row_for_each_row_of_the_input(tmp_path):
    lines = series_csv().splitlines(keepends=True)
    lines[500:500] = ["soon,20\n", "1,2,3\n", ",\n"]
    (tmp_path / "a.csv.gz").write_bytes(gzip.compress("".join(lines).encode()))
    _, summary = oddwatch("replay", tmp_path / "a.csv.gz", "--scores", tmp_path / "out")
    rows = list(csv.DictReader((tmp_path / "out/a.csv").read_text().splitlines()))
    assert len(rows) == 1003
    assert rows[499:502] == [{"score": "0", "alert": "0", "in_incident": "0", "episode": "0"}] * 3
    spike = rows[SPIKE + 3]
    assert spike is max(rows[: SPIKE + 4], key=lambda row: float(row["score"]))
    assert spike["alert"] == spike["in_incident"] == spike["episode"] == "1"
    assert "Rejected row 500: 'soon'" in summary


def test_one_files_dates_do_not_make_another_silent_and_a_bad_file_costs_only_itself(tmp_path):
    files = {"a.csv": series_csv(), "empty.csv": "", "b.csv": series_csv(TIMES + 1e8)}
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    output, errors = oddwatch("replay", *(tmp_path / name for name in files), status=1)
    assert {event["key"] for event in events_in(output)} == {"a", "b"}
    assert "silent" not in {event["kind"] for event in events_in(output)}
    assert "empty.csv: The file is empty." in errors


def test_a_keys_model_carries_over_from_file_to_file(tmp_path):
    lines = [f"p,{t},{v}\n" for t, v in zip(TIMES, VALUES, strict=True)]
    for name, part in (("1.csv", lines[: SPIKE - 1]), ("2.csv", lines[SPIKE - 1 :])):
        (tmp_path / name).write_text("".join(["id,time,value\n", *part]))
    output, _ = oddwatch("replay", tmp_path / "1.csv", tmp_path / "2.csv")
    assert events_in(output) == Detector().update("p", TIMES, VALUES)


def test_mistakes_get_a_message_and_a_status(tmp_path, monkeypatch):
    file = tmp_path / "a.csv"
    file.write_text(series_csv())
    assert "no such file" in oddwatch("replay", tmp_path / "b.csv", status=2)[1]
    assert "overwrite" in oddwatch("replay", file, "--scores", tmp_path, status=2)[1]
    assert file.read_text() == series_csv()
    assert "--workers" in oddwatch("run", "--workers", "0", status=2)[1]
    monkeypatch.setenv("ODDWATCH_CONNECT_SECONDS", "0.3")
    nobody = f"--bootstrap-servers=127.0.0.1:{free_port()}"
    assert "Cannot reach Kafka" in oddwatch("produce", file, nobody, status=1)[1]


def test_produce_creates_the_topic_and_keeps_each_keys_readings_in_order(tmp_path, start_cluster):
    cluster = start_cluster(properties={"auto.create.topics.enable": "false", "num.partitions": 3})
    address = cluster.nodes[0].address()
    file = tmp_path / "plant.csv"
    body = "".join(f"k{i % 9},{1767225600 + i / 7000},{i / 3},1\n" for i in range(3000))
    file.write_text("id,time,v,label\n" + body)
    _, summary = oddwatch("produce", file, "--bootstrap-servers", address, "--ignore", "label")
    assert "sent 3,000 records to readings" in summary

    consumer = Consumer({"bootstrap.servers": address, "group.id": "test"})
    consumer.assign([TopicPartition("readings", number, 0) for number in range(3)])
    messages = consumer.consume(3000, 60)
    consumer.close()
    assert len({(message.key(), message.partition()) for message in messages}) == 9
    sent, saved = rows_of(decode(messages).readings), read_file(file, ignore=("label",))[0]
    assert sorted(sent, key=lambda row: row[0]) == sorted(saved, key=lambda row: row[0])


def test_produce_fails_when_the_broker_refuses_a_record(tmp_path, start_cluster):
    cluster = start_cluster(properties={"message.max.bytes": 100})
    (tmp_path / "a.csv").write_text(series_csv())
    address = f"--bootstrap-servers={cluster.nodes[0].address()}"
    assert "too large" in oddwatch("produce", tmp_path / "a.csv", address, status=1)[1]


@pytest.fixture
def event():
    return Detector().update("pump\x1b[2J\x9b", TIMES, VALUES)[0]


def test_a_key_cannot_drive_the_terminal(event):
    assert r"pump\x1b[2J\x9b value: " in describe(event)


def test_tail_waits_for_the_topic_shows_committed_events_and_stops_cleanly(bootstrap, event):
    app = uuid.uuid4().hex
    arguments = ["tail", "--bootstrap-servers", bootstrap, "--app-id", app]
    assert "There is no topic" in oddwatch(*arguments, "--no-follow", status=1)[1]

    pipe = subprocess.PIPE
    with subprocess.Popen([*COMMAND, *arguments], cwd=ROOT, stdout=pipe, stderr=pipe) as tail:
        try:
            assert b"Waiting" in tail.stderr.readline()
            producer = Producer({"bootstrap.servers": bootstrap, "transactional.id": app})
            producer.init_transactions(60)
            for status, end in (
                ("aborted", producer.abort_transaction),
                ("open", producer.commit_transaction),
            ):
                producer.begin_transaction()
                for value in ("junk", json.dumps(event | {"status": status})):
                    producer.produce(f"{app}.anomalies", value, "key")
                producer.flush(60)
                end(60)
            assert json.loads(tail.stdout.readline()) == event
        finally:
            tail.send_signal(signal.SIGTERM)
        assert tail.wait(30) == 0

    output, errors = oddwatch(*arguments, "--no-follow", "--text")
    assert output == describe(event) + "\n"
    assert errors.count("not an event") == 1
    assert oddwatch(*arguments, "--no-follow", "--new")[0] == ""


def test_tail_merges_partitions_by_time_and_keeps_each_ones_order(event, monkeypatch):
    sent = [(0, "02"), (0, "04"), (0, "01"), (1, "03"), (1, "05")]
    messages = [
        Mock(
            error=lambda: None,
            partition=lambda n=number: n,
            value=json.dumps(event | {"time": f"2026-01-{time}"}).encode,
        )
        for number, time in sent
    ]
    consumer = Mock(consume=lambda *_: messages)
    monkeypatch.setattr(clients, "connect", Mock())
    monkeypatch.setattr(clients, "consumer", lambda *_: consumer)
    monkeypatch.setattr("oddwatch.tail._partitions", lambda *_: ({0, 1}, False))
    batch = next(read_events(WorkerSettings(), threading.Event()))
    assert [each["time"][-2:] for each in batch] == ["02", "03", "04", "01", "05"]
