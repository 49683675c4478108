"""Someone deletes or changes a topic of ours."""

import threading
from functools import partial

import pytest
from confluent_kafka.admin import NewPartitions

from oddwatch.consumers.errors import Failure
from oddwatch.consumers.kafka import topics
from oddwatch.consumers.kafka.cluster import through_failover
from tests.consumers.deployment import Deployment, wait_for
from tests.consumers.plant import plant


@pytest.fixture
def site(bootstrap, tmp_path):
    with Deployment(bootstrap, tmp_path) as deployment:
        deployment.create(deployment.input, 1)
        yield deployment


def prepare(site):
    through_failover(partial(topics.prepare, site.cluster), threading.Event())
    return site.cluster.describe(site.settings.own_topics)


def delete(site, role):
    name = site.settings.topic(role)
    site.admin.delete_topics([name])[name].result()
    wait_for(lambda: not site.cluster.describe([name]))


def assert_stops(worker, words):
    assert worker.process.wait(120) == 1
    assert words in " ".join(worker.log.split()) and "Traceback" not in worker.log


def test_no_event_is_reported_again_once_the_state_is_gone(site):
    site.send(plant(keys=2))
    worker = site.start()
    site.settle()
    events = site.values("anomalies")
    delete(site, "state")
    assert_stops(worker, "To learn afresh, delete both")
    with pytest.raises(Failure, match=r"state was deleted, but \S+routed was not"):
        prepare(site)
    site.create(site.settings.topic("state"), 4, config={"cleanup.policy": "compact"})
    assert_stops(site.start(port=worker.port), "state was recreated or emptied")
    assert [each for each in site.values("anomalies") if each["kind"] != "silent"] == events != []


def test_a_public_topic_is_made_again_and_a_grown_internal_one_is_noticed(site):
    before = prepare(site)
    delete(site, "densities")
    assert topics.changes(site.cluster, before) is None
    densities = site.settings.topic("densities")
    assert wait_for(partial(site.cluster.config, densities))["cleanup.policy"] == "compact"
    routed = site.settings.topic("routed")
    site.admin.create_partitions([NewPartitions(routed, 13)])[routed].result()
    assert "routed has gained partitions" in wait_for(lambda: topics.changes(site.cluster, before))
