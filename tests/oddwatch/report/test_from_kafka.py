"""`report` and `forecast` against a running worker on a real broker."""

import json
from types import SimpleNamespace

import pytest
from playwright.sync_api import expect

from oddwatch.consumers.kafka import clients
from tests import plant
from tests.commands import events_in, oddwatch
from tests.consumers.deployment import Deployment, wait_for
from tests.reports import contents, drawn, visit


@pytest.fixture(scope="module")
def site(bootstrap, tmp_path_factory):
    folder = tmp_path_factory.mktemp("live")
    with Deployment(bootstrap, folder) as site:
        site.create(site.input, 1)
        site.send((None, json.dumps(row)) for row in plant.rows())
        site.start(shards=2, silent_after="1d").ready()
        site.settle()
        wait_for(lambda: any(plant.FAILING_PUMP in e["keys"] for e in site.values("episodes")))
        place = ("--bootstrap-servers", bootstrap, "--app-id", site.input)

        def report(*flags):
            said = oddwatch("report", folder / "a.html", *place, *flags)[1]
            return folder / "a.html", contents(folder / "a.html")["overview"], said

        yield SimpleNamespace(deployment=site, place=place, report=report)


def test_it_lists_what_the_topics_hold_and_shows_a_mute(site, tab):
    oddwatch("mute", "pump-4", "--for", "1h", "--why", "<b>new seal", *site.place)
    path, overview, _ = site.report()
    events = site.deployment.values("anomalies")
    assert {each["id"] for each in overview["incidents"]} == {event["id"] for event in events}
    assert {key["name"] for key in overview["keys"]} == {row["sensor"] for row in plant.rows()}
    visit(tab, path)
    tab.click(f".entries a:has-text('{plant.FAILING_PUMP}')")
    expect(tab.locator(".note").first).to_contain_text("still open")
    pump = [row["temperature"] for row in plant.rows() if row["sensor"] == plant.FAILING_PUMP]
    assert set(drawn(tab, "readings")["y"]) >= set(pump[-55:])
    spike = next(e for e in events if e["key"] == plant.HOSTILE_KEY and (e["value"] or 0) > 40)
    visit(tab, path, incident=spike["id"])
    assert spike["value"] in drawn(tab, "readings")["y"]
    tab.click("#keys a:has(.muted)")
    expect(tab.locator(".note")).to_contain_text("<b>new seal")


def test_each_event_has_its_evidence(site):
    events, kept = site.deployment.values("anomalies"), site.deployment.values("evidence")
    assert sorted((each["id"], each["field"]) for each in kept) == sorted(
        (event["id"], field) for event in events for field in event.get("fields", [event["field"]])
    )
    for event in events:
        own = [each for each in kept if each["id"] == event["id"]]
        assert event["value"] in own[0]["value"]
        assert 50 < len(own[0]["time"]) <= 130


def test_forecast_gives_a_pipe_json(site):
    (row,) = events_in(oddwatch("forecast", "pump-0", "--for", "2h", *site.place)[0])
    assert (row["time"][0], len(row["time"])) == ("2026-01-01T20:00:00.000Z", 120)
    assert row["value"] == pytest.approx([70] * 120, abs=1)


def test_since_leaves_out_what_was_over_and_keeps_what_is_still_open(site):
    _, overview, _ = site.report("--since", "2026-01-02")
    assert {each["key"] for each in overview["incidents"]} >= {plant.FAILING_PUMP}
    assert all(each["open"] for each in overview["incidents"])


def test_match_until_and_a_foreign_record(site):
    producer = clients.producer(site.deployment.settings)
    producer.produce(site.deployment.settings.topic("evidence"), b'{"id": 7}')
    assert producer.flush(60) == 0
    _, overview, said = site.report("--match", "*script*", "--until", "2026-01-01T16:00")
    assert [key["name"] for key in overview["keys"]] == [plant.HOSTILE_KEY]
    assert max(each["start"] for each in overview["incidents"]) == 1000 * (
        1767225600 + 60 * plant.SPIKE
    )
    assert {key for each in overview["episodes"] for key in each["keys"]} == {plant.HOSTILE_KEY}
    assert "Skipped 1 record" in said
