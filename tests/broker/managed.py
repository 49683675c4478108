"""A local broker that behaves like a managed service."""

import subprocess
from pathlib import Path

from tests.broker.cluster import Cluster
from tests.broker.jars import classpath
from tests.broker.proxies import PROXIED

# Under the new group protocol the broker sets these.
_SHORT_SESSIONS = {
    f"group.consumer.{least}{name}.ms": ms
    for name, ms in (("session.timeout", 8000), ("heartbeat.interval", 500))
    for least in ("", "min.")
}


def managed_cluster(folder: Path) -> Cluster:
    """It has the policy in Managed.java, which is compiled into `folder`, and needs a proxy."""
    jars = ":".join(map(str, Path(classpath()).parent.glob("kafka-clients-*.jar")))
    compiler = ["java", "-m", "jdk.compiler/com.sun.tools.javac.Main"]  # a JRE has no javac
    source = Path(__file__).with_name("Managed.java")
    subprocess.run([*compiler, "-cp", jars, "-d", folder, source], check=True)
    properties = {"create.topic.policy.class.name": "Managed"} | _SHORT_SESSIONS
    return Cluster(properties=properties, classes=[str(folder)], **PROXIED)
