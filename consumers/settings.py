"""Settings of the worker: where Kafka is, what to read, and the limits that it keeps."""

import re
from typing import Annotated, Literal

import msgspec
from msgspec import Meta

_ATOMIC = "results and offsets must commit together, in oddwatch's own transactions"
_ORDERED = "a retry must neither repeat nor reorder records"

# Client properties that exactly-once rests on, and why.
RESERVED_PROPERTIES = {
    "bootstrap.servers": "use the setting bootstrap_servers",
    "metadata.broker.list": "use the setting bootstrap_servers",
    "group.id": "the groups are named after the setting app_id",
    "group.instance.id": "use the setting worker_id",
    "transactional.id": "use the setting worker_id",
    "enable.auto.commit": _ATOMIC,
    "auto.commit.enable": _ATOMIC,
    "enable.auto.offset.store": _ATOMIC,
    "enable.idempotence": _ORDERED,
    "acks": _ORDERED,
    "request.required.acks": _ORDERED,
    "isolation.level": "aborted records must stay hidden",
    "auto.offset.reset": "a gap must be reported, not skipped; see the setting history_days",
    "enable.partition.eof": "the worker needs to know where each partition ends",
    "partition.assignment.strategy": "shards must stay with their worker through a rebalance",
    "partitioner": "a key's records must stay in one partition, to keep their order",
    "enable.gapless.guarantee": "no record may be written after one that failed",
    "allow.auto.create.topics": "a topic made by a reader would lack the settings recovery needs",
    "test.mock.num.brokers": "the mock cluster has no real transactions",
}
# Client properties whose values are never shown.
SECRET_PROPERTY = re.compile(r"password|secret|passphrase|pem$|oauthbearer\.config|jaas|token$")


class WorkerSettings(msgspec.Struct, frozen=True, kw_only=True):
    bootstrap_servers: Annotated[
        str, Meta(min_length=1, description="Kafka brokers, as host:port, separated by commas.")
    ] = "localhost:9092"
    input: Annotated[
        tuple[str, ...],
        Meta(min_length=1, description="Topics to read. One that starts with ^ is a pattern."),
    ] = ("readings",)
    app_id: Annotated[
        str,
        Meta(
            pattern=r"^[A-Za-z0-9._-]{1,200}\Z",
            description="Names the output topics and consumer groups. "
            "Workers with the same id share the work.",
        ),
    ] = "oddwatch"
    http: Annotated[
        str,
        Meta(description="host:port of /metrics, /healthz and /readyz. Port 0 takes a free one."),
    ] = "127.0.0.1:9464"
    workers: Annotated[int, Meta(ge=1, le=256, description="Worker processes to run.")] = 1
    worker_id: Annotated[
        str | None,
        Meta(
            description="Unique among running workers and, for a quick restart, the same at each "
            "start. By default it is made from the host name and the HTTP address."
        ),
    ] = None
    shards: Annotated[
        Annotated[int, Meta(ge=1, le=4096)] | None,
        Meta(
            description="How many parts the keys are divided into, and so the most workers that "
            "can detect. Fixed at the first start, when it defaults to 12."
        ),
    ] = None
    share_input: Annotated[
        bool | None,
        Meta(
            description="Whether workers divide the input partitions among them, or one routes "
            "all. By default they divide them, unless a key is found in several partitions."
        ),
    ] = None
    history_days: Annotated[
        Annotated[float, Meta(ge=0.01)] | None,
        Meta(description="How far back a partition is read the first time. By default, all of it."),
    ] = None
    max_series: Annotated[
        int,
        Meta(ge=1, description="Series that one worker holds before it refuses new ones."),
    ] = 100_000
    expire_days: Annotated[
        float, Meta(gt=0, description="A key that sends nothing for this long is forgotten.")
    ] = 30.0
    commit_seconds: Annotated[
        float,
        Meta(ge=0.01, le=1, description="The least time to gather readings for a transaction."),
    ] = 0.1
    summary_seconds: Annotated[
        float,
        Meta(gt=0, description="Time between density summaries of a series that keeps reporting."),
    ] = 60.0
    metric_series: Annotated[
        int,
        Meta(ge=0, description="Series, and incidents, that one worker shows by key in /metrics."),
    ] = 200
    log_format: Annotated[
        Literal["text", "json"], Meta(description="How the worker logs to standard error.")
    ] = "text"
    log_level: Annotated[
        Literal["debug", "info", "warning", "error"],
        Meta(description="The least that the worker logs."),
    ] = "info"
    connect_seconds: Annotated[
        float, Meta(gt=0, description="How long a command waits for Kafka, or reset for a worker.")
    ] = 10.0
    kafka: Annotated[
        dict[str, str | int | float | bool],
        Meta(description="librdkafka properties for every client, such as security.protocol."),
    ] = {}

    def __post_init__(self) -> None:
        for name in self.kafka:
            if reason := RESERVED_PROPERTIES.get(name.removeprefix("topic.")):
                raise ValueError(f"the Kafka property {name} cannot be set: {reason}")
        if "@" in self.bootstrap_servers:
            raise ValueError("bootstrap_servers takes no password: use sasl.password in [kafka]")
        for topic in self.input:
            _check_input(topic)
            if topic in self.own_topics:
                raise ValueError(f"input {topic} is a topic that oddwatch writes")
        self.http_address()

    def topic(self, role: str) -> str:
        """The name of one of our topics, such as `anomalies` or `dead-letters`."""
        return f"{self.app_id}.{role}"

    @property
    def own_topics(self) -> list[str]:
        roles = ("anomalies", "evidence", "densities", "dead-letters", "routed", "state")
        return [self.topic(role) for role in (*roles, "episodes", "gather-log", "gather-state")]

    def http_address(self) -> tuple[str, int]:
        host, _, port = self.http.rpartition(":")
        if not (host and port.isdecimal() and int(port) < 65536):
            raise ValueError(f"http must be host:port, such as 127.0.0.1:9464, not {self.http!r}")
        return host.strip("[]"), int(port)


def _check_input(topic: str) -> None:
    if topic.startswith("^"):
        try:
            re.compile(topic)
        except re.error as error:
            raise ValueError(f"input {topic!r} is not a valid pattern: {error}") from None
    elif not re.fullmatch(r"[A-Za-z0-9._-]{1,249}", topic):
        raise ValueError(f"input {topic!r} is not a topic name, nor a pattern that starts with ^")
