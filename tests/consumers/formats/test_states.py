"""The texts of state fields, from records and files to the routed topic."""

import json

import pandas as pd
import pytest

from oddwatch.consumers.formats.mapping.reading_rules import Rules
from oddwatch.consumers.records.blocks import cut_block, join_blocks, read_entry
from oddwatch.consumers.records.envelope import seal
from oddwatch.files.reader import FileReader
from oddwatch.files.records import encode_records
from oddwatch.files.source import find_sources
from oddwatch.settings import load_settings
from tests.rows import decode


def texts(record, **settings):
    decoded = decode([json.dumps({"time": 1.7e9} | record).encode()], **settings)
    assert not decoded.rejects
    return [dict(each) for each in decoded.readings.texts or ()]


@pytest.mark.parametrize(
    ("record", "settings", "found"),
    [
        (
            {"state": " RUNNING ", "Mode": "auto", "note": "x"},
            {},
            {"state": "RUNNING", "Mode": "auto"},
        ),
        ({"drive": {"status": "FAULT"}}, {}, {"drive.status": "FAULT"}),
        ({"state": "x" * 500}, {}, {"state": "x" * 64}),
        ({"phase": "RINSE", "state": "RUN"}, {"states": ("phase",)}, {"phase": "RINSE"}),
        ({"phase": "RINSE"}, {"states": ("phase",), "fields": ("v",)}, {"phase": "RINSE"}),
        ({"state": "RUN"}, {"fields": ("v",)}, None),
        ({"state": "RUN"}, {"ignore": ("state",)}, None),
        ({"state": "3", "status": True, "mode": ""}, {}, None),
    ],
)
def test_which_texts_are_states(record, settings, found):
    assert texts({"sensor": "a", "v": 1.5} | record, **settings) == [found] * bool(found)


def test_a_record_with_only_a_state_is_read():
    assert texts({"sensor": "a", "state": "RUN"}) == [{"state": "RUN"}]
    assert texts({"sensor": "a", "metric": "state", "value": "RUN"}) == [{"state": "RUN"}]


def test_a_field_that_a_condition_compares_with_text_is_a_state():
    settings = load_settings(overrides=[{"active_when": "phase = RUN and rpm > 5"}])
    assert settings.reading.states == ("state", "status", "mode", "phase")


def test_blocks_with_and_without_texts_are_joined():
    rows = [{"sensor": "a", "v": 1.5} | more for more in ({}, {"state": "A"}, {}, {"state": "B"})]
    parts = [
        decode([json.dumps(row).encode() for row in some]).readings for some in (rows[:1], rows[1:])
    ]
    blocks = [read_entry(seal(cut_block(part, 0, len(part), 0.0))) for part in parts]
    assert join_blocks(blocks).texts == [(), (("state", "A"),), (), (("state", "B"),)]


@pytest.mark.parametrize("suffix", ["csv", "parquet", "jsonl"])
def test_a_file_newest_first_keeps_its_states_on_the_way_to_a_topic(tmp_path, suffix):
    states = ["RUNNING", "IDLE", "FAULT", "RUNNING"] * 10
    rows = {"time": range(1_700_000_040, 1_700_000_000, -1), "state": states[::-1], "v": 1.5}
    frame, path = pd.DataFrame(rows), tmp_path / f"press.{suffix}"
    write = {"csv": frame.to_csv, "parquet": frame.to_parquet}.get(suffix)
    write(path, index=False) if write else frame.to_json(path, orient="records", lines=True)
    reading = load_settings().reading
    (batch,) = FileReader(find_sources([str(path)])[0], reading)
    records = [record for _, record in encode_records(batch.readings, Rules(reading))]
    assert decode(records).readings.texts == [(("state", state),) for state in states]
