"""The clock from the brokers' answers to a shard's silences, in simulated time."""

import json
import random

import msgspec
import numpy as np
import pytest

from oddwatch.consumers.kafka import clients
from oddwatch.consumers.records.blocks import cut_block
from oddwatch.consumers.records.envelope import seal
from oddwatch.consumers.route.timekeeper import MOST_GOALS, Probe, Timekeeper
from oddwatch.operators.inputs import as_readings
from oddwatch.operators.settings import DetectionSettings
from tests.consumers.deployment import Deployment, wait_for
from tests.consumers.detect.test_recovery import Rig
from tests.consumers.in_process import running

LIMIT = 20


def row(key, second):
    return key, json.dumps({"sensor": key, "time": 1.7e9 + second, "v": second % 3}).encode()


def block(key, seconds):
    readings = as_readings(key, 1.7e9 + np.array(seconds, float), np.array(seconds, float) % 3)
    return seal(cut_block(readings, 0, len(seconds), 0.0))


def simulate(commits, seconds, reports, rig=None, between=lambda rig: None):
    """Key n is in partition n, which commits when `commits[n](second)`. Returns the silences."""
    rig = rig or Rig()
    rig.detection = DetectionSettings(silent_after=LIMIT)
    rig.restart()
    keeper, logs, found = Timekeeper(), [[] for _ in commits], []
    positions = {("in", n): 0 for n in range(len(commits))}
    for second in range(1, seconds):
        for n, log in enumerate(logs):
            log += [second] * reports(n, second)
        keeper.hear(Probe(second, {("in", n): len(log) for n, log in enumerate(logs)}, {}))
        entries = []
        for n, log in enumerate(logs):
            if commits[n](second) and (new := log[positions["in", n] :]):
                entries.append(block(str(n), new))
                positions["in", n] = len(log)
        entries += map(seal, filter(None, [keeper.tick(positions, 0.0)]))
        before = len(rig.topic("anomalies"))
        rig.feed(*entries)
        between(rig)
        events = [json.loads(record.value) for record in rig.topic("anomalies")[before:]]
        found += [(e["key"], second) for e in events if (e["kind"], e["status"]) == _SILENT]
    return found


_SILENT = ("silent", "open")


def every(period, phase=0):
    return lambda second: second % period == phase


@pytest.mark.parametrize("period", [1, 10, 60])
def test_behind_transactions_only_the_dead_sensor_is_silent_and_soon(period):
    commits = [every(period), every(period, period // 2), every(1)]
    for dead in range(3):
        ((key, second),) = simulate(commits, 280, lambda n, at: n != dead or at <= 125)  # noqa: B023
        assert key == str(dead) and LIMIT <= second - 125 <= LIMIT + 2 * period + 1


def test_a_hung_transaction_silences_nobody_and_its_time_is_made_up():
    commits = [lambda second: not 50 < second < 200, every(1)]
    assert simulate(commits, 240, lambda n, at: n == 0 or at < 100) == [("1", 200 + LIMIT)]


def test_crashes_between_late_ticks_change_nothing():
    def crash(rig):
        rig.shard.save_some(chance.choice([0, 0, 1]))
        rig.commit()
        if chance.random() < 0.2:
            rig.restart()

    chance, steady, crashed = random.Random(0), Rig(), Rig()
    plot = [every(30), every(7), every(1)], 200, lambda n, at: not 40 * n < at < 40 * n + 90
    assert simulate(*plot, steady) == simulate(*plot, crashed, crash) != []
    assert steady.models() == crashed.models()


def test_a_quiet_input_gets_few_ticks_that_lose_no_time():
    keeper, ticks = Timekeeper(), []
    for second in range(86_400):
        keeper.hear(Probe(second, {("in", 0): 5}, {}))
        if tick := keeper.tick({("in", 0): 5}, 0.0):
            ticks.append(tick.seconds)
            assert tick.seconds <= 1 + second / 10
    assert len(ticks) < 3000 and 86_400 - 30 <= sum(ticks) <= 86_400


def test_missed_probes_are_not_made_up_and_goals_stay_few():
    keeper = Timekeeper()
    for number in range(0, 10_000, 10):
        keeper.hear(Probe(number, {("in", 0): number + 1}, {}))
        assert keeper.tick({}, 0.0) is None and len(keeper._goals) <= MOST_GOALS
    assert keeper.tick({("in", 0): 10_000}, 0.0).seconds < 2000


def test_on_a_broker_the_clock_keeps_up_behind_a_transactional_producer(bootstrap, tmp_path):
    """Each transaction stays open for longer than `silent_after`."""
    with Deployment(bootstrap, tmp_path) as site:
        site.create(site.input, 1)
        producer = clients.producer(site.settings, {"transactional.id": site.input})
        wait_for(lambda: producer.init_transactions(10) or True)
        with running(msgspec.structs.replace(site.settings, shards=1), silent_after=3) as worker:
            wait_for(lambda: not worker.report().waiting)
            route = worker._stages[0]
            for turn, keys in enumerate([("alive", "dead"), ("alive",)]):
                producer.begin_transaction()
                for key in keys:
                    producer.produce(site.input, row(key, turn)[1])
                producer.flush()
                held_until = route._timekeeper._now + 5
                wait_for(lambda: route._timekeeper._now >= held_until)  # noqa: B023
                producer.commit_transaction(60)
            producer.begin_transaction()
            producer.produce(site.input, row("alive", 2)[1])
            producer.flush()
            assert wait_for(lambda: site.values("anomalies"))[0]["key"] == "dead"
            closed = [each for each in site.values("anomalies") if each["status"] == "closed"]
            assert closed == [] and worker.report().problems == []
        producer.abort_transaction(60)
