"""The report, as a user makes it and as a real browser shows it."""

import math
import re

import numpy as np
import pytest
from playwright.sync_api import expect

from oddwatch import Detector
from oddwatch.operators.inputs import as_readings
from oddwatch.report import from_replay, listing, page, traces
from tests import plant
from tests.commands import events_in, oddwatch
from tests.reports import contents, drawn, visit

DEAD = "Kühlraum Süd"  # from its 500th minute on
STUCK = "gauge"  # likewise
SETTINGS = '[[mutes]]\nkey = "pump-4"\nstart = "12:00"\nend = "14:00"\n'


def rows():
    noise = np.random.default_rng(1).normal
    for row in plant.rows():
        yield row
        if row["sensor"] == "press":
            early = row["time"] < 1767225600 + 60 * 500
            yield {"sensor": STUCK, "time": row["time"], "bar": noise() if early else 0.5}
            if early:
                yield {"sensor": DEAD, "time": row["time"], "degrees": noise()}


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    readings = plant.write(folder / "<i>plant.jsonl", rows())
    (folder / "a.toml").write_text(SETTINGS)
    flags = ["--report", folder / "out/report.html", "-c", folder / "a.toml"]
    events = events_in(oddwatch("replay", readings, *flags)[0])
    return folder / "out/report.html", [event for event in events if event["status"] == "open"]


@pytest.fixture
def report(made):
    return made[0]


@pytest.fixture
def failure(made):
    """The incident of the pump that fails at the end."""
    return [event for event in made[1] if event["key"] == plant.FAILING_PUMP][-1]


def write(path, key, values, **settings):
    detector, kept = Detector(**settings), from_replay.Record()
    readings = as_readings(key, 1e9 + np.arange(len(next(iter(values.values())))), values)
    results = detector.process(readings, scores=True)
    kept.add(detector, readings, results)
    page.write(path, kept.finish([], detector.settings))
    return results.events


def test_the_page_holds_every_incident_and_reading(made):
    path, events = made
    held = contents(path)
    overview = held.pop("overview")
    listed = {(each["id"], each["key"], each["reason"]) for each in overview["incidents"]}
    assert listed == {(event["id"], event["key"], event["reason"]) for event in events} != set()
    gathered = [name for episode in overview["episodes"] for name in episode["incidents"]]
    assert sorted(gathered) == sorted(event["id"] for event in events)
    (pump,) = next(key["series"] for key in held.values() if key["key"] == "pump-0")
    assert pump["points"]["most"] == [
        row["temperature"] for row in plant.rows() if row["sensor"] == "pump-0"
    ]


def test_what_has_lasted_comes_first_and_filters_narrow_the_list(tab, report):
    visit(tab, report)
    listed = tab.locator(".entries li")
    assert {text.partition(":")[0] for text in listed.locator("a").all_inner_texts()[:3]} >= {STUCK}
    tab.select_option("[name=kind]", "silent")
    expect(listed).to_have_count(1)
    expect(listed).to_contain_text("no reading for 11.7 h so far")
    assert (
        tab.locator(".bar").bounding_box()["width"]
        > tab.locator(".axis").bounding_box()["width"] / 2
    )
    tab.reload()
    expect(listed).to_have_count(1)
    tab.fill("[name=to]", "2026-01-01T06:00")
    expect(tab.locator("section")).to_contain_text("Nothing matches")
    visit(tab, report, open="yes", show="incidents", severity="warning")
    assert listed.count() > 0
    assert all("still open" in text and "info" not in text for text in listed.all_inner_texts())


def test_hostile_names_stay_text(tab, report):
    visit(tab, report)
    expect(tab.locator(".names")).to_contain_text("<script>")
    assert tab.locator("img, i").count() == 0
    visit(tab, report, key=plant.HOSTILE_KEY)
    shown = "</script><script>alert(1)</script>\"'\\n\\u001b[31m[bold]\\u009b\\u202e"
    expect(tab.locator("h2")).to_have_text(shown)
    expect(tab.locator("h3").first).to_contain_text("<img src=x onerror=alert(2)>")
    expect(tab.locator("#sources")).to_have_text("<i>plant.jsonl")
    tab.locator(".ring").first.click()
    expect(tab.locator("h2")).to_contain_text("<img")
    assert tab.locator("img, i").count() == 0
    visit(tab, report, episode="<img src=x>", order="constructor")
    expect(tab.locator("h2")).to_have_text("This report has no episode <img src=x>")


