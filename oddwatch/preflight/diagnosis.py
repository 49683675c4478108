"""Whether a worker with these settings could start. Nothing is written, created or joined."""

import math
import re
from collections import defaultdict
from collections.abc import Callable, Sequence

from confluent_kafka import KafkaError, KafkaException

from oddwatch.consumers.errors import Failure
from oddwatch.consumers.formats import Decoder
from oddwatch.consumers.kafka import causes, clients, rights, topics
from oddwatch.consumers.kafka.cluster import Cluster, is_denied
from oddwatch.consumers.kafka.uplink import TRANSACTION_SECONDS
from oddwatch.consumers.route.stored import ReadOnlyKeeper
from oddwatch.consumers.settings import WorkerSettings
from oddwatch.files.source import find_sources
from oddwatch.operators.spelling import suggestion
from oddwatch.preflight import samples
from oddwatch.preflight.checklist import Checklist
from oddwatch.settings import Given, Settings, settle
from oddwatch.terminal import counted

TOPICS_SAMPLED = 20
_UNANSWERED = {KafkaError._TIMED_OUT, KafkaError._TRANSPORT, KafkaError._RESOLVE}


def check_all(given: list[Given], files: Sequence[str], show: int) -> None:
    """Raises SettingsError at once, and Failure after everything that can be checked has been."""
    settings, sources, checklist = settle(given), find_sources(files), Checklist()
    if not sources:
        _try_properties(settings.worker)
    checklist.add("ok", "The settings are valid." if given else "All settings have their defaults.")
    _show_origins(given, checklist)
    for source in sources:
        samples.show_file(source, settings, show, checklist)
    if not sources:
        _ClusterCheck(settings, show, checklist).run()
    if failed := checklist.counts["FAIL"]:
        raise Failure(f"{counted(failed, 'check')} failed.")


def _show_origins(given: list[Given], checklist: Checklist) -> None:
    """No values: under a misspelt name, a secret would not be known for one."""
    origins = defaultdict(list)
    for name, _, where in given:
        origins[name].append(where)
    for name, places in origins.items():
        checklist.detail(f"{name} from {', then '.join(places)}")


def _try_properties(worker: WorkerSettings) -> None:
    """Each kind of client judges other properties. With no servers, these connect to nothing."""
    offline = {"bootstrap.servers": ""}
    transactional = {"transactional.id": "-", "transaction.timeout.ms": TRANSACTION_SECONDS * 1000}
    clients.producer(worker, offline | transactional)
    clients.consumer(worker, "route", offline).close()


class _ClusterCheck:
    def __init__(self, settings: Settings, show: int, checklist: Checklist) -> None:
        self._worker = worker = settings.worker
        self._decoder = Decoder(settings.reading, settings.worker, complains=False)
        self._show = show
        self._list = checklist
        self._cluster = Cluster(worker, clients.connect(worker))
        self._brokers = ""
        self._lacks_rights = False

    def run(self) -> None:
        for step in (self._connection, self._rights, self._own_topics, self._inputs):
            if not self._attempt(step):
                break

    def _attempt(self, step: Callable[[], None]) -> bool:
        """Returns whether the brokers still answer."""
        try:
            step()
        except Failure as failure:
            self._list.add("FAIL", str(failure))
        except KafkaException as raised:
            error = raised.args[0]
            cause = clients.explain(error, self._worker)
            if error.code() in _UNANSWERED:
                advice = (
                    f"Can this machine reach the addresses that it advertises, {self._brokers}?"
                )
                self._list.add("FAIL", f"Kafka did not answer: {cause}. {advice}")
                return False
            if not (is_denied(error) and self._lacks_rights):
                self._list.add("FAIL", f"Kafka refused: {cause}")
        return True

    def _connection(self) -> None:
        worker, protocol = self._worker, causes.protocol(self._worker)
        brokers = self._cluster.admin.list_topics(timeout=worker.connect_seconds).brokers.values()
        self._brokers = ", ".join(f"{broker.host}:{broker.port}" for broker in brokers)
        found = f"{counted(len(brokers), 'broker')} ({self._brokers})"
        self._list.add("ok", f"Connected to {worker.bootstrap_servers} over {protocol}: {found}.")
        if protocol == "SASL_PLAINTEXT":
            self._list.add("note", "The login and the readings cross the network unencrypted.")
        if str(worker.kafka.get("enable.ssl.certificate.verification")).lower() in ("false", "0"):
            self._list.add("note", "The brokers' certificates are not verified.")

    def _rights(self) -> None:
        missing = rights.missing_on_topics(self._cluster)
        if (on_groups := rights.missing_on_groups(self._cluster)) is None:
            self._list.add(
                "note",
                "The groups have no coordinator yet, so the rights on them were not checked. "
                "A new cluster takes a while to make one.",
            )
        missing += on_groups or []
        for right in missing:
            self._list.add("FAIL", f"The ACLs must allow {right}.")
        self._lacks_rights = bool(missing)
        if missing:
            self._list.detail("What needs these rights cannot be checked yet.")
        else:
            groups = "" if on_groups is None else "on the groups, or "
            self._list.add("ok", f"No right is missing {groups}on the topics that exist.")
        self._list.detail(
            f"Only a worker can try Write on the transactional ids {self._worker.topic('*')}."
        )

    def _own_topics(self) -> None:
        cluster, names = self._cluster, self._worker.own_topics
        found = cluster.describe(names)
        if absent := [name for name in names if name not in found]:
            topics.create(cluster, found, dry_run=True)
            self._list.add("ok", f"A worker would create {', '.join(absent)}.")
            self._list.detail("Deleting records can be tried only once the routed topic exists.")
            topics.check_configs(cluster, found, dry_run=True)
        else:
            layout = topics.check(cluster, found, dry_run=True)
            shards = counted(layout.shards, "shard")
            self._list.add("ok", f"The topics {self._worker.topic('*')} are in order: {shards}.")
            if math.isfinite(days := layout.kept_seconds / 86400):
                routed = self._worker.topic("routed")
                self._list.add(
                    "note", f"Kafka will not trim {routed}, so it keeps {days:.3g} days instead."
                )

    def _inputs(self) -> None:
        cluster, worker = self._cluster, self._worker
        visible = cluster.admin.list_topics(timeout=worker.connect_seconds).topics
        found = cluster.inputs()
        for name in worker.input:
            if name.startswith("^"):
                if not any(re.match(name, topic) for topic in found):
                    self._list.add("FAIL", f"No topic that we may describe matches {name}.")
            elif name not in found:
                hint = suggestion(name, visible) or " A worker would wait for it."
                self._list.add("FAIL", f"There is no input topic {name}.{hint}")
        self._decoder.keeper = ReadOnlyKeeper.load(cluster)
        for name, topic in list(found.items())[:TOPICS_SAMPLED]:
            messages = samples.latest(cluster, name, topic.partitions, self._show)
            samples.show_topic(name, messages, self._decoder, self._show, self._list)
        if len(found) > TOPICS_SAMPLED:
            self._list.add("note", f"{len(found) - TOPICS_SAMPLED} more topics were not sampled.")
