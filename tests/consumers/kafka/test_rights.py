"""The ACLs in docs/security.md, granted as written on a broker with the standard authorizer."""

import json
import re
from functools import cached_property

import msgspec
import pytest
from confluent_kafka import OFFSET_END
from confluent_kafka.admin import (
    AclBinding,
    AclBindingFilter,
    AclOperation,
    AclPermissionType,
    ResourcePatternType,
    ResourceType,
)

from oddwatch.consumers.errors import Failure
from oddwatch.consumers.kafka import clients, rights, topics
from oddwatch.consumers.kafka.cluster import Cluster
from tests.broker.secured import GUEST_PASSWORD, GUESTS
from tests.commands import ROOT, oddwatch
from tests.consumers.deployment import CONNECT_SECONDS, Deployment, wait_for
from tests.consumers.plant import plant

_ROWS = re.findall(
    r"^\| (Topic|Group|TransactionalId) \| `(.*?)` \| (.*?) \|",
    (ROOT / "docs/security.md").read_text(encoding="utf-8"),
    re.MULTILINE,
)
DOCUMENTED = [(kind, name, each) for kind, name, all_ in _ROWS for each in all_.split(", ")]
CREATE = [(kind, name, "Create") for kind, name, _ in _ROWS if kind == "Topic" and "." in name]
READINGS = [(b"pump", b'{"level": %d}' % (i % 7)) for i in range(200)]
_unused_guests = iter(GUESTS)


def _constant(name):
    return re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name).upper()


class Guest(Deployment):
    """The deployment's own clients are an administrator's. Its workers and commands are not."""

    def __init__(self, secured, folder):
        super().__init__(secured.bootstrap, folder)
        self.user, self._log = next(_unused_guests), secured.nodes[0].log
        kafka = {
            "security.protocol": "SASL_PLAINTEXT",
            "sasl.mechanism": "PLAIN",
            "sasl.username": self.user,
            "sasl.password": GUEST_PASSWORD,
        }
        address = secured.addresses("SASL")
        self._login = {"bootstrap_servers": address, "kafka": json.dumps(kafka)}
        self._login["connect_seconds"] = str(CONNECT_SECONDS)
        self._settings = msgspec.structs.replace(
            self.settings, bootstrap_servers=address, kafka=kafka
        )
        self.create(self.input, 1)

    @cached_property
    def as_guest(self):
        return Cluster(self._settings, clients.connect(self._settings))

    def name(self, documented):
        return re.sub("^(readings|oddwatch)", self.input, documented)

    def allow(self, wanted):
        """These rights and no others."""
        anything = (ResourceType.ANY, None, ResourcePatternType.ANY)
        ours = AclBindingFilter(
            *anything, f"User:{self.user}", None, AclOperation.ANY, AclPermissionType.ANY
        )
        self.admin.delete_acls([ours])[ours].result()
        acls = [self._acl(*right) for right in wanted]
        for answer in self.admin.create_acls(acls).values():
            answer.result()
        wait_for(lambda: set(self.admin.describe_acls(ours).result()) == set(acls))

    def _acl(self, kind, name, operation):
        pattern = ResourcePatternType["PREFIXED" if name.endswith("*") else "LITERAL"]
        resource = (ResourceType[_constant(kind)], self.name(name).removesuffix("*"), pattern)
        allowed = (AclOperation[_constant(operation)], AclPermissionType.ALLOW)
        return AclBinding(*resource, f"User:{self.user}", "*", *allowed)

    def start(self, **options):
        return super().start(**self._login, shards=1, **options)

    def command(self, *arguments, **options):
        with pytest.MonkeyPatch.context() as patch:
            for name, value in (self._login | {"app_id": self.input, "input": self.input}).items():
                patch.setenv(f"ODDWATCH_{name.upper()}", value)
            return oddwatch(*arguments, **options)

    def denials(self):
        """From the broker's own log."""
        return re.findall(rf"User:{self.user} is Denied .*", self._log.read_text())


@pytest.fixture
def guest(secured, tmp_path):
    with Guest(secured, tmp_path) as guest:
        yield guest


