import os

import pytest

from consumers.errors import SettingsError
from oddwatch.settings import load_settings


@pytest.fixture
def load(tmp_path, monkeypatch):
    for name in [name for name in os.environ if name.startswith("ODDWATCH_")]:
        monkeypatch.delenv(name)

    def load(toml="", environment=(), **flags):
        (tmp_path / "settings.toml").write_text(toml, encoding="utf-8")
        for name, value in dict(environment).items():
            monkeypatch.setenv(f"ODDWATCH_{name}", value)
        return load_settings(tmp_path / "settings.toml", **flags)

    return load


def test_a_flag_beats_the_environment_which_beats_the_file(load):
    toml = '\ufeffapp_id = "file"\nworkers = 2\nshards = 3'
    worker = load(toml, {"APP_ID": "env", "WORKERS": "4"}, app_id="flag", workers=None).worker
    assert (worker.app_id, worker.workers, worker.shards) == ("flag", 4, 3)
    assert worker.input == ("readings",)


def test_lists_may_be_one_name_or_commas_or_json(load):
    reading = load('key = "unit"', {"IGNORE": "a, b", "FIELDS": '["c,d"]'}).reading
    assert (reading.key, reading.ignore, reading.fields) == (("unit",), ("a", "b"), ("c,d",))


def test_detection_settings_and_their_tables_load(load):
    toml = """
        false_alarms_per_month = 2
        [[overrides]]
        key = "pump-*"
        window = "7d"
        [[mutes]]
        start = 02:00:00
        end = 03:00:00
    """
    detection = load(toml, {"EMIT_ONGOING": "true"}).detection
    assert (detection.false_alarms_per_month, detection.emit_ongoing) == (2, True)
    assert (detection.overrides[0].window, len(detection.mutes)) == ("7d", 1)


def test_kafka_properties_merge_and_secrets_stay_as_typed(load):
    toml = '[kafka]\nsasl.username = "u"\n"sasl.password" = "old"\n"linger.ms" = 5'
    kafka = load(toml, {"KAFKA_SASL_PASSWORD": "007"}).worker.kafka
    assert kafka == {"sasl.username": "u", "sasl.password": "007", "linger.ms": 5}


def test_other_variables_with_the_prefix_are_left_alone(load):
    assert load("", {"DATA": "x", "PORT": "tcp://", "SERVICE_HOST": "x"}) == load_settings()


@pytest.mark.parametrize(
    ("toml", "environment", "words"),
    [
        ("ignroe = []", {}, "no setting 'ignroe'. Did you mean ignore"),
        ("[[overrides]]\nwindw = 1", {}, "Did you mean window"),
        ("[reading]\nignore = []", {}, "top of the file"),
        ("[kafka]\nignore = []", {}, r"move ignore above the \[kafka\]"),
        ("workers = ", {}, "not valid TOML.*line 1|end of document"),
        ("workers = 0", {}, "settings.toml: bad workers"),
        ("time_unit = 'days'", {}, "choose from 'auto'"),
        ("time_zone = 'Mars'", {}, "time_zone 'Mars' is unknown"),
        ("time_format = '%d %d'", {}, "strptime"),
        ("time_format = 'dd/MM/yyyy'", {}, "strptime"),
        ("encoding = 'zip'", {}, "encoding 'zip' is unknown"),
        ("", {"WORKERS": "many"}, "ODDWATCH_WORKERS: bad workers"),
        ("", {"BOOTSTRAP_SERVER": "x"}, "Did you mean ODDWATCH_BOOTSTRAP_SERVERS"),
        ("", {"KAFKA_ACKS": "0"}, "acks cannot be set"),
    ],
)
def test_a_bad_setting_is_named(load, toml, environment, words):
    with pytest.raises(SettingsError, match=words):
        load(toml, environment)
