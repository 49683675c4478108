"""TLS and SASL on a real broker: what works, and what is said when it does not."""

import json
import random
import time
from base64 import b64decode, urlsafe_b64encode
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from confluent_kafka import KafkaError

from oddwatch.consumers.errors import Failure, SettingsError
from oddwatch.consumers.kafka import causes, clients
from oddwatch.consumers.settings import WorkerSettings
from tests.broker import free_port
from tests.broker.secured import KEY_PASSWORD, PASSWORD, SCRAM_PASSWORD
from tests.commands import events_in, oddwatch
from tests.consumers.deployment import CONNECT_SECONDS, Deployment, wait_for

TLS = {"security.protocol": "SSL", "ssl.ca.location": "ca.pem"}
MUTUAL = TLS | {
    "ssl.certificate.location": "client.pem",
    "ssl.key.location": "client.key",
    "ssl.key.password": KEY_PASSWORD,
}
STRANGER = {
    "ssl.certificate.location": "unknown-client.pem",
    "ssl.key.location": "unknown-client.key",
}
SASL = TLS | {"security.protocol": "SASL_SSL"}
OAUTH = SASL | {"sasl.mechanism": "OAUTHBEARER"}
UNSIGNED = OAUTH | {"enable.sasl.oauthbearer.unsecure.jwt": "true"}
UNENCRYPTED = {"security.protocol": "SASL_PLAINTEXT"}


def login(mechanism, password):
    return SASL | {"sasl.mechanism": mechanism, "sasl.username": "root", "sasl.password": password}


def located(properties, secured):
    return {
        name: str(secured.certificates / value) if name.endswith(".location") else value
        for name, value in properties.items()
    }


def settings(secured, listener, properties, connect_seconds=CONNECT_SECONDS):
    address, kafka = secured.addresses(listener), located(properties, secured)
    return WorkerSettings(bootstrap_servers=address, kafka=kafka, connect_seconds=connect_seconds)


@pytest.mark.parametrize(
    ("listener", "properties"),
    [
        pytest.param("TLS", TLS, id="TLS"),
        pytest.param("MTLS", MUTUAL, id="mutual TLS"),
        pytest.param("SASLTLS", login("PLAIN", PASSWORD), id="PLAIN"),
        pytest.param("SASLTLS", login("SCRAM-SHA-512", SCRAM_PASSWORD), id="SCRAM"),
    ],
)
def test_every_command_works_and_none_reveals_a_secret(
    secured, listener, properties, tmp_path, monkeypatch
):
    secrets = {name: value for name, value in properties.items() if name.endswith("password")}
    for name, value in located(properties | {"debug": "all"}, secured).items():
        if name in secrets:
            (tmp_path / name).write_text(value + "\n", encoding="utf-8")
            name, value = f"{name}.file", str(tmp_path / name)
        monkeypatch.setenv("ODDWATCH_KAFKA_" + name.upper().replace(".", "_"), value)
    chance = random.Random(0)
    rows = [f"{60 * i},{1000 if i == 390 else chance.gauss(5, 1)}" for i in range(400)]
    (tmp_path / "pump.csv").write_text("\n".join(["time,level", *rows]))

    with Deployment(secured.bootstrap, tmp_path) as deployment:
        address, name = secured.addresses(listener), deployment.input
        place = ("--bootstrap-servers", address, "--app-id", name)
        said = [*oddwatch("produce", tmp_path / "pump.csv", *place, "--input", name)]
        deployment.send([(b"pump", b"not a reading")])
        worker = deployment.start(bootstrap_servers=address, shards=1)
        wait_for(lambda: 1000 in [each["value"] for each in deployment.values("anomalies")])
        wait_for(lambda: deployment.read("dead-letters"))
        said += oddwatch("check", *place, "--input", name)
        assert "400 of the latest 401 records would be read" in said[-2]
        said += oddwatch("tail", *place, "--no-follow")
        assert ("open", 1000) in [(each["status"], each["value"]) for each in events_in(said[-2])]
        said += [worker.get(path)[1] for path in ("/metrics", "/healthz", "/readyz")]
        worker.stop()
        assert address in worker.log and secured.bootstrap not in worker.log
        roles = ("anomalies", "densities", "dead-letters", "routed", "state")
        stored = [(m.key(), m.value(), m.headers()) for r in roles for m in deployment.read(r)]
        everything = "".join([*said, worker.log, repr(stored)])
    for secret in secrets.values():
        assert secret[:7] not in everything


def test_sasl_works_without_tls(secured):
    worker = settings(secured, "SASL", login("SCRAM-SHA-256", SCRAM_PASSWORD) | UNENCRYPTED)
    assert clients.connect(worker).list_topics(timeout=CONNECT_SECONDS).brokers


def oidc(port):
    return OAUTH | {
        "sasl.oauthbearer.method": "oidc",
        "sasl.oauthbearer.client.id": "oddwatch",
        "sasl.oauthbearer.client.secret": "hunter2",
        "sasl.oauthbearer.token.endpoint.url": f"http://127.0.0.1:{port}/token",
    }


