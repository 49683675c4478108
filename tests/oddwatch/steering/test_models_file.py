"""The models file, and replays that load and save it."""

import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from oddwatch.consumers.errors import Failure, SettingsError
from oddwatch.consumers.records.models import Model
from oddwatch.steering import models_file
from oddwatch.steering.models_file import Header
from tests.commands import events_in, oddwatch
from tests.consumers.plant import by_key, plant, replayed

MODELS = [Model.of(key, key.encode() * 5) for key in ("a", "b", "é")]


def write(path, models=MODELS):
    with models_file.writing(path, Header("replay")) as file:
        for model in models:
            file.add(model)
    return path


def read(path):
    with models_file.reading(path) as file:
        return list(file)


def lines(path, records):
    path.write_bytes(b"\n".join(value for _, value in records))
    return path


def test_every_cut_and_every_changed_byte_is_noticed(tmp_path):
    path = write(tmp_path / "models")
    assert read(path) == MODELS
    sound = path.read_bytes()
    for at in range(len(sound)):
        for damaged in (sound[:at], sound[:at] + bytes([sound[at] ^ 0x41]) + sound[at + 1 :]):
            path.write_bytes(damaged)
            with pytest.raises(Failure, match=r"is damaged|is not a models file"):
                read(path)


@given(st.integers(0, 200), st.integers(1, 60), st.binary(max_size=20))
def test_bytes_that_are_taken_out_or_put_in_are_noticed(tmp_path_factory, at, length, junk):
    path = write(tmp_path_factory.getbasetemp() / "spliced")
    sound = path.read_bytes()
    path.write_bytes(spliced := sound[:at] + junk + sound[at + length :])
    if spliced != sound:
        with pytest.raises(Failure):
            read(path)
    path.unlink()


def test_a_whole_model_that_is_missing_is_noticed(tmp_path):
    whole, fewer = (write(tmp_path / str(n), MODELS[:n]).read_bytes() for n in (3, 2))
    footer = whole.rindex(b"footer") - 11
    (tmp_path / "mixed").write_bytes(fewer[: fewer.rindex(b"footer") - 11] + whole[footer:])
    with pytest.raises(Failure, match="do not add up"):
        read(tmp_path / "mixed")


def test_a_file_of_a_later_release_is_not_called_damaged(tmp_path, monkeypatch):
    monkeypatch.setattr(models_file, "VERSION", 2)
    with pytest.raises(Failure, match="format version is 2"):
        read(write(tmp_path / "models"))


def test_a_write_that_fails_leaves_the_old_file_and_no_other_kind_is_replaced(tmp_path):
    path = write(tmp_path / "models")
    with pytest.raises(TypeError):
        write(path, [MODELS[0], object()])
    assert read(path) == MODELS and list(tmp_path.iterdir()) == [path]
    path.write_text("time,value\n")
    with pytest.raises(SettingsError, match="not a models file"):
        write(path)


def test_a_replay_in_two_runs_finds_what_one_run_finds(tmp_path):
    """The cut falls inside an incident, and a file that names no key is carried over too."""
    records, models = plant(keys=3), tmp_path / "models"
    (tank := tmp_path / "tank.csv").write_text(
        "time,level\n"
        + "".join(f"{1.6e9 + i},{random.Random(i).gauss(5, 1)}\n" for i in range(400))
    )
    first, _ = oddwatch(
        "replay", lines(tmp_path / "a.jsonl", records[:1353]), tank, "--save", models
    )
    tank.write_text(f"time,level\n{1.6e9 + 400},500\n")
    rest = lines(tmp_path / "b.jsonl", records[1353:])
    second, said = oddwatch("replay", rest, tank, "--load", models, "--save", models)
    found = by_key(events_in(first + second))
    assert found.pop("tank")[-1]["value"] == 500
    assert found == replayed(records) and "silent" not in second
    assert "Saved 4 keys" in said

    before = models.read_bytes()
    (bad := tmp_path / "bad.csv").write_bytes(b"")
    assert "was not written" in oddwatch("replay", rest, bad, "--save", models, status=1)[1]
    assert models.read_bytes() == before
