"""Other people's clusters, and bad links to them: one real broker, behind changing proxies."""

import gc
import logging
import os
import threading
import warnings
from unittest.mock import Mock

import msgspec
import pytest
from confluent_kafka import KafkaError, KafkaException, TopicPartition

from oddwatch.consumers.detect.shard import Shard
from oddwatch.consumers.errors import Failure
from oddwatch.consumers.kafka import clients, retention, rights, topics, transactions, uplink
from oddwatch.consumers.kafka.cluster import Cluster, through_failover
from oddwatch.consumers.records.outputs import Output
from tests.broker.managed import managed_cluster
from tests.broker.proxies import ALTER_CONFIGS, DELETE_RECORDS, METADATA, Lacking, Toxiproxy
from tests.commands import oddwatch
from tests.consumers.deployment import Deployment, wait_for
from tests.consumers.in_process import running
from tests.consumers.plant import by_key, plant, replayed


@pytest.fixture(scope="module")
def managed(tmp_path_factory, tool):
    tool("java")
    with managed_cluster(tmp_path_factory.mktemp("policy")) as cluster:
        yield cluster


@pytest.fixture
def site(managed, tmp_path):
    with Deployment(managed.bootstrap, tmp_path) as deployment:
        deployment.create(deployment.input, 1)
        yield deployment


@pytest.fixture
def link(managed, tool):
    with Toxiproxy(managed, tool("toxiproxy-server")) as proxy:
        yield proxy


def through(proxy, site, **changes):
    return msgspec.structs.replace(site.settings, bootstrap_servers=proxy.bootstrap, **changes)


def prepare(settings):
    cluster = Cluster(settings, clients.connect(settings))
    return through_failover(lambda: topics.prepare(cluster), threading.Event())


def check(settings, status=0):
    place = ("--bootstrap-servers", settings.bootstrap_servers, "--app-id", settings.app_id)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("ODDWATCH_CONNECT_SECONDS", "60")
        said = oddwatch("check", *place, "--input", settings.input[0], status=status)[0]
    return " ".join(said.split())


def test_topics_are_made_with_all_the_settings_that_a_policy_allows(site):
    assert "A worker would create" in check(site.settings)
    assert not site.cluster.describe(site.settings.own_topics)
    prepare(site.settings)
    state = site.cluster.config(site.settings.topic("state"))
    assert (state["cleanup.policy"], state["delete.retention.ms"]) == ("compact", "1200000")
    assert state["segment.ms"] != "600000"
    with pytest.raises(Failure, match=r"will not create banned.*does not allow that"):
        prepare(msgspec.structs.replace(site.settings, app_id="banned"))


def test_a_log_that_cannot_be_trimmed_expires_or_else_is_refused(site, managed):
    def retention_ms():
        return int(site.cluster.config(site.settings.topic("routed"))["retention.ms"])

    with (
        Lacking(managed, {DELETE_RECORDS: None, ALTER_CONFIGS: None}) as proxy,
        pytest.raises(Failure, match=r"grow for ever\. Set its retention\.ms"),
    ):
        prepare(through(proxy, site))
    with Lacking(managed, {DELETE_RECORDS: None}) as proxy:
        assert "keeps 7 days instead" in check(through(proxy, site))
        assert retention_ms() == -1
        assert prepare(through(proxy, site)).kept_seconds == retention.USUAL_MS / 1000
        wait_for(lambda: retention_ms() == retention.USUAL_MS)


def test_brokers_without_topic_ids_are_refused(site, managed):
    with Lacking(managed, {METADATA: 9}) as proxy, pytest.raises(Failure, match=r"Kafka 2\.8"):
        prepare(through(proxy, site))
    assert not site.cluster.describe(site.settings.own_topics)


def test_a_coordinator_that_is_slow_to_appear_is_not_taken_for_the_network(site):
    cluster = Cluster(msgspec.structs.replace(site.settings, connect_seconds=0.01), Mock())
    late = Mock(**{"result.side_effect": KafkaException(KafkaError(KafkaError._TIMED_OUT))})
    cluster.admin.describe_consumer_groups = lambda names, **_: dict.fromkeys(names, late)
    cluster.admin.describe_topics = site.admin.describe_topics
    assert wait_for(lambda: rights.missing_on_groups(cluster) is None)
    cluster.admin.describe_topics = lambda *_, **__: {"routed": late}
    with pytest.raises(KafkaException):
        rights.missing_on_groups(cluster)


def test_a_killed_worker_of_the_new_group_protocol_waits_for_its_own_place(site):
    options = {"kafka": '{"group.protocol": "consumer"}', "worker_id": "same"}
    records = plant(keys=1, steps=10)
    first = site.start(**options).ready()
    first.kill()
    site.send(records)
    site.start(**options).reaches(2 * len(records), "readings_total")


def test_a_record_set_too_large_for_the_link_gets_the_time_that_it_needs(site, link, monkeypatch):
    for name, value in (("TRANSACTION_SECONDS", 1), ("UPLOAD_SECONDS", 0.25)):
        monkeypatch.setattr(uplink, name, value)
    layout = prepare(site.settings)
    writer = transactions.Transactions(
        through(link, site), "slow", layout.message_bytes, threading.Event()
    )
    parts = [Output("state", bytes([n]), os.urandom(300_000), 0) for n in range(5)]
    member, failures = clients.consumer(site.settings, "detect"), []
    link.slow(600)

    def commit():
        try:
            writer.commit(parts, [TopicPartition(site.input, 0, 0)], member.consumer_group_metadata)
        except (transactions.Aborted, transactions.InDoubt) as error:
            return failures.append(error)
        return True

    wait_for(commit)
    assert failures and writer.uplink.max_bytes < 300_000
    assert [record.value() for record in site.read("state")] == [part.value for part in parts]
    writer.close()


def test_a_worker_outlasts_outages_from_its_start_on_and_keeps_no_old_model(
    site, link, monkeypatch, caplog
):
    def shards():
        gc.collect()
        return sum(type(each) is Shard for each in gc.get_objects())

    def cut_once(writer, *arguments):
        if not cuts and any(record.role == "anomalies" for record in arguments[0]):
            cuts.append(link.cut())
        return commit(writer, *arguments)

    def noted_close(writer):
        closers.extend(threading.current_thread().name for _ in cuts)
        close(writer)

    close, closers = transactions.Transactions.close, []
    monkeypatch.setattr(transactions.Transactions, "close", noted_close)
    commit, cuts, records, others = transactions.Transactions.commit, [], plant(), shards()
    monkeypatch.setattr(transactions.Transactions, "commit", cut_once)
    monkeypatch.setattr(uplink, "TRANSACTION_SECONDS", 3)
    monkeypatch.setattr(transactions, "TRANSACTION_SECONDS", 2)
    caplog.set_level(logging.INFO)
    link.cut()
    with (
        warnings.catch_warnings(record=True) as raw,
        running(through(link, site, shards=1, connect_seconds=2)),
    ):
        wait_for(lambda: "will keep trying: Cannot reach Kafka" in caplog.text)
        link.heal()
        site.send(records[:10])
        site.settle()
        site.send(records[10:])
        wait_for(lambda: "detect" in closers)  # it has given the commit up
        link.heal()
        site.settle()
        assert "detect: going back to the last commit" in caplog.text
        assert shards() == others + 1
    assert by_key(site.values("anomalies")) == replayed(records)
    assert [each for each in raw if each.category is RuntimeWarning] == []