def test_a_ring_opens_its_incident_and_back_and_reload_keep_the_place(tab, report, failure):
    visit(tab, report, key=plant.FAILING_PUMP)
    whole = drawn(tab, "readings")["span"]
    tab.click("[aria-label='Zoom in']")
    tab.click("[aria-label='Later']")
    zoomed = drawn(tab, "readings")["span"]
    assert zoomed[0] > whole[0]
    tab.click(f".ring[href='#incident={failure['id']}']")
    expect(tab.locator("h2")).to_contain_text(failure["reason"])
    tab.reload()
    expect(tab.locator("h2")).to_contain_text(failure["reason"])
    tab.click("a[href^='#episode=']")
    expect(tab.locator(".entries")).to_contain_text(failure["reason"])
    tab.go_back()
    tab.go_back()
    expect(tab.locator("h2")).to_have_text(plant.FAILING_PUMP)
    assert drawn(tab, "readings")["span"] == zoomed
    tab.click("text=Reset zoom")
    assert drawn(tab, "readings")["span"] == whole


def test_an_open_incident_is_listed_with_the_peak_that_its_chart_shows(tab, tmp_path):
    values = np.random.default_rng(0).normal(size=1000)
    values[-6:] = 9, 12, 20, 400, 30, 30
    opened = write(tmp_path / "a.html", "a", {"x": values})[-1]
    visit(tab, tmp_path / "a.html", incident=opened["id"])
    highest = math.expm1(max(filter(None, drawn(tab, "score")["y"])))
    said = re.search(r"peak (\S+) at .*, score ([\d.]+)", tab.locator(".note").first.inner_text())
    assert float(said[2]) == pytest.approx(highest, abs=0.11)
    assert float(said[2]) > opened["score"]
    assert float(said[1]) in values[-5:]


def test_a_joint_incident_is_marked_and_scored_on_each_of_its_fields(tab, tmp_path):
    noise = np.random.default_rng(0).normal
    load = noise(size=3000)
    values = {"a": load + noise(0, 0.01, 3000), "b": load + noise(0, 0.01, 3000)}
    values["a"][2500:2505], values["b"][2500:2505] = (
        [1.2, 0.9, 1.3, 1, 1.1],
        [-1, -1.2, -0.9, -1.3, -1],
    )
    events = write(tmp_path / "a.html", "a", values)
    joint = max(
        (e for e in events if "fields" in e and "peak" in e), key=lambda e: e["peak"]["score"]
    )
    visit(tab, tmp_path / "a.html", incident=joint["id"])
    expect(tab.locator(f".ring[href$='{joint['id']}']")).to_have_count(2)
    for chart in (0, 1):
        highest = math.expm1(max(filter(None, drawn(tab, "score", chart)["y"])))
        assert highest == pytest.approx(joint["peak"]["score"], abs=0.06)


def test_a_close_up_in_a_long_series_has_every_reading(tab, tmp_path, monkeypatch):
    monkeypatch.setattr(traces, "MOST_POINTS", 400)
    values = np.random.default_rng(0).normal(size=20_000)
    values[15_000:15_150] += 50
    opened = next(e for e in write(tmp_path / "a.html", "a", {"x": values}) if e["value"] > 40)
    visit(tab, tmp_path / "a.html", incident=opened["id"])
    assert set(drawn(tab, "readings")["y"]) >= set(values[14_945:15_055])


def test_a_chart_shows_the_forecast_and_a_limit_that_it_is_heading_for(tab, tmp_path):
    values = np.random.default_rng(0).normal(np.linspace(0, 100, 20_000), 0.3)
    write(tmp_path / "a.html", "a", {"x": values}, high_limit=110)
    visit(tab, tmp_path / "a.html", key="a")
    assert drawn(tab, "forecast")["y"][-1] == pytest.approx(112.5, abs=1.5)
    expect(tab.locator(".timeline")).to_contain_text("high limit 110")
    expect(tab.locator("section").first).to_contain_text("likely reached at 2001-09-09 07:5")


def test_search_by_keyboard_ignores_accents_and_stray_spaces(tab, report):
    visit(tab, report)
    tab.keyboard.type("/ kuhlraum   SUD ")
    tab.keyboard.press("ArrowDown")
    tab.keyboard.press("Enter")
    expect(tab.locator("h2")).to_have_text(DEAD)


def test_a_phone_in_the_dark(tab, report):
    tab.set_viewport_size({"width": 480, "height": 900})
    tab.emulate_media(color_scheme="dark")
    for place in ({}, {"key": plant.HOSTILE_KEY}):
        visit(tab, report, **place)
        tab.wait_for_selector(".main-svg")
        assert tab.locator(".what").first.bounding_box()["width"] > 400
        assert tab.evaluate("document.documentElement.scrollWidth") == 480
    expect(tab.locator("body")).to_have_css("background-color", "rgb(17, 22, 29)")


