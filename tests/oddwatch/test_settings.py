import os

import pytest

import oddwatch
from oddwatch.consumers.errors import SettingsError
from oddwatch.consumers.settings import RESERVED_PROPERTIES
from oddwatch.settings import load_settings
from tests import settings_page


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
    defaults = load()
    others = ["DATA", "PORT", "SERVICE_HOST", "KAFKA_SERVICE_HOST", "KAFKA_PORT_9092_TCP_ADDR"]
    assert load("", dict.fromkeys(others, "x")) == defaults


def test_a_secret_can_be_the_contents_of_a_file(load, tmp_path):
    (secret := tmp_path / "secret").write_text(" pa ss \n")
    toml = f'[kafka]\nssl.key.password.file = "{secret}"\nsasl.password = "old"\n'
    toml += 'sasl.oauthbearer.assertion.file = "for the client to read"'
    assert load(toml, {"KAFKA_SASL_PASSWORD_FILE": str(secret)}).worker.kafka == {
        "ssl.key.password": " pa ss ",
        "sasl.password": " pa ss ",
        "sasl.oauthbearer.assertion.file": "for the client to read",
    }


@pytest.mark.parametrize(
    ("toml", "environment"),
    [
        ("[kafka]\nsasl.password = hunter2", {}),
        ("[kafka]\nsasl.password = ['hunter2']", {}),
        ("[kafka]\nsasl.password.file = 'hunter2'", {}),
        ("password = 'hunter2'", {}),
        ("bootstrap_servers = 'me:hunter2@kafka:9092'", {}),
        ("", {"KAFKA": '{"sasl.password": "hunter2"'}),
        ("", {"SASL_PASSWORD": "hunter2"}),
    ],
)
def test_a_secret_in_the_wrong_place_is_not_repeated(load, toml, environment):
    with pytest.raises(SettingsError) as raised:
        load(toml, environment)
    assert "hunter2" not in str(raised.value)


@pytest.mark.parametrize("name", [*RESERVED_PROPERTIES, "topic.acks"])
def test_a_property_that_would_break_a_guarantee_is_refused_with_the_reason(load, name):
    with pytest.raises(SettingsError, match=rf"{name} cannot be set: \w+ \w+"):
        load(f"[kafka]\n{name} = 0")


@pytest.mark.parametrize(
    ("keywords", "meant"),
    [
        ({"false_alarm_per_month": 1}, "false_alarms_per_month"),
        ({"max_serie": 1}, "max_series"),
        ({"overrides": [{"key": "pump-*", "directon": "up"}]}, "direction"),
    ],
)
def test_a_misspelt_keyword_gets_a_suggestion(keywords, meant):
    with pytest.raises(ValueError, match=f"Did you mean {meant}"):
        oddwatch.Detector(**keywords)


def test_the_reference_page_is_what_the_code_says():
    is_current = settings_page.PAGE.read_text(encoding="utf-8") == settings_page.render()
    assert is_current, "docs/settings.md is out of date. Run: python -m tests.settings_page"


@pytest.mark.parametrize(
    ("toml", "environment", "words"),
    [
        ("ignroe = []", {}, "no setting 'ignroe'. Did you mean ignore"),
        ("[[overrides]]\nwindw = 1", {}, r"in overrides\[0\]. Did you mean window"),
        ("[[overides]]\nwindow = 1", {}, "Did you mean overrides"),
        ("[kafak]\nsasl.username = 'u'", {}, "Did you mean kafka"),
        ("bootstrap.servers = 'x'", {}, "Did you mean bootstrap_servers"),
        ("sasl.username = 'u'", {}, r"under the heading \[kafka\]"),
        ("kafka = 1", {"KAFKA_LINGER_MS": "1"}, "kafka must be a table"),
        ("", {"MUTES": '[{"strat": "02:00"}]'}, "ODDWATCH_MUTES: .* Did you mean start"),
        ("", {"WROKERS": "2"}, "Did you mean ODDWATCH_WORKERS"),
        ("", {"CONFG": "x"}, "Did you mean ODDWATCH_CONFIG"),
        ("", {"SASL_PASSWORD": "x"}, "Did you mean ODDWATCH_KAFKA_SASL_PASSWORD"),
        ("", {"KAKFA_SASL_PASSWORD": "x"}, "Did you mean ODDWATCH_KAFKA_SASL_PASSWORD"),
        ("", {"KAFKA_BOOTSTRAP_SERVERS": "x"}, "(?i)bootstrap_servers"),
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