def test_oauth_properties_pass_through(secured, capfd):
    """A stand-in for the identity provider gives an unsigned token, which this broker accepts."""
    parts = [{"alg": "none"}, {"sub": "root", "iat": time.time(), "exp": int(time.time()) + 3600}]
    header, claims = (urlsafe_b64encode(json.dumps(p).encode()).decode().strip("=") for p in parts)
    logins = []

    class Provider(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            logins.append(self.headers["Authorization"].removeprefix("Basic "))
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps({"access_token": f"{header}.{claims}."}).encode())

    with HTTPServer(("127.0.0.1", 0), Provider) as provider, ThreadPoolExecutor(1) as pool:
        pool.submit(provider.serve_forever)
        try:
            worker = settings(secured, "SASLTLS", oidc(provider.server_port) | {"debug": "all"})
            assert clients.connect(worker).list_topics(timeout=CONNECT_SECONDS).brokers
        finally:
            provider.shutdown()
    assert b64decode(logins[0]) == b"oddwatch:hunter2"
    printed = capfd.readouterr().err
    assert "OAUTHBEARER" in printed
    assert not [secret for secret in ("hunter2", logins[0], claims) if secret in printed]


def test_a_refusal_is_quick_and_names_its_cause(secured):
    cases = [
        ("TLS", {"security.protocol": "SSL"}, "not trusted.*the system's store"),
        ("TLS", TLS | {"ssl.ca.location": "unknown-ca.pem"}, "not trusted.*unknown-ca.pem"),
        ("MISNAMED", TLS, "not trusted.*name the host"),
        ("MTLS", TLS, "wants a client certificate"),
        ("MTLS", MUTUAL | STRANGER, "does not trust our client certificate"),
        ("SASLTLS", login("PLAIN", "hunter2"), "refused sasl.username or sasl.password"),
        ("SASLTLS", login("SCRAM-SHA-256", "hunter2"), "refused sasl.username or sasl.password"),
        ("SASL", login("SCRAM-SHA-512", "hunter2") | UNENCRYPTED, "only PLAIN,SCRAM-SHA-256"),
        ("TLS", login("PLAIN", "hunter2"), "takes no SASL"),
        ("SASLTLS", oidc(free_port()), "Failed to acquire SASL OAUTHBEARER token"),
        ("SASLTLS", UNSIGNED | {"sasl.oauthbearer.config": "principal=a hunter2"}, r"\*\*\*"),
    ]
    # Had it kept trying for all of connect_seconds, it would have been cancelled first.
    too_late = time.monotonic() + 60

    def attempt(case):
        worker = settings(secured, *case[:2], connect_seconds=3600)
        with pytest.raises(Failure, match=case[2]) as raised:
            clients.connect(worker, lambda: time.monotonic() > too_late and pytest.fail(case[2]))
        return str(raised.value)

    with ThreadPoolExecutor(6) as pool:
        assert "hunter2" not in "".join(pool.map(attempt, cases))


def test_the_wrong_protocol_is_suspected(secured):
    cases = [
        ("TLS", {}, "Does it need TLS or SASL"),
        ("SASL", {}, "Does it need TLS or SASL"),
        ("SASLTLS", TLS, "Does it need SASL"),
        ("PLAINTEXT", TLS, "PLAINTEXT broker listener"),
    ]

    def attempt(case):
        with pytest.raises(Failure, match=case[2]):
            clients.connect(settings(secured, *case[:2], connect_seconds=8))

    with ThreadPoolExecutor(len(cases)) as pool:
        list(pool.map(attempt, cases))


@pytest.mark.parametrize("command", ["run --http 127.0.0.1:0", "produce -", "tail", "check"])
def test_a_wrong_password_ends_each_command_with_one_line(secured, command, monkeypatch):
    properties = located(login("PLAIN", "hunter2"), secured)
    monkeypatch.setenv("ODDWATCH_KAFKA", json.dumps(properties))
    monkeypatch.setenv("ODDWATCH_BOOTSTRAP_SERVERS", secured.addresses("SASLTLS"))
    output, errors = oddwatch(*command.split(), status=1)
    assert errors.count("authentication failed") == 1 and "hunter2" not in output + errors
    assert errors.endswith("the broker refused sasl.username or sasl.password.\n")


@pytest.mark.parametrize(
    ("properties", "words"),
    [
        ({"ssl.ca.location": "ca.pem"}, "security.protocol is not"),
        (TLS | {"ssl.ca.location": "absent.pem"}, r"absent.pem\) cannot be read as a certificate"),
        (MUTUAL | {"ssl.key.password": "hunter2"}, "check ssl.key.password"),
        (MUTUAL | {"ssl.key.location": "unknown-client.key"}, "does not belong"),
        (SASL | {"sasl.pasword": "hunter2"}, "Did you mean sasl.password"),
        (SASL | {"sasl.jaas.config": "password=hunter2"}, "JAAS configuration is not supported"),
    ],
)
def test_a_bad_property_is_named_before_any_connection(secured, properties, words):
    with pytest.raises(SettingsError, match=words) as raised:
        clients.connect(settings(secured, "TLS", properties))
    assert "hunter2" not in str(raised.value)


def test_a_broken_pipe_is_a_hang_up():
    broken = "ssl://kafka:9093/bootstrap: Send failed: error:80000020:system library::Broken pipe"
    assert causes.is_hang_up(KafkaError(KafkaError._TRANSPORT, broken))
    closed = "ssl://kafka:9093/bootstrap: Disconnected: SSL connection closed by peer"
    assert causes.is_hang_up(KafkaError(KafkaError._TRANSPORT, closed))
    assert not causes.is_hang_up(KafkaError(KafkaError._TRANSPORT, "Connection refused"))


def test_the_clients_note_of_repeats_is_left_out():
    text = "Connection refused (after 0ms in state CONNECT, 1 identical error(s) suppressed)"
    error = KafkaError(KafkaError._TRANSPORT, text)
    assert causes.explain(error, WorkerSettings()) == "Connection refused"
