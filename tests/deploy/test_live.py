"""Two workers on a real broker, scraped by a real Prometheus."""

import json
import math
import random
import re
import subprocess
import time
from types import SimpleNamespace

import pytest
import yaml

from deploy.grafana.boards import files
from oddwatch.consumers.monitoring.sensor_metrics import label
from tests.commands import ROOT
from tests.consumers.deployment import Deployment, wait_for
from tests.consumers.notify.receivers import webhook
from tests.deploy.prometheus import FOLDER, filled, running

ODD_KEYS = ["<script>alert(1)</script>", 'a"} or up{b="', "two\nlines\x1b[31m", "c:\\`é`", "$job"]
KEYS = ["pump", *ODD_KEYS, *(f"fan-{number}" for number in range(6))]
FIELD = 'flow "in"'
QUIET = {"false_alarms_per_month": 0.01}
BOARDS = {name: json.loads(text) for name, text in files().items()}


def readings(start, values_of):
    for step in range(max(map(len, values_of.values()))):
        for key, values in values_of.items():
            if step < len(values):
                row = {"sensor": key, "time": start + 60 * step, FIELD: values[step]}
                yield key.encode(), json.dumps(row).encode()


@pytest.fixture(scope="module")
def plant(bootstrap, tool, tmp_path_factory):
    """Every key has an incident open, but for the pump, whose spike came and went at once."""
    program, folder = tool("prometheus"), tmp_path_factory.mktemp("plant")
    rng = random.Random(0)

    def usual(count):
        return [rng.gauss(50, 1) for _ in range(count)]

    with Deployment(bootstrap, folder) as deployment, webhook() as hook:
        deployment.create(deployment.input, 2)
        workers = [deployment.start(**QUIET), deployment.start(log_format="json", **QUIET)]
        notify = deployment.start(command="notify", webhook=hook.url)
        with running(program, folder, [each.port for each in workers], [notify.port]) as prometheus:
            wait_for(lambda: len(prometheus.now('oddwatch_partitions{stage="detect"} == 2')) == 2)
            wait_for(lambda: len(prometheus.now("oddwatch_ready == 1")) == 3)
            values = {key: [*usual(1000), 90.0] for key in KEYS}
            values["pump"] += usual(8)
            deployment.send([(None, b"not\nJSON"), *readings(time.time() - 60_000, values)])
            yield SimpleNamespace(
                prometheus=wait_for(lambda: settled(prometheus.frozen())),
                live=prometheus,
                workers=workers,
                hook=hook,
                deployment=deployment,
            )


def settled(prometheus):
    conditions = (
        "sum(up) == 3",
        "oddwatch_episode_keys >= 10",
        "sum(oddwatch_readings_total) == 12 * 1001 + 8",
        f"count(oddwatch_incident_peak_score > 8) == {len(KEYS)}",
        f"sum(oddwatch_open_incidents) == {len(KEYS) - 1}",
        'oddwatch_incident_open{key="pump"} == 0',
        "sum(rate(oddwatch_latency_seconds_count[1m])) > 0",
    )
    return all(map(prometheus.now, conditions)) and prometheus


def queries(board):
    for panel in board["panels"]:
        for target in panel["targets"]:
            yield panel["title"], target
    for annotation in board["annotations"].get("list", []):
        yield annotation["name"], annotation


def assert_has_data(prometheus, board, **variables):
    for title, target in queries(board):
        query = filled(target["expr"], **variables)
        found = prometheus.now(query) if target.get("instant") else prometheus.lately(query)
        assert found, (title, query)
        for series in found:
            points = series.get("values") or [series["value"]]
            assert any(math.isfinite(float(value)) for _, value in points), (title, query)
            # `worker` is there only where one address stands for several processes.
            named = set(re.findall(r"{{(\w+)}}", target.get("legendFormat", ""))) - {"worker"}
            assert named <= series["metric"].keys(), (title, query)


@pytest.mark.parametrize("name", ["fleet.json", "pipeline.json"])
def test_every_panel_has_data(plant, name):
    assert_has_data(plant.prometheus, BOARDS[name])


def test_any_key_can_be_picked_and_shows_its_own_data(plant):
    prometheus, board = plant.prometheus, BOARDS["sensor.json"]
    pickers = {each["name"]: each["query"] for each in board["templating"]["list"]}
    assert prometheus.choices(pickers["job"]) == ["oddwatch"]
    keys = prometheus.choices(filled(pickers["key"]))
    assert sorted(keys) == sorted(map(label, KEYS))
    for key in keys:
        assert prometheus.choices(filled(pickers["field"], key=key)) == [FIELD]
        assert_has_data(prometheus, board, key=key, field=FIELD)
        table = filled(board["panels"][-1]["targets"][0]["expr"], key=key)
        assert [row["metric"]["key"] for row in prometheus.now(table)] == [key]


