"""`oddwatch notify` on a real broker, with a real Alertmanager."""

import json
import re
import subprocess
import time

import msgspec
import pytest
import requests

from oddwatch.consumers.kafka import clients
from oddwatch.consumers.notify.backlog import Episode, Letter
from oddwatch.consumers.notify.receivers import Apprise
from tests.broker import free_port
from tests.commands import ROOT, oddwatch
from tests.consumers.deployment import Deployment, wait_for
from tests.consumers.notify.receivers import alertmanager, webhook
from tests.episodes import episode

SECRET = "hunter2hunter2"
MARKUP = "<!channel> <at>Ann</at> <b>*x*</b> [a](b)\n\x1b"


@pytest.fixture
def site(bootstrap, tmp_path):
    with Deployment(bootstrap, tmp_path) as deployment:
        yield deployment


def publish(site, *events):
    producer = clients.producer(site.settings)
    for event in events:
        producer.produce(site.settings.topic("episodes"), json.dumps(event), partition=0)
    assert producer.flush(60) == 0


def gist(hook):
    return [(body["id"], body["status"]) for body in hook.taken]


def test_a_webhook_misses_nothing_through_its_outage_and_our_crash(site, tmp_path, tool):
    now = time.time()
    with webhook() as hook:
        (tmp_path / "url").write_text(f"{hook.url.replace('//', f'//me:{SECRET}@')}/{SECRET}\n")
        options = {"command": "notify", "webhook_file": tmp_path / "url", "log_level": "debug"}
        first = site.start(**options)
        wait_for(lambda: "waiting for the topic" in first.get("/readyz")[1])
        site.create(site.settings.topic("episodes"), 2)
        history = [episode("old", status, time=now - 86400) for status in ("open", "closed")]
        publish(
            site, *history, "junk", episode("a", time=now), episode("i", "open", "info", time=now)
        )
        wait_for(lambda: hook.taken)

        hook.status = lambda body: 503
        publish(site, episode("bad", time=now), episode("a", "closed", time=now))
        publish(site, episode("b", time=now, key=MARKUP))
        wait_for(lambda: first.metric("notify_pending") == 3)
        page = first.get("/metrics")[1]
        first.kill()

        hook.status = lambda body: 400 if body["id"] == "bad" else 200
        second = site.start(**options)
        second.reaches(1, "notify_messages_total", outcome="dropped")
        wait_for(lambda: len(hook.taken) == 3)
        second.ready().stop()
    assert gist(hook) == [("a", "open"), ("a", "closed"), ("b", "open")]
    assert hook.taken[-1] == episode("b", time=now, key=MARKUP)
    assert "status 503" in first.log and SECRET not in first.log + second.log + page

    linted = subprocess.run([tool("promtool"), "check", "metrics"], input=page, text=True)
    manual = (ROOT / "docs/alerts.md").read_text()
    assert linted.returncode == 0
    assert all(name in manual for name in re.findall(r"# TYPE oddwatch_(notify\w+)", page))


def test_alertmanager_has_one_alert_for_an_episode_until_it_ends(site, tmp_path, tool):
    def severities():
        return [alert["labels"]["severity"] for alert in active()]

    program, port, now = tool("prometheus-alertmanager"), free_port(), time.time()
    options = {"command": "notify", "alertmanager": f"http://127.0.0.1:{port}/"}
    site.create(site.settings.topic("episodes"), 1)
    publish(site, episode("a", time=now + 600, key=MARKUP))  # from a clock that runs ahead
    notify = site.start(**options)
    wait_for(lambda: notify.metric("notify_messages_total", outcome="failed"))
    with webhook() as hook:
        with alertmanager(program, tmp_path, port, hook) as active:
            wait_for(lambda: severities() == ["warning"])
            publish(site, episode("a", "updated", "critical", time=now, key=MARKUP))
            wait_for(lambda: severities() == ["critical"])
            (alert,) = active()
            assert alert["annotations"]["summary"].endswith(r"[a](b)\n\x1b: heat is high")
            assert alert["annotations"]["description"].endswith("heat: 90 is far above 50")
            notify.stop()
        with alertmanager(program, tmp_path, port, hook) as active:
            assert active() == []
            hook.taken.clear()
            site.start(**options)
            wait_for(lambda: severities() == ["critical"])
            wait_for(lambda: hook.taken)
            publish(site, episode("a", "closed", "critical", time=now, key=MARKUP))
            wait_for(lambda: hook.taken[-1]["status"] == "resolved")
            assert active() == []


@pytest.fixture
def through_apprise(monkeypatch):
    """What apprise would post for an episode's events. Nothing leaves the process."""

    def post(_session, request, **_):
        posted.append(json.loads(request.body))
        answer = requests.Response()
        answer.status_code, answer._content = 200, b"ok"
        return answer

    def send(url):
        receiver, before = Apprise("apprise-1", url, "plant"), None
        receiver._service.request_rate_per_sec = 0
        for status in ("open", "updated", "closed"):
            event = msgspec.convert(episode("a1", status, time=0, key=MARKUP), Episode)
            receiver.send(Letter(event, b"", (0, 0), 0.0), before, False)
            before = event
        return posted

    posted = []
    monkeypatch.setattr(requests.Session, "send", post)
    return send


def test_slack_is_sent_text(through_apprise):
    opened, closed = map(json.dumps, through_apprise("slack://T1JJ3T3L2/A1BRTD4JD/TIiajkdnlazk"))
    assert "&lt;!channel&gt;" in opened and "<" not in opened and '"mrkdwn": false' in opened
    assert "plant: warning" in opened and "plant: resolved" in closed


def test_teams_is_sent_text(through_apprise):
    opened, _ = through_apprise("workflows://teams.example/workflow/signature")
    card = opened["attachments"][0]["content"]
    assert "[a](b)" not in card["body"][-1]["text"] and not card["msteams"].get("entities")


def test_pagerduty_resolves_the_incident_that_it_raised(through_apprise):
    posted = through_apprise("pagerduty://integration@api")
    assert [(each["event_action"], each["dedup_key"]) for each in posted] == [
        ("trigger", "plant-a1"),
        ("resolve", "plant-a1"),
    ]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ((), "Name a receiver"),
        (("--webhook", f"hooks.example/{SECRET}"), "The URL of webhook-1 must be like"),
        (("--apprise", f"nothing://{SECRET}"), "does not understand the URL of apprise-1"),
        (("--webhook", "http://127.0.0.1", "--severity", "loud"), "choose from"),
    ],
)
def test_bad_settings_are_named_without_their_secrets(arguments, words):
    errors = oddwatch("notify", *arguments, status=2)[1]
    assert words in errors and SECRET not in errors
