"""Several topics, and what the decoder notices about each."""

import json
import logging

import pytest
from confluent_kafka import Message

from oddwatch.consumers.formats import Decoder
from oddwatch.consumers.formats.settings import ReadingSettings, TopicSettings
from oddwatch.consumers.settings import WorkerSettings
from tests.rows import NOW, rows_of


def messages(records, topic="readings", key=None):
    return [Message(value=json.dumps(record).encode(), topic=topic, key=key) for record in records]


def test_each_topic_has_its_own_format_and_its_own_keys():
    own = TopicSettings(name="^lines", format="line", key="id")
    decoder = Decoder(ReadingSettings(topics=(own,), ignore=("x",)), WorkerSettings(input=("^.",)))
    batch = [
        Message(topic="a", value=b'{"id": "p7", "v": 1}'),
        Message(topic="lines-1", value=b"pump,id=p7 w=2,x=0"),
        Message(topic="a", value=b"pump,id=p7 w=2"),
        Message(topic="b", value=b'{"id": "p7", "v": 3}'),
        Message(topic="a", value=b'{"id": "p7", "v": 4}'),
    ]
    readings, sources, rejects, _ = decoder.decode(batch, NOW)
    assert [(key, *cells) for key, _, cells in rows_of(readings)] == [
        ("a/p7", ("v", 1)),
        ("lines-1/p7", ("w", 2)),
        ("b/p7", ("v", 3)),
        ("a/p7", ("v", 4)),
    ]
    assert (sources.tolist(), [reject.index for reject in rejects]) == ([0, 1, 3, 4], [2])


def test_a_topic_can_keep_its_keys_when_another_is_added():
    settings = ReadingSettings(topics=(TopicSettings(name="old", key_prefix=""),))
    decoder = Decoder(settings, WorkerSettings(input=("old", "new")))
    batch = [*messages([{"id": 7, "v": 1}], "old"), *messages([{"id": 7, "v": 1}], "new")]
    assert decoder.decode(batch, NOW).readings.keys == ["7", "new/7"]


def test_a_topics_settings_are_checked_at_the_start():
    with pytest.raises(ValueError, match="time_zone"):
        ReadingSettings(topics=(TopicSettings(name="a", time_zone="Mars"),))


def round_of(name, count=3000):
    return messages({name: f"m-{number}", "v": 1} for number in range(count))


def test_an_ever_new_id_is_explained(caplog):
    decoder = Decoder(ReadingSettings())
    decoder.decode(round_of("id"), NOW)
    assert "new in every message" in caplog.text and "`key`" in decoder.advice("readings")[0]


def test_a_fleet_as_large_as_a_worker_holds_is_read_in_full():
    decoder = Decoder(ReadingSettings(), WorkerSettings(max_series=3000))
    for _ in range(2):
        assert len(decoder.decode(round_of("id"), NOW).readings) == 3000
    assert not decoder.advice("readings")


@pytest.mark.parametrize(("name", "settings"), [("sensor", {}), ("id", {"key": ("id",)})])
def test_keys_that_are_known_to_be_sensors_are_not_doubted(name, settings, caplog):
    Decoder(ReadingSettings(**settings)).decode(round_of(name), NOW)
    assert not caplog.records


def test_sensors_that_share_a_key_which_was_asked_for_are_noticed(caplog):
    records = [{"machine": m, "ts": second, "v": 1} for second in range(100) for m in "ab"]
    Decoder(ReadingSettings(key=("machine",))).decode(messages(records, key=b"gw"), NOW)
    assert not caplog.records
    Decoder(ReadingSettings(key=("@key",))).decode(messages(records, key=b"gw"), NOW)
    assert "'gw' covers several sensors" in caplog.text


def test_a_topic_that_is_nearly_all_rejected_is_an_error_once_a_minute(caplog):
    decoder = Decoder(ReadingSettings(), WorkerSettings(input=("good", "bad")))
    batch = messages([{"id": "a", "v": 1}] * 100, "good")
    batch += [Message(topic="bad", value=b"pump temp=1 \x1b[2J")]
    for second in range(80):
        decoder.decode(batch, NOW + second)
    errors = [record.message for record in caplog.records if record.levelno == logging.ERROR]
    assert len(errors) == 2
    assert "Nearly everything in bad" in errors[0]
    assert '`format` to "line"' in errors[0] and r"pump temp=1 \x1b[2J" in errors[0]


@pytest.mark.parametrize("topics", [("a",), ("a", "b")])
def test_slicing_a_batch_changes_nothing(topics, monkeypatch):
    def decoded():
        decoder = Decoder(ReadingSettings(), WorkerSettings(input=topics))
        readings, sources, rejects, _ = decoder.decode(batch, NOW)
        return rows_of(readings), sources.tolist(), rejects

    records = [{"id": n % 3, f"v{n % 5}": n, "w": 1} if n % 7 else "bad" for n in range(50)]
    batch = [messages([each], topics[n % len(topics)])[0] for n, each in enumerate(records)]
    whole = decoded()
    monkeypatch.setattr("oddwatch.consumers.formats.decoder.SLICE_RECORDS", 4)
    assert decoded() == whole
    assert (len(whole[0]), len(whole[2])) == (42, 8)
