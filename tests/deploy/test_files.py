"""The compose file, manifests and rules, each through its own tool."""

import json
import re
import subprocess
import tomllib
from pathlib import Path

import kubernetes_validate
import pytest
import yaml

from deploy.grafana.boards import files
from oddwatch.settings import load_settings
from tests.commands import ROOT, oddwatch

DEPLOY = ROOT / "deploy"


def output_of(*command):
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def services(tool):
    return json.loads(output_of(tool("docker-compose"), "config", "--format", "json"))["services"]


@pytest.fixture(scope="module")
def manifests(tool):
    built = output_of(tool("kustomize"), "build", DEPLOY / "kubernetes")
    return {(e["kind"], e["metadata"]["name"]): e for e in yaml.safe_load_all(built)}


def container_of(manifest):
    (container,) = manifest["spec"]["template"]["spec"]["containers"]
    return container


def test_compose_is_pinned_checked_and_on_loopback(services):
    for name, service in services.items():
        assert "build" in service or re.fullmatch(r"\w+/\w+:v?\d+\.\d+\.\d+", service["image"])
        assert "healthcheck" in service or name == "simulator"
        assert all(port["host_ip"] == "127.0.0.1" for port in service.get("ports", []))
        for volume in service.get("volumes", []):
            assert volume["type"] == "volume" or Path(volume["source"]).is_dir()


def test_grafana_has_no_account(services):
    environment = services["grafana"]["environment"]
    assert environment["GF_SECURITY_DISABLE_INITIAL_ADMIN_CREATION"] == "true"
    assert environment["GF_AUTH_ANONYMOUS_ORG_ROLE"] == "Viewer"


def test_prometheus_scrapes_every_worker(services):
    job, notify = yaml.safe_load((DEPLOY / "prometheus/prometheus.yml").read_text())[
        "scrape_configs"
    ]
    workers = [name for name, each in services.items() if "run" in (each.get("command") or [])]
    assert job["static_configs"][0]["targets"] == [f"{name}:9464" for name in workers]
    assert notify["static_configs"][0]["targets"] == ["notify:9464"] and "notify" in services


def test_alertmanager_takes_its_settings(tool):
    output_of(tool("amtool"), "check-config", DEPLOY / "kubernetes/alertmanager/alertmanager.yml")


def test_containers_use_flags_that_exist(services, manifests):
    for name in "worker-1", "simulator", "notify":
        oddwatch(*services[name]["command"], "--help")
    for name in ("StatefulSet", "oddwatch"), ("Deployment", "oddwatch-notify"):
        oddwatch(*container_of(manifests[name])["args"], "--help")


def test_manifests_fit_the_kubernetes_schemas(manifests):
    for manifest in manifests.values():
        kubernetes_validate.validate(manifest, "1.32", strict=True)
    assert load_settings(DEPLOY / "kubernetes/oddwatch.toml").worker.log_format == "json"
    container = container_of(manifests["StatefulSet", "oddwatch"])
    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    assert container["image"] == f"oddwatch:{version}"


def test_alerts_fire_when_they_should_and_only_then(tool):
    output_of(tool("promtool"), "check", "config", DEPLOY / "prometheus/prometheus.yml")
    output_of(tool("promtool"), "test", "rules", DEPLOY / "prometheus/alerts.test.yml")


def test_every_alert_is_tested_both_ways_and_says_what_to_do():
    groups = yaml.safe_load((DEPLOY / "prometheus/alerts.yml").read_text())["groups"]
    tests = yaml.safe_load((DEPLOY / "prometheus/alerts.test.yml").read_text())["tests"]
    cases = [case for test in tests for case in test["alert_rule_test"]]
    manual = (ROOT / "docs/operations.md").read_text()
    for rule in (rule for group in groups for rule in group["rules"]):
        name = rule["alert"]
        assert {bool(c["exp_alerts"]) for c in cases if c["alertname"] == name} == {True, False}
        assert rule["annotations"]["runbook"] == f"docs/operations.md#{name.lower()}"
        assert f"### {name}\n" in manual


def test_dashboards_are_as_generated():
    written = {path.name: path.read_text() for path in (DEPLOY / "grafana/dashboards").iterdir()}
    assert written == files(), "run make dashboards"
