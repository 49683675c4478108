"""`report` against a running worker on a real broker."""

import json
from types import SimpleNamespace

import pytest
from playwright.sync_api import expect

from oddwatch.consumers.kafka import clients
from tests import plant
from tests.commands import oddwatch
from tests.consumers.deployment import Deployment, wait_for
from tests.reports import contents, visit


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
    tab.click("#keys a:has(.muted)")
    expect(tab.locator(".note")).to_contain_text("<b>new seal")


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
