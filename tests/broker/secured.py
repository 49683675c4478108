"""One broker with a listener for each way of securing a connection, and the standard authorizer."""

from pathlib import Path

import trustme
from cryptography.hazmat.primitives.serialization import (
    BestAvailableEncryption,
    Encoding,
    NoEncryption,
    PrivateFormat,
    load_pem_private_key,
)

from tests.broker.cluster import HOST, Cluster

PASSWORD = 'correct "horse" é 007'
# Over SASL, `root` may do anything, and `guest-0` and so on only what ACLs allow them.
GUESTS = [f"guest-{number}" for number in range(100)]
GUEST_PASSWORD = "be-my-guest"
SCRAM_PASSWORD = "battery-staple"
KEY_PASSWORD = "open-sesame"

_LISTENERS = {"TLS": "SSL", "MTLS": "SSL", "SASL": "SASL_PLAINTEXT", "SASLTLS": "SASL_SSL"}
_MODULES = "org.apache.kafka.common.security"


def secured_cluster(folder: Path) -> Cluster:
    """Writes to `folder` ca.pem, client.pem and client.key, and the same for an unknown CA."""
    authority = trustme.CA()
    for prefix, issuer in (("", authority), ("unknown-", trustme.CA())):
        client = issuer.issue_cert("client.test", common_name="root")
        issuer.cert_pem.write_to_path(folder / f"{prefix}ca.pem")
        client.cert_chain_pems[0].write_to_path(folder / f"{prefix}client.pem")
        locked = _key(client, BestAvailableEncryption(KEY_PASSWORD.encode()))
        (folder / f"{prefix}client.key").write_bytes(locked)
    _keystore(authority.issue_cert(HOST), folder / "broker.pem")
    _keystore(authority.issue_cert("elsewhere.test"), folder / "misnamed.pem")

    quoted = PASSWORD.replace('"', '\\\\"').replace("é", "\\u00e9")
    guests = " ".join(f'user_{name}="{GUEST_PASSWORD}"' for name in GUESTS)
    scram = "scram.ScramLoginModule required"
    logins = {
        "plain": f'plain.PlainLoginModule required user_root="{quoted}" {guests}',
        "scram-sha-256": scram,
        "scram-sha-512": scram,
        "oauthbearer": "oauthbearer.OAuthBearerLoginModule required "
        'unsecuredLoginStringClaim_sub="root"',
    }
    properties = {
        "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
        "super.users": "User:ANONYMOUS;User:root",
        "auto.create.topics.enable": "false",
        "ssl.principal.mapping.rules": "RULE:^.*CN=([^,]*).*$/$1/",
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": folder / "broker.pem",
        "ssl.truststore.type": "PEM",
        "ssl.truststore.location": folder / "ca.pem",
        "listener.name.mtls.ssl.client.auth": "required",
        "listener.name.misnamed.ssl.keystore.location": folder / "misnamed.pem",
        "listener.name.sasl.sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-256",
        "listener.name.sasltls.sasl.enabled.mechanisms": ",".join(logins).upper(),
        "num.network.threads": 1,
    }
    for listener in ("sasl", "sasltls"):
        for mechanism, login in logins.items():
            name = f"listener.name.{listener}.{mechanism}.sasl.jaas.config"
            properties[name] = f"{_MODULES}.{login};"
    scram_users = [
        f"--add-scram=SCRAM-SHA-{bits}=[name=root,password={SCRAM_PASSWORD}]" for bits in (256, 512)
    ]
    listeners = _LISTENERS | {"MISNAMED": "SSL"}
    return Cluster(listeners=listeners, properties=properties, format_options=scram_users)


def _keystore(leaf: trustme.LeafCert, path: Path) -> None:
    path.write_bytes(_key(leaf, NoEncryption()) + leaf.cert_chain_pems[0].bytes())


def _key(leaf: trustme.LeafCert, encryption: BestAvailableEncryption | NoEncryption) -> bytes:
    """In PKCS #8, the only form that Java reads."""
    key = load_pem_private_key(leaf.private_key_pem.bytes(), None)
    return key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, encryption)