def test_the_documented_rights_are_enough(guest):
    """The second start is without Create, as with topics that an administrator made."""
    for turn, allowed in enumerate([DOCUMENTED + CREATE, DOCUMENTED], start=1):
        guest.allow(allowed)
        guest.send([*READINGS, (b"pump", b"not a reading")])
        guest.command("check")
        worker = guest.start().ready()
        wait_for(lambda: len(guest.read("dead-letters")) == turn)  # noqa: B023
        wait_for(lambda: guest.read("densities"))
        worker.stop()
    assert guest.denials() == []

    guest.allow([("Topic", f"oddwatch.{role}", "Read") for role in ("state", "routed")])
    assert "level" in guest.command("inspect", "pump")[0]

    resetting = [("Topic", "oddwatch.state", "Read"), ("Topic", "oddwatch.routed", "Write")]
    for right in resetting:
        guest.allow([other for other in resetting if other != right])
        errors = guest.command("reset", "pump", status=1)[1]
        assert f"{right[2]} on the topic {guest.name(right[1])}" in " ".join(errors.split())
    guest.allow(resetting)
    assert "is stored" in guest.command("reset", "pump")[1]
    guest.allow([*resetting, ("Group", "oddwatch.detect", "Describe")])
    worker = Deployment.start(guest, shards=1)  # with an administrator's rights
    worker.reaches(1, "keys_forgotten_total", cause="reset")
    guest.send(READINGS)
    guest.settle()
    assert "Forgot" in guest.command("reset", "pump")[1]
    worker.stop()

    guest.allow(DOCUMENTED)
    routed = (guest.settings.topic("routed"), 0)
    ends = guest.cluster.offsets([routed], OFFSET_END)
    guest.as_guest.trim(ends)
    assert guest.cluster.extents([routed])[routed][0] == ends[routed] > 0


def test_steering_needs_the_documented_rights(guest, tmp_path):
    guest.send(plant(keys=1, steps=400))
    Deployment.start(guest, shards=1).ready()  # with an administrator's rights
    guest.settle()
    muting = [
        ("Topic", "oddwatch.state", "Read"),
        ("Topic", "oddwatch.routed", "Write"),
        ("TransactionalId", "oddwatch.*", "Write"),
    ]
    for right in muting:
        guest.allow([other for other in muting if other != right])
        errors = guest.command("mute", "pump-0", "--for", "1h", status=1)[1]
        assert guest.name(right[1]).rstrip("*") in errors and right[2] in errors
    guest.allow(muting)
    assert "Nothing is muted" in guest.command("mute")[1]
    assert "1 key" in guest.command("mute", "pump-0", "--for", "1h")[1]

    opened, looking = next(e["id"] for e in guest.values("anomalies") if e["kind"] == "value"), []
    for role in ("anomalies", "episodes"):  # an id of no incident is looked for in both
        errors = guest.command("feedback", "0" * 16, "--real", status=1)[1]
        assert f"Read on the topic {guest.input}.{role}" in errors
        looking.append(("Topic", f"oddwatch.{role}", "Read"))
        guest.allow(muting + looking)
    assert "1 incident as real" in guest.command("feedback", opened, "--real")[1]

    guest.allow([("Topic", f"oddwatch.{role}", "Read") for role in ("state", "routed")])
    guest.command("export", tmp_path / "models")
    guest.allow(DOCUMENTED)
    assert "Imported 1 key" in guest.command("import", tmp_path / "models", "--overwrite")[1]


def test_each_missing_right_on_a_topic_or_group_is_named(guest):
    guest.allow(DOCUMENTED)
    with pytest.raises(Failure, match=f"Create on the topic {guest.input}.anomalies"):
        topics.prepare(guest.as_guest)
    assert guest.denials()
    wait_for(lambda: topics.prepare(guest.cluster))
    for right in (each for each in DOCUMENTED if each[0] != "TransactionalId"):
        guest.allow([other for other in DOCUMENTED if other != right])
        kind, name, operation = right
        missing = rights.missing_on_topics(guest.as_guest) + rights.missing_on_groups(
            guest.as_guest
        )
        assert [each.resource for each in missing] == [f"{kind.lower()} {guest.name(name)}"]
        assert operation in missing[0].operations


@pytest.mark.parametrize(
    ("right", "words"),
    [
        (("Topic", "oddwatch.routed", "Delete"), r"allow Delete on the topic \S+routed"),
        (("Group", "oddwatch.detect", "Read"), r"allow Read on the groups .*detect"),
        (("TransactionalId", "oddwatch.*", "Write"), "allow Write on the transactional ids"),
    ],
)
def test_a_worker_without_a_right_stops_and_names_it(guest, right, words):
    guest.allow([other for other in DOCUMENTED + CREATE if other != right])
    worker = guest.start()
    assert worker.process.wait(120) == 1
    assert re.search(words, worker.log.splitlines()[-1]) and "Traceback" not in worker.log


def test_produce_and_tail_need_one_right_each(guest):
    wait_for(lambda: topics.prepare(guest.cluster))
    guest.allow([("Topic", name, "Describe") for name in ("readings", "oddwatch.anomalies")])
    file = {"stdin": b"level\n1\n"}
    errors = guest.command("produce", "-", **file, status=1)[1]
    assert errors.endswith(f"allow Write on the topic {guest.input}\n") and errors.count("\n") == 1
    assert "allow Read on the topic" in guest.command("tail", "--no-follow", status=1)[1]
    assert "allow Read on the group" in guest.command("check", status=1)[0]

    guest.allow([("Topic", "readings", "Write"), ("Topic", "oddwatch.anomalies", "Read")])
    assert "sent 1 record" in guest.command("produce", "-", **file)[1]
    assert guest.command("tail", "--no-follow") == ("", "")
