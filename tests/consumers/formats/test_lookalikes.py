"""Input in the manner of real products, read with no settings, from a few rounds and from many."""

import json
from importlib import import_module

import pytest
from confluent_kafka import Message

from tests.consumers.formats.lookalikes import LOOKALIKES, Plant, as_text
from tests.rows import decode, read_file, rows_of

for module in ("exports", "homemade", "messages", "plants", "platforms"):
    import_module(f"tests.consumers.formats.lookalikes.{module}")


@pytest.mark.parametrize("name", LOOKALIKES)
def test_the_series_are_those_that_were_written(name, tmp_path):
    lookalike = LOOKALIKES[name]
    for rounds in (6, 45):
        made = list(lookalike.make(plant := Plant(0, rounds)))
        is_keyed = type(made[0]) is tuple
        is_one_sensor = len({sensor for sensor, _ in plant.series}) == 1
        if lookalike.suffix or (not is_keyed and (rounds == 6 or is_one_sensor)):
            path = tmp_path / f"plant{lookalike.suffix or '.jsonl'}"
            path.write_text(as_text(lookalike, made), encoding="utf-8")
            rows, reader = read_file(path)
            rejects = reader.rejected
        else:
            pairs = made if is_keyed else [("", each) for each in made]
            records = [Message(key=k.encode(), value=json.dumps(v).encode()) for k, v in pairs]
            readings, _, rejects, _ = decode(records)
            rows = rows_of(readings)
        assert plant.misread(rows, lookalike.either_way) == ([], []) and not rejects
