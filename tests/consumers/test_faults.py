"""Faults on real brokers. Events and final models must equal those of an unbroken replay."""

import pytest

from tests.broker.proxies import PROXIED, Toxiproxy
from tests.consumers.deployment import Deployment
from tests.consumers.faults import EAGER_CLEANER, STAGES, Trial, Verdict
from tests.consumers.soak import Soak
from tests.consumers.trapped import STEPS


@pytest.fixture
def site(bootstrap, tmp_path):
    with Deployment(bootstrap, tmp_path) as deployment:
        yield deployment


def test_sigkill_at_each_step_of_each_commit(site, tmp_path):
    trial = Trial(site, tmp_path)
    for stage in STAGES:
        for step in STEPS:
            trial.kill_at(stage, step)
    assert trial.judge() == Verdict()


@pytest.mark.parametrize(
    ("stage", "harm"),
    [("route", "readings_repeated"), ("detect", "events_extra"), ("gather", "episodes_wrong")],
)
def test_the_oracle_notices_a_commit_in_the_wrong_order(site, tmp_path, stage, harm):
    trial = Trial(site, tmp_path, broken_commits=True)
    trial.kill_at(stage, "sent")
    assert getattr(trial.judge(), harm) > 0


def test_a_worker_frozen_in_a_rebalance_does_not_go_on_from_where_it_was(site, tmp_path):
    trial = Trial(site, tmp_path)
    trial.freeze_in_a_rebalance("route")
    assert trial.judge() == Verdict()


def test_a_freeze_in_mid_commit_and_a_rebalance_in_mid_restore(site, tmp_path):
    trial = Trial(site, tmp_path)
    trial.rebalance_in_a_restore()
    trial.freeze_at("detect", "begun")
    trial.add_partition()
    trial.lose_offsets()
    assert trial.judge() == Verdict()


def test_a_short_soak_on_three_brokers(start_cluster, tool, tmp_path):
    brokers = start_cluster(3, properties=EAGER_CLEANER, **PROXIED)
    with (
        Toxiproxy(brokers, tool("toxiproxy-server")) as link,
        Deployment(brokers.bootstrap, tmp_path) as site,
    ):
        trial = Soak(site, tmp_path, 1, brokers, link)
        trial.black_hole()
        trial.mute()
        for _ in range(3):
            trial.strike_at_random()
        trial.kill_after_compaction()
        trial.lose_broker()
        assert trial.judge() == Verdict()
        for topic in site.admin.list_topics(timeout=10).topics.values():
            assert {len(part.replicas) for part in topic.partitions.values()} == {3}
