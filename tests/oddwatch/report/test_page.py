"""The report, as a user makes it and as a real browser shows it."""

import base64
import json
import re
import zlib

import pytest
from playwright.sync_api import expect, sync_playwright

from oddwatch import Detector
from oddwatch.operators.inputs import as_readings
from oddwatch.report import page, record
from tests import plant
from tests.commands import events_in, oddwatch

PATIENCE_MS = 120_000


def contents(path):
    packed = re.findall(r'<script type="text/plain" id="([\w-]+)">(.*?)<', path.read_text("utf-8"))
    return {name: json.loads(zlib.decompress(base64.b64decode(text))) for name, text in packed}


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    readings = plant.write(folder / "<i>plant.jsonl", plant.rows())
    events = events_in(oddwatch("replay", readings, "--report", folder / "out/report.html")[0])
    return folder / "out/report.html", [event for event in events if event["status"] == "open"]


@pytest.fixture(scope="module")
def browser(tool):
    program = tool("chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def tab(browser, report):
    """The open report. An error, a dialog or a request for anything else fails the test."""
    tab, mishaps = browser.new_page(viewport={"width": 1300, "height": 1200}), []
    tab.on("pageerror", lambda error: mishaps.append(error))
    tab.on("dialog", lambda dialog: mishaps.append(dialog.message))
    tab.on("console", lambda line: line.type == "error" and mishaps.append(line.text))
    tab.on("request", lambda to: to.is_navigation_request() or mishaps.append(to.url))
    expect.set_options(timeout=PATIENCE_MS)
    tab.set_default_timeout(PATIENCE_MS)
    visit(tab, report[0])
    yield tab
    tab.close()
    assert mishaps == []


def visit(tab, path):
    tab.goto(path.as_uri())
    tab.wait_for_selector(".timeline .main-svg")


def choose(tab, text):
    """A key is drawn some time after the click, and drawn anew even if it was already shown."""
    tab.fill("#search", text)
    before = tab.query_selector("h2")
    tab.click("#keys a")
    before.wait_for_element_state("hidden")
    tab.wait_for_selector(".timeline .main-svg")


def test_the_page_holds_every_incident_and_reading(report):
    path, events = report
    keys = [each for name, each in contents(path).items() if name != "overview"]
    listed = {(i["id"], key["key"], i["reason"]) for key in keys for i in key["incidents"]}
    assert listed == {(event["id"], event["key"], event["reason"]) for event in events} != set()
    (pump,) = next(key["series"] for key in keys if key["key"] == "pump-0")
    assert pump["points"]["most"] == [
        row["temperature"] for row in plant.rows() if row["sensor"] == "pump-0"
    ]


def test_hostile_names_stay_text(tab):
    choose(tab, "<script>")
    shown = "</script><script>alert(1)</script>\"'\\n\\u001b[31m[bold]\\u009b\\u202e"
    expect(tab.locator("h2")).to_have_text(shown)
    expect(tab.locator("h3").first).to_contain_text("<img src=x onerror=alert(2)>")
    expect(tab.locator("#files")).to_have_text("<i>plant.jsonl")
    assert tab.locator("img, i").count() == 0


def test_an_incident_zooms_to_its_readings_and_a_double_click_zooms_out(tab):
    choose(tab, plant.FAILING_PUMP)
    expect(tab.locator("h2")).to_have_text(plant.FAILING_PUMP)
    ticks = tab.locator(".timeline .xaxislayer-above").last
    expect(tab.locator(".timeline")).to_contain_text("warm-up")
    tab.click(".incidents tr:has-text('still open')")
    expect(tab.locator(".timeline")).not_to_contain_text("warm-up")
    expect(ticks).to_contain_text("19:30")
    tab.clock.set_fixed_time(1e9)  # Plotly tells a double click by the time between its clicks
    tab.locator(".timeline").dblclick(delay=20)
    expect(tab.locator(".timeline")).to_contain_text("warm-up")


def test_modes_and_transitions_are_drawn_and_every_key_opens(tab):
    choose(tab, "press")
    density, graph = (tab.locator("section:has(h3:text('force')) .model").nth(n) for n in (0, 1))
    graph.scroll_into_view_if_needed()
    expect(density.locator(".textpoint")).to_have_count(len(plant.STAGES))
    expect(graph.locator(".textpoint")).to_contain_text(list(map(str, plant.STAGES)))
    expect(graph.locator(".annotation-text")).to_have_text(["100%"] * len(plant.STAGES))
    choose(tab, "new")
    expect(tab.locator("section")).to_contain_text("warming up, 40 of")
    expect(tab.locator(".timeline")).to_contain_text("warm-up")


def test_a_stray_time_or_a_huge_value_does_not_spoil_the_chart(tab, tmp_path):
    rows = [row for row in plant.rows() if row["sensor"] == "pump-0"]
    rows[300]["time"], rows[700]["temperature"], rows[701]["temperature"] = 1e8, 1.7e308, -1.7e308
    oddwatch("replay", plant.write(tmp_path / "a.jsonl", rows), "--report", tmp_path / "a.html")
    visit(tab, tmp_path / "a.html")
    expect(tab.locator(".heading").first).to_contain_text("2026-01-01 00:00:00 to 2026-01-01 19:59")
    expect(tab.locator(".timeline")).to_contain_text("12:00")


def test_labels_are_short_and_tell_close_values_apart(tab):
    labels = tab.evaluate("[brief(1.1234e8, 5e8, [0]), brief(32.0021, 2, [31, 32, 32.0021])]")
    assert labels == ["110M", "32.002"]


def test_past_its_limits_it_keeps_the_worst_and_counts_the_rest(tmp_path, monkeypatch):
    monkeypatch.setattr(record, "MAX_INCIDENTS", 2)
    monkeypatch.setattr(page, "MAX_SERIES", 1)
    values = [row["temperature"] for row in plant.rows() if row["sensor"] == "pump-0"]
    detector, kept = Detector(), record.Record()
    for key, spikes in (("calm", {}), ("wild", {400: 90, 700: 900, 1000: 300})):
        spiked = [spikes.get(step, value) for step, value in enumerate(values)]
        readings = as_readings(key, range(len(values)), spiked)
        kept.add(detector, readings, detector.process(readings, 0.0, scores=True))
    kept.close_all()
    page.write(tmp_path / "report.html", kept, [], detector.settings)
    held = contents(tmp_path / "report.html")
    assert [(k["name"], k["incidents"]) for k in held["overview"]["keys"]] == [
        ("wild", 3),
        ("calm", 0),
    ]
    assert [incident["value"] for incident in held["key-0"]["incidents"]] == [900, 300]
    assert "key-1" not in held


def test_a_forgotten_name_does_not_overwrite_readings(tmp_path):
    first, second = (plant.write(tmp_path / f"{n}.jsonl", [{"flow": n}]) for n in (1, 2))
    assert ".html" in oddwatch("replay", "--report", first, second, status=2)[1]
    assert first.read_text() == '{"flow": 1}\n'


def test_files_that_could_be_read_are_reported_though_another_fails(tmp_path):
    good, empty = plant.write(tmp_path / "a.jsonl", [{"flow": 1}]), tmp_path / "b.csv"
    empty.touch()
    oddwatch("replay", good, empty, "--report", tmp_path / "report.html", status=1)
    assert [key["name"] for key in contents(tmp_path / "report.html")["overview"]["keys"]] == ["a"]


def test_each_device_under_one_key_is_drawn(tmp_path):
    rows = [{"sensor": "temp", "device": f"p{n}", "time": 1e9, "value": n} for n in (7, 8)]
    oddwatch("replay", plant.write(tmp_path / "a.jsonl", rows), "--report", tmp_path / "a.html")
    drawn = {
        s["field"]: s["points"]["most"] for s in contents(tmp_path / "a.html")["key-0"]["series"]
    }
    assert drawn == {"value": [7], "value@@p8": [8]}
