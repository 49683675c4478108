"""Which keys get metrics of their own, and what watching may cost."""

import random
import time

import numpy as np
import pytest

from oddwatch.consumers.detect.recovery import Recovery
from oddwatch.consumers.monitoring import cpu_budget, episode_metrics, metrics, sensor_metrics
from oddwatch.consumers.monitoring.sensor_metrics import LINGER_SECONDS, label
from oddwatch.consumers.monitoring.server import Family, Pages, Report
from oddwatch.consumers.records.blocks import cut_block
from oddwatch.consumers.records.envelope import seal
from oddwatch.consumers.records.sharding import Layout
from oddwatch.consumers.records.snapshots import compacted
from oddwatch.consumers.settings import WorkerSettings
from oddwatch.operators.episodes.gatherer import Gatherer
from oddwatch.operators.episodes.key_episode import KeyEpisode, Told
from oddwatch.operators.inputs import as_readings
from oddwatch.operators.settings import DetectionSettings


@pytest.fixture
def shard():
    """Ten keys of two fields. 8's spike is over, and 9's is not."""
    settings = WorkerSettings(), DetectionSettings(false_alarms_per_month=0.01), Layout(1, "id")
    shard = Recovery(0, compacted([]), (0, 0), *settings).finish(0.0)
    values = np.random.default_rng(0).normal(size=(1000, 10, 2))
    values[-20, 8, 1] = values[-1, 9, 1] = 40
    columns = {"a": values[..., 0].ravel(), "b": values[..., 1].ravel()}
    rows = as_readings(list("0123456789") * 1000, np.repeat(60.0 * np.arange(1000), 10), columns)
    shard.read([(0, seal(cut_block(rows, 0, len(rows), 0.0)))], 1, 0.0)
    return shard


def shown(shard, name, cap, later=0.0):
    troubled = [shard.detector.status().keys_in_incident]
    families = sensor_metrics.describe([shard], troubled, cap, time.monotonic() + later, set())
    (family,) = (each for each in families if each.name == f"oddwatch_{name}")
    return {"".join(labels.values()): value for _, labels, value in family.samples}


@pytest.mark.parametrize("cap", [0, 1, 2, 4, 5, 20, 50])
def test_under_the_cap_open_incidents_come_first_and_then_recent_ones(shard, cap):
    order = ["9b", "8b", "9a", "8a", *(key + field for key in "01234567" for field in "ab")]
    assert shown(shard, "series_value", cap).keys() == set(order[:cap])
    assert shown(shard, "series_not_shown", cap) == {"": max(20 - cap, 0)}
    assert shown(shard, "incident_open", cap) == dict([("9bvalue", 1), ("8bvalue", 0)][:cap])


def test_a_closed_incident_leaves_after_a_while(shard):
    starts = "incident_start_timestamp_seconds"
    assert shown(shard, starts, 9) == {"9bvalue": 60 * 999, "8bvalue": 60 * 980}
    assert shown(shard, starts, 9, later=LINGER_SECONDS + 1).keys() == {"9bvalue"}


def test_a_silent_key_is_shown_with_all_its_fields(shard):
    shard.detector.forget("9")
    shard.detector.tick(1e9)
    assert shown(shard, "incident_open", 2) == {"0silent": 1, "1silent": 1}
    assert shown(shard, "series_value", 2).keys() == {"0a", "0b"}


def test_a_new_fault_and_an_old_severe_one_show_among_hundreds_of_silences(shard):
    def send(keys, times, values):
        rows = as_readings(keys, times, values)
        block = seal(cut_block(rows, 0, len(rows), 0.0))
        shard.read([(shard.position, block)], shard.position + 1, 0.0)

    keys, steps = [f"k{n}" for n in range(600)], 60.0 * np.arange(1000, 1030)
    send(keys * 30, np.repeat(steps, 600), np.random.default_rng(0).normal(size=18_000))
    shard.detector.tick(1e9)
    send("new", 60.0 * np.arange(1100), [*np.random.default_rng(1).normal(size=1099), 30.0])
    assert {"newvaluevalue", "9bvalue"} <= shown(shard, "incident_open", 200).keys()
    assert "newvaluevalue" in shown(shard, "incident_open", 4)
    assert shown(shard, "incidents_not_shown", 200)[""] > 400


def test_the_cap_keeps_the_most_severe_episodes_and_then_the_newest():
    severities = [2, 1, 1, 0, 1, 0]
    gatherer = Gatherer(
        KeyEpisode(str(n), "k", [], 1, n, n, n, told=Told(severity, 1, "title", n))
        for n, severity in enumerate(severities)
    )
    samples = {f.name[9:]: f.samples for f in episode_metrics.describe(gatherer, 3)}
    assert [labels["episode"] for _, labels, _ in samples["episode_keys"]] == ["0", "4", "2"]
    assert [value for *_, value in samples["episodes_not_shown"]] == [2, 1, 0]


def test_series_go_with_their_shard_or_when_nobody_vouches_for_them(shard, monkeypatch):
    def has_keys():
        return any("key" in s[1] for family in gauges.families() for s in family.samples)

    gauges = metrics.Metrics()
    monkeypatch.setattr(cpu_budget.CpuBudget, "is_spent", True)
    gauges.survey([shard], 1.0, WorkerSettings())
    assert has_keys()
    gauges.survey([], 1.0, WorkerSettings())
    assert not has_keys()
    gauges.survey([shard], 1.0, WorkerSettings())
    monkeypatch.setattr(metrics, "SURVEY_GOOD_SECONDS", 0)
    assert not has_keys()


def test_labels_are_printable_and_never_collide():
    rng = random.Random(0)
    pieces = ["`", "\\", "x60", "n", "\n", "\x1b", "x1b", '"', "é", "\u202e"]
    texts = {"".join(rng.choices(pieces, k=rng.randrange(5))) for _ in range(5000)}
    labels = set(map(label, texts))
    assert len(labels) == len(texts)
    assert all(each.isprintable() and "`" not in each for each in labels)
    assert label('pump "7" <é>') == 'pump "7" <é>'


def test_a_flood_of_scrapes_takes_a_bounded_share(monkeypatch):
    class Clocks:
        wall = busy = 0.0

        def monotonic(self):
            return self.wall

        def thread_time(self):
            return self.busy

    def reports():
        clocks.busy += 0.02
        return [Report(families=[Family("at", "", "gauge", [("at", {}, clocks.wall)])])]

    monkeypatch.setattr(cpu_budget, "time", clocks := Clocks())
    pages = Pages(reports)
    for step in range(60_000):
        clocks.wall = step / 100
        page = pages.answer("/metrics")[2]
    assert clocks.busy < 0.012 * clocks.wall
    assert float(page.split()[-1]) > clocks.wall - 3
