"""Faults on real brokers. Events and final models must equal those of an unbroken replay."""

import pytest

from tests.consumers.deployment import Deployment
from tests.consumers.faults import EAGER_CLEANER, STAGES, Trial, Verdict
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


def test_three_brokers_with_one_lost_compaction_and_random_faults(start_cluster, tmp_path):
    brokers = start_cluster(3, properties=EAGER_CLEANER)
    with Deployment(brokers.bootstrap, tmp_path) as site:
        trial = Trial(site, tmp_path, seed=1, brokers=brokers)
        for _ in range(4):
            trial.strike_at_random()
        trial.kill_after_compaction()
        trial.lose_broker()
        assert trial.judge() == Verdict()
        for topic in site.admin.list_topics(timeout=10).topics.values():
            assert {len(part.replicas) for part in topic.partitions.values()} == {3}
