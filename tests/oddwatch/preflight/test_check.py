import pytest

from oddwatch.consumers.kafka import topics
from tests.broker import free_port
from tests.commands import oddwatch
from tests.consumers.deployment import Deployment, wait_for

GOOD = b'{"sensor": "pump-7", "time": "2026-01-01T00:00:00Z", "temperature": 71.2}'


@pytest.fixture
def deployment(bootstrap, tmp_path):
    with Deployment(bootstrap, tmp_path) as deployment:
        yield deployment


def check(deployment, *arguments, status=0):
    settings = deployment.settings
    place = ("--bootstrap-servers", settings.bootstrap_servers, "--app-id", settings.app_id)
    output, errors = oddwatch(
        "check", *place, "--input", deployment.input, *arguments, status=status
    )
    assert "dead letters" not in errors
    return output


def test_it_shows_how_records_are_read_and_changes_nothing(deployment):
    deployment.create(deployment.input, 3)
    deployment.send([(None, GOOD)] * 2 + [(None, b"\x1b[2J\xff")])
    output = check(deployment)
    assert "2 of the latest 3 records would be read" in output
    assert "-> key pump-7, time 2026-01-01T00:00:00.000Z: temperature = 71.2" in output
    assert "-> rejected: " in output and r"\x1b[2J\xff" in output and "\x1b" not in output

    output = check(deployment, "--time", "when", "--input", f"{deployment.input}s", status=1)
    assert "0 of the latest 3" in output and "rejected (and 1 more)" in output
    assert f"no input topic {deployment.input}s. Did you mean {deployment.input}?" in output

    admin = deployment.admin
    groups = [group.group_id for group in admin.list_consumer_groups().result().valid]
    names = [*admin.list_topics(timeout=10).topics, *groups]
    assert [name for name in names if deployment.input in name] == [deployment.input]


def test_it_refuses_the_topics_that_a_worker_would(deployment):
    deployment.create(deployment.input, 1)
    deployment.create(deployment.settings.topic("state"), 2)
    assert "needs cleanup.policy=compact" in check(deployment, status=1)


def test_it_accepts_the_topics_that_a_worker_made(deployment):
    deployment.create(deployment.input, 1)
    wait_for(lambda: topics.prepare(deployment.cluster))
    output = check(deployment)
    assert "in order: 12 shards" in output and "holds no committed records" in output


def test_a_file_needs_no_broker(tmp_path):
    (good := tmp_path / "good.csv").write_text("time,level\n1,1.5\nnever,2\n3,2.5\n")
    (bad := tmp_path / "bad.csv").write_text("name\nnothing numeric\n")
    output = oddwatch("check", bad, good, status=1)[0]
    assert f"FAIL  {bad}" in output and "2 of the first 3 rows would be read" in output
    assert "row 3 -> key good, time 1970-01-01T00:00:03.000Z: level = 2.5" in output
    assert "row 2: 'never'" in output


def test_all_that_is_left_out_is_named_with_the_reason(tmp_path):
    record = '{"sensor": "a", "time": %d, "v": 1.5, "seq": %d, "unit": "C", "axes": [1, 2]}\n'
    (path := tmp_path / "a.jsonl").write_text("".join(record % (n, n) for n in range(9)))
    output = oddwatch("check", path)[0]
    assert "1 field: v\n" in output and "The key is sensor, and the time is time." in output
    for words in ("(a sequence number): seq", "one value): unit", "plain values): axes"):
        assert words in output


def test_a_name_that_the_terminal_cannot_show_is_escaped(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONIOENCODING", "ascii")
    (path := tmp_path / "a.csv").write_bytes("id,v\nKühler,1\n".encode())
    assert r"K\xfchler" in oddwatch("check", path)[0]


def test_a_property_that_only_transactions_would_refuse_is_caught(monkeypatch):
    monkeypatch.setenv("ODDWATCH_KAFKA_MESSAGE_TIMEOUT_MS", "600000")
    nowhere = f"127.0.0.1:{free_port()}"
    assert (
        "transaction.timeout.ms" in oddwatch("check", "--bootstrap-servers", nowhere, status=2)[1]
    )