def test_models_warm_up_and_mutes_are_drawn(tab, report):
    visit(tab, report, key="press")
    density, graph = (tab.locator("section:has(h3:text('force')) .model").nth(n) for n in (0, 1))
    graph.scroll_into_view_if_needed()
    expect(density.locator(".textpoint")).to_have_count(len(plant.STAGES))
    expect(graph.locator(".textpoint")).to_contain_text(list(map(str, plant.STAGES)))
    expect(graph.locator(".annotation-text")).to_have_text(["100%"] * len(plant.STAGES))
    visit(tab, report, key="new")
    expect(tab.locator("section")).to_contain_text("warming up, 40 of")
    expect(tab.locator(".timeline")).to_contain_text("warm-up")
    visit(tab, report, key="pump-4", **{"from": "2026-01-01T10:00Z", "to": "2026-01-01T16:00Z"})
    expect(tab.locator(".timeline")).to_contain_text("muted")
    labels = tab.evaluate("[brief(1.1234e8, 5e8, [0]), brief(32.0021, 2, [31, 32, 32.0021])]")
    assert labels == ["110M", "32.002"]


def test_stray_times_huge_values_and_row_order_do_not_spoil_a_chart(tab, tmp_path):
    some = [row for row in plant.rows() if row["sensor"] == "pump-0"]
    (tmp_path / "b.csv").write_text("x\n" + "".join(f"{row['temperature']}\n" for row in some))
    some[300]["time"], some[700]["temperature"], some[701]["temperature"] = 1e8, 1.7e308, -1.7e308
    files = plant.write(tmp_path / "a.jsonl", some), tmp_path / "b.csv"
    oddwatch("replay", *files, "--report", tmp_path / "a.html")
    visit(tab, tmp_path / "a.html", key="pump-0")
    expect(tab.locator(".heading").first).to_contain_text("2026-01-01 00:00:00 to 2026-01-01 19:59")
    expect(tab.locator(".timeline")).to_contain_text("12:00")
    visit(tab, tmp_path / "a.html", key="b")
    expect(tab.locator(".heading").first).to_contain_text("row 1 to row 1,200")
    expect(tab.locator(".timeline")).to_contain_text("row 1,000")
    expect(tab.locator("main")).not_to_contain_text("1970")


def test_past_its_limits_it_keeps_the_worst_and_counts_the_rest(tmp_path, monkeypatch):
    monkeypatch.setattr(listing, "MAX_LISTED", 2)
    monkeypatch.setattr(page, "MAX_SERIES", 1)
    values = [row["temperature"] for row in plant.rows() if row["sensor"] == "pump-0"]
    detector, kept, peaks = Detector(), from_replay.Record(), {}
    for key, spikes in (("calm", {}), ("wild", {400: 90, 700: 900, 1000: 9000})):
        spiked = [spikes.get(step, value) for step, value in enumerate(values)]
        readings = as_readings(key, range(len(values)), spiked)
        results = detector.process(readings, 0.0, scores=True)
        kept.add(detector, readings, results)
        peaks |= {e["id"]: e["peak"]["score"] for e in results.events if "peak" in e}
    page.write(tmp_path / "report.html", kept.finish([], detector.settings))
    held = contents(tmp_path / "report.html")
    assert [(k["name"], k["count"]) for k in held["overview"]["keys"]] == [("wild", 3), ("calm", 0)]
    scores = [incident["score"] for incident in held["overview"]["incidents"]]
    assert scores == sorted(peaks.values(), reverse=True)[:2]
    assert "key-1" not in held


def test_a_forgotten_name_does_not_overwrite_readings(tmp_path):
    first, second = (plant.write(tmp_path / f"{n}.jsonl", [{"flow": n}]) for n in (1, 2))
    assert ".html" in oddwatch("replay", "--report", first, second, status=2)[1]
    assert first.read_text() == '{"flow": 1}\n'


def test_files_that_could_be_read_are_reported_though_another_fails(tmp_path):
    files = {"a.jsonl": {"flow": 1}, "c.jsonl": {"sensor": "a", "flow": 1}}
    good = [plant.write(tmp_path / name, [row]) for name, row in files.items()]
    (tmp_path / "b.csv").touch()
    oddwatch("replay", *good, tmp_path / "b.csv", "--report", tmp_path / "a.html", status=1)
    keys = contents(tmp_path / "a.html")["overview"]["keys"]
    assert [key["name"] for key in keys] == ["a", "a (2)"]
