"""The Kafka client's errors in plain words, with what to change and without secrets."""

import re

from confluent_kafka import KafkaError

from oddwatch.consumers.settings import SECRET_PROPERTY, WorkerSettings
from oddwatch.operators.spelling import suggestion

# librdkafka gives no list of its properties. These are the ones that users set.
_USUAL_PROPERTIES = (
    *("security.protocol", "sasl.mechanism", "sasl.username", "sasl.password"),
    *(f"ssl.{what}.{how}" for what in ("ca", "certificate", "key") for how in ("location", "pem")),
    *("ssl.key.password", "ssl.keystore.location", "ssl.keystore.password"),
    *("ssl.endpoint.identification.algorithm", "enable.ssl.certificate.verification"),
    *(f"sasl.oauthbearer.{name}" for name in ("method", "client.id", "client.secret", "scope")),
    *("sasl.oauthbearer.token.endpoint.url", "sasl.oauthbearer.extensions"),
    *("client.id", "client.rack", "compression.type", "debug", "group.protocol", "linger.ms"),
    *("message.max.bytes", "session.timeout.ms"),
)


def protocol(worker: WorkerSettings) -> str:
    return str(worker.kafka.get("security.protocol", "PLAINTEXT")).upper()


def explain(error: KafkaError, worker: WorkerSettings, needs: str | None = None) -> str:
    """`needs` is the right that the failed call takes, such as `Read on the topic readings`."""
    if right := _missing_right(error, worker, needs):
        return f"the ACLs must allow {right}"
    return refusal(error, worker) or _without_secrets(error.str(), worker)


def _missing_right(error: KafkaError, worker: WorkerSettings, needs: str | None) -> str | None:
    """Kafka says only what kind of resource it refused."""
    match error.code():
        case KafkaError.GROUP_AUTHORIZATION_FAILED:
            groups = map(worker.topic, ("route", "detect", "gather"))
            return "Read on the groups {}, {} and {}".format(*groups)
        case KafkaError.TRANSACTIONAL_ID_AUTHORIZATION_FAILED:
            return f"Write on the transactional ids that start with {worker.topic('')!r}"
        case KafkaError.TOPIC_AUTHORIZATION_FAILED | KafkaError.CLUSTER_AUTHORIZATION_FAILED:
            return needs or "more on a topic; `oddwatch check` names what is missing"
    return None


def refusal(error: KafkaError, worker: WorkerSettings) -> str | None:
    """Why TLS or SASL failed, if one did in a way that another try will not mend."""
    text, kafka = error.str(), worker.kafka
    if "certificate verify failed" in text:
        issuer = kafka.get("ssl.ca.location")
        issuer = issuer or ("ssl.ca.pem" if "ssl.ca.pem" in kafka else "the system's store")
        return (
            f"the broker's certificate is not trusted. It must be signed by a CA in {issuer}, "
            "be in date, and name the host. Set ssl.ca.location to the cluster's CA."
        )
    if re.search(r"alert (bad certificate|certificate \w+|unknown ca)", text):
        if any(name.startswith(("ssl.certificate.", "ssl.keystore.")) for name in kafka):
            return "the broker does not trust our client certificate. Check its issuer and dates."
        return (
            "the broker wants a client certificate. "
            "Set ssl.certificate.location and ssl.key.location."
        )
    if error.code() != KafkaError._AUTHENTICATION:
        return None
    if offered := re.search(r"supported mechanisms: ([\w,-]*)", text):
        if not offered[1]:
            return f"this listener takes no SASL, but security.protocol is {protocol(worker)}."
        return f"the broker does not offer this sasl.mechanism, only {offered[1]}."
    if re.search(r"Invalid username or password|invalid credentials", text):
        return "authentication failed: the broker refused sasl.username or sasl.password."
    return f"authentication failed: {_without_secrets(text, worker)}"


def is_hang_up(error: KafkaError) -> bool:
    """The client notices a closed connection in this way if it was writing or reading just then."""
    words = r"(Send|Receive) failed.*(Broken pipe|reset by peer)|SSL connection closed by peer"
    return bool(re.search(words, error.str()))


def hung_up(worker: WorkerSettings) -> str:
    """A listener that expects other security closes the connection without a word."""
    lacking = " or ".join(
        name for name, part in (("TLS", "SSL"), ("SASL", "SASL")) if part not in protocol(worker)
    )
    advice = f" Does it need {lacking}? security.protocol is {protocol(worker)}." if lacking else ""
    advice += " Is it a PLAINTEXT broker listener?" * ("SSL" in protocol(worker))
    return f"it closed the connection.{advice}"


def bad_property(error: KafkaError, worker: WorkerSettings) -> str:
    """Why a client could not be made."""
    text = re.sub(r"^Failed to create [\w ]+: ", "", error.str())
    if found := re.match(r'No such configuration property: "(.*)"', text):
        return f"there is no property {found[1]!r}.{suggestion(found[1], _USUAL_PROPERTIES)}"
    if "No provider for SASL mechanism GSSAPI" in text:
        return (
            "set sasl.mechanism to PLAIN, SCRAM-SHA-256, SCRAM-SHA-512 or OAUTHBEARER. "
            "The default, GSSAPI, needs a librdkafka built with Kerberos."
        )
    if "key values mismatch" in text:
        return "the private key does not belong to the client certificate."
    if found := re.match(r"(ssl\.(ca|certificate|key)\.\w+) failed", text):
        form = "a private key" if found[2] == "key" else "a certificate"
        lock = " If it is encrypted, check ssl.key.password." if found[2] == "key" else ""
        place = f" ({worker.kafka[found[1]]})" if found[1].endswith(".location") else ""
        return f"{found[1]}{place} cannot be read as {form} in PEM form.{lock}"
    return _without_secrets(text, worker)


def _without_secrets(text: str, worker: WorkerSettings) -> str:
    for name, value in worker.kafka.items():
        if SECRET_PROPERTY.search(name) and value != "":
            text = text.replace(str(value), "***")
    # The client quotes the rest of an OAuth configuration that it cannot parse.
    text = re.sub(r"(beginning at:).*", r"\1 ***", text, flags=re.DOTALL)
    return re.sub(r" \(after \d+ms in state (\(s\)|[^)])*\)", "", text)