def test_the_band_and_density_are_in_the_readings_units(plant):
    def pump(name, more=""):
        (series,) = plant.prometheus.now(f'oddwatch_series_{name}{{key="pump"{more}}}')
        return float(series["value"][1])

    assert 45 < pump("low") < pump("expected") < pump("high") < 55
    assert pump("density", ',probability="0.25"') == pytest.approx(49.33, abs=0.3)
    assert pump("density", ',probability="0.99"') == pytest.approx(52.33, abs=0.7)


def test_the_fleet_lists_what_is_open_apart_from_what_is_over(plant):
    listed = {
        title: {row["metric"]["key"] for row in plant.prometheus.now(filled(target["expr"]))}
        for title, target in queries(BOARDS["fleet.json"])
        if target.get("format") == "table" and title != "Open episodes"
    }
    assert listed["Incidents in this period"] == set(map(label, KEYS))
    assert listed["Open incidents"] == set(map(label, KEYS[1:]))


def test_alerts_read_series_that_exist_and_the_storm_fires_once(plant):
    prometheus = plant.prometheus
    selectors = r"\b(?:oddwatch_\w+|process_\w+|up\b)(?:{[^}]*})?"
    for group in yaml.safe_load((FOLDER / "alerts.yml").read_text())["groups"]:
        for rule in group["rules"]:
            for selector in re.findall(selectors, rule["expr"]):
                assert prometheus.now(selector), (rule["alert"], selector)
    firing = "ALERTS"
    (alert,) = (each["metric"] for each in wait_for(lambda: plant.live.now(firing)))
    assert (alert["alertname"], alert["severity"]) == ("OddwatchEpisode", "critical")
    posted = wait_for(lambda: plant.hook.taken)[0]
    assert posted["id"] == alert["episode"] and f"{FIELD} is high on" in posted["title"]

    def health():
        groups = plant.live.ask("rules")["groups"]
        return {rule["health"] for group in groups for rule in group["rules"]}

    wait_for(lambda: "unknown" not in health())
    assert health() == {"ok"}


def test_metrics_follow_the_conventions_and_are_documented(plant, tool):
    (gatherer,) = (each for each in plant.workers if each.metric("partitions", stage="gather"))
    page = wait_for(lambda: gatherer.get("/metrics")[1])
    linted = subprocess.run(
        [tool("promtool"), "check", "metrics"], input=page, capture_output=True, text=True
    )
    assert linted.returncode == 0, linted.stderr
    assert page.replace("\n", "").isprintable()
    manual = (ROOT / "docs/operations.md").read_text()
    names = re.findall(r"# TYPE oddwatch_(\w+)", page)
    assert [name for name in names if not re.search(f"`{name}[`{{]", manual)] == []


def test_logs_are_few_and_in_the_form_asked_for(plant):
    text, as_json = (worker.log.splitlines() for worker in plant.workers)
    assert all(re.match(r"\S+Z (info|warning) +\S", line) for line in text)
    assert "Starting" in json.loads(as_json[0])["message"]
    assert {tuple(json.loads(line)) for line in as_json} == {("time", "level", "logger", "message")}
    assert 0 < len(text) < 20 and len(as_json) < 20


def test_a_moved_shard_takes_its_series_along(plant):
    first, second = plant.workers
    third = plant.deployment.start(**QUIET)

    def held(worker):
        return worker.metric("partitions", stage="detect")

    def shown(metric):
        pages = "".join(worker.get("/metrics")[1] for worker in (first, second, third))
        return sorted(re.findall(rf'^oddwatch_{metric}{{.*key="(fan-\d)".*}}', pages, re.MULTILINE))

    wait_for(lambda: held(third) and third.metric("series"))
    fans = [key for key in KEYS if key.startswith("fan")]
    wait_for(lambda: shown("series_value") == shown("incident_open") == fans)
    wait_for(lambda: sum(w.metric("series") for w in (first, second, third)) == len(KEYS))

    def left_behind_none():
        """Prometheus scrapes only the first two."""
        moved = len(re.findall("^oddwatch_series_value", third.get("/metrics")[1], re.MULTILINE))
        return moved and len(plant.live.now("oddwatch_series_value")) == len(KEYS) - moved

    wait_for(left_behind_none)
